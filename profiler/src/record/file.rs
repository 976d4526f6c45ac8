//! The profile file: a signature, the format's version, and then the record as MessagePack in a gzip
//! stream, whose CRC-32 and length guard it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read};
use std::path::Path;

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use porbeagle_sim::input::{Kind, Unread};
use porbeagle_sim::{Counts, Event, Function, Timed};

use super::Record;
use super::columns::MOST;

/// As in PNG, the first byte and the line ends show a transfer that treated the file as text.
const SIGNATURE: &[u8] = b"\x89Porbeagle\r\n\x1a\n";

/// Raised whenever an older reader would misread a file, as it would a new event or cause.
const FORMAT: u16 = 1;

/// Why a profile cannot be opened. Each goes on from the file's name.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("does not exist: check the path, or save a profile with `porbeagle run -o FILE`")]
    Missing,
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("is {0}, not a profile: save one with `porbeagle run -o FILE`")]
    Foreign(&'static str),
    #[error(
        "is in format {0}, from a newer Porbeagle; this one reads up to format {FORMAT}: upgrade it"
    )]
    Newer(u16),
    #[error("(once unpacked) {0}")]
    TooLarge(Unread),
    #[error("is damaged ({0}): copy it again as a binary file, or repeat the run")]
    Damaged(String),
}

fn is_in_range(row: &Timed) -> bool {
    let stages = [row.dispatched, row.issued, row.completed].into_iter().flatten();
    stages.chain([row.fetched, row.started, row.finished, row.number]).all(|it| it <= MOST)
}

impl Record {
    pub fn to_bytes(&self) -> Vec<u8> {
        debug_assert!(self.is_consistent(), "a profile that is saved must open again");
        let head = [SIGNATURE, &FORMAT.to_be_bytes()].concat();
        let mut stream = BufWriter::new(GzEncoder::new(head, Compression::new(2)));
        rmp_serde::encode::write_named(&mut stream, self)
            .expect("every part of a record can be encoded");
        let stream = stream.into_inner().map_err(io::Error::from);
        stream.and_then(GzEncoder::finish).expect("memory takes any write")
    }

    pub fn open(path: &Path) -> Result<Self, OpenError> {
        match File::open(path) {
            _ if path.is_dir() => Err(OpenError::Foreign("a folder")),
            Ok(file) => Self::read(BufReader::new(file)),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(OpenError::Missing),
            Err(error) => Err(OpenError::Unreadable(error)),
        }
    }

    pub fn read(mut file: impl BufRead) -> Result<Self, OpenError> {
        let damaged = |how: &str| OpenError::Damaged(how.into());
        let mut head = Vec::new();
        (&mut file)
            .take(SIGNATURE.len() as u64 + 2)
            .read_to_end(&mut head)
            .map_err(OpenError::Unreadable)?;
        match head
            .strip_prefix(SIGNATURE)
            .and_then(<[u8]>::first_chunk)
            .copied()
            .map(u16::from_be_bytes)
        {
            Some(FORMAT) => {}
            Some(newer @ FORMAT..) => return Err(OpenError::Newer(newer)),
            _ if head.is_empty() => return Err(OpenError::Foreign("empty")),
            _ if head.starts_with(&SIGNATURE[..1]) && !head.starts_with(b"\x89PNG")
                || head.windows(10).any(|it| matches!(it, b"Porbeagle\r" | b"Porbeagle\n")) =>
            {
                return Err(damaged("its first bytes are cut short or changed"));
            }
            _ if head.starts_with(b"\x7fELF") => return Err(OpenError::Foreign("a program")),
            _ if head.starts_with(b"{") => return Err(OpenError::Foreign("a JSON report")),
            _ => return Err(OpenError::Foreign("another kind of file")),
        }

        let mut packed = Vec::new();
        match Kind::Binary.read_rest(GzDecoder::new(&mut file), &mut packed) {
            Err(why @ Unread::TooLarge(_)) => return Err(OpenError::TooLarge(why)),
            Err(Unread::Failed(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                return Err(damaged("it is cut short"));
            }
            Err(_) => return Err(damaged("its contents do not match their checksum")),
            Ok(()) if file.fill_buf().is_ok_and(|rest| !rest.is_empty()) => {
                return Err(damaged("something follows its end; `porbeagle merge` joins profiles"));
            }
            Ok(()) => {}
        }
        let record: Self =
            rmp_serde::from_slice(&packed).map_err(|error| damaged(&error.to_string()))?;
        if record.is_consistent() { Ok(record) } else { Err(damaged("its parts disagree")) }
    }

    /// Whether all that reports take for granted holds.
    fn is_consistent(&self) -> bool {
        let is_tree = self.paths.iter().zip(0..).all(|(path, index)| {
            path.parent < Some(index) && (path.function as usize) < self.functions.len()
        });
        if !is_tree {
            return false;
        }
        let (mut by_path, mut by_site) = <([Counts; 2], [Counts; 2])>::default();
        for path in &self.paths {
            let is_system =
                matches!(self.functions[path.function as usize], Function::System { .. });
            for (half, counts) in path.counts.iter().enumerate() {
                super::merge::add(&mut by_path[half], counts);
                if is_system {
                    super::merge::add(&mut by_site[half], counts);
                }
            }
        }
        for site in &self.sites {
            super::merge::add(&mut by_site[usize::from(site.marked)], &site.counts());
        }
        // A prefetch that an instruction starts can go on after the mark has changed.
        let whole = |[mut unmarked, marked]: [Counts; 2]| {
            super::merge::add(&mut unmarked, &marked);
            unmarked
        };
        let others = self.loops.iter().flat_map(|it| {
            let trial = it.alignment.unwrap_or_default();
            [it.repeats, trial.repeats, trial.cycles, trial.aligned_cycles]
        });
        let others = others
            .chain(self.misaligned.iter().map(|it| it.1))
            .chain(self.miss_patterns.iter().map(|it| it.misses))
            .chain(
                self.prefetches
                    .iter()
                    .flat_map(|it| [it.useful, it.late, it.unused, it.redundant, it.dropped]),
            )
            .chain([self.left_out.between])
            .chain([self.runs, self.left_out.before, self.left_out.warm_up, self.left_out.after]);
        whole(by_path) == whole(by_site)
            && self.progress.last() == Some(&whole(by_path))
            && (whole(by_path)[Event::Cycles] == 0 || self.events.contains(&Event::Cycles))
            && others.map(u128::from).sum::<u128>() < u128::from(u64::MAX >> 4)
            && self.loops.iter().all(|it| it.start <= it.branch)
            && (1..1 << 32).contains(&self.runs)
            && self.machine.is_consistent()
            && !self.images.is_empty()
            && self.stack_samples.iter().all(|it| (it.path as usize) < self.paths.len())
            && self.excerpts.iter().flatten().flat_map(|it| &it.rows).all(is_in_range)
            && self.heap_is_consistent()
            && self.study_is_consistent()
            && self.trace_is_consistent()
            && self.replayed.iter().all(super::replay::is_consistent)
            && self.sources.is_consistent()
    }
}
