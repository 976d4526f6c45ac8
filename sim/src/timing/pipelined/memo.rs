//! Remembers how blocks timed, so that a core runs only in situations that are new.
//!
//! A passage is one way through one block from one state: the questions that the core asked, the
//! answers, the cycles that it charged, and the state that it ended in. Replaying a passage puts
//! the same questions to the real surroundings. While the answers agree, so must everything else.
//! When one differs, another passage with the same beginning may fit; if none does, the core is
//! restored and run. A result therefore never depends on what the memo holds.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::state::{self, Horizon};
use super::{Answer, Core};
use crate::Cause;
use crate::counts::{Sink, SiteId};

/// The memo starts again when it holds about this many bytes.
const CAPACITY: usize = 40 << 20;

/// What the hash tables add for each passage.
const PASSAGE_OVERHEAD: usize = 80;

/// Learning a block costs about as much as timing it three times. Once lessons outrun that share of
/// the blocks by a margin, the memo rests for a while.
const LESSON_COST: i64 = 3;
const CREDIT_LIMIT: i64 = 60_000;
const REST: u32 = 200_000;

/// After a miss with a new delay, the core passes through states that may never come again. So when
/// two lessons in a row end in new states, so many blocks are timed without one. A passage that does
/// recur is learnt a little further each time.
const PAUSE: u32 = 8;

const LATEST_FORKS: usize = 256;

type PassageId = u32;

/// A question and its answer.
#[derive(Clone, Copy)]
pub struct Step<Q> {
    answer: Answer,
    question: Q,
    /// When it was asked, from the origin.
    time: i32,
    /// Equal in all passages that have asked the same and heard the same up to this question.
    node: u32,
}

/// A stretch of one of the memo's lists.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// All that has been added to `list` since it had `start` items.
    fn since<T>(start: usize, list: &[T]) -> Self {
        Self { start: start as u32, end: list.len() as u32 }
    }

    #[inline(always)]
    fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// All that a replay needs, in one line of the host's cache.
#[repr(align(64))]
struct Passage {
    steps: Span,
    /// Replays whose charges have not been handed on.
    uses: u64,
    origin_advance: u32,
    /// The clock afterwards, from the origin afterwards.
    clock: i32,
    state: Span,
    /// What last followed this one, for a branch not taken and taken.
    followers: [Follower; 2],
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Follower {
    key: u64,
    id: PassageId,
    /// A copy, so that the host can fetch the steps and the passage at once.
    first_step: u32,
}

/// Where a run is in the memo.
#[derive(Clone, Copy)]
pub struct Position {
    after: PassageId,
    origin: u64,
    /// Whether the core itself is in this state too.
    pub core_is_current: bool,
}

type Charge = (SiteId, Cause, u32);

pub struct Memo<Q> {
    passages: Vec<Passage>,
    steps: Vec<Step<Q>>,
    charges: Vec<Charge>,
    /// Each passage's charges.
    charge_spans: Vec<Span>,
    /// Any one passage for each state and key. A state is known by where it starts.
    beginnings: FxHashMap<(u32, u64), PassageId>,
    /// For each node that has had more than one answer, a passage for each.
    forks: FxHashMap<(u32, Answer), PassageId>,
    /// For some passages, where the latest fork from it led and how often it had been used then.
    latest_forks: [(PassageId, u32); LATEST_FORKS],
    state_units: Vec<u16>,
    states: HashTable<(u32, Span)>,
    lesson: Lesson,
    /// Blocks timed, less the cost of lessons.
    credit: i64,
    /// Blocks still to be timed without the memo.
    rest: u32,
    /// The passage of the last lesson, if that ended in a new state.
    newest: Option<PassageId>,
}

/// The passage that the core is making, at the ends of the lists.
#[derive(Default)]
struct Lesson {
    first_step: usize,
    first_charge: usize,
    /// The end of the steps that a replay answered before it failed, and the step to be asked next.
    replayed: usize,
    asked: usize,
    origin: u64,
}

/// A list that will never have to move. Only the part that is used takes real memory, whereas
/// growing by doubling leaves as much again behind in the allocator.
fn reserved<T>() -> Vec<T> {
    Vec::with_capacity(CAPACITY / size_of::<T>())
}

impl<Q: Copy> Memo<Q> {
    pub fn new() -> Self {
        Self {
            passages: reserved(),
            steps: reserved(),
            charges: reserved(),
            charge_spans: Vec::new(),
            beginnings: FxHashMap::default(),
            forks: FxHashMap::default(),
            latest_forks: [(0, 0); LATEST_FORKS],
            state_units: reserved(),
            states: HashTable::new(),
            lesson: Lesson::default(),
            credit: CREDIT_LIMIT,
            rest: 0,
            newest: None,
        }
    }

    /// Called once for each block.
    #[inline(always)]
    pub fn is_worth_trying(&mut self) -> bool {
        if self.rest > 0 {
            self.rest -= 1;
            return false;
        }
        self.credit += 1;
        true
    }

    /// Moves `position` through the block that `key` names, and returns the clock. If no passage
    /// fits, leaves `position` alone and keeps what `ask` has answered for the lesson.
    #[inline(always)]
    pub fn replay(
        &mut self,
        position: &mut Position,
        key: u64,
        mut ask: impl FnMut(&Q, u64) -> Answer,
    ) -> Option<u64> {
        let Position { after, origin, .. } = *position;
        let mut follower = self.passages[after as usize].followers[key as usize & 1];
        if follower.key != key {
            let id = *self.beginnings.get(&(self.passages[after as usize].state.start, key))?;
            follower = self.follow(after, key, id);
        }

        let mut steps = self.steps_of(follower, 0);
        while let Some(step) = steps.next() {
            let answer = ask(&step.question, origin.wrapping_add_signed(step.time.into()));
            if answer != step.answer {
                let index = self.steps_of(follower, 0).len() - steps.len() - 1;
                follower = self.fork(after, follower, index, answer)?;
                steps = self.steps_of(follower, index + 1);
            }
        }

        let passage = &mut self.passages[follower.id as usize];
        passage.uses += 1;
        let origin = origin + u64::from(passage.origin_advance);
        *position = Position { after: follower.id, origin, core_is_current: false };
        Some(origin.wrapping_add_signed(passage.clock.into()))
    }

    #[inline(always)]
    fn steps_of(&self, follower: Follower, from: usize) -> std::slice::Iter<'_, Step<Q>> {
        let end = self.passages[follower.id as usize].steps.end;
        self.steps[follower.first_step as usize + from..end as usize].iter()
    }

    /// Makes `id` the first guess after `after`.
    #[inline]
    fn follow(&mut self, after: PassageId, key: u64, id: PassageId) -> Follower {
        let follower = Follower { key, id, first_step: self.passages[id as usize].steps.start };
        self.passages[after as usize].followers[key as usize & 1] = follower;
        follower
    }

    /// Finds a passage that begins as `tried` does, but has `answer` for the step at `index`. If
    /// there is none, begins one.
    #[cold]
    #[inline(never)]
    fn fork(
        &mut self,
        after: PassageId,
        tried: Follower,
        index: usize,
        answer: Answer,
    ) -> Option<Follower> {
        let first = tried.first_step as usize;
        let (step, uses) =
            (self.steps[first + index], self.passages[tried.id as usize].uses as u32);
        if let Some(&id) = self.forks.get(&(step.node, answer)) {
            // One rare answer does not unseat the usual passage.
            let previous = std::mem::replace(
                &mut self.latest_forks[tried.id as usize % LATEST_FORKS],
                (id, uses),
            );
            return Some(if previous == (id, uses) {
                self.follow(after, tried.key, id)
            } else {
                Follower { id, first_step: self.passages[id as usize].steps.start, ..tried }
            });
        }
        self.forks.insert((step.node, step.answer), tried.id);
        self.steps.extend_from_within(first..first + index);
        self.steps.push(Step { answer, ..step });
        None
    }

    /// Prepares for the core to run from `origin`.
    pub fn begin_lesson(&mut self, origin: u64) {
        let first_step = self.passages.last().map_or(0, |passage| passage.steps.end as usize);
        let (replayed, first_charge) = (self.steps.len(), self.charges.len());
        self.lesson = Lesson { first_step, first_charge, replayed, asked: first_step, origin };
    }

    /// Answers the core during a lesson, through `ask` unless the replay has done so already.
    pub fn teach(&mut self, question: Q, now: u64, ask: impl FnOnce() -> Answer) -> Answer {
        if self.lesson.asked == self.steps.len() {
            let (time, node) =
                (now.wrapping_sub(self.lesson.origin) as i32, self.steps.len() as u32);
            self.steps.push(Step { answer: ask(), question, time, node });
        }
        self.lesson.asked += 1;
        self.steps[self.lesson.asked - 1].answer
    }

    pub fn add_charge(&mut self, site: SiteId, cause: Cause, cycles: u64) {
        self.charges.push((site, cause, cycles as u32));
    }

    /// Adds the passage that `core` has just made from `from`, and returns where that leaves the
    /// run: nowhere, if the memo has had to start again.
    pub fn end_lesson<C: Core>(
        &mut self,
        from: Option<Position>,
        key: u64,
        core: &mut C,
        sink: &mut impl Sink,
    ) -> Option<Position> {
        let (id, origin) = (self.passages.len() as PassageId, core.origin());
        if let Some(last) = self.steps[self.lesson.first_step..self.lesson.replayed].last() {
            self.forks.insert((last.node, last.answer), id);
        } else if let Some(from) = from {
            self.beginnings.insert((self.passages[from.after as usize].state.start, key), id);
        }
        let known = self.states.len();
        let state = self.intern(core);
        let is_new = self.states.len() > known;
        let was_new = from.is_none_or(|from| Some(from.after) == self.newest);
        self.newest = is_new.then_some(id);
        if is_new && was_new {
            self.rest = PAUSE;
        }
        self.passages.push(Passage {
            steps: Span::since(self.lesson.first_step, &self.steps),
            uses: 1,
            origin_advance: (origin - self.lesson.origin) as u32,
            clock: core.clock().wrapping_sub(origin) as i32,
            state,
            followers: Default::default(),
        });
        self.charge_spans.push(Span::since(self.lesson.first_charge, &self.charges));

        self.credit = self.credit.min(CREDIT_LIMIT) - LESSON_COST;
        if self.credit < 0 {
            (self.credit, self.rest) = (CREDIT_LIMIT / 4, REST);
        }
        if self.bytes() > CAPACITY {
            self.settle(sink);
            self.clear();
            return None;
        }
        Some(Position { after: id, origin, core_is_current: true })
    }

    /// Keeps its memory, which the host would otherwise have to fault in again.
    fn clear(&mut self) {
        self.passages.clear();
        self.steps.clear();
        self.charges.clear();
        self.charge_spans.clear();
        self.beginnings.clear();
        self.forks.clear();
        self.state_units.clear();
        self.states.clear();
    }

    fn bytes(&self) -> usize {
        self.passages.len() * (size_of::<Passage>() + PASSAGE_OVERHEAD)
            + size_of_val(&*self.steps)
            + size_of_val(&*self.charges)
            + size_of_val(&*self.state_units)
    }

    fn intern<C: Core>(&mut self, core: &mut C) -> Span {
        let (start, units) = (self.state_units.len(), &mut self.state_units);
        state::write(core, Horizon { origin: core.origin(), hindsight: C::HINDSIGHT }, units);
        let (new, hash) =
            (Span::since(start, units), FxBuildHasher.hash_one(&units[start..]) as u32);
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let is_same =
            |&(other, known): &(u32, Span)| other == hash && units[known.range()] == units[start..];
        let (_, span) = *self
            .states
            .entry(spread(hash), is_same, |&(hash, _)| spread(hash))
            .or_insert((hash, new))
            .get();
        if span != new {
            units.truncate(start);
        }
        span
    }

    /// Puts `core` in the state of `position`.
    pub fn restore<C: Core>(&self, position: Position, core: &mut C) {
        let units = &self.state_units[self.passages[position.after as usize].state.range()];
        state::read(core, Horizon { origin: position.origin, hindsight: C::HINDSIGHT }, units);
    }

    /// Hands on the charges of every use so far.
    pub fn settle(&mut self, sink: &mut impl Sink) {
        for (passage, span) in self.passages.iter_mut().zip(&self.charge_spans) {
            let uses = std::mem::take(&mut passage.uses);
            for &(site, cause, cycles) in &self.charges[span.range()] {
                sink.charge(site, cause, u64::from(cycles) * uses);
            }
        }
    }
}
