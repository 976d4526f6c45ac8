//! The store buffer, which holds a store from renaming until it is written after retirement, and
//! gives its data to loads when it can.

use crate::engine::Effect;
use crate::timing::{Overlap, RecentStores};

/// More than the buffer can hold.
const REMEMBERED: u64 = 64;

/// When a store's address and data issued, and when it can be, or was, written to the cache.
#[derive(Clone, Copy, Default)]
pub struct Store {
    pub address: u64,
    pub data: u64,
    pub leaves: u64,
}

impl Store {
    /// When a load can have its data, if forwarding takes `cycles`.
    #[inline(always)]
    pub fn forwarded(self, cycles: u8) -> u64 {
        self.address.max(self.data) + u64::from(cycles)
    }
}

/// What a load makes of the latest store in the buffer with any of its offsets within a page.
pub enum Meeting {
    Forwarded(Store),
    Blocked(Store),
    /// The store is to another page, which takes a while to find out.
    Aliased(Store),
}

#[derive(Clone)]
pub struct StoreBuffer {
    /// Each with the address and size that it wrote.
    stores: [(Store, u64, u16); REMEMBERED as usize],
    count: u64,
    size: u64,
    /// Each time here is when a store leaves, times `REMEMBERED`, plus its place in `stores`.
    recent: RecentStores,
}

/// Whether Merom forwards to a load that lies within a store.
fn forwards(address: u64, size: u16, load: &Effect) -> bool {
    let offset = load.address.wrapping_sub(address);
    let is_within_8 = load.address % 8 + u64::from(load.size) <= 8;
    match (size, load.size) {
        (16, 4 | 8 | 16) if address.is_multiple_of(16) => offset.is_multiple_of(load.size.into()),
        // An 80-bit number is stored and loaded as eight bytes and two.
        (10, 10) => address.is_multiple_of(8),
        (8, 4) => offset.is_multiple_of(4) && is_within_8,
        _ => offset == 0 && is_within_8,
    }
}

impl StoreBuffer {
    pub fn new(size: usize) -> Self {
        Self {
            stores: [Default::default(); REMEMBERED as usize],
            count: 0,
            size: size as u64,
            recent: RecentStores::default(),
        }
    }

    #[inline(always)]
    fn leaves(&self, back: u64) -> u64 {
        self.stores[(self.count.wrapping_sub(back) % REMEMBERED) as usize].0.leaves
    }

    /// When the entry that the next store needs is given up.
    #[inline(always)]
    pub fn room_at(&self) -> u64 {
        self.leaves(self.size)
    }

    #[inline(always)]
    pub fn empty_at(&self) -> u64 {
        self.leaves(1)
    }

    /// Stores leave in order, one in a cycle.
    #[inline(always)]
    pub fn push(&mut self, written: &Effect, mut store: Store) {
        store.leaves = store.leaves.max(self.empty_at() + 1);
        let place = self.count % REMEMBERED;
        self.stores[place as usize] = (store, written.address, written.size);
        self.count += 1;
        self.recent.add(written, store.leaves * REMEMBERED + place);
    }

    /// In the two usual cases, the store whose data a load at `now` takes: one just like it, or, as a
    /// store that is long past, none.
    #[inline(always)]
    pub fn plain_source(&self, load: &Effect, now: u64) -> Option<Store> {
        let time = self.recent.latest(load);
        if time / REMEMBERED <= now {
            return Some(Store::default());
        }
        let (store, address, size) = self.stores[(time % REMEMBERED) as usize];
        let is_alike = (address, size) == (load.address, load.size) && !load.crosses(8);
        (is_alike && store.leaves == time / REMEMBERED).then_some(store)
    }

    pub fn meeting(&self, load: &Effect, now: u64) -> Option<Meeting> {
        let hazard = self.recent.hazard(load);
        let (store, address, size) = self.stores[(hazard.time % REMEMBERED) as usize];
        (store.leaves > now && store.leaves == hazard.time / REMEMBERED).then(|| {
            match hazard.overlap {
                Overlap::None => Meeting::Aliased(store),
                Overlap::All if forwards(address, size, load) => Meeting::Forwarded(store),
                _ => Meeting::Blocked(store),
            }
        })
    }
}
