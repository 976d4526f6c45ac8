//! Views and exports of a saved profile.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{CRASH, Guest, assert_says, number};

/// `leaf` runs 4 instructions a call, `left` 5 and `right` 4. `_start` runs 5.
const CALLS: &str = "bl left; bl right; exit
    function left; mflr r30; bl leaf; bl leaf; mtlr r30; blr
    function right; mflr r30; bl leaf; mtlr r30; blr
    function leaf; nop; nop
    nop; blr";

fn saved(options: &str) -> Guest {
    let guest = Guest::new(CALLS);
    guest.porbeagle(&format!("run -o saved {options}"));
    guest
}

fn report(guest: &Guest, options: &str) -> String {
    let outcome = guest.porbeagle(&format!("report saved {options}"));
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    String::from_utf8(outcome.stdout).unwrap()
}

#[test]
fn folded_stacks_follow_the_mining() {
    let guest = saved("--fidelity count guest.s");
    for (options, stacks) in [
        ("", "_start 5,_start;left 5,_start;left;leaf 8,_start;right 4,_start;right;leaf 4"),
        ("--charge leaf", "_start 5,_start;left 13,_start;right 8"),
        ("--charge left --remove right", "_start 10,_start;leaf 8"),
        ("--focus right", "right 4,right;leaf 4"),
        ("--focus-callers leaf", "_start;left;leaf 8,_start;right;leaf 4"),
        ("--flatten-library program", "_start 26"),
        ("--depth 1", "_start 5,_start;[hidden] 21"),
        ("--focus leaf --group line", "leaf (guest.s:5) 6,leaf (guest.s:6) 6"),
    ] {
        let folded = report(&guest, &format!("--format folded {options}"));
        assert_eq!(Vec::from_iter(folded.lines()).join(","), stacks, "{options}");
    }
}

#[test]
fn text_accounts_for_what_it_does_not_show() {
    let guest = saved("--fidelity count guest.s");
    let tree = report(&guest, "--view tree --remove right --depth 2");
    assert_says(&tree, "50.0% 13 19.2% 1 ↳ left +1 guest.s:3");
    assert_says(&tree, "30.8% 8 in 1 hidden row 30.8% 8 on removed paths");
    assert_says(&report(&guest, "--view tree"), "30.8% 8 30.8% 2 │ ↳ leaf");
    let heavy = report(&guest, "--view heavy --group line");
    assert_says(&heavy, "23.1% 6 guest.s:5 leaf ~15.4% ~4 ├ guest.s:3 left");
    assert!(!report(&guest, "--group line").contains('~'));
}

#[test]
fn a_count_that_was_not_modelled_is_null_or_absent() {
    let guest = saved("--fidelity count guest.s");
    let json: Value = serde_json::from_str(&report(&guest, "--view flat --format json")).unwrap();
    let leaf = &json["rows"][0];
    assert_eq!((number(&leaf["self"]["instructions"]), number(&leaf["calls"])), (12, 3));
    assert_eq!(leaf["self"].get("cycles"), Some(&Value::Null));
    for format in ["csv", "callgrind"] {
        let text = report(&guest, &format!("--format {format}"));
        assert!(text.contains("instructions") && !text.contains("cycles"), "{text}");
    }
    let csv = report(&guest, "--format csv");
    let first = csv::Reader::from_reader(csv.as_bytes()).into_deserialize().next().unwrap();
    let first: BTreeMap<String, String> = first.unwrap();
    assert_eq!([&first["name"], &first["self_instructions"]], ["leaf", "12"]);
}

#[test]
fn what_cannot_be_shown_or_would_do_nothing_is_refused() {
    let guest = saved("--fidelity count guest.s");
    for (options, message) in [
        ("--by cycles", "record it with --fidelity cycle"),
        ("--focus laef", "nearest: leaf"),
        ("--charge-library libc", "use one of program"),
        ("--thread 2", "the profile has 1"),
        ("--marked", "nothing ran with the mark set"),
        ("--depth 2", "a flat view has no --depth"),
        ("--view tree --mode time", "--mode is for the summary"),
        ("--format callgrind --group line", "leave out"),
        ("--format folded --view heavy", "leave out --view"),
        ("--hide-below 101", "write a percentage"),
    ] {
        let outcome = guest.porbeagle(&format!("report saved {options}"));
        assert_eq!(outcome.status, 2, "{options}");
        assert_says(&outcome.stderr, message);
    }
}

#[test]
fn text_fits_the_terminal() {
    let guest = saved(CRASH);
    for options in ["--view tree --inlines", "--view heavy --group address", "--group line"] {
        let text = report(&guest, &format!("--hide-below 0 {options}"));
        assert!(text.contains('%') && text.lines().all(|it| it.chars().count() <= 80), "{text}");
    }
}

#[test]
#[ignore = "needs callgrind_annotate"]
fn callgrind_annotate_finds_the_same_costs() {
    for (program, mining) in [("guest.s", ""), ("guest.s", "--charge leaf"), (CRASH, "")] {
        let guest = saved(program);
        report(&guest, &format!("--format callgrind -o export {mining}"));
        let flat = report(&guest, &format!("--view flat --format json {mining}"));
        let flat: Value = serde_json::from_str(&flat).unwrap();
        for (event, _) in flat["totals"].as_object().unwrap().iter().filter(|it| *it.1 != 0) {
            let mut expected = BTreeMap::from([("PROGRAM TOTALS", number(&flat["totals"][event]))]);
            for row in flat["rows"].as_array().unwrap() {
                let name = row["name"].as_str().unwrap();
                *expected.entry(name).or_default() += number(&row["self"][event]);
            }
            let output = std::process::Command::new("callgrind_annotate")
                .args(["--auto=no", "--threshold=100", "--show-percs=no"])
                .args([format!("--show={event}"), format!("--sort={event}")])
                .arg(guest.path("export"))
                .output()
                .unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stderr), "");
            let (text, mut found) = (String::from_utf8(output.stdout).unwrap(), BTreeMap::new());
            for (count, rest) in text.lines().filter_map(|it| it.trim().split_once(' ')) {
                let Ok(count) = count.replace(',', "").parse::<u64>() else { continue };
                let name = rest.split_once(':').map_or(rest.trim(), |(_file, name)| name);
                let name = name.rsplit_once(" [").map_or(name, |(name, _object)| name);
                *found.entry(name).or_default() += count;
            }
            [&mut expected, &mut found]
                .into_iter()
                .for_each(|costs| costs.retain(|_, cost| *cost > 0));
            assert_eq!(found, expected, "{event} of {program} {mining}");
        }
    }
}
