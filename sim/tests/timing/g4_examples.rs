//! The worked examples of AN2203, the MPC7450 Software Optimization Guide. Cycle 0 is the first
//! dispatch.

use porbeagle_sim::{Event, Fidelity, Machine};

use crate::harness::*;

const SUM_LOOP: &str = "lwzu r10,4(r9); add r11,r11,r10";
const RESET: &str = "lis r9,data@ha; addi r9,r9,data@l";

fn sum_loop(offset: u64) -> Vec<Row> {
    let before = format!("{RESET}; li r0,4; mtctr r0");
    timeline(&g4(), &before, offset, &format!("1: {SUM_LOOP}; bdnz 1b"))
}

/// Dispatch, issue, first and last execute cycle, and completion.
fn stages(row: &Row) -> [i64; 5] {
    [
        row.dispatched.unwrap(),
        row.issued.unwrap(),
        row.started,
        row.finished,
        row.completed.unwrap(),
    ]
}

/// Table 3-1.
#[test]
fn a1_a_loop_split_across_two_lines_takes_three_cycles() {
    let rows = sum_loop(0x18);
    assert_eq!(rows[2].started, 1);
    assert_eq!(dispatches(&rows[3..5]), [3, 3]);
    assert_eq!(rows[5].fetched, 4);
    assert_eq!(rate_at(&g4(), "", 0x18, "lwzu r10,0(r9); add r11,r11,r10"), 3.0);
}

/// Table 3-2.
#[test]
fn a2_the_same_loop_within_one_line_takes_two() {
    let rows = sum_loop(0);
    assert_eq!((rows[7].dispatched, rows[7].issued), (Some(4), Some(5)));
    assert_eq!((rows[8].started, rows[8].dispatched), (4, Some(5)));
    assert_eq!(rate_at(&g4(), "", 0, "lwzu r10,0(r9); add r11,r11,r10"), 2.0);
}

const SKIP_STORE: &str =
    "lwz r10,4(r9); cmpwi cr4,r10,0; bne cr4,1f; stw r11,8(r9); 1: add r5,r6,r7";

/// Table 3-3.
#[test]
fn a3_a_taken_branch_leaves_a_bubble() {
    let rows = timeline(&g4(), "stw r31,4(r9)", 0, SKIP_STORE);
    assert_eq!(stages(&rows[0]), [0, 1, 2, 4, 5]);
    assert_eq!(stages(&rows[1])[..3], [0, 1, 5]);
    assert_eq!((rows[2].started, rows[2].dispatched), (0, None));
    assert_eq!(stages(&rows[3])[..3], [2, 3, 4]);
}

/// Table 3-4.
#[test]
fn a4_falling_through_removes_the_bubble() {
    let snippet = "lwz r10,4(r9); cmpwi cr4,r10,0; beq cr4,after; add r5,r6,r7";
    let add = timeline(&g4(), "stw r31,4(r9)", 0, snippet)[3];
    assert_eq!((add.dispatched, add.started), (Some(1), 3));
    assert_eq!(add.completed, timeline(&g4(), "stw r31,4(r9)", 0, SKIP_STORE)[3].completed);
}

/// Table 3-5. The branch is taken on the last pass alone.
#[test]
fn a5_a_mispredict_costs_seven_cycles() {
    let rows =
        timeline(&g4(), "subi r0,r31,1; cntlzw r0,r0; srwi r0,r0,5; stw r0,4(r9)", 0, SKIP_STORE);
    assert_eq!(rows[1].started, 5);
    assert_eq!(rows[2].finished, 6);
    assert_eq!(rows[3].dispatched, Some(9));
}

/// Table 3-6.
#[test]
fn a6_a_compare_and_branch_loop_mispredicts_its_exit() {
    let snippet = format!(
        "addi r6,r6,-1; cmpwi cr1,r6,0
         1: addic. r7,r7,-1; {SUM_LOOP}; bne 1b
         stwu r11,4(r8); xor r11,r11,r11; ori r7,r7,4"
    );
    let rows = timeline(&g4(), &format!("{RESET}; li r7,4; addi r8,r9,64"), 0x18, &snippet);
    let table = [
        (0, [0, 1, 2, 2, 3]),
        (1, [0, 1, 3, 3, 4]),
        (2, [1, 2, 3, 3, 4]),
        (3, [1, 2, 3, 5, 6]),
        (4, [1, 2, 6, 6, 7]),
        (6, [3, 4, 5, 5, 7]),
        (7, [3, 4, 5, 7, 8]),
        (8, [3, 4, 8, 8, 9]),
        (10, [5, 6, 7, 7, 9]),
        (11, [5, 6, 7, 9, 10]),
        (12, [5, 6, 10, 10, 11]),
        (14, [7, 8, 9, 9, 11]),
    ];
    for (index, expected) in table {
        assert_eq!(stages(&rows[index]), expected, "instruction {index}");
    }
    assert_eq!(stages(&rows[15])[..4], [7, 8, 9, 11]);
    assert_eq!(stages(&rows[16])[..2], [7, 8]);
    let branches = [5, 9, 13, 17].map(|index| (rows[index].started, rows[index].dispatched));
    assert_eq!(branches, [(1, None), (3, None), (5, None), (7, None)]);
    assert_eq!(rows[17].finished, 10);
    assert_eq!(rows[18].dispatched, Some(13));
}

/// Page 25.
#[test]
fn a7_a_computed_jump_reaches_its_target_in_five_cycles() {
    let snippet =
        "bcl 20,31,1f; 1: mflr r2; addi r2,r2,2f-1b; mtctr r2; bctr; nop; 2: add r3,r3,r20";
    let rows = timeline(&g4(), "", 0, snippet);
    assert_eq!(rows[5].started - rows[4].started, 5);
}

/// Pages 27 and 31.
#[test]
fn a8_dispatch_and_completion_group_as_the_guide_says() {
    let before = format!("{RESET}; mr r8,r9");
    let of = |snippet| timeline(&g4(), &before, 0, snippet);
    assert_eq!(dispatches(&of("fadd f1,f2,f3; fadd f4,f5,f6; fadd f7,f8,f9")), [0, 1, 2]);
    assert_eq!(dispatches(&of("vaddfp v1,v2,v3; vaddfp v4,v5,v6; lvewx v7,0,r9")), [0, 0, 0]);
    assert_eq!(dispatches(&of("lwzu r3,4(r9); add r4,r5,r6; add r7,r5,r6")), [0, 0, 0]);
    assert_eq!(dispatches(&of("lwzu r3,4(r9); lwzu r4,4(r8)")), [0, 1]);

    let rows = of("lwzu r3,4(r9); add r4,r5,r6; subf r7,r5,r6");
    assert_eq!(column(&rows, |row| row.completed.unwrap()), [5, 5, 6]);
}

/// Page 27. A divide that needs no general rename keeps the loads from completing.
#[test]
fn a8_eight_loads_with_update_use_every_rename() {
    let loads = "lwzu r3,4(r9);".repeat(8);
    let last = |then: &str| timeline(&g4(), RESET, 0, &format!("fdiv f1,f2,f3; {loads} {then}"));
    let rows = last("add r4,r5,r6");
    assert!(rows[9].dispatched > rows[1].completed);
    let rows = last("fadd f4,f5,f6");
    assert!(rows[9].dispatched < rows[0].completed);
}

/// Page 29.
#[test]
fn a9_load_multiple_dispatches_a_piece_each_cycle() {
    let rows = timeline(&g4(), "stw r31,24(r9)", 0, "lmw r25,0(r9); addi r4,r5,1; addi r6,r5,1");
    assert_eq!(dispatches(&rows), [0, 1, 2, 3, 4, 5, 6, 6, 6]);
}

/// Table 3-16.
#[test]
fn a11_the_fpu_starts_four_operations_in_five_cycles() {
    let snippet: String = (0..9).map(|n| format!("fadd f{},f20,f{};", 10 + n, 21 + n)).collect();
    let rows = timeline(&g4(), "", 0, &snippet);
    assert_eq!(column(&rows, |row| row.started - rows[0].started), [0, 1, 2, 3, 5, 6, 7, 8, 10]);
    let chain = timeline(&g4(), "", 0, "fadd f1,f2,f3; fadd f4,f1,f1");
    assert_eq!(chain[1].started - chain[0].started, 5);
}

/// Table 3-17. The fifth add waits in its fourth stage for an FPSCR rename.
#[test]
fn a11_the_fpu_stalls_behind_a_load_that_misses() {
    let adds: String = (0..8).map(|n| format!("fadd f{},f20,f21;", 10 + n)).collect();
    let rows =
        timeline(&g4(), &format!("{RESET}; dcbf 0,r9"), 0, &format!("lfdu f3,8(r9); {adds}"));
    let load_completed = rows[0].completed.unwrap();
    assert!(rows[4].finished < load_completed);
    assert_eq!(rows[5].started + 3, load_completed + 2);
}

/// Table 3-25. Sixteen other lines of its set push the line out of the L1 cache.
#[test]
fn a13_a_load_that_hits_the_l2_cache_takes_nine_cycles() {
    let evict = "mr r8,r9; .rept 16; lwzu r0,4096(r8); .endr";
    let rows = timeline(&g4(), evict, 0, "lwz r4,0(r9); add r5,r4,r3");
    assert_eq!(rows[1].started - rows[0].started, 9);
}

/// Table 3-27. A small L2 cache makes it easy to leave the two lines in the L3 cache alone.
#[test]
fn a14_a_second_load_of_a_missing_line_stalls_the_unit() {
    let small = [("l2.size", "4KiB"), ("l2.ways", "1"), ("l2.prefetch", "false")];
    let machine = changed(Machine::built_in("7455").unwrap(), &small);
    let evict = "mr r8,r9; .rept 16; lwzu r0,4096(r8); lwz r0,128(r8); .endr";
    let stalled = timeline(&machine, evict, 0, "lwz r3,0(r9); lwz r4,4(r9); lwz r5,128(r9)");
    assert_eq!(stalled[0].finished - stalled[0].started + 1, 33);
    assert_eq!(stalled[1].finished - stalled[0].finished, 8);
    assert!(stalled[2].started > stalled[0].finished);

    // "Nearly 50% faster".
    let reordered = timeline(&machine, evict, 0, "lwz r3,0(r9); lwz r5,128(r9); lwz r4,4(r9)");
    assert!(reordered[2].completed.unwrap() * 10 < stalled[2].completed.unwrap() * 6);
}

/// Page 42: after one pass, the 256 KB L2 cache holds 82.8% of a 128 KB array, and just under two
/// thirds of a 256 KB one. The second pass here only looks, because a transient load evicts nothing.
#[test]
fn a15_random_replacement_keeps_part_of_an_array_that_would_fit() {
    let machine = changed(Machine::built_in("7455").unwrap(), &[("l1d.size", "1KiB")]);
    for (kilobytes, kept) in [(128, 0.828), (256, 0.656)] {
        let lines = kilobytes * 1024 / 64;
        let pass = |load| {
            format!("li r0,{lines}; mtctr r0; mr r8,r9; 1: {load} v0,0,r8; addi r8,r8,64; bdnz 1b")
        };
        let source = program(&format!("{}; {SET_MARK}; {}", pass("lvx"), pass("lvxl")));
        let missed = marked(&run(&machine, Fidelity::Cache, &source), Event::L2Misses);
        let share = 1.0 - missed as f64 / f64::from(lines);
        assert!((share - kept).abs() < 0.025, "{kilobytes} KB: {share}");
    }
}
