//! The integer, floating-point and vector units.

use super::fetch::REDIRECT;
use super::lower::Operation;
use super::sequencer::Passage;
use super::{Pipeline, Question, Spec, Turn};
use crate::Cause;
use crate::timing::account::SLOW_REPEAT;
use crate::timing::g4::block::VectorUnit;
use crate::timing::g4::sequencer::reusable;
use crate::timing::g4::spec::Cost;
use crate::timing::pipelined::state;
use crate::timing::ppc::Tracked;
use crate::timing::{History, Stamp, Trio};

/// With this many instructions in its first stages, the FPU takes none for a cycle (AN2203 p33).
const FLOAT_BURST: usize = 4;

/// The vector issue queue takes and issues two instructions a cycle (AN2203 p14).
const VECTOR_WIDTH: usize = 2;

/// A unit that starts instructions in order, from reservation stations.
#[derive(Clone)]
pub struct InOrderUnit {
    started: History,
    next_issue: Stamp,
    pub free: Stamp,
}

state!(InOrderUnit { started, next_issue, free });

impl InOrderUnit {
    pub fn new(stations: usize) -> Self {
        Self {
            started: History::new(stations),
            next_issue: Stamp::default(),
            free: Stamp::default(),
        }
    }

    /// A station can be issued to in the cycle in which its last instruction starts.
    pub fn station(&self) -> Stamp {
        self.started.oldest().max(self.next_issue)
    }

    pub fn start(&mut self, issued: Stamp, allowed: Stamp, repeat: u64) -> Stamp {
        let started = (issued + 1).max(allowed).max(self.free);
        self.next_issue = issued.because(Cause::UnitBusy) + 1;
        self.started.push(started.because(Cause::UnitBusy));
        self.free = started.because(Cause::UnitBusy) + repeat;
        started
    }
}

#[derive(Clone)]
pub struct Units {
    /// The single station of each IU1.
    simple: Trio,
    complex: InOrderUnit,
    float: InOrderUnit,
    float_dispatched: Stamp,
    float_issued: History,
    float_started: History,
    float_completed: History,
    vector: [InOrderUnit; 4],
    vector_dispatched: History,
    vector_issued: History,
}

state!(Units {
    simple,
    complex,
    float,
    float_dispatched,
    float_issued,
    float_started,
    float_completed,
    vector,
    vector_dispatched,
    vector_issued
});

impl Units {
    pub fn new(spec: &Spec) -> Self {
        Self {
            simple: Trio::default(),
            complex: InOrderUnit::new(2),
            float: InOrderUnit::new(2),
            float_dispatched: Stamp::default(),
            float_issued: History::new(spec.queues.float_issue),
            float_started: History::new(FLOAT_BURST),
            float_completed: History::new(spec.renames.float_status),
            vector: std::array::from_fn(|_| InOrderUnit::new(1)),
            vector_dispatched: History::new(VECTOR_WIDTH),
            vector_issued: History::new(spec.queues.vector_issue.max(VECTOR_WIDTH)),
        }
    }
}

/// The last cycle of an operation whose first is `started`.
fn last_cycle(started: Stamp, cycles: u8) -> Stamp {
    started + (u64::from(cycles) - 1)
}

impl Pipeline {
    fn publish(&mut self, operation: &Operation, result: Stamp, flags: Stamp) {
        self.ready[operation.result] = result.because(Cause::Dependency);
        for field in (0..8).filter(|field| operation.condition_fields & 1 << field != 0) {
            self.ready[Tracked::cr(field)] = flags.because(Cause::Dependency);
        }
    }

    /// Blames the execute cycles of a slow operation on it, and the wait to start on its own cause.
    fn slow(&mut self, started: Stamp, turn: &mut Turn) -> Stamp {
        self.sequencer.account.charge(started, turn);
        started.because(Cause::SlowOperation)
    }

    /// `mtxer`, and any change to XER\[SO\], flush everything younger (AN2203 p31).
    fn complete_integer(&mut self, operation: &Operation, passage: Passage, turn: &mut Turn) {
        let completed = self.complete(operation, passage, turn);
        if operation.refetches
            || operation.can_overflow && turn.ask(Question::OverflowChanged, completed).value() != 0
        {
            self.refetch(completed, turn);
        }
    }

    pub(super) fn simple(&mut self, operation: &Operation, turn: &mut Turn) {
        let Cost { latency, repeat } = operation.cost;
        let (dispatched, issued) =
            self.issue_general(operation, turn.fetched, self.units.simple.first_free());
        let started = (issued + 1).max(self.may_start(operation));
        self.units.simple.hold_until(last_cycle(started, repeat).because(Cause::UnitBusy));
        let finished = last_cycle(started, latency.max(repeat));
        self.publish(operation, started + latency.into(), finished + 1);
        self.complete_integer(operation, Passage { dispatched, issued, started, finished }, turn);
    }

    /// IU2 has a finish cycle, which only the results of arithmetic bypass.
    pub(super) fn complex(&mut self, operation: &Operation, turn: &mut Turn) {
        let is_short =
            operation.varies && turn.ask(Question::ShortMultiplier, turn.fetched).value() != 0;
        let cost = if is_short { self.spec.timing.multiply_short } else { operation.cost };
        let (dispatched, issued) =
            self.issue_general(operation, turn.fetched, self.units.complex.station());
        let mut started =
            self.units.complex.start(issued, self.may_start(operation), cost.repeat.into());
        if cost.repeat > SLOW_REPEAT {
            started = self.slow(started, turn);
        }
        let finished = started + cost.latency.into();
        self.publish(operation, finished + operation.serialized.into(), finished + 1);
        self.complete_integer(operation, Passage { dispatched, issued, started, finished }, turn);
    }

    /// The FPU has a finish cycle, which its register results bypass (AN2203 p33).
    pub(super) fn float(&mut self, operation: &Operation, turn: &mut Turn) {
        let denormal = turn.ask(Question::DenormalCycles, turn.fetched).value();
        let [latency, repeat] = [operation.cost.latency, operation.cost.repeat]
            .map(|cycles| u64::from(cycles) + denormal);

        let entry = reusable(self.units.float_issued.oldest());
        let dispatched = self.sequencer.dispatch(
            operation.renames,
            turn.fetched.max(entry).max(self.units.float_dispatched + 1),
        );
        let issued = (dispatched + 1).max(self.units.float.station());

        // An FPSCR rename is needed in the fourth stage, and can be reused two cycles after its
        // last holder completes (AN2203 p33, p34).
        let status_rename = self.units.float_completed.oldest() + 2 - 3;
        let after_burst = self.units.float_started.oldest() + (FLOAT_BURST as u64 + 1);
        let allowed = self.may_start(operation).max(status_rename).max(after_burst);
        let mut started = self.units.float.start(issued, allowed, repeat);
        if repeat > SLOW_REPEAT.into() || denormal > 0 {
            started = self.slow(started, turn);
        }
        let finished = started + latency;
        self.publish(operation, finished, finished + 1);
        let completed =
            self.complete(operation, Passage { dispatched, issued, started, finished }, turn);

        self.units.float_dispatched = dispatched.because(Cause::UnitBusy);
        self.units.float_issued.push(issued.because(Cause::UnitBusy));
        self.units.float_started.push(started.because(Cause::UnitBusy));
        self.units.float_completed.push(completed.because(Cause::UnitBusy));
    }

    /// The vector issue queue is in order (AN2203 p14).
    pub(super) fn vector(&mut self, operation: &Operation, unit: VectorUnit, turn: &mut Turn) {
        let entry = reusable(self.units.vector_issued.back(self.spec.queues.vector_issue));
        let earliest = turn.fetched.max(entry).max(self.units.vector_dispatched.oldest() + 1);
        let dispatched = self.sequencer.dispatch(operation.renames, earliest);
        let allowed = self.may_start(operation);

        let Units { vector, vector_dispatched, vector_issued, .. } = &mut self.units;
        let in_order = vector_issued.latest().max(vector_issued.back(VECTOR_WIDTH) + 1);
        let issued = (dispatched + 1).max(in_order).max(vector[unit as usize].station());
        vector_dispatched.push(dispatched.because(Cause::UnitBusy));
        vector_issued.push(issued.because(Cause::UnitBusy));
        let started = vector[unit as usize].start(issued, allowed, operation.cost.repeat.into());

        let finished = last_cycle(started, operation.cost.latency);
        self.publish(operation, finished + 1, finished + 1);
        let completed =
            self.complete(operation, Passage { dispatched, issued, started, finished }, turn);
        if operation.varies && turn.ask(Question::DenormalCycles, completed).value() > 0 {
            // In Java mode the unit leaves arithmetic on denormals to software.
            self.redirect(
                completed.because(Cause::SlowOperation) + (self.vector_assist + REDIRECT),
                turn,
            );
        }
    }

    /// `isync`, or an instruction that traps: everything is flushed once it is the oldest.
    pub(super) fn refetching(&mut self, operation: &Operation, turn: &mut Turn) {
        let dispatched = self.sequencer.dispatch(operation.renames, turn.fetched);
        let finished = dispatched.max(self.sequencer.oldest());
        let passage = Passage { dispatched, issued: dispatched, started: finished, finished };
        let completed = self.complete(operation, passage, turn);
        self.refetch(completed, turn);
    }
}
