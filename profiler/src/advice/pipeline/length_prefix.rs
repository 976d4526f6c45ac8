//! `length-prefix`: a prefix that makes a Core 2's predecoder misjudge an instruction's length.

use porbeagle_sim::{Cause, Trait};

use super::{Finding, Region};

const CAUSES: &[Cause] = &[Cause::Decode];

/// A loop within both of these comes from the loop buffer, and is not predecoded again.
const BUFFERED_INSTRUCTIONS: usize = 18;
const BUFFERED_BLOCKS: u64 = 4;

pub fn find(region: &Region) -> Vec<Finding> {
    let is_buffered = region.leaf_loop().is_some_and(|it| {
        it.body.len() <= BUFFERED_INSTRUCTIONS && region.blocks(16, 0) <= BUFFERED_BLOCKS
    });
    if is_buffered && !region.survey.is_timed() {
        return Vec::new();
    }
    let found = region.blame(region.select(|op| op.has(Trait::LengthChangingPrefix)), CAUSES, |at| {
        let text = format!(
            "{} has a length-changing prefix, which stalls the predecoder.{}",
            region.quote(at),
            region.toll(at, CAUSES)
        );
        let remedy = "Avoid 16-bit immediates: widen the value with `movzx` and work in 32 bits, or put \
                      the constant in a register first, as `-mtune=core2` does.";
        (text, remedy)
    });
    Vec::from_iter(found)
}
