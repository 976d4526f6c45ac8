//! `merge`.

use serde_json::Value;

use crate::support::{CRASH, Guest, Report, assert_says, number};

/// With an argument it calls `odd` as well, and exits with the number of its arguments.
const INPUTS: &str = "lwz r31,0(r1); bl work; cmpwi r31,1; bgtl odd; addi r3,r31,-1; system 1
    function work; mulli r0,r31,101; mtctr r0; 1: lwz r4,-64(r1); bdnz 1b; blr
    function odd; mark; nop; unmark; blr";

fn three_runs(guest: &Guest) -> [Report; 3] {
    ["a guest.s", "b guest.s 1", "c guest.s 1 2 3"]
        .map(|words| guest.report(guest.command(&format!("run --json out.json -o {words}"))))
}

fn merged(guest: &Guest, words: &str) -> Report {
    let outcome = guest.porbeagle(&format!("merge -o all {words}"));
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    guest.report(guest.command("report all --format json -o out.json"))
}

fn sum<'a>(values: impl IntoIterator<Item = &'a Value>) -> u64 {
    values.into_iter().map(number).sum()
}

#[test]
fn every_count_is_the_sum_of_the_runs() {
    let guest = Guest::new(INPUTS);
    let (runs, all) = (three_runs(&guest), merged(&guest, "a b c"));
    for part in ["totals", "causes"] {
        for (name, count) in all.json[part].as_object().unwrap() {
            assert_eq!(number(count), sum(runs.iter().map(|run| &run.json[part][name])), "{name}");
        }
    }
    assert_eq!(
        number(&all.function("work")["self"]["instructions"]),
        3 * 3 + 2 * 101 * (1 + 2 + 4)
    );
    assert_eq!(
        (number(&all.function("odd")["calls"]), number(&all.function("odd")["line"])),
        (2, 4)
    );
    assert_eq!((&all.json["runs"], &all.json["exit_status"]), (&3.into(), &1.into()));
}

#[test]
fn a_mean_is_rounded_so_that_its_parts_sum_to_its_totals_and_can_be_added_to() {
    let guest = Guest::new(INPUTS);
    let (runs, mean) = (three_runs(&guest), merged(&guest, "--average a b c"));
    for name in ["instructions", "cycles", "l1d_misses"] {
        assert!(
            mean.total(name).abs_diff(runs.iter().map(|run| run.total(name)).sum::<u64>() / 3) <= 1
        );
        assert_eq!(sum(mean.functions().iter().map(|it| &it["self"][name])), mean.total(name));
    }
    assert_eq!(sum(mean.json["causes"].as_object().unwrap().values()), mean.total("cycles"));
    merged(&guest, "--average a b");
    assert_eq!(merged(&guest, "--average all c").json["totals"], mean.json["totals"]);
}

#[test]
fn unlike_runs_are_refused() {
    let guest = Guest::new(INPUTS);
    guest.run("-o a");
    for (words, cause) in [
        ("run -o b --cpu g5 guest.s", "one is 7447a and the other 970"),
        ("run -o b --set l2.size=1MiB guest.s", "l2.size is 512KiB in one and 1MiB in the other"),
        ("run -o b --fidelity cache guest.s", "one is at cycle fidelity and the other at cache"),
        (&format!("run -o b {CRASH}"), "different programs or builds"),
    ] {
        guest.porbeagle(words);
        let outcome = guest.porbeagle("merge -o all a b");
        assert_eq!(outcome.status, 2);
        assert_says(&outcome.stderr, cause);
        assert!(!guest.path("all").exists());
    }
}
