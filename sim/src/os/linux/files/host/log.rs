//! What a journal holds.
//!
//! Only changes to names have an order that a replay must keep. Between two of them it may ask its
//! questions in any order and any number of times, read in any sizes, and write what it likes.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::contents::Original;
use super::{Answer, FileKey, Metadata, Opening};
use crate::os::linux::errno::Errno;

/// Input, output and error.
pub const STANDARD_STREAMS: usize = 3;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Action {
    Locate,
    Examine { follows: bool },
    ExamineOpen(FileKey),
    ReadLink,
    List,
    Open(Opening),
    OpenStream(Opening),
    SetMode(u64),
    MakeFolder,
    RemoveFolder,
    RemoveFile,
    Rename(PathBuf),
    Link(PathBuf),
    Symlink(OsString),
}

impl Action {
    /// Whether later questions may have other answers.
    pub fn is_change(&self) -> bool {
        match self {
            Self::Locate | Self::Examine { .. } | Self::ExamineOpen(_) => false,
            Self::ReadLink | Self::List => false,
            Self::Open(how) => how.creates,
            _ => true,
        }
    }

    pub fn creates(&self) -> bool {
        matches!(self, Self::MakeFolder | Self::Open(Opening { creates: true, .. }))
    }

    pub fn empties(&self) -> bool {
        matches!(self, Self::Open(how) if how.creates || how.truncates)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    pub action: Action,
    pub path: PathBuf,
}

impl fmt::Display for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let verb = match &self.action {
            Action::Locate | Action::Examine { .. } | Action::ReadLink => "looks for",
            Action::ExamineOpen(_) => "examines",
            Action::List => "lists",
            Action::Open(how) if how.writes && !how.creates => "writes",
            Action::Open(Opening { creates: false, .. }) | Action::OpenStream(_) => "opens",
            Action::Open(_) | Action::MakeFolder | Action::Symlink(_) => "creates",
            Action::SetMode(_) => "sets the mode of",
            Action::RemoveFolder | Action::RemoveFile => "removes",
            Action::Rename(_) => "renames",
            Action::Link(_) => "links to",
        };
        // The folder would make a report depend on where it was made.
        write!(formatter, "{verb} {:?}", self.path.file_name().unwrap_or(self.path.as_os_str()))
    }
}

/// Each action fills in the part that it has.
#[derive(Clone, Default, PartialEq)]
pub struct Reply {
    pub metadata: Metadata,
    pub names: Vec<OsString>,
}

impl From<Metadata> for Reply {
    fn from(metadata: Metadata) -> Self {
        Self { metadata, names: Vec::new() }
    }
}

impl From<Vec<OsString>> for Reply {
    fn from(names: Vec<OsString>) -> Self {
        Self { metadata: Metadata::default(), names }
    }
}

/// Somewhere that output goes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Sink {
    File(FileKey),
    Stream(usize),
}

/// Counts the operations on each sink.
#[derive(Default)]
pub struct Turns(FxHashMap<Sink, u64>);

impl Turns {
    pub fn take(&mut self, sink: Sink) -> (Sink, u64) {
        let turn = self.0.entry(sink.clone()).or_default();
        *turn += 1;
        (sink, *turn)
    }
}

/// Why a read from a stream came up short.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// A terminal had no more for now.
    Line,
    End,
    Error(Errno),
}

/// What was read from a stream.
#[derive(Default)]
pub struct Received {
    pub bytes: Vec<u8>,
    /// Each with the number of bytes before it.
    pub stops: Vec<(usize, Stop)>,
}

#[derive(Default)]
pub struct Log {
    pub changes: Vec<(Request, Answer<Reply>)>,
    /// By the number of changes before them. The length of a regular file is left out.
    pub questions: FxHashMap<(usize, Request), Answer<Reply>>,
    pub files: FxHashMap<FileKey, Original>,
    /// The keys of `files`, in the order in which they were first read.
    pub files_read: Vec<FileKey>,
    pub streams: Vec<Received>,
    /// The output that failed, by its turn.
    pub failures: FxHashMap<(Sink, u64), Errno>,
}

impl Log {
    pub fn input(&self) -> impl Iterator<Item = &[u8]> {
        let files = self.files_read.iter().flat_map(|key| self.files[key].bytes.iter());
        self.streams.iter().map(|stream| &stream.bytes[..]).chain(files)
    }
}
