//! A guest's address spaces: sparse, 64-bit, and backed only where they have been written.

mod code_watch;
mod frames;
mod lookaside;
mod residence;
mod spaces;

use std::ops::Range;

use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use frames::{Frames, ZERO_FRAME};
use residence::Paging;
pub use residence::{Fault, NewFrame, Paged, Place};
pub use spaces::Object;
use spaces::{SharedFrames, Space};

/// Bytes in a page.
pub const PAGE_SIZE: u64 = 4096;

/// What a guest may do with a range of addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Protection {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

impl Protection {
    pub const DATA: Self = Self { read: true, write: true, execute: false };

    fn allows(self, access: Access) -> bool {
        match access {
            Access::Read => self.read,
            Access::Write => self.write,
            Access::Execute => self.execute,
        }
    }
}

/// What was attempted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Execute,
}

/// Why an access failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Unmapped,
    Protected,
    /// The guest has written to all the memory that it may.
    OutOfMemory,
    /// An instruction must take a page fault first. No system is ever refused so.
    NotResident,
    /// A device lies there, and the instruction, such as `dcbz` or `lwarx`, needs cached memory.
    Uncached,
}

/// An access that failed, with its first bad address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub address: u64,
    pub access: Access,
    pub reason: Reason,
}

/// One pool of frames and several address spaces, of which space 0 is current at first. Ranges
/// given to it must be whole pages.
#[derive(Default)]
pub struct Memory {
    space: Space,
    frames: Frames,
    /// The number of `space`.
    current: u32,
    others: FxHashMap<u32, Space>,
    shared: FxHashMap<Object, SharedFrames>,
    /// How many anonymous objects there have been.
    objects: u64,
    /// Absent if every page is resident.
    paging: Option<Paging>,
    is_guest_running: bool,
}

/// Splits an access at page boundaries, into addresses and the matching parts of its buffer.
fn pieces(address: u64, size: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (start, at) = (done, address.wrapping_add(done as u64));
        done = size.min(done + (PAGE_SIZE - at % PAGE_SIZE) as usize);
        (start < size).then_some((at, start..done))
    })
}

#[inline(always)]
fn within_page(address: u64, size: usize) -> Range<usize> {
    let offset = (address % PAGE_SIZE) as usize;
    offset..offset + size
}

impl Memory {
    /// Memory of which at most `limit` bytes can be written to.
    pub fn new(limit: u64) -> Self {
        let mut memory = Self::default();
        memory.frames.limit = limit.min(u64::from(u32::MAX) * PAGE_SIZE);
        memory
    }

    /// What the user is told of [`Reason::OutOfMemory`].
    pub fn exhaustion(&self) -> String {
        let limit = bytesize::ByteSize(self.frames.limit);
        format!(
            "out of memory: a guest may write to at most {limit}, unless --max-memory raises that"
        )
    }

    /// Maps zeros over whatever was in `range`.
    pub fn map(&mut self, range: Range<u64>, protection: Protection) {
        self.unmap(range.clone());
        self.protect(range, protection);
    }

    /// Removes whatever is in `range`.
    pub fn unmap(&mut self, range: Range<u64>) {
        self.discard(range.clone());
        self.drop_backings(&range);
        if !range.is_empty() {
            self.space.regions.remove(range.clone());
            self.unwire(range);
        }
    }

    /// Sets the protection of `range`, mapping any part that was not.
    pub fn protect(&mut self, range: Range<u64>, protection: Protection) {
        if !range.is_empty() {
            self.forget(&range);
            self.space.regions.insert(range, protection);
        }
    }

    /// Makes the private pages of `range` read as zeros again, and frees what backed them.
    pub fn discard(&mut self, range: Range<u64>) {
        self.vacate(&range, None);
        let frames = self.take_frames(&range);
        frames.into_iter().for_each(|(_, frame)| self.frames.drop_user(frame));
    }

    /// Moves the contents of `from` to the range of the same size at `to`, without copying.
    pub fn move_contents(&mut self, from: Range<u64>, to: u64) {
        let frames = self.take_frames(&from);
        self.discard(to..to + (from.end - from.start));
        self.copy_backings(&from, to);
        self.vacate(&from, Some(to));
        for (page, frame) in frames {
            self.space.frame_of_page.insert(page - from.start / PAGE_SIZE + to / PAGE_SIZE, frame);
        }
    }

    /// The mapped ranges.
    pub fn regions(&self) -> &RangeMap<u64, Protection> {
        &self.space.regions
    }

    fn take_frames(&mut self, range: &Range<u64>) -> Vec<(u64, u32)> {
        self.forget(range);
        take_pages(&mut self.space.frame_of_page, range)
    }

    fn forget(&mut self, range: &Range<u64>) {
        self.space.readable.forget(range);
        self.space.writable.forget(range);
        self.space.code.forget(range);
    }

    /// Makes one address unfit to execute whatever its page allows, so that a guest that runs off
    /// the end of its code faults exactly there.
    pub fn stop_fetching_at(&mut self, address: Option<u64>) {
        self.space.fetch_stop = address;
    }

    /// Checks that all `size` bytes at `address` allow `access`.
    pub fn check(&self, address: u64, size: usize, access: Access) -> Result<(), Refusal> {
        let is_fetched = |stop: &u64| stop.wrapping_sub(address) < size as u64;
        let stop =
            self.space.fetch_stop.filter(|stop| access == Access::Execute && is_fetched(stop));
        let size = stop.map_or(size, |stop| stop.wrapping_sub(address) as usize);
        pieces(address, size).try_for_each(|(address, _)| {
            match self.space.regions.get(&address) {
                Some(protection) if protection.allows(access) => Ok(()),
                Some(_) => Err(Refusal { address, access, reason: Reason::Protected }),
                None => Err(Refusal { address, access, reason: Reason::Unmapped }),
            }
        })?;
        stop.map_or(Ok(()), |address| Err(Refusal { address, access, reason: Reason::Protected }))
    }

    /// Reads within one recently read page, or returns false.
    #[inline(always)]
    pub fn try_read_quickly(&self, address: u64, bytes: &mut [u8]) -> bool {
        let frame = self.space.readable.get(address).and_then(|frame| self.frames.bytes.get(frame));
        let source = frame.and_then(|frame| frame.get(within_page(address, bytes.len())));
        source.map(|source| bytes.copy_from_slice(source)).is_some()
    }

    /// Writes within one recently written page that holds no translated code, or returns false.
    #[inline(always)]
    pub fn try_write_quickly(&mut self, address: u64, bytes: &[u8]) -> bool {
        let frame =
            self.space.writable.get(address).and_then(|frame| self.frames.bytes.get_mut(frame));
        let target = frame.and_then(|frame| frame.get_mut(within_page(address, bytes.len())));
        target.map(|target| target.copy_from_slice(bytes)).is_some()
    }

    /// The aligned eight bytes around `address`, if its page has been read recently.
    #[inline(always)]
    pub fn readable_doubleword(&self, address: u64) -> Option<[u8; 8]> {
        let frame = &self.frames.bytes[self.space.readable.get(address)?];
        frame[(address % PAGE_SIZE) as usize & !7..].first_chunk().copied()
    }

    /// The frame of a recently written page that holds no translated code.
    #[inline(always)]
    pub fn writable_frame(&self, address: u64) -> Option<usize> {
        self.space.writable.get(address)
    }

    /// The aligned eight bytes around `address`, in such a frame.
    #[inline(always)]
    pub fn doubleword_mut(&mut self, frame: usize, address: u64) -> Option<&mut [u8; 8]> {
        self.frames.bytes[frame][(address % PAGE_SIZE) as usize & !7..].first_chunk_mut()
    }

    /// Reads as the guest would.
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Refusal> {
        self.reach(address, bytes.len(), Access::Read)?;
        for (address, _) in pieces(address, bytes.len()) {
            // Another mapping may write to a shared page, so it cannot read from the zero frame.
            let frame = match self.frame_at(address) {
                ZERO_FRAME if self.sharing(address).is_some() => self.own_frame(address)?,
                frame => frame,
            };
            if self.is_still_resident(address) {
                self.space.readable.insert(address, frame);
            }
        }
        self.peek(address, bytes);
        Ok(())
    }

    /// Reads whatever the protection. Unmapped bytes are zero.
    pub fn peek(&self, address: u64, bytes: &mut [u8]) {
        for (address, part) in pieces(address, bytes.len()) {
            let frame = &self.frames.bytes[self.frame_at(address) as usize];
            bytes[part.clone()].copy_from_slice(&frame[within_page(address, part.len())]);
        }
    }

    /// Writes as the guest would: nothing at all unless every byte is writable.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Refusal> {
        self.reach(address, bytes.len(), Access::Write)?;
        self.poke(address, bytes)?;
        for (address, _) in pieces(address, bytes.len()) {
            if !self.space.code.watches(address) && self.is_still_resident(address) {
                self.space.writable.insert(address, self.frame_at(address));
            }
        }
        Ok(())
    }

    /// Writes to mapped memory whatever its protection, as a loader does.
    pub fn poke(&mut self, address: u64, bytes: &[u8]) -> Result<(), Refusal> {
        for (address, part) in pieces(address, bytes.len()) {
            let frame = self.own_frame(address)? as usize;
            self.space.code.note_write(address, part.len());
            self.frames.bytes[frame][within_page(address, part.len())]
                .copy_from_slice(&bytes[part]);
        }
        Ok(())
    }

    /// The later pages of a system's access can push out the earlier.
    fn is_still_resident(&self, address: u64) -> bool {
        self.is_guest_running || self.is_resident(address)
    }

    fn frame_at(&self, address: u64) -> u32 {
        let private = self.space.frame_of_page.get(&(address / PAGE_SIZE)).copied();
        private.or_else(|| self.shared_frame(address)).unwrap_or(ZERO_FRAME)
    }

    /// The frame that a write to `address` goes to.
    fn own_frame(&mut self, address: u64) -> Result<u32, Refusal> {
        let old = self.frame_at(address);
        if self.frames.has_one_user(old) {
            return Ok(old);
        }
        let refusal = Refusal { address, access: Access::Write, reason: Reason::OutOfMemory };
        let frame = self.frames.copy(old).ok_or(refusal)?;
        let replaced = match self.sharing(address) {
            Some((frames, page)) => frames.borrow_mut().insert(page, frame),
            None => self.space.frame_of_page.insert(address / PAGE_SIZE, frame),
        };
        replaced.into_iter().for_each(|old| self.frames.drop_user(old));
        self.space.readable.remove(address);
        Ok(frame)
    }

    /// Asks to hear, through [`Self::take_stale_code`], if these bytes change or go away.
    pub fn watch_code(&mut self, address: u64, size: usize) {
        for (address, part) in pieces(address, size) {
            self.space.code.watch(address, part.len());
            self.space.writable.remove(address);
        }
    }

    /// Whether watched code has changed since [`Self::take_stale_code`].
    pub fn has_stale_code(&self) -> bool {
        !self.space.code.stale.is_empty()
    }

    /// The pages whose watched code has changed. They are no longer watched.
    pub fn take_stale_code(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.space.code.stale)
    }
}

fn pages(range: &Range<u64>) -> Range<u64> {
    range.start / PAGE_SIZE..range.end / PAGE_SIZE
}

/// The parts of `map` that lie in `range`.
pub fn overlaps<V: Clone + PartialEq>(
    map: &RangeMap<u64, V>,
    range: &Range<u64>,
) -> Vec<(Range<u64>, V)> {
    let parts = map
        .overlapping(range)
        .map(|(part, value)| (part.start.max(range.start)..part.end.min(range.end), value.clone()));
    parts.filter(|(part, _)| !part.is_empty()).collect()
}

/// Removes the entries for the pages of `range`, in time bounded by the smaller of the two.
fn take_pages<V>(map: &mut FxHashMap<u64, V>, range: &Range<u64>) -> Vec<(u64, V)> {
    let pages = pages(range);
    if pages.end.saturating_sub(pages.start) <= map.len() as u64 {
        pages.filter_map(|page| map.remove_entry(&page)).collect()
    } else {
        map.extract_if(|page, _| pages.contains(page)).collect()
    }
}

#[cfg(test)]
mod tests;
