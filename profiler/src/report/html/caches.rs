//! Misses, prefetches and the cache study.

use porbeagle_sim::{CacheLevel, CacheStudy, Event};
use serde_json::{Value, json};

use super::{place, place_at};
use crate::profile::{Profile, Usage};
use crate::wording::{self, ratio};

/// Absent if the run had no caches.
pub fn caches(profile: &Profile) -> Option<Value> {
    let scope = profile.models(Event::L1dMisses).then(|| profile.mode.scope())?;
    let misses = profile.l2_misses(scope).into_iter().map(|it| {
        json!({
            "place": place_at(profile, it.address),
            "instruction": profile.disassembly(it.address),
            "misses": it.count,
            "stride": it.stride,
            "stall": it.stall,
        })
    });
    let prefetches = profile.prefetches(scope).into_iter().map(|it| {
        json!({
            "place": place_at(profile, it.address),
            "instruction": profile.disassembly(it.address),
            "lines": it.lines,
        })
    });
    Some(json!({
        "misses": Value::from_iter(misses),
        "prefetches": Value::from_iter(prefetches),
        "study": profile.cache_study.as_ref().map(|it| study(profile, it)),
    }))
}

fn study(profile: &Profile, study: &CacheStudy) -> Value {
    let data = profile.usage_by(profile.mode.scope(), |it| Some(it.data)).into_iter();
    let data = data.map(|(data, counts)| {
        json!({
            "name": profile.data_name(data),
            "place": profile.allocation_site(data).map(|it| place(profile, it)),
            "largest": profile.object(data).map(|it| it.largest),
            "levels": levels(profile, &counts),
        })
    });
    let caches = CacheLevel::BOTH.map(|level| {
        let sets = &study.sets[level as usize];
        json!({
            "name": wording::cache(level),
            "bytes": sets.bytes(),
            "ways": sets.ways,
            "accesses": sets.accesses,
            "misses": sets.misses,
        })
    });
    json!({
        "accesses": study.accesses(),
        "curve": Vec::from_iter(study.curve()),
        "caches": caches,
        "data": Value::from_iter(data),
    })
}

fn levels(profile: &Profile, usage: &Usage) -> [Value; 2] {
    CacheLevel::BOTH.map(|level| {
        let it = usage.at(level);
        json!({
            "kinds": [it.cold, it.capacity, it.conflict],
            "prefetched": it.prefetched,
            "lineUse": (it.lines > 0).then(|| ratio(it.used_bytes, profile.fetched_bytes(it))),
        })
    })
}
