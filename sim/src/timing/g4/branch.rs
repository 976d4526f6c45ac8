//! The branch unit, which works on the instruction queue ahead of dispatch.

use super::fetch::REDIRECT;
use super::spec::Prediction;
use super::{Pipeline, Predictor, Turn};
use crate::cache::Tags;
use crate::counts::Sink;
use crate::machine::spec::Replacement;
use crate::timing::ppc::{Branch, Target, Tracked};
use crate::timing::{History, Stamp};
use crate::{Cause, Event, Stages};

/// The unit sees only the oldest eight entries of the instruction queue (AN2203 p15).
const WINDOW: usize = 8;

/// From a taken branch to its target's first cycle in the queue, if the branch target instruction
/// cache has it: one bubble, where the instruction cache leaves two (AN2203 p18).
const REDIRECT_FROM_TARGET_CACHE: u64 = REDIRECT - 1;

#[derive(Clone)]
pub struct BranchUnit {
    predictor: Predictor,
    pub targets: Tags,
    /// One branch executes in a cycle.
    free: Stamp,
    /// When each predicted branch was resolved. They resolve in order.
    resolved: History,
}

impl BranchUnit {
    pub fn new(spec: &Prediction) -> Self {
        Self {
            predictor: Predictor::new(spec),
            targets: Tags::new(spec.target_entries, spec.target_ways, 4, Replacement::Fifo),
            free: Stamp::default(),
            resolved: History::default(),
        }
    }
}

impl Pipeline {
    #[inline(always)]
    pub(super) fn branch(
        &mut self,
        branch: &Branch,
        taken: bool,
        next: u64,
        turn: &mut Turn<impl Sink>,
    ) {
        let (unit, ready) = (&mut self.branches, &self.ready);
        let in_window = self.sequencer.dispatched.back(WINDOW).because(Cause::Fetch) + 1;
        let mut executed = turn.fetched.max(unit.free).max(in_window);

        // CTR is never predicted, and LR only by the link stack (AN2203 p20, p25).
        if branch.decrements || branch.target == Target::Count {
            executed = executed.max(ready[Tracked::CTR]);
        }
        let return_guess = if taken { unit.predictor.follow(branch, next) } else { None };
        let mut known = ready[branch.condition];
        match (branch.target, return_guess) {
            (Target::Link, None) if taken => executed = executed.max(ready[Tracked::LR]),
            (Target::Link, Some(_)) => known = known.max(ready[Tracked::LR]),
            _ => {}
        }

        let (mut followed_taken, mut wrong) = (taken, false);
        if known.cycle() > executed.cycle() {
            executed = executed.max(unit.resolved.back(self.spec.branch.unresolved));
            if ready[branch.condition].cycle() > executed.cycle() {
                followed_taken = unit.predictor.guess_direction(branch, taken);
            }
            let wrong_target =
                return_guess == Some(false) && ready[Tracked::LR].cycle() > executed.cycle();
            wrong = followed_taken != taken || wrong_target;
            known = known.max(unit.resolved.back(1)).max(executed);
            unit.resolved.push(known.because(Cause::QueueFull));
        }
        unit.free = executed.because(Cause::Fetch) + 1;

        // `bcl 20,31,$+4` is treated as not taken.
        followed_taken &= !branch.links || branch.calls;
        if followed_taken {
            let cached =
                branch.target == Target::Direct && unit.targets.access_or_insert(branch.address);
            self.fetch
                .redirect(executed + if cached { REDIRECT_FROM_TARGET_CACHE } else { REDIRECT });
        }
        let queued = self.leave_queue(branch, followed_taken, executed, known, turn);
        turn.payer.sink.stages(|| Stages {
            address: turn.address,
            fetched: turn.fetched.cycle(),
            dispatched: queued.map(|(dispatched, _)| dispatched.cycle()),
            issued: None,
            started: executed.cycle(),
            finished: known.max(executed).cycle(),
            completed: queued.map(|(_, completed)| completed.cycle()),
        });
        if wrong {
            turn.payer.count(Event::BranchMispredicts, 1);
            self.refetch(known.because(Cause::Mispredict), &mut turn.payer);
        }
    }

    /// Folds a branch out of the queue, or else returns its dispatch and completion.
    ///
    /// One that writes no register is folded if it is taken (AN2203 p15), or if it is still too far
    /// back to be dispatched in the cycle after it executes.
    #[inline(always)]
    fn leave_queue(
        &mut self,
        branch: &Branch,
        taken: bool,
        executed: Stamp,
        resolved: Stamp,
        turn: &mut Turn<impl Sink>,
    ) -> Option<(Stamp, Stamp)> {
        if branch.links || branch.decrements {
            let written = executed.because(Cause::Dependency) + 1;
            if branch.links {
                self.ready[Tracked::LR] = written;
            }
            if branch.decrements {
                self.ready[Tracked::CTR] = written;
            }
        } else if taken
            || self.sequencer.dispatched.back(self.spec.width.dispatch).cycle() > executed.cycle()
        {
            return None;
        }
        let dispatched = self.dispatch(0, executed + 1);
        Some((dispatched, self.retire(0, resolved.max(dispatched + 1), turn)))
    }
}
