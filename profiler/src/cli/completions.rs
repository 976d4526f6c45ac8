//! `porbeagle completions`.

use clap::builder::PossibleValuesParser;
use clap::{Args, Command, ValueHint};
use clap_complete::Shell;
use porbeagle_sim::Machine;

use super::terminal::answer;
use super::{Failure, definition};
use crate::demos::DEMOS;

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
        let mut script = String::from_utf8_lossy(&script).into_owned();
        if self.shell == Shell::Fish {
            // The generator for fish leaves out the values of positional arguments.
            let names = Vec::from_iter(demos()).join(" ");
            script += &format!(
                "complete -c porbeagle -n '__fish_seen_subcommand_from demo' -f -a '{names}'\n"
            );
        }
        answer(&script)
    }
}

fn demos() -> impl Iterator<Item = &'static str> {
    DEMOS.iter().map(|guest| guest.name)
}

/// Adds the likely values that the parser cannot list, since it takes others too.
fn with_suggestions(command: Command) -> Command {
    let machines = PossibleValuesParser::new(Machine::built_in_names().flatten().copied());
    let command = command.mut_args(|argument| match argument.get_id().as_str() {
        "cpu" => argument.value_parser(machines.clone()),
        // The other demos are subcommands, and are suggested as such.
        "guest" => argument.value_parser(PossibleValuesParser::new(demos())),
        "command" => argument.value_hint(ValueHint::AnyPath),
        _ => argument,
    });
    command.mut_subcommands(with_suggestions)
}
