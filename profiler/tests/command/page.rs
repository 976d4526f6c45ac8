//! `--html` and `--open`. The tests in `web` look at the pages themselves.

use crate::support::{Guest, assert_says};

/// Long enough for the samples of its pipeline to be thinned twice.
const BUSY: &str = "times 20000
    1: divw r4,r3,r3; lwz r5,-8(r1); bdnz 1b
    system 20; exit";

#[track_caller]
fn refused(guest: &Guest, words: &str, phrase: &str) {
    let outcome = guest.porbeagle(words);
    assert_eq!(outcome.status, 2, "{}", outcome.stderr);
    assert_says(&outcome.stderr, phrase);
}

#[test]
fn a_page_changes_no_count_and_is_the_same_from_a_saved_profile() {
    let guest = Guest::new(BUSY);
    for cpu in ["7400", "g4", "g5"] {
        let shown = guest.run(&format!("--cpu {cpu} --html run.html -o saved"));
        assert_eq!(shown.json, guest.run(&format!("--cpu {cpu}")).json);
        let later = guest.porbeagle("report saved --format html").stdout;
        assert!(later.starts_with(b"<!doctype html>"));
        assert!(later == guest.read("run.html").as_bytes());
    }
}

#[test]
fn the_sample_of_the_first_format_makes_a_page() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/profiles/format-1.profile");
    let output = Guest::new("").command("report --format html").arg(sample).output().unwrap();
    assert!(output.status.success() && output.stdout.ends_with(b"</script>\n"));
}

#[test]
fn options_that_a_page_cannot_follow_are_refused() {
    let guest = Guest::new("exit");
    guest.run("-o saved");
    refused(&guest, "run --html same --json same guest.s", "--json and --html name the same file");
    refused(&guest, "run --html - --json - guest.s", "--json and --html name the same file");
    refused(&guest, "run --html guest.s guest.s", "--html would overwrite");
    refused(&guest, "run --html - --open guest.s", "--open needs a file");
    refused(&guest, "report saved --format html --view tree", "a page has every view");
    refused(&guest, "report saved --format json --open", "--open shows a page");
    refused(&guest, "report saved --format html -o saved", "-o would overwrite");
    refused(&guest, "diff saved saved --html saved", "--html would overwrite");
    refused(&guest, "diff saved saved --format html --html x", "both ask for the page");
    refused(&guest, "sweep --cpu g4,g5 --html x --csv x guest.s", "--csv and --html name");
}

#[cfg(target_os = "linux")]
#[test]
fn open_hands_the_page_to_the_desktop_and_does_not_fail_without_one() {
    let guest = Guest::new("exit 7");
    let run = |words| -> crate::support::Outcome {
        let mut command = guest.command(words);
        command.env("PATH", guest.path("")).env("TMPDIR", guest.path("")).output().unwrap().into()
    };
    let alone = run("run -q -o saved --open guest.s");
    let (_, path) = alone.stderr.trim_end().split_once("The page is ").expect(&alone.stderr);
    assert_eq!(alone.status, 7);
    assert!(guest.read(path).starts_with("<!doctype html>"));

    // The browser outlives the command, so a named pipe waits for it.
    assert!(
        std::process::Command::new("mkfifo").arg(guest.path("told")).status().unwrap().success()
    );
    std::fs::write(guest.path("browser"), "#!/bin/sh\necho \"$1\" > told\n").unwrap();
    let mut install = std::process::Command::new("install");
    assert!(
        install.args(["browser", "xdg-open"].map(|it| guest.path(it))).status().unwrap().success()
    );
    assert_says(&run("report saved --open --output=-a;b.html").stderr, "Opening");
    assert_eq!(guest.read("told").trim_end(), guest.path("-a;b.html").to_str().unwrap());
}
