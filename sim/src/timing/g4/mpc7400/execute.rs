//! The integer, system register, floating-point and vector units. Each has one reservation station,
//! which an instruction keeps until the unit could start another.

use super::lower::{Operation, Route};
use super::{Passage, Pipeline, Question, Turn};
use crate::Cause;
use crate::timing::account::SLOW_REPEAT;
use crate::timing::g4::block::VectorUnit;
use crate::timing::g4::surroundings::{JAVA, MODE_UNCHANGED};
use crate::timing::pipelined::state;
use crate::timing::{History, Stamp};

/// With an instruction in each of its stages, the FPU takes none for a cycle (UM 6-14).
const FLOAT_STAGES: usize = 3;

#[derive(Clone, Copy)]
enum Station {
    FirstInteger,
    SecondInteger,
    System,
    Float,
    Permute,
    /// Shared by the simple, complex and floating-point vector units (UM 6-20).
    VectorArithmetic,
}

#[derive(Clone)]
pub struct Units {
    /// When each station can be dispatched to.
    stations: [Stamp; 6],
    float_started: History,
    /// A program starts in the other mode.
    java_mode: bool,
}

state!(Units { stations, float_started, java_mode });

impl Units {
    pub fn new() -> Self {
        let float_started = History::new(FLOAT_STAGES);
        Self { stations: Default::default(), float_started, java_mode: false }
    }

    fn free(&self, station: Station) -> Stamp {
        self.stations[station as usize]
    }
}

impl Pipeline {
    fn dispatch_to(&mut self, station: Station, operation: &Operation, turn: &Turn) -> Stamp {
        self.dispatch(operation, self.units.free(station), turn)
    }

    /// Takes a dispatched instruction through its unit, for `extra` cycles more than its cost.
    fn run(
        &mut self,
        operation: &Operation,
        station: Station,
        dispatched: Stamp,
        extra: u64,
        turn: &mut Turn,
    ) -> Passage {
        let [latency, repeat] =
            [operation.cost.latency, operation.cost.repeat].map(|cycles| u64::from(cycles) + extra);
        let mut started = self.may_start(operation, dispatched);
        self.units.stations[station as usize] = started.because(Cause::UnitBusy) + (repeat - 1);
        if repeat > SLOW_REPEAT.into() {
            self.sequencer.account.charge(started - 1, turn);
            started = started.because(Cause::SlowOperation);
        }
        self.publish(operation, started + latency);
        Passage { dispatched, started, finished: started + (latency - 1) }
    }

    /// IU2 takes what it can, which leaves IU1 for a multiply (UM figure 6-5). The multiplier is not
    /// pipelined (UM 6-29), and stops once the remaining bytes of its operand are all sign.
    pub(super) fn integer(&mut self, operation: &Operation, turn: &mut Turn) {
        let [first, second] =
            [Station::FirstInteger, Station::SecondInteger].map(|unit| self.units.free(unit));
        let either = operation.route == Route::Integer;
        let dispatched =
            self.dispatch(operation, if either { first.min(second) } else { first }, turn);
        let station = if either && second.cycle() <= dispatched.cycle() {
            Station::SecondInteger
        } else {
            Station::FirstInteger
        };
        let further_bytes = match operation.varies {
            true => turn.ask(Question::FurtherMultiplierBytes, dispatched).value(),
            false => 0,
        };
        let extra = further_bytes * u64::from(self.spec.timing.multiply_per_byte);
        let passage = self.run(operation, station, dispatched, extra, turn);
        self.complete(operation, passage, turn);
    }

    pub(super) fn system(&mut self, operation: &Operation, turn: &mut Turn) {
        let dispatched = self.dispatch_to(Station::System, operation, turn);
        let passage = self.run(operation, Station::System, dispatched, 0, turn);
        self.complete(operation, passage, turn);
    }

    pub(super) fn float(&mut self, operation: &Operation, turn: &mut Turn) {
        let not_full = self.units.float_started.oldest() + FLOAT_STAGES as u64;
        let station = self.units.free(Station::Float).max(not_full);
        let dispatched = self.dispatch(operation, station, turn);
        let passage = self.run(operation, Station::Float, dispatched, 0, turn);
        self.units.float_started.push(passage.started.because(Cause::UnitBusy));
        self.complete(operation, passage, turn);
    }

    /// In Java mode floating-point arithmetic completes later but forwards as soon (UM 6-34), and
    /// leaves denormals to software (UM 7-11).
    pub(super) fn vector(&mut self, operation: &Operation, unit: VectorUnit, turn: &mut Turn) {
        let station =
            if unit == VectorUnit::Permute { Station::Permute } else { Station::VectorArithmetic };
        let dispatched = self.dispatch_to(station, operation, turn);
        let mut passage = self.run(operation, station, dispatched, 0, turn);
        if unit == VectorUnit::Float && self.units.java_mode {
            passage.finished = passage.finished + self.spec.timing.vector_java_extra.into();
        }
        let completed = self.complete(operation, passage, turn);
        if operation.serialized {
            match turn.ask(Question::VectorMode, completed).value() {
                MODE_UNCHANGED => {}
                mode => self.units.java_mode = mode == JAVA,
            }
        } else if operation.varies && turn.ask(Question::DenormalCycles, completed).value() > 0 {
            self.redirect(completed.because(Cause::SlowOperation) + self.vector_assist, turn);
        }
    }

    /// `isync`, or an instruction that traps: everything is flushed once it has completed.
    pub(super) fn refetching(&mut self, operation: &Operation, turn: &mut Turn) {
        let dispatched = self.dispatch_to(Station::System, operation, turn);
        let started = (dispatched + 1).max(self.sequencer.oldest());
        let finished = started + (u64::from(self.spec.timing.refetch) - 1);
        let completed = self.complete(operation, Passage { dispatched, started, finished }, turn);
        self.redirect(completed.because(Cause::Serialization), turn);
    }
}
