//! The memory system: TLBs, caches, miss queues, prefetchers and the bus. It knows no instruction
//! set and no pipeline.
//!
//! Tags change in program order, and each line remembers when it arrives. A second access to a
//! missing line therefore waits, and a prefetch can be late.

mod bridge;
mod bus;
mod combining;
mod contents;
mod data;
mod detector;
mod fetch;
mod kernel;
mod l1_prefetch;
mod outer;
mod pages;
mod prefetch;
mod sharing;
mod streams;
mod tags;
#[cfg(test)]
mod tests;
mod translation;

use bridge::Bridge;
pub use bridge::{Latencies, is_port};
use data::Line;
pub use data::{Found, StoreMiss};
use detector::Detector;
use outer::Outer;
pub use pages::PAGE_TABLE;
use pages::Pages;
use streams::Streams;
pub use tags::Tags;
use translation::Translation;

use crate::counts::{Detail, Sink, SiteId};
use crate::machine::spec::{DataCache, InstructionCache, L1Prefetcher, Spec};
use crate::study::Traffic;
use crate::{Cause, Event};

/// The instruction that is charged with whatever an access causes.
pub struct Payer<'a, S> {
    pub site: SiteId,
    pub sink: &'a mut S,
}

impl<S: Sink> Payer<'_, S> {
    /// A copy to lend to a rare call, so that the original can stay in the host's registers.
    #[inline(always)]
    fn again(&mut self) -> Payer<'_, S> {
        Payer { site: self.site, sink: self.sink }
    }

    #[inline]
    pub fn count(&mut self, event: Event, amount: u64) {
        self.sink.count(self.site, event, amount);
    }

    pub fn misaligned(&mut self) {
        self.sink.misaligned(self.site);
    }

    #[inline(always)]
    fn trace(&mut self, traffic: Traffic) {
        self.sink.trace(self.site, traffic);
    }

    #[inline]
    pub fn note(&mut self, detail: Detail) {
        self.sink.note(self.site, detail);
    }
}

/// Where a line came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    #[default]
    L2,
    L3,
    Memory,
}

impl Level {
    pub fn cause(self) -> Cause {
        if self == Self::L2 { Cause::L1dMiss } else { Cause::L2Miss }
    }
}

#[derive(Clone)]
pub struct Hierarchy {
    /// The L1 data cache's parameters.
    pub spec: DataCache,
    /// The cycles between the doublewords of the last line that a fetch missed.
    pub fill_spacing: u64,
    instruction_spec: InstructionCache,
    l1i: Tags,
    /// For the host's speed alone: the line last fetched. Using it or its page again would change
    /// nothing.
    latest_fetch: u64,
    l1d: Tags,
    lines: Vec<Line>,
    /// When each entry of the load miss queue is free.
    load_misses: Vec<u64>,
    /// The lines that non-temporal stores are filling, the oldest first.
    combining: Vec<combining::Buffer>,
    /// Whether a load that hits has a TLB of its own to try, or prefetchers to train.
    watches_loads: bool,
    /// Whether a store that hits must go on to the L2 cache, or be logged.
    watches_stores: bool,
    /// Present while there are other processors.
    written: Option<sharing::Log>,
    l1_prefetcher: L1Prefetcher,
    /// By site.
    strides: Vec<l1_prefetch::Stride>,
    translation: Translation,
    pages: Pages,
    streams: Streams,
    detector: Option<Detector>,
    outer: Outer,
    bridge: Bridge,
}

impl Hierarchy {
    pub fn new(spec: &Spec) -> Self {
        let Spec { l1i, l1d, .. } = spec;
        Self {
            spec: l1d.clone(),
            fill_spacing: 0,
            instruction_spec: l1i.clone(),
            latest_fetch: u64::MAX,
            l1i: Tags::new(l1i.size / l1d.line, l1i.ways, l1d.line, l1i.replacement),
            l1d: Tags::new(l1d.size / l1d.line, l1d.ways, l1d.line, l1d.replacement),
            lines: vec![Line::default(); (l1d.size / l1d.line) as usize],
            load_misses: vec![0; l1d.load_misses],
            combining: Vec::new(),
            watches_loads: spec.load_tlb.is_some() || spec.l1_prefetcher.is_some(),
            watches_stores: l1d.write_through,
            written: None,
            l1_prefetcher: spec.l1_prefetcher.unwrap_or_default(),
            strides: Vec::new(),
            translation: Translation::new(spec),
            pages: Pages::default(),
            streams: Streams::default(),
            detector: spec
                .prefetcher
                .as_ref()
                .map(|prefetcher| Detector::new(prefetcher, l1d.line)),
            outer: Outer::new(spec),
            bridge: Bridge::new(spec),
        }
    }

    /// The address of the line that holds `address`.
    #[inline(always)]
    pub fn line_of(&self, address: u64) -> u64 {
        address & !(self.spec.line - 1)
    }

    /// Splits `size` bytes at `address` into the address and size of the part in each line.
    #[inline(always)]
    pub fn parts(
        &self,
        mut address: u64,
        mut size: u16,
    ) -> impl Iterator<Item = (u64, u16)> + use<> {
        let line = self.spec.line;
        std::iter::from_fn(move || {
            let part = (address, size.min((line - (address & (line - 1))) as u16));
            (address, size) = (address.wrapping_add(part.1.into()), size - part.1);
            (part.1 > 0).then_some(part)
        })
    }
}
