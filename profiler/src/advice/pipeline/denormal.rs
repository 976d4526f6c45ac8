//! `denormal`: float arithmetic that was slow, which only denormal numbers make it.

use porbeagle_sim::{Cause, Change, Trait};

use super::survey::{Cpu, Op};
use super::{Finding, Region};
use crate::isa::facts::Kind;

const CAUSES: &[Cause] = &[Cause::SlowOperation];

/// A mean stall above this is more than a load across two lines or a wait for a divider explains.
const BEYOND_DOUBT: u64 = 40;

pub fn find(region: &Region) -> Vec<Finding> {
    let divides =
        region.any(|op| op.has(Trait::Unpipelined) && op.facts.kind != Kind::IntegerDivide);
    let is_assisted = |op: &Op| {
        let has_excuse = divides || op.load().is_some() || op.has(Trait::Microcoded);
        op.facts.kind == Kind::FloatArithmetic
            && (!has_excuse || op.causes[Cause::SlowOperation] > BEYOND_DOUBT * op.runs())
    };
    let found = region.blame(region.select(is_assisted), CAUSES, |at| {
        let facts = &region.ops[at].facts;
        let flush = match region.cpu {
            Cpu::Core2 if facts.writes.is_empty() => {
                "The x87 unit cannot flush them to zero, so build with `-mfpmath=sse` and set the \
                 FTZ and DAZ bits of MXCSR."
            }
            Cpu::Core2 => {
                "Flush them to zero: set the FTZ and DAZ bits with `_mm_setcsr(_mm_getcsr() | 0x8040)`."
            }
            _ if facts.is_vector => {
                "Flush them to zero: set the NJ bit of VSCR with `vec_mtvscr`, which leaves Java mode."
            }
            _ => "Set values to zero once they are too small to matter.",
        };
        let text = format!("{} met denormal numbers.{}", region.quote(at), region.toll(at, CAUSES));
        (text, format!("{flush} Or add a tiny constant to a value that decays, so that it stays normal."))
    });
    Vec::from_iter(found.map(|it| it.fixed_by(Change::Normalize)))
}
