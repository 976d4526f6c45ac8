//! `porbeagle run`.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use porbeagle_sim::{Clock, Event, Fidelity, Machine, Options, Program};

use super::Failure;
use super::output::Output;
use crate::profile::{Mode, Profile};
use crate::report::json;

/// Run a program and report where its cycles went
///
/// The guest keeps standard input and output. The report goes to standard error, and the exit
/// status is the guest's.
#[derive(Args)]
#[command(after_help = EXAMPLES, override_usage = "porbeagle run [OPTIONS] [--] PROGRAM [ARG...]")]
pub struct Run {
    /// A static PowerPC Linux executable or an assembly file (.s), then its own arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,

    #[command(flatten)]
    session: Session,

    /// Give the guest an environment variable. It inherits none
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair, help_heading = "Guest")]
    env: Vec<(String, String)>,

    /// Run privileged, as a driver does
    #[arg(long, help_heading = "Guest")]
    supervisor: bool,

    /// What drives the clocks that the guest reads
    #[arg(long, default_value = "cycles", value_parser = choice(CLOCKS), help_heading = "Guest")]
    clock: Clock,

    /// Stop after N instructions and report, with exit status 124
    #[arg(long, value_name = "N", value_parser = count, help_heading = "Guest")]
    max_instructions: Option<u64>,
}

const EXAMPLES: &str = "\
Examples:
  porbeagle run --cpu g4 -- ./bzip2 -c big.txt > big.bz2
  porbeagle run --mode l2-miss --set l2.size=1MiB ./matrix
  porbeagle run --quiet --json loop.json loop.s";

impl Run {
    pub fn execute(self) -> Result<u8, Failure> {
        let path = Path::new(&self.command[0]);
        let mut options = Options::default();
        options.clock = self.clock;
        options.supervisor = self.supervisor;
        options.max_instructions = self.max_instructions;
        options.arguments =
            self.command[1..].iter().map(|word| word.as_encoded_bytes().to_vec()).collect();
        // As in a shell, the last value given for a name wins.
        let environment = std::collections::BTreeMap::from_iter(self.env);
        options.environment =
            environment.iter().map(|(name, value)| format!("{name}={value}").into()).collect();
        let program = Program::open(path).map_err(Failure::cannot_go_on)?;
        self.session.profile(&program, Some(path), options)
    }
}

/// The options that `run` and `demo` share.
#[derive(Args)]
pub struct Session {
    /// A machine that `porbeagle cpus` lists, or a TOML file [default: one that suits the program]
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

    /// Also write the report as JSON; - is standard output
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    json: Option<PathBuf>,
}

impl Session {
    /// Runs `program`, which was read from `origin`, reports on it, and gives the exit status.
    pub fn profile(
        self,
        program: &Program,
        origin: Option<&Path>,
        mut options: Options,
    ) -> Result<u8, Failure> {
        if self.mode == Mode::L2Miss && !Event::L2Misses.is_modelled(self.fidelity) {
            return Err(Failure::usage(
                "--mode l2-miss needs the caches: use --fidelity cache or cycle",
            ));
        }
        let cpu = self.cpu.as_deref().unwrap_or(program.default_machine().as_ref());
        let settings = self.set.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let machine = machine(cpu)?.with(settings).map_err(Failure::usage)?;
        let inputs = origin.into_iter().chain(self.cpu.as_deref());
        let json = self.json.as_deref().map(|path| open_output(path, inputs)).transpose()?;

        options.fidelity = self.fidelity;
        let recording =
            porbeagle_sim::run(program, &machine, &options, |_| ControlFlow::Continue(()));
        let profile = Profile::new(recording.map_err(Failure::cannot_go_on)?, program, &machine);
        if let Some((output, path)) = json.zip(self.json) {
            let report = json::render(&profile, self.mode);
            output.write(&report).map_err(|error| cannot_write(&path, error))?;
        }
        super::tell(&format!(
            "{:?} {:?}\n",
            profile.ending,
            profile.totals.counts(self.mode.scope())
        ));
        Ok(profile.exit_status())
    }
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

/// Each value of an option: its name, its meaning and its help.
type Choices<T> = &'static [(&'static str, T, &'static str)];

const FIDELITIES: Choices<Fidelity> = &[
    ("count", Fidelity::Count, "Instructions and calls; the fastest"),
    ("cache", Fidelity::Cache, "Also caches and branch prediction"),
    ("cycle", Fidelity::Cycle, "Also the pipeline, and so cycles"),
];

const CLOCKS: Choices<Clock> = &[
    ("cycles", Clock::Cycles, "Simulated cycles, or instructions at a fidelity that has none"),
    ("instructions", Clock::Instructions, "The same at every fidelity and on every machine"),
];

fn choice<T: Copy + Send + Sync>(choices: Choices<T>) -> impl TypedValueParser<Value = T> {
    let names = choices.iter().map(|(name, _, help)| PossibleValue::new(name).help(help));
    PossibleValuesParser::new(names).try_map(|given| {
        choices.iter().find(|choice| choice.0 == given).map(|choice| choice.1).ok_or("not a choice")
    })
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.into(), value.into()))
        .ok_or("write a name, then =, then a value")
}

/// Accepts a count as the report prints it, or as source code does.
fn count(text: &str) -> Result<u64, &'static str> {
    text.replace([',', '_'], "").parse().map_err(|_| "write a whole number, such as 1000000")
}
