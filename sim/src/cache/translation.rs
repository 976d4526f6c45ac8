//! Address translation as a cost: TLBs, the ERATs or the load TLB in front of them, and the walk of
//! the page table.

use super::outer::Purpose;
use super::pages::in_space;
use super::{Hierarchy, Payer, Tags};
use crate::Event;
use crate::counts::{Detail, Sink};
use crate::machine::spec::{Replacement, Spec};
use crate::memory::PAGE_SIZE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Instruction,
    Data,
}

#[derive(Clone)]
pub struct Translation {
    /// For each side, its ERAT if the processor has them, or else its TLB.
    first: [Tags; 2],
    /// The TLB that the ERATs share, and the cost of a hit in it.
    shared: Option<(Tags, u64)>,
    /// The TLB that loads try before the data side's, and the cost of a miss in it.
    for_loads: Option<(Tags, u64)>,
    walk_latency: u64,
    entry_bytes: Option<u64>,
    /// Frames below this have had a TLB miss before.
    frames_seen: u64,
}

impl Translation {
    pub fn new(Spec { tlb, itlb, load_tlb, erat, .. }: &Spec) -> Self {
        let tags = |entries, ways| Tags::new(entries, ways, PAGE_SIZE, Replacement::Lru);
        let tlb_tags = tags(tlb.entries, tlb.ways);
        let (first, shared) = match erat {
            Some(erat) => (
                Tags::new(erat.entries, erat.ways, PAGE_SIZE, erat.replacement),
                Some((tlb_tags, erat.miss_latency)),
            ),
            None => (tlb_tags, None),
        };
        Self {
            first: [
                itlb.as_ref().map_or_else(|| first.clone(), |it| tags(it.entries, it.ways)),
                first,
            ],
            shared,
            for_loads: load_tlb.as_ref().map(|it| (tags(it.entries, it.ways), it.miss_latency)),
            walk_latency: tlb.walk_latency,
            entry_bytes: tlb.entry_bytes,
            frames_seen: 0,
        }
    }

    pub fn empty(&mut self) {
        let others = self.shared.iter_mut().chain(&mut self.for_loads).map(|(tags, _)| tags);
        others.chain(&mut self.first).for_each(Tags::clear);
    }

    #[inline(always)]
    pub fn hits_quickly(&mut self, side: Side, address: u64) -> bool {
        self.first[side as usize].access(address).is_some()
    }

    /// Whether a load loses nothing in the load TLB.
    #[inline(always)]
    pub fn load_hits_quickly(&mut self, address: u64) -> bool {
        self.for_loads.as_mut().is_none_or(|(tlb, _)| tlb.access(address).is_some())
    }

    /// A PowerPC's TLB is tagged with the segment's id, so its entries outlast a switch of spaces,
    /// but its ERATs go by effective address. Loading a Core 2's CR3 empties its TLBs.
    pub fn switch_space(&mut self, bits: u64) {
        let is_tagged = self.entry_bytes.is_none() && self.shared.is_none();
        let rename = |tags: &mut Tags| tags.rename(|address| in_space(address, bits));
        for tags in self.first.iter_mut().chain(self.for_loads.iter_mut().map(|(tags, _)| tags)) {
            if is_tagged { rename(tags) } else { tags.clear() }
        }
        self.shared.iter_mut().for_each(|(tlb, _)| rename(tlb));
    }

    /// Whether a data address would need a walk that a prefetch is not worth. Only a processor
    /// with ERATs gives up so.
    pub fn drops_prefetch(&self, address: u64) -> bool {
        self.first[Side::Data as usize].find(address).is_none()
            && self.shared.as_ref().is_some_and(|(tlb, _)| tlb.find(address).is_none())
    }
}

impl Hierarchy {
    /// Whether a data address is translated at once, with nothing else to do first. If not, nothing
    /// is lost by going on to [`Self::translate`].
    #[inline(always)]
    pub fn translates_quickly(&mut self, address: u64) -> bool {
        !self.streams.is_running() && self.translation.hits_quickly(Side::Data, address)
    }

    /// Returns when a data address is translated: `now`, unless it misses. Every load and store
    /// begins with this, which also lets the data streams catch up.
    #[inline(always)]
    pub fn translate(&mut self, address: u64, now: u64, payer: &mut Payer<impl Sink>) -> u64 {
        if self.translates_quickly(address) {
            return now;
        }
        self.run_streams(now, payer.sink);
        self.translate_for(Side::Data, address, now, payer)
    }

    /// Puts a data page in every TLB, at no cost.
    pub fn grant_translation(&mut self, address: u64) {
        let Translation { first: [_, data], shared, for_loads, .. } = &mut self.translation;
        for tags in shared.iter_mut().chain(for_loads).map(|(tags, _)| tags).chain([data]) {
            tags.access_or_insert(address);
        }
    }

    /// The same for a load, on a processor that may have a TLB for loads alone.
    #[inline]
    pub fn translate_load(
        &mut self,
        address: u64,
        mut now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        if let Some((tlb, latency)) = &mut self.translation.for_loads {
            now += if tlb.access_or_insert(address) { 0 } else { *latency };
        }
        self.translate(address, now, payer)
    }

    #[inline(never)]
    pub(super) fn translate_for(
        &mut self,
        side: Side,
        address: u64,
        mut now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        let is_data = side == Side::Data;
        if self.translation.first[side as usize].access_or_insert(address) {
            return now;
        }
        if let Some((tlb, latency)) = &mut self.translation.shared {
            payer.note(if is_data { Detail::DataEratMiss } else { Detail::InstructionEratMiss });
            now += *latency;
            if tlb.access_or_insert(address) {
                return now;
            }
        }
        payer.count(Event::TlbMisses, 1);
        payer.note(if is_data { Detail::DataTlbMiss } else { Detail::InstructionTlbMiss });
        now + self.translation.walk_latency + self.read_page_table(address, now, payer)
    }

    /// Returns how much longer the read takes than one that hits the first cache that it tries: the
    /// L1 cache, or the L2 behind an ERAT. On a page's first use the kernel has only just written
    /// the entry, so that read hits.
    fn read_page_table(&mut self, address: u64, now: u64, payer: &mut Payer<impl Sink>) -> u64 {
        let (frame, entry) =
            (self.pages.frame(address), self.pages.entry(address, self.translation.entry_bytes));
        if frame >= self.translation.frames_seen {
            self.translation.frames_seen = frame + 1;
            0
        } else if self.translation.shared.is_some() {
            let lookup = self.look_up(entry, Purpose::Data, payer);
            self.outer.send(lookup, now, payer).0.critical - self.outer.latency() - now
        } else if self.l1d.access(entry).is_some() {
            0
        } else {
            let (slot, lookup) = self.allocate(entry, false, payer);
            self.fill(slot, lookup, now, payer).0.critical - self.spec.latency - now
        }
    }
}
