//! The branch unit, which sees the whole instruction queue and works ahead of dispatch.

use super::{Pipeline, Question, Spec, Turn};
use crate::timing::pipelined::state;
use crate::timing::ppc::{Branch, Target, Tracked};
use crate::timing::{History, Stamp};
use crate::{Cause, Stages};

/// From the dispatch of a branch that writes LR or CTR to its earliest completion (UM figure 6-14).
const TO_COMPLETION: u64 = 2;

#[derive(Clone)]
pub struct BranchUnit {
    /// One branch executes in a cycle.
    free: Stamp,
    /// When each predicted branch was resolved. They resolve in order.
    resolved: History,
}

state!(BranchUnit { free, resolved });

impl BranchUnit {
    pub fn new(spec: &Spec) -> Self {
        Self { free: Stamp::default(), resolved: History::new(spec.branch.unresolved) }
    }

    /// Nothing completes while it follows a guess (UM 6-26).
    pub fn all_resolved(&self) -> Stamp {
        self.resolved.latest().because(Cause::Dependency)
    }
}

impl Pipeline {
    pub(super) fn branch(&mut self, branch: &Branch, taken: bool, turn: &mut Turn) {
        // Neither LR nor CTR is ever predicted (UM 6-26).
        let mut executed = turn.fetched.because(Cause::Fetch).max(self.branches.free);
        if branch.decrements || branch.target == Target::Count {
            executed = executed.max(self.ready[Tracked::CTR]);
        }
        if branch.target == Target::Link {
            executed = executed.max(self.ready[Tracked::LR]);
        }

        // With every guess in use, the unit stops (UM 6-25).
        let known = self.ready[branch.condition];
        if known.cycle() > executed.cycle() {
            executed = executed.max(self.branches.resolved.oldest());
        }
        self.branches.free = executed.because(Cause::Fetch) + 1;
        let is_guessed = known.cycle() > executed.cycle();
        let (guess, resolved) = if is_guessed {
            let guess = turn.ask(Question::Direction, executed).value() != 0;
            (guess, known.max(self.branches.all_resolved()))
        } else {
            (taken, executed)
        };

        let (dispatched, completed) = self.leave_queue(branch, guess, executed, resolved, turn);
        turn.oracle.stages(Stages {
            address: turn.address,
            fetched: turn.fetched.cycle(),
            dispatched: dispatched.map(Stamp::cycle),
            issued: None,
            started: executed.cycle(),
            finished: resolved.cycle(),
            completed: completed.map(Stamp::cycle),
        });
        if is_guessed {
            // What follows the last guess that the unit can hold is fetched, but not run (UM 6-25).
            self.branches.resolved.push(resolved.because(Cause::QueueFull));
            self.hold_dispatch(self.branches.resolved.oldest());
        }

        if guess != taken {
            turn.ask(Question::Mispredicted, resolved);
            self.redirect(resolved.because(Cause::Mispredict), turn);
        } else if taken
            && branch.target == Target::Direct
            && turn.ask(Question::TargetCached, executed).value() != 0
        {
            self.redirect_to_cached(executed, turn);
        } else if taken {
            self.redirect(executed, turn);
        }
    }

    /// Returns the branch's dispatch and completion. One that writes no register is folded if it is
    /// followed, and otherwise takes a dispatch slot but no completion queue entry (UM 6-24).
    fn leave_queue(
        &mut self,
        branch: &Branch,
        followed: bool,
        executed: Stamp,
        resolved: Stamp,
        turn: &mut Turn,
    ) -> (Option<Stamp>, Option<Stamp>) {
        let earliest = executed.max(self.held_until);
        if !branch.links && !branch.decrements {
            return ((!followed).then(|| self.sequencer.take_slot(earliest)), None);
        }
        let written = executed.because(Cause::Dependency) + 1;
        if branch.links {
            self.ready[Tracked::LR] = written;
        }
        if branch.decrements {
            self.ready[Tracked::CTR] = written;
        }
        let dispatched = self.sequencer.dispatch([0; 3], earliest);
        let finished = (dispatched + TO_COMPLETION).max(resolved).max(self.branches.all_resolved());
        (Some(dispatched), Some(self.sequencer.retire([0; 3], finished, turn)))
    }
}
