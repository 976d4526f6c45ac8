//! Linux as the engine sees it: exceptions come in, and a thread is left ready to run.

use rustc_hash::FxHashMap;

use super::errno::EINTR;
use super::flavour::Flavour;
use super::signals::{self, Effect, Handler, SA_RESTART, SA_RESTORER, SIGSEGV, Signal, Source};
use super::tasks::{FIRST_PROCESS, Status};
use super::time::SECOND;
use super::{Kernel, Request, Response};
use crate::engine::{Exception, Processor, System, Work};
use crate::memory::{Memory, Reason, Refusal};
use crate::os::Process;
use crate::os::scheduler::{Next, Switcher, ThreadId};
use crate::trace::{Happening, RunEnd};
use crate::{BlockedThread, Ending, LoadError, Machine, Note, Options, Program, Recording};

/// How long other processes may go on once the first has ended, in nanoseconds.
const GRACE: u64 = SECOND;

/// The most threads whose stacks a deadlock keeps, and the most frames of each.
const STACKS_KEPT: usize = 64;

/// The most handlers that are entered with no instruction between. An 8 MiB stack holds fewer frames.
const HANDLERS_IN_A_ROW: u32 = 100_000;

pub struct Linux<A: Flavour> {
    pub(super) kernel: Kernel,
    pub(super) switcher: Switcher<A>,
    pub(super) extras: FxHashMap<ThreadId, A::Extra>,
    /// The call that the running thread must make again, or else fail, once it has taken a signal.
    pub(super) interrupted: Option<Request>,
    /// How the first process ended, with its stack and the time by which the others must.
    verdict: Option<(Ending, Vec<u64>, u64)>,
    register_note: Option<Note>,
    /// The cycles for which each thread must wait for the disk before it goes on.
    disk_waits: FxHashMap<ThreadId, u64>,
    /// The count of instructions when a handler was last entered, and how many were entered at that count.
    handlers_in_a_row: (u64, u32),
    /// For the programs that the guest starts.
    pub(super) machine: Machine,
    pub(super) options: Options,
}

pub fn start<A: Flavour + 'static>(
    program: &Program,
    machine: &Machine,
    options: &Options,
) -> Result<Process<A>, LoadError> {
    let (cpu, memory, system) = boot(program, machine, options)?;
    Ok(Process { cpu, memory, system: Box::new(system) })
}

/// The same, for a system that will stand on this one.
pub fn boot<A: Flavour>(
    program: &Program,
    machine: &Machine,
    options: &Options,
) -> Result<(A, Memory, Linux<A>), LoadError> {
    let (abi, hardware) = A::abi(program, machine, options)?;
    let (kernel, mut memory) = Kernel::exec(abi, hardware, program, machine, options)?;
    let cpu = A::at_entry(&kernel.launch, program, machine, options, &mut memory);
    let system = Linux {
        switcher: Switcher::new(&kernel.costs),
        kernel,
        extras: FxHashMap::default(),
        interrupted: None,
        verdict: None,
        register_note: None,
        disk_waits: FxHashMap::default(),
        handlers_in_a_row: (0, 0),
        machine: machine.clone(),
        options: options.clone(),
    };
    Ok((cpu, memory, system))
}

/// The error ends the run.
pub type Step = Result<(), Ending>;

impl<A: Flavour> System<A> for Linux<A> {
    fn begin(&mut self, processor: &mut dyn Processor<A>) -> Option<Ending> {
        self.tell_engine(processor);
        None
    }

    fn handle(
        &mut self,
        exception: Exception<A::Trap>,
        processor: &mut dyn Processor<A>,
    ) -> Option<Ending> {
        if self.register_note.is_none() {
            self.register_note = processor.cpu().note();
        }
        let step = match exception {
            Exception::Trap(trap) => self.trap(trap, processor),
            Exception::Fetch(refusal) => self.fetch_fault(refusal, processor),
            Exception::PageFault(address, access) => {
                let cycles = self.kernel.pager.serve(address, access, processor);
                self.owe_disk(cycles);
                Ok(())
            }
            _ => Ok(()),
        };
        step.and_then(|()| self.go_on(processor)).err()
    }

    fn end(&mut self, processor: &mut dyn Processor<A>) {
        let now = processor.now();
        for thread in Vec::from_iter(self.kernel.tasks.threads.keys().copied()) {
            self.kernel.schedule.remove(thread, RunEnd::CutShort, now);
        }
        self.switcher.report(&mut self.kernel.schedule, processor);
    }

    fn finish(&mut self, processor: &mut dyn Processor<A>, recording: &mut Recording) {
        recording.processes = self.kernel.tasks.owners.iter().map(|&id| id as u32).collect();
        recording.notes.append(&mut self.kernel.notes);
        recording.notes.extend(self.register_note.take().or(processor.cpu().note()));
        if let Some((_, stack, _)) = self.verdict.take().filter(|it| it.0 == recording.ending) {
            recording.stack = stack;
        }
    }
}

impl<A: Flavour> Linux<A> {
    fn trap(&mut self, trap: A::Trap, processor: &mut dyn Processor<A>) -> Step {
        let (cpu, port) = processor.parts();
        if let Some(request) = cpu.request(trap, self.kernel.launch.abi, &port.memory) {
            return self.system_call(request, None, processor);
        }
        match cpu.trap(trap, &self.kernel, port) {
            Response::Completed(work) => {
                processor.complete_instruction();
                processor.charge(work);
                self.settle_faults(processor);
                Ok(())
            }
            Response::Fault((number, reason)) => {
                let signal = match port.refusal().filter(|_| A::is_memory_fault(trap)) {
                    Some(refusal) => access_signal(number, refusal),
                    None => Signal {
                        number,
                        source: Source::Fault { address: cpu.pc() },
                        code: cpu.trap_code(trap, &port.memory),
                    },
                };
                self.fault(signal, reason, processor)
            }
            Response::NotSimulated(reason) => Err(Ending::Unsupported { reason }),
        }
    }

    /// Charges for the page faults of the kernel's own accesses, beneath its last row.
    pub fn settle_faults(&mut self, processor: &mut dyn Processor<A>) {
        let cycles = self.kernel.pager.settle(processor);
        self.owe_disk(cycles);
    }

    fn owe_disk(&mut self, cycles: u64) {
        if cycles > 0 {
            *self.disk_waits.entry(self.kernel.tasks.running).or_default() += cycles;
        }
    }

    fn fetch_fault(&mut self, refusal: Refusal, processor: &mut dyn Processor<A>) -> Step {
        let (cpu, port) = processor.parts();
        if let Some(ending) = cpu.ending_at_fetch(&self.kernel.launch) {
            return self.end_process(ending, processor);
        }
        let (number, reason) = self.kernel.explain(refusal, &port.memory, cpu.stack_pointer());
        self.fault(access_signal(number, refusal), reason, processor)
    }

    /// No mask can put off the signal of a fault.
    fn fault(&mut self, signal: Signal, reason: String, processor: &mut dyn Processor<A>) -> Step {
        let handler = self.kernel.handler_for(signal, processor.cpu().stack_pointer());
        match handler.is_some_and(|handler| self.enter_handler(&handler, processor)) {
            true => Ok(()),
            false => self.end_process(signals::killed(signal.number, reason), processor),
        }
    }

    /// Returns false if the stack has no room for the handler's frame.
    fn enter_handler(&mut self, handler: &Handler, processor: &mut dyn Processor<A>) -> bool {
        let (began, (cpu, port)) = (processor.now(), processor.parts());
        if let Some(request) =
            self.interrupted.take().filter(|_| handler.action.flags & SA_RESTART == 0)
        {
            self.answer(&request, Err(EINTR), cpu);
        }
        let abi = self.kernel.launch.abi;
        let mut call =
            self.kernel.call(&mut port.memory, abi, cpu.pc(), cpu.stack_pointer(), began);
        let is_given = handler.action.flags & SA_RESTORER != 0 && !abi.big_endian;
        let way_back = if is_given {
            handler.action.restorer
        } else {
            call.map_return_code(A::return_code(abi))
        };
        if cpu.enter_handler(&mut call, handler, way_back).is_err() {
            return false;
        }
        let (name, cycles) = (signals::name(handler.signal.number), call.cycles());
        processor
            .charge(Work::unmarked(format!("signal {name}"), cycles + self.kernel.costs.interrupt));
        self.settle_faults(processor);
        let times = began..processor.now();
        processor.trace(Happening::Interrupt { name, times });
        processor.call_guest(way_back);
        let ((last, count), now) = (self.handlers_in_a_row, processor.instructions());
        self.handlers_in_a_row = (now, if last == now { count + 1 } else { 1 });
        true
    }

    pub(super) fn end_process(&mut self, ending: Ending, processor: &mut dyn Processor<A>) -> Step {
        let (address, now, thread) =
            (processor.cpu().pc(), processor.now(), self.kernel.tasks.current());
        let (id, name) = (thread.process, String::from_utf8_lossy(&thread.name).into_owned());
        self.kernel.exit(&processor.port().memory, address);
        let status = match &ending {
            Ending::Exited(status) => Status::Exited(*status),
            Ending::Killed { signal, .. } => Status::Killed(*signal),
            _ => return Err(ending),
        };
        if id == FIRST_PROCESS {
            let limit = now.saturating_add(self.kernel.clock.cycles(GRACE));
            self.verdict = Some((ending, processor.stack(), limit));
        } else if let Ending::Killed { name: signal, reason, .. } = ending
            && ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP", "SIGABRT"].contains(&&*signal)
        {
            self.kernel
                .note(format!("Process {id}, {name}, was killed by {signal}: {reason}."), address);
        }
        self.interrupted = None;
        self.kernel.end_process(status, now);
        self.kernel.wake_for_files(now);
        Ok(())
    }

    /// Passes on what has begun, changed and ended.
    pub(super) fn tell_engine(&mut self, processor: &mut dyn Processor<A>) {
        let Kernel { tasks, schedule, loaded, .. } = &mut self.kernel;
        loaded.drain(..).for_each(|module| processor.load(module));
        for number in tasks.changed.drain(..).filter(|&it| schedule.contains(it)) {
            let (thread, priority) = (&tasks.threads[&number], schedule.priority(number));
            let name = &String::from_utf8_lossy(&thread.name);
            let news = Happening::Thread {
                process_id: thread.process,
                thread_id: thread.id,
                name,
                priority,
            };
            self.switcher.as_thread(number, processor, |processor| processor.trace(news));
        }
        for thread in tasks.dead_threads.drain(..) {
            self.switcher.remove(thread, schedule, processor);
            self.extras.remove(&thread);
        }
        tasks.dead_spaces.drain(..).for_each(|space| processor.release_space(space));
    }

    /// Finds a thread that can run its own code.
    pub(super) fn go_on(&mut self, processor: &mut dyn Processor<A>) -> Step {
        loop {
            if self.handlers_in_a_row.1 >= HANDLERS_IN_A_ROW {
                let reason = format!(
                    "{HANDLERS_IN_A_ROW} signal handlers in a row ran no instruction, which would go on \
                     for ever: check the handler's address, and that signals leave it time to run"
                );
                return Err(Ending::Unsupported { reason });
            }
            self.tell_engine(processor);
            let (now, limit) = (processor.now(), self.verdict.as_ref().map(|it| it.2));
            let timer = self.kernel.next_timer(now).into_iter().chain(limit).min();
            match self.switcher.next(&mut self.kernel.schedule, timer, processor) {
                Next::Timer(time) if Some(time) != limit => {
                    let now = processor.now();
                    self.kernel.expire_timers(time, now);
                }
                Next::Run(thread) => {
                    self.kernel.attend_to(thread);
                    if self.is_free_to_run(processor)? {
                        processor.cpu().leave_kernel();
                        return Ok(());
                    }
                }
                _ => return Err(self.last_word(processor)),
            }
        }
    }

    /// Does one thing that the running thread must before it goes on, if there is any.
    fn is_free_to_run(&mut self, processor: &mut dyn Processor<A>) -> Result<bool, Ending> {
        let kernel = &mut self.kernel;
        if kernel.tasks.own_process().is_stopped {
            kernel.schedule.block(RunEnd::Blocked, None, processor.now());
            return Ok(false);
        }
        let (running, thread) = (kernel.tasks.running, kernel.tasks.current_mut());
        if let Some(cycles) = self.disk_waits.remove(&running) {
            let now = processor.now();
            kernel.schedule.block(RunEnd::Blocked, Some(now.saturating_add(cycles)), now);
        } else if let address @ 1.. = std::mem::take(&mut thread.id_wanted_at) {
            let (id, abi) = (thread.id, kernel.launch.abi);
            _ = kernel
                .call(&mut processor.port().memory, abi, 0, 0, 0)
                .user
                .put(address, &[(id, 4)]);
            self.settle_faults(processor);
        } else if let Some(call) = thread.unfinished.take() {
            kernel.waiters.forget(running);
            self.system_call(call.request, Some(call), processor)?;
        } else if let Some(effect) = kernel.next_signal(processor.cpu().stack_pointer()) {
            match effect {
                Effect::Handler(handler) if self.enter_handler(&handler, processor) => {}
                Effect::Handler(handler) => {
                    let name = signals::name(handler.signal.number);
                    let reason = format!("the stack has no room for the handler of {name}");
                    self.end_process(signals::killed(SIGSEGV, reason), processor)?;
                }
                Effect::Death(ending) => self.end_process(ending, processor)?,
                Effect::Stop => {
                    self.interrupted = None;
                    self.kernel.tasks.own_process_mut().is_stopped = true;
                }
            }
        } else {
            let signals = &mut kernel.tasks.current_mut().signals;
            let saved = signals.saved_mask.take();
            signals.blocked = saved.unwrap_or(signals.blocked);
            self.interrupted = None;
            return Ok(saved.is_none());
        }
        Ok(false)
    }

    /// How the run ends once nothing more will run.
    fn last_word(&mut self, processor: &mut dyn Processor<A>) -> Ending {
        let tasks = &self.kernel.tasks;
        if let Some((ending, ..)) = &self.verdict {
            let left = tasks.processes.values().filter(|it| it.status == Status::Alive).count();
            if left > 0 {
                let message = format!(
                    "The program ended, and {left} of the processes that it started had not ended a second later, when the run stopped."
                );
                self.kernel.notes.push(Note { message, address: None });
            }
            return ending.clone();
        }
        let threads = tasks.threads.iter().take(STACKS_KEPT).map(|(&number, thread)| {
            let mut stack =
                self.switcher.as_thread(number, processor, |processor| processor.stack());
            stack.truncate(STACKS_KEPT);
            let is_stopped = tasks.processes[&thread.process].is_stopped;
            let waits = thread
                .awaited()
                .filter(|_| !is_stopped)
                .map_or("for SIGCONT, since it is stopped".into(), |it| it.describe());
            BlockedThread {
                thread: number,
                name: String::from_utf8_lossy(&thread.name).into(),
                waits,
                stack,
            }
        });
        Ending::Deadlock { threads: threads.collect(), count: tasks.threads.len() as u64 }
    }
}

fn access_signal(number: u8, refusal: Refusal) -> Signal {
    let (unmapped, forbidden) = (1, 2);
    let code = if refusal.reason == Reason::Unmapped { unmapped } else { forbidden };
    Signal { number, code, source: Source::Fault { address: refusal.address } }
}
