//! Whether the bus, and not the latency of memory, is what holds a loop back.

use porbeagle_sim::{Counts, Event};

use super::study::{Home, Study};
use crate::wording::{exact, percent};

/// A loop that takes this share of the rate that the bus sustains has little to gain from a prefetch.
const BUSY_BUS: f64 = 0.75;

/// Says how busy the bus was in a loop, if it was the limit.
pub fn saturation(study: &Study, home: Home) -> Option<String> {
    let (profile, machine) = (study.profile, &study.profile.machine);
    let counts = Counts::from_fn(|event| profile.count_in(home.body(), study.scope, event));
    let rate = profile.rates(&counts)?.share_of_peak * machine.bus_peak;
    (home.entries.is_some() && rate >= BUSY_BUS * machine.bus_sustained).then(|| {
        let [rate, most] = [rate, machine.bus_sustained].map(|it| exact(it.round() as u64));
        format!("The loop already moves {rate} MB/s on a bus that sustains about {most}")
    })
}

/// The remedy for a loop whose long `stride` uses only `lines`, but is sent their neighbours too.
pub fn needless_neighbors(study: &Study, home: Home, stride: i64, lines: u64) -> Option<String> {
    let (profile, line) = (study.profile, study.profile.machine.line_bytes);
    let prefetch = profile.isa.prefetching().for_one_line?;
    let read = profile.count_in(home.body(), study.scope, Event::BusReadBytes);
    let unused = read.saturating_sub(lines * line);
    let is_limit = saturation(study, home).is_some();
    (is_limit && stride.unsigned_abs() >= 2 * line && 3 * unused >= read).then(|| {
        let ahead = exact(study.lines_ahead(home, lines) * stride.unsigned_abs());
        format!(
            "Of the bytes that the loop reads from memory, {} are lines that the hardware adds and \
             the stride skips. Prefetch with {prefetch} {ahead} bytes ahead, which fetches one \
             line alone and keeps it out of L2.",
            percent(unused, read)
        )
    })
}

pub fn move_less(study: &Study) -> String {
    format!(
        "Move fewer bytes, with smaller types or by joining passes over the data, or work on it {}.",
        study.in_pieces()
    )
}
