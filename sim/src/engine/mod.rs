//! Runs a guest a block at a time: execute first, then time. Nothing here knows an instruction set,
//! a processor or an operating system.

mod alarm;
mod architecture;
mod blocks;
mod border;
mod contexts;
mod devices;
mod faults;
mod fixer;
mod heap;
mod history;
mod loops;
mod modules;
mod observer;
mod platform;
mod port;
mod ppc;
mod readings;
mod remote;
mod running;
mod study;
mod translate;
mod window;
mod x86;

use std::ops::ControlFlow;

pub use alarm::Moment;
use alarm::{Alarm, Pause};
pub use architecture::{Architecture, Decoded};
use blocks::BlockCache;
use border::Border;
use contexts::Contexts;
pub use contexts::Space;
pub use devices::{Answer, Devices};
use fixer::Fixer;
use loops::Loops;
use observer::Observer;
pub use observer::{Counters, NoCounters, Step};
pub use platform::{Exception, Platform, Processor, System, Trail, Work};
pub use port::{Action, Effect, Effects, Port};
use readings::Reader;
use window::{Boundaries, Phase};

use crate::counts::{Arrival, CallStack, FunctionId, Functions, Ledger, Progress, SiteId};
use crate::memory::Memory;
use crate::timing::Model;
use crate::trace::Recorder;
use crate::{Code, Counts, Ending, Event, Fidelity, LeftOut, Machine, Options, Program, Recording};

/// Instructions between calls to the monitor.
const QUANTUM: u64 = 1 << 20;

/// The part of a block's mode that says that a marked function is on the stack. No processor uses it.
const MARKED_BY_CALL: u64 = 1 << 62;

/// Sees the totals so far a few dozen times a second, and may stop the run.
pub type Monitor<'a> = &'a mut dyn FnMut(&Counts) -> ControlFlow<()>;

pub struct Engine<'a, A: Architecture, M: Model<A>> {
    cpu: A,
    port: Port,
    model: M,
    blocks: BlockCache<A, M::Block>,
    ledger: Ledger,
    calls: CallStack<'a>,
    /// [`MARKED_BY_CALL`] or 0.
    own_mode: u64,
    loops: Loops<M>,
    progress: Progress,
    code: Code,
    observer: Observer<A>,
    options: &'a Options,
    fixer: Option<Fixer<'a>>,
    reader: Reader,
    border: Border<A>,
    alarm: Alarm,
    recorder: Option<Box<Recorder>>,
    contexts: Contexts<A, M>,
    phase: Phase,
    boundaries: Boundaries,
    heap: Option<Box<heap::Heap>>,
    left_out: LeftOut,
    /// The instructions that had run, and the model's clock, when the totals were last zero.
    uncounted: u64,
    clock_at_start: u64,
    /// The last instruction of the block that ran last.
    last_address: u64,
    /// What stopped the running block.
    trap: Option<A::Trap>,
}

/// Why the engine stopped running blocks.
enum Stop<A: Architecture> {
    /// The system is needed. With the exception comes the instruction that raised it, if one did.
    Raised(Exception<A::Trap>, Option<(SiteId, A::Operation)>),
    /// The instruction at this address asked the counters for something that is not simulated.
    Refused(u64, String),
    /// Recording starts or stops at `pc`.
    Boundary,
    /// A device or a counter may have an interrupt to raise.
    Attention,
}

impl<'a, A: Architecture, M: Model<A>> Engine<'a, A, M> {
    pub fn new(
        cpu: A,
        memory: Memory,
        mut model: M,
        counters: Box<dyn Counters<A>>,
        program: &'a Program,
        machine: &Machine,
        options: &'a Options,
    ) -> Self {
        let fixer = options.experiment.as_ref().map(|it| Fixer::new(&it.fix, machine));
        // An experiment is told what the counters held.
        let counters = if fixer.is_some() { Box::new(NoCounters) } else { counters };
        let tries_loops = options.fidelity == Fidelity::Cycle && fixer.is_none();
        let phase = Phase::first(options);
        Self {
            cpu,
            port: Port::new(memory),
            contexts: Contexts::new(&mut model, options.processors()),
            model,
            blocks: BlockCache::new(),
            ledger: Ledger::default(),
            calls: CallStack::new(
                Functions::new(program.symbols(), &program.unnamed, &options.marked_functions),
                &options.limits,
            ),
            own_mode: 0,
            loops: Loops::new(tries_loops.then_some(machine.loop_alignment())),
            progress: Progress::default(),
            code: Code::default(),
            observer: Observer::new(counters, machine, options, matches!(phase, Phase::Recording)),
            options,
            fixer,
            reader: Reader::new(options),
            border: Border::default(),
            alarm: Alarm::new(options),
            recorder: Recorder::wanted(options),
            heap: heap::Heap::new(options, matches!(phase, Phase::Recording)),
            phase,
            boundaries: Boundaries {
                start_at: options.start_at.clone(),
                stop_at: options.stop_at.clone(),
            },
            left_out: LeftOut::default(),
            uncounted: 0,
            clock_at_start: 0,
            last_address: 0,
            trap: None,
        }
    }

    pub fn run(mut self, system: &mut dyn System<A>, monitor: Monitor) -> Recording {
        if matches!(self.phase, Phase::Recording) {
            self.tell_recorder(|recorder, at| recorder.resume(at));
        }
        let (ending, address) = match self.enter_system(|engine| system.begin(engine)) {
            Some(ending) => (ending, self.cpu.pc()),
            None => self.run_to_end(system, monitor),
        };
        self.finish(system, ending, address)
    }

    /// Returns how and where the guest ended.
    fn run_to_end(&mut self, system: &mut dyn System<A>, monitor: Monitor) -> (Ending, u64) {
        let limit = self.options.max_instructions.unwrap_or(u64::MAX);
        let mut next_look = QUANTUM;
        loop {
            let halt = self.review_skipping().min(limit) - self.uncounted;
            let look = next_look.saturating_sub(self.uncounted).min(self.progress.due()).min(halt);
            let outcome = match self.until_alarm() {
                Some(alarm) => self.run_blocks(
                    Pause { instructions: alarm.instructions.min(look), ..alarm },
                    halt,
                ),
                None => Err(Stop::Raised(self.interruption(), None)),
            };
            match outcome {
                Ok(()) | Err(Stop::Attention) => {}
                Err(Stop::Boundary) => {
                    self.cross_boundary();
                    if self.observer.starves_counters() {
                        break (
                            Ending::Unsupported { reason: observer::STARVED.into() },
                            self.cpu.pc(),
                        );
                    }
                }
                Err(Stop::Refused(address, reason)) => {
                    break (Ending::Unsupported { reason }, address);
                }
                Err(Stop::Raised(exception, raiser)) => {
                    let address = self.cpu.pc();
                    if let Some(ending) = self.raise(system, exception, raiser) {
                        break (ending, address);
                    }
                }
            }
            self.sample();
            if self.retired() >= limit {
                break (Ending::InstructionLimit, self.cpu.pc());
            }
            if self.retired() >= next_look {
                next_look = self.retired() + QUANTUM;
                if let Some(ending) = system.check_progress(self.retired()) {
                    break (ending, self.cpu.pc());
                } else if monitor(&self.ledger.totals).is_break() {
                    break (Ending::Interrupted, self.cpu.pc());
                }
            }
        }
    }

    fn sample(&mut self) {
        let totals = &self.ledger.totals;
        self.progress.observe(totals, || self.calls.sample(totals));
        if self.observer.is_timing() && self.observer.timeline.begin_burst(totals[Event::Cycles]) {
            self.observer.decide_whether_to_watch();
        }
    }

    /// The instructions since the start of the run.
    fn retired(&self) -> u64 {
        self.uncounted + self.counted()
    }

    #[inline(always)]
    fn counted(&self) -> u64 {
        self.ledger.totals[Event::Instructions]
    }

    #[inline(always)]
    fn mode(&self) -> u64 {
        self.cpu.mode() | self.own_mode
    }

    /// An address of the running program, as a recording has it.
    fn tagged(&self, address: u64) -> u64 {
        address | self.contexts.space.tag()
    }

    #[inline(always)]
    fn read_model_clock(&mut self) {
        self.ledger.totals[Event::Cycles] = self.model.clock().wrapping_sub(self.clock_at_start);
    }

    /// The guest's state, as it is about to run the block at `pc`.
    #[inline(always)]
    fn arrival(&self, function: Option<FunctionId>) -> Arrival {
        Arrival {
            address: self.cpu.pc(),
            function,
            from: self.last_address,
            stack_pointer: self.cpu.stack_pointer(),
            marked: self.cpu.is_marked(),
            supervisor: self.cpu.is_supervisor(),
        }
    }

    fn drop_stale_blocks(&mut self) {
        for page in self.port.memory.take_stale_code() {
            self.blocks.invalidate(page);
        }
    }

    /// Hands over all that has been counted, as a recording that lacks its end.
    fn take_counts(&mut self) -> Recording {
        self.settle_all();
        let cache_study = self.observer.study.take().map(|study| study.finish(&self.ledger));
        let (ledger, mut notes) = (std::mem::take(&mut self.ledger), Vec::new());
        let totals = ledger.totals;
        let (functions, paths) = self.calls.take(&totals, &mut notes);
        let misaligned = ledger.misaligned_by_address();
        let (sites, miss_patterns, prefetches) = ledger.finish();
        let (progress, stack_samples) = std::mem::take(&mut self.progress).finish(totals);
        Recording {
            fidelity: self.options.fidelity,
            ending: Ending::Interrupted,
            stack: Vec::new(),
            left_out: LeftOut::default(),
            totals,
            functions,
            paths,
            processes: Vec::new(),
            sites,
            loops: self.loops.take(),
            miss_patterns,
            prefetches,
            cache_study,
            trace: None,
            heap: self.heap.as_mut().and_then(|heap| heap.take_trace()),
            misaligned,
            readings: None,
            progress,
            stack_samples,
            timeline: std::mem::take(&mut self.observer.timeline.rows),
            code: Code::default(),
            modules: Vec::new(),
            unsimulated: Vec::new(),
            replayed: None,
            notes,
        }
    }

    fn finish(mut self, system: &mut dyn System<A>, ending: Ending, address: u64) -> Recording {
        let stack = self.calls.stack(address);
        self.enter_system(|engine| {
            system.end(engine);
            None
        });
        self.tell_recorder(|recorder, at| recorder.pause(at));
        let trace = self.recorder.take().map(|recorder| recorder.finish());
        let mut recording = Recording { ending, stack, trace, ..self.recorded_part() };
        let own_notes = std::mem::take(&mut recording.notes);
        system.finish(&mut self, &mut recording);
        recording.notes.extend([self.observer.counters.notes(), own_notes].concat());
        let readings = self.reader.finish(self.alarm.rings);
        Recording { code: self.code, modules: self.border.modules, readings, ..recording }
    }
}
