//! `loop-alignment` without a run: a short loop that lies in more fetch blocks than it need.

use porbeagle_sim::Cause;

use super::survey::Cpu;
use super::{Finding, Region};
use crate::advice::loop_alignment::remedy;
use crate::wording::counted;

/// One fetch more is a small part of a loop that needs more than this.
const MOST_BLOCKS: u64 = 2;

pub fn find(region: &Region) -> Vec<Finding> {
    let Some(head) = region.leaf_loop().map(|it| it.body.start) else { return Vec::new() };
    let boundary = region.survey.profile.machine.loop_alignment;
    let offset = region.ops[head].address % boundary;
    let block = if region.cpu == Cpu::Core2 { 16 } else { 32 };
    let [now, aligned] = [0, (boundary - offset) % boundary].map(|by| region.blocks(block, by));
    if aligned >= now || aligned > MOST_BLOCKS {
        return Vec::new();
    }
    let text = format!(
        "This loop starts {} past a {boundary}-byte boundary. It lies in {now} {block}-byte fetch \
         blocks, and would fit in {aligned}.",
        counted(offset, "byte")
    );
    let finding =
        Finding::new(vec![head], text, remedy(boundary)).claiming(&[head], &[Cause::Fetch]);
    vec![finding.with("boundary", boundary).with("offset", offset)]
}
