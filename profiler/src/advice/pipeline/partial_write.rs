//! `partial-register` and `partial-flags`: a Core 2 reads more than the last instruction wrote.

use porbeagle_sim::Cause;

use super::{Finding, Region};
use crate::isa::facts::Bank;

const CAUSES: &[Cause] = &[Cause::PartialWrite];

/// Renaming stops for the merge, so the stall may show at any later instruction.
pub fn registers(region: &Region) -> Vec<Finding> {
    let mut readers = merges(region);
    if readers.is_empty() {
        readers = region.select(|op| op.causes[Cause::PartialWrite] > 0);
    }
    readers.sort_by_key(|&at| std::cmp::Reverse(region.ops[at].runs()));
    let Some(&at) = readers.first() else { return Vec::new() };
    let text = match narrow_writer(region, at) {
        Some(writer) => format!(
            "{} reads a register of which {} wrote only a part, so the parts must be merged.{}",
            region.quote(at),
            region.quote(writer),
            region.company(&readers)
        ),
        None => format!(
            "{} waits while the parts of a register are merged, after a write of a byte or a word.",
            region.quote(at)
        ),
    };
    let remedy = "Write the whole register, with `movzx` or `movsx`, or clear it with `xor` before \
                  writing the part. In C, use `int` for local variables.";
    vec![Finding::new(readers, text, remedy).claiming(region.members, CAUSES)]
}

fn merges(region: &Region) -> Vec<usize> {
    region.members.iter().copied().filter(|&at| narrow_writer(region, at).is_some()).collect()
}

/// What wrote less of a register than the instruction at `at` reads, unless `xor` had cleared it.
fn narrow_writer(region: &Region, at: usize) -> Option<usize> {
    region.ops[at].facts.read_widths.iter().find_map(|&(register, read)| {
        let writer = region.producer(at, register)?;
        let (part, written) = region.ops[writer].facts.narrow_write?;
        // Without sight of the last whole write, it may have been the `xor`.
        let mut older = (0..writer).rev().map(|it| &region.ops[it].facts);
        let whole = older.find(|it| it.writes.contains(&register) && it.narrow_write.is_none());
        let is_cleared = whole.is_some_and(|it| it.reads.is_empty() && it.writes.len() > 1);
        (part == register && written < read && !is_cleared).then_some(writer)
    })
}

pub fn flags(region: &Region) -> Vec<Finding> {
    let flags_of =
        |at: usize| region.ops[at].facts.reads.iter().copied().find(|it| it.0 == Bank::Flags);
    let mut readers = region.members.to_vec();
    readers.retain(|&at| flags_of(at).is_some() && narrow_writer(region, at).is_none());
    let found = region.blame(readers, CAUSES, |at| {
        let writer = flags_of(at).and_then(|it| region.producer(at, it)).map(|it| region.quote(it));
        let text = format!(
            "{} reads flags after {}, which may leave some as they were, so it waits for that to retire.{}",
            region.quote(at),
            writer.as_deref().unwrap_or("an instruction"),
            region.toll(at, CAUSES)
        );
        let remedy = "Use `add` or `sub` in place of `inc` or `dec`, and `test` the result of a shift \
                      or rotate. To keep a carry alive in a loop, count with `lea` and `jecxz`, or unroll.";
        (text, remedy)
    });
    let others = if merges(region).is_empty() { region.members } else { &[] };
    Vec::from_iter(found.map(|it| it.claiming(others, CAUSES)))
}
