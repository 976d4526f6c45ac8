//! The Core 2's two prefetchers into the L1 cache, which watch every load and stay within its page
//! (Intel's Optimization Reference Manual).
//!
//! One follows the stride of each load instruction. The other, the streamer, fetches the next line
//! when loads rise through a line that has just come.

use super::prefetch::Prefetcher;
use super::tags::Slot;
use super::{Hierarchy, Payer};
use crate::counts::{Detail, Sink};
use crate::memory::PAGE_SIZE;

/// The low half of a load instruction's last address, and its step from the one before.
#[derive(Clone, Copy, Default)]
pub struct Stride {
    address: u32,
    step: i32,
}

/// What the streamer knows of a line.
#[derive(Clone, Copy, Default)]
pub struct Rise {
    /// The rising loads that it still waits for. At zero it has lost interest.
    awaited: u8,
    /// The least offset that counts as a rise.
    from: u8,
}

impl Rise {
    pub fn new(awaited: u8) -> Self {
        Self { awaited, from: 0 }
    }
}

impl Hierarchy {
    /// Shows both prefetchers a load from the line in `slot`.
    #[inline(always)]
    pub(super) fn watch_load(
        &mut self,
        slot: Slot,
        address: u64,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) {
        if self.lines[slot].rise.awaited > 0 {
            self.follow_rise(slot, address, now, &mut payer.again());
        }
        let Some(stride) = self.strides.get_mut(payer.site.index()) else {
            return self.first_load(address, payer.site.index());
        };
        let step = (address as u32).wrapping_sub(stride.address) as i32;
        let is_steady = step == stride.step;
        *stride = Stride { address: address as u32, step };
        let next = address.wrapping_add_signed(step.into());
        // One branch, which is seldom taken, is cheaper on the host than three that vary.
        if is_steady
            & (next ^ address >= self.spec.line)
            & (step.unsigned_abs() <= self.l1_prefetcher.max_stride)
        {
            self.prefetch_nearby(address, next, now, &mut payer.again());
        }
    }

    #[cold]
    #[inline(never)]
    fn first_load(&mut self, address: u64, site: usize) {
        self.strides.resize(site, Stride::default());
        self.strides.push(Stride { address: address as u32, step: 0 });
    }

    #[inline(never)]
    fn follow_rise(&mut self, slot: Slot, address: u64, now: u64, payer: &mut Payer<impl Sink>) {
        let (line, rise) = (self.spec.line, &mut self.lines[slot].rise);
        let offset = (address & (line - 1)) as u8;
        let rises = offset >= rise.from;
        let awaited = if rises { rise.awaited - 1 } else { 0 };
        *rise = Rise { awaited, from: offset.saturating_add(1) };
        if rises && awaited == 0 {
            self.prefetch_nearby(address, self.line_of(address).wrapping_add(line), now, payer);
        }
    }

    /// The request is dropped if it would have to wait for the miss queue, or the bus is busy.
    #[inline(never)]
    fn prefetch_nearby(&mut self, from: u64, address: u64, now: u64, payer: &mut Payer<impl Sink>) {
        if from ^ address < PAGE_SIZE
            && self.l1d.find(address).is_none()
            && self.free_load_miss().1 <= now
            && self.outer.bus.room_for_prefetches(now) > 0
        {
            payer.note(Detail::L1Prefetch);
            self.prefetch_line(address, false, Prefetcher::Hardware, now, payer);
        }
    }
}
