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

/// The top bit of each pool that has any of `entries`.
fn pools_in(entries: Entries) -> Entries {
    (entries + !TOP_BITS) & TOP_BITS
}

/// No group takes more than this, and so many times this still fits in its bytes.
const LARGEST_GROUP: Entries = 0x0404_0404_0404_0404 - Pool::Groups.entries(3);
const FORESIGHT: u64 = 15;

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

    /// The top bit of each pool that cannot give what a group `needs`: the subtraction borrows it.
    fn overdrawn(&self, needs: Entries) -> Entries {
        !((self.sizes | TOP_BITS) - self.held - needs) & TOP_BITS
    }

    /// Returns when a group that `needs` so much can have it. If a setting has left a pool too small
    /// for that, the group waits only until the pool is empty.
    pub fn make_room(&mut self, needs: Entries) -> Stamp {
        let mut free = 0;
        while self.overdrawn(needs) & pools_in(self.held) != 0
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

    /// Drops the groups that cannot hold up any dispatch from `cycle` on.
    pub fn forget_harmless(&mut self, cycle: u64) {
        while let Some(&(time, entries)) = self.groups.front() {
            let dispatches = (time + 1).saturating_sub(cycle);
            if dispatches > FORESIGHT
                || dispatches > 0
                    && self.overdrawn(dispatches * LARGEST_GROUP) & pools_in(entries) != 0
            {
                break;
            }
            self.held -= entries;
            self.groups.pop_front();
        }
    }
}

/// One group's entries in as few bits as they need, or back again.
fn repack(entries: u64, from_bits: u32, to_bits: u32) -> u64 {
    (0..8).map(|pool| (entries >> (from_bits * pool) & 7) << (to_bits * pool)).sum()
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
            let mut packed = repack(*entries, 8, 3);
            visitor.number(&mut packed);
            *entries = repack(packed, 3, 8);
            *held += *entries;
        }
        visitor.stamp(latest);
    }
}
