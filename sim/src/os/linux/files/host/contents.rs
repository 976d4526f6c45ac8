//! A file's contents in a journal: what it held before the run, and what the guest did to it.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::RangeSet;

const PAGE: usize = 4096;

/// Bytes at scattered offsets.
#[derive(Default)]
pub struct Pages(BTreeMap<u64, Box<[u8; PAGE]>>);

/// Cuts `length` bytes from `offset` at each page: its number, the part of it, and the same part
/// of the bytes.
fn parts(offset: u64, length: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (start, at) = (done, offset + done as u64);
        let within = (at % PAGE as u64) as usize;
        let size = (PAGE - within).min(length - start);
        done += size;
        (size > 0).then_some((at / PAGE as u64, within..within + size, start..done))
    })
}

impl Pages {
    /// Gives the bytes of memory that this took.
    pub fn write(&mut self, offset: u64, bytes: &[u8]) -> usize {
        let before = self.0.len();
        for (number, within, part) in parts(offset, bytes.len()) {
            let page = self.0.entry(number).or_insert_with(|| Box::new([0; PAGE]));
            page[within].copy_from_slice(&bytes[part]);
        }
        (self.0.len() - before) * PAGE
    }

    /// All of it must have been written.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) {
        for (number, within, part) in parts(offset, buffer.len()) {
            buffer[part].copy_from_slice(&self.0[&number][within]);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.0.values().map(|page| &page[..])
    }
}

/// A file as it was before the run, as far as the guest read it.
#[derive(Default)]
pub struct Original {
    pub length: u64,
    pub known: RangeSet<u64>,
    pub bytes: Pages,
    /// Whether the guest read from it at all. If not, a replay need not keep what it writes there.
    pub is_read: bool,
}

/// What the guest has done to a file.
pub struct Edits {
    pub length: u64,
    /// The shortest that it has been. Beyond this, what has not been written is zero.
    shortest: u64,
    pub written: RangeSet<u64>,
}

impl Edits {
    pub fn none(length: u64) -> Self {
        Self { length, shortest: length, written: RangeSet::new() }
    }

    pub fn write(&mut self, offset: u64, bytes: &[u8]) {
        let end = offset + bytes.len() as u64;
        self.written.insert(offset..end);
        self.length = self.length.max(end);
    }

    pub fn set_length(&mut self, length: u64) {
        (self.length, self.shortest) = (length, self.shortest.min(length));
        self.written.remove(length..u64::MAX);
    }

    /// The parts of `range` that are as they were before the run.
    pub fn untouched(&self, range: &Range<u64>) -> Vec<Range<u64>> {
        let range = range.start..range.end.min(self.shortest);
        if range.is_empty() { Vec::new() } else { self.written.gaps(&range).collect() }
    }
}

/// Where `part` of a file is in a buffer that starts at `offset`.
pub fn within(part: &Range<u64>, offset: u64) -> Range<usize> {
    (part.start - offset) as usize..(part.end - offset) as usize
}
