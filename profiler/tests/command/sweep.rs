//! `sweep`: each row is a run of its own, and pieces join into the whole.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::support::{Guest, Outcome, assert_says};

/// Reads standard input, and walks 4 KiB for each byte of it, four times. Then it appends the input
/// to `log`, and prints it.
const WALK: &str = "
    li r3,0; set r4,input; li r5,999; system 3; mr r20,r3; li r21,4
    1: slwi r0,r20,7; mtctr r0; set r4,field
    2: lwzu r5,32(r4); bdnz 2b
    addic. r21,r21,-1; bne 1b
    set r3,name; li r4,02101; li r5,0644; system 5
    set r4,input; mr r5,r20; system 4
    li r3,1; set r4,input; mr r5,r20; system 4
    exit
    .data; name: .asciz \"log\"; .bss; input: .space 1024; field: .space 0x80000";

const INPUT: &str = "twenty-four bytes of it\n";
const GRID: &str = "--cpu g4,g5 --vary l2.size=64KiB,256KiB,1MiB";

fn fed(guest: &Guest, words: &str, input: &str) -> Outcome {
    fs::write(guest.path("input"), input).unwrap();
    let input = File::open(guest.path("input")).unwrap();
    guest.command(words).stdin(input).output().unwrap().into()
}

fn parsed(guest: &Guest, name: &str) -> Value {
    serde_json::from_str(&guest.read(name)).unwrap()
}

#[test]
fn each_row_equals_a_run_of_its_own_and_the_guest_acts_once() {
    let guest = Guest::new(WALK);
    let shared = "--set l1d.ways=4 --skip 50 --env A=b";
    let sweep = fed(&guest, &format!("sweep {GRID} {shared} --json rows.json guest.s"), INPUT);
    assert_eq!((sweep.status, &sweep.stdout[..]), (0, INPUT.as_bytes()), "{}", sweep.stderr);
    assert_eq!(guest.read("log"), INPUT);
    let rows = parsed(&guest, "rows.json");
    assert_eq!(rows.as_array().unwrap().len(), 6);
    let grid =
        ["g4", "g5"].into_iter().flat_map(|cpu| ["64KiB", "256KiB", "1MiB"].map(|it| (cpu, it)));
    for (index, (cpu, size)) in grid.enumerate() {
        let run =
            format!("run -q --cpu {cpu} --set l2.size={size} {shared} --json run.json guest.s");
        fed(&guest, &run, INPUT);
        assert_eq!(rows[index]["settings"], json!({ "cpu": cpu, "l2.size": size }));
        assert_eq!(rows[index]["totals"], parsed(&guest, "run.json")["totals"]);
    }
}

#[test]
fn the_best_row_takes_least_time_or_has_least_of_a_chosen_count() {
    let guest = Guest::new(WALK);
    let best = |options: &str| {
        let table = fed(&guest, &format!("sweep {options} guest.s"), INPUT).stderr;
        Vec::from_iter(table.lines().filter(|line| line.ends_with("best")).map(String::from))
    };
    // Twice the clock is half the time for the same cycles.
    let [row] = &best("--vary clock.mhz=1000,2000")[..] else { panic!() };
    assert!(row.starts_with("  2000") && row.contains("-50.00%"), "{row}");
    // The walk covers 96 KiB.
    let [row] = &best("--vary l2.size=64KiB,256KiB --fidelity cache")[..] else { panic!() };
    assert!(row.starts_with("  256KiB"), "{row}");
    assert_eq!(best("--vary l2.size=64KiB,256KiB --by instructions"), [""; 0]);
}

#[test]
fn a_row_that_fails_says_why_and_the_others_stand() {
    // Only a 970 reads its input, and only a 970 has `ld`.
    let reads = "mfpvr r3; srwi r3,r3,16; cmplwi r3,0x8003; beq 1f
        li r3,0; subi r4,r1,8; li r5,1; system 3; 1: exit";
    for (source, status, failed, reason) in
        [(reads, 125, 1, "past byte 0 of standard input"), ("ld r3,0(r1); exit", 132, 0, "SIGILL")]
    {
        let guest = Guest::new(source);
        let sweep =
            fed(&guest, "sweep -q --supervisor --vary cpu=g4,g5 --json rows.json guest.s", "x");
        assert_eq!(sweep.status, status, "{}", sweep.stderr);
        assert_says(&sweep.stderr, reason);
        let rows = parsed(&guest, "rows.json");
        assert_says(rows[failed]["error"].as_str().unwrap(), reason);
        assert!(rows[1 - failed]["error"].is_null() && rows[1 - failed]["totals"].is_object());
    }
}

#[test]
fn a_bad_sweep_is_refused_before_the_guest_runs() {
    let guest = Guest::new(WALK);
    let many = Vec::from_iter((1..=65).map(|it| it.to_string())).join(",");
    for (options, status, phrase) in [
        ("", 2, "nothing varies"),
        ("--vary l2.size=1MiB,", 2, "only commas between"),
        ("--vary l2.size=1MiB,big", 2, "with l2.size=big: l2.size takes a size"),
        ("--vary l2.sise=1MiB", 2, "did you mean l2.size?"),
        ("--vary l2.ways=4 --vary L2.ways=8", 2, "varied twice"),
        ("--vary l2.ways=4 --set l2.ways=8", 2, "both --set and --vary"),
        ("--vary cpu=g4,g5 --cpu g4", 2, "use one"),
        ("--cpu g4,g6", 2, "no CPU called \"g6\""),
        ("--cpu g4 --cpu core2", 125, "cannot run"),
        (&format!("--vary l2.latency={many} --vary l1d.latency={many}"), 2, "4,225 combinations"),
        ("--cpu g4,g5 --shard 0/2 --json a", 2, "from 1 to N"),
        ("--cpu g4,g5 --shard 1/3 --json a", 2, "at most 2"),
        ("--cpu g4,g5 --fidelity cache --by cycles", 2, "does not count \"cycles\""),
        ("--cpu g4,g5 --csv guest.s", 2, "would overwrite"),
        ("--cpu g4,g5 --csv a --json ./a", 2, "the same file"),
    ] {
        let sweep = fed(&guest, &format!("sweep {options} guest.s"), INPUT);
        assert_says(&sweep.stderr, phrase);
        assert_eq!((sweep.status, guest.path("log").exists()), (status, false), "{options}");
    }
}

#[test]
fn csv_has_a_column_for_each_count_and_no_formula() {
    let guest = Guest::new("nop; exit");
    fs::write(guest.path("=1+1.toml"), "base = \"g4\"").unwrap();
    let words = "sweep --cpu =1+1.toml --vary l2.ways=4,8 --fidelity count --csv - guest.s";
    let csv = guest.porbeagle(words).stdout;
    let mut reader = csv::Reader::from_reader(&csv[..]);
    let rows: Vec<std::collections::BTreeMap<String, String>> =
        reader.deserialize().collect::<Result<_, _>>().unwrap();
    let cells = ["cpu", "l2.ways", "instructions", "cycles", "exit_status"].map(|it| &rows[1][it]);
    assert_eq!(cells, ["'=1+1", "8", "4", "", "0"]);
}

#[test]
fn pieces_join_into_the_same_bytes_and_a_wrong_one_is_named() {
    let guest = Guest::new(WALK);
    let whole = fed(&guest, &format!("sweep {GRID} -j 1 --json a.json --csv a.csv guest.s"), INPUT);
    let piece = |shard: &str, name: &str, options: &str, input| {
        fed(&guest, &format!("sweep {options} --shard {shard} --json {name} guest.s"), input);
    };
    for number in 1..=4 {
        piece(&format!("{number}/4"), &number.to_string(), GRID, INPUT);
    }
    let joined = guest.porbeagle("sweep --join 3 1 4 2 --json b.json --csv b.csv");
    assert_eq!(guest.read("a.json"), guest.read("b.json"));
    assert_eq!(guest.read("a.csv"), guest.read("b.csv"));
    assert_eq!(whole.stderr.trim(), String::from_utf8_lossy(&joined.stdout).trim());

    piece("4/4", "fed", GRID, "other input");
    piece("4/4", "set", &format!("{GRID} --set l1d.ways=4"), INPUT);
    piece("4/4", "skip", &format!("{GRID} --skip 9"), INPUT);
    fed(&guest, &format!("sweep {GRID} --shard 4/4 --json more guest.s out-4"), INPUT);
    piece("4/5", "fifth", GRID, INPUT);
    fs::write(guest.path("cut"), json!([parsed(&guest, "1")[0]]).to_string()).unwrap();
    for (files, phrase) in [
        ("1 2 4", "piece 3/4 is missing"),
        ("2 4", "pieces 1/4, 3/4 are missing"),
        ("1 2 3 4 ./2", "\"2\" and \"./2\" are both piece 2/4"),
        ("1 2 3 fed", "\"fed\" is not from the same sweep as \"1\": they differ in the input"),
        ("1 2 3 set", "their settings"),
        ("1 2 3 more", "the program's arguments"),
        ("1 2 3 skip", "the options"),
        ("1 2 3 fifth", "the number of pieces"),
        ("cut 2 3 4", "rows have been added, removed or moved"),
        ("1 a.json", "it is a whole sweep"),
        ("1 a.csv", "\"a.csv\" is not a piece"),
    ] {
        let outcome = guest.porbeagle(&format!("sweep --join {files} --json c.json"));
        assert_says(&outcome.stderr, phrase);
        assert_eq!((outcome.status, guest.path("c.json").exists()), (125, false));
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_the_first_run_and_writes_nothing() {
    let guest = Guest::new("li r3,1; mr r4,r1; li r5,1; system 4; 1: b 1b");
    let outcome =
        guest.interrupted("sweep --cpu g4,g5 --max-instructions 5G --json rows.json guest.s");
    assert_says(&outcome.stderr, "interrupted before any combination");
    assert_eq!((outcome.status, guest.path("rows.json").exists()), (130, false));
}
