//! What a descriptor refers to. Duplicates share one, and with it the position and the flags.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::directories::Entry;
use super::host::{File, Stream, fill};
use super::paths::Place;
use super::pipe::PipeEnd;
use super::{O_ACCMODE, O_APPEND, O_NONBLOCK, O_PATH, O_RDONLY, O_RDWR, O_WRONLY};
use crate::os::linux::errno::*;
use crate::os::linux::identity::Identity;
use crate::os::linux::{Outcome, require};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Null,
    Zero,
    Full,
    Random,
}

pub enum Kind {
    Regular(File),
    /// A pipe or device of the host.
    Special(Stream),
    /// Its entries, as of the last read from its start.
    Directory(RefCell<Vec<Entry>>),
    /// A virtual file, as it was when it was opened.
    Text(Arc<Vec<u8>>),
    Device(Device),
    Pipe(PipeEnd),
    Input(Stream),
    Output(Stream),
}

pub struct OpenFile {
    pub kind: Kind,
    pub(super) flags: Cell<u64>,
    /// In bytes, or in entries of a directory.
    pub(super) position: Cell<u64>,
    pub inode: u64,
    /// Absent for a pipe or a standard stream.
    pub(super) place: Option<Place>,
}

impl OpenFile {
    pub(super) fn new(kind: Kind, flags: u64, inode: u64, place: Option<Place>) -> Self {
        Self { kind, flags: flags.into(), position: 0.into(), inode, place }
    }

    pub fn is_readable(&self) -> bool {
        matches!(self.flags.get() & (O_ACCMODE | O_PATH), O_RDONLY | O_RDWR)
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.flags.get() & (O_ACCMODE | O_PATH), O_WRONLY | O_RDWR)
    }

    pub(super) fn is_seekable(&self) -> bool {
        !matches!(self.kind, Kind::Special(_) | Kind::Pipe(_) | Kind::Input(_) | Kind::Output(_))
    }

    /// What `/proc` calls it.
    pub fn name(&self) -> Vec<u8> {
        self.place.as_ref().map_or(format!("pipe:[{}]", self.inode).into(), Place::name)
    }

    pub fn length(&self) -> Outcome {
        match &self.kind {
            Kind::Regular(file) => Ok(file.length()?),
            Kind::Text(text) => Ok(text.len() as u64),
            _ => Ok(0),
        }
    }

    /// Reads from a file that has contents.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Outcome<usize> {
        match &self.kind {
            // The host may refuse to seek far beyond the end.
            _ if offset >= self.length()? => Ok(0),
            Kind::Regular(file) => Ok(file.read_at(offset, buffer)?),
            Kind::Text(text) => Ok(fill(&text[offset as usize..], buffer)?),
            _ => Ok(0),
        }
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Outcome<()> {
        let Kind::Regular(file) = &self.kind else { return Err(EINVAL.into()) };
        require(offset.saturating_add(bytes.len() as u64) <= i64::MAX as u64, EFBIG)?;
        Ok(file.write_at(offset, bytes)?)
    }

    /// Reads at `position`, and moves it on. `may_wait` is false once a call has some data.
    pub(super) fn read(
        &self,
        position: &Cell<u64>,
        buffer: &mut [u8],
        may_wait: bool,
        identity: &mut Identity,
    ) -> Outcome<usize> {
        match &self.kind {
            Kind::Regular(_) | Kind::Text(_) => {
                let count = self.read_at(position.get(), buffer)?;
                position.set(position.get() + count as u64);
                Ok(count)
            }
            Kind::Special(stream) | Kind::Input(stream) => Ok(stream.read(buffer)?),
            Kind::Device(Device::Null) => Ok(0),
            Kind::Device(device) => {
                match device {
                    Device::Random => identity.fill_with_random(buffer),
                    _ => buffer.fill(0),
                }
                Ok(buffer.len())
            }
            Kind::Pipe(end) => end.read(buffer, may_wait && self.blocks()),
            Kind::Directory(_) => Err(EISDIR.into()),
            Kind::Output(_) => Err(EBADF.into()),
        }
    }

    /// Writes at `position`, and moves it on.
    pub(super) fn write(&self, position: &Cell<u64>, bytes: &[u8]) -> Outcome<usize> {
        match &self.kind {
            Kind::Regular(_) => {
                let appends = self.flags.get() & O_APPEND != 0;
                let offset = if appends { self.length()? } else { position.get() };
                self.write_at(offset, bytes)?;
                position.set(offset + bytes.len() as u64);
            }
            Kind::Special(stream) | Kind::Output(stream) => stream.write(bytes)?,
            Kind::Device(Device::Full) => return Err(ENOSPC.into()),
            Kind::Device(_) => {}
            Kind::Pipe(end) => return end.write(bytes, self.blocks()),
            Kind::Directory(_) | Kind::Text(_) | Kind::Input(_) => return Err(EBADF.into()),
        }
        Ok(bytes.len())
    }

    fn blocks(&self) -> bool {
        self.flags.get() & O_NONBLOCK == 0
    }
}
