//! The worked examples in chapter 6 of the MPC7400 User's Manual. Cycle 0 is the first dispatch.

use porbeagle_sim::Machine;

use crate::harness::*;

pub fn mpc7400() -> Machine {
    Machine::built_in("7400").unwrap()
}

/// The manual's figures have an L2 cache at the core's clock, and a bus at half of it with memory
/// faster than any that was sold.
fn ideal() -> Machine {
    let settings =
        [("l2.latency", "8"), ("l2.repeat", "4"), ("bus.beat", "2"), ("memory.latency", "13")];
    changed(mpc7400(), &settings)
}

/// First and last cycle in the queue, first and last execute cycle, and completion.
fn stages(row: &Row) -> [i64; 5] {
    [row.fetched, row.dispatched.unwrap(), row.started, row.finished, row.completed.unwrap()]
}

/// `i` is an integer add and `f` a floating-point one. None depends on another.
fn adds(kinds: &str) -> String {
    let add = |kind| if kind == 'i' { "add r3,r4,r5;" } else { "fadd f1,f2,f3;" };
    kinds.chars().map(add).collect()
}

/// The code of figures 6-5 and 6-6, with the branch's target `offset` bytes into a line.
fn mix(offset: u64) -> String {
    let (start, rest) = (adds("ifif"), adds("ffiiiifif"));
    format!("{start} b target; fsub f1,f2,f3; .p2align 5; .space {offset}; target: {rest}")
}

const MIX_START: [[i64; 5]; 4] =
    [[0, 0, 1, 1, 1], [0, 0, 1, 3, 4], [0, 1, 2, 2, 4], [0, 1, 2, 4, 5]];

/// Figure 6-5. It completes instructions 12 and 14 each as the second of a pair, which page 6-39
/// forbids the FPU. The text is followed, so they are a cycle later than drawn.
#[test]
fn b1_a_mix_of_integer_and_floating_point_with_a_taken_branch() {
    let rows = timeline(&mpc7400(), "", 0, &mix(8));
    assert_eq!(column(&rows[..4], stages), MIX_START);
    assert_eq!((rows[4].fetched, rows[4].dispatched, rows[4].completed), (1, None, None));
    let figure = [
        [2, 2, 3, 5, 6],
        [2, 4, 5, 7, 8],
        [3, 4, 5, 5, 8],
        [3, 5, 6, 6, 9],
        [3, 5, 6, 6, 9],
        [3, 6, 7, 7, 10],
        [4, 6, 7, 9, 10 + 1],
        [6, 7, 8, 8, 11],
        [6, 7, 8, 10, 11 + 1],
    ];
    assert_eq!(column(&rows[5..], stages), figure);
}

/// Figure 6-6, whose text and drawing agree only on the spacing.
#[test]
fn b2_instructions_from_memory_come_a_pair_each_bus_clock() {
    let forget = "lis r8,target@ha; addi r8,r8,target@l; dcbf 0,r8; icbi 0,r8";
    let rows = timeline(&ideal(), forget, 0, &mix(0));
    assert_eq!(column(&rows[..4], stages), MIX_START);
    let first = rows[5].fetched;
    let since_first = column(&rows[5..9], |row| (row.fetched - first, row.started - first));
    assert_eq!(since_first, [(0, 1), (0, 2), (2, 3), (2, 3)]);
}

/// Figure 6-11. A target cache of one entry has always lost the branch.
#[test]
fn b3_a_taken_branch_leaves_a_bubble_only_if_its_target_is_not_cached() {
    let snippet = format!("{} b 1f; .p2align 5; 1: {}", adds("ii"), adds("iiiiii"));
    let arrivals = |machine| column(&timeline(&machine, "", 0, &snippet)[3..], |row| row.fetched);
    assert_eq!(arrivals(mpc7400()), [1, 1, 2, 2, 2, 2]);
    let forgetful = [("branch.target_entries", "1"), ("branch.target_ways", "1")];
    assert_eq!(arrivals(changed(mpc7400(), &forgetful))[..4], [2, 2, 2, 2]);
}

/// Figures 6-12 and 6-13.
#[test]
fn b3_a_branch_that_falls_through_takes_a_slot_and_completes_only_if_it_counts() {
    for (branch, completed) in [("beq", None), ("bdz", Some(3))] {
        let snippet = format!("{} {branch} after; {}", adds("ii"), adds("iii"));
        let rows = timeline(&mpc7400(), "mtctr r10; cmpwi r10,0", 0, &snippet);
        assert_eq!(dispatches(&rows), [0, 0, 1, 1, 2, 2]);
        assert_eq!(rows[2].completed, completed);
    }
}

/// Figure 6-14. The second branch falls through on the last pass alone.
#[test]
fn b4_a_mispredicted_branch() {
    let snippet = format!(
        "{} bdz after; mulhw. r8,r6,r10; bne after; fadd f1,f2,f3; and r3,r4,r5",
        adds("ii")
    );
    let rows = timeline(&mpc7400(), "mtctr r10; subfic r6,r31,1", 0, &snippet);
    assert_eq!(column(&rows[..2], stages), [[0, 0, 1, 1, 1]; 2]);
    assert_eq!((rows[2].dispatched, rows[2].completed), (Some(1), Some(3)));
    assert_eq!(stages(&rows[3]), [0, 1, 2, 3, 4]);
    assert_eq!((rows[4].fetched, rows[4].dispatched, rows[4].finished), (1, None, 4));
    assert_eq!(column(&rows[5..], stages), [[6, 6, 7, 9, 10], [6, 6, 7, 7, 10]]);
}

/// From dispatch on. The figures of loads and stores have the first in cycle 2.
fn accesses(machine: &Machine, before: &str, snippet: &str) -> Vec<[i64; 4]> {
    column(&timeline(machine, before, 0, snippet), |row| {
        let [_, rest @ ..] = stages(row);
        rest.map(|cycle| cycle + 2)
    })
}

const THREE_HITS: [[i64; 4]; 3] = [[2, 3, 4, 5], [3, 4, 5, 6], [4, 5, 6, 7]];

/// Figure 6-7.
#[test]
fn b5_three_loads_that_hit() {
    assert_eq!(accesses(&mpc7400(), "", "lwz r3,0(r9); lwz r4,4(r9); lwz r5,8(r9)"), THREE_HITS);
}

/// Figure 6-8. The last store writes the cache in cycle 8, so a load can read it in cycle 9.
#[test]
fn b6_three_stores_that_hit() {
    let rows = accesses(&mpc7400(), "", "stw r3,0(r9); stw r4,4(r9); stw r5,8(r9); lwz r6,8(r9)");
    assert_eq!(rows[..3], THREE_HITS);
    assert_eq!(rows[3][2], 9);
}

const TWO_LINES: &str = "lwz r3,0(r9); lwz r4,32(r9)";

/// Figure 6-9. Sixteen other lines of each set push the two out of the L1 cache.
#[test]
fn b7_two_loads_that_hit_the_l2_cache() {
    let evict = "mr r8,r9; .rept 16; lwzu r0,4096(r8); lwz r0,32(r8); .endr";
    assert_eq!(accesses(&ideal(), evict, TWO_LINES), [[2, 3, 10, 11], [3, 4, 14, 15]]);
}

/// Figure 6-10.
#[test]
fn b8_two_loads_from_memory() {
    let flush = "dcbf 0,r9; li r8,32; dcbf r8,r9";
    assert_eq!(accesses(&ideal(), flush, TWO_LINES), [[2, 3, 15, 16], [3, 4, 23, 24]]);
}

/// Figures 6-15 and 6-16.
#[test]
fn b9_java_mode_delays_completion_but_not_forwarding() {
    let with_status = |bits: u8| {
        let before = format!("vspltish v9,{bits}; mtvscr v9");
        column(&timeline(&mpc7400(), &before, 0, "vaddfp v0,v1,v2; vaddfp v3,v0,v4"), stages)
    };
    assert_eq!(with_status(1), [[0, 0, 1, 4, 4], [0, 1, 5, 8, 8]]);
    assert_eq!(with_status(0), [[0, 0, 1, 5, 5], [0, 1, 5, 9, 9]]);
}
