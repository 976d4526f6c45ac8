//! Where each instruction of a profile was written, and into what it was inlined.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    /// The path as the program's debugging information spells it.
    pub file: Arc<str>,
    pub line: u32,
}

impl std::fmt::Display for SourceLine {
    /// Writes `file:line` without the file's folder.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.file.rsplit(['/', '\\']).next().unwrap_or_default(), self.line)
    }
}

/// A line that is being run, in a function that may have been inlined.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub source: SourceLine,
    /// If the line is in an inlined function: its symbol, not demangled, and the frame that calls it.
    pub inlined: Option<(Arc<str>, u32)>,
}

/// Why a source file's text is missing or in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TextProblem {
    NotFound,
    Unreadable,
    TooLarge,
    Shorter,
    Differs,
    /// The only one with which the text is kept.
    Newer,
}

impl std::fmt::Display for TextProblem {
    /// Goes on from the file's name.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::NotFound => "was not found",
            Self::Unreadable => "is not a regular file that can be read",
            Self::TooLarge => "is larger than --max-file-size allows",
            Self::Shorter => "is shorter than the file that was compiled, so it was left out",
            Self::Differs => "has another MD5 than the file that was compiled, so it was left out",
            Self::Newer => "is newer than the program, so its lines may be the wrong ones",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceMap {
    /// A frame's caller comes before it.
    frames: Vec<Frame>,
    /// By its first address, the end and the innermost frame of each stretch of code.
    stretches: BTreeMap<u64, (u64, u32)>,
    /// The lines that were kept of each file, by its path.
    text: BTreeMap<Arc<str>, BTreeMap<u32, String>>,
    #[serde(default)]
    problems: BTreeMap<Arc<str>, TextProblem>,
    /// By a function's address, the line with its name. Optimised code may start well below that.
    #[serde(default)]
    headings: BTreeMap<u64, SourceLine>,
    /// The MD5 of each file for which the compiler gave one.
    #[serde(default)]
    digests: BTreeMap<Arc<str>, [u8; 16]>,
    #[serde(skip)]
    ids: HashMap<Frame, u32>,
}

impl SourceMap {
    /// The frames of the instruction at `address`, from the line where it was written out to that
    /// of the function which holds it.
    pub fn frames(&self, address: u64) -> impl Iterator<Item = &Frame> {
        let stretch = self.stretches.range(..=address).next_back().filter(|(_, it)| address < it.0);
        let frame = |id: u32| &self.frames[id as usize];
        std::iter::successors(stretch.map(|(_, it)| frame(it.1)), move |inner| {
            Some(frame(inner.inlined.as_ref()?.1))
        })
    }

    /// Where the instruction at `address` was written.
    pub fn line(&self, address: u64) -> Option<&SourceLine> {
        self.frames(address).next().map(|frame| &frame.source)
    }

    /// The same, but for inlined code, the line of the function that holds it.
    pub fn outermost(&self, address: u64) -> Option<&SourceLine> {
        self.frames(address).last().map(|frame| &frame.source)
    }

    /// Those of all the stretches that start in `code`.
    pub fn lines_in(&self, code: std::ops::Range<u64>) -> impl Iterator<Item = &SourceLine> {
        self.stretches.range(code).filter_map(|(&address, _)| self.outermost(address))
    }

    /// The line of the function that holds the instruction, if that is not where it was written.
    pub fn inlined_at(&self, address: u64) -> Option<&SourceLine> {
        self.outermost(address).filter(|&line| Some(line) != self.line(address))
    }

    /// A line's text without its end, if it was found and kept.
    pub fn text(&self, file: &str, line: u32) -> Option<&str> {
        self.text.get(file)?.get(&line).map(String::as_str)
    }

    /// Absent if the file's text is sound, or was never looked for.
    pub fn problem(&self, file: &str) -> Option<TextProblem> {
        self.problems.get(file).copied()
    }

    pub fn forget_text(&mut self) {
        (self.text, self.problems) = Default::default();
    }

    pub(super) fn set_text(
        &mut self,
        file: Arc<str>,
        mut lines: BTreeMap<u32, String>,
        problem: Option<TextProblem>,
    ) {
        if !lines.is_empty() {
            self.text.entry(file.clone()).or_default().append(&mut lines);
        }
        match problem {
            Some(problem) => self.problems.insert(file, problem),
            None => self.problems.remove(&file),
        };
    }

    pub(super) fn heading(&self, function: u64) -> Option<&SourceLine> {
        self.headings.get(&function)
    }

    pub(super) fn set_heading(&mut self, function: u64, source: SourceLine) {
        self.headings.insert(function, source);
    }

    pub(super) fn digest(&self, file: &str) -> Option<[u8; 16]> {
        self.digests.get(file).copied()
    }

    pub(super) fn set_digest(&mut self, file: Arc<str>, digest: [u8; 16]) {
        self.digests.insert(file, digest);
    }

    pub(super) fn all_lines(&self) -> impl Iterator<Item = &SourceLine> {
        self.frames.iter().map(|frame| &frame.source)
    }

    /// The outermost line of each stretch that starts among `addresses`.
    pub(super) fn outermost_in(&self, addresses: Range<u64>) -> impl Iterator<Item = &SourceLine> {
        self.stretches.range(addresses).filter_map(|(&start, _)| self.outermost(start))
    }

    /// The number of `frame`, which is added if it is new.
    pub(super) fn frame(&mut self, frame: Frame) -> u32 {
        *self.ids.entry(frame).or_insert_with_key(|frame| {
            self.frames.push(frame.clone());
            self.frames.len() as u32 - 1
        })
    }

    pub(super) fn insert(&mut self, addresses: Range<u64>, frame: u32) {
        self.stretches.insert(addresses.start, (addresses.end, frame));
    }

    /// Adds what another run of the same program has.
    pub fn merge(&mut self, other: Self) {
        self.ids = self.frames.iter().cloned().zip(0..).collect();
        let mut ids: Vec<u32> = Vec::new();
        for Frame { source, inlined } in other.frames {
            let inlined = inlined.map(|(name, caller)| (name, ids[caller as usize]));
            ids.push(self.frame(Frame { source, inlined }));
        }
        for (start, (end, frame)) in other.stretches {
            self.stretches.entry(start).or_insert((end, ids[frame as usize]));
        }
        self.headings.extend(other.headings);
        self.digests.extend(other.digests);
        for (file, problem) in other.problems {
            self.problems.entry(file).or_insert(problem);
        }
        for (file, lines) in other.text {
            self.text.entry(file).or_default().extend(lines);
        }
        // One run may have found what another did not.
        self.problems.retain(|file, it| *it == TextProblem::Newer || !self.text.contains_key(file));
    }

    pub fn is_consistent(&self) -> bool {
        self.frames
            .iter()
            .zip(0..)
            .all(|(frame, id)| frame.inlined.as_ref().is_none_or(|it| it.1 < id))
            && self.stretches.values().all(|&(_, frame)| (frame as usize) < self.frames.len())
    }
}
