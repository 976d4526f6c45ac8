//! The parts of a 7450 that work on addresses and values: caches, the committed store queue and the
//! branch predictors. They answer the pipeline's questions.

use porbeagle_isa::bus::{Maintenance, Operands};

use super::store_queue::{RecentStores, StoreQueue};
use super::{Block, Predictor, Spec};
use crate::cache::{Found, Hierarchy, Payer, Tags};
use crate::counts::Sink;
use crate::engine::{Action, Effect};
use crate::machine::{self, spec::Replacement};
use crate::timing::Stamp;
use crate::timing::pipelined::{Answer, Context};
use crate::{Cause, Event};

/// The multiplier finishes early when the top 15 bits of its second operand are alike.
const SHORT_MULTIPLIER_BITS: u8 = 18;

/// A load that needs more than a queued store has waits this much longer, for the cache write.
const CACHE_WRITE: u64 = 2;

pub const RIGHT_RETURN: u64 = 1;
pub const WRONG_RETURN: u64 = 2;

/// What the pipeline can ask about an instruction.
#[derive(Clone, Copy)]
pub enum Question {
    /// The delay in fetching its line.
    Fetch,
    /// How long a load is held in the unit, and how much later than a hit's its data then comes.
    Load,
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

#[derive(Clone)]
pub struct Surroundings {
    memory: Hierarchy,
    stores: StoreQueue,
    recent: RecentStores,
    predictor: Predictor,
    targets: Tags,
    load_restart: u64,
    denormal_input: u64,
    denormal_result: u64,
}

/// An access that crosses a doubleword is made as two (AN2203 p38). Returns the second address.
#[inline(always)]
fn second_half(effect: &Effect) -> Option<u64> {
    let crosses = effect.address % 8 + u64::from(effect.size) > 8 && effect.size <= 8;
    crosses.then(|| (effect.address | 7).wrapping_add(1))
}

fn piece_of(whole: &Effect, piece: u8) -> Effect {
    let offset = 4 * u16::from(piece);
    Effect {
        address: whole.address.wrapping_add(offset.into()),
        size: (whole.size - offset).min(4),
        ..*whole
    }
}

impl Surroundings {
    pub fn new(machine: &machine::spec::Spec, Spec { branch, queues, timing, .. }: &Spec) -> Self {
        Self {
            memory: Hierarchy::new(machine),
            stores: StoreQueue::new(queues.committed_store),
            recent: RecentStores::default(),
            predictor: Predictor::new(branch),
            targets: Tags::new(branch.target_entries, branch.target_ways, 4, Replacement::Fifo),
            load_restart: timing.load_restart.into(),
            denormal_input: timing.denormal_input.into(),
            denormal_result: timing.denormal_result.into(),
        }
    }

    #[inline(always)]
    pub fn close_stores(&mut self, sink: &mut impl Sink) {
        self.stores.close(&mut self.memory, sink);
    }

    /// The common questions are answered here, in line.
    #[inline(always)]
    pub fn answer(
        &mut self,
        question: Question,
        index: u8,
        now: u64,
        context: &mut Context<Block, impl Sink>,
    ) -> Answer {
        let address = context.block.address + 4 * u64::from(index);
        let payer =
            &mut Payer { site: context.block.sites[usize::from(index)], sink: context.sink };
        let effects = &mut context.effects;
        match question {
            Question::Fetch => match self.memory.fetch(address, now, payer) {
                Some((delay, cause)) => Answer::delay(0, Stamp::new(delay, cause)),
                None => Answer::NONE,
            },
            Question::Load => effects.of(index).map_or(
                Answer::NONE,
                #[inline(always)]
                |effect| self.load(effect, now, payer),
            ),
            Question::Translate => effects.of(index).map_or(
                Answer::NONE,
                #[inline(always)]
                |effect| self.translate(effect, now, payer),
            ),
            Question::Commit => effects.of(index).map_or(
                Answer::NONE,
                #[inline(always)]
                |effect| self.commit(effect, now, payer),
            ),
            Question::Direction => {
                Answer::number(self.predictor.guess_direction(address, context.taken))
            }
            Question::TargetCached => Answer::number(self.targets.access_or_insert(address)),
            _ => self.answer_rare(question, index, now, context),
        }
    }

    #[inline(never)]
    fn answer_rare(
        &mut self,
        question: Question,
        index: u8,
        now: u64,
        context: &mut Context<Block, impl Sink>,
    ) -> Answer {
        let payer =
            &mut Payer { site: context.block.sites[usize::from(index)], sink: context.sink };
        match (question, context.effects.of(index)) {
            (Question::LinkStack, _) => {
                let right = context
                    .block
                    .branch
                    .and_then(|branch| self.predictor.follow(&branch, context.next));
                Answer::number(
                    right.map_or(0, |right| if right { RIGHT_RETURN } else { WRONG_RETURN }),
                )
            }
            (Question::Mispredicted, _) => {
                payer.count(Event::BranchMispredicts, 1);
                Answer::NONE
            }
            (Question::Drain, _) => {
                self.close_stores(payer.sink);
                Answer::delay(now, Stamp::new(self.stores.empty_at(), Cause::Serialization))
            }
            (Question::Maintain, effect) => self.maintain(effect, now, payer),
            (Question::Hint, Some(&Effect { address, action: Action::Hint(hint), .. })) => {
                Answer::delay(
                    now,
                    Stamp::new(self.memory.hint(address, hint, now, payer), Cause::L2Miss),
                )
            }
            (Question::Pieces, Some(whole)) => Answer::number(whole.size.div_ceil(4)),
            (Question::LoadPiece(n), Some(whole)) => self.load(&piece_of(whole, n), now, payer),
            (Question::TranslatePiece(n), Some(whole)) => {
                self.translate(&piece_of(whole, n), now, payer)
            }
            (Question::CommitPiece(n), Some(whole)) => self.commit(&piece_of(whole, n), now, payer),
            (Question::ShortMultiplier, Some(effect)) => Answer::number(matches!(
                effect.operands(),
                Some(Operands::MultiplierBits(..=SHORT_MULTIPLIER_BITS))
            )),
            (Question::OverflowChanged, Some(_)) => {
                let mut reports = context.effects.all_of(index).map(Effect::operands);
                Answer::number(
                    reports.any(|report| report == Some(Operands::SummaryOverflowChanged)),
                )
            }
            (
                Question::DenormalCycles,
                Some(&Effect {
                    action: Action::Operands(Operands::Denormal { inputs, result }),
                    ..
                }),
            ) => {
                let on_inputs =
                    if inputs > 0 { self.denormal_input + u64::from(inputs) - 1 } else { 0 };
                Answer::number(on_inputs + u64::from(result) * self.denormal_result)
            }
            _ => Answer::NONE,
        }
    }

    #[inline(always)]
    fn load(&mut self, effect: &Effect, now: u64, payer: &mut Payer<impl Sink>) -> Answer {
        let (mut resumed, mut data) =
            self.read(effect.address, effect, Stamp::new(now, Cause::UnitBusy), payer);
        if let Some(address) = second_half(effect) {
            let second = self.read_again(address, effect, resumed + 1, payer);
            (resumed, data) = (second.0, data.max(second.1));
        }
        Answer::delay(now, resumed)
            .and(Answer::delay(resumed.cycle() + self.memory.hit_latency, data))
    }

    #[inline(never)]
    fn read_again(
        &mut self,
        address: u64,
        effect: &Effect,
        at: Stamp,
        payer: &mut Payer<impl Sink>,
    ) -> (Stamp, Stamp) {
        self.read(address, effect, at, payer)
    }

    /// Reads from one line. Returns when the access goes on as though it had just started, and when
    /// its data comes if that is later than a hit's.
    #[inline(always)]
    fn read(
        &mut self,
        address: u64,
        effect: &Effect,
        at: Stamp,
        payer: &mut Payer<impl Sink>,
    ) -> (Stamp, Stamp) {
        let mut at = self.translated(address, at, payer);
        if self.recent.any_since(
            effect.address,
            effect.size,
            at.cycle().saturating_sub(CACHE_WRITE),
        ) {
            at = self.wait_for_store(effect, at);
        }
        self.stores.close_for(address, &mut self.memory, payer.sink);
        match self.memory.load(address, effect.transient, at.cycle(), payer) {
            Found::Hit => (at, Stamp::default()),
            found => self.wait_for_line(found, effect, at),
        }
    }

    #[inline(always)]
    fn translated(&mut self, address: u64, at: Stamp, payer: &mut Payer<impl Sink>) -> Stamp {
        at.or_later(self.memory.translate(address, at.cycle(), payer), Cause::TlbMiss)
    }

    /// A load waits in its second stage until a matching store can forward from the committed store
    /// queue.
    #[inline(never)]
    fn wait_for_store(&mut self, effect: &Effect, at: Stamp) -> Stamp {
        let hazard = self.recent.hazard(effect.address, effect.size);
        let available = hazard.committed + if hazard.partial { CACHE_WRITE } else { 0 };
        at.or_later(available.saturating_sub(1), Cause::LoadHitStore)
    }

    /// A miss leaves the unit for the load miss queue. A second load of the same line cannot: it
    /// stalls until the whole line is in the cache, then restarts (AN2203 p40).
    #[inline(never)]
    fn wait_for_line(&mut self, found: Found, effect: &Effect, at: Stamp) -> (Stamp, Stamp) {
        match found {
            Found::Miss { accepted, data, source } => {
                (at.or_later(accepted, source.cause()), Stamp::new(data, source.cause()))
            }
            Found::Pending { arrival, source, for_store }
                if !(for_store && self.recent.hazard(effect.address, effect.size).covered) =>
            {
                (
                    at.or_later(
                        arrival + self.load_restart - self.memory.hit_latency,
                        source.cause(),
                    ),
                    Stamp::default(),
                )
            }
            _ => (at, Stamp::default()),
        }
    }

    #[inline(always)]
    fn translate(&mut self, effect: &Effect, now: u64, payer: &mut Payer<impl Sink>) -> Answer {
        let mut resumed = self.translated(effect.address, Stamp::new(now, Cause::UnitBusy), payer);
        if let Some(address) = second_half(effect) {
            resumed = self.translated(address, resumed + 1, payer);
        }
        Answer::delay(now, resumed)
    }

    #[inline(always)]
    fn commit(&mut self, effect: &Effect, now: u64, payer: &mut Payer<impl Sink>) -> Answer {
        let mut entered = now;
        for address in self.memory.lines_of(effect.address, effect.size) {
            let size = effect.size - address.wrapping_sub(effect.address) as u16;
            entered = self.stores.add(
                &Effect { address, size, ..*effect },
                entered,
                &mut self.memory,
                payer,
            );
        }
        self.recent.add(effect.address, effect.size, entered);
        Answer::delay(now, Stamp::new(entered, Cause::StoreQueue))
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
                return at_head + 1;
            };
            if operation == Maintenance::InvalidateCode {
                self.targets.clear();
            }
            self.memory.maintain(address, operation, at_head, payer)
        });
        Answer::delay(now, Stamp::new(entered, Cause::StoreQueue))
    }
}
