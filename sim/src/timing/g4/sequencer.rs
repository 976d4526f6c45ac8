//! The in-order ends of the pipeline, dispatch and completion, and the general issue queue.

use super::lower::{File, Operation};
use super::{Pipeline, Turn};
use crate::counts::Sink;
use crate::timing::{Account, History, Stamp, Trio};
use crate::{Cause, Stages};

/// The general issue queue issues, in any order, from its oldest three entries (AN2203 p14).
pub const ISSUE_WINDOW: usize = 3;

#[derive(Clone, Default)]
pub struct Sequencer {
    pub dispatched: History,
    completed: History,
    /// The completion of each instruction that held a rename register.
    general_renames: History,
    other_renames: [History; 2],
    /// The three latest issues from the general issue queue, and all earlier ones in time order.
    window: Trio,
    left_window: History,
    pub account: Account,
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

/// An entry that is given up in one cycle can be dispatched into in the next.
#[inline(always)]
pub fn reusable(given_up: Stamp) -> Stamp {
    given_up.because(Cause::QueueFull) + 1
}

impl Pipeline {
    /// Dispatches no sooner than `earliest`, given a slot, a completion queue entry and general
    /// rename registers.
    #[inline(always)]
    pub(super) fn dispatch(&mut self, general_renames: u8, earliest: Stamp) -> Stamp {
        let (sequencer, spec) = (&mut self.sequencer, &self.spec);
        let renames = spec.renames.general + 1 - usize::from(general_renames);
        let entries = sequencer
            .completed
            .back(spec.queues.completion)
            .max(sequencer.general_renames.back(renames));
        let slot =
            sequencer.dispatched.back(1).max(sequencer.dispatched.back(spec.width.dispatch) + 1);
        let dispatched = earliest.max(slot).max(reusable(entries));
        sequencer.dispatched.push(dispatched.because(Cause::Throughput));
        dispatched
    }

    /// When a floating-point or vector result can have a rename register.
    #[inline(always)]
    pub(super) fn other_rename_free(&self, operation: &Operation) -> Stamp {
        operation.other_rename.map_or(Stamp::default(), |file| {
            let renames = &self.spec.renames;
            let pool = if file == File::Float { renames.float } else { renames.vector };
            reusable(self.sequencer.other_renames[file as usize].back(pool))
        })
    }

    /// Takes an instruction through the general issue queue to a station that is free at `station`.
    /// Returns its dispatch and its issue.
    #[inline(always)]
    pub(super) fn issue_general(
        &mut self,
        operation: &Operation,
        earliest: Stamp,
        station: Stamp,
    ) -> (Stamp, Stamp) {
        let entry = self.sequencer.left_window.back(self.spec.queues.general_issue - ISSUE_WINDOW);
        let dispatched = self.dispatch(operation.general_renames, earliest.max(entry + 1));
        let in_window = self.sequencer.window.first_free();
        let issued = (dispatched.max(in_window) + 1).max(station);
        self.sequencer.window.hold_until(issued.because(Cause::QueueFull));
        self.sequencer.left_window.push(in_window);
        (dispatched, issued)
    }

    /// An execution-serialised instruction is the oldest in the cycle after the one before it
    /// completes, and starts in the next.
    #[inline(always)]
    pub(super) fn serialization(&self, operation: &Operation) -> Stamp {
        if operation.serialized { self.oldest() + 1 } else { Stamp::default() }
    }

    #[inline(always)]
    pub(super) fn oldest(&self) -> Stamp {
        self.sequencer.completed.back(1).because(Cause::Serialization) + 1
    }

    /// Completes no sooner than `earliest`, and charges the wait. A cycle completes only so many
    /// instructions, and only so many general renames (AN2203 p31).
    #[inline(always)]
    pub(super) fn retire(
        &mut self,
        general_renames: u8,
        earliest: Stamp,
        turn: &mut Turn<impl Sink>,
    ) -> Stamp {
        let (sequencer, width) = (&mut self.sequencer, self.spec.width.complete);
        let renames = usize::from(general_renames);
        let full = sequencer
            .completed
            .back(width)
            .max(sequencer.general_renames.back(width.max(2) + 1 - renames));
        let completed = earliest.max(sequencer.completed.back(1)).max(full + 1);
        sequencer.account.charge(completed, &mut turn.payer);
        let completed = completed.because(Cause::Throughput);
        sequencer.completed.push(completed);
        sequencer.general_renames.push_copies(completed, renames);
        completed
    }

    /// Completes an instruction in a cycle after it finished.
    #[inline(always)]
    pub(super) fn complete(
        &mut self,
        operation: &Operation,
        passage: Passage,
        turn: &mut Turn<impl Sink>,
    ) -> Stamp {
        self.complete_from(operation, passage, passage.finished + 1, turn)
    }

    /// The same, but only from the bottom entry of the completion queue. That is the rule for a
    /// store, which must be the oldest instruction (AN2203 p31). No document states it for the two
    /// units with a finish cycle, but GMP's multiplication loops time exactly so.
    #[inline(always)]
    pub(super) fn complete_first(&mut self, operation: &Operation, passage: Passage, turn: &mut Turn<impl Sink>) -> Stamp {
        let in_turn = self.sequencer.completed.back(1).because(Cause::UnitBusy) + 1;
        self.complete_from(operation, passage, in_turn.max(passage.finished + 1), turn)
    }

    #[inline(always)]
    fn complete_from(
        &mut self,
        operation: &Operation,
        passage: Passage,
        earliest: Stamp,
        turn: &mut Turn<impl Sink>,
    ) -> Stamp {
        let completed = self.retire(operation.general_renames, earliest, turn);
        if let Some(file) = operation.other_rename {
            self.sequencer.other_renames[file as usize].push(completed);
        }
        turn.payer.sink.stages(|| Stages {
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
