//! `--mode system-trace`.

use serde_json::{Value, json};

use crate::support::{Guest, Report, assert_says, demo, number};

/// 100 calls that fail on line 3, 60 of one byte on line 5, a sleep of 2 ms, and one fault for each of
/// 16 pages on line 9.
const WASTEFUL: &str = "li r20,100
    1: lis r3,name@ha; addi r3,r3,name@l; li r4,4; system 33; subic. r20,r20,1; bne 1b
    li r20,60
    2: bl put; subic. r20,r20,1; bne 2b
    lis r3,nap@ha; addi r3,r3,nap@l; li r4,0; system 162
    li r3,0; set r4,0x10000; li r5,3; li r6,0x22; li r7,-1; li r8,0; system 90
    times 16
    3: stw r0,0(r3); addi r3,r3,4096; bdnz 3b
    exit
    function put; li r3,1; lis r4,name@ha; addi r4,r4,name@l; li r5,1; system 4; blr
    .data; nap: .long 0,2000000; name: .asciz \"=missing\"";

fn traced(options: &str) -> (Guest, Report) {
    let guest = Guest::new(WASTEFUL);
    let report = guest.run(&format!("--mode system-trace -o saved {options}"));
    (guest, report)
}

#[track_caller]
fn answer(guest: &Guest, words: &str) -> String {
    let outcome = guest.porbeagle(&format!("report saved {words}"));
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    String::from_utf8(outcome.stdout).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn rows(guest: &Guest, words: &str) -> Vec<Value> {
    let all: Value =
        serde_json::from_str(&answer(guest, &format!("--format json {words}"))).unwrap();
    list(&all["rows"]).into()
}

#[track_caller]
fn named<'a>(all: &'a Value, field: &str, name: impl Into<Value>) -> &'a Value {
    let name = name.into();
    list(all).iter().find(|it| it[field] == name).unwrap_or_else(|| panic!("no {name} in {all}"))
}

#[test]
fn the_summary_agrees_with_the_profile_and_changes_none_of_it() {
    let (guest, report) = traced("");
    let (system, plain) = (&report.json["system"], guest.run(""));
    assert_eq!(report.json["functions"], plain.json["functions"]);
    assert_eq!(system["threads"][0]["system_cycles"], report.json["causes"]["system"]);
    assert_eq!(
        number(&system["user_cycles"]) + number(&system["system_cycles"]),
        report.total("cycles")
    );
    let nap = 2000 * number(&report.json["clock_mhz"]);
    let wait = number(&named(&system["syscalls"], "name", "nanosleep")["wait_cycles"]);
    assert!(wait.abs_diff(nap) < nap / 100, "{wait}");
    let access = named(&system["syscalls"], "name", "access");
    assert_eq!(
        [&access["count"], &access["failures"], &access["places"][0]["line"]],
        [100, 100, 3]
    );
    let zeroed = named(&named(&system["faults"], "kind", "zero-fill")["places"], "line", 9);
    assert_eq!([&zeroed["count"], &zeroed["bytes"]], [16, 16 * 4096]);
    assert!(report.advisories("zero-fill").is_empty());
    let causes =
        report.advisories("repeated-syscall").into_iter().map(|it| &it["evidence"]["cause"]);
    assert_eq!(Vec::from_iter(causes), ["always-fails", "small-transfers"]);
    assert_eq!(
        serde_json::from_str::<Value>(&answer(&guest, "--format json")).unwrap(),
        report.json
    );
}

#[test]
fn tables_have_arguments_results_and_intervals() {
    let (guest, _) = traced("");
    let calls = Value::from(rows(&guest, "--table syscalls"));
    assert_eq!(list(&calls).len(), 100 + 60 + 3);
    let access = &calls[0];
    assert_eq!(
        [&access["path"], &access["error"], &access["args"][1]],
        [&json!("=missing"), &json!("ENOENT"), &json!(4)]
    );
    let sleep = named(&calls, "name", "nanosleep");
    assert_eq!([&sleep["first_interval"], &sleep["last_interval"]], [1, 2]);
    assert_says(
        &answer(&guest, "--table syscalls"),
        "access(\"=missing\", 04) = ENOENT _start (guest.s:3)",
    );
    assert_says(&answer(&guest, "--table syscalls"), "and 63 more");
    assert_eq!(answer(&guest, "--table syscalls --format csv").lines().count(), 1 + 163);
    assert_eq!(rows(&guest, "--table intervals --on-cpu 0 --thread 1")[0]["name"], "slept");
}

#[test]
fn views_weigh_calls_by_the_line_that_made_them_even_if_no_record_is_kept() {
    let (guest, report) = traced("--trace-records 10");
    assert_eq!(report.json["system"]["records"], 10);
    assert_says(&report.text, "past the limit of 10");
    let by_size = rows(&guest, "--of syscalls --weight size --depth 3");
    let lines = Vec::from_iter(
        by_size[..3].iter().map(|it| json!([it["name"], it["line"], it["total"]["bytes"]])),
    );
    assert_eq!(
        lines,
        [json!(["[write]", null, 60]), json!(["put", 11, 60]), json!(["_start", 5, 60])]
    );
    let folded = answer(&guest, "--of syscalls --weight count --format folded");
    assert!(folded.contains("_start;[access] 100\n") && folded.contains("_start;put;[write] 60\n"));
    assert_eq!(rows(&guest, "--of syscalls")[0]["name"], "[nanosleep]");
}

#[test]
fn a_time_profile_can_count_blocked_threads() {
    let guest = Guest::new(WASTEFUL);
    let report = guest.run("--blocked -o saved");
    assert_says(&report.text, "Where threads waited");
    let all = rows(&guest, "--blocked");
    assert_eq!(all[0]["name"], "[waiting: slept]");
    let cycles: u64 = all.iter().map(|row| number(&row["self"]["cycles"])).sum();
    assert_eq!(cycles, number(&report.json["system"]["elapsed_cycles"]));
}

#[test]
fn merging_adds_or_averages_the_totals_and_drops_the_records() {
    let (guest, _) = traced("");
    guest.run("--mode system-trace -o first");
    for (option, count) in [("", 200), ("--average", 100)] {
        assert_eq!(guest.porbeagle(&format!("merge {option} -o saved first first")).status, 0);
        let merged: Value = serde_json::from_str(&answer(&guest, "--format json")).unwrap();
        assert_eq!(named(&merged["system"]["syscalls"], "name", "access")["failures"], count);
        assert_says(&answer(&guest, ""), "the last with ENOENT");
        assert_says(&answer(&guest, "--table all"), "since runs have no common clock");
    }
}

#[test]
fn a_diff_has_the_counts_that_changed() {
    let (guest, _) = traced("");
    let source = guest.read("guest.s").replace("li r20,60", "li r20,45");
    std::fs::write(guest.path("guest.s"), source).unwrap();
    guest.run("--mode system-trace -o new");
    let text = String::from_utf8(guest.porbeagle("diff saved new").stdout).unwrap();
    assert_says(&text, "60 45 -15 -25.00% syscall write: count");
    assert!(!text.contains("syscall access: count"));
}

#[test]
fn what_cannot_be_shown_is_refused() {
    let (guest, report) = traced("--fidelity count");
    assert_eq!(report.json["system"]["threads"][0]["user_cycles"], Value::Null);
    assert_eq!(named(&report.json["system"]["syscalls"], "name", "write")["count"], 60);
    guest.run("-o plain");
    for (words, cause) in [
        ("report plain --format perfetto", "has no system trace"),
        ("report plain --mode system-trace", "has no system trace"),
        ("report saved --of faults --weight cpu-time", "--fidelity cycle"),
        ("report saved --table all --thread 2", "there is no thread 2: the trace has 1"),
        ("report saved --table all --on-cpu 1", "there is no CPU 1"),
        ("report saved --table all --view tree", "takes only --process and --thread"),
        ("report saved --process 5", "there is no process 5"),
        ("report saved --on-cpu 0", "add --table"),
        ("run --trace-window 5 guest.s", "add --mode system-trace"),
        ("run --mode system-trace --trace-records 1G guest.s", "at most 10,000,000"),
        ("run --mode system-trace --trace-delay 5m guest.s", "write a time in"),
    ] {
        let outcome = guest.porbeagle(words);
        assert_eq!(outcome.status, 2, "{words}");
        assert_says(&outcome.stderr, cause);
    }
}

#[test]
fn the_demo_draws_each_advisory() {
    for cpu in ["g4", "core2"] {
        let report = demo(&format!("system-trace --cpu {cpu}"));
        // 40 frames of 8 blocks, in a buffer of 4 pages.
        assert_eq!(report.advisory("zero-fill")["function"], "decode");
        assert_eq!(report.advisory("repeated-syscall")["evidence"]["failures"], 40 * 8);
        assert_eq!(report.advisory("brief-threads")["function"], "wait_while");
        let posts = &report.json["system"]["sign_post_totals"];
        assert_eq!(named(posts, "name", "Decode")["count"], 40 * 8);
        assert!(number(&named(posts, "name", "Frame")["wait_cycles"]) > 0);
    }
}

#[test]
fn the_slices_of_each_thread_nest_on_its_own_track() {
    let guest = Guest::new("");
    guest.porbeagle("demo system-trace -q -o saved");
    let timeline: Value = serde_json::from_str(&answer(&guest, "--format perfetto")).unwrap();
    let events = list(&timeline["traceEvents"]);
    let tracks = Vec::from_iter(events.iter().filter(|it| it["name"] == "thread_name"));
    assert_eq!(tracks.len(), 2);
    let nanoseconds = |value: &Value| (1000.0 * value.as_f64().unwrap()).round() as u64;
    let mut deepest = 0;
    for track in tracks {
        let mut ends = Vec::new();
        for slice in events.iter().filter(|it| it["ph"] == "X" && it["tid"] == track["tid"]) {
            let (start, length) = (nanoseconds(&slice["ts"]), nanoseconds(&slice["dur"]));
            ends.retain(|&end| end > start);
            assert!(ends.iter().all(|&end| end >= start + length), "{slice}");
            ends.push(start + length);
            deepest = deepest.max(ends.len());
        }
    }
    // A fault in a block in a frame.
    assert_eq!(deepest, 3);
    let intervals = events.iter().filter(|it| it["ph"] == "b" && it["cat"] == "interval");
    assert_eq!(intervals.count(), rows(&guest, "--table intervals").len());
}

#[test]
fn the_demo_runs_on_several_cpus() {
    let report = crate::support::demo("system-trace --cpus 2");
    assert_eq!((report.status, &report.json["system"]["cpus"]), (0, &2.into()));
}

#[test]
fn a_plain_profile_tells_processes_apart() {
    let folder = Guest::new(
        "li r0,2; sc; cmpwi r3,0; beq 1f; bl older; b 2f
        1: bl younger
        2: li r3,0; li r0,1; sc
        older: blr
        younger: blr",
    );
    assert_eq!(folder.run("--fidelity count -o saved").status, 0);
    for (process, has, lacks) in [(1000, "older", "younger"), (1001, "younger", "older")] {
        let view = folder.porbeagle(&format!("report saved --view heavy --process {process}"));
        let view = String::from_utf8(view.stdout).unwrap();
        assert!(view.contains(has) && !view.contains(lacks), "{view}");
    }
    let refused = folder.porbeagle("report saved --view heavy --process 7");
    assert_says(&refused.stderr, "there is no process 7: the profile has 1000");
}

#[test]
fn a_sleep_of_decades_costs_the_trace_but_not_the_profile() {
    let guest = Guest::new(
        "lis r3,nap@ha; addi r3,r3,nap@l; li r4,0; system 162; exit
         .data; nap: .long 0x7fffffff,0",
    );
    let report = guest.run("--mode system-trace -o saved");
    assert_eq!((report.status, &report.json["system"]), (0, &Value::Null));
    assert_says(&answer(&guest, ""), "its waits come to years");
    assert!(guest.run("--mode system-trace --trace-time 1").json["system"].is_object());
}
