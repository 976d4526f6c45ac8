//! Where names, lines and source text come from.

use std::path::Path;

use clap::Args;
use porbeagle_sim::{Machine, Program, Recording};

use super::Failure;
use crate::record::Record;

/// The options that every command with a profile shares.
#[derive(Args, Default)]
pub struct Sources {}

impl Sources {
    /// The record of a run of `program`, which was read from `origin`.
    pub fn record(
        &self,
        recording: Recording,
        program: &Program,
        _origin: Option<&Path>,
        machine: &Machine,
    ) -> Record {
        Record::new(recording, program, machine)
    }

    /// A saved profile.
    pub fn open(&self, path: &Path) -> Result<Record, Failure> {
        Record::open(path).map_err(|error| Failure::cannot_go_on(format!("{path:?} {error}")))
    }
}
