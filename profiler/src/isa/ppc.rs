//! PowerPC.

use porbeagle_isa::ppc::{self, Class, Instruction};

use super::{Access, Dataflow, Decoded, Footprint, Isa, LONGEST, Overwriting, Prefetching};
use crate::reference::{self, Explanation};

const INSTRUCTION_BYTES: u64 = 4;

/// No fetch crosses a multiple of this: a G4's cache line, or a G5's fetch block.
const BLOCK_BYTES: u64 = 32;

/// The 7450's rate, which lies between the 7400's and the 970's.
const NOPS_PER_CYCLE: u64 = 3;

pub struct PowerPc {
    pub is_64_bit: bool,
    /// The instruction that zeroes a whole line.
    pub zero_line: String,
}

fn word(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().copied().map(u32::from_be_bytes).filter(|&word| word != 0)
}

fn access(class: Class) -> Option<Access> {
    use Class::*;
    match class {
        Load | LoadAlgebraic | LoadFloat | LoadVector | LoadMultiple | LoadReserve => {
            Some(Access::Load)
        }
        Store | StoreFloat | StoreVector | StoreMultiple | StoreConditional => Some(Access::Store),
        Touch | StartStream => Some(Access::Prefetch),
        ZeroLine => Some(Access::Overwrite),
        _ => None,
    }
}

impl Isa for PowerPc {
    fn name(&self) -> &'static str {
        if self.is_64_bit { "ppc64" } else { "ppc" }
    }

    fn alignment(&self) -> u64 {
        INSTRUCTION_BYTES
    }

    fn decode(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<Decoded> {
        let instruction = Instruction::decode(word(bytes)?)?;
        let (flow, access) = (instruction.flow(address), access(instruction.row().class));
        Some(Decoded { length: INSTRUCTION_BYTES, flow, access })
    }

    fn disassemble(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<String> {
        Some(ppc::disassemble(word(bytes)?, address))
    }

    fn explain(&self, _: u64, bytes: &[u8; LONGEST]) -> Option<Explanation> {
        reference::ppc::explain(word(bytes)?)
    }

    fn dataflow(&self, _: u64, bytes: &[u8; LONGEST]) -> Option<Dataflow> {
        Instruction::decode(word(bytes)?).map(Dataflow::of_ppc)
    }

    fn footprint(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<Footprint> {
        self.facts(address, bytes)?.operand.map(Footprint::of_ppc)
    }

    fn facts(&self, _: u64, bytes: &[u8; LONGEST]) -> Option<super::facts::Facts> {
        let instruction = Instruction::decode(word(bytes)?)?;
        Some(super::ppc_facts::of(instruction, access(instruction.row().class)))
    }

    fn prefetching(&self) -> Prefetching {
        Prefetching {
            for_load: "`dcbt` (`__builtin_prefetch` in C)",
            for_store: "`dcbtst`",
            for_one_line: None,
            // The 7450 tracks only five misses, the load's own included.
            most_ahead: 4,
            is_automatic: false,
        }
    }

    fn overwriting(&self) -> Overwriting {
        Overwriting::ZeroLine(self.zero_line.clone())
    }

    fn padding_cycles(&self, bytes: u64) -> u64 {
        (bytes / INSTRUCTION_BYTES).div_ceil(NOPS_PER_CYCLE)
    }

    fn misalignment(&self, start: u64, aligned: u64, length: u64) -> Option<String> {
        let [now, aligned] =
            [start, aligned].map(|it| (it % BLOCK_BYTES + length).div_ceil(BLOCK_BYTES));
        (now > aligned).then(|| {
            format!(
                "Fetch stops at the end of each {BLOCK_BYTES}-byte block: the loop's {length} bytes \
                 lie in {now}, and would fit in {aligned}."
            )
        })
    }

    fn marking(&self) -> Option<&'static str> {
        Some(
            "set the PMM bit of the MSR (bit 29, mask 0x4) on entry to that code with `mfmsr r0`, \
             `ori r0,r0,4`, `mtmsr r0`. Clear it at each exit in the same way, with \
             `rlwinm r0,r0,0,30,28` in place of the `ori`.",
        )
    }
}
