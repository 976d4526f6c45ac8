//! The source text that a saved profile holds.

use std::io::Read;

use crate::support::{CRASH, Guest, assert_says};

/// Whether the profile has this text anywhere.
pub fn holds(folder: &Guest, profile: &str, text: impl AsRef<[u8]>) -> bool {
    let text = text.as_ref();
    let file = std::fs::read(folder.path(profile)).unwrap();
    let mut contents = Vec::new();
    flate2::read::GzDecoder::new(&file[16..]).read_to_end(&mut contents).unwrap();
    contents.windows(text.len()).any(|window| window == text)
}

fn spaced_out() -> Guest {
    let gap = "\n".repeat(20);
    Guest::new(&format!(
        "bl used; exit {gap} # far from all {gap} # about it
        function used; b 1f {gap} nop # within it {gap} 1: blr {gap}
        function idle; blr # never ran"
    ))
}

#[test]
fn each_function_that_ran_is_kept_whole_with_its_context() {
    let guest = spaced_out();
    guest.run("-o saved");
    let kept = ["about it", "within it", "far from all", "never ran"];
    assert_eq!(kept.map(|text| holds(&guest, "saved", text)), [true, true, false, false]);
}

#[test]
fn text_can_be_left_out_removed_and_put_back() {
    let guest = spaced_out();
    guest.run("-o whole");
    assert!(guest.run("-o bare --no-source").advisories("no-symbols").is_empty());
    assert!(!holds(&guest, "bare", "within it"));
    for (words, same_as) in [("--no-source whole", "bare"), ("--source-path . bare", "whole")] {
        assert_eq!(guest.porbeagle(&format!("merge -o new {words}")).status, 0);
        let [new, old] = ["new", same_as].map(|name| std::fs::read(guest.path(name)).unwrap());
        assert!(new == old, "{words}");
    }
}

#[test]
fn line_ends_a_byte_order_mark_and_latin_1_move_no_line() {
    let guest = Guest::new("");
    std::fs::write(guest.path("guest.s"), "# one\nli r3,0\n# caf\n").unwrap();
    guest.run("-o bare --no-source");
    guest.run("-o clean");
    let restored = |text: &[u8]| {
        std::fs::write(guest.path("guest.s"), text).unwrap();
        guest.porbeagle("merge -o new --source-path . bare");
        std::fs::read(guest.path("new")).unwrap() == std::fs::read(guest.path("clean")).unwrap()
    };
    assert!(restored(b"\xef\xbb\xbf# one\r\nli r3,0\r\n# caf\r\n"));
    assert!(restored(b"# one\rli r3,0\r# caf"));
    assert!(!restored(b"# one\nli r3,0\n# caf\xe9\n"));
    assert!(holds(&guest, "new", "li r3,0") && holds(&guest, "new", "# caf"));
}

#[test]
fn a_demo_brings_its_own_source() {
    let folder = Guest::new("");
    for cpu in ["g4", "core2"] {
        let report = folder.report(folder.command(&format!(
            "demo marked --fidelity count --cpu {cpu} -o saved --json out.json"
        )));
        assert!(report.advisories("no-symbols").is_empty(), "{}", report.text);
        assert!(holds(&folder, "saved", "uart_write("));
    }
}

#[test]
fn source_that_is_missing_or_unfit_is_explained_and_can_be_added_later() {
    let folder = Guest::new("");
    std::fs::copy(CRASH, folder.path("crash")).unwrap();
    assert!(
        folder
            .report(folder.command("run --json out.json crash"))
            .advisories("no-symbols")
            .is_empty()
    );
    let run = folder.report(folder.command("run -o saved --json out.json crash"));
    assert_eq!(run.advisory("no-symbols")["evidence"]["cause"], "source-not-found");
    assert_says(&run.text, "testdata/crash.cpp was not found.");
    assert_says(&run.text, "Porbeagle looked from the program's folder");

    let report = |options: &str| {
        folder.report(folder.command(&format!("report saved --format json -o out.json {options}")))
    };
    let header = concat!(env!("CARGO_MANIFEST_DIR"), "/demos/guest.h");
    std::fs::copy(header, folder.path("guest.h")).unwrap();
    let cause = || report("--source-path .").advisory("no-symbols")["evidence"]["cause"].clone();
    std::fs::create_dir(folder.path("crash.cpp")).unwrap();
    assert_eq!(cause(), "source-unreadable");
    std::fs::remove_dir(folder.path("crash.cpp")).unwrap();
    std::fs::File::create(folder.path("crash.cpp")).unwrap().set_len(33 << 20).unwrap();
    assert_eq!(cause(), "source-unreadable");
    std::fs::write(folder.path("crash.cpp"), "// One line\n").unwrap();
    assert_eq!(cause(), "source-changed");
    std::fs::copy(CRASH.replace(".elf", ".cpp"), folder.path("crash.cpp")).unwrap();
    for options in
        ["--source-path .", "--source-map ./testdata=. --source-map ./testdata/../profiler/demos=."]
    {
        assert!(report(options).advisories("no-symbols").is_empty(), "{options}");
    }
}

#[test]
fn an_option_that_cannot_work_is_refused() {
    let guest = Guest::new("exit");
    std::fs::copy(CRASH, guest.path("crash")).unwrap();
    std::fs::copy(CRASH.replace("crash", "x86-32"), guest.path("other")).unwrap();
    for (words, cause) in [
        ("--source-path nowhere guest.s", "is not a folder"),
        ("--source-map old guest.s", "write it as in"),
        ("--symbols nothing crash", "does not exist"),
        ("--symbols guest.s crash", "is not a sound ELF file"),
        ("--symbols other crash", "is from another build (its code is different)"),
        ("--symbols crash guest.s", "cannot be matched"),
    ] {
        let outcome = guest.porbeagle(&format!("run {words}"));
        assert_eq!(outcome.status, 2, "{words}");
        assert_says(&outcome.stderr, cause);
    }
}
