//! Finds source files, and keeps the lines that a profile needs.

use porbeagle_sim::input::{self, Kind, Unread};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::{SourceMap, TextProblem};
use crate::record::Record;

/// How many lines are kept on each side of those that have code.
const CONTEXT: u32 = 5;

/// Apple's GCC 4.0 puts a file's static constructors up to this many lines past its end.
const PAST_THE_END: u32 = 2;

/// Where source files may be.
#[derive(Default)]
pub struct SourceSearch<'a> {
    /// Each is tried with the whole of a file's path, and then with ever less of its start.
    pub folders: &'a [PathBuf],
    /// The start of a path as the compiler saw it, and what stands for it now.
    pub moves: &'a [(String, String)],
    /// The file that gave the lines. A relative path starts in its folder, or in one above.
    pub program: Option<&'a Path>,
    /// The name and text of each file, if the program is part of the command.
    pub built_in: &'a [(&'a str, &'a str)],
}

/// The lines that are wanted of one file.
#[derive(Default)]
struct Wanted {
    spans: BTreeSet<(u32, u32)>,
    last: u32,
}

/// Gives `record` the text that it lacks or doubts, or the reason why it cannot be had.
pub fn keep_text(record: &mut Record, search: &SourceSearch) {
    let built = search.program.and_then(modified);
    for (file, wanted) in wanted(record) {
        let map = &mut record.sources;
        let is_kept = |line| map.text(&file, line).is_some();
        let is_whole = wanted.spans.iter().all(|&(first, last)| is_kept(first) && is_kept(last));
        if is_whole && map.problem(&file).is_none() {
            continue;
        }
        match search.find(&file, &wanted, map, built) {
            // Text that is in doubt gives way only to other text.
            Ok((lines, _))
                if is_whole && lines.iter().all(|(&n, it)| map.text(&file, n) == Some(it)) => {}
            Ok((lines, doubt)) => map.set_text(file, lines, doubt),
            Err(_) if is_whole => {}
            Err(problem) => map.set_text(file, BTreeMap::new(), Some(problem)),
        }
    }
}

/// Each function from its first line to its last, and each line that was inlined.
fn wanted(record: &Record) -> BTreeMap<Arc<str>, Wanted> {
    let mut files: BTreeMap<Arc<str>, Wanted> = BTreeMap::new();
    let is_apple = record.images.iter().any(|image| image.build.apple.is_some());
    let slack = if is_apple { PAST_THE_END } else { 0 };
    let mut want = |file: &Arc<str>, lines: RangeInclusive<u32>| {
        let wanted = files.entry(file.clone()).or_default();
        wanted.spans.insert((*lines.start(), *lines.end()));
        wanted.last = wanted.last.max(lines.end().saturating_sub(slack));
    };
    for extent in record.extents() {
        let mut bounds: BTreeMap<&Arc<str>, (u32, u32)> = BTreeMap::new();
        let heading = record.sources.heading(extent.start);
        for source in record.sources.outermost_in(extent).chain(heading) {
            let (first, last) = bounds.entry(&source.file).or_insert((source.line, source.line));
            (*first, *last) = (source.line.min(*first), source.line.max(*last));
        }
        bounds.into_iter().for_each(|(file, (first, last))| want(file, first..=last));
    }
    record.sources.all_lines().for_each(|source| want(&source.file, source.line..=source.line));
    files
}

impl Wanted {
    fn pick(&self, bytes: &[u8]) -> Result<BTreeMap<u32, String>, TextProblem> {
        // To a C compiler, a carriage return alone ends a line too, as on the classic Mac OS.
        let text = input::text(bytes).replace("\r\n", "\n");
        let lines = text.split_terminator(['\n', '\r']);
        let lines = Vec::from_iter(lines);
        if lines.len() < self.last as usize {
            return Err(TextProblem::Shorter);
        }
        let (mut kept, mut next) = (Vec::new(), 1);
        for &(first, last) in &self.spans {
            let end = last.saturating_add(CONTEXT).min(lines.len() as u32);
            let numbers = first.saturating_sub(CONTEXT).max(next)..=end;
            kept.extend(numbers.map(|number| (number, lines[number as usize - 1].into())));
            next = next.max(end + 1);
        }
        Ok(kept.into_iter().collect())
    }
}

impl SourceSearch<'_> {
    /// The lines of the first file that fits, with any doubt about them.
    fn find(
        &self,
        file: &str,
        wanted: &Wanted,
        map: &SourceMap,
        built: Option<SystemTime>,
    ) -> Result<(BTreeMap<u32, String>, Option<TextProblem>), TextProblem> {
        if let Some((_, text)) = self.built_in.iter().find(|it| Path::new(file).ends_with(it.0)) {
            return Ok((wanted.pick(text.as_bytes())?, None));
        }
        let (mut problem, digest) = (TextProblem::NotFound, map.digest(file));
        for path in self.places(file) {
            let lines = match Kind::Text.read_regular(&path) {
                Err(Unread::Missing) => continue,
                Err(Unread::TooLarge(_)) => Err(TextProblem::TooLarge),
                Err(_) => Err(TextProblem::Unreadable),
                Ok(bytes) if digest.is_some_and(|it| !has_digest(&bytes, it)) => {
                    Err(TextProblem::Differs)
                }
                Ok(bytes) => wanted.pick(&bytes),
            };
            match lines {
                Ok(lines) => {
                    // Copying a tree changes its times, so only the compiler's own file has a say.
                    let is_original = path.is_absolute() && path == Path::new(file);
                    let is_newer = built.is_some() && modified(&path) > built;
                    let is_in_doubt = is_original && is_newer && digest.is_none();
                    return Ok((lines, is_in_doubt.then_some(TextProblem::Newer)));
                }
                Err(found) if problem == TextProblem::NotFound => problem = found,
                Err(_) => {}
            }
        }
        Err(problem)
    }

    /// What the user has said comes first. The current folder plays no part of its own.
    pub(super) fn places(&self, file: &str) -> Vec<PathBuf> {
        let portable = |path: &str| PathBuf::from(path.replace('\\', "/"));
        let path = portable(file);
        let moved = self.moves.iter().filter_map(|(old, new)| {
            Some(Path::new(new).join(path.strip_prefix(portable(old)).ok()?))
        });
        let mut places = Vec::from_iter(moved);
        let parts = Vec::from_iter(path.components().filter(|it| *it != Component::RootDir));
        for tail in (0..parts.len()).map(|first| PathBuf::from_iter(&parts[first..])) {
            places.extend(self.folders.iter().map(|folder| folder.join(&tail)));
        }
        if Path::new(file).is_absolute() {
            places.push(file.into());
        } else if let Some(program) = self.program {
            let homes = [std::path::absolute(program), program.canonicalize()];
            for home in homes.iter().flatten() {
                places.extend(home.ancestors().skip(1).map(|folder| folder.join(&path)));
            }
        }
        places
    }
}

/// GNU as writes a digest as one number, and so backwards for a little-endian processor.
fn has_digest(bytes: &[u8], digest: [u8; 16]) -> bool {
    let own = md5::compute(bytes).0;
    own == digest || own.into_iter().rev().eq(digest)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|it| it.modified()).ok()
}
