//! `set-conflict`: data that would fit in a cache, but crowds into a few of its sets.

use porbeagle_sim::{CacheLevel, Change, Event, Fix, SetMap};
use serde_json::json;

use super::Advisory;
use crate::profile::{Profile, Scope, Walk};
use crate::wording::{self, counted, exact, percent, ratio};

const LEAST_MISSES: u64 = 100;
const LEAST_SHARE: f64 = 0.01;

/// Chance, and a replacement policy that is not LRU, make conflicts too, but in fewer accesses.
const LEAST_RATE: f64 = 0.25;

/// Arrays that are read in step are moved this many lines apart, to leave room for prefetches.
const STAGGER_LINES: u64 = 4;

/// The sets that a stride can reach. Past a page, the L2 cache's also depend on where pages lie.
fn sets_reached(map: &SetMap, stride: u64) -> u64 {
    let (sets, alignment) = (map.misses.len() as u64, 1 << stride.trailing_zeros());
    sets / (alignment / map.tag_bytes).clamp(1, sets)
}

/// Whether the layout explains the conflicts: either the stride skips most sets, or arrays that are
/// walked in step evict each other's lines before they have been finished.
fn is_crowded(walk: &Walk, level: CacheLevel, map: &SetMap) -> bool {
    let counts = walk.usage.at(level);
    let rate = ratio(counts.conflict, walk.accesses);
    let skips_sets = 4 * sets_reached(map, walk.stride) <= map.misses.len() as u64;
    let refetches = level == CacheLevel::L1d && rate >= 2.0 * ratio(walk.stride, map.tag_bytes);
    counts.conflict >= LEAST_MISSES
        && 2 * counts.conflict > counts.misses()
        && rate >= LEAST_RATE
        && (skips_sets || refetches)
}

pub fn advise(profile: &Profile, scope: Scope) -> Vec<Advisory<'_>> {
    profile.walks(scope).iter().filter_map(|walk| advisory(profile, scope, walk)).collect()
}

fn advisory<'a>(profile: &'a Profile, scope: Scope, walk: &Walk) -> Option<Advisory<'a>> {
    let maps = &profile.cache_study.as_ref()?.sets;
    let crowded =
        CacheLevel::BOTH.into_iter().filter(|&it| is_crowded(walk, it, &maps[it as usize]));
    let stakes = Vec::from_iter(crowded.map(|level| {
        let counts = walk.usage.at(level);
        (
            level,
            (walk.stalls[level as usize] as f64 * ratio(counts.conflict, counts.misses())) as u64,
        )
    }));
    let stake = stakes.iter().map(|(_, stake)| stake).sum();
    let &(level, _) = stakes.iter().max_by_key(|(_, stake)| stake)?;
    if ratio(stake, profile.totals.counts(scope)[profile.time_event()]) < LEAST_SHARE {
        return None;
    }

    let (map, misses, stride) = (&maps[level as usize], walk.usage.at(level).conflict, walk.stride);
    let (line, sets, ways) = (profile.machine.line_bytes, map.misses.len() as u64, map.ways);
    let mut data = Vec::from_iter(walk.data.iter().take(3).map(|&it| profile.data_phrase(it)));
    data.extend((walk.data.len() > 3).then(|| "others".into()));
    let (how, padding, remedy) = if stride < line {
        let (padding, way) = (STAGGER_LINES * line, exact(map.bytes() / ways));
        (
            format!(
                "The loop uses more lines at once than a set's {ways} ways hold, a multiple of {way} bytes apart."
            ),
            padding,
            format!(
                "Put {padding} bytes of padding between the arrays or rows, so that they pass through different sets, or use fewer of them in one loop."
            ),
        )
    } else {
        let reach = match level {
            CacheLevel::L1d => sets_reached(map, stride).to_string(),
            CacheLevel::L2 => "a few".into(),
        };
        (
            format!(
                "A stride of {} reaches only {reach} of its {sets} sets, which hold {ways} lines each.",
                counted(stride, "byte")
            ),
            line,
            format!(
                "Pad each row or element so that the stride grows by one line of {line} bytes, to {}, which reaches every set. Or reorder the loops so that accesses are adjacent.",
                exact(stride + line)
            ),
        )
    };
    Some(Advisory {
        rule: "set-conflict",
        place: Some(profile.place(walk.addresses[0])),
        finding: format!(
            "{} accesses to {} ({}) missed the {} cache, though a fully associative one would have hit. {how} Where the misses overlap, a fix wins back less than their stall.",
            exact(misses),
            data.join(", "),
            percent(misses, walk.accesses.max(misses)),
            wording::cache(level),
        ),
        evidence: json!({
            "cache": wording::key(level),
            "data": Vec::from_iter(walk.data.iter().map(|&it| profile.data_name(it))),
            "addresses": walk.addresses,
            "conflict_misses": misses,
            "stride": stride,
            "padding": padding,
        }),
        cycles: profile.models(Event::Cycles).then_some(stake),
        remedy,
        fix: Some(Fix::at(Change::Hit, walk.addresses.iter().copied())),
    })
}
