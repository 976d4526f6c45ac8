//! Queues and widths as times, so that nothing has to be stepped cycle by cycle.

use super::Stamp;

const DEPTH: usize = 64;

/// When the latest instructions passed some point, in order.
///
/// For a queue of n entries, `back(n)` is when the entry that the next instruction needs was given
/// up. For a stage n wide, `back(n) + 1` is the first cycle with room.
#[derive(Clone)]
pub struct History {
    times: [Stamp; DEPTH],
    count: usize,
}

impl Default for History {
    fn default() -> Self {
        Self { times: [Stamp::default(); DEPTH], count: 0 }
    }
}

impl History {
    /// The `n`th latest time, for `n` from 1 to 62.
    #[inline(always)]
    pub fn back(&self, n: usize) -> Stamp {
        self.times[self.count.wrapping_sub(n) % DEPTH]
    }

    #[inline(always)]
    pub fn push(&mut self, time: Stamp) {
        self.times[self.count % DEPTH] = time;
        self.count = self.count.wrapping_add(1);
    }

    pub fn replace_latest(&mut self, time: Stamp) {
        self.times[self.count.wrapping_sub(1) % DEPTH] = time;
    }

    /// Pushes `time` up to twice, without a branch for the host to mispredict.
    #[inline(always)]
    pub fn push_copies(&mut self, time: Stamp, copies: usize) {
        self.times[self.count % DEPTH] = time;
        self.times[self.count.wrapping_add(1) % DEPTH] = time;
        self.count = self.count.wrapping_add(copies);
    }
}

/// Three interchangeable resources, such as reservation stations, by when each is free.
#[derive(Clone, Default)]
pub struct Trio([Stamp; 3]);

impl Trio {
    #[inline(always)]
    pub fn first_free(&self) -> Stamp {
        self.0[0]
    }

    /// Takes the resource that is free first, until `time`.
    #[inline(always)]
    pub fn hold_until(&mut self, time: Stamp) {
        let [_, middle, last] = self.0;
        self.0 = [middle.min(time), middle.max(time).min(last), last.max(time)];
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
            let mut history = History::default();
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
