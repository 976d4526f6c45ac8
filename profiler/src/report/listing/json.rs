//! Listings for programs. Fields may be added within a format; none may change its meaning.

use std::ops::RangeInclusive;

use porbeagle_sim::{Event, Figures};
use serde_json::{Value, json};

use crate::listing::{Cost, Instruction, Listing, Loop, Section};
use crate::profile::Profile;
use crate::report::json::{advisory, events, joined};
use crate::symbols::Name;
use crate::wording::{self, key};

const FORMAT: u32 = 1;

pub fn render(profile: &Profile, listings: &[Listing]) -> String {
    let report = json!({
        "format": FORMAT,
        "program": profile.program,
        "instruction_set": profile.isa.name(),
        "cpu": profile.machine.name,
        "settings": profile.machine.settings,
        "fidelity": wording::key(profile.fidelity),
        "mode": profile.mode.name(),
        "functions": Value::from_iter(listings.iter().map(|it| function(profile, it))),
    });
    format!("{report:#}\n")
}

fn cost(profile: &Profile, cost: &Cost) -> Value {
    let causes = cost.causes.into_iter().filter(|(_, cycles)| *cycles > 0);
    let causes = Value::from_iter(causes.map(|(cause, cycles)| (key(cause), cycles)));
    json!({
        "self": events(profile, &cost.counts),
        "causes": profile.models(Event::Cycles).then_some(causes),
        "main_stall": cost.main_stall().map(key),
    })
}

fn function(profile: &Profile, listing: &Listing) -> Value {
    let Listing { function, instructions, loops, sections, .. } = listing;
    let scope = profile.mode.scope();
    let head = json!({
        "name": function.name.full,
        "address": function.address,
        "calls": scope.sum(function.calls),
        "total": events(profile, &function.total.counts(scope)),
    });
    let parts = json!({
        "loops": Value::from_iter(loops.iter().map(|it| a_loop(profile, listing, it))),
        "instructions": Value::from_iter(instructions.iter().map(|it| instruction(profile, it))),
        "source": Value::from_iter(sections.iter().map(|it| section(profile, it))),
    });
    joined(joined(head, cost(profile, &listing.cost)), parts)
}

fn a_loop(profile: &Profile, listing: &Listing, it: &Loop) -> Value {
    let address = |index: usize| listing.instructions[index].addresses.start;
    let rate = wording::ratio(it.cost.counts[Event::Cycles], it.iterations);
    let head = json!({
        "start": address(it.body.start),
        "branch": address(it.body.end - 1),
        "depth": it.depth,
        "iterations": it.iterations,
        "cycles_per_iteration": (profile.models(Event::Cycles) && it.iterations > 0).then_some(rate),
        "called": it.called.map(|counts| events(profile, &counts)),
    });
    joined(head, cost(profile, &it.cost))
}

fn instruction(profile: &Profile, it: &Instruction) -> Value {
    let head = json!({
        "address": it.addresses.start,
        "length": it.addresses.end - it.addresses.start,
        "text": it.text,
        "target": it.target.as_ref().map(|target| json!({
            "address": target.address,
            "function": target.function.as_ref().map(|(name, _)| &name.full),
        })),
    });
    let origins = it.origins.iter().map(|origin| {
        let inlined = origin.inlined.map(|symbol| Name::of_symbol(symbol).full);
        json!({ "file": &*origin.source.file, "line": origin.source.line, "inlined": inlined })
    });
    let calls = it.calls.iter().map(|call| {
        json!({
            "function": call.function.name.full,
            "calls": call.calls,
            "total": events(profile, &call.total),
            "is_exact": call.is_exact,
            "recursive_calls": call.recursive_calls,
        })
    });
    let rest = json!({
        "timing": it.figures.as_ref().map(timing),
        "lines": Value::from_iter(origins),
        "calls": Value::from_iter(calls),
        "advisories": Value::from_iter(it.advice.iter().map(|it| advisory(it))),
    });
    joined(joined(head, cost(profile, &it.cost)), rest)
}

pub fn timing(figures: &Figures) -> Value {
    let ends = |range: &RangeInclusive<u32>| [*range.start(), *range.end()];
    json!({
        "units": figures.units,
        "latency": figures.latency.as_ref().map(ends),
        "repeat": figures.repeat.as_ref().map(ends),
        "operations": figures.operations,
        "begins_group": figures.begins_group,
        "traits": Value::from_iter(figures.traits.iter().map(key)),
    })
}

fn section(profile: &Profile, section: &Section) -> Value {
    let lines = section.lines.iter().map(|line| {
        let head = json!({ "line": line.number, "text": line.text, "count": line.count });
        joined(head, cost(profile, &line.cost))
    });
    json!({
        "inlined": section.inlined.as_ref().map(|name| &name.full),
        "file": section.file,
        "lines": Value::from_iter(lines),
    })
}
