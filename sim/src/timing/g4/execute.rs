//! The integer, floating-point and vector units.

use porbeagle_isa::bus::Operands;

use super::lower::{Operation, VectorUnit};
use super::sequencer::{Passage, reusable};
use super::spec::Cost;
use super::{Pipeline, Turn};
use crate::Cause;
use crate::counts::Sink;
use crate::engine::Effect;
use crate::timing::ppc::Tracked;
use crate::timing::{History, Stamp, Trio};

/// The multiplier finishes early when the top 15 bits of its second operand are alike.
const SHORT_MULTIPLIER_BITS: u8 = 18;

/// An operation that keeps its unit busy for longer than this counts as slow in itself.
const SLOW_REPEAT: u8 = 8;

/// With this many instructions in its first stages, the FPU takes none for a cycle (AN2203 p33).
const FLOAT_BURST: usize = 4;

/// The vector issue queue takes and issues two instructions a cycle (AN2203 p14).
const VECTOR_WIDTH: usize = 2;

/// A unit that starts instructions in order, from reservation stations.
#[derive(Clone, Default)]
pub struct InOrderUnit {
    pub started: History,
    next_issue: Stamp,
    pub free: Stamp,
}

impl InOrderUnit {
    /// A station can be issued to in the cycle in which its last instruction starts.
    #[inline(always)]
    pub fn station(&self, stations: usize) -> Stamp {
        self.started.back(stations).max(self.next_issue)
    }

    #[inline(always)]
    pub fn start(&mut self, issued: Stamp, operands: Stamp, repeat: u8) -> Stamp {
        let started = (issued + 1).max(operands).max(self.free);
        self.next_issue = issued.because(Cause::UnitBusy) + 1;
        self.started.push(started.because(Cause::UnitBusy));
        self.free = started.because(Cause::UnitBusy) + repeat.into();
        started
    }
}

#[derive(Clone, Default)]
pub struct Units {
    /// The single station of each IU1.
    simple: Trio,
    complex: InOrderUnit,
    float: InOrderUnit,
    float_dispatched: Stamp,
    float_issued: History,
    float_completed: History,
    vector: [InOrderUnit; 4],
    vector_dispatched: History,
    vector_issued: History,
}

/// The last cycle of an operation whose first is `started`.
#[inline(always)]
fn last_cycle(started: Stamp, cycles: u8) -> Stamp {
    started + (u64::from(cycles) - 1)
}

fn changes_summary_overflow(effects: &[Effect]) -> bool {
    effects.iter().any(|effect| effect.operands() == Some(Operands::SummaryOverflowChanged))
}

impl Pipeline {
    #[inline(always)]
    fn publish(&mut self, operation: &Operation, result: Stamp, side_result: Stamp) {
        self.ready[operation.result] = result.because(Cause::Dependency);
        self.ready[operation.side_result] = side_result.because(Cause::Dependency);
    }

    /// Blames the execute cycles of a slow operation on it, and the wait to start on its own cause.
    fn slow(&mut self, started: Stamp, turn: &mut Turn<impl Sink>) -> Stamp {
        self.sequencer.account.charge(started, &mut turn.payer);
        started.because(Cause::SlowOperation)
    }

    #[inline(always)]
    fn in_simple_unit(
        &mut self,
        operation: &Operation,
        allowed: Stamp,
        turn: &mut Turn<impl Sink>,
    ) -> Stamp {
        let Cost { latency, repeat } = operation.cost;
        let (dispatched, issued) =
            self.issue_general(operation, turn.fetched, self.units.simple.first_free());
        let started = (issued + 1).max(self.ready.all(operation.sources)).max(allowed);
        self.units.simple.hold_until(last_cycle(started, repeat).because(Cause::UnitBusy));
        let finished = last_cycle(started, latency.max(repeat));
        self.publish(operation, started + latency.into(), finished + 1);
        self.complete(operation, Passage { dispatched, issued, started, finished }, turn)
    }

    #[inline(always)]
    pub(super) fn simple(&mut self, operation: &Operation, turn: &mut Turn<impl Sink>) {
        self.in_simple_unit(operation, Stamp::default(), turn);
    }

    #[inline(never)]
    pub(super) fn simple_with_care(
        &mut self,
        operation: &Operation,
        effects: &[Effect],
        turn: &mut Turn<impl Sink>,
    ) {
        let completed = self.in_simple_unit(operation, self.serialization(operation), turn);
        if changes_summary_overflow(effects) {
            self.refetch(completed.because(Cause::Serialization), &mut turn.payer);
        }
    }

    /// IU2 has two stations, and a finish cycle that only the results of arithmetic bypass.
    #[inline(never)]
    pub(super) fn complex(
        &mut self,
        operation: &Operation,
        effects: &[Effect],
        turn: &mut Turn<impl Sink>,
    ) {
        let cost = match effects.first().and_then(Effect::operands) {
            Some(Operands::MultiplierBits(..=SHORT_MULTIPLIER_BITS)) => {
                self.spec.timing.multiply_short
            }
            _ => operation.cost,
        };
        let (dispatched, issued) =
            self.issue_general(operation, turn.fetched, self.units.complex.station(2));
        let operands = self.ready.all(operation.sources).max(self.serialization(operation));
        let mut started = self.units.complex.start(issued, operands, cost.repeat);
        if cost.repeat > SLOW_REPEAT {
            started = self.slow(started, turn);
        }
        let finished = started + cost.latency.into();
        self.publish(operation, finished + operation.serialized.into(), finished + 1);
        if operation.condition_fields.count_ones() > 1 {
            for field in (0..8).filter(|field| operation.condition_fields & 1 << field != 0) {
                self.ready[Tracked::cr(field)] = self.ready[operation.side_result];
            }
        }
        let completed =
            self.complete_first(operation, Passage { dispatched, issued, started, finished }, turn);
        if operation.refetches || changes_summary_overflow(effects) {
            self.refetch(completed.because(Cause::Serialization), &mut turn.payer);
        }
    }

    /// The FPU has two stations, and a finish cycle that its register results bypass (AN2203 p33).
    #[inline(never)]
    pub(super) fn float(
        &mut self,
        operation: &Operation,
        effect: Option<&Effect>,
        turn: &mut Turn<impl Sink>,
    ) {
        let (Cost { latency, repeat }, timing) = (operation.cost, &self.spec.timing);
        let denormal = match effect.and_then(Effect::operands) {
            Some(Operands::Denormal { inputs, result }) => {
                let on_inputs = if inputs > 0 {
                    u64::from(timing.denormal_input) + u64::from(inputs) - 1
                } else {
                    0
                };
                on_inputs + if result { timing.denormal_result.into() } else { 0 }
            }
            _ => 0,
        };

        let entry = reusable(self.units.float_issued.back(self.spec.queues.float_issue));
        let earliest = turn.fetched.max(entry).max(self.units.float_dispatched + 1);
        let dispatched = self.dispatch(0, earliest.max(self.other_rename_free(operation)));
        self.units.float_dispatched = dispatched.because(Cause::UnitBusy);
        let issued = (dispatched + 1).max(self.units.float.station(2));
        self.units.float_issued.push(issued);

        // An FPSCR rename is needed in the fourth stage, and can be reused two cycles after its
        // last holder completes (AN2203 p33, p34).
        let status_rename = self.units.float_completed.back(self.spec.renames.float_status) + 2 - 3;
        let after_burst = self.units.float.started.back(FLOAT_BURST) + (FLOAT_BURST as u64 + 1);
        let operands = self.ready.all(operation.sources).max(self.serialization(operation));
        let mut started =
            self.units.float.start(issued, operands.max(status_rename).max(after_burst), repeat);
        self.units.float.free = self.units.float.free + denormal;
        if repeat > SLOW_REPEAT || denormal > 0 {
            started = self.slow(started, turn);
        }
        let finished = started + (u64::from(latency) + denormal);
        self.publish(operation, finished, finished + 1);
        let completed =
            self.complete_first(operation, Passage { dispatched, issued, started, finished }, turn);
        self.units.float_completed.push(completed.because(Cause::UnitBusy));
    }

    /// The vector issue queue is in order, and each unit has one station (AN2203 p14).
    #[inline(never)]
    pub(super) fn vector(
        &mut self,
        operation: &Operation,
        unit: VectorUnit,
        effect: Option<&Effect>,
        turn: &mut Turn<impl Sink>,
    ) {
        let entry = reusable(self.units.vector_issued.back(self.spec.queues.vector_issue));
        let earliest =
            turn.fetched.max(entry).max(self.units.vector_dispatched.back(VECTOR_WIDTH) + 1);
        let dispatched = self.dispatch(0, earliest.max(self.other_rename_free(operation)));
        let operands = self.ready.all(operation.sources).max(self.serialization(operation));

        let Units { vector, vector_dispatched, vector_issued, .. } = &mut self.units;
        let in_order = vector_issued.back(1).max(vector_issued.back(VECTOR_WIDTH) + 1);
        let issued = (dispatched + 1).max(in_order).max(vector[unit as usize].station(1));
        vector_dispatched.push(dispatched.because(Cause::UnitBusy));
        vector_issued.push(issued.because(Cause::UnitBusy));
        let started = vector[unit as usize].start(issued, operands, operation.cost.repeat);

        let finished = last_cycle(started, operation.cost.latency);
        self.publish(operation, finished + 1, finished + 1);
        let completed =
            self.complete(operation, Passage { dispatched, issued, started, finished }, turn);
        if effect.is_some() {
            // In Java mode the unit leaves arithmetic on denormals to software.
            self.refetch(
                completed.because(Cause::SlowOperation) + self.vector_assist,
                &mut turn.payer,
            );
        }
    }

    /// `isync`, or an instruction that traps: everything is flushed once it is the oldest.
    #[inline(never)]
    pub(super) fn refetching(&mut self, operation: &Operation, turn: &mut Turn<impl Sink>) {
        let dispatched = self.dispatch(0, turn.fetched);
        let finished = dispatched.max(self.oldest());
        let passage = Passage { dispatched, issued: dispatched, started: finished, finished };
        let completed = self.complete(operation, passage, turn);
        self.fetch.forget_line();
        self.refetch(completed.because(Cause::Serialization), &mut turn.payer);
    }
}
