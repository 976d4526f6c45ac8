//! The committed store queue, and the hazards between its stores and later loads.
//!
//! Stores write the cache in order, so one that misses holds up all behind it. While it does, those
//! behind it that share a line merge, and a line that is wholly written is never read (AN2203 p37).

use crate::Cause;
use crate::cache::{Hierarchy, Payer, StoreMiss};
use crate::counts::{Sink, SiteId};
use crate::engine::{Action, Effect};
use crate::timing::{History, Stamp};

/// The youngest entry, which later stores may still join.
#[derive(Clone, Copy, Default)]
struct Tail {
    line: u64,
    /// When it becomes the oldest entry. From then on nothing joins it.
    at_head: u64,
    /// One bit for each byte written, or for each few bytes of a line longer than 64.
    written: u64,
}

#[derive(Clone)]
pub struct StoreQueue {
    /// When each entry wrote the cache. The tail's is provisional while it has an unserved miss.
    drained: History,
    tail: Tail,
    /// The tail's miss, held back until it is known whether the line need be read.
    miss: Option<(StoreMiss, SiteId)>,
}

fn byte_mask(address: u64, size: u16, line: u64) -> u64 {
    let (offset, unit) = (address & (line - 1), line.div_ceil(64));
    let (first, end) = (offset / unit, (offset + u64::from(size)).min(line).div_ceil(unit));
    u64::MAX >> (64 - (end - first)) << first
}

impl StoreQueue {
    pub fn new(entries: usize) -> Self {
        Self { drained: History::new(entries), tail: Tail::default(), miss: None }
    }

    /// When everything in the queue will have written the cache.
    #[inline(always)]
    pub fn empty_at(&self) -> u64 {
        self.drained.latest().cycle()
    }

    /// Serves the tail's miss, if it has one. Nothing more joins it.
    #[inline(always)]
    pub fn close(&mut self, memory: &mut Hierarchy, sink: &mut impl Sink) {
        if let Some((miss, site)) = self.miss {
            self.serve(miss, memory, &mut Payer { site, sink });
        }
    }

    /// The same, if a load is about to look at the tail's line.
    pub fn close_for(&mut self, address: u64, memory: &mut Hierarchy, sink: &mut impl Sink) {
        if self.miss.is_some() && memory.line_of(address) == self.tail.line {
            self.close(memory, sink);
        }
    }

    #[inline(never)]
    fn serve(&mut self, miss: StoreMiss, memory: &mut Hierarchy, payer: &mut Payer<impl Sink>) {
        self.miss = None;
        let overwritten =
            self.tail.written == byte_mask(0, memory.spec.line as u16, memory.spec.line);
        let written = memory.serve(miss, overwritten, self.tail.at_head, payer);
        self.drained.replace_latest(Stamp::new(written, Cause::StoreQueue));
    }

    #[inline(always)]
    pub fn has_unserved_miss(&self) -> bool {
        self.miss.is_some()
    }

    /// Adds an ordinary store if the queue is empty and its line is present, or returns false.
    #[inline(always)]
    pub fn add_quickly(
        &mut self,
        store: &Effect,
        time: u64,
        memory: &mut Hierarchy,
        payer: &mut Payer<impl Sink>,
    ) -> bool {
        let added = self.miss.is_none()
            && self.empty_at() <= time
            && store.action == Action::Write
            && memory.stores_quickly(store.address, time, payer);
        if added {
            self.drained.push(Stamp::new(time + 1, Cause::StoreQueue));
        }
        added
    }

    /// Adds a store to one line at `time`, and returns when it got its entry.
    pub fn add(
        &mut self,
        store: &Effect,
        time: u64,
        memory: &mut Hierarchy,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        let line = memory.line_of(store.address);
        let zeroes_line = store.action == Action::ZeroLine;
        let joins = line == self.tail.line && time < self.tail.at_head;
        if !joins {
            self.close(memory, payer.sink);
        }
        let found = memory.store(store.address, store.transient, zeroes_line, time, payer);
        if joins && found.is_ok() {
            self.tail.written |= byte_mask(store.address, store.size, memory.spec.line);
            return time;
        }
        self.close(memory, payer.sink);

        let entered = time.max(self.drained.oldest().cycle());
        let at_head = entered.max(self.empty_at());
        self.tail = Tail { line, at_head, written: 0 };
        self.drained.push(Stamp::new(at_head.max(found.unwrap_or(0)) + 1, Cause::StoreQueue));
        if let Err(miss) = found {
            self.tail.written = byte_mask(store.address, store.size, memory.spec.line);
            self.miss = Some((miss, payer.site));
            if at_head == entered || zeroes_line {
                self.close(memory, payer.sink);
            }
        }
        entered
    }

    /// Gives an entry to an operation that is not a store. `operate` is told when it reaches the
    /// head, and says when it leaves.
    pub fn add_operation(&mut self, time: u64, operate: impl FnOnce(u64) -> u64) -> u64 {
        let entered = time.max(self.drained.oldest().cycle());
        let left = operate(entered.max(self.empty_at()));
        self.drained.push(Stamp::new(left, Cause::StoreQueue));
        self.tail = Tail::default();
        entered
    }
}
