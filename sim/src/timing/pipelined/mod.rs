//! The `cycle` fidelity: a pipeline in its surroundings.
//!
//! A [`Core`] knows only times. It never sees an address or a value: whatever depends on one, it
//! asks of its surroundings, which hold the caches and predictors. The same block, entered in the
//! same state and given the same answers, therefore always times the same, and that is memoised.

mod memo;
mod state;

use memo::{Memo, Position};
pub(super) use state::state;
pub use state::{State, Visitor};

use super::{Execution, Located, Model, Stamp};
use crate::cache::Hierarchy;
use crate::counts::{Sink, SiteId};
use crate::engine::{Architecture, Effects};
use crate::{Cause, Stages};

/// A pipeline. All that it remembers between blocks is in its [`State`].
pub trait Core: Clone + State {
    type Architecture: Architecture;
    type Block;
    type Question: Copy + Into<Topic>;
    type Surroundings: Answers<Self::Block, Self::Question>;

    /// A remembered time more than this far before the origin can never affect the future.
    const HINDSIGHT: u64;

    fn lower(
        &self,
        instructions: &[Located<<Self::Architecture as Architecture>::Instruction>],
    ) -> Self::Block;

    /// Times one execution. The cycles that it charges add up to the advance of its clock.
    fn time(
        &mut self,
        block: &Self::Block,
        outline: Outline,
        oracle: &mut dyn Oracle<Self::Question>,
    );

    /// The first cycle in which the next instruction could be fetched. It never goes back.
    fn origin(&self) -> u64;

    /// The last cycle that has been charged.
    fn clock(&self) -> u64;

    /// Times an instruction that trapped, up to the entry of the system.
    fn trap(&mut self, surroundings: &mut Self::Surroundings, site: SiteId, sink: &mut impl Sink);

    /// Lets `cycles` pass in the system, then starts fetching again.
    fn resume_after(&mut self, cycles: u64);
}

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

/// All that a core is told about an execution without asking.
#[derive(Clone, Copy)]
pub struct Outline {
    pub retired: usize,
    pub taken: bool,
    pub fetch_shift: u64,
    /// If not, the core need not work out each instruction's stages.
    pub wants_stages: bool,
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
    const ACCESS: Self = Self(Self::LOAD.0 | Self::STORE.0 | Self::TRANSLATION.0);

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

/// An oracle that puts each question to the surroundings, except those already answered.
struct Live<'a, 'b, C: Core, S> {
    surroundings: &'a mut C::Surroundings,
    context: &'a mut Context<'b, C::Block, S>,
    /// The memo, if it is learning.
    pupil: Option<&'a mut Memo<Query<C::Question>>>,
    has_shortcuts: bool,
}

impl<C: Core, S: Sink> Oracle<C::Question> for Live<'_, '_, C, S> {
    fn ask(&mut self, query: Query<C::Question>, now: u64) -> Answer {
        if !self.has_shortcuts && query.topic.is(Topic::ACCESS) {
            return self.surroundings.answer_fully(&query, now, self.context);
        }
        let mut ask = || self.surroundings.answer(&query, now, self.context);
        match &mut self.pupil {
            Some(memo) => memo.teach(query, now, ask),
            None => ask(),
        }
    }

    fn charge(&mut self, site: SiteId, cause: Cause, cycles: u64) {
        match &mut self.pupil {
            Some(memo) => memo.add_charge(site, cause, cycles),
            None => self.context.sink.charge(site, cause, cycles),
        }
    }

    fn stages(&mut self, stages: Stages) {
        self.context.sink.stages(stages);
    }
}

/// An oracle for timing that asks nothing.
pub struct Unasked<'a, S>(pub &'a mut S);

impl<Q, S: Sink> Oracle<Q> for Unasked<'_, S> {
    fn ask(&mut self, _: Query<Q>, _: u64) -> Answer {
        Answer::NONE
    }

    fn charge(&mut self, site: SiteId, cause: Cause, cycles: u64) {
        self.0.charge(site, cause, cycles);
    }

    fn stages(&mut self, stages: Stages) {
        self.0.stages(stages);
    }
}

pub struct Pipelined<C: Core> {
    /// Out of date while the memo is being followed.
    core: C,
    surroundings: C::Surroundings,
    memo: Option<Memo<Query<C::Question>>>,
    position: Option<Position>,
    clock: u64,
    blocks_lowered: u64,
}

#[repr(C)]
pub struct Block<B> {
    /// Never reused, even for the same address.
    serial: u64,
    lowered: B,
}

impl<C: Core> Pipelined<C> {
    pub fn new(core: C, surroundings: C::Surroundings, memoize: bool) -> Self {
        let (memo, clock) = (memoize.then(Memo::new), core.clock());
        Self { core, surroundings, memo, position: None, clock, blocks_lowered: 0 }
    }

    /// Brings `core` up to date.
    fn wake(&mut self) {
        if let (Some(position), Some(memo)) = (self.position.take(), &self.memo)
            && !position.core_is_current
        {
            memo.restore(position, &mut self.core);
        }
    }

    #[cold]
    #[inline(never)]
    fn time_plainly<S: Sink>(&mut self, outline: Outline, context: &mut Context<C::Block, S>) {
        self.wake();
        let (block, surroundings) = (context.block, &mut self.surroundings);
        let has_shortcuts = self.memo.is_some();
        self.core.time(
            block,
            outline,
            &mut Live::<C, S> { surroundings, context, pupil: None, has_shortcuts },
        );
        self.clock = self.core.clock();
    }

    /// Follows the memo through a block, if it can.
    #[inline(never)]
    fn replay(&mut self, key: u64, context: &mut Context<C::Block, impl Sink>) -> Option<u64> {
        let surroundings = &mut self.surroundings;
        self.memo.as_mut()?.replay(
            self.position.as_mut()?,
            key,
            #[inline(always)]
            |query, now| surroundings.answer(query, now, context),
        )
    }

    /// Times a block that the memo could not, and adds it.
    #[cold]
    #[inline(never)]
    fn learn<S: Sink>(&mut self, key: u64, outline: Outline, context: &mut Context<C::Block, S>) {
        let from = self.position;
        self.wake();
        let Some(memo) = &mut self.memo else { return };
        memo.begin_lesson(self.core.origin());
        let (block, surroundings) = (context.block, &mut self.surroundings);
        self.core.time(
            block,
            outline,
            &mut Live::<C, S> { surroundings, context, pupil: Some(memo), has_shortcuts: true },
        );
        self.clock = self.core.clock();
        self.position = memo.end_lesson(from, key, &mut self.core, context.sink);
    }
}

impl<C: Core> Model<C::Architecture> for Pipelined<C> {
    type Block = Block<C::Block>;

    fn lower(
        &mut self,
        instructions: &[Located<<C::Architecture as Architecture>::Instruction>],
    ) -> Self::Block {
        self.blocks_lowered += 1;
        Block { serial: self.blocks_lowered, lowered: self.core.lower(instructions) }
    }

    #[inline(always)]
    fn time<S: Sink>(&mut self, block: &Self::Block, run: Execution, sink: &mut S) {
        let Execution { retired, taken, next, fetch_shift, foreseen, .. } = run;
        let outline = Outline { retired, taken, fetch_shift, wants_stages: sink.wants_stages() };
        let context = &mut Context {
            block: &block.lowered,
            effects: run.effects,
            taken,
            next,
            foreseen,
            sink,
        };
        if S::ALLOWS_MEMO
            && !outline.wants_stages
            && self.memo.as_mut().is_some_and(Memo::is_worth_trying)
        {
            let key = block.serial << 8 | (retired as u64) << 1 | u64::from(taken);
            match self.replay(key, context) {
                Some(clock) => self.clock = clock,
                None => self.learn(key, outline, context),
            }
        } else {
            self.time_plainly(outline, context);
        }
        self.surroundings.end_block(context);
    }

    fn memory(&mut self) -> Option<&mut Hierarchy> {
        Some(self.surroundings.memory())
    }

    fn fork(&mut self) -> Self {
        let mut core = self.core.clone();
        if let (Some(position), Some(memo)) = (self.position, &self.memo) {
            memo.restore(position, &mut core);
        }
        Self::new(core, self.surroundings.clone(), false)
    }

    /// Any processor may run a block that another has lowered, so their serials must differ.
    fn sibling(&mut self, number: usize) -> Self {
        let twin = Self::new(self.core.clone(), self.surroundings.clone(), self.memo.is_some());
        Self { blocks_lowered: (number as u64) << 48, ..twin }
    }

    #[inline(always)]
    fn clock(&self) -> u64 {
        self.clock
    }

    fn trap(&mut self, site: SiteId, sink: &mut impl Sink) {
        self.wake();
        self.core.trap(&mut self.surroundings, site, sink);
        self.clock = self.core.clock();
    }

    fn resume_after(&mut self, cycles: u64) {
        self.wake();
        self.core.resume_after(cycles);
        self.clock = self.core.clock();
    }

    fn settle(&mut self, sink: &mut impl Sink) {
        if let Some(memo) = &mut self.memo {
            memo.settle(sink);
        }
    }
}
