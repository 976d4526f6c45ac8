//! Runs the commands that the README, the pages in `docs` and `--help` show, on [stand-ins](Shell).
//!
//! | On the page | What is done |
//! |---|---|
//! | A block that calls `porbeagle` | It must be `sh` or a `yaml` workflow. It is run, and must succeed |
//! | A `text` block | It must be part of what the last of those printed. A line of `...` skips any lines |
//! | `<!-- save as FILE -->` | The next block is written to that file instead |

use std::path::Path;

use rayon::prelude::*;

use super::shell::Shell;
use super::{Part, all_help, all_pages, is_excerpt, parts, workflow};

fn calls_porbeagle(block: &str) -> bool {
    block.split_whitespace().any(|word| matches!(word, "porbeagle" | "./porbeagle"))
        || block.contains("'porbeagle ")
}

fn needs_compiler(page: &str) -> bool {
    parts(page).iter().any(|(_, part)| {
        matches!(part, Part::Block { text, .. } if calls_porbeagle(text) && text.contains("gcc "))
    })
}

/// Gives the first mistake.
fn follow(page: &str) -> Result<(), String> {
    let shell = std::cell::LazyCell::new(Shell::new);
    let (mut printed, mut file) = (String::new(), None);
    for (_, part) in parts(page) {
        match part {
            Part::SaveAs(name) => file = Some(name),
            Part::Block { language, text } => match (file.take(), &*language) {
                (Some(name), _) => shell.save(&name, text.as_bytes()),
                (_, "text") => is_excerpt(&text, &printed)?,
                _ if !calls_porbeagle(&text) => {}
                (_, "sh") => printed = shell.run(&text)?,
                (_, "yaml") => printed = workflow::run(&shell, &text)?,
                _ => return Err(format!("a block of {language:?} cannot be run:\n{text}")),
            },
            _ => {}
        }
    }
    Ok(())
}

fn follow_pages(with_compiler: bool) {
    let mut pages = all_pages();
    pages.retain(|(path, page)| {
        !path.starts_with(Path::new("docs/course")) && needs_compiler(page) == with_compiler
    });
    assert!(!pages.is_empty());
    let mistakes = pages.par_iter().filter_map(|(path, page)| {
        follow(page).err().map(|why| format!("{}: {why}", path.display()))
    });
    let mistakes: Vec<_> = mistakes.collect();
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n\n"));
}

#[test]
fn the_commands_of_each_page_work_and_print_what_it_shows() {
    follow_pages(false);
}

#[test]
#[ignore = "needs the cross compilers"]
fn the_pages_that_compile_a_program_work_too() {
    follow_pages(true);
}

#[test]
fn every_command_has_examples_that_work() {
    let commands = all_help();
    assert!(commands.iter().any(|(command, _)| command == "demo driver"));
    let mistakes = commands.par_iter().filter_map(|(command, help)| {
        let examples = help.split_once("\nExamples:\n").map_or("", |it| it.1);
        if !examples.contains(&format!("porbeagle {command}")) {
            return Some(format!("`{command}` has no example"));
        }
        Shell::new().run(examples).err()
    });
    let mistakes: Vec<_> = mistakes.collect();
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n\n"));
}

#[test]
fn each_kind_of_mistake_is_found() {
    let page = "\
<!-- save as two.s -->
```asm
nop; nop
```
```sh
porbeagle run --fidelity count two.s | cat
porbeagle cpus
```
```text
  Instructions    2
```
```yaml
list:
  steps:
    - run: porbeagle cpus g5
```
";
    assert_eq!(follow(page), Ok(()));
    for (right, wrong, complaint) in [
        ("nop; nop", "nop", "is not in its place"),
        ("count two.s", "counts two.s", "exited with 2"),
        ("as two.s", "as three.s", "exited with 125"),
        ("```sh", "```", "cannot be run"),
        ("cpus g5", "cpus g6", "exited with 2"),
    ] {
        let found = follow(&page.replace(right, wrong)).unwrap_err();
        assert!(found.contains(complaint), "{wrong}: {found}");
    }
}
