//! `divide`: divides and square roots, which hold their unit until they are done.

use porbeagle_sim::{Cause, Trait};

use super::survey::Cpu;
use super::{Finding, Region};
use crate::isa::facts::Kind;

/// One that waits for its operand is charged its own latency as a dependency.
const CAUSES: &[Cause] = &[Cause::SlowOperation, Cause::UnitBusy, Cause::Dependency];

pub fn find(region: &Region) -> Vec<Finding> {
    let kinds = [Kind::IntegerDivide, Kind::FloatDivide, Kind::SquareRoot];
    let slow = region.select(|op| kinds.contains(&op.facts.kind) && !op.has(Trait::Emulated));
    let found = region.blame(slow, CAUSES, |at| {
        let op = &region.ops[at];
        let cycles = match op.figures.latency.clone().map(|it| it.into_inner()) {
            Some((least, most)) if least < most => format!("{least} to {most}"),
            _ => op.latency().to_string(),
        };
        let text = format!(
            "{} takes {cycles} cycles, and is not pipelined.{}",
            region.quote(at),
            region.toll(at, CAUSES)
        );
        (text, remedy(op.facts.kind, region.cpu))
    });
    Vec::from_iter(found)
}

fn remedy(kind: Kind, cpu: Cpu) -> String {
    let [reciprocal, root] = match cpu {
        Cpu::Core2 => ["`rcpps`", "`rsqrtps`"],
        _ => ["`vec_re`", "`frsqrte` or `vec_rsqrte`"],
    };
    match kind {
        Kind::IntegerDivide => {
            "If the divisor seldom changes, multiply by its reciprocal in fixed \
            point, as the compiler does for a constant. For a power of two, shift or mask; for an \
            index that wraps, compare and subtract."
                .into()
        }
        Kind::FloatDivide => format!(
            "If the divisor seldom changes, multiply by its reciprocal, which `-freciprocal-math` \
             allows. Otherwise refine the estimate of {reciprocal}. Either may change the last bit."
        ),
        _ => format!(
            "Compare squares if only the order matters. Otherwise refine the estimate of {root} \
             with Newton-Raphson steps, which are pipelined."
        ),
    }
}
