//! Where each page lies in physical memory, which decides its place in the outer caches.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::memory::PAGE_SIZE;

/// The page table, which is at the same address in both spaces. Of a tree, only the last level is read.
pub const PAGE_TABLE: u64 = 0xffff_0000_0000_0000;
const TABLE_BYTES: u64 = 8 << 20;

/// In a hashed table, neighbouring pages hash to neighbouring groups of entries, and the wanted entry
/// is taken to be the first of its group.
const GROUP_BYTES: u64 = 64;

#[derive(Default)]
struct Frames {
    of_page: FxHashMap<u64, u64>,
    pages: Vec<u64>,
}

/// Gives out frames in the order in which pages are first touched. A copy of a model follows the
/// same run as its original, so the two share this.
#[derive(Clone, Default)]
pub struct Pages(Rc<RefCell<Frames>>);

impl Pages {
    /// The frame number of the page that holds `address`.
    pub fn frame(&self, address: u64) -> u64 {
        let Frames { of_page, pages } = &mut *self.0.borrow_mut();
        *of_page.entry(address / PAGE_SIZE).or_insert_with_key(|&page| {
            pages.push(page);
            pages.len() as u64 - 1
        })
    }

    pub fn physical(&self, address: u64) -> u64 {
        if address >= PAGE_TABLE {
            address
        } else {
            self.frame(address) * PAGE_SIZE + address % PAGE_SIZE
        }
    }

    pub fn virtual_address(&self, physical: u64) -> u64 {
        let frames = self.0.borrow();
        let page = frames.pages.get((physical / PAGE_SIZE) as usize);
        page.map_or(physical, |page| page * PAGE_SIZE + physical % PAGE_SIZE)
    }

    /// The address of the page table entry for `address`.
    pub fn entry(address: u64, entry_bytes: Option<u64>) -> u64 {
        PAGE_TABLE + address / PAGE_SIZE * entry_bytes.unwrap_or(GROUP_BYTES) % TABLE_BYTES
    }
}
