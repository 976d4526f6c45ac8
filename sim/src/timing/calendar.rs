//! When an execution unit is busy. An operation can go in a gap before older ones that are still
//! waiting, which is how the core issues out of order.

use crate::timing::pipelined::{State, Visitor};

/// Runs of busy cycles, from the first to the one after the last. They are in order and never touch.
#[derive(Clone, Default)]
pub struct Calendar(Vec<(u64, u64)>);

impl Calendar {
    /// Books the first `cycles` free cycles from `ready` on. Returns the first of them, and the
    /// cycle after the last.
    ///
    /// A multiply that is ready first really holds up older operations, but those have been timed
    /// already. It flows round them instead, so that the unit does the same work in the same time.
    #[inline]
    pub fn book(&mut self, ready: u64, cycles: u64) -> (u64, u64) {
        let runs = &mut self.0;
        let mut next = runs.iter().rposition(|run| run.0 <= ready).map_or(0, |last| last + 1);
        if next == 0 || runs[next - 1].1 < ready {
            runs.insert(next, (ready, ready));
            next += 1;
        }
        let start = runs[next - 1].1;
        let (mut end, mut run_end) = (start + cycles, start + cycles);
        while let Some(&(from, to)) = runs.get(next).filter(|run| run.0 <= run_end) {
            if from < end {
                end += to - from;
            }
            run_end = end.max(to);
            runs.remove(next);
        }
        runs[next - 1].1 = run_end;
        (start, end)
    }

    #[inline]
    pub fn forget_until(&mut self, cycle: u64) {
        if self.0.first().is_some_and(|run| run.0 < cycle) {
            self.0.retain_mut(|run| {
                run.0 = run.0.max(cycle);
                run.1 > cycle
            });
        }
    }
}

impl State for Calendar {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        let mut length = self.0.len();
        length.visit(visitor);
        self.0.resize(length, (0, 0));
        for (from, to) in &mut self.0 {
            visitor.cycle(from);
            visitor.cycle(to);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn it_books_what_a_list_of_cycles_would(requests in prop::collection::vec((0..90u64, 1..7u64), 1..40)) {
            let (mut calendar, mut busy) = (Calendar::default(), [false; 400]);
            for (ready, cycles) in requests {
                let free = (ready..).filter(|&cycle| !busy[cycle as usize]);
                let taken: Vec<_> = free.take(cycles as usize).collect();
                taken.iter().for_each(|&cycle| busy[cycle as usize] = true);
                prop_assert_eq!(calendar.book(ready, cycles), (taken[0], taken[taken.len() - 1] + 1));
            }
        }
    }
}
