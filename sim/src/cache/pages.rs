//! Where each page lies in physical memory, which decides its place in the outer caches.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::memory::{PAGE_SIZE, Place};

/// The page table, which is at the same address in both spaces. Of a tree, only the last level is read.
pub const PAGE_TABLE: u64 = 0xffff_0000_0000_0000;
const TABLE_BYTES: u64 = 8 << 20;

/// In a hashed table, neighbouring pages hash to neighbouring groups of entries, and the wanted entry
/// is taken to be the first of its group.
const GROUP_BYTES: u64 = 64;

/// The caches know the addresses of the current space as they are. In those of another, the bits
/// from here up to the last but one hold the exclusive or of the two spaces' numbers.
const SPACE_SHIFT: u32 = 48;
const SPACES: u32 = 1 << 15;

/// How far apart, in entries, the spaces begin in the page table. Any odd number would do.
const SPACE_STRIDE: u64 = 0x9e37;

/// Changes the space bits of an address. The upper half is the kernel's, and in every space.
pub fn in_space(address: u64, bits: u64) -> u64 {
    if address >> 63 == 0 { address ^ bits } else { address }
}

/// Who has a frame.
#[derive(Clone, Copy)]
struct Owner {
    /// The page that was given it last, with the number of its space in its space bits.
    page: Option<u64>,
    /// Whether other pages may have it too.
    is_shared: bool,
}

#[derive(Default)]
struct Frames {
    /// By space, and then by the address of the page within it.
    of_page: Vec<FxHashMap<u64, u64>>,
    of_place: FxHashMap<Place, u64>,
    owners: Vec<Owner>,
}

impl Frames {
    /// The table for `page`, which has the number of its space in its space bits, and its key there.
    fn table(&mut self, page: u64) -> (&mut FxHashMap<u64, u64>, u64) {
        let space = if page >> 63 == 0 { page >> SPACE_SHIFT } else { 0 };
        if self.of_page.len() <= space as usize {
            self.of_page.resize_with(space as usize + 1, FxHashMap::default);
        }
        (&mut self.of_page[space as usize], (page ^ space << SPACE_SHIFT) / PAGE_SIZE)
    }
}

fn space_bits(space: u32) -> u64 {
    u64::from(space % SPACES) << SPACE_SHIFT
}

/// Gives out frames in the order in which pages are first touched. A copy of a model follows the
/// same run as its original, so the two share the frames, as do the processors of one machine.
#[derive(Clone, Default)]
pub struct Pages {
    frames: Rc<RefCell<Frames>>,
    /// The number of the current space, as space bits.
    space: u64,
}

impl Pages {
    /// Returns the space bits that change in every address.
    pub fn switch(&mut self, space: u32) -> u64 {
        let bits = space_bits(space);
        std::mem::replace(&mut self.space, bits) ^ bits
    }

    /// The address by which the caches know the page at `address` in `space`.
    pub fn page_in(&self, space: u32, address: u64) -> u64 {
        in_space(address - address % PAGE_SIZE, space_bits(space) ^ self.space)
    }

    /// The frame number of the page that holds `address`.
    pub fn frame(&self, address: u64) -> u64 {
        let frames = &mut *self.frames.borrow_mut();
        let page = in_space(address - address % PAGE_SIZE, self.space);
        let fresh = frames.owners.len() as u64;
        let (table, key) = frames.table(page);
        if let Some(&frame) = table.get(&key) {
            return frame;
        }
        table.insert(key, fresh);
        frames.owners.push(Owner { page: Some(page), is_shared: false });
        fresh
    }

    /// Gives `page` the frame of `place`, or else none that another page has. Returns the physical
    /// address that it has lost, if any.
    pub fn place(&self, page: u64, place: Option<Place>) -> Option<u64> {
        let frames = &mut *self.frames.borrow_mut();
        let page = in_space(page, self.space);
        let (table, key) = frames.table(page);
        let old = table.get(&key).copied();
        let fresh = frames.owners.len() as u64;
        let new = match place {
            Some(place) => *frames.of_place.entry(place).or_insert(fresh),
            None if frames.owners[old? as usize].is_shared => fresh,
            None => return None,
        };
        if let Some(old) = old {
            frames.owners[old as usize].page.take_if(|owner| *owner == page);
        }
        let owner = Owner { page: Some(page), is_shared: place.is_some() };
        match frames.owners.get_mut(new as usize) {
            Some(last) => *last = owner,
            None => frames.owners.push(owner),
        }
        frames.table(page).0.insert(key, new);
        old.filter(|&old| old != new).map(|old| old * PAGE_SIZE)
    }

    /// Gives `child` the frames of `parent`.
    pub fn fork(&self, parent: u32, child: u32) {
        let frames = &mut *self.frames.borrow_mut();
        let table = frames.table(space_bits(parent)).0.clone();
        table.values().for_each(|&frame| frames.owners[frame as usize].is_shared = true);
        *frames.table(space_bits(child)).0 = table;
    }

    pub fn release(&self, space: u32) {
        *self.frames.borrow_mut().table(space_bits(space)).0 = FxHashMap::default();
    }

    /// Whether several pages may have the frame that holds `physical`.
    pub fn is_shared(&self, physical: u64) -> bool {
        let frames = self.frames.borrow();
        frames.owners.get((physical / PAGE_SIZE) as usize).is_some_and(|owner| owner.is_shared)
    }

    pub fn physical(&self, address: u64) -> u64 {
        if address >= PAGE_TABLE {
            address
        } else {
            self.frame(address) * PAGE_SIZE + address % PAGE_SIZE
        }
    }

    /// Of a frame that several pages have, this finds one.
    pub fn virtual_address(&self, physical: u64) -> Option<u64> {
        match self.frames.borrow().owners.get((physical / PAGE_SIZE) as usize) {
            Some(owner) => Some(in_space(owner.page?, self.space) + physical % PAGE_SIZE),
            None => Some(physical),
        }
    }

    /// The address of the page table entry for `address`.
    pub fn entry(&self, address: u64, entry_bytes: Option<u64>) -> u64 {
        let index = address / PAGE_SIZE + (self.space >> SPACE_SHIFT) * SPACE_STRIDE;
        PAGE_TABLE + index * entry_bytes.unwrap_or(GROUP_BYTES) % TABLE_BYTES
    }
}
