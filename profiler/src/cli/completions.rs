//! `porbeagle completions`.

use clap::builder::PossibleValuesParser;
use clap::{Args, Command, ValueHint};
use clap_complete::Shell;
use porbeagle_sim::Machine;

use super::terminal::answer;
use super::{Failure, definition};

/// Print a script with which a shell completes commands and options
#[derive(Args)]
pub struct Completions {
    /// The shell that will read it
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<u8, Failure> {
        let mut script = Vec::new();
        let mut command = with_suggestions(definition());
        clap_complete::generate(self.shell, &mut command, "porbeagle", &mut script);
        answer(&String::from_utf8_lossy(&script))
    }
}

/// Adds the likely values that the parser cannot list, since it takes others too.
fn with_suggestions(command: Command) -> Command {
    let machines = PossibleValuesParser::new(Machine::built_in_names().flatten().copied());
    let command = command.mut_args(|argument| match argument.get_id().as_str() {
        "cpu" => argument.value_parser(machines.clone()),
        "command" => argument.value_hint(ValueHint::AnyPath),
        _ => argument,
    });
    command.mut_subcommands(with_suggestions)
}
