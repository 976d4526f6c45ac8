//! What became of the lines that prefetch instructions asked for.

use std::cmp::Reverse;

use porbeagle_sim::{Event, Prefetches};

use super::{Profile, Scope};

/// The outcomes, in the order of [`Prefetch::lines`].
pub const OUTCOMES: [&str; 5] = ["useful", "late", "unused", "redundant", "dropped"];

/// One instruction's requests.
pub struct Prefetch {
    pub address: u64,
    /// Without cycles nothing is known to be late, and every line that was used counts as useful.
    pub lines: [Option<u64>; OUTCOMES.len()],
}

impl Prefetch {
    pub fn requests(&self) -> u64 {
        self.lines.iter().flatten().sum()
    }

    pub fn late(&self) -> u64 {
        self.lines[1].unwrap_or(0)
    }

    /// The lines that it fetched and the program used, in time or not.
    pub fn used(&self) -> u64 {
        self.lines[0].unwrap_or(0) + self.late()
    }

    pub fn unused(&self) -> u64 {
        self.lines[2].unwrap_or(0)
    }

    pub fn is_mostly_unused(&self) -> bool {
        self.unused() > self.used()
    }

    pub fn is_mostly_late(&self) -> bool {
        2 * self.late() > self.used() && !self.is_mostly_unused()
    }
}

impl Profile {
    /// The instructions that asked for most come first.
    pub fn prefetches(&self, scope: Scope) -> Vec<Prefetch> {
        let parts = Vec::from_iter(self.prefetches.iter().filter(|it| scope.covers(it.marked)));
        let mut all = Vec::from_iter(parts.chunk_by(|a, b| a.address == b.address).map(|halves| {
            let sum = |lines: fn(&Prefetches) -> u64| Some(halves.iter().copied().map(lines).sum());
            let (useful, late) = match self.models(Event::Cycles) {
                true => (sum(|it| it.useful), sum(|it| it.late)),
                false => (sum(|it| it.useful + it.late), None),
            };
            let lines =
                [useful, late, sum(|it| it.unused), sum(|it| it.redundant), sum(|it| it.dropped)];
            Prefetch { address: halves[0].address, lines }
        }));
        all.sort_by_key(|prefetch| Reverse(prefetch.requests()));
        all
    }
}
