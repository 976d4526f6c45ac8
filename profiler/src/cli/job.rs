//! One run, from choosing the machine to writing the reports.

use std::cell::LazyCell;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use clap::Args;
use porbeagle_sim::{Ending, InstructionSet, Options, Program};

use super::files::{Destination, check_apart};
use super::guest::Depth;
use super::machine::MachineChoice;
use super::page::{Page, PageOptions};
use super::presentation::Presentation;
use super::sources::Sources;
use super::terminal::{tell, width_of};
use super::trace::Tracing;
use super::what_if::WhatIf;
use super::window::Window;
use super::{Failure, watch};
use crate::advice::{self, Advisory};
use crate::pipeline::excerpts::Bursts;
use crate::profile::{Mode, Place, Profile};
use crate::record::{Choices, Record};
use crate::report::text::{self, Layout};
use crate::report::{html, json};
use crate::symbols::{Build, DebugInfo};

/// The options that `run`, `replay` and `demo` share.
#[derive(Args)]
pub struct Job {
    #[command(flatten)]
    pub machine: MachineChoice,

    #[command(flatten)]
    depth: Depth,

    #[command(flatten)]
    window: Window,

    #[command(flatten)]
    presentation: Presentation,

    /// Measure each main advisory's gain, by timing the run again with its fix
    #[arg(long, help_heading = "Report")]
    what_if: bool,

    /// Save the profile, for `report`, `annotate`, `diff` and `merge`
    #[arg(short, long, value_name = "FILE", help_heading = "Report")]
    output: Option<PathBuf>,

    /// Also write the report as JSON; - is standard output
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    json: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Report")]
    page: PageOptions,

    /// Show no text report and no progress, only what went wrong
    #[arg(short, long, help_heading = "Report")]
    quiet: bool,

    #[command(flatten)]
    tracing: Tracing,

    #[command(flatten)]
    pub sources: Sources,
}

impl Job {
    /// Makes a system trace, with these names for its sign posts, unless `--mode` says otherwise.
    pub fn prefer_trace(&mut self, names: &'static [(u16, &'static str)]) {
        self.presentation.mode.get_or_insert(Mode::SystemTrace);
        self.tracing.sign_posts.built_in = names;
    }

    /// Runs `program`, which was read from `origin`, reports on it, and gives the exit status.
    pub fn profile(
        mut self,
        program: &Program,
        origin: Option<&Path>,
        mut options: Options,
    ) -> Result<u8, Failure> {
        let replay = options.replay.clone();
        let usual = replay.as_ref().map_or(program.default_machine(), |it| it.default_machine());
        let machine = self.machine.build(usual)?;
        options.fidelity = self.depth.fidelity;
        self.presentation
            .check(options.fidelity, machine.instruction_set() == InstructionSet::X86)?;
        options.study_caches = self.presentation.mode == Some(Mode::L2Miss);
        self.tracing.apply(self.presentation.mode, &machine, &mut options)?;
        let names = self.tracing.sign_posts.read()?;
        options.trace_heap = self.presentation.mode == Some(Mode::Malloc);
        let mut build = Build::of(program);
        let debug = self.sources.debug_file(&mut build, origin)?;
        let named = debug.as_ref().map_or(Ok(None), |debug| debug.name_program(program));
        let named = named.map_err(Failure::cannot_go_on)?;
        let program = named.as_ref().unwrap_or(program);
        let librarian = self.window.apply(program, &self.sources.debug_dir, &mut options)?;
        let debug_path = debug.as_ref().map(|debug| &*debug.path);
        let mut inputs = Vec::from_iter(
            [origin, debug_path, self.machine.cpu()].into_iter().flatten().chain(names.files()),
        );
        inputs.extend(replay.iter().flat_map(|replay| replay.inputs()));
        let files = Files {
            profile: self.output.map(|it| Destination::for_profile(&it, &inputs)).transpose()?,
            json: self.json.map(|it| Destination::open("--json", &it, &inputs)).transpose()?,
            page: self.page.prepare("--html", &inputs)?,
        };
        files.check_apart()?;
        let is_kept = files.profile.is_some() || files.page.is_some();

        let what_if = self.what_if.then(|| WhatIf::prepare(&mut options)).transpose()?;
        options.timeline_bursts = is_kept;
        let choices = Choices::new(&options, self.window.named());
        let mut recording =
            watch::run(program, &machine, options, !self.quiet).map_err(Failure::cannot_go_on)?;
        // A run that was cut short may not have come to the library in question.
        let names_exist = match recording.ending {
            Ending::Exited(_) => librarian.check(program, &recording.modules),
            _ => Ok(()),
        };
        let readings = recording.readings.take();
        let bursts = Bursts::take(&mut recording, is_kept);
        let mut record = Record { choices, ..Record::new(recording, program, &machine) };
        // A trace that was too long has been dropped, and the report must do without.
        match record.trace {
            Some(_) => names.give_to(&mut record)?,
            None => _ = self.presentation.mode.take_if(|mode| *mode == Mode::SystemTrace),
        }
        record.notes.extend(self.window.notes(&record));
        match &debug {
            Some(debug) => debug.add_lines(&mut record),
            None if build.debug_info == DebugInfo::Mismatched => record.images[0].build = build,
            None => {}
        }
        self.sources.find_lines(&mut record);
        if is_kept {
            self.sources.keep_text(&mut record, origin);
        }
        // The process ends next, and freeing a profile piece by piece would only delay that.
        let mut profile = ManuallyDrop::new(self.presentation.profile(record)?);
        bursts.give_to(&mut profile);
        if let Some(what_if) = what_if {
            what_if.measure(
                &mut profile,
                (program, &machine),
                readings,
                self.presentation.top(),
                !self.quiet,
            );
        }
        // The files come first, since a stalled terminal or a second Ctrl-C could lose them.
        let advice = LazyCell::new(|| advice::advise(&profile, profile.mode));
        let written = files.write(&profile, || &advice);
        if let Some(failure) = unsupported(&profile) {
            return written.and(Err(failure));
        }
        let layout = Layout { width: width_of(std::io::stderr()), top: self.presentation.top() };
        tell(&text::ending(&profile, layout.width));
        if !self.quiet {
            tell(&text::render(&profile, profile.mode, &advice, layout));
        }
        written.and(names_exist.map_err(Failure::usage)).map(|()| profile.exit_status())
    }
}

/// What a run is told to write.
struct Files {
    profile: Option<Destination>,
    json: Option<Destination>,
    page: Option<Page>,
}

impl Files {
    fn check_apart(&self) -> Result<(), Failure> {
        let html = self.page.as_ref().map(|page| &page.file);
        check_apart(&[
            ("-o", self.profile.as_ref()),
            ("--json", self.json.as_ref()),
            ("--html", html),
        ])
    }

    /// Each is tried, even if one before it has failed.
    fn write<'a>(
        self,
        profile: &Profile,
        advice: impl Fn() -> &'a [Advisory<'a>],
    ) -> Result<(), Failure> {
        let saved = self.profile.map_or(Ok(()), |file| file.write(&profile.to_bytes()));
        let json = self.json.map_or(Ok(()), |file| {
            file.write_with(|out| json::write(out, profile, profile.mode, advice()))
        });
        let page = self
            .page
            .map_or(Ok(()), |page| page.write(|out| html::profile(out, profile, advice())));
        saved.and(json).and(page)
    }
}

/// What the guest needed that is not simulated, and where, if that is how it ended.
fn unsupported(profile: &Profile) -> Option<Failure> {
    let Ending::Unsupported { reason } = &profile.ending else { return None };
    let place = profile.place(profile.stack.frames.first()?.address);
    // The place is usually in the C library. The user's own code is what has lines.
    let mut callers = profile.stack.frames.iter().map(|frame| {
        let place = profile.place(frame.address);
        Place { source: profile.inlined_at(frame.address).or(place.source), ..place }
    });
    let caller = callers.find(|it| it.source.is_some()).filter(|_| place.source.is_none());
    let from = caller.map_or(String::new(), |it| format!(", called from {}", it.briefly()));
    let (reason, details) = reason.split_once("\n\n").unwrap_or((reason, ""));
    Some(Failure::cannot_go_on(format!("at {place}{from}: {reason}")).with_details(details))
}
