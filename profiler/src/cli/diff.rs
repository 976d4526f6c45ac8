//! `porbeagle diff`.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use porbeagle_sim::Event;

use super::Failure;
use super::files::{Answer, check_apart};
use super::page::PageOptions;
use super::sources::Sources;
use crate::compare::{Comparison, Gate};
use crate::profile::{Profile, event_named};
use crate::report::text::Layout;
use crate::report::{diff, html};
use crate::wording;

/// The exit status when a gate fails.
const REGRESSION: u8 = 3;

/// Show what changed between two saved profiles, and fail on a regression
#[derive(Args)]
pub struct Diff {
    /// The profile to compare with
    old: PathBuf,

    /// The profile after the change
    new: PathBuf,

    /// Exit with status 3 if a count grew by more than a share or a number. It can be given again
    ///
    /// COUNT is any of the JSON report's, such as cycles, l2_misses or marked_cycles. That of a
    /// FUNCTION includes all that it calls; self_cycles and the like do not, and calls counts those.
    #[arg(long, value_name = "[FUNCTION:]COUNT=LIMIT")]
    fail_above: Vec<Gate>,

    /// The count by which functions are compared [default: cycles, or else instructions]
    #[arg(long, value_name = "COUNT", value_parser = event_named)]
    by: Option<Event>,

    /// What to write
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    page: PageOptions,

    /// How many functions the text and Markdown list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// For a terminal
    #[default]
    Text,
    /// For programs
    Json,
    /// An interactive page, in place of the text
    Html,
    /// For a pull request or a job's summary
    #[value(alias = "md")]
    Markdown,
}

impl Diff {
    pub fn execute(self) -> Result<u8, Failure> {
        let answer = Answer::open(self.output.as_deref(), &[&self.old, &self.new])?;
        let page = match self.format {
            Format::Html if self.page.html.is_some() => {
                return Err(Failure::usage(
                    "--format html and --html both ask for the page: give one",
                ));
            }
            Format::Html => None,
            _ => self.page.prepare("--html", &[&self.old, &self.new])?,
        };
        check_apart(&[("-o", answer.file()), ("--html", page.as_ref().map(|page| &page.file))])?;
        let open = |path| Ok(Profile::new(Sources::default().open(path)?, Default::default()));
        let (old, new) = (open(&self.old)?, open(&self.new)?);
        let labels = [&self.old, &self.new].map(|path| path.to_string_lossy().into());
        let mut comparison = Comparison::new([&old, &new], labels);
        if let Some(event) = self.by {
            comparison
                .rank_by(event)
                .map_err(|why| Failure::usage(format!("--by {}: {why}", wording::key(event))))?;
        }
        // A comparison that cannot be gated is still shown.
        let judged = comparison.judge(&self.fail_above);
        let layout = Layout { width: answer.width(), top: self.top };
        let as_page = |out: &mut dyn Write| html::diff(out, &comparison);
        match self.format {
            Format::Text => answer.give(&diff::text(&comparison, layout)),
            Format::Json => answer.give(&diff::json(&comparison)),
            Format::Markdown => answer.give(&diff::markdown(&comparison, self.top)),
            Format::Html => PageOptions { html: self.output, ..self.page }.answer(as_page),
        }?;
        page.map_or(Ok(()), |page| page.write(as_page))?;
        judged.map_err(|why| Failure::usage(format!("cannot apply --fail-above: {why}")))?;
        let failed = comparison.regressions();
        match failed.is_empty() {
            true => Ok(0),
            false => Err(Failure {
                status: REGRESSION,
                ..Failure::usage(format!("regression: {}", failed.join("; ")))
            }),
        }
    }
}
