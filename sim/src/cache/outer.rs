//! What lies beyond the L1 caches: the sectored L2 cache, the bus and memory. Addresses here are
//! physical.

use super::bus::{Arrival, Bus};
use super::tags::{Slot, Tags};
use super::{Level, Payer};
use crate::Event;
use crate::counts::Sink;
use crate::machine::spec::Spec;

#[derive(Clone, Copy, Default)]
struct Sector {
    valid: bool,
    dirty: bool,
    /// When a load could first use it.
    arrival: u64,
}

/// A line that has been looked up, but has not been sent yet.
#[derive(Clone, Copy)]
pub struct Lookup {
    address: u64,
    pub missed: bool,
    /// Modified lines that were evicted to make room, which follow it on the bus.
    pub write_backs: u64,
}

#[derive(Clone)]
pub struct Outer {
    tags: Tags,
    sectors: Vec<Sector>,
    sectors_per_tag: usize,
    line: u64,
    pub latency: u64,
    prefetches: bool,
    pub bus: Bus,
}

impl Outer {
    pub fn new(spec: &Spec) -> Self {
        let (l2, line) = (&spec.l2, spec.l1d.line);
        Self {
            tags: Tags::new(
                l2.size / line / l2.sectors,
                l2.ways,
                line * l2.sectors,
                l2.replacement,
            ),
            sectors: vec![Sector::default(); (l2.size / line) as usize],
            sectors_per_tag: l2.sectors as usize,
            line,
            latency: l2.latency,
            prefetches: l2.prefetch && l2.sectors > 1,
            bus: Bus::new(spec),
        }
    }

    fn sector_in(&mut self, slot: Slot, address: u64) -> &mut Sector {
        let sector = (address >> self.line.trailing_zeros()) as usize & (self.sectors_per_tag - 1);
        &mut self.sectors[slot * self.sectors_per_tag + sector]
    }

    /// The sector for `address`, valid or not, if its tag is present.
    fn sector(&mut self, address: u64) -> Option<&mut Sector> {
        self.tags.find(address).map(|slot| self.sector_in(slot, address))
    }

    /// Updates the tags for an L1 miss. A transient line is not given a place.
    pub fn look_up(&mut self, address: u64, transient: bool) -> Lookup {
        let mut lookup = Lookup { address, missed: true, write_backs: 0 };
        let slot = match self.tags.access(address) {
            Some(slot) => slot,
            None if transient => return lookup,
            None => {
                let (slot, _) = self.tags.insert(address);
                for sector in
                    &mut self.sectors[slot * self.sectors_per_tag..][..self.sectors_per_tag]
                {
                    lookup.write_backs += u64::from(std::mem::take(sector).dirty);
                }
                slot
            }
        };
        let sector = self.sector_in(slot, address);
        lookup.missed = !sector.valid;
        sector.valid |= !transient;
        lookup
    }

    /// Sends a line to an access that began at `now`.
    pub fn send(
        &mut self,
        lookup: Lookup,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> (Arrival, Level) {
        let sent = if lookup.missed {
            let arrival = self.read(lookup.address, now, payer);
            self.prefetch_neighbour(lookup.address, now, payer);
            (arrival, Level::Memory)
        } else {
            // The whole line crosses in one cycle, once it is here.
            let here = self.sector(lookup.address).map_or(0, |sector| sector.arrival);
            let level = if here > now + self.latency { Level::Memory } else { Level::L2 };
            let whole = here.max(now + self.latency);
            (Arrival { critical: whole, whole }, level)
        };
        self.write_back(lookup.write_backs, now, payer);
        sent
    }

    /// Takes ownership of a line without its data, and returns when that is done. Other processors
    /// must be told unless the line was already here.
    pub fn claim(&mut self, lookup: Lookup, now: u64, payer: &mut Payer<impl Sink>) -> u64 {
        let looked = now + self.latency;
        let owned = if lookup.missed { self.bus.broadcast(looked) } else { looked };
        self.write_back(lookup.write_backs, now, payer);
        owned
    }

    fn read(&mut self, address: u64, now: u64, payer: &mut Payer<impl Sink>) -> Arrival {
        payer.count(Event::BusReadBytes, self.line);
        let arrival = self.bus.read(now);
        if let Some(sector) = self.sector(address) {
            sector.arrival = arrival.whole;
        }
        arrival
    }

    /// A miss also fetches the other sector of its pair, into this cache alone (AN2203 p42).
    fn prefetch_neighbour(&mut self, address: u64, now: u64, payer: &mut Payer<impl Sink>) {
        let neighbour = address ^ self.line;
        if self.prefetches
            && let Some(sector) = self.sector(neighbour).filter(|sector| !sector.valid)
        {
            sector.valid = true;
            self.read(neighbour, now, payer);
        }
    }

    /// Returns when the last of `lines` has left.
    fn write_back(&mut self, lines: u64, now: u64, payer: &mut Payer<impl Sink>) -> u64 {
        (0..lines).fold(now, |_, _| {
            payer.count(Event::BusWriteBytes, self.line);
            self.bus.write(now)
        })
    }

    /// Takes a modified line from the L1 cache. Returns false if it has no tag here, and so must go
    /// to memory.
    pub fn absorb(&mut self, address: u64) -> bool {
        self.sector(address).map(|sector| (sector.valid, sector.dirty) = (true, true)).is_some()
    }

    /// Writes a line to memory if it is modified here or in the L1 cache, and returns when the
    /// operation has left the processor.
    pub fn clean(
        &mut self,
        address: u64,
        dirty: bool,
        keep: bool,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        let dirty_here = self.sector(address).is_some_and(|sector| {
            sector.valid &= keep;
            std::mem::take(&mut sector.dirty)
        });
        if dirty || dirty_here { self.write_back(1, now, payer) } else { self.bus.broadcast(now) }
    }
}
