//! Instruction fetch: each cycle, as many as the queue had room for in the cycle before (UM 6-9).

use super::{Pipeline, Question, Turn};
use crate::Cause;
use crate::timing::Stamp;
use crate::timing::pipelined::state;

/// From the cycle that redirects fetch to the new instructions' first cycle in the queue (UM 6-23).
const REDIRECT: u64 = 2;

/// From an instruction's first cycle in the queue to its earliest completion.
pub const QUEUE_TO_COMPLETION: u64 = 1;

/// The instructions that an entry of the branch target instruction cache holds (UM 6-26).
const CACHED_TARGETS: usize = 2;

/// A line that misses reaches the queue in pieces of this many bytes, as they come (UM 3-45).
const FILL_BYTES: u64 = 8;

/// Where the next instructions come from, when it is not simply the instruction cache.
#[derive(Clone, Default)]
pub struct Supply {
    from_target_cache: bool,
    /// The cycles between the pieces of the line, or 0 if it is not being filled.
    fill_spacing: usize,
    next_piece: Stamp,
}

state!(Supply { from_target_cache, fill_spacing, next_piece });

impl Pipeline {
    /// Brings an instruction into the queue, as though it lay `shift` bytes later.
    pub(super) fn fetch_next(&mut self, shift: u64, turn: &mut Turn) {
        let Self { fetch, supply, sequencer, spec, .. } = self;
        if fetch.starts_line(turn.address) {
            supply.fill_spacing = 0;
        }
        let starts_piece = supply.fill_spacing > 0 && turn.address.is_multiple_of(FILL_BYTES);
        let mut width = spec.width.fetch;
        if std::mem::take(&mut supply.from_target_cache) {
            width = width.min(CACHED_TARGETS);
        }

        // An entry is seen to be vacant in the cycle after its dispatch, and filled in the next.
        let vacant = sequencer.dispatched.back(spec.queues.instruction) + 2;
        if fetch.needs_group() || starts_piece || vacant.cycle() > fetch.time().cycle() {
            fetch.open_group(turn.address.wrapping_add(shift), width);
            fetch.wait_until(vacant);
            if starts_piece {
                fetch.wait_for_fill(supply.next_piece);
            }
        }
        let missed = fetch.deliver(&mut sequencer.account, turn);
        if missed {
            supply.fill_spacing = turn.ask(Question::FillSpacing, turn.fetched).value() as usize;
        }
        if missed || starts_piece {
            supply.next_piece =
                turn.fetched.because(Cause::InstructionMiss) + supply.fill_spacing as u64;
        }
    }

    /// Fetches from elsewhere, as was decided in the cycle `decided`.
    pub(super) fn redirect(&mut self, decided: Stamp, turn: &mut Turn) {
        self.supply = Supply::default();
        self.fetch.redirect(decided + REDIRECT, &mut self.sequencer.account, turn);
    }

    /// The same from the branch target instruction cache, which leaves no bubble (UM 6-23).
    pub(super) fn redirect_to_cached(&mut self, decided: Stamp, turn: &mut Turn) {
        self.supply = Supply { from_target_cache: true, ..Supply::default() };
        self.fetch.redirect(decided + 1, &mut self.sequencer.account, turn);
    }
}
