//! Counts by instruction. What nearly every instruction has is dense; the rest is in side tables.

use enum_map::{Enum, EnumMap};
use rustc_hash::FxHashMap;

use super::{Sink, SiteId};
use crate::{Cause, Counts, Event, MissPattern, Site};

/// The causes before this one in the list are common enough to be stored densely.
const COMMON_CAUSES: usize = Cause::SlowOperation as usize;

/// One line of the host's cache.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Common {
    cycles: [u64; COMMON_CAUSES],
    instructions: u64,
    last_data_address: Option<std::num::NonZeroU64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Rare {
    Cycles(Cause),
    Event(Event),
}

/// Finds the stride that most misses share, by Boyer and Moore's majority vote.
#[derive(Default)]
struct StrideVote {
    misses: u64,
    candidate: i64,
    lead: u64,
    /// Votes for the candidate since it took the lead: a lower bound on all of them.
    votes: u64,
}

impl StrideVote {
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

    fn majority(&self) -> Option<i64> {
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
    rare: FxHashMap<(SiteId, Rare), u64>,
    strides: FxHashMap<SiteId, StrideVote>,
}

impl Ledger {
    pub fn site(&mut self, address: u64, marked: bool) -> SiteId {
        *self.ids.entry((address, marked)).or_insert_with(|| {
            self.common.push(Common::default());
            SiteId(self.common.len() as u32 - 1)
        })
    }

    pub fn add_executions(&mut self, sites: &[SiteId], executions: u64) {
        for site in sites {
            self.common[site.0 as usize].instructions += executions;
        }
    }

    #[inline(never)]
    fn add_rare(&mut self, site: SiteId, what: Rare, amount: u64) {
        if amount > 0 {
            *self.rare.entry((site, what)).or_default() += amount;
        }
    }

    #[inline(never)]
    fn note_miss(&mut self, site: SiteId, address: u64) {
        let vote = self.strides.entry(site).or_default();
        vote.misses += 1;
        if let Some(last) = self.common[site.0 as usize].last_data_address {
            vote.vote(address.wrapping_sub(last.get()) as i64);
        }
    }

    pub fn finish(mut self) -> (Vec<Site>, Vec<MissPattern>) {
        let mut places: Vec<_> = std::mem::take(&mut self.ids).into_iter().collect();
        places.sort_unstable_by_key(|(place, _)| *place);
        let patterns = places.iter().filter_map(|&((address, marked), id)| {
            let vote = self.strides.get(&id)?;
            Some(MissPattern { address, marked, misses: vote.misses, stride: vote.majority() })
        });
        let sites = places.iter().map(|&((address, marked), id)| self.gather(address, marked, id));
        (sites.filter(|site| !site.events.is_empty()).collect(), patterns.collect())
    }

    fn gather(&self, address: u64, marked: bool, id: SiteId) -> Site {
        let common = &self.common[id.0 as usize];
        let rare = |what| self.rare.get(&(id, what)).copied().unwrap_or(0);
        let causes = EnumMap::from_fn(|cause: Cause| {
            common.cycles.get(cause as usize).copied().unwrap_or_else(|| rare(Rare::Cycles(cause)))
        });
        let events = EnumMap::from_fn(|event| match event {
            Event::Instructions => common.instructions,
            Event::Cycles => causes.values().sum(),
            _ => rare(Rare::Event(event)),
        });
        Site { address, marked, events: without_zeros(events), causes: without_zeros(causes) }
    }
}

fn without_zeros<K: Enum + enum_map::EnumArray<u64>>(counts: EnumMap<K, u64>) -> Box<[(K, u64)]> {
    counts.into_iter().filter(|(_, count)| *count > 0).collect()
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
        self.common[site.0 as usize].last_data_address = std::num::NonZeroU64::new(address);
    }
}
