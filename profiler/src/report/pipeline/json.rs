//! The pipeline view for programs. Fields may be added within a format; none may change its meaning.

use porbeagle_sim::{Cause, DispatchWidth};
use serde_json::{Value, json};

use super::verdict;
use crate::pipeline::{Bottleneck, Pressure, Resource, Row, Subject, View};
use crate::profile::Profile;
use crate::report::json::joined;
use crate::report::listing::json::timing;
use crate::wording::key;

const FORMAT: u32 = 1;

pub fn render(profile: &Profile, function: Option<&str>, view: &View) -> String {
    let measure = &view.measure;
    let instructions = view.instructions.iter().map(|it| {
        json!({
            "address": it.address,
            "text": it.text,
            "file": it.source.as_ref().map(|it| &*it.file),
            "line": it.source.as_ref().map(|it| it.line),
            "timing": timing(&it.figures),
        })
    });
    let chain = measure.chain.as_ref().map(|chain| {
        let links = chain.links.iter().map(|it| {
            json!({ "instruction": it.instruction, "register": it.register, "latency": it.latency })
        });
        json!({ "cycles": chain.cycles, "links": Value::from_iter(links) })
    });
    let report = json!({
        "format": FORMAT,
        "program": profile.program,
        "function": function,
        "cpu": profile.machine.name,
        "settings": profile.machine.settings,
        "subject": subject(&view.subject),
        "notes": view.notes,
        "cycles_per_iteration": measure.iterations.as_ref().map(|_| measure.each(measure.cycles())),
        "measured": {
            "first_iteration": measure.iterations.as_ref().map(|it| it.start),
            "iterations": measure.iterations.as_ref().map(|it| it.len()),
            "instructions": measure.instructions,
            "cycles": measure.cycles(),
            "causes": causes(measure.causes),
        },
        "bottleneck": joined(bottleneck(measure.bottleneck), json!({ "message": verdict::of(view) })),
        "chain": chain,
        "pressure": Value::from_iter(measure.pressures.iter().map(pressure)),
        "instructions": Value::from_iter(instructions),
        "rows": Value::from_iter(view.rows.iter().map(row)),
    });
    format!("{report:#}\n")
}

fn causes(all: impl IntoIterator<Item = (Cause, impl Into<u64>)>) -> Value {
    let all = all.into_iter().map(|(cause, cycles)| (key(cause), cycles.into()));
    all.filter(|(_, cycles)| *cycles > 0).collect()
}

fn subject(subject: &Subject) -> Value {
    match subject {
        Subject::Repeated { times } => json!({ "kind": "repeated", "iterations": times }),
        Subject::Loop { body, call, seen, in_all: (iterations, cycles) } => json!({
            "kind": "loop",
            "call": call,
            "start": body.start(),
            "branch": body.end(),
            "iterations": seen,
            "whole_run": { "iterations": iterations, "cycles": cycles },
        }),
        Subject::Straight { call, instructions, is_whole } => {
            json!({ "kind": "straight", "call": call, "start": instructions.start, "is_whole": is_whole })
        }
    }
}

fn bottleneck(bottleneck: Bottleneck) -> Value {
    match bottleneck {
        Bottleneck::Chain => json!({ "kind": "chain" }),
        Bottleneck::Resource(Pressure { resource: Resource::Units(pool), .. }) => {
            json!({ "kind": "unit", "unit": pool.name })
        }
        Bottleneck::FrontEnd => json!({ "kind": "front_end" }),
        Bottleneck::Resource(_) => json!({ "kind": "dispatch" }),
        Bottleneck::Stall { cause, instruction } => {
            json!({ "kind": "stall", "cause": key(cause), "instruction": instruction })
        }
    }
}

fn pressure(pressure: &Pressure) -> Value {
    let (name, width) = match pressure.resource {
        Resource::Dispatch(DispatchWidth::Group) => ("dispatch", 1),
        Resource::Dispatch(DispatchWidth::Instructions(it) | DispatchWidth::MicroOps(it)) => {
            ("dispatch", it)
        }
        Resource::Units(pool) => (pool.name, pool.units),
    };
    json!({ "name": name, "width": width, "demand": pressure.demand, "cycles": pressure.cycles })
}

fn row(row: &Row) -> Value {
    let timed = &row.timed;
    let unless_trapped = |cycle| (!timed.trapped).then_some(cycle);
    json!({
        "instruction": row.instruction,
        "begins_iteration": row.begins_iteration,
        "begins_group": row.begins_group,
        "producers": row.producers,
        "trapped": timed.trapped,
        "fetched": unless_trapped(timed.fetched),
        "dispatched": timed.dispatched.and_then(unless_trapped),
        "issued": timed.issued.and_then(unless_trapped),
        "started": unless_trapped(timed.started),
        "finished": unless_trapped(timed.finished),
        "completed": timed.completed,
        "cycles": timed.total(),
        "causes": causes(timed.cycles),
    })
}
