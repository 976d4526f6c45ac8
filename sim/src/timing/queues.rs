//! Queues and widths as times, so that nothing has to be stepped cycle by cycle.

use super::Stamp;
use super::pipelined::{State, Visitor, state};

/// When the latest instructions passed some point, in order.
///
/// For a queue of n entries, `back(n)` is when the entry that the next instruction needs was given
/// up. For a stage n wide, `back(n) + 1` is the first cycle with room.
#[derive(Clone)]
pub struct History<const CAPACITY: usize = 64> {
    times: [Stamp; CAPACITY],
    count: usize,
    depth: usize,
}

impl History {
    /// Remembers `depth` times, which is at most 64.
    pub fn new(depth: usize) -> Self {
        Self::with_depth(depth)
    }
}

impl<const CAPACITY: usize> History<CAPACITY> {
    pub fn with_depth(depth: usize) -> Self {
        Self { times: [Stamp::default(); CAPACITY], count: 0, depth }
    }

    #[inline]
    fn slot(&self, n: usize) -> usize {
        debug_assert!((1..=self.depth).contains(&n));
        self.count.wrapping_sub(n) % CAPACITY
    }

    /// The `n`th latest time.
    #[inline]
    pub fn back(&self, n: usize) -> Stamp {
        self.times[self.slot(n)]
    }

    #[inline]
    pub fn latest(&self) -> Stamp {
        self.back(1)
    }

    /// The earliest time that is still remembered.
    #[inline]
    pub fn oldest(&self) -> Stamp {
        self.back(self.depth)
    }

    #[inline]
    pub fn push(&mut self, time: Stamp) {
        self.count = self.count.wrapping_add(1);
        self.replace_latest(time);
    }

    /// For a queue whose entries are given up in any order: replaces the oldest time, and keeps them
    /// sorted.
    #[inline]
    pub fn insert_in_order(&mut self, time: Stamp) {
        self.count = self.count.wrapping_add(1);
        let mut n = 1;
        while n < self.depth && self.back(n + 1) > time {
            self.times[self.slot(n)] = self.back(n + 1);
            n += 1;
        }
        self.times[self.slot(n)] = time;
    }

    /// Forgets the times that cannot hold up such a queue, if it takes at most `width` entries in each
    /// cycle from `cycle` on.
    #[inline(always)]
    pub fn forget_harmless(&mut self, cycle: u64, width: usize) {
        let needed_at = |older: usize| cycle + (older / width) as u64;
        for older in 0..self.depth {
            let slot = self.slot(self.depth - older);
            if self.times[slot].cycle() >= needed_at(older) {
                break;
            }
            self.times[slot] = Stamp::default();
        }
    }

    /// Shows `visitor` only the times that could hold up such a queue, if it also gives up its entries
    /// in order and at most `width` in a cycle.
    #[inline(always)]
    pub fn visit_harmful(&mut self, cycle: u64, width: usize, visitor: &mut impl Visitor) {
        let mut harmful = 0;
        if visitor.restores() {
            self.count = self.depth;
            self.times[..self.depth].fill(Stamp::default());
        } else {
            let is_harmful = |n: &usize| {
                let wait = (self.back(*n).cycle() + 1).saturating_sub(cycle);
                wait * width as u64 > (self.depth - n) as u64
            };
            harmful = (1..=self.depth).take_while(is_harmful).count();
        }
        harmful.visit(visitor);
        for n in 1..=harmful {
            visitor.stamp(&mut self.times[self.slot(n)]);
        }
    }

    /// When such a queue has `n` entries free, or all of them if it has fewer.
    #[inline]
    pub fn nth_oldest(&self, n: usize) -> Stamp {
        self.back(self.depth.saturating_sub(n) + 1)
    }

    #[inline]
    pub fn replace_latest(&mut self, time: Stamp) {
        self.times[self.slot(1)] = time;
    }
}

impl State for History {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        for back in 0..self.depth {
            visitor.stamp(&mut self.times[self.slot(back + 1)]);
        }
    }
}

/// Three interchangeable resources, such as reservation stations, by when each is free.
#[derive(Clone, Default)]
pub struct Trio {
    free: [Stamp; 3],
}

state!(Trio { free });

impl Trio {
    pub fn first_free(&self) -> Stamp {
        self.free[0]
    }

    /// Takes the resource that is free first, until `time`.
    pub fn hold_until(&mut self, time: Stamp) {
        let [_, middle, last] = self.free;
        self.free = [middle.min(time), middle.max(time).min(last), last.max(time)];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Cause;

    fn at(cycle: u64) -> Stamp {
        Stamp::new(cycle, Cause::Throughput)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_stage_passes_exactly_its_width_when_saturated(width in 1..=60usize, count in 1..500usize) {
            let mut history = History::new(width);
            for index in 0..count {
                history.push(history.back(width) + 1);
                prop_assert_eq!(history.back(1).cycle(), (index / width + 1) as u64);
            }
        }

        #[test]
        fn no_more_than_three_are_ever_held(requests in prop::collection::vec((0..40u64, 1..9u64), 1..50)) {
            let (mut trio, mut held) = (Trio::default(), [0; 1000]);
            for (wanted, length) in requests {
                let start = trio.first_free().max(at(wanted)).cycle();
                trio.hold_until(at(start + length));
                (start..start + length).for_each(|cycle| held[cycle as usize] += 1);
            }
            prop_assert!(held.iter().all(|&count| count <= 3));
        }
    }
}
