//! A simulated machine that runs a guest program and counts events by address and call path. It
//! knows nothing of reports.

mod cache;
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
use timing::{CacheOnly, CountOnly, g4};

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
    let (symbols, spec, system) = (program.symbols(), &machine.spec, &mut *system);
    Ok(match options.fidelity {
        Fidelity::Count => {
            Engine::new(cpu, memory, CountOnly, symbols, machine, options).run(system, &mut monitor)
        }
        Fidelity::Cache => {
            let model = CacheOnly::new(spec, g4::Predictor::new(&spec.core.branch));
            Engine::new(cpu, memory, model, symbols, machine, options).run(system, &mut monitor)
        }
        Fidelity::Cycle => Engine::new(
            cpu,
            memory,
            g4::model(spec, !options.without_memo),
            symbols,
            machine,
            options,
        )
        .run(system, &mut monitor),
    })
}
