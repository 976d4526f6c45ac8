//! `--mark FUNCTION`, and the options that leave parts of a run out.

use crate::support::{Guest, assert_says, number};

/// `leaf` has 3 instructions and `outer` 5 of its own, of which the last is a tail call to `leaf`.
const CALLS: &str = "
    bl leaf; bl outer; bl outer; bl leaf; exit
    function outer; mflr r31; bl leaf; mtlr r31; nop; b leaf
    function leaf; nop; nop; blr";

#[test]
fn a_function_is_marked_with_all_that_it_calls_and_nothing_else() {
    for options in ["--fidelity count", "--fidelity cache", "--cpu 7400", "--cpu g4", "--cpu g5"] {
        let report = Guest::new(CALLS).run(&format!("{options} --mark outer"));
        assert_eq!(report.total("marked_instructions"), 2 * (5 + 3 + 3), "{options}");
        let leaf = report.function("leaf");
        assert_eq!(number(&leaf["self"]["marked_instructions"]), 4 * 3);
        assert_eq!(number(&leaf["self"]["instructions"]), 6 * 3);
        let outer = &report.function("outer")["total"];
        assert_eq!(outer["marked_cycles"], outer["cycles"]);
    }
}

#[test]
fn marking_changes_no_total() {
    let guest = Guest::new(CALLS);
    let (plain, marked) = (guest.run(""), guest.run("--mark outer --mark leaf"));
    assert_eq!(marked.total("marked_instructions"), 2 * 5 + 6 * 3);
    for count in ["instructions", "cycles", "l1i_misses", "branch_mispredicts"] {
        assert_eq!(plain.total(count), marked.total(count), "{count}");
    }
}

#[test]
fn the_guests_own_counters_see_the_mark() {
    // MMCR0[FCM0] freezes counting while unmarked, and event 2 of PMC1 is completed instructions.
    let guest = Guest::new(
        "set r0,0x08000080; mtspr 952,r0; bl work; nop; nop; mfspr r3,953; system 1
         function work; addi r4,r4,1; addi r4,r4,1; addi r4,r4,1; blr",
    );
    // A 7447A folds the `blr`, which then does not complete.
    assert_eq!(guest.run("--supervisor --mark work").status, 3);
    assert_eq!(guest.run("--supervisor").status, 0);
}

#[test]
fn a_marked_function_that_never_runs_is_named() {
    let report = Guest::new(&format!("{CALLS}; function idle; blr")).run("--mark idle --mark leaf");
    assert_says(&report.text, "`--mark idle` marked no call");
    assert!(!report.text.contains("--mark leaf"));
}

#[test]
fn an_unknown_function_is_refused_with_the_nearest_names() {
    let outcome = Guest::new(CALLS).porbeagle("run --mark outre guest.s");
    assert_eq!(outcome.status, 2);
    assert_says(&outcome.stderr, r#"no function called "outre" (nearest: outer)"#);
}

#[test]
fn what_is_left_out_is_stated_with_its_warm_up() {
    // Two instructions and a call of `leaf` come first. `outer` calls `leaf` with its second.
    let report = Guest::new(CALLS).run("--start-at outer --stop-at leaf --warm-up 4");
    assert_eq!(report.total("instructions"), 2);
    assert_eq!(report.json["left_out"]["before"], 5);
    assert_says(
        &report.text,
        "Left out at the start: 5 instructions. The last 4 warmed the caches",
    );
    assert_eq!(Guest::new(CALLS).porbeagle("run --warm-up 4 guest.s").status, 2);
}
