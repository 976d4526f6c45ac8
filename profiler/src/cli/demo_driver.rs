//! `porbeagle demo driver`.

use std::path::PathBuf;

use clap::Args;
use porbeagle_sim::{InstructionSet, Options, Replay};

use super::files::Destination;
use super::job::Job;
use super::terminal::answer;
use super::{Failure, replay};

pub const ABOUT: &str = "A replayed network driver that leaks its mark, walks a ring and polls";

const SOURCE: &str = include_str!("../../demos/driver/nic.c");
const SCRIPT: &str = include_str!("../../demos/driver/nic.toml");

#[derive(Args)]
pub struct Driver {
    /// Run its twin, in which all three faults are mended
    #[arg(long)]
    fixed: bool,

    /// Print its code and its script instead. With DIR, save them there, with the object file
    #[arg(long, value_name = "DIR")]
    source: Option<Option<PathBuf>>,

    #[command(flatten)]
    job: Job,
}

impl Driver {
    pub fn execute(mut self) -> Result<u8, Failure> {
        let is_x86 = self.job.machine.instruction_set()? == Some(InstructionSet::X86);
        let object: &[u8] = match (is_x86, self.fixed) {
            (false, false) => include_bytes!("../../demos/driver/nic.o"),
            (false, true) => include_bytes!("../../demos/driver/nic-fixed.o"),
            (true, false) => include_bytes!("../../demos/driver/nic-i386.o"),
            (true, true) => include_bytes!("../../demos/driver/nic-fixed-i386.o"),
        };
        let script =
            if is_x86 { SCRIPT.replace("calls = false", "calls = true ") } else { SCRIPT.into() };
        let files =
            [("nic.c", SOURCE.as_bytes()), ("nic.toml", script.as_bytes()), ("nic.o", object)];
        match self.source {
            Some(Some(folder)) => {
                let paths = files.map(|(name, _)| folder.join(name));
                if let Some(old) = paths.iter().find(|path| path.exists()) {
                    return Err(Failure::usage(format!(
                        "{old:?} exists already: name another folder"
                    )));
                }
                std::fs::create_dir_all(&folder).map_err(|error| {
                    Failure::cannot_go_on(format!("cannot make {folder:?}: {error}"))
                })?;
                for (path, (_, bytes)) in paths.iter().zip(files) {
                    Destination::open("--source", path, &[])?.write(bytes)?;
                }
                Ok(0)
            }
            Some(None) => answer(&format!("==> nic.c <==\n{SOURCE}\n==> nic.toml <==\n{script}")),
            None => {
                let replay = Replay::from_files("nic.toml", &script, &files, None);
                self.job.sources.built_in = &[("nic.c", SOURCE)];
                replay::run(replay.map_err(replay::mistake)?, self.job, Options::default())
            }
        }
    }
}
