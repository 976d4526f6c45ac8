//! How the text report and the listings look.

use crate::support::{CRASH, Guest, assert_says, demo};

/// A counted run has no timing, so that a better model does not change the snapshot.
#[test]
fn the_layout_of_a_counted_run() {
    insta::assert_snapshot!(demo("marked --fidelity count --top 3").text);
}

#[test]
fn text_that_goes_to_no_terminal_fits_80_columns() {
    let name = "very_long_name_".repeat(20);
    let guest = Guest::new(&format!("mark; bl {name}; function {name}; lwz r3,0(0)"));
    let texts = [
        demo("").text,
        demo("--mode marked --fidelity cache").text,
        demo("l2-miss --mode l2-miss").text,
        guest.run("").text,
        String::from_utf8(guest.command("run").arg(CRASH).output().unwrap().stderr).unwrap(),
        String::from_utf8(guest.porbeagle("cpus g4").stdout).unwrap(),
    ];
    for line in texts.iter().flat_map(|text| text.lines()) {
        assert!(line.chars().count() <= 80 && !line.ends_with(' '), "{line:?}");
    }
}

#[test]
fn colour_is_off_unless_it_is_asked_for_and_no_color_wins() {
    let guest = Guest::new("exit");
    let is_coloured = |names: &[&str]| {
        let mut command = guest.command("run guest.s");
        command.envs(names.iter().map(|name| (name, "1"))).output().unwrap().stderr.contains(&0x1b)
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_name_cannot_put_control_codes_on_the_terminal() {
    let folder = Guest::new("");
    let mut elf = std::fs::read(CRASH).unwrap();
    while let Some(at) = elf.windows(5).position(|text| text == b"main\0" || text == b"crash") {
        elf[at..at + 4].copy_from_slice(b"\x1b[2J");
    }
    std::fs::write(folder.path("odd"), elf).unwrap();
    let output = folder.command("run odd").env("CLICOLOR_FORCE", "1").output().unwrap();
    let text = String::from_utf8(output.stderr).unwrap();
    assert!(text.contains(r"\u{1b}[2Jh.cpp") && !text.contains("\x1b[2J"), "{text}");
}

#[test]
fn cpus_lists_machines_and_says_where_each_number_comes_from() {
    let folder = Guest::new("exit");
    let listing = |words| String::from_utf8(folder.porbeagle(words).stdout).unwrap();
    assert_says(&listing("cpus"), "7447a, g4 MPC7447A");
    assert_says(&listing("cpus g4"), "l2.size = 512KiB");
    assert_says(&listing("cpus g4"), "estimate: ");
    std::fs::write(folder.path("big.toml"), "base = 'g4'\nl2.size = '1MiB'").unwrap();
    assert_says(&listing("cpus big.toml"), "l2.size = 1MiB given");
    assert_says(&folder.run("--cpu big.toml").text, "Changed: l2.size=1MiB");
}

#[test]
fn every_help_has_an_example_and_demos_can_be_listed_and_read() {
    let folder = Guest::new("");
    for (words, phrase) in [
        ("--help", "Examples: porbeagle"),
        ("run --help", "Examples: porbeagle run"),
        ("demo --help", "Examples: porbeagle demo"),
        ("cpus --help", "Examples: porbeagle cpus"),
        ("demo --list", "loop-alignment A short loop"),
        ("demo marked --source", "mark_set();"),
    ] {
        assert_says(&String::from_utf8(folder.porbeagle(words).stdout).unwrap(), phrase);
    }
}

#[test]
fn a_run_that_recorded_nothing_says_so_and_gives_no_rates() {
    let text = Guest::new("li r0,1; sc").run("--skip 100").text;
    assert!(text.contains("Nothing was recorded") && !text.contains("0.00"), "{text}");
}
