//! A direct-mapped cache of page lookups. It is for the host's speed alone, and has nothing to do
//! with the simulated processor's TLB.

use std::ops::Range;

use super::{PAGE_SIZE, pages};

const ENTRIES: usize = 2048;
const NO_PAGE: u64 = u64::MAX;

pub struct Lookaside(Box<[(u64, u32); ENTRIES]>);

impl Default for Lookaside {
    fn default() -> Self {
        Self(Box::new([(NO_PAGE, 0); ENTRIES]))
    }
}

#[inline(always)]
fn slot(address: u64) -> usize {
    (address / PAGE_SIZE) as usize % ENTRIES
}

impl Lookaside {
    /// The frame of the page that holds `address`.
    #[inline(always)]
    pub fn get(&self, address: u64) -> Option<usize> {
        let (page, frame) = self.0[slot(address)];
        (page == address / PAGE_SIZE).then_some(frame as usize)
    }

    pub fn insert(&mut self, address: u64, frame: u32) {
        self.0[slot(address)] = (address / PAGE_SIZE, frame);
    }

    pub fn remove(&mut self, address: u64) {
        self.0[slot(address)].0 = NO_PAGE;
    }

    pub fn forget(&mut self, range: &Range<u64>) {
        pages(range).take(ENTRIES).for_each(|page| self.remove(page * PAGE_SIZE));
    }
}
