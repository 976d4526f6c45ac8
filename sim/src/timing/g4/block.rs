//! What either G4 works out about a block before it runs.

use porbeagle_isa::flow::{BranchKind, Flow};
use porbeagle_isa::ppc::{Class, Instruction, Register, Role, Use, spr};

use super::Turn;
use super::spec::{Cost, alone};
use super::surroundings::Question;
use crate::counts::SiteId;
use crate::timing::pipelined::Oracle;
use crate::timing::ppc::{Branch, Tracked};
use crate::timing::{Located, Stamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorUnit {
    Simple,
    Complex,
    Permute,
    Float,
}

/// The kinds of work of the load/store unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    LoadMultiple,
    StoreMultiple,
    StoreConditional,
    Hint,
    Maintain,
    Sync,
}

/// How many general, floating-point and vector rename registers an instruction takes.
pub type Renames = [u8; 3];

/// Each register file that an instruction takes renames of, with how many.
pub fn files(renames: Renames) -> impl Iterator<Item = (usize, usize)> {
    renames.into_iter().map(usize::from).enumerate().filter(|&(_, count)| count > 0)
}

pub const SERIALIZED: bool = true;
pub const FREE: bool = false;

/// One instruction, as a G4 sees it. `R` is its way through the core.
#[derive(Clone, Copy, Debug)]
pub struct Operation<R> {
    pub route: R,
    /// A load's latency is what it takes beyond an integer load's.
    pub cost: Cost,
    /// Starts only when it is the oldest instruction.
    pub serialized: bool,
    /// Flushes everything younger when it completes.
    pub refetches: bool,
    /// Whether it can change XER\[SO\], which does the same.
    pub can_overflow: bool,
    /// Whether its operands' values can change its cost: a multiply, or vector arithmetic.
    pub varies: bool,
    /// What it needs in order to start. A store's data is not needed until the store completes.
    pub sources: [Tracked; 3],
    pub result: Tracked,
    /// The base register of a load or store with update.
    pub updated: Tracked,
    /// The condition register fields that it writes, as a mask with field 0 lowest.
    pub condition_fields: u8,
    pub renames: Renames,
    /// The first register of a multiple-word or string instruction.
    pub first_register: u8,
}

impl<R: Default> Operation<R> {
    /// An instruction that traps.
    pub fn trap() -> Self {
        Self {
            route: R::default(),
            cost: alone(1),
            serialized: false,
            refetches: false,
            can_overflow: false,
            varies: false,
            sources: [Tracked::NO_SOURCE; 3],
            result: Tracked::NO_RESULT,
            updated: Tracked::NO_RESULT,
            condition_fields: 0,
            renames: [0; 3],
            first_register: 0,
        }
    }

    fn new(located: &Located<Instruction>, plan: impl Fn(Instruction) -> (R, Cost, bool)) -> Self {
        let Some(instruction) = located.instruction else { return Self::trap() };
        let (word, class, uses) = (instruction.word(), instruction.row().class, instruction.uses());
        let (route, cost, serialized) = plan(instruction);
        let mut operation = Self {
            route,
            cost,
            serialized,
            refetches: class == Class::MoveToSpecial && word.spr() == spr::XER,
            can_overflow: uses.contains(&Use { register: Register::Overflow, role: Role::Merged }),
            varies: matches!(
                class,
                Class::Multiply | Class::MultiplyImmediate | Class::VectorFloat
            ),
            first_register: word.rt() as u8,
            ..Self::trap()
        };

        // Each piece of a multiple-word instruction names its own register.
        let in_pieces = matches!(class, Class::LoadMultiple | Class::StoreMultiple);
        let uses = uses.iter().filter(|used| !in_pieces || used.role == Role::Address);
        let sources = uses.clone().filter(|used| used.role.reads() && used.role != Role::StoreData);
        for (slot, source) in
            operation.sources.iter_mut().zip(sources.filter_map(|used| Tracked::of(used.register)))
        {
            *slot = source;
        }
        uses.filter(|used| used.role.writes()).for_each(|used| operation.add_result(*used));
        operation
    }

    fn add_result(&mut self, Use { register, role }: Use) {
        match register {
            Register::Gpr(_) => self.renames[0] += 1,
            Register::Fpr(_) => self.renames[1] += 1,
            Register::Vr(_) => self.renames[2] += 1,
            Register::Cr(field) => return self.condition_fields |= 1 << field,
            _ => {}
        }
        if let Some(tracked) = Tracked::of(register) {
            *if role == Role::UpdatedBase { &mut self.updated } else { &mut self.result } = tracked;
        }
    }
}

pub struct Block<R> {
    pub address: u64,
    pub sites: Box<[SiteId]>,
    /// Every instruction but a closing branch.
    pub operations: Box<[Operation<R>]>,
    pub branch: Option<Branch>,
    /// Whether what comes next may be charged to another call path.
    pub leaves_path: bool,
}

/// One instruction of a block.
pub enum Step<'a, R> {
    Operation(&'a Operation<R>),
    Branch(&'a Branch),
}

impl<R: Default> Block<R> {
    /// Gives each of the first `retired` instructions its turn.
    pub fn each_turn(
        &self,
        retired: usize,
        oracle: &mut dyn Oracle<Question>,
        mut time: impl FnMut(Step<R>, &mut Turn),
    ) {
        let steps =
            self.operations.iter().map(Step::Operation).chain(self.branch.iter().map(Step::Branch));
        for ((index, &site), step) in (0..).zip(&self.sites[..retired]).zip(steps) {
            let address = self.address + 4 * u64::from(index);
            time(step, &mut Turn { address, index, site, fetched: Stamp::default(), oracle });
        }
    }

    /// `plan` gives an instruction's route, its cost and whether it is serialised.
    pub fn new(
        instructions: &[Located<Instruction>],
        plan: impl Fn(Instruction) -> (R, Cost, bool),
    ) -> Self {
        let last = &instructions[instructions.len() - 1];
        let branch = Branch::of(last);
        let body = &instructions[..instructions.len() - usize::from(branch.is_some())];
        Self {
            address: instructions[0].address,
            sites: instructions.iter().map(|located| located.site).collect(),
            operations: body.iter().map(|located| Operation::new(located, &plan)).collect(),
            branch,
            leaves_path: match last.flow {
                Flow::Branch(branch) => branch.kind != BranchKind::Jump,
                flow => flow == Flow::ChangesContext,
            },
        }
    }
}
