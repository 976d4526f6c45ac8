//! The parts of a 970 that work on addresses and values: caches, the store queues and the branch
//! predictors. They answer the pipeline's questions.

use porbeagle_isa::bus::Operands;

use super::fetch::DISPATCH_TO_ISSUE;
use super::iop::Piece;
use super::spec::Timings;
use super::store_queue::{Conflict, Store, StoreQueue};
use super::{Block, Predictor, Spec};
use crate::cache::{Found, Hierarchy, Payer};
use crate::counts::Sink;
use crate::engine::{Action, Effect};
use crate::machine;
use crate::memory::PAGE_SIZE;
use crate::timing::cache_only::Predictor as _;
use crate::timing::pipelined::{Answer, Answers, Context, Query, Topic};
use crate::timing::{Stamp, guarded};
use crate::{Cause, Event};

/// A load is flushed if it crosses the first of these boundaries, or the second when it misses.
const LOAD_BOUNDARY: u64 = 64;
const MISS_BOUNDARY: u64 = 32;

/// What the pipeline can ask about an instruction.
#[derive(Clone, Copy)]
pub enum Question {
    /// The delay in fetching its line.
    Fetch,
    /// Whether the branch is.
    Mispredicted,
    /// How much later a load must issue again, and how much later than a hit's its data then comes.
    /// So many `stores` come before it in its group.
    Load { piece: Piece, stores: u8 },
    /// How long the data of a guarded load takes.
    Guarded(Piece),
    /// How much later a touch must issue again.
    Hint,
    /// The same for a store, whose data issues and whose group completes so many cycles from now.
    Store { piece: Piece, data: u16, completes: u16 },
    /// Whether the access that has just been delayed was flushed, or had to wait for dispatch.
    HeldDispatch,
    /// The delay until every store has reached the L2 cache, or the bridge if it is to `devices`.
    Drain { devices: bool },
    /// The number of words that a string instruction moves.
    Pieces,
    /// Whether it met denormal numbers.
    Denormal,
}

impl From<Question> for Topic {
    fn from(question: Question) -> Self {
        match question {
            Question::Fetch => Self::FETCH,
            Question::Load { piece: None, .. } => Self::LOAD,
            Question::Store { piece: None, .. } => Self::STORE,
            Question::Mispredicted => Self::BRANCH,
            _ => Self::OTHER,
        }
    }
}

#[derive(Clone)]
pub struct Surroundings {
    memory: Hierarchy,
    stores: StoreQueue,
    predictor: Predictor,
    timing: Timings,
    held_dispatch: bool,
}

impl Answers<Block, Question> for Surroundings {
    fn memory(&mut self) -> &mut Hierarchy {
        &mut self.memory
    }

    /// Gives the usual answers to the common questions in line.
    #[inline(always)]
    fn answer(
        &mut self,
        query: &Query<Question>,
        now: u64,
        context: &mut Context<Block, impl Sink>,
    ) -> Answer {
        let Self { memory, stores, predictor, .. } = self;
        let &Query { topic, index, site, .. } = query;
        let payer = &mut Payer { site, sink: context.sink };
        if topic.is(Topic::LOAD) {
            if let Some(load) = context.effects.plain(index)
                && !stores.may_conflict_aligned(load, now)
                && memory.translates_quickly(load.address)
                && memory.loads_quickly(load.address, now, payer)
            {
                return Answer::NONE;
            }
        } else if topic.is(Topic::FETCH) {
            let address = context.block.address + 4 * u64::from(index);
            return Answer::after(memory.fetch(address, now, payer));
        } else if topic.is(Topic::BRANCH) {
            let branch = context.block.branch.as_ref();
            let wrong = branch
                .is_some_and(|it| predictor.mispredicts(it, context.taken, context.next))
                && !context.foreseen;
            if wrong {
                payer.count(Event::BranchMispredicts, 1);
            }
            return Answer::number(wrong);
        // No line is shorter than 16 bytes.
        } else if topic.is(Topic::STORE)
            && let Question::Store { data, completes, .. } = query.question
            && let Some(store) = context.effects.of(index)
            && !store.crosses(16)
            && stores.room_at() + DISPATCH_TO_ISSUE <= now
            && memory.translates_quickly(store.address)
            && stores.joins_entry(store, store.address, now, memory, payer)
        {
            stores.push(Some(store), issued_store(now, data, completes));
            return Answer::NONE;
        }
        self.answer_fully(query, now, context)
    }

    #[cold]
    #[inline(never)]
    fn answer_fully(
        &mut self,
        query: &Query<Question>,
        now: u64,
        context: &mut Context<Block, impl Sink>,
    ) -> Answer {
        let payer = &mut Payer { site: query.site, sink: context.sink };
        let held_dispatch = std::mem::take(&mut self.held_dispatch);
        let effect = context.effects.of(query.index);
        let part = |piece: Piece| effect.map(|whole| piece.map_or(*whole, |n| whole.piece(n)));
        match (query.question, effect) {
            (Question::Load { piece, stores }, _) => part(piece)
                .map_or(Answer::NONE, |effect| self.load(&effect, stores.into(), now, payer)),
            (Question::Store { piece, data, completes }, _) => {
                self.store(part(piece).as_ref(), issued_store(now, data, completes), payer)
            }
            (Question::Hint, Some(&Effect { address, action: Action::Hint(hint), .. })) => {
                let accepted = self.memory.hint(address, hint, now, payer);
                Answer::delay(now, Stamp::new(accepted, Cause::L2Miss))
            }
            (Question::HeldDispatch, _) => Answer::number(held_dispatch),
            (Question::Guarded(piece), _) => part(piece).map_or(Answer::NONE, |load| {
                Answer::delay(now, guarded::read(&load, now, &mut self.memory, payer))
            }),
            (Question::Drain { devices }, _) => {
                let sent = if devices { self.memory.device_writes_sent() } else { 0 };
                let cause = self.memory.cause_of_drain(now, Cause::Serialization);
                Answer::delay(now, Stamp::new(self.stores.empty_at().max(sent), cause))
            }
            (Question::Pieces, Some(whole)) => Answer::number(whole.size.div_ceil(4)),
            (Question::Denormal, Some(effect)) => {
                Answer::number(matches!(effect.action, Action::Operands(Operands::Denormal { .. })))
            }
            _ => Answer::NONE,
        }
    }
}

impl Surroundings {
    pub fn new(machine: &machine::spec::Spec, spec: &Spec) -> Self {
        Self {
            memory: Hierarchy::new(machine),
            stores: StoreQueue::new(spec),
            predictor: Predictor::new(spec),
            timing: spec.timing.clone(),
            held_dispatch: false,
        }
    }

    fn translated(
        &mut self,
        effect: &Effect,
        mut at: Stamp,
        payer: &mut Payer<impl Sink>,
    ) -> Stamp {
        for (address, _) in self.memory.parts(effect.address, effect.size) {
            at = at.or_later(self.memory.translate(address, at.cycle(), payer), Cause::TlbMiss);
        }
        at
    }

    /// A misaligned access is flushed, and made again as two by microcode.
    fn split(&mut self, at: Stamp, payer: &mut Payer<impl Sink>) -> Stamp {
        payer.misaligned();
        self.held_dispatch = true;
        at.because(Cause::Serialization) + self.timing.misaligned_flush.into()
    }

    fn load(
        &mut self,
        effect: &Effect,
        stores_in_group: u64,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> Answer {
        if effect.action == Action::DeviceRead {
            return guarded::defer(effect, now, &mut self.memory, payer);
        }
        let mut at = self.translated(effect, Stamp::new(now, Cause::UnitBusy), payer);
        if effect.crosses(LOAD_BOUNDARY) {
            at = self.split(at, payer);
        }
        let mut forwarded = false;
        if let Some(conflict) = self.stores.conflict(effect, at.cycle()) {
            at = self.wait_for_store(&conflict, stores_in_group, at);
            forwarded = conflict.has_all;
        }
        let mut data = Stamp::default();
        for (address, _) in self.memory.parts(effect.address, effect.size) {
            match self.memory.load(address, effect.transient, at.cycle(), payer) {
                Found::Hit => {}
                _ if forwarded => {}
                Found::Pending { data: time, source, .. } => {
                    data = data.or_later(time, source.cause())
                }
                Found::Miss { accepted, data: time, source } => {
                    at = at.or_later(accepted, source.cause());
                    data = data.or_later(time, source.cause());
                }
            }
        }
        if data.cycle() > 0 && effect.crosses(MISS_BOUNDARY) && !effect.crosses(LOAD_BOUNDARY) {
            at = self.split(at, payer);
        }
        Answer::delay(now, at).and(Answer::delay(at.cycle() + self.memory.spec.latency, data))
    }

    /// A store forwards only to a load that lies within it, is in a later group (TN2087) and issues
    /// after it. Any other is flushed. Until the data is there, the load is rejected.
    fn wait_for_store(&mut self, conflict: &Conflict, stores_in_group: u64, at: Stamp) -> Stamp {
        let (Conflict { store, released, has_all, followers }, timing) = (conflict, &self.timing);
        let mut time = at.cycle();
        if !has_all || *followers < stores_in_group || time < store.address {
            self.held_dispatch = true;
            time = time.max(store.address) + u64::from(timing.flush);
        }
        let available =
            if *has_all { store.data + u64::from(timing.store_forward) } else { *released };
        time += available.saturating_sub(time).next_multiple_of(timing.reject.into());
        at.or_later(time, Cause::LoadHitStore)
    }

    fn store(
        &mut self,
        effect: Option<&Effect>,
        store: Store,
        payer: &mut Payer<impl Sink>,
    ) -> Answer {
        let (now, room) = (store.address, self.stores.room_at() + DISPATCH_TO_ISSUE);
        self.held_dispatch = room > now;
        let cause = self.memory.cause_of_drain(now, Cause::StoreQueue);
        let mut at = Stamp::new(now, Cause::UnitBusy).or_later(room, cause);
        if let Some(effect) = effect {
            at = self.translated(effect, at, payer);
            if effect.crosses(PAGE_SIZE) {
                at = self.split(at, payer);
            }
        }
        let (address, data) = (at.cycle(), store.data.max(at.cycle()));
        let leaves = store.leaves.max(address + (store.leaves - store.data));
        self.stores.add(effect, Store { address, data, leaves }, &mut self.memory, payer);
        Answer::delay(now, at)
    }
}

/// A store can leave its queue in the cycle after it completes.
#[inline(always)]
fn issued_store(now: u64, data: u16, completes: u16) -> Store {
    Store { address: now, data: now + u64::from(data), leaves: now + u64::from(completes) + 1 }
}
