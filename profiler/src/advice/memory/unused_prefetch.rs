//! `unused-prefetch`: a prefetch of lines that are not wanted, or that are already there.

use porbeagle_sim::{Cause, Change, Event, Fix};
use serde_json::json;

use super::serializing_dst;
use super::study::{LEAST_EVENTS, Study};
use crate::advice::Advisory;
use crate::profile::Prefetch;
use crate::wording::{counted, exact};

pub fn advise<'a>(study: &Study<'a>) -> Vec<Advisory<'a>> {
    let mut prefetches = study.profile.prefetches(study.scope);
    prefetches.retain(|it| it.requests() >= LEAST_EVENTS && is_wasted(study, it));
    let groups = study.groups(prefetches.iter().map(|it| (it.address, cost(study, it.address))));
    let advice = groups.into_iter().filter(|group| study.matters(group.cost)).map(|group| {
        let own = prefetches.iter().filter(|it| group.addresses.contains(&it.address));
        let [asked, used, unused] = [Prefetch::requests, Prefetch::used, Prefetch::unused]
            .map(|lines| own.clone().map(lines).sum::<u64>());
        let first = group.addresses[0];
        let (fate, remedy) = if unused > used {
            (
                format!("{} crossed the bus and were never used", exact(unused)),
                "Remove it, or aim it at data that the loop goes on to use. If it is so far ahead \
                 that lines are evicted before their use, bring it nearer.",
            )
        } else {
            (
                "the rest were already in the cache, or were dropped".into(),
                "Remove it, or prefetch only once for each line and only data that is not cached.",
            )
        };
        Advisory {
            rule: "unused-prefetch",
            place: Some(study.profile.place(first)),
            finding: format!(
                "{} asked for {}. Only {} were fetched and used: {fate}.",
                study.subject(&group.addresses, "hint"),
                counted(asked, "line"),
                exact(used),
            ),
            evidence: group
                .evidence(study, json!({ "requests": asked, "used": used, "unused": unused })),
            cycles: Some(group.cost),
            remedy: remedy.into(),
            fix: Some(Fix::at(Change::Remove, group.addresses)),
        }
    });
    advice.collect()
}

/// What is charged to the instruction, apart from what `serializing-dst` claims.
fn cost(study: &Study, address: u64) -> u64 {
    let is_claimed =
        serializing_dst::applies(study) && study.is_named(address, serializing_dst::MNEMONICS);
    if is_claimed { 0 } else { study.count(address, Event::Cycles) }
}

/// Whether it mostly fetches in vain, or takes longer to issue than its lines could have taken to come.
fn is_wasted(study: &Study, prefetch: &Prefetch) -> bool {
    let Prefetch { address, .. } = *prefetch;
    let waiting = study.stall(address..=address, &[Cause::L2Miss, Cause::TlbMiss]);
    let issuing = study.count(address, Event::Cycles) - waiting;
    prefetch.is_mostly_unused() || issuing > prefetch.used() * study.profile.machine.memory_latency
}
