//! The options that leave parts of a run out.

use clap::Args;
use porbeagle_sim::{Function, Note, Options, Program};

use super::Failure;
use super::values::count;
use crate::record::Record;
use crate::symbols::{self, Name};

pub const USUAL_WARM_UP: u64 = 1_000_000;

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

    /// Warm the caches and predictors with the last N instructions before the start [default: 1000000]
    #[arg(long, value_name = "N", value_parser = count)]
    warm_up: Option<u64>,
}

impl Window {
    pub fn apply(&self, program: &Program, options: &mut Options) -> Result<(), Failure> {
        if self.warm_up.is_some() && self.skip.is_none() && self.start_at.is_none() {
            return Err(Failure::usage(
                "--warm-up uses what is left out: add --skip or --start-at",
            ));
        } else if self.warm_up > Some(LONGEST_WARM_UP) {
            let fix = "for a longer one, record from earlier and --mark the part that matters";
            return Err(Failure::usage(format!(
                "--warm-up can be at most {LONGEST_WARM_UP}: {fix}"
            )));
        }
        (options.skip, options.warm_up) =
            (self.skip.unwrap_or(0), self.warm_up.unwrap_or(USUAL_WARM_UP));
        options.marked_functions.extend(starts_of("--mark", &self.mark, program)?);
        options.start_at = starts_of("--start-at", self.start_at.as_slice(), program)?;
        options.stop_at = starts_of("--stop-at", self.stop_at.as_slice(), program)?;
        Ok(())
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

/// Where each function with one of `names` starts.
pub fn starts_of(option: &str, names: &[String], program: &Program) -> Result<Vec<u64>, Failure> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let named =
        Vec::from_iter(program.symbols().iter().map(|it| (Name::of_symbol(&it.name), it.address)));
    let cause = match named.is_empty() {
        true => {
            "The program has no symbols: give them with --symbols, or use a build that is not stripped"
        }
        false => "If it was inlined, declare it __attribute__((noinline))",
    };
    let found: Result<Vec<_>, _> = names.iter().map(|name| symbols::find(name, &named)).collect();
    let found = found.map_err(|problem| Failure::usage(format!("{option}: {problem}. {cause}")))?;
    Ok(found.into_iter().flatten().copied().collect())
}
