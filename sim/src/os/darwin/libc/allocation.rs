//! `malloc`, and the pages beneath it. As on Mac OS X, blocks are aligned to 16 bytes, and large ones
//! are whole pages of their own. What is known of each is kept on the host.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::errno::*;
use super::{Libc, Outcome, Routine, Stop, Wide, routines};
use crate::memory::PAGE_SIZE;

/// From this size on, a block is mapped and unmapped by itself.
const LARGE: u64 = 128 << 10;
const REGION: u64 = 1 << 20;
const SMALLEST: u64 = 16;

const READ_WRITE: u64 = 3;
const PRIVATE_ANONYMOUS: u64 = 0x22;

#[derive(Default)]
struct Heap {
    unused: Range<u64>,
    /// Each block's room.
    live: FxHashMap<u64, u64>,
    /// By room. The block that was freed last is used first.
    free: FxHashMap<u64, Vec<u64>>,
}

/// Eight sizes to each doubling, so that a growing block leaves little behind.
fn room_for(size: u64) -> Option<u64> {
    let step =
        if size >= LARGE { PAGE_SIZE } else { (size.next_power_of_two() / 16).max(SMALLEST) };
    size.max(1).checked_next_multiple_of(step)
}

/// A block for a routine's own use, which goes back to the heap when it is dropped.
pub struct Scratch<'a> {
    c: &'a Libc,
    pub address: u64,
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        // A routine that `longjmp` abandons is dropped too, when it cannot call the kernel.
        self.c.with(|heap: &mut Heap| {
            let room = heap.live.remove(&self.address).unwrap_or(0);
            heap.free.entry(room).or_default().push(self.address);
        });
    }
}

impl Libc {
    pub async fn map_pages(&self, size: u64) -> Outcome {
        self.kernel("mmap", &[0, size, READ_WRITE, PRIVATE_ANONYMOUS, u64::MAX]).await
    }

    /// The block, and whether it is known to hold zeros. `alignment` is at most a page.
    async fn take_block(&self, size: u64, alignment: u64) -> Outcome<(u64, bool)> {
        let room = room_for(size).ok_or(ENOMEM)?;
        let reused = self
            .with(|heap: &mut Heap| heap.free.get_mut(&room)?.pop_if(|it| *it % alignment == 0));
        let address = match reused {
            Some(address) => address,
            None if room >= LARGE => self.map_pages(room).await?,
            None => loop {
                let fresh = self.with(|Heap { unused, .. }| {
                    let start = Some(unused.start.next_multiple_of(alignment))
                        .filter(|it| it + room <= unused.end)?;
                    unused.start = start + room;
                    Some(start)
                });
                if let Some(address) = fresh {
                    break address;
                }
                let region = self.map_pages(REGION).await?;
                self.with(|heap: &mut Heap| heap.unused = region..region + REGION);
            },
        };
        self.with(|heap: &mut Heap| heap.live.insert(address, room));
        Ok((address, reused.is_none()))
    }

    pub async fn allocate(&self, size: u64) -> Outcome {
        Ok(self.take_block(size, SMALLEST).await?.0)
    }

    pub async fn allocate_zeroed(&self, size: u64) -> Outcome {
        let (address, is_clear) = self.take_block(size, SMALLEST).await?;
        if !is_clear {
            self.write(address, &vec![0; size as usize])?;
        }
        Ok(address)
    }

    /// A copy of `text`, with a zero after it, that the guest may free.
    pub async fn duplicate(&self, text: &[u8]) -> Outcome {
        let address = self.allocate(text.len() as u64 + 1).await?;
        self.set_string(address, text)?;
        Ok(address)
    }

    /// `size` must be below [`LARGE`].
    pub async fn scratch(&self, size: u64) -> Outcome<Scratch<'_>> {
        Ok(Scratch { c: self, address: self.allocate(size).await? })
    }

    fn room_of(&self, address: u64) -> Option<u64> {
        self.with(|heap: &mut Heap| heap.live.get(&address).copied())
    }

    /// Mac OS X complains of a bad pointer, and goes on.
    pub async fn free(&self, address: u64) -> Outcome<()> {
        match self.with(|heap: &mut Heap| heap.live.remove(&address)) {
            Some(room @ LARGE..) => _ = self.kernel("munmap", &[address, room]).await?,
            Some(room) => self.with(|heap: &mut Heap| heap.free.entry(room).or_default().push(address)),
            None if address == 0 => {}
            None => self.note("The program freed a pointer that it had freed before, or that `malloc` never gave."),
        }
        Ok(())
    }

    pub async fn reallocate(&self, address: u64, size: u64) -> Outcome {
        const MAY_MOVE: u64 = 1;
        let wanted = room_for(size).ok_or(ENOMEM)?;
        let Some(room) = self.room_of(address) else {
            self.free(address).await?;
            return self.allocate(size).await;
        };
        if (room / 2..=room).contains(&wanted) {
            return Ok(address);
        } else if room.min(wanted) >= LARGE {
            let moved = self.kernel("mremap", &[address, room, wanted, MAY_MOVE]).await?;
            self.with(|heap: &mut Heap| {
                (heap.live.remove(&address), heap.live.insert(moved, wanted))
            });
            return Ok(moved);
        }
        let moved = self.allocate(size).await?;
        self.write(moved, &self.read(address, room.min(size))?)?;
        self.free(address).await?;
        Ok(moved)
    }
}

async fn map(
    c: &Libc,
    [address, size]: [u64; 2],
    protection: u32,
    flags: u32,
    file: i32,
    offset: i64,
) -> Outcome {
    // MAP_SHARED, MAP_PRIVATE and MAP_FIXED are the same. A mapping is private unless it says not.
    let sharing = if flags & 1 != 0 { 1 } else { 2 };
    let flags = sharing | flags & 0x10 | if flags & 0x1000 != 0 { 0x20 } else { 0 };
    c.kernel("mmap", &[address, size, protection.into(), flags.into(), file as u64, offset as u64])
        .await
}

/// The form of result that Mach's calls have.
fn mach_result(outcome: Outcome) -> Outcome<i32> {
    const KERN_NO_SPACE: i32 = 3;
    match outcome {
        Err(Stop::Error(_)) => Ok(KERN_NO_SPACE),
        outcome => outcome.map(|_| 0),
    }
}

#[rustfmt::skip]
pub const ROUTINES: &[Routine] = routines! { c, 150;
    "malloc"(size) => c.or(0, c.allocate(size).await)?,
    "calloc"(count, size) => c.or(0, c.allocate_zeroed(count.saturating_mul(size)).await)?,
    "valloc"(size) => c.or(0, c.take_block(size, PAGE_SIZE).await.map(|it| it.0))?,
    "posix_memalign"(result, alignment, size) => match c.take_block(size, alignment.clamp(SMALLEST, PAGE_SIZE).next_power_of_two()).await {
        _ if !alignment.is_power_of_two() || alignment > PAGE_SIZE => EINVAL.0,
        Ok((address, _)) => c.set_word(result, address).map(|()| 0)?,
        Err(_) => ENOMEM.0,
    },
    "realloc"(address, size) => c.or(0, c.reallocate(address, size).await)?,
    "reallocf"(address, size) => match c.or(0, c.reallocate(address, size).await)? {
        0 => c.free(address).await.map(|()| 0)?,
        moved => moved,
    },
    "free"(address) => c.free(address).await?,
    // There is only the default zone.
    "malloc_default_zone" | "malloc_zone_from_ptr"() => c.reserve("zone", 128)?,
    "malloc_zone_malloc"(_, size) => c.or(0, c.allocate(size).await)?,
    "malloc_zone_calloc"(_, count, size) => c.or(0, c.allocate_zeroed(count.saturating_mul(size)).await)?,
    "malloc_zone_realloc"(_, address, size) => c.or(0, c.reallocate(address, size).await)?,
    "malloc_zone_free"(_, address) => c.free(address).await?,
    "malloc_size"(address) => c.room_of(address).unwrap_or(0),
    "malloc_good_size"(size) => room_for(size).unwrap_or(size),

    "mmap"(address, size, protection: u32, flags: u32, file: i32, offset: Wide) => map(c, [address, size], protection, flags, file, offset.0).await?,
    "munmap"(address, size) => c.kernel("munmap", &[address, size]).await?,
    "mprotect"(address, size, protection: u32) => c.kernel("mprotect", &[address, size, protection.into()]).await?,
    "msync"(address, size) => c.kernel("msync", &[address, size]).await?,
    "mlock"(address, size) => c.kernel("mlock", &[address, size]).await?,
    "munlock"(address, size) => c.kernel("munlock", &[address, size]).await?,
    // Darwin's advice never discards contents.
    "madvise" | "posix_madvise"() => 0,
    "getpagesize"() => PAGE_SIZE,
    "vm_allocate"(_, place, size, is_anywhere: u32) => {
        let (address, fixed) = if is_anywhere & 1 != 0 { (0, 0) } else { (c.word(place)?, 0x10) };
        let mapped = map(c, [address, size], 3, 0x1000 | fixed, -1, 0).await;
        mach_result(mapped.and_then(|address| c.set_word(place, address).map(|()| 0)))?
    },
    "vm_deallocate"(_, address, size) => mach_result(c.kernel("munmap", &[address, size]).await)?,
    "vm_protect"(_, address, size, _, protection: u32) => mach_result(c.kernel("mprotect", &[address, size, protection.into()]).await)?,
};
