//! Prefetching into the data caches: touches, data streams and the hardware's own.

use porbeagle_isa::bus::Hint;

use super::outer::Purpose;
use super::translation::Side;
use super::{Hierarchy, Payer};
use crate::counts::{Detail, Prefetched, Sink, SiteId};
use crate::memory::PAGE_SIZE;

/// Who asked for a line before it was needed.
#[derive(Clone, Copy)]
pub enum Prefetcher {
    Instruction(SiteId),
    Hardware,
}

impl Prefetcher {
    fn report(self, outcome: Prefetched, sink: &mut impl Sink) {
        if let Self::Instruction(site) = self {
            sink.prefetched(site, outcome);
        }
    }

    /// Notes the first use of the line.
    pub(super) fn credit(self, late: bool, sink: &mut impl Sink) {
        self.report(if late { Prefetched::Late } else { Prefetched::Useful }, sink);
    }
}

impl Hierarchy {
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
            Hint::Touch | Hint::TouchOuter | Hint::TouchTransient => {
                let is_present = self.l1d.find(address).is_some();
                payer.note(if is_present { Detail::TouchHit } else { Detail::TouchMiss });
                return self.touch(address, false, now, payer);
            }
            Hint::TouchOnward { descending } => {
                let accepted = self.touch(address, false, now, payer);
                if let Some(detector) = &mut self.detector {
                    detector.start(address, descending, Prefetcher::Instruction(payer.site));
                    self.detect_stream(address, false, accepted, payer);
                }
                return accepted;
            }
            Hint::StartStream(shape) => {
                self.streams.start(address, shape, payer.site, now + self.spec.stream_repeat)
            }
            Hint::StopStream(id) => self.streams.stop(id),
        }
        now
    }

    /// An instruction's request for one line. Returns when it was accepted.
    fn touch(
        &mut self,
        address: u64,
        transient: bool,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        if self.translation.drops_prefetch(address) {
            payer.sink.prefetched(payer.site, Prefetched::Dropped);
            return now;
        }
        let now = self.translate_for(Side::Data, address, now, payer);
        self.prefetch_line(address, transient, Prefetcher::Instruction(payer.site), now, payer)
    }

    fn prefetch_line(
        &mut self,
        address: u64,
        transient: bool,
        prefetcher: Prefetcher,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> u64 {
        if self.l1d.access(address).is_some() {
            prefetcher.report(Prefetched::Redundant, payer.sink);
            return now;
        }
        prefetcher.report(Prefetched::Fill, payer.sink);
        let (slot, lookup) = self.allocate(address, transient, payer);
        self.lines[slot].prefetcher = Some(prefetcher);
        self.fill_queued(slot, lookup, now, payer).0
    }

    /// Brings a line no nearer than the L2 cache.
    pub(super) fn prefetch_outer(&mut self, address: u64, now: u64, payer: &mut Payer<impl Sink>) {
        let lookup = self.look_up(address, Purpose::Keep);
        if lookup.missed_l2() {
            payer.note(Detail::L2Prefetch);
            self.outer.send(lookup, now, payer);
        }
    }

    /// Shows the hardware prefetcher a load that missed, or that was the first use of a prefetched
    /// line.
    pub(super) fn detect_stream(
        &mut self,
        address: u64,
        missed: bool,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) {
        let Some(requests) =
            self.detector.as_mut().and_then(|detector| detector.observe(address, missed))
        else {
            return;
        };
        for line in requests.into_l1 {
            payer.note(Detail::L1Prefetch);
            self.prefetch_line(line, false, requests.prefetcher, now, payer);
        }
        requests.into_l2.into_iter().for_each(|line| self.prefetch_outer(line, now, payer));
    }

    /// Makes the touches that the data streams would have made by `now`. They wait for a free entry
    /// of the load miss queue. Where they run on a hardware prefetcher, they end with their page.
    #[inline(never)]
    pub(super) fn run_streams(&mut self, now: u64, sink: &mut impl Sink) {
        let boundary = if self.detector.is_some() { PAGE_SIZE } else { 0 };
        while self.streams.is_running() {
            let due = self.streams.due.max(self.free_load_miss().1);
            let Some((touch, site)) =
                (due <= now).then(|| self.streams.next(self.spec.line, boundary)).flatten()
            else {
                return;
            };
            sink.note(site, Detail::StreamTouch);
            let accepted =
                self.touch(touch.address, touch.transient, due, &mut Payer { site, sink });
            self.streams.due = accepted + self.spec.stream_repeat;
        }
    }
}
