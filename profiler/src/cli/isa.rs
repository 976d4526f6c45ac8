//! `porbeagle isa`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use porbeagle_sim::{InstructionSet, Machine};

use super::terminal::{answer, width_of};
use super::values::pair;
use super::{Failure, machine};
use crate::reference::{self, Timer};
use crate::report::reference as report;

/// Explain an instruction, with its encoding and its cost on each CPU
#[derive(Args)]
pub struct Isa {
    /// A PowerPC or x86 mnemonic, a whole instruction, or its bytes in hexadecimal [default: list them all]
    #[arg(value_name = "MNEMONIC")]
    instruction: Vec<String>,

    /// List the instructions whose entries have all these words
    #[arg(long, value_name = "WORDS", num_args = 1.., conflicts_with = "instruction")]
    search: Vec<String>,

    /// Only this machine, or a TOML file's, and its instruction set. May be given several times
    #[arg(long, value_name = "NAME|FILE.toml")]
    cpu: Vec<PathBuf>,

    /// Change one parameter of that machine, such as l1d.latency=4
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, requires = "cpu")]
    set: Vec<(String, String)>,

    /// How many columns the text fills [default: the terminal's, or 80]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(50..))]
    width: Option<u16>,

    /// What to write
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// For a terminal
    #[default]
    Text,
    /// For programs
    Json,
}

impl Isa {
    pub fn execute(self) -> Result<u8, Failure> {
        let machines = self.machines()?;
        let mut sets = vec![InstructionSet::PowerPc, InstructionSet::X86];
        sets.retain(|&set| machines.iter().any(|it| it.instruction_set() == set));
        let width = self.width.map_or_else(|| width_of(std::io::stdout()), usize::from);
        let (query, words) = (self.instruction.join(" "), self.search.join(" "));
        if !query.trim().is_empty() {
            let articles = reference::look_up(&query, &sets).map_err(Failure::usage)?;
            let timers = Vec::from_iter(machines.into_iter().map(Timer::new));
            return answer(&match self.format {
                Format::Text => report::text(&articles, &timers, width),
                Format::Json => report::json(&articles, &timers),
            });
        }
        let headings = reference::search(&words, &sets);
        answer(&match self.format {
            Format::Json => report::list_json(&headings),
            Format::Text if self.search.is_empty() => report::index(&headings, width),
            Format::Text if headings.is_empty() => {
                "No entry has all those words. Try fewer.\n".into()
            }
            Format::Text => report::list(&headings, width),
        })
    }

    fn machines(&self) -> Result<Vec<Machine>, Failure> {
        let mut names = self.cpu.clone();
        if names.is_empty() {
            names.extend(Machine::built_in_names().map(|names| names[0].into()));
        }
        let settings = || self.set.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        names.iter().map(|it| machine::open(it)?.with(settings()).map_err(Failure::usage)).collect()
    }
}
