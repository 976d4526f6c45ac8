//! The memory system: TLBs, caches, miss queues and the bus. It knows no instruction set.
//!
//! Tags change in program order, and each line remembers when it arrives. A second access to a
//! missing line therefore waits, and a prefetch can be late.

mod bus;
mod outer;
mod pages;
mod streams;
mod tags;

use porbeagle_isa::bus::{Hint, Maintenance};

use bus::Arrival;
use outer::{Lookup, Outer};
use pages::Pages;
use streams::Streams;
use tags::Slot;
pub use tags::Tags;

use crate::counts::{Sink, SiteId};
use crate::machine::spec::{Replacement, Spec};
use crate::memory::PAGE_SIZE;
use crate::{Cause, Event};

/// The instruction that is charged with whatever an access causes.
pub struct Payer<'a, S> {
    pub site: SiteId,
    pub sink: &'a mut S,
}

impl<S: Sink> Payer<'_, S> {
    #[inline]
    pub fn count(&mut self, event: Event, amount: u64) {
        self.sink.count(self.site, event, amount);
    }
}

/// Where a line came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    #[default]
    L2,
    Memory,
}

impl Level {
    pub fn cause(self) -> Cause {
        match self {
            Self::L2 => Cause::L1dMiss,
            Self::Memory => Cause::L2Miss,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Line {
    /// When a load could first use all of it.
    arrival: u64,
    source: Level,
    dirty: bool,
}

/// What a load found in the L1 cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    Hit,
    /// The line is on its way, for an earlier access.
    Pending {
        arrival: u64,
        source: Level,
        for_store: bool,
    },
    /// The miss got its place in the queue at `accepted`.
    Miss {
        accepted: u64,
        data: u64,
        source: Level,
    },
}

/// A store whose line is absent. Its tags are in place, but nothing has been asked of the bus.
#[derive(Clone, Copy)]
pub struct StoreMiss {
    address: u64,
    lookup: Lookup,
}

#[derive(Clone)]
pub struct Hierarchy {
    pub line: u64,
    /// From a load that hits to the use of its data.
    pub hit_latency: u64,
    l1i: Tags,
    fetch_miss_latency: u64,
    l1d: Tags,
    lines: Vec<Line>,
    /// When each entry of the load miss queue is free.
    load_misses: Vec<u64>,
    instruction_tlb: Tags,
    data_tlb: Tags,
    walk_latency: u64,
    pages: Pages,
    /// Frames below this have had a TLB miss before.
    frames_seen: u64,
    streams: Streams,
    stream_repeat: u64,
    outer: Outer,
}

impl Hierarchy {
    pub fn new(spec: &Spec) -> Self {
        let Spec { l1i, l1d, tlb, .. } = spec;
        let new_tlb = || Tags::new(tlb.entries, tlb.ways, PAGE_SIZE, Replacement::Lru);
        let data_tags = Tags::new(l1d.size / l1d.line, l1d.ways, l1d.line, l1d.replacement);
        Self {
            line: l1d.line,
            hit_latency: l1d.latency,
            l1i: Tags::new(l1i.size / l1d.line, l1i.ways, l1d.line, l1i.replacement),
            fetch_miss_latency: l1i.miss_latency,
            lines: vec![Line::default(); data_tags.slots()],
            l1d: data_tags,
            load_misses: vec![0; l1d.load_misses],
            instruction_tlb: new_tlb(),
            data_tlb: new_tlb(),
            walk_latency: tlb.walk_latency,
            pages: Pages::default(),
            frames_seen: 0,
            streams: Streams::default(),
            stream_repeat: l1d.stream_repeat,
            outer: Outer::new(spec),
        }
    }

    /// Fetches the line of instructions at `address`. Returns the delay and its cause, if any.
    #[inline(always)]
    pub fn fetch(
        &mut self,
        address: u64,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> Option<(u64, Cause)> {
        let translated = self.instruction_tlb.access_or_insert(address);
        let present = self.l1i.access_or_insert(address);
        (!translated || !present)
            .then(|| self.fetch_slowly(address, now, translated, present, payer))
    }

    #[cold]
    fn fetch_slowly(
        &mut self,
        address: u64,
        now: u64,
        translated: bool,
        present: bool,
        payer: &mut Payer<impl Sink>,
    ) -> (u64, Cause) {
        let asked = if translated { now } else { self.walk(address, now, payer) };
        if present {
            return (asked - now, Cause::TlbMiss);
        }
        payer.count(Event::L1iMisses, 1);
        let lookup = self.outer.look_up(self.pages.physical(address), false);
        payer.count(Event::L2Misses, lookup.missed.into());
        let (arrival, _) = self.outer.send(lookup, asked, payer);
        (
            arrival.critical - self.outer.latency + self.fetch_miss_latency - now,
            Cause::InstructionMiss,
        )
    }

    /// Returns when a data address is translated: `now`, unless it misses the TLB.
    #[inline(always)]
    pub fn translate(&mut self, address: u64, now: u64, payer: &mut Payer<impl Sink>) -> u64 {
        if self.streams.is_running() {
            self.run_streams(now, payer.sink);
        }
        self.translate_alone(address, now, payer)
    }

    #[inline(always)]
    fn translate_alone(&mut self, address: u64, now: u64, payer: &mut Payer<impl Sink>) -> u64 {
        let translated = self.data_tlb.access_or_insert(address);
        if translated { now } else { self.walk(address, now, payer) }
    }

    /// The hardware reads the page table through the data cache. On a page's first use the kernel
    /// has only just written its entry, so that read hits.
    #[cold]
    fn walk(&mut self, address: u64, now: u64, payer: &mut Payer<impl Sink>) -> u64 {
        let (frame, entry) = (self.pages.frame(address), Pages::entry(address));
        let first_use = frame >= self.frames_seen;
        self.frames_seen = self.frames_seen.max(frame + 1);
        if first_use || self.l1d.access(entry).is_some() {
            return now + self.walk_latency;
        }
        let (slot, lookup) = self.allocate(entry, false);
        self.fill(slot, lookup, now, payer).0.critical - self.hit_latency + self.walk_latency
    }

    /// Gives an absent line its tags, in this cache and the next.
    fn allocate(&mut self, address: u64, transient: bool) -> (Slot, Lookup) {
        let (slot, evicted) = self.l1d.insert(address);
        let dirty = evicted.filter(|_| self.lines[slot].dirty);
        let to_memory =
            dirty.is_some_and(|evicted| !self.outer.absorb(self.pages.physical(evicted)));
        self.lines[slot] = Line::default();
        let mut lookup = self.outer.look_up(self.pages.physical(address), transient);
        lookup.write_backs += u64::from(to_memory);
        if transient {
            self.l1d.demote(slot);
        }
        (slot, lookup)
    }

    fn fill(
        &mut self,
        slot: Slot,
        lookup: Lookup,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> (Arrival, Level) {
        let (arrival, source) = self.outer.send(lookup, now, payer);
        (self.lines[slot].arrival, self.lines[slot].source) = (arrival.whole, source);
        (arrival, source)
    }

    /// Fills a line through the load miss queue, waiting for an entry if need be.
    fn fill_for_load(
        &mut self,
        slot: Slot,
        lookup: Lookup,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> Found {
        let entry = self.oldest_load_miss();
        let accepted = now.max(self.load_misses[entry]);
        let (arrival, source) = self.fill(slot, lookup, accepted, payer);
        self.load_misses[entry] = arrival.whole;
        Found::Miss { accepted, data: arrival.critical, source }
    }

    fn oldest_load_miss(&self) -> usize {
        (0..self.load_misses.len()).min_by_key(|&entry| self.load_misses[entry]).unwrap_or(0)
    }

    #[inline(always)]
    fn hit(&mut self, address: u64, transient: bool) -> Option<&mut Line> {
        let slot = self.l1d.access(address)?;
        if transient {
            self.l1d.demote(slot);
        }
        Some(&mut self.lines[slot])
    }

    #[inline(never)]
    fn demand_miss(
        &mut self,
        address: u64,
        transient: bool,
        payer: &mut Payer<impl Sink>,
    ) -> (Slot, Lookup) {
        let (slot, lookup) = self.allocate(address, transient);
        payer.count(Event::L1dMisses, 1);
        payer.count(Event::L2Misses, lookup.missed.into());
        payer.sink.accessed(payer.site, address, lookup.missed);
        (slot, lookup)
    }

    /// A load from one line, translated and starting at `now`.
    #[inline(always)]
    pub fn load(
        &mut self,
        address: u64,
        transient: bool,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> Found {
        let usable = now + self.hit_latency;
        let Some(&mut Line { arrival, source, dirty }) = self.hit(address, transient) else {
            let (slot, lookup) = self.demand_miss(address, transient, payer);
            return self.fill_for_load(slot, lookup, now, payer);
        };
        payer.sink.accessed(payer.site, address, false);
        if arrival <= usable {
            Found::Hit
        } else {
            Found::Pending { arrival, source, for_store: dirty }
        }
    }

    /// A store to one line. Returns when the line is, or was, there to be written.
    #[inline(always)]
    pub fn store(
        &mut self,
        address: u64,
        transient: bool,
        payer: &mut Payer<impl Sink>,
    ) -> Result<u64, StoreMiss> {
        let Some(line) = self.hit(address, transient) else {
            let (slot, lookup) = self.demand_miss(address, transient, payer);
            self.lines[slot].dirty = true;
            return Err(StoreMiss { address, lookup });
        };
        line.dirty = true;
        payer.sink.accessed(payer.site, address, false);
        Ok(line.arrival)
    }

    /// The same for an instruction that overwrites the whole line. That is not a demand miss.
    pub fn zero(&mut self, address: u64) -> Result<u64, StoreMiss> {
        if let Some(line) = self.hit(address, false) {
            line.dirty = true;
            return Ok(line.arrival);
        }
        let (slot, lookup) = self.allocate(address, false);
        self.lines[slot].dirty = true;
        Err(StoreMiss { address, lookup })
    }

    /// Serves a store miss from `now`, and returns when the store can be written. A line that is
    /// `overwritten` is claimed, not read.
    pub fn serve(
        &mut self,
        miss: StoreMiss,
        overwritten: bool,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        let (arrival, source) = if overwritten {
            let source = if miss.lookup.missed { Level::Memory } else { Level::L2 };
            (self.outer.claim(miss.lookup, now, payer), source)
        } else {
            let (arrival, source) = self.outer.send(miss.lookup, now, payer);
            (arrival.whole, source)
        };
        if let Some(slot) = self.l1d.find(miss.address) {
            (self.lines[slot].arrival, self.lines[slot].source) = (arrival, source);
        }
        arrival
    }

    /// Starts to fill a line that is absent. Returns when the request was accepted.
    fn touch(
        &mut self,
        address: u64,
        transient: bool,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        let now = self.translate_alone(address, now, payer);
        if self.l1d.access(address).is_some() {
            return now;
        }
        let (slot, lookup) = self.allocate(address, transient);
        match self.fill_for_load(slot, lookup, now, payer) {
            Found::Miss { accepted, .. } => accepted,
            _ => now,
        }
    }

    /// Acts on a prefetch hint. Returns when the load/store unit is rid of it.
    pub fn hint(
        &mut self,
        address: u64,
        hint: Hint,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        self.run_streams(now, payer.sink);
        match hint {
            Hint::Touch | Hint::TouchOnward { .. } => {
                return self.touch(address, false, now, payer);
            }
            Hint::StartStream(shape) => {
                self.streams.start(address, shape, payer.site, now + self.stream_repeat)
            }
            Hint::StopStream(id) => self.streams.stop(id),
        }
        now
    }

    /// Makes the touches that the streams would have made by `now`. They wait for a free entry of
    /// the load miss queue.
    #[inline(never)]
    fn run_streams(&mut self, now: u64, sink: &mut impl Sink) {
        loop {
            let due = self.streams.due.max(self.load_misses[self.oldest_load_miss()]);
            let Some((touch, site)) = (due <= now).then(|| self.streams.next(self.line)).flatten()
            else {
                return;
            };
            let accepted =
                self.touch(touch.address, touch.transient, due, &mut Payer { site, sink });
            self.streams.due = accepted + self.stream_repeat;
        }
    }

    /// Returns when a maintenance operation, begun at `now`, has left the processor.
    pub fn maintain(
        &mut self,
        address: u64,
        operation: Maintenance,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        if operation == Maintenance::InvalidateCode {
            if let Some(slot) = self.l1i.find(address) {
                self.l1i.remove(slot);
            }
            return self.outer.bus.broadcast(now);
        }
        let (keep, slot) = (operation == Maintenance::Clean, self.l1d.find(address));
        let dirty = slot.is_some_and(|slot| std::mem::take(&mut self.lines[slot].dirty));
        if let Some(slot) = slot.filter(|_| !keep) {
            self.l1d.remove(slot);
        }
        self.outer.clean(self.pages.physical(address), dirty, keep, now, payer)
    }

    /// The lines that `size` bytes at `address` touch, each as the first of those bytes within it.
    #[inline(always)]
    pub fn lines_of(&self, address: u64, size: u16) -> impl Iterator<Item = u64> + use<> {
        let line = self.line;
        std::iter::successors(Some(address), move |at| {
            let next = (at | (line - 1)).wrapping_add(1);
            (next.wrapping_sub(address) < size.into()).then_some(next)
        })
    }
}
