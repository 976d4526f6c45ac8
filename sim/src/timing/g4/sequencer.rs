//! The in-order ends of the pipeline, dispatch and completion, and the general issue queue.

use super::branch;
use super::lower::Operation;
use super::{Pipeline, Spec, Turn};
use crate::timing::pipelined::state;
use crate::timing::{Account, History, Stamp, Trio};
use crate::{Cause, Stages};

/// The general issue queue issues, in any order, from its oldest three entries (AN2203 p14).
pub const ISSUE_WINDOW: usize = 3;

#[derive(Clone)]
pub struct Sequencer {
    pub dispatched: History,
    completed: History,
    /// For each register file, the completion of each instruction that held a rename register.
    renames: [History; 3],
    /// The three latest issues from the general issue queue, and all earlier ones in time order.
    window: Trio,
    left_window: History,
    pub account: Account,
}

state!(Sequencer { dispatched, completed, renames, window, left_window, account });

impl Sequencer {
    pub fn new(Spec { width, queues, renames, .. }: &Spec) -> Self {
        let pools = [renames.general, renames.float, renames.vector];
        Self {
            dispatched: History::new(queues.instruction.max(width.dispatch).max(branch::WINDOW)),
            completed: History::new(queues.completion.max(width.complete)),
            renames: pools.map(|pool| History::new(pool.max(width.complete))),
            window: Trio::default(),
            left_window: History::new(queues.general_issue - ISSUE_WINDOW),
            account: Account::default(),
        }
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

/// How many general, floating-point and vector rename registers an instruction takes.
pub type Renames = [u8; 3];

/// An entry that is given up in one cycle can be dispatched into in the next.
pub fn reusable(given_up: Stamp) -> Stamp {
    given_up.because(Cause::QueueFull) + 1
}

fn files(renames: Renames) -> impl Iterator<Item = (usize, usize)> {
    renames.into_iter().map(usize::from).enumerate().filter(|&(_, count)| count > 0)
}

impl Pipeline {
    /// Dispatches no sooner than `earliest`, given a slot, a completion queue entry and rename
    /// registers.
    pub(super) fn dispatch(&mut self, renames: Renames, earliest: Stamp) -> Stamp {
        let (sequencer, spec) = (&mut self.sequencer, &self.spec);
        let pools = [spec.renames.general, spec.renames.float, spec.renames.vector];
        let mut given_up = sequencer.completed.back(spec.queues.completion);
        for (file, count) in files(renames) {
            given_up = given_up.max(sequencer.renames[file].back(pools[file] + 1 - count));
        }
        let slot =
            sequencer.dispatched.latest().max(sequencer.dispatched.back(spec.width.dispatch) + 1);
        let dispatched = earliest.max(slot).max(reusable(given_up));
        sequencer.dispatched.push(dispatched.because(Cause::Throughput));
        dispatched
    }

    /// Takes an instruction through the general issue queue to a station that is free at `station`.
    /// Returns its dispatch and its issue.
    pub(super) fn issue_general(
        &mut self,
        operation: &Operation,
        earliest: Stamp,
        station: Stamp,
    ) -> (Stamp, Stamp) {
        let entry = reusable(self.sequencer.left_window.oldest());
        let dispatched = self.dispatch(operation.renames, earliest.max(entry));
        let in_window = self.sequencer.window.first_free();
        let issued = (dispatched.max(in_window) + 1).max(station);
        self.sequencer.window.hold_until(issued.because(Cause::QueueFull));
        self.sequencer.left_window.push(in_window);
        (dispatched, issued)
    }

    /// When an instruction has its operands and may start. An execution-serialised one starts in
    /// the cycle after it has become the oldest.
    pub(super) fn may_start(&self, operation: &Operation) -> Stamp {
        let operands = self.ready.all(operation.sources);
        if operation.serialized { operands.max(self.oldest() + 1) } else { operands }
    }

    /// The first cycle in which the next instruction is the oldest.
    pub(super) fn oldest(&self) -> Stamp {
        self.sequencer.completed.latest().because(Cause::Serialization) + 1
    }

    /// Completes no sooner than `earliest`, and charges the wait. A cycle completes only so many
    /// instructions, and as many renames of one register file (AN2203 p31).
    pub(super) fn retire(&mut self, renames: Renames, earliest: Stamp, turn: &mut Turn) -> Stamp {
        let (sequencer, width) = (&mut self.sequencer, self.spec.width.complete);
        let mut full = sequencer.completed.back(width);
        for (file, count) in files(renames) {
            full = full.max(sequencer.renames[file].back((width + 1 - count).max(1)));
        }
        let completed = earliest.max(sequencer.completed.latest()).max(full + 1);
        sequencer.account.charge(completed, turn);
        let completed = completed.because(Cause::Throughput);
        sequencer.completed.push(completed);
        for (file, count) in files(renames) {
            (0..count).for_each(|_| sequencer.renames[file].push(completed));
        }
        completed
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
            earliest = earliest.max(self.oldest().because(Cause::UnitBusy));
        }
        let completed = self.retire(operation.renames, earliest, turn);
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
