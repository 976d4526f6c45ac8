//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

pub type Buffer<'a> = BufWriter<&'a mut dyn Write>;

/// Somewhere that has been found to accept output.
pub enum Output {
    /// A regular file, which is replaced in one step.
    Replace(PathBuf),
    /// A device, pipe or inherited descriptor, which cannot be.
    Stream(Box<dyn Write>),
}

impl Output {
    /// Fails now if writing later would. Leaves nothing on disk that the guest could see.
    pub fn open(path: &Path) -> io::Result<Self> {
        // Opening these by name would lose their position in a file, and fails for a socket.
        match path.to_str() {
            Some("-" | "/dev/stdout") => return Ok(Self::Stream(Box::new(io::stdout()))),
            Some("/dev/stderr") => return Ok(Self::Stream(Box::new(io::stderr()))),
            _ => {}
        }
        let target = match File::options().append(true).open(path) {
            Ok(file) if !file.metadata()?.is_file() || names_descriptor(path) => {
                return Ok(Self::Stream(Box::new(file)));
            }
            Ok(_) => fs::canonicalize(path)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                // Only making the file shows that its name is allowed, and where a link leads.
                File::create(path)?;
                let target = fs::canonicalize(path)?;
                fs::remove_file(&target)?;
                target
            }
            Err(error) => return Err(error),
        };
        draft(&target)?;
        Ok(Self::Replace(target))
    }

    /// Whether writing would destroy the file at `path`.
    pub fn replaces(&self, path: &Path) -> bool {
        matches!(self, Self::Replace(target) if fs::canonicalize(path).is_ok_and(|it| it == *target))
    }

    /// The file that writing replaces, by its canonical path.
    pub fn target(&self) -> Option<&Path> {
        if let Self::Replace(target) = self { Some(target) } else { None }
    }

    pub fn write(self, bytes: &[u8]) -> io::Result<()> {
        self.write_with(|out| out.write_all(bytes))
    }

    /// The same for what is too large to hold in memory.
    pub fn write_with(self, fill: impl FnOnce(&mut Buffer) -> io::Result<()>) -> io::Result<()> {
        let buffered = |to: &mut dyn Write| {
            let mut buffer = BufWriter::with_capacity(1 << 16, to);
            fill(&mut buffer).and_then(|()| buffer.flush())
        };
        match self {
            Self::Stream(mut stream) => match buffered(&mut stream) {
                // A reader such as `head` may stop early.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                outcome => outcome,
            },
            Self::Replace(target) => {
                let mut draft = draft(&target)?;
                buffered(draft.as_file_mut())?;
                if let Ok(old) = fs::metadata(&target) {
                    draft.as_file().set_permissions(old.permissions())?;
                }
                draft.as_file().sync_all()?;
                draft.persist(target).map(drop).map_err(|failure| failure.error)
            }
        }
    }
}

fn names_descriptor(path: &Path) -> bool {
    path.starts_with("/dev/fd") || path.starts_with("/proc")
}

/// A file beside `target`, with the permissions of any other new file.
fn draft(target: &Path) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(target);
    tempfile::Builder::new().prefix(".porbeagle").make_in(folder, |path| File::create_new(path))
}
