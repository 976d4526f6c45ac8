//! `misaligned-access`: loads and stores that the processor has to split, or the system to finish.

use std::collections::BTreeMap;

use porbeagle_sim::{Cause, Change, Event, Fix};
use serde_json::json;

use super::study::{Group, Study};
use crate::advice::Advisory;
use crate::isa::Access;
use crate::profile::Scope;
use crate::wording::{counted, percent, ratio};

/// What a processor does with such an access.
struct Handling {
    what: &'static str,
    /// The cause under which the delay is charged, and the cycles that one access can add.
    load: (Cause, u64),
    store: (Cause, u64),
}

fn handling(study: &Study) -> Handling {
    let splits = study.parameter("timing.split_load").zip(study.parameter("timing.split_store"));
    if let Some((load, store)) = splits {
        let what = "crossed the end of a cache line, and were split in two";
        Handling { what, load: (Cause::SlowOperation, load), store: (Cause::StoreQueue, store) }
    } else if let Some(flush) = study.parameter("timing.misaligned_flush") {
        let what = "crossed a boundary at which a G5 flushes them and starts again in microcode";
        Handling { what, load: (Cause::Serialization, flush), store: (Cause::Serialization, flush) }
    } else {
        let what = "crossed an 8-byte boundary, and were made as two";
        Handling { what, load: (Cause::UnitBusy, 1), store: (Cause::UnitBusy, 1) }
    }
}

pub fn advise<'a>(study: &Study<'a>) -> Vec<Advisory<'a>> {
    let (profile, trapped) = (study.profile, study.trapped("alignment fix-up"));
    // The counts are of marked and unmarked execution together.
    let mut counts = BTreeMap::from_iter(profile.misaligned.iter().map(|&(address, count)| {
        let all = profile.count_in(address..=address, Scope::Whole, Event::Instructions);
        (address, (count as f64 * ratio(study.runs(address), all)).round() as u64)
    }));
    let emulation = study.parameter("system.emulation").unwrap_or(1).max(1);
    counts.extend(trapped.iter().map(|(&address, cycles)| (address, cycles / emulation)));
    let handling = handling(study);
    let advice = study.groups(counts.clone()).into_iter().filter_map(|group| {
        let system = group.sum(|it| trapped.get(&it).copied().unwrap_or(0));
        let split = stall(study, &group, &counts, &handling);
        let what = match system > split {
            true => "were not on a word boundary and trapped, at a cost that is an estimate",
            false => handling.what,
        };
        // No change to the timing takes a trap away.
        let fix = (system == 0).then(|| Fix::at(Change::AlignData, group.addresses.clone()));
        study.matters(system + split).then(|| advisory(study, &group, what, system + split, fix))
    });
    advice.collect()
}

/// The delay often falls on a neighbour, so it is sought in the whole loop, up to what these accesses
/// can have caused.
fn stall(study: &Study, group: &Group, counts: &BTreeMap<u64, u64>, handling: &Handling) -> u64 {
    let mut most = BTreeMap::<Cause, u64>::new();
    for &address in &group.addresses {
        let is_load = study.profile.access(address) == Some(Access::Load);
        let (cause, each) = if is_load { handling.load } else { handling.store };
        let own = match cause {
            Cause::Serialization => study.stall(address..=address, &[cause]),
            _ => 0,
        };
        *most.entry(cause).or_default() += own.max(counts[&address] * each);
    }
    // A queue that is full of stores that missed is the business of the rules about misses.
    let missed = study.profile.count_in(group.home.body(), study.scope, Event::L2Misses)
        * study.profile.machine.memory_latency;
    let found = |cause| {
        let stall = study.stall(group.home.body(), &[cause]);
        if cause == Cause::StoreQueue { stall.saturating_sub(missed) } else { stall }
    };
    most.into_iter().map(|(cause, most)| found(cause).min(most)).sum()
}

fn advisory<'a>(
    study: &Study<'a>,
    group: &Group,
    what: &str,
    cycles: u64,
    fix: Option<Fix>,
) -> Advisory<'a> {
    let (first, runs) = (group.addresses[0], group.sum(|it| study.runs(it)));
    let size = study.profile.footprint(first).map_or(4, |it| it.bytes.next_power_of_two());
    Advisory {
        rule: "misaligned-access",
        place: Some(study.profile.place(first)),
        finding: format!(
            "{} made {}, of which {} {what}.",
            study.subject(&group.addresses, "access"),
            counted(runs, "access"),
            percent(group.cost.min(runs), runs),
        ),
        evidence: group.evidence(study, json!({ "accesses": runs, "misaligned": group.cost })),
        cycles: Some(cycles),
        remedy: format!(
            "Put the data on a boundary of {size} bytes: do not pack the structure, or align the \
             buffer (`__attribute__((aligned({size})))`, `posix_memalign`). If its address is not \
             yours to choose, handle the first few bytes apart, so that the loop starts on one."
        ),
        fix,
    }
}
