//! Caches, the bus, and the instructions that control them.

use porbeagle_sim::{Cause, Event, Fidelity, Machine, Recording};

use crate::harness::*;

pub const LINES: u64 = 4096;

/// Runs `body` once for each of `LINES` cold lines at r9, with the mark set.
pub fn per_line(machine: &Machine, fidelity: Fidelity, body: &str) -> Recording {
    run(machine, fidelity, &counted_loop(SET_MARK, 0, &format!("{body}; addi r9,r9,32"), LINES))
}

/// The marked count for each line. Rounding hides the few fetches of the code itself.
pub fn each(recording: &Recording, event: Event) -> f64 {
    (marked(recording, event) as f64 / LINES as f64 * 2.0).round() / 2.0
}

/// Cycles for each step of a pointer chase round `nodes` nodes, `stride` bytes apart.
pub fn chase(machine: &Machine, nodes: u64, stride: u64) -> f64 {
    let link = format!(
        "lis r0,{nodes}@h; ori r0,r0,{nodes}@l; mtctr r0; mr r8,r9
         1: mr r7,r8; addi r8,r8,{stride}; stw r8,0(r7); bdnz 1b
         stw r9,0(r7)"
    );
    let [few, many] = [8, 10].map(|laps| {
        let source = counted_loop(&link, 0, "lwz r9,0(r9)", laps * nodes);
        run(machine, Fidelity::Cycle, &source).totals[Event::Cycles]
    });
    (many - few) as f64 / (2 * nodes) as f64
}

#[test]
fn a_pointer_chase_sees_each_levels_latency() {
    assert_eq!(chase(&g4(), 128, 128), 3.0);
    let l2 = chase(&g4(), 1024, 128);
    assert!((9.0..9.5).contains(&l2), "{l2}");
    let memory = chase(&g4(), 32768, 128);
    assert!((memory / 158.0 - 1.0).abs() < 0.03, "{memory}");
}

#[test]
fn each_cycle_of_l1_latency_costs_a_chain_of_hits_a_cycle_for_each_load() {
    let cycles = |latency: &str| {
        let source = counted_loop("stw r9,0(r9); sync", 0, "lwz r9,0(r9)", 10_000);
        let machine = changed(g4(), &[("l1d.latency", latency)]);
        run(&machine, Fidelity::Cycle, &source).totals[Event::Cycles]
    };
    for (longer, shorter) in [("4", "3"), ("3", "2"), ("9", "8")] {
        assert!((cycles(longer) - cycles(shorter)).abs_diff(10_000) < 10, "{longer}");
    }
}

#[test]
fn a_stream_of_loads_misses_once_a_line_and_the_l2_cache_fetches_each_second_one_ahead() {
    for fidelity in [Fidelity::Cache, Fidelity::Cycle] {
        let recording = per_line(&g4(), fidelity, "lwz r3,0(r9); lwz r4,16(r9)");
        let counts = [Event::L1dMisses, Event::L2Misses, Event::BusReadBytes, Event::BusWriteBytes];
        assert_eq!(counts.map(|event| each(&recording, event)), [1.0, 0.5, 32.0, 0.0]);
        assert_eq!(recording.miss_patterns[0].stride, Some(32));
    }
}

#[test]
fn nine_lines_in_a_set_of_eight_keep_missing() {
    let misses = |lines: u32| {
        let body = format!("mr r8,r9; .rept {lines}; lwzu r3,4096(r8); .endr");
        run(&g4(), Fidelity::Cache, &counted_loop("", 0, &body, 100)).totals[Event::L1dMisses]
    };
    assert_eq!(misses(8), 8);
    assert!(misses(9) > 100);
}

#[test]
fn nothing_streams_faster_than_the_bus() {
    // A line is four beats of ten cycles.
    let recording = per_line(&g4(), Fidelity::Cycle, "li r8,256; dcbt r8,r9; lwz r3,0(r9)");
    assert!((40.0..42.0).contains(&each(&recording, Event::Cycles)));
}

#[test]
fn dcbt_hides_the_latency_but_reads_as_much() {
    let work = "lwz r3,0(r9); lwz r4,4(r9); .rept 20; mullw r3,r3,r3; .endr";
    let plain = per_line(&g4(), Fidelity::Cycle, work);
    let touched = per_line(&g4(), Fidelity::Cycle, &format!("li r8,128; dcbt r8,r9; {work}"));
    assert!(causes(&touched)[&Cause::L2Miss] * 20 < causes(&plain)[&Cause::L2Miss]);
    assert_eq!(each(&touched, Event::L1dMisses), 0.0);
    assert_eq!(each(&touched, Event::BusReadBytes), 32.0);
}

#[test]
fn a_dcbt_just_before_its_load_is_too_late() {
    let rows = timeline(&g4(), "dcbf 0,r9", 0, "dcbt 0,r9; lwz r3,0(r9)");
    assert!(rows[0].completed < Some(10));
    assert!(rows[1].finished >= 158);
}

#[test]
fn dcbt_of_an_unmapped_address_does_nothing() {
    let recording = per_line(&g4(), Fidelity::Cycle, "dcbt 0,r10");
    assert_eq!(each(&recording, Event::BusReadBytes), 0.0);
}

#[test]
fn a_data_stream_fetches_ahead_until_it_is_stopped() {
    // 64 blocks of 32 bytes, 64 bytes apart, and then time for them to come.
    let start = "lis r8,0x0240; ori r8,r8,64; dst r9,r8,1";
    let misses = |then: &str| {
        let setup = format!("{start}; {then}; .rept 400; divw r3,r10,r10; .endr");
        let source = counted_loop(&setup, 0, "lwz r3,0(r9); addi r9,r9,64", 64);
        run(&g4(), Fidelity::Cycle, &source).totals[Event::L1dMisses]
    };
    assert_eq!(misses("dss 0"), 0);
    assert!(misses("dss 1") > 56);
    assert!(misses("dssall") > 56);
}

#[test]
fn dcbz_then_stores_then_dcbf_writes_a_line_without_reading_it() {
    let stores: String = (0..8).map(|word| format!("stw r3,{}(r9);", 4 * word)).collect();
    for fidelity in [Fidelity::Cache, Fidelity::Cycle] {
        let recording = per_line(&g4(), fidelity, &format!("dcbz 0,r9; {stores} dcbf 0,r9"));
        assert_eq!(each(&recording, Event::BusReadBytes), 0.0);
        assert_eq!(marked(&recording, Event::BusWriteBytes), 32 * LINES);
        assert_eq!(marked(&recording, Event::L1dMisses), 0);
    }
}

#[test]
fn dcbst_keeps_the_line_and_dcbf_does_not() {
    for (instruction, misses) in [("dcbst", 1.0), ("dcbf", 2.0)] {
        let body = format!("stw r3,0(r9); {instruction} 0,r9; {instruction} 0,r9; lwz r3,4(r9)");
        let recording = per_line(&g4(), Fidelity::Cache, &body);
        assert_eq!(each(&recording, Event::L1dMisses), misses, "{instruction}");
        assert_eq!(each(&recording, Event::BusWriteBytes), 32.0, "{instruction}");
    }
}

#[test]
fn a_partial_store_reads_its_line_but_queued_stores_that_fill_one_need_not() {
    let partial = per_line(&g4(), Fidelity::Cycle, "stvx v0,0,r9");
    assert_eq!(each(&partial, Event::BusReadBytes), 32.0);
    let whole = per_line(&g4(), Fidelity::Cycle, "stvx v0,0,r9; stvx v0,r10,r9");
    assert!(each(&whole, Event::BusReadBytes) < 1.0);
}

#[test]
fn every_modified_line_that_leaves_the_caches_is_written_once() {
    let lines = 131_072;
    let source = counted_loop("", 0, "stwu r3,32(r9)", lines);
    let written = run(&g4(), Fidelity::Cache, &source).totals[Event::BusWriteBytes];
    let (stored, caches) = (32 * lines, (512 + 32) * 1024);
    assert!((stored - caches..stored).contains(&written), "{written}");
}

#[test]
fn a_transient_stream_spares_the_rest_of_the_l1_cache() {
    let misses_after = |access: &str| {
        let sweep = |instruction: &str, base: &str, lines: u64| {
            format!(
                "li r0,{lines}; mtctr r0; {base}; 1: {instruction} v0,0,r8; addi r8,r8,32; bdnz 1b;"
            )
        };
        let hot = sweep("lvx", "mr r8,r9", 512);
        let stream = sweep(access, "addis r8,r9,1", 4096);
        let source = program(&format!("{hot} {stream} {SET_MARK}; {hot}"));
        marked(&run(&g4(), Fidelity::Cache, &source), Event::L1dMisses)
    };
    assert_eq!(["lvx", "stvx", "lvxl", "stvxl"].map(misses_after), [512, 512, 0, 0]);
}

#[test]
fn a_loop_larger_than_the_instruction_cache_misses_on_every_line() {
    let misses = |kilobytes: u64| {
        let body =
            format!("li r0,10; mtctr r0; 1: .rept 256*{kilobytes}; nop; .endr; bdz 2f; b 1b; 2:");
        run(&g4(), Fidelity::Cache, &program(&body)).totals[Event::L1iMisses]
    };
    assert!((512..520).contains(&misses(16)));
    assert!(misses(64) >= 10 * 2048);
}

#[test]
fn pages_beyond_the_tlbs_reach_cost_a_table_walk() {
    let stride = 4096 + 32;
    assert_eq!(chase(&g4(), 128, stride), 3.0);
    assert!(chase(&g4(), 256, stride) >= 3.0 + 9.0);
}

#[test]
fn a_pointer_chase_on_the_7455_also_sees_its_l3_cache() {
    // A TLB that reaches everything leaves the caches' own latencies.
    let machine = changed(Machine::built_in("7455").unwrap(), &[("tlb.entries", "8192")]);
    assert_eq!(chase(&machine, 128, 128), 3.0);
    let l2 = chase(&machine, 512, 128);
    assert!((9.0..9.5).contains(&l2), "{l2}");
    let l3 = chase(&machine, 8192, 128);
    assert!((31.0..36.0).contains(&l3), "{l3}");
    let memory = chase(&machine, 98_304, 128);
    assert!((memory / 116.0 - 1.0).abs() < 0.03, "{memory}");
}

#[test]
fn each_prefetch_is_useful_late_unused_or_redundant() {
    let outcome = |body: &str| {
        let recording = per_line(&g4(), Fidelity::Cycle, body);
        let found = recording.prefetches[0];
        let counts = [found.useful, found.late, found.unused, found.redundant];
        assert_eq!(counts.iter().sum::<u64>(), LINES);
        counts.map(|count| (count as f64 / LINES as f64).round() as u64)
    };
    let slow = ".rept 4; divw r3,r10,r10; .endr";
    assert_eq!(outcome(&format!("li r8,128; dcbt r8,r9; lwz r3,0(r9); {slow}")), [1, 0, 0, 0]);
    assert_eq!(outcome("dcbt 0,r9; lwz r3,0(r9)"), [0, 1, 0, 0]);
    assert_eq!(outcome("dcbt 0,r9"), [0, 0, 1, 0]);
    assert_eq!(outcome("lwz r3,0(r9); dcbt 0,r9"), [0, 0, 0, 1]);
}

#[test]
fn pages_get_their_place_in_the_l2_cache_from_the_order_of_first_use() {
    // Sixteen lines 64 KiB apart would share one set of eight, if addresses were not translated.
    let machine = changed(g4(), &[("l2.replacement", "lru"), ("l2.prefetch", "false")]);
    let misses = |setup: &str| {
        let body = "mr r8,r9; .rept 16; lwz r3,0(r8); addis r8,r8,1; .endr";
        let source = counted_loop(&format!("{setup}; {SET_MARK}"), 0, body, 100);
        marked(&run(&machine, Fidelity::Cache, &source), Event::L2Misses)
    };
    assert!(misses("nop") < 100);
    assert!(misses("mr r8,r9; .rept 256; lwz r3,64(r8); addi r8,r8,4096; .endr") > 800);
}

#[test]
fn icbi_makes_the_next_fetch_of_its_line_miss() {
    let misses = |instruction: &str| {
        let setup = "b 1f; .p2align 5; leaf: blr; .p2align 5; 1: lis r8,leaf@ha; addi r8,r8,leaf@l";
        let source = counted_loop(setup, 0, &format!("{instruction}; isync; bl leaf"), 100);
        run(&g4(), Fidelity::Cycle, &source).totals[Event::L1iMisses]
    };
    assert_eq!(misses("icbi 0,r8") - misses("nop"), 99);
}

#[test]
fn zeroing_lines_writes_no_faster_than_the_bus() {
    for name in ["7400", "7447a", "970"] {
        let machine = changed(Machine::built_in(name).unwrap(), &[("l2.size", "64KiB")]);
        let (dcbz, line) = (machine.zero_line_mnemonic().unwrap(), machine.line_bytes());
        let body = format!("{dcbz} 0,r9; addi r9,r9,{line}");
        let totals = run(&machine, Fidelity::Cycle, &counted_loop("", 0, &body, 16_384)).totals;
        let rate = (totals[Event::BusWriteBytes] * machine.megahertz()) as f64
            / totals[Event::Cycles] as f64;
        assert!((0.5..1.01).contains(&(rate / machine.bus_peak())), "{name}: {rate} MB/s");
    }
}
