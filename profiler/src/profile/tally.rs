//! Counts that are kept apart for marked and unmarked execution.

use enum_map::EnumMap;
use porbeagle_sim::{Cause, Counts};

/// Cycles by cause.
pub type Causes = EnumMap<Cause, u64>;

/// A part of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// All of it.
    #[default]
    Whole,
    /// What ran while the mark was set.
    Marked,
    /// What ran while it was clear.
    Unmarked,
}

impl Scope {
    /// Whether this takes in what ran with the mark in that state.
    pub(crate) fn covers(self, marked: bool) -> bool {
        self == Self::Whole || marked == (self == Self::Marked)
    }

    /// Adds up the halves that this covers.
    pub(crate) fn sum(self, [unmarked, marked]: [u64; 2]) -> u64 {
        match self {
            Self::Whole => unmarked + marked,
            Self::Marked => marked,
            Self::Unmarked => unmarked,
        }
    }
}

/// Every event's count: unmarked, then marked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally(pub [Counts; 2]);

impl Tally {
    pub fn counts(&self, scope: Scope) -> Counts {
        Counts::from_fn(|event| scope.sum([self.0[0][event], self.0[1][event]]))
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        for (half, other) in self.0.iter_mut().zip(other.0) {
            half.iter_mut().for_each(|(event, count)| *count += other[event]);
        }
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut sum = Self::default();
        tallies.for_each(|tally| sum += tally);
        sum
    }
}
