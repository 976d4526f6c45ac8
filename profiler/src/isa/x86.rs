//! i386 and x86-64, as they are tuned for a Core 2.

use iced_x86::{InstructionInfoFactory, Mnemonic, OpAccess};
use porbeagle_isa::x86::{Bits, Instruction, Syntax};

use super::{Access, Dataflow, Decoded, Footprint, Isa, LONGEST, Overwriting, Prefetching};
use crate::reference::{self, Explanation};

/// The predecoder takes one aligned block of this size in a cycle.
const BLOCK_BYTES: u64 = 16;

/// The most blocks that the loop buffer holds.
const BUFFERED_BLOCKS: u64 = 4;

pub struct X86 {
    pub bits: Bits,
    pub syntax: Syntax,
}

impl X86 {
    /// Two bytes of zero are an `add`, but one that compilers do not emit.
    fn instruction(&self, address: u64, bytes: &[u8]) -> Option<Instruction> {
        Instruction::decode(self.bits, address, bytes).filter(|_| !bytes.starts_with(&[0, 0]))
    }
}

fn access(instruction: &Instruction) -> Option<Access> {
    use Mnemonic::*;
    match instruction.decoded().mnemonic() {
        _ if instruction.is_nop() => return None,
        Prefetcht0 | Prefetcht1 | Prefetcht2 | Prefetchnta => return Some(Access::Prefetch),
        Movnti | Movntq | Movntdq | Movntps | Movntpd | Maskmovq | Maskmovdqu => {
            return Some(Access::Overwrite);
        }
        _ => {}
    }
    let mut factory = InstructionInfoFactory::new();
    let used = factory.info(instruction.decoded()).used_memory();
    let only_writes =
        |it: &iced_x86::UsedMemory| matches!(it.access(), OpAccess::Write | OpAccess::CondWrite);
    match used {
        [] => None,
        _ if instruction.repeats() && used.iter().any(only_writes) => Some(Access::Block),
        _ if used.iter().all(only_writes) => Some(Access::Store),
        _ => Some(Access::Load),
    }
}

impl Isa for X86 {
    fn name(&self) -> &'static str {
        if self.bits == Bits::B64 { "x86_64" } else { "i386" }
    }

    fn alignment(&self) -> u64 {
        1
    }

    fn decode(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<Decoded> {
        let instruction = self.instruction(address, bytes)?;
        let length = instruction.bytes().len() as u64;
        Some(Decoded {
            length,
            flow: super::within_program(instruction.flow(), address),
            access: access(&instruction),
        })
    }

    fn disassemble(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<String> {
        Some(self.instruction(address, bytes)?.text(self.syntax))
    }

    fn explain(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<Explanation> {
        reference::x86::explain(&self.instruction(address, bytes)?)
    }

    fn dataflow(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<Dataflow> {
        Some(Dataflow::of_x86(&self.instruction(address, bytes)?, self.bits))
    }

    fn footprint(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<Footprint> {
        Footprint::of_x86(&self.instruction(address, bytes)?)
    }

    fn facts(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<super::facts::Facts> {
        let instruction = self.instruction(address, bytes)?;
        let does_work = !instruction.is_nop();
        Some(if does_work {
            super::x86_facts::of(instruction.decoded())
        } else {
            Default::default()
        })
    }

    fn prefetching(&self) -> Prefetching {
        Prefetching {
            for_load: "`prefetcht0` (`__builtin_prefetch` in C), or `prefetchnta` if the data is \
                       used only once,",
            for_store: "`prefetcht0` (`__builtin_prefetch` in C)",
            for_one_line: Some("`prefetchnta` (`__builtin_prefetch(p, 0, 0)` in C)"),
            // Two of the eight line-fill buffers are left for the loop's other accesses.
            most_ahead: 6,
            is_automatic: true,
        }
    }

    fn overwriting(&self) -> Overwriting {
        Overwriting::NonTemporal("non-temporal stores (`movntdq`, or `_mm_stream_si128` in C)")
    }

    /// An assembler pads with one or two long instructions, which are decoded together.
    fn padding_cycles(&self, bytes: u64) -> u64 {
        bytes.div_ceil(BLOCK_BYTES)
    }

    fn misalignment(&self, start: u64, aligned: u64, length: u64) -> Option<String> {
        let [now, aligned] =
            [start, aligned].map(|it| (it % BLOCK_BYTES + length).div_ceil(BLOCK_BYTES));
        let buffer = match aligned == BUFFERED_BLOCKS {
            true => ", which is the most that the loop buffer holds",
            false => "",
        };
        (now > aligned).then(|| {
            format!(
                "Its {length} bytes lie in {now} of the predecoder's {BLOCK_BYTES}-byte blocks, \
                 and would fit in {aligned}{buffer}."
            )
        })
    }
}
