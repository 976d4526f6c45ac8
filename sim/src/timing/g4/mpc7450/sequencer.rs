//! The general issue queue, and the rules for starting and completing.

use super::lower::Operation;
use super::{Pipeline, Spec, Turn};
use crate::timing::g4::sequencer::reusable;
use crate::timing::pipelined::state;
use crate::timing::{History, Stamp, Trio};
use crate::{Cause, Stages};

/// The general issue queue issues, in any order, from its oldest three entries (AN2203 p14).
pub const ISSUE_WINDOW: usize = 3;

#[derive(Clone)]
pub struct GeneralQueue {
    /// The three latest issues, and all earlier ones in time order.
    window: Trio,
    left_window: History,
}

state!(GeneralQueue { window, left_window });

impl GeneralQueue {
    pub fn new(spec: &Spec) -> Self {
        let left_window = History::new(spec.queues.general_issue - ISSUE_WINDOW);
        Self { window: Trio::default(), left_window }
    }
}

/// The stages that an instruction went through before completion.
#[derive(Clone, Copy)]
pub struct Passage {
    pub dispatched: Stamp,
    pub issued: Stamp,
    pub started: Stamp,
    /// Its last execute cycle, or the finish cycle after it in units that have one.
    pub finished: Stamp,
}

impl Pipeline {
    /// Takes an instruction through the general issue queue to a station that is free at `station`.
    /// Returns its dispatch and its issue.
    pub(super) fn issue_general(
        &mut self,
        operation: &Operation,
        earliest: Stamp,
        station: Stamp,
    ) -> (Stamp, Stamp) {
        let entry = reusable(self.general.left_window.oldest());
        let dispatched = self.sequencer.dispatch(operation.renames, earliest.max(entry));
        let in_window = self.general.window.first_free();
        let issued = (dispatched.max(in_window) + 1).max(station);
        self.general.window.hold_until(issued.because(Cause::QueueFull));
        self.general.left_window.push(in_window);
        (dispatched, issued)
    }

    /// When an instruction has its operands and may start. An execution-serialised one starts in
    /// the cycle after it has become the oldest.
    pub(super) fn may_start(&self, operation: &Operation) -> Stamp {
        let operands = self.ready.all(operation.sources);
        if operation.serialized { operands.max(self.sequencer.oldest() + 1) } else { operands }
    }

    /// Completes an instruction in a cycle after it finished.
    pub(super) fn complete(
        &mut self,
        operation: &Operation,
        passage: Passage,
        turn: &mut Turn,
    ) -> Stamp {
        let mut earliest = passage.finished + 1;
        if operation.completes_first() {
            earliest = earliest.max(self.sequencer.oldest().because(Cause::UnitBusy));
        }
        let completed = self.sequencer.retire(operation.renames, earliest, turn);
        turn.oracle.stages(Stages {
            address: turn.address,
            fetched: turn.fetched.cycle(),
            dispatched: Some(passage.dispatched.cycle()),
            issued: Some(passage.issued.cycle()),
            started: passage.started.cycle(),
            finished: passage.finished.cycle(),
            completed: Some(completed.cycle()),
        });
        completed
    }
}
