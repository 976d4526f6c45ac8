//! One row for each instruction, and one column for each cycle.

use std::collections::BTreeSet;
use std::ops::Range;

use anstyle::Style;
use porbeagle_sim::Cause;

use super::stages::{self, Stage};
use crate::pipeline::{Bottleneck, Row, View};
use crate::report::text::{ACCENT, FAINT, GOOD, PLAIN, Page, STRONG, WARNING, columns, shortened};
use crate::wording::{brief, stall};

/// One row needs no more than this, once its waits are compressed.
const LEAST_CYCLES: usize = 18;

/// The widths of a page from which addresses, and then units, are shown.
const ROOM_FOR_ADDRESSES: usize = 100;
const ROOM_FOR_UNITS: usize = 120;

/// Ways to draw, the best first: whether to begin at fetch or at dispatch, and the shortest quiet
/// stretch that is compressed.
const WAYS: [(bool, u64); 4] = [(true, 1000), (false, 30), (false, 8), (false, 3)];

/// A cycle, or several in which nothing changes.
type Column = Range<u64>;

/// What stands to the left and to the right of a row's cycles.
struct Margins {
    lead: String,
    text: String,
    cost: String,
    units: String,
}

pub fn draw(page: &mut Page, view: &View) {
    let marks_chain = matches!(view.measure.bottleneck, Bottleneck::Chain);
    let margins = margins(view, marks_chain, page.width);
    let Some(first) = margins.first() else { return };
    let indent = columns(&first.lead) + columns(&first.text);
    let room = page.width.saturating_sub(indent + columns(&first.cost) + columns(&first.units));
    let (mut seen, mut origin, mut compresses) = (BTreeSet::new(), None, false);
    let mut done = 0;
    while done < view.rows.len() {
        let (count, axis) = panel(&view.rows[done..], room);
        page.blank();
        ruler(page, &axis, indent, *origin.get_or_insert(axis[0].start));
        compresses |= axis.iter().any(is_compressed);
        for (row, margins) in view.rows.iter().zip(&margins).skip(done).take(count) {
            let cells = Vec::from_iter(axis.iter().map(|column| {
                let stage = stages::at(view, row, column.start);
                seen.extend(stage);
                match stage {
                    None => (PLAIN, ' '),
                    Some(_) if is_compressed(column) => (WARNING, '~'),
                    Some(stage) => (style(stage), stage.spelling().0),
                }
            }));
            let runs = cells.chunk_by(|a, b| a.0 == b.0);
            let runs = Vec::from_iter(
                runs.map(|it| (it[0].0, String::from_iter(it.iter().map(|it| it.1)))),
            );
            let is_link = marks_chain && view.is_on_chain(row.instruction);
            let mut parts = vec![
                (FAINT, &*margins.lead),
                (if is_link { STRONG } else { PLAIN }, &margins.text),
            ];
            parts.extend(runs.iter().map(|(style, text)| (*style, &**text)));
            parts.extend([(PLAIN, &*margins.cost), (FAINT, &*margins.units)]);
            page.line(&parts);
        }
        done += count;
    }

    let mut keys = Vec::from_iter(seen.iter().map(|it| (it.spelling().0, it.spelling().2)));
    keys.extend(compresses.then_some(('~', "several cycles with no change")));
    keys.extend(marks_chain.then_some(('*', "on the chain")));
    keys.extend(view.rows[0].begins_group.map(|_| ('┌', "a dispatch group")));
    legend(page, &keys);
    let charges = "On the right: the cycles that the profile charges, and their main stall.";
    page.paragraph((PLAIN, "  "), (FAINT, charges));
}

fn is_compressed(column: &Column) -> bool {
    column.end - column.start > 1
}

fn style(stage: Stage) -> Style {
    match stage {
        Stage::Executing | Stage::ExecutedAndCompleted => GOOD.bold(),
        Stage::Waiting | Stage::Trapped => WARNING,
        Stage::Fetched | Stage::Dispatched | Stage::Issued | Stage::Completed => ACCENT,
        Stage::Queued | Stage::Unresolved | Stage::Finished => FAINT,
    }
}

/// Every row's margins have the same widths.
fn margins(view: &View, marks_chain: bool, width: usize) -> Vec<Margins> {
    let mut all = Vec::from_iter(view.rows.iter().enumerate().map(|(index, row)| {
        let instruction = &view.instructions[row.instruction];
        let number = row.begins_iteration.map_or(String::new(), |it| format!("{it} "));
        let address = format!("{:x} ", instruction.address);
        let ends_group = view.rows.get(index + 1).is_none_or(|it| it.begins_group == Some(true));
        let bracket = match (row.begins_group, ends_group) {
            (None, _) => "",
            (Some(true), true) => "╶",
            (Some(true), false) => "┌",
            (Some(false), true) => "└",
            (Some(false), false) => "│",
        };
        let mark = if marks_chain && view.is_on_chain(row.instruction) { '*' } else { ' ' };
        let units = format!(" {}", instruction.figures.units.join(" "));
        Margins {
            lead: number + if width < ROOM_FOR_ADDRESSES { "" } else { &address } + bracket,
            text: format!(
                "{mark}{}",
                Vec::from_iter(instruction.text.split_whitespace()).join(" ")
            ),
            cost: cost(row, width),
            units: if width < ROOM_FOR_UNITS { String::new() } else { units },
        }
    }));
    let widest =
        |part: fn(&Margins) -> &str| all.iter().map(|it| columns(part(it))).max().unwrap_or(0);
    let (lead, units) = (widest(|it| &it.lead), widest(|it| &it.units).min(16));
    let cost = widest(|it| &it.cost).max(" cycles".len());
    let spare = width.saturating_sub(lead + cost + units + LEAST_CYCLES + 1);
    let text = widest(|it| &it.text).min(spare).min(width / 3);
    for it in &mut all {
        it.lead = format!("{:>lead$}", it.lead);
        it.text = format!("{:text$} ", shortened(&it.text, text));
        it.cost = format!("{:cost$}", it.cost);
        it.units = format!("{:units$}", shortened(&it.units, units));
    }
    all
}

/// The cycles that are charged to a row, and what most of its stall was.
fn cost(row: &Row, width: usize) -> String {
    let stalls =
        row.timed.cycles.into_iter().filter(|&(cause, it)| cause != Cause::Throughput && it > 0);
    let cause = stalls.max_by_key(|&(_, cycles)| cycles).filter(|_| width >= 60);
    match row.timed.total() {
        0 => String::new(),
        cycles => format!(" {:>3} {}", brief(cycles), cause.map_or("", |(cause, _)| stall(cause))),
    }
}

/// How many of `rows` fit under one ruler, and its columns. It ends with an iteration if it can.
fn panel(rows: &[Row], room: usize) -> (usize, Vec<Column>) {
    let fitting = |count: usize| {
        WAYS.iter().map(|&way| axis(&rows[..count], way)).find(|axis| axis.len() <= room)
    };
    // A ruler that has scrolled far out of sight is no help.
    let counts = Vec::from_iter(1..=rows.len().min(64));
    let most = counts.partition_point(|&count| fitting(count).is_some()).max(1);
    let is_edge = |&count: &usize| rows.get(count).is_none_or(|it| it.begins_iteration.is_some());
    let is_group = |&count: &usize| rows[count].begins_group != Some(false);
    let mut shorter = (most.div_ceil(2)..=most).rev();
    let count = shorter.clone().find(is_edge).or_else(|| shorter.find(is_group)).unwrap_or(most);
    (count, fitting(count).unwrap_or_else(|| axis(&rows[..count], WAYS[WAYS.len() - 1])))
}

fn axis(rows: &[Row], (from_fetch, shortest): (bool, u64)) -> Vec<Column> {
    let entered = |row: &Row| row.timed.dispatched.unwrap_or(u64::MAX).min(row.timed.started);
    let start = if from_fetch { 0 } else { rows.iter().map(entered).min().unwrap_or(0) };
    let events = BTreeSet::from_iter(rows.iter().flat_map(|row| stages::events(&row.timed)));
    let mut axis = Vec::<Column>::new();
    for &cycle in events.range(start..) {
        let quiet = axis.last().map_or(cycle, |it| it.end)..cycle;
        if quiet.end - quiet.start >= shortest {
            // The first cycle stays, to show what the wait is.
            axis.extend([quiet.start..quiet.start + 1, quiet.start + 1..cycle]);
        } else {
            axis.extend(quiet.map(|it| it..it + 1));
        }
        axis.push(cycle..cycle + 1);
    }
    axis
}

/// Every cycle's last digit, under the whole number of every tenth and of each after a gap.
fn ruler(page: &mut Page, axis: &[Column], indent: usize, origin: u64) {
    let (mut numbers, mut digits) = (String::new(), String::new());
    for (place, column) in axis.iter().enumerate() {
        let cycle = column.start as i64 - origin as i64;
        let last_digit = char::from(b'0' + (cycle.unsigned_abs() % 10) as u8);
        digits.push(if is_compressed(column) { '~' } else { last_digit });
        let follows_gap = axis[..place].last().is_none_or(is_compressed);
        let is_free = place == 0 || numbers.len() < place;
        if is_free && (follows_gap || cycle % 10 == 0 && !is_compressed(column)) {
            numbers = format!("{numbers:place$}{cycle}");
        }
    }
    let margin = " ".repeat(indent);
    page.line(&[(PLAIN, &margin), (FAINT, &numbers)]);
    page.line(&[(PLAIN, &margin), (FAINT, &digits), (FAINT, " cycles")]);
}

fn legend(page: &mut Page, keys: &[(char, &str)]) {
    let mut lines = vec![String::new()];
    for (key, meaning) in keys {
        let entry = format!("  {key} {meaning}");
        match lines.last_mut() {
            Some(line) if columns(line) + columns(&entry) <= page.width.min(100) => *line += &entry,
            _ => lines.push(entry),
        }
    }
    page.blank();
    lines.iter().for_each(|line| page.line(&[(FAINT, line)]));
}
