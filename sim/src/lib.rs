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
mod pmu;
mod recording;
#[cfg(test)]
mod testing;
mod timing;

use std::ops::ControlFlow;

pub use loader::{Lines, LoadError, Program, Symbol};
pub use machine::{InstructionSet, Machine, MachineError, Origin, Parameter};
pub use options::{Clock, Fidelity, Options, Streams};
pub use recording::{
    AlignmentTrial, CallPath, Cause, Code, Counts, Ending, Event, Function, Loop, MissPattern,
    Note, Prefetches, Recording, Site, Stages,
};

use engine::{Architecture, Counters, Engine, Monitor};
use machine::core::Core;
use timing::{CacheOnly, CountOnly, Model, g4, g5};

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
    let (mut process, spec, memoize) =
        (os::start(program, machine, options)?, &machine.spec, !options.without_memo);
    let counters = Box::new(pmu::Monitor::new(&mut process.cpu, machine, options.fidelity));
    let run = Run { process, counters, program, machine, options, monitor: &mut monitor };
    Ok(match (options.fidelity, &machine.core) {
        (Fidelity::Count, _) => run.on(CountOnly),
        (Fidelity::Cache, Core::G7400(core)) => {
            run.on(CacheOnly::new(spec, g4::Predictor::new(&core.branch)))
        }
        (Fidelity::Cycle, Core::G7400(core)) => run.on(g4::mpc7400::model(spec, core, memoize)),
        (Fidelity::Cache, Core::G7450(core)) => {
            run.on(CacheOnly::new(spec, g4::Predictor::new(&core.branch)))
        }
        (Fidelity::Cycle, Core::G7450(core)) => run.on(g4::mpc7450::model(spec, core, memoize)),
        (Fidelity::Cache, Core::G970(core)) => {
            run.on(CacheOnly::new(spec, g5::Predictor::new(core)))
        }
        (Fidelity::Cycle, Core::G970(core)) => run.on(g5::model(spec, core, memoize)),
        (_, Core::Core2(_)) => unreachable!("a PowerPC program does not start on it"),
    })
}

/// A run that lacks only its model.
struct Run<'a, A: Architecture> {
    process: os::Process<A>,
    counters: Box<dyn Counters<A>>,
    program: &'a Program,
    machine: &'a Machine,
    options: &'a Options,
    monitor: Monitor<'a>,
}

impl<A: Architecture> Run<'_, A> {
    fn on(self, model: impl Model<A>) -> Recording {
        let os::Process { cpu, memory, mut system } = self.process;
        Engine::new(
            cpu,
            memory,
            model,
            self.counters,
            self.program.symbols(),
            self.machine,
            self.options,
        )
        .run(&mut *system, self.monitor)
    }
}
