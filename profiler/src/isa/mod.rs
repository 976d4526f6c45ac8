//! What reports and advice need to know of an instruction set, with one module for each.

mod ppc;
mod x86;

use porbeagle_isa::flow::Flow;
use porbeagle_isa::x86::{Bits, Syntax};
use porbeagle_sim::{InstructionSet, Machine, Program};

/// The most bytes in any instruction.
pub const LONGEST: usize = porbeagle_isa::x86::Instruction::LONGEST;

/// What an instruction does with memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It reads, and may then write the same place.
    Load,
    Store,
    Prefetch,
    /// It writes to a line without reading it: `dcbz`, or a non-temporal store.
    Overwrite,
    /// It copies or fills a whole block.
    Block,
}

pub struct Decoded {
    pub length: u64,
    pub flow: Flow,
    pub access: Option<Access>,
}

/// How a processor's programmer asks for data early.
pub struct Prefetching {
    /// What follows "Prefetch with".
    pub for_load: &'static str,
    pub for_store: &'static str,
    /// The most missing lines that it pays to be ahead by.
    pub most_ahead: u64,
    /// Whether the hardware's own prefetchers turn most misses of a steady stride into waits for a
    /// line that is on its way.
    pub is_automatic: bool,
}

/// How a processor's programmer stores to a line without reading it first.
pub enum Overwriting {
    /// With this instruction, before ordinary stores.
    ZeroLine(&'static str),
    /// With these, in place of ordinary stores.
    NonTemporal(&'static str),
}

/// An instruction set, in the mode in which a program ran. `bytes` start with an instruction, and are
/// zero where none was fetched.
pub trait Isa {
    /// As JSON has it.
    fn name(&self) -> &'static str;

    fn decode(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<Decoded>;

    fn disassemble(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<String>;

    fn prefetching(&self) -> Prefetching;

    fn overwriting(&self) -> Overwriting;

    /// The cycles that it takes to run through so many bytes of an assembler's padding.
    fn padding_cycles(&self, bytes: u64) -> u64;

    /// Why a loop of `length` bytes is slower `offset` bytes past a boundary, if its place shows that.
    fn misalignment(&self, _offset: u64, _length: u64) -> Option<String> {
        None
    }

    /// How a program sets the mark itself, if it can.
    fn marking(&self) -> Option<&'static str> {
        None
    }
}

pub fn of(program: &Program, machine: &Machine, syntax: Syntax) -> Box<dyn Isa> {
    let is_64_bit = program.is_64_bit();
    match machine.instruction_set() {
        InstructionSet::PowerPc => {
            let zero_line = machine.zero_line_mnemonic().unwrap_or("dcbz");
            Box::new(ppc::PowerPc { is_64_bit, zero_line })
        }
        InstructionSet::X86 => {
            Box::new(x86::X86 { bits: if is_64_bit { Bits::B64 } else { Bits::B32 }, syntax })
        }
    }
}
