//! Instruction fetch: one group a cycle, which ends at the end of a cache line.

use super::Turn;
use super::surroundings::Question;
use crate::Cause;
use crate::timing::pipelined::state;
use crate::timing::{Account, Stamp};

#[derive(Clone)]
pub struct Fetch {
    /// When the open group reaches the instruction queue or, if it is full, when the next can.
    time: Stamp,
    /// Instructions that the open group still has room for.
    room: usize,
    redirected: bool,
    line_bytes: u64,
    /// From an instruction's first cycle in the queue to its earliest completion.
    to_completion: u64,
}

state!(Fetch { time, room, redirected } constant { line_bytes, to_completion });

/// When the program's first instruction could reach the queue.
const START: Stamp = Stamp::new(3, Cause::Fetch);

impl Fetch {
    pub fn new(line_bytes: u64, to_completion: u64) -> Self {
        Self { time: START, room: 0, redirected: true, line_bytes, to_completion }
    }

    /// The earliest that one more instruction could reach the queue.
    pub fn time(&self) -> Stamp {
        self.time
    }

    pub fn needs_group(&self) -> bool {
        self.room == 0
    }

    /// Starts a group of up to `width` instructions at `address`, and returns its size.
    pub fn open_group(&mut self, address: u64, width: usize) -> usize {
        self.room = width.min((self.line_bytes - address % self.line_bytes).div_ceil(4) as usize);
        self.room
    }

    /// Holds the group back until the queue has room, at `time`.
    pub fn wait_until(&mut self, time: Stamp) {
        self.time = self.time.max(time.because(Cause::Fetch));
    }

    /// The same until its bytes have come from beyond the cache.
    pub fn wait_for_fill(&mut self, time: Stamp) {
        self.time = self.time.max(time);
    }

    pub fn starts_line(&self, address: u64) -> bool {
        address.is_multiple_of(self.line_bytes)
    }

    /// Brings the group's next instruction into the queue. Returns whether it missed the cache.
    pub fn deliver(&mut self, account: &mut Account, turn: &mut Turn) -> bool {
        let mut missed = false;
        if (std::mem::take(&mut self.redirected) || self.starts_line(turn.address))
            && let Some(arrival) = turn.ask(Question::Fetch, self.time).delayed(self.time)
        {
            self.starve(account, turn);
            (self.time, missed) = (arrival, arrival.cause() == Cause::InstructionMiss);
            self.starve(account, turn);
        }
        turn.fetched = self.time;
        self.room -= 1;
        if self.room == 0 {
            self.time = self.time.because(Cause::Fetch) + 1;
        }
        missed
    }

    /// Charges the cycles in which nothing can complete because nothing has reached the queue.
    fn starve(&self, account: &mut Account, turn: &mut Turn) {
        account.charge(self.time + (self.to_completion - 1), turn);
    }

    /// Ends the open group. The next reaches the queue at `time`.
    pub fn restart(&mut self, time: Stamp) {
        (self.time, self.room, self.redirected) = (time, 0, true);
    }

    /// The same, with the gap charged to the instruction that caused it, for the cause in `arrival`.
    pub fn redirect(&mut self, arrival: Stamp, account: &mut Account, turn: &mut Turn) {
        self.restart(arrival);
        self.starve(account, turn);
    }
}
