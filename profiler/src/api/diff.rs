//! Comparing profiles from a program.

use super::{Error, LAYOUT, Profile, page, without_colour};
use crate::compare::{Comparison, Gate};
use crate::report::{diff, html};

/// What changed between two profiles.
pub struct Diff<'a>(Comparison<'a>);

impl Profile {
    /// Compares `new` with this one. Each of `gates` is written as for `--fail-above`, such as
    /// `cycles=2%`, and one that could not show a regression is an error.
    pub fn diff<'a>(&'a self, new: &'a Self, gates: &[&str]) -> Result<Diff<'a>, Error> {
        let gates: Result<Vec<Gate>, _> = gates.iter().map(|gate| gate.parse()).collect();
        let mut comparison =
            Comparison::new([&self.shown, &new.shown], ["before", "after"].map(Into::into));
        comparison.judge(&gates.map_err(Error)?).map_err(Error)?;
        Ok(Diff(comparison))
    }
}

impl Diff<'_> {
    /// A sentence for each gate that failed.
    pub fn regressions(&self) -> Vec<String> {
        self.0.regressions()
    }

    /// As `porbeagle diff` prints it.
    pub fn text(&self) -> String {
        without_colour(&diff::text(&self.0, LAYOUT))
    }

    /// The same as JSON.
    pub fn json(&self) -> String {
        diff::json(&self.0)
    }

    /// The same as an interactive page.
    pub fn html(&self) -> String {
        page(|out| html::diff(out, &self.0))
    }

    /// The same as Markdown.
    pub fn markdown(&self) -> String {
        diff::markdown(&self.0, LAYOUT.top)
    }
}
