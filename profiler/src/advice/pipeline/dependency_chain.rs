//! `dependency-chain`: a loop in which each iteration waits for a result of the one before.

use std::collections::BTreeMap;

use porbeagle_sim::{Cause, Trait};

use super::{Finding, Region};
use crate::isa::facts::{Kind, Register};
use crate::wording::{counted, ratio};

/// A shorter chain is no more than a loop's own counting.
const LEAST_CYCLES: u32 = 3;

/// The chain is the limit only if it takes this share of an iteration, and the loop runs long
/// enough that one run of it cannot overlap the next.
const LEAST_SHARE: f64 = 0.6;
const LEAST_TRIPS: f64 = 8.0;

/// The search takes time with the square of a loop's length.
const LONGEST_LOOP: usize = 256;

/// The cycles that some instructions take, one after another.
#[derive(Clone, Default)]
struct Chain {
    cycles: u32,
    links: Vec<usize>,
}

pub fn find(region: &Region) -> Vec<Finding> {
    if region.leaf_loop().is_none_or(|it| it.body.len() > LONGEST_LOOP)
        || region.trips() < LEAST_TRIPS
    {
        return Vec::new();
    }
    let usual = region.select(|op| 2 * op.runs() > region.iterations());
    let written = usual.iter().flat_map(|&at| &region.ops[at].facts.writes);
    let registers = std::collections::BTreeSet::from_iter(written.copied());
    let chains = registers.into_iter().filter_map(|it| recurrence(region, &usual, it));
    let Chain { cycles, mut links } = chains.max_by_key(|it| it.cycles).unwrap_or_default();
    let own = region.all_cycles() - region.cycles(region.members, &[Cause::L1dMiss, Cause::L2Miss]);
    let each = ratio(own, region.iterations());
    if cycles < LEAST_CYCLES || f64::from(cycles) < LEAST_SHARE * each {
        return Vec::new();
    }
    // Breaking the chain gains nothing if the work would keep a unit busy for as long.
    if busiest_unit(region, &usual) >= f64::from(cycles) {
        return Vec::new();
    }
    links.sort_by_key(|&at| std::cmp::Reverse(region.ops[at].latency()));
    let slowest = &region.ops[links[0]];
    // The advice on the divide says all that there is to say.
    if slowest.has(Trait::Unpipelined) {
        return Vec::new();
    }
    let path = match links.len() as u64 {
        1 => region.quote(links[0]),
        all => format!("{} and {}", region.quote(links[0]), counted(all - 1, "other instruction")),
    };
    let text = format!(
        "Each iteration waits for the one before, through {path}. That chain takes {cycles} cycles, \
         and an iteration {each:.1} without its cache misses."
    );
    let remedy = match slowest.facts.kind {
        Kind::FloatArithmetic => {
            "Keep several independent sums or streams, and combine them after the loop. That changes \
             the rounding, so a compiler does it only with `-ffast-math`."
        }
        _ if slowest.load().is_some() => {
            "Each load needs the last one's result. Follow several lists or streams in one loop, or \
             use an array, whose addresses are known ahead."
        }
        _ => {
            "Work on several independent values in one loop, or regroup the expression so that less \
              of it depends on the last iteration."
        }
    };
    let finding = Finding::new(links, text, remedy).claiming(region.members, &[Cause::Dependency]);
    vec![finding.with("chain_cycles", cycles).with("cycles_per_iteration", each)]
}

/// The least cycles in which the units could start all the operations of `path`.
fn busiest_unit(region: &Region, path: &[usize]) -> f64 {
    let mut held = BTreeMap::new();
    for &unit in path.iter().flat_map(|&at| &region.ops[at].figures.units) {
        *held.entry(unit).or_default() += 1;
    }
    let demands = region.survey.machine.pool_demands(&held).into_iter();
    demands.map(|(pool, demand)| ratio(demand, pool.units.into())).fold(0.0, f64::max)
}

/// The longest way by which one iteration's `start` leads to the next one's.
fn recurrence(region: &Region, path: &[usize], start: Register) -> Option<Chain> {
    let hit = region.survey.parameter("l1d.latency")?;
    let mut chains = BTreeMap::from([(start, Chain::default())]);
    for &at in path {
        let (op, facts) = (&region.ops[at], &region.ops[at].facts);
        let longer = facts.reads.iter().filter_map(|read| {
            // An operand in a register does not wait for the instruction's own load.
            let skips_load = op.load().is_some_and(|it| it.registers().all(|used| used != *read));
            let latency = op.latency().saturating_sub(if skips_load { hit } else { 0 }).max(1);
            chains.get(read).map(|chain| (chain.cycles + latency, chain))
        });
        let longest = longer.max_by_key(|it| it.0).map(|(cycles, it)| (cycles, it.links.clone()));
        for &written in &facts.writes {
            // An updated base does not wait for the access.
            let is_base = facts.operand.is_some_and(|it| it.base == Some(written))
                && (facts.writes.len() > 1 || op.store().is_some());
            let old = chains.remove(&written).map(|it| (it.cycles + 1, it.links));
            if let Some((cycles, mut links)) = if is_base { old } else { longest.clone() } {
                links.push(at);
                chains.insert(written, Chain { cycles, links });
            }
        }
    }
    chains.remove(&start)
}
