//! Instruction fetch: one group a cycle, which ends at the end of a cache line.

use super::{Pipeline, Turn};
use crate::Cause;
use crate::cache::Payer;
use crate::counts::Sink;
use crate::timing::Stamp;

/// From the cycle that redirects fetch to the new instructions' first cycle in the queue, through
/// the two fetch stages (AN2203 p20).
pub const REDIRECT: u64 = 3;

/// From an instruction's first cycle in the queue to its earliest completion.
const QUEUE_TO_COMPLETION: u64 = 3;

#[derive(Clone)]
pub struct Fetch {
    /// When the open group reaches the instruction queue.
    time: Stamp,
    /// When the next group can.
    next: Stamp,
    /// Instructions that the open group still has room for.
    room: usize,
    line: u64,
}

impl Fetch {
    pub fn new() -> Self {
        let first = Stamp::new(REDIRECT, Cause::Fetch);
        Self { time: first, next: first, room: 0, line: u64::MAX }
    }

    /// The earliest that one more instruction could reach the queue.
    pub fn time(&self) -> Stamp {
        if self.room == 0 { self.next } else { self.time }
    }

    /// Ends the open group. The next reaches the queue at `time`.
    #[inline(always)]
    pub fn redirect(&mut self, time: Stamp) {
        (self.next, self.room) = (time, 0);
    }

    /// Makes the next group look at the cache, even if it is in the same line.
    pub fn forget_line(&mut self) {
        self.line = u64::MAX;
    }
}

impl Pipeline {
    /// Brings the instruction at `address` into the queue, as though it lay `shift` bytes later.
    #[inline(always)]
    pub(super) fn fetch_next<'a, S: Sink>(
        &mut self,
        address: u64,
        shift: u64,
        mut payer: Payer<'a, S>,
    ) -> Turn<'a, S> {
        if self.fetch.room == 0 {
            self.open_group(address, shift, &mut payer);
        }
        self.fetch.room -= 1;
        Turn { address, fetched: self.fetch.time, payer }
    }

    #[inline(always)]
    fn open_group(&mut self, address: u64, shift: u64, payer: &mut Payer<impl Sink>) {
        let line_bytes = self.memory.line;
        let left_in_line = line_bytes - (address.wrapping_add(shift) & (line_bytes - 1));
        let size = self.spec.width.fetch.min(left_in_line.div_ceil(4) as usize);

        // The group waits until the queue has room for all of it.
        let must_have_left = self.spec.queues.instruction + 1 - size;
        let room = self.sequencer.dispatched.back(must_have_left).because(Cause::Fetch) + 1;
        let mut time = self.fetch.next.max(room);

        let line = address & !(line_bytes - 1);
        if std::mem::replace(&mut self.fetch.line, line) != line
            && let Some((delay, cause)) = self.memory.fetch(address, time.cycle(), payer)
        {
            self.sequencer.account.charge(time + (QUEUE_TO_COMPLETION - 1), payer);
            time = time.because(cause) + delay;
            self.sequencer.account.charge(time + (QUEUE_TO_COMPLETION - 1), payer);
        }
        self.fetch = Fetch { time, next: time.because(Cause::Fetch) + 1, room: size, line };
    }

    /// Flushes everything younger in cycle `flushed`, and charges the refill of the pipeline to the
    /// instruction that caused it, for the cause in that stamp.
    #[inline(always)]
    pub(super) fn refetch(&mut self, flushed: Stamp, payer: &mut Payer<impl Sink>) {
        self.fetch.redirect(flushed + REDIRECT);
        self.sequencer.account.charge(flushed + (REDIRECT + QUEUE_TO_COMPLETION - 1), payer);
    }
}
