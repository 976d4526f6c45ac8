//! What is kept of a run. It needs neither the program nor the machine, and is all that a profile
//! file holds.
//!
//! A file has the name of every field here, so none may be renamed, and a new one needs
//! `#[serde(default)]`.

mod choices;
mod columns;
mod file;
mod heap;
mod machine;
mod mean;
mod merge;
mod replay;
mod stack;
mod study;
mod targets;
mod trace;
mod unrun;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use enum_map::Enum;
use porbeagle_sim::trace::Trace;
use porbeagle_sim::{
    CacheStudy, CallPath, Code, Counts, Ending, Event, Fidelity, Function, InstructionSet, LeftOut,
    Loop, Machine, MissPattern, Note, Prefetches, Program, Recording, Site, StackSample, Timed,
    Unsimulated,
};
use serde::{Deserialize, Serialize};

use crate::profile::Mode;
use crate::symbols::{self, Build, SourceMap};
pub use choices::Choices;
use machine::MachineFacts;
pub use merge::add;
pub use stack::Stack;

/// An instruction set, in one mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    Ppc,
    Ppc64,
    I386,
    X86_64,
}

impl Target {
    fn of(program: &Program, machine: &Machine) -> Self {
        match (machine.instruction_set(), program.is_64_bit()) {
            (InstructionSet::PowerPc, false) => Self::Ppc,
            (InstructionSet::PowerPc, true) => Self::Ppc64,
            (InstructionSet::X86, false) => Self::I386,
            (InstructionSet::X86, true) => Self::X86_64,
        }
    }
}

/// What the fix for one advisory saved when the run was timed again with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub rule: String,
    pub address: Option<u64>,
    /// Whether the advisory was for the marked part of the run, whose cycles these then are.
    pub is_marked: bool,
    /// What was timed, as in "with this loop aligned".
    pub change: String,
    /// Negative if the run was slower.
    pub gain: i64,
    /// Whether no real fix could gain more.
    pub is_upper_bound: bool,
}

/// Instructions that ran one after another in a hot loop, with their ways through the pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    /// The loop's first instruction.
    pub start: u64,
    pub rows: Vec<Timed>,
}

/// A file whose code was in memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// Without its folder.
    pub name: String,
    /// From its first byte of code to its last.
    pub addresses: Range<u64>,
    /// How far above the addresses in the file it ran.
    pub slide: u64,
    /// The CRC-32 of its code.
    pub checksum: u32,
    #[serde(default)]
    pub build: Build,
    #[serde(default)]
    pub linkage: Linkage,
}

/// How a file's code was linked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Linkage {
    /// With any libraries that it uses inside it.
    #[default]
    Static,
    /// A program that uses shared libraries.
    Dynamic,
    Library,
    /// One of the system's, which nobody expects to have symbols.
    SystemLibrary,
    Loader,
}

impl Linkage {
    pub fn is_system(self) -> bool {
        matches!(self, Self::SystemLibrary | Self::Loader)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The version of Porbeagle that simulated the run.
    pub version: String,
    /// The program's file name, without its folder.
    pub program: String,
    pub target: Target,
    pub images: Vec<Image>,
    pub machine: MachineFacts,
    pub fidelity: Fidelity,
    #[serde(default)]
    pub choices: Choices,
    /// Those that were counted. The zeros of the others mean nothing.
    pub events: Vec<Event>,
    /// What a report leads with unless it is told otherwise.
    pub mode: Mode,
    /// How many runs have been added up.
    pub runs: u64,
    /// Whether reports divide every count by `runs`.
    pub is_mean: bool,
    pub left_out: LeftOut,
    pub ending: Ending,
    pub stack: Stack,
    pub notes: Vec<Note>,
    pub functions: Vec<Function>,
    #[serde(with = "columns::paths")]
    pub paths: Vec<CallPath>,
    /// The id of each thread's process, from thread 1 on.
    #[serde(default)]
    pub processes: Vec<u32>,
    /// By address.
    #[serde(with = "columns::sites")]
    pub sites: Vec<Site>,
    pub loops: Vec<Loop>,
    pub miss_patterns: Vec<MissPattern>,
    pub prefetches: Vec<Prefetches>,
    /// The library routines that ran on the host.
    #[serde(default)]
    pub unsimulated: Vec<Unsimulated>,
    /// Each instruction whose accesses were misaligned in a way that cost time, and how many were.
    #[serde(default)]
    pub misaligned: Vec<(u64, u64)>,
    /// What `--what-if` found.
    #[serde(default)]
    pub trials: Vec<Trial>,
    /// Only `--mode l2-miss` records one.
    #[serde(default)]
    pub cache_study: Option<CacheStudy>,
    /// `--mode system-trace` records one, and `--blocked` its totals alone.
    #[serde(default)]
    pub trace: Option<Arc<Trace>>,
    /// Only a replay has these.
    #[serde(default)]
    pub replayed: Option<porbeagle_sim::Replayed>,
    /// Only `--mode malloc` records one.
    #[serde(default)]
    pub heap: Option<porbeagle_sim::HeapTrace>,
    /// The totals at points of the run, of which the last is its end.
    #[serde(with = "columns::counts")]
    pub progress: Vec<Counts>,
    /// The call stack at those points. Several runs have none.
    #[serde(default)]
    pub stack_samples: Vec<StackSample>,
    /// Absent unless the run was timed, for a page or a profile file.
    #[serde(default)]
    pub excerpts: Option<Vec<Excerpt>>,
    /// All that ran, and the rest of each named function.
    #[serde(with = "columns::code")]
    pub code: Code,
    /// The symbol of each function that never ran, but to which that code has a branch.
    #[serde(default)]
    pub targets: BTreeMap<u64, String>,
    pub sources: SourceMap,
}

impl Record {
    pub fn new(recording: Recording, program: &Program, machine: &Machine) -> Self {
        let fidelity = recording.fidelity;
        let events = (0..Event::LENGTH).map(Event::from_usize);
        let mut record = Self {
            fidelity,
            events: events.filter(|event| event.is_modelled(fidelity)).collect(),
            runs: 1,
            left_out: recording.left_out,
            ending: recording.ending,
            stack: Stack::new(&recording.stack),
            notes: recording.notes,
            functions: recording.functions,
            paths: recording.paths,
            processes: recording.processes,
            sites: recording.sites,
            loops: recording.loops,
            miss_patterns: recording.miss_patterns,
            prefetches: recording.prefetches,
            misaligned: recording.misaligned,
            unsimulated: recording.unsimulated,
            cache_study: recording.cache_study,
            trace: recording.trace.map(Arc::new),
            replayed: recording.replayed,
            heap: recording.heap,
            progress: recording.progress,
            stack_samples: recording.stack_samples,
            code: recording.code,
            ..Self::empty(program, machine)
        };
        record.drop_overlong_trace();
        record.add_image(program);
        recording.modules.iter().for_each(|module| record.add_image(&module.program));
        record
    }

    /// With no run and no image.
    fn empty(program: &Program, machine: &Machine) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            program: program.name().into(),
            target: Target::of(program, machine),
            images: Vec::new(),
            machine: MachineFacts::new(machine),
            fidelity: Fidelity::Count,
            choices: Choices::default(),
            events: Vec::new(),
            mode: Mode::default(),
            runs: 0,
            is_mean: false,
            left_out: LeftOut::default(),
            ending: Ending::Interrupted,
            stack: Stack::new(&[]),
            notes: Vec::new(),
            functions: Vec::new(),
            paths: Vec::new(),
            processes: Vec::new(),
            sites: Vec::new(),
            loops: Vec::new(),
            miss_patterns: Vec::new(),
            prefetches: Vec::new(),
            misaligned: Vec::new(),
            unsimulated: Vec::new(),
            trials: Vec::new(),
            cache_study: None,
            trace: None,
            replayed: None,
            heap: None,
            progress: Vec::new(),
            stack_samples: Vec::new(),
            excerpts: None,
            code: Code::default(),
            targets: BTreeMap::new(),
            sources: SourceMap::default(),
        }
    }

    /// Takes from a file all that the record needs of it.
    fn add_image(&mut self, program: &Program) {
        self.images.push(Image::of(program));
        self.complete_code(program);
        symbols::attach(self, self.images.len() - 1, program);
    }

    /// The bytes of each named function that was entered.
    pub fn extents(&self) -> impl Iterator<Item = Range<u64>> {
        self.functions.iter().filter_map(|function| match *function {
            Function::Named { address, size, .. } => Some(address..address.saturating_add(size)),
            _ => None,
        })
    }

    /// Adds the parts of each function that did not run. What did run is kept as it last was.
    pub fn complete_code(&mut self, program: &Program) {
        let mut targets = targets::find(self, program);
        self.targets.append(&mut targets);
        for extent in Vec::from_iter(self.extents()) {
            for (start, bytes) in program.code().filter(|(start, _)| *start <= extent.start) {
                let from = bytes.get((extent.start - start) as usize..).unwrap_or_default();
                let original = &from[..from.len().min((extent.end - extent.start) as usize)];
                let ran = self.code_from(extent.start).take(original.len());
                if ran.zip(original).all(|(ran, &original)| ran == 0 || ran == original) {
                    self.code.insert(extent.start, original);
                }
            }
        }
    }

    /// The code from `address` on, without end. It is zero where it is not known.
    pub fn code_from(&self, mut address: u64) -> impl Iterator<Item = u8> {
        std::iter::repeat_with(move || {
            let known = Some(self.code.at(address)).filter(|it| !it.is_empty()).unwrap_or(&[0]);
            address = address.wrapping_add(known.len() as u64);
            known.iter().copied()
        })
        .flatten()
    }

    /// The file that the code at `address` came from. Generated code has none.
    pub fn image_at(&self, address: u64) -> Option<&Image> {
        self.images.iter().find(|image| image.addresses.contains(&address))
    }
}

impl Image {
    fn of(program: &Program) -> Self {
        let mut crc = flate2::Crc::new();
        program.code().for_each(|(_, bytes)| crc.update(bytes));
        let (name, slide) = (program.name().into(), program.slide());
        Self {
            name,
            addresses: program.code_addresses(),
            slide,
            checksum: crc.sum(),
            build: Build::of(program),
            linkage: match program {
                _ if program.is_loader() => Linkage::Loader,
                _ if program.is_system() => Linkage::SystemLibrary,
                _ if program.is_library() => Linkage::Library,
                _ if program.is_dynamic() => Linkage::Dynamic,
                _ => Linkage::Static,
            },
        }
    }
}
