//! Reads the files that a user or a program names, up to a limit on their size.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use bytesize::ByteSize;

/// What a file holds, which decides how large it may be.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Kind {
    /// A program, an object, debugging information or an unpacked profile.
    Binary,
    /// A trace or a table that a tool wrote.
    Log,
    /// Source, a script or settings. SQLite, as one file, is about a quarter of the limit.
    Text,
}

/// 0 leaves each kind its own.
static CHOSEN_LIMIT: AtomicU64 = AtomicU64::new(0);

/// Gives every kind of file this limit. Like a limit that the host sets, it is the whole process's.
pub fn set_size_limit(bytes: u64) {
    CHOSEN_LIMIT.store(bytes, Ordering::Relaxed);
}

impl Kind {
    /// The most bytes that are read.
    pub fn limit(self) -> u64 {
        match (CHOSEN_LIMIT.load(Ordering::Relaxed), self) {
            (0, Self::Binary) => 1 << 30,
            (0, Self::Log) => 256 << 20,
            (0, Self::Text) => 32 << 20,
            (chosen, _) => chosen,
        }
    }

    /// Refuses a file of this many bytes, if that is too many.
    pub(crate) fn admit(self, size: u64) -> Result<(), Unread> {
        if size <= self.limit() { Ok(()) } else { Err(Unread::TooLarge(self.limit())) }
    }

    /// Adds the rest of `source` to `bytes`. It may be endless.
    pub fn read_rest(self, source: impl Read, bytes: &mut Vec<u8>) -> Result<(), Unread> {
        source.take(self.limit().saturating_add(1)).read_to_end(bytes)?;
        self.admit(bytes.len() as u64)
    }

    /// Reads a file that the user named, which may be a pipe.
    pub fn read(self, path: &Path) -> Result<Vec<u8>, Unread> {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        self.admit(file.metadata()?.len())?;
        self.read_rest(file, &mut bytes).map(|()| bytes)
    }

    /// Reads a file whose name may be that of anything. A pipe or a device is never opened.
    pub fn read_regular(self, path: &Path) -> Result<Vec<u8>, Unread> {
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(Unread::Irregular);
        }
        self.admit(metadata.len())?;
        // The files of /proc claim to be empty, and are taken at their word.
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        File::open(path)?.take(metadata.len()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// UTF-8, or what a byte order mark says. Other bytes become U+FFFD, which does a comment no harm.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Why a file was not read. Each goes on from the file's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Unread {
    /// Nothing has that name.
    #[error("does not exist: check the path")]
    Missing,
    /// The user may not read it.
    #[error("cannot be read: give yourself read permission")]
    Forbidden,
    /// It is a folder, or else a pipe or a device where none is taken.
    #[error("is not a regular file: name one that is")]
    Irregular,
    /// It has more than this many bytes.
    #[error("is larger than the limit of {}: raise that with --max-file-size", ByteSize(*.0))]
    TooLarge(u64),
    /// The host failed.
    #[error("cannot be read: {0}")]
    Failed(io::Error),
}

impl From<io::Error> for Unread {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Self::Missing,
            ErrorKind::PermissionDenied => Self::Forbidden,
            ErrorKind::IsADirectory => Self::Irregular,
            _ => Self::Failed(error),
        }
    }
}
