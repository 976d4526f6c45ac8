//! How hard a stretch presses on each part of the processor, and which part holds it back.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use porbeagle_sim::{Cause, DispatchWidth, Machine, Timed, UnitPool};

use super::{Chain, Instruction, Measure};
use crate::profile::Causes;

/// A limit that accounts for this share of the cycles is the bottleneck, whatever they were charged to.
const BINDING: f64 = 0.9;

/// A limit with this share is named if most stalls were of the kind that it causes.
const PLAUSIBLE: f64 = 0.6;

const FEW_MISPREDICTS: f64 = 0.02;

/// The causes under which the wait for a result is charged.
const WAITS: [Cause; 2] = [Cause::Dependency, Cause::SlowOperation];

/// The causes under which a slow front end's cycles are charged. An instruction that arrives late and
/// then waits a little for an operand or a unit is charged for that wait.
const UNEVENTFUL: [Cause; 5] =
    [Cause::Fetch, Cause::Decode, Cause::UnitBusy, Cause::Throughput, Cause::Dependency];

/// A load that is charged no more cycles than this for a store was only late. A flush costs far more.
const SHORT_WAIT: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Resource {
    Dispatch(DispatchWidth),
    Units(UnitPool),
}

#[derive(Clone, Copy)]
pub struct Pressure {
    pub resource: Resource,
    /// Dispatch slots, or cycles for which a unit was held; in a loop, for one iteration.
    pub demand: f64,
    /// The cycles that this would take if nothing else were in the way.
    pub cycles: f64,
}

#[derive(Clone, Copy)]
pub enum Bottleneck {
    /// `Measure::chain`.
    Chain,
    Resource(Pressure),
    /// Fetch or decode cannot keep up with a loop.
    FrontEnd,
    /// No limit explains the cycles. Most stalls had this cause, and most of those this instruction.
    Stall {
        cause: Cause,
        instruction: usize,
    },
}

/// The executions that are measured.
pub struct Executions<'a> {
    pub instructions: &'a [Instruction],
    /// For each execution, an index into `instructions`.
    pub indices: &'a [usize],
    pub timed: &'a [Timed],
    /// Where each iteration begins, and the last ends.
    pub heads: Vec<usize>,
    pub iterations: Option<Range<usize>>,
}

impl<'a> Executions<'a> {
    pub fn iter(&self) -> impl Iterator<Item = (&'a Instruction, &'a Timed)> {
        let instructions = self.instructions;
        self.indices.iter().map(move |&index| &instructions[index]).zip(self.timed)
    }

    /// The cycles for which each executed. A Core 2's divide starts its other operations while the
    /// divider still has the one before, and that wait is not its own.
    pub fn durations(&self) -> impl Iterator<Item = u64> {
        let mut divider_freed = 0;
        self.iter().map(move |(Instruction { figures, .. }, timed)| {
            let took = timed.finished.saturating_sub(timed.started) + 1;
            let varies = figures.repeat.as_ref().is_some_and(|it| it.start() != it.end());
            if !varies || figures.units.len() < 2 {
                return took;
            }
            took.min(timed.finished.abs_diff(std::mem::replace(&mut divider_freed, timed.finished)))
        })
    }

    fn each(&self, total: u64) -> f64 {
        total as f64 / self.iterations.as_ref().map_or(1, Range::len) as f64
    }
}

/// A figure that depends on the operands is as long as the execution was. An unknown one is 1.
pub fn observed(figure: &Option<RangeInclusive<u32>>, took: u64) -> u64 {
    figure.as_ref().map_or(1, |it| took.min((*it.end()).into()).max((*it.start()).into()))
}

pub fn measure(executions: &Executions, chain: Option<Chain>, machine: &Machine) -> Measure {
    let charged = |cause| executions.timed.iter().map(|it| u64::from(it.cycles[cause])).sum();
    let causes = Causes::from_fn(charged);
    let pressures = [vec![dispatch(executions, machine)], units(executions, machine)].concat();
    Measure {
        iterations: executions.iterations.clone(),
        instructions: executions.timed.len() as u64,
        bottleneck: bottleneck(executions, &causes, &pressures, chain.as_ref(), machine),
        causes,
        pressures,
        chain,
    }
}

fn dispatch(executions: &Executions, machine: &Machine) -> Pressure {
    let width = machine.dispatch_width();
    let operations = |it: &Instruction| u64::from(it.figures.operations.unwrap_or(1));
    let (slots, each_cycle) = match width {
        DispatchWidth::Instructions(width) => {
            (executions.timed.iter().filter(|it| it.dispatched.is_some()).count() as u64, width)
        }
        DispatchWidth::Group => {
            let groups = executions.timed.chunk_by(|a, b| a.dispatched == b.dispatched).count();
            // Microcode fills a further group with every four operations.
            let more = executions.iter().map(|(it, _)| operations(it).saturating_sub(1) / 4);
            (groups as u64 + more.sum::<u64>(), 1)
        }
        DispatchWidth::MicroOps(width) => {
            let own = executions.iter().filter(|(it, _)| !it.is_absorbed);
            (own.map(|(it, _)| operations(it)).sum(), width)
        }
    };
    let demand = executions.each(slots);
    Pressure { resource: Resource::Dispatch(width), demand, cycles: demand / f64::from(each_cycle) }
}

fn units(executions: &Executions, machine: &Machine) -> Vec<Pressure> {
    let mut held = BTreeMap::<&'static str, u64>::new();
    let all = executions.iter().zip(executions.durations());
    for ((instruction, _), took) in all.filter(|((_, timed), _)| !timed.trapped) {
        // An absorbed comparison still makes its load.
        let units = &instruction.figures.units;
        let units = &units[..units.len().saturating_sub(instruction.is_absorbed.into())];
        units.iter().for_each(|&unit| *held.entry(unit).or_default() += 1);
        // A repeat that the number of operations does not explain is one of them keeping its unit.
        let repeat = observed(&instruction.figures.repeat, took);
        let keeper = units.get(usize::from(instruction.loads && units.len() > 1));
        if let Some(&unit) = keeper.filter(|_| repeat > units.len() as u64) {
            *held.entry(unit).or_default() += repeat - 1;
        }
    }
    let pressures = machine.pool_demands(&held).into_iter().map(|(pool, demand)| {
        let demand = executions.each(demand);
        Pressure { resource: Resource::Units(pool), demand, cycles: demand / f64::from(pool.units) }
    });
    pressures.collect()
}

fn bottleneck(
    executions: &Executions,
    causes: &Causes,
    pressures: &[Pressure],
    chain: Option<&Chain>,
    machine: &Machine,
) -> Bottleneck {
    let cycles = executions.each(causes.values().sum());
    let hardest = |among: &[Pressure]| {
        let most = among.iter().max_by(|a, b| a.cycles.total_cmp(&b.cycles));
        most.map(|it| (it.cycles, Bottleneck::Resource(*it)))
    };
    let charged = |these: &[Cause]| executions.each(these.iter().map(|&it| causes[it]).sum());
    // A chain that does not go round can overlap with the code on either side.
    let is_felt = executions.iterations.is_some() || charged(&WAITS) >= cycles / 3.0;
    let chain = chain.filter(|_| is_felt).map(|it| (it.cycles, Bottleneck::Chain));
    let tightest = hardest(pressures).into_iter().chain(chain).max_by(|a, b| a.0.total_cmp(&b.0));
    let stalls = causes.iter().filter(|&(cause, &cycles)| cause != Cause::Throughput && cycles > 0);
    let cause = stalls.max_by_key(|&(_, cycles)| cycles).map_or(Cause::Throughput, |it| it.0);
    let suspect = match cause {
        Cause::Dependency => chain,
        Cause::UnitBusy => hardest(&pressures[1..]),
        Cause::SlowOperation | Cause::QueueFull | Cause::Throughput => tightest,
        _ => None,
    };
    let reaching = |share: f64| move |limit: &(f64, Bottleneck)| limit.0 >= share * cycles;
    let iterations = executions.heads.windows(2).map(|it| &executions.timed[it[0]..it[1]]);
    let starved = iterations.filter(|it| machine.is_starved(it)).count();
    let store_waits = executions.timed.iter().map(|it| it.cycles[Cause::LoadHitStore]);
    let short_waits = store_waits.filter(|&it| it <= SHORT_WAIT).map(u64::from).sum();
    // A mispredicted branch or a flush empties the queues too.
    let is_calm = charged(&UNEVENTFUL) + executions.each(short_waits) >= BINDING * cycles
        && charged(&[Cause::Mispredict]) < FEW_MISPREDICTS * cycles;
    if let Some((_, found)) = tightest.filter(reaching(BINDING)) {
        return found;
    } else if executions.each(starved as u64) > 0.5 && is_calm {
        return Bottleneck::FrontEnd;
    } else if let Some((_, found)) = suspect.filter(reaching(PLAUSIBLE)) {
        return found;
    }
    let mut charged = vec![0; executions.instructions.len()];
    for (&index, timed) in executions.indices.iter().zip(executions.timed) {
        charged[index] += u64::from(timed.cycles[cause]);
    }
    let instruction = (0..charged.len()).rev().max_by_key(|&it| charged[it]).unwrap_or(0);
    Bottleneck::Stall { cause, instruction }
}
