//! `serializing-dst`: AltiVec's data streams on a G5, where each start and stop runs alone.

use porbeagle_sim::{Cause, Change, Fix};
use serde_json::json;

use super::study::Study;
use crate::advice::Advisory;
use crate::wording::{counted, ratio};

pub const REMEDY: &str = "Remove it: the hardware prefetches consecutive lines by itself. For other \
    strides, use a `dcbt` for each line.";

pub const MNEMONICS: &[&str] = &["dst", "dstt", "dstst", "dststt", "dss", "dssall"];

/// Only a G5 has `dcbzl`.
pub fn applies(study: &Study) -> bool {
    study.profile.machine.zero_line.as_deref() == Some("dcbzl")
}

pub fn advise<'a>(study: &Study<'a>) -> Vec<Advisory<'a>> {
    let streams = if applies(study) { study.named(MNEMONICS) } else { Vec::new() };
    let costs = streams.into_iter().map(|it| (it, study.stall(it..=it, &[Cause::Serialization])));
    let advice = study.groups(costs).into_iter().filter(|it| study.matters(it.cost)).map(|group| {
        let (first, runs) = (group.addresses[0], group.sum(|it| study.runs(it)));
        Advisory {
            rule: "serializing-dst",
            place: Some(study.profile.place(first)),
            finding: format!(
                "{} ran {}. On a G5 each waits for all before it to complete, which took {:.0} \
                 cycles, and a stream ends with its page.",
                study.subject(&group.addresses, "stream instruction"),
                counted(runs, "time"),
                ratio(group.cost, runs),
            ),
            evidence: group.evidence(study, json!({ "runs": runs })),
            cycles: Some(group.cost),
            remedy: REMEDY.into(),
            fix: Some(Fix::at(Change::Remove, group.addresses)),
        }
    });
    advice.collect()
}
