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

use super::ppc::{Branch, Scoreboard};
use super::{Effects, Execution, Located, Model, Stamp};
use crate::Cause;
use crate::cache::{Hierarchy, Payer};
use crate::counts::{Sink, SiteId};
use crate::machine;

#[derive(Clone)]
pub struct Pipeline {
    spec: Spec,
    /// The cost of the software assist for a denormal in AltiVec's Java mode.
    vector_assist: u64,
    memory: Hierarchy,
    fetch: Fetch,
    branches: BranchUnit,
    sequencer: Sequencer,
    ready: Scoreboard,
    units: Units,
    lsu: LoadStoreUnit,
}

pub struct Block {
    address: u64,
    operations: Box<[Operation]>,
    branch: Option<(Branch, SiteId)>,
    /// Whether what comes next may be charged to another call path.
    leaves_path: bool,
}

/// The instruction that is being timed.
struct Turn<'a, S> {
    address: u64,
    /// Its first cycle in the instruction queue.
    fetched: Stamp,
    payer: Payer<'a, S>,
}

impl Pipeline {
    pub fn new(machine: &machine::spec::Spec) -> Self {
        let spec = machine.core.clone();
        Self {
            vector_assist: machine.system.emulation,
            memory: Hierarchy::new(machine),
            fetch: Fetch::new(),
            branches: BranchUnit::new(&spec.branch),
            sequencer: Sequencer::default(),
            ready: Scoreboard::default(),
            units: Units::default(),
            lsu: LoadStoreUnit::default(),
            spec,
        }
    }
}

impl Model<Cpu> for Pipeline {
    type Block = Block;

    fn lower(&self, instructions: &[Located<Instruction>]) -> Block {
        let last = &instructions[instructions.len() - 1];
        let branch = Branch::of(last).map(|branch| (branch, last.site));
        let body = &instructions[..instructions.len() - usize::from(branch.is_some())];
        Block {
            address: instructions[0].address,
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

    fn time(&mut self, block: &Block, run: Execution, sink: &mut impl Sink) {
        let mut effects = Effects::new(run.effects);
        let mut address = block.address;
        for (index, operation) in block.operations.iter().take(run.retired).enumerate() {
            let turn = &mut self.fetch_next(
                address,
                run.fetch_shift,
                Payer { site: operation.site, sink },
            );
            match operation.route {
                Route::Simple => self.simple(operation, turn),
                Route::Load => self.load(operation, effects.take(index), turn),
                Route::Store => self.store(operation, effects.take(index), turn),
                Route::SimpleWithCare => {
                    self.simple_with_care(operation, effects.take_all(index), turn)
                }
                Route::Complex => self.complex(operation, effects.take_all(index), turn),
                Route::Float => self.float(operation, effects.take(index), turn),
                Route::Vector(unit) => self.vector(operation, unit, effects.take(index), turn),
                Route::Memory(class) => {
                    self.other_memory(operation, class, effects.take(index), turn)
                }
                Route::Refetch => self.refetching(operation, turn),
            }
            address += 4;
        }
        if let Some((branch, site)) =
            block.branch.as_ref().filter(|_| run.retired > block.operations.len())
        {
            let turn = &mut self.fetch_next(address, run.fetch_shift, Payer { site: *site, sink });
            self.branch(branch, run.taken, run.next, turn);
        }
        if block.leaves_path {
            self.lsu.stores.close(&mut self.memory, sink);
        }
    }

    #[inline(always)]
    fn clock(&self) -> u64 {
        self.sequencer.account.clock()
    }

    fn trap(&mut self, site: SiteId, sink: &mut impl Sink) {
        self.lsu.stores.close(&mut self.memory, sink);
        let turn =
            &mut Turn { address: 0, fetched: self.fetch.time(), payer: Payer { site, sink } };
        self.refetching(&Operation::trap(site), turn);
    }

    fn resume_after(&mut self, cycles: u64) {
        self.sequencer.account.skip(cycles);
        self.fetch.redirect(self.fetch.time().because(Cause::Serialization) + cycles);
    }
}
