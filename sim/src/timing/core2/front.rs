//! Fetch, predecode, the loop buffer and the decoders.

use super::uop::LengthStall;
use super::{Block, FETCH_TO_ISSUE, Operation, Pipeline, Question, Turn};
use crate::Cause;
use crate::timing::Stamp;
use crate::timing::pipelined::{Outline, state};

/// The aligned block that is fetched and predecoded in a cycle.
pub const BLOCK_BYTES: u64 = 16;

/// The loop buffer holds so many such blocks, and replays two in a cycle.
const LOOP_BLOCKS: u64 = 4;

/// The first decoder takes an instruction of up to so many fused micro-ops, and microcode gives as
/// many in a cycle. The other decoders take only one.
const COMPLEX_UOPS: u8 = 4;

/// The cycles by which fetch can lead the predecoder, and the decoders can lead renaming.
const FETCH_LEAD: u64 = 1;
const DECODE_LEAD: u64 = 2;

/// A stage that takes several things in a cycle.
#[derive(Clone, Copy, Default)]
pub struct Stage {
    pub time: Stamp,
    /// How many it has taken in that cycle.
    pub taken: usize,
}

state!(Stage { time, taken });

impl Stage {
    pub fn at(time: Stamp) -> Self {
        Self { time, taken: 0 }
    }

    #[inline(always)]
    pub fn next_cycle(&mut self, cause: Cause) {
        *self = Self::at(self.time.because(cause) + 1);
    }

    #[inline(always)]
    pub fn wait_until(&mut self, time: Stamp) {
        if time.cycle() > self.time.cycle() {
            *self = Self::at(time);
        }
    }
}

/// A short loop that has just repeated.
#[derive(Clone, Copy, Default)]
struct Loop {
    /// The address after its branch, or 0 if there is no such loop.
    end: usize,
    /// The instructions since it repeated.
    length: usize,
    is_replayed: bool,
}

state!(Loop { end, length, is_replayed });

#[derive(Clone)]
pub struct Front {
    /// The time of the latest block or, after a redirect, of the next.
    fetch: Stamp,
    is_redirected: bool,
    predecode: Stage,
    pub decode: Stage,
    short_loop: Loop,
}

state!(Front { fetch, is_redirected, predecode, decode, short_loop });

impl Front {
    /// An empty front end, whose first instruction can issue at `time`.
    pub fn restarted(time: Stamp) -> Self {
        Self {
            fetch: time,
            is_redirected: true,
            predecode: Stage::at(time),
            decode: Stage::at(time),
            short_loop: Loop::default(),
        }
    }

    /// Holds each stage back to what the queue after it can take.
    #[inline(always)]
    pub fn back_up(&mut self, renamed: Stamp, queue_lead: u64) {
        self.decode.wait_until(renamed.because(Cause::Fetch) - DECODE_LEAD);
        self.predecode.wait_until(self.decode.time.because(Cause::Fetch) - queue_lead);
        self.fetch = self.fetch.max(self.predecode.time.because(Cause::Fetch) - FETCH_LEAD);
    }
}

impl Operation {
    /// Whether it lies wholly in the block in which the instruction before it ended.
    #[inline(always)]
    pub fn continues_block(&self, address: u64) -> bool {
        continues_block(address, self.length)
    }
}

/// Whether the `length` bytes at `address` lie in the same fetch block as the byte before them.
pub fn continues_block(address: u64, length: u8) -> bool {
    address.wrapping_sub(1) % BLOCK_BYTES + u64::from(length) < BLOCK_BYTES
}

impl Pipeline {
    /// Fetches and predecodes an instruction, as though it lay `shift` bytes later.
    #[inline(always)]
    pub(super) fn predecode(&mut self, operation: &Operation, shift: u64, turn: &mut Turn) {
        self.front.back_up(self.renamer.stage.time, self.queue_lead);
        let (front, address) = (&mut self.front, turn.address.wrapping_add(shift));
        let (is_redirected, length) = (front.is_redirected, u64::from(operation.length));
        front.is_redirected = false;
        if front.short_loop.is_replayed {
            let pair = 2 * BLOCK_BYTES;
            if is_redirected || address.wrapping_sub(1) % pair + length >= pair {
                front.predecode.next_cycle(Cause::Fetch);
            }
            turn.fetched = front.predecode.time;
            return;
        }

        if is_redirected || !operation.continues_block(address) {
            // An instruction that crosses a boundary belongs to the later block.
            let is_new = !is_redirected || address % BLOCK_BYTES + length > BLOCK_BYTES;
            front.fetch = front.fetch.because(Cause::Fetch) + is_new.into();
            if front.predecode.taken > 0 {
                front.predecode.next_cycle(Cause::Fetch);
            }
            front.predecode.wait_until(front.fetch);
        } else if front.predecode.taken >= self.spec.width.predecode {
            front.predecode.next_cycle(Cause::Decode);
        }
        if is_redirected || operation.starts_line {
            front.fetch_line(operation.offset, turn);
        }
        if operation.crosses_line {
            front.fetch_line(operation.offset + u16::from(operation.length) - 1, turn);
        }
        let stalls = match operation.description.length_stall {
            LengthStall::Never => false,
            LengthStall::Always => true,
            LengthStall::IfBlockStartsAt(offset) => {
                address.wrapping_add(offset.into()).is_multiple_of(BLOCK_BYTES)
            }
        };
        if stalls {
            let penalty = self.spec.timing.length_prefix.into();
            front.predecode.time = front.predecode.time.because(Cause::Decode) + penalty;
        }
        front.predecode.taken += 1;
        turn.fetched = front.predecode.time;
    }

    /// Returns when an instruction of so many fused micro-ops begins to leave the decoders.
    #[inline(always)]
    pub(super) fn decode(&mut self, slots: u8, fetched: Stamp) -> Stamp {
        let (decode, width) = (&mut self.front.decode, self.spec.width.decode);
        if decode.taken >= width {
            decode.next_cycle(Cause::Throughput);
        } else if slots > 1 && decode.taken > 0 {
            decode.next_cycle(Cause::Decode);
        }
        decode.wait_until(fetched);
        decode.taken += 1;
        let first = decode.time;
        if slots > COMPLEX_UOPS {
            let time = first.because(Cause::Decode) + slots.div_ceil(COMPLEX_UOPS).into();
            *decode = Stage::at(time);
        }
        first
    }

    /// Follows the end of a block that was predicted rightly, though its target may have had to wait
    /// for the decoders.
    #[inline(always)]
    pub(super) fn leave_block(
        &mut self,
        block: &Block,
        outline: Outline,
        decoded: bool,
        turn: &mut Turn,
    ) {
        self.watch_for_loop(block, outline);
        if outline.taken {
            let front = &mut self.front;
            front.is_redirected = true;
            front.decode.next_cycle(Cause::Fetch);
            if !front.short_loop.is_replayed {
                front.fetch = front.fetch.because(Cause::Fetch) + self.spec.timing.taken.into();
                if decoded {
                    front.fetch = front.decode.time + (self.spec.timing.decoded_target - 1).into();
                }
                let time = front.fetch;
                self.starve_until(time, turn);
            }
        }
    }

    /// A loop is replayed from its third pass, if its second fitted the instruction queue.
    #[inline(always)]
    fn watch_for_loop(&mut self, block: &Block, outline: Outline) {
        let (known, end) = (&mut self.front.short_loop, block.end as usize);
        if known.end != 0 {
            known.length += outline.retired;
            let goes_to = if outline.taken { block.jump_target } else { Some(block.end) };
            let stays = goes_to.is_some_and(|address| {
                (1..=LOOP_BLOCKS * BLOCK_BYTES).contains(&(known.end as u64).wrapping_sub(address))
            });
            if !stays || known.length > self.spec.queues.instructions {
                *known = Loop::default();
            }
        }
        if let Some(top) = block.jump_target.filter(|&top| outline.taken && top < block.end) {
            let [first, last] =
                [top, block.end - 1].map(|at| at.wrapping_add(outline.fetch_shift) / BLOCK_BYTES);
            let fits = last.wrapping_sub(first) < LOOP_BLOCKS;
            *known = Loop {
                end: if fits { end } else { 0 },
                length: 0,
                is_replayed: fits && known.end == end,
            };
        }
    }
}

impl Front {
    #[inline(always)]
    fn fetch_line(&mut self, offset: u16, turn: &mut Turn) {
        let delay = turn.ask(Question::Fetch { offset }, self.fetch - FETCH_TO_ISSUE);
        if let Some(time) = delay.delayed(self.fetch) {
            self.fetch = time;
            self.predecode.wait_until(time);
        }
    }
}
