//! Each rule fires on a guest with its fault, and is quiet on that guest's fixed, faster twin.

use serde_json::Value;

use crate::support::{Guest, Report, assert_says, demo, number};

const BUFFER: &str = ".bss; .p2align 12; buffer: .space 0x200000";

#[track_caller]
pub fn assert_advises(advisory: &Value, phrase: &str) {
    assert_says(advisory["message"].as_str().unwrap(), phrase);
}

/// Asserts that `fixed` is faster and draws no advice of `rule`, and gives the cycles saved.
#[track_caller]
pub fn saving(rule: &str, faulty: &Report, fixed: &Report) -> u64 {
    assert!(fixed.advisories(rule).is_empty(), "{}", fixed.text);
    assert!(fixed.total("cycles") < faulty.total("cycles"), "{}{}", faulty.text, fixed.text);
    faulty.total("cycles") - fixed.total("cycles")
}

#[test]
fn marked_cycles_names_the_costliest_marked_function() {
    let report = Guest::new(
        "times 9000; bl spin; mark; times 1000; bl spin; bl slow; unmark; exit
        function spin; 1: mullw r4,r4,r4; bdnz 1b; blr
        function slow; times 3000; 1: mullw r4,r4,r4; bdnz 1b; blr",
    )
    .run("");
    let advisory = report.advisory("marked-cycles");
    assert_eq!(advisory["function"], "slow");
    assert_eq!(advisory["cycles"], report.total("marked_cycles"));
    assert!((advisory["evidence"]["share"].as_f64().unwrap() - 4.0 / 13.0).abs() < 0.02);
}

#[test]
fn an_unmarked_run_is_told_how_to_mark_only_in_marked_mode() {
    let guest = Guest::new("exit");
    assert!(guest.run("").advisories("marked-cycles").is_empty());
    let report = guest.run("--mode marked");
    assert_advises(report.advisory("marked-cycles"), "`mfmsr r0`, `ori r0,r0,4`, `mtmsr r0`");
    assert_says(&report.text, "The mark was never set");
}

/// Reads one word from each of 8,192 lines that are 256 bytes apart, with work in between.
fn strided_reads(prefetch: &str) -> Guest {
    Guest::new(&format!(
        "set r3,buffer; li r5,0; li r7,1; times 8192; .p2align 4
        1: {prefetch}
        lwz r4,0(r3)
        add r5,r5,r4; .rept 4; divw r5,r5,r7; .endr; add r3,r3,r5; addi r3,r3,256; bdnz 1b
        exit; {BUFFER}"
    ))
}

#[test]
fn a_strided_load_is_told_how_far_ahead_to_prefetch() {
    let faulty = strided_reads("").run("");
    let advisory = faulty.advisory("l2-miss");
    assert_eq!(advisory["line"], 4);
    assert_eq!(advisory["evidence"]["misses"], 8192);
    assert_advises(advisory, "`lwz r4,0(r3)`");
    assert_advises(advisory, "stride of 256 bytes");
    assert_advises(advisory, "`dcbt` (`__builtin_prefetch` in C) 512 bytes ahead");
    let fixed = strided_reads("li r6,512; dcbt r3,r6").run("");
    let (saved, at_stake) = (saving("l2-miss", &faulty, &fixed), number(&advisory["cycles"]));
    assert!(saved.abs_diff(at_stake) < at_stake / 5, "{saved} of {at_stake}");
}

#[test]
fn misses_are_ranked_without_cycles_at_cache_fidelity() {
    let report = strided_reads("").run("--fidelity cache --mode l2-miss");
    assert_eq!(report.advisory("l2-miss")["cycles"], Value::Null);
    assert_says(&report.text, "8192 256 lwz r4,0(r3) _start (guest.s:4)");
}

#[test]
fn a_long_stride_is_shown_exactly_and_reordering_comes_first() {
    let source = format!("set r3,buffer; times 120; 1: lwzu r4,16416(r3); bdnz 1b; exit; {BUFFER}");
    let report = Guest::new(&source).run("--mode l2-miss");
    assert_says(&report.text, "120 16416");
    assert_says(&report.text, "Fix: Reorder the loops");
}

/// Stores to these offsets in each of 60,000 lines.
fn fill(claim: &str, offsets: &str) -> Report {
    let source = format!(
        "set r3,buffer; times 60000; .p2align 5
        1: {claim}; .irp at,{offsets}; stw r0,\\at(r3); .endr
        addi r3,r3,32; bdnz 1b; exit; {BUFFER}"
    );
    Guest::new(&source).run("")
}

#[test]
fn stores_that_read_their_lines_first_are_told_to_claim_them() {
    let faulty = fill("", "0,4");
    assert_advises(faulty.advisory("l2-miss"), "claim each 32-byte line with `dcbz`");
    saving("l2-miss", &faulty, &fill("dcbz 0,r3", "0,4"));
}

#[test]
fn merged_stores_are_charged_with_the_full_queue_and_not_promised_a_gain_from_dcbz() {
    let [plain, claimed] = ["", "dcbz 0,r3"].map(|claim| fill(claim, "0,4,8,12,16,20,24,28"));
    let advisory = plain.advisory("l2-miss");
    assert_advises(advisory, "`dcbz` would gain little");
    assert!(claimed.total("cycles") > plain.total("cycles") / 10 * 9);
    let queued = number(&plain.json["causes"]["store_queue"]);
    assert!((queued / 10 * 9..=queued).contains(&number(&advisory["cycles"])));
}

#[test]
fn scattered_loads_are_told_to_change_the_layout() {
    let scatter = |bits: u32| {
        let source = format!(
            "set r3,buffer; li r4,0; times 200000
            1: mulli r4,r4,20077; addi r4,r4,12345; rlwinm r5,r4,5,{},26
            lwzx r6,r3,r5; add r4,r4,r6; bdnz 1b; exit; {BUFFER}",
            32 - bits
        );
        Guest::new(&source).run("")
    };
    let faulty = scatter(21);
    assert_eq!(faulty.advisory("l2-miss")["evidence"]["stride"], Value::Null);
    assert_advises(faulty.advisory("l2-miss"), "Change the layout");
    saving("l2-miss", &faulty, &scatter(11));
}

#[test]
fn the_loads_of_an_unrolled_loop_share_one_advisory() {
    let source = format!(
        "set r3,buffer; times 2000; 1: lwz r4,0(r3); lwz r5,128(r3); lwz r6,256(r3)
        addi r3,r3,384; bdnz 1b; exit; {BUFFER}"
    );
    assert_eq!(Guest::new(&source).run("").advisory("l2-miss")["evidence"]["misses"], 6000);
}

/// Runs `body`, which starts `offset` bytes into a cache line, until CTR has counted 20,000.
fn loop_at(offset: u32, body: &str) -> Report {
    let source = format!("times 20000; b 1f; .p2align 5; .space {offset}\n1: {body}; 9: exit");
    Guest::new(&source).run("")
}

const SHORT_BODY: &str = "addi r4,r4,1; addi r5,r5,1; bdnz 1b";

#[track_caller]
fn assert_alignment_costs_what_it_says(body: &str) -> Report {
    let faulty = loop_at(28, body);
    let saved = saving("loop-alignment", &faulty, &loop_at(32, body));
    let stated = number(&faulty.advisory("loop-alignment")["cycles"]);
    assert!(stated.abs_diff(saved) < saved / 20, "{stated} stated, {saved} saved");
    faulty
}

/// Freescale's AN2203 times such a loop at 3 cycles across a line boundary and 2 within a line.
#[test]
fn a_misaligned_loop_costs_what_the_advice_says() {
    let report = assert_alignment_costs_what_it_says(SHORT_BODY);
    let advisory = report.advisory("loop-alignment");
    assert_eq!(advisory["line"], 3);
    assert_eq!(number(&advisory["address"]) % 32, 28);
    assert_advises(advisory, "32-byte block: the loop's 12 bytes lie in 2, and would fit in 1.");
    let per_iteration = |field| advisory["evidence"][field].as_f64().unwrap();
    assert!((per_iteration("cycles_per_iteration") - 3.0).abs() < 0.05);
    assert!((per_iteration("aligned_cycles_per_iteration") - 2.0).abs() < 0.05);
    assert_advises(advisory, "`-falign-loops=16`");
    assert_advises(advisory, "`.p2align 4`");
}

#[test]
fn a_loop_with_two_back_branches_is_not_counted_twice() {
    // They take turns every 16 iterations, and then every 2,048.
    for period in [16, 2048] {
        let body = format!("addi r4,r4,1; andi. r5,r4,{period}; bdz 9f; beq 1b; b 1b");
        assert_alignment_costs_what_it_says(&body);
    }
}

#[test]
fn misalignment_that_costs_nothing_is_not_mentioned() {
    for (offset, body) in [(4, SHORT_BODY), (28, "divw r4,r4,r5; addi r5,r5,1; bdnz 1b")] {
        let report = loop_at(offset, body);
        assert!(report.advisories("loop-alignment").is_empty(), "{}", report.text);
    }
}

#[test]
fn a_loop_that_is_entered_as_often_as_it_repeats_is_not_worth_padding() {
    let nest = |trips| {
        let source = format!(
            "li r9,5000; li r8,{trips}; .p2align 5; 2: mtctr r8; .rept 6; nop; .endr
            1: {SHORT_BODY}; addic. r9,r9,-1; bne 2b; exit"
        );
        Guest::new(&source).run("").advisories("loop-alignment").len()
    };
    assert_eq!([nest(2), nest(50)], [0, 1]);
}

#[test]
fn marked_mode_leaves_out_advice_on_unmarked_code() {
    let guest = Guest::new(&format!(
        "mark; unmark; times 20000; .p2align 5; .rept 7; nop; .endr; 1: {SHORT_BODY}
        set r3,buffer; times 1000; 1: lwzu r4,256(r3); bdnz 1b; exit; {BUFFER}"
    ));
    let count = |options| guest.run(options).json["advisories"].as_array().unwrap().len();
    assert_eq!([count(""), count("--mode marked")], [3, 1]);
}

#[test]
fn each_demo_shows_its_own_advice_ranked_by_cycles() {
    for (name, expected) in [
        ("", &["dependency-chain", "l2-miss", "loop-alignment", "marked-cycles"][..]),
        ("marked", &["divide", "marked-cycles", "serializing"]),
        ("l2-miss", &["l2-miss", "tlb-miss"]),
        ("loop-alignment", &["loop-alignment"]),
    ] {
        let report = demo(name);
        assert_eq!(report.status, 0, "{}", report.text);
        let advice = report.json["advisories"].as_array().unwrap();
        assert!(advice.iter().rev().is_sorted_by_key(|advisory| number(&advisory["cycles"])));
        let rules = advice.iter().map(|advisory| advisory["rule"].as_str().unwrap());
        assert_eq!(Vec::from_iter(std::collections::BTreeSet::from_iter(rules)), expected);
    }
}
