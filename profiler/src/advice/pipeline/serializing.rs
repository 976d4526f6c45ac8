//! `serializing`: an instruction that waits for all older ones, or makes the processor fetch again.

use porbeagle_sim::{Cause, Change, Trait};

use super::survey::{Cpu, Op};
use super::{Finding, Region};
use crate::isa::Access;
use crate::isa::facts::Kind;

const CAUSES: &[Cause] = &[Cause::Serialization];

pub fn find(region: &Region) -> Vec<Finding> {
    let is_avoidable = |op: &Op| match op.facts.kind {
        Kind::SystemCall | Kind::LinkMove => false,
        // Any loop with a `switch` has one, so only its cost can single it out.
        Kind::CountMove => region.survey.is_timed(),
        // Cache hints have rules of their own.
        _ => !matches!(op.access, Some(Access::Prefetch | Access::Overwrite)),
    };
    let culprits = region.select(|op| op.has(Trait::Serializing) && is_avoidable(op));
    let found = region.blame(culprits, CAUSES, |at| {
        let text = format!(
            "{} is serializing: it cannot overlap the instructions before it.{}",
            region.quote(at),
            region.toll(at, CAUSES)
        );
        (text, remedy(region.ops[at].facts.kind, region.cpu))
    });
    // The others compute something, which no remedy could leave out.
    let can_go = |&at: &usize| {
        matches!(region.ops[at].facts.kind, Kind::Barrier | Kind::FloatStatus | Kind::VectorStatus)
    };
    let fixed =
        |it: Finding| if it.culprits.iter().all(can_go) { it.fixed_by(Change::Remove) } else { it };
    Vec::from_iter(found.map(fixed))
}

fn remedy(kind: Kind, cpu: Cpu) -> &'static str {
    match kind {
        Kind::Barrier if cpu == Cpu::G5 => {
            "Lock or order a batch of work at a time. For ordinary memory, `lwsync` is cheaper than `sync`."
        }
        Kind::Barrier => {
            "Lock or order a batch of work at a time, and use plain accesses for data that only one thread sees."
        }
        Kind::FloatStatus | Kind::VectorStatus => {
            "Set the mode once before the loop, and read the sticky flags once after it."
        }
        Kind::CarryIn => {
            "Avoid the carry. Compilers use it for 64-bit sums, for comparisons as values and for \
             signed division by a power of two, so use 32-bit or unsigned types, or `cntlzw` and shifts."
        }
        Kind::ConditionMove => {
            "Branch on each comparison by itself, or compute the value with integer arithmetic, \
             in place of moving or combining condition bits."
        }
        Kind::CountMove => {
            "Test for the commonest cases before a `switch` or a call through a pointer, and count \
             a loop of few iterations in a general register (`-fno-branch-count-reg`)."
        }
        _ => "Move it out of the hot code, or do it once for many iterations.",
    }
}
