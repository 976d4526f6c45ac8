//! Whatever the manual names must exist: pages, headings, commands and options.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{Part, all_help, all_pages, parts, repository};
use crate::support::Guest;

fn events(page: &str) -> Parser<'_> {
    Parser::new_ext(page, Options::ENABLE_TABLES)
}

/// Those that stay within the repository.
fn links(page: &str) -> Vec<String> {
    let targets = events(page).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    targets.filter(|it| !it.starts_with("https://")).map(|it| it.to_string()).collect()
}

/// As GitHub makes them from the headings.
fn anchors(page: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in events(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(words) | Event::Code(words) => heading += &words,
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|it| it.is_alphanumeric() || " -_".contains(it));
                anchors.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

fn resolves(from: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let from = repository().join(from);
    let target = if file.is_empty() { from } else { from.with_file_name(file) };
    let has_anchor = || anchors(&fs::read_to_string(&target).unwrap()).contains(&anchor.into());
    target.exists() && (anchor.is_empty() || has_anchor())
}

#[test]
fn every_link_and_anchor_resolves() {
    let readme = Path::new("README.md");
    assert!(resolves(readme, "docs/running.md#exit-status"));
    assert!(!resolves(readme, "docs/running.md#exit") && !resolves(readme, "running.md"));

    let mut broken = Vec::new();
    for (path, page) in all_pages() {
        let links = links(&page).into_iter().filter(|link| !resolves(&path, link));
        broken.extend(links.map(|link| format!("{}: {link}", path.display())));
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_page_is_in_its_index() {
    for (path, _) in all_pages() {
        let path = path.to_str().unwrap().replace('\\', "/");
        let (index, link) = match path.rsplit_once('/') {
            None => continue,
            Some(("docs", _) | (_, "README.md")) => ("README.md".into(), &*path),
            Some(("docs/advice", _)) => ("docs/advice.md".into(), &path["docs/".len()..]),
            Some((folder, name)) => (format!("{folder}/README.md"), name),
        };
        let listed = links(&fs::read_to_string(repository().join(&index)).unwrap());
        assert!(listed.iter().any(|it| it == link), "{index} lacks {path}");
    }
}

/// A command in prose may lack its operands, so the parser is stopped by `--help` at its end.
#[test]
fn every_command_in_prose_parses() {
    let folder = Guest::new("");
    let complaint = |command: &str| {
        let outcome = folder.porbeagle(&format!("{} --help", &command["porbeagle ".len()..]));
        let lacks_value = outcome.stderr.starts_with("error: a value is required");
        (outcome.stderr.starts_with("error:") && !lacks_value).then_some(outcome.stderr)
    };
    for wrong in ["porbeagle walk", "porbeagle run --modes time", "porbeagle run --mode fast"] {
        assert!(complaint(wrong).is_some(), "{wrong}");
    }
    for (path, page) in all_pages() {
        for (_, part) in parts(&page) {
            if let Part::Command(command) = part {
                assert_eq!(complaint(&command), None, "{}: {command}", path.display());
            }
        }
    }
}

fn options_in(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '-');
    let is_name = |name: &str| name.starts_with(|it: char| it.is_ascii_lowercase());
    words.filter(move |word| word.strip_prefix("--").is_some_and(is_name)).map(Into::into)
}

#[test]
fn the_manual_has_every_option_and_no_other() {
    /// Those of other tools, where the manual has them apart from their commands.
    const FOREIGN: &[&str] = &["--branch-sim", "--build-id", "--cache-sim"];

    let known = BTreeSet::from_iter(all_help().iter().flat_map(|(_, help)| options_in(help)));
    let (mut mentioned, mut unknown) = (BTreeSet::new(), Vec::new());
    for (path, page) in all_pages() {
        mentioned.extend(options_in(&page));
        for event in events(&page) {
            let Event::Code(code) = event else { continue };
            let ours =
                options_in(&code).filter(|it| code.starts_with('-') && !FOREIGN.contains(&&**it));
            unknown.extend(ours.filter(|it| !known.contains(it)).map(|it| (path.clone(), it)));
        }
    }
    assert_eq!(unknown, []);
    assert_eq!(Vec::from_iter(known.difference(&mentioned)), [""; 0]);
}
