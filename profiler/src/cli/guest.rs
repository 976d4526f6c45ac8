//! The options that say what a guest is given, and on what it runs.

use std::collections::BTreeMap;
use std::ffi::OsString;

use clap::Args;
use porbeagle_sim::{Clock, Fidelity, Options};

use super::values::{CLOCKS, FIDELITIES, choice, count, pair};

#[derive(Args)]
#[command(next_help_heading = "Guest")]
pub struct Guest {
    /// Give the guest an environment variable. It inherits none
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,

    /// Run privileged, as a driver does
    #[arg(long)]
    supervisor: bool,

    /// What drives the clocks that the guest reads
    #[arg(long, default_value = "cycles", value_parser = choice(CLOCKS))]
    clock: Clock,

    /// Stop after N instructions and report, with exit status 124
    #[arg(long, value_name = "N", value_parser = count)]
    max_instructions: Option<u64>,
}

impl Guest {
    /// `arguments` are those after the program's name.
    pub fn options(&self, arguments: &[OsString]) -> Options {
        let mut options = Options::default();
        options.clock = self.clock;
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

#[derive(Args)]
pub struct Simulation {
    /// Change one parameter of the machine, such as l2.size=1MiB
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, help_heading = "Machine")]
    set: Vec<(String, String)>,

    /// How much is simulated
    #[arg(long, default_value = "cycle", value_parser = choice(FIDELITIES), help_heading = "Machine")]
    pub fidelity: Fidelity,
}

impl Simulation {
    pub fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.set.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}
