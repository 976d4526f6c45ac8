//! A comparison for programs. Fields may be added within a format; none may change its meaning.

use porbeagle_sim::{Cause, Counts, Event};
use serde_json::{Value, json};

use crate::compare::{Change, Comparison, FunctionChange, cause_changes};
use crate::profile::{Profile, Scope, Tally};
use crate::wording::{self, key};

const FORMAT: u32 = 1;

pub fn json(comparison: &Comparison) -> String {
    format!("{:#}\n", value(comparison))
}

pub fn value(comparison: &Comparison) -> Value {
    let is_changed = |it: &&FunctionChange| {
        let [old, new] =
            it.costs.map(|cost| (cost.ran, cost.calls, cost.own.0, cost.total.0, cost.causes));
        old != new
    };
    let functions =
        comparison.functions.iter().filter(is_changed).map(|it| function(comparison, it));
    let gates = comparison.verdicts.iter().map(|it| {
        json!({ "function": it.function, "count": it.count, "limit": it.limit, "passed": it.passed, "value": change(it.change) })
    });
    let system = comparison.system().map(|changes| {
        Value::from_iter(changes.into_iter().map(|((class, name, figure), it)| {
            json!({ "class": class, "name": name, "figure": figure, "value": change(it) })
        }))
    });
    let [old, new] = comparison.profiles.map(side);
    json!({
        "format": FORMAT,
        "old": old,
        "new": new,
        "comparable": comparison.unfairness().is_none(),
        "notes": comparison.caveats(),
        "passed": (!comparison.verdicts.is_empty()).then(|| comparison.verdicts.iter().all(|it| it.passed)),
        "gates": Value::from_iter(gates),
        "totals": counts(comparison, &comparison.profiles.map(|it| it.totals)),
        "causes": comparison.causes().map(causes),
        "system": system,
        "functions": Value::from_iter(functions),
    })
}

fn side(profile: &Profile) -> Value {
    json!({
        "program": profile.program,
        "cpu": profile.machine.name,
        "settings": profile.machine.settings,
        "fidelity": wording::key(profile.fidelity),
        "exit_status": profile.exit_status(),
        "runs": profile.runs,
        "is_mean": profile.is_mean,
    })
}

fn change(change: Change) -> Value {
    json!({ "old": change.old, "new": change.new, "change": change.growth(), "percent": change.percent() })
}

fn counts(comparison: &Comparison, tallies: &[Tally; 2]) -> Value {
    let whole = Counts::default().into_iter().map(|(event, _)| ("", event, Scope::Whole));
    let marked =
        [Event::Instructions, Event::Cycles].map(|event| ("marked_", event, Scope::Marked));
    let fields = whole.chain(marked).map(|(prefix, event, scope)| {
        let value = Change::of(tallies, |tally| tally.counts(scope)[event]);
        (format!("{prefix}{}", key(event)), comparison.require(event).ok().map(|()| change(value)))
    });
    fields.collect()
}

fn causes(changes: Vec<(Cause, Change)>) -> Value {
    changes.into_iter().map(|(cause, it)| (key(cause), change(it))).collect()
}

fn function(comparison: &Comparison, function: &FunctionChange) -> Value {
    let costs = &function.costs;
    let is_timed = comparison.require(Event::Cycles).is_ok();
    json!({
        "name": function.name.full,
        "file": function.source.map(|it| &*it.file),
        "line": function.source.map(|it| it.line),
        "in_old": costs[0].ran,
        "in_new": costs[1].ran,
        "calls": change(Change::of(costs, |cost| cost.calls)),
        "self": counts(comparison, &costs.map(|cost| cost.own)),
        "total": counts(comparison, &costs.map(|cost| cost.total)),
        "causes": is_timed.then(|| causes(cause_changes(&costs.map(|cost| cost.causes)))),
    })
}
