//! `porbeagle pipeline`.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use porbeagle_isa::x86::Syntax;
use porbeagle_sim::{
    Clock, Ending, Focus, InstructionSet, Librarian as _, Lines, Machine, Program,
};

use super::files::Answer;
use super::guest::{Guest, locate};
use super::machine::MachineChoice;
use super::presentation::check_syntax;
use super::replay::Subject;
use super::slice::Slice;
use super::sources::Sources;
use super::terminal::{tell, width_of};
use super::values::{SYNTAXES, choice, count};
use super::{Failure, watch};
use crate::pipeline::snippet::Snippet;
use crate::pipeline::{LONGEST_TIMELINE, Request, Run, View, take_timeline};
use crate::profile::Profile;
use crate::record::Record;
use crate::report::{pipeline, text};
use crate::symbols::{Build, DebugFile, Librarian, Purpose};
use crate::wording::counted;

/// Draw a snippet or a function cycle by cycle, and name its bottleneck
///
/// A few PowerPC instructions need no set-up: they are repeated, with registers that point at
/// buffers. Of a function, it shows the steady state of the hottest loop, or else a warm call.
#[derive(Args)]
#[command(override_usage = USAGE)]
pub struct Pipeline {
    /// PowerPC assembly (.s), or an executable, then its own arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,

    #[command(flatten)]
    machine: MachineChoice,

    #[command(flatten)]
    slice: Slice,

    /// The function to show. An executable needs one
    #[arg(long, value_name = "NAME", help_heading = WHAT)]
    function: Option<String>,

    /// Take names and lines from an unstripped copy of the program, or from its debug file
    #[arg(long, value_name = "FILE", help_heading = WHAT)]
    symbols: Option<PathBuf>,

    /// Look only at this call of the function, counted from 1
    #[arg(long, value_name = "N", value_parser = positive, requires = "function", help_heading = WHAT)]
    call: Option<usize>,

    /// Show the loop that holds this address, and not the hottest
    #[arg(long = "loop", value_name = "ADDRESS", value_parser = address, help_heading = WHAT)]
    loop_at: Option<u64>,

    /// Show no steady state, but what follows the first N instructions of the call or snippet
    #[arg(long, value_name = "N", value_parser = count, conflicts_with = "loop_at", help_heading = WHAT)]
    start: Option<u64>,

    /// How many instructions to draw [default: a few iterations]
    #[arg(long, value_name = "N", value_parser = positive, help_heading = WHAT)]
    length: Option<usize>,

    /// How often a snippet with no set-up goes round [default: 100]
    #[arg(long, value_name = "N", value_parser = positive, help_heading = WHAT)]
    iterations: Option<usize>,

    /// Leave out the program's first N instructions. The last million warm the caches
    #[arg(long, value_name = "N", value_parser = count, help_heading = "Guest")]
    skip: Option<u64>,

    /// What to write
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    format: Format,

    /// Write to this file, apart from what the program writes to standard output
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,

    /// How many columns to fill [default: the terminal's, or 80]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(50..), help_heading = "Output")]
    width: Option<u16>,

    /// How x86 instructions are written
    #[arg(long, value_parser = choice(SYNTAXES), help_heading = "Output")]
    syntax: Option<Syntax>,

    #[command(flatten)]
    guest: Guest,
}

const WHAT: &str = "What is shown";

const USAGE: &str = "\
porbeagle pipeline [OPTIONS] FILE.s
       porbeagle pipeline [OPTIONS] --function NAME [--] PROGRAM [ARG...]";

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    /// For a terminal
    #[default]
    Text,
    /// The same rows and figures, for programs
    Json,
    /// A Kanata log, for the Konata viewer
    Konata,
}

fn positive(text: &str) -> Result<usize, &'static str> {
    let number = usize::try_from(count(text)?).unwrap_or(usize::MAX);
    Some(number).filter(|&it| it > 0).ok_or("write a number from 1 up")
}

fn address(text: &str) -> Result<u64, &'static str> {
    let digits = text.trim().trim_start_matches("0x").trim_start_matches("0X");
    u64::from_str_radix(digits, 16).map_err(|_| "write an address like 0x10000400")
}

impl Pipeline {
    pub fn execute(self) -> Result<u8, Failure> {
        if self.width.is_some() && self.format != Format::Text {
            return Err(Failure::usage("--width shapes only the text: leave it out"));
        }
        let path = &*locate(&self.command);
        let Subject { program, replay, origin } = Subject::open(
            path,
            &self.command[1..],
            self.machine.cpu().as_slice(),
            &self.slice,
            &self.guest,
        )?;
        let machine = self.machine.build(program.default_machine())?;
        check_syntax(self.syntax, machine.instruction_set() == InstructionSet::X86)?;
        let mut sources = Sources::default();
        sources.symbols = self.symbols.clone();
        let debug = sources.debug_file(&mut Build::of(&program), Some(&origin))?;
        let named = debug.as_ref().map_or(Ok(None), |debug| debug.name_program(&program));
        let program = named.map_err(Failure::cannot_go_on)?.map_or(program, Into::into);
        let answer = Answer::open(
            self.output.as_deref(),
            &[sources.with(path), Vec::from_iter(self.machine.cpu()), vec![&origin]].concat(),
        )?;

        let mut librarian = Librarian::new(&[], &self.guest.options(&[]));
        let named =
            self.function.as_ref().map(|name| librarian.look_for(Purpose::Focus, name, &program));
        let named = named.transpose().map_err(Failure::usage)?.into_iter().flatten();
        let mut code = Vec::from_iter(named.map(|it| it.address..it.address + it.size));
        let run = match self.snippet(&program, path, &code)? {
            Some(mut snippet) => {
                snippet.supervisor = self.guest.options(&[]).supervisor;
                let iterations = snippet.iterations(self.iterations).map_err(Failure::usage)?;
                let run = snippet.run(&machine, iterations).map_err(Failure::cannot_go_on)?;
                code = Vec::from_iter(run.relocation.iter().map(|it| it.copy.clone()));
                run
            }
            None => {
                self.run((&program, replay), debug.as_ref(), &machine, &librarian, &mut code)?
            }
        };

        let usual = if self.format == Format::Konata { 1000 } else { 20 };
        let request = Request {
            code,
            loop_at: self.loop_at,
            start: self.start.map(|it| it.try_into().unwrap_or(usize::MAX)),
            length: self.length.unwrap_or(usual).min(LONGEST_TIMELINE),
            is_flexible: self.length.is_none(),
        };
        let mut view = View::new(&run, &machine, &request).map_err(Failure::usage)?;
        if let (Ending::Exited(status @ 1..), None) = (&run.profile.ending, &run.relocation) {
            view.notes.push(format!("The program exited with status {status}."));
        }
        let (width, function) =
            (self.width.map_or(answer.width(), usize::from), self.function.as_deref());
        answer.give(&match self.format {
            Format::Text => pipeline::render(&run.profile, function, &view, width),
            Format::Json => pipeline::json::render(&run.profile, function, &view),
            Format::Konata => pipeline::konata::render(&view),
        })?;
        Ok(if run.relocation.is_some() { 0 } else { run.profile.exit_status() })
    }

    /// Absent if `program` is whole. Refuses the options that are only for the other kind.
    fn snippet<'a>(
        &self,
        program: &'a Program,
        path: &Path,
        code: &[Range<u64>],
    ) -> Result<Option<Snippet<'a>>, Failure> {
        let snippet = match program.lines() {
            Lines::Assembly(_) => {
                let source = std::fs::read(path).map_err(|error| {
                    Failure::cannot_go_on(format!("cannot read {path:?}: {error}"))
                })?;
                Snippet::new(program, &porbeagle_sim::input::text(&source), code.first().cloned())
            }
            _ if self.function.is_none() => {
                return Err(Failure::usage(format!(
                    "name the function to show with --function, before {}. `porbeagle run` lists \
                     the hottest",
                    program.name()
                )));
            }
            _ => None,
        };
        let options = self.guest.options(&[]);
        let for_programs = [
            ("--call", self.call.is_some()),
            ("--skip", self.skip.is_some()),
            ("--max-instructions", options.max_instructions.is_some()),
            ("--sysroot", options.sysroot.is_some()),
            ("--sandbox", options.sandbox.is_some()),
            ("--env", !options.environment.is_empty()),
            ("--clock", options.clock != Clock::default()),
        ];
        let problem = match (&snippet, for_programs.iter().find(|(_, is_given)| *is_given)) {
            (Some(_), _) if self.command.len() > 1 => {
                "a snippet takes no arguments: put the options before its name".into()
            }
            (Some(_), Some((option, _))) => {
                format!("{option} is for whole programs: leave it out, or label the entry `_start`")
            }
            (None, _) if self.iterations.is_some() => {
                "--iterations is for snippets, and a program with `_start`, `main` or `sc` runs as \
                 it is: --length sets how much is drawn"
                    .into()
            }
            _ => return Ok(snippet),
        };
        Err(Failure::usage(problem))
    }

    /// Runs a whole program, once, just as `run` does.
    fn run(
        &self,
        (program, replay): (&Program, Option<std::sync::Arc<porbeagle_sim::Replay>>),
        debug: Option<&DebugFile>,
        machine: &Machine,
        librarian: &Librarian,
        code: &mut Vec<Range<u64>>,
    ) -> Result<Run, Failure> {
        let mut options = self.guest.options(&self.command[1..]);
        options.replay = replay;
        (options.skip, options.warm_up) =
            (self.skip.unwrap_or(0), porbeagle_sim::Options::USUAL_WARM_UP);
        let calls = self.call.map_or(1..=u64::MAX, |it| it as u64..=it as u64);
        (options.timeline, options.timeline_samples) = (LONGEST_TIMELINE, self.start.is_none());
        options.timeline_focus =
            self.function.is_some().then(|| Focus { code: code.clone(), calls });
        options.librarian = Some(std::sync::Arc::new(librarian.clone()));
        let mut recording =
            watch::run(program, machine, options, true).map_err(Failure::cannot_go_on)?;
        let modules = &recording.modules;
        librarian.check(program, modules).map_err(Failure::usage)?;
        code.extend(
            (1..=modules.len()).flat_map(|count| librarian.choose(&modules[..count]).focus),
        );
        let (timeline, is_full) = take_timeline(&mut recording);
        let mut record = Record::new(recording, program, machine);
        debug.inspect(|debug| debug.add_lines(&mut record));
        let profile = Profile::new(record, self.syntax.unwrap_or_default());
        tell(&text::ending(&profile, width_of(std::io::stderr())));
        if timeline.is_empty() {
            return Err(self.nothing_ran(&profile, code));
        }
        let notes = Vec::from_iter(profile.notes.iter().map(|it| it.message.clone()));
        Ok(Run { profile, timeline, is_full, relocation: None, notes })
    }

    fn nothing_ran(&self, profile: &Profile, code: &[Range<u64>]) -> Failure {
        let name = self.function.as_deref().unwrap_or(&profile.program);
        let rows = profile
            .rows
            .all
            .iter()
            .filter(|row| code.iter().any(|it| row.address == Some(it.start)));
        let calls: u64 = rows.flat_map(|row| row.calls).sum();
        Failure::cannot_go_on(match self.call {
            Some(call) if calls > 0 => format!(
                "there was no call {call} of {name}: it had {}, counting any from itself",
                counted(calls, "call")
            ),
            _ if self.skip.is_some() => format!("{name} did not run after --skip: skip less"),
            _ if !matches!(profile.ending, Ending::Exited(_)) => {
                format!("the run ended before {name} had run an instruction")
            }
            _ => format!("{name} never ran: `porbeagle run` lists the functions that do"),
        })
    }
}
