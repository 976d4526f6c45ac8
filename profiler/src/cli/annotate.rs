//! `porbeagle annotate`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::Failure;
use super::files::Answer;
use super::presentation::Presentation;
use super::sources::Sources;
use crate::advice;
use crate::listing::Lister;
use crate::profile::Scope;
use crate::report::listing::{self, Show, View};
use crate::report::text::Layout;

/// Show a function's source and assembly, with what each line and instruction cost
#[derive(Args)]
pub struct Annotate {
    /// A file that `run -o` or `merge` saved
    profile: PathBuf,

    /// A function's name, or an address within it such as 0x10000400
    function: String,

    /// What to show [default: both, or assembly if there is no source]
    #[arg(long, value_enum)]
    show: Option<Show>,

    /// Also show long stretches of code that never ran
    #[arg(long)]
    all: bool,

    /// How many columns to fill [default: the terminal's, or 80]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(50..))]
    width: Option<u16>,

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

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    /// For a terminal
    #[default]
    Text,
    /// Every instruction and line, for programs
    Json,
}

impl Annotate {
    pub fn execute(self) -> Result<u8, Failure> {
        if self.format == Format::Json && (self.show.is_some() || self.width.is_some()) {
            return Err(Failure::usage(
                "--show and --width shape the text, and JSON has everything: leave them out",
            ));
        }
        let answer = Answer::open(self.output.as_deref(), &self.sources.with(&self.profile))?;
        let profile = self.presentation.profile(self.sources.open(&self.profile)?)?;
        let scope = profile.mode.scope();
        if scope == Scope::Marked && !profile.has_marks() {
            return Err(Failure::usage(
                "nothing was marked in this run: use --mode time, or run with --mark FUNCTION",
            ));
        }
        let functions = profile.functions_called(&self.function).map_err(Failure::usage)?;
        let advice = advice::advise(&profile, profile.mode);
        let lister = Lister::new(&profile, scope, &advice);
        let listings = Vec::from_iter(functions.into_iter().map(|it| lister.list(it)));
        let width = self.width.map_or(answer.width(), usize::from);
        let layout = Layout { width, top: self.presentation.top() };
        answer.give(&match self.format {
            Format::Text => listing::render(
                &profile,
                &listings,
                View { show: self.show, all: self.all, layout },
            ),
            Format::Json => listing::json::render(&profile, &listings),
        })
    }
}
