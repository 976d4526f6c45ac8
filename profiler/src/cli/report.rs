//! `porbeagle report`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use porbeagle_sim::HeapTrace;

use super::Failure;
use super::files::Answer;
use super::page::PageOptions;
use super::presentation::Presentation;
use super::sources::Sources;
use super::trace::{Reading, SignPosts, trace_of};
use super::view::{Arrangement, Mining};
use crate::advice;
use crate::profile::{Profile, Scope};
use crate::report::text::{self, Layout};
use crate::report::{self, html, json, view};
use crate::system::{self, Events};
use crate::view::{Graph, Group, HeapWeight, Selection, Shape, View, of_heap};

/// Report on a saved profile, or export it
#[derive(Args)]
pub struct Report {
    /// A file that `run -o` or `merge` saved
    profile: PathBuf,

    /// What to write
    #[arg(long, value_enum, default_value_t, default_value_if("open", "true", "html"))]
    format: Format,

    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Show the page of --format html in the browser. Without -o, it goes in the temporary folder
    #[arg(long)]
    open: bool,

    #[command(flatten)]
    presentation: Presentation,

    #[command(flatten)]
    arrangement: Arrangement,

    #[command(flatten)]
    mining: Mining,

    #[command(flatten)]
    reading: Reading,

    #[command(flatten)]
    sign_posts: SignPosts,

    #[command(flatten)]
    sources: Sources,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    /// For a terminal
    #[default]
    Text,
    /// For programs
    Json,
    /// An interactive page that needs no other file
    Html,
    /// A view, for spreadsheets
    Csv,
    /// For KCachegrind and callgrind_annotate
    Callgrind,
    /// Stacks, for flame graphs and speedscope
    Folded,
    /// The timeline of a system trace, for ui.perfetto.dev
    Perfetto,
}

/// How many records a table has in text, unless `--top` says.
const USUAL_RECORDS: usize = 100;

impl Report {
    pub fn execute(self) -> Result<u8, Failure> {
        self.refuse_idle_options()?;
        let names = self.sign_posts.read()?;
        let inputs =
            Vec::from_iter(self.sources.with(&self.profile).into_iter().chain(names.files()));
        let answer = Answer::open(self.output.as_deref(), &inputs)?;
        let mut record = self.sources.open(&self.profile)?;
        names.give_to(&mut record)?;
        let profile = self.presentation.profile(record)?;
        let width = answer.width();
        if self.format == Format::Html {
            let advice = advice::advise(&profile, profile.mode);
            let page = PageOptions { html: self.output.clone(), open: self.open };
            return page.answer(|out| html::profile(out, &profile, &advice));
        } else if self.lists_records() {
            return self.records(&profile, answer);
        } else if self.is_summary() && self.format == Format::Json {
            let advice = advice::advise(&profile, profile.mode);
            return answer.stream(|out| json::write(out, &profile, profile.mode, &advice));
        }
        answer.give(&if self.is_summary() {
            self.summary(&profile, width)
        } else {
            self.view(&profile, width)?
        })
    }

    fn is_summary(&self) -> bool {
        matches!(self.format, Format::Text | Format::Json | Format::Html)
            && self.arrangement == Arrangement::default()
            && self.mining == Mining::default()
            && self.reading == Reading::default()
    }

    fn lists_records(&self) -> bool {
        self.reading.table.is_some() || self.format == Format::Perfetto
    }

    fn records(&self, profile: &Profile, answer: Answer) -> Result<u8, Failure> {
        let (trace, Mining { thread, process, .. }) = (trace_of(profile)?, &self.mining);
        let filter = self.reading.filter(*thread, *process);
        filter.check(trace).map_err(Failure::usage)?;
        let events = Events::new(profile, trace, filter);
        let usual = if self.format == Format::Text { USUAL_RECORDS } else { usize::MAX };
        let top = self.presentation.top.unwrap_or(usual);
        answer.stream(|out| match self.format {
            Format::Perfetto => report::system::perfetto(out, profile, &events),
            Format::Json => report::system::json_table(out, profile, &events, top),
            Format::Csv => report::system::csv(out, profile, &events, top),
            _ => report::system::text(out, profile, &events, top),
        })
    }

    /// The profile that a view of a trace is made from, if one was asked for.
    fn traced(&mut self, profile: &Profile) -> Result<Option<Profile>, Failure> {
        if self.reading == Reading::default() {
            return Ok(None);
        }
        let trace = trace_of(profile)?;
        let weight = self.reading.weight(trace)?;
        let Some(class) = self.reading.of else {
            return Ok(Some(system::with_waits(profile, trace)));
        };
        self.arrangement.by = Some(weight.carrier());
        if self.format != Format::Folded && self.arrangement.view.is_none() {
            self.arrangement.view = Some(Shape::Heavy);
            self.arrangement.group.get_or_insert(Group::Line);
        }
        Ok(Some(system::weighed(profile, trace, class)))
    }

    /// The allocations that a view is of, if it is. A heap trace does not know the mark.
    fn heap<'a>(
        &self,
        profile: &'a Profile,
        selection: &Selection,
    ) -> Result<Option<(&'a HeapTrace, HeapWeight)>, Failure> {
        let is_usual = self.arrangement.by.is_none()
            && self.format != Format::Callgrind
            && selection.scope == Scope::Whole;
        match (&profile.heap, self.arrangement.heap) {
            (Some(heap), Some(weight)) => Ok(Some((heap, weight))),
            (Some(heap), None) => Ok(is_usual.then(|| (heap, HeapWeight::default()))),
            (None, Some(_)) => Err(Failure::usage(
                "this profile has no allocations: record them with --mode malloc",
            )),
            (None, None) => Ok(None),
        }
    }

    fn refuse_idle_options(&self) -> Result<(), Failure> {
        let Self { format, presentation, arrangement, .. } = self;
        let (is_summary, has_top) = (self.is_summary(), presentation.top.is_some());
        let is_flat =
            *format != Format::Folded && arrangement.view.is_none_or(|it| it == Shape::Flat);
        let shows_code = *format == Format::Text && arrangement.group == Some(Group::Address);
        let (lists_records, Reading { of, blocked, on_cpu, .. }) =
            (self.lists_records(), &self.reading);
        let is_flat = is_flat && (of.is_none() || arrangement.view.is_some());
        let refusals = [
            (self.open && *format != Format::Html, "--open shows a page: leave out --format"),
            (
                *format == Format::Html && (!is_summary || has_top),
                "a page has every view, and you choose among them in the browser: leave out the \
                 options of a view, a table and --top",
            ),
            (
                lists_records
                    && (*arrangement != Arrangement::default()
                        || self.mining.prunes()
                        || of.is_some()
                        || *blocked),
                "a table or a timeline lists records: of the options of a view, it takes only \
                 --process and --thread",
            ),
            (
                lists_records && matches!(format, Format::Callgrind | Format::Folded),
                "a table can be written as text, json, csv or perfetto",
            ),
            (
                *format == Format::Perfetto && has_top,
                "a timeline has every record: leave out --top",
            ),
            (
                !lists_records && on_cpu.is_some(),
                "only records say on which CPU they were: add --table, or leave out --on-cpu",
            ),
            (
                *format == Format::Callgrind && of.is_some(),
                "--format callgrind holds the counts of the run: leave out --of",
            ),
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
        let layout = Layout { width, top: self.presentation.top() };
        text::ending(profile, width) + &text::render(profile, profile.mode, &advice, layout)
    }

    fn view(mut self, profile: &Profile, width: usize) -> Result<String, Failure> {
        let traced = self.traced(profile)?;
        let mut selection = std::mem::take(&mut self.mining).selection();
        let traced = match self.heap(profile, &selection)?.filter(|_| traced.is_none()) {
            Some((heap, weight)) => {
                self.arrangement.by = Some(weight.carrier());
                Some(of_heap(profile, heap, &mut selection))
            }
            None => traced,
        };
        let profile = traced.as_ref().unwrap_or(profile);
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
