//! The `cache_study` field.

use porbeagle_sim::{CacheLevel, CacheStudy, Data};
use serde_json::{Value, json};

use super::{joined, place_fields};
use crate::profile::{Profile, Scope, Usage};
use crate::wording::{key, ratio};

pub fn study(profile: &Profile, study: &CacheStudy) -> Value {
    let data = profile.usage_by(Scope::Whole, |it| Some(it.data)).into_iter();
    let data = data.map(|(it, counts)| joined(object(profile, it), usage(profile, &counts)));
    let functions = profile.usage_by_function().into_iter().map(|(address, counts)| {
        joined(place_fields(Some(profile.place(address))), usage(profile, &counts))
    });
    let instructions = profile.usage_by(Scope::Whole, |it| Some((it.address, it.data))).into_iter();
    let instructions = instructions.map(|((address, data), counts)| {
        let what =
            json!({ "instruction": profile.disassembly(address), "data": profile.data_name(data) });
        joined(joined(place_fields(Some(profile.place(address))), what), usage(profile, &counts))
    });
    let accesses = study.accesses();
    let curve = study.curve().map(|(bytes, misses)| {
        json!({ "bytes": bytes, "misses": misses, "ratio": ratio(misses, accesses) })
    });
    let sets = CacheLevel::BOTH.map(|level| (key(level), json!(study.sets[level as usize])));
    json!({
        "line_bytes": profile.machine.line_bytes,
        "totals": usage(profile, &profile.total_usage()),
        "data": Value::from_iter(data),
        "functions": Value::from_iter(functions),
        "instructions": Value::from_iter(instructions),
        "sets": Value::from_iter(sets),
        "accesses": accesses,
        "curve": Value::from_iter(curve),
    })
}

fn usage(profile: &Profile, usage: &Usage) -> Value {
    Value::from_iter(CacheLevel::BOTH.map(|level| {
        let counts = usage.at(level);
        let used =
            (counts.lines > 0).then(|| ratio(counts.used_bytes, profile.fetched_bytes(counts)));
        (key(level), joined(json!({ "misses": counts.misses(), "line_use": used }), json!(counts)))
    }))
}

fn object(profile: &Profile, data: Data) -> Value {
    let (kind, address) = match data {
        Data::Global(address) => ("global".into(), Some(address)),
        Data::Heap(site) => ("heap".into(), Some(site)),
        Data::Mapping(site) => ("mapping".into(), Some(site)),
        other => (key(other), None),
    };
    let (object, source) =
        (profile.object(data), profile.allocation_site(data).and_then(|it| it.source));
    json!({
        "name": profile.data_name(data),
        "kind": kind,
        "symbol": profile.data_symbol(data).map(|name| name.full),
        "address": address,
        "file": source.map(|source| &*source.file),
        "line": source.map(|source| source.line),
        "blocks": object.map(|it| it.blocks),
        "largest": object.map(|it| it.largest),
    })
}
