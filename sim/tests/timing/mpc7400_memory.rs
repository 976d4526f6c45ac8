//! The 7400's victim L2 cache, its miss queues and its cache instructions.

use porbeagle_sim::{Cause, Event, Fidelity, Machine, Recording};

use crate::harness::*;
use crate::memory::{LINES, chase, each, per_line};
use crate::mpc7400_examples::mpc7400;

/// A line is four beats of four cycles.
const LINE_CYCLES: f64 = 16.0;

fn timed(body: &str) -> Recording {
    per_line(&mpc7400(), Fidelity::Cycle, body)
}

#[test]
fn a_pointer_chase_sees_each_levels_latency() {
    for (name, memory) in [("7400", 52.0), ("7410", 56.0)] {
        let machine = Machine::built_in(name).unwrap();
        assert_eq!(chase(&machine, 128, 128), 2.0);
        assert_eq!(chase(&machine, 1024, 128), 11.0);
        // One step in 32 also misses the TLB.
        let measured = chase(&machine, 32768, 128);
        assert!((1.0..1.04).contains(&(measured / memory)), "{name}: {measured}");
    }
}

/// L1 and L2 misses of one more load of a line that `first` read, after `others` in its L1 set.
fn misses_again(machine: &Machine, first: &str, others: u32) -> [u64; 2] {
    let evict = format!("mr r8,r9; .rept {others}; lwzu r0,4096(r8); .endr");
    let source = program(&format!("{first} v0,0,r9; {evict}; .globl again; again: lvx v0,0,r9"));
    let (program, recording) = run_with(machine, &options(Fidelity::Cycle), &source);
    let address = program.symbols().iter().find(|symbol| symbol.name == "again").unwrap().address;
    let site = recording.sites.iter().find(|site| site.address == address).unwrap();
    [Event::L1dMisses, Event::L2Misses].map(|event| site.count(event))
}

#[test]
fn the_l2_cache_takes_evicted_lines_unless_they_are_transient() {
    let cases = [("lvx", [1, 0]), ("stvx", [1, 0]), ("lvxl", [1, 1]), ("stvxl", [1, 1])];
    for (first, misses) in cases {
        assert_eq!(misses_again(&mpc7400(), first, 16), misses, "{first}");
    }
}

/// The eighth other line evicts the first from the L1 cache. Had they all entered the two ways of
/// this L2 cache as they came, they would have displaced it there too.
#[test]
fn data_enters_the_l2_cache_only_when_it_is_evicted() {
    let l2_misses = |victim| {
        let machine = changed(mpc7400(), &[("l2.size", "4KiB"), ("l2.victim", victim)]);
        misses_again(&machine, "lvx", 8)
    };
    assert_eq!(["true", "false"].map(l2_misses), [[1, 0], [1, 1]]);
}

#[test]
fn a_streaming_copy_never_beats_the_bus() {
    let lines = 131_072;
    let copy = "lvx v0,0,r9; lvx v1,r10,r9; stvx v0,0,r8; stvx v1,r10,r8";
    for help in ["", "dcbt r7,r9", "dcbt r7,r9; dcbz 0,r8"] {
        let body = format!("{help}; {copy}; addi r9,r9,32; addi r8,r8,32");
        let source = counted_loop("addis r8,r9,0x80; li r7,128", 0, &body, lines);
        let totals = run(&mpc7400(), Fidelity::Cycle, &source).totals;
        let moved = totals[Event::BusReadBytes] + totals[Event::BusWriteBytes];
        assert!(moved >= 2 * 32 * lines - (1024 + 32) * 1024, "{help}");
        assert!(totals[Event::Cycles] as f64 >= (moved / 32) as f64 * LINE_CYCLES, "{help}");
    }
}

#[test]
fn a_second_load_of_a_missing_line_does_not_stall_the_unit() {
    let flush = "dcbf 0,r9; li r8,128; dcbf r8,r9";
    let rows = timeline(&mpc7400(), flush, 0, "lwz r3,0(r9); lwz r4,8(r9); lwz r5,128(r9)");
    // Its doubleword is the next beat, and the other line follows straight on.
    assert_eq!(column(&rows, |row| row.finished - rows[0].finished), [0, 4, 16]);
}

#[test]
fn a_fifth_folded_load_does() {
    let is_stalled = |loads: usize| {
        let snippet = format!("dcbt 0,r9; {} lfd f1,64(r9)", "lwz r3,0(r9);".repeat(loads));
        timeline(&mpc7400(), "dcbf 0,r9", 0, &snippet)[loads + 1].started > 40
    };
    assert_eq!([4, 5].map(is_stalled), [false, true]);
}

#[test]
fn loads_and_stores_share_eight_misses() {
    // A store that finds no entry stays in the store queues, and eight hits back up behind it.
    let is_stalled = |touches: u32| {
        let flush = "mr r8,r9; .rept 9; dcbf 0,r8; addi r8,r8,32; .endr; mr r8,r9";
        let snippet = format!(
            ".rept {touches}; addi r8,r8,32; dcbt 0,r8; .endr
             stw r3,0(r9); .rept 8; stw r3,512(r9); .endr"
        );
        timeline(&mpc7400(), flush, 0, &snippet).last().unwrap().finished > 40
    };
    assert_eq!([7, 8].map(is_stalled), [false, true]);
}

#[test]
fn stores_that_fill_a_line_before_it_has_the_bus_need_not_read_it() {
    let read = |body: &str| each(&timed(body), Event::BusReadBytes);
    assert_eq!(read("stvx v0,0,r9; stvx v0,r10,r9"), 0.0);
    assert_eq!(read("stvx v0,0,r9"), 32.0);
    assert_eq!(read("stvx v0,0,r9; divw r3,r10,r10; stvx v0,r10,r9"), 32.0);
}

#[test]
fn dcbz_then_stores_then_dcbf_writes_a_line_without_reading_it() {
    let stores: String = (0..8).map(|word| format!("stw r3,{}(r9);", 4 * word)).collect();
    for zero in ["dcbz", "dcba"] {
        let recording = timed(&format!("{zero} 0,r9; {stores} dcbf 0,r9"));
        assert_eq!(each(&recording, Event::BusReadBytes), 0.0);
        assert_eq!(marked(&recording, Event::BusWriteBytes), 32 * LINES);
    }
}

#[test]
fn touches_and_streams_hide_the_latency_but_read_as_much() {
    let work = "lwz r3,0(r9); divw r3,r3,r10; add r4,r4,r3; isync";
    let waited = |recording: &Recording| causes(recording)[&Cause::L2Miss];
    let plain = timed(work);
    for help in ["li r8,128; dcbt r8,r9", "lis r8,0x0204; ori r8,r8,32; dst r9,r8,0"] {
        let helped = timed(&format!("{help}; {work}"));
        assert!(waited(&helped) * 10 < waited(&plain), "{help}");
        assert_eq!(each(&helped, Event::BusReadBytes), 32.0, "{help}");
    }
}
