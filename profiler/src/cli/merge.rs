//! `porbeagle merge`.

use std::path::PathBuf;

use clap::Args;

use super::Failure;
use super::files::Destination;
use super::sources::Sources;

/// Add up or average saved profiles of one program
#[derive(Args)]
pub struct Merge {
    /// Files that `run -o` or `merge` saved
    #[arg(required = true, value_name = "PROFILE")]
    profiles: Vec<PathBuf>,

    /// The profile to write. It may be one of those that are read
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Give the mean of the runs, and not their sum
    #[arg(long)]
    average: bool,

    #[command(flatten)]
    sources: Sources,
}

impl Merge {
    pub fn execute(self) -> Result<u8, Failure> {
        let destination =
            Destination::for_profile(&self.output, self.sources.symbols.as_deref().as_slice())?;
        let (first, others) = (&self.profiles[0], &self.profiles[1..]);
        let mut sum = self.sources.open(first)?;
        for path in others {
            sum.merge(self.sources.open(path)?).map_err(|why| {
                Failure::usage(format!("{first:?} and {path:?} cannot be merged: {why}"))
            })?;
        }
        sum.is_mean = self.average;
        destination.write(&sum.to_bytes()).map(|()| 0)
    }
}
