//! `porbeagle report`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::Failure;
use super::files::Answer;
use super::presentation::Presentation;
use super::sources::Sources;
use crate::advice;
use crate::report::json;
use crate::report::text::{self, Layout};

/// Report on a saved profile, or export it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// A file that `run -o` or `merge` saved
    profile: PathBuf,

    /// What to write
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    presentation: Presentation,

    #[command(flatten)]
    sources: Sources,
}

const EXAMPLES: &str = "\
Examples:
  porbeagle report run.profile
  porbeagle report run.profile --format json -o run.json";

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    /// For a terminal
    #[default]
    Text,
    /// For programs
    Json,
}

impl Report {
    pub fn execute(self) -> Result<u8, Failure> {
        let answer = Answer::open(self.output.as_deref(), &[&self.profile])?;
        let profile = self.presentation.profile(self.sources.open(&self.profile)?)?;
        let advice = advice::advise(&profile, profile.mode);
        let layout = Layout { width: answer.width(), top: self.presentation.top() };
        answer.give(&match self.format {
            Format::Text => {
                text::ending(&profile, layout.width)
                    + &text::render(&profile, profile.mode, &advice, layout)
            }
            Format::Json => json::render(&profile, profile.mode, &advice),
        })
    }
}
