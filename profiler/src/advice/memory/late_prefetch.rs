//! `late-prefetch`: a loop that asks for the right lines, and still waits for them.

use porbeagle_sim::{Cause, Change, Fix};
use serde_json::json;

use super::bus_limit;
use super::stream::Stream;
use super::study::{Group, Home, LEAST_EVENTS, Study};
use crate::advice::Advisory;
use crate::isa::Access;
use crate::profile::Prefetch;
use crate::wording::{counted, exact, percent, ratio};

/// Loads with fewer than this part of the late lines as misses are taken to be the prefetched ones.
/// They miss as the loop starts, and on a G5 in each new page.
const STRAY_MISSES: u64 = 4;

/// Takes from `streams` the loads that wait for late prefetches.
pub fn advise<'a>(study: &Study<'a>, streams: &mut Vec<Stream>) -> Vec<Advisory<'a>> {
    let prefetches = study.profile.prefetches(study.scope);
    let late = prefetches.iter().filter(|it| it.is_mostly_late()).map(|it| (it.address, it.late()));
    let mut groups = study.groups(late);
    groups.retain(|group| group.cost >= LEAST_EVENTS);
    // An outer loop may not take what an inner one has.
    groups.sort_by_key(|group| group.home.length());
    let mut taken = Vec::<(u64, u64)>::new();
    let wasted = prefetches.iter().filter(|it| it.is_mostly_unused()).map(|it| it.address);
    taken.extend(wasted.map(|it| (it, study.stall(it..=it, &[Cause::L2Miss]))));
    let mut advice = Vec::new();
    for group in groups {
        let body = group.home.body();
        let is_inside = |stream: &Stream| body.contains(&stream.first());
        let served = Vec::from_iter(streams.extract_if(.., |it| {
            is_inside(it) && !it.is_store && STRAY_MISSES * it.misses() < group.cost
        }));
        let others = streams.iter().filter(|it| is_inside(it)).filter_map(Stream::stall);
        let inner = taken.iter().filter(|(it, _)| body.contains(it)).map(|(_, cycles)| *cycles);
        let stall = study.stall(body.clone(), &[Cause::L2Miss, Cause::StoreQueue]);
        let stall = stall.saturating_sub(others.chain(inner).sum());
        taken.push((group.addresses[0], stall));
        if study.matters(stall) {
            let own = prefetches.iter().filter(|it| group.addresses.contains(&it.address));
            let stride = served.iter().find_map(|it| it.stride).filter(|&stride| stride != 0);
            advice.push(advisory(study, &group, own.map(Prefetch::used).sum(), stride, stall));
        }
    }
    advice
}

fn advisory<'a>(
    study: &Study<'a>,
    group: &Group,
    used: u64,
    stride: Option<i64>,
    stall: u64,
) -> Advisory<'a> {
    let (first, late) = (group.addresses[0], group.cost);
    let (remedy, distance) = remedy(study, group, used, stride);
    Advisory {
        rule: "late-prefetch",
        place: Some(study.profile.place(first)),
        finding: format!(
            "{} fetched {} that the program used, but {} of them had not arrived by then. Each late \
             line exposed {:.0} cycles of stall.",
            study.subject(&group.addresses, "hint"),
            counted(used, "line"),
            percent(late, used),
            ratio(stall, late),
        ),
        evidence: group
            .evidence(study, json!({ "used": used, "late": late, "distance": distance })),
        cycles: Some(stall),
        remedy,
        fix: Some(Fix::at(
            distance.map_or(Change::Hit, Change::Prefetch),
            waiters(study, group.home),
        )),
    }
}

/// The loads that were kept waiting.
fn waiters(study: &Study, home: Home) -> Vec<u64> {
    let mut all = study.addresses(home.body());
    all.retain(|&it| {
        study.profile.access(it) == Some(Access::Load) && study.stall(it..=it, &[Cause::L2Miss]) > 0
    });
    all
}

/// Also gives the distance in bytes, if a longer one is the remedy and it can be told.
fn remedy(study: &Study, group: &Group, used: u64, stride: Option<i64>) -> (String, Option<i64>) {
    let (home, line) = (group.home, study.profile.machine.line_bytes);
    if let Some(remedy) = stride.and_then(|it| bus_limit::needless_neighbors(study, home, it, used))
    {
        return (remedy, None);
    } else if let Some(reason) = bus_limit::saturation(study, home) {
        let instead = bus_limit::move_less(study);
        return (format!("{reason}, so an earlier prefetch would gain little. {instead}"), None);
    }
    let lines = study.lines_ahead(home, used);
    // A loop that asks for each line several times, or loads most of each, passes through every one.
    let is_dense = group.sum(|it| study.runs(it)) >= 2 * used
        || 2 * study.sum_bytes(&study.addresses(home.body())) >= used * line;
    let hints = group.addresses.len() as u64;
    let distance = match stride {
        Some(stride) => {
            Some(stride.signum() * (lines * line.max(stride.unsigned_abs() / hints)) as i64)
        }
        None => is_dense.then_some((lines * line) as i64),
    };
    let aim = match distance {
        Some(bytes) => format!("{} bytes", exact(bytes.unsigned_abs())),
        None => counted(lines.div_ceil(hints).max(2), "iteration"),
    };
    let remedy = format!(
        "Aim at least {aim} ahead of the use, so that the work between covers more of the {} cycles \
         that memory takes.",
        study.profile.machine.memory_latency
    );
    (remedy, distance)
}
