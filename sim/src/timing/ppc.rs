//! What every PowerPC model needs to know about registers and branches.

use std::ops::{Index, IndexMut};

use porbeagle_isa::flow::{BranchKind, Flow};
use porbeagle_isa::ppc::{Instruction, Register, Role};

use super::pipelined::{State, Visitor};
use super::{Located, Stamp};

/// A register's place on the scoreboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tracked(u8);

impl Tracked {
    pub const LR: Self = Self(104);
    pub const CTR: Self = Self(105);
    /// Never written, so always ready: fills an unused source.
    pub const NO_SOURCE: Self = Self(106);
    /// Never read: fills an unused result.
    pub const NO_RESULT: Self = Self(107);
    pub const COUNT: usize = 108;

    /// A place that a core gives its own meaning, on a longer scoreboard.
    pub const fn extra(number: u8) -> Self {
        Self(Self::COUNT as u8 + number)
    }

    pub const fn gpr(number: usize) -> Self {
        Self(number as u8 % 32)
    }

    pub const fn cr(field: usize) -> Self {
        Self(96 + field as u8)
    }

    /// The status registers are absent: whatever reads them waits for all older instructions.
    pub fn of(register: Register) -> Option<Self> {
        match register {
            Register::Gpr(number) => Some(Self(number)),
            Register::Fpr(number) => Some(Self(32 + number)),
            Register::Vr(number) => Some(Self(64 + number)),
            Register::Cr(field) => Some(Self::cr(field.into())),
            Register::Lr => Some(Self::LR),
            Register::Ctr => Some(Self::CTR),
            _ => None,
        }
    }
}

/// The first cycle in which an instruction that reads each register can start.
#[derive(Clone)]
pub struct Scoreboard<const N: usize = { Tracked::COUNT }>([Stamp; N]);

impl<const N: usize> Default for Scoreboard<N> {
    fn default() -> Self {
        Self([Stamp::default(); N])
    }
}

impl<const N: usize> Scoreboard<N> {
    pub fn all(&self, [a, b, c]: [Tracked; 3]) -> Stamp {
        self[a].max(self[b]).max(self[c])
    }
}

impl<const N: usize> State for Scoreboard<N> {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        self.0[..Tracked::NO_SOURCE.0.into()].iter_mut().for_each(|ready| visitor.stamp(ready));
        self.0[Tracked::COUNT..].iter_mut().for_each(|ready| visitor.stamp(ready));
    }
}

impl<const N: usize> Index<Tracked> for Scoreboard<N> {
    type Output = Stamp;

    fn index(&self, register: Tracked) -> &Stamp {
        &self.0[usize::from(register.0)]
    }
}

impl<const N: usize> IndexMut<Tracked> for Scoreboard<N> {
    fn index_mut(&mut self, register: Tracked) -> &mut Stamp {
        &mut self.0[usize::from(register.0)]
    }
}

/// Where a branch finds its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Direct,
    Link,
    Count,
}

/// The facts about a branch.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub address: u64,
    pub target: Target,
    /// The field that it tests, or `NO_SOURCE`.
    pub condition: Tracked,
    pub decrements: bool,
    pub links: bool,
    /// Whether it pushes on the link stack, as every linking branch but `bcl 20,31,$+4` does.
    pub calls: bool,
}

impl Branch {
    pub fn of(located: &Located<Instruction>) -> Option<Self> {
        let (Flow::Branch(flow), Some(instruction)) = (located.flow, located.instruction) else {
            return None;
        };
        let mut branch = Self {
            address: located.address,
            target: Target::Direct,
            condition: Tracked::NO_SOURCE,
            decrements: false,
            links: instruction.word().links(),
            calls: flow.kind == BranchKind::Call
                || instruction.word().links() && instruction.row().mnemonic == "b",
        };
        for used in instruction.uses() {
            match (used.register, used.role) {
                (Register::Lr, Role::Address) => branch.target = Target::Link,
                (Register::Ctr, Role::Address) => branch.target = Target::Count,
                (Register::Ctr, _) => branch.decrements = true,
                (Register::Cr(field), _) => branch.condition = Tracked::cr(field.into()),
                _ => {}
            }
        }
        Some(branch)
    }

    pub fn tests_condition(&self) -> bool {
        self.condition != Tracked::NO_SOURCE
    }
}
