//! Chains of instructions in which each needs the result of the one before, in a register.

use std::collections::HashMap;

use porbeagle_sim::Machine;

use super::Instruction;
use super::limits::{Executions, observed};

pub struct Link {
    /// An index into `View::instructions`.
    pub instruction: usize,
    /// Where it leaves the value for the next.
    pub register: String,
    pub latency: u64,
}

pub struct Chain {
    /// In a loop, one turn of the chain, which may take several iterations.
    pub links: Vec<Link>,
    /// The sum of its latencies; in a loop, for one iteration. Every load is taken to hit.
    pub cycles: f64,
}

/// One result of one execution.
struct Value<'a> {
    row: usize,
    register: &'a str,
    /// The source that arrives last.
    from: Option<usize>,
    latency: u64,
    /// The cycles of the longest chain that ends here.
    depth: u64,
}

/// For each of `rows`, which are indices into `instructions`, the rows whose results it reads.
pub fn producers(instructions: &[Instruction], rows: &[usize]) -> Vec<Vec<usize>> {
    let mut writers = HashMap::<&str, usize>::new();
    let each = rows.iter().enumerate().map(|(row, &index)| {
        let flow = &instructions[index].dataflow;
        let sources = flow.sources.iter().filter_map(|it| writers.get(&*it.register).copied());
        let mut found = Vec::from_iter(sources);
        found.sort();
        found.dedup();
        writers.extend(flow.results.iter().map(|it| (&*it.register, row)));
        found
    });
    each.collect()
}

pub fn longest(executions: &Executions, machine: &Machine) -> Option<Chain> {
    let values = values(executions, machine);
    let deepest = values.iter().max_by_key(|value| value.depth)?;
    let back = std::iter::successors(Some(deepest), |value| value.from.map(|it| &values[it]));
    let mut path = Vec::from_iter(back);
    path.reverse();
    let link = |value: &&Value| Link {
        instruction: executions.indices[value.row],
        register: value.register.into(),
        latency: value.latency,
    };
    if executions.iterations.as_ref().is_none_or(|it| it.len() == 1) {
        let links = path.iter().map(link).collect();
        return (path.len() > 1).then_some(Chain { links, cycles: deepest.depth as f64 });
    }

    // The ends of the path lead into and out of the part that goes round.
    let mut visits = HashMap::<_, Vec<usize>>::new();
    for (step, value) in path.iter().enumerate() {
        visits.entry((executions.indices[value.row], value.register)).or_default().push(step);
    }
    let span = |steps: &Vec<usize>| path[steps[steps.len() - 1]].depth - path[steps[0]].depth;
    let steps = visits.values().max_by_key(|it| (span(it), std::cmp::Reverse(it[0])))?;
    let iteration = |step: usize| executions.heads.partition_point(|&head| head <= path[step].row);
    let iterations = iteration(steps[steps.len() - 1]) - iteration(steps[0]);
    let middle = steps.len() / 2;
    (iterations > 0).then(|| Chain {
        links: path[steps[middle - 1]..steps[middle]].iter().map(link).collect(),
        cycles: span(steps) as f64 / iterations as f64,
    })
}

fn values<'a>(executions: &Executions<'a>, machine: &Machine) -> Vec<Value<'a>> {
    let (hit, update) = (machine.load_latency(), update_latency(machine));
    let (mut values, mut latest) = (Vec::<Value>::new(), HashMap::<&str, usize>::new());
    for (row, ((instruction, _), took)) in executions.iter().zip(executions.durations()).enumerate()
    {
        let whole = observed(&instruction.figures.latency, took);
        let first = values.len();
        for result in &instruction.dataflow.results {
            let ways = instruction.dataflow.sources.iter().filter_map(|source| {
                let latency = match (source.is_address, result.is_address) {
                    (true, true) => update,
                    (false, true) => return None,
                    // An x86 operation needs its register only once its load is done.
                    (false, false) if instruction.loads => whole.saturating_sub(hit).max(1),
                    _ => whole,
                };
                let from = latest.get(&*source.register).copied();
                Some((from.map_or(0, |it| values[it].depth) + latency, from, latency))
            });
            let (depth, from, latency) = ways.max().unwrap_or((whole, None, whole));
            values.push(Value { row, register: &result.register, from, latency, depth });
        }
        latest.extend((first..values.len()).map(|it| (values[it].register, it)));
    }
    values
}

/// A PowerPC load or store with update forms its new base as an `addi` would.
fn update_latency(machine: &Machine) -> u64 {
    const ADDI_R3_R3_4: [u8; 4] = [0x38, 0x63, 0, 4];
    let figures = machine.figures(0, &ADDI_R3_R3_4, false);
    figures.first().and_then(|it| it.latency.as_ref()).map_or(1, |it| u64::from(*it.start()))
}
