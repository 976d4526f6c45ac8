//! The totals and the call stack over time, in constant memory.

use crate::{Counts, Event, StackSample};

const POINTS: usize = 1024;

/// Keeps the totals every so many instructions. When it is full, it drops every second point and
/// doubles the interval.
pub struct Progress {
    points: Vec<(Counts, Option<StackSample>)>,
    interval: u64,
}

impl Default for Progress {
    fn default() -> Self {
        Self { points: Vec::new(), interval: 64 }
    }
}

impl Progress {
    /// The number of instructions after which the next point is wanted.
    pub fn due(&self) -> u64 {
        (self.points.len() as u64 + 1) * self.interval
    }

    pub fn observe(&mut self, totals: &Counts, stack: impl FnOnce() -> Option<StackSample>) {
        if totals[Event::Instructions] >= self.due() {
            self.points.push((*totals, stack()));
        }
        if self.points.len() == POINTS {
            self.points = self.points.iter().skip(1).step_by(2).copied().collect();
            self.interval *= 2;
        }
    }

    pub fn finish(self, totals: Counts) -> (Vec<Counts>, Vec<StackSample>) {
        let mut points = Vec::from_iter(self.points.iter().map(|it| it.0).chain([totals]));
        points.dedup();
        (points, self.points.into_iter().filter_map(|it| it.1).collect())
    }
}
