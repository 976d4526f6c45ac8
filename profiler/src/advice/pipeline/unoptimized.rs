//! `unoptimized`: a function that keeps all its variables in its stack frame.

use porbeagle_sim::Cause;

use super::{Finding, Region};
use crate::isa::facts::Kind;
use crate::wording::{percent, ratio};

/// The least share of its instructions that use the frame.
const LEAST_SHARE: f64 = 0.2;

/// Optimised code that is short of registers may spill as much, but reloads at once less often than
/// once in so many instructions.
const RELOAD_SPACING: usize = 60;

/// The frame pointer is set within so many instructions of the start.
const PROLOGUE: usize = 12;

/// Such code loads what it has only just stored, where an optimiser would have kept the register.
const AT_ONCE: usize = 3;

pub fn find(region: &Region) -> Vec<Finding> {
    let setting = region.ops.iter().take(PROLOGUE).find(|op| op.facts.kind == Kind::SetFrame);
    let Some(&frame) = setting.and_then(|op| op.facts.writes.first()) else { return Vec::new() };
    let slots = region.select(|op| op.facts.operand.is_some_and(|it| it.base == Some(frame)));
    let is_reload = |&&at: &&usize| region.feeder(at).is_some_and(|store| at - store <= AT_ONCE);
    let reloads = slots.iter().filter(is_reload).count();
    let (part, whole) = (slots.len() as u64, region.ops.len() as u64);
    if ratio(part, whole) < LEAST_SHARE || reloads * RELOAD_SPACING < region.ops.len() {
        return Vec::new();
    }
    let text = format!(
        "This function seems to have been built without optimization: {} of its instructions use \
         variables in its stack frame, and it loads what it has just stored.",
        percent(part, whole)
    );
    let finding = Finding::new(vec![0], text, "Build with `-O2`. It can be combined with `-g`.");
    let stalls = [Cause::LoadHitStore, Cause::Dependency, Cause::UnitBusy];
    vec![finding.claiming(region.members, &stalls).with("frame_share", ratio(part, whole))]
}
