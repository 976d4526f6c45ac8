//! `porbeagle sweep`.

mod pieces;
mod plan;
mod rows;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;
use porbeagle_sim::{Ending, Fidelity, Journal, Journalling};

use super::files::{Destination, check_apart};
use super::guest::{Depth, Guest, locate};
use super::limits::positive_count;
use super::machine::Settings;
use super::page::{Page, PageOptions};
use super::replay::Subject;
use super::slice::Slice;
use super::sources::Sources;
use super::terminal::{answer, tell, width_of};
use super::window::Window;
use super::{Failure, watch};
use crate::profile::INTERRUPTED;
use crate::report::html;
use crate::report::sweep::{self, Measure, Row};
use crate::symbols::Build;
use pieces::Shard;
use plan::{Axis, Plan};

/// Run a program on every combination of some settings, and compare them
///
/// The program runs once with its real input and output. Each combination then replays that run,
/// in parallel. The table goes to standard error.
#[derive(Args)]
#[command(override_usage = USAGE)]
pub struct Sweep {
    /// A program as for `run`, then its own arguments
    #[arg(required_unless_present = "join", trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,

    /// Try each of these values of a parameter, or of `cpu`. It can be given again
    #[arg(long, value_name = "KEY=A,B,...", value_parser = Axis::parse, help_heading = "Sweep")]
    vary: Vec<Axis>,

    /// How many combinations run at once [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Sweep")]
    jobs: Option<u16>,

    /// The most combinations that a sweep may have
    #[arg(long, value_name = "N", default_value = "4096", value_parser = positive_count)]
    #[arg(hide_short_help = true, help_heading = "Limits")]
    max_combinations: usize,

    /// Run only piece I of N, counting from 1, and save it with --json
    #[arg(long, value_name = "I/N", value_parser = Shard::parse, requires = "json", help_heading = "Sweep")]
    shard: Option<Shard>,

    /// Run nothing, but join the pieces in these files. The table goes to standard output
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = "Sweep",
        conflicts_with_all = ["command", "vary", "jobs", "shard", "cpu", "arch", "symbols", "Settings", "Depth", "Window", "Guest", "RunLimits"])]
    join: Vec<PathBuf>,

    /// Machines that `porbeagle cpus` lists, or TOML files [default: g4, g5 or core2, to suit the program]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', help_heading = "Machine")]
    cpu: Vec<String>,

    #[command(flatten)]
    slice: Slice,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    depth: Depth,

    #[command(flatten)]
    window: Window,

    #[command(flatten)]
    guest: Guest,

    /// Take function names from an unstripped copy of the program, or from its debug file
    #[arg(long, value_name = "FILE", help_heading = "Guest")]
    symbols: Option<PathBuf>,

    /// The count that rows are compared by, such as l1d_misses [default: time, or L2 misses without cycles]
    #[arg(long, value_name = "COUNT", help_heading = "Report")]
    by: Option<String>,

    /// Also write the rows as JSON; - is standard output
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    json: Option<PathBuf>,

    /// Also write the rows as CSV; - is standard output
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    csv: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Report")]
    page: PageOptions,

    /// Show no table and no progress, only what went wrong
    #[arg(short, long, help_heading = "Report")]
    quiet: bool,
}

const USAGE: &str = "porbeagle sweep --vary KEY=A,B,... [OPTIONS] [--] PROGRAM [ARG...]
       porbeagle sweep --join FILE... [OPTIONS]";

/// The files that the rows go to.
struct Files {
    json: Option<Destination>,
    csv: Option<Destination>,
    page: Option<Page>,
}

impl Files {
    fn each(&self) -> [(&str, Option<&Destination>); 3] {
        let html = self.page.as_ref().map(|page| &page.file);
        [("--json", self.json.as_ref()), ("--csv", self.csv.as_ref()), ("--html", html)]
    }
}

impl Sweep {
    pub fn execute(self) -> Result<u8, Failure> {
        let (rows, files) = if self.join.is_empty() {
            self.run()?
        } else {
            let rows = pieces::join(&self.join)?;
            self.check_measure(rows[0].fidelity)?;
            (rows, self.files(&Vec::from_iter(self.join.iter().map(PathBuf::as_path)))?)
        };
        let is_output_taken =
            files.each().iter().any(|(_, file)| file.is_some_and(Destination::is_standard_output));
        let measure = Measure::of(&rows, self.by.as_deref());
        let json = files.json.map_or(Ok(()), |file| file.write(sweep::json(&rows).as_bytes()));
        let csv = files.csv.map_or(Ok(()), |file| file.write(&sweep::csv(&rows)));
        let page =
            files.page.map_or(Ok(()), |it| it.write(|out| html::sweep(out, &rows, &measure)));
        if self.quiet {
            tell(&sweep::failures(&rows, width_of(std::io::stderr())));
        } else if self.join.is_empty() || is_output_taken {
            tell(&format!("\n{}", sweep::text(&rows, &measure, width_of(std::io::stderr()))));
        } else {
            answer(&sweep::text(&rows, &measure, width_of(std::io::stdout())))?;
        }
        json.and(csv).and(page)?;
        let failed = rows.iter().filter(|row| row.error.is_some());
        let status = failed.chain(&rows).map(|row| row.exit_status).find(|&status| status != 0);
        Ok(if watch::is_stop_wanted() { INTERRUPTED } else { status.unwrap_or(0) })
    }

    fn run(&self) -> Result<(Vec<Row>, Files), Failure> {
        let path = &*locate(&self.command);
        let cpus = Vec::from_iter(plan::named_cpus(&self.cpu, &self.vary));
        let Subject { program, replay, origin } =
            Subject::open(path, &self.command[1..], &cpus, &self.slice, &self.guest)?;
        let mut sources = Sources::default();
        sources.symbols.clone_from(&self.symbols);
        let debug = sources.debug_file(&mut Build::of(&program), Some(&origin))?;
        let named = debug.as_ref().map_or(Ok(None), |debug| debug.name_program(&program));
        let program = named.map_err(Failure::cannot_go_on)?.map_or(program, Into::into);
        let mut options = self.guest.options(&self.command[1..]);
        (options.fidelity, options.replay) = (self.depth.fidelity, replay.clone());
        let librarian = self.window.apply(&program, &[], &mut options)?;
        self.check_measure(options.fidelity)?;
        let plan =
            Plan::new(&self.cpu, &self.vary, &self.settings, &program, self.max_combinations)?;
        plan.check(&program, &options)?;
        let chosen = self.shard.unwrap_or(Shard::WHOLE).rows(plan.len())?;
        let inputs =
            plan.cpu_names().map(Path::new).chain([path]).chain(debug.as_ref().map(|it| &*it.path));
        let files =
            self.files(&Vec::from_iter(inputs.chain(replay.iter().flat_map(|it| it.inputs()))))?;
        // The guest might change its own file.
        let identity = self.shard.map(|_| pieces::identify(path, &program, &plan, &options));

        // Every piece records on the same machine, so that all replay the same run.
        let (journal, mut live) = (Journal::default(), options.clone());
        (live.fidelity, live.journal) = (Fidelity::Count, Journalling::Record(journal.clone()));
        let recording = watch::run(&program, &plan.machine(0), live, !self.quiet);
        let recording = recording.map_err(Failure::cannot_go_on)?;
        if recording.ending == Ending::Interrupted {
            let message = "interrupted before any combination had begun";
            return Err(Failure { status: INTERRUPTED, ..Failure::usage(message) });
        } else if let Some(reason) = journal.why_incomplete() {
            return Err(Failure::cannot_go_on(format!(
                "the program has run, but cannot be replayed, since {reason}: use \
                 `porbeagle run --set` for each combination"
            )));
        }

        librarian.check(&program, &recording.modules).map_err(Failure::usage)?;
        options.journal = Journalling::Replay(journal.clone());
        let mut rows = rows::replay(&program, &plan, &chosen, &options, self.jobs, !self.quiet)?;
        if let Some((shard, identity)) = self.shard.zip(identity) {
            pieces::label(&mut rows, shard, plan.len(), identity, &journal);
        }
        Ok((rows, files))
    }

    fn check_measure(&self, fidelity: Fidelity) -> Result<(), Failure> {
        let known = sweep::counts(fidelity);
        match &self.by {
            Some(by) if !known.contains(by) => Err(Failure::usage(format!(
                "--by: this sweep does not count {by:?}: use one of {}",
                known.join(", ")
            ))),
            _ => Ok(()),
        }
    }

    fn files(&self, inputs: &[&Path]) -> Result<Files, Failure> {
        let open = |option, path: &Option<PathBuf>| {
            path.as_ref().map(|path| Destination::open(option, path, inputs)).transpose()
        };
        let (json, csv) = (open("--json", &self.json)?, open("--csv", &self.csv)?);
        let files = Files { json, csv, page: self.page.prepare("--html", inputs)? };
        check_apart(&files.each()).map(|()| files)
    }
}
