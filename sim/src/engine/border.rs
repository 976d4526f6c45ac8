//! Enters the emulated system, and does for it what [`Platform`] offers.

use std::ops::Range;

use porbeagle_isa::ppc::monitor::Register;
use rustc_hash::FxHashSet;

use super::{
    Architecture, Engine, Exception, Platform, Port, Processor, Space, System, Trail, Work,
};
use crate::cache::Hierarchy;
use crate::counts::{Arrival, Call, SiteId};
use crate::memory::{Fault, Reason};
use crate::timing::Model;
use crate::trace::{Happening, Moment, Place, Recorder};
use crate::{Counts, Ending, Event, Module};

/// What the system has asked for, and how it was entered.
pub struct Border<A: Architecture> {
    pub hooks: FxHashSet<u64>,
    pub watches_context: bool,
    pub modules: Vec<Module>,
    /// The code whose blocks go on the trail.
    trailed: Range<u64>,
    trail: Trail,
    /// Where the calls that the system makes return to.
    returns: FxHashSet<u64>,
    /// The address whose hook is spent, until more than this many instructions have run.
    spent_hook: Option<(u64, u64)>,
    /// Whether the system is dealing with a hook, and has kept to its thread and frame.
    is_in_hook: bool,
    /// Where the guest was when the system was entered.
    address: u64,
    raiser: Option<(SiteId, A::Operation)>,
    /// The block that the guest was about to start, if its call stack does not know that yet.
    unsettled: Option<Arrival>,
    /// What the guest's counters were asked for that is not simulated.
    refusal: Option<String>,
    /// Whether the guest has just asked for recording to start, or to stop.
    remote: Option<bool>,
}

impl<A: Architecture> Default for Border<A> {
    fn default() -> Self {
        Self {
            hooks: FxHashSet::default(),
            watches_context: false,
            modules: Vec::new(),
            trailed: 0..0,
            trail: Trail::default(),
            returns: FxHashSet::default(),
            spent_hook: None,
            is_in_hook: false,
            address: 0,
            raiser: None,
            unsettled: None,
            refusal: None,
            remote: None,
        }
    }
}

impl<A: Architecture> Border<A> {
    pub fn keeps_trail(&self) -> bool {
        !self.trailed.is_empty()
    }

    #[inline(always)]
    pub fn note_block(&mut self, first: u64, last: u64) {
        if first < self.trailed.end && first >= self.trailed.start {
            let [a, b, c, _] = self.trail;
            self.trail = [(first, last), a, b, c];
        }
    }
}

impl<A: Architecture, M: Model<A>> Engine<'_, A, M> {
    /// Whether the system has seen the hook at `pc`, and its instruction has yet to run.
    pub(super) fn is_passing_hook(&self) -> bool {
        self.border.spent_hook == Some((self.cpu.pc(), self.retired()))
    }

    pub(super) fn raise(
        &mut self,
        system: &mut dyn System<A>,
        exception: Exception<A::Trap>,
        raiser: Option<(SiteId, A::Operation)>,
    ) -> Option<Ending> {
        let exception = self.classify(exception);
        let (address, is_hook) = (self.cpu.pc(), matches!(exception, Exception::Reached));
        // A jump to where there is no code enters no function.
        let is_astray = matches!(exception, Exception::Fetch(it) if matches!(it.reason, Reason::Unmapped | Reason::Protected));
        let has_frame =
            raiser.is_some() || is_astray || is_hook && self.border.returns.contains(&address);
        self.border.unsettled = (!has_frame).then(|| self.arrival(None));
        (self.border.raiser, self.border.is_in_hook) = (raiser, is_hook);
        self.alarm.entries += 1;
        // The allocator may be a stub, whose arguments are gone by the time that it runs.
        if is_hook && !has_frame && self.heap.is_some() {
            self.settle_frames();
            self.follow_allocator();
        }
        self.enter_system(|engine| system.handle(exception, engine))
    }

    pub(super) fn enter_system(
        &mut self,
        act: impl FnOnce(&mut Self) -> Option<Ending>,
    ) -> Option<Ending> {
        let (address, mode) = (self.cpu.pc(), self.cpu.mode());
        self.border.address = address;
        self.tell_recorder(Recorder::enter_system);
        self.port.memory.set_guest_running(false);
        let ending = act(self);
        self.port.memory.set_guest_running(true);
        self.tell_recorder(Recorder::leave_system);
        self.border.unsettled = None;
        if std::mem::take(&mut self.border.is_in_hook) {
            self.border.spent_hook = Some((self.cpu.pc(), self.retired()));
        }
        self.drop_stale_blocks();
        self.calls.unsettle();
        if self.cpu.mode() != mode
            && let Err(reason) = self.observer.review(address, &mut self.cpu)
        {
            self.border.refusal = Some(reason);
        }
        if let Some(starts) = self.border.remote.take() {
            self.obey_remote(starts);
            if self.observer.starves_counters() {
                self.border.refusal = Some(super::observer::STARVED.into());
            }
        }
        ending.or(self.border.refusal.take().map(|reason| Ending::Unsupported { reason }))
    }

    /// Brings the call stack up to where the guest was stopped.
    fn settle_frames(&mut self) {
        if let Some(arrival) = self.border.unsettled.take() {
            let function = self.calls.functions.locate(arrival.address | self.calls.tag).0;
            self.calls.arrive(Arrival { function, ..arrival }, &self.ledger.totals);
        }
    }

    /// Does nothing unless there is a system trace.
    #[inline]
    pub(super) fn tell_recorder(&mut self, tell: impl FnOnce(&mut Recorder, Moment)) {
        let Some(mut recorder) = self.recorder.take() else { return };
        tell(&mut recorder, self.moment());
        self.recorder = Some(recorder);
    }

    fn moment(&self) -> Moment<'_> {
        let (now, totals) = (self.observer.clock.now(&self.ledger), &self.ledger.totals);
        let place = Place {
            cpu: self.contexts.processor as _,
            path: self.calls.path(),
            address: self.border.address | self.calls.tag,
        };
        Moment { now, totals, memory: &self.port.memory, place }
    }

    /// Opens a row of the system.
    fn open_row(&mut self, above: Option<u32>, label: String, marked: bool) {
        self.settle_frames();
        self.loops.end_trial();
        self.calls.enter_system(above, label, self.border.address, marked, &self.ledger.totals);
    }

    /// Lets `cycles` pass on the row that is open.
    fn spend(&mut self, cycles: u64) {
        let address = self.border.address;
        let tick = |engine: &Self| {
            let clock = &engine.observer.clock;
            clock.time_base(clock.busy_cycles(&engine.ledger))
        };
        let (entered, first_tick) = (self.model.clock(), tick(self));
        if self.observer.is_timing() {
            self.model.resume_after(cycles);
            self.observer.timeline.add_system(cycles);
        }
        self.read_model_clock();
        let (cycles, ticks) = (self.model.clock() - entered, first_tick..tick(self));
        if let Err(reason) = self.observer.counters.count_system(address, cycles, ticks) {
            self.border.refusal = Some(reason);
        }
    }

    fn leave_hook(&mut self) {
        (self.border.is_in_hook, self.border.spent_hook) = (false, None);
    }
}

impl<A: Architecture, M: Model<A>> Processor<A> for Engine<'_, A, M> {
    fn parts(&mut self) -> (&mut A, &mut Port) {
        (&mut self.cpu, &mut self.port)
    }
}

impl<A: Architecture, M: Model<A>> Platform for Engine<'_, A, M> {
    fn port(&mut self) -> &mut Port {
        &mut self.port
    }

    fn caches(&mut self) -> Option<&mut Hierarchy> {
        self.model.memory()
    }

    fn now(&mut self) -> u64 {
        self.reader.read(self.observer.clock.now(&self.ledger))
    }

    fn totals(&self) -> &Counts {
        &self.ledger.totals
    }

    fn instructions(&self) -> u64 {
        self.retired()
    }

    fn is_recording(&self) -> bool {
        self.observer.is_timing()
    }

    fn last_address(&self) -> u64 {
        self.last_address
    }

    fn keep_trail(&mut self, code: Range<u64>) {
        self.border.trailed = code;
    }

    fn trail(&self) -> Trail {
        self.border.trail
    }

    fn is_marked(&self) -> bool {
        self.cpu.is_marked() || self.own_mode != 0
    }

    fn set_mark(&mut self, is_set: bool) {
        self.cpu.set_mark(is_set);
    }

    fn complete_instruction(&mut self) {
        let Some((site, operation)) = self.border.raiser.take() else { return };
        self.loops.end_trial();
        let Self { model, ledger, observer, border, .. } = self;
        if observer.is_timing() {
            observer.time_trap(model, (border.address, operation), site, ledger);
        }
        ledger.add_executions(&[site], 1);
        ledger.totals[Event::Instructions] += 1;
        self.read_model_clock();
        self.tell_recorder(Recorder::enter_system);
    }

    fn charge_beneath(&mut self, above: Option<u32>, Work { label, cycles, marked }: Work) {
        self.open_row(above, label, marked);
        self.spend(cycles);
    }

    fn system_row(&self) -> Option<u32> {
        self.calls.system_row()
    }

    fn charge_frame(&mut self, label: &str, fault: &Fault, pace: u64) {
        self.open_row(self.system_row(), label.into(), false);
        let cycles = self.fill_frame(fault, pace);
        self.spend(cycles);
    }

    fn charge_more(&mut self, work: Work) {
        self.charge(work);
        self.calls.uncount_system();
    }

    fn idle_until(&mut self, time: u64) {
        self.tell_recorder(|recorder, at| recorder.idle_until(time, at));
        let clock = &mut self.observer.clock;
        clock.set(time.max(clock.now(&self.ledger)), &self.ledger);
    }

    fn set_alarm(&mut self, time: Option<u64>) {
        self.alarm.time = time;
    }

    fn hook(&mut self, address: u64) {
        if self.border.hooks.insert(self.tagged(address)) {
            self.blocks.invalidate(address / crate::memory::PAGE_SIZE);
        }
    }

    fn watch_context(&mut self) {
        self.border.watches_context = true;
    }

    fn write_monitor(&mut self, values: &[(Register, u64)]) {
        values.iter().for_each(|&(register, value)| self.observer.counters.write(register, value));
        if let Err(reason) = self.observer.review(self.border.address, &mut self.cpu) {
            self.border.refusal = Some(reason);
        }
    }

    fn read_monitor(&mut self, register: Register) -> u64 {
        let value = self.observer.counters.read(register);
        self.reader.read(value.map_err(|reason| self.border.refusal = Some(reason)).unwrap_or(0))
    }

    fn watch_counters(&mut self) {
        self.alarm.watches_counters = true;
        self.observer.counters.hand_over_interrupts();
    }

    fn call_guest(&mut self, return_address: u64) {
        self.settle_frames();
        self.leave_hook();
        self.border.returns.insert(return_address);
        let (address, stack_pointer) = (self.border.address, self.cpu.stack_pointer());
        self.calls.call_from_system(Call { address, return_address, stack_pointer });
    }

    fn switch_thread(&mut self, thread: u32) {
        self.settle_frames();
        self.leave_hook();
        self.loops.end_trial();
        self.tell_recorder(|recorder, at| recorder.switch_thread(thread, at));
        let place = (self.border.address, self.last_address);
        (self.border.address, self.last_address) = self.calls.switch_thread(thread, place);
    }

    fn fork_thread(&mut self, thread: u32) {
        self.settle_frames();
        self.calls.fork_thread(thread, (self.border.address, self.last_address));
    }

    fn end_thread(&mut self, thread: u32) {
        self.settle_frames();
        self.tell_recorder(|recorder, at| recorder.end_thread(thread, at.now));
        self.calls.end_thread(thread);
    }

    fn stack(&mut self) -> Vec<u64> {
        self.calls.stack(self.border.address)
    }

    fn path(&mut self) -> Option<u32> {
        self.settle_frames();
        self.calls.path()
    }

    fn use_processor(&mut self, number: usize, time: u64) {
        self.change_processor(number);
        self.observer.clock.set(time, &self.ledger);
    }

    fn switch_space(&mut self, space: Space) {
        self.calls.tag = space.tag();
        self.change_space(space);
    }

    fn release_space(&mut self, id: u32) {
        self.drop_space(id);
    }

    fn load(&mut self, mut module: Module) {
        if self.contexts.space.program != 0 {
            module.program = module.program.moved_by(self.contexts.space.tag()).into();
        }
        if !self.border.modules.contains(&module) {
            self.add_module(module);
        }
    }

    fn record(&mut self, is_on: bool) -> bool {
        self.border.remote = self.options.remote.then_some(is_on);
        self.options.remote
    }

    fn trace(&mut self, happening: Happening) {
        self.settle_frames();
        self.tell_recorder(|recorder, at| recorder.note(happening, at));
    }
}
