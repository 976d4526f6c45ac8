//! `porbeagle demo memcpy`.

use std::path::PathBuf;

use clap::Args;
use porbeagle_sim::{InstructionSet, Machine};

use super::Failure;
use super::files::Destination;
use super::machine;
use super::terminal::{answer, tell, width_of};
use super::values::pair;
use crate::ladder::{Ladder, SOURCE};
use crate::report::ladder;

pub const ABOUT: &str = "A ladder of copy loops on a G4 and a G5, with each gap explained";

const DCBZ_BYTES: &str = "cpu.dcbz_bytes";

#[derive(Args)]
pub struct Memcpy {
    /// A PowerPC that `porbeagle cpus` lists, or a TOML file. It can be given again
    #[arg(long, value_name = "NAME|FILE.toml", default_values = ["g4", "g5"])]
    cpu: Vec<PathBuf>,

    /// Change one parameter of each machine. A built-in G5 starts with cpu.dcbz_bytes=32, as under Mac OS X
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,

    /// Also write the report as JSON; - is standard output
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Show no text report
    #[arg(short, long)]
    quiet: bool,

    /// Print its assembly source instead of running it
    #[arg(long, exclusive = true)]
    source: bool,
}

impl Memcpy {
    pub fn execute(self) -> Result<u8, Failure> {
        if self.source {
            return answer(SOURCE);
        }
        let machines = self.machines()?;
        let inputs = Vec::from_iter(self.cpu.iter().map(PathBuf::as_path));
        let json = self.json.map(|path| Destination::open("--json", &path, &inputs)).transpose()?;
        let ladders = std::thread::scope(|scope| {
            let runs = Vec::from_iter(machines.iter().map(|it| scope.spawn(|| Ladder::climb(it))));
            let ladders = runs.into_iter().map(|run| run.join().expect("a run does not panic"));
            ladders.collect::<Result<Vec<_>, _>>().map_err(Failure::cannot_go_on)
        })?;
        let written = json.map_or(Ok(()), |file| file.write(ladder::json(&ladders).as_bytes()));
        if !self.quiet {
            tell(&ladder::text(&ladders, width_of(std::io::stderr())));
        }
        written.map(|()| 0)
    }

    fn machines(&self) -> Result<Vec<Machine>, Failure> {
        let machines = self.cpu.iter().map(|cpu| {
            let base = machine::open(cpu)?;
            if base.instruction_set() != InstructionSet::PowerPc {
                return Err(Failure::usage("these copy loops are for PowerPC: use --cpu g4 or g5"));
            }
            let is_built_in_g5 =
                cpu.extension().is_none() && base.parameters().any(|it| it.key() == DCBZ_BYTES);
            let settings = self.set.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            let settings = is_built_in_g5.then_some((DCBZ_BYTES, "32")).into_iter().chain(settings);
            let advice = if self.cpu.len() > 1 { " (--cpu chooses one machine)" } else { "" };
            base.with(settings).map_err(|error| {
                Failure::usage(format!("on the {}{advice}: {error}", cpu.display()))
            })
        });
        machines.collect()
    }
}
