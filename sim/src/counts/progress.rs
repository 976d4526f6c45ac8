//! The totals over time, in constant memory.

use crate::{Counts, Event};

const POINTS: usize = 1024;

/// Keeps the totals every so many instructions. When it is full, it drops every second point and
/// doubles the interval.
pub struct Progress {
    points: Vec<Counts>,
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

    pub fn observe(&mut self, totals: &Counts) {
        if totals[Event::Instructions] >= self.due() {
            self.points.push(*totals);
        }
        if self.points.len() == POINTS {
            self.points = self.points.iter().skip(1).step_by(2).copied().collect();
            self.interval *= 2;
        }
    }

    pub fn finish(mut self, totals: Counts) -> Vec<Counts> {
        self.points.push(totals);
        self.points.dedup();
        self.points
    }
}
