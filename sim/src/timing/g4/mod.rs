//! The pipeline of the MPC7450 family.
//!
//! Instructions are taken in program order, and each is stamped with the cycle of every stage: in
//! the instruction queue, dispatch, issue, execute and complete. Every queue, station and rename
//! pool remembers when its entries were given up, so a stall backs up all the way to fetch.
//! "AN2203" is Motorola's MPC7450 Software Optimization Guide.

mod branch;
mod execute;
mod fetch;
mod load_store;
mod lower;
mod predictor;
mod sequencer;
mod spec;
mod store_queue;
mod surroundings;

use porbeagle_isa::flow::{BranchKind, Flow};
use porbeagle_isa::ppc::{Cpu, Instruction};

use branch::BranchUnit;
use execute::Units;
use fetch::Fetch;
use load_store::LoadStoreUnit;
use lower::{Operation, Route};
pub use predictor::Predictor;
use sequencer::Sequencer;
pub use spec::Spec;
use surroundings::{Question, Surroundings};

use super::pipelined::{Answer, Context, Core, Oracle, Outline, Pipelined, Query, Unasked, state};
use super::ppc::{Branch, Scoreboard};
use super::{Located, Stamp};
use crate::Cause;
use crate::counts::{Sink, SiteId};
use crate::machine;

type Turn<'a> = super::Turn<'a, Question>;

#[derive(Clone)]
pub struct Pipeline {
    spec: Spec,
    line_bytes: u64,
    hit_latency: u64,
    /// The cost of the software assist for a denormal in AltiVec's Java mode.
    vector_assist: u64,
    fetch: Fetch,
    branches: BranchUnit,
    sequencer: Sequencer,
    ready: Scoreboard,
    units: Units,
    lsu: LoadStoreUnit,
}

state!(Pipeline { fetch, branches, sequencer, ready, units, lsu } constant { spec, line_bytes, hit_latency, vector_assist });

pub struct Block {
    address: u64,
    sites: Box<[SiteId]>,
    /// Every instruction but a closing branch.
    operations: Box<[Operation]>,
    branch: Option<Branch>,
    /// Whether what comes next may be charged to another call path.
    leaves_path: bool,
}

pub fn model(machine: &machine::spec::Spec, spec: &Spec, memoize: bool) -> Pipelined<Pipeline> {
    let pipeline = Pipeline {
        spec: spec.clone(),
        line_bytes: machine.l1d.line,
        hit_latency: machine.l1d.latency,
        vector_assist: machine.system.emulation,
        fetch: Fetch::new(),
        branches: BranchUnit::new(spec),
        sequencer: Sequencer::new(spec),
        ready: Scoreboard::default(),
        units: Units::new(spec),
        lsu: LoadStoreUnit::new(spec),
    };
    Pipelined::new(pipeline, Surroundings::new(machine, spec), memoize)
}

impl Core for Pipeline {
    type Architecture = Cpu;
    type Block = Block;
    type Question = Question;
    type Surroundings = Surroundings;

    /// The FPU looks back five cycles from a start, which is two after the origin at the earliest.
    const HINDSIGHT: u64 = 3;

    fn lower(&self, instructions: &[Located<Instruction>]) -> Block {
        let last = &instructions[instructions.len() - 1];
        let branch = Branch::of(last);
        let body = &instructions[..instructions.len() - usize::from(branch.is_some())];
        Block {
            address: instructions[0].address,
            sites: instructions.iter().map(|located| located.site).collect(),
            operations: body
                .iter()
                .map(|located| Operation::new(located, &self.spec.timing))
                .collect(),
            branch,
            leaves_path: match last.flow {
                Flow::Branch(branch) => branch.kind != BranchKind::Jump,
                flow => flow == Flow::ChangesContext,
            },
        }
    }

    fn time(&mut self, block: &Block, outline: Outline, oracle: &mut dyn Oracle<Self::Question>) {
        for (index, &site) in (0..).zip(&block.sites[..outline.retired]) {
            let address = block.address + 4 * u64::from(index);
            let turn = &mut Turn { address, index, site, fetched: Stamp::default(), oracle };
            self.fetch_next(outline.fetch_shift, turn);
            match (block.operations.get(usize::from(index)), &block.branch) {
                (Some(operation), _) => self.execute(operation, turn),
                (None, Some(branch)) => self.branch(branch, outline.taken, turn),
                (None, None) => {}
            }
        }
    }

    #[inline(always)]
    fn answer(
        surroundings: &mut Surroundings,
        query: Query<Question>,
        now: u64,
        context: &mut Context<Block, impl Sink>,
    ) -> Answer {
        surroundings.answer(query, now, context)
    }

    #[inline(always)]
    fn end_block(surroundings: &mut Surroundings, context: &mut Context<Block, impl Sink>) {
        if context.block.leaves_path {
            surroundings.close_stores(context.sink);
        }
    }

    fn origin(&self) -> u64 {
        self.fetch.time().cycle()
    }

    fn clock(&self) -> u64 {
        self.sequencer.account.clock()
    }

    fn trap(&mut self, surroundings: &mut Surroundings, site: SiteId, sink: &mut impl Sink) {
        surroundings.close_stores(sink);
        let (fetched, oracle) = (self.fetch.time(), &mut Unasked(sink));
        self.execute(&Operation::TRAP, &mut Turn { address: 0, index: 0, site, fetched, oracle });
    }

    fn resume_after(&mut self, cycles: u64) {
        self.sequencer.account.skip(cycles);
        self.fetch.redirect(self.fetch.time().because(Cause::Serialization) + cycles);
    }
}

impl Pipeline {
    fn execute(&mut self, operation: &Operation, turn: &mut Turn) {
        match operation.route {
            Route::Simple => self.simple(operation, turn),
            Route::Complex => self.complex(operation, turn),
            Route::Float => self.float(operation, turn),
            Route::Vector(unit) => self.vector(operation, unit, turn),
            Route::Memory(access) => self.access_memory(operation, access, turn),
            Route::Refetch => self.refetching(operation, turn),
        }
    }
}
