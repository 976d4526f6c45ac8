//! What a cache study leaves behind. Saved profiles hold the names of these fields.

use serde::{Deserialize, Serialize};

/// One of the two caches that are studied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheLevel {
    /// The L1 data cache.
    L1d,
    /// The L2 cache, which holds code too.
    L2,
}

impl CacheLevel {
    /// Both, in the order of every pair in a [`CacheStudy`].
    pub const BOTH: [Self; 2] = [Self::L1d, Self::L2];

    /// The event that counts its demand misses.
    pub fn misses(self) -> crate::Event {
        match self {
            Self::L1d => crate::Event::L1dMisses,
            Self::L2 => crate::Event::L2Misses,
        }
    }
}

/// What an address belonged to when it was used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Data {
    /// The variable whose symbol is at this address.
    Global(u64),
    /// The blocks that the instruction at this address asked the allocator for.
    Heap(u64),
    /// The memory that the instruction at this address called `mmap` for.
    Mapping(u64),
    /// The main thread's stack.
    Stack,
    /// What the allocator touched outside any live block: its own records, and blocks that it was
    /// still clearing or copying.
    Allocator,
    /// Instructions.
    Code,
    /// Anything else, such as constants that have no symbol.
    Other,
}

/// A global, or all the blocks from one allocation site.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataObject {
    /// Which it is.
    pub data: Data,
    /// The symbol of the global, or of the function that allocated. It is not demangled.
    pub symbol: Option<String>,
    /// The blocks of the whole run, whether recorded or not. A global is one.
    pub blocks: u64,
    /// The size of the largest.
    pub largest: u64,
}

/// Misses and fetched lines in one cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineCounts {
    /// Demand misses that a cache of any size would have had.
    pub cold: u64,
    /// Others that a fully associative LRU cache of this size would have had.
    pub capacity: u64,
    /// The rest.
    pub conflict: u64,
    /// Fetched lines that were used. Each is charged to its first use.
    pub lines: u64,
    /// Those of them that a prefetch had brought, so that the use was no miss.
    pub prefetched: u64,
    /// The bytes of those lines that any instruction read or wrote before they left.
    pub used_bytes: u64,
    /// Prefetched lines that were never used. Each is charged to what asked for it.
    pub unused: u64,
}

impl LineCounts {
    /// All the demand misses.
    pub fn misses(&self) -> u64 {
        self.cold + self.capacity + self.conflict
    }

    /// Every count, the three kinds of miss first.
    pub fn each_mut(&mut self) -> [&mut u64; 7] {
        let Self { cold, capacity, conflict, lines, prefetched, used_bytes, unused } = self;
        [cold, capacity, conflict, lines, prefetched, used_bytes, unused]
    }
}

impl std::ops::AddAssign for LineCounts {
    fn add_assign(&mut self, mut other: Self) {
        self.each_mut().into_iter().zip(other.each_mut()).for_each(|(sum, more)| *sum += *more);
    }
}

impl std::iter::Sum for LineCounts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

/// What one instruction did to the caches with one piece of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataUse {
    /// The instruction's address.
    pub address: u64,
    /// Whether this is the marked part of its execution.
    pub marked: bool,
    /// The data.
    pub data: Data,
    /// The step in bytes from its previous access, if it came to most new lines by the same one.
    pub stride: Option<i64>,
    /// By [`CacheLevel`].
    pub counts: [LineCounts; 2],
}

/// The shape of a cache, and the demand on each of its sets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetMap {
    /// The tags in a set.
    pub ways: u64,
    /// The bytes that a tag covers: a line, or several in a sectored cache.
    pub tag_bytes: u64,
    /// Demand accesses, by set.
    pub accesses: Vec<u64>,
    /// Demand misses, by set.
    pub misses: Vec<u64>,
}

impl SetMap {
    /// The size of the cache.
    pub fn bytes(&self) -> u64 {
        self.accesses.len() as u64 * self.ways * self.tag_bytes
    }
}

/// What `Options::study_caches` records. An instruction's misses here sum to those of its site.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CacheStudy {
    /// By address, mark and data.
    pub uses: Vec<DataUse>,
    /// The globals and allocation sites among those, by data.
    pub objects: Vec<DataObject>,
    /// By [`CacheLevel`].
    pub sets: [SetMap; 2],
    /// The loads and stores that found a line for the first time.
    pub first_uses: u64,
    /// The others. Entry `n` counts those that need a fully associative LRU cache of 2ⁿ lines to
    /// hit, and would miss in one of half that size.
    pub reuses: Vec<u64>,
}

impl CacheStudy {
    /// The loads and stores that the curve is made from.
    pub fn accesses(&self) -> u64 {
        self.first_uses + self.reuses.iter().sum::<u64>()
    }

    /// Each size in bytes, with the misses of a fully associative LRU cache of that size that has no
    /// prefetching. It doubles from one line until only first uses miss.
    pub fn curve(&self) -> impl Iterator<Item = (u64, u64)> {
        let (line, mut misses) = (self.sets[CacheLevel::L1d as usize].tag_bytes, self.accesses());
        self.reuses.iter().enumerate().map(move |(power, hits)| {
            misses -= hits;
            (line << power, misses)
        })
    }
}
