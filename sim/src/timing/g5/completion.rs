//! The global completion table, and all else that a group holds from dispatch to completion.

use std::collections::VecDeque;

use super::Spec;
use crate::Cause;
use crate::timing::Stamp;
use crate::timing::pipelined::{State, Visitor};

#[derive(Clone, Copy)]
pub enum Pool {
    General,
    Groups,
    Loads,
    Condition,
    LinkAndCount,
    Carry,
    Float,
    Vector,
}

/// A count of entries of each [`Pool`], a byte for each, so that they are added all at once.
pub type Entries = u64;

impl Pool {
    pub const fn entries(self, count: u8) -> Entries {
        (count as u64) << (8 * self as u32)
    }
}

const TOP_BITS: Entries = 0x8080_8080_8080_8080;

#[derive(Clone)]
pub struct CompletionTable {
    /// The groups in flight, oldest first: when each one's entries can be used again, and those.
    groups: VecDeque<(u64, Entries)>,
    /// Their sum.
    held: Entries,
    sizes: Entries,
    reuse: u64,
    /// The completion of the youngest group.
    pub latest: Stamp,
}

impl CompletionTable {
    pub fn new(Spec { queues, renames, timing, .. }: &Spec) -> Self {
        let sizes = Pool::Groups.entries(queues.completion)
            + Pool::Loads.entries(queues.load_reorder)
            + Pool::General.entries(renames.general)
            + Pool::Float.entries(renames.float)
            + Pool::Vector.entries(renames.vector)
            + Pool::Condition.entries(renames.condition)
            + Pool::LinkAndCount.entries(renames.link_and_count)
            + Pool::Carry.entries(renames.carry);
        let reuse = timing.completion_reuse.into();
        Self { groups: VecDeque::new(), held: 0, sizes, reuse, latest: Stamp::default() }
    }

    /// Returns when a group that `needs` so much can have it.
    pub fn make_room(&mut self, needs: Entries) -> Stamp {
        let mut free = 0;
        // A pool that is overdrawn borrows the top bit of its byte.
        while ((self.sizes | TOP_BITS) - self.held - needs) & TOP_BITS != TOP_BITS
            && let Some((time, entries)) = self.groups.pop_front()
        {
            (free, self.held) = (time, self.held - entries);
        }
        Stamp::new(free, Cause::QueueFull)
    }

    pub fn add(&mut self, entries: Entries, completed: Stamp) {
        self.groups.push_back((completed.cycle() + self.reuse, entries));
        self.held += entries;
        self.latest = completed.because(Cause::Throughput);
    }

    pub fn forget_until(&mut self, cycle: u64) {
        while let Some(&(_, entries)) = self.groups.front().filter(|group| group.0 < cycle) {
            self.held -= entries;
            self.groups.pop_front();
        }
    }
}

impl State for CompletionTable {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        let Self { groups, held, latest, sizes: _, reuse: _ } = self;
        let mut length = groups.len();
        length.visit(visitor);
        groups.resize(length, (0, 0));
        *held = 0;
        for (time, entries) in groups {
            visitor.cycle(time);
            visitor.number(entries);
            *held += *entries;
        }
        visitor.stamp(latest);
    }
}
