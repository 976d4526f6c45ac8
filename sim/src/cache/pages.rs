//! Where each page lies in physical memory, which decides its place in the outer caches.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::memory::PAGE_SIZE;

/// The hashed page table, placed above any frame. Neighbouring pages hash to neighbouring groups
/// of entries, and the wanted entry is taken to be the first of its group.
const PAGE_TABLE: u64 = 0xffff_0000_0000_0000;
const GROUP_BYTES: u64 = 64;
const GROUPS: u64 = 1 << 17;

/// Gives out frames in the order in which pages are first touched. A copy of a model follows the
/// same run as its original, so the two share this.
#[derive(Clone, Default)]
pub struct Pages(Rc<RefCell<FxHashMap<u64, u64>>>);

impl Pages {
    pub fn physical(&self, address: u64) -> u64 {
        if address >= PAGE_TABLE {
            return address;
        }
        let mut frames = self.0.borrow_mut();
        let next = frames.len() as u64;
        *frames.entry(address / PAGE_SIZE).or_insert(next) * PAGE_SIZE + address % PAGE_SIZE
    }

    /// The frame number of the page that holds `address`.
    pub fn frame(&self, address: u64) -> u64 {
        self.physical(address) / PAGE_SIZE
    }

    /// The address of the page table entry for `address`.
    pub fn entry(address: u64) -> u64 {
        PAGE_TABLE + address / PAGE_SIZE % GROUPS * GROUP_BYTES
    }
}
