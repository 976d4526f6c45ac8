//! Finds the earlier store that a load runs into.

use crate::engine::Effect;
use crate::memory::PAGE_SIZE;

/// The latest store to one word, found by the low bits of its address.
#[derive(Clone, Copy, Default)]
struct Store {
    time: u64,
    /// Only the low half, which is enough to tell stores that are in flight together apart.
    address: u32,
    size: u16,
}

const WORDS: usize = 256;

/// How much of a load the latest matching store has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overlap {
    /// None, though it may be at the same offset in another page.
    #[default]
    None,
    Part,
    All,
}

#[derive(Clone, Copy, Default)]
pub struct Hazard {
    /// The time that was given with that store, or 0 if there is none.
    pub time: u64,
    pub overlap: Overlap,
}

#[derive(Clone)]
pub struct RecentStores(Box<[Store; WORDS]>);

impl Default for RecentStores {
    fn default() -> Self {
        Self(Box::new([Store::default(); WORDS]))
    }
}

#[inline(always)]
fn first_word(access: &Effect) -> usize {
    (access.address / 4) as usize % WORDS
}

#[inline(always)]
fn is_in_one_word(access: &Effect) -> bool {
    access.address % 4 + u64::from(access.size) <= 4
}

fn words(access: &Effect) -> impl Iterator<Item = usize> + use<> {
    let count = ((access.address % 4) as usize + usize::from(access.size)).div_ceil(4);
    (first_word(access)..).take(count).map(|word| word % WORDS)
}

impl RecentStores {
    /// Notes a store, with a time that means whatever the model needs.
    #[inline(always)]
    pub fn add(&mut self, store: &Effect, time: u64) {
        let entry = Store { time, address: store.address as u32, size: store.size };
        if is_in_one_word(store) {
            self.0[first_word(store)] = entry;
        } else {
            words(store).for_each(|word| self.0[word] = entry);
        }
    }

    /// Whether any store that could match `load` has a time after `since`.
    #[inline(always)]
    pub fn any_since(&self, load: &Effect, since: u64) -> bool {
        if is_in_one_word(load) {
            self.0[first_word(load)].time > since
        } else {
            words(load).any(|word| self.0[word].time > since)
        }
    }

    /// The same for a naturally aligned load of up to 16 bytes, with no branch on its usual sizes.
    #[inline(always)]
    pub fn any_since_aligned(&self, load: &Effect, since: u64) -> bool {
        if load.size > 8 {
            return self.any_since(load, since);
        }
        let first = first_word(load);
        self.0[first].time.max(self.0[(first + usize::from(load.size / 8)) % WORDS].time) > since
    }

    /// The latest time of any store that could match `load`.
    #[inline(always)]
    pub fn latest(&self, load: &Effect) -> u64 {
        if is_in_one_word(load) {
            self.0[first_word(load)].time
        } else {
            words(load).fold(0, |latest, word| latest.max(self.0[word].time))
        }
    }

    /// The latest store that has any of the load's offsets within a page. That is all that hardware
    /// compares at first. A load of no bytes meets none.
    pub fn hazard(&self, load: &Effect) -> Hazard {
        if load.size == 0 {
            return Hazard::default();
        }
        let (address, size) = (load.address as u32, u32::from(load.size));
        let meets = |store: &Store, modulus: u64| {
            let distance = |from: u32, to: u32| u64::from(to.wrapping_sub(from)) % modulus;
            distance(store.address, address) < store.size.into()
                || distance(address, store.address) < size.into()
        };
        let matching = words(load).map(|word| self.0[word]).filter(|store| meets(store, PAGE_SIZE));
        matching.max_by_key(|store| store.time).map_or_else(Hazard::default, |store| {
            let end = u64::from(address.wrapping_sub(store.address)) + u64::from(size);
            let overlap = match meets(&store, 1 << 32) {
                true if end <= store.size.into() => Overlap::All,
                true => Overlap::Part,
                false => Overlap::None,
            };
            Hazard { time: store.time, overlap }
        })
    }
}
