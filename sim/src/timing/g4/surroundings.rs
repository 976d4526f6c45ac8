//! The parts of a G4 that work on addresses and values: caches, the committed store queue and the
//! branch predictors. They answer the pipeline's questions.

use porbeagle_isa::bus::{Maintenance, Operands};

use super::Predictor;
use super::block::Block;
use super::spec::Prediction;
use super::store_queue::StoreQueue;
use crate::cache::{Found, Hierarchy, Payer, Tags};
use crate::counts::Sink;
use crate::engine::{Action, Effect};
use crate::machine::{self, spec::Replacement};
use crate::timing::pipelined::{Answer, Answers, Context, Query, Topic};
use crate::timing::{Overlap, RecentStores, Stamp, guarded};
use crate::{Cause, Event};

/// The multiplier finishes early when the top 15 bits of its second operand are alike.
const SHORT_MULTIPLIER_BITS: u8 = 18;

/// A load that needs more than a queued store has waits this much longer, for the cache write.
const CACHE_WRITE: u64 = 2;

pub const RIGHT_RETURN: u64 = 1;
pub const WRONG_RETURN: u64 = 2;

pub const MODE_UNCHANGED: u64 = 0;
pub const JAVA: u64 = 1;
const NON_JAVA: u64 = 2;

/// What the pipeline can ask about an instruction.
#[derive(Clone, Copy)]
pub enum Question {
    /// The delay in fetching its line.
    Fetch,
    /// The cycles between the doublewords of that line, which missed.
    FillSpacing,
    /// How long a load is held in the unit, and how much later than a hit's its data then comes.
    Load,
    /// How long the data of a guarded load takes, or that of one of its pieces.
    Guarded(Option<u8>),
    /// The delay until every write to a device has left the processor.
    DeviceWrites,
    /// How long a touch is held in the unit.
    Hint,
    /// How long a store is held in the unit.
    Translate,
    /// The delay in giving a store an entry of the committed store queue.
    Commit,
    /// The same for `dcbf`, `dcbst`, `icbi` and `eieio`.
    Maintain,
    /// The delay until that queue is empty.
    Drain,
    /// The number of words that a multiple-word or string instruction moves.
    Pieces,
    LoadPiece(u8),
    TranslatePiece(u8),
    CommitPiece(u8),
    ShortMultiplier,
    /// How many bytes its multiplier has beyond the first, sign included.
    FurtherMultiplierBytes,
    /// The AltiVec mode that it set, such as [`JAVA`], or [`MODE_UNCHANGED`].
    VectorMode,
    OverflowChanged,
    /// The extra cycles that denormal numbers cost the FPU.
    DenormalCycles,
    /// Whether the branch is predicted taken.
    Direction,
    /// Whether its target is in the branch target instruction cache.
    TargetCached,
    /// For a taken call or return: [`RIGHT_RETURN`], [`WRONG_RETURN`], or 0 for no prediction.
    LinkStack,
    /// Not a question: the branch was mispredicted.
    Mispredicted,
}

impl Question {
    /// What is asked next about a load that turns out to be guarded.
    pub fn guarded(self) -> Self {
        Self::Guarded(if let Self::LoadPiece(piece) = self { Some(piece) } else { None })
    }
}

impl From<Question> for Topic {
    fn from(question: Question) -> Self {
        match question {
            Question::Fetch => Self::FETCH,
            Question::Load => Self::LOAD,
            Question::Translate => Self::TRANSLATION,
            Question::Commit => Self::STORE,
            Question::Direction => Self::BRANCH,
            Question::TargetCached => Self::TARGET,
            _ => Self::OTHER,
        }
    }
}

#[derive(Clone)]
pub struct Surroundings {
    memory: Hierarchy,
    stores: StoreQueue,
    recent: RecentStores,
    /// When each entry of the load fold queue is free.
    folded: Vec<u64>,
    predictor: Predictor,
    targets: Tags,
    rules: Rules,
}

/// What becomes of accesses to a line that has not come yet.
#[derive(Clone, Copy)]
pub enum Misses {
    /// They wait where they are, and a load then takes `restart` cycles to go on: the 7450.
    Stall { restart: u64 },
    /// They wait out of the way: stores in the line's own entry of the miss queue, and this many
    /// `loads` in the fold queue (UM 3-46). That is the 7400.
    Park { loads: usize },
}

/// The parameters of a core that its surroundings apply.
#[derive(Clone, Copy)]
pub struct Rules {
    pub committed_stores: usize,
    pub misses: Misses,
    pub denormal_input: u64,
    pub denormal_result: u64,
}

/// An access that crosses a doubleword is made as two (AN2203 p38). Returns the second address.
#[inline(always)]
fn second_half(effect: &Effect) -> Option<u64> {
    let crosses = effect.address % 8 + u64::from(effect.size) > 8 && effect.size <= 8;
    crosses.then(|| (effect.address | 7).wrapping_add(1))
}

impl<R> Answers<Block<R>, Question> for Surroundings {
    fn memory(&mut self) -> &mut Hierarchy {
        &mut self.memory
    }

    /// Gives the usual answers to the common questions in line.
    #[inline(always)]
    fn answer(
        &mut self,
        query: &Query<Question>,
        now: u64,
        context: &mut Context<Block<R>, impl Sink>,
    ) -> Answer {
        let Self { memory, stores, recent, .. } = self;
        let &Query { topic, index, site, .. } = query;
        let address = || context.block.address + 4 * u64::from(index);
        if topic.is(Topic::LOAD) {
            if let Some(load) = context.effects.plain(index)
                && !stores.has_unserved_miss()
                && !recent.any_since_aligned(load, now.saturating_sub(CACHE_WRITE))
                && memory.translates_quickly(load.address)
                && memory.loads_quickly(load.address, now, &mut Payer { site, sink: context.sink })
            {
                return Answer::NONE;
            }
        } else if topic.is(Topic::FETCH) {
            let delay = memory.fetch(address(), now, &mut Payer { site, sink: context.sink });
            return Answer::after(delay);
        } else if topic.is(Topic::BRANCH) {
            let guess = self.predictor.guess_direction(address(), context.taken);
            return Answer::number(if context.foreseen { context.taken } else { guess });
        } else if topic.is(Topic::TARGET) {
            return Answer::number(self.targets.access_or_insert(address()));
        } else if topic.is(Topic::TRANSLATION) {
            if context.effects.plain(index).is_some_and(|it| memory.translates_quickly(it.address))
            {
                return Answer::NONE;
            }
        } else if topic.is(Topic::STORE)
            && let Some(store) = context.effects.plain(index)
            && stores.add_quickly(store, now, memory, &mut Payer { site, sink: context.sink })
        {
            recent.add(store, now);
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
        context: &mut Context<Block<R>, impl Sink>,
    ) -> Answer {
        let payer = &mut Payer { site: query.site, sink: context.sink };
        let operands = || context.effects.operands(query.index);
        match (query.question, context.effects.of(query.index)) {
            (Question::Load, Some(effect)) => self.load(effect, now, payer),
            (Question::Guarded(piece), Some(whole)) => {
                self.close_stores(payer.sink);
                let load = piece.map_or(*whole, |n| whole.piece(n));
                Answer::delay(now, guarded::read(&load, now, &mut self.memory, payer))
            }
            (Question::DeviceWrites, _) => {
                Answer::delay(now, Stamp::new(self.memory.device_writes_sent(), Cause::Device))
            }
            (Question::Translate, Some(effect)) => self.translate(effect, now, payer),
            (Question::Commit, Some(effect)) => self.commit(effect, now, payer),
            (Question::Pieces, Some(whole)) => Answer::number(whole.size.div_ceil(4)),
            (Question::LoadPiece(n), Some(whole)) => self.load(&whole.piece(n), now, payer),
            (Question::TranslatePiece(n), Some(whole)) => {
                self.translate(&whole.piece(n), now, payer)
            }
            (Question::CommitPiece(n), Some(whole)) => self.commit(&whole.piece(n), now, payer),
            (Question::Maintain, effect) => self.maintain(effect, now, payer),
            (Question::Hint, Some(&Effect { address, action: Action::Hint(hint), .. })) => {
                Answer::delay(
                    now,
                    Stamp::new(self.memory.hint(address, hint, now, payer), Cause::L2Miss),
                )
            }
            (Question::Drain, _) => {
                self.close_stores(payer.sink);
                self.behind_stores(now, self.stores.all_made(), Cause::Serialization)
            }
            (Question::LinkStack, _) => {
                let right = context
                    .block
                    .branch
                    .and_then(|branch| self.predictor.follow(&branch, context.next));
                Answer::number(right.map_or(0, |right| {
                    if right || context.foreseen { RIGHT_RETURN } else { WRONG_RETURN }
                }))
            }
            (Question::Mispredicted, _) => {
                payer.count(Event::BranchMispredicts, 1);
                Answer::NONE
            }
            (Question::ShortMultiplier, _) => Answer::number(operands().any(|report| {
                matches!(report, Operands::MultiplierBits(..=SHORT_MULTIPLIER_BITS))
            })),
            (Question::FurtherMultiplierBytes, _) => {
                Answer::number(operands().fold(0, |bytes, report| match report {
                    Operands::MultiplierBits(bits) => bits.saturating_sub(1) / 8,
                    _ => bytes,
                }))
            }
            (
                Question::VectorMode,
                Some(&Effect { action: Action::Operands(Operands::JavaMode(java)), .. }),
            ) => Answer::number(if java { JAVA } else { NON_JAVA }),
            (Question::FillSpacing, _) => Answer::number(self.memory.fill_spacing),
            (Question::OverflowChanged, _) => {
                Answer::number(operands().any(|report| report == Operands::SummaryOverflowChanged))
            }
            (
                Question::DenormalCycles,
                Some(&Effect {
                    action: Action::Operands(Operands::Denormal { inputs, result }),
                    ..
                }),
            ) => {
                let on_inputs =
                    if inputs > 0 { self.rules.denormal_input + u64::from(inputs) - 1 } else { 0 };
                Answer::number(on_inputs + u64::from(result) * self.rules.denormal_result)
            }
            _ => Answer::NONE,
        }
    }

    #[inline(always)]
    fn end_block(&mut self, context: &mut Context<Block<R>, impl Sink>) {
        if context.block.leaves_path {
            self.close_stores(context.sink);
        }
    }
}

impl Surroundings {
    pub fn new(machine: &machine::spec::Spec, branch: &Prediction, rules: Rules) -> Self {
        let folds = match rules.misses {
            Misses::Park { loads } => loads,
            Misses::Stall { .. } => 0,
        };
        Self {
            memory: Hierarchy::new(machine),
            stores: StoreQueue::new(rules.committed_stores, folds > 0),
            folded: vec![0; folds],
            recent: RecentStores::default(),
            predictor: Predictor::new(branch),
            targets: Tags::new(branch.target_entries, branch.target_ways, 4, Replacement::Fifo),
            rules,
        }
    }

    #[inline(always)]
    pub fn close_stores(&mut self, sink: &mut impl Sink) {
        self.stores.close(&mut self.memory, sink);
    }

    /// A wait for earlier stores, whose cause is `usual` unless one of them is to a device.
    fn behind_stores(&self, now: u64, until: u64, usual: Cause) -> Answer {
        Answer::delay(now, Stamp::new(until, self.memory.cause_of_drain(now, usual)))
    }

    fn load(&mut self, effect: &Effect, now: u64, payer: &mut Payer<impl Sink>) -> Answer {
        if effect.action == Action::DeviceRead {
            return guarded::defer(effect, now, &mut self.memory, payer);
        }
        let (mut resumed, mut data) =
            self.read(effect.address, effect, Stamp::new(now, Cause::UnitBusy), payer);
        if let Some(address) = second_half(effect) {
            payer.misaligned();
            let second = self.read(address, effect, resumed + 1, payer);
            (resumed, data) = (second.0, data.max(second.1));
        }
        Answer::delay(now, resumed)
            .and(Answer::delay(resumed.cycle() + self.memory.spec.latency, data))
    }

    /// Reads from one line. Returns when the access goes on as though it had just started, and when
    /// its data comes if that is later than a hit's.
    fn read(
        &mut self,
        address: u64,
        effect: &Effect,
        at: Stamp,
        payer: &mut Payer<impl Sink>,
    ) -> (Stamp, Stamp) {
        let mut at = self.translated(address, at, payer);
        if self.recent.any_since(effect, at.cycle().saturating_sub(CACHE_WRITE)) {
            at = self.wait_for_store(effect, at);
        }
        self.stores.close_for(address, at.cycle(), &mut self.memory, payer.sink);
        match self.memory.load(address, effect.transient, at.cycle(), payer) {
            Found::Hit => (at, Stamp::default()),
            found => self.wait_for_line(found, effect, at),
        }
    }

    fn translated(&mut self, address: u64, at: Stamp, payer: &mut Payer<impl Sink>) -> Stamp {
        at.or_later(self.memory.translate(address, at.cycle(), payer), Cause::TlbMiss)
    }

    /// A 7450's load waits in its second stage until a matching store can forward from the committed
    /// store queue. A 7400's waits until the store has written the cache.
    fn wait_for_store(&mut self, effect: &Effect, at: Stamp) -> Stamp {
        let hazard = self.recent.hazard(effect);
        let available = match (self.rules.misses, hazard.overlap) {
            (Misses::Stall { .. }, Overlap::Part) => hazard.time + CACHE_WRITE,
            (Misses::Stall { .. }, _) => hazard.time,
            (Misses::Park { .. }, Overlap::None) => 0,
            (Misses::Park { .. }, _) => hazard.time + 1,
        };
        at.or_later(available.saturating_sub(1), Cause::LoadHitStore)
    }

    /// A miss leaves the unit for the miss queue. A second load of the same line does too on a 7400.
    /// On a 7450 it stalls until the whole line is in the cache, then restarts (AN2203 p40).
    fn wait_for_line(&mut self, found: Found, effect: &Effect, at: Stamp) -> (Stamp, Stamp) {
        let hit = self.memory.spec.latency;
        match (found, self.rules.misses) {
            (Found::Miss { accepted, data, source }, _) => {
                (at.or_later(accepted, source.cause()), Stamp::new(data, source.cause()))
            }
            (Found::Pending { for_store: true, .. }, _)
                if self.recent.hazard(effect).overlap == Overlap::All =>
            {
                (at, Stamp::default())
            }
            (Found::Pending { arrival, source, .. }, Misses::Stall { restart }) => {
                (at.or_later(arrival + restart - hit, source.cause()), Stamp::default())
            }
            (Found::Pending { data, source, .. }, Misses::Park { .. }) => {
                let free =
                    self.folded.iter_mut().min().map_or(0, |entry| std::mem::replace(entry, data));
                (
                    at.or_later(free.saturating_sub(hit), source.cause()),
                    Stamp::new(data, source.cause()),
                )
            }
            (Found::Hit, _) => (at, Stamp::default()),
        }
    }

    fn translate(&mut self, effect: &Effect, now: u64, payer: &mut Payer<impl Sink>) -> Answer {
        let mut resumed = self.translated(effect.address, Stamp::new(now, Cause::UnitBusy), payer);
        if let Some(address) = second_half(effect) {
            payer.misaligned();
            resumed = self.translated(address, resumed + 1, payer);
        }
        Answer::delay(now, resumed)
    }

    fn commit(&mut self, effect: &Effect, now: u64, payer: &mut Payer<impl Sink>) -> Answer {
        if effect.action == Action::DeviceWrite {
            self.close_stores(payer.sink);
            let entered = self.stores.add_operation(now, |at_head| {
                self.memory.write_device(effect.address, effect.size, at_head, payer)
            });
            return Answer::delay(now, Stamp::new(entered, Cause::Device));
        }
        let mut entered = now;
        for (address, size) in self.memory.parts(effect.address, effect.size) {
            entered = self.stores.add(
                &Effect { address, size, ..*effect },
                entered,
                &mut self.memory,
                payer,
            );
        }
        self.recent.add(effect, entered);
        self.behind_stores(now, entered, Cause::StoreQueue)
    }

    /// These go through the store queues and out to the bus.
    fn maintain(
        &mut self,
        effect: Option<&Effect>,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> Answer {
        self.close_stores(payer.sink);
        let entered = self.stores.add_operation(now, |at_head| {
            let Some(&Effect { address, action: Action::Maintain(operation), .. }) = effect else {
                self.memory.order_devices(at_head);
                return at_head + 1;
            };
            if operation == Maintenance::InvalidateCode {
                self.targets.clear();
            }
            self.memory.maintain(address, operation, at_head, payer)
        });
        self.behind_stores(now, entered, Cause::StoreQueue)
    }
}
