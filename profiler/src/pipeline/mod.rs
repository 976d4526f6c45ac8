//! A stretch of a run, cycle by cycle, with what limits its speed. It is plain data, for any report
//! to lay out.

mod chain;
mod code;
pub mod excerpts;
mod limits;
pub mod snippet;
mod stretch;

use std::ops::Range;

use porbeagle_sim::{DispatchWidth, Machine, Recording, Timed};

use crate::profile::{Causes, Profile};
pub use chain::Chain;
use code::Code;
pub use code::{Instruction, Relocation};
pub use limits::{Bottleneck, Pressure, Resource};
use stretch::Stretch;
pub use stretch::{Request, Subject};

/// The most instructions that a run keeps for a view to choose from.
pub const LONGEST_TIMELINE: usize = 300_000;

/// One execution of an instruction.
pub struct Row {
    /// An index into [`View::instructions`].
    pub instruction: usize,
    pub timed: Timed,
    /// The number of the iteration that it begins, counted from 1.
    pub begins_iteration: Option<usize>,
    /// Absent on a processor that forms no dispatch groups.
    pub begins_group: Option<bool>,
    /// The earlier rows whose results it reads from registers.
    pub producers: Vec<usize>,
}

/// What a stretch of a run cost, and why.
pub struct Measure {
    /// The numbers of its iterations, counted from 1, if it is a loop.
    pub iterations: Option<Range<usize>>,
    pub instructions: u64,
    /// As the profile charges them.
    pub causes: Causes,
    /// The dispatch stage, then each pool of units that was used.
    pub pressures: Vec<Pressure>,
    /// In a loop, the longest that runs from one iteration into the next.
    pub chain: Option<Chain>,
    pub bottleneck: Bottleneck,
}

impl Measure {
    pub fn cycles(&self) -> u64 {
        self.causes.values().sum()
    }

    /// `total` for one iteration, or as it is if there are none.
    pub fn each(&self, total: u64) -> f64 {
        total as f64 / self.iterations.as_ref().map_or(1, Range::len) as f64
    }
}

pub struct View {
    pub subject: Subject,
    /// Each different instruction of the rows and of the measure.
    pub instructions: Vec<Instruction>,
    /// What is drawn. In a loop, these are a few of the iterations that were measured.
    pub rows: Vec<Row>,
    pub measure: Measure,
    /// Caveats, as sentences.
    pub notes: Vec<String>,
}

/// A run whose timeline was kept.
pub struct Run {
    pub profile: Profile,
    pub timeline: Vec<Timed>,
    /// Whether the timeline ran out of room.
    pub is_full: bool,
    /// Present if what ran was a copy of the user's code.
    pub relocation: Option<Relocation>,
    pub notes: Vec<String>,
}

/// Some of a run's timeline, with what it takes to read it.
pub struct Trace<'a> {
    profile: &'a Profile,
    timeline: &'a [Timed],
    is_full: bool,
    relocation: Option<&'a Relocation>,
}

/// Takes the timeline of `recording`, with the pieces of each instruction as one row. Also returns
/// whether it was full.
pub fn take_timeline(recording: &mut Recording) -> (Vec<Timed>, bool) {
    let mut timeline = std::mem::take(&mut recording.timeline);
    let is_full = timeline.len() == LONGEST_TIMELINE;
    timeline.dedup_by(|piece, whole| {
        let is_piece = piece.number == whole.number;
        if is_piece {
            (whole.stages.finished, whole.stages.completed) = (piece.finished, piece.completed);
        }
        is_piece
    });
    (timeline, is_full)
}

impl View {
    /// The error says why there is nothing to show.
    pub fn new(run: &Run, machine: &Machine, request: &Request) -> Result<Self, String> {
        let Run { profile, timeline, is_full, relocation, notes } = run;
        let trace = Trace { profile, timeline, is_full: *is_full, relocation: relocation.as_ref() };
        let mut notes = notes.clone();
        let stretch = stretch::choose(&trace, request, &mut notes)?;
        Ok(Self::of(&trace, machine, stretch, notes))
    }

    fn of(trace: &Trace, machine: &Machine, stretch: Stretch, notes: Vec<String>) -> Self {
        let mut code = Code::new(trace, machine);
        let measured = code.describe(stretch.measured.clone());
        let shown = code.describe(stretch.shown.clone());
        let instructions = code.finish();

        let heads = stretch.heads.iter().filter_map(|it| it.checked_sub(stretch.measured.start));
        let executions = limits::Executions {
            instructions: &instructions,
            indices: &measured,
            timed: &trace.timeline[stretch.measured.clone()],
            heads: heads.collect(),
            iterations: stretch.iterations.clone(),
        };
        let chain = chain::longest(&executions, machine);
        let measure = limits::measure(&executions, chain, machine);

        let has_groups = machine.dispatch_width() == DispatchWidth::Group;
        let producers = chain::producers(&instructions, &shown);
        let rows = stretch.shown.zip(shown).zip(producers).map(|((at, instruction), producers)| {
            let (timed, before) = (trace.timeline[at], trace.timeline[..at].last());
            // At most one group is dispatched in a cycle.
            let begins_group = before.is_none_or(|it| it.dispatched != timed.dispatched);
            Row {
                instruction,
                timed,
                begins_iteration: stretch.heads.binary_search(&at).ok().map(|it| it + 1),
                begins_group: has_groups.then_some(begins_group),
                producers,
            }
        });
        Self { rows: rows.collect(), subject: stretch.subject, instructions, measure, notes }
    }

    pub fn is_on_chain(&self, instruction: usize) -> bool {
        let mut links = self.measure.chain.iter().flat_map(|chain| &chain.links);
        links.any(|link| link.instruction == instruction)
    }
}
