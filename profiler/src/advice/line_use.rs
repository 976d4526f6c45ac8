//! `line-use`: a loop that fetches whole lines to use a little of each.

use porbeagle_sim::{CacheLevel, Change, Event, Fix};
use serde_json::json;

use super::Advisory;
use crate::profile::{Profile, Scope, Walk};
use crate::wording::{self, counted, exact, percent, ratio};

const LEAST_LINES: u64 = 1000;

/// A new layout touches all the code that uses the data, so it must have much to gain.
const LEAST_SHARE: f64 = 0.05;

/// Where more of a line is used, a new layout seldom repays the trouble.
const MOST_USE: f64 = 0.25;

/// A longer stride is more often a row of a matrix than a structure.
const LARGEST_STRUCTURE: u64 = 512;

pub fn advise(profile: &Profile, scope: Scope) -> Vec<Advisory<'_>> {
    profile.walks(scope).iter().filter_map(|walk| advisory(profile, scope, walk)).collect()
}

/// The stall that is due to the bytes that were not used, if the walk wastes this cache's lines.
fn waste(profile: &Profile, walk: &Walk, level: CacheLevel) -> Option<u64> {
    let counts = walk.usage.at(level);
    let used = ratio(counts.used_bytes, profile.fetched_bytes(counts));
    // Conflicts cut a line's stay short whatever is in it, and have their own remedy.
    let is_evicted_early = 2 * counts.conflict > counts.lines;
    let skips_bytes = walk.stride as f64 >= 2.0 * ratio(counts.used_bytes, counts.lines);
    (counts.lines >= LEAST_LINES && used <= MOST_USE && skips_bytes && !is_evicted_early)
        .then(|| (walk.stalls[level as usize] as f64 * (1.0 - used)) as u64)
}

fn advisory<'a>(profile: &'a Profile, scope: Scope, walk: &Walk) -> Option<Advisory<'a>> {
    let wastes =
        CacheLevel::BOTH.into_iter().filter_map(|it| Some((it, waste(profile, walk, it)?)));
    let (level, stake) = wastes.max_by_key(|&(_, stake)| stake)?;
    if ratio(stake, profile.totals.counts(scope)[profile.time_event()]) < LEAST_SHARE {
        return None;
    }
    let (counts, line, stride) = (walk.usage.at(level), profile.machine.line_bytes, walk.stride);
    let fetched = profile.fetched_bytes(counts);
    let gain = format!(
        "The loop would then fetch about {} lines in place of {}.",
        exact(counts.used_bytes.div_ceil(line)),
        exact(counts.lines)
    );
    let split = "move the fields that this loop uses to an array of their own, or pack the structure so that they lie together";
    let remedy = match stride {
        ..=LARGEST_STRUCTURE => format!("Split the {stride}-byte structure: {split}. {gain}"),
        _ => format!(
            "If this goes down a column, swap the loops or work in tiles {line} bytes wide or more. If the elements are structures, {split}. {gain}"
        ),
    };
    Some(Advisory {
        rule: "line-use",
        place: Some(profile.place(walk.addresses[0])),
        finding: format!(
            "A stride of {} through {} brought {} to the {} cache, and only {:.0} of each line's {line} bytes ({}) were used before it left.",
            counted(stride, "byte"),
            profile.data_phrase(walk.data[0]),
            counted(counts.lines, "line"),
            wording::cache(level),
            ratio(counts.used_bytes, counts.lines),
            percent(counts.used_bytes, fetched),
        ),
        evidence: json!({
            "cache": wording::key(level),
            "data": Vec::from_iter(walk.data.iter().map(|&it| profile.data_name(it))),
            "addresses": walk.addresses,
            "lines": counts.lines,
            "line_use": ratio(counts.used_bytes, fetched),
            "stride": stride,
        }),
        cycles: profile.models(Event::Cycles).then_some(stake),
        remedy,
        fix: Some(Fix::at(Change::Hit, walk.addresses.iter().copied())),
    })
}
