//! How to run a guest.

use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::{Experiment, Journalling, Librarian};

/// How much of the machine is simulated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fidelity {
    /// Instructions and calls.
    Count,
    /// Also caches and branch prediction.
    Cache,
    /// Also the pipeline.
    #[default]
    Cycle,
}

/// What drives the clocks that a guest can read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// Simulated cycles. A fidelity that has none uses instructions.
    #[default]
    Cycles,
    /// One cycle for each instruction, so that a guest that reads the time takes the same path at
    /// every fidelity.
    Instructions,
}

/// Where a guest's standard streams lead.
#[derive(Clone, Debug, Default)]
pub enum Streams {
    /// To this process's own.
    #[default]
    Inherit,
    /// The same, but this is called first, with the descriptor (0, 1 or 2) and any bytes that are
    /// about to be written. A display that shares the terminal can then make way.
    Announce(fn(u8, &[u8])),
    /// Input is empty, and both outputs are appended to this buffer.
    Capture(Arc<Mutex<Vec<u8>>>),
}

impl Streams {
    pub(crate) fn announce(&self, descriptor: u8, bytes: &[u8]) {
        if let Self::Announce(listener) = self {
            listener(descriptor, bytes);
        }
    }
}

/// The calls of one function, each with all that it calls in turn.
#[derive(Clone, Debug)]
pub struct Focus {
    /// The function's code. Several functions of one name count as one.
    pub code: Vec<Range<u64>>,
    /// Which of its calls, counted from 1. Those that it makes of itself are not counted.
    pub calls: RangeInclusive<u64>,
}

/// What a run may take of the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes that the guest's processes may write to, together. Past that, one is killed.
    pub memory: u64,
    /// The threads that can exist at once.
    pub threads: usize,
    /// The processes that can.
    pub processes: usize,
    /// Deeper calls are treated as jumps.
    pub call_depth: usize,
    /// Past three fifths of this, new call paths lose their call sites, and past all of it their callers.
    pub call_paths: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 4 << 30,
            threads: 4096,
            processes: 1024,
            // Deeper than an 8 MiB stack of the smallest frames.
            call_depth: 600_000,
            // About 60 MB.
            call_paths: 250_000,
        }
    }
}

/// Everything about a run but the program and the machine.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How much is simulated.
    pub fidelity: Fidelity,
    /// What the guest's clocks count.
    pub clock: Clock,
    /// Whether the guest runs privileged.
    pub supervisor: bool,
    /// The mark counts as set while any function that starts at one of these addresses is on the
    /// stack.
    pub marked_functions: Vec<u64>,
    /// How many processors run the guest's threads. 0 stands for 1, and the most is
    /// [`Self::PROCESSOR_LIMIT`].
    pub cpus: usize,
    /// The guest's arguments, after its name.
    pub arguments: Vec<Vec<u8>>,
    /// The guest's whole environment, as `NAME=VALUE`.
    pub environment: Vec<Vec<u8>>,
    /// The folder that stands for `/` when the guest looks for its loader and libraries. Without
    /// it, the host's own are tried, and then those of Debian's cross packages.
    pub sysroot: Option<PathBuf>,
    /// The only folder whose files the guest can use. It can read its libraries too.
    pub sandbox: Option<PathBuf>,
    /// Gives libraries their separate symbols, and chooses among their functions.
    pub librarian: Option<Arc<dyn Librarian>>,
    /// Runs this script, in supervisor mode. The program must be its driver.
    pub replay: Option<Arc<crate::Replay>>,
    /// Where a replay writes each access to a device, in the format of Linux's mmiotrace.
    pub device_log: Option<Arc<std::fs::File>>,
    /// The most bytes that each process keeps in memory, apart from code and locked pages.
    pub memory_limit: Option<u64>,
    /// What the run may take of the host.
    pub limits: Limits,
    /// The guest's standard streams.
    pub streams: Streams,
    /// Whether what the host tells the guest is recorded, or comes from an earlier run.
    pub journal: Journalling,
    /// Record nothing of this many instructions from the start.
    pub skip: u64,
    /// After those, record nothing until a function that starts at one of these addresses is entered.
    pub start_at: Vec<u64>,
    /// Record nothing more once one of these is entered. The guest runs on to its end.
    pub stop_at: Vec<u64>,
    /// Record only from each `chudStartRemotePerfMonitor` of the guest to its next stop.
    pub remote: bool,
    /// Before recording begins, warm the machine with this many of the instructions that were left
    /// out. Each takes up to 100 bytes until then.
    pub warm_up: u64,
    /// Stop after exactly this many instructions, whether they were recorded or not.
    pub max_instructions: Option<u64>,
    /// Keep what the guest reads of its clocks and counters, for an [`Experiment`].
    pub keep_readings: bool,
    /// Time the run with a fix.
    pub experiment: Option<Experiment>,
    /// Record the pipeline stages of this many instructions from the start.
    pub timeline: usize,
    /// Leave all other instructions out of the timeline. They are timed and counted all the same.
    pub timeline_focus: Option<Focus>,
    /// If the timeline fills, keep its first quarter, and for the rest stretches of a 64th of its
    /// length, evenly spaced up to the end of the run.
    pub timeline_samples: bool,
    /// In place of such a timeline, keep up to 128 bursts of 1,024 instructions, evenly spaced in
    /// cycles over the whole run. No count changes.
    pub timeline_bursts: bool,
    /// Record a `CacheStudy`, if the fidelity has caches and this is no experiment. No count changes.
    pub study_caches: bool,
    /// Record a system trace, unless this is an experiment. No count changes.
    pub trace: Option<crate::trace::Limits>,
    /// Record a `HeapTrace`, if this is no experiment. No count changes.
    pub trace_heap: bool,
    /// Run every instruction by its handler, every block by itself, and the pipeline model without its
    /// memo or its quick answers about loads and stores. The result is the same, only slower.
    pub without_shortcuts: bool,
}

impl Options {
    /// The most processors that a machine can have.
    pub const PROCESSOR_LIMIT: usize = 32;

    /// The value of [`Self::warm_up`] where a user has chosen none.
    pub const USUAL_WARM_UP: u64 = 1_000_000;

    pub(crate) fn processors(&self) -> usize {
        self.cpus.clamp(1, Self::PROCESSOR_LIMIT)
    }
}
