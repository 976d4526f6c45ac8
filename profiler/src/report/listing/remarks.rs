//! What is said beside the code: of loops, calls, mishaps and advice.

use porbeagle_sim::Event;

use super::columns::{Column, MISHAPS, Row, Table};
use super::sheet::{Parts, Sheet};
use crate::advice::Advisory;
use crate::listing::{Call, Loop};
use crate::profile::FunctionKind;
use crate::report::text::{GOOD, PLAIN, WARNING};
use crate::wording::{self, brief, counted, percent, ratio};

/// A mishap that has no column is mentioned if it befell one execution in so many.
const FREQUENT: u64 = 50;

/// The most functions that are named of those that one instruction called.
const MOST_CALLEES: usize = 4;

/// `12.3k L2 misses`.
fn briefly(count: u64, noun: &str) -> String {
    counted(count, noun).replacen(&wording::exact(count), &brief(count), 1)
}

/// Three significant digits or so.
fn rate(part: u64, whole: u64) -> String {
    match ratio(part, whole) {
        rate @ ..9.995 => format!("{rate:.2}"),
        rate @ ..99.95 => format!("{rate:.1}"),
        rate => brief(rate.round() as u64),
    }
}

/// An instruction's quirks, and the frequent mishaps for which `table` has no room.
pub fn asides(sheet: &Sheet, table: &Table, row: &Row) -> String {
    let traits = row.figures.iter().filter(|_| row.cost.ran()).flat_map(|it| &it.traits);
    let mishaps = MISHAPS.iter().filter_map(|&(event, _, noun)| {
        let count = row.cost.counts[event];
        let tells = count > row.count / FREQUENT && sheet.is_warm(sheet.weight(row.cost));
        (tells && !table.has(Column::Mishap(event))).then(|| briefly(count, noun))
    });
    Vec::from_iter(traits.filter_map(|&it| wording::quirk(it)).map(String::from).chain(mishaps))
        .join(", ")
}

pub fn of_loop(sheet: &Sheet, it: &Loop) -> String {
    let event = sheet.profile.time_event();
    let mut remark = format!(
        "loop, {}: {} of {} {}s",
        sheet.share(sheet.weight(&it.cost)),
        briefly(it.iterations, "iteration"),
        rate(it.cost.counts[event], it.iterations),
        wording::event(event)
    );
    if let Some(called) = it.called.map(|counts| counts[event]).filter(|&count| count > 0) {
        remark += &format!(", and {} in calls", rate(called, it.iterations));
    }
    remark
}

fn of_call(sheet: &Sheet, call: &Call) -> String {
    let event =
        if call.function.kind == FunctionKind::System { Event::Cycles } else { sheet.event };
    let (total, name) = (call.total[event], &call.function.name.short);
    let whole = sheet.profile.totals.counts(sheet.profile.mode.scope())[event];
    let estimated = match call.function.kind {
        FunctionKind::System => "an estimated ",
        _ if !call.is_exact => "about ",
        _ => "",
    };
    let cost = (total > 0).then(|| {
        let cost = briefly(total, wording::event(event));
        format!("{estimated}{cost} ({} of all)", percent(total, whole))
    });
    let calls = (call.calls > 0).then(|| briefly(call.calls, "call"));
    let outer = Vec::from_iter(cost.into_iter().chain(calls)).join(" in ");
    let inner = (call.recursive_calls > 0).then(|| briefly(call.recursive_calls, "recursive call"));
    let parts = Vec::from_iter(Some(outer).filter(|it| !it.is_empty()).into_iter().chain(inner));
    format!("{name}: {}", parts.join(", "))
}

/// Writes the cost of `calls`, then `advice`, each after `margin`.
pub fn follow(sheet: &mut Sheet, margin: &Parts, calls: &[Call], advice: &[&Advisory]) {
    let lead = |style, text: &str| [margin.clone(), vec![(style, text.into())]].concat();
    let named = if sheet.all { calls.len() } else { calls.len().min(MOST_CALLEES) };
    for call in &calls[..named] {
        let (heat, text) = (sheet.heat(call.total[sheet.event]), of_call(sheet, call));
        sheet.prose(&lead(heat, "→ "), margin, PLAIN, &text);
    }
    if named < calls.len() {
        let more = format!("and {} more, which --all shows", calls.len() - named);
        sheet.prose(&lead(PLAIN, "→ "), margin, PLAIN, &more);
    }
    for advisory in advice {
        let stake = advisory.cycles.filter(|&cycles| cycles > 0);
        let stake = stake.map(|it| format!("  {} at stake", briefly(it, "cycle")));
        let title = lead(WARNING, &format!("! {}", advisory.rule));
        sheet.write(&[title, vec![(PLAIN, stake.unwrap_or_default())]].concat());
        sheet.prose(&lead(PLAIN, "  "), margin, PLAIN, &advisory.finding);
        sheet.prose(&lead(GOOD, "  Fix: "), margin, PLAIN, &advisory.remedy);
    }
}
