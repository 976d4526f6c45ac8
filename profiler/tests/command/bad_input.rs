//! Mistakes get a message that names the cause, and the right exit status.

use crate::support::{CRASH, Guest, assert_says};

#[test]
fn a_usage_error_is_status_2() {
    let guest = Guest::new("exit");
    for (words, phrase) in [
        ("run", "PROGRAM"),
        ("guest.s", "use 'porbeagle run guest.s'"),
        ("run --fidelty count guest.s", "--fidelity"),
        ("run --fidelity fast guest.s", "count, cache, cycle"),
        ("run --cpu z80 guest.s", "7447a"),
        ("run --cpu absent.toml guest.s", "absent.toml"),
        ("run --set l2.sise=1MiB guest.s", "l2.size"),
        ("run --set l2.size guest.s", "then a value"),
        ("run --set l2.size=big guest.s", "big"),
        ("run --env HOME guest.s", "then a value"),
        ("run --max-instructions many guest.s", "whole number"),
        ("run --mode l2-miss --fidelity count guest.s", "--fidelity cache"),
        ("run --json guest.s guest.s", "would overwrite"),
        ("demo absent", "loop-alignment"),
        ("cpus z80", "7447a"),
    ] {
        let outcome = guest.porbeagle(words);
        assert_eq!(outcome.status, 2, "{words}: {}", outcome.stderr);
        assert_says(&outcome.stderr, phrase);
    }
}

#[test]
fn a_file_that_cannot_run_gets_one_line_and_status_125() {
    let guest = Guest::new("frobnicate r3");
    let elf = std::fs::read(CRASH).unwrap();
    let mut arm = elf.clone();
    arm[19] = 40;
    for (name, bytes) in
        [("empty", &[][..]), ("text", b"hello\n"), ("cut", &elf[..100]), ("arm", &arm)]
    {
        std::fs::write(guest.path(name), bytes).unwrap();
    }
    for name in ["absent", ".", "empty", "text", "cut", "arm", "guest.s"] {
        let outcome = guest.porbeagle(&format!("run --json out.json {name}"));
        assert_eq!(
            (outcome.status, outcome.stderr.lines().count()),
            (125, 1),
            "{}",
            outcome.stderr
        );
        assert_says(&outcome.stderr, name);
        assert!(!guest.path("out.json").exists());
    }
}

#[test]
fn damaged_debugging_information_never_stops_a_report() {
    use object::{Object, ObjectSection};

    let folder = Guest::new("");
    let elf = std::fs::read(CRASH).unwrap();
    let file = object::File::parse(&*elf).unwrap();
    let mut noticed = 0;
    for name in [".debug_info", ".debug_abbrev", ".debug_line", ".debug_aranges"] {
        let (start, size) = file.section_by_name(name).unwrap().file_range().unwrap();
        for at in (start..start + size).step_by(size as usize / 12) {
            let mut damaged = elf.clone();
            damaged[at as usize..(at + 6).min(start + size) as usize].fill(0xff);
            std::fs::write(folder.path("damaged"), damaged).unwrap();
            let outcome = folder.porbeagle("run --fidelity count damaged");
            assert_eq!(outcome.status, 139, "{name} at {at}: {}", outcome.stderr);
            assert_says(&outcome.stderr, "first_key");
            noticed += usize::from(outcome.stderr.contains("debugging information is damaged"));
        }
    }
    assert!(noticed > 0);
}

#[test]
fn the_values_of_options_are_read_in_either_case() {
    let guest = Guest::new("exit 0");
    let typed = guest.run("--cpu G5 --mode L2-Miss --fidelity CACHE --arch PPC");
    assert_eq!(typed.json, guest.run("--cpu g5 --mode l2-miss --fidelity cache --arch ppc").json);
}

#[test]
fn an_option_of_ours_after_the_program_gets_a_warning_unless_it_is_meant() {
    let guest = Guest::new("exit");
    assert_says(&guest.porbeagle("run -q guest.s --cpu=g5").stderr, "--cpu follows the program");
    for words in ["run -q -- guest.s --cpu g5", "run -q guest.s -o file --cpus 2"] {
        assert_eq!(guest.porbeagle(words).stderr, "");
    }
}
