//! Traffic on the bus: how much, how fast and when.

use porbeagle_sim::{Counts, Event};

use super::Profile;
use crate::wording::ratio;

/// The bytes read and written together.
pub fn traffic(counts: &Counts) -> u64 {
    counts[Event::BusReadBytes] + counts[Event::BusWriteBytes]
}

/// Speeds in MB/s.
#[derive(Clone, Copy)]
pub struct Rates {
    pub read: f64,
    pub write: f64,
    /// Where each direction has a link of its own, that of the busier one.
    pub share_of_peak: f64,
}

/// A stretch of the run.
pub struct Interval {
    /// The totals when it began.
    pub start: Counts,
    pub counts: Counts,
}

impl Profile {
    /// Absent unless `counts` took some cycles.
    pub fn rates(&self, counts: &Counts) -> Option<Rates> {
        let (machine, cycles) = (&self.machine, counts[Event::Cycles]);
        let [read, write] = [Event::BusReadBytes, Event::BusWriteBytes]
            .map(|event| ratio(counts[event], cycles) * machine.megahertz as f64);
        let load = if machine.bus_is_duplex { read.max(write) } else { read + write };
        (self.models(Event::Cycles) && cycles > 0).then_some(Rates {
            read,
            write,
            share_of_peak: load / machine.bus_peak,
        })
    }

    /// The run as it was recorded, in stretches of about equally many instructions.
    pub fn intervals(&self) -> Vec<Interval> {
        between(self.progress.iter().copied())
    }

    /// The run in at most `count` stretches of equal time. A recorded stretch that spans two is
    /// shared between them in proportion.
    pub fn slices(&self, count: usize) -> Vec<Interval> {
        let (time, points) = (self.time_event(), &self.progress);
        let Some((&end, earlier)) = points.split_last() else { return Vec::new() };
        let count = count.min(points.len()) as u64;
        let totals_at = |moment: u64| {
            let next = points.partition_point(|point| point[time] < moment);
            let (before, after) =
                (earlier[..next].last().copied().unwrap_or_default(), points[next]);
            let part = ratio(moment - before[time], after[time] - before[time]);
            Counts::from_fn(|it| {
                before[it] + (part * (after[it] - before[it]) as f64).round() as u64
            })
        };
        between((1..count).map(|slice| totals_at(end[time] * slice / count)).chain([end]))
    }
}

fn between(totals: impl Iterator<Item = Counts>) -> Vec<Interval> {
    let intervals = totals.scan(Counts::default(), |previous, end| {
        let start = std::mem::replace(previous, end);
        Some(Interval { start, counts: Counts::from_fn(|event| end[event] - start[event]) })
    });
    intervals.collect()
}
