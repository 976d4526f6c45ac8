//! The operating systems that guests run on. They are emulated, not simulated.

mod linux;

use porbeagle_isa::ppc::Cpu;

use crate::engine::System;
use crate::loader::Target;
use crate::memory::Memory;
use crate::{LoadError, Machine, Options, Program};

/// A guest that is about to run its first instruction.
pub struct Process<A> {
    pub cpu: A,
    pub memory: Memory,
    pub system: Box<dyn System<A>>,
}

/// Maps `program` and sets up its process.
pub fn start(
    program: &Program,
    machine: &Machine,
    options: &Options,
) -> Result<Process<Cpu>, LoadError> {
    let abi = match program.image.target {
        Target::LinuxPpc32 => &linux::ppc32::ABI,
        Target::LinuxPpc64 => &linux::ppc64::ABI,
    };
    linux::ppc::start(abi, program, machine, options)
}
