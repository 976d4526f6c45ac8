//! Stack distances: how many other lines have been used since a line was last used (Mattson, Gecsei,
//! Slutz and Traiger, 1970). An LRU cache of more lines than that still has it.
//!
//! Each use takes the next stamp and leaves a hole at the line's old one. A distance is the later
//! stamps less the later holes, which a Fenwick tree counts in O(log n). When the stamps run out
//! the holes are closed up, so memory follows the lines and not the uses.

const NEVER: u32 = u32::MAX;
const WORD: u32 = u64::BITS;

/// Lines are numbered from zero by the caller.
#[derive(Default)]
pub struct Stack {
    stamps: Vec<u32>,
    next: u32,
    /// A bit for each stamp.
    holes: Vec<u64>,
    hole_count: u32,
    /// The Fenwick tree over the words of `holes`.
    tree: Vec<u32>,
}

impl Stack {
    /// Absent if the line has not been used.
    pub fn distance(&self, line: usize) -> Option<u32> {
        let stamp = *self.stamps.get(line).filter(|&&stamp| stamp != NEVER)?;
        let later = self.next - 1 - stamp;
        Some(if later == 0 { 0 } else { later - (self.hole_count - self.holes_before(stamp)) })
    }

    /// Makes a line the latest, and returns the distance that it had.
    pub fn touch(&mut self, line: usize) -> Option<u32> {
        let distance = self.distance(line);
        match distance {
            Some(0) => return distance,
            Some(_) => self.vacate(line),
            None => self.stamps.resize(self.stamps.len().max(line + 1), NEVER),
        }
        if (self.next / WORD) as usize == self.holes.len() {
            self.close_up();
        }
        self.stamps[line] = self.next;
        self.next += 1;
        distance
    }

    fn holes_before(&self, stamp: u32) -> u32 {
        let mut words = (stamp / WORD) as usize;
        let mut count = (self.holes[words] & ((1 << (stamp % WORD)) - 1)).count_ones();
        while words > 0 {
            count += self.tree[words - 1];
            words &= words - 1;
        }
        count
    }

    fn vacate(&mut self, line: usize) {
        let stamp = std::mem::replace(&mut self.stamps[line], NEVER);
        let mut node = (stamp / WORD) as usize;
        self.holes[node] |= 1 << (stamp % WORD);
        self.hole_count += 1;
        while let Some(count) = self.tree.get_mut(node) {
            *count += 1;
            node |= node + 1;
        }
    }

    /// Leaves three free stamps for each line, which spreads this work thinly over the uses.
    #[cold]
    fn close_up(&mut self) {
        let mut stamps = std::mem::take(&mut self.stamps);
        for stamp in stamps.iter_mut().filter(|stamp| **stamp != NEVER) {
            *stamp -= self.holes_before(*stamp);
        }
        let (words, next) = (4 * stamps.len() / WORD as usize + 1, self.next - self.hole_count);
        *self = Self { stamps, next, holes: vec![0; words], hole_count: 0, tree: vec![0; words] };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_are_places_in_a_list_that_moves_each_use_to_its_front() {
        let (mut stack, mut list, mut random) = (Stack::default(), Vec::new(), 1_u64);
        for step in 0..30_000 {
            random = random.wrapping_mul(6364136223846793005).wrapping_add(1);
            let line = (random >> 33) as usize % [3, 40, 700][step / 100 % 3];
            let place = list.iter().position(|&held| held == line);
            assert_eq!(stack.touch(line), place.map(|place| place as u32));
            list.retain(|&held| held != line);
            list.insert(0, line);
        }
        assert!(stack.holes.len() <= 4 * 700 / 64 + 1);
    }
}
