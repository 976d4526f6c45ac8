//! A simulated machine that runs a guest program and counts events by address and call path. It
//! knows nothing of reports.

mod counts;
mod engine;
mod loader;
mod machine;
mod memory;
mod options;
mod os;
mod recording;
#[cfg(test)]
mod testing;
mod timing;

use std::ops::ControlFlow;

pub use loader::{Lines, LoadError, Program, Symbol};
pub use machine::{Machine, MachineError, Origin, Parameter};
pub use options::{Clock, Fidelity, Options, Streams};
pub use recording::{
    AlignmentTrial, CallPath, Cause, Code, Counts, Ending, Event, Function, Loop, MissPattern,
    Note, Recording, Site, Stages,
};

use engine::Engine;
use timing::CountOnly;

/// Runs `program` to its end. `monitor` sees the totals so far after every million instructions or
/// so, and may stop the run.
///
/// A guest that faults still gives a recording. The error is for one that cannot start.
pub fn run(
    program: &Program,
    machine: &Machine,
    options: &Options,
    mut monitor: impl FnMut(&Counts) -> ControlFlow<()>,
) -> Result<Recording, LoadError> {
    let os::Process { cpu, memory, mut system } = os::start(program, machine, options)?;
    Ok(Engine::new(cpu, memory, CountOnly, program.symbols(), machine, options)
        .run(&mut *system, &mut monitor))
}
