//! The committed store queue, and the hazards between its stores and later loads.
//!
//! Stores write the cache in order. On a 7450 one that misses holds up all behind it, and those that
//! share a line merge meanwhile (AN2203 p37). On a 7400 it moves to the miss queue, and later stores
//! merge with it there (UM 3-46). A line that is wholly written in time is never read.

use crate::Cause;
use crate::cache::{Hierarchy, Payer, StoreMiss};
use crate::counts::{Sink, SiteId};
use crate::engine::{Action, Effect};
use crate::timing::{History, Stamp};

/// The youngest entry, which later stores may still join.
#[derive(Clone, Copy, Default)]
struct Tail {
    line: u64,
    /// When its miss, if it has one, sets out. In this queue nothing joins it from then on.
    at_head: u64,
    /// In the miss queue, when it has the bus, so that it is too late to do without the read.
    granted: u64,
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
    /// Whether a miss moves to the miss queue.
    parks_misses: bool,
    /// When the last of those that did has its line.
    parked_until: u64,
}

fn byte_mask(address: u64, size: u16, line: u64) -> u64 {
    let (offset, unit) = (address & (line - 1), line.div_ceil(64));
    let (first, end) = (offset / unit, (offset + u64::from(size)).min(line).div_ceil(unit));
    u64::MAX >> (64 - (end - first)) << first
}

impl StoreQueue {
    pub fn new(entries: usize, parks_misses: bool) -> Self {
        Self {
            drained: History::new(entries),
            tail: Tail::default(),
            miss: None,
            parks_misses,
            parked_until: 0,
        }
    }

    /// When everything in the queue will have left it.
    #[inline(always)]
    fn empty_at(&self) -> u64 {
        self.drained.latest().cycle()
    }

    /// When every store will have written the cache.
    pub fn all_made(&self) -> u64 {
        self.empty_at().max(self.parked_until)
    }

    /// Serves the tail's miss, if it has one. Nothing more joins it.
    #[inline(always)]
    pub fn close(&mut self, memory: &mut Hierarchy, sink: &mut impl Sink) {
        if let Some((miss, site)) = self.miss {
            self.serve(miss, memory, &mut Payer { site, sink });
        }
    }

    /// The same, if a load at `time` is about to look at the tail's line, or comes after its miss
    /// has had the bus.
    pub fn close_for(
        &mut self,
        address: u64,
        time: u64,
        memory: &mut Hierarchy,
        sink: &mut impl Sink,
    ) {
        let is_granted = self.parks_misses && time >= self.tail.granted;
        if self.miss.is_some() && (is_granted || memory.line_of(address) == self.tail.line) {
            self.close(memory, sink);
        }
    }

    fn is_overwritten(&self, memory: &Hierarchy) -> bool {
        self.tail.written == byte_mask(0, memory.spec.line as u16, memory.spec.line)
    }

    #[cold]
    #[inline(never)]
    fn serve(&mut self, miss: StoreMiss, memory: &mut Hierarchy, payer: &mut Payer<impl Sink>) {
        self.miss = None;
        let overwritten = self.is_overwritten(memory);
        if self.parks_misses {
            let arrival = memory.serve_queued(miss, overwritten, self.tail.at_head, payer);
            self.parked_until = self.parked_until.max(arrival);
            return;
        }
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
            && matches!(store.action, Action::Write)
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
        if self.parks_misses {
            return self.add_or_park(store, time, memory, payer);
        }
        let line = memory.line_of(store.address);
        let zeroes_line = matches!(store.action, Action::ZeroLine);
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
        self.tail = Tail { line, at_head, ..Tail::default() };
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

    /// The same where a store waits for nothing but an entry of the miss queue.
    fn add_or_park(
        &mut self,
        store: &Effect,
        time: u64,
        memory: &mut Hierarchy,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        let entered = time.max(self.drained.oldest().cycle());
        let mut at_head = entered.max(self.empty_at());
        let line = memory.line_of(store.address);
        let written = byte_mask(store.address, store.size, memory.spec.line);
        if at_head >= self.tail.granted {
            self.close(memory, payer.sink);
        }
        let zeroes_line = matches!(store.action, Action::ZeroLine);
        match memory.store(store.address, store.transient, zeroes_line, at_head, payer) {
            Ok(_) if line == self.tail.line => self.tail.written |= written,
            Ok(_) => {}
            Err(miss) => {
                self.close(memory, payer.sink);
                let granted;
                (at_head, granted) = memory.foresee_miss(at_head);
                self.tail = Tail { line, at_head, granted, written };
                self.miss = Some((miss, payer.site));
            }
        }
        if self.is_overwritten(memory) {
            self.close(memory, payer.sink);
        }
        self.drained.push(Stamp::new(at_head + 1, Cause::StoreQueue));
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
