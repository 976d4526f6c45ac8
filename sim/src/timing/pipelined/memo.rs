//! Remembers how blocks timed, so that a core runs only in situations that are new.
//!
//! A passage is one way through one block from one state: the questions that the core asked, the
//! answers, the cycles that it charged, and the state that it ended in. Replaying a passage puts
//! the same questions to the real surroundings. While the answers agree, so must everything else.
//! When one differs, another passage with the same beginning may fit; if none does, the core is
//! restored and run. A result therefore never depends on what the memo holds.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::state::{self, Horizon};
use super::{Answer, Core};
use crate::Cause;
use crate::counts::{Sink, SiteId};

/// The memo starts again when it holds about this many bytes.
const CAPACITY: usize = 40 << 20;

/// What the tables and the allocator add to a passage, and to a state.
const PASSAGE_OVERHEAD: usize = 200;
const STATE_OVERHEAD: usize = 90;

/// Learning a block costs about as much as timing it three times. Once lessons outrun that share of
/// the blocks by a margin, the memo rests for a while.
const LESSON_COST: i64 = 3;
const CREDIT_LIMIT: i64 = 60_000;
const REST: u32 = 200_000;

type StateId = u32;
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

struct Passage<Q> {
    steps: Box<[Step<Q>]>,
    /// Replays whose charges have not been handed on.
    uses: u64,
    origin_advance: u64,
    /// The clock afterwards, from the origin afterwards.
    clock: i32,
    state: StateId,
    /// The key and passage that last followed this one, for a branch not taken and taken.
    followers: [(u64, PassageId); 2],
}

/// Where a run is in the memo.
#[derive(Clone, Copy)]
pub struct Position {
    after: PassageId,
    origin: u64,
    /// Whether the core itself is in this state too.
    pub core_is_current: bool,
}

type Charge = (SiteId, Cause, u64);

/// A passage while the core is making it.
pub struct Lesson<Q> {
    steps: Vec<Step<Q>>,
    /// How many steps a replay had answered before it failed, and how many the core has asked.
    replayed: usize,
    asked: usize,
    origin: u64,
    charges: Vec<Charge>,
}

impl<Q> Lesson<Q> {
    pub fn new(answered: Vec<Step<Q>>, origin: u64) -> Self {
        Self { replayed: answered.len(), steps: answered, asked: 0, origin, charges: Vec::new() }
    }

    /// The answer to the core's next question, if the surroundings have given it already.
    pub fn already_answered(&mut self) -> Option<Answer> {
        self.asked += 1;
        self.steps.get(self.asked - 1).map(|step| step.answer)
    }

    pub fn add_step(&mut self, question: Q, now: u64, answer: Answer) {
        self.steps.push(Step {
            answer,
            question,
            time: now.wrapping_sub(self.origin) as i32,
            node: 0,
        });
    }

    pub fn add_charge(&mut self, site: SiteId, cause: Cause, cycles: u64) {
        self.charges.push((site, cause, cycles));
    }
}

pub struct Memo<Q> {
    passages: Vec<Passage<Q>>,
    charges: Vec<Box<[Charge]>>,
    /// Any one passage for each state and key.
    beginnings: FxHashMap<(StateId, u64), PassageId>,
    /// For each node that has had more than one answer, a passage for each.
    forks: FxHashMap<(u32, Answer), PassageId>,
    states: Vec<Rc<[u8]>>,
    state_ids: FxHashMap<Rc<[u8]>, StateId>,
    scratch: Vec<u8>,
    nodes: u32,
    bytes: usize,
    /// Blocks timed, less the cost of lessons.
    credit: i64,
    /// Blocks still to be timed without the memo.
    rest: u32,
}

impl<Q: Copy> Memo<Q> {
    pub fn new() -> Self {
        Self {
            passages: Vec::new(),
            charges: Vec::new(),
            beginnings: FxHashMap::default(),
            forks: FxHashMap::default(),
            states: Vec::new(),
            state_ids: FxHashMap::default(),
            scratch: Vec::new(),
            nodes: 0,
            bytes: 0,
            credit: CREDIT_LIMIT,
            rest: 0,
        }
    }

    /// Called once for each block.
    #[inline(always)]
    pub fn is_worth_trying(&mut self) -> bool {
        self.credit += 1;
        self.rest = self.rest.saturating_sub(1);
        self.rest == 0
    }

    /// Moves `position` through the block that `key` names, and returns the clock. If no passage
    /// fits, returns the steps that `ask` has answered, and leaves `position` alone.
    #[inline(always)]
    pub fn replay(
        &mut self,
        position: &mut Position,
        key: u64,
        mut ask: impl FnMut(Q, u64) -> Answer,
    ) -> Result<u64, Vec<Step<Q>>> {
        let previous = &self.passages[position.after as usize];
        let follower = previous.followers[key as usize & 1];
        let mut id = if follower.0 == key {
            follower.1
        } else {
            *self.beginnings.get(&(previous.state, key)).ok_or_else(Vec::new)?
        };

        let (mut steps, mut done) = (&*self.passages[id as usize].steps, 0);
        while let Some(step) = steps.get(done) {
            let answer = ask(step.question, position.origin.wrapping_add_signed(step.time.into()));
            if answer != step.answer {
                let Some(&fork) = self.forks.get(&(step.node, answer)) else {
                    return Err(self.diverge(id, done, answer));
                };
                (id, steps) = (fork, &self.passages[fork as usize].steps);
            }
            done += 1;
        }

        if follower != (key, id) {
            self.passages[position.after as usize].followers[key as usize & 1] = (key, id);
        }
        let passage = &mut self.passages[id as usize];
        passage.uses += 1;
        let origin = position.origin + passage.origin_advance;
        *position = Position { after: id, origin, core_is_current: false };
        Ok(origin.wrapping_add_signed(passage.clock.into()))
    }

    /// Returns the steps of a passage up to one that has had a new answer.
    #[cold]
    fn diverge(&mut self, id: PassageId, index: usize, answer: Answer) -> Vec<Step<Q>> {
        let mut steps = self.passages[id as usize].steps[..=index].to_vec();
        self.forks.insert((steps[index].node, steps[index].answer), id);
        steps[index].answer = answer;
        steps
    }

    /// Adds the passage that `core` has just made from `from`, and returns where that leaves the
    /// run: nowhere, if the memo has had to start again.
    pub fn learn<C: Core>(
        &mut self,
        from: Option<Position>,
        key: u64,
        mut lesson: Lesson<Q>,
        core: &mut C,
        sink: &mut impl Sink,
    ) -> Option<Position> {
        let (id, origin) = (self.passages.len() as PassageId, core.origin());
        if let Some(last) = lesson.steps[..lesson.replayed].last() {
            self.forks.insert((last.node, last.answer), id);
        } else if let Some(from) = from {
            self.beginnings.insert((self.passages[from.after as usize].state, key), id);
        }
        for step in &mut lesson.steps[lesson.replayed..] {
            self.nodes += 1;
            step.node = self.nodes;
        }
        self.bytes +=
            PASSAGE_OVERHEAD + size_of_val(&*lesson.steps) + size_of_val(&*lesson.charges);
        let state = self.intern(core);
        self.passages.push(Passage {
            steps: lesson.steps.into(),
            uses: 1,
            origin_advance: origin - lesson.origin,
            clock: core.clock().wrapping_sub(origin) as i32,
            state,
            followers: [(0, 0); 2],
        });
        self.charges.push(lesson.charges.into());

        self.credit = self.credit.min(CREDIT_LIMIT) - LESSON_COST;
        if self.credit < 0 {
            self.rest = REST;
        }
        if self.bytes > CAPACITY {
            self.settle(sink);
            *self = Self { credit: self.credit, rest: self.rest, ..Self::new() };
            return None;
        }
        Some(Position { after: id, origin, core_is_current: true })
    }

    fn intern<C: Core>(&mut self, core: &mut C) -> StateId {
        let horizon = Horizon { origin: core.origin(), hindsight: C::HINDSIGHT };
        state::write(core, horizon, &mut self.scratch);
        if let Some(&id) = self.state_ids.get(&*self.scratch) {
            return id;
        }
        let (id, bytes) = (self.states.len() as StateId, Rc::<[u8]>::from(&*self.scratch));
        self.bytes += STATE_OVERHEAD + bytes.len();
        self.state_ids.insert(bytes.clone(), id);
        self.states.push(bytes);
        id
    }

    /// Puts `core` in the state of `position`.
    pub fn restore<C: Core>(&self, position: Position, core: &mut C) {
        let state = self.passages[position.after as usize].state;
        let horizon = Horizon { origin: position.origin, hindsight: C::HINDSIGHT };
        state::read(core, horizon, &self.states[state as usize]);
    }

    /// Hands on the charges of every use so far.
    pub fn settle(&mut self, sink: &mut impl Sink) {
        for (passage, charges) in self.passages.iter_mut().zip(&self.charges) {
            let uses = std::mem::take(&mut passage.uses);
            charges
                .iter()
                .for_each(|&(site, cause, cycles)| sink.charge(site, cause, cycles * uses));
        }
    }
}
