//! The code that the pipeline's rules read: each function's instructions, with their loops.

use std::collections::BTreeMap;
use std::ops::Range;

use porbeagle_isa::flow::{Branch, BranchKind, Flow};
use porbeagle_sim::{Cause, Counts, Event, Figures, Machine, Trait};

use crate::isa::Access;
use crate::isa::facts::{Facts, Operand};
use crate::profile::{Causes, FunctionKind, FunctionRow, LoopSpan, Profile, Scope};
use crate::record::Target;
use crate::wording::ratio;

/// The least that is worth a reader's time: a share of the run, and more cycles than any start-up
/// code loses in one place.
const LEAST_SHARE: f64 = 0.01;
const LEAST_CYCLES: u64 = 1000;

/// `ori 0,0,0`.
const NOP: [u8; 4] = [0x60, 0, 0, 0];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cpu {
    G4,
    G5,
    Core2,
}

/// One instruction. Without a run, its counts are zero.
pub struct Op {
    pub address: u64,
    pub end: u64,
    pub flow: Flow,
    pub access: Option<Access>,
    pub facts: Facts,
    /// Empty unless its function matters alone.
    pub figures: Figures,
    pub counts: Counts,
    /// Those of the system are the cycles that it took to emulate.
    pub causes: Causes,
}

impl Op {
    pub fn runs(&self) -> u64 {
        self.counts[Event::Instructions]
    }

    pub fn has(&self, wanted: Trait) -> bool {
        self.figures.traits.contains(&wanted)
    }

    pub fn branch(&self) -> Option<Branch> {
        if let Flow::Branch(branch) = self.flow { Some(branch) } else { None }
    }

    pub fn is_call(&self) -> bool {
        self.branch().is_some_and(|it| it.kind == BranchKind::Call)
    }

    pub fn load(&self) -> Option<Operand> {
        self.facts.operand.filter(|it| it.loads)
    }

    pub fn store(&self) -> Option<Operand> {
        self.facts.operand.filter(|it| it.stores)
    }

    /// The least that it can take.
    pub fn latency(&self) -> u32 {
        self.figures.latency.as_ref().map_or(1, |it| *it.start())
    }
}

pub struct Loop {
    /// Indices of instructions, from the head to the last branch back to it.
    pub body: Range<usize>,
    /// Those that are in no smaller loop.
    pub own: Vec<usize>,
    /// How often a branch led back.
    pub repeats: u64,
}

impl Loop {
    /// Whether it has no other loop inside it, and no call.
    pub fn is_leaf(&self, ops: &[Op]) -> bool {
        self.own.len() == self.body.len() && !ops[self.body.clone()].iter().any(Op::is_call)
    }
}

pub struct Routine<'a> {
    pub function: &'a FunctionRow,
    pub ops: Vec<Op>,
    /// The smallest first.
    pub loops: Vec<Loop>,
    /// The instructions that are in none.
    pub outside: Vec<usize>,
    /// Whether it costs enough for an advisory of its own. If not, only rules that add up the whole
    /// program read it.
    pub matters_alone: bool,
}

pub struct Survey<'a> {
    pub profile: &'a Profile,
    pub scope: Scope,
    pub machine: Machine,
    pub cpu: Cpu,
    /// The cycles of all that is in scope.
    pub run: u64,
    pub routines: Vec<Routine<'a>>,
}

impl<'a> Survey<'a> {
    /// Absent if this version cannot build the profile's machine.
    pub fn new(profile: &'a Profile, scope: Scope, functions: &[&'a FunctionRow]) -> Option<Self> {
        let machine = crate::listing::machine(profile)?;
        let cpu = match profile.target {
            Target::I386 | Target::X86_64 => Cpu::Core2,
            _ if machine.figures(0, &NOP, false).first()?.begins_group.is_some() => Cpu::G5,
            _ => Cpu::G4,
        };
        let (spans, emulation) = (profile.loop_spans(scope), emulation(profile, scope));
        let run = profile.totals.counts(scope)[Event::Cycles];
        let survey = Self { profile, scope, machine, cpu, run, routines: Vec::new() };
        let routines = functions.iter().filter_map(|&function| {
            let mut ops = ops(profile, scope, function)?;
            for op in &mut ops {
                op.causes[Cause::System] += emulation.get(&op.address).unwrap_or(&0);
            }
            let matters_alone = survey.matters(ops.iter().flat_map(|op| op.causes.values()).sum());
            if matters_alone {
                add_figures(profile, &survey.machine, &mut ops);
            }
            let (loops, outside) = loops(profile, &spans, &ops);
            Some(Routine { function, ops, loops, outside, matters_alone })
        });
        Some(Self { routines: routines.collect(), ..survey })
    }

    /// Whether an advisory is worth giving for so many cycles. Without a run, all are.
    pub fn matters(&self, cycles: u64) -> bool {
        !self.is_timed() || cycles >= LEAST_CYCLES && ratio(cycles, self.run) >= LEAST_SHARE
    }

    /// Without a run, rules go by the code alone.
    pub fn is_timed(&self) -> bool {
        self.profile.models(Event::Cycles)
    }

    /// One of the machine's whole numbers.
    pub fn parameter(&self, key: &str) -> Option<u32> {
        self.profile.machine.parameters.get(key)?.parse().ok()
    }
}

/// The cycles that the system took to emulate each instruction, by its address.
fn emulation(profile: &Profile, scope: Scope) -> BTreeMap<u64, u64> {
    let mut cycles = BTreeMap::new();
    for path in &profile.paths {
        let row = &profile.rows.all[path.function as usize];
        let emulates = row.kind == FunctionKind::System && row.name.full.starts_with("[emulated ");
        if let Some(address) = path.call_site.filter(|_| emulates) {
            *cycles.entry(address).or_default() +=
                scope.sum(path.counts.map(|it| it[Event::Cycles]));
        }
    }
    cycles
}

fn ops(profile: &Profile, scope: Scope, function: &FunctionRow) -> Option<Vec<Op>> {
    let sites = profile.sites_in(function.address?..=u64::MAX, scope).map(|site| site.address);
    let is_own = |&address: &u64| {
        profile.function_at(address).is_some_and(|row| row.address == function.address)
    };
    let mut addresses = Vec::from_iter(sites.take_while(is_own));
    addresses.dedup();
    let mut ops = Vec::with_capacity(addresses.len());
    ops.extend(addresses.into_iter().filter_map(|address| {
        let bytes = profile.bytes(address);
        let decoded = profile.isa.decode(address, &bytes)?;
        let mut counts = Counts::default();
        for site in profile.sites_in(address..=address, scope) {
            site.counts().into_iter().for_each(|(event, count)| counts[event] += count);
        }
        Some(Op {
            address,
            end: address.saturating_add(decoded.length),
            flow: decoded.flow,
            access: decoded.access,
            facts: profile.isa.facts(address, &bytes)?,
            figures: Figures::default(),
            counts,
            causes: profile.causes_in(address..=address, scope),
        })
    }));
    Some(ops)
}

fn add_figures(profile: &Profile, machine: &Machine, ops: &mut [Op]) {
    let is_64_bit = matches!(profile.target, Target::Ppc64 | Target::X86_64);
    for run in ops.chunk_by_mut(|before, after| before.end == after.address) {
        let (start, end) = (run[0].address, run[run.len() - 1].end);
        let code = Vec::from_iter(profile.code_from(start).take((end - start) as usize));
        let figures = machine.figures(start, &code, is_64_bit);
        run.iter_mut().zip(figures).for_each(|(op, figures)| op.figures = figures);
    }
}

fn loops(profile: &Profile, spans: &[LoopSpan], ops: &[Op]) -> (Vec<Loop>, Vec<usize>) {
    let index = |address| ops.binary_search_by_key(&address, |op| op.address).ok();
    let first = spans.partition_point(|span| ops.first().is_none_or(|op| span.start < op.address));
    let within =
        spans[first..].iter().take_while(|it| ops.last().is_some_and(|op| it.start < op.end));
    let mut loops = Vec::from_iter(within.filter_map(|span| {
        let last = span.branches.keys().rev().find_map(|&branch| index(branch))?;
        let (body, repeats) = (index(span.start)?..last + 1, span.repeats());
        (!body.is_empty() && profile.is_loop(span)).then_some(Loop {
            body,
            own: Vec::new(),
            repeats,
        })
    }));
    loops.sort_by_key(|it| it.body.len());
    let mut free = std::collections::BTreeSet::from_iter(0..ops.len());
    for found in &mut loops {
        found.own = free.range(found.body.clone()).copied().collect();
        found.own.iter().for_each(|index| _ = free.remove(index));
    }
    (loops, free.into_iter().collect())
}
