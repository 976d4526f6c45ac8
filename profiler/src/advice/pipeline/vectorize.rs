//! `vectorize`: a scalar loop that does the same to each element of its arrays.

use porbeagle_sim::Cause;

use super::survey::{Cpu, Op};
use super::{Finding, Region};
use crate::isa::facts::{Bank, Kind, Operand};
use crate::wording::{counted, ratio};

const CAUSES: &[Cause] = &[Cause::Throughput, Cause::UnitBusy, Cause::Dependency, Cause::QueueFull];

const VECTOR_BYTES: i64 = 16;

/// A shorter loop would spend its gain on its edges.
const LEAST_TRIPS: f64 = 16.0;

pub fn find(region: &Region) -> Vec<Finding> {
    let Some(bytes) = element_bytes(region) else { return Vec::new() };
    let lanes = VECTOR_BYTES / bytes;
    let text = format!(
        "This loop steps through its arrays {} at a time, in {:.1} cycles an iteration, and no \
         register carries a result from one to the next.",
        counted(bytes as u64, "byte"),
        ratio(region.all_cycles(), region.iterations())
    );
    let (unit, options) = match region.cpu {
        Cpu::Core2 => ("SSE", "-O3 -march=core2"),
        _ => ("AltiVec", "-O3 -maltivec"),
    };
    let remedy = format!(
        "If the arrays do not overlap, {unit} can do {lanes} elements at once. Align them to 16 bytes, \
         and use intrinsics, or `restrict` and `{options}`."
    );
    let finding = Finding::new(vec![region.members[0]], text, remedy);
    vec![finding.claiming(region.members, CAUSES).with("lanes", lanes)]
}

/// The widest element, if the loop is regular.
fn element_bytes(region: &Region) -> Option<i64> {
    let body =
        &region.ops[region.leaf_loop().filter(|_| region.trips() >= LEAST_TRIPS)?.body.clone()];
    let is_plain = |op: &Op| {
        matches!(op.facts.kind, Kind::Other | Kind::FloatArithmetic)
            && !op.facts.is_vector
            && op.access.is_some() == op.facts.operand.is_some()
    };
    let is_straight = body[..body.len() - 1].iter().all(|op| op.branch().is_none());
    let computes = |op: &Op| {
        let writes_data = op.facts.writes.iter().any(|it| it.0 <= Bank::Vector);
        op.facts.kind == Kind::FloatArithmetic
            || writes_data && op.access.is_none() && op.facts.step.is_none()
    };
    let operands = Vec::from_iter(body.iter().filter_map(|op| op.facts.operand));
    let widest = operands.iter().map(|it| it.bytes).max()?;
    let is_regular = is_straight
        && body.iter().all(is_plain)
        && body.iter().any(computes)
        && operands.iter().any(|it| it.loads)
        && operands.iter().any(|it| it.stores)
        && operands.iter().all(|it| step(region, it).is_some_and(|step| step.abs() == it.bytes))
        && !carries_a_result(region)
        && region.cycles(region.members, &[Cause::LoadHitStore]) * 10 < region.all_cycles();
    // AltiVec has no doubles.
    let most = if region.cpu == Cpu::Core2 { 8 } else { 4 };
    (is_regular && (1..=most).contains(&widest)).then_some(widest)
}

fn step(region: &Region, operand: &Operand) -> Option<i64> {
    let terms = operand.base.map(|it| (it, 1)).into_iter().chain(operand.index);
    terms.map(|(register, scale)| Some(region.stride(register)? * scale)).sum()
}

fn carries_a_result(region: &Region) -> bool {
    region.members.iter().any(|&at| {
        let mut carried = region.ops[at].facts.reads.iter().filter(|&&it| {
            it.0 != Bank::Branch
                && !region.ops[region.members[0]..at].iter().any(|op| op.facts.writes.contains(&it))
        });
        carried.any(|&it| region.stride(it).is_none())
    })
}
