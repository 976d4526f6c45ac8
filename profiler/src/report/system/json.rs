//! The `system` object of the JSON report, and the tables as JSON. A record takes one line.

use std::io::{self, Write};

use enum_map::Enum;
use porbeagle_sim::trace::{self, Class, Detail, Spread, Thread, Trace};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::profile::Profile;
use crate::report::json::{FORMAT, joined, place_fields};
use crate::system::{self, Event, Events, Filter, Group, Split, name_of};
use crate::wording::{self, key};

/// Writes the fields of `head`, and then `rows` as a last one.
fn with_list<T: Serialize>(
    out: &mut impl Write,
    (head, indent): (&Value, &str),
    name: &str,
    rows: impl Iterator<Item = T>,
) -> io::Result<()> {
    let head = format!("{head:#}");
    let open = head.trim_end_matches('}').trim_end().replace('\n', &format!("\n{indent}"));
    write!(out, "{open},\n{indent}  \"{name}\": [")?;
    let separator = format!(",\n{indent}    ");
    for (index, row) in rows.enumerate() {
        out.write_all(&separator.as_bytes()[usize::from(index == 0)..])?;
        serde_json::to_writer(&mut *out, &row)?;
    }
    write!(out, "\n{indent}  ]\n{indent}}}")
}

#[derive(Serialize)]
struct SignPost<'a> {
    code: u16,
    name: &'a str,
    kind: &'a str,
    args: [u32; 4],
    #[serde(skip_serializing_if = "Option::is_none")]
    end_args: Option<[u32; 4]>,
    cpu_cycles: Option<u64>,
    wait_cycles: Option<u64>,
    thread: u32,
    start: Option<u64>,
    depth: u32,
}

/// The value of `system`.
pub fn summary(out: &mut impl Write, profile: &Profile, trace: &Trace) -> io::Result<()> {
    let cycles = |time: u64| trace.counts_cycles.then_some(time);
    let split = Split::of(trace);
    let list = |class, name: &str| {
        let lines = system::by_line(profile, trace, class);
        Value::from_iter(system::by_name(trace, class).iter().map(|group| {
            let is_own = |it: &&Group| it.origin.name == group.origin.name;
            let places = lines.iter().filter(is_own).map(|it| placed(profile, trace, it));
            let figures = joined(json!({ name: group.origin.name }), totals(profile, trace, group));
            joined(figures, json!({ "places": Value::from_iter(places) }))
        }))
    };
    let posts = system::by_name(trace, Class::SignPost).into_iter().map(|group| {
        let Group { origin, .. } = group;
        let name =
            json!({ "code": origin.code, "name": name_of(trace, origin), "kind": origin.name });
        joined(name, placed(profile, trace, &group))
    });
    let head = json!({
        "cpus": trace.cpus,
        "start": cycles(trace.start),
        "elapsed_cycles": cycles(trace.elapsed),
        "user_cycles": cycles(split.user),
        "system_cycles": cycles(split.system),
        "idle_cycles": cycles(split.idle),
        "records": trace.log.len(),
        "dropped_records": trace.dropped.map_or(0, |it| it.count),
        "caveats": super::caveats(profile, trace),
        "threads": Value::from_iter(trace.threads.iter().map(|it| thread(trace, it))),
        "intervals": list(Class::Interval, "reason"),
        "syscalls": list(Class::Syscall, "name"),
        "faults": list(Class::Fault, "kind"),
        "interrupts": list(Class::Interrupt, "name"),
        "sign_post_totals": Value::from_iter(posts),
    });
    let filter = Filter { class: Some(Class::SignPost), ..Filter::default() };
    let events = Events::new(profile, trace, filter);
    let posts = events.iter().filter_map(|Event { entry, origin, name, .. }| {
        let Detail::SignPost { arguments, end_arguments, depth, .. } = entry.detail else {
            return None;
        };
        [trace::POINT, trace::INTERVAL].contains(&&*origin.name).then_some(SignPost {
            code: origin.code?,
            name,
            kind: &origin.name,
            args: arguments,
            end_args: end_arguments,
            cpu_cycles: cycles(entry.cpu_time),
            wait_cycles: cycles(entry.wait_time),
            thread: origin.thread,
            start: cycles(entry.start),
            depth,
        })
    });
    with_list(out, (&head, "  "), "sign_posts", posts)
}

fn spread(trace: &Trace, it: Spread) -> Option<Value> {
    trace.counts_cycles.then(|| {
        json!({ "total": it.total, "mean": it.mean(), "minimum": it.minimum, "maximum": it.maximum })
    })
}

fn thread(trace: &Trace, thread: &Thread) -> Value {
    let priority = system::priority(thread);
    json!({
        "id": thread.id,
        "process": thread.process,
        "guest_id": thread.guest_id,
        "name": thread.name,
        "user_cycles": trace.counts_cycles.then_some(thread.user.total),
        "system_cycles": trace.counts_cycles.then_some(thread.system.total),
        "intervals": thread.busy.count,
        "busy": spread(trace, thread.busy),
        "user": spread(trace, thread.user),
        "system": spread(trace, thread.system),
        "ready": spread(trace, thread.ready),
        "priority": priority.map(|it| json!({ "mean": it.0, "minimum": it.1, "maximum": it.2 })),
    })
}

fn totals(profile: &Profile, trace: &Trace, Group { origin, totals }: &Group) -> Value {
    let common = json!({
        "count": totals.count(),
        "cpu_cycles": trace.counts_cycles.then_some(totals.cpu.total),
        "wait_cycles": trace.counts_cycles.then_some(totals.wait.total),
    });
    let own = match origin.class {
        Class::Syscall => json!({ "bytes": totals.bytes, "failures": totals.failures }),
        Class::Fault => json!({ "bytes": totals.bytes }),
        Class::SignPost if origin.name == trace::INTERVAL => {
            let keys = count_keys(profile);
            json!({ "cpu": spread(trace, totals.cpu), "counts": Named(&keys, &totals.counts) })
        }
        _ => Value::Null,
    };
    joined(common, own)
}

fn placed(profile: &Profile, trace: &Trace, group: &Group) -> Value {
    let place = place_fields(Some(system::blame(profile, group.origin)));
    joined(totals(profile, trace, group), place)
}

/// The name of each count, in order, and whether the run had it.
pub(super) fn count_keys(profile: &Profile) -> Vec<(String, bool)> {
    let all = (0..porbeagle_sim::Event::LENGTH).map(porbeagle_sim::Event::from_usize);
    all.map(|event| (key(event), profile.models(event))).collect()
}

pub(super) struct Named<'a>(pub &'a [(String, bool)], pub &'a [u64]);

impl Serialize for Named<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let pairs = self.0.iter().zip(self.1);
        serializer.collect_map(pairs.map(|((key, has), count)| (key, has.then_some(count))))
    }
}

/// What only one kind of record has.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Particulars<'a> {
    Interval {
        system_time: Option<u64>,
        priority: i32,
    },
    Syscall {
        args: &'a [i64],
        path: Option<&'a str>,
        result: Option<u64>,
        error: Option<&'a str>,
    },
    Fault {
        fault_address: u64,
        size: u64,
    },
    Interrupt {},
    SignPost {
        code: Option<u16>,
        kind: &'a str,
        args: [u32; 4],
        end_args: Option<[u32; 4]>,
        depth: u32,
        counts: Option<Named<'a>>,
    },
}

impl<'a> Particulars<'a> {
    pub(super) fn of(event: &'a Event, trace: &Trace, keys: &'a [(String, bool)]) -> Self {
        match event.entry.detail {
            Detail::Interval { system_time, priority } => {
                Self::Interval { system_time: trace.counts_cycles.then_some(system_time), priority }
            }
            Detail::Syscall { .. } => Self::Syscall {
                args: event.call_arguments().unwrap_or_default(),
                path: event.path(),
                result: event.result().and_then(Result::ok),
                error: event.result().and_then(Result::err),
            },
            Detail::Fault { address, size } => Self::Fault { fault_address: address, size },
            Detail::Interrupt => Self::Interrupt {},
            Detail::SignPost { arguments, end_arguments, depth, ref counts, .. } => {
                Self::SignPost {
                    code: event.origin.code,
                    kind: &event.origin.name,
                    args: arguments,
                    end_args: end_arguments,
                    depth,
                    counts: (!counts.is_empty()).then_some(Named(keys, counts)),
                }
            }
        }
    }
}

#[derive(Serialize)]
struct Line<'a> {
    class: Class,
    name: &'a str,
    process: u32,
    thread: u32,
    cpu: u32,
    start: u64,
    cpu_time: u64,
    wait_time: u64,
    first_interval: u64,
    last_interval: u64,
    address: u64,
    function: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    #[serde(flatten)]
    particulars: Particulars<'a>,
}

/// A record that can be written as a [`Line`].
struct Record<'a>(Event<'a>, &'a Trace, &'a [(String, bool)]);

impl Serialize for Record<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Event { ref entry, origin, name, thread, place, .. } = self.0;
        let line = Line {
            class: origin.class,
            name,
            process: thread.process,
            thread: origin.thread,
            cpu: entry.cpu,
            start: entry.start,
            cpu_time: entry.cpu_time,
            wait_time: entry.wait_time,
            first_interval: entry.intervals[0],
            last_interval: entry.intervals[1],
            address: origin.address,
            function: place.function.map(|name| &*name.full),
            file: place.source.map(|source| &*source.file),
            line: place.source.map(|source| source.line),
            particulars: Particulars::of(&self.0, self.1, self.2),
        };
        line.serialize(serializer)
    }
}

pub fn table(
    out: &mut impl Write,
    profile: &Profile,
    events: &Events,
    top: usize,
) -> io::Result<()> {
    let (trace, keys) = (events.trace, count_keys(profile));
    let head = json!({
        "format": FORMAT,
        "program": profile.program,
        "cpu": profile.machine.name,
        "fidelity": wording::key(profile.fidelity),
        "clock": if trace.counts_cycles { "cycles" } else { "instructions" },
        "dropped_records": trace.dropped.map_or(0, |it| it.count),
    });
    let rows = events.iter().take(top).map(|event| Record(event, trace, &keys));
    with_list(out, (&head, ""), "rows", rows)?;
    writeln!(out)
}
