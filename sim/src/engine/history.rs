//! The latest executions of a stretch that is not being timed, kept to warm the model afterwards.

use std::collections::VecDeque;

use super::Effect;
use crate::timing::Execution;

/// One run of a block, but for its effects.
#[derive(Clone, Copy)]
pub struct Past {
    pub next: u64,
    pub block: u32,
    pub retired: u8,
    pub taken: bool,
    effects: u8,
}

#[derive(Default)]
pub struct History {
    runs: VecDeque<Past>,
    effects: VecDeque<Effect>,
    instructions: u64,
    /// The most instructions that are kept.
    pub capacity: u64,
}

impl History {
    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    #[inline]
    pub fn remember(&mut self, block: usize, run: Execution) {
        if self.capacity == 0 {
            return;
        }
        let (Execution { next, taken, .. }, effects) = (run, run.effects.all());
        let (block, retired) = (block as u32, run.retired as u8);
        self.runs.push_back(Past { next, block, retired, taken, effects: effects.len() as u8 });
        self.effects.extend(effects);
        self.instructions += u64::from(retired);
        while self.instructions > self.capacity {
            self.take_oldest();
        }
    }

    #[inline]
    pub fn take_oldest(&mut self) -> Option<(Past, impl Iterator<Item = Effect>)> {
        let past = self.runs.pop_front()?;
        self.instructions -= u64::from(past.retired);
        Some((past, self.effects.drain(..usize::from(past.effects))))
    }

    pub fn clear(&mut self) {
        *self = Self { capacity: self.capacity, ..Self::default() };
    }
}
