//! Instruction fetch: one group a cycle, which ends at the end of a cache line.

use super::{Pipeline, Turn};
use crate::Cause;
use crate::timing::Stamp;

/// From the cycle that redirects fetch to the new instructions' first cycle in the queue, through
/// the two fetch stages (AN2203 p20).
pub const REDIRECT: u64 = 3;

/// From an instruction's first cycle in the queue to its earliest completion.
pub const QUEUE_TO_COMPLETION: u64 = 3;

impl Pipeline {
    /// Brings an instruction into the queue, as though it lay `shift` bytes later.
    pub(super) fn fetch_next(&mut self, shift: u64, turn: &mut Turn) {
        if self.fetch.needs_group() {
            // The group waits until the queue has room for all of it.
            let size =
                self.fetch.open_group(turn.address.wrapping_add(shift), self.spec.width.fetch);
            let left = self.sequencer.dispatched.back(self.spec.queues.instruction + 1 - size);
            self.fetch.wait_until(left + 1);
        }
        self.fetch.deliver(&mut self.sequencer.account, turn);
    }

    /// Fetches from elsewhere, to reach the queue at `arrival`.
    pub(super) fn redirect(&mut self, arrival: Stamp, turn: &mut Turn) {
        self.fetch.redirect(arrival, &mut self.sequencer.account, turn);
    }

    /// Flushes everything younger than an instruction that has just completed.
    pub(super) fn refetch(&mut self, completed: Stamp, turn: &mut Turn) {
        self.redirect(completed.because(Cause::Serialization) + REDIRECT, turn);
    }
}
