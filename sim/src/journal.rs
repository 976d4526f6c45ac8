//! Runs a guest once and times it many times.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use crate::os::Log;

/// What a run does with a [`Journal`].
#[derive(Clone, Debug, Default)]
pub enum Journalling {
    /// The guest uses the host, and nothing is kept.
    #[default]
    Off,
    /// The guest uses the host. When the run ends, the journal holds what the host told it.
    Record(Journal),
    /// The journal stands in for the host, which is neither read nor written. Output goes nowhere,
    /// unless to `Streams::Capture`. A guest that needs what the journal lacks ends as
    /// `Ending::Unsupported`.
    Replay(Journal),
}

/// All that a guest learnt from the host in one run: its standard input, and the files and folders
/// that it used. Clones share their contents.
#[derive(Clone)]
pub struct Journal {
    pub(crate) limit: u64,
    log: Arc<Mutex<Result<Arc<Log>, String>>>,
}

impl Default for Journal {
    fn default() -> Self {
        Self::with_limit(Self::USUAL_LIMIT)
    }
}

impl Journal {
    /// The most bytes that a default journal holds.
    pub(crate) const USUAL_LIMIT: u64 = 1 << 30;

    /// An empty journal. A run that needs more than `bytes` goes on, and leaves it incomplete.
    pub fn with_limit(bytes: u64) -> Self {
        Self { limit: bytes, log: Arc::new(Mutex::new(Err("no run has been recorded".into()))) }
    }

    /// Whether it holds a run, and so can be replayed.
    pub fn is_complete(&self) -> bool {
        self.log().is_ok()
    }

    /// Why it cannot be replayed, if it cannot.
    pub fn why_incomplete(&self) -> Option<String> {
        self.log().err()
    }

    /// Shows `visit` the data that the guest read. Equal runs show the same bytes on any host.
    pub fn visit_input(&self, visit: impl FnMut(&[u8])) {
        if let Ok(log) = self.log() {
            log.input().for_each(visit);
        }
    }

    pub(crate) fn log(&self) -> Result<Arc<Log>, String> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn keep(&self, log: Result<Log, String>) {
        *self.log.lock().unwrap_or_else(PoisonError::into_inner) = log.map(Arc::new);
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Journal").field("is_complete", &self.is_complete()).finish()
    }
}
