//! Reads a file whose name came from a program, and so may be that of anything.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// Each goes on from the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("does not exist")]
    Missing,
    #[error("is not a regular file")]
    Irregular,
    #[error("is too large")]
    TooLarge,
    #[error("cannot be read: {0}")]
    Failed(#[from] io::Error),
}

/// A pipe or a device is never opened.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Unread> {
    let metadata = path.metadata().map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Unread::Missing,
        _ => error.into(),
    })?;
    if !metadata.is_file() {
        return Err(Unread::Irregular);
    } else if metadata.len() > limit {
        return Err(Unread::TooLarge);
    }
    // The files of /proc claim to be empty, and are taken at their word.
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}
