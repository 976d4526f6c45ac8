//! `result-latency`: a G4 instruction that comes too soon after the slow one whose result it needs.

use porbeagle_sim::{Cause, Trait};

use super::survey::{Cpu, Op};
use super::{Finding, Region};

const CAUSES: &[Cause] = &[Cause::Dependency];

const SLOW: u32 = 3;

/// One that is further on than this has been scheduled already.
const CLOSE: usize = 3;

pub fn find(region: &Region) -> Vec<Finding> {
    // The others look far enough ahead to find independent work by themselves.
    if region.cpu != Cpu::G4 || region.cycle.is_none() {
        return Vec::new();
    }
    let slow_source = |at: usize| {
        // A divide has a rule of its own.
        let is_slow = |op: &Op| op.latency() >= SLOW && !op.has(Trait::Unpipelined);
        let source = region.awaited(at).filter(|&it| is_slow(&region.ops[it]))?;
        region.before(at).take(CLOSE).any(|it| it == source).then_some(source)
    };
    let mut waiting = region.select(|op| op.causes[Cause::Dependency] >= op.runs());
    waiting.retain(|&at| slow_source(at).is_some());
    let found = region.blame(waiting, CAUSES, |at| {
        let source = slow_source(at).unwrap_or(at);
        let text = format!(
            "{} waits for {}, which takes {} cycles.{}",
            region.quote(at),
            region.quote(source),
            region.ops[source].latency(),
            region.toll(at, CAUSES)
        );
        let remedy = "A G4 issues almost in order, so put independent work between the two: start on the \
                      next iteration's data early, or unroll and interleave. `-mtune=7450` schedules for it.";
        (text, remedy)
    });
    Vec::from_iter(found)
}
