//! The in-order ends of a pipeline, dispatch and completion, and what is held between them.

use super::Turn;
use super::block::{Renames, files};
use super::spec::Widths;
use crate::Cause;
use crate::timing::pipelined::state;
use crate::timing::{Account, History, Stamp};

#[derive(Clone)]
pub struct Sequencer {
    pub dispatched: History,
    completed: History,
    /// For each register file, the completion of each instruction that held a rename register.
    renames: [History; 3],
    pub account: Account,
    width: Widths,
    /// The sizes of the completion queue and of each file's pool of rename registers.
    entries: usize,
    pools: [usize; 3],
    /// From a completion to the first dispatch that can have its rename registers.
    rename_turnaround: u64,
}

state!(Sequencer { dispatched, completed, renames, account } constant { width, entries, pools, rename_turnaround });

/// An entry that is given up in one cycle can be dispatched into in the next.
pub fn reusable(given_up: Stamp) -> Stamp {
    given_up.because(Cause::QueueFull) + 1
}

impl Sequencer {
    /// Remembers `dispatches` for fetch and the branch unit to look back on.
    pub fn new(width: &Widths, dispatches: usize, entries: usize, pools: [usize; 3]) -> Self {
        Self {
            dispatched: History::new(dispatches.max(width.dispatch)),
            completed: History::new(entries.max(width.complete)),
            renames: pools.map(|pool| History::new(pool.max(width.complete))),
            account: Account::default(),
            width: width.clone(),
            entries,
            pools,
            rename_turnaround: 1,
        }
    }

    /// One that can hand out a rename register in the very cycle in which it is given up.
    pub fn reusing_renames_at_once(self) -> Self {
        Self { rename_turnaround: 0, ..self }
    }

    /// Leaves the instruction queue through a dispatch slot, no sooner than `earliest`.
    pub fn take_slot(&mut self, earliest: Stamp) -> Stamp {
        let slot = self.dispatched.latest().max(self.dispatched.back(self.width.dispatch) + 1);
        let dispatched = earliest.max(slot);
        self.dispatched.push(dispatched.because(Cause::Throughput));
        dispatched
    }

    /// The same, given a completion queue entry and rename registers.
    pub fn dispatch(&mut self, renames: Renames, earliest: Stamp) -> Stamp {
        let mut room = reusable(self.completed.back(self.entries));
        for (file, count) in files(renames) {
            let given_up = self.renames[file].back(self.pools[file] + 1 - count);
            room = room.max(given_up.because(Cause::QueueFull) + self.rename_turnaround);
        }
        self.take_slot(earliest.max(room))
    }

    /// The first cycle in which the next instruction is the oldest.
    pub fn oldest(&self) -> Stamp {
        self.completed.latest().because(Cause::Serialization) + 1
    }

    /// Completes no sooner than `earliest`, and charges the wait. A cycle completes only so many
    /// instructions, and as many renames of one register file (AN2203 p31, UM 6-39).
    pub fn retire(&mut self, renames: Renames, earliest: Stamp, turn: &mut Turn) -> Stamp {
        let width = self.width.complete;
        let mut full = self.completed.back(width);
        for (file, count) in files(renames) {
            full = full.max(self.renames[file].back((width + 1 - count).max(1)));
        }
        let completed = earliest.max(self.completed.latest()).max(full + 1);
        self.account.charge(completed, turn);
        let completed = completed.because(Cause::Throughput);
        self.completed.push(completed);
        for (file, count) in files(renames) {
            (0..count).for_each(|_| self.renames[file].push(completed));
        }
        completed
    }
}
