//! `emulated`: an instruction that the processor lacks, so that it traps.

use porbeagle_sim::{Cause, Trait};

use super::{Finding, Region};
use crate::isa::facts::Kind;

pub fn find(region: &Region) -> Vec<Finding> {
    // The cache hints, which have an access, have rules of their own.
    let traps = region.select(|op| {
        op.access.is_none() && (op.has(Trait::Emulated) || op.causes[Cause::System] > 0)
    });
    let found = region.blame(traps, &[Cause::System], |at| {
        let remedy = match region.ops[at].facts.kind {
            Kind::SquareRoot => {
                "Build for this processor, with `-mcpu=7450` and without `-mpowerpc-gpopt`. For \
                 speed, refine the estimate of `frsqrte` with Newton-Raphson steps."
            }
            _ => {
                "Build for this processor with `-mcpu`. In assembly, read XER with `mfxer` in \
                 place of `mcrxr`, and read the processor's version only once."
            }
        };
        let text = format!(
            "{} traps on this processor, and the system does its work. The cost of that is an \
             estimate, but is far more than any instruction's.",
            region.quote(at)
        );
        (text, remedy)
    });
    Vec::from_iter(found)
}
