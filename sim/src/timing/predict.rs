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
