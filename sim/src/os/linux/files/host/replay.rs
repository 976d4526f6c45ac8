//! Answers from a journal, in the host's place.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytesize::ByteSize;
use rustc_hash::FxHashMap;

use super::contents::{Edits, Pages, within};
use super::log::{Action, Log, Reply, Request, STANDARD_STREAMS, Sink, Stop, Turns};
use super::{Answer, FileKey};
use crate::Journal;
use crate::os::linux::errno::EIO;

/// How far a stream has been read.
#[derive(Clone, Copy, Default)]
struct Cursor {
    bytes: usize,
    stops: usize,
}

pub struct Replayer {
    log: Arc<Log>,
    /// How many of the log's changes have been made.
    changes: usize,
    /// What this run has done to each file, and the bytes that it wrote if it may read them.
    files: FxHashMap<FileKey, (Edits, Pages)>,
    /// The memory that those bytes take, and the most that they may.
    kept: u64,
    limit: u64,
    streams: Vec<Cursor>,
    turns: Turns,
    /// The recorded run's name for each temporary file. `mkstemp` makes them from the clock.
    aliases: FxHashMap<PathBuf, PathBuf>,
    /// A question that was answered on the guess that it names the next file to be created.
    guess: Option<Request>,
    departure: Option<String>,
}

impl Replayer {
    pub fn new(journal: &Journal) -> Self {
        let log = journal.log();
        Self {
            departure: log.as_ref().err().map(|why| format!("the journal is incomplete: {why}")),
            log: log.unwrap_or_default(),
            changes: 0,
            files: FxHashMap::default(),
            kept: 0,
            limit: journal.limit,
            streams: vec![Cursor::default(); STANDARD_STREAMS],
            turns: Turns::default(),
            aliases: FxHashMap::default(),
            guess: None,
        }
    }

    pub fn departure(&mut self) -> Option<String> {
        if let Some(request) = self.guess.take() {
            self.depart::<()>(&request.to_string()).ok();
        }
        self.departure.clone()
    }

    /// The guest never sees the error, since the run ends with the call.
    fn depart<T>(&mut self, deed: &str) -> Answer<T> {
        self.departure.get_or_insert_with(|| {
            format!(
                "the replay left its journal: the program {deed}, which the recorded run did not \
                 do at that point, so its use of files depends on the machine or the time"
            )
        });
        Err(EIO)
    }

    pub fn request(&mut self, asked: Request) -> Answer<Reply> {
        let Some(reply) = self.find(&asked).or_else(|| self.find_by_guess(&asked)) else {
            return self.depart(&asked.to_string());
        };
        if asked.action.is_change() {
            self.changes += 1;
            self.guess.take_if(|guess| guess.path == asked.path);
        }
        let mut reply = reply?;
        if reply.metadata.is_file() {
            if asked.action.empties() {
                self.set_length(&reply.metadata.key, 0);
            }
            reply.metadata.length = self.length(&reply.metadata.key);
        }
        if asked.action == Action::List {
            for (own, recorded) in &self.aliases {
                let is_here = own.parent() == Some(&asked.path);
                let name = reply.names.iter_mut().find(|it| recorded.file_name() == Some(it));
                if let (true, Some(name), Some(own)) = (is_here, name, own.file_name()) {
                    *name = own.into();
                }
            }
        }
        Ok(reply)
    }

    fn find(&self, asked: &Request) -> Option<Answer<Reply>> {
        let action = match &asked.action {
            Action::Rename(to) => Action::Rename(self.recorded_name(to)),
            Action::Link(to) => Action::Link(self.recorded_name(to)),
            action => action.clone(),
        };
        let request = Request { action, path: self.recorded_name(&asked.path) };
        if request.action.is_change() {
            let (recorded, reply) = self.log.changes.get(self.changes)?;
            (*recorded == request).then(|| reply.clone())
        } else {
            self.log.questions.get(&(self.changes, request)).cloned()
        }
    }

    /// Takes an unknown name for that of the next file to be created, if it is as long and in the
    /// same folder. The guess stands only if the same system call goes on to create it.
    fn find_by_guess(&mut self, asked: &Request) -> Option<Answer<Reply>> {
        let (next, _) = self.log.changes.get(self.changes)?;
        let path = self.recorded_name(&asked.path);
        let is_alike = path.parent() == next.path.parent()
            && path.as_os_str().len() == next.path.as_os_str().len();
        if !is_alike || !next.action.creates() || self.guess.is_some() {
            return None;
        }
        self.aliases.insert(asked.path.clone(), next.path.clone());
        self.guess = Some(asked.clone());
        self.find(asked)
    }

    fn recorded_name(&self, path: &Path) -> PathBuf {
        let renamed = path.ancestors().find_map(|folder| {
            let alias = self.aliases.get(folder)?;
            Some(alias.iter().chain(path.strip_prefix(folder).ok()?).collect())
        });
        renamed.unwrap_or_else(|| path.into())
    }

    fn file(&mut self, key: &FileKey) -> &mut (Edits, Pages) {
        let unedited = || (Edits::none(self.log.files[key].length), Pages::default());
        self.files.entry(key.clone()).or_insert_with(unedited)
    }

    pub fn length(&mut self, key: &FileKey) -> u64 {
        self.file(key).0.length
    }

    pub fn set_length(&mut self, key: &FileKey, length: u64) {
        self.file(key).0.set_length(length);
    }

    pub fn write_at(&mut self, key: &FileKey, offset: u64, bytes: &[u8]) {
        self.file(key).0.write(offset, bytes);
        if self.log.files[key].is_read {
            self.kept += self.file(key).1.write(offset, bytes) as u64;
        }
        if self.kept > self.limit {
            let limit = ByteSize(self.limit);
            self.departure.get_or_insert_with(|| {
                format!("the program writes over {limit} to files that it reads, a replay's limit")
            });
        }
    }

    pub fn read_at(
        &mut self,
        key: &FileKey,
        path: &Path,
        offset: u64,
        buffer: &mut [u8],
    ) -> Answer<usize> {
        let count = self.length(key).saturating_sub(offset).min(buffer.len() as u64);
        let ((edits, written), original) = (&self.files[key], &self.log.files[key]);
        let range = offset..offset + count;
        let untouched = edits.untouched(&range);
        if !original.is_read || untouched.iter().any(|it| original.known.gaps(it).next().is_some())
        {
            let name = path.file_name().unwrap_or_default();
            return self.depart(&format!("reads bytes {range:?} of {name:?}"));
        }
        buffer[..count as usize].fill(0);
        for part in untouched {
            original.bytes.read(part.start, &mut buffer[within(&part, offset)]);
        }
        for part in edits.written.overlapping(&range) {
            let part = part.start.max(range.start)..part.end.min(range.end);
            written.read(part.start, &mut buffer[within(&part, offset)]);
        }
        Ok(count as usize)
    }

    pub fn output(&mut self, sink: Sink) -> Answer {
        self.log.failures.get(&self.turns.take(sink)).map_or(Ok(()), |&error| Err(error))
    }

    pub fn new_stream(&mut self) -> usize {
        self.streams.push(Cursor::default());
        self.streams.len() - 1
    }

    /// `path` is absent for standard input.
    pub fn read(&mut self, stream: usize, path: Option<&Path>, buffer: &mut [u8]) -> Answer<usize> {
        let (received, cursor) =
            (self.log.streams.get(stream).ok_or(EIO)?, &mut self.streams[stream]);
        let (start, wanted) = (cursor.bytes, cursor.bytes + buffer.len());
        match received.stops.get(cursor.stops) {
            Some(&(end, stop)) if end < wanted || (end, stop) == (wanted, Stop::Line) => {
                cursor.bytes = end;
                match stop {
                    Stop::Error(_) if end > start => {}
                    Stop::Error(error) => {
                        cursor.stops += 1;
                        return Err(error);
                    }
                    // The last end stays, however often it is read.
                    Stop::End
                        if cursor.stops + 1 == received.stops.len()
                            && end == received.bytes.len() => {}
                    Stop::End | Stop::Line => cursor.stops += 1,
                }
            }
            _ if wanted <= received.bytes.len() => cursor.bytes = wanted,
            _ => {
                let name = path.map_or("standard input".into(), |path| format!("{path:?}"));
                let known = received.bytes.len();
                return self.depart(&format!("reads past byte {known} of {name}"));
            }
        }
        let bytes = &received.bytes[start..cursor.bytes];
        buffer[..bytes.len()].copy_from_slice(bytes);
        Ok(bytes.len())
    }
}
