//! Checks the manual. `pages` runs the commands that it shows, and `references` looks up what it names.
//!
//! A lesson of the course is held to more. [`mistakes`] follows one as its reader would, in a scratch
//! folder, and checks all that it says.
//!
//! | On the page | What is done |
//! |---|---|
//! | An `sh` block, or inline code that starts with `porbeagle ` | Each line is run, and must exit with 0. It may end in `> FILE` |
//! | `<!-- exit status N -->` | The next command must exit with N instead |
//! | `<!-- from the manuals: N M -->` | Prose may use these figures, which no block shows |
//! | A `text` block | It must be part of what the last command printed. A line of `...` skips any lines |
//! | An `asm` block | The same, of the file that `>` last wrote |
//! | A `diff` block | It is applied to that file. `@@` parts its hunks, and each must fit in one place |
//! | Prose | Its figures are checked, as [`figures`] says. Headings, links and inline code are exempt |

mod figures;
#[cfg(target_os = "linux")]
mod pages;
mod references;
#[cfg(target_os = "linux")]
mod shell;
#[cfg(target_os = "linux")]
mod workflow;

use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::{Guest, repository};

/// The path within the repository, and the text, of the README and of each page in `docs`.
fn all_pages() -> Vec<(PathBuf, String)> {
    let (mut pages, mut paths) = (Vec::new(), vec![PathBuf::from("docs"), "README.md".into()]);
    while let Some(path) = paths.pop() {
        let place = repository().join(&path);
        if place.is_dir() {
            paths.extend(place.read_dir().unwrap().map(|it| path.join(it.unwrap().file_name())));
        } else if path.extension().is_some_and(|it| it == "md") {
            pages.push((path, std::fs::read_to_string(place).unwrap()));
        }
    }
    pages
}

/// The words and the `--help` of `porbeagle` itself, and of every command beneath it.
pub fn all_help() -> Vec<(String, String)> {
    let folder = Guest::new("");
    let (mut found, mut commands) = (Vec::new(), vec![String::new()]);
    while let Some(command) = commands.pop() {
        let help =
            String::from_utf8(folder.porbeagle(&format!("{command} --help")).stdout).unwrap();
        let rows = help.lines().skip_while(|it| *it != "Commands:").skip(1);
        let rows = rows.take_while(|it| !it.is_empty()).filter(|it| !it.starts_with("   "));
        let names = rows.filter_map(|it| it.split_whitespace().next()).filter(|it| *it != "help");
        commands.extend(names.map(|name| format!("{command} {name}").trim().to_owned()));
        found.push((command, help));
    }
    found
}

/// A part of a page that can be wrong.
enum Part {
    Block {
        language: String,
        text: String,
    },
    Command(String),
    Status(i32),
    Given(String),
    /// The name of the file that the next block shows.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    SaveAs(String),
    /// A paragraph or a cell, with [`figures::BOLD`] before each word that begins a bold span.
    Prose(String),
}

/// What is wrong with `page`, each with its line number.
pub fn mistakes(page: &str) -> Vec<String> {
    let parts = parts(page);
    let blocks = parts.iter().filter_map(|(_, part)| match part {
        Part::Block { text, .. } | Part::Given(text) => Some(&**text),
        _ => None,
    });
    let mut known = figures::Known::from_blocks(blocks);
    let mut reader =
        Reader { folder: Guest::new(""), printed: String::new(), file: None, status: 0 };
    let mut excerpt = "";
    let mut mistakes = Vec::new();
    for (offset, part) in &parts {
        let result = match part {
            Part::Block { language, text } => match &**language {
                "sh" => text.lines().try_for_each(|line| reader.run(line)),
                "text" => {
                    excerpt = text;
                    is_excerpt(text, &reader.printed)
                }
                "asm" => reader.source().and_then(|(_, source)| is_excerpt(text, &source)),
                "diff" => reader.edit(text),
                other => Err(format!("a block of {other:?} cannot be checked")),
            },
            Part::Command(line) => reader.run(line),
            Part::Status(status) => {
                reader.status = *status;
                Ok(())
            }
            Part::Given(_) | Part::SaveAs(_) => Ok(()),
            Part::Prose(prose) => known.check(prose, excerpt),
        };
        let line = 1 + page[..*offset].matches('\n').count();
        mistakes.extend(result.err().map(|why| format!("line {line}: {why}")));
    }
    mistakes
}

/// Each with its offset in `page`.
fn parts(page: &str) -> Vec<(usize, Part)> {
    let (mut parts, mut text) = (Vec::new(), String::new());
    let (mut language, mut is_in_link) = (String::new(), false);
    for (event, span) in Parser::new_ext(page, Options::ENABLE_TABLES).into_offset_iter() {
        let mut add = |part| parts.push((span.start, part));
        match event {
            Event::Text(words) if !is_in_link => text += &words,
            Event::SoftBreak => text.push(' '),
            Event::Start(Tag::Strong) => text.push(figures::BOLD),
            Event::Start(Tag::Link { .. }) => is_in_link = true,
            Event::End(TagEnd::Link) => is_in_link = false,
            Event::Code(code) if code.starts_with("porbeagle ") => {
                add(Part::Command(code.to_string()));
            }
            Event::Code(_) => text += "code",
            Event::Html(html) => {
                let comment = html.trim().trim_end_matches(" -->");
                if let Some(status) = comment.strip_prefix("<!-- exit status ") {
                    add(Part::Status(status.parse().unwrap()));
                } else if let Some(figures) = comment.strip_prefix("<!-- from the manuals:") {
                    add(Part::Given(figures.into()));
                } else if let Some(file) = comment.strip_prefix("<!-- save as ") {
                    add(Part::SaveAs(file.into()));
                }
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => {
                language = name.to_string()
            }
            Event::End(TagEnd::CodeBlock) => {
                let (language, text) = (std::mem::take(&mut language), std::mem::take(&mut text));
                add(Part::Block { language, text });
            }
            Event::End(TagEnd::Heading(_)) => text.clear(),
            Event::End(TagEnd::Paragraph | TagEnd::TableCell | TagEnd::Item) => {
                add(Part::Prose(std::mem::take(&mut text)));
            }
            _ => {}
        }
    }
    parts
}

struct Reader {
    folder: Guest,
    /// The last command's standard output, and then its standard error.
    printed: String,
    /// What `>` last wrote.
    file: Option<String>,
    /// That which the next command should give.
    status: i32,
}

impl Reader {
    fn run(&mut self, line: &str) -> Result<(), String> {
        let (command, file) = line.split_once(" > ").map_or((line, None), |it| (it.0, Some(it.1)));
        let is_plain = |it: char| it.is_ascii_alphanumeric() || " -_.,=%/".contains(it);
        let words = command.strip_prefix("porbeagle ").filter(|it| it.chars().all(is_plain));
        let words = words.ok_or(format!("`{line}` is not a plain porbeagle command"))?;
        let outcome = self.folder.porbeagle(words);
        self.printed = String::new();
        if let Some(file) = file {
            std::fs::write(self.folder.path(file), outcome.stdout).unwrap();
            self.file = Some(file.into());
        } else {
            self.printed = String::from_utf8(outcome.stdout).unwrap();
        }
        self.printed += &outcome.stderr;
        if outcome.status != std::mem::take(&mut self.status) {
            return Err(format!("`{line}` exited with {}:\n{}", outcome.status, self.printed));
        }
        Ok(())
    }

    /// The name and the text of the file that is being edited.
    fn source(&self) -> Result<(&str, String), String> {
        let file = self.file.as_deref().ok_or("no file has been saved yet")?;
        Ok((file, self.folder.read(file)))
    }

    fn edit(&self, diff: &str) -> Result<(), String> {
        let (file, source) = self.source()?;
        let mut lines = Vec::from_iter(source.lines());
        for hunk in diff.split("@@\n") {
            let without = |sign| {
                let kept = hunk.lines().filter(move |line| !line.starts_with(sign));
                Vec::from_iter(kept.map(|line| line.get(1..).unwrap_or("")))
            };
            let (old, new) = (without('+'), without('-'));
            let places =
                Vec::from_iter((0..lines.len()).filter(|&at| lines[at..].starts_with(&old)));
            let [at] = places[..] else {
                return Err(format!("this fits {} places in {file}:\n{hunk}", places.len()));
            };
            lines.splice(at..at + old.len(), new);
        }
        std::fs::write(self.folder.path(file), lines.join("\n") + "\n").unwrap();
        Ok(())
    }
}

fn is_excerpt(excerpt: &str, whole: &str) -> Result<(), String> {
    let lines = Vec::from_iter(whole.lines().map(str::trim_end));
    let mut rest = &lines[..];
    for run in Vec::from_iter(excerpt.lines()).split(|line| *line == "...") {
        let Some(at) = (0..rest.len()).find(|&at| rest[at..].starts_with(run)) else {
            return Err(format!("this:\n{}\nis not in its place in:\n{whole}", run.join("\n")));
        };
        rest = &rest[at + run.len()..];
    }
    Ok(())
}

#[test]
fn each_kind_of_mistake_is_found() {
    let page = "\
```sh
porbeagle demo straddle --source > loop.s
```
```asm
        COUNT = 10000
```
```diff
-        COUNT = 10000
+        COUNT = 50
```
```sh
porbeagle run --fidelity count loop.s
```
```text
loop.s on MPC7447A at 1.67 GHz (PowerBook5,8)
...
  Instructions    315
```
<!-- exit status 2 -->

`porbeagle run` needs a program. With 50 turns, 50 + 50 = 100 and 315 ÷ 100 ≈ 3.2, of **315**.
";
    assert_eq!(mistakes(page), [""; 0]);
    for (right, wrong, complaint) in [
        ("asm\n        COUNT = 10000", "asm\n        COUNT = 1", "line 4: this:"),
        ("-        COUNT = 10000", "-        COUNT = 1", "fits 0 places"),
        ("-        COUNT = 10000", "-        blr", "fits 2 places"),
        ("+        COUNT = 50", "+        COUNT = 50+50", "is not in its place"),
        ("    315", "    31", "is not in its place"),
        ("...\n", "", "is not in its place"),
        ("```text", "```txt", "cannot be checked"),
        ("count loop.s", "count *.s", "not a plain"),
        ("count loop.s", "counts loop.s", "exited with 2"),
        ("status 2", "status 3", "exited with 2"),
        ("With 50", "With 51", "51 is in no block"),
        ("= 100 and", "= 101 and", "100 is not 101"),
        ("≈ 3.2", "≈ 3.3", "3.15 is not 3.3"),
        ("**315**", "**50**", "50 is not in the last output"),
    ] {
        assert!(page.contains(right), "{right}");
        let found = mistakes(&page.replace(right, wrong));
        assert!(found.iter().any(|it| it.contains(complaint)), "{wrong}: {found:?}");
    }
}
