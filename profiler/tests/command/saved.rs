//! Saving a profile, and opening one that is sound, old or damaged.

use crate::support::{CRASH, Guest, assert_says, number};

const WORK: &str = "bl work; mark; bl work; unmark; exit 5
    function work; times 500; 1: lwzu r4,-64(r1); bdnz 1b; addi r1,r1,32000; blr";

#[test]
fn a_saved_profile_gives_the_reports_of_its_run_with_the_program_gone() {
    for options in ["--mode l2-miss", "--cpu g5 --mode marked", "--fidelity count", "--skip 99"] {
        let guest = Guest::new(WORK);
        let run = guest.run(&format!("-o saved {options}"));
        std::fs::remove_file(guest.path("guest.s")).unwrap();
        let json = guest.report(guest.command("report saved --format json -o out.json"));
        assert_eq!((json.status, &json.json), (0, &run.json), "{options}");
        let text = String::from_utf8(guest.porbeagle("report saved").stdout).unwrap();
        assert_eq!(text, run.text, "{options}");
    }
}

#[test]
fn a_profile_opens_again_in_every_mode_though_the_kernel_has_misses_of_its_own() {
    let guest = Guest::new("");
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/stalls-i386.elf");
    for mode in ["time", "marked", "l2-miss", "bandwidth", "malloc", "system-trace"] {
        let mut command = guest.command(&format!("run --json out.json -o saved --mode {mode}"));
        command.arg(program);
        let run = guest.report(command);
        assert!(number(&run.function("[kernel copying a page]")["self"]["l1d_misses"]) > 0);
        assert_eq!(guest.porbeagle("merge --average -o mean saved saved").stderr, "");
        for file in ["saved", "mean"] {
            let opened =
                guest.report(guest.command(&format!("report {file} --format json -o out.json")));
            assert_eq!(opened.json["totals"], run.json["totals"], "{mode}");
        }
    }
}

#[test]
fn the_same_run_saves_the_same_bytes_from_any_folder() {
    let [first, second] = [(); 2].map(|()| {
        let guest = Guest::new(WORK);
        guest.run("-o saved");
        std::fs::read(guest.path("saved")).unwrap()
    });
    assert!(first == second);
}

#[test]
fn a_profile_is_saved_however_the_run_ends() {
    let pause = Guest::new("system 29");
    for (words, status, kind) in [
        (CRASH, 139, "killed"),
        ("--max-instructions 1 guest.s", 124, "instruction-limit"),
        ("guest.s", 125, "deadlock"),
    ] {
        assert_eq!(pause.porbeagle(&format!("run -o saved {words}")).status, status);
        let report = pause.report(pause.command("report saved --format json -o out.json"));
        assert_eq!(
            (&report.json["exit_status"], &report.json["ending"]["kind"]),
            (&status.into(), &kind.into())
        );
    }
}

#[test]
fn no_input_and_no_other_output_is_overwritten() {
    let guest = Guest::new(WORK);
    guest.run("-o saved");
    for words in [
        "run -o guest.s guest.s",
        "run -o a --json ./a guest.s",
        "report saved -o saved",
        "diff saved saved -o saved",
    ] {
        assert_eq!(guest.porbeagle(words).status, 2, "{words}");
    }
    assert_eq!(guest.porbeagle("report saved").status, 0);
    assert!(!guest.path("a").exists());
}

#[test]
fn a_file_that_is_not_a_sound_profile_is_named_with_the_cause() {
    let guest = Guest::new(WORK);
    guest.run("-o saved");
    let sound = std::fs::read(guest.path("saved")).unwrap();
    let changed = |place: usize, by: u8| {
        let mut bytes = sound.clone();
        bytes[place] ^= by;
        bytes
    };
    for (bytes, cause) in [
        (Vec::new(), "is empty"),
        (b"{ \"format\": 1 }".to_vec(), "is a JSON report"),
        (std::fs::read(CRASH).unwrap(), "is a program"),
        (changed(14, 1), "format 257, from a newer Porbeagle"),
        (changed(sound.len() - 6, 1), "checksum"),
        (changed(sound.len() / 2, 0x40), "is damaged"),
        (sound[..sound.len() / 2].to_vec(), "cut short"),
        (sound[..5].to_vec(), "cut short"),
        (String::from_utf8_lossy(&sound).as_bytes().to_vec(), "binary file"),
        (sound.repeat(2), "porbeagle merge"),
    ] {
        std::fs::write(guest.path("bad"), bytes).unwrap();
        let outcome = guest.porbeagle("report bad");
        assert_eq!(outcome.status, 125, "{cause}");
        assert_says(&outcome.stderr, cause);
    }
}

/// `testdata/profiles/README.md` says how each was made, and works these figures out.
#[test]
fn a_profile_of_every_format_still_opens() {
    let guest = Guest::new("");
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/profiles");
    for format in 1..=1 {
        let mut command = guest.command("report --format json -o out.json");
        command.arg(format!("{folder}/format-{format}.profile"));
        let report = guest.report(command);
        assert_eq!(
            (report.total("instructions"), report.total("marked_instructions")),
            (2011, 2006)
        );
        let walk = report.function("walk");
        assert_eq!((number(&walk["calls"]), number(&walk["line"])), (2, 12));
        assert_eq!(number(&walk["self"]["l1d_misses"]), 400);
    }
}
