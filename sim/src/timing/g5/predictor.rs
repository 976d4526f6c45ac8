//! The 970's branch prediction: three tables of single bits, a link stack and a count cache.

use porbeagle_isa::ppc::{Cpu, Instruction, Word};

use super::Spec;
use crate::timing::ppc::{Branch, Target};
use crate::timing::predict::LinkStack;
use crate::timing::{Located, cache_only};

#[derive(Clone, Copy)]
enum Direction {
    /// It is unconditional, or has a hint.
    Fixed {
        taken: bool,
    },
    Dynamic,
}

/// A branch, and how it is predicted.
#[derive(Clone, Copy)]
pub struct Guessed {
    address: u64,
    direction: Direction,
    /// A `bclr` whose BH field says that it is no return is predicted as a `bcctr` is.
    target: Target,
    calls: bool,
}

/// The `at` bits of BO override the tables. The G4's lone `y` bit does not.
fn direction(branch: &Branch, word: Word) -> Direction {
    match (branch.tests_condition(), branch.decrements) {
        (false, false) => Direction::Fixed { taken: true },
        (true, false) if word.bit(9) => Direction::Fixed { taken: word.bit(10) },
        (false, true) if word.bit(7) => Direction::Fixed { taken: word.bit(10) },
        _ => Direction::Dynamic,
    }
}

#[derive(Clone, Copy, Default)]
struct Bits {
    local: bool,
    global: bool,
    prefers_global: bool,
}

#[derive(Clone)]
pub struct Predictor {
    tables: Vec<Bits>,
    /// A bit for each recent fetch, set if a branch led to it.
    path: u64,
    path_mask: u64,
    /// Where the last branch led, in fetch blocks.
    block: u64,
    block_shift: u32,
    links: LinkStack,
    count_cache: Vec<u64>,
}

impl Predictor {
    pub fn new(Spec { branch, width, .. }: &Spec) -> Self {
        Self {
            tables: vec![Bits::default(); branch.history_entries as usize],
            path: 0,
            path_mask: (1 << branch.path_bits) - 1,
            block: 0,
            block_shift: (4 * width.fetch).ilog2(),
            links: LinkStack::new(branch.link_stack),
            count_cache: vec![0; branch.count_entries as usize],
        }
    }

    /// Both tables learn the outcome. The selector changes only if they disagreed.
    #[inline(always)]
    fn guess_and_train(&mut self, word: u64, taken: bool) -> bool {
        let mask = self.tables.len() - 1;
        let local = std::mem::replace(&mut self.tables[word as usize & mask].local, taken);
        let shared = &mut self.tables[(word ^ self.path & self.path_mask) as usize & mask];
        let global = std::mem::replace(&mut shared.global, taken);
        let guess = if shared.prefers_global { global } else { local };
        if local != global {
            shared.prefers_global = global == taken;
        }
        guess
    }

    #[inline(always)]
    fn knows_target(&mut self, branch: &Guessed, next: u64) -> bool {
        match branch.target {
            Target::Direct => true,
            Target::Link => self.links.pop() == Some(next),
            Target::Count => {
                let entry = (branch.address / 4) as usize & (self.count_cache.len() - 1);
                std::mem::replace(&mut self.count_cache[entry], next) == next
            }
        }
    }
}

impl cache_only::Predictor<Cpu> for Predictor {
    type Branch = Guessed;

    fn describe(located: &Located<Instruction>) -> Option<Guessed> {
        let (branch, word) = (Branch::of(located)?, located.instruction?.word());
        let returns = word.bits(19, 20) == 0 && !branch.links;
        Some(Guessed {
            address: branch.address,
            direction: direction(&branch, word),
            target: if branch.target == Target::Link && !returns {
                Target::Count
            } else {
                branch.target
            },
            calls: branch.calls,
        })
    }

    #[inline(always)]
    fn mispredicts(&mut self, branch: &Guessed, taken: bool, next: u64) -> bool {
        let block = branch.address >> self.block_shift;
        self.path <<= block.wrapping_sub(self.block).min(63);
        let mut right = taken
            == match branch.direction {
                Direction::Fixed { taken } => taken,
                Direction::Dynamic => self.guess_and_train(branch.address / 4, taken),
            };
        self.block = block;
        if taken {
            right &= self.knows_target(branch, next);
            if branch.calls {
                self.links.push(branch.address.wrapping_add(4));
            }
            (self.path, self.block) = (self.path << 1 | 1, next >> self.block_shift);
        }
        !right
    }
}
