//! The options that leave parts of a run out.

use std::path::PathBuf;

use clap::Args;
use porbeagle_sim::{Function, Note, Options, Program};

use super::Failure;
use super::values::count;
use crate::record::Record;
use crate::symbols::{self, Librarian, Name};

/// The warm-up is held in memory until it is needed.
const LONGEST_WARM_UP: u64 = 20_000_000;

/// Which part of a run is marked, and which is recorded.
#[derive(Args)]
#[command(next_help_heading = "Part of the run")]
pub struct Window {
    /// Treat the mark bit as set while this function is on the stack. It can be given again
    #[arg(long, value_name = "FUNCTION")]
    mark: Vec<String>,

    /// Leave out the first N instructions
    #[arg(long, value_name = "N", value_parser = count)]
    skip: Option<u64>,

    /// Leave out all before this function is first called, after any --skip
    #[arg(long, value_name = "FUNCTION")]
    start_at: Option<String>,

    /// Leave out all from the next call of this function on. The program still runs to its end
    #[arg(long, value_name = "FUNCTION")]
    stop_at: Option<String>,

    /// Record only from each chudStartRemotePerfMonitor of the program to its next stop
    #[arg(long, conflicts_with_all = ["skip", "start_at", "stop_at"])]
    remote: bool,

    /// Warm the caches and predictors with the last N instructions before the start [default: 1000000]
    #[arg(long, value_name = "N", value_parser = count)]
    warm_up: Option<u64>,
}

impl Window {
    /// The librarian that comes back, and is in `options`, knows what is left to find in libraries.
    pub fn apply(
        &self,
        program: &Program,
        debug_folders: &[PathBuf],
        options: &mut Options,
    ) -> Result<Librarian, Failure> {
        if self.warm_up.is_some() && self.skip.is_none() && self.start_at.is_none() && !self.remote
        {
            return Err(Failure::usage(
                "--warm-up uses what is left out: add --skip, --start-at or --remote",
            ));
        } else if self.warm_up > Some(LONGEST_WARM_UP) {
            let fix = "for a longer one, record from earlier and --mark the part that matters";
            return Err(Failure::usage(format!(
                "--warm-up can be at most {LONGEST_WARM_UP}: {fix}"
            )));
        }
        (options.skip, options.warm_up) =
            (self.skip.unwrap_or(0), self.warm_up.unwrap_or(Options::USUAL_WARM_UP));
        options.remote = self.remote;
        Librarian::new(debug_folders, options)
            .attend(self.named(), program, options)
            .map_err(Failure::usage)
    }

    /// The functions to mark, to start at and to stop at.
    pub fn named(&self) -> [&[String]; 3] {
        [&self.mark, self.start_at.as_slice(), self.stop_at.as_slice()]
    }

    /// Tells of each function that was to be marked, and is not in the record.
    pub fn notes(&self, record: &Record) -> Vec<Note> {
        let symbols = record.functions.iter().filter(|_| !self.mark.is_empty());
        let entered = Vec::from_iter(symbols.filter_map(|function| match function {
            Function::Named { name, .. } if !name.ends_with(".resolver") => {
                Some((Name::of_symbol(name), ()))
            }
            _ => None,
        }));
        let idle = self.mark.iter().filter(|name| symbols::find(name, &entered).is_err());
        let notes = idle.map(|name| {
            let message = format!(
                "`--mark {name}` marked no call: it never ran, or was inlined, or the C library chose \
                 a version with another name. The report has the names of all that ran."
            );
            Note { message, address: None }
        });
        notes.collect()
    }
}
