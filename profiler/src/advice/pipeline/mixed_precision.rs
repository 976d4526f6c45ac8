//! `mixed-precision`: single-precision values that are worked on as doubles, and rounded back.

use porbeagle_sim::Cause;

use super::{Finding, Region};
use crate::isa::facts::Kind;

const CAUSES: &[Cause] = &[Cause::Dependency, Cause::UnitBusy];

pub fn find(region: &Region) -> Vec<Finding> {
    let mut roundings = region.of_kind(Kind::ChangePrecision);
    roundings.retain(|&at| {
        let producers = region.ops[at].facts.reads.iter().filter_map(|&it| region.producer(at, it));
        producers.map(|it| region.ops[it].facts.kind).any(|kind| kind == Kind::FloatArithmetic)
    });
    let found = region.blame(roundings, CAUSES, |at| {
        let text = format!(
            "{} changes the precision of a result, which adds {} cycles to its path.{}",
            region.quote(at),
            region.ops[at].latency(),
            region.toll(at, CAUSES)
        );
        let remedy = "Stay in one precision: write constants as `0.5f`, and call `sinf` and the like. \
                      `-Wdouble-promotion` shows where a float becomes a double.";
        (text, remedy)
    });
    Vec::from_iter(found)
}
