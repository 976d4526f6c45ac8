//! The directory of one set-associative cache: which lines it holds, and which it gives up next.

use crate::machine::spec::Replacement;
use crate::memory::PAGE_SIZE;

const EMPTY: u64 = u64::MAX;

/// Where a tag is kept: its set times the ways, plus its way.
pub type Slot = usize;

const LATEST: usize = 512;
const NO_LATEST: (u64, Slot) = (EMPTY, 0);

#[derive(Clone)]
pub struct Tags {
    tag_shift: u32,
    set_mask: u64,
    ways: usize,
    replacement: Replacement,
    tags: Vec<u64>,
    /// For the host's speed alone: tags whose use again would change nothing, with their slots. Where
    /// a hit changes the order, that is the latest of each set.
    latest: [(u64, Slot); LATEST],
    latest_mask: u64,
    /// For LRU and FIFO, when each slot was last used or filled. For PLRU, each set's tree.
    order: Vec<u64>,
    /// For each way, the tree bits on its path, and the values with which they point away from it.
    paths: [(u16, u16); 16],
    /// Counts uses, and seeds random choices.
    tick: u64,
}

/// Node 1 is the root of the PLRU tree, node n has children 2n and 2n + 1, and the leaves are the
/// ways. A clear bit points to the lower half (MPC7400 User's Manual, 3-48).
fn tree_path(way: usize, ways: usize) -> (u16, u16) {
    let (mut node, mut path, mut away) = (ways + way % ways, 0, 0);
    while node > 1 {
        path |= 1 << (node / 2);
        away |= u16::from(node % 2 == 0) << (node / 2);
        node /= 2;
    }
    (path, away)
}

impl Tags {
    /// `entries` tags, each covering `tag_bytes`. That and the number of sets are powers of two.
    pub fn new(entries: u64, ways: u64, tag_bytes: u64, replacement: Replacement) -> Self {
        Self {
            tag_shift: tag_bytes.ilog2(),
            set_mask: entries / ways - 1,
            ways: ways as usize,
            replacement,
            tags: vec![EMPTY; entries as usize],
            latest: [NO_LATEST; LATEST],
            latest_mask: match replacement {
                Replacement::Lru | Replacement::Plru => entries / ways - 1,
                Replacement::Fifo | Replacement::Random => u64::MAX,
            },
            order: vec![
                0;
                (entries / if replacement == Replacement::Plru { ways } else { 1 }) as usize
            ],
            paths: std::array::from_fn(|way| tree_path(way, ways as usize)),
            tick: 0,
        }
    }

    /// The tag for `address`, and the first slot of its set.
    #[inline(always)]
    fn locate(&self, address: u64) -> (u64, Slot) {
        let tag = address >> self.tag_shift;
        (tag, (tag & self.set_mask) as usize * self.ways)
    }

    #[inline(always)]
    fn latest(&mut self, tag: u64) -> &mut (u64, Slot) {
        &mut self.latest[(tag & self.latest_mask) as usize % LATEST]
    }

    /// Looks for `address` without disturbing the replacement order. It tries every way, since the
    /// host could not predict where a search would stop.
    #[inline]
    pub fn find(&self, address: u64) -> Option<Slot> {
        let (tag, first) = self.locate(address);
        let ways = self.tags[first..first + self.ways].iter().zip(1..);
        let found = ways.fold(0, |found, (&held, way)| if held == tag { way } else { found });
        (found > 0).then(|| first + found - 1)
    }

    /// Looks for `address`, and counts a hit as a use.
    #[inline(always)]
    pub fn access(&mut self, address: u64) -> Option<Slot> {
        let tag = address >> self.tag_shift;
        let (latest, slot) = *self.latest(tag);
        if latest == tag { Some(slot) } else { self.search(address) }
    }

    #[cold]
    #[inline(never)]
    fn search(&mut self, address: u64) -> Option<Slot> {
        let slot = self.find(address)?;
        Some(self.note_use(address, slot))
    }

    #[inline(always)]
    fn note_use(&mut self, address: u64, slot: Slot) -> Slot {
        let (tag, first) = self.locate(address);
        *self.latest(tag) = (tag, slot);
        if self.replacement == Replacement::Plru {
            let (tree, (path, away)) =
                (&mut self.order[(tag & self.set_mask) as usize], self.paths[slot - first]);
            *tree = *tree & !u64::from(path) | u64::from(away);
        } else if self.replacement == Replacement::Lru {
            self.stamp(slot);
        }
        slot
    }

    #[inline(always)]
    fn stamp(&mut self, slot: Slot) {
        self.tick += 1;
        self.order[slot] = self.tick;
    }

    /// Makes `slot` the next that its set gives up.
    pub fn demote(&mut self, slot: Slot) {
        *self.latest((slot / self.ways) as u64) = NO_LATEST;
        if self.replacement == Replacement::Plru {
            let (tree, (path, away)) =
                (&mut self.order[slot / self.ways], self.paths[slot % self.ways]);
            *tree = *tree & !u64::from(path) | u64::from(path & !away);
        } else {
            self.order[slot] = 0;
        }
    }

    fn victim(&mut self, first: Slot) -> usize {
        let empty = self.tags[first..first + self.ways].iter().position(|&held| held == EMPTY);
        match (self.replacement, empty) {
            // Empty ways get no preference: a real cache is full before a program starts, and the
            // retention figures of AN2203 (p42) show none.
            (Replacement::Random, _) => {
                self.tick =
                    self.tick.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                (self.tick >> 33) as usize % self.ways
            }
            (_, Some(way)) => way,
            (Replacement::Plru, None) => {
                let (mut node, tree) = (1, self.order[first >> self.ways.ilog2()]);
                while node < self.ways {
                    node = 2 * node + (tree >> node & 1) as usize;
                }
                node - self.ways
            }
            (Replacement::Lru | Replacement::Fifo, None) => {
                (0..self.ways).min_by_key(|way| self.order[first + way]).unwrap_or(0)
            }
        }
    }

    /// Gives `address`, which must be absent, a slot. Also returns the address that lost it.
    pub fn insert(&mut self, address: u64) -> (Slot, Option<u64>) {
        let (tag, first) = self.locate(address);
        let slot = first + self.victim(first);
        let evicted = self.tags[slot];
        self.remove(slot);
        self.tags[slot] = tag;
        if self.replacement == Replacement::Fifo {
            self.stamp(slot);
        }
        (self.note_use(address, slot), (evicted != EMPTY).then(|| evicted << self.tag_shift))
    }

    /// Whether `address` was present. It is afterwards.
    #[inline(always)]
    pub fn access_or_insert(&mut self, address: u64) -> bool {
        self.access(address).is_some() || {
            self.insert(address);
            false
        }
    }

    pub fn remove(&mut self, slot: Slot) {
        let tag = std::mem::replace(&mut self.tags[slot], EMPTY);
        let latest = self.latest(tag);
        if latest.0 == tag {
            *latest = NO_LATEST;
        }
    }

    /// The addresses held that lie as far into their pages as `address` does.
    pub fn at_page_offset(&self, address: u64) -> impl Iterator<Item = u64> {
        let (offset, span) = (address % PAGE_SIZE, (self.set_mask + 1) << self.tag_shift);
        let sets = (offset % span..span).step_by(PAGE_SIZE as usize).map(|it| self.locate(it).1);
        let tags = sets.flat_map(|first| &self.tags[first..first + self.ways]);
        let held = tags.filter(|&&tag| tag != EMPTY).map(|tag| tag << self.tag_shift);
        held.filter(move |held| held % PAGE_SIZE == offset)
    }

    /// Gives every tag another address in the same set.
    pub fn rename(&mut self, new_address: impl Fn(u64) -> u64) {
        for tag in self.tags.iter_mut().filter(|tag| **tag != EMPTY) {
            *tag = new_address(*tag << self.tag_shift) >> self.tag_shift;
        }
        self.latest.fill(NO_LATEST);
    }

    /// The address of every line that is present.
    pub fn addresses(&self) -> Vec<u64> {
        self.tags.iter().filter(|&&tag| tag != EMPTY).map(|tag| tag << self.tag_shift).collect()
    }

    pub fn clear(&mut self) {
        self.tags.fill(EMPTY);
        self.latest.fill(NO_LATEST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One set of eight ways, holding addresses 0 to 7 in those ways.
    fn full_set(replacement: Replacement) -> Tags {
        let mut tags = Tags::new(8, 8, 1, replacement);
        (0..8).for_each(|address| assert_eq!(tags.insert(address), (address as Slot, None)));
        tags
    }

    fn evictions(tags: &mut Tags, count: u64) -> Vec<u64> {
        (0..count).map(|new| tags.insert(100 + new).1.unwrap()).collect()
    }

    #[test]
    fn plru_alternates_between_the_halves_of_its_tree() {
        assert_eq!(evictions(&mut full_set(Replacement::Plru), 8), [0, 4, 2, 6, 1, 5, 3, 7]);
    }

    #[test]
    fn a_hit_saves_a_line_under_lru_but_not_under_fifo() {
        for (replacement, expected) in [(Replacement::Lru, [1, 2]), (Replacement::Fifo, [0, 1])] {
            let mut tags = full_set(replacement);
            tags.access(0);
            assert_eq!(evictions(&mut tags, 2), expected);
        }
    }

    #[test]
    fn a_demoted_line_is_the_next_out() {
        for replacement in [Replacement::Plru, Replacement::Lru, Replacement::Fifo] {
            for way in 0..8 {
                let mut tags = full_set(replacement);
                tags.demote(way);
                assert_eq!(evictions(&mut tags, 1), [way as u64]);
            }
        }
    }
}
