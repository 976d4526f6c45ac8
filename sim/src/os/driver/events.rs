//! What happens at a time of its own: interrupts, preemption, timers and the work of devices.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::flow::{Outcome, Reply, Stop};
use super::kernel::Kernel;
use super::layout::ELSEWHERE;
use super::script::{Raise, WRITTEN};
use super::stubs::Handler;
use crate::trace::Happening;

/// An estimate of taking an interrupt and returning from it is the cost of a system call.
const ENTRY: &str = "interrupt entry and exit";

/// A wait with no deadline gives up after this many nanoseconds.
const PATIENCE: u64 = 10_000_000_000;

/// More events than this in wait at once are a script's mistake.
const EVENT_LIMIT: usize = 1 << 20;

/// Something that the host does once.
pub type Task = Box<dyn FnOnce(&mut Kernel) -> Outcome>;

/// A timer that has been set: its time, and a number that keeps it apart from others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer(u64, u64);

enum Event {
    Raise(usize),
    /// The same, by a source's own clock.
    Tick(usize),
    /// A device's reaction to the write of a value.
    React {
        device: usize,
        reaction: usize,
        value: u64,
    },
    Task(&'static str, Task),
}

#[derive(Default)]
pub struct Events {
    queue: BTreeMap<Timer, Event>,
    made: u64,
    /// What waits for the processor to take interrupts. A source is here at most once.
    pending: VecDeque<(Timer, Event)>,
    deferred: VecDeque<Task>,
    /// By device.
    handlers: FxHashMap<usize, Handler>,
    /// How many interrupts are being served.
    depth: u32,
    /// The sources among those.
    active: Vec<usize>,
    /// How much of [`ELSEWHERE`] other code has read.
    evicted: u64,
}

/// For services.
impl Kernel<'_> {
    /// Runs `task` as an interrupt called `name`, once the clock has reached `time`.
    pub fn set_timer(&mut self, time: u64, name: &'static str, task: Task) -> Timer {
        self.schedule(time, Event::Task(name, task))
    }

    /// Whether it had yet to run.
    pub fn cancel_timer(&mut self, timer: Timer) -> bool {
        let events = &mut self.run.events;
        let waiting = events.pending.len();
        events.pending.retain(|(it, _)| *it != timer);
        events.queue.remove(&timer).is_some() || events.pending.len() < waiting
    }

    /// Runs `task` once the driver is idle or asleep, as a softirq or a work queue would.
    pub fn defer(&mut self, task: Task) {
        self.run.events.deferred.push_back(task);
    }

    /// Sets or removes the handler of one of the script's devices. An `[[interrupt]]` for that
    /// device takes its place.
    pub fn handle_interrupts(&mut self, device: usize, handler: Option<Handler>) {
        match handler {
            Some(handler) => self.run.events.handlers.insert(device, handler),
            None => self.run.events.handlers.remove(&device),
        };
    }

    pub fn is_in_interrupt(&self) -> bool {
        self.run.events.depth > 0
    }

    /// Lets time pass at no cost, while interrupts and deferred work run.
    pub fn sleep(&mut self, cycles: u64) -> Outcome {
        self.wait(Some(cycles), Rc::new(|_| false))?.then(|_, _| Ok(Reply::Nothing))
    }

    /// The same until `is_done`, or for at most `cycles`. The result says whether it is done.
    pub fn wait(
        &mut self,
        cycles: Option<u64>,
        is_done: Rc<dyn Fn(&mut Kernel) -> bool>,
    ) -> Outcome {
        let deadline = self.now().saturating_add(cycles.unwrap_or(self.cycles_in(PATIENCE)));
        self.wait_until(deadline, is_done)?.then(move |kernel, is_done| match (is_done, cycles) {
            (0, None) => Err(kernel.failure(
                "the driver waits for something that has not happened in 10 s: let a device's \
                 `on_write` raise its interrupt"
                    .into(),
            )),
            _ => Ok(is_done.into()),
        })
    }

    fn wait_until(&mut self, deadline: u64, is_done: Rc<dyn Fn(&mut Kernel) -> bool>) -> Outcome {
        loop {
            if is_done(self) {
                return Ok(true.into());
            } else if self.now() > deadline {
                return Ok(false.into());
            } else if let Some(reply) = self.idle_work()? {
                return reply.then(move |kernel, _| kernel.wait_until(deadline, is_done));
            }
            let next = self.next_time().filter(|time| *time <= deadline);
            self.platform().idle_until(next.unwrap_or(deadline));
            if next.is_none() {
                return Ok(is_done(self).into());
            }
        }
    }
}

impl Kernel<'_> {
    pub(super) fn start_clocks(&mut self) {
        for (index, source) in self.script.sources.iter().enumerate() {
            if let Some(first) = source.first {
                self.schedule(self.cycles(first), Event::Tick(index));
            }
        }
    }

    fn schedule(&mut self, time: u64, event: Event) -> Timer {
        let events = &mut self.run.events;
        events.made += 1;
        events.queue.insert(Timer(time, events.made), event);
        Timer(time, events.made)
    }

    pub(super) fn next_time(&self) -> Option<u64> {
        self.run.events.queue.keys().next().map(|timer| timer.0)
    }

    /// When the guest must next be stopped.
    pub(super) fn alarm(&mut self) -> Option<u64> {
        let is_due = self.first_ready().is_some() && self.cpu().takes_interrupts();
        if is_due { Some(0) } else { self.next_time() }
    }

    pub(super) fn raise(&mut self, Raise { source, delay }: Raise) {
        match delay {
            Some(delay) => {
                let time = self.now() + self.cycles(delay);
                self.schedule(time, Event::Raise(source));
            }
            None => self.make_pending(Timer(0, 0), Event::Raise(source)),
        }
    }

    fn make_pending(&mut self, timer: Timer, event: Event) {
        let pending = &mut self.run.events.pending;
        let is_same = |(_, other): &(_, Event)| matches!((&event, other), (Event::Raise(new), Event::Raise(old)) if new == old);
        if !pending.iter().any(is_same) {
            pending.push_back((timer, event));
        }
    }

    /// Lets the devices react to what has been written, and does all whose time has come.
    pub(super) fn advance_events(&mut self) -> Result<(), Stop> {
        let written = std::mem::take(&mut self.run.bus.borrow_mut().triggered);
        for (device, reaction, value) in written {
            let event = Event::React { device, reaction, value };
            match self.script.devices[device].reactions[reaction].delay {
                Some(delay) => {
                    let time = self.now() + self.cycles(delay);
                    self.schedule(time, event);
                }
                None => self.happen(Timer(0, 0), event)?,
            }
        }
        if self.run.events.queue.len() > EVENT_LIMIT {
            return Err(
                self.failure("over a million events are waiting: shorten their `after`".into())
            );
        }
        let now = if self.run.events.queue.is_empty() { 0 } else { self.now() };
        while let Some(first) = self.run.events.queue.first_entry().filter(|it| it.key().0 <= now) {
            let (timer, event) = first.remove_entry();
            self.happen(timer, event)?;
        }
        Ok(())
    }

    fn happen(&mut self, timer: Timer, event: Event) -> Result<(), Stop> {
        if let Event::React { device, reaction, value } = event {
            let reaction = &self.script.devices[device].reactions[reaction];
            self.run.variables[WRITTEN] = Some(value);
            self.change(&reaction.changes, true)?;
            reaction.raise.into_iter().for_each(|raise| self.raise(raise));
        } else {
            self.make_pending(timer, event);
        }
        Ok(())
    }

    /// A source does not interrupt itself.
    fn first_ready(&self) -> Option<usize> {
        let events = &self.run.events;
        events.pending.iter().position(|(_, event)| match event {
            Event::Raise(source) | Event::Tick(source) => !events.active.contains(source),
            _ => true,
        })
    }

    /// The next thing to do while the driver is not running, if there is any.
    pub(super) fn idle_work(&mut self) -> Result<Option<Reply>, Stop> {
        self.advance_events()?;
        if let Some(reply) = self.take_interrupt()? {
            return Ok(Some(reply));
        }
        self.run.events.deferred.pop_front().map(|task| task(self)).transpose()
    }

    pub(super) fn take_interrupt(&mut self) -> Result<Option<Reply>, Stop> {
        let next = self.first_ready().and_then(|index| self.run.events.pending.remove(index));
        let reply = next.map(|(Timer(time, _), event)| match event {
            Event::Task(name, task) => self.switch(name, false, task),
            Event::Tick(source) => self.serve(source)?.then(move |kernel, _| {
                // Ticks that were missed are lost, so that a long handler cannot starve the driver.
                if let Some(period) = kernel.script.sources[source].period {
                    let (period, now) = (kernel.cycles(period), kernel.now());
                    let next = time + (now.saturating_sub(time) / period + 1) * period;
                    kernel.schedule(next, Event::Tick(source));
                }
                Ok(Reply::Nothing)
            }),
            Event::Raise(source) => self.serve(source),
            Event::React { .. } => unreachable!("a device does not wait for the processor"),
        });
        reply.transpose()
    }

    fn serve(&mut self, index: usize) -> Outcome {
        let source = &self.script.sources[index];
        let task: Task = match self.run.events.handlers.get(&index).cloned() {
            _ if source.call.is_some() || source.cost.is_some() => {
                Box::new(move |kernel| kernel.run_source(index))
            }
            Some(handler) => Box::new(move |kernel| handler(kernel)),
            None => {
                let name = &source.name;
                self.note(format!(
                    "`{name}` raised an interrupt that had no handler. An [[interrupt]] with \
                     device = \"{name}\" gives it one."
                ));
                return Ok(Reply::Nothing);
            }
        };
        self.run.events.active.push(index);
        self.switch(&source.name, source.is_preemption, task)?.then(|kernel, _| {
            kernel.run.events.active.pop();
            Ok(Reply::Nothing)
        })
    }

    fn run_source(&mut self, index: usize) -> Outcome {
        let source = &self.script.sources[index];
        let cycles = source.cost.map_or(0, |cost| self.cycles(cost));
        let kind = if source.is_preemption { "preemption" } else { "interrupt" };
        let label =
            if source.name == kind { kind.into() } else { format!("{kind} {}", source.name) };
        self.charge_as(label, cycles);
        // Unless the script says, as many lines as misses one after another would bring.
        let most = cycles / self.machine().memory_latency().max(1) * self.machine().line_bytes();
        let room = ELSEWHERE.end - ELSEWHERE.start;
        let size = source.evicts.unwrap_or(most.min(2 * self.machine().l2_bytes())).min(room);
        let offset = Some(self.run.events.evicted).filter(|it| it + size <= room).unwrap_or(0);
        self.run.events.evicted = offset + size;
        if let Some(caches) = self.platform().caches() {
            caches.warm(ELSEWHERE.start + offset..ELSEWHERE.start + offset + size);
        }
        match &source.call {
            Some(call) => self.make_call(call, source.is_preemption),
            None => Ok(Reply::Nothing),
        }
    }

    /// Runs `task` as another thread, and then puts every register back.
    fn switch(&mut self, name: &str, is_preemption: bool, task: Task) -> Outcome {
        self.run.watchdog.count_interrupt(self.script).map_err(|problem| self.failure(problem))?;
        let (saved, began, name) = (self.cpu().save(), self.now(), Rc::<str>::from(name));
        self.run.events.depth += 1;
        let thread = 1 + self.run.events.depth;
        self.leave_context(&name, is_preemption);
        self.platform().switch_thread(thread);
        self.cpu().take_interrupts(is_preemption);
        self.charge_as(ENTRY.into(), self.machine().spec.system.call);
        task(self)?.then(move |kernel, _| {
            kernel.settle_marks();
            kernel.run.events.depth -= 1;
            kernel.platform().switch_thread(thread - 1);
            kernel.cpu().restore(saved);
            kernel.resume_context();
            let times = began..kernel.now();
            kernel.platform().trace(Happening::Interrupt { name: &name, times });
            Ok(Reply::Nothing)
        })
    }
}
