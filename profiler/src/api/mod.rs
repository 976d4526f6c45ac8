//! The library's public face. Everything else in the crate may change between releases.

mod diff;
mod inputs;
mod view;

use std::ops::ControlFlow;
use std::path::Path;

use porbeagle_sim::{Ending, Event};

use crate::advice;
use crate::listing::Lister;
use crate::output::Output;
use crate::pipeline::excerpts::Bursts;
use crate::profile::{self, Scope};
use crate::record::{Choices, Record};
use crate::report::text::{self, Layout};
use crate::report::{html, json, listing};
use crate::symbols::{self, SourceSearch};
pub use diff::Diff;
pub use inputs::{Machine, Options, Program};
pub use view::{Export, Row};

/// Text is laid out as the command's is for a file.
const LAYOUT: Layout = Layout { width: 80, top: 10 };

/// Why something could not be done, and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn error(message: impl std::fmt::Display) -> Error {
    Error(message.to_string())
}

fn without_colour(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

fn page(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).expect("memory takes any write");
    String::from_utf8(bytes).expect("a page is UTF-8")
}

/// What a run cost, or several runs together. It needs neither the program nor the machine.
pub struct Profile {
    shown: profile::Profile,
    /// The sums, if what is shown is their mean.
    sums: Option<Record>,
}

impl Profile {
    fn of(record: Record) -> Self {
        let sums = record.is_mean.then(|| record.clone());
        Self { shown: profile::Profile::new(record, Default::default()), sums }
    }

    fn record(&self) -> &Record {
        self.sums.as_ref().unwrap_or(&self.shown)
    }

    /// Runs `program` to its end. A guest that crashes still gives a profile. Of a universal file,
    /// the slice runs that suits `machine`, with the program's present word size if it can.
    pub fn run(program: &Program, machine: &Machine, options: &Options) -> Result<Self, Error> {
        let (Program(program), Machine(machine)) = (program, machine);
        let slice = |arch| program.slice_for(std::slice::from_ref(machine), arch);
        let program = &slice(Some(program.arch())).or_else(|_| slice(None)).map_err(error)?;
        let (named, (options, librarian)) = (options.named(), options.for_run(program)?);
        let choices = Choices::new(&options, named);
        let recording =
            porbeagle_sim::run(program, machine, &options, |_| ControlFlow::Continue(()));
        let mut recording = recording.map_err(error)?;
        if let Ending::Exited(_) = recording.ending {
            librarian.check(program, &recording.modules).map_err(Error)?;
        }
        let bursts = Bursts::take(&mut recording, options.timeline_bursts);
        let mut profile = Self::of(Record { choices, ..Record::new(recording, program, machine) });
        bursts.give_to(&mut profile.shown);
        Ok(profile)
    }

    /// The same profile with the text of the source files that can be found, where they were
    /// compiled or in `folders`.
    pub fn with_source(&self, folders: &[std::path::PathBuf]) -> Self {
        let mut record = self.record().clone();
        symbols::keep_text(
            &mut record,
            &SourceSearch { folders, moves: &[], program: None, built_in: &[] },
        );
        Self::of(record)
    }

    /// Reads a file that [`Self::save`] or the command wrote, in this version or an earlier one.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Record::open(path).map(Self::of).map_err(|why| error(format!("{path:?} {why}")))
    }

    /// Writes the file in one step.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let written = Output::open(path).and_then(|file| file.write(&self.record().to_bytes()));
        written.map_err(|why| error(format!("cannot write {path:?}: {why}")))
    }

    /// The sum of the runs of both, which must be of one build on one machine.
    pub fn merge(&self, other: &Self) -> Result<Self, Error> {
        let mut sum = Record { is_mean: false, ..self.record().clone() };
        sum.merge(other.record().clone()).map_err(|why| error(format!("cannot merge: {why}")))?;
        Ok(Self::of(sum))
    }

    /// The mean of its runs.
    pub fn mean(&self) -> Self {
        Self::of(Record { is_mean: true, ..self.record().clone() })
    }

    /// The status with which `porbeagle run` would exit.
    pub fn exit_status(&self) -> u8 {
        self.shown.exit_status()
    }

    /// How often `event` happened, or `None` if the run's fidelity does not model it.
    pub fn total(&self, event: Event, scope: Scope) -> Option<u64> {
        self.shown.models(event).then(|| self.shown.totals.counts(scope)[event])
    }

    /// The summary and the advice, as `porbeagle report` prints them.
    pub fn text(&self) -> String {
        let (profile, advice) = (&self.shown, advice::advise(&self.shown, self.shown.mode));
        without_colour(
            &(text::ending(profile, LAYOUT.width)
                + &text::render(profile, profile.mode, &advice, LAYOUT)),
        )
    }

    /// The same as JSON.
    pub fn json(&self) -> String {
        json::render(&self.shown, self.shown.mode, &advice::advise(&self.shown, self.shown.mode))
    }

    /// The interactive page. It has pipeline diagrams if the run had `Options::pipelines`.
    pub fn html(&self) -> String {
        let advice = advice::advise(&self.shown, self.shown.mode);
        page(|out| html::profile(out, &self.shown, &advice))
    }

    /// A function's source and assembly with their costs, as `porbeagle annotate` prints them.
    pub fn annotate(&self, function: &str) -> Result<String, Error> {
        let (profile, advice) = (&self.shown, advice::advise(&self.shown, self.shown.mode));
        let lister = Lister::new(profile, profile.mode.scope(), &advice);
        let functions = profile.functions_called(function).map_err(Error)?;
        let listings = Vec::from_iter(functions.into_iter().map(|it| lister.list(it)));
        let view = listing::View { show: None, all: false, layout: LAYOUT };
        Ok(without_colour(&listing::render(profile, &listings, view)))
    }
}
