//! The report for a terminal. It holds colour codes, which the stream strips where they are unwanted.

mod advice;
mod ending;
mod heap;
mod memory;
mod page;
mod replay;
mod study;
mod summary;
mod system;
mod tables;
mod unsimulated;

use porbeagle_sim::Event;

use crate::advice::Advisory;
use crate::profile::{Mode, Profile, Scope};
pub use advice::{list, outcome};
pub use ending::ending;
pub use page::{
    ACCENT, BAD, FAINT, GOOD, PLAIN, Page, STRONG, WARNING, columns, printable, shortened,
};
pub use summary::{bar, remarks, title};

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
    let has_counts = profile.totals.counts(Scope::Whole).values().any(|&count| count > 0);
    if mode.scope() == Scope::Whole && has_counts || profile.has_marks() {
        summary::totals(&mut page, profile, mode.scope());
        match (mode, &profile.trace) {
            (Mode::SystemTrace, Some(trace)) => {
                system::summary(&mut page, profile, trace, layout.top)
            }
            (_, Some(trace)) if trace.counts_cycles && mode.scope() == Scope::Whole => {
                system::blocked(&mut page, profile, trace, layout.top);
            }
            _ => {}
        }
        replay::entry_points(&mut page, profile, mode, layout.top);
        if mode == Mode::L2Miss {
            tables::misses(&mut page, profile, layout.top);
            study::study(&mut page, profile, layout.top);
        }
        if mode == Mode::Malloc {
            heap::heap(&mut page, profile, layout.top);
        }
        if mode == Mode::Bandwidth {
            memory::bus_over_time(&mut page, profile);
        }
        if profile.totals.counts(mode.scope())[Event::Cycles] > 0 {
            summary::causes(&mut page, profile, mode.scope());
        }
        match mode {
            Mode::Bandwidth => memory::bus_by_function(&mut page, profile, layout.top),
            _ => tables::functions(&mut page, profile, mode, layout.top, ""),
        }
        unsimulated::unsimulated(&mut page, profile, mode.scope(), layout.top);
        replay::registers(&mut page, profile, layout.top);
        memory::prefetches(&mut page, profile, mode.scope(), layout.top);
    }
    advice::advisories(&mut page, profile, mode.scope(), advice, layout.top);
    advice::notes(&mut page, profile);
    page.finish()
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use porbeagle_sim::{Machine, Options, Program};

    use super::*;
    use crate::record::Record;

    #[test]
    fn the_report_fits_every_width_and_keeps_its_names() {
        let demo = &crate::demos::DEMOS[0];
        let program = Program::from_bytes(demo.name, demo.powerpc.to_vec()).unwrap();
        let machine = Machine::built_in("g4").unwrap();
        let mut options = Options::default();
        options.study_caches = true;
        options.max_instructions = Some(5_000_000);
        let recording =
            porbeagle_sim::run(&program, &machine, &options, |_| ControlFlow::Continue(()));
        let profile =
            Profile::new(Record::new(recording.unwrap(), &program, &machine), Default::default());
        for mode in [Mode::Time, Mode::Marked, Mode::L2Miss, Mode::Bandwidth] {
            let advice = crate::advice::advise(&profile, mode);
            for width in 50..140 {
                let text = ending(&profile, width)
                    + &render(&profile, mode, &advice, Layout { width, top: 10 });
                let text = anstream::adapter::strip_str(&text).to_string();
                assert!(text.lines().all(|line| line.chars().count() <= width), "{text}");
                assert!(
                    text.lines().any(|it| it.contains('%') && it.contains("  copy_frame")),
                    "{text}"
                );
            }
        }
    }
}
