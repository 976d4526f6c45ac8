//! The cache that a miss is judged against: as large as the real one and given the same requests,
//! prefetches included, but fully associative and LRU (Hill and Smith, 1989).

use rustc_hash::FxHashMap;

use super::stack::Stack;

/// Why a line was absent, if it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Cold,
    Capacity,
    Conflict,
}

/// Numbers the lines in the order in which they are met.
pub struct Lines {
    pub bytes: u64,
    numbers: FxHashMap<u64, u32>,
}

impl Lines {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, numbers: FxHashMap::default() }
    }

    pub fn number(&mut self, address: u64) -> usize {
        let next = self.numbers.len() as u32;
        *self.numbers.entry(address >> self.bytes.trailing_zeros()).or_insert(next) as usize
    }
}

/// The entry for a line, in a table that grows to hold it.
pub fn entry<T: Clone + Default>(table: &mut Vec<T>, index: usize) -> &mut T {
    if index >= table.len() {
        table.resize(index + 1, T::default());
    }
    &mut table[index]
}

pub struct Shadow {
    tags: u32,
    sectors: u64,
    /// A tag goes by the number of its first line.
    stack: Stack,
    /// By line: what a miss would be, while its tag is held.
    kinds: Vec<Kind>,
}

impl Shadow {
    pub fn new(tags: u64, sectors: u64) -> Self {
        Self { tags: tags as u32, sectors, stack: Stack::default(), kinds: Vec::new() }
    }

    /// Asks for `line`, which holds `address`. Returns the kind of the real cache's miss, if it has one.
    pub fn request(&mut self, line: usize, address: u64, lines: &mut Lines) -> Kind {
        let (sectors, bytes) = (self.sectors, lines.bytes);
        let mut sector = |n: u64| match sectors {
            1 => line,
            _ => lines.number((address & !(sectors * bytes - 1)) + n * bytes),
        };
        if self.stack.touch(sector(0)).is_none_or(|distance| distance >= self.tags) {
            for n in 0..sectors {
                let kind = entry(&mut self.kinds, sector(n));
                *kind = if *kind == Kind::Cold { Kind::Cold } else { Kind::Capacity };
            }
        }
        std::mem::replace(entry(&mut self.kinds, line), Kind::Conflict)
    }

    /// The same for a store that brings no line in, to a cache without sectors.
    pub fn store_through(&mut self, line: usize) -> Kind {
        match *entry(&mut self.kinds, line) {
            Kind::Conflict if self.stack.distance(line) < Some(self.tags) => {
                self.stack.touch(line);
                Kind::Conflict
            }
            Kind::Cold => Kind::Cold,
            _ => Kind::Capacity,
        }
    }

    /// The program has removed a line, so no cache of any size would have it.
    pub fn flush(&mut self, line: usize) {
        *entry(&mut self.kinds, line) = Kind::Cold;
    }
}
