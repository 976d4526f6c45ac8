//! The diagrams of the hottest loops.

use porbeagle_sim::Event;
use serde_json::{Value, json};

use super::{causes, hex, place_at};
use crate::listing;
use crate::pipeline::excerpts::{HotLoop, hot_loops};
use crate::pipeline::{Row, Subject, View};
use crate::profile::Profile;
use crate::report::pipeline::{self, stages, verdict};

/// Absent if the profile has no excerpts.
pub fn pipelines(profile: &Profile) -> Option<Value> {
    profile.excerpts.as_ref()?;
    let machine = listing::machine(profile)?;
    let scope = profile.mode.scope();
    let of_loop = |it: HotLoop| {
        let start = *it.body.start();
        json!({
            "iterations": profile.count_in(start..=start, scope, Event::Instructions),
            "causes": causes(&profile.causes_in(it.body.clone(), scope)),
            "place": place_at(profile, start),
            "cycles": it.cycles,
            "diagram": it.view(profile, &machine).map(|view| diagram(profile, &view)),
        })
    };
    Some(hot_loops(profile).into_iter().map(of_loop).collect())
}

fn diagram(profile: &Profile, view: &View) -> Value {
    let measure = &view.measure;
    let about = match view.subject {
        Subject::Loop { .. } => pipeline::subject(view),
        _ => "No sample saw this loop go round three times in a row, so this is a typical passage \
              through it."
            .into(),
    };
    let limits = pipeline::limits(measure).into_iter().map(|(cycles, label, is_bottleneck)| {
        json!({ "cycles": cycles, "label": label, "isBottleneck": is_bottleneck })
    });
    let first = view.rows.iter().flat_map(|row| stages::events(&row.timed)).min().unwrap_or(0);
    json!({
        "about": about,
        "iterations": measure.iterations.as_ref().map(|it| it.len()),
        "instructions": measure.instructions,
        "causes": causes(&measure.causes),
        "bottleneck": verdict::of(view),
        "limits": Value::from_iter(limits),
        "rows": Value::from_iter(view.rows.iter().map(|it| row(profile, view, it, first))),
    })
}

/// Cycles are counted from `first`.
fn row(profile: &Profile, view: &View, row: &Row, first: u64) -> Value {
    let instruction = &view.instructions[row.instruction];
    let spans = stages::spans(view, row).into_iter().map(|(cycles, stage)| {
        let (letter, _, meaning) = stage.spelling();
        json!({ "from": cycles.start - first, "to": cycles.end - first, "letter": letter, "meaning": meaning })
    });
    json!({
        "address": hex(instruction.address),
        "function": profile.rows.index_of(instruction.address),
        "text": instruction.text,
        "units": instruction.figures.units,
        "iteration": row.begins_iteration,
        "beginsGroup": row.begins_group,
        "isOnChain": view.is_on_chain(row.instruction),
        "producers": row.producers,
        "causes": causes(&row.timed.cycles.map(|_, cycles| cycles.into())),
        "spans": Value::from_iter(spans),
    })
}
