//! `marked-cycles`: where the time went while the mark was set, by `--mark` or by the program.

use porbeagle_sim::{Cause, Event};
use serde_json::json;

use super::Advisory;
use crate::profile::{Mode, Profile, Scope};
use crate::wording::{self, counted, percent, ratio};

const RULE: &str = "marked-cycles";

const FUNCTIONS_NAMED: usize = 3;

pub fn advise(profile: &Profile, scope: Scope) -> Vec<Advisory<'_>> {
    if profile.has_marks() {
        vec![breakdown(profile, scope)]
    } else if scope == Scope::Marked {
        vec![never_set(profile)]
    } else {
        Vec::new()
    }
}

fn breakdown(profile: &Profile, scope: Scope) -> Advisory<'_> {
    let time = profile.time_event();
    let [marked, whole] = [Scope::Marked, Scope::Whole].map(|it| profile.totals.counts(it)[time]);
    let ranked = profile.ranked_functions(Mode::Marked);
    let costs = ranked.iter().map(|row| (&row.name, row.own.counts(Scope::Marked)[time]));
    let costs: Vec<_> = costs.filter(|(_, cost)| *cost > 0).take(FUNCTIONS_NAMED).collect();
    let shares =
        costs.iter().map(|(name, it)| format!("{} in {}", percent(*it, marked), name.short));
    let mut finding = format!(
        "Marked code took {}, {} of the run: {}.",
        counted(marked, wording::event(time)),
        percent(marked, whole),
        Vec::from_iter(shares).join(", "),
    );
    let stalls = profile.causes(Scope::Marked).into_iter();
    let stalls = stalls.filter(|&(cause, cycles)| cause != Cause::Throughput && cycles > 0);
    if let Some((cause, cycles)) = stalls.max_by_key(|(_, cycles)| *cycles) {
        finding += &format!(" It spent {} {}.", percent(cycles, marked), wording::cause(cause));
    }
    let next_step = match scope {
        Scope::Marked => "All else in this report is about marked code too.",
        _ => "Run with `--mode marked` for the marked code's own causes, functions and advice.",
    };
    let functions =
        costs.iter().map(|(name, it)| json!({ "name": name.full, "share": ratio(*it, marked) }));
    Advisory {
        rule: RULE,
        fix: None,
        place: ranked[0].place(),
        finding,
        evidence: json!({ "share": ratio(marked, whole), "functions": Vec::from_iter(functions) }),
        cycles: (time == Event::Cycles).then_some(marked),
        remedy: format!("Start with {}. {next_step}", ranked[0].name.short),
    }
}

fn never_set(profile: &Profile) -> Advisory<'_> {
    let by_option = match profile.replayed {
        Some(_) => {
            "Mark each call with `marks.calls = true` in the script, or one function with `--mark FUNCTION`."
        }
        None => {
            "Name a function that runs with `--mark FUNCTION`, which marks it and all that it calls."
        }
    };
    Advisory {
        rule: RULE,
        fix: None,
        place: None,
        finding: "The mark was never set, so there is no marked code to report on.".into(),
        evidence: json!({ "share": 0.0, "functions": [] }),
        cycles: profile.models(Event::Cycles).then_some(0),
        remedy: match profile.isa.marking() {
            Some(by_code) => format!("{by_option} Or {by_code}"),
            None => by_option.into(),
        },
    }
}
