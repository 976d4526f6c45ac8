//! An x86 processor on the test bus.

use porbeagle_isa::x86::{Bits, Cpu, Identity, Instruction, Operation, Trap};

use super::TestBus;

/// Where every instruction is.
pub const CODE: u64 = 0x40_1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    pub cpu: Cpu,
    pub bus: TestBus,
}

impl Machine {
    /// With registers and memory zero.
    pub fn blank(bits: Bits) -> Self {
        Self { cpu: Cpu::new(bits, Identity::default()), bus: TestBus::default() }
    }

    /// Runs one instruction, or one pass of one that repeats.
    pub fn execute(&mut self, bytes: &[u8]) -> Result<(), Trap> {
        let instruction = Instruction::decode(self.cpu.bits, CODE, bytes).unwrap();
        self.cpu.pc = instruction.decoded().next_ip();
        Operation::new(&instruction).run(&mut self.cpu, &mut self.bus)
    }
}
