//! `porbeagle pipeline`. The G4's cycles are those of the worked examples in AN2203 and in the
//! MPC7400 User's Manual.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Guest, assert_says, number};

const SUM: &str = "1: lwzu r10,4(r9); add r11,r11,r10; bdnz 1b";

const PACKETS_I386: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/demos/packets-i386.elf");

/// A folder that holds `source` as `snippet.s`.
fn snippet(source: &str) -> Guest {
    let folder = Guest::new("");
    std::fs::write(folder.path("snippet.s"), source).unwrap();
    folder
}

#[track_caller]
fn output(folder: &Guest, words: &str) -> String {
    let outcome = folder.porbeagle(&format!("pipeline {words}"));
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    String::from_utf8(outcome.stdout).unwrap()
}

#[track_caller]
fn data(folder: &Guest, words: &str) -> Value {
    serde_json::from_str(&output(folder, &format!("--format json {words}"))).unwrap()
}

#[track_caller]
fn view(options: &str, source: &str) -> Value {
    data(&snippet(source), &format!("{options} snippet.s"))
}

fn rows(view: &Value) -> &[Value] {
    view["rows"].as_array().unwrap()
}

/// One stage of each row, counted from the first dispatch.
fn column(view: &Value, stage: &str) -> Vec<u64> {
    let origin = number(&rows(view)[0]["dispatched"]);
    rows(view).iter().map(|row| number(&row[stage]) - origin).collect()
}

fn verdict(view: &Value) -> (f64, &str) {
    (view["cycles_per_iteration"].as_f64().unwrap(), view["bottleneck"]["kind"].as_str().unwrap())
}

/// AN2203, tables 3-1 and 3-2.
#[test]
fn a_bare_loop_keeps_its_alignment_and_is_limited_by_fetch() {
    assert_eq!(verdict(&view("", SUM)), (2.0, "front_end"));
    assert_eq!(verdict(&view("", &format!(".rept 6; nop; .endr; {SUM}"))), (3.0, "front_end"));
}

/// A G5 fetches one block and loses two cycles at the branch. In one group, the load flushes.
#[test]
fn a_load_that_waits_for_a_store_limits_a_g5_loop_only_if_it_flushes() {
    let convert = |gap| {
        let body = format!("fctiwz f2,f1; stfd f2,0(r5); {gap} lwz r4,4(r5); add r3,r3,r4");
        view("--cpu g5", &format!("1: {body}; bdnz 1b"))
    };
    assert_eq!(verdict(&convert("nop; nop;")), (3.0, "front_end"));
    assert_eq!(convert("")["bottleneck"]["cause"], "load_hit_store");
}

/// AN2203, table 3-16: a latency of five, and a bubble after every fourth.
#[test]
fn the_7450s_fpu_starts_four_adds_in_five_cycles() {
    let adds = String::from_iter((0..9).map(|it| format!("fadd f{},f20,f{}\n", 10 + it, 21 + it)));
    assert_eq!(column(&view("--iterations 1", &adds), "started"), [2, 3, 4, 5, 7, 8, 9, 10, 12]);
    let independent = view("", "fadd f1,f2,f3");
    assert_eq!(verdict(&independent), (1.25, "unit"));
    assert_eq!(independent["bottleneck"]["unit"], "FPU");
    assert_eq!(verdict(&view("", "fadd f1,f1,f3")), (5.0, "chain"));
}

/// MPC7400 User's Manual, figure 6-7.
#[test]
fn three_loads_are_drawn_as_the_7400s_manual_draws_them() {
    let folder = snippet("lwz r4,0(r3); lwz r5,4(r3); lwz r6,8(r3)");
    let text = output(&folder, "--cpu 7400 --iterations 1 snippet.s");
    let starts = ["r4", "r5", "r6"].map(|register| {
        let line =
            text.lines().find(|it| it.contains(&format!(" lwz {register}")) && it.contains("DEEC"));
        line.and_then(|it| it.find("DEEC")).unwrap_or_else(|| panic!("{text}"))
    });
    assert_eq!(starts.map(|it| it - starts[0]), [0, 1, 2]);
}

#[test]
fn a_chain_is_named_by_its_registers_and_instructions() {
    // A load takes three cycles on a 7450 and an add one. The multiply leads nowhere.
    let view = view("", "lwz r4,0(r3); mullw r7,r4,r4; addi r3,r4,0");
    assert_eq!((verdict(&view), &view["chain"]["cycles"]), ((4.0, "chain"), &json!(4.0)));
    let links = view["chain"]["links"].as_array().unwrap().iter();
    let links = BTreeMap::from_iter(
        links.map(|it| (it["register"].as_str().unwrap(), number(&it["latency"]))),
    );
    assert_eq!(links, BTreeMap::from([("r3", 1), ("r4", 3)]));
}

#[test]
fn dispatch_and_a_load_after_a_store_are_told_apart() {
    // The 7400 dispatches two instructions a cycle, and these need four different units.
    let mixed = "add r3,r4,r5; lwz r6,0(r7); vor v1,v2,v3; vperm v4,v2,v3,v5";
    assert_eq!(verdict(&view("--cpu 7400", mixed)), (2.0, "dispatch"));
    let reload = view("--cpu g5", "stfd f1,0(r3); lwz r4,4(r3)");
    assert_eq!(reload["bottleneck"]["cause"], "load_hit_store");
    assert_eq!(reload["bottleneck"]["instruction"], 1);
}

#[test]
fn a_g5_group_has_four_slots_of_which_a_cracked_instruction_takes_two() {
    let view = view("--cpu g5 --iterations 1", "li r4,0; li r5,0; li r6,0; lwzu r7,4(r3); li r8,0");
    let begins = Vec::from_iter(rows(&view).iter().map(|row| row["begins_group"] == true));
    assert_eq!(begins, [true, false, false, true, false]);
}

#[test]
fn a_loop_with_no_set_up_goes_round_whatever_ends_it() {
    let keeps_its_branch = [
        "1: lvx v0,r5,r3; stvx v0,r5,r4; addi r5,r5,16; cmpw r5,r6; blt 1b",
        "1: lwzu r5,4(r3); cmplw r4,r3; bne 1b; blr",
        "1: addic. r7,r7,-1; lwzu r10,4(r9); bne 1b",
        "1: slwi r6,r5,2; add r6,r6,r3; stw r0,0(r6); addi r5,r5,1; cmpwi r5,5000; blt 1b",
        "srwi r5,r5,0; mtctr r5; 1: stwu r4,4(r3); bdnz 1b; blr",
    ];
    for source in keeps_its_branch {
        let view = view("--iterations 40", source);
        assert_eq!(view["subject"]["iterations"], 40, "{source}");
        assert!(!view["notes"].to_string().contains("stands in"), "{source}");
    }
    let scan = view("--iterations 40", "1: lbzu r4,1(r3); cmpwi r4,0; bne 1b");
    assert_eq!(scan["subject"]["iterations"], 40);
    assert_says(&scan["notes"].to_string(), "`bdnz` stands in");
}

/// It prints a dot, divides, misses the caches and calls a leaf.
const WORK: &str = "
    bl work; bl work; bl work; exit
    function work
    mflr r31; li r3,1; set r4,dot; li r5,1; system 4
    set r9,table; times 20
    1: lwzu r5,256(r9); divw r6,r9,r9; stw r6,4(r9); bl leaf; bdnz 1b
    mtlr r31; blr
    function leaf
    lswi r10,r1,12; stmw r28,-16(r1); mullw r8,r10,r10; blr
    .data; dot: .ascii \".\"; .p2align 8; table: .space 8192";

#[test]
fn the_rows_of_a_function_have_the_cycles_of_its_profile_and_it_runs_once() {
    let guest = Guest::new(WORK);
    for cpu in ["7400", "7447a", "970"] {
        let (mut cycles, mut instructions) = (0, 0);
        for call in 1..=3 {
            let options =
                format!("--cpu {cpu} --function work --call {call} --start 0 --length 999");
            assert_eq!(
                output(&guest, &format!("{options} --format json -o view.json guest.s")),
                "..."
            );
            let view: Value = serde_json::from_str(&guest.read("view.json")).unwrap();
            assert_eq!(view["subject"]["call"], call);
            cycles += rows(&view).iter().map(|row| number(&row["cycles"])).sum::<u64>();
            instructions += rows(&view).len() as u64;
        }
        let profile = guest.run(&format!("--cpu {cpu}"));
        let total = |event| number(&profile.function("work")["total"][event]);
        assert_eq!((total("cycles"), total("instructions")), (cycles, instructions), "{cpu}");
    }
}

#[test]
fn the_core_2s_rows_have_the_cycles_of_its_profile() {
    let (folder, limit) = (Guest::new(""), "--max-instructions 3000");
    let run = format!("run --json out.json {limit} {PACKETS_I386}");
    let profile = folder.report(folder.command(&run));
    let words =
        format!("--function _start --start 0 --length 9999 --format json {limit} {PACKETS_I386}");
    let outcome = folder.porbeagle(&format!("pipeline {words}"));
    let view: Value = serde_json::from_slice(&outcome.stdout).unwrap();
    assert_eq!((outcome.status, rows(&view).len()), (124, 3000));
    assert_eq!(view["measured"]["cycles"], profile.total("cycles"));
}

#[test]
fn divides_that_queue_hold_the_divider_for_no_longer_than_the_loop_takes() {
    // mov $7,%edi; mov $2000,%ecx; 1: mov %ecx,%eax; cltd; idiv %edi; dec %ecx; jne 1b
    let source = "export main; .byte 0xbf; dword 7; .byte 0xb9; dword 2000
                  .byte 0x89,0xc8, 0x99, 0xf7,0xff, 0xff,0xc9, 0x75,0xf7; result 0; ret";
    let folder = crate::macho::writer::Image::program(porbeagle::Arch::I386, source).in_folder();
    let view = data(&folder, "--function main program");
    let limits = view["pressure"].as_array().unwrap().iter().filter_map(|it| it["cycles"].as_f64());
    let (cycles, limit) = (verdict(&view).0, limits.fold(0.0, f64::max));
    assert!((0.9 * cycles..=cycles + 0.1).contains(&limit), "{limit} of {cycles}");
}

#[test]
fn a_program_that_fails_is_said_to() {
    let outcome = Guest::new("times 9; bdnz .; exit 3").porbeagle("pipeline guest.s");
    assert_eq!(outcome.status, 3);
    assert_says(&String::from_utf8(outcome.stdout).unwrap(), "The program exited with status 3.");
}

#[test]
fn the_hottest_loop_is_found_however_late_it_runs() {
    let guest = Guest::new(
        "times 200000; 1: addi r3,r3,1; bdnz 1b
         times 100000; 2: fdiv f1,f2,f3; bdnz 2b
         exit",
    );
    let view = data(&guest, "guest.s");
    // AN2203 gives `fdiv` 35 cycles.
    assert_eq!(verdict(&view), (35.0, "unit"));
    let first = data(&guest, "--loop 0x1000000c guest.s");
    assert_eq!(first["instructions"][0]["text"], "addi r3,r3,1");
}

#[test]
fn the_chart_fits_any_width_and_compresses_long_stalls() {
    let guest = Guest::new(WORK);
    for (cpu, width) in [("g4", 50), ("g5", 50), ("g5", 80), ("7400", 80), ("g5", 140)] {
        let text = output(
            &guest,
            &format!("--cpu {cpu} --width {width} --function work --call 1 --start 0 guest.s"),
        );
        assert!(text.lines().all(|it| it.chars().count() <= width), "{text}");
        assert_says(&text, "~ several cycles with no change");
        assert_says(&text, "T traps");
    }
}

#[test]
fn a_kanata_log_follows_the_rules_of_its_format_and_has_the_same_stages() {
    let guest = Guest::new(WORK);
    for cpu in ["7400", "g4", "g5"] {
        let options = format!("--cpu {cpu} --function work --call 2 --start 0 --length 40");
        output(&guest, &format!("{options} --format konata -o log guest.s"));
        output(&guest, &format!("{options} --format json -o json guest.s"));
        let (log, view): (_, Value) =
            (guest.read("log"), serde_json::from_str(&guest.read("json")).unwrap());
        assert!(log.starts_with("Kanata\t0004\nC=\t"));
        // Of each instruction: its stage, its first execute cycle, and whether it has retired.
        let (mut now, mut states) = (0, Vec::<(Option<&str>, Option<u64>, bool)>::new());
        for line in log.lines().skip(1) {
            let fields = Vec::from_iter(line.split('\t'));
            let id: usize = fields[1].parse().unwrap();
            match fields[..] {
                ["C=" | "C", _] => now += id as u64,
                ["I", _, _, "0"] if id == states.len() => states.push((None, None, false)),
                _ if states[id].2 => panic!("{line} comes after R"),
                ["L", _, "0" | "1", _] => {}
                ["W", _, producer, "0"] => assert!(producer.parse::<usize>().unwrap() < id),
                ["S", _, "0", stage] => {
                    assert_eq!(states[id].0.replace(stage), None);
                    states[id].1 = states[id].1.or(stage.starts_with('X').then_some(now));
                }
                ["E", _, "0", stage] => assert_eq!(states[id].0.take(), Some(stage)),
                ["R", _, _, "0"] => states[id].2 = true,
                _ => panic!("{line}"),
            }
        }
        let expected = rows(&view).iter().map(|row| (None, row["started"].as_u64(), true));
        assert_eq!(states, Vec::from_iter(expected), "{cpu}");
    }
}

#[test]
fn what_cannot_be_shown_is_refused_with_its_fix() {
    let cases = [
        ("nop\nlwz r3,0(0)", "snippet.s", 125, "snippet.s:2: the snippet cannot run"),
        ("nop\nfrob r3", "snippet.s", 125, "snippet.s:2:"),
        ("nop", "--iterations 1M snippet.s", 2, "--iterations can be at most"),
        ("nop", "--start 500 snippet.s", 2, "there are only 100 instructions"),
        ("nop", "--loop 0x10 snippet.s", 2, "no loop around 0x10"),
        ("nop", "snippet.s --cpu g5", 2, "put the options before its name"),
        ("nop", "--skip 5 snippet.s", 2, "--skip is for whole programs"),
        ("_start: nop", "--iterations 5 snippet.s", 2, "--iterations is for snippets"),
        ("_start: nop", "--function _start --call 2 snippet.s", 125, "there was no call 2"),
        ("", PACKETS_I386, 2, "name the function to show with --function"),
    ];
    for (source, words, status, message) in cases {
        let outcome = snippet(source).porbeagle(&format!("pipeline {words}"));
        assert_says(&outcome.stderr, message);
        assert_eq!((outcome.status, outcome.stdout.len()), (status, 0), "{words}");
    }
}
