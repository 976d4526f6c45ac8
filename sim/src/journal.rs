//! Runs a guest once and times it many times.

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
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Journal {}

impl Journal {
    /// Whether it holds a run, and so can be replayed. No run fills one yet.
    pub fn is_complete(&self) -> bool {
        false
    }
}
