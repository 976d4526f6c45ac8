//! The Core 2's branch prediction, after Agner Fog's measurements: counters chosen by global history,
//! a loop predictor, buffers of direct and indirect targets, and a return stack.

use porbeagle_isa::flow::{BranchKind, Flow};
use porbeagle_isa::x86::{Cpu, Instruction};
use serde::Deserialize;

use super::Spec;
use crate::machine::validate::{check_sets, require};
use crate::timing::predict::{Counters, LinkStack, Table};
use crate::timing::{Located, cache_only};

#[derive(Clone, Debug, Deserialize)]
pub struct Prediction {
    /// Outcomes that the global history holds.
    pub history_bits: u32,
    pub history_entries: u64,
    pub loop_entries: u64,
    pub loop_ways: u64,
    /// The most passes that the loop predictor can count.
    pub loop_period: u8,
    pub target_entries: u64,
    /// The ways of both buffers of targets.
    pub target_ways: u64,
    pub indirect_entries: u64,
    pub link_stack: usize,
}

impl Prediction {
    pub fn check(&self) -> Result<(), String> {
        let (bits, ways) = (self.history_bits, self.target_ways);
        check_sets("branch.history_entries", self.history_entries, 1, "one")?;
        check_sets("branch.loop_entries", self.loop_entries, self.loop_ways, "the ways")?;
        check_sets("branch.target_entries", self.target_entries, ways, "the ways")?;
        check_sets("branch.indirect_entries", self.indirect_entries, ways, "the ways")?;
        require(bits <= 20, || {
            format!("branch.history_bits must be at most 20, the widest index, not {bits}")
        })
    }
}

/// A branch, as the predictors know it.
#[derive(Clone, Copy)]
pub struct Guessed {
    /// The address of its last byte, with bits 4 and up lowest, since those choose a set. Bits above
    /// 21 are ignored.
    key: u32,
    /// The address of the next instruction.
    end: u64,
    kind: BranchKind,
    conditional: bool,
    direct: bool,
}

/// How well fetch followed a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Right,
    /// It was taken as predicted, but missed the target buffer, so fetch waited for the decoders.
    Decoded,
    /// Fetch went wrong until the branch executed.
    Wrong,
}

/// A branch that goes one way several times, then the other way once.
#[derive(Clone, Copy, Default)]
struct Loop {
    usual: bool,
    /// How often it has gone the usual way since it last did not, and how often the time before.
    run: u8,
    last_run: u8,
    /// The chooser: from 2, this prediction is preferred to the counters'.
    trust: u8,
}

impl Loop {
    /// Returns the chosen prediction, then trains on the outcome.
    #[inline(always)]
    fn choose_and_train(&mut self, global: bool, taken: bool, period: u8) -> bool {
        let own = self.usual != (self.run == self.last_run && self.run < period);
        let chosen = if self.trust >= 2 { own } else { global };
        if own != global {
            self.trust = if own == taken { 3.min(self.trust + 1) } else { self.trust.max(1) - 1 };
        }
        if taken == self.usual {
            self.run = period.min(self.run + 1);
        } else if self.run == 0 {
            (self.usual, self.run) = (taken, period.min(2));
        } else {
            self.last_run = std::mem::take(&mut self.run);
        }
        chosen
    }
}

#[derive(Clone)]
pub struct Predictor {
    /// A bit for each recent conditional branch, and two of the target for each indirect one.
    history: u32,
    history_mask: u32,
    counters: Counters,
    loops: Table<Loop>,
    loop_period: u8,
    /// The low half of where each branch last led.
    targets: Table<u32>,
    /// The same by history, for the branches that have led to more than one place.
    indirect: Table<u32>,
    returns: LinkStack,
}

/// Spreads a value over all 32 bits. The real hashes are unknown.
#[inline(always)]
fn scatter(value: u32) -> u32 {
    value.wrapping_mul(0x9e37_79b1)
}

impl Predictor {
    pub fn new(Spec { branch, .. }: &Spec) -> Self {
        Self {
            history: 0,
            history_mask: (1 << branch.history_bits) - 1,
            counters: Counters::new(branch.history_entries),
            loops: Table::new(branch.loop_entries, branch.loop_ways),
            loop_period: branch.loop_period,
            targets: Table::new(branch.target_entries, branch.target_ways),
            indirect: Table::new(branch.indirect_entries, branch.target_ways),
            returns: LinkStack::new(branch.link_stack),
        }
    }

    /// Predicts a branch, and learns the outcome.
    #[inline(always)]
    pub fn predict(&mut self, branch: &Guessed, taken: bool, next: u64) -> Verdict {
        let right_way = !branch.conditional || self.guess_and_train(branch.key, taken) == taken;
        let verdict = if taken { self.follow(branch, next) } else { Verdict::Right };
        if right_way { verdict } else { Verdict::Wrong }
    }

    #[inline(always)]
    fn with_history(&self, key: u32) -> u32 {
        scatter(key) >> 8 ^ self.history & self.history_mask
    }

    /// A branch enters the loop predictor when the counters fail on it, which is taken for an exit.
    #[inline(always)]
    fn guess_and_train(&mut self, key: u32, taken: bool) -> bool {
        let global = self.counters.predict_and_train(self.with_history(key).into(), taken);
        self.history = self.history << 1 | u32::from(taken);
        if let Some(entry) = self.loops.get(key) {
            return entry.choose_and_train(global, taken, self.loop_period);
        }
        if global != taken {
            self.loops.insert(key, Loop { usual: global, run: 0, last_run: u8::MAX, trust: 1 });
        }
        global
    }

    #[inline(always)]
    fn follow(&mut self, branch: &Guessed, next: u64) -> Verdict {
        match branch.kind {
            BranchKind::Return if self.returns.pop() == Some(next) => return Verdict::Right,
            BranchKind::Return => return Verdict::Wrong,
            BranchKind::Call => self.returns.push(branch.end),
            BranchKind::Jump => {}
        }
        let (key, next) = (branch.key, next as u32);
        let last = self.targets.replace(key, next);
        if branch.direct {
            return if last == Some(next) { Verdict::Right } else { Verdict::Decoded };
        }
        let key = self.with_history(key);
        self.history = self.history << 2 | scatter(next) >> 30;
        let by_history = self.indirect.get(key).map(|target| std::mem::replace(target, next));
        if by_history.is_none() && last.is_some_and(|last| last != next) {
            self.indirect.insert(key, next);
        }
        if by_history.or(last) == Some(next) { Verdict::Right } else { Verdict::Wrong }
    }
}

impl cache_only::Predictor<Cpu> for Predictor {
    type Branch = Guessed;

    fn describe(located: &Located<Instruction>) -> Option<Guessed> {
        let Flow::Branch(branch) = located.flow else { return None };
        let end = located.address.wrapping_add(located.instruction?.bytes().len() as u64);
        let last = end.wrapping_sub(1) as u32 & 0x3f_ffff;
        Some(Guessed {
            key: last >> 4 | (last & 15) << 18,
            end,
            kind: branch.kind,
            conditional: branch.conditional,
            direct: branch.target.is_some(),
        })
    }

    #[inline(always)]
    fn mispredicts(&mut self, branch: &Guessed, taken: bool, next: u64) -> bool {
        self.predict(branch, taken, next) == Verdict::Wrong
    }
}

#[cfg(test)]
mod tests;
