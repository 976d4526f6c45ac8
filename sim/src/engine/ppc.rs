//! PowerPC on the engine.

use porbeagle_isa::flow::{Branch, Flow};
use porbeagle_isa::ppc::{Cpu, Instruction, Operation, Trap, msr};

use super::{Architecture, Decoded, Port};

impl Architecture for Cpu {
    type Instruction = Instruction;
    type Operation = Operation;
    type Trap = Trap;

    const LONGEST: usize = 4;

    /// `dcbt 0,r2` and `dcbzl 0,r2`, which a G4 runs as `dcbz`.
    const PREFETCH: &[u8] = &0x7c00_122c_u32.to_be_bytes();
    const ZERO_LINE: Option<&[u8]> = Some(&0x7c20_17ec_u32.to_be_bytes());

    fn nop(_: u8) -> Vec<u8> {
        0x6000_0000_u32.to_be_bytes().into()
    }

    fn decode(&self, address: u64, bytes: &[u8]) -> Option<Decoded<Self>> {
        let word = u32::from_be_bytes(*bytes.first_chunk()?);
        let instruction = Instruction::decode_on(&self.model, word);
        let operation = Operation::new(instruction);
        let flow = match instruction.map_or(Flow::ChangesContext, |i| i.flow(address)) {
            Flow::Branch(branch) => {
                Flow::Branch(Branch { target: branch.target.map(|to| self.in_mode(to)), ..branch })
            }
            flow => flow,
        };
        Some(Decoded { instruction, operation, length: 4, flow })
    }

    #[inline(always)]
    fn compute(&mut self, operation: &Operation) -> bool {
        operation.compute(self)
    }

    #[inline(always)]
    fn access(&mut self, operation: &Operation, port: &mut Port) -> bool {
        operation.access(self, port)
    }

    #[inline(always)]
    fn execute(&mut self, operation: &Self::Operation, port: &mut Port) -> Result<(), Trap> {
        operation.run(self, port)
    }

    fn plain(operation: Operation) -> Operation {
        operation.without_recipe()
    }

    #[inline(always)]
    fn pc(&self) -> u64 {
        self.pc
    }

    #[inline(always)]
    fn set_pc(&mut self, address: u64) {
        self.pc = address;
    }

    #[inline(always)]
    fn stack_pointer(&self) -> u64 {
        self.in_mode(self.gpr[1])
    }

    #[inline(always)]
    fn mode(&self) -> u64 {
        self.msr() & (msr::SF | msr::PR | msr::PMM)
    }

    fn is_marked(&self) -> bool {
        self.msr() & msr::PMM != 0
    }

    fn set_mark(&mut self, is_set: bool) {
        self.set_msr(self.msr() & !msr::PMM | if is_set { msr::PMM } else { 0 });
    }

    fn is_supervisor(&self) -> bool {
        self.msr() & msr::PR == 0
    }

    fn counter(&mut self) -> Option<&mut u64> {
        Some(&mut self.monitor.value)
    }

    fn set_time_base(&mut self, ticks: u64) {
        self.time_base = ticks;
    }
}
