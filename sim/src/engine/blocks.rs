//! Straight runs of predecoded instructions, and the cache that finds them by address.

use porbeagle_isa::flow::Flow;
use rustc_hash::FxHashMap;

use super::Architecture;
use super::fixer::Patch;
use crate::counts::{FunctionId, SiteId};
use crate::memory::PAGE_SIZE;

/// The most instructions in a block.
pub const BLOCK_LIMIT: usize = 64;

/// About 15 MB of blocks, counting each as its instructions plus [`BLOCK_OVERHEAD`]. The cache
/// starts again when it is full.
const CACHE_LIMIT: usize = 300_000;
const BLOCK_OVERHEAD: usize = 10;

const RECENT_ENTRIES: usize = 1 << 14;

/// Only a block's last instruction can branch or change the mode, and all are in one function.
///
/// The fields are in the order of their use, so that running a block touches few of the host's lines.
#[repr(C, align(64))]
pub struct Block<A: Architecture, Timing> {
    pub address: u64,
    pub mode: u64,
    /// The address after the last instruction.
    pub end: u64,
    pub operations: Box<[A::Operation]>,
    /// Guesses at the next block: by falling through, and by branching.
    pub successors: [u32; 2],
    pub function: Option<FunctionId>,
    /// Whether the first instruction reads the clock. No other can.
    pub reads_clock: bool,
    /// Whether recording may start or stop here, or the system has a hook here.
    pub is_boundary: bool,
    pub marked: bool,
    /// The address of the last instruction, and its flow.
    pub last_address: u64,
    pub exit: Flow,
    /// Runs to the end, which are not yet in the ledger.
    pub executions: u64,
    /// How many of those left by a taken branch.
    pub taken: u64,
    /// The value of `taken` at which to time this block's loop at another alignment.
    pub next_trial: u64,
    pub timing: Timing,
    /// Present if a fix covers any of its instructions.
    pub patch: Option<Box<Patch<Timing>>>,
    pub sites: Box<[SiteId]>,
    /// Each instruction's distance from `address`.
    pub offsets: Box<[u16]>,
}

impl<A: Architecture, Timing> Block<A, Timing> {
    /// The address of an instruction, or of the end for the place after the last.
    pub fn address_of(&self, index: usize) -> u64 {
        self.offsets.get(index).map_or(self.end, |&offset| self.address + u64::from(offset))
    }

    fn pages(&self) -> std::ops::RangeInclusive<u64> {
        self.address / PAGE_SIZE..=self.end.wrapping_sub(1) / PAGE_SIZE
    }
}

pub struct BlockCache<A: Architecture, Timing> {
    /// A block that has gone stale stays here, unreachable, until the cache starts again.
    blocks: Vec<Block<A, Timing>>,
    /// Guesses by address, to be checked against the block.
    recent: Box<[u32; RECENT_ENTRIES]>,
    by_key: FxHashMap<(u64, u64), u32>,
    by_page: FxHashMap<u64, Vec<u32>>,
    size: usize,
}

const NO_BLOCK: u32 = u32::MAX;

/// A mode that no processor is ever in.
const STALE: u64 = u64::MAX;

#[inline(always)]
fn slot(address: u64) -> usize {
    (address ^ address >> 2) as usize % RECENT_ENTRIES
}

impl<A: Architecture, Timing> BlockCache<A, Timing> {
    pub fn new() -> Self {
        Self {
            blocks: Vec::new(),
            recent: Box::new([NO_BLOCK; RECENT_ENTRIES]),
            by_key: FxHashMap::default(),
            by_page: FxHashMap::default(),
            size: 0,
        }
    }

    #[inline(always)]
    pub fn find(&mut self, address: u64, mode: u64) -> Option<usize> {
        let mut id = self.recent[slot(address)];
        if !self.is_at(id, address, mode) {
            id = *self.by_key.get(&(address, mode))?;
            self.recent[slot(address)] = id;
        }
        Some(id as usize)
    }

    /// The same, but tries first the block that came after `previous` when it last left this way.
    #[inline(always)]
    pub fn follow(
        &mut self,
        previous: usize,
        taken: bool,
        address: u64,
        mode: u64,
    ) -> Option<usize> {
        let guess = self.blocks[previous].successors[usize::from(taken)];
        if self.is_at(guess, address, mode) {
            return Some(guess as usize);
        }
        let id = self.find(address, mode)?;
        self.blocks[previous].successors[usize::from(taken)] = id as u32;
        Some(id)
    }

    #[inline(always)]
    fn is_at(&self, id: u32, address: u64, mode: u64) -> bool {
        self.blocks
            .get(id as usize)
            .is_some_and(|block| block.address == address && block.mode == mode)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: usize) -> &mut Block<A, Timing> {
        &mut self.blocks[id]
    }

    pub fn is_full(&self) -> bool {
        self.size >= CACHE_LIMIT
    }

    pub fn insert(&mut self, block: Block<A, Timing>) -> usize {
        let id = self.blocks.len();
        self.size += block.operations.len() + BLOCK_OVERHEAD;
        self.by_key.insert((block.address, block.mode), id as u32);
        block.pages().for_each(|page| self.by_page.entry(page).or_default().push(id as u32));
        self.blocks.push(block);
        id
    }

    /// Makes the blocks that touch `page` unreachable.
    pub fn invalidate(&mut self, page: u64) {
        for id in self.by_page.remove(&page).unwrap_or_default() {
            let block = &mut self.blocks[id as usize];
            self.by_key.remove(&(block.address, block.mode));
            block.mode = STALE;
        }
    }

    /// Empties the cache, handing over every block for its counts.
    pub fn drain(&mut self) -> Vec<Block<A, Timing>> {
        std::mem::replace(self, Self::new()).blocks
    }
}
