//! `emulated-dcba`: a G4's cache hint, which traps on a G5.

use serde_json::json;

use super::study::Study;
use crate::advice::Advisory;
use crate::wording::{counted, ratio};

pub fn advise<'a>(study: &Study<'a>) -> Vec<Advisory<'a>> {
    let groups = study.groups(study.trapped("emulated dcba")).into_iter();
    let advice = groups.filter(|group| study.matters(group.cost)).map(|group| {
        let (first, traps) = (group.addresses[0], group.sum(|it| study.runs(it)));
        Advisory {
            rule: "emulated-dcba",
            place: Some(study.profile.place(first)),
            finding: format!(
                "{} trapped {}, since this processor has no `dcba`. The system skips it, at an \
                 estimated {:.0} cycles each, so it claims no line either.",
                study.subject(&group.addresses, "hint"),
                counted(traps, "time"),
                ratio(group.cost, traps),
            ),
            evidence: group.evidence(study, json!({ "traps": traps })),
            cycles: Some(group.cost),
            remedy: remedy(study.profile.machine.line_bytes),
            // No change to the timing takes a trap away.
            fix: None,
        }
    });
    advice.collect()
}

pub fn remedy(line: u64) -> String {
    format!("Remove it. Where the loop fills whole lines, use one `dcbzl` for each {line} bytes.")
}
