//! Bus traffic and prefetches, mostly of a 4 MiB copy that is written in several ways.

use serde_json::Value;

use crate::support::{Guest, Report, assert_says, number};

const SIZE: u64 = 4 << 20;

const BYTES: &str = ".irp at,0,8,16,24; .irp byte,0,1,2,3,4,5,6,7
    lbz r7,\\at+\\byte(r4); stb r7,\\at+\\byte(r5); .endr; .endr";
const VECTORS: &str = "lvx v0,0,r4; lvx v1,r16,r4; stvx v0,0,r5; stvx v1,r16,r5";

/// Copies 32 bytes at a time with `step`, and exits with 0 only if every word arrived. r17 is four
/// G4 lines. The buffers are staggered, so that they do not evict each other from the L2 cache.
fn copier(step: &str) -> Guest {
    Guest::new(&format!(
        "bl fill; bl copy; bl compare; exit
        function fill; set r4,from-4; times {SIZE}/4; 1: stwu r4,4(r4); bdnz 1b; blr
        function copy; set r4,from; set r5,to; li r16,16; li r17,128; times {SIZE}/32
        1: {step}; addi r4,r4,32; addi r5,r5,32; bdnz 1b; blr
        function compare; set r4,from-4; set r5,to-4; times {SIZE}/4
        1: lwzu r7,4(r5); cmpw r7,r4; addi r4,r4,4; bdnzt eq,1b; beqlr; exit 1
        .bss; .balign 4096; from: .space {SIZE}+2048; to: .space {SIZE}"
    ))
}

fn copy(step: &str, options: &str) -> Report {
    let report = copier(step).run(&format!("--mode bandwidth {options}"));
    assert_eq!(report.status, 0, "{}", report.text);
    report
}

fn copying(report: &Report, count: &str) -> u64 {
    number(&report.function("copy")["self"][count])
}

/// Within the 512 KiB that the L2 cache can hold over from `fill`.
#[track_caller]
fn assert_reads(report: &Report, expected: u64) {
    let read = copying(report, "bus_read_bytes");
    assert!(read.abs_diff(expected) <= 512 << 10, "{read} bytes\n{}", report.text);
}

#[test]
fn dcbz_saves_reading_the_target() {
    assert_reads(&copy(BYTES, ""), 2 * SIZE);
    assert_reads(&copy(&format!("dcbz 0,r5; {BYTES}"), ""), SIZE);
    assert_reads(&copy(&format!("dcbt r17,r4; dcbz 0,r5; {VECTORS}"), ""), SIZE);
}

#[test]
fn dcbt_lowers_load_stalls_but_not_the_bytes_read() {
    let [plain, touched] =
        ["nop", "dcbt r17,r4"].map(|first| copy(&format!("{first}; dcbz 0,r5; {VECTORS}"), ""));
    let stall = |report: &Report| number(&report.json["causes"]["l2_miss"]);
    assert!(stall(&touched) < stall(&plain), "{}{}", plain.text, touched.text);
    assert!(copying(&touched, "cycles") < copying(&plain, "cycles"));
    assert_reads(&touched, copying(&plain, "bus_read_bytes"));
    assert!(!plain.text.contains("Prefetches") && touched.text.contains("Prefetches"));
}

#[test]
fn the_intervals_sum_to_the_run_and_a_copy_stays_under_the_peak() {
    // 8 bytes in 10 cycles at 1667 MHz, and 16 bytes in 9 cycles at 2 GHz.
    for (cpu, peak, duplex) in [("g4", 1333.6, false), ("g5", 3555.6, true)] {
        let report = copy(VECTORS, &format!("--cpu {cpu}"));
        let bus = &report.json["bandwidth"];
        let real = |value: &Value| value.as_f64().unwrap();
        assert!((real(&bus["peak_mb_per_second"]) - peak).abs() < 0.1, "{}", report.text);
        assert_eq!(bus["duplex"], duplex);
        for count in ["instructions", "cycles", "bus_read_bytes", "bus_write_bytes"] {
            let intervals = bus["intervals"].as_array().unwrap().iter();
            assert_eq!(intervals.map(|it| number(&it[count])).sum::<u64>(), report.total(count));
        }
        let seconds = copying(&report, "cycles") as f64 / real(&report.json["clock_mhz"]) / 1e6;
        let [read, write] = ["bus_read_bytes", "bus_write_bytes"]
            .map(|count| copying(&report, count) as f64 / 1e6 / seconds);
        let share = if duplex { read.max(write) } else { read + write } / peak;
        let rates = &report.function("copy")["rates"];
        assert!((real(&rates["read_mb_per_second"]) - read).abs() < 0.01);
        assert!((real(&rates["share_of_peak"]) - share).abs() < 0.001 && share <= 1.0);
        assert_eq!(report.functions()[0]["name"], "copy");
        assert_says(&report.text, "Functions by bus traffic");
    }
}

#[test]
fn the_chart_shows_when_the_bus_was_used() {
    // Equally many instructions without and with a miss.
    let guest = Guest::new(
        "set r4,data; times 50000; 1: lwzu r7,0(r4); bdnz 1b; times 50000; 1: lwzu r7,32(r4); bdnz 1b
        exit; .bss; data: .space 2<<20",
    );
    let report = guest.run("--mode bandwidth --fidelity cache");
    let rows = report.text.split("Bus traffic over instructions").nth(1).unwrap().lines().skip(2);
    let busy = Vec::from_iter(rows.take(10).map(|row| row.contains('█')));
    assert_eq!(busy, [[false; 5], [true; 5]].concat(), "{}", report.text);
    assert!(!report.text.contains("MB/s") && report.json["bandwidth"]["rates"].is_null());

    let refused = guest.porbeagle("run --mode bandwidth --fidelity count guest.s");
    assert_eq!(refused.status, 2);
    assert_says(&refused.stderr, "--mode bandwidth needs the caches");
}

#[test]
fn each_fate_of_a_prefetch_is_told_apart() {
    // Each turn of the loop has 64-byte blocks of its own, and the divides outlast a read of memory.
    // Only a G5 drops a touch of a page that it has not seen.
    let guest = Guest::new(
        "set r4,data
        li r14,64; li r15,128; set r16,1<<20; li r9,1; times 120
        1: dcbt 0,r4; .rept 60; divw r9,r9,r9; .endr; mullw r8,r9,r4; lwz r7,0(r8)
        dcbt r14,r8; lwz r7,64(r8)
        dcbt r15,r8
        dcbt 0,r8
        dcbt r16,r8
        addi r4,r4,192; bdnz 1b; exit
        .bss; .balign 4096; data: .space 2<<20",
    );
    let report = guest.run("");
    let prefetches = report.json["prefetches"].as_array().unwrap();
    assert_eq!(prefetches.len(), 5);
    for (line, fate) in (4..).zip(["useful", "late", "unused", "redundant"]) {
        let prefetch = prefetches.iter().find(|it| it["line"] == line).unwrap();
        assert!(number(&prefetch[fate]) >= 115, "{fate}: {}", report.text);
    }
    let g5 = guest.run("--cpu g5");
    let far = g5.json["prefetches"].as_array().unwrap().iter().find(|it| it["line"] == 8);
    assert_eq!(far.unwrap()["dropped"], 120);
    assert_says(&report.text, "useful late unused redundant dropped instruction");
    assert!(guest.run("--fidelity cache").json["prefetches"][0]["late"].is_null());
    assert!(guest.run("--fidelity count").json["prefetches"].is_null());
}
