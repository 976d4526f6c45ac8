//! All that a run leaves behind. Reports are made from this alone.
//!
//! Saved profiles hold the names of the fields and variants that can be serialised, so those must
//! not change, and a new field needs a default.

use std::collections::BTreeMap;

use enum_map::{Enum, EnumArray, EnumMap};
use serde::{Deserialize, Serialize};

use crate::memory::PAGE_SIZE;
use crate::{Ending, Fidelity, Readings};

/// Something that is counted for each instruction and each call path.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, Serialize, Deserialize,
)]
#[non_exhaustive]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Instructions that completed, folded branches included.
    Instructions,
    /// Core clock cycles.
    Cycles,
    /// Instruction fetches that missed the L1 cache.
    L1iMisses,
    /// Loads and stores that missed the L1 cache.
    L1dMisses,
    /// Fetches, loads and stores that missed the L2 cache.
    L2Misses,
    /// Branches whose direction or target was predicted wrongly.
    BranchMispredicts,
    /// Bytes read from memory, prefetches included.
    BusReadBytes,
    /// Bytes written to memory, charged to the instruction that evicted or flushed them.
    BusWriteBytes,
    /// Fetches, loads, stores and prefetches that needed a walk of the page table.
    TlbMisses,
}

impl Event {
    /// Whether a run at `fidelity` counts this. If not, its zeros mean nothing.
    pub fn is_modelled(self, fidelity: Fidelity) -> bool {
        match self {
            Self::Instructions => true,
            Self::Cycles => fidelity == Fidelity::Cycle,
            _ => fidelity != Fidelity::Count,
        }
    }
}

/// A count of each event.
pub type Counts = EnumMap<Event, u64>;

/// Why an instruction completed no sooner than it did. When two causes tie, the later one in this
/// list is blamed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, Serialize, Deserialize,
)]
#[non_exhaustive]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Fetch had not delivered it: the bubble after a taken branch, or the end of a cache line.
    Fetch,
    /// An x86 front end was the limit: finding lengths, decoding, or reading retired registers.
    Decode,
    /// An issue queue, the completion queue or the rename registers were full.
    QueueFull,
    /// Its execution unit was busy.
    UnitBusy,
    /// No stall: the pipeline was dispatching or completing as fast as it can.
    Throughput,
    /// It waited for the result of an earlier instruction.
    Dependency,
    /// It had to run alone or in order, or made the processor fetch again.
    Serialization,
    /// It is a divide or another slow operation, or met denormal numbers.
    SlowOperation,
    /// It read an x86 register, or flags, of which an earlier instruction had written only part.
    PartialWrite,
    /// It is a branch that was mispredicted.
    Mispredict,
    /// It is a load that waited for a recent store to the same address.
    LoadHitStore,
    /// The store queue was full.
    StoreQueue,
    /// Its address missed the TLB.
    TlbMiss,
    /// Its fetch missed the L1 instruction cache.
    InstructionMiss,
    /// It waited for data from the L2 cache.
    L1dMiss,
    /// It waited for data from beyond the L2 cache.
    L2Miss,
    /// It waited for a device's register, or for writes to one to leave the processor.
    Device,
    /// The emulated operating system ran. These cycles are estimates.
    System,
}

/// The counts of one instruction, either while the mark was set or while it was clear.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// Where the instruction is.
    pub address: u64,
    /// Which of the two this is.
    pub marked: bool,
    pub(crate) events: Box<[(Event, u64)]>,
    pub(crate) causes: Box<[(Cause, u64)]>,
}

impl Site {
    /// A site with these counts. Its cycles are those of `causes`.
    pub fn new(
        address: u64,
        marked: bool,
        mut events: Counts,
        causes: EnumMap<Cause, u64>,
    ) -> Self {
        events[Event::Cycles] = causes.values().sum();
        Self { address, marked, events: nonzero(&events), causes: nonzero(&causes) }
    }

    /// How often each event happened here.
    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        counts.extend(self.events.iter().copied());
        counts
    }

    /// How often `event` happened here.
    pub fn count(&self, event: Event) -> u64 {
        self.events.iter().find(|(counted, _)| *counted == event).map_or(0, |(_, count)| *count)
    }

    /// The instruction's cycles by cause, without the causes that cost nothing.
    pub fn causes(&self) -> impl Iterator<Item = (Cause, u64)> {
        self.causes.iter().copied()
    }
}

fn nonzero<K: EnumArray<u64>>(counts: &EnumMap<K, u64>) -> Box<[(K, u64)]> {
    let mut pairs = Vec::with_capacity(counts.values().filter(|&&count| count > 0).count());
    pairs.extend(counts.iter().map(|(key, &count)| (key, count)).filter(|it| it.1 > 0));
    pairs.into()
}

/// What a row of a profile stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    /// Guest code with a symbol.
    Named {
        /// The symbol, not demangled.
        name: String,
        /// Its first byte.
        address: u64,
        /// Its length in bytes.
        size: u64,
    },
    /// Guest code that no symbol covers, known by where it starts or was first entered.
    Unnamed {
        /// That address.
        address: u64,
    },
    /// Work of the emulated system, such as `syscall write`. It has no instructions, and its cycles
    /// are estimates with the cause [`Cause::System`].
    System {
        /// What the work was.
        label: String,
    },
}

impl Function {
    /// The address at which it is entered, if it is guest code.
    pub fn start(&self) -> Option<u64> {
        match *self {
            Self::Named { address, .. } | Self::Unnamed { address } => Some(address),
            Self::System { .. } => None,
        }
    }
}

/// One path through the call tree.
///
/// Recursion is folded in a way that keeps exact the last call on each path, and the set of
/// functions on it. A function's inclusive count is therefore the sum over the paths that contain it at least once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallPath {
    /// The index of the caller's path, which is always lower than this one's.
    pub parent: Option<u32>,
    /// The caller's instruction that led here: a call, a jump or a system call. Absent at a root, and
    /// past a limit on the number of paths.
    pub call_site: Option<u64>,
    /// An index into [`Recording::functions`].
    pub function: u32,
    /// The thread. They are numbered from 1, in the order in which they began.
    pub thread: u32,
    /// Whether the function ran privileged, as the emulated system does.
    pub supervisor: bool,
    /// How often the function was entered at its start: unmarked, then marked.
    pub calls: [u64; 2],
    /// What the function itself cost on this path: unmarked, then marked.
    pub counts: [Counts; 2],
}

/// The call stack at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackSample {
    /// The instructions that had been counted.
    pub instructions: u64,
    /// The cycles that had been counted.
    pub cycles: u64,
    /// An index into [`Recording::paths`].
    pub path: u32,
    /// The frames on the stack. The path has fewer if it folds recursion.
    pub depth: u32,
}

/// A backward branch that was taken, with what timing its loop at another alignment showed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loop {
    /// The target of the branch.
    pub start: u64,
    /// The address of the branch.
    pub branch: u64,
    /// Whether this is the marked part of its execution.
    pub marked: bool,
    /// How often the branch was taken.
    pub repeats: u64,
    /// Absent if the loop is aligned or was too cold to try, or the run was not timed.
    pub alignment: Option<AlignmentTrial>,
}

/// Stretches of the run that were timed twice from the same state: as they were, and with one
/// loop moved up to the next boundary of `Machine::loop_alignment` bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlignmentTrial {
    /// How often the loop's branch was taken in those stretches.
    pub repeats: u64,
    /// Their cycles as the code stands.
    pub cycles: u64,
    /// Their cycles with the loop moved.
    pub aligned_cycles: u64,
}

/// How the addresses of a load or store move, as seen when it missed the L2 cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MissPattern {
    /// The instruction's address.
    pub address: u64,
    /// Whether this is the marked part of its execution.
    pub marked: bool,
    /// The L2 misses of its data, as opposed to those of its own fetch.
    pub misses: u64,
    /// The step in bytes from its previous access, if most misses had the same one.
    pub stride: Option<i64>,
}

/// What became of the lines that one prefetch instruction asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prefetches {
    /// The instruction's address.
    pub address: u64,
    /// Whether this is the marked part of its execution.
    pub marked: bool,
    /// Lines that were in the L1 cache by their first use.
    pub useful: u64,
    /// Lines whose first use still had to wait.
    pub late: u64,
    /// Lines that were fetched, and then evicted or left without a use.
    pub unused: u64,
    /// Lines that were already in the L1 cache or on their way.
    pub redundant: u64,
    /// Lines that the processor did not fetch because their page was not in the TLB.
    pub dropped: u64,
}

/// The cycles in which one instruction passed through the pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stages {
    /// The instruction's address.
    pub address: u64,
    /// Its first cycle in the instruction queue.
    pub fetched: u64,
    /// Absent for a folded branch.
    pub dispatched: Option<u64>,
    /// Absent for a branch that needs no issue queue, and on a processor that has none.
    pub issued: Option<u64>,
    /// Its first execute cycle.
    pub started: u64,
    /// Its last execute cycle. For a predicted branch, the cycle in which it was resolved.
    pub finished: u64,
    /// Absent for a folded branch.
    pub completed: Option<u64>,
}

/// One execution of one instruction, or one pass of a repeated one. A G4's load or store multiple has
/// one for each piece, all with one `number`, and the first has the cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "SavedTimed", into = "SavedTimed")]
#[non_exhaustive]
pub struct Timed {
    /// Its way through the pipeline.
    pub stages: Stages,
    /// The cycles that the profile charges for it, with the system's for its trap or page fault.
    pub cycles: EnumMap<Cause, u32>,
    /// The call of `Options::timeline_focus` in which it ran, or 0 if there is no focus.
    pub call: u64,
    /// Its place, from 0, among all that the timeline would hold if it had room.
    pub number: u64,
    /// Whether it trapped. Each of its stages is then the cycle in which the system was entered.
    pub trapped: bool,
}

impl Timed {
    /// All its cycles.
    pub fn total(&self) -> u64 {
        self.cycles.values().map(|&it| u64::from(it)).sum()
    }
}

/// The stages, the causes that cost anything, the call, the number, and whether it trapped.
#[derive(Serialize, Deserialize)]
struct SavedTimed(Stages, Vec<(Cause, u32)>, u64, u64, bool);

impl From<Timed> for SavedTimed {
    fn from(Timed { stages, cycles, call, number, trapped }: Timed) -> Self {
        Self(stages, cycles.into_iter().filter(|it| it.1 > 0).collect(), call, number, trapped)
    }
}

impl From<SavedTimed> for Timed {
    fn from(SavedTimed(stages, cycles, call, number, trapped): SavedTimed) -> Self {
        Self { stages, cycles: cycles.into_iter().collect(), call, number, trapped }
    }
}

impl std::ops::Deref for Timed {
    type Target = Stages;

    fn deref(&self) -> &Stages {
        &self.stages
    }
}

/// A routine whose work is in no count. Its function is a stub that only returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unsimulated {
    /// Where that stub starts.
    pub address: u64,
    /// A rough estimate of what a call would cost on hardware.
    pub cycles_per_call: u64,
}

/// The programs that a guest starts are numbered from 1. A recording has each one's addresses with
/// its number shifted left by this many bits.
pub const PROGRAM_SHIFT: u32 = 48;

/// Something about a run that its reader should know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// A sentence or two.
    pub message: String,
    /// The instruction that it concerns.
    pub address: Option<u64>,
}

/// The bytes of every instruction that ran. Of code that changed, the last version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code(BTreeMap<u64, Box<[u8; PAGE_SIZE as usize]>>);

impl Code {
    /// The bytes from `address` to the end of its page. Those that never ran may be zero.
    pub fn at(&self, address: u64) -> &[u8] {
        self.0
            .get(&(address / PAGE_SIZE))
            .map_or(&[], |page| &page[(address % PAGE_SIZE) as usize..])
    }

    /// Each page that has any code, by its address.
    pub fn pages(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.0.iter().map(|(number, page)| (number * PAGE_SIZE, &page[..]))
    }

    /// Puts `bytes` at `address`.
    pub fn insert(&mut self, mut address: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let page = self
                .0
                .entry(address / PAGE_SIZE)
                .or_insert_with(|| Box::new([0; PAGE_SIZE as usize]));
            let room = &mut page[(address % PAGE_SIZE) as usize..];
            let (part, rest) = bytes.split_at(bytes.len().min(room.len()));
            room[..part.len()].copy_from_slice(part);
            (address, bytes) = (address.wrapping_add(part.len() as u64), rest);
        }
    }
}

/// The instructions that ran but are in no count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    /// Those before recording began.
    pub before: u64,
    /// The last of those, which warmed the caches, the predictors and the pipeline.
    pub warm_up: u64,
    /// Those from each remote stop to the next start.
    #[serde(default)]
    pub between: u64,
    /// Those after it ended.
    pub after: u64,
}

/// What a run recorded. Every list has a fixed order, so equal runs give equal recordings.
///
/// Each event sums to the same total over `paths` as over `sites`, except that the cycles of
/// [`Function::System`] rows have no site.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recording {
    /// How closely the run was simulated.
    pub fidelity: Fidelity,
    /// How it ended.
    pub ending: Ending,
    /// The instruction at which it ended, then the call that led to each frame, innermost first.
    pub stack: Vec<u64>,
    /// The parts of the run that were not recorded.
    pub left_out: LeftOut,
    /// The counts of all the rest.
    pub totals: Counts,
    /// Everything that was entered.
    pub functions: Vec<Function>,
    /// The call tree.
    pub paths: Vec<CallPath>,
    /// The id of each thread's process, from thread 1 on. A replay has none.
    pub processes: Vec<u32>,
    /// The instructions that were charged, by address.
    pub sites: Vec<Site>,
    /// The loops, by start address.
    pub loops: Vec<Loop>,
    /// The loads and stores that missed the L2 cache, by address.
    pub miss_patterns: Vec<MissPattern>,
    /// The prefetch instructions that asked for any line, by address.
    pub prefetches: Vec<Prefetches>,
    /// Each instruction whose accesses were misaligned in a way that cost time, and how many were. It
    /// is by address, and empty unless the run was timed.
    pub misaligned: Vec<(u64, u64)>,
    /// With `Options::keep_readings`, unless there were more than 16 million.
    pub readings: Option<Readings>,
    /// Present if `Options::study_caches` asked for it.
    pub cache_study: Option<crate::CacheStudy>,
    /// Present if `Options::trace` asked for it.
    pub trace: Option<crate::trace::Trace>,
    /// Present if `Options::trace_heap` asked for it, and the allocator was found.
    pub heap: Option<crate::HeapTrace>,
    /// The totals so far at up to 1024 points of the run, evenly spaced in instructions. The last
    /// is its end.
    pub progress: Vec<Counts>,
    /// The call stack at those points, but for the last.
    pub stack_samples: Vec<StackSample>,
    /// The ways through the pipeline that `Options::timeline` or `Options::timeline_bursts` asked for.
    pub timeline: Vec<Timed>,
    /// The code that ran.
    pub code: Code,
    /// The library routines that were called and ran on the host, by address.
    pub unsimulated: Vec<Unsimulated>,
    /// The files of code that joined the program, in that order.
    pub modules: Vec<crate::Module>,
    /// Present if the run was a replay.
    pub replayed: Option<crate::Replayed>,
    /// Caveats.
    pub notes: Vec<Note>,
}
