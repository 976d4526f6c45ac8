//! Each rule about memory fires on a guest with its fault, and is quiet on a fixed, faster twin.

use serde_json::Value;

use crate::advice::{assert_advises, saving};
use crate::support::{Guest, Report, number};

/// Runs `body` so many times, with r3 at the start of a large buffer and r7 holding 1.
fn repeat(times: u32, body: &str, options: &str) -> Report {
    let report = Guest::new(&format!(
        "set r3,buffer; li r7,1; li r16,16; times {times}; .p2align 5
        1: {body}; bdnz 1b; exit; .bss; .p2align 12; buffer: .space 0x1000000"
    ))
    .run(options);
    assert_eq!(report.status, 0, "{}", report.text);
    let advice = report.json["advisories"].as_array().unwrap().iter();
    // The rules of the cache study name a cache. They offer a second remedy for the same misses.
    let is_about_memory =
        |it: &&Value| it["evidence"]["addresses"].is_array() && it["evidence"]["cache"].is_null();
    let claimed = advice.filter(is_about_memory).filter_map(|it| it["cycles"].as_u64());
    assert!(claimed.sum::<u64>() <= report.total("cycles"), "claimed twice: {}", report.text);
    report
}

/// Asserts that the rule claims about what the fix saves: at least half, and at most thrice.
#[track_caller]
fn assert_mended<'a>(rule: &str, faulty: &'a Report, fixed: &Report) -> &'a Value {
    let (advisory, saved) = (faulty.advisory(rule), saving(rule, faulty, fixed));
    let claimed = number(&advisory["cycles"]);
    assert!((saved / 2..=3 * saved).contains(&claimed), "{saved} saved: {}", faulty.text);
    advisory
}

/// A load whose address waits for about 100 cycles of work on the last.
const LOAD_AND_WORK: &str =
    "lwz r4,0(r3); .rept 4; divw r4,r4,r7; .endr; add r3,r3,r4; addi r3,r3,256";

#[test]
fn a_misaligned_access_is_found_where_it_costs_time() {
    let loads = |mnemonic: &str, offset: u32, cpu: &str| {
        let body = format!(".irp n,4,5,6,8; {mnemonic} \\n,{offset}(r3); .endr");
        repeat(2000, &body, cpu)
    };
    for (mnemonic, offset, cpu, phrase) in [
        ("lwz", 6, "--cpu g4", "100% crossed an 8-byte boundary"),
        ("lwz", 62, "--cpu g5", "a G5 flushes them"),
        ("lfd", 2, "--cpu g4", "trapped"),
    ] {
        let faulty = loads(mnemonic, offset, cpu);
        let advisory = assert_mended("misaligned-access", &faulty, &loads(mnemonic, 0, cpu));
        assert_eq!(advisory["evidence"]["misaligned"], 8000);
        assert_advises(advisory, phrase);
    }
    assert!(loads("lwz", 6, "--cpu g5").advisories("misaligned-access").is_empty());
}

#[test]
fn cached_data_on_too_many_pages_misses_the_tlb() {
    // 512 lines, which the L1 cache holds, are a page and a line apart, or else adjacent.
    let walk = |step: u32| {
        let body = format!("addi r5,r5,1; andi. r6,r5,511; mulli r6,r6,{step}; lwzx r4,r3,r6");
        repeat(50_000, &body, "")
    };
    let faulty = walk(4128);
    let advisory = assert_mended("tlb-miss", &faulty, &walk(32));
    assert!(number(&advisory["evidence"]["walks"]) > 49_000);
    assert_advises(advisory, "The TLB holds 128 pages, or 512 KiB");
    assert_advises(advisory, "stride of 4,128 bytes");
}

#[test]
fn a_late_prefetch_is_given_a_distance_that_works() {
    let ahead = |bytes| repeat(4000, &format!("li r6,{bytes}; dcbt r3,r6; {LOAD_AND_WORK}"), "");
    let faulty = ahead(0);
    assert_advises(assert_mended("late-prefetch", &faulty, &ahead(2 * 256)), "2 iterations ahead");
    assert!(faulty.advisories("l2-miss").is_empty(), "{}", faulty.text);
}

#[test]
fn a_late_prefetch_of_consecutive_lines_is_given_a_distance_in_bytes() {
    let ahead = |bytes| {
        let work = "lwz r4,0(r3); divw r4,r4,r7; add r3,r3,r4; addi r3,r3,4";
        repeat(40_000, &format!("li r6,{bytes}; dcbt r3,r6; {work}"), "")
    };
    let faulty = ahead(0);
    let distance = number(&faulty.advisory("late-prefetch")["evidence"]["distance"]);
    assert_mended("late-prefetch", &faulty, &ahead(distance));
}

#[test]
fn a_late_prefetch_on_a_full_bus_is_not_told_to_come_earlier() {
    let report = repeat(20_000, "li r6,128; dcbt r3,r6; lwzu r4,32(r3)", "--mode l2-miss");
    assert_advises(report.advisory("late-prefetch"), "an earlier prefetch would gain little");
}

#[test]
fn a_prefetch_of_the_wrong_data_or_of_cached_data_is_unused() {
    let work = |hint: &str| repeat(5000, &format!("{hint}; addi r3,r3,64; lwz r4,0(r1)"), "");
    let fixed = work("");
    let [wrong, cached] = ["dcbt 0,r3", ".rept 4; dcbt 0,r1; .endr"].map(work);
    assert_advises(assert_mended("unused-prefetch", &wrong, &fixed), "5,000 crossed the bus");
    assert_advises(assert_mended("unused-prefetch", &cached, &fixed), "already in the cache");
}

#[test]
fn a_g5s_own_prefetcher_is_allowed_for() {
    // Goes round a buffer of so many bits.
    let sum = |hint: &str, bits: u32| {
        let body = format!(
            "add r8,r3,r9; {hint}; lwz r4,0(r8); divw r4,r4,r7; divw r4,r4,r7
            add r9,r9,r4; addi r9,r9,128; clrlwi r9,r9,32-{bits}"
        );
        repeat(60_000, &body, "--cpu g5")
    };
    let touch = "li r6,384; dcbt r8,r6";
    let [plain, touched] = ["", touch].map(|hint| sum(hint, 20));
    assert_advises(plain.advisory("l2-miss"), "The hardware follows this stream");
    assert!(touched.total("cycles") < plain.total("cycles") / 10 * 9, "{}", touched.text);

    // The TLB covers 4 MiB.
    let [plain, touched] = ["", touch].map(|hint| sum(hint, 24));
    assert_advises(plain.advisory("l2-miss"), "where a `dcbt` is dropped");
    assert!(touched.total("cycles") > plain.total("cycles") / 10 * 9, "{}", touched.text);
}

/// Fills 2 MiB, 128 bytes at a time, after `claim`.
fn fill(claim: &str, options: &str) -> Report {
    let body = format!("{claim}; .rept 8; stvx v0,0,r3; addi r3,r3,16; .endr");
    repeat(16_384, &body, options)
}

#[test]
fn whole_lines_that_are_read_first_are_told_to_be_claimed() {
    let faulty = fill("", "--cpu g5");
    let advisory = assert_mended("write-allocate", &faulty, &fill("dcbzl 0,r3", "--cpu g5"));
    assert_advises(advisory, "Claim each 128-byte line with `dcbzl`");
    assert!(faulty.advisories("l2-miss").is_empty(), "{}", faulty.text);

    // Zeroing the line would destroy the half that these stores skip.
    let halves = repeat(50_000, "stw r7,0(r3); addi r3,r3,8", "--cpu g5");
    assert!(halves.advisories("write-allocate").is_empty(), "{}", halves.text);
}

#[test]
fn a_32_byte_dcbz_on_a_g5_is_told_to_be_dcbzl() {
    let mac = "--cpu g5 --set cpu.dcbz_bytes=32";
    let faulty = fill(".irp at,0,32,64,96; li r6,\\at; dcbz r3,r6; .endr", mac);
    let advisory = assert_mended("short-dcbz", &faulty, &fill("dcbzl 0,r3", mac));
    assert_advises(advisory, "clears 32 bytes of a 128-byte line");
    assert!(fill("dcbz 0,r3", "--cpu g5").advisories("short-dcbz").is_empty());
}

#[test]
fn dcba_traps_only_on_a_g5() {
    let faulty = fill("dcba 0,r3", "--cpu g5");
    let advisory = assert_mended("emulated-dcba", &faulty, &fill("dcbzl 0,r3", "--cpu g5"));
    assert_eq!(advisory["evidence"]["traps"], 16_384);
    assert!(fill("dcba 0,r3", "--cpu g4").advisories("emulated-dcba").is_empty());
}

#[test]
fn dst_serializes_only_on_a_g5() {
    let read = |hint: &str, cpu| repeat(2000, &format!("lis r6,0x0401; {hint}; lvx v0,0,r3"), cpu);
    assert_mended("serializing-dst", &read("dst r3,r6,0", "--cpu g5"), &read("", "--cpu g5"));
    assert!(read("dst r3,r6,0", "--cpu g4").advisories("serializing-dst").is_empty());
}

#[test]
fn transient_data_is_blamed_only_if_it_is_used_again() {
    // Each pass writes a new 64 KiB and reads 64 KiB, which are the same or the next.
    let passes = |store: &str, step: u32| {
        let body = format!(
            "mr r4,r3; li r8,2048
            2: {store} v0,0,r4; {store} v0,r16,r4; addi r4,r4,32; addic. r8,r8,-1; bne 2b
            addis r4,r3,{step}; li r8,4096
            2: lvx v1,0,r4; addi r4,r4,16; addic. r8,r8,-1; bne 2b; addis r3,r3,2"
        );
        repeat(20, &body, "")
    };
    let fixed = passes("stvx", 0);
    let faulty = passes("stvxl", 0);
    assert_advises(assert_mended("transient-reuse", &faulty, &fixed), "`stvxl v0,");
    assert!(passes("stvxl", 1).advisories("transient-reuse").is_empty());
}
