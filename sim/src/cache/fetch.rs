//! The L1 instruction cache.

use super::outer::Purpose;
use super::translation::Side;
use super::{Hierarchy, Payer};
use crate::counts::{Detail, Sink};
use crate::memory::PAGE_SIZE;
use crate::{Cause, Event};

impl Hierarchy {
    /// Fetches from the line at `address`. Returns the delay and its cause, if there is one.
    #[inline(always)]
    pub fn fetch(
        &mut self,
        address: u64,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> Option<(u64, Cause)> {
        let line = self.line_of(address);
        let change = std::mem::replace(&mut self.latest_fetch, line) ^ line;
        if change == 0
            || (change < PAGE_SIZE || self.translation.hits_quickly(Side::Instruction, address))
                && self.l1i.access(address).is_some()
        {
            return None;
        }
        self.fetch_slowly(address, now, &mut payer.again())
    }

    #[cold]
    #[inline(never)]
    fn fetch_slowly(
        &mut self,
        address: u64,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> Option<(u64, Cause)> {
        let asked = self.translate_for(Side::Instruction, address, now, payer);
        if self.l1i.access_or_insert(address) {
            return (asked > now).then_some((asked - now, Cause::TlbMiss));
        }
        // The bus is booked in order, so the data streams must have their turn first.
        self.run_streams(now, payer.sink);
        payer.count(Event::L1iMisses, 1);
        let lookup = self.look_up(address, Purpose::Keep, payer);
        payer.count(Event::L2Misses, lookup.missed_l2().into());
        payer.note(Detail::FetchFrom(lookup.level));
        let (arrival, _) = self.outer.send(lookup, asked, payer);

        let line = self.spec.line;
        self.fill_spacing = (arrival.whole - arrival.critical) / (line / 8 - 1);
        let following =
            (1..=self.instruction_spec.prefetch_lines).map(|n| address.wrapping_add(n * line));
        for next in following.take_while(|next| next / PAGE_SIZE == address / PAGE_SIZE) {
            self.prefetch_outer(next, asked, payer);
        }
        let delay =
            arrival.critical - self.outer.latency() + self.instruction_spec.miss_latency - now;
        Some((delay, Cause::InstructionMiss))
    }
}
