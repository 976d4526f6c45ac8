//! What a run is given. These wrap the simulator's own types, which are free to change.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use porbeagle_sim::{self as sim, Arch, Clock, Fidelity, Limits, Streams};

use super::{Error, error};
use crate::symbols::Librarian;

/// A guest: an ELF or Mach-O executable, or PowerPC assembly source.
#[derive(Clone)]
pub struct Program(pub(super) sim::Program);

impl Program {
    /// Reads an executable, or assembly source if the name ends in `.s`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        sim::Program::open(path.as_ref()).map(Self).map_err(error)
    }

    /// The same, for a file called `name` that is already in memory.
    pub fn from_bytes(name: &str, file: Vec<u8>) -> Result<Self, Error> {
        sim::Program::from_bytes(name, file).map(Self).map_err(error)
    }

    /// What it was built for. Of a universal file, that is the first in the order of [`Arch`].
    pub fn arch(&self) -> Arch {
        self.0.arch()
    }

    /// The slice of a universal file for `arch`.
    pub fn slice(&self, arch: Arch) -> Result<Self, Error> {
        self.0.slice_for(&[], Some(arch)).map(Self).map_err(error)
    }

    /// The machine on which the command would run it.
    pub fn default_machine(&self) -> Machine {
        Machine::built_in(self.0.default_machine()).expect("the default is built in")
    }
}

/// A processor with its caches and memory.
#[derive(Clone)]
pub struct Machine(pub(super) sim::Machine);

impl Machine {
    /// One that `porbeagle cpus` lists, such as `g4`.
    pub fn built_in(name: &str) -> Result<Self, Error> {
        sim::Machine::built_in(name).map(Self).map_err(error)
    }

    /// Reads a machine file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        sim::Machine::open(path.as_ref()).map(Self).map_err(error)
    }

    /// This machine with some parameters changed, as in `("l2.size", "1MiB")`.
    pub fn with<'a>(
        self,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, Error> {
        self.0.with(settings).map(Self).map_err(error)
    }

    /// Its name, as reports give it.
    pub fn name(&self) -> &str {
        self.0.name()
    }
}

/// How to run a guest. Most fields are options of `porbeagle run`, and have their defaults.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How much is simulated.
    pub fidelity: Fidelity,
    /// What the guest's clocks count.
    pub clock: Clock,
    /// Whether the guest runs privileged.
    pub supervisor: bool,
    /// How many processors run the guest's threads, from 1 to 32.
    pub cpus: usize,
    /// The guest's arguments, after its name.
    pub arguments: Vec<Vec<u8>>,
    /// The guest's whole environment, as `NAME=VALUE`.
    pub environment: Vec<Vec<u8>>,
    /// The folder that stands for `/` when the guest looks for its loader and libraries.
    pub sysroot: Option<PathBuf>,
    /// The only folder whose files the guest can use. It can read its libraries too.
    pub sandbox: Option<PathBuf>,
    /// If this is given, the guest's input is empty and both its outputs are appended here.
    /// Otherwise it has this process's streams.
    pub output: Option<Arc<Mutex<Vec<u8>>>>,
    /// The mark counts as set while a function of one of these names is on the stack.
    pub mark: Vec<String>,
    /// Leave out this many instructions from the start.
    pub skip: u64,
    /// After those, leave out all until this function is called.
    pub start_at: Option<String>,
    /// Leave out all from the next call of this function on.
    pub stop_at: Option<String>,
    /// Stop after exactly this many instructions.
    pub max_instructions: Option<u64>,
    /// What the run may take of the host.
    pub limits: Limits,
    /// Keep pipeline diagrams of the hottest loops, for a page. No count changes.
    pub pipelines: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fidelity: Fidelity::default(),
            clock: Clock::default(),
            supervisor: false,
            cpus: 1,
            arguments: Vec::new(),
            environment: Vec::new(),
            sysroot: None,
            sandbox: None,
            output: None,
            mark: Vec::new(),
            skip: 0,
            start_at: None,
            stop_at: None,
            max_instructions: None,
            limits: Limits::default(),
            pipelines: false,
        }
    }
}

impl Options {
    /// The functions to mark, to start at and to stop at.
    pub(super) fn named(&self) -> [&[String]; 3] {
        [&self.mark, self.start_at.as_slice(), self.stop_at.as_slice()]
    }

    /// The librarian knows which of the named functions are left to find in libraries.
    pub(super) fn for_run(
        &self,
        program: &sim::Program,
    ) -> Result<(sim::Options, Librarian), Error> {
        const MOST: usize = sim::Options::PROCESSOR_LIMIT;
        if !(1..=MOST).contains(&self.cpus) {
            return Err(error(format!("`cpus` is {}, and must be from 1 to {MOST}", self.cpus)));
        }
        let mut run = sim::Options::default();
        (run.fidelity, run.clock, run.cpus) = (self.fidelity, self.clock, self.cpus);
        (run.supervisor, run.timeline_bursts) = (self.supervisor, self.pipelines);
        (run.arguments, run.environment) = (self.arguments.clone(), self.environment.clone());
        (run.sysroot, run.sandbox) = (self.sysroot.clone(), self.sandbox.clone());
        run.streams = self.output.clone().map_or(Streams::Inherit, Streams::Capture);
        (run.skip, run.warm_up) = (self.skip, sim::Options::USUAL_WARM_UP);
        (run.max_instructions, run.limits) = (self.max_instructions, self.limits);
        let librarian =
            Librarian::new(&[], &run).attend(self.named(), program, &mut run).map_err(Error)?;
        Ok((run, librarian))
    }
}
