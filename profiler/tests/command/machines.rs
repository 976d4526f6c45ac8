//! Every built-in machine through the command.

use crate::support::{Guest, assert_says, demo};

const NAMES: [&str; 5] = ["7400", "7410", "7455", "7447a", "970"];

#[test]
fn each_machine_is_listed_described_and_can_be_changed_either_way() {
    let guest = Guest::new("times 1000; 1: bdnz 1b; exit");
    let printed = |words: &str| String::from_utf8(guest.porbeagle(words).stdout).unwrap();
    let listed = printed("cpus");
    for name in NAMES {
        assert!(listed.lines().any(|line| line.starts_with(name)), "{listed}");
        assert_says(&printed(&format!("cpus {name}")), "memory.latency =");
        let file = format!("base = \"{name}\"\n[memory]\nlatency = 900\n");
        std::fs::write(guest.path("slow.toml"), file).unwrap();
        let [plain, set, from_file] =
            [name, &format!("{name} --set memory.latency=900"), "slow.toml"]
                .map(|cpu| guest.run(&format!("--cpu {cpu}")).total("cycles"));
        assert!(set > plain && set == from_file, "{name}: {plain}, {set}, {from_file}");
    }
}

#[test]
fn advice_on_a_g5_has_its_line_and_its_instruction() {
    let report = demo("l2-miss --cpu g5");
    assert_eq!((report.status, &report.json["cpu"]), (0, &"970".into()));
    let guest = Guest::new(
        "set r3,data; times 20000; 1: stwu r3,128(r3); bdnz 1b; exit; .bss; data: .space 4<<20",
    );
    assert_says(&guest.run("--cpu g5").text, "claim each 128-byte line with `dcbzl`");
}

#[test]
fn a_64_bit_program_gets_a_g5_and_its_source_lines() {
    let source = include_str!("../../../testdata/calls64.c");
    let line = 1 + source.lines().position(|line| line.contains("twice(uint64_t")).unwrap();
    let folder = Guest::new("");
    std::fs::write(folder.path("calls"), include_bytes!("../../../testdata/calls64-elfv1.elf"))
        .unwrap();
    let report = folder.report(folder.command("run --json out.json calls"));
    assert_eq!((report.status, &report.json["cpu"]), (42, &"970".into()));
    let twice = report.function("twice");
    assert_eq!((&twice["line"], &twice["calls"]), (&line.into(), &1.into()));

    let refused = folder.porbeagle("run --cpu g4 calls");
    assert_eq!((refused.status, refused.stderr.lines().count()), (125, 1));
    assert_says(&refused.stderr, "--cpu g5");
}
