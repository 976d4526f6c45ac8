//! The part of a function that a rule is shown, and how values flow through it.

use porbeagle_isa::flow::BranchKind;
use porbeagle_sim::Cause;

use super::survey::{Cpu, Loop, Op, Routine, Survey};
use crate::isa::facts::{Kind, Register};
use crate::wording::{counted, exact, ratio};

/// How far back a value is followed. Older instructions have left any of these pipelines' queues.
const LOOK_BACK: usize = 32;

/// A loop without those inside it, the code outside all loops, or a whole function.
pub struct Region<'a> {
    pub survey: &'a Survey<'a>,
    pub routine: &'a Routine<'a>,
    pub cpu: Cpu,
    /// All of the function's. Every index is into these.
    pub ops: &'a [Op],
    pub members: &'a [usize],
    pub cycle: Option<&'a Loop>,
}

impl Region<'_> {
    pub fn select(&self, wanted: impl Fn(&Op) -> bool) -> Vec<usize> {
        self.members.iter().copied().filter(|&at| wanted(&self.ops[at])).collect()
    }

    pub fn any(&self, wanted: impl Fn(&Op) -> bool) -> bool {
        self.members.iter().any(|&at| wanted(&self.ops[at]))
    }

    pub fn of_kind(&self, kind: Kind) -> Vec<usize> {
        self.select(|op| op.facts.kind == kind)
    }

    pub fn cycles(&self, among: &[usize], causes: &[Cause]) -> u64 {
        among.iter().flat_map(|&at| causes.iter().map(move |&it| self.ops[at].causes[it])).sum()
    }

    pub fn all_cycles(&self) -> u64 {
        self.members.iter().flat_map(|&at| self.ops[at].causes.values()).sum()
    }

    /// The loop, if this is one with no other inside it and no call.
    pub fn leaf_loop(&self) -> Option<&Loop> {
        self.cycle.filter(|it| it.is_leaf(self.ops))
    }

    /// How often the first instruction ran.
    pub fn iterations(&self) -> u64 {
        self.members.first().map_or(0, |&at| self.ops[at].runs())
    }

    /// The mean number of iterations for each time that the loop was entered.
    pub fn trips(&self) -> f64 {
        let repeats = self.cycle.map_or(0, |it| it.repeats);
        ratio(self.iterations(), self.iterations().saturating_sub(repeats).max(1))
    }

    /// How many aligned blocks of `size` bytes it would touch if it lay `moved` bytes higher.
    pub fn blocks(&self, size: u64, moved: u64) -> u64 {
        let (first, last) =
            (&self.ops[self.members[0]], &self.ops[self.members[self.members.len() - 1]]);
        ((first.address % size + moved) % size + last.end - first.address).div_ceil(size)
    }

    /// The disassembly, in backquotes.
    pub fn quote(&self, at: usize) -> String {
        format!("`{}`", self.survey.profile.disassembly(self.ops[at].address).unwrap_or_default())
    }

    /// ` It ran 1,000 times, and lost 4.5 cycles on average.`, or nothing without a run.
    pub fn toll(&self, at: usize, causes: &[Cause]) -> String {
        match self.ops[at].runs() {
            0 => String::new(),
            runs => format!(
                " It ran {} times, and lost {:.1} cycles on average.",
                exact(runs),
                ratio(self.cycles(&[at], causes), runs)
            ),
        }
    }

    /// ` Its loop has 2 others like it.`, if `culprits` are several.
    pub fn company(&self, culprits: &[usize]) -> String {
        let home = if self.cycle.is_some() { "loop" } else { "function" };
        match culprits.len() as u64 {
            0 | 1 => String::new(),
            all => format!(" Its {home} has {} like it.", counted(all - 1, "other")),
        }
    }

    /// The instructions that run just before the one at `at`, the latest first. It goes round the
    /// loop once, and stops at a call.
    pub fn before(&self, at: usize) -> impl Iterator<Item = usize> {
        let body = self.cycle.map(|it| it.body.clone());
        let previous = move |&at: &usize| {
            let index = match &body {
                Some(body) if at == body.start => body.end - 1,
                _ => at.checked_sub(1)?,
            };
            let (op, address) = (&self.ops[index], self.ops[at].address);
            let leads_here = match op.branch() {
                Some(branch) if branch.kind == BranchKind::Call => false,
                Some(branch) if branch.target == Some(address) => true,
                branch => branch.is_none_or(|it| it.conditional) && op.end == address,
            };
            leads_here.then_some(index)
        };
        let most = self.cycle.map_or(LOOK_BACK, |it| it.body.len().min(LOOK_BACK));
        std::iter::successors(Some(at), previous).skip(1).take(most)
    }

    /// The latest instruction to write `register` before the one at `at`.
    pub fn producer(&self, at: usize, register: Register) -> Option<usize> {
        self.before(at).find(|&it| self.ops[it].facts.writes.contains(&register))
    }

    /// Of the instructions whose results the one at `at` reads, that which is likely to be ready last.
    pub fn awaited(&self, at: usize) -> Option<usize> {
        let producers = self.ops[at].facts.reads.iter().filter_map(|&it| {
            let producer = self.producer(at, it)?;
            let is_step = self.ops[producer].facts.step.is_some_and(|step| step.0 == it);
            (!is_step).then_some(producer)
        });
        let distance = |producer| self.before(at).position(|it| it == producer).unwrap_or(0);
        producers.max_by_key(|&it| i64::from(self.ops[it].latency()) - distance(it) as i64)
    }

    /// The latest store that is sure to have written some of what the load at `at` reads.
    pub fn feeder(&self, at: usize) -> Option<usize> {
        let load = self.ops[at].load()?;
        let keeps_address =
            |&it: &usize| !load.registers().any(|used| self.ops[it].facts.writes.contains(&used));
        let feeds = |&it: &usize| self.ops[it].store().is_some_and(|store| store.overlaps(&load));
        self.before(at).take_while(keeps_address).find(feeds)
    }

    /// What each iteration adds to `register`, if that is all that the region does to it.
    pub fn stride(&self, register: Register) -> Option<i64> {
        let writers = self.select(|op| op.facts.writes.contains(&register));
        let steps = writers.iter().map(|&at| self.ops[at].facts.step.filter(|it| it.0 == register));
        steps.map(|step| Some(step?.1)).sum()
    }
}
