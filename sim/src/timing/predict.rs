//! The parts that branch predictors are made of.

use std::collections::VecDeque;

/// Two-bit saturating counters, chosen by the low bits of an index, with no tags.
#[derive(Clone)]
pub struct Counters(Vec<u8>);

impl Counters {
    /// `entries` is a power of two. Each starts as weakly not taken.
    pub fn new(entries: u64) -> Self {
        Self(vec![1; entries as usize])
    }

    /// Returns the prediction, then trains on the outcome.
    #[inline(always)]
    pub fn predict_and_train(&mut self, index: u64, taken: bool) -> bool {
        let mask = self.0.len() - 1;
        let counter = &mut self.0[index as usize & mask];
        let predicted = *counter >= 2;
        *counter = (*counter + 2 * u8::from(taken)).clamp(1, 4) - 1;
        predicted
    }
}

/// Return addresses. When it is full, a call pushes out the oldest.
#[derive(Clone)]
pub struct LinkStack {
    addresses: VecDeque<u64>,
    depth: usize,
}

impl LinkStack {
    pub fn new(depth: usize) -> Self {
        Self { addresses: VecDeque::new(), depth }
    }

    #[inline]
    pub fn push(&mut self, address: u64) {
        if self.addresses.len() == self.depth {
            self.addresses.pop_front();
        }
        self.addresses.push_back(address);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<u64> {
        self.addresses.pop_back()
    }

    pub fn clear(&mut self) {
        self.addresses.clear();
    }
}

/// A set-associative table that gives up its least recently used entry. The low bits of a key choose
/// the set, and no key is `u32::MAX`.
#[derive(Clone)]
pub struct Table<T> {
    /// Each set has its most recently used entry first.
    entries: Vec<(u32, T)>,
    set_mask: usize,
    ways: usize,
}

impl<T: Copy + Default> Table<T> {
    /// There is a power of two of sets.
    pub fn new(entries: u64, ways: u64) -> Self {
        Self {
            entries: vec![(u32::MAX, T::default()); entries as usize],
            set_mask: (entries / ways) as usize - 1,
            ways: ways as usize,
        }
    }

    #[inline(always)]
    fn set(&mut self, key: u32) -> &mut [(u32, T)] {
        &mut self.entries[(key as usize & self.set_mask) * self.ways..][..self.ways]
    }

    #[inline(always)]
    pub fn get(&mut self, key: u32) -> Option<&mut T> {
        let set = self.set(key);
        let way = set.iter().position(|(held, _)| *held == key)?;
        (0..way).rev().for_each(|way| set.swap(way, way + 1));
        Some(&mut set[0].1)
    }

    /// `key` must be absent.
    pub fn insert(&mut self, key: u32, value: T) {
        let set = self.set(key);
        set.rotate_right(1);
        set[0] = (key, value);
    }

    /// Gives `key` a value, and returns the one that it had.
    #[inline(always)]
    pub fn replace(&mut self, key: u32, value: T) -> Option<T> {
        let old = self.get(key).map(|old| std::mem::replace(old, value));
        if old.is_none() {
            self.insert(key, value);
        }
        old
    }
}
