//! An instruction that is ready to run many times.

use super::operands::{self, Operands, Shape};
use super::step::{Handler, Step};
use super::{Cpu, Instruction, Trap, instructions};
use crate::bus::Bus;

/// An instruction with its operands lowered and its handler looked up.
pub struct Operation<B> {
    handler: Handler<B>,
    operands: Operands,
    shape: Shape,
}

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
        Self { handler: instructions::handler(instruction), operands, shape }
    }

    /// Runs it. `Cpu::pc`, which only the last instruction of a block uses, must already have moved
    /// past it.
    #[inline(always)]
    pub fn run(&self, cpu: &mut Cpu, bus: &mut B) -> Result<(), Trap> {
        (self.handler)(&mut Step { cpu, bus, operands: &self.operands, shape: self.shape })
    }
}
