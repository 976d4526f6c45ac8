//! The emulated kernel, as the engine sees it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use porbeagle_isa::ppc::{self, msr};
use porbeagle_isa::x86;

use super::Replay;
use super::devices::{Attached, Bus, Usage};
use super::faults::{self, Fault};
use super::findings::Replayed;
use super::flow::{Outcome, Reply, Stop};
use super::kernel::{Kernel, Run};
use super::layout::{
    BUFFERS, DATA, DESCRIPTORS, DRIVERS, HEAP, RETURN, ROUTINES, STACK, STRINGS, STUBS,
};
use super::link::Standin;
use super::processor::Seat;
use super::script::Raise;
use super::stubs::Handler;
use crate::engine::{Architecture, Exception, Processor, System};
use crate::memory::{Memory, PAGE_SIZE, Protection};
use crate::os::{Log, Process};
use crate::{
    Ending, Event, Journalling, LoadError, Machine, Module, Note, Options, Recording, Symbol,
};

const CODE: Protection = Protection { read: true, write: false, execute: true };

/// Room above the first frame, as a caller would have.
const FIRST_STACK_POINTER: u64 = STACK.end - PAGE_SIZE;

/// A processor that a driver can run on.
pub trait Seated: Architecture {
    fn seat(processor: &mut dyn Processor<Self>) -> Seat<'_>;
    fn fault(trap: Self::Trap, processor: &mut dyn Processor<Self>) -> Option<Fault>;
}

impl Seated for ppc::Cpu {
    fn seat(processor: &mut dyn Processor<Self>) -> Seat<'_> {
        Seat::Ppc(processor)
    }

    fn fault(trap: ppc::Trap, processor: &mut dyn Processor<Self>) -> Option<Fault> {
        faults::of_ppc(trap, processor)
    }
}

impl Seated for x86::Cpu {
    fn seat(processor: &mut dyn Processor<Self>) -> Seat<'_> {
        Seat::X86(processor)
    }

    fn fault(trap: x86::Trap, processor: &mut dyn Processor<Self>) -> Option<Fault> {
        faults::of_x86(trap, processor)
    }
}

struct Host {
    replay: Arc<Replay>,
    run: Run,
}

pub fn start_ppc(
    replay: &Arc<Replay>,
    machine: &Machine,
    options: &Options,
) -> Result<Process<ppc::Cpu>, LoadError> {
    let (mut cpu, image) = (ppc::Cpu::new(machine.ppc_model()), &replay.image);
    let is_64_bit = image.convention.word() == 8;
    if !image.convention.is_big_endian() || is_64_bit && !cpu.model.bits64 {
        return Err(wrong_machine(replay, machine));
    }
    cpu.set_msr(cpu.msr() & !msr::PR | if is_64_bit { msr::SF } else { 0 });
    (cpu.pc, cpu.gpr[1]) = (RETURN, FIRST_STACK_POINTER);
    cpu.gpr[2] = image.drivers[0].toc.unwrap_or(0);
    cpu.gpr[13] = image.drivers[0].small_data.unwrap_or(0);
    process(cpu, replay, machine, options)
}

pub fn start_x86(
    replay: &Arc<Replay>,
    machine: &Machine,
    options: &Options,
) -> Result<Process<x86::Cpu>, LoadError> {
    let bits = replay.image.target.x86_bits().ok_or_else(|| wrong_machine(replay, machine))?;
    let mut cpu = x86::Cpu::new(bits, machine.x86_identity());
    (cpu.pc, cpu.gpr[x86::register::SP]) = (RETURN, FIRST_STACK_POINTER);
    cpu.supervisor = true;
    process(cpu, replay, machine, options)
}

fn wrong_machine(replay: &Replay, machine: &Machine) -> LoadError {
    let problem =
        format!("cannot run on the {}: use --cpu {}", machine.name(), replay.default_machine());
    LoadError::about(replay.program().name(), problem)
}

fn process<A: Seated>(
    cpu: A,
    replay: &Arc<Replay>,
    machine: &Machine,
    options: &Options,
) -> Result<Process<A>, LoadError> {
    let replay = &replay.suited_to(machine).map_err(|error| LoadError(error.to_string()))?;
    let Replay { script, image } = &**replay;
    let mut memory = Memory::new(options.limits.memory);
    let end = script.buffers.last().map_or(BUFFERS.start, |last| last.addresses.end);
    for range in
        [DESCRIPTORS, DATA, STRINGS, BUFFERS.start..end.next_multiple_of(PAGE_SIZE), HEAP, STACK]
    {
        memory.map(range, Protection::DATA);
    }
    for guard in script.buffers.iter().filter_map(|buffer| buffer.guard.clone()) {
        memory.unmap(guard);
    }
    memory.map(RETURN..STUBS.end, CODE);
    memory.map(ROUTINES, CODE);
    let mut contents = vec![(RETURN, image.convention.return_instruction())];
    contents.push((STRINGS.start, &script.scope.strings));
    contents.extend(image.routines.code());
    for loaded in image.drivers.iter().map(|driver| &driver.module.program.image) {
        for segment in &loaded.segments {
            memory.map(segment.addresses.clone(), segment.protection);
            contents.push((segment.addresses.start, &loaded.bytes[segment.contents.clone()]));
        }
    }
    for (address, bytes) in contents {
        memory
            .poke(address, bytes)
            .map_err(|_| LoadError::about(&script.name, "needs too much memory"))?;
    }
    let log = options.device_log.clone().filter(|_| options.experiment.is_none());
    let bus = Bus::new(Arc::clone(replay), Usage::new(&script.devices, log));
    let run = Run {
        machine: machine.clone(),
        options: options.clone(),
        frames: Vec::new(),
        stubs: Vec::new(),
        variables: vec![None; script.scope.variables.len()],
        wide_result: 0,
        is_returning: false,
        heap: Default::default(),
        bus: Rc::new(RefCell::new(bus)),
        events: Default::default(),
        marks: Default::default(),
        progress: Default::default(),
        watchdog: Default::default(),
        notes: Vec::new(),
        states: Default::default(),
    };
    Ok(Process { cpu, memory, system: Box::new(Host { replay: Arc::clone(replay), run }) })
}

impl Host {
    /// Gives the kernel the processor for `act`, and all that follows from it.
    fn enter<A: Seated>(
        &mut self,
        processor: &mut dyn Processor<A>,
        act: impl FnOnce(&mut Kernel) -> Result<(), Stop>,
    ) -> Option<Ending> {
        let Replay { script, image } = &*self.replay;
        let kernel = &mut Kernel { script, image, run: &mut self.run, seat: A::seat(processor) };
        kernel.settle_marks();
        let outcome = act(kernel);
        kernel.prepare_to_leave();
        outcome.err().map(|stop| kernel.ending(stop))
    }
}

impl<A: Seated> System<A> for Host {
    fn begin(&mut self, processor: &mut dyn Processor<A>) -> Option<Ending> {
        self.enter(processor, |kernel| {
            kernel.boot()?;
            let reply = kernel.start_sets(0)?;
            kernel.pursue(reply)
        })
    }

    fn handle(
        &mut self,
        exception: Exception<A::Trap>,
        processor: &mut dyn Processor<A>,
    ) -> Option<Ending> {
        match exception {
            Exception::Trap(trap) => {
                let fault = A::fault(trap, processor);
                self.enter(processor, |kernel| match fault {
                    Some(fault) => kernel.fault(fault),
                    None => {
                        kernel.platform().complete_instruction();
                        let cycles = kernel.machine().spec.system.emulation;
                        kernel.charge_as("alignment fix-up".into(), cycles);
                        Ok(())
                    }
                })
            }
            Exception::Fetch(refusal) => self.enter(processor, |_| Err(refusal.into())),
            Exception::Reached => self.enter(processor, |kernel| {
                let reply = kernel.reach()?;
                kernel.pursue(reply)
            }),
            Exception::ContextChanged => self.enter(processor, |kernel| {
                kernel.follow_mark();
                Ok(())
            }),
            Exception::Counter => self.enter(processor, |kernel| {
                let sources = kernel.script.sources.iter().enumerate();
                for (source, _) in sources.filter(|(_, source)| source.is_for_counters) {
                    kernel.raise(Raise { source, delay: None });
                }
                Ok(())
            }),
            Exception::Alarm => self.enter(processor, |kernel| kernel.answer_alarm()),
            Exception::PageFault(..) => unreachable!("a replay does not start paging"),
        }
    }

    fn check_progress(&mut self, instructions: u64) -> Option<Ending> {
        self.run.check_watchdog(&self.replay.script, instructions)
    }

    fn end(&mut self, processor: &mut dyn Processor<A>) {
        self.enter(processor, |_| Ok(()));
    }

    fn finish(&mut self, _: &mut dyn Processor<A>, recording: &mut Recording) {
        let mut replayed = Replayed { checks: self.run.progress.checks, ..Replayed::default() };
        self.run.marks.report(&mut replayed);
        let (usage, devices) = (&mut self.run.bus.borrow_mut().usage, &self.replay.script.devices);
        if let Err(error) = usage.report(devices, &recording.sites, &mut replayed) {
            let reason = format!("the device log is incomplete: {error}");
            match recording.ending {
                Ending::Exited(_) => recording.ending = Ending::Unsupported { reason },
                _ => {
                    self.run.notes.push(Note { message: format!("Also, {reason}."), address: None })
                }
            }
        }
        // Nothing comes from the host once the script has been read.
        if let Journalling::Record(journal) = &self.run.options.journal {
            journal.keep(Ok(Log::default()));
        }
        if self.replay.script.steps[0].steps.is_empty() {
            let message = "The script has no steps, so nothing ran. Add a [[step]] with a `call`.";
            self.run.notes.push(Note { message: message.into(), address: None });
        }
        recording.notes.append(&mut self.run.notes);
        // The script's own frame is no part of the driver's stack.
        recording.stack.retain(|&address| address != RETURN);
        recording.replayed = Some(replayed);
    }
}

impl Kernel<'_> {
    fn boot(&mut self) -> Result<(), Stop> {
        let (script, image, bus) = (self.script, self.image, Rc::clone(&self.run.bus));
        let platform = self.platform();
        platform.hook(RETURN);
        platform.watch_context();
        platform.keep_trail(DRIVERS);
        if script.sources.iter().any(|source| source.is_for_counters) {
            platform.watch_counters();
        }
        image.drivers[1..].iter().for_each(|library| platform.load(library.module.clone()));
        platform.load(Module { program: Arc::clone(&image.routines), path: None });
        if !script.devices.is_empty() {
            platform.port().attach_devices(Box::new(Attached(bus)));
        }
        if let Some(caches) = platform.caches() {
            for device in &script.devices {
                caches.map_device(device.addresses.clone(), Some(device.latencies));
            }
        }
        for Symbol { name, address, .. } in image.routines.symbols() {
            if let Some(descriptor) = image.routine(name).filter(|pointer| pointer != address) {
                self.set_word(descriptor, *address)?;
            }
        }
        let stubs = image.stubs.iter().map(|(name, standin)| (name.clone(), handler(*standin)));
        self.make_stubs(stubs.collect())?;
        script.buffers.iter().try_for_each(|buffer| self.fill(buffer))?;
        image.sets.iter().rev().try_for_each(|set| (set.prepare)(self))
    }

    /// The most general set starts first, and the script after the last.
    fn start_sets(&mut self, started: usize) -> Outcome {
        match self.image.sets.iter().rev().nth(started) {
            Some(set) => (set.start)(self)?.then(move |kernel, _| kernel.start_sets(started + 1)),
            None => self.run_script(),
        }
    }

    fn answer_alarm(&mut self) -> Result<(), Stop> {
        self.advance_events()?;
        self.run.is_returning = self.seat.parts().0.pc() == RETURN;
        if self.run.is_returning || !self.cpu().takes_interrupts() {
            return Ok(());
        }

        match self.take_interrupt()? {
            Some(reply) => self.pursue(reply),
            None => Ok(()),
        }
    }

    fn prepare_to_leave(&mut self) {
        self.note_context();
        // A call that has returned is not interrupted: its hook comes first.
        let alarm = if std::mem::take(&mut self.run.is_returning) { None } else { self.alarm() };
        self.platform().set_alarm(alarm);
        let cycles = self.platform().totals()[Event::Cycles];
        self.run.bus.borrow_mut().usage.microseconds = cycles / self.machine().megahertz();
    }
}

fn handler(standin: Standin) -> Handler {
    match standin {
        Standin::Service(service) => Rc::new(service),
        Standin::Missing => Rc::new(|kernel| {
            Err(faults::missing_function(&kernel.service_name().unwrap_or_default()))
        }),
        Standin::Scripted(index) => {
            let calls = Cell::new(0);
            Rc::new(move |kernel| {
                let stub = &kernel.script.stubs[index];
                let call = calls.replace((calls.get() + 1).min(stub.results.len() - 1));
                let result = kernel.evaluate(&stub.results[call])?;
                kernel.charge(kernel.cycles(stub.cost));
                Ok(if stub.is_wide { Reply::wide(result) } else { result.into() })
            })
        }
    }
}
