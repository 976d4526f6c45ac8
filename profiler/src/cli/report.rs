//! `porbeagle report`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::Failure;
use super::files::Answer;
use super::presentation::Presentation;
use super::sources::Sources;
use super::view::{Arrangement, Mining};
use crate::advice;
use crate::profile::Profile;
use crate::report::text::{self, Layout};
use crate::report::{json, view};
use crate::view::{Graph, Group, Shape, View};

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
    arrangement: Arrangement,

    #[command(flatten)]
    mining: Mining,

    #[command(flatten)]
    sources: Sources,
}

const EXAMPLES: &str = "\
Examples:
  porbeagle report run.profile
  porbeagle report run.profile --format json -o run.json
  porbeagle report run.profile --view tree --focus parse
  porbeagle report run.profile --view heavy --by l2_misses --charge-library no-lines
  porbeagle report run.profile --format callgrind -o callgrind.out";

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    /// For a terminal
    #[default]
    Text,
    /// For programs
    Json,
    /// A view, for spreadsheets
    Csv,
    /// For KCachegrind and callgrind_annotate
    Callgrind,
    /// Stacks, for flame graphs and speedscope
    Folded,
}

impl Report {
    pub fn execute(self) -> Result<u8, Failure> {
        self.refuse_idle_options()?;
        let answer = Answer::open(self.output.as_deref(), &self.sources.with(&self.profile))?;
        let profile = self.presentation.profile(self.sources.open(&self.profile)?)?;
        let width = answer.width();
        answer.give(&if self.is_summary() {
            self.summary(&profile, width)
        } else {
            self.view(&profile, width)?
        })
    }

    fn is_summary(&self) -> bool {
        matches!(self.format, Format::Text | Format::Json)
            && self.arrangement == Arrangement::default()
            && self.mining == Mining::default()
    }

    fn refuse_idle_options(&self) -> Result<(), Failure> {
        let Self { format, presentation, arrangement, .. } = self;
        let (is_summary, has_top) = (self.is_summary(), presentation.top.is_some());
        let is_flat =
            *format != Format::Folded && arrangement.view.is_none_or(|it| it == Shape::Flat);
        let shows_code = *format == Format::Text && arrangement.group == Some(Group::Address);
        let refusals = [
            (
                *format == Format::Callgrind && (*arrangement != Arrangement::default() || has_top),
                "--format callgrind holds every count, instruction and call: leave out --view, \
                 --by, --group, --inlines, --top, --depth and --hide-below",
            ),
            (
                *format == Format::Folded && arrangement.view.is_some_and(|it| it != Shape::Tree),
                "--format folded is always a tree: leave out --view",
            ),
            (
                is_flat && arrangement.depth.is_some(),
                "a flat view has no --depth: add --view tree or --view heavy",
            ),
            (
                arrangement.inlines && arrangement.group == Some(Group::Library),
                "inlined code is in its caller's library: leave out --inlines",
            ),
            (
                !is_summary && presentation.mode.is_some(),
                "--mode is for the summary: in a view or an export, use --by or --marked",
            ),
            (
                !is_summary && !shows_code && presentation.syntax.is_some(),
                "only a text view with --group address shows instructions: leave out --syntax",
            ),
            (
                is_summary && *format == Format::Json && has_top,
                "the JSON summary lists everything: leave out --top, or add --view flat",
            ),
        ];
        let refusal = refusals.into_iter().find(|(applies, _)| *applies);
        refusal.map_or(Ok(()), |(_, message)| Err(Failure::usage(message)))
    }

    fn summary(&self, profile: &Profile, width: usize) -> String {
        let advice = advice::advise(profile, profile.mode);
        if self.format == Format::Json {
            return json::render(profile, profile.mode, &advice);
        }
        let layout = Layout { width, top: self.presentation.top() };
        text::ending(profile, width) + &text::render(profile, profile.mode, &advice, layout)
    }

    fn view(mut self, profile: &Profile, width: usize) -> Result<String, Failure> {
        let selection = self.mining.selection();
        if self.format == Format::Callgrind {
            let graph = Graph::new(profile, &selection).map_err(Failure::usage)?;
            return Ok(view::callgrind(profile, &graph));
        }
        if self.format == Format::Folded {
            self.arrangement.view = Some(Shape::Tree);
        }
        let (top, is_text) = (self.presentation.top, self.format == Format::Text);
        let options = self.arrangement.options(profile, selection, top, is_text);
        let rows = View::new(profile, options).map_err(Failure::usage)?;
        match self.format {
            Format::Json => view::json(profile, &rows).map_err(Failure::cannot_go_on),
            Format::Csv => view::csv(profile, &rows).map_err(Failure::cannot_go_on),
            Format::Folded => Ok(view::folded(&rows)),
            _ => Ok(view::text(profile, &rows, width)),
        }
    }
}
