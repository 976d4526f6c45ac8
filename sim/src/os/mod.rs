//! The operating systems that guests run on. They are emulated, not simulated.

mod chud;
mod convention;
mod darwin;
pub mod driver;
mod linux;
mod numerals;
mod paging;
mod printf;
mod routines;
mod scheduler;

use porbeagle_isa::{ppc, x86};

use crate::engine::System;
use crate::loader::{BUILD_X86_SOURCE, Start, Target};
use crate::memory::Memory;
use crate::{LoadError, Machine, Options, Program};
pub use linux::Log;

/// A guest that is about to run its first instruction.
pub struct Process<A> {
    pub cpu: A,
    pub memory: Memory,
    pub system: Box<dyn System<A>>,
}

/// Maps `program` and sets up its process on a PowerPC.
pub fn start_ppc(
    program: &Program,
    machine: &Machine,
    options: &Options,
) -> Result<Process<ppc::Cpu>, LoadError> {
    if let Some(replay) = &options.replay {
        return Ok(chud::serve(driver::start_ppc(replay, machine, options)?, machine));
    }
    match program.image.target {
        Target::LinuxPpc32 | Target::LinuxPpc64 => {
            Ok(chud::serve(linux::start(program, machine, options)?, machine))
        }
        Target::DarwinPpc32 | Target::DarwinPpc64 => darwin::start(program, machine, options),
        _ => Err(wrong_machine(program)),
    }
}

/// The same on an x86.
pub fn start_x86(
    program: &Program,
    machine: &Machine,
    options: &Options,
) -> Result<Process<x86::Cpu>, LoadError> {
    if let Some(replay) = &options.replay {
        return Ok(chud::serve(driver::start_x86(replay, machine, options)?, machine));
    }
    match program.image.target {
        Target::LinuxI386 | Target::LinuxX86_64 => {
            Ok(chud::serve(linux::start(program, machine, options)?, machine))
        }
        Target::DarwinI386 | Target::DarwinX86_64 => darwin::start(program, machine, options),
        _ => Err(wrong_machine(program)),
    }
}

fn wrong_machine(program: &Program) -> LoadError {
    let (what, other, rebuild) = match (program.image.start, program.image.target.x86_bits()) {
        (Start::Routine { .. }, _) => {
            ("read as PowerPC assembly source", "Core 2", BUILD_X86_SOURCE)
        }
        (_, None) => ("a PowerPC program", "Core 2", "build it for x86 with `gcc -O2 -g`"),
        (_, Some(_)) => {
            ("an x86 program", "PowerPC", "build it with `powerpc-linux-gnu-gcc -O2 -g`")
        }
    };
    let cpu = program.default_machine();
    let problem = format!("is {what}, which a {other} cannot run: use --cpu {cpu}, or {rebuild}");
    LoadError::about(program.name(), problem)
}
