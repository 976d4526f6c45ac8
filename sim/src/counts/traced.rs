//! A ledger that also tells apart the instructions of one execution.

use enum_map::EnumMap;

use super::{Detail, Ledger, Prefetched, Sink, SiteId};
use crate::study::{Log, Traffic};
use crate::{Cause, Counts, Event, Stages};

/// What a model found about one instruction in one execution.
#[derive(Clone, Default)]
pub struct Tally {
    /// Every event but [`Event::Instructions`].
    pub events: Counts,
    pub causes: EnumMap<Cause, u32>,
    /// A G4 has several for a load or store multiple.
    pub stages: Vec<Stages>,
    pub details: Vec<Detail>,
    /// Whether it is a branch that left the pipeline without completing.
    pub folded: bool,
}

pub struct Traced<'a> {
    ledger: &'a mut Ledger,
    /// For a cache study.
    pub log: Option<&'a mut Log>,
    /// If not, the tallies are not to be read, and the model may use its memo.
    pub wants_stages: bool,
    sites: &'a [SiteId],
    tallies: &'a mut [Tally],
    latest: usize,
    /// The instruction whose stages came last. They come in order.
    staged: usize,
}

impl<'a> Traced<'a> {
    /// Starts a tally for each of `sites`, of which there must be at least one.
    pub fn new(ledger: &'a mut Ledger, sites: &'a [SiteId], tallies: &'a mut [Tally]) -> Self {
        for tally in &mut *tallies {
            (tally.events, tally.causes, tally.folded) = Default::default();
            tally.details.clear();
            tally.stages.clear();
        }
        Self { ledger, log: None, wants_stages: true, sites, tallies, latest: 0, staged: 0 }
    }

    /// Work for an earlier block, such as a data stream's, goes to the instruction under way.
    fn tally(&mut self, site: SiteId) -> &mut Tally {
        let mut places = (self.latest..self.sites.len()).chain(0..self.latest);
        self.latest = places.find(|&place| self.sites[place] == site).unwrap_or(self.latest);
        &mut self.tallies[self.latest]
    }
}

impl Sink for Traced<'_> {
    const ALLOWS_MEMO: bool = true;

    fn wants_stages(&self) -> bool {
        self.wants_stages
    }

    fn trace(&mut self, site: SiteId, traffic: Traffic) {
        if let Some(log) = &mut self.log {
            log.push((site, traffic));
        }
    }

    fn charge(&mut self, site: SiteId, cause: Cause, cycles: u64) {
        self.ledger.charge(site, cause, cycles);
        let tally = self.tally(site);
        tally.events[Event::Cycles] += cycles;
        tally.causes[cause] += cycles as u32;
    }

    fn count(&mut self, site: SiteId, event: Event, amount: u64) {
        self.ledger.count(site, event, amount);
        self.tally(site).events[event] += amount;
        match event {
            Event::L1dMisses if amount > 0 => self.trace(site, Traffic::DataMiss),
            Event::L1iMisses if amount > 0 => self.trace(site, Traffic::CodeMiss),
            _ => {}
        }
    }

    fn accessed(&mut self, site: SiteId, address: u64, missed_l2: bool) {
        self.ledger.accessed(site, address, missed_l2);
        self.trace(site, Traffic::Access { address, missed_l2 });
    }

    fn prefetched(&mut self, site: SiteId, outcome: Prefetched) {
        self.ledger.prefetched(site, outcome);
    }

    fn misaligned(&mut self, site: SiteId) {
        self.ledger.misaligned(site);
    }

    fn note(&mut self, site: SiteId, detail: Detail) {
        self.tally(site).details.push(detail);
    }

    fn stages(&mut self, stages: Stages) {
        // Only a block's last instruction can be a branch.
        if let (None, Some(branch)) = (stages.completed, self.tallies.last_mut()) {
            branch.folded = true;
        }
        let before = self.tallies.get(self.staged).and_then(|tally| tally.stages.last());
        self.staged += usize::from(before.is_some_and(|it| it.address != stages.address));
        if let Some(tally) = self.tallies.get_mut(self.staged) {
            tally.stages.push(stages);
        }
    }
}
