//! What reports and advice need to know of an instruction set, with one module for each.

mod dataflow;
pub mod facts;
mod footprint;
mod ppc;
mod ppc_facts;
mod x86;
mod x86_facts;

use porbeagle_isa::flow::{Branch, Flow};
use porbeagle_isa::x86::{Bits, Syntax};
use porbeagle_sim::PROGRAM_SHIFT;

use crate::record::{Record, Target};
use crate::reference::Explanation;
pub use dataflow::Dataflow;
pub use footprint::Footprint;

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
    /// One that brings no neighbouring line with it, where others do.
    pub for_one_line: Option<&'static str>,
    /// The most missing lines that it pays to be ahead by.
    pub most_ahead: u64,
    /// Whether the hardware's own prefetchers leave an instruction little to gain on a short stride.
    pub is_automatic: bool,
}

/// How a processor's programmer stores to a line without reading it first.
pub enum Overwriting {
    /// With this instruction, before ordinary stores.
    ZeroLine(String),
    /// With these, in place of ordinary stores.
    NonTemporal(&'static str),
}

/// An instruction set, in the mode in which a program ran. `bytes` start with an instruction, and are
/// zero where none was fetched.
pub trait Isa: Send + Sync {
    /// As JSON has it.
    fn name(&self) -> &'static str;

    /// Instructions start at multiples of this.
    fn alignment(&self) -> u64;

    fn decode(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<Decoded>;

    fn disassemble(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<String>;

    /// What the instruction does, in words.
    fn explain(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<Explanation>;

    fn dataflow(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<Dataflow>;

    fn footprint(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<Footprint>;

    fn facts(&self, address: u64, bytes: &[u8; LONGEST]) -> Option<facts::Facts>;

    fn prefetching(&self) -> Prefetching;

    fn overwriting(&self) -> Overwriting;

    /// The cycles that it takes to run through so many bytes of an assembler's padding.
    fn padding_cycles(&self, bytes: u64) -> u64;

    /// Why a loop of `length` bytes is slower at `start` than at `aligned`, if its place shows that.
    fn misalignment(&self, start: u64, aligned: u64, length: u64) -> Option<String>;

    /// How a program sets the mark itself, if it can.
    fn marking(&self) -> Option<&'static str> {
        None
    }
}

pub fn of(record: &Record, syntax: Syntax) -> Box<dyn Isa> {
    let power_pc = |is_64_bit| {
        let zero_line = record.machine.zero_line.clone().unwrap_or("dcbz".into());
        Box::new(ppc::PowerPc { is_64_bit, zero_line })
    };
    match record.target {
        Target::Ppc => power_pc(false),
        Target::Ppc64 => power_pc(true),
        Target::I386 => Box::new(x86::X86 { bits: Bits::B32, syntax }),
        Target::X86_64 => Box::new(x86::X86 { bits: Bits::B64, syntax }),
    }
}

/// Gives a branch's target the number of the program that has the branch at `address`. A 32-bit
/// decoder drops it.
pub fn within_program(flow: Flow, address: u64) -> Flow {
    let number = address >> PROGRAM_SHIFT << PROGRAM_SHIFT;
    match flow {
        Flow::Branch(branch) => {
            Flow::Branch(Branch { target: branch.target.map(|to| to | number), ..branch })
        }
        flow => flow,
    }
}
