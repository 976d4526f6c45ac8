//! The questions that the rules about memory ask of one part of a run.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use porbeagle_sim::{Cause, Event, Function};
use serde_json::{Value, json};

use crate::isa::Access;
use crate::profile::{LoopSpan, Profile, Scope};
use crate::wording::{self, counted, ratio};

/// The least share of the run that a stall must have to be worth a reader's time.
const LEAST_SHARE: f64 = 0.01;

/// A program's start-up has more cold misses than this, but never in one loop.
pub const LEAST_EVENTS: u64 = 100;

pub const PAGE_BYTES: u64 = 4096;

/// Each later instruction has less than this part of the cost of all.
const INSTRUCTIONS_EXAMINED: usize = 256;

pub struct Study<'a> {
    pub profile: &'a Profile,
    pub scope: Scope,
    spans: Vec<LoopSpan>,
}

/// The innermost loop around an instruction. A function with no loop of its own is the body of its
/// caller's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Home {
    start: u64,
    end: u64,
    /// How often a loop was entered from outside.
    pub entries: Option<u64>,
}

impl Home {
    pub fn body(self) -> RangeInclusive<u64> {
        self.start..=self.end
    }

    pub fn length(self) -> u64 {
        self.end - self.start
    }

    pub fn noun(self) -> &'static str {
        if self.entries.is_some() { "loop" } else { "function" }
    }
}

/// Instructions with one home and one fault. The costliest comes first.
pub struct Group {
    pub home: Home,
    pub addresses: Vec<u64>,
    pub cost: u64,
}

impl Group {
    pub fn sum(&self, of: impl Fn(u64) -> u64) -> u64 {
        self.addresses.iter().copied().map(of).sum()
    }

    /// What every rule says of its instructions, and then its own `figures`.
    pub fn evidence(&self, study: &Study, figures: Value) -> Value {
        let mut all =
            json!({ "instruction": study.text(self.addresses[0]), "addresses": self.addresses });
        for (name, figure) in figures.as_object().into_iter().flatten() {
            all[name] = figure.clone();
        }
        all
    }
}

impl<'a> Study<'a> {
    pub fn new(profile: &'a Profile, scope: Scope) -> Self {
        Self { profile, scope, spans: profile.loop_spans(scope) }
    }

    /// Without cycles, an instruction is weighed as one.
    pub fn matters(&self, cycles: u64) -> bool {
        let run = self.profile.totals.counts(self.scope)[self.profile.time_event()];
        ratio(cycles, run) >= LEAST_SHARE
    }

    pub fn count(&self, address: u64, event: Event) -> u64 {
        self.profile.count_in(address..=address, self.scope, event)
    }

    pub fn runs(&self, address: u64) -> u64 {
        self.count(address, Event::Instructions)
    }

    /// The bytes that these instructions loaded or stored.
    pub fn sum_bytes(&self, addresses: &[u64]) -> u64 {
        let moves = |&&it: &&u64| {
            matches!(
                self.profile.access(it),
                Some(Access::Load | Access::Store | Access::Overwrite)
            )
        };
        let bytes = |&it| Some(self.profile.footprint(it)?.bytes * self.runs(it));
        addresses.iter().filter(moves).filter_map(bytes).sum()
    }

    pub fn stall(&self, range: RangeInclusive<u64>, causes: &[Cause]) -> u64 {
        let all = self.profile.causes_in(range, self.scope);
        causes.iter().map(|&cause| all[cause]).sum()
    }

    /// The instructions in `range` that ran, in order.
    pub fn addresses(&self, range: RangeInclusive<u64>) -> Vec<u64> {
        let mut all = Vec::from_iter(self.profile.sites_in(range, self.scope).map(|it| it.address));
        all.dedup();
        all
    }

    /// Those that ran often and have one of these PowerPC mnemonics.
    pub fn named(&self, mnemonics: &[&str]) -> Vec<u64> {
        let mut all = self.addresses(0..=u64::MAX);
        all.retain(|&it| self.runs(it) >= LEAST_EVENTS && self.is_named(it, mnemonics));
        all
    }

    pub fn is_named(&self, address: u64, mnemonics: &[&str]) -> bool {
        self.text(address).split(' ').next().is_some_and(|it| mnemonics.contains(&it))
    }

    pub fn text(&self, address: u64) -> String {
        self.profile.disassembly(address).unwrap_or_default()
    }

    pub fn home(&self, address: u64) -> Home {
        if let Some(span) = self.profile.innermost_loop(&self.spans, address) {
            let (start, end) = span.body().into_inner();
            let entries = self.runs(start).saturating_sub(span.repeats()).max(1);
            return Home { start, end, entries: Some(entries) };
        }
        let function = self.profile.function_at(address);
        let start = function.and_then(|row| row.address).unwrap_or(address);
        // Code with no symbol has no size, and runs on to the next function.
        let last_run = || {
            let later = self.profile.sites_in(address..=u64::MAX, self.scope).map(|it| it.address);
            let start_of = |it| self.profile.function_at(it).and_then(|row| row.address);
            later.take_while(|&it| start_of(it) == Some(start)).last().unwrap_or(address)
        };
        let end = function
            .and_then(|row| row.size)
            .map_or_else(last_run, |size| start.saturating_add(size - 1));
        Home { start, end, entries: None }
    }

    /// Gathers instructions, each given with its cost, by their homes.
    pub fn groups(&self, costs: impl IntoIterator<Item = (u64, u64)>) -> Vec<Group> {
        let mut costs = Vec::from_iter(costs.into_iter().filter(|&(_, cost)| cost > 0));
        costs.sort_by_key(|&(_, cost)| Reverse(cost));
        let mut groups = BTreeMap::new();
        for (address, cost) in costs.into_iter().take(INSTRUCTIONS_EXAMINED) {
            let home = self.home(address);
            let group = groups.entry(home).or_insert(Group { home, addresses: vec![], cost: 0 });
            group.addresses.push(address);
            group.cost += cost;
        }
        groups.into_values().collect()
    }

    /// `` `lwz r4,0(r3)` and 2 other loads in its loop ``.
    pub fn subject(&self, addresses: &[u64], kind: &str) -> String {
        let (first, others) = (self.text(addresses[0]), addresses.len() as u64 - 1);
        if others == 0 {
            return format!("`{first}`");
        }
        let others = counted(others, &format!("other {kind}"));
        format!("`{first}` and {others} in its {}", self.home(addresses[0]).noun())
    }

    /// The cycles that the emulated system spent on `work`, by the instruction that trapped.
    pub fn trapped(&self, work: &str) -> BTreeMap<u64, u64> {
        let mut cycles = BTreeMap::new();
        for path in &self.profile.paths {
            if let Function::System { label } = &self.profile.functions[path.function as usize]
                && let Some(address) = path.call_site.filter(|_| label == work)
            {
                *cycles.entry(address).or_default() +=
                    self.scope.sum(path.counts.map(|counts| counts[Event::Cycles]));
            }
        }
        cycles
    }

    /// A parameter of the machine that is a plain number, if it has that one.
    pub fn parameter(&self, key: &str) -> Option<u64> {
        self.profile.machine.parameters.get(key)?.parse().ok()
    }

    pub fn in_pieces(&self) -> String {
        format!("in pieces that fit the {} L2", wording::bytes(self.profile.machine.l2_bytes))
    }

    /// How many of its `lines` apart a loop's prefetch and use must be for the work between them to
    /// cover the latency of memory.
    pub fn lines_ahead(&self, home: Home, lines: u64) -> u64 {
        const LEAST: u64 = 2;
        if home.entries.is_none() {
            return LEAST;
        }
        let work = self.profile.count_in(home.body(), self.scope, self.profile.time_event())
            - self.stall(home.body(), &[Cause::L2Miss, Cause::StoreQueue]);
        let needed = self.profile.machine.memory_latency.div_ceil((work / lines.max(1)).max(1));
        needed.clamp(LEAST, self.profile.isa.prefetching().most_ahead)
    }
}
