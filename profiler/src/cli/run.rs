//! `porbeagle run`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use clap::Args;
use porbeagle_sim::{Clock, Options, Program};

use super::Failure;
use super::job::Job;
use super::values::{CLOCKS, choice, count, pair};

/// Run a program and report where its cycles went
///
/// The guest keeps standard input and output. The report goes to standard error, and the exit
/// status is the guest's.
#[derive(Args)]
#[command(after_help = EXAMPLES, override_usage = "porbeagle run [OPTIONS] [--] PROGRAM [ARG...]")]
pub struct Run {
    /// A static Linux executable for PowerPC or x86, or PowerPC assembly (.s), then its own arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,

    #[command(flatten)]
    job: Job,

    /// Give the guest an environment variable. It inherits none
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair, help_heading = "Guest")]
    env: Vec<(String, String)>,

    /// Run privileged, as a driver does
    #[arg(long, help_heading = "Guest")]
    supervisor: bool,

    /// What drives the clocks that the guest reads
    #[arg(long, default_value = "cycles", value_parser = choice(CLOCKS), help_heading = "Guest")]
    clock: Clock,

    /// Stop after N instructions and report, with exit status 124
    #[arg(long, value_name = "N", value_parser = count, help_heading = "Guest")]
    max_instructions: Option<u64>,
}

const EXAMPLES: &str = "\
Examples:
  porbeagle run --cpu g4 -- ./bzip2 -c big.txt > big.bz2
  porbeagle run --mode l2-miss --set l2.size=1MiB ./matrix
  porbeagle run --cpu g5 --mode bandwidth ./copy
  porbeagle run --cpu core2 --syntax intel --mark decode ./player
  porbeagle run --quiet --json loop.json loop.s";

impl Run {
    pub fn execute(self) -> Result<u8, Failure> {
        let path = Path::new(&self.command[0]);
        let mut options = Options::default();
        options.clock = self.clock;
        options.supervisor = self.supervisor;
        options.max_instructions = self.max_instructions;
        options.arguments =
            self.command[1..].iter().map(|word| word.as_encoded_bytes().to_vec()).collect();
        // As in a shell, the last value given for a name wins.
        let environment = BTreeMap::from_iter(self.env);
        options.environment =
            environment.iter().map(|(name, value)| format!("{name}={value}").into()).collect();
        let program = Program::open(path).map_err(Failure::cannot_go_on)?;
        self.job.profile(&program, Some(path), options)
    }
}
