//! The branch history table, and the 7450's link stack.

use porbeagle_isa::ppc::{Cpu, Instruction};

use super::spec::Prediction;
use crate::timing::ppc::{Branch, Target};
use crate::timing::predict::{Counters, LinkStack};
use crate::timing::{Located, cache_only};

#[derive(Clone)]
pub struct Predictor {
    history: Counters,
    links: Option<LinkStack>,
}

impl Predictor {
    pub fn new(spec: &Prediction) -> Self {
        Self {
            history: Counters::new(spec.history_entries),
            links: (spec.link_stack > 0).then(|| LinkStack::new(spec.link_stack)),
        }
    }

    /// Guesses a condition that is not ready. Only such branches train the table.
    #[inline(always)]
    pub fn guess_direction(&mut self, address: u64, taken: bool) -> bool {
        self.history.predict_and_train(address / 4, taken)
    }

    /// Follows a taken branch on the link stack. For a return, says whether the stack had the right
    /// target, unless it was empty. A wrong target empties it (AN2203 p25).
    #[inline(always)]
    pub fn follow(&mut self, branch: &Branch, next: u64) -> Option<bool> {
        let (links, mut right) = (self.links.as_mut()?, None);
        if branch.target == Target::Link && !branch.links {
            right = links.pop().map(|guess| guess == next);
            if right == Some(false) {
                links.clear();
            }
        }
        if branch.calls {
            links.push(branch.address.wrapping_add(4));
        }
        right
    }
}

impl cache_only::Predictor<Cpu> for Predictor {
    type Branch = Branch;

    fn describe(instruction: &Located<Instruction>) -> Option<Branch> {
        Branch::of(instruction)
    }

    #[inline(always)]
    fn mispredicts(&mut self, branch: &Branch, taken: bool, next: u64) -> bool {
        let wrong_way =
            branch.tests_condition() && self.guess_direction(branch.address, taken) != taken;
        wrong_way | (taken && self.follow(branch, next) == Some(false))
    }
}
