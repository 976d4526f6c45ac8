//! The JSON report. Fields may be added within a format; none may change its meaning.

mod heap;
mod replay;
mod study;

use std::io::{self, Write};

use porbeagle_sim::{Counts, Ending, Event};
use serde_json::{Map, Value, json};

use crate::advice::Advisory;
use crate::profile::{FunctionKind, FunctionRow, Mode, OUTCOMES, Place, Profile, Scope, Tally};
use crate::record::Stack;
use crate::record::Trial;
use crate::wording::{self, key};

pub(super) const FORMAT: u32 = 1;

pub fn render(profile: &Profile, mode: Mode, advice: &[Advisory]) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes, profile, mode, advice).expect("memory takes any write");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

pub fn write(
    out: &mut impl Write,
    profile: &Profile,
    mode: Mode,
    advice: &[Advisory],
) -> io::Result<()> {
    let functions = profile.ranked_functions(mode).into_iter().map(|row| function(profile, row));
    let notes = profile.notes.iter().map(|note| {
        let place = note.address.map(|address| profile.place(address));
        joined(json!({ "message": note.message }), place_fields(place))
    });
    let report = json!({
        "format": FORMAT,
        "program": profile.program,
        "instruction_set": profile.isa.name(),
        "cpu": profile.machine.name,
        "clock_mhz": profile.machine.megahertz,
        "settings": profile.machine.settings,
        "fidelity": wording::key(profile.fidelity),
        "mode": mode.name(),
        "runs": profile.runs,
        "is_mean": profile.is_mean,
        "left_out": profile.left_out,
        "exit_status": profile.exit_status(),
        "ending": ending(profile),
        "totals": tally(profile, &profile.totals),
        "ipc": ipc(profile, Scope::Whole),
        "causes": causes(profile, Scope::Whole),
        "marked": part(profile, Scope::Marked),
        "unmarked": part(profile, Scope::Unmarked),
        "bandwidth": (mode == Mode::Bandwidth).then(|| bandwidth(profile)),
        "prefetches": profile.models(Event::L1dMisses).then(|| prefetches(profile)),
        "cache_study": profile.cache_study.as_ref().map(|it| study::study(profile, it)),
        "replay": profile.replayed.as_ref().map(|it| replay::replay(profile, it)),
        "heap": profile.heap.as_ref().map(|it| heap::heap(profile, it)),
        "not_simulated": not_simulated(profile),
        "advisories": Value::from_iter(advice.iter().map(|it| measured(it, it.trial(profile, mode.scope())))),
        "notes": Value::from_iter(notes),
    });
    // The long lists are written as they are made.
    write!(out, "{},\n  \"functions\": [", format!("{report:#}").trim_end_matches('}').trim_end())?;
    for (index, function) in functions.enumerate() {
        let text = format!("\n{function:#}").replace('\n', "\n    ");
        write!(out, "{}{text}", if index > 0 { "," } else { "" })?;
    }
    write!(out, "{}]", if profile.rows.all.is_empty() { "" } else { "\n  " })?;
    if let Some(trace) = &profile.trace {
        write!(out, ",\n  \"system\": ")?;
        super::system::json_summary(out, profile, trace)?;
    }
    writeln!(out, "\n}}")
}

fn not_simulated(profile: &Profile) -> Value {
    let routines = profile.unsimulated_calls(Scope::Whole).into_iter();
    routines
        .map(|it| json!({ "name": it.name, "calls": it.calls, "estimated_cycles": it.cycles }))
        .collect()
}

/// The fields of one object, then those of another.
pub(super) fn joined(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

pub(super) fn events(profile: &Profile, counts: &Counts) -> Value {
    modelled(counts, |event| profile.models(event))
}

fn modelled(counts: &Counts, models: impl Fn(Event) -> bool) -> Value {
    counts.iter().map(|(event, &count)| (key(event), models(event).then_some(count))).collect()
}

fn tally(profile: &Profile, tally: &Tally) -> Value {
    totals(tally, |event| profile.models(event))
}

/// The whole run's counts, with the marked share of its instructions and cycles.
pub fn totals(tally: &Tally, models: impl Fn(Event) -> bool) -> Value {
    let marked = tally.counts(Scope::Marked);
    let marked = json!({
        "marked_instructions": marked[Event::Instructions],
        "marked_cycles": models(Event::Cycles).then_some(marked[Event::Cycles]),
    });
    joined(modelled(&tally.counts(Scope::Whole), models), marked)
}

fn part(profile: &Profile, scope: Scope) -> Value {
    let summary = json!({ "ipc": ipc(profile, scope), "causes": causes(profile, scope) });
    joined(events(profile, &profile.totals.counts(scope)), summary)
}

fn ipc(profile: &Profile, scope: Scope) -> Option<f64> {
    let counts = profile.totals.counts(scope);
    (profile.models(Event::Cycles) && counts[Event::Cycles] > 0)
        .then(|| wording::ratio(counts[Event::Instructions], counts[Event::Cycles]))
}

fn causes(profile: &Profile, scope: Scope) -> Option<Map<String, Value>> {
    let causes = profile.causes(scope).into_iter();
    let fields = causes.map(|(cause, cycles)| (key(cause), cycles.into()));
    profile.models(Event::Cycles).then(|| fields.collect())
}

fn function(profile: &Profile, row: &FunctionRow) -> Value {
    json!({
        "name": row.name.full,
        "kind": row.kind,
        "simulated": row.kind != FunctionKind::System && row.cycles_left_out.is_none(),
        "image": (row.kind != FunctionKind::System).then(|| row.module.as_ref().unwrap_or(&profile.program)),
        "address": row.address,
        "file": row.source.as_ref().map(|source| &*source.file),
        "line": row.source.as_ref().map(|source| source.line),
        "calls": Scope::Whole.sum(row.calls),
        "marked_calls": Scope::Marked.sum(row.calls),
        "self": tally(profile, &row.own),
        "total": tally(profile, &row.total),
        "rates": rates(profile, &row.own.counts(Scope::Whole)),
    })
}

fn rates(profile: &Profile, counts: &Counts) -> Option<Value> {
    let rates = profile.rates(counts)?;
    Some(json!({
        "read_mb_per_second": rates.read,
        "write_mb_per_second": rates.write,
        "share_of_peak": rates.share_of_peak,
    }))
}

fn bandwidth(profile: &Profile) -> Value {
    let intervals = profile.intervals().into_iter().map(|interval| {
        let rates = json!({ "rates": rates(profile, &interval.counts) });
        joined(events(profile, &interval.counts), rates)
    });
    json!({
        "peak_mb_per_second": profile.machine.bus_peak,
        "sustained_mb_per_second": profile.machine.bus_sustained,
        "duplex": profile.machine.bus_is_duplex,
        "rates": rates(profile, &profile.totals.counts(Scope::Whole)),
        "intervals": Value::from_iter(intervals),
    })
}

fn prefetches(profile: &Profile) -> Value {
    let all = profile.prefetches(Scope::Whole).into_iter().map(|prefetch| {
        let place = place_fields(Some(profile.place(prefetch.address)));
        let instruction = json!({ "instruction": profile.disassembly(prefetch.address) });
        joined(joined(place, instruction), OUTCOMES.into_iter().zip(prefetch.lines).collect())
    });
    all.collect()
}

pub(super) fn measured(advice: &Advisory, trial: Option<&Trial>) -> Value {
    let gain = json!({
        "measured_gain": trial.map(|it| it.gain),
        "gain_is_upper_bound": trial.map(|it| it.is_upper_bound),
        "gain_change": trial.map(|it| &it.change),
    });
    joined(advisory(advice), gain)
}

pub(super) fn advisory(advisory: &Advisory) -> Value {
    let place = place_fields(advisory.place);
    let substance = json!({
        "message": format!("{} {}", advisory.finding, advisory.remedy),
        "remedy": advisory.remedy,
        "cycles": advisory.cycles,
        "measured_gain": null,
        "evidence": advisory.evidence,
    });
    joined(joined(json!({ "rule": advisory.rule }), place), substance)
}

pub(super) fn place_fields(place: Option<Place>) -> Value {
    let source = place.and_then(|place| place.source);
    json!({
        "function": place.and_then(|place| place.function).map(|name| &name.full),
        "address": place.map(|place| place.address),
        "file": source.map(|source| &*source.file),
        "line": source.map(|source| source.line),
    })
}

fn ending(profile: &Profile) -> Value {
    let how = match &profile.ending {
        Ending::Exited(_) => return json!({ "kind": "exited" }),
        Ending::Killed { signal, name, reason } => {
            json!({ "kind": "killed", "signal": signal, "signal_name": name, "reason": reason })
        }
        Ending::Unsupported { reason } => json!({ "kind": "unsupported", "reason": reason }),
        Ending::Failed { reason } => json!({ "kind": "failed", "reason": reason }),
        Ending::Deadlock { threads, count } => {
            let threads = threads.iter().map(|it| {
                let stack = frames(profile, &Stack::new(&it.stack));
                json!({ "id": it.thread, "name": it.name, "waits": it.waits, "stack": stack })
            });
            json!({ "kind": "deadlock", "thread_count": count, "threads": Value::from_iter(threads) })
        }
        Ending::InstructionLimit => json!({ "kind": "instruction-limit" }),
        _ => json!({ "kind": "interrupted" }),
    };
    joined(
        how,
        json!({ "stack_depth": profile.stack.depth, "stack": frames(profile, &profile.stack) }),
    )
}

fn frames(profile: &Profile, stack: &Stack) -> Value {
    let frames = stack.frames.iter().map(|frame| {
        let address = frame.address;
        let frame = json!({ "depth": frame.level, "instruction": profile.disassembly(address) });
        joined(frame, place_fields(Some(profile.place(address))))
    });
    Value::from_iter(frames)
}
