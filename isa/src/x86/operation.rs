//! An instruction that is ready to run many times.

use iced_x86::Mnemonic::Nop;

use super::common::{COMMONEST, FORMS};
use super::operands::{self, Operands, Shape};
use super::step::{Handler, Step};
use super::{Cpu, Instruction, Trap, instructions};
use crate::bus::Bus;

/// An instruction with its operands lowered and its handler looked up.
pub struct Operation<B> {
    handler: Handler<B>,
    operands: Operands,
    shape: Shape,
    /// Its place among the common forms, with [`LESS_COMMON`] in place of [`COMMONEST`], or [`RARE`].
    choice: u8,
}

const LESS_COMMON: u8 = 128;
const RARE: u8 = 64;
const _: () = assert!(FORMS.len() <= COMMONEST + LESS_COMMON as usize);

impl<B> Clone for Operation<B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for Operation<B> {}

impl<B: Bus> Operation<B> {
    /// The operation for `instruction`. It traps if that is illegal.
    pub fn new(instruction: &Instruction) -> Self {
        let (shape, operands) = operands::lower(instruction);
        if let Some(handler) = instructions::special(instruction) {
            return Self { handler, operands, shape, choice: RARE };
        }
        let form =
            (if instruction.is_nop() { Nop } else { instruction.decoded().mnemonic() }, shape);
        let choice = match FORMS.iter().position(|&common| common == form) {
            Some(place @ ..COMMONEST) => place as u8,
            Some(place) => LESS_COMMON + (place - COMMONEST) as u8,
            None => RARE,
        };
        Self { handler: instructions::by_mnemonic(form.0), operands, shape, choice }
    }

    /// Runs it. `Cpu::pc`, which only the last instruction of a block uses, must already have moved
    /// past it.
    ///
    /// A common form is chosen by a tree of conditional branches, because many hosts, and virtual
    /// ones above all, predict those far better than an indirect call.
    #[inline(always)]
    pub fn run(&self, cpu: &mut Cpu, bus: &mut B) -> Result<(), Trap> {
        macro_rules! choose {
            ($place:expr;) => {
                self.run_as::<{ $place }>(cpu, bus)
            };
            ($place:expr; $bit:literal $($rest:literal)*) => {
                if self.choice & $bit == 0 {
                    choose!($place; $($rest)*)
                } else {
                    choose!($place + $bit; $($rest)*)
                }
            };
        }
        if self.choice < RARE {
            choose!(0; 8 4 2 1)
        } else if self.choice >= LESS_COMMON {
            choose!(COMMONEST; 64 32 16 8 4 2 1)
        } else {
            self.run_plainly(cpu, bus)
        }
    }

    #[inline(always)]
    fn run_as<const PLACE: usize>(&self, cpu: &mut Cpu, bus: &mut B) -> Result<(), Trap> {
        let common = const {
            match FORMS.split_at_checked(PLACE) {
                Some((_, &[(mnemonic, shape), ..])) => {
                    Some((instructions::by_mnemonic::<B>(mnemonic), shape))
                }
                _ => None,
            }
        };
        let Some((handler, shape)) = common else { return self.run_plainly(cpu, bus) };
        handler(&mut Step { cpu, bus, operands: &self.operands, shape })
    }

    #[inline(never)]
    fn run_plainly(&self, cpu: &mut Cpu, bus: &mut B) -> Result<(), Trap> {
        (self.handler)(&mut Step { cpu, bus, operands: &self.operands, shape: self.shape })
    }
}
