//! The report for a terminal. It holds colour codes, which the stream strips where they are unwanted.

mod advice;
mod ending;
mod page;
mod summary;
mod tables;

use porbeagle_sim::Event;

use crate::advice::Advisory;
use crate::profile::{Mode, Profile, Scope};
pub use ending::ending;
pub use page::{BAD, FAINT, PLAIN, Page, STRONG, printable};

/// How much there is room for.
#[derive(Clone, Copy)]
pub struct Layout {
    /// In columns.
    pub width: usize,
    /// The most rows in any list.
    pub top: usize,
}

pub fn render(profile: &Profile, mode: Mode, advice: &[Advisory], layout: Layout) -> String {
    let mut page = Page::new(layout.width);
    summary::title(&mut page, profile, mode);
    if mode.scope() == Scope::Whole || profile.has_marks() {
        summary::totals(&mut page, profile, mode.scope());
        if mode == Mode::L2Miss {
            tables::misses(&mut page, profile, layout.top);
        }
        if profile.totals.counts(mode.scope())[Event::Cycles] > 0 {
            summary::causes(&mut page, profile, mode.scope());
        }
        tables::functions(&mut page, profile, mode, layout.top);
    }
    advice::advisories(&mut page, profile, mode.scope(), advice, layout.top);
    advice::notes(&mut page, profile);
    page.finish()
}
