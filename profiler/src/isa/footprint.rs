//! The size of a load or store, and the registers that address it.

use iced_x86::Register;
use porbeagle_isa::x86;

use super::{facts, ppc_facts};

#[derive(Clone, Copy)]
pub struct Footprint {
    pub bytes: u64,
    /// A bit for each. The stack pointer is left out, since it addresses unrelated data.
    pub registers: u64,
}

impl Footprint {
    pub(super) fn of_ppc(operand: facts::Operand) -> Self {
        let registers = operand.registers().filter(|&it| it != ppc_facts::STACK_POINTER);
        let registers = registers.fold(0, |all, facts::Register(_, number)| all | 1 << number);
        Self { bytes: operand.bytes as u64, registers }
    }

    /// Unlike the operand among an instruction's facts, this covers a string instruction too.
    pub(super) fn of_x86(instruction: &x86::Instruction) -> Option<Self> {
        let decoded = instruction.decoded();
        let registers = [decoded.memory_base(), decoded.memory_index()].into_iter();
        let registers = registers.filter(|it| it.is_gpr() && it.full_register() != Register::RSP);
        let registers = registers.fold(0, |all, it| all | 1 << it.number());
        let bytes = decoded.memory_size().size() as u64;
        (bytes > 0).then_some(Self { bytes, registers })
    }
}
