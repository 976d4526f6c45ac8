//! Instruction fetch: one aligned block a cycle, well ahead of dispatch.

use super::{Pipeline, Question, Turn};
use crate::Cause;
use crate::timing::Stamp;
use crate::timing::pipelined::{State, Visitor};

/// Of an integer operation's 16 stages, fetch is the first, the instruction buffer the fourth,
/// dispatch the ninth and issue the eleventh.
pub const FETCH_TO_ISSUE: u64 = 10;
pub const BUFFER_TO_ISSUE: u64 = 7;
pub const DISPATCH_TO_ISSUE: u64 = 2;
pub const BUFFER_TO_DISPATCH: u64 = BUFFER_TO_ISSUE - DISPATCH_TO_ISSUE;
pub const ISSUE_TO_COMPLETION: u64 = 5;

#[derive(Clone)]
pub struct Fetch {
    /// The time of the latest block or, after a redirect, of the next.
    time: u64,
    /// The blocks fetched since the last pause. After a redirect there are none.
    burst: usize,
}

impl State for Fetch {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        let Self { time, burst } = self;
        visitor.cycle(time);
        burst.visit(visitor);
    }
}

impl Fetch {
    pub fn new() -> Self {
        Self { time: FETCH_TO_ISSUE, burst: 0 }
    }

    pub fn time(&self) -> u64 {
        self.time
    }

    pub fn redirect(&mut self, time: u64) {
        *self = Self { time: time.max(self.time), burst: 0 };
    }

    pub fn hold_until(&mut self, time: u64) {
        self.time = self.time.max(time);
    }
}

impl Pipeline {
    /// Fetches an instruction, as though it lay `shift` bytes later.
    pub(super) fn fetch_next(&mut self, shift: u64, turn: &mut Turn) {
        let (fetch, width) = (&mut self.fetch, &self.spec.width);
        let redirected = fetch.burst == 0;
        if redirected {
            fetch.burst = 1;
        } else if turn.address.wrapping_add(shift) & (4 * width.fetch - 1) == 0 {
            let pauses = fetch.burst == width.fetch_burst;
            fetch.time += 1 + u64::from(pauses);
            fetch.burst = if pauses { 1 } else { fetch.burst + 1 };
        }
        turn.fetched = Stamp::new(fetch.time, Cause::Fetch);
        if redirected || turn.address & (self.line_bytes - 1) == 0 {
            let delay = turn.ask(Question::Fetch, turn.fetched - FETCH_TO_ISSUE);
            turn.fetched = delay.delayed(turn.fetched).unwrap_or(turn.fetched);
            fetch.time = turn.fetched.cycle();
        }
    }

    /// Charges the cycles in which nothing can complete because nothing issues before `time`.
    pub(super) fn starve_until(&mut self, time: Stamp, turn: &mut Turn) {
        self.account.charge(time + (ISSUE_TO_COMPLETION - 1), turn);
    }

    /// Fetches from elsewhere. The gap is charged to the instruction that caused it.
    pub(super) fn redirect(&mut self, time: Stamp, turn: &mut Turn) {
        self.fetch.redirect(time.cycle());
        self.starve_until(time, turn);
    }
}
