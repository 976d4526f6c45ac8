//! Counts by instruction. What nearly every instruction has is dense; the rest is in side tables.

use std::collections::BTreeMap;

use enum_map::{Enum, EnumMap};
use rustc_hash::FxHashMap;

use super::{Prefetched, Sink, SiteId};
use crate::{Cause, Counts, Event, MissPattern, Prefetches, Site};

/// The causes before this one in the list are common enough to be stored densely.
const COMMON_CAUSES: usize = Cause::SlowOperation as usize;

#[derive(Clone, Copy, Default)]
struct Common {
    cycles: [u64; COMMON_CAUSES],
    instructions: u64,
    /// Its row of rare counts, or 0.
    rare: u32,
}

#[derive(Clone, Copy, Enum)]
enum Rare {
    Cycles(Cause),
    Event(Event),
}

/// Finds the stride that most misses share, by Boyer and Moore's majority vote.
#[derive(Default)]
pub struct StrideVote {
    misses: u64,
    candidate: i64,
    lead: u64,
    /// Votes for the candidate since it took the lead: a lower bound on all of them.
    votes: u64,
}

impl StrideVote {
    /// Counts a miss at `address` by an instruction whose previous access was at `last`, or 0.
    pub fn note(&mut self, last: u64, address: u64) {
        self.misses += 1;
        if last != 0 {
            self.vote(address.wrapping_sub(last) as i64);
        }
    }

    fn vote(&mut self, stride: i64) {
        if stride == self.candidate {
            self.lead += 1;
            self.votes += 1;
        } else if self.lead == 0 {
            (self.candidate, self.lead, self.votes) = (stride, 1, 1);
        } else {
            self.lead -= 1;
        }
    }

    pub fn majority(&self) -> Option<i64> {
        (self.votes > 1 && 2 * self.votes > self.misses).then_some(self.candidate)
    }
}

/// The counts of every instruction that has been translated. They outlive the blocks.
#[derive(Default)]
pub struct Ledger {
    /// Running totals. The engine keeps those of instructions and cycles, a block at a time.
    pub totals: Counts,
    ids: FxHashMap<(u64, bool), SiteId>,
    common: Vec<Common>,
    /// Each site's latest data address, or 0.
    last_addresses: Vec<u64>,
    prefetches: FxHashMap<SiteId, EnumMap<Prefetched, u64>>,
    /// For the sites that have any. `Common::rare` counts them from 1.
    rare: Vec<EnumMap<Rare, u64>>,
    strides: FxHashMap<SiteId, StrideVote>,
    misaligned: FxHashMap<SiteId, u64>,
}

impl Ledger {
    pub fn site(&mut self, address: u64, marked: bool) -> SiteId {
        *self.ids.entry((address, marked)).or_insert_with(|| {
            self.common.push(Common::default());
            self.last_addresses.push(0);
            SiteId(self.common.len() as u32 - 1)
        })
    }

    /// Each site's address and mark, in no order.
    pub fn places(&self) -> impl Iterator<Item = (SiteId, (u64, bool))> {
        self.ids.iter().map(|(&place, &site)| (site, place))
    }

    pub fn add_executions(&mut self, sites: &[SiteId], executions: u64) {
        for site in sites {
            self.common[site.0 as usize].instructions += executions;
        }
    }

    /// Drops every count. The sites keep their numbers, which a model may still hold.
    pub fn forget(&mut self) {
        self.common.fill(Common::default());
        self.last_addresses.fill(0);
        (self.totals, self.prefetches, self.rare, self.strides, self.misaligned) =
            Default::default();
    }

    /// Hands over every count, and goes on from zero with the same sites.
    pub fn set_aside(&mut self) -> Self {
        let mut counts = std::mem::take(self);
        self.ids = std::mem::take(&mut counts.ids);
        self.make_room();
        counts
    }

    /// Replaces every count with those that were set aside.
    pub fn take_up(&mut self, counts: Self) {
        *self = Self { ids: std::mem::take(&mut self.ids), ..counts };
        self.make_room();
    }

    fn make_room(&mut self) {
        self.common.resize(self.ids.len(), Common::default());
        self.last_addresses.resize(self.ids.len(), 0);
    }

    #[inline(never)]
    fn add_rare(&mut self, site: SiteId, what: Rare, amount: u64) {
        if amount > 0 {
            let row = &mut self.common[site.index()].rare;
            if *row == 0 {
                self.rare.push(EnumMap::default());
                *row = self.rare.len() as u32;
            }
            self.rare[*row as usize - 1][what] += amount;
        }
    }

    #[inline(never)]
    fn note_miss(&mut self, site: SiteId, address: u64) {
        self.strides.entry(site).or_default().note(self.last_addresses[site.0 as usize], address);
    }

    /// How many accesses of each instruction were misaligned, by its address.
    pub fn misaligned_by_address(&self) -> Vec<(u64, u64)> {
        let mut counts = BTreeMap::new();
        for (&(address, _), site) in &self.ids {
            self.misaligned
                .get(site)
                .into_iter()
                .for_each(|count| *counts.entry(address).or_default() += count);
        }
        counts.into_iter().collect()
    }

    pub fn finish(mut self) -> (Vec<Site>, Vec<MissPattern>, Vec<Prefetches>) {
        let mut places: Vec<_> = std::mem::take(&mut self.ids).into_iter().collect();
        places.sort_unstable_by_key(|(place, _)| *place);
        let patterns = places.iter().filter_map(|&((address, marked), id)| {
            let vote = self.strides.get(&id)?;
            Some(MissPattern { address, marked, misses: vote.misses, stride: vote.majority() })
        });
        let prefetches = places.iter().filter_map(|&((address, marked), id)| {
            let [fills, useful, late, redundant, dropped] = self.prefetches.get(&id)?.into_array();
            Some(Prefetches {
                address,
                marked,
                useful,
                late,
                // A line may have been fetched before recording began.
                unused: fills.saturating_sub(useful + late),
                redundant,
                dropped,
            })
        });
        let (patterns, prefetches) = (patterns.collect(), prefetches.collect());

        let mut sites = Vec::from_iter(places.into_iter().map(|((address, marked), id)| {
            let common = &self.common[id.index()];
            let rare = common.rare.checked_sub(1).map(|row| &self.rare[row as usize]);
            gather(address, marked, common, rare)
        }));
        sites.retain(|site| !site.events.is_empty());
        (sites, patterns, prefetches)
    }
}

fn gather(address: u64, marked: bool, common: &Common, rare: Option<&EnumMap<Rare, u64>>) -> Site {
    let mut causes =
        EnumMap::from_fn(|cause: Cause| common.cycles.get(cause as usize).copied().unwrap_or(0));
    let mut events = Counts::default();
    for (what, &count) in rare.into_iter().flatten().filter(|it| *it.1 > 0) {
        match what {
            Rare::Cycles(cause) => causes[cause] = count,
            Rare::Event(event) => events[event] = count,
        }
    }
    events[Event::Instructions] = common.instructions;
    Site::new(address, marked, events, causes)
}

impl Sink for Ledger {
    const ALLOWS_MEMO: bool = true;

    #[inline(always)]
    fn charge(&mut self, site: SiteId, cause: Cause, cycles: u64) {
        match self.common[site.0 as usize].cycles.get_mut(cause as usize) {
            Some(common) => *common += cycles,
            None => self.add_rare(site, Rare::Cycles(cause), cycles),
        }
    }

    #[inline]
    fn count(&mut self, site: SiteId, event: Event, amount: u64) {
        self.totals[event] += amount;
        self.add_rare(site, Rare::Event(event), amount);
    }

    #[inline(always)]
    fn accessed(&mut self, site: SiteId, address: u64, missed_l2: bool) {
        if missed_l2 {
            self.note_miss(site, address);
        }
        self.last_addresses[site.0 as usize] = address;
    }

    fn misaligned(&mut self, site: SiteId) {
        *self.misaligned.entry(site).or_default() += 1;
    }

    fn prefetched(&mut self, site: SiteId, outcome: Prefetched) {
        self.prefetches.entry(site).or_default()[outcome] += 1;
    }
}
