//! The L1 data cache: loads, stores, evictions and maintenance.

use porbeagle_isa::bus::Maintenance;

use super::bus::Arrival;
use super::l1_prefetch::Rise;
use super::outer::{Lookup, Purpose};
use super::prefetch::Prefetcher;
use super::tags::Slot;
use super::{Hierarchy, Level, Payer};
use crate::Event;
use crate::counts::{Detail, Discard, Sink, SiteId};
use crate::study::Traffic;

#[derive(Clone, Copy, Default)]
pub struct Line {
    /// When a load could first use all of it.
    pub(super) arrival: u64,
    /// Who asked for it, if it has not been used yet.
    pub(super) prefetcher: Option<Prefetcher>,
    /// The offset that was asked for, which comes first.
    first: u8,
    source: Level,
    dirty: bool,
    /// Whether a victim cache should take it when it is evicted.
    worth_keeping: bool,
    pub(super) rise: Rise,
}

/// What a load found in the L1 cache. Times are when an integer load's result could be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    Hit,
    /// The line is on its way, for an earlier access. This load's bytes come at `data`, and the last
    /// of the line at `arrival`.
    Pending {
        data: u64,
        arrival: u64,
        source: Level,
        for_store: bool,
    },
    /// The miss got its place in the load miss queue at `accepted`.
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

impl Hierarchy {
    /// Updates the tags of the outer caches. A store-through L1 cache is included in the L2 cache,
    /// and loses what that evicts.
    pub(super) fn look_up(
        &mut self,
        address: u64,
        purpose: Purpose,
        payer: &mut Payer<impl Sink>,
    ) -> Lookup {
        let Self { outer, l1d, spec, pages, .. } = self;
        let physical = pages.physical(address);
        let lookup = outer.look_up(physical, purpose, |evicted| {
            if spec.write_through
                && let Some(slot) = pages.virtual_address(evicted).and_then(|it| l1d.find(it))
            {
                l1d.remove(slot);
            }
        });
        payer.trace(Traffic::Lookup { address, physical, missed: lookup.missed_l2() });
        lookup
    }

    /// Gives an absent line its tags, in this cache and beyond.
    pub(super) fn allocate(
        &mut self,
        address: u64,
        transient: bool,
        payer: &mut Payer<impl Sink>,
    ) -> (Slot, Lookup) {
        let transient = transient && self.spec.honors_transient;
        let mut lookup = self.look_up(
            address,
            if transient { Purpose::TransientData } else { Purpose::Data },
            payer,
        );
        payer.trace(Traffic::Fill { address });
        let (slot, evicted) = self.l1d.insert(address);
        let worth_keeping = !transient && lookup.missed_l2();
        let first = (address & (self.spec.line - 1)) as u8;
        let old = std::mem::replace(
            &mut self.lines[slot],
            Line {
                first,
                worth_keeping,
                rise: Rise::new(self.l1_prefetcher.rising_loads),
                ..Line::default()
            },
        );
        if let Some(evicted) =
            evicted.filter(|_| old.dirty || old.worth_keeping && self.outer.takes_victims())
        {
            if old.dirty {
                payer.note(Detail::DirtyCastout);
            }
            lookup.write_backs +=
                self.outer.cast_out(self.pages.physical(evicted), old.dirty, old.worth_keeping);
        }
        if transient {
            self.l1d.demote(slot);
        }
        (slot, lookup)
    }

    /// Puts a line in the caches at once, and at no cost even for what it evicts.
    pub fn grant_line(&mut self, address: u64) {
        let payer = &mut Payer { site: SiteId::default(), sink: &mut Discard };
        let slot =
            self.l1d.access(address).unwrap_or_else(|| self.allocate(address, false, payer).0);
        self.lines[slot].arrival = 0;
    }

    pub(super) fn fill(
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

    /// The entry of the load miss queue that is free first, and when.
    pub(super) fn free_load_miss(&self) -> (usize, u64) {
        self.load_misses
            .iter()
            .copied()
            .enumerate()
            .min_by_key(|&(_, free)| free)
            .unwrap_or_default()
    }

    /// Fills a line through the load miss queue. Also returns when it got its entry.
    pub(super) fn fill_queued(
        &mut self,
        address: u64,
        slot: Slot,
        lookup: Lookup,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> (u64, Arrival, Level) {
        self.stop_combining(address, now, payer);
        let (entry, free) = self.free_load_miss();
        let (arrival, source) = self.fill(slot, lookup, now.max(free), payer);
        self.load_misses[entry] = arrival.whole;
        (now.max(free), arrival, source)
    }

    /// The line for `address`, if it is present and has nothing outstanding at `now`.
    #[inline(always)]
    fn settled_line(&mut self, address: u64, now: u64) -> Option<(Slot, &mut Line)> {
        let slot = self.l1d.access(address)?;
        let line = self.lines.get_mut(slot)?;
        (line.arrival <= now && line.prefetcher.is_none()).then_some((slot, line))
    }

    /// Makes an ordinary load if it is a plain hit. If it is not, nothing is lost by going on to
    /// [`Self::translate_load`] and [`Self::load`].
    #[inline(always)]
    pub fn loads_quickly(&mut self, address: u64, now: u64, payer: &mut Payer<impl Sink>) -> bool {
        let Some((slot, _)) = self.settled_line(address, now) else { return false };
        if self.watches_loads {
            if !self.translation.load_hits_quickly(address) {
                return false;
            }
            self.watch_load(slot, address, now, payer);
        }
        payer.sink.accessed(payer.site, address, false);
        true
    }

    /// The same for an ordinary store to a write-back cache.
    #[inline(always)]
    pub fn stores_quickly(&mut self, address: u64, now: u64, payer: &mut Payer<impl Sink>) -> bool {
        let hit = (!self.watches_stores || self.may_store_quickly(address))
            && self.settled_line(address, now).map(|(_, line)| line.dirty = true).is_some();
        if hit {
            payer.sink.accessed(payer.site, address, false);
        }
        hit
    }

    /// Finds a line for an access that would like it at `wanted`, and credits whoever prefetched it.
    fn hit(
        &mut self,
        address: u64,
        transient: bool,
        wanted: u64,
        payer: &mut Payer<impl Sink>,
    ) -> Option<(Slot, Option<Prefetcher>)> {
        let slot = self.l1d.access(address)?;
        if transient && self.spec.honors_transient {
            self.l1d.demote(slot);
            self.lines[slot].worth_keeping = false;
        }
        let prefetcher = self.lines[slot].prefetcher.take();
        if let Some(prefetcher) = prefetcher {
            prefetcher.credit(self.lines[slot].arrival > wanted, payer.sink);
        }
        Some((slot, prefetcher))
    }

    /// A load from one line, translated and starting at `now`.
    pub fn load(
        &mut self,
        address: u64,
        transient: bool,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> Found {
        let usable = now + self.spec.latency;
        let Some((slot, prefetcher)) = self.hit(address, transient, usable, payer) else {
            let (slot, lookup) = self.allocate(address, transient, payer);
            payer.count(Event::L1dMisses, 1);
            payer.note(Detail::LoadFrom(lookup.level));
            count_outer(address, &lookup, payer);
            self.credit_toucher(&lookup, now, payer);
            let (accepted, arrival, source) = self.fill_queued(address, slot, lookup, now, payer);
            self.show_l1_prefetcher(address, true, accepted, payer);
            self.show_l2_prefetcher(address, source, accepted, payer);
            if self.watches_loads {
                self.watch_load(slot, address, accepted, payer);
            }
            return Found::Miss { accepted, data: arrival.critical, source };
        };
        payer.sink.accessed(payer.site, address, false);
        let Line { arrival, source, dirty, first, .. } = self.lines[slot];
        if prefetcher.is_some() {
            self.show_l1_prefetcher(address, false, now, payer);
        }
        if self.watches_loads {
            self.watch_load(slot, address, now, payer);
        }
        if arrival <= usable {
            return Found::Hit;
        }
        let early =
            if source == Level::Memory { self.outer.bus.lead(first.into(), address) } else { 0 };
        Found::Pending {
            data: arrival.saturating_sub(early).max(usable),
            arrival,
            source,
            for_store: dirty,
        }
    }

    /// A store to one line at `now`. Returns when the line is, or was, there to be written: in this
    /// cache, or in the next if this one stores through. One that `clears` its whole line without
    /// reading it is not a demand miss.
    pub fn store(
        &mut self,
        address: u64,
        transient: bool,
        clears: bool,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> Result<u64, StoreMiss> {
        self.log_store(address);
        let hit = self.hit(address, transient, now, payer).map(|(slot, _)| slot);
        if hit.is_none() && !clears {
            payer.count(Event::L1dMisses, 1);
        }
        let lookup = match hit {
            _ if self.spec.write_through => self.look_up(address, Purpose::Store, payer),
            Some(slot) => {
                self.lines[slot].dirty = true;
                payer.sink.accessed(payer.site, address, false);
                return Ok(self.lines[slot].arrival);
            }
            None => {
                let (slot, lookup) = self.allocate(address, transient, payer);
                self.lines[slot].dirty = true;
                self.credit_toucher(&lookup, now, payer);
                self.stop_combining(address, now, payer);
                lookup
            }
        };
        if clears {
            payer.trace(Traffic::Claim { address });
        } else {
            if hit.is_none() {
                payer.note(Detail::StoreFrom(lookup.level));
            }
            count_outer(address, &lookup, payer);
        }
        if self.spec.write_through && !lookup.missed_l2() {
            Ok(lookup.present_at)
        } else {
            Err(StoreMiss { address, lookup })
        }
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
        if self.spec.queues_store_misses {
            self.serve_queued(miss, overwritten, now, payer)
        } else {
            self.serve_at_once(miss, overwritten, now, payer)
        }
    }

    fn serve_at_once(
        &mut self,
        miss: StoreMiss,
        overwritten: bool,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        let (arrival, source) = if overwritten {
            (self.outer.claim(miss.lookup, now, payer), miss.lookup.level)
        } else {
            let (arrival, source) = self.outer.send(miss.lookup, now, payer);
            (arrival.whole, source)
        };
        if let Some(slot) = self.l1d.find(miss.address) {
            (self.lines[slot].arrival, self.lines[slot].source) = (arrival, source);
        }
        if !overwritten {
            self.show_l2_prefetcher(miss.address, source, now, payer);
        }
        arrival
    }

    /// The same through the miss queue, on a processor whose stores share it with loads.
    pub fn serve_queued(
        &mut self,
        miss: StoreMiss,
        overwritten: bool,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        let (entry, free) = self.free_load_miss();
        self.load_misses[entry] = self.serve_at_once(miss, overwritten, now.max(free), payer);
        self.load_misses[entry]
    }

    /// When a miss at `now` would get its entry of that queue, and when, having tried the L2 cache,
    /// it would get the bus.
    pub fn foresee_miss(&self, now: u64) -> (u64, u64) {
        let accepted = now.max(self.free_load_miss().1);
        let looked = accepted + self.outer.latency() - self.spec.latency;
        (accepted, looked.max(self.outer.bus.address_free))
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
            self.latest_fetch = u64::MAX;
            if let Some(slot) = self.l1i.find(address) {
                self.l1i.remove(slot);
            }
            return self.outer.bus.broadcast(now);
        }
        self.stop_combining(address, now, payer);
        let keep = operation == Maintenance::Clean;
        if !keep {
            payer.trace(Traffic::Flush { address });
        }
        let dirty = self.release(address, keep);
        let written = self.outer.release(self.pages.physical(address), dirty, keep, now, payer);
        written.unwrap_or_else(|| self.outer.bus.broadcast(now))
    }

    /// Makes a line clean or absent in this cache, and returns whether it was modified.
    pub(super) fn release(&mut self, address: u64, keep: bool) -> bool {
        let slot = self.l1d.find(address);
        let dirty = slot.is_some_and(|slot| std::mem::take(&mut self.lines[slot].dirty));
        if let Some(slot) = slot.filter(|_| !keep) {
            self.l1d.remove(slot);
        }
        dirty
    }
}

fn count_outer(address: u64, lookup: &Lookup, payer: &mut Payer<impl Sink>) {
    if lookup.missed_l2() {
        payer.count(Event::L2Misses, 1);
    }
    payer.sink.accessed(payer.site, address, lookup.missed_l2());
}
