//! The 7450's documented latencies, rates and rules, one at a time.

use porbeagle_sim::{Cause, Event, Fidelity};

use crate::harness::*;

/// r4 is a full-width number, r5 a small one, f1 is 1.0, and r9 points at itself.
const SETUP: &str =
    "lis r4,0x7654; li r5,3; lis r0,0x3ff0; stw r0,8(r9); lfd f1,8(r9); stw r9,0(r9)";

#[test]
fn dependent_instructions_take_their_latency() {
    let latencies = [
        ("add r3,r3,r4", 1),
        ("mullw r3,r3,r5", 3),
        ("mullw r3,r3,r4", 4),
        ("mulli r3,r3,-32768", 3),
        ("divw r3,r3,r5", 23),
        ("lwz r9,0(r9)", 3),
        ("fmadd f2,f2,f1,f1", 5),
        ("fdivs f1,f1,f1", 21),
        ("fdiv f1,f1,f1", 35),
        ("fres f1,f1", 14),
        ("vaddubm v1,v1,v2", 1),
        ("vperm v1,v1,v2,v3", 2),
        ("vmsumshm v1,v1,v2,v3", 4),
        ("vmaddfp v1,v1,v2,v3", 4),
        ("vmaxfp v1,v1,v2", 2),
    ];
    for (instruction, latency) in latencies {
        let body = format!("{instruction};").repeat(12);
        assert_eq!(rate(&g4(), SETUP, &body), f64::from(12 * latency), "{instruction}");
    }
}

#[test]
fn independent_instructions_go_at_their_units_rate() {
    let cycles_for_twelve = [
        ("mullw r3,r4,r5", 12),
        ("mullw r3,r5,r4", 24),
        ("lwz r3,0(r9)", 12),
        ("lwz r3,6(r9)", 24),
        ("stw r3,64(r9)", 12),
        ("stfd f1,64(r9)", 36),
        ("fadd f2,f1,f1", 15),
        ("vperm v4,v1,v2,v3", 12),
    ];
    for (instruction, cycles) in cycles_for_twelve {
        let body = format!("{instruction};").repeat(12);
        assert_eq!(rate(&g4(), SETUP, &body), f64::from(cycles), "{instruction}");
    }
}

/// With the target in the branch target instruction cache, an iteration takes a cycle for each
/// fetch group and one for the bubble (AN2203 p18).
#[test]
fn fetch_limits_a_short_loop_by_its_place_in_the_line() {
    let tables = [
        (3, [2, 2, 2, 2, 2, 2, 3, 3]),
        (4, [2, 2, 2, 2, 2, 3, 3, 3]),
        (6, [3, 3, 3, 4, 3, 3, 3, 4]),
        (8, [3, 4, 4, 4, 3, 4, 4, 4]),
    ];
    for (instructions, cycles) in tables {
        let body = "li r3,0;".repeat(instructions - 1);
        let measured = std::array::from_fn(|word| rate_at(&g4(), "", 4 * word as u64, &body));
        assert_eq!(measured, cycles.map(f64::from), "{instructions} instructions");
    }
}

#[test]
fn nothing_beats_three_instructions_a_cycle() {
    let cycles = rate(&g4(), "", &"li r3,0;".repeat(59));
    assert_eq!(cycles, 60.0 / 3.0);
}

/// GMP's `mpn_mod_34lsub1` measures three cycles for each `adde` on a 744x.
#[test]
fn a_carry_chain_is_serialised() {
    assert_eq!(rate(&g4(), "", &"adde r3,r3,r4;".repeat(4)), 12.0);
}

#[test]
fn a_denormal_input_slows_the_fpu() {
    let setup = format!("{SETUP}; stw r5,20(r9); lfd f3,16(r9)");
    assert_eq!(rate(&g4(), &setup, "fmadd f1,f3,f1,f1"), 5.0 + 4.0);
}

#[test]
fn only_a_change_of_summary_overflow_refetches() {
    let steady = rate(&g4(), SETUP, "addo r3,r4,r4");
    let toggling = rate(&g4(), SETUP, "addo r3,r4,r4; mcrxr cr1");
    let cleared_only = rate(&g4(), SETUP, "addo r3,r5,r5; mcrxr cr1");
    assert_eq!(steady, 2.0);
    assert!(toggling > cleared_only + 2.0, "{toggling} against {cleared_only}");
}

fn mispredicts(fidelity: Fidelity, source: &str) -> u64 {
    run(&g4(), fidelity, source).totals[Event::BranchMispredicts]
}

#[test]
fn a_counted_loop_never_mispredicts_but_a_compared_one_does_at_each_end() {
    for fidelity in [Fidelity::Cache, Fidelity::Cycle] {
        assert_eq!(mispredicts(fidelity, &counted_loop("", 0, "nop", 100)), 0);
        // The counter starts as weakly not taken, which costs one more.
        let nested = counted_loop("", 0, "li r3,10; 1: addic. r3,r3,-1; bne 1b", 100);
        assert_eq!(mispredicts(fidelity, &nested), 100 + 1);
    }
}

#[test]
fn a_branch_whose_condition_is_ready_needs_no_prediction() {
    let alternating = |gap: usize| {
        let body = format!("addi r3,r3,1; andi. r0,r3,1; {} beq 1f; nop; 1:", "nop;".repeat(gap));
        mispredicts(Fidelity::Cycle, &counted_loop("", 0, &body, 100))
    };
    assert!(alternating(0) >= 50);
    assert_eq!(alternating(30), 0);
}

#[test]
fn the_link_stack_predicts_eight_returns() {
    let recursion = |depth: u32| {
        let setup = "b 2f
            down: mflr r0; stwu r1,-16(r1); stw r0,20(r1); addic. r3,r3,-1; beq 1f; bl down
            1: lwz r0,20(r1); addi r1,r1,16; mtlr r0; blr
            2:";
        rate(&g4(), setup, &format!("li r3,{depth}; bl down"))
    };
    let (within, beyond) = (recursion(8) - recursion(7), recursion(11) - recursion(10));
    assert!(beyond > within, "{beyond} against {within}");
}

#[test]
fn each_kind_of_stall_is_blamed_on_its_cause() {
    let cases = [
        ("li r3,0;".repeat(59), Cause::Throughput),
        ("nop".into(), Cause::Fetch),
        ("mullw r3,r3,r4;".repeat(4), Cause::Dependency),
        ("stfd f1,64(r9);".repeat(4), Cause::UnitBusy),
        ("adde r3,r3,r4;".repeat(4), Cause::Serialization),
        ("isync".into(), Cause::Serialization),
        ("divw r3,r4,r5".into(), Cause::SlowOperation),
        ("addi r3,r3,1; andi. r0,r3,1; bne 1f; nop; 1:".into(), Cause::Mispredict),
        ("stw r3,64(r9); lwz r3,64(r9)".into(), Cause::LoadHitStore),
        ("lwzu r3,128(r9)".into(), Cause::L2Miss),
        ("stwu r3,128(r9)".into(), Cause::StoreQueue),
    ];
    for (body, cause) in cases {
        let recording = run(&g4(), Fidelity::Cycle, &counted_loop(SETUP, 0, &body, 5000));
        assert_eq!(main_cause(&recording), cause, "{body}: {:?}", causes(&recording));
    }
}
