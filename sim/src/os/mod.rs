//! The operating systems that guests run on. They are emulated, not simulated.

use porbeagle_isa::ppc::Cpu;

use crate::engine::System;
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
    _program: &Program,
    _machine: &Machine,
    _options: &Options,
) -> Result<Process<Cpu>, LoadError> {
    Err(LoadError("there is no loader for this program".into()))
}
