//! The options that say what a guest is given, and on what it runs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use porbeagle_sim::{Clock, Fidelity, Options};

use super::limits::RunLimits;
use super::sources::folder;
use super::terminal::tell;
use super::values::{CLOCKS, FIDELITIES, choice, count, pair, size};
use crate::report::text::WARNING;

#[derive(Args)]
#[command(next_help_heading = "Guest")]
// Clap leaves the group of a structure empty if it flattens another.
#[group(args = ["env", "sysroot", "sandbox", "supervisor", "cpus", "memory_limit", "clock", "max_instructions"])]
pub struct Guest {
    /// Give the guest an environment variable. It inherits none
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,

    /// The folder that stands for / when the guest looks for its loader and libraries [default: the host's, or Debian's cross packages]
    #[arg(long, value_name = "DIR", value_parser = folder())]
    sysroot: Option<PathBuf>,

    /// Confine the guest's files to this folder. It can still read its libraries
    #[arg(long, value_name = "DIR", value_parser = folder())]
    sandbox: Option<PathBuf>,

    /// Run privileged, as a driver does
    #[arg(long)]
    supervisor: bool,

    #[command(flatten)]
    processors: Processors,

    /// Page out what each process holds beyond this, such as 64MiB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory_limit: Option<u64>,

    /// What drives the clocks that the guest reads
    #[arg(long, default_value = "cycles", value_parser = choice(CLOCKS))]
    clock: Clock,

    /// Stop after N instructions and report, with exit status 124
    #[arg(long, value_name = "N", value_parser = count)]
    max_instructions: Option<u64>,

    #[command(flatten)]
    limits: RunLimits,
}

#[derive(Args)]
pub struct Processors {
    /// How many processors run the guest's threads, each with its own caches
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Machine")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=Options::PROCESSOR_LIMIT as i64))]
    pub cpus: u8,
}

impl Guest {
    /// One of the options that were given, if any has a meaning only for a process.
    pub fn process_option(&self) -> Option<&'static str> {
        let options = [
            ("--env", !self.env.is_empty()),
            ("--sysroot", self.sysroot.is_some()),
            ("--sandbox", self.sandbox.is_some()),
            ("--cpus", self.processors.cpus > 1),
            ("--memory-limit", self.memory_limit.is_some()),
        ];
        options.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }

    /// `arguments` are those after the program's name.
    pub fn options(&self, arguments: &[OsString]) -> Options {
        let mut options = Options::default();
        options.clock = self.clock;
        options.cpus = self.processors.cpus.into();
        (options.sysroot, options.sandbox) = (self.sysroot.clone(), self.sandbox.clone());
        options.memory_limit = self.memory_limit;
        self.limits.apply(&mut options.limits);
        options.supervisor = self.supervisor;
        options.max_instructions = self.max_instructions;
        options.arguments = arguments.iter().map(|word| word.as_encoded_bytes().to_vec()).collect();
        // As in a shell, the last value given for a name wins.
        let environment = BTreeMap::from_iter(self.env.iter().cloned());
        options.environment =
            environment.iter().map(|(name, value)| format!("{name}={value}").into()).collect();
        options
    }
}

/// Options of ours that few guests have.
const UNMISTAKABLE: [&str; 8] = [
    "--cpu",
    "--fidelity",
    "--what-if",
    "--mark",
    "--html",
    "--max-instructions",
    "--vary",
    "--function",
];

/// The file of the program that begins `command`. As in a shell, a bare name is looked for on PATH,
/// but here a file of that name in the current folder comes first.
///
/// It warns of an option of ours among the program's arguments, unless `--` shows that to be meant.
pub fn locate(command: &[OsString]) -> PathBuf {
    let word = &*command[0];
    let given = |option: &&&str| {
        command.iter().any(|it| it.to_string_lossy().split('=').next() == Some(option))
    };
    if let Some(option) = UNMISTAKABLE.iter().find(given)
        && !std::env::args_os().any(|it| it == "--")
    {
        tell(&format!(
            "{WARNING}porbeagle:{WARNING:#} {option} follows the program, so it goes to the program. \
             Put Porbeagle's options before it, or put -- before it if that is meant\n"
        ));
    }
    let path = PathBuf::from(word);
    let is_bare = path.file_name() == Some(word) && !path.is_file();
    is_bare.then(|| which::which(word).ok()).flatten().unwrap_or(path)
}

#[derive(Args)]
pub struct Depth {
    /// How much is simulated
    #[arg(long, default_value = "cycle", value_parser = choice(FIDELITIES), help_heading = "Machine")]
    pub fidelity: Fidelity,
}
