//! `cracked`: a G5 loop that is limited by dispatch, and spends slots on instructions that split in two.

use porbeagle_sim::{Cause, Trait};

use super::{Finding, Region};
use crate::wording::ratio;

/// Fewer extra slots than this share would seldom save a whole group.
const LEAST_SHARE: f64 = 0.2;

/// Dispatch is the limit if a group leaves in this share of the cycles.
const BUSY: f64 = 0.75;

pub fn find(region: &Region) -> Vec<Finding> {
    let cracked = region.select(|op| op.has(Trait::Cracked) && !op.has(Trait::Unpipelined));
    let weight = |at: usize| region.ops[at].runs().max(1);
    let slots_of = |at: usize| u64::from(region.ops[at].figures.operations.unwrap_or(1));
    let slots = region.members.iter().map(|&at| weight(at) * slots_of(at)).sum();
    let share = ratio(cracked.iter().map(|&at| weight(at)).sum(), slots);
    let leaders = region.select(|op| op.figures.begins_group == Some(true));
    let groups = leaders.iter().map(|&at| region.ops[at].runs()).sum();
    let is_limit = !region.survey.is_timed() || ratio(groups, region.all_cycles()) >= BUSY;
    // One update form takes no more slots than the two instructions that would replace it.
    if region.leaf_loop().is_none() || cracked.len() < 2 || share < LEAST_SHARE || !is_limit {
        return Vec::new();
    }
    let text = format!(
        "{} is cracked into two operations.{} They take an extra {:.0}% of its dispatch slots.",
        region.quote(cracked[0]),
        region.company(&cracked),
        100.0 * share
    );
    let remedy = "Use forms that stay whole: displacements from one pointer that is advanced once, in \
                  place of update forms and indexed stores, and `lhz` for `lha` if the sign is not needed.";
    let finding = Finding::new(cracked, text, remedy)
        .claiming(region.members, &[Cause::Throughput, Cause::Dependency]);
    vec![Finding { share, ..finding.with("slot_share", share) }]
}
