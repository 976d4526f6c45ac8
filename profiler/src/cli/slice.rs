//! Opens the slice of a universal file that the options ask for.

use std::path::Path;

use clap::Args;
use porbeagle_sim::{Arch, Program};

use super::values::{Choices, choice};
use super::{Failure, machine};

const ARCHES: Choices<Arch> = &[
    ("ppc", Arch::Ppc, "32-bit PowerPC"),
    ("ppc64", Arch::Ppc64, "64-bit PowerPC"),
    ("i386", Arch::I386, "32-bit x86"),
    ("x86_64", Arch::X86_64, "64-bit x86"),
];

#[derive(Args)]
pub struct Slice {
    /// The slice of a universal Mach-O file [default: the best for --cpu, 32-bit before 64-bit]
    #[arg(long, value_parser = choice(ARCHES), help_heading = "Machine")]
    pub arch: Option<Arch>,
}

impl Slice {
    /// `cpus` are what `--cpu` named.
    pub fn open<'a>(
        &self,
        path: &Path,
        cpus: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Program, Failure> {
        let program = Program::open(path).map_err(Failure::cannot_go_on)?;
        let machines = cpus.into_iter().map(machine::open).collect::<Result<Vec<_>, _>>()?;
        program.slice_for(&machines, self.arch).map_err(Failure::cannot_go_on)
    }
}
