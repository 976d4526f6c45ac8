//! The pipeline of the Core 2, as Merom and Conroe have it.
//!
//! Instructions are decoded into micro-ops, which are renamed and retired in order and issued out of
//! order. Each books its port in program order, which is the same as issuing the oldest that is
//! ready. The rules are from chapter 8 of Agner Fog's "The microarchitecture of Intel, AMD and VIA
//! CPUs".
//!
//! A time in the front end or in renaming is kept as the first cycle in which its micro-ops could
//! issue, and a resource is free from the first cycle in which its next holder could.

mod costs;
mod describe;
mod execute;
mod figures;
mod front;
mod operands;
mod predictor;
mod rename;
mod schedule;
mod spec;
mod store_buffer;
mod surroundings;
mod uop;

use enum_map::Enum;
use porbeagle_isa::flow::{Branch, BranchKind, Flow};
use porbeagle_isa::x86::{Cpu, Instruction};

use execute::Progress;
pub use figures::figures;
use front::{Front, Stage};
pub use predictor::Predictor;
use predictor::{Guessed, Verdict};
use rename::Renamer;
use schedule::Schedule;
pub use spec::Spec;
use surroundings::{Question, Surroundings};
use uop::{Description, Special, Tracked, Unit};

use super::cache_only::Predictor as _;
use super::pipelined::{Core, Oracle, Outline, Pipelined, State, Unasked, Visitor};
use super::{Account, Calendar, History, Located, Stamp};
use crate::counts::{Sink, SiteId};
use crate::{Cause, Stages, machine};

type Turn<'a> = super::Turn<'a, Question>;

/// Intel counts 14 stages, but does not name them. How they are divided here is an estimate.
const FETCH_TO_ISSUE: u64 = 10;
const QUEUE_TO_ISSUE: u64 = 7;
const RENAME_TO_ISSUE: u64 = 3;
const RESULT_TO_RETIREMENT: u64 = 2;
const RETIREMENT_TO_REUSE: u64 = 1 + RENAME_TO_ISSUE;

/// A string instruction is fast only while it moves so many bytes at once.
const FAST_STRING_BYTES: u64 = 64;

#[derive(Clone)]
pub struct Pipeline {
    spec: Spec,
    line_bytes: u64,
    hit_latency: u64,
    /// The cycles of decoding that the instruction queue holds.
    queue_lead: u64,
    front: Front,
    /// Whether a string instruction is between two passes.
    is_repeating: bool,
    renamer: Renamer,
    /// When each entry of the reorder buffer and the load buffer is free.
    reorder: History<256>,
    loads: History,
    /// When the next store can have an entry of the store buffer.
    store_room: Stamp,
    ready: [Stamp; Tracked::COUNT],
    schedule: Schedule,
    units: [Calendar; Unit::LENGTH],
    retirement: Stage,
    account: Account,
}

impl State for Pipeline {
    /// Leaves out what can no longer matter, so that more states are equal.
    fn visit(&mut self, visitor: &mut impl Visitor) {
        let origin = self.origin();
        let Self {
            front,
            is_repeating,
            renamer,
            reorder,
            loads,
            store_room,
            ready,
            schedule,
            units,
            retirement,
            account,
            spec,
            queue_lead: _,
            line_bytes: _,
            hit_latency: _,
        } = self;
        front.visit(visitor);
        is_repeating.visit(visitor);
        renamer.visit(visitor);
        retirement.visit(visitor);
        account.visit(visitor);
        schedule.visit(visitor);
        for unit in units {
            unit.forget_until(origin);
            unit.visit(visitor);
        }
        let origin = renamer.stage.time.cycle();
        let width = spec.width.rename.max(spec.width.retire);
        reorder.visit_harmful(origin, width, visitor);
        loads.visit_harmful(origin, width, visitor);
        visitor.forget_before(origin.saturating_sub(rename::IN_FLIGHT));
        ready[..Tracked::ARCHITECTED].iter_mut().for_each(|ready| visitor.stamp(ready));
        visitor.forget_before(origin);
        store_room.visit(visitor);
    }
}

/// An instruction in its place.
struct Operation {
    description: Description,
    site: SiteId,
    /// From the start of the block.
    offset: u16,
    length: u8,
    starts_line: bool,
    crosses_line: bool,
}

pub struct Block {
    address: u64,
    end: u64,
    operations: Box<[Operation]>,
    /// Whether its last two instructions can be macro-fused.
    can_fuse: bool,
    /// Where it leads, if it ends with a direct jump.
    jump_target: Option<u64>,
    branch: Option<Guessed>,
}

pub fn model(machine: &machine::spec::Spec, spec: &Spec, memoize: bool) -> Pipelined<Pipeline> {
    let start = Stamp::new(FETCH_TO_ISSUE, Cause::Fetch);
    let mut pipeline = Pipeline {
        spec: spec.clone(),
        line_bytes: machine.l1d.line,
        hit_latency: machine.l1d.latency,
        queue_lead: (spec.queues.instructions / spec.width.decode) as u64,
        front: Front::restarted(start),
        is_repeating: false,
        renamer: Renamer::default(),
        reorder: History::with_depth(spec.queues.reorder),
        loads: History::new(spec.queues.loads),
        store_room: Stamp::default(),
        ready: [Stamp::default(); Tracked::COUNT],
        schedule: Schedule::new(0),
        units: Default::default(),
        retirement: Stage::default(),
        account: Account::default(),
    };
    pipeline.restart(start);
    Pipelined::new(pipeline, Surroundings::new(machine, spec), memoize)
}

impl Core for Pipeline {
    type Architecture = Cpu;
    type Block = Block;
    type Question = Question;
    type Surroundings = Surroundings;

    /// Fetch can lead renaming by a little more than the longest instruction queue.
    const HINDSIGHT: u64 = 64;

    fn lower(&self, instructions: &[Located<Instruction>]) -> Block {
        let address = instructions[0].address;
        let operation = |located: &Located<Instruction>| Operation {
            description: describe::describe(located.instruction.as_ref(), &self.spec.timing),
            site: located.site,
            offset: (located.address - address) as u16,
            length: located.length,
            starts_line: located.address.is_multiple_of(self.line_bytes),
            crosses_line: located.address % self.line_bytes + u64::from(located.length)
                > self.line_bytes,
        };
        let last = &instructions[instructions.len() - 1];
        Block {
            address,
            end: last.address + u64::from(last.length),
            operations: instructions.iter().map(operation).collect(),
            can_fuse: matches!(
                instructions,
                [.., Located { instruction: Some(first), .. }, Located { instruction: Some(second), .. }]
                    if describe::can_macro_fuse(first, second)
            ),
            jump_target: match last.flow {
                Flow::Branch(Branch { kind: BranchKind::Jump, target, .. }) => target,
                _ => None,
            },
            branch: Predictor::describe(last),
        }
    }

    fn time(&mut self, block: &Block, outline: Outline, oracle: &mut dyn Oracle<Question>) {
        let count = block.operations.len();
        let fuses = block.can_fuse && outline.retired == count && {
            let branch = &block.operations[count - 1];
            branch.continues_block(block.address + u64::from(branch.offset) + outline.fetch_shift)
        };
        let (fetched, site) = (Stamp::default(), SiteId::default());
        let turn = &mut Turn { address: 0, index: 0, site, fetched, oracle };
        let mut progress = Progress::default();
        for (index, operation) in block.operations[..outline.retired].iter().enumerate() {
            turn.address = block.address + u64::from(operation.offset);
            (turn.index, turn.site) = (index as u8, operation.site);
            if self.is_repeating {
                turn.fetched = self.front.decode.time;
            } else {
                self.predecode(operation, outline.fetch_shift, turn);
            }
            if !(fuses && index + 1 == count) {
                let absorbs = fuses && index + 2 == count;
                progress = self.perform(&operation.description, absorbs, turn);
            }
            if outline.wants_stages {
                turn.oracle.stages(self.stages(&progress, turn));
            }
        }

        let is_whole = outline.retired == count;
        self.is_repeating = outline.taken && block.repeats();
        let verdict = match block.branch {
            Some(_) if is_whole => turn.ask(Question::Prediction, progress.computed).value(),
            _ => Verdict::Right as u64,
        };
        if verdict == Verdict::Wrong as u64 {
            let resolved = progress.computed.because(Cause::Mispredict);
            let time = resolved + self.spec.timing.mispredict.into();
            self.starve_until(time, turn);
            self.restart(time);
        } else if is_whole && !self.is_repeating {
            self.leave_block(block, outline, verdict == Verdict::Decoded as u64, turn);
        }
        self.front.back_up(self.renamer.stage.time, self.queue_lead);
    }

    /// The first cycle in which the next instruction could issue.
    fn origin(&self) -> u64 {
        self.origin_cycle()
    }

    fn clock(&self) -> u64 {
        self.account.clock()
    }

    fn trap(&mut self, _: &mut Surroundings, site: SiteId, sink: &mut impl Sink) {
        let (fetched, oracle) = (self.front.decode.time, &mut Unasked(sink));
        let turn = &mut Turn { address: 0, index: 0, site, fetched, oracle };
        self.perform(&describe::describe(None, &self.spec.timing), false, turn);
    }

    fn resume_after(&mut self, cycles: u64) {
        self.account.skip(cycles);
        self.is_repeating = false;
        self.restart(Stamp::new(self.clock() + FETCH_TO_ISSUE, Cause::Fetch));
    }
}

impl Block {
    fn repeats(&self) -> bool {
        let special = self.operations.last().and_then(|last| last.description.special);
        matches!(special, Some(Special::Repeat { .. }))
    }
}

impl Pipeline {
    #[inline(always)]
    fn origin_cycle(&self) -> u64 {
        self.renamer.stage.time.cycle()
    }

    /// Empties the front end, and fetches again so that the first micro-op can issue at `time`.
    fn restart(&mut self, time: Stamp) {
        self.front = Front::restarted(time);
        self.hold_renaming(time);
    }

    /// Charges the cycles in which nothing can retire because nothing issues before `time`.
    #[inline(always)]
    fn starve_until(&mut self, time: Stamp, turn: &mut Turn) {
        self.account.charge(time + RESULT_TO_RETIREMENT, turn);
    }

    /// Takes an instruction from the instruction queue to retirement.
    #[inline(always)]
    fn perform(&mut self, description: &Description, absorbs: bool, turn: &mut Turn) -> Progress {
        let decoded = self.decode(description.slots, turn.fetched);
        self.stall_renaming(decoded, turn);
        let pieces = self.renamer.loose & description.needs;
        if pieces != 0 {
            self.join(pieces, turn);
        }
        self.renamer.loose = self.renamer.loose & !description.joins | description.loosens;
        match description.special {
            None => self.run(&description.uops, absorbs, turn),
            Some(special) => self.perform_special(description, special, turn),
        }
    }

    #[inline(never)]
    fn perform_special(
        &mut self,
        description: &Description,
        special: Special,
        turn: &mut Turn,
    ) -> Progress {
        let now = self.renamer.stage.time;
        let resumes = match special {
            Special::Stack(_) => now,
            Special::Barrier { drains, cycles } => self.serialize(drains, turn) + cycles.into(),
            Special::Outside { cycles } => {
                let start = self.serialize(true, turn);
                let done = turn.ask(Question::Outside, start).delayed(start).unwrap_or(start);
                self.stall_renaming(done, turn);
                done.because(Cause::Serialization) + cycles.into()
            }
            Special::Repeat { start, each, hundred, element_bytes } => {
                let bytes = turn.ask(Question::Bytes, now).value();
                let elements = bytes / u64::from(element_bytes);
                let cycles = match bytes {
                    FAST_STRING_BYTES => (elements * u64::from(hundred)).div_ceil(100),
                    _ => elements * u64::from(each),
                };
                let start = if self.is_repeating { 0 } else { start };
                now.because(Cause::SlowOperation) + (cycles + u64::from(start))
            }
        };
        let progress = self.run(&description.uops, false, turn);
        if let Special::Stack(change) = special {
            self.rename_stack(change);
        }
        self.stall_renaming(resumes, turn);
        progress
    }

    /// Waits for all older instructions and, if it `drains`, for their stores.
    fn serialize(&mut self, drains: bool, turn: &mut Turn) -> Stamp {
        let finished = self.retirement.time - RESULT_TO_RETIREMENT;
        let mut start = self.renamer.stage.time.max(finished).because(Cause::Serialization);
        if drains {
            start = turn.ask(Question::Drain, start).delayed(start).unwrap_or(start);
        }
        self.stall_renaming(start, turn);
        start.because(Cause::Serialization)
    }

    fn stages(&self, progress: &Progress, turn: &Turn) -> Stages {
        let dispatched = progress.renamed - RENAME_TO_ISSUE;
        Stages {
            address: turn.address,
            fetched: turn.fetched.cycle().saturating_sub(QUEUE_TO_ISSUE).min(dispatched),
            dispatched: Some(dispatched),
            issued: Some(progress.first_issue - 1),
            started: progress.first_issue,
            finished: (progress.finished.cycle() - 1).max(progress.first_issue),
            completed: Some(self.retirement.time.cycle()),
        }
    }
}
