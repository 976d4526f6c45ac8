//! One run, from choosing the machine to writing the reports.

use std::path::{Path, PathBuf};

use clap::Args;
use porbeagle_isa::x86::Syntax;
use porbeagle_sim::{Ending, Event, Fidelity, InstructionSet, Machine, Options, Program};

use super::Failure;
use super::output::Output;
use super::terminal::{tell, width_of};
use super::values::{FIDELITIES, SYNTAXES, choice, pair};
use super::watch;
use crate::advice;
use crate::profile::{Mode, Place, Profile};
use crate::report::json;
use crate::report::text::{self, Layout};
use crate::symbols::{self, Name};

/// The options that `run` and `demo` share.
#[derive(Args)]
pub struct Job {
    /// A machine that `porbeagle cpus` lists, or a TOML file [default: g4, g5 or core2, to suit the program]
    #[arg(long, value_name = "NAME|FILE.toml", help_heading = "Machine")]
    cpu: Option<PathBuf>,

    /// Change one parameter of the machine, such as l2.size=1MiB
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, help_heading = "Machine")]
    set: Vec<(String, String)>,

    /// How much is simulated
    #[arg(long, default_value = "cycle", value_parser = choice(FIDELITIES), help_heading = "Machine")]
    fidelity: Fidelity,

    /// What the report leads with
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    mode: Mode,

    /// Treat the mark bit as set while this function is on the stack. It can be given again
    #[arg(long, value_name = "FUNCTION", help_heading = "Report")]
    mark: Vec<String>,

    /// How x86 instructions are written
    #[arg(long, value_parser = choice(SYNTAXES), help_heading = "Report")]
    syntax: Option<Syntax>,

    /// Also write the report as JSON; - is standard output
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    json: Option<PathBuf>,

    /// How many functions, instructions and advisories the text lists
    #[arg(long, value_name = "N", default_value_t = 10, help_heading = "Report")]
    top: usize,

    /// Show no text report and no progress, only what went wrong
    #[arg(short, long, help_heading = "Report")]
    quiet: bool,
}

impl Job {
    /// That of the machine which `--cpu` names, if it was given.
    pub fn instruction_set(&self) -> Result<Option<InstructionSet>, Failure> {
        self.cpu.as_deref().map(|cpu| Ok(machine(cpu)?.instruction_set())).transpose()
    }

    /// Runs `program`, which was read from `origin`, reports on it, and gives the exit status.
    pub fn profile(
        self,
        program: &Program,
        origin: Option<&Path>,
        mut options: Options,
    ) -> Result<u8, Failure> {
        if self.mode.needs_caches() && !Event::L2Misses.is_modelled(self.fidelity) {
            let mode = self.mode.name();
            return Err(Failure::usage(format!(
                "--mode {mode} needs the caches: use --fidelity cache or cycle"
            )));
        }
        let cpu = self.cpu.as_deref().unwrap_or(program.default_machine().as_ref());
        let settings = self.set.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let machine = machine(cpu)?.with(settings).map_err(Failure::usage)?;
        if self.syntax.is_some() && machine.instruction_set() != InstructionSet::X86 {
            return Err(Failure::usage(
                "--syntax is for x86 programs, and PowerPC has only one: leave it out",
            ));
        }
        let inputs = origin.into_iter().chain(self.cpu.as_deref());
        let json = self.json.as_deref().map(|path| open_output(path, inputs)).transpose()?;

        options.fidelity = self.fidelity;
        for name in &self.mark {
            options.marked_functions.extend(starts_of(name, program, "--mark")?);
        }
        let recording = watch::run(program, &machine, options, !self.quiet);
        let recording = recording.map_err(Failure::cannot_go_on)?;
        let profile = Profile::new(recording, program, &machine, self.syntax.unwrap_or_default());
        let advice = advice::advise(&profile, self.mode);

        // The file comes first, since a stalled terminal or a second Ctrl-C could lose it.
        let written = json.zip(self.json).map_or(Ok(()), |(output, path)| {
            let report = json::render(&profile, self.mode, &advice);
            output.write(&report).map_err(|error| cannot_write(&path, error))
        });
        if let (Ending::Unsupported { reason }, Some(frame)) =
            (&profile.ending, profile.stack.frames.first())
        {
            written?;
            let place = profile.place(frame.address);
            // The place is usually in the C library. The user's own code is what has lines.
            let mut callers = profile.stack.frames.iter().map(|frame| {
                let place = profile.place(frame.address);
                Place { source: frame.inlined_at.as_ref().or(place.source), ..place }
            });
            let caller = callers.find(|it| it.source.is_some()).filter(|_| place.source.is_none());
            let from = caller.map_or(String::new(), |it| format!(", called from {}", it.briefly()));
            return Err(Failure::cannot_go_on(format!("at {place}{from}: {reason}")));
        }
        let layout = Layout { width: width_of(std::io::stderr()), top: self.top };
        tell(&text::ending(&profile, layout.width));
        if !self.quiet {
            tell(&text::render(&profile, self.mode, &advice, layout));
        }
        written.map(|()| profile.exit_status())
    }
}

/// Where each function called `name` starts.
fn starts_of(name: &str, program: &Program, option: &str) -> Result<Vec<u64>, Failure> {
    let symbols = program.symbols().iter();
    let named: Vec<_> = symbols.map(|it| (Name::of_symbol(&it.name), it.address)).collect();
    let cause = match named.is_empty() {
        true => "The program has no symbols: use a build that is not stripped",
        false => "If it was inlined, declare it __attribute__((noinline))",
    };
    let found = symbols::find(name, &named);
    let found = found.map_err(|problem| Failure::usage(format!("{option}: {problem}. {cause}")))?;
    Ok(found.into_iter().copied().collect())
}

/// A built-in machine by its name, or a machine file.
pub fn machine(cpu: &Path) -> Result<Machine, Failure> {
    let is_file = cpu.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    if is_file { Machine::open(cpu) } else { Machine::built_in(&cpu.to_string_lossy()) }
        .map_err(Failure::usage)
}

fn open_output<'a>(
    path: &Path,
    mut inputs: impl Iterator<Item = &'a Path>,
) -> Result<Output, Failure> {
    let output = Output::open(path).map_err(|error| cannot_write(path, error))?;
    if inputs.any(|input| output.replaces(input)) {
        let message = format!("--json would overwrite {path:?}, which this run reads");
        return Err(Failure::usage(format!("{message}: give the report another name")));
    }
    Ok(output)
}

fn cannot_write(path: &Path, error: std::io::Error) -> Failure {
    Failure::cannot_go_on(format!("cannot write {path:?}: {error}"))
}
