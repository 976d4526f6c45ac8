//! Writes a journal. Nothing here changes what the guest is told.

use std::collections::hash_map::Entry;
use std::path::Path;

use bytesize::ByteSize;
use rustc_hash::FxHashMap;

use super::contents::{Edits, Original, within};
use super::log::{Log, Received, Reply, Request, STANDARD_STREAMS, Sink, Stop, Turns};
use super::{Answer, FileKey};
use crate::Journal;

/// About what an entry takes in memory, beside its names and data.
const ENTRY: usize = 256;

pub struct Recorder {
    journal: Journal,
    /// Or why it was given up.
    draft: Result<Draft, String>,
}

#[derive(Default)]
struct Draft {
    log: Log,
    size: usize,
    edits: FxHashMap<FileKey, Edits>,
    turns: Turns,
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let draft = std::mem::replace(&mut self.draft, Err(String::new()));
        self.journal.keep(draft.map(|draft| draft.log));
    }
}

fn changed(path: &Path) -> String {
    format!("something else changed {path:?} while the program was using it")
}

fn unreadable(path: &Path) -> String {
    format!("the host could not read {path:?}")
}

impl Recorder {
    pub fn new(journal: &Journal) -> Self {
        let mut draft = Draft::default();
        draft.log.streams.resize_with(STANDARD_STREAMS, Received::default);
        Self { journal: journal.clone(), draft: Ok(draft) }
    }

    fn add(&mut self, entry: impl FnOnce(&mut Draft) -> Result<(), String>) {
        let Ok(draft) = &mut self.draft else { return };
        if let Err(reason) = entry(draft) {
            self.draft = Err(reason);
        } else if draft.size as u64 > self.journal.limit {
            let limit = ByteSize(self.journal.limit);
            self.draft = Err(format!("the program's input is over the limit of {limit}"));
        }
    }

    pub fn request(&mut self, request: Request, reply: &Answer<Reply>) {
        self.add(|draft| draft.request(request, reply.clone()));
    }

    pub fn length(&mut self, key: &FileKey, path: &Path, length: Answer<u64>) {
        self.add(|draft| match length.map_err(|_| unreadable(path))? {
            length if length == draft.edits[key].length => Ok(()),
            _ => Err(changed(path)),
        });
    }

    pub fn read_at(&mut self, key: &FileKey, path: &Path, offset: u64, bytes: Answer<&[u8]>) {
        self.add(|draft| draft.read_at(key, path, offset, bytes.map_err(|_| unreadable(path))?));
    }

    pub fn write_at(&mut self, key: &FileKey, offset: u64, bytes: &[u8]) {
        self.edit(key, |edits| edits.write(offset, bytes));
    }

    pub fn set_length(&mut self, key: &FileKey, length: u64) {
        self.edit(key, |edits| edits.set_length(length));
    }

    fn edit(&mut self, key: &FileKey, edit: impl FnOnce(&mut Edits)) {
        if let Some(edits) = self.draft.as_mut().ok().and_then(|draft| draft.edits.get_mut(key)) {
            edit(edits);
        }
    }

    pub fn output(&mut self, sink: Sink, outcome: Answer) {
        self.add(|draft| {
            let turn = draft.turns.take(sink);
            if let Err(error) = outcome {
                draft.log.failures.insert(turn, error);
                draft.size += ENTRY;
            }
            Ok(())
        });
    }

    pub fn new_stream(&mut self) -> usize {
        let Ok(draft) = &mut self.draft else { return 0 };
        draft.log.streams.push(Received::default());
        draft.log.streams.len() - 1
    }

    pub fn read(&mut self, stream: usize, buffer: &[u8], count: Answer<usize>, is_terminal: bool) {
        self.add(|draft| {
            let received = &mut draft.log.streams[stream];
            let bytes = &buffer[..count.unwrap_or(0)];
            received.bytes.extend(bytes);
            let stop = match count {
                Err(error) => Some(Stop::Error(error)),
                Ok(count) if count == buffer.len() => None,
                Ok(1..) if is_terminal => Some(Stop::Line),
                Ok(_) => Some(Stop::End),
            };
            received.stops.extend(stop.map(|stop| (received.bytes.len(), stop)));
            draft.size += bytes.len() + stop.map_or(0, |_| size_of::<(usize, Stop)>());
            Ok(())
        });
    }
}

impl Draft {
    fn request(&mut self, request: Request, mut reply: Answer<Reply>) -> Result<(), String> {
        let mut size = ENTRY + request.path.as_os_str().len();
        if let Ok(Reply { metadata, names }) = &mut reply {
            size += names.iter().map(|name| size_of_val(name) + name.len()).sum::<usize>();
            if metadata.is_file() {
                let length = std::mem::take(&mut metadata.length);
                let edits = self.edits.entry(metadata.key.clone()).or_insert_with(|| {
                    let original = Original { length, ..Original::default() };
                    self.log.files.insert(metadata.key.clone(), original);
                    self.size += ENTRY;
                    Edits::none(length)
                });
                if request.action.empties() {
                    edits.set_length(0);
                }
            }
        }
        if request.action.is_change() {
            self.log.changes.push((request, reply));
        } else {
            match self.log.questions.entry((self.log.changes.len(), request)) {
                Entry::Vacant(entry) => drop(entry.insert(reply)),
                Entry::Occupied(entry) if *entry.get() == reply => return Ok(()),
                Entry::Occupied(entry) => return Err(changed(&entry.key().1.path)),
            }
        }
        self.size += size;
        Ok(())
    }

    fn read_at(
        &mut self,
        key: &FileKey,
        path: &Path,
        offset: u64,
        bytes: &[u8],
    ) -> Result<(), String> {
        let original = self.log.files.get_mut(key).expect("it was noted when it was opened");
        if !std::mem::replace(&mut original.is_read, true) {
            self.log.files_read.push(key.clone());
        }
        for part in self.edits[key].untouched(&(offset..offset + bytes.len() as u64)) {
            for known in original.known.overlapping(&part) {
                let again = known.start.max(part.start)..known.end.min(part.end);
                let now = &bytes[within(&again, offset)];
                let mut before = vec![0; now.len()];
                original.bytes.read(again.start, &mut before);
                if before != now {
                    return Err(changed(path));
                }
            }
            self.size += original.bytes.write(part.start, &bytes[within(&part, offset)]);
            original.known.insert(part);
        }
        Ok(())
    }
}
