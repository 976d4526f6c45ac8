//! Cache studies and their advice, in `--mode l2-miss`.

use std::process::Command;

use serde_json::Value;

use crate::support::{Guest, Report, assert_says, number};

const STUDY: &str = "--mode l2-miss";

/// Runs `body` with r3 at each of `count` places of `table` that are `stride` apart, `passes` times.
fn walk(passes: u64, count: u64, stride: u64, body: &str) -> Guest {
    Guest::new(&format!(
        "li r8,{passes}; 2: set r3,table; times {count}
        1: {body}; add r5,r5,r4; addi r3,r3,{stride}; bdnz 1b
        addic. r8,r8,-1; bne 2b; exit
        .bss; .p2align 12; table: .space 0x800000"
    ))
}

/// Each address depends on the load before, or a G5 would hide the misses.
fn column(stride: u64) -> Guest {
    walk(200, 64, stride, "lwz r4,0(r3); add r3,r3,r4")
}

/// The advisory that `faulty` draws, and its faster twin does not.
#[track_caller]
fn cured(rule: &str, cpu: &str, faulty: &Guest, fixed: &Guest) -> Value {
    let [faulty, fixed] = [faulty, fixed].map(|it| it.run(&format!("{STUDY} --cpu {cpu}")));
    let advisory = faulty.advisory(rule);
    for other in ["set-conflict", "line-use"] {
        assert!(fixed.advisories(other).is_empty(), "{}", fixed.text);
        assert!(other == rule || faulty.advisories(other).is_empty(), "{}", faulty.text);
    }
    let cycles = [&faulty, &fixed].map(|it| it.total("cycles"));
    let (saved, at_stake) = (cycles[0] - cycles[1], number(&advisory["cycles"]));
    assert!((at_stake / 2..2 * at_stake).contains(&saved), "{saved} saved of {at_stake}");
    advisory.clone()
}

#[test]
fn the_padding_that_is_advised_ends_the_conflicts_of_a_column() {
    for (cpu, line) in [("g4", 32), ("g5", 128)] {
        let advisory = cured("set-conflict", cpu, &column(4096), &column(4096 + line));
        assert_eq!(advisory["evidence"]["padding"], line);
        assert_eq!(advisory["evidence"]["data"][0], "table");
    }
}

#[test]
fn three_arrays_in_step_overflow_the_two_ways_of_a_g5() {
    let arrays = |gap: u64| {
        let apart = 16384 + gap;
        walk(
            20,
            1024,
            4,
            &format!("lwz r4,0(r3); lwz r6,{apart}(r3); addi r7,r3,{apart}; lwz r7,{apart}(r7)"),
        )
    };
    assert_eq!(cured("set-conflict", "g5", &arrays(0), &arrays(512))["evidence"]["padding"], 512);
}

#[test]
fn one_field_of_a_large_structure_wastes_its_lines() {
    let field = |size| walk(3, 20_000, size, "lwz r4,0(r3)");
    for (cpu, line) in [("g4", 32.0), ("g5", 128.0)] {
        let advisory = cured("line-use", cpu, &field(160), &field(4));
        assert_eq!(advisory["evidence"]["line_use"], 4.0 / line);
        assert_says(advisory["remedy"].as_str().unwrap(), "Split the 160-byte structure");
    }
    let report = field(160).run("--mode l2-miss --fidelity cache");
    assert_eq!(report.advisory("line-use")["cycles"], Value::Null);
    assert_says(report.advisory("l2-miss")["message"].as_str().unwrap(), "100% were in `table`");
}

#[track_caller]
fn assert_sums(report: &Report) {
    let study = &report.json["cache_study"];
    for cache in ["l1d", "l2"] {
        let whole = report.total(&format!("{cache}_misses"));
        let kinds =
            |row: &Value| ["cold", "capacity", "conflict"].map(|it| number(&row[cache][it]));
        for list in ["data", "functions", "instructions"] {
            let rows = study[list].as_array().unwrap();
            assert_eq!(rows.iter().flat_map(kinds).sum::<u64>(), whole, "{cache} {list}");
        }
        let sets = study["sets"][cache]["misses"].as_array().unwrap();
        assert_eq!(sets.iter().map(number).sum::<u64>(), whole);
    }
}

#[test]
fn a_study_sums_to_the_misses_and_changes_no_count_on_any_processor() {
    let (folder, window) = (Guest::new(""), "--skip 3M --warm-up 50k --max-instructions 3200k");
    for cpu in ["7400", "g4", "g5", "core2"] {
        for fidelity in ["cache", "cycle"] {
            let program = if cpu == "core2" { "l2-miss-i386.elf" } else { "l2-miss.elf" };
            let [plain, studied] = ["time", "l2-miss"].map(|mode| {
                let mut run = folder.command(&format!(
                    "run --json out.json {window} --cpu {cpu} --fidelity {fidelity} --mode {mode}"
                ));
                run.arg(format!("{}/demos/{program}", env!("CARGO_MANIFEST_DIR")));
                folder.report(run)
            });
            assert_eq!(plain.json["cache_study"], Value::Null);
            assert_eq!(
                [&plain.json["totals"], &plain.json["causes"]],
                [&studied.json["totals"], &studied.json["causes"]]
            );
            assert_sums(&studied);
        }
    }
}

#[test]
fn the_text_draws_the_crowded_set_and_the_curve() {
    let text = column(4096).run(STUDY).text;
    assert_says(&text, "misses █·······");
    assert_says(&text, "Set 0 has 100% of the misses, 128.0 times its share.");
    // 64 lines of 32 bytes fit in 2 KiB, where one access in 200 is a first use.
    assert_says(&text, "1 KiB 12.8k 100.00%");
    assert_says(&text, "2 KiB 64 0.50%");
}

#[test]
fn studies_are_merged_and_averaged_only_if_every_run_has_one() {
    let guest = column(4096);
    let whole = guest.run("--mode l2-miss -o whole");
    let part = guest.run("--mode l2-miss -o part --skip 1001");
    guest.run("-o plain");
    let merged = |words: &str| {
        assert_eq!(guest.porbeagle(&format!("merge -o all {words}")).status, 0);
        guest.report(guest.command("report all --mode l2-miss --format json -o out.json"))
    };
    let accesses = |report: &Report| number(&report.json["cache_study"]["accesses"]);
    let sum = merged("whole part");
    assert_sums(&sum);
    assert_eq!(accesses(&sum), accesses(&whole) + accesses(&part));
    assert_sums(&merged("--average whole part part"));
    assert_eq!(merged("whole plain").json["cache_study"], Value::Null);
    let text = guest.porbeagle("report plain --mode l2-miss").stdout;
    assert_says(&String::from_utf8(text).unwrap(), "`porbeagle run --mode l2-miss` records");
}

/// Each of lines 7 to 15 gets 64 KiB in its own way. The blocks are read after recording starts.
const ALLOCATIONS: &str = "#include <malloc.h>
    #include <stdlib.h>
    #include <sys/mman.h>
    char global[65536]; void *blocks[10];
    __attribute__((noipa)) void use() { for (int b = 0; b < 10; b++) for (int i = 0; i < 65536; i++) ((volatile char *)blocks[b])[i]; }
    int main() { blocks[0] = global; free(malloc(65536));
        blocks[1] = malloc(65536);
        blocks[2] = calloc(256, 256);
        blocks[3] = realloc(malloc(8), 65536);
        blocks[4] = aligned_alloc(64, 65536);
        blocks[5] = memalign(128, 65536);
        if (posix_memalign(&blocks[6], 64, 65536)) return 1;
        blocks[7] = mmap(0, 65536, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        blocks[8] = NEW;
        blocks[9] = valloc(65536);
        use(); }";

#[test]
#[ignore = "needs the cross compilers"]
fn heap_blocks_are_charged_to_the_line_that_allocated_them_on_every_abi() {
    for (compiler, new) in [
        ("powerpc-linux-gnu-g++", "new char[65536]"),
        ("powerpc64-linux-gnu-gcc", "reallocarray(0, 256, 256)"),
        ("i686-linux-gnu-gcc", "reallocarray(0, 256, 256)"),
        ("x86_64-linux-gnu-g++", "new char[65536]"),
    ] {
        let folder = Guest::new("");
        std::fs::write(folder.path("own.c"), ALLOCATIONS.replace("NEW", new)).unwrap();
        let mut build = Command::new(compiler);
        build.current_dir(folder.path("")).args(["-O1", "-g", "-static", "own.c"]);
        assert!(build.status().unwrap().success());
        let run = "run --mode l2-miss --start-at use --json out.json a.out";
        let report = folder.report(folder.command(run));
        assert_sums(&report);
        let study = &report.json["cache_study"];
        let read = |it: &&Value| number(&it["l1d"]["used_bytes"]).abs_diff(65536) < 1024;
        let large = study["data"].as_array().unwrap().iter().filter(read);
        let mut seen = Vec::from_iter(large.map(|it| (it["line"].as_u64(), it["symbol"].as_str())));
        seen.sort();
        let sites = (7..=15).map(|line| (Some(line), Some("main")));
        let expected = Vec::from_iter([(None, Some("global"))].into_iter().chain(sites));
        assert_eq!(seen, expected, "{compiler}: {}", report.text);
    }
}
