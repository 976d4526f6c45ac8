//! `porbeagle replay`.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use porbeagle_sim::{Clock, InstructionSet, Options, Program, Replay, ScriptError};

use super::Failure;
use super::files::Destination;
use super::guest::Guest;
use super::job::Job;
use super::terminal::answer;
use super::values::{CLOCKS, choice, count};
use crate::report::text::{columns, shortened};

/// The most of a script's line that is shown on either side of a mistake, in columns.
const CONTEXT: usize = 60;

/// Call a driver's entry points as a script says, and report where their cycles went
///
/// The driver is an object file, a Linux module or a kext. Its log goes to standard output, and the
/// report to standard error. The exit status is 1 if an expectation fails.
#[derive(Args)]
pub struct Command {
    /// The script, which names the driver
    #[arg(value_name = "SCRIPT.toml", required_unless_present = "init")]
    script: Option<PathBuf>,

    /// Print a first script for this driver, with its entry points and imports. With SCRIPT.toml, save it there
    #[arg(long, value_name = "DRIVER")]
    init: Option<PathBuf>,

    /// With --init, look in this folder for the kext whose bundle id is DRIVER. It can be given again
    #[arg(long, value_name = "DIR", requires = "init")]
    search: Vec<PathBuf>,

    /// Write each access to a device, in the format of Linux's mmiotrace
    #[arg(long, value_name = "FILE", conflicts_with = "init")]
    device_log: Option<PathBuf>,

    /// What drives the clocks that the driver reads, and the script's times
    #[arg(long, default_value = "cycles", value_parser = choice(CLOCKS))]
    clock: Clock,

    /// Stop after N instructions and report, with exit status 124
    #[arg(long, value_name = "N", value_parser = count)]
    max_instructions: Option<u64>,

    /// A replay always runs privileged
    #[arg(long, hide = true)]
    supervisor: bool,

    #[command(flatten)]
    job: Job,
}

impl Command {
    pub fn execute(self) -> Result<u8, Failure> {
        let wanted = self.job.machine.instruction_set()?;
        let script = match (&self.init, &self.script) {
            (None, Some(script)) => script,
            (driver, script) => {
                return init(
                    driver.as_deref().unwrap_or("".as_ref()),
                    &self.search,
                    script.as_deref(),
                    wanted,
                );
            }
        };
        let replay = Replay::open(script, wanted).map_err(mistake)?;
        let mut options = Options::default();
        (options.clock, options.max_instructions) = (self.clock, self.max_instructions);
        if let Some(path) = &self.device_log {
            Destination::open("--device-log", path, &Vec::from_iter(replay.inputs()))?;
            let file = File::create(path);
            let file = file.map_err(|error| {
                Failure::cannot_go_on(format!("cannot write {path:?}: {error}"))
            })?;
            options.device_log = Some(Arc::new(file));
        }
        run(replay, self.job, options)
    }
}

/// Runs a script, reports on it, and gives the exit status.
pub fn run(replay: Replay, job: Job, mut options: Options) -> Result<u8, Failure> {
    let machine = job.machine.build(replay.default_machine())?;
    let replay = Arc::new(replay).suited_to(&machine).map_err(mistake)?;
    options.replay = Some(Arc::clone(&replay));
    let origin = replay.modules().next().and_then(|driver| driver.path.as_deref());
    job.profile(replay.program(), origin, options)
}

/// Never replaces a script, which may hold someone's work.
fn init(
    driver: &Path,
    search: &[PathBuf],
    script: Option<&Path>,
    wanted: Option<InstructionSet>,
) -> Result<u8, Failure> {
    let folder = script.and_then(Path::parent).unwrap_or("".as_ref());
    let text = Replay::starter(driver, search, folder, wanted);
    let text = text.map_err(|error| Failure::usage(error.message))?;
    let Some(script) = script else { return answer(&text) };
    if script.exists() {
        return Err(Failure::usage(format!(
            "{script:?} exists already: give the new script another name"
        )));
    }
    Destination::open("--init", script, &[])?.write(text.as_bytes()).map(|()| 0)
}

/// Shows the line, with a mark beneath the mistake.
pub fn mistake(error: ScriptError) -> Failure {
    let failure = Failure::usage(&error);
    let Some((line, column, text)) = error.place else { return failure };
    let text = text.replace('\t', " ");
    let cut = text.char_indices().nth(column - 1).map_or(text.len(), |(cut, _)| cut);
    let [before, after] = [&text[..cut], &text[cut..]].map(|part| {
        let is_long = columns(part) > CONTEXT;
        if is_long { shortened(part, CONTEXT) } else { part.into() }
    });
    let lead = format!("  {line} | {before}");
    failure.with_details(&format!("{lead}{after}\n{}^", " ".repeat(columns(&lead))))
}

/// What `sweep` and `pipeline` are given to run: a program, or a script.
pub struct Subject {
    pub program: Arc<Program>,
    pub replay: Option<Arc<Replay>>,
    /// The file that `program` came from.
    pub origin: PathBuf,
}

impl Subject {
    /// `cpus` and `slice` pick the slice of a universal file.
    pub fn open(
        path: &Path,
        arguments: &[OsString],
        cpus: &[&Path],
        slice: &super::slice::Slice,
        guest: &Guest,
    ) -> Result<Self, Failure> {
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            let program = Arc::new(slice.open(path, cpus.iter().copied())?);
            return Ok(Self { program, replay: None, origin: path.into() });
        } else if !arguments.is_empty() {
            return Err(Failure::usage(
                "a script takes no arguments: put the options before its name",
            ));
        } else if slice.arch.is_some() {
            return Err(Failure::usage("--cpu picks the slice of a driver: leave out --arch"));
        } else if let Some(option) = guest.process_option() {
            return Err(Failure::usage(format!(
                "{option} is for a program, and a script runs a driver: leave it out"
            )));
        }
        let cpu = cpus.first().copied().map(super::machine::open).transpose()?;
        let wanted = cpu.map(|it| it.instruction_set());
        let replay = Arc::new(Replay::open(path, wanted).map_err(mistake)?);
        let driver = replay.modules().next().expect("a script has a driver").clone();
        Ok(Self {
            program: driver.program,
            replay: Some(replay),
            origin: driver.path.unwrap_or_default(),
        })
    }
}
