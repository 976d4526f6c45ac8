//! What every view of a profile's page needs: the machine, totals, functions and advice.

use porbeagle_sim::{Distribution, Event, HeapTrace, Replayed};
use serde_json::{Value, json};

use super::{causes, count_keys, counts, hex, place, place_at};
use crate::advice::Advisory;
use crate::profile::{Profile, Scope};
use crate::report::text;
use crate::view::Library;
use crate::wording;

/// The stretches into which the charts divide a run.
const SLICES: usize = 256;

/// The columns of the text that says why a guest did not finish.
const ENDING_WIDTH: usize = 120;

pub fn overview(profile: &Profile, advice: &[Advisory]) -> Value {
    let (machine, scope) = (&profile.machine, profile.mode.scope());
    let part = |scope| {
        let totals = counts(profile, &profile.totals.counts(scope));
        json!({ "counts": totals, "causes": causes(&profile.causes(scope)) })
    };
    let notes = profile.notes.iter().map(|note| {
        json!({ "message": note.message, "place": note.address.map(|it| place_at(profile, it)) })
    });
    let unsimulated = profile.unsimulated_calls(scope).into_iter();
    let unsimulated =
        unsimulated.map(|it| json!({ "name": it.name, "calls": it.calls, "cycles": it.cycles }));
    let slices = profile.slices(SLICES).into_iter().map(|it| counts(profile, &it.counts));
    let ending = anstream::adapter::strip_str(&text::ending(profile, ENDING_WIDTH)).to_string();
    json!({
        "program": profile.program,
        "instructionSet": profile.isa.name(),
        "fidelity": wording::key(profile.fidelity),
        "mode": profile.mode.name(),
        "runs": profile.runs,
        "machine": {
            "name": machine.name,
            "description": machine.description,
            "megahertz": machine.megahertz,
            "parameters": machine.parameters,
            "settings": machine.settings,
            "busPeak": machine.bus_peak,
        },
        "remarks": text::remarks(profile),
        "ending": ending.trim_matches('\n'),
        "notes": Value::from_iter(notes),
        "counts": count_keys(profile),
        "whole": part(Scope::Whole),
        "marks": profile.has_marks().then(|| [Scope::Unmarked, Scope::Marked].map(part)),
        "advice": Value::from_iter(advice.iter().map(|it| advisory(profile, it))),
        "functions": functions(profile),
        "unsimulated": Value::from_iter(unsimulated),
        "replay": profile.replayed.as_ref().map(|it| replay(profile, it)),
        "allocations": profile.heap.as_ref().map(|it| allocations(profile, it)),
        "slices": Value::from_iter(slices),
        "samples": profile.stack_samples,
    })
}

fn advisory(profile: &Profile, advisory: &Advisory) -> Value {
    let scope = profile.mode.scope();
    let measured = advisory.trial(profile, scope).map(|trial| {
        let text = text::outcome(trial, profile.totals.counts(scope)[Event::Cycles]);
        json!({ "gain": trial.gain, "isUpperBound": trial.is_upper_bound, "text": text })
    });
    json!({
        "rule": advisory.rule,
        "place": advisory.place.map(|it| place(profile, it)),
        "finding": advisory.finding,
        "remedy": advisory.remedy,
        "cycles": advisory.cycles,
        "canBeMeasured": advisory.fix.is_some(),
        "measured": measured,
    })
}

fn functions(profile: &Profile) -> Value {
    let scope = profile.mode.scope();
    let rows = profile.rows.all.iter().zip(profile.causes_by_function(scope)).map(|(row, why)| {
        json!({
            "name": row.name.short,
            "fullName": row.name.full,
            "library": Library::of(profile, row).name(profile),
            "source": row.source.as_ref().map(ToString::to_string),
            "address": row.address.map(hex),
            "isSimulated": row.address.is_some() && row.cycles_left_out.is_none(),
            "calls": scope.sum(row.calls),
            "own": counts(profile, &row.own.counts(scope)),
            "causes": causes(&why),
        })
    });
    rows.collect()
}

fn replay(profile: &Profile, replayed: &Replayed) -> Value {
    let spread = |it: &Distribution| [it.minimum as f64, it.mean(), it.maximum as f64];
    let entry_points = replayed.entry_points.iter().map(|entry| {
        json!({
            "place": place_at(profile, entry.address),
            "calls": entry.cycles.count,
            "whole": spread(&entry.cycles),
            "marked": spread(&entry.marked),
        })
    });
    let registers = replayed.registers.iter().map(|it| {
        let cycles = profile.models(Event::Cycles).then_some(it.cycles);
        json!({ "device": it.device, "name": it.name, "reads": it.reads, "writes": it.writes, "cycles": cycles })
    });
    json!({ "entryPoints": Value::from_iter(entry_points), "registers": Value::from_iter(registers) })
}

fn allocations(profile: &Profile, heap: &HeapTrace) -> Value {
    let calls = profile.allocations(heap).into_iter().map(|call| {
        json!({
            "place": place(profile, profile.place_of_call(call.address)),
            "callee": call.callee.short,
            "allocations": call.usage.allocations,
            "bytes": call.usage.bytes,
            "peakBytes": call.usage.peak_bytes,
            "liveBytes": call.usage.live_bytes,
        })
    });
    calls.collect()
}
