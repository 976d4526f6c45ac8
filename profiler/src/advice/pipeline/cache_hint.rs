//! The G4's cache instructions that do harm on a G5, as the code alone shows them.

use porbeagle_sim::{Cause, Trait};

use super::survey::Cpu;
use super::{Finding, Region};
use crate::advice::memory::{emulated_dcba, serializing_dst, short_dcbz};
use crate::isa::Access;

pub fn dcba(region: &Region) -> Vec<Finding> {
    let remedy = &emulated_dcba::remedy(region.survey.profile.machine.line_bytes);
    found(region, named(region, "dcba"), "traps on a G5, and the system then skips it", remedy)
}

pub fn dcbz(region: &Region) -> Vec<Finding> {
    let is_short = region.survey.parameter("cpu.dcbz_bytes") == Some(32);
    let culprits = if is_short { named(region, "dcbz") } else { Vec::new() };
    let does = "clears only 32 bytes of a line here, so a miss still reads the line";
    found(region, culprits, does, &short_dcbz::remedy(region.survey.profile.machine.line_bytes))
}

pub fn dst(region: &Region) -> Vec<Finding> {
    let streams =
        region.select(|op| op.access == Some(Access::Prefetch) && op.has(Trait::Serializing));
    let remedy = serializing_dst::REMEDY;
    found(
        region,
        streams,
        "waits for all before it on a G5, and its stream ends with its page",
        remedy,
    )
}

fn named(region: &Region, mnemonic: &str) -> Vec<usize> {
    let (mut found, start) = (region.members.to_vec(), format!("`{mnemonic} "));
    found.retain(|&at| {
        region.ops[at].access == Some(Access::Overwrite) && region.quote(at).starts_with(&start)
    });
    found
}

fn found(region: &Region, culprits: Vec<usize>, does: &str, remedy: &str) -> Vec<Finding> {
    let words = |at| (format!("{} {does}.", region.quote(at)), remedy);
    let found = region.blame(culprits, &[Cause::Serialization], words);
    Vec::from_iter(found.filter(|_| region.cpu == Cpu::G5))
}
