//! A simulated machine that runs a guest program and counts events by address and call path. It
//! knows nothing of reports.
//!
//! This is a part of the `porbeagle` crate, and may change in any release. Use that one.

mod cache;
mod counts;
mod ending;
mod engine;
mod fix;
mod heap;
pub mod input;
mod journal;
mod librarian;
mod loader;
mod machine;
mod memory;
mod options;
mod os;
mod pmu;
mod recording;
mod study;
#[cfg(test)]
mod testing;
mod timing;
pub mod trace;

use std::ops::ControlFlow;

use porbeagle_isa::{ppc, x86};

pub use ending::{BlockedThread, Ending};
pub use fix::{Change, Experiment, Fix, Readings};
pub use heap::{AllocationSite, HeapTrace, HeapUse};
pub use journal::{Journal, Journalling};
pub use librarian::{Chosen, Librarian};
pub use loader::{Arch, Lines, LoadError, Module, Program, Symbol};
pub use loader::{Import, Object, ObjectInfo, ObjectKind, Personality};
pub use machine::{InstructionSet, Machine, MachineError, Origin, Parameter};
pub use options::{Clock, Fidelity, Focus, Limits, Options, Streams};
pub use os::driver::{
    Borrowed, DeviceAccess, Distribution, EarlyClear, EntryPoint, Leak, Poll, Register, Replay,
    Replayed, ScriptError,
};
pub use recording::{
    AlignmentTrial, CallPath, Cause, Code, Counts, Event, Function, LeftOut, Loop, MissPattern,
    Note, PROGRAM_SHIFT, Prefetches, Recording, Site, StackSample, Stages, Timed, Unsimulated,
};
pub use study::{CacheLevel, CacheStudy, Data, DataObject, DataUse, LineCounts, SetMap};
pub use timing::{DispatchWidth, Figures, Trait, UnitPool};

use engine::{Architecture, Counters, Engine, Monitor, NoCounters};
use machine::core::Core;
use timing::{CacheOnly, CountOnly, Model, core2, g4, g5};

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
    let mut recording = choose_model(Job { program, machine, options, monitor: &mut monitor })?;
    heap::check_allocator(program, &mut recording);
    loader::check_start(program, &recording).map(|()| recording)
}

/// Not generic, or every crate that calls [`run`] would compile all the engines again.
#[inline(never)]
fn choose_model(job: Job) -> Result<Recording, LoadError> {
    let Job { machine, options, .. } = job;
    let (spec, memoize) = (&machine.spec, !options.without_shortcuts);
    Ok(match (options.fidelity, &machine.core) {
        (Fidelity::Count, Core::G7400(_) | Core::G7450(_) | Core::G970(_)) => {
            job.ppc()?.on(CountOnly)
        }
        (Fidelity::Cache, Core::G7400(core)) => {
            job.ppc()?.on(CacheOnly::new(spec, g4::Predictor::new(&core.branch)))
        }
        (Fidelity::Cycle, Core::G7400(core)) => {
            job.ppc()?.on(g4::mpc7400::model(spec, core, memoize))
        }
        (Fidelity::Cache, Core::G7450(core)) => {
            job.ppc()?.on(CacheOnly::new(spec, g4::Predictor::new(&core.branch)))
        }
        (Fidelity::Cycle, Core::G7450(core)) => {
            job.ppc()?.on(g4::mpc7450::model(spec, core, memoize))
        }
        (Fidelity::Cache, Core::G970(core)) => {
            job.ppc()?.on(CacheOnly::new(spec, g5::Predictor::new(core)))
        }
        (Fidelity::Cycle, Core::G970(core)) => job.ppc()?.on(g5::model(spec, core, memoize)),
        (Fidelity::Count, Core::Core2(_)) => job.x86()?.on(CountOnly),
        (Fidelity::Cache, Core::Core2(core)) => {
            job.x86()?.on(CacheOnly::new(spec, core2::Predictor::new(core)))
        }
        (Fidelity::Cycle, Core::Core2(core)) => job.x86()?.on(core2::model(spec, core, memoize)),
    })
}

/// What a run is given.
struct Job<'a> {
    program: &'a Program,
    machine: &'a Machine,
    options: &'a Options,
    monitor: Monitor<'a>,
}

impl<'a> Job<'a> {
    fn ppc(self) -> Result<Run<'a, ppc::Cpu>, LoadError> {
        let mut process = os::start_ppc(self.program, self.machine, self.options)?;
        let counters = pmu::Monitor::new(&mut process.cpu, self.machine, self.options.fidelity);
        Ok(Run { job: self, process, counters: Box::new(counters) })
    }

    /// `rdpmc` is privileged, so the guest can read no counter.
    fn x86(self) -> Result<Run<'a, x86::Cpu>, LoadError> {
        let process = os::start_x86(self.program, self.machine, self.options)?;
        Ok(Run { job: self, process, counters: Box::new(NoCounters) })
    }
}

/// A run that lacks only its model.
struct Run<'a, A: Architecture> {
    job: Job<'a>,
    process: os::Process<A>,
    counters: Box<dyn Counters<A>>,
}

impl<A: Architecture> Run<'_, A> {
    fn on(self, model: impl Model<A>) -> Recording {
        let Job { program, machine, options, monitor } = self.job;
        let os::Process { cpu, memory, mut system } = self.process;
        let can_study = options.fidelity != Fidelity::Count && options.experiment.is_none();
        let study = (options.study_caches && can_study)
            .then(|| study::Study::new(program, &machine.spec, &memory, cpu.stack_pointer()));
        Engine::new(cpu, memory, model, self.counters, program, machine, options)
            .studying(study)
            .run(&mut *system, monitor)
    }
}
