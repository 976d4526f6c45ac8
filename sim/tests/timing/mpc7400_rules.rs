//! The 7400's latencies, rates and limits, from chapter 6 of its User's Manual.

use porbeagle_sim::{Cause, Event, Fidelity};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::attribution::MIX;
use crate::harness::*;
use crate::mpc7400_examples::mpc7400;

/// Cycles for each of twelve copies of `instruction` in a loop.
fn each_of(setup: &str, instruction: &str) -> f64 {
    rate(&mpc7400(), setup, &format!("{instruction};").repeat(12)) / 12.0
}

fn rows(snippet: &str) -> Vec<Row> {
    timeline(&mpc7400(), "", 0, snippet)
}

#[test]
fn a_chain_goes_at_its_latency() {
    let latencies = [
        ("add r3,r3,r3", 1.0),
        ("srawi. r3,r3,1", 1.0),
        ("divw r3,r3,r10", 19.0),
        ("lwz r9,0(r9)", 2.0),
        ("fmadd f1,f1,f1,f1", 3.0),
        ("fdivs f1,f1,f1", 17.0),
        ("fdiv f1,f1,f1", 31.0),
        ("fres f1,f1", 10.0),
        ("vadduwm v1,v1,v1", 1.0),
        ("vcmpeqfp v1,v1,v1", 1.0),
        ("vperm v1,v1,v1,v1", 1.0),
        ("vmsumubm v1,v1,v1,v1", 3.0),
        ("vmaddfp v1,v1,v1,v1", 4.0),
    ];
    for (instruction, latency) in latencies {
        assert_eq!(each_of("stw r9,0(r9)", instruction), latency, "{instruction}");
    }
}

#[test]
fn independent_instructions_go_at_their_units_rate() {
    let repeats = [
        ("lwz r3,0(r9)", 1.0),
        ("lwz r3,6(r9)", 2.0),
        ("stfd f1,0(r9)", 1.0),
        ("fadd f1,f2,f3", 4.0 / 3.0),
        ("vmaddfp v1,v2,v3,v4", 1.0),
        ("vadduwm v1,v2,v3; vperm v4,v5,v6,v7", 1.0),
        ("vadduwm v1,v2,v3; vmsumubm v4,v5,v6,v7", 2.0),
        ("dcbz 0,r9", 4.0),
        ("dcbst 0,r9", 12.0),
        ("dst r9,r10,0", 2.0),
    ];
    for (instruction, repeat) in repeats {
        // The loop's branch may add a cycle.
        let excess = each_of("", instruction) - repeat;
        assert!((0.0..0.09).contains(&excess), "{instruction}: {excess}");
    }
    assert_eq!(rate(&mpc7400(), "", &"add r3,r4,r5;".repeat(11)), 6.0);
}

/// The hardware specification has the unit take a multiply a cycle before the last has finished.
/// The manual says that it is not pipelined, and GMP's loops measure so.
#[test]
fn a_multiply_takes_a_cycle_more_than_its_multiplier_has_bytes() {
    let cases = [
        ("mullw", 127, 2.0),
        ("mullw", -128, 2.0),
        ("mullw", 128, 3.0),
        ("mullw", 1 << 15, 4.0),
        ("mulhw", i32::MIN, 5.0),
        ("mulhwu", i32::MAX, 5.0),
        ("mulhwu", -1, 6.0),
    ];
    for (multiply, by, cycles) in cases {
        let setup = format!("lis r5,{}; ori r5,r5,{}", by >> 16, by & 0xffff);
        assert_eq!(each_of(&setup, &format!("{multiply} r3,r4,r5")), cycles, "{multiply} {by}");
    }
}

#[test]
fn six_renames_or_eight_completion_entries_stop_dispatch() {
    let behind_divide = |instruction: &str| {
        let rows = rows(&format!("fdiv f1,f2,f3; {}", format!("{instruction};").repeat(9)));
        rows[1..].iter().filter(|row| row.dispatched < Some(20)).count()
    };
    let instructions =
        ["add r3,r4,r5", "lwzu r3,0(r9)", "lfd f4,0(r9)", "vor v1,v2,v3", "cmpw r3,r4"];
    assert_eq!(instructions.map(behind_divide), [6, 3, 5, 6, 7]);
}

#[test]
fn a_waiting_instruction_in_a_station_holds_up_dispatch() {
    let rows = rows("lvx v1,0,r9; vor v2,v1,v1; vor v3,v4,v4; add r3,r4,r5");
    assert_eq!(dispatches(&rows), [0, 0, 3, 3]);
}

#[test]
fn a_serialised_instruction_waits_for_everything_older() {
    for instruction in ["adde r3,r4,r5", "mfcr r3", "mtlr r3", "cror 1,2,3", "lwarx r3,0,r9"] {
        let rows = rows(&format!("fdiv f1,f2,f3; {instruction}"));
        assert!(Some(rows[1].started) > rows[0].completed, "{instruction}");
    }
    assert_eq!(rows("fdiv f1,f2,f3; mfmsr r3")[1].started, 1);
}

#[test]
fn multiple_word_instructions_take_two_cycles_and_one_a_word() {
    for instruction in ["lmw", "stmw"] {
        let rows =
            timeline(&mpc7400(), "stw r31,24(r9)", 0, &format!("{instruction} r25,0(r9); nop"));
        assert_eq!(rows[0].finished + 1 - rows[0].started, 2 + 7);
        assert_eq!(rows[1].dispatched > rows[0].completed, instruction == "lmw");
    }
}

#[test]
fn later_accesses_wait_for_sync_and_eieio() {
    for barrier in ["sync", "eieio"] {
        let rows = rows(&format!("{barrier}; add r3,r4,r5; lwz r6,0(r9)"));
        assert_eq!(rows[1].started, 1);
        assert!(Some(rows[2].started) > rows[0].completed, "{barrier}");
    }
}

#[test]
fn it_runs_past_one_guess_fetches_past_a_second_and_stops_at_a_third() {
    let rows = rows("divw. r3,r10,r10; beq after; nop; beq after; nop; beq after");
    let known = rows[0].finished + 1;
    assert!(rows[2].started < known && rows[4].fetched < known);
    assert_eq!((rows[4].dispatched, rows[5].started), (Some(known), known));
}

#[test]
fn a_return_waits_for_the_link_register_and_is_never_mispredicted() {
    let rows = timeline(&mpc7400(), "lis r3,1f@ha; addi r3,r3,1f@l", 0, "mtlr r3; blr; 1: nop");
    assert_eq!((rows[1].started, rows[2].fetched), (rows[0].finished + 1, rows[0].finished + 3));
    let source = counted_loop("", 0, "bl 1f; nop; 1: mflr r3; addi r3,r3,20; mtlr r3; blr", 50);
    for fidelity in [Fidelity::Cache, Fidelity::Cycle] {
        assert_eq!(run(&mpc7400(), fidelity, &source).totals[Event::BranchMispredicts], 0);
    }
}

#[test]
fn a_vector_denormal_needs_software_only_in_java_mode() {
    let is_slow = |status: u8| {
        let setup = format!("vspltish v9,{status}; mtvscr v9; vspltisw v1,1");
        let source = counted_loop(&setup, 0, "vaddfp v2,v1,v1", 100);
        main_cause(&run(&mpc7400(), Fidelity::Cycle, &source)) == Cause::SlowOperation
    };
    assert_eq!([0, 1].map(is_slow), [true, false]);
}

fn mixed_loop(body: &[&str], iterations: u64) -> String {
    counted_loop("b 9f; leaf: blr; 9:", 4, &body.join(";"), iterations)
}

#[test]
fn the_least_and_greatest_value_of_each_parameter_of_the_core_runs() {
    let (source, machine) = (mixed_loop(MIX, 4), mpc7400());
    let tables = ["width.", "queues.", "renames.", "branch.", "timing.", "l1d."];
    let keys = machine.parameters().map(|parameter| parameter.key());
    let mut accepted = 0;
    for key in keys.filter(|key| tables.iter().any(|table| key.starts_with(table))) {
        let with = |value: &&str| machine.clone().with([(key, *value)]).ok();
        let least = ["1", "2", "16"].iter().find_map(with);
        let greatest = ["256", "250", "60", "11"].iter().find_map(with);
        for machine in least.iter().chain(&greatest) {
            run(machine, Fidelity::Cycle, &source);
            accepted += 1;
        }
    }
    assert!(accepted > 90, "{accepted}");
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(7400), failure_persistence: None, ..Config::default() })]

    /// `run` checks the sums, and that the memo changes nothing.
    #[test]
    fn any_mix_of_instructions_sums_exactly_and_obeys_the_width(
        body in prop::collection::vec(prop::sample::select(MIX), 1..24),
    ) {
        let source = mixed_loop(&body, 40);
        let [cache, cycle] =
            [Fidelity::Cache, Fidelity::Cycle].map(|fidelity| run(&mpc7400(), fidelity, &source).totals);
        prop_assert_eq!(cache[Event::Instructions], cycle[Event::Instructions]);
        // Two are dispatched in a cycle, and one branch can be folded.
        prop_assert!(3 * cycle[Event::Cycles] >= cycle[Event::Instructions]);
    }
}
