//! Who is charged: call paths, the mark, limits, changing code and loop trials.

use porbeagle_sim::{Clock, Ending, Event, Fidelity, Function, Recording};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::harness::*;

/// Each guest call path as `a/b/c`, with its calls and its own instructions.
fn paths(source: &str) -> Vec<(String, u64, u64)> {
    let recording = run(&g4(), Fidelity::Cycle, source);
    let mut names: Vec<String> = Vec::new();
    let mut rows = Vec::new();
    for path in &recording.paths {
        let Function::Named { name, .. } = &recording.functions[path.function as usize] else {
            names.push(String::new());
            continue;
        };
        names.push(
            path.parent.map_or(name.clone(), |parent| format!("{}/{name}", names[parent as usize])),
        );
        rows.push((
            names[names.len() - 1].clone(),
            path.calls[0],
            path.counts[0][Event::Instructions],
        ));
    }
    rows
}

fn expect_paths(source: &str, expected: &[(&str, u64, u64)]) {
    let found = paths(source);
    let found: Vec<_> =
        found.iter().map(|(path, calls, count)| (path.as_str(), *calls, *count)).collect();
    assert_eq!(found, expected);
}

const EXIT: &str = "li r0,1; sc";
const ENTER: &str = "mflr r0; stwu r1,-16(r1); stw r0,20(r1)";
const LEAVE: &str = "lwz r0,20(r1); addi r1,r1,16; mtlr r0; blr";

#[test]
fn calls_through_a_pointer_and_tail_calls_are_followed() {
    let source = format!(
        ".globl f, g
         _start: lis r3,f@ha; addi r3,r3,f@l; mtctr r3; bctrl; bl g; {EXIT}
         f: nop; b g
         g: blr"
    );
    expect_paths(
        &source,
        &[("_start", 1, 7), ("_start/f", 1, 2), ("_start/f/g", 1, 1), ("_start/g", 1, 1)],
    );
}

#[test]
fn each_call_instruction_has_its_own_path() {
    let recording = run(
        &g4(),
        Fidelity::Count,
        &format!(".globl g; _start: bl f; bl f; {EXIT}; f: nop; b g; g: blr"),
    );
    let start = recording.sites[0].address;
    let steps = recording
        .paths
        .iter()
        .map(|it| (it.call_site.map(|site| (site - start) / 4), it.supervisor));
    let sites = [None, Some(0), Some(5), Some(1), Some(5)].map(|site| (site, false));
    assert_eq!(Vec::from_iter(steps), [&sites[..], &[(Some(3), true)]].concat());
}

#[test]
fn learning_its_own_address_is_not_a_call() {
    let source =
        format!("_start: bl f; {EXIT}\n f: mflr r0; bcl 20,31,1f; 1: mflr r3; mtlr r0; blr");
    expect_paths(&source, &[("_start", 1, 3), ("_start/f", 1, 5)]);
}

#[test]
fn recursion_is_folded() {
    let source = format!(
        "_start: li r3,100; bl f; {EXIT}
         f: {ENTER}; addic. r3,r3,-1; beq 1f; bl f; 1: {LEAVE}"
    );
    expect_paths(
        &source,
        &[("_start", 1, 4), ("_start/f", 1, 10), ("_start/f/f", 99, 99 * 10 - 1)],
    );
}

#[test]
fn a_non_local_exit_unwinds_the_frames_that_it_skips() {
    let source = format!(
        "_start: mr r30,r1; lis r31,1f@ha; addi r31,r31,1f@l; bl f; nop; 1: bl h; {EXIT}
         f: {ENTER}; bl g; trap
         g: mr r1,r30; mtlr r31; blr
         h: blr"
    );
    expect_paths(
        &source,
        &[("_start", 1, 7), ("_start/f", 1, 4), ("_start/f/g", 1, 3), ("_start/h", 1, 1)],
    );
}

#[test]
fn only_what_runs_while_the_mark_is_set_is_marked() {
    let work = "li r0,100; mtctr r0; 1: divw r3,r10,r10; bdnz 1b";
    let clear = "mfmsr r0; rlwinm r0,r0,0,30,28; mtmsr r0";
    let recording = run(
        &g4(),
        Fidelity::Cycle,
        &program(&format!("{work}; {SET_MARK}; {work}; {clear}; {work}")),
    );
    assert_eq!(marked(&recording, Event::Instructions), 2 + 200 + 3);
    assert!((2300..2800).contains(&marked(&recording, Event::Cycles)));
}

#[test]
fn the_instruction_limit_is_exact() {
    for limit in [0, 1, 5, 6, 7, 1000] {
        let mut options = options(Fidelity::Cycle);
        options.max_instructions = Some(limit);
        let (_, recording) = run_with(&g4(), &options, "1: nop; nop; li r0,20; sc; nop; b 1b");
        assert_eq!(recording.ending, Ending::InstructionLimit);
        assert_eq!(recording.totals[Event::Instructions], limit);
    }
}

#[test]
fn a_fault_counts_only_what_came_before_it() {
    let (_, recording) = run_with(&g4(), &options(Fidelity::Cycle), "nop; nop; lwz r3,0(0); nop");
    assert_eq!(recording.totals[Event::Instructions], 2);
    assert_eq!(recording.stack, [recording.sites[0].address + 8]);
}

#[test]
fn code_that_rewrites_itself_runs_as_rewritten() {
    // Each pass raises the immediate of the very next instruction, so r3 sums 1 to 10.
    let source = "_start: li r3,0; lis r9,2f@ha; addi r9,r9,2f@l; li r0,10; mtctr r0
        1: lwz r4,0(r9); addi r4,r4,1; stw r4,0(r9)
        2: addi r3,r3,0; bdnz 1b; blr";
    for fidelity in [Fidelity::Count, Fidelity::Cache, Fidelity::Cycle] {
        let recording = run(&g4(), fidelity, source);
        assert_eq!(recording.ending, Ending::Exited(55));
        assert_eq!(recording.totals[Event::Instructions], 5 + 5 * 10 + 1);
    }
}

#[test]
fn counts_survive_the_block_cache_starting_again() {
    let source = "_start: lis r9,2f@ha; addi r9,r9,2f@l; lis r0,1; mtctr r0
        1: lwz r4,0(r9); stw r4,0(r9); 2: nop; bdnz 1b; blr";
    let recording = run(&g4(), Fidelity::Cycle, source);
    assert_eq!(recording.sites[6].count(Event::Instructions), 65536);
    assert_eq!(recording.loops[0].repeats, 65535);
}

#[test]
fn the_time_base_ticks_once_in_forty_cycles() {
    let source = "_start: mftb r4; .rept 200; divw r5,r1,r1; .endr; mftb r3; subf r3,r4,r3; blr";
    let ticks = |clock, fidelity| {
        let mut options = options(fidelity);
        options.clock = clock;
        run_with(&changed(g4(), &[("memory.latency", "9")]), &options, source).1.ending
    };
    assert!(matches!(ticks(Clock::Cycles, Fidelity::Cycle), Ending::Exited(115..=118)));
    for fidelity in [Fidelity::Count, Fidelity::Cache, Fidelity::Cycle] {
        assert_eq!(ticks(Clock::Instructions, fidelity), Ending::Exited(201 / 40));
    }
}

fn gain_per_repeat(recording: &Recording) -> Option<f64> {
    let trial = recording.loops[0].alignment?;
    Some((trial.cycles as f64 - trial.aligned_cycles as f64) / trial.repeats as f64)
}

#[test]
fn a_loop_trial_finds_what_really_moving_the_loop_gains() {
    let bodies = [
        "lwz r3,0(r9); add r4,r4,r3",
        "divw r3,r10,r10; nop",
        "li r3,0; nop; nop; nop; nop; nop; nop",
    ];
    for body in bodies {
        for offset in (4..32).step_by(4).filter(|offset| offset % 16 != 0) {
            let recording = run(
                &g4(),
                Fidelity::Cycle,
                &counted_loop("lwz r3,0(r9); sync", offset, body, 20_000),
            );
            let real = rate_at(&g4(), "", offset, body)
                - rate_at(&g4(), "", offset.next_multiple_of(16), body);
            let found = gain_per_repeat(&recording).unwrap();
            assert!((found - real).abs() < 0.05, "{body} at {offset}: {found} against {real}");
        }
    }
    assert_eq!(
        gain_per_repeat(&run(&g4(), Fidelity::Cycle, &counted_loop("", 16, "nop", 1000))),
        None
    );
}

pub const MIX: &[&str] = &[
    "add r3,r3,r4",
    "adde r4,r4,r3",
    "addo. r5,r3,r3",
    "mullwo r3,r3,r5",
    "divw r5,r3,r10",
    "srawi. r4,r3,3",
    "lwz r3,6(r9)",
    "lwzu r4,4128(r9)",
    "stw r3,30(r9)",
    "stbu r4,33(r9)",
    "lfd f1,8(r9)",
    "stfd f2,4(r9)",
    "lmw r27,24(r9)",
    "stmw r26,16(r9)",
    "lswx r20,0,r9",
    "mtxer r10",
    "lvxl v1,0,r9",
    "stvx v2,r10,r9",
    "dcbz r10,r9",
    "dcbt r10,r9",
    "dcbf 0,r9",
    "icbi 0,r9",
    "dst r9,r10,0",
    "dssall",
    "sync",
    "eieio",
    "isync",
    "fmadd f2,f1,f1,f2",
    "fdiv f3,f1,f2",
    "fsqrt f4,f1",
    "mffs f5",
    "vperm v2,v1,v1,v2",
    "vmaddfp v3,v1,v2,v3",
    "mfcr r6",
    "mtcrf 0xff,r3",
    "cmpw r3,r4; blt 1f; nop; 1:",
    "bl leaf",
    "mftb r7",
    "li r0,20; sc",
    "lwarx r6,0,r1; stwcx. r6,0,r1",
    "mfmsr r0; xori r0,r0,4; mtmsr r0",
];

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// `run` checks that instructions, causes and call paths each sum to the clock.
    #[test]
    fn any_mix_of_instructions_sums_exactly_and_obeys_the_width(
        body in prop::collection::vec(prop::sample::select(MIX), 1..24),
    ) {
        let source = counted_loop("b 9f; leaf: blr; 9:", 4, &body.join(";"), 40);
        let [count, cache, cycle] =
            [Fidelity::Count, Fidelity::Cache, Fidelity::Cycle].map(|fidelity| run(&g4(), fidelity, &source));
        let instructions = count.totals[Event::Instructions];
        prop_assert_eq!(cache.totals[Event::Instructions], instructions);
        prop_assert_eq!(cycle.totals[Event::Instructions], instructions);
        // Three are dispatched in a cycle, and one branch can be folded.
        prop_assert!(4 * cycle.totals[Event::Cycles] >= instructions);
        prop_assert_eq!(&cycle, &run(&g4(), Fidelity::Cycle, &source));
    }
}
