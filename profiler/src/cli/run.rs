//! `porbeagle run`.

use std::ffi::OsString;

use clap::Args;

use super::Failure;
use super::guest::{Guest, locate};
use super::job::Job;
use super::slice::Slice;

/// Run a program and report where its cycles went
///
/// The guest keeps standard input and output. The report goes to standard error, and the exit
/// status is the guest's.
#[derive(Args)]
#[command(override_usage = "porbeagle run [OPTIONS] [--] PROGRAM [ARG...]")]
pub struct Run {
    /// A Linux or Mac OS X executable for PowerPC or x86, or PowerPC assembly (.s), then its own arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,

    #[command(flatten)]
    job: Job,

    #[command(flatten)]
    slice: Slice,

    #[command(flatten)]
    guest: Guest,
}

impl Run {
    pub fn execute(self) -> Result<u8, Failure> {
        let path = &locate(&self.command);
        let options = self.guest.options(&self.command[1..]);
        let program = self.slice.open(path, self.job.machine.cpu())?;
        self.job.profile(&program, Some(path), options)
    }
}
