//! The `cycle` fidelity: a pipeline in its surroundings.
//!
//! A [`Core`] knows only times. It never sees an address or a value: whatever depends on one, it
//! asks of its surroundings, which hold the caches and predictors. The same block, entered in the
//! same state and given the same answers, therefore always times the same, and that is memoised.

mod memo;
mod questions;
mod state;

use memo::{Memo, Position};
pub use questions::{Answer, Answers, Context, Oracle, Query, Topic};
pub(super) use state::state;
pub use state::{State, Visitor};

use super::{Execution, Located, Model};
use crate::cache::Hierarchy;
use crate::counts::{Sink, SiteId};
use crate::engine::Architecture;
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

/// All that a core is told about an execution without asking.
#[derive(Clone, Copy)]
pub struct Outline {
    pub retired: usize,
    pub taken: bool,
    pub fetch_shift: u64,
    /// If not, the core need not work out each instruction's stages.
    pub wants_stages: bool,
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
