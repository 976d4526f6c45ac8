//! The way of a store: the store reorder queue from dispatch until after completion, then through
//! the L1 cache into a queue where stores to one block gather for the L2 cache.

use super::Spec;
use crate::cache::{Hierarchy, Payer};
use crate::counts::Sink;
use crate::engine::{Action, Effect};
use crate::timing::{Overlap, RecentStores};

const GATHERED_BYTES: u64 = 64;

/// More than the reorder queue can hold.
const REMEMBERED: u64 = 64;

/// No block has this number.
const NO_BLOCK: u64 = u64::MAX;

/// When a store's address and data issued, and when it can be, or was, sent to the caches.
#[derive(Clone, Copy, Default)]
pub struct Store {
    pub address: u64,
    pub data: u64,
    pub leaves: u64,
}

/// A store in the reorder queue that has some of a load's bytes.
pub struct Conflict {
    pub store: Store,
    pub released: u64,
    pub has_all: bool,
    /// How many stores have followed it.
    pub followers: u64,
}

#[derive(Clone)]
pub struct StoreQueue {
    stores: [Store; REMEMBERED as usize],
    count: u64,
    size: u64,
    /// Each time here is when a store's entry is released, times `REMEMBERED`, plus its place in `stores`.
    recent: RecentStores,
    /// The block of each gathering entry, and when it can be given up.
    gathering: Vec<(u64, u64)>,
    youngest: usize,
    write_repeat: u64,
    release: u64,
}

impl StoreQueue {
    pub fn new(Spec { queues, timing, .. }: &Spec) -> Self {
        Self {
            stores: [Store::default(); REMEMBERED as usize],
            count: 0,
            size: queues.store_reorder as u64,
            recent: RecentStores::default(),
            gathering: vec![(NO_BLOCK, 0); queues.store_gather],
            youngest: 0,
            write_repeat: timing.store_write.into(),
            release: timing.store_release.into(),
        }
    }

    #[inline(always)]
    fn back(&self, n: u64) -> &Store {
        &self.stores[(self.count.wrapping_sub(n) % REMEMBERED) as usize]
    }

    /// When the next store can have an entry.
    #[inline(always)]
    pub fn room_at(&self) -> u64 {
        self.back(self.size).leaves + self.release
    }

    /// When every store will have reached the L2 cache.
    pub fn empty_at(&self) -> u64 {
        self.back(1).leaves.max(self.gathering[self.youngest].1)
    }

    #[inline(always)]
    fn is_gathering(&self, address: u64) -> bool {
        let block = address / GATHERED_BYTES;
        self.gathering[self.youngest].0 == block
            || self.gathering.iter().any(|entry| entry.0 == block)
    }

    /// Makes the part of `store` at `address` if it hits the L1 cache and joins a gathering entry. It
    /// reaches the L2 cache with that entry, so it does no more to the caches than a load does.
    #[inline(always)]
    pub fn joins_entry(
        &self,
        store: &Effect,
        address: u64,
        now: u64,
        memory: &mut Hierarchy,
        payer: &mut Payer<impl Sink>,
    ) -> bool {
        matches!(store, Effect { action: Action::Write, transient: false, .. })
            && self.is_gathering(address)
            && memory.loads_quickly(address, now, payer)
    }

    /// Adds a store that needs no new gathering entry. Stores leave in order, one in a cycle.
    #[inline(always)]
    pub fn push(&mut self, written: Option<&Effect>, mut store: Store) {
        store.leaves = store.leaves.max(self.back(1).leaves + 1);
        let place = self.count % REMEMBERED;
        self.stores[place as usize] = store;
        self.count += 1;
        if let Some(effect) = written {
            self.recent.add(effect, (store.leaves + self.release) * REMEMBERED + place);
        }
    }

    /// Takes the oldest gathering entry from `time`, and returns when it was had. `work` is told that,
    /// and says when its line can be written. Misses thus overlap, but are written in order.
    fn gather(&mut self, block: u64, time: u64, work: impl FnOnce(u64) -> u64) -> u64 {
        let previous = self.gathering[self.youngest].1;
        self.youngest = (self.youngest + 1) % self.gathering.len();
        let entered = time.max(self.gathering[self.youngest].1);
        let written = work(entered).max(entered).max(previous) + self.write_repeat;
        self.gathering[self.youngest] = (block, written);
        entered
    }

    /// Adds a store or a cache operation. One with no effect is a barrier, or a failed `stwcx.`.
    pub fn add(
        &mut self,
        effect: Option<&Effect>,
        mut store: Store,
        memory: &mut Hierarchy,
        payer: &mut Payer<impl Sink>,
    ) {
        store.leaves = store.leaves.max(self.back(1).leaves + 1);
        if let Some(&Effect { address, size, action: Action::DeviceWrite, .. }) = effect {
            store.leaves = memory.write_device(address, size, store.leaves, payer);
            return self.push(None, store);
        }
        let written =
            effect.filter(|effect| matches!(effect.action, Action::Write | Action::ZeroLine));
        let Some(effect) = written else {
            self.gathering.iter_mut().for_each(|entry| entry.0 = NO_BLOCK);
            let empty = self.empty_at();
            store.leaves = self.gather(NO_BLOCK, store.leaves, |entered| match effect {
                Some(&Effect { address, action: Action::Maintain(operation), .. }) => {
                    memory.maintain(address, operation, entered.max(empty), payer)
                }
                _ => {
                    memory.order_devices(entered);
                    entered
                }
            });
            return self.push(None, store);
        };
        for (address, size) in memory.parts(effect.address, effect.size) {
            if self.joins_entry(effect, address, store.address, memory, payer) {
                continue;
            }
            let clears =
                matches!(effect.action, Action::ZeroLine) && u64::from(size) == memory.spec.line;
            let found = memory.store(address, effect.transient, clears, store.leaves, payer);
            if found.is_err() || !self.is_gathering(address) {
                store.leaves = self.gather(address / GATHERED_BYTES, store.leaves, |entered| {
                    found.unwrap_or_else(|miss| memory.serve(miss, clears, entered, payer))
                });
            }
        }
        self.push(written, store);
    }

    /// Whether a load at `now` might meet a store that still has its entry.
    #[inline(always)]
    pub fn may_conflict(&self, load: &Effect, now: u64) -> bool {
        self.recent.any_since(load, (now + 1) * REMEMBERED - 1)
    }

    /// The same for a naturally aligned load.
    #[inline(always)]
    pub fn may_conflict_aligned(&self, load: &Effect, now: u64) -> bool {
        self.recent.any_since_aligned(load, (now + 1) * REMEMBERED - 1)
    }

    pub fn conflict(&self, load: &Effect, now: u64) -> Option<Conflict> {
        let hazard = self.may_conflict(load, now).then(|| self.recent.hazard(load))?;
        let (released, place) = (hazard.time / REMEMBERED, hazard.time % REMEMBERED);
        let store = self.stores[place as usize];
        (hazard.overlap != Overlap::None
            && released > now
            && released == store.leaves + self.release)
            .then(|| Conflict {
                store,
                released,
                has_all: hazard.overlap == Overlap::All,
                followers: (self.count - 1 - place) % REMEMBERED,
            })
    }
}
