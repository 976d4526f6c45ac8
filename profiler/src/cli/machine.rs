//! The options that choose a machine and change it.

use std::path::{Path, PathBuf};

use clap::Args;
use porbeagle_sim::{InstructionSet, Machine};

use super::Failure;
use super::values::pair;

#[derive(Args)]
pub struct MachineChoice {
    /// A machine that `porbeagle cpus` lists, or a TOML file [default: g4, g5 or core2, to suit the program]
    #[arg(long, value_name = "NAME|FILE.toml", help_heading = "Machine")]
    cpu: Option<PathBuf>,

    #[command(flatten)]
    settings: Settings,
}

impl MachineChoice {
    /// What `--cpu` named.
    pub fn cpu(&self) -> Option<&Path> {
        self.cpu.as_deref()
    }

    /// That of the machine which `--cpu` names, if it was given.
    pub fn instruction_set(&self) -> Result<Option<InstructionSet>, Failure> {
        self.cpu().map(|cpu| Ok(open(cpu)?.instruction_set())).transpose()
    }

    /// The machine that the options describe. `usual` is the built-in one without `--cpu`.
    pub fn build(&self, usual: &str) -> Result<Machine, Failure> {
        let base = open(self.cpu().unwrap_or(usual.as_ref()))?;
        base.with(self.settings.pairs()).map_err(Failure::usage)
    }
}

#[derive(Args)]
pub struct Settings {
    /// Change one parameter of the machine, such as l2.size=1MiB
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, help_heading = "Machine")]
    set: Vec<(String, String)>,
}

impl Settings {
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.set.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

/// A built-in machine by its name, or a machine file.
pub fn open(cpu: &Path) -> Result<Machine, Failure> {
    let is_file = cpu.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    if is_file { Machine::open(cpu) } else { Machine::built_in(&cpu.to_string_lossy()) }
        .map_err(Failure::usage)
}
