//! A system trace: its totals, and its records for the timeline.

use std::io;

use porbeagle_sim::trace::{Class, INTERVAL, Trace};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Page, place};
use crate::profile::Profile;
use crate::report::system::caveats;
use crate::system::{Events, Filter, Split, blame, name_of};

/// The records whose descriptions share a block. The page unpacks only those that it shows.
const DESCRIPTIONS: usize = 8192;

pub fn summary(profile: &Profile, trace: &Trace) -> Value {
    let Split { user, system, idle } = Split::of(trace);
    let threads = trace.threads.iter().map(|it| {
        json!({
            "id": it.id,
            "process": it.process,
            "name": it.name,
            "user": it.user.total,
            "system": it.system.total,
            "ready": it.ready.total,
            "intervals": it.busy.count,
        })
    });
    json!({
        "countsCycles": trace.counts_cycles,
        "cpus": trace.cpus,
        "start": trace.start,
        "elapsed": trace.elapsed,
        "split": [user, system, idle],
        "caveats": caveats(profile, trace),
        "threads": Value::from_iter(threads),
    })
}

/// In the order in which they began.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Records {
    origins: Value,
    descriptions_per_block: usize,
    origin: Vec<u32>,
    cpu: Vec<u32>,
    /// From the start of the record before.
    step: Vec<u64>,
    cpu_time: Vec<u64>,
    wait_time: Vec<u64>,
}

pub fn records(page: &mut Page, profile: &Profile, trace: &Trace) -> io::Result<()> {
    let origins = trace.origins.iter().map(|origin| {
        json!({
            "kind": origin.class,
            "name": name_of(trace, origin),
            "isPoint": origin.class == Class::SignPost && origin.name != INTERVAL,
            "thread": origin.thread,
            "path": origin.path,
            "place": place(profile, blame(profile, origin)),
            "count": origin.totals.count(),
            "cpuTime": origin.totals.cpu.total,
            "waitTime": origin.totals.wait.total,
        })
    });
    let mut records = Records {
        origins: origins.collect(),
        descriptions_per_block: DESCRIPTIONS,
        ..Records::default()
    };
    let events = Events::new(profile, trace, Filter::default());
    let (mut descriptions, mut last) = (Vec::new(), 0);
    for (index, event) in events.iter().enumerate() {
        let entry = &event.entry;
        records.origin.push(entry.origin);
        records.cpu.push(entry.cpu);
        records.step.push(entry.start - std::mem::replace(&mut last, entry.start));
        records.cpu_time.push(entry.cpu_time);
        records.wait_time.push(entry.wait_time);
        descriptions.push(event.description());
        if descriptions.len() == DESCRIPTIONS || index + 1 == events.len() {
            let name = format!("descriptions-{}", index / DESCRIPTIONS);
            page.block(&name, &std::mem::take(&mut descriptions))?;
        }
    }
    page.block("records", &records)
}
