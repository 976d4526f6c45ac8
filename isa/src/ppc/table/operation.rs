//! An instruction that is ready to run many times.

use super::Instruction;
use super::recipe::Recipe;
use crate::bus::Bus;
use crate::ppc::instructions::{self, FAMILIES};
use crate::ppc::{Class, Cpu, Trap, Word};

/// The commonest instructions that have no recipe. They are reached in fewer steps, and run in line.
const COMMON: [&str; 15] = [
    "bc", "b", "bclr", "bcctr", "mfspr", "mtspr", "extsw", "andi.", "rlwinm", "srawi", "lvx",
    "stvx", "ori", "lfd", "extsh",
];

/// The family and the index of the common rows, and from 16 on of every row.
const PLACES: [Option<(usize, usize)>; 512] = {
    let (mut places, mut family, mut next) = ([None; _], 0, COMMON.len() + 1);
    while family < FAMILIES.len() {
        let mut index = 0;
        while index < FAMILIES[family].len() {
            let mut choice = 0;
            while choice < COMMON.len()
                && !FAMILIES[family][index].mnemonic.eq_ignore_ascii_case(COMMON[choice])
            {
                choice += 1;
            }
            places[if choice < COMMON.len() { choice } else { next }] = Some((family, index));
            (index, next) = (index + 1, next + 1);
        }
        family += 1;
    }
    places
};

/// The place of each row in `PLACES`, by its family and its index.
static CHOICES: [[u16; 256]; FAMILIES.len()] = {
    let (mut choices, mut choice) = ([[0; _]; _], 0);
    while choice < PLACES.len() {
        if let Some((family, index)) = PLACES[choice] {
            choices[family][index] = choice as u16;
        }
        choice += 1;
    }
    choices
};

/// The place between the common rows and the rest, which holds none.
const ILLEGAL: u16 = COMMON.len() as u16;

/// An instruction with its recipe worked out and its handler chosen.
#[derive(Clone, Copy)]
pub struct Operation {
    recipe: Recipe,
    word: Word,
    /// An index into `PLACES`.
    choice: u16,
    class: Class,
}

/// Reaches a handler through a tree of conditional branches, one for each of these bits of the
/// choice. Many hosts, and virtual ones above all, predict those far better than an indirect call.
macro_rules! choose {
    ($operation:ident $arguments:tt $choice:expr;) => {
        $operation.run_as::<{ $choice }, _> $arguments
    };
    ($operation:ident $arguments:tt $choice:expr; $bit:literal $($rest:literal)*) => {
        if $operation.choice & $bit == 0 {
            choose!($operation $arguments $choice; $($rest)*)
        } else {
            choose!($operation $arguments $choice + $bit; $($rest)*)
        }
    };
}

impl Operation {
    /// The operation for `instruction`, or one that traps as illegal if there is none.
    pub fn new(instruction: Option<Instruction>) -> Self {
        let choice = |it: Instruction| CHOICES[usize::from(it.family)][usize::from(it.index)];
        Self {
            recipe: instruction.map(Recipe::of).unwrap_or_default(),
            word: instruction.map_or(Word(0), |it| it.word),
            choice: instruction.map_or(ILLEGAL, choice),
            class: instruction.map_or(Class::System, |it| it.row().class),
        }
    }

    /// The same, but only [`Self::run`] runs it.
    pub fn without_recipe(self) -> Self {
        Self { recipe: Recipe::default(), ..self }
    }

    /// The instruction word.
    pub fn word(&self) -> Word {
        self.word
    }

    /// The kind of work that it does.
    pub fn class(&self) -> Class {
        self.class
    }

    /// Does what [`Self::run`] would, sooner, for most instructions that need no bus. Returns whether
    /// it did.
    #[inline(always)]
    pub fn compute(&self, cpu: &mut Cpu) -> bool {
        self.recipe.compute(cpu)
    }

    /// The same for most loads and stores.
    #[inline(always)]
    pub fn access(&self, cpu: &mut Cpu, bus: &mut impl Bus) -> bool {
        self.recipe.access(cpu, bus)
    }

    /// Runs it. `Cpu::pc`, which only branches use, must already have moved past it.
    #[inline(always)]
    pub fn run(&self, cpu: &mut Cpu, bus: &mut impl Bus) -> Result<(), Trap> {
        if usize::from(self.choice) > COMMON.len() {
            return self.run_any(cpu, bus);
        }
        choose!(self (cpu, bus) 0; 8 4 2 1)
    }

    #[inline(never)]
    fn run_any(&self, cpu: &mut Cpu, bus: &mut impl Bus) -> Result<(), Trap> {
        choose!(self (cpu, bus) 0; 256 128 64 32 16 8 4 2 1)
    }

    #[inline(always)]
    fn run_as<const CHOICE: usize, B: Bus>(&self, cpu: &mut Cpu, bus: &mut B) -> Result<(), Trap> {
        let handler = const {
            match PLACES[CHOICE] {
                Some((family, index)) => Some(instructions::handler::<B>(family, index)),
                None => None,
            }
        };
        let Some(handler) = handler else { return Err(Trap::Illegal) };
        handler(cpu, bus, self.word)
    }
}
