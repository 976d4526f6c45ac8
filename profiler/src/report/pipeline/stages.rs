//! What an instruction is doing in each cycle of its life.

use std::ops::Range;

use porbeagle_sim::Timed;

use crate::pipeline::{Row, View};

/// In the order of a legend.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Fetched,
    Queued,
    Dispatched,
    Issued,
    Waiting,
    Executing,
    Unresolved,
    Finished,
    Completed,
    ExecutedAndCompleted,
    Trapped,
}

impl Stage {
    /// Its letter in a chart, its name in a Kanata log, and its meaning.
    pub fn spelling(self) -> (char, &'static str, &'static str) {
        match self {
            Self::Fetched => ('F', "F", "fetched"),
            Self::Queued => ('.', "Iq", "awaits dispatch"),
            Self::Dispatched => ('D', "D", "dispatched"),
            Self::Issued => ('I', "Is", "issued"),
            Self::Waiting => ('=', "Wt", "awaits operands or a unit"),
            Self::Executing => ('E', "X", "executes"),
            Self::Unresolved => ('?', "Br", "predicted, not resolved"),
            Self::Finished => ('-', "Cq", "awaits completion"),
            Self::Completed => ('C', "Cm", "completes"),
            Self::ExecutedAndCompleted => ('X', "XCm", "executes and completes"),
            Self::Trapped => ('T', "Tr", "traps"),
        }
    }
}

/// The cycles in which something happens to it, in order. In between, it stays in one stage.
pub fn events(timed: &Timed) -> Vec<u64> {
    let always = [timed.fetched, timed.started, timed.finished].into_iter();
    let mut all = Vec::from_iter(
        always.chain([timed.dispatched, timed.issued, timed.completed].into_iter().flatten()),
    );
    all.sort();
    all.dedup();
    all
}

/// Its life as the cycles that it spends in each stage, in order.
pub fn spans(view: &View, row: &Row) -> Vec<(Range<u64>, Stage)> {
    let mut edges = Vec::from_iter(events(&row.timed).into_iter().flat_map(|it| [it, it + 1]));
    edges.dedup();
    let staged = edges.windows(2).filter_map(|it| Some((it[0]..it[1], at(view, row, it[0])?)));
    let mut spans = Vec::from_iter(staged);
    spans.dedup_by(|later, earlier| {
        let is_same = later.1 == earlier.1;
        earlier.0.end = if is_same { later.0.end } else { earlier.0.end };
        is_same
    });
    spans
}

/// A G4's branch unit works apart from dispatch, so a branch may execute before it is dispatched.
pub fn at(view: &View, row: &Row, cycle: u64) -> Option<Stage> {
    let timed = &row.timed;
    let is_g4_branch = view.instructions[row.instruction].figures.units == ["BPU"];
    let (now, end) = (Some(cycle), timed.completed.unwrap_or(0).max(timed.finished));
    let is_executing = (timed.started..=timed.finished).contains(&cycle);
    let is_guess = is_g4_branch && cycle > timed.started;
    Some(match () {
        _ if !(timed.fetched.min(timed.started)..=end).contains(&cycle) => return None,
        _ if timed.trapped => Stage::Trapped,
        _ if timed.completed == now && is_executing && !is_guess => Stage::ExecutedAndCompleted,
        _ if timed.completed == now => Stage::Completed,
        _ if is_executing && !is_guess => Stage::Executing,
        _ if timed.issued == now && timed.dispatched != now => Stage::Issued,
        _ if timed.dispatched == now => Stage::Dispatched,
        _ if is_executing => Stage::Unresolved,
        _ if timed.fetched == cycle => Stage::Fetched,
        _ if timed.dispatched.is_none_or(|it| cycle < it) => Stage::Queued,
        _ if cycle < timed.started => Stage::Waiting,
        _ => Stage::Finished,
    })
}
