//! `diff`, and its gates.

use serde_json::json;

use crate::support::{Guest, assert_says, number};

/// `outer` runs 4 instructions and `inner` 3 + 2 × `repeats` + 1. In all that is 11 + 2 × `repeats`.
fn source(repeats: u32, more: &str) -> String {
    format!(
        "bl outer; li r0,1; sc
         function outer; mflr r31; bl inner; mtlr r31; blr
         function inner; times {repeats}; 1: {more}; bdnz 1b; blr"
    )
}

/// A folder with the profiles `old` and `new`.
fn profiles(old: &str, new: &str, new_options: &str) -> Guest {
    let (before, after) = (Guest::new(old), Guest::new(new));
    before.run("-o old");
    after.run(&format!("-o new {new_options}"));
    std::fs::copy(before.path("old"), after.path("old")).unwrap();
    after
}

#[test]
fn a_gate_passes_at_its_limit_and_fails_just_above() {
    // `inner` grows from 200 to 210 instructions, and the whole run from 207 to 217.
    let guest = profiles(&source(98, "nop"), &source(103, "nop"), "");
    for (gate, status) in [
        ("instructions=10", 0),
        ("instructions=9", 3),
        ("instructions=4.84%", 0),
        ("instructions=4.83%", 3),
        ("inner:instructions=5%", 0),
        ("inner:instructions=4.9999%", 3),
        ("outer:instructions=9", 3),
        ("outer:self_instructions=0", 0),
        ("inner:calls=0", 0),
        ("instructions=10 --fail-above cycles=0", 3),
    ] {
        assert_eq!(
            guest.porbeagle(&format!("diff old new --fail-above {gate}")).status,
            status,
            "{gate}"
        );
    }
    assert_eq!(guest.porbeagle("diff new old --fail-above cycles=0%").status, 0);
    let failed = guest.porbeagle("diff old new --fail-above inner:instructions=1%").stderr;
    assert_says(
        &failed,
        "inner:instructions went from 200 to 210 (+10, +5.00%), and may grow by 1%",
    );
}

#[test]
fn a_change_is_traced_to_its_function_and_cause_in_every_format() {
    let guest = profiles(&source(100, "add r3,r3,r3"), &source(100, "divw r4,r4,r31"), "");
    let report = guest.report(guest.command("diff old new --format json -o out.json")).json;
    let (growth, first) = (number(&report["totals"]["cycles"]["change"]), &report["functions"][0]);
    assert_eq!((&first["name"], &report["passed"]), (&json!("inner"), &json!(null)));
    // The 7450's manual gives a divide 23 cycles.
    assert!((2000..2300).contains(&growth), "{growth}");
    let change = |it: &serde_json::Value| it["change"].as_i64().unwrap();
    let by_cause: i64 = report["causes"].as_object().unwrap().values().map(change).sum();
    let by_function: i64 = report["functions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| change(&it["self"]["cycles"]))
        .sum();
    assert_eq!([by_cause, by_function], [growth as i64; 2]);
    for (format, name) in [("text", "inner"), ("markdown", "| `inner` |")] {
        let text =
            String::from_utf8(guest.porbeagle(&format!("diff old new --format {format}")).stdout)
                .unwrap();
        assert!(
            text.lines().any(|line| line.contains(name) && line.contains("slow operation")),
            "{text}"
        );
    }
}

#[test]
fn a_comparison_that_could_hide_a_regression_is_shown_but_not_gated() {
    let old = source(9, "nop");
    for (new, options, gate, cause) in [
        (&old, "--cpu g5", "instructions=0", "different machines"),
        (&old, "--set l2.size=1MiB", "instructions=0", "l2.size"),
        (&old, "--fidelity cache", "instructions=0", "fidelity"),
        (&old, "--skip 1000", "cycles=0", "recorded nothing"),
        (&old, "--start-at inner", "cycles=0", "the other with --start-at inner"),
        (&old, "--cpus 2", "cycles=0", "with no --cpus and the other with --cpus 2"),
        (&old, "--memory-limit 1MiB", "cycles=0", "--memory-limit 1048576"),
        (&old, "--clock instructions", "cycles=0", "--clock instructions"),
        (&source(9, "lwz r3,0(0)"), "", "cycles=0", "and the other with 139"),
        (&old, "", "marked_cycles=0", "--mark"),
        (&old.replace("inner", "inner2"), "", "inner:cycles=0", "(nearest: inner2)"),
    ] {
        let guest = profiles(&old, new, options);
        assert_eq!(guest.porbeagle("diff old new").status, 0);
        let outcome = guest.porbeagle(&format!("diff old new --fail-above {gate}"));
        assert_eq!(outcome.status, 2, "{cause}");
        assert_says(&outcome.stderr, cause);
        assert_says(&String::from_utf8(outcome.stdout).unwrap(), "instructions");
    }
}

#[test]
fn runs_are_gated_only_if_they_recorded_and_marked_the_same_part() {
    let guest = Guest::new(&source(100, "nop"));
    for (old, new, gate, refusal) in [
        ("--skip 10", "--skip 90", "cycles", Some("with --skip 10 and the other with --skip 90")),
        ("--skip 10", "--skip 10", "cycles", None),
        ("--skip 10 --warm-up 0", "--skip 10", "cycles", Some("--warm-up 0")),
        ("--start-at outer", "--start-at inner", "cycles", Some("--start-at outer")),
        ("--stop-at inner", "--stop-at outer", "cycles", Some("--stop-at outer")),
        ("--mark outer", "--mark inner", "marked_cycles", Some("--mark outer")),
        ("--mark outer", "--mark inner", "cycles", None),
        ("--mark outer --mark inner", "--mark inner --mark outer", "marked_cycles", None),
    ] {
        guest.run(&format!("-o old {old}"));
        guest.run(&format!("-o new {new}"));
        let outcome = guest.porbeagle(&format!("diff old new --fail-above {gate}=0"));
        assert_eq!(outcome.status, if refusal.is_some() { 2 } else { 0 }, "{old}, {new}");
        assert_says(&outcome.stderr, refusal.unwrap_or_default());
    }
}

#[test]
fn runs_are_not_gated_if_only_one_came_to_its_stop() {
    let old = Guest::new(&source(9, "nop"));
    let new = Guest::new(&source(9, "nop").replace("bl inner", "nop"));
    old.run("-o old --stop-at inner");
    new.run("-o new --stop-at inner");
    new.put("old", std::fs::read(old.path("old")).unwrap());
    let outcome = new.porbeagle("diff old new --fail-above cycles=0");
    assert_says(&outcome.stderr, "leaves out a part");
    assert_eq!(outcome.status, 2);
}

#[test]
fn a_merged_profile_has_the_options_of_all_its_runs() {
    let guest = Guest::new(&source(100, "nop"));
    guest.run("-o a --skip 10");
    guest.run("-o b --skip 90");
    guest.porbeagle("merge -o old a a");
    guest.porbeagle("merge -o new a b");
    let outcome = guest.porbeagle("diff old new --fail-above cycles=0");
    assert_says(&outcome.stderr, "the other with --skip 10 --skip 90");
    assert_eq!(outcome.status, 2);
}

#[test]
fn runs_that_are_cut_short_are_gated_only_if_their_recording_had_ended() {
    let guest = Guest::new(&source(100, "nop"));
    for (options, status) in [("", 2), ("--stop-at inner", 0)] {
        guest.run(&format!("-o cut --max-instructions 50 {options}"));
        assert_eq!(guest.porbeagle("diff cut cut --fail-above cycles=0").status, status);
    }
}

#[test]
fn a_comparison_in_markdown_is_not_taken_for_a_damaged_profile() {
    let guest = profiles(&source(9, "nop"), &source(9, "nop"), "");
    guest.porbeagle("diff old new --format markdown -o summary");
    assert_says(&guest.porbeagle("diff old summary").stderr, "not a profile");
}

#[test]
fn a_count_that_was_not_modelled_is_null_and_cannot_be_gated() {
    let guest = Guest::new(&source(9, "nop"));
    guest.run("-o a --fidelity count");
    let report = guest.report(guest.command("diff a a --format json -o out.json")).json;
    assert!(report["totals"]["cycles"].is_null() && report["causes"].is_null());
    assert_says(&guest.porbeagle("diff a a --fail-above cycles=1%").stderr, "--fidelity cycle");
}
