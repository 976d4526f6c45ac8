//! An instruction that is ready to run many times.

use super::{Handler, Instruction};
use crate::bus::Bus;
use crate::ppc::instructions::{self, FAMILIES};
use crate::ppc::{Class, Cpu, Trap, Word};

/// The instructions that make up nine tenths of compiled code. They are chosen by a tree of
/// conditional branches and run in line, because many hosts, and virtual ones above all, predict
/// such branches far better than an indirect call.
const COMMON: [&str; 31] = [
    "lwz", "addi", "bc", "stw", "or", "rlwinm", "cmpi", "add", "lbz", "cmp", "cmpl", "cmpli", "b",
    "bclr", "subf", "addis", "lwzx", "lbzx", "stb", "ld", "std", "rldicl", "rldicr", "extsw",
    "andi.", "lhz", "mfspr", "mtspr", "stwu", "ori", "and",
];

/// The family and the index of each common row.
const PLACES: [(usize, usize); COMMON.len()] = {
    let (mut places, mut family) = ([(usize::MAX, 0); COMMON.len()], 0);
    while family < FAMILIES.len() {
        let mut pair = 0;
        while pair < FAMILIES[family].len() * COMMON.len() {
            let (index, choice) = (pair / COMMON.len(), pair % COMMON.len());
            if FAMILIES[family][index].mnemonic.eq_ignore_ascii_case(COMMON[choice]) {
                places[choice] = (family, index);
            }
            pair += 1;
        }
        family += 1;
    }
    places
};

/// An instruction with its handler looked up.
pub struct Operation<B> {
    handler: Handler<B>,
    word: Word,
    /// Its place among the common instructions, or one past the last.
    choice: u8,
    class: Class,
}

impl<B> Clone for Operation<B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for Operation<B> {}

impl<B: Bus> Operation<B> {
    /// The operation for `instruction`, or one that traps as illegal if there is none.
    pub fn new(instruction: Option<Instruction>) -> Self {
        let Some(instruction) = instruction else {
            return Self {
                handler: |_, _, _| Err(Trap::Illegal),
                word: Word(0),
                choice: COMMON.len() as u8,
                class: Class::System,
            };
        };
        let place = (instruction.family.into(), instruction.index.into());
        let choice = PLACES.iter().position(|&common| common == place).unwrap_or(COMMON.len());
        Self {
            handler: instruction.handler(),
            word: instruction.word,
            choice: choice as u8,
            class: instruction.row().class,
        }
    }

    /// The instruction word.
    pub fn word(&self) -> Word {
        self.word
    }

    /// The kind of work that it does.
    pub fn class(&self) -> Class {
        self.class
    }

    /// Runs it. `Cpu::pc`, which only branches use, must already have moved past it.
    #[inline(always)]
    pub fn run(&self, cpu: &mut Cpu, bus: &mut B) -> Result<(), Trap> {
        macro_rules! choose {
            ($choice:expr;) => {
                self.run_as::<{ $choice }>(cpu, bus)
            };
            ($choice:expr; $bit:literal $($rest:literal)*) => {
                if self.choice & $bit == 0 {
                    choose!($choice; $($rest)*)
                } else {
                    choose!($choice + $bit; $($rest)*)
                }
            };
        }
        choose!(0; 16 8 4 2 1)
    }

    #[inline(always)]
    fn run_as<const CHOICE: usize>(&self, cpu: &mut Cpu, bus: &mut B) -> Result<(), Trap> {
        let handler = const {
            if CHOICE < PLACES.len() {
                Some(instructions::handler::<B>(PLACES[CHOICE].0, PLACES[CHOICE].1))
            } else {
                None
            }
        };
        handler.unwrap_or(self.handler)(cpu, bus, self.word)
    }
}
