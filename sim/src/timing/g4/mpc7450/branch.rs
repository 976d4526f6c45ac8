//! The branch unit, which works on the instruction queue ahead of dispatch.

use super::fetch::REDIRECT;
use super::{Pipeline, Question, Spec, Turn};
use crate::timing::g4::surroundings::{RIGHT_RETURN, WRONG_RETURN};
use crate::timing::pipelined::state;
use crate::timing::ppc::{Branch, Target, Tracked};
use crate::timing::{History, Stamp};
use crate::{Cause, Stages};

/// The unit sees only the oldest eight entries of the instruction queue (AN2203 p15).
pub const WINDOW: usize = 8;

/// From a taken branch to its target's first cycle in the queue, if the branch target instruction
/// cache has it: one bubble, where the instruction cache leaves two (AN2203 p18).
const REDIRECT_FROM_TARGET_CACHE: u64 = REDIRECT - 1;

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
}

/// What the unit made of a branch.
struct Decision {
    executed: Stamp,
    /// When the outcome was certain.
    resolved: Stamp,
    followed_taken: bool,
    wrong: bool,
}

impl Pipeline {
    pub(super) fn branch(&mut self, branch: &Branch, taken: bool, turn: &mut Turn) {
        let Decision { executed, resolved, followed_taken, wrong } =
            self.decide(branch, taken, turn);
        let queued = self.leave_queue(branch, followed_taken, executed, resolved, turn);
        turn.oracle.stages(Stages {
            address: turn.address,
            fetched: turn.fetched.cycle(),
            dispatched: queued.map(|(dispatched, _)| dispatched.cycle()),
            issued: None,
            started: executed.cycle(),
            finished: resolved.cycle(),
            completed: queued.map(|(_, completed)| completed.cycle()),
        });
        if wrong {
            turn.ask(Question::Mispredicted, resolved);
            self.redirect(resolved.because(Cause::Mispredict) + REDIRECT, turn);
        } else if followed_taken {
            let cached = branch.target == Target::Direct
                && turn.ask(Question::TargetCached, executed).value() != 0;
            self.redirect(
                executed + if cached { REDIRECT_FROM_TARGET_CACHE } else { REDIRECT },
                turn,
            );
        }
    }

    fn decide(&mut self, branch: &Branch, taken: bool, turn: &mut Turn) -> Decision {
        let (unit, ready) = (&mut self.branches, &self.ready);
        let in_window = self.sequencer.dispatched.back(WINDOW).because(Cause::Fetch) + 1;
        let mut executed = turn.fetched.because(Cause::Fetch).max(unit.free).max(in_window);

        // CTR is never predicted, and LR only by the link stack (AN2203 p20, p25).
        if branch.decrements || branch.target == Target::Count {
            executed = executed.max(ready[Tracked::CTR]);
        }
        let (mut resolved, mut wrong_return) = (ready[branch.condition], false);
        if taken && (branch.calls || branch.target == Target::Link) {
            match turn.ask(Question::LinkStack, executed).value() {
                guess @ (RIGHT_RETURN | WRONG_RETURN) => {
                    resolved = resolved.max(ready[Tracked::LR]);
                    wrong_return = guess == WRONG_RETURN;
                }
                _ if branch.target == Target::Link => executed = executed.max(ready[Tracked::LR]),
                _ => {}
            }
        }

        let (mut guess, mut wrong) = (taken, false);
        if resolved.cycle() > executed.cycle() {
            executed = executed.max(unit.resolved.oldest());
            let is_awaited = |register| ready[register].cycle() > executed.cycle();
            if is_awaited(branch.condition) {
                guess = turn.ask(Question::Direction, executed).value() != 0;
            }
            wrong = guess != taken || wrong_return && is_awaited(Tracked::LR);
            resolved = resolved.max(unit.resolved.latest()).max(executed);
            unit.resolved.push(resolved.because(Cause::QueueFull));
        }
        unit.free = executed.because(Cause::Fetch) + 1;

        // `bcl 20,31,$+4` is treated as not taken.
        let followed_taken = guess && (!branch.links || branch.calls);
        Decision { executed, resolved: resolved.max(executed), followed_taken, wrong }
    }

    /// Folds a branch out of the queue, or else returns its dispatch and completion.
    ///
    /// One that writes no register is folded if it is taken (AN2203 p15), or if it is still too far
    /// back to be dispatched in the cycle after it executes.
    fn leave_queue(
        &mut self,
        branch: &Branch,
        taken: bool,
        executed: Stamp,
        resolved: Stamp,
        turn: &mut Turn,
    ) -> Option<(Stamp, Stamp)> {
        let too_far_back =
            self.sequencer.dispatched.back(self.spec.width.dispatch).cycle() > executed.cycle();
        if !branch.links && !branch.decrements && (taken || too_far_back) {
            return None;
        }
        for (register, written) in [(Tracked::LR, branch.links), (Tracked::CTR, branch.decrements)]
        {
            if written {
                self.ready[register] = executed.because(Cause::Dependency) + 1;
            }
        }
        let dispatched = self.sequencer.dispatch([0; 3], executed + 1);
        Some((dispatched, self.sequencer.retire([0; 3], resolved.max(dispatched + 1), turn)))
    }
}
