//! `transient-reuse`: data that is marked as not worth caching, and then read again from memory.
//!
//! A profile has no addresses of data, so the TLB is the witness. A loop that reads line after line
//! from memory, on pages that are still in the TLB, is reading what was used a moment ago.

use porbeagle_sim::{Change, Event, Fix};
use serde_json::json;

use super::stream::Stream;
use super::study::{Group, LEAST_EVENTS, PAGE_BYTES, Study};
use crate::advice::Advisory;
use crate::isa::{Access, Overwriting};
use crate::wording::{self, counted};

/// Pages read from memory for each TLB miss. New data has one, and a copy of it two.
const LEAST_PAGES_PER_WALK: u64 = 4;

/// Takes from `streams` those that read transient data again.
pub fn advise<'a>(study: &Study<'a>, streams: &mut Vec<Stream>) -> Vec<Advisory<'a>> {
    let suspects = streams.iter().filter(|stream| rereads(study, stream));
    let read = suspects.map(|stream| stream.total(study, Event::BusReadBytes)).sum::<u64>();
    if read == 0 {
        return Vec::new();
    }
    let mut groups =
        study.groups(transient(study).into_iter().map(|it| (it, study.sum_bytes(&[it]))));
    groups.sort_by_key(|group| group.cost.abs_diff(read));
    let reach = study.parameter("tlb.entries").unwrap_or(0) * PAGE_BYTES;
    let advice = groups.into_iter().filter_map(|group| {
        // A loop that moves more would lose its data from the cache anyway, or its pages from the TLB.
        let fits = group.cost / group.home.entries.unwrap_or(group.cost)
            <= study.profile.machine.l2_bytes.min(reach);
        let readers = Vec::from_iter(streams.extract_if(.., |stream| {
            fits && 2 * group.cost >= stream.total(study, Event::BusReadBytes)
                && rereads(study, stream)
        }));
        (!readers.is_empty()).then(|| advisory(study, group, &readers))
    });
    advice.collect()
}

fn transient(study: &Study) -> Vec<u64> {
    let profile = study.profile;
    if matches!(profile.isa.overwriting(), Overwriting::NonTemporal(_)) {
        let mut all = study.addresses(0..=u64::MAX);
        all.retain(|&it| {
            study.runs(it) >= LEAST_EVENTS && profile.access(it) == Some(Access::Overwrite)
        });
        all
    } else if profile.machine.parameters.get("l1d.honors_transient").is_some_and(|it| it == "true")
    {
        study.named(&["lvxl", "stvxl"])
    } else {
        Vec::new()
    }
}

fn walks(study: &Study, stream: &Stream) -> u64 {
    study.profile.count_in(stream.home.body(), study.scope, Event::TlbMisses)
}

fn rereads(study: &Study, stream: &Stream) -> bool {
    let read = stream.total(study, Event::BusReadBytes);
    stream.matters(study)
        && stream.is_dense(study)
        && 2 * read >= stream.distance(study)
        && read / PAGE_BYTES >= LEAST_PAGES_PER_WALK * walks(study, stream).max(1)
}

fn advisory<'a>(study: &Study<'a>, group: Group, readers: &[Stream]) -> Advisory<'a> {
    let (profile, first) = (study.profile, group.addresses[0]);
    let read = readers.iter().map(|it| it.total(study, Event::BusReadBytes)).sum::<u64>();
    let walks = readers.iter().map(|it| walks(study, it)).sum::<u64>();
    let missing = Vec::from_iter(readers.iter().flat_map(Stream::addresses));
    let plain = match profile.isa.overwriting() {
        Overwriting::NonTemporal(_) => "ordinary stores",
        Overwriting::ZeroLine(_) => "`lvx` and `stvx`",
    };
    Advisory {
        rule: "transient-reuse",
        place: Some(profile.place(first)),
        finding: format!(
            "{} kept {} out of the caches. `{}` at {} read {} from memory with {}, so its pages \
             had just been used, and it is probably the same data.",
            study.subject(&group.addresses, "access"),
            wording::bytes(group.cost),
            study.text(readers[0].first()),
            profile.place(readers[0].first()).briefly(),
            wording::bytes(read),
            counted(walks, "TLB miss"),
        ),
        evidence: group
            .evidence(study, json!({ "readers": missing, "bytes_read": read, "walks": walks })),
        cycles: readers.iter().map(Stream::stall).sum(),
        remedy: format!(
            "Use {plain} for data that is used again while it could still be in the {} L2.",
            wording::bytes(profile.machine.l2_bytes)
        ),
        fix: Some(Fix::at(Change::Retain, group.addresses)),
    }
}
