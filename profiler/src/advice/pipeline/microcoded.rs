//! `microcoded`: an instruction for which the decoders stop and turn to microcode.

use porbeagle_isa::flow::Flow;
use porbeagle_sim::{Cause, Trait};

use super::survey::{Cpu, Op};
use super::{Finding, Region};
use crate::isa::facts::Kind;

/// Its operations also wait for their units, and for each other.
const CAUSES: &[Cause] = &[Cause::SlowOperation, Cause::Decode, Cause::UnitBusy, Cause::Dependency];

/// A repeated string instruction that takes longer than this is mostly moving data, and not starting.
const SHORT_STRING: u64 = 64;

pub fn find(region: &Region) -> Vec<Finding> {
    let is_culprit = |op: &Op| {
        let has_own_rule = op.has(Trait::Unpipelined) && op.facts.kind != Kind::Other
            || op.has(Trait::Serializing);
        let is_long =
            op.flow == Flow::Repeats && op.causes[Cause::SlowOperation] >= SHORT_STRING * op.runs();
        op.has(Trait::Microcoded) && !has_own_rule && !is_long
    };
    let found = region.blame(region.select(is_culprit), CAUSES, |at| {
        let op = &region.ops[at];
        let parts =
            op.figures.operations.map_or(String::new(), |it| format!(", as {it} operations"));
        let text =
            format!("{} comes from microcode{parts}.{}", region.quote(at), region.toll(at, CAUSES));
        (text, remedy(op, region.cpu))
    });
    Vec::from_iter(found)
}

fn remedy(op: &Op, cpu: Cpu) -> &'static str {
    match op.facts.kind {
        _ if op.flow == Flow::Repeats => {
            "It is slow to start. Copy, fill or compare a short block with plain moves."
        }
        _ if cpu == Cpu::Core2 => {
            "Use simple instructions in its place, such as `dec` and `jnz` for `loop`. \
             `-mtune=core2` tells the compiler to."
        }
        Kind::Multiple => {
            "Use a load or store for each register, as `-mcpu=970 -mno-multiple` does."
        }
        Kind::ConditionMove => {
            "Move one field at a time, with `mfocrf` or `mtocrf`, as `-mcpu=970` does."
        }
        _ if op.access.is_some() => {
            "Use the form without update, and a separate `add`. `-mtune=970 -mno-update` tells the compiler to."
        }
        _ => "Use the plain form, and a separate compare. `-mtune=970` tells the compiler to.",
    }
}
