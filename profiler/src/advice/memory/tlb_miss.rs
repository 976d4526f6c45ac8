//! `tlb-miss`: loads and stores that range over more pages than the processor has translations for.

use porbeagle_sim::{Cause, Change, Event, Fix};
use serde_json::json;

use super::study::{Group, PAGE_BYTES, Study};
use crate::advice::Advisory;
use crate::isa::Access;
use crate::wording::{self, counted, exact};

pub fn advise<'a>(study: &Study<'a>) -> Vec<Advisory<'a>> {
    let costs = study.addresses(0..=u64::MAX).into_iter().filter_map(|address| {
        let stall = study.stall(address..=address, &[Cause::TlbMiss]);
        // A walk through memory in order misses once in each page, whatever is done.
        let leaps = || stride(study, address).is_none_or(|it| it.unsigned_abs() >= PAGE_BYTES / 4);
        let is_data =
            || matches!(study.profile.access(address), Some(Access::Load | Access::Store));
        (stall > 0 && is_data() && leaps()).then_some((address, stall))
    });
    let mut groups = study.groups(costs);
    groups.retain(|group| study.matters(group.cost) && !is_cold(study, group));
    groups.into_iter().map(|group| advisory(study, group)).collect()
}

/// Known only of an instruction that also missed the L2 cache.
fn stride(study: &Study, address: u64) -> Option<i64> {
    let patterns = &study.profile.miss_patterns;
    let from = &patterns[patterns.partition_point(|it| it.address < address)..];
    let own = from.iter().take_while(|it| it.address == address);
    own.filter(|it| study.scope.covers(it.marked)).find_map(|it| it.stride)
}

/// Whether they are too few to be more than a program's first touches of its pages.
fn is_cold(study: &Study, group: &Group) -> bool {
    group.sum(|it| study.runs(it)) < study.parameter("tlb.entries").unwrap_or(0)
}

fn advisory<'a>(study: &Study<'a>, group: Group) -> Advisory<'a> {
    let (first, walks) = (group.addresses[0], group.sum(|it| study.count(it, Event::TlbMisses)));
    let longest_walk =
        study.parameter("tlb.walk_latency").unwrap_or(0) + study.profile.machine.memory_latency;
    // What the walks cannot account for was lost in the smaller buffer in front of the TLB.
    let smaller = [("ERAT", "erat.entries"), ("TLB for loads", "load_tlb.entries")];
    let (buffer, entries) = (smaller.into_iter().filter(|_| 2 * walks * longest_walk < group.cost))
        .chain([("TLB", "tlb.entries")])
        .find_map(|(name, key)| Some((name, study.parameter(key)?)))
        .unwrap_or(("TLB", 0));
    let reach = wording::bytes(entries * PAGE_BYTES);
    let stride = stride(study, first);
    let remedy = match stride.map(i64::unsigned_abs) {
        Some(step) => format!(
            "A stride of {} bytes leaves each page almost at once. Swap the loops so that the inner \
             one stays in a page, or work in tiles of well under {entries} pages.{}",
            exact(step),
            match step.is_multiple_of(2 * PAGE_BYTES) {
                true =>
                    " An even number of pages also leaves sets unused, so pad each row by a page.",
                false => "",
            }
        ),
        None => format!(
            "Keep the data that is used together on fewer pages: pack it, allocate it from one pool, \
             or sort the work so that each part stays within {reach}."
        ),
    };
    Advisory {
        rule: "tlb-miss",
        place: Some(study.profile.place(first)),
        finding: format!(
            "{} waited for addresses to be translated, with {} of the page table in {}. The {buffer} \
             holds {entries} pages, or {reach}.",
            study.subject(&group.addresses, "access"),
            counted(walks, "walk"),
            counted(group.sum(|it| study.runs(it)), "access"),
        ),
        evidence: group
            .evidence(study, json!({ "walks": walks, "stride": stride, "entries": entries })),
        cycles: Some(group.cost),
        remedy,
        fix: Some(Fix::at(Change::Translate, group.addresses)),
    }
}
