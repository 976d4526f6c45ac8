//! What a core asks of its surroundings, and how they answer.

use crate::cache::Hierarchy;
use crate::counts::{Sink, SiteId};
use crate::engine::Effects;
use crate::timing::Stamp;
use crate::{Cause, Stages};

/// A core's surroundings: the caches, predictors and queues that work on addresses. These run for
/// every block, memoised or not.
pub trait Answers<Block, Question>: Clone {
    /// Answers a question that was asked at cycle `now`.
    fn answer(
        &mut self,
        query: &Query<Question>,
        now: u64,
        context: &mut Context<Block, impl Sink>,
    ) -> Answer;

    /// Answers a question about a load or a store without trying the usual case first.
    fn answer_fully(
        &mut self,
        query: &Query<Question>,
        now: u64,
        context: &mut Context<Block, impl Sink>,
    ) -> Answer;

    fn memory(&mut self) -> &mut Hierarchy;

    fn end_block(&mut self, _context: &mut Context<Block, impl Sink>) {}
}

/// What the surroundings answer from.
pub struct Context<'a, B, S> {
    pub block: &'a B,
    pub effects: Effects<'a>,
    pub taken: bool,
    pub next: u64,
    pub foreseen: bool,
    pub sink: &'a mut S,
}

/// What one of the commonest questions is about, for the host's speed alone.
///
/// Each has a bit of its own. Tests of those stay conditional branches, which many hosts predict far
/// better than the jump through a table that a `match` becomes.
#[derive(Clone, Copy)]
pub struct Topic(u8);

impl Topic {
    pub const OTHER: Self = Self(0);
    pub const FETCH: Self = Self(1);
    pub const LOAD: Self = Self(2);
    pub const STORE: Self = Self(4);
    pub const TRANSLATION: Self = Self(8);
    pub const BRANCH: Self = Self(16);
    pub const TARGET: Self = Self(32);
    pub const ACCESS: Self = Self(Self::LOAD.0 | Self::STORE.0 | Self::TRANSLATION.0);

    #[inline(always)]
    pub fn is(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// A question about one instruction of the block.
#[derive(Clone, Copy)]
pub struct Query<Q> {
    pub question: Q,
    pub topic: Topic,
    pub index: u8,
    pub site: SiteId,
}

/// A core's view of the world.
pub trait Oracle<Question> {
    fn ask(&mut self, query: Query<Question>, now: u64) -> Answer;
    fn charge(&mut self, site: SiteId, cause: Cause, cycles: u64);
    fn stages(&mut self, stages: Stages);
}

/// Up to two delays with their causes, or else a number. Delays count from the question, so that an
/// answer means the same at any time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Answer(u64);

impl Answer {
    /// No delay, or the number 0.
    pub const NONE: Self = Self(0);

    /// In place of the delay of a load's data: it is from a device, and must not be speculative. The
    /// core asks again when it is the oldest instruction. No delay has this value.
    pub const GUARDED: Self = Self(1);

    #[inline(always)]
    pub fn number(number: impl Into<u64>) -> Self {
        Self(number.into())
    }

    /// That one thing, due at `due`, happens at `actual`.
    #[inline(always)]
    pub fn delay(due: u64, actual: Stamp) -> Self {
        let cycles = actual.cycle().saturating_sub(due).min(0xff_ffff);
        Self(if cycles == 0 { 0 } else { Stamp::new(cycles, actual.cause()).to_bits() })
    }

    /// A delay of so many cycles, if there is one.
    #[inline(always)]
    pub fn after(delay: Option<(u64, Cause)>) -> Self {
        delay.map_or(Self::NONE, |(cycles, cause)| Self::delay(0, Stamp::new(cycles, cause)))
    }

    /// This delay, and a second.
    #[inline(always)]
    pub fn and(self, second: Self) -> Self {
        Self(self.0 | second.0 << 32)
    }

    pub fn value(self) -> u64 {
        self.0
    }

    /// When a thing that was due at `due` happens, if the first delay is not nothing.
    pub fn delayed(self, due: Stamp) -> Option<Stamp> {
        let delay = Stamp::from_bits(self.0 & 0xffff_ffff);
        (delay.cycle() > 0).then(|| delay + due.cycle())
    }

    pub fn second(self) -> Self {
        Self(self.0 >> 32)
    }
}
