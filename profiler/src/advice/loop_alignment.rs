//! `loop-alignment`: a hot loop that is measurably faster when it starts on a boundary.

use porbeagle_sim::{Change, Event, Fix};
use serde_json::json;

use super::Advisory;
use crate::profile::{LoopSpan, Profile, Scope};
use crate::wording::{counted, exact, ratio};

/// A gain is reported only if it is this many cycles and this share of the run.
const LEAST_CYCLES: u64 = 200;
const LEAST_SHARE: f64 = 0.002;

/// Moving any code shifts a few fetches and predictions. A gain below this share of the time that
/// was compared is that noise.
const LEAST_TRIAL_GAIN: f64 = 0.02;

pub fn advise(profile: &Profile, scope: Scope) -> Vec<Advisory<'_>> {
    let spans = profile.loop_spans(scope);
    let run = profile.totals.counts(scope)[Event::Cycles];
    let advice = spans.iter().enumerate().filter_map(|(index, span)| {
        let gain = gain(profile, scope, span)
            .filter(|&it| it >= LEAST_CYCLES && ratio(it, run) >= LEAST_SHARE)?;
        let is_own = profile.is_loop(span) && !has_hotter_loop(profile, span, &spans[index + 1..]);
        is_own.then(|| advisory(profile, scope, span, gain))?
    });
    advice.collect()
}

/// The cycles that the loop would save over the whole run.
///
/// Each backward branch's trial is scaled up to all its repeats. If the branches take turns, one's
/// trial has also timed the others' iterations. The scaled trials then cover more cycles than the
/// loop took, and the gain shrinks by that overlap.
fn gain(profile: &Profile, scope: Scope, span: &LoopSpan) -> Option<u64> {
    let (mut saved, mut covered, mut widest) = (0.0, 0.0, 0.0_f64);
    for branch in span.branches.values() {
        let scale = ratio(branch.repeats, branch.trial.repeats);
        let cycles = scale * branch.trial.cycles as f64;
        saved += cycles - scale * branch.trial.aligned_cycles as f64;
        covered += cycles;
        widest = widest.max(cycles);
    }
    (saved > LEAST_TRIAL_GAIN * covered).then(|| {
        let taken = widest.max(profile.count_in(span.body(), scope, Event::Cycles) as f64);
        (saved * (taken / covered).min(1.0)).round() as u64
    })
}

/// A trial moves the loops inside too. If one of them repeats more, the gain is likely to be its.
fn has_hotter_loop(profile: &Profile, span: &LoopSpan, later: &[LoopSpan]) -> bool {
    let mut inside = later.iter().take_while(|other| span.body().contains(&other.start));
    inside.any(|other| other.repeats() > span.repeats() && profile.is_loop(other))
}

fn advisory<'a>(
    profile: &'a Profile,
    scope: Scope,
    span: &LoopSpan,
    gain: u64,
) -> Option<Advisory<'a>> {
    let boundary = profile.machine.loop_alignment;
    let offset = span.start % boundary;
    let iterations = profile.count_in(span.start..=span.start, scope, Event::Instructions);
    let entries = iterations.saturating_sub(span.repeats());
    let padding = entries * profile.isa.padding_cycles(boundary - offset);
    let cycles = profile.count_in(span.body(), scope, Event::Cycles);
    if 2 * padding > gain || gain >= cycles {
        return None;
    }
    let (now, aligned) = (ratio(cycles, iterations), ratio(cycles - gain, iterations));
    let length = profile.end_of(*span.body().end())? - span.start;
    let reason =
        profile.isa.misalignment(span.start, span.start.wrapping_add(boundary - offset), length);
    let reason = reason.map_or(String::new(), |it| format!(" {it}"));
    Some(Advisory {
        rule: "loop-alignment",
        place: Some(profile.place(span.start)),
        finding: format!(
            "This loop starts {} past a {boundary}-byte boundary. Its {} iterations take {now:.2} \
             cycles each, and {aligned:.2} when it is timed on the boundary.{reason}",
            counted(offset, "byte"),
            exact(iterations),
        ),
        evidence: json!({
            "boundary": boundary,
            "offset": offset,
            "iterations": iterations,
            "entries": entries,
            "cycles_per_iteration": now,
            "aligned_cycles_per_iteration": aligned,
        }),
        cycles: Some(gain),
        fix: Some(Fix::over(Change::AlignLoop, span.body())),
        remedy: remedy(boundary),
    })
}

pub(super) fn remedy(boundary: u64) -> String {
    format!(
        "Compile with `-falign-loops={boundary}`, or in assembly put `.p2align {}` before the loop.",
        boundary.ilog2()
    )
}
