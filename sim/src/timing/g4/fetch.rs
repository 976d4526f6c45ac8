//! Instruction fetch: one group a cycle, which ends at the end of a cache line.

use super::{Pipeline, Question, Turn};
use crate::Cause;
use crate::timing::Stamp;
use crate::timing::pipelined::state;

/// From the cycle that redirects fetch to the new instructions' first cycle in the queue, through
/// the two fetch stages (AN2203 p20).
pub const REDIRECT: u64 = 3;

/// From an instruction's first cycle in the queue to its earliest completion.
const QUEUE_TO_COMPLETION: u64 = 3;

#[derive(Clone)]
pub struct Fetch {
    /// When the open group reaches the instruction queue or, if it is full, when the next can.
    time: Stamp,
    /// Instructions that the open group still has room for.
    room: usize,
    redirected: bool,
}

state!(Fetch { time, room, redirected });

impl Fetch {
    pub fn new() -> Self {
        Self { time: Stamp::new(REDIRECT, Cause::Fetch), room: 0, redirected: true }
    }

    /// The earliest that one more instruction could reach the queue.
    pub fn time(&self) -> Stamp {
        self.time
    }

    /// Ends the open group. The next reaches the queue at `time`.
    pub fn redirect(&mut self, time: Stamp) {
        *self = Self { time, room: 0, redirected: true };
    }
}

impl Pipeline {
    /// Brings an instruction into the queue, as though it lay `shift` bytes later.
    pub(super) fn fetch_next(&mut self, shift: u64, turn: &mut Turn) {
        if self.fetch.room == 0 {
            let offset = turn.address.wrapping_add(shift) % self.line_bytes;
            self.fetch.room =
                self.spec.width.fetch.min((self.line_bytes - offset).div_ceil(4) as usize);

            // The group waits until the queue has room for all of it.
            let left =
                self.sequencer.dispatched.back(self.spec.queues.instruction + 1 - self.fetch.room);
            self.fetch.time = self.fetch.time.max(left.because(Cause::Fetch) + 1);
        }
        if (std::mem::take(&mut self.fetch.redirected)
            || turn.address.is_multiple_of(self.line_bytes))
            && let Some(arrival) =
                turn.ask(Question::Fetch, self.fetch.time).delayed(self.fetch.time)
        {
            self.starve_until(self.fetch.time, turn);
            self.starve_until(arrival, turn);
            self.fetch.time = arrival;
        }
        turn.fetched = self.fetch.time;
        self.fetch.room -= 1;
        if self.fetch.room == 0 {
            self.fetch.time = self.fetch.time.because(Cause::Fetch) + 1;
        }
    }

    /// Charges the cycles in which nothing can complete because nothing reaches the queue before
    /// `arrival`.
    fn starve_until(&mut self, arrival: Stamp, turn: &mut Turn) {
        self.sequencer.account.charge(arrival + (QUEUE_TO_COMPLETION - 1), turn);
    }

    /// Fetches from elsewhere, to reach the queue at `arrival`. The gap is charged to the instruction
    /// that caused it, for the cause in that stamp.
    pub(super) fn redirect(&mut self, arrival: Stamp, turn: &mut Turn) {
        self.fetch.redirect(arrival);
        self.starve_until(arrival, turn);
    }

    /// Flushes everything younger than an instruction that has just completed.
    pub(super) fn refetch(&mut self, completed: Stamp, turn: &mut Turn) {
        self.redirect(completed.because(Cause::Serialization) + REDIRECT, turn);
    }
}
