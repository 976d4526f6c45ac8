//! The 970's store hazards, caches, prefetchers and bus.

use porbeagle_sim::{Cause, Event, Fidelity, Function, Machine, Recording};

use crate::harness::*;
use crate::memory::chase;

const LINES: u64 = 8192;

/// Runs `body` once for each of `LINES` cold lines at r9, with the mark set. r8 is 8 MiB.
fn per_line(machine: &Machine, body: &str) -> Recording {
    let (setup, body) = (format!("lis r8,0x80; {SET_MARK}"), format!("{body}; addi r9,r9,128"));
    run(machine, Fidelity::Cycle, &counted_loop(&setup, 0, &body, LINES))
}

fn each(recording: &Recording, event: Event) -> f64 {
    marked(recording, event) as f64 / LINES as f64
}

/// Cycles from the issue of a snippet's first instruction until its last, a load, has its data.
fn to_data(snippet: &str) -> i64 {
    let rows = timeline(&g5(), "lwz r3,0(r9); lwz r3,4096(r9); li r4,0", 0, snippet);
    rows[rows.len() - 1].finished - rows[0].issued.unwrap()
}

#[test]
fn a_store_forwards_to_a_load_in_a_later_group() {
    // GCC has 12.
    assert!((11..=13).contains(&to_data("stw r4,0(r9); nop; nop; nop; lwz r3,0(r9)")));
    assert!((11..=13).contains(&to_data("stw r4,0(r9); nop; nop; nop; lbz r3,2(r9)")));
    assert_eq!(to_data("stw r4,0(r9); nop; nop; nop; lwz r3,4(r9)"), 1 + 3);
}

#[test]
fn a_load_that_cannot_be_forwarded_to_is_flushed() {
    let same_group = "stw r4,0(r9); lwz r3,0(r9)";
    let wider = "sth r4,0(r9); nop; nop; nop; lwz r3,0(r9)";
    let overtakes = "mullw r5,r4,r4; add r5,r5,r9; stw r4,0(r5); nop; lwz r3,0(r9)";
    for snippet in [same_group, wider, overtakes] {
        assert!((25..40).contains(&to_data(snippet)), "{snippet}: {}", to_data(snippet));
        let recording = run(&g5(), Fidelity::Cycle, &counted_loop("li r4,0", 0, snippet, 1000));
        assert_eq!(main_cause(&recording), Cause::LoadHitStore, "{snippet}");
    }
}

#[test]
fn only_some_misaligned_accesses_are_flushed() {
    assert_eq!([2, 30, 62].map(|at| to_data(&format!("lwz r3,{at}(r9)"))), [3, 3, 23]);
    let store = |at| rate(&g5(), "", &format!("stw r3,{at}(r9)"));
    assert_eq!(store(62), store(0));
    assert!(store(4094) >= 20.0);
}

#[test]
fn a_pointer_chase_sees_each_levels_latency() {
    // Every second line, which the stream prefetcher does not follow.
    assert_eq!(chase(&g5(), 32, 256), 3.0);
    assert_eq!(chase(&g5(), 512, 256), 12.0);
    let memory = chase(&g5(), 8192, 256);
    assert!((270.0..275.0).contains(&memory), "{memory}");
}

#[test]
fn a_store_that_misses_leaves_the_l1_cache_alone() {
    let source = program(&format!("stw r3,0(r9); sync; {SET_MARK}; lwz r3,0(r9); lwz r3,0(r9)"));
    assert_eq!(marked(&run(&g5(), Fidelity::Cycle, &source), Event::L1dMisses), 1);
}

#[test]
fn scattered_stores_do_not_gather() {
    let stores = |stride: u32| {
        let body: String = (0..32).map(|n| format!("stw r3,{}(r9);", n * stride)).collect();
        rate(&g5(), &format!("{body} sync"), &body) / 32.0
    };
    assert!(stores(4) < 1.2, "{}", stores(4));
    assert_eq!(stores(128), 4.0);
}

#[test]
fn a_streaming_copy_never_beats_the_bus() {
    let copy: String =
        (0..8).map(|n| format!("li r7,{}; lvx v1,r7,r9; stvx v1,r7,r6;", 16 * n)).collect();
    for (before, lines_read) in [("", 2.0), ("li r5,512; dcbt r5,r9; dcbzl 0,r6", 1.0)] {
        let recording = per_line(&g5(), &format!("add r6,r8,r9; {before}; {copy}"));
        assert_eq!((each(&recording, Event::BusReadBytes) / 128.0).round(), lines_read);
        // A line takes 72 cycles in each direction.
        let at_bus_rate = each(&recording, Event::Cycles) / (72.0 * lines_read);
        assert!((1.0..2.0).contains(&at_bus_rate), "{before}: {at_bus_rate}");
    }
}

#[test]
fn the_prefetcher_follows_a_stream_to_the_end_of_each_page() {
    let chained = "lwz r3,0(r9); add r9,r9,r3";
    let followed = per_line(&g5(), chained);
    let alone = per_line(&changed(g5(), &[("prefetcher.streams", "0")]), chained);
    // Two misses start it, in each page of 32 lines.
    assert_eq!(marked(&followed, Event::L1dMisses), LINES / 32 * 2);
    assert_eq!(marked(&alone, Event::L1dMisses), LINES);
    assert!(each(&alone, Event::Cycles) > 270.0);
    assert!((72.0..135.0).contains(&each(&followed, Event::Cycles)));
}

#[test]
fn only_clearing_a_whole_line_saves_reading_it() {
    let mac_os = changed(g5(), &[("cpu.dcbz_bytes", "32")]);
    let read = |machine, body| each(&per_line(machine, body), Event::BusReadBytes).round();
    assert_eq!(read(&mac_os, "dcbz 0,r9"), 128.0);
    assert_eq!(read(&mac_os, "dcbzl 0,r9"), 0.0);
    assert_eq!(read(&g5(), "dcbz 0,r9"), 0.0);
}

#[test]
fn dcba_traps_each_time() {
    let recording = run(&g5(), Fidelity::Cycle, &counted_loop("", 0, "dcba 0,r9", 10));
    let is_dcba = |function: &Function| matches!(function, Function::System { label } if label.contains("dcba"));
    assert!(recording.functions.iter().any(is_dcba));
    assert!(recording.totals[Event::Cycles] > 10 * 1000);
}

#[test]
fn dst_waits_until_it_is_next_to_complete_and_dcbt_does_not() {
    let after_divide = |hint| timeline(&g5(), "", 0, &format!("divw r3,r10,r10; {hint}"));
    let (stream, touch) = (after_divide("dst r9,r10,0"), after_divide("dcbt 0,r9"));
    assert!(stream[1].issued > stream[0].completed);
    assert!(touch[1].issued < Some(5));
}

#[test]
fn dst_stops_at_the_end_of_its_page() {
    // 64 blocks, a line apart, and then time for them to come.
    let setup = "lwz r3,0(r9); lis r8,0x0140; ori r8,r8,128; dst r9,r8,0
                 .rept 200; divw r3,r10,r10; .endr";
    let source = counted_loop(&format!("{setup}; isync; {SET_MARK}"), 0, "lwzu r3,256(r9)", 31);
    assert_eq!(marked(&run(&g5(), Fidelity::Cycle, &source), Event::L1dMisses), 16);
}

#[test]
fn dcbf_writes_a_modified_line_back_and_drops_it() {
    let recording = per_line(&g5(), "stw r3,0(r9); dcbf 0,r9; sync");
    assert_eq!(each(&recording, Event::BusWriteBytes), 128.0);
    assert!(each(&recording, Event::Cycles) > 270.0 + 72.0);
}
