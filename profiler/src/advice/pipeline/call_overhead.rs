//! `call-overhead`: small functions that wait to save and restore the link register.

use porbeagle_sim::Cause;

use super::{Finding, Region};
use crate::isa::facts::Kind;
use crate::wording::{counted, ratio};

/// A function that runs more instructions than this in a call would gain little by being inlined.
const SMALL: f64 = 100.0;

pub fn find(region: &Region) -> Vec<Finding> {
    let moves = region.of_kind(Kind::LinkMove);
    let calls = region.survey.scope.sum(region.routine.function.calls);
    let (each, stall) = (
        ratio(region.ops.iter().map(|op| op.runs()).sum(), calls),
        region.cycles(&moves, &[Cause::Serialization]),
    );
    if stall == 0 || calls == 0 || each > SMALL {
        return Vec::new();
    }
    let text = format!(
        "This function ran {each:.0} instructions in each of {}, and lost {:.1} cycles a call to \
         moves of the link register, which wait for all older instructions.",
        counted(calls, "call"),
        ratio(stall, calls)
    );
    let remedy = "Make fewer calls: inline the small, hot functions, across files with `-flto`, or \
                  move their rare calls out of line so that the common path saves nothing.";
    let finding = Finding::new(moves.clone(), text, remedy);
    vec![finding.claiming(&moves, &[Cause::Serialization]).with("calls", calls)]
}
