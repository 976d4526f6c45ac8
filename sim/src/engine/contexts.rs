//! The processors and address spaces that are not being simulated at present.

use rustc_hash::FxHashMap;

use super::blocks::BlockCache;
use super::{Architecture, Engine};
use crate::Event;
use crate::timing::Model;

/// An address space, and the program that is in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    pub id: u32,
    /// Programs are numbered from 0. A forked process has its parent's, and shares its counts.
    pub program: u16,
}

impl Space {
    pub const FIRST: Self = Self { id: 0, program: 0 };

    /// What is added to the program's addresses in a recording. No guest has addresses that high.
    pub fn tag(self) -> u64 {
        u64::from(self.program) << crate::PROGRAM_SHIFT
    }
}

pub struct Contexts<A: Architecture, M: Model<A>> {
    pub space: Space,
    spaces: FxHashMap<u32, (Space, BlockCache<A, M::Block>)>,
    pub processor: usize,
    /// By number. The one that is being simulated is absent.
    models: Vec<Option<M>>,
}

impl<A: Architecture, M: Model<A>> Contexts<A, M> {
    pub fn new(first: &mut M, processors: usize) -> Self {
        if processors > 1 {
            first.memory().into_iter().for_each(|caches| caches.share());
        }
        let models =
            (0..processors).map(|number| (number > 0).then(|| first.sibling(number))).collect();
        Self { space: Space::FIRST, spaces: FxHashMap::default(), processor: 0, models }
    }
}

impl<A: Architecture, M: Model<A>> Engine<'_, A, M> {
    pub(super) fn change_processor(&mut self, number: usize) {
        let Some(next) = self.contexts.models[number].take() else { return };
        self.loops.end_trial();
        let mut last = std::mem::replace(&mut self.model, next);
        if let Some(lines) = last.memory().map(|caches| caches.take_written()) {
            let others = self.contexts.models.iter_mut().flatten().chain([&mut self.model]);
            others.filter_map(|model| model.memory()).for_each(|caches| caches.invalidate(&lines));
        }
        self.contexts.models[std::mem::replace(&mut self.contexts.processor, number)] = Some(last);
        self.clock_at_start = self.model.clock().wrapping_sub(self.ledger.totals[Event::Cycles]);
    }

    pub(super) fn change_space(&mut self, space: Space) {
        self.model.memory().into_iter().for_each(|caches| caches.switch_space(space.id));
        if space == self.contexts.space {
            return;
        }
        self.drop_stale_blocks();
        self.observer.history.clear();
        let blocks = self.contexts.spaces.remove(&space.id).map_or_else(BlockCache::new, |it| it.1);
        let last = std::mem::replace(&mut self.contexts.space, space);
        self.contexts.spaces.insert(last.id, (last, std::mem::replace(&mut self.blocks, blocks)));
        self.port.memory.switch_to(space.id);
        self.loops.end_trial();
        (self.loops.tag, self.observer.timeline.tag) = (space.tag(), space.tag());
        self.fixer.iter_mut().for_each(|fixer| fixer.tag = space.tag());
    }

    pub(super) fn drop_space(&mut self, id: u32) {
        if id == self.contexts.space.id {
            self.settle_blocks();
        } else if let Some((space, mut blocks)) = self.contexts.spaces.remove(&id) {
            self.settle_blocks_of(&mut blocks, space);
        }
        self.port.memory.release(id);
    }

    /// Empties the block cache into the ledger.
    pub(super) fn settle_blocks(&mut self) {
        self.observer.history.clear();
        let mut blocks = std::mem::replace(&mut self.blocks, BlockCache::new());
        self.settle_blocks_of(&mut blocks, self.contexts.space);
    }

    /// Brings the ledger up to date with every space and processor.
    pub(super) fn settle_all(&mut self) {
        self.settle_blocks();
        for (space, mut blocks) in std::mem::take(&mut self.contexts.spaces).into_values() {
            self.settle_blocks_of(&mut blocks, space);
        }
        let models = self.contexts.models.iter_mut().flatten().chain([&mut self.model]);
        models.for_each(|model| model.settle(&mut self.ledger));
    }

    fn settle_blocks_of(&mut self, blocks: &mut BlockCache<A, M::Block>, space: Space) {
        for block in blocks.drain() {
            self.ledger.add_executions(&block.sites, block.executions);
            self.loops.settle(&block, space.tag());
        }
    }
}
