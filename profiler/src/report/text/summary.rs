//! The top of the report: what ran, its totals, and its cycles by cause.

use std::cmp::Reverse;

use porbeagle_sim::{Cause, Ending, Event, Fidelity, LeftOut};

use super::page::{ACCENT, FAINT, GOOD, PLAIN, Page, STRONG};
use crate::profile::{Mode, Profile, Scope};
use crate::wording::{self, brief, bytes, counted, exact, percent, ratio};

/// Causes with less than this share are shown together.
const LEAST_CAUSE: f64 = 0.01;

pub fn title(page: &mut Page, profile: &Profile, mode: Mode) {
    let machine = &profile.machine;
    let part = if mode == Mode::Marked { "Marked code of " } else { "" };
    page.blank();
    let title = format!("{part}{} on {}", profile.program, machine.description);
    page.paragraph((PLAIN, ""), (STRONG, &title));
    remarks(profile).iter().for_each(|remark| page.paragraph((PLAIN, ""), (PLAIN, remark)));
}

/// What sets this run apart from a plain and whole one, as sentences.
pub fn remarks(profile: &Profile) -> Vec<String> {
    let settings =
        Vec::from_iter(profile.machine.settings.iter().map(|(key, it)| format!("{key}={it}")));
    let LeftOut { before, warm_up, between, after } = profile.left_out;
    let warmth = match warm_up {
        _ if profile.fidelity == Fidelity::Count => String::new(),
        0 => "The caches and predictors began cold.".into(),
        _ => format!("The last {} warmed the caches and predictors.", exact(warm_up)),
    };
    let remarks = [
        (!settings.is_empty()).then(|| format!("Changed: {}.", settings.join(", "))),
        match profile.fidelity {
            Fidelity::Count => {
                Some("Count fidelity: no cycles, caches or branch prediction.".into())
            }
            Fidelity::Cache => Some("Cache fidelity: no cycles.".into()),
            _ => None,
        },
        wording::runs(profile.runs, profile.is_mean).map(|runs| format!("Every count is {runs}.")),
        (before > 0).then(|| {
            format!("Left out at the start: {}. {warmth}", counted(before, "instruction"))
        }),
        (between > 0).then(|| {
            format!(
                "Left out between remote stops and starts: {}.",
                counted(between, "instruction")
            )
        }),
        (after > 0).then(|| format!("Left out at the end: {}.", counted(after, "instruction"))),
        match profile.ending {
            Ending::Exited(0) => None,
            Ending::Exited(status) => Some(format!("The program exited with status {status}.")),
            _ => Some("The program did not finish. This is the profile so far.".into()),
        },
    ];
    remarks.into_iter().flatten().collect()
}

pub fn totals(page: &mut Page, profile: &Profile, scope: Scope) {
    let counts = profile.totals.counts(scope);
    let (instructions, cycles) = (counts[Event::Instructions], counts[Event::Cycles]);
    let mut rows = Vec::new();
    if profile.models(Event::Cycles) {
        let time = wording::duration(cycles, profile.machine.megahertz);
        rows.push(("Cycles", exact(cycles), format!("{time} of simulated time")));
        let ipc = ratio(instructions, cycles);
        rows.push(("Instructions", exact(instructions), format!("{ipc:.2} per cycle (IPC)")));
    } else {
        rows.push(("Instructions", exact(instructions), String::new()));
    }
    if profile.has_marks() {
        let time = profile.time_event();
        let unit = wording::event(time);
        let [marked, whole] =
            [Scope::Marked, Scope::Whole].map(|it| profile.totals.counts(it)[time]);
        let share = percent(marked, whole);
        rows.push(match scope {
            Scope::Marked => {
                ("Whole run", exact(whole), format!("{unit}s, {share} of them marked"))
            }
            _ => ("Marked", exact(marked), format!("{unit}s, {share} of the run")),
        });
    }
    for (label, event) in [
        ("L1 code misses", Event::L1iMisses),
        ("L1 data misses", Event::L1dMisses),
        ("L2 misses", Event::L2Misses),
        ("TLB misses", Event::TlbMisses),
        ("Mispredicts", Event::BranchMispredicts),
    ] {
        let rate = 1000.0 * ratio(counts[event], instructions);
        let remark = format!("{rate:.2} per 1,000 instructions");
        rows.extend(profile.models(event).then_some((label, exact(counts[event]), remark)));
    }
    if profile.models(Event::BusReadBytes) {
        let (read, written) = (counts[Event::BusReadBytes], counts[Event::BusWriteBytes]);
        let split = format!("{} read, {} written", bytes(read), bytes(written));
        rows.push(("Bus traffic", bytes(read + written), split));
    }
    let figures = rows.iter().map(|(_, figure, _)| figure.len()).max().unwrap_or(0);
    page.blank();
    for (label, figure, remark) in rows {
        let lead = format!("  {label:<16}{figure:>figures$}  ");
        page.paragraph((PLAIN, &lead), (FAINT, &remark));
    }
}

pub fn causes(page: &mut Page, profile: &Profile, scope: Scope) {
    let total = profile.totals.counts(scope)[Event::Cycles];
    let mut causes = Vec::from_iter(profile.causes(scope));
    causes.sort_by_key(|&(_, cycles)| Reverse(cycles));
    causes.retain(|&(_, cycles)| ratio(cycles, total) >= LEAST_CAUSE);
    let rest = total - causes.iter().map(|(_, cycles)| cycles).sum::<u64>();
    let named = causes.iter().map(|&(cause, cycles)| {
        (if cause == Cause::Throughput { GOOD } else { ACCENT }, wording::cause(cause), cycles)
    });
    let bar_width = page.width.saturating_sub(56).min(20);
    page.heading("Where the cycles went");
    for (style, label, cycles) in named.chain((rest > 0).then_some((FAINT, "other causes", rest))) {
        let figures = format!("  {:>5}  {:>6}  ", percent(cycles, total), brief(cycles));
        let bar = format!("{:bar_width$} ", bar(ratio(cycles, total), bar_width));
        page.line(&[(PLAIN, &figures), (style, &bar), (PLAIN, label)]);
    }
}

pub fn bar(share: f64, width: usize) -> String {
    let eighths = (share * 8.0 * width as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
