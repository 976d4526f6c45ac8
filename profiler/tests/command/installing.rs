//! The completions and the man pages.

use std::process::Command;

use crate::manual::all_help;
use crate::support::{Guest, Outcome, assert_says};

fn page_name(command: &str) -> String {
    format!("porbeagle {command}").trim().replace(' ', "-") + ".1"
}

#[test]
fn every_command_has_a_man_page_with_its_examples() {
    let (folder, commands) = (Guest::new(""), all_help());
    assert_eq!(folder.porbeagle("man --dir man/man1").status, 0);
    assert_eq!(folder.path("man/man1").read_dir().unwrap().count(), commands.len());
    for (command, help) in commands {
        let page = folder.read(&format!("man/man1/{}", page_name(&command)));
        assert_eq!(page.as_bytes(), folder.porbeagle(&format!("man {command}")).stdout);
        let example = help.lines().last().unwrap().trim().replace('-', "\\-");
        assert_says(page.split_once(".SH EXAMPLES").unwrap().1, &example);
    }
}

#[test]
fn a_page_that_cannot_be_given_is_refused() {
    let folder = Guest::new("");
    for (words, status, phrase) in [
        ("man demo walk", 2, "there is no command \"demo walk\""),
        ("man --dir guest.s", 125, "cannot save the pages in \"guest.s\""),
    ] {
        let outcome = folder.porbeagle(words);
        assert_eq!(outcome.status, status);
        assert_says(&outcome.stderr, phrase);
    }
}

/// What a tool prints, which must be without complaint.
fn ask(folder: &Guest, tool: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(tool);
    command.args(arguments).current_dir(folder.path("")).env("HOME", folder.path(""));
    let outcome = Outcome::from(command.output().unwrap());
    assert_eq!((outcome.status, &*outcome.stderr), (0, ""), "{tool} {arguments:?}");
    String::from_utf8(outcome.stdout).unwrap()
}

#[test]
#[ignore = "needs man"]
fn man_shows_a_page() {
    let folder = Guest::new("");
    folder.porbeagle("man --dir man/man1");
    let page = ask(&folder, "man", &["--warnings", "-M", "man", "porbeagle-run"]);
    assert_says(&page, "porbeagle run [OPTIONS] [--] PROGRAM [ARG...]");
    assert_says(&page, "EXAMPLES porbeagle run --cpu g4 -- ./bzip2 -c big.txt > big.bz2");
}

#[test]
#[ignore = "needs bash, fish and zsh"]
fn the_shells_complete_commands_options_and_values() {
    let folder = Guest::new("");
    for shell in ["bash", "fish", "zsh"] {
        folder.put(shell, folder.porbeagle(&format!("completions {shell}")).stdout);
    }
    for (line, word) in [
        ("porbeagle ann", "annotate"),
        ("porbeagle run --fid", "--fidelity"),
        ("porbeagle run --mode sys", "system-trace"),
        ("porbeagle sweep --cpu cor", "core2"),
        ("porbeagle demo strad", "straddle"),
        ("porbeagle demo memc", "memcpy"),
        ("porbeagle demo driver --fix", "--fixed"),
    ] {
        let bash = format!(
            "source ./bash; COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _porbeagle porbeagle ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[*]}}"
        );
        assert_eq!(ask(&folder, "bash", &["-c", &bash]).trim(), word);
        let fish = ask(&folder, "fish", &["-c", &format!("source fish; complete -C '{line}'")]);
        assert_eq!(fish.split_whitespace().next(), Some(word));
    }
    // zsh completes only on a terminal.
    let zsh = "autoload compinit; compinit -u -D; source ./zsh; echo $_comps[porbeagle]";
    assert_eq!(ask(&folder, "zsh", &["-f", "-c", zsh]).trim(), "_porbeagle");
}
