//! Seeded choices.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub struct Random(TestRng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn any(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub fn below(&mut self, count: usize) -> usize {
        (self.any() % count as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn among<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *self.among(choices)
    }

    /// One of the words of `choices`.
    pub fn word<'a>(&mut self, choices: &'a str) -> &'a str {
        self.pick(&Vec::from_iter(choices.split_whitespace()))
    }

    /// A small number, or one at or near a power of two or the edge of an integer type.
    pub fn awkward(&mut self) -> u64 {
        let edge = match self.below(8) {
            0 => return self.below(3) as u64,
            1 => return self.below(70) as u64,
            2 => return self.any() >> self.below(64),
            3 => 0,
            4 => 1 << self.below(64),
            5 => u64::MAX << self.below(64),
            _ => 1_u64 << self.pick(&[7, 8, 12, 15, 16, 31, 31, 32, 32, 63, 63]),
        };
        edge.wrapping_add_signed(self.pick(&[0, 0, 0, -1, -1, -1, 1, -2, -4, -8, -4096]))
    }
}
