//! The loads and stores that missed the L2 cache.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use porbeagle_sim::{Cause, Event};

use super::{Profile, Scope};
use crate::isa::Access;

/// Each later instruction has less than this part of all misses.
const INSTRUCTIONS_EXAMINED: usize = 256;

/// A miss that queues for the bus can take this many times the latency of memory.
const QUEUED_LATENCIES: u64 = 4;

/// One instruction's misses.
pub struct Misses {
    pub address: u64,
    pub is_store: bool,
    pub count: u64,
    /// The lines that it may have waited for: its misses, or all that it had read from memory where
    /// the hardware prefetches for it.
    pub lines: u64,
    /// The step in bytes from its previous access, if most misses had the same one.
    pub stride: Option<i64>,
    /// The cycles of waiting for memory that the pipeline did not hide. Absent if not timed.
    pub stall: Option<u64>,
    /// The innermost loop around it.
    pub within: Option<RangeInclusive<u64>>,
}

impl Profile {
    /// The instructions that missed most, in that order. One that waits for prefetched lines has few
    /// misses, so it ranks by the fewest that could have caused its stall.
    pub fn l2_misses(&self, scope: Scope) -> Vec<Misses> {
        let parts = Vec::from_iter(self.miss_patterns.iter().filter(|it| scope.covers(it.marked)));
        let instructions = parts.chunk_by(|a, b| a.address == b.address).filter_map(|halves| {
            let count = halves.iter().map(|half| half.misses).sum::<u64>();
            Some((count, halves.iter().max_by_key(|half| half.misses)?))
        });
        let mut instructions = Vec::from_iter(instructions);
        instructions.sort_by_cached_key(|&(count, pattern)| {
            let stall = self.causes_in(pattern.address..=pattern.address, scope)[Cause::L2Miss];
            Reverse(count.max(stall / (QUEUED_LATENCIES * self.machine.memory_latency)))
        });
        instructions.truncate(INSTRUCTIONS_EXAMINED);

        let is_prefetched = self.machine.streamed_stride > 0;
        let spans = self.loop_spans(scope);
        let mut all = Vec::from_iter(instructions.into_iter().map(|(count, pattern)| {
            let address = pattern.address;
            let causes = self.causes_in(address..=address, scope);
            let stall = causes[Cause::L2Miss] + causes[Cause::StoreQueue];
            let read = self.count_in(address..=address, scope, Event::BusReadBytes)
                / self.machine.line_bytes;
            Misses {
                address,
                is_store: matches!(
                    self.access(address),
                    Some(Access::Store | Access::Overwrite | Access::Block)
                ),
                count,
                lines: if is_prefetched { read.max(count) } else { count },
                // The addresses of a copy alternate between its two blocks.
                stride: pattern.stride.filter(|_| self.access(address) != Some(Access::Block)),
                stall: self.models(Event::Cycles).then_some(stall),
                within: self.innermost_loop(&spans, address).map(|span| span.body()),
            }
        }));
        self.share_stalls(&mut all, scope, true);
        if is_prefetched {
            self.share_stalls(&mut all, scope, false);
        }
        all
    }

    /// A store that misses does not wait, but a later one finds the queue full. So the stores of a
    /// loop that miss share the queue stalls of its others, up to the memory latency for each line.
    /// Likewise a load can wait for a line that another load had the hardware prefetch.
    fn share_stalls(&self, all: &mut [Misses], scope: Scope, of_stores: bool) {
        let cause = if of_stores { Cause::StoreQueue } else { Cause::L2Miss };
        let stalled = |range| self.causes_in(range, scope)[cause];
        let missing = Vec::from_iter(all.iter().map(|misses| misses.address));
        let mut loops = BTreeMap::<_, Vec<&mut Misses>>::new();
        for misses in all.iter_mut().filter(|misses| misses.is_store == of_stores) {
            if let Some(body) = misses.within.clone() {
                loops.entry(body.into_inner()).or_default().push(misses);
            }
        }
        let mut loops = Vec::from_iter(loops);
        loops.sort_by_key(|((start, end), _)| end - start);
        // An outer loop may not take what an inner one has.
        let mut taken = Vec::<(u64, u64)>::new();
        for ((start, end), sharers) in loops {
            let inside = |address: &u64| (start..=end).contains(address);
            let own = missing.iter().filter(|it| inside(it)).map(|&it| stalled(it..=it));
            let inner = taken.iter().filter(|(it, _)| inside(it)).map(|(_, cycles)| *cycles);
            let spare = stalled(start..=end).saturating_sub(own.chain(inner).sum());
            let lines = sharers.iter().map(|misses| misses.lines).sum::<u64>();
            let each = (spare / lines.max(1)).min(self.machine.memory_latency);
            for misses in sharers {
                misses.stall = misses.stall.map(|stall| stall + each * misses.lines);
            }
            taken.push((start, spare));
        }
    }
}
