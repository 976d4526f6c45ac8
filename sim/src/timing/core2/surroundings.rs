//! The parts of a Core 2 that work on addresses and values: caches, the store buffer and the branch
//! predictors. They answer the pipeline's questions.

use porbeagle_isa::bus::{Maintenance, Operands};

use super::predictor::Verdict;
use super::spec::Timings;
use super::store_buffer::{Meeting, Store, StoreBuffer};
use super::{Block, Predictor, RENAME_TO_ISSUE, Spec};
use crate::cache::{Found, Hierarchy, Payer, is_port};
use crate::counts::Sink;
use crate::engine::{Action, Effect};
use crate::timing::pipelined::{Answer, Answers, Context, Query, Topic};
use crate::timing::{Stamp, guarded};
use crate::{Cause, Event, machine};

/// The most that one micro-op moves. Microcode makes a wider access in aligned pieces.
const WIDEST: u16 = 16;

/// What the pipeline can ask about an instruction.
#[derive(Clone, Copy)]
pub enum Question {
    /// The delay in fetching the line that holds this byte of the block.
    Fetch {
        offset: u16,
    },
    /// The [`Verdict`] on a branch.
    Prediction,
    /// How much later than a hit's its data comes. So many of its reads follow this one.
    Load {
        followers: u8,
    },
    /// How long the data of such a load takes, when it is from a device.
    Guarded {
        followers: u8,
    },
    /// How much later a store finishes, and how long from now the next must wait for room. Its
    /// address and data issue, and it would retire, so many cycles from now.
    Store {
        address: u16,
        data: u16,
        retires: u16,
    },
    /// How much later a prefetch or a flush finishes.
    Prefetch,
    /// The delay until every store has been written.
    Drain,
    /// How long its access to an I/O port takes, or its flush of every cache.
    Outside,
    /// The size of its last access.
    Bytes,
    QuotientBits,
    /// Whether it met denormal numbers.
    Denormal,
}

impl From<Question> for Topic {
    fn from(question: Question) -> Self {
        match question {
            Question::Fetch { .. } => Self::FETCH,
            Question::Load { followers: 0 } => Self::LOAD,
            Question::Store { .. } => Self::STORE,
            Question::Prediction => Self::BRANCH,
            _ => Self::OTHER,
        }
    }
}

#[derive(Clone)]
pub struct Surroundings {
    memory: Hierarchy,
    stores: StoreBuffer,
    predictor: Predictor,
    timing: Timings,
    /// When the next load that crosses a line can start.
    split_free: u64,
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
        let Self { memory, stores, predictor, timing, .. } = self;
        let payer = &mut Payer { site: query.site, sink: context.sink };
        let (&Query { topic, index, .. }, line) = (query, memory.spec.line);
        if topic.is(Topic::LOAD) {
            let read = match context.effects.of(index) {
                Some(last) if is_read(&last) => Some(last),
                _ => context.effects.each_of(index).find(is_read),
            };
            if let Some(effect) = read
                && !effect.crosses(line)
                && let Some(store) = stores.plain_source(effect, now)
                && memory.translates_quickly(effect.address)
                && memory.loads_quickly(effect.address, now, payer)
            {
                let data = Stamp::new(store.forwarded(timing.store_forward), Cause::Dependency);
                return Answer::delay(now + memory.spec.latency, data);
            }
        } else if topic.is(Topic::FETCH)
            && let Question::Fetch { offset } = query.question
        {
            return Answer::after(memory.fetch(
                context.block.address + u64::from(offset),
                now,
                payer,
            ));
        } else if topic.is(Topic::BRANCH) {
            let Some(branch) = &context.block.branch else { return Answer::NONE };
            let verdict = predictor.predict(branch, context.taken, context.next);
            if verdict == Verdict::Wrong {
                if context.foreseen {
                    return Answer::number(Verdict::Right as u8);
                }
                payer.count(Event::BranchMispredicts, 1);
            }
            return Answer::number(verdict as u8);
        } else if topic.is(Topic::STORE)
            && let Question::Store { address, data, retires } = query.question
            && let store = issued_store(now, address, data, retires)
            && let Some(effect @ Effect { action: Action::Write, transient: false, .. }) =
                context.effects.of(index)
            && !effect.crosses(line)
            && memory.translates_quickly(effect.address)
            && memory.stores_quickly(effect.address, store.leaves, payer)
        {
            stores.push(effect, store);
            return Answer::NONE.and(self.wait_for_room(now, Cause::StoreQueue));
        }
        self.answer_fully(query, now, context)
    }

    #[inline(never)]
    fn answer_fully(
        &mut self,
        query: &Query<Question>,
        now: u64,
        context: &mut Context<Block, impl Sink>,
    ) -> Answer {
        let payer = &mut Payer { site: query.site, sink: context.sink };
        let mut effects = context.effects.each_of(query.index);
        let mut operands = context.effects.operands(query.index);
        let answer = match query.question {
            Question::Load { followers } => effects
                .filter(is_read)
                .nth(followers.into())
                .map(|effect| self.load(effect, now, payer)),
            // An uncached load passes no store (Intel's Software Developer's Manual, volume 3).
            Question::Guarded { followers } => {
                effects.filter(is_read).nth(followers.into()).map(|load| {
                    let start = now.max(self.stores.empty_at());
                    Answer::delay(now, guarded::read(load, start, &mut self.memory, payer))
                })
            }
            Question::Store { address, data, retires } => {
                let store = issued_store(now, address, data, retires);
                let written =
                    effects.find(|it| matches!(it.action, Action::Write | Action::DeviceWrite));
                let claims = effects.any(|effect| effect.action == Action::ZeroLine);
                let delay = written.map_or(Answer::NONE, |it| self.store(it, store, claims, payer));
                let cause = self.memory.cause_of_drain(now, Cause::StoreQueue);
                Some(delay.and(self.wait_for_room(now, cause)))
            }
            Question::Prefetch => effects.next().map(|effect| {
                let done = match effect.action {
                    Action::Hint(hint) => self.memory.hint(effect.address, hint, now, payer),
                    Action::Maintain(what) => {
                        self.memory.maintain(effect.address, what, now, payer)
                    }
                    _ => now,
                };
                Answer::delay(now, Stamp::new(done, Cause::L2Miss))
            }),
            Question::Drain => {
                let cause = self.memory.cause_of_drain(now, Cause::Serialization);
                Some(Answer::delay(now, Stamp::new(self.stores.empty_at(), cause)))
            }
            Question::Outside => {
                let done = effects.find_map(|effect| self.outside(effect, now, payer));
                done.map(|done| Answer::delay(now, done))
            }
            Question::Bytes => effects.next().map(|effect| Answer::number(effect.size)),
            Question::QuotientBits => operands.find_map(|operands| match operands {
                Operands::QuotientBits(bits) => Some(Answer::number(bits)),
                _ => None,
            }),
            Question::Denormal => {
                Some(Answer::number(operands.any(|it| matches!(it, Operands::Denormal { .. }))))
            }
            Question::Fetch { .. } | Question::Prediction => None,
        };
        answer.unwrap_or(Answer::NONE)
    }
}

impl Surroundings {
    pub fn new(machine: &machine::spec::Spec, spec: &Spec) -> Self {
        Self {
            memory: Hierarchy::new(machine),
            stores: StoreBuffer::new(spec.queues.stores),
            predictor: Predictor::new(spec),
            timing: spec.timing.clone(),
            split_free: 0,
        }
    }

    #[inline(always)]
    fn wait_for_room(&self, now: u64, cause: Cause) -> Answer {
        Answer::delay(now, Stamp::new(self.stores.room_at() + RENAME_TO_ISSUE, cause))
    }

    /// When `effect` is done, if it is on an I/O port or on every cache.
    fn outside(
        &mut self,
        effect: &Effect,
        now: u64,
        payer: &mut Payer<impl Sink>,
    ) -> Option<Stamp> {
        let (&Effect { address, size, .. }, memory) = (effect, &mut self.memory);
        Some(match effect.action {
            Action::Maintain(Maintenance::FlushAll) => {
                Stamp::new(memory.flush_all(now, payer), Cause::Serialization)
            }
            _ if !is_port(address) => return None,
            Action::DeviceRead => guarded::read(effect, now, memory, payer),
            _ => Stamp::new(memory.write_device(address, size, now, payer), Cause::Device),
        })
    }

    fn is_split(&self, effect: &Effect) -> bool {
        effect.size <= WIDEST && effect.crosses(self.memory.spec.line)
    }

    fn load(&mut self, effect: &Effect, now: u64, payer: &mut Payer<impl Sink>) -> Answer {
        if effect.action == Action::DeviceRead {
            return guarded::defer(effect, now, &mut self.memory, payer);
        }
        let latency = self.memory.spec.latency;
        let mut data = Stamp::new(now + latency, Cause::Dependency);
        let meeting = self.stores.meeting(effect, now);
        for (address, _) in self.memory.parts(effect.address, effect.size) {
            let translated = self.memory.translate_load(address, now, payer);
            data = data.or_later(translated + latency, Cause::TlbMiss);
            match self.memory.load(address, false, translated, payer) {
                Found::Hit => {}
                _ if matches!(meeting, Some(Meeting::Forwarded(_))) => {}
                Found::Pending { data: time, source, .. }
                | Found::Miss { data: time, source, .. } => {
                    data = data.or_later(time, source.cause())
                }
            }
        }
        let Timings { store_forward, failed_forward, page_alias, split_load, .. } = self.timing;
        data = match meeting {
            Some(Meeting::Forwarded(store)) => {
                data.or_later(store.forwarded(store_forward), Cause::Dependency)
            }
            // It reads the cache once the store has been written.
            Some(Meeting::Blocked(store)) => {
                let retried = store.forwarded(store_forward) + u64::from(failed_forward);
                data.or_later(retried.max(store.leaves + latency), Cause::LoadHitStore)
            }
            Some(Meeting::Aliased(store)) if store.address <= now => {
                data.or_later(now + latency + u64::from(page_alias), Cause::LoadHitStore)
            }
            _ => data,
        };
        if self.is_split(effect) {
            // Both halves pass through one split register, so such loads do not overlap.
            payer.misaligned();
            self.split_free = self.split_free.max(now) + u64::from(split_load);
            data = (data.max(data.because(Cause::SlowOperation)) + split_load.into())
                .or_later(self.split_free + latency, Cause::SlowOperation);
        }
        Answer::delay(now + latency, data)
    }

    /// Misses overlap, since each asks for its line as it retires, but they are written in order. A
    /// store that `claims` its lines does not read those that it fills.
    fn store(
        &mut self,
        effect: &Effect,
        mut store: Store,
        claims: bool,
        payer: &mut Payer<impl Sink>,
    ) -> Answer {
        let (due, mut translated) = (store.address.max(store.data), store.address);
        for (address, _) in self.memory.parts(effect.address, effect.size) {
            translated = self.memory.translate(address, translated, payer);
        }
        let retired = store.leaves + translated.saturating_sub(due);
        (store.address, store.leaves) = (translated, retired);
        let delay = Answer::delay(due, Stamp::new(translated, Cause::TlbMiss));
        if effect.action == Action::DeviceWrite {
            let at_head = retired.max(self.stores.empty_at());
            store.leaves = self.memory.write_device(effect.address, effect.size, at_head, payer);
            self.stores.push(effect, store);
            return delay;
        }
        for (address, size) in self.memory.parts(effect.address, effect.size) {
            let memory = &mut self.memory;
            let clears = claims && u64::from(size) == memory.spec.line;
            let combined =
                effect.transient.then(|| memory.store_combining(address, size, retired, payer));
            let written = combined.flatten().unwrap_or_else(|| {
                let found = memory.store(address, false, clears, retired, payer);
                found.unwrap_or_else(|miss| memory.serve(miss, clears, retired, payer))
            });
            store.leaves = store.leaves.max(written);
        }
        if self.is_split(effect) {
            payer.misaligned();
            let turn = store.leaves.max(self.stores.empty_at());
            store.leaves = turn + u64::from(self.timing.split_store);
        }
        self.stores.push(effect, store);
        delay
    }
}

#[inline(always)]
fn is_read(effect: &&Effect) -> bool {
    matches!(effect.action, Action::Read | Action::DeviceRead)
}

/// A store can leave the buffer in the cycle after it retires.
#[inline(always)]
fn issued_store(now: u64, address: u16, data: u16, retires: u16) -> Store {
    let [address, data, retires] = [address, data, retires].map(|after| now + u64::from(after));
    Store { address, data, leaves: retires + 1 }
}
