//! `short-loop`: a loop so short that the gap after its branch is much of its time.

use porbeagle_sim::Cause;

use super::{Finding, Region};
use crate::wording::{counted, percent, ratio};

const MOST_INSTRUCTIONS: usize = 8;

/// Unrolling a loop of fewer iterations only moves the branches.
const LEAST_TRIPS: f64 = 16.0;

/// Of the loop's own cycles.
const LEAST_SHARE: f64 = 0.25;

pub fn find(region: &Region) -> Vec<Finding> {
    let (fetching, all) = (region.cycles(region.members, &[Cause::Fetch]), region.all_cycles());
    if region.leaf_loop().is_none_or(|it| it.body.len() > MOST_INSTRUCTIONS)
        || region.trips() < LEAST_TRIPS
        || ratio(fetching, all) < LEAST_SHARE
    {
        return Vec::new();
    }
    let text = format!(
        "This loop has only {} and runs {:.0} times on average. It spends {} of its time waiting for \
         fetch after its branch.",
        counted(region.members.len() as u64, "instruction"),
        region.trips(),
        percent(fetching, all)
    );
    let remedy = "Unroll it, by hand or with `#pragma GCC unroll 4`.";
    let finding = Finding::new(vec![region.members[0]], text, remedy);
    vec![finding.claiming(region.members, &[Cause::Fetch]).with("trips", region.trips())]
}
