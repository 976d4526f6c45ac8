//! An instruction's figures on either G4, from its plan.

use porbeagle_isa::ppc::{Class, Instruction, Register, Role, spr};

use super::block::{Access, VectorUnit};
use super::spec::Cost;
use crate::timing::figures::{Figures, Trait, exactly, is_slow};

/// Where an instruction runs.
pub enum Way {
    /// A unit, with the least and the most that the operands can make the instruction cost.
    Unit(&'static str, [Cost; 2]),
    Memory(Access, Cost),
    Refetch,
}

impl VectorUnit {
    /// Its own among the `names` that a manual has for the four.
    pub fn name(self, [simple, complex, permute, float]: [&'static str; 4]) -> &'static str {
        match self {
            Self::Simple => simple,
            Self::Complex => complex,
            Self::Permute => permute,
            Self::Float => float,
        }
    }
}

/// `hit` is the latency of a load.
pub fn of(instruction: Instruction, way: Way, serialized: bool, hit: u8) -> Figures {
    let (row, uses) = (instruction.row(), instruction.uses());
    let refetches = row.class == Class::MoveToSpecial && instruction.word().spr() == spr::XER;
    let figures = match way {
        _ if row.class == Class::Branch => {
            Figures { units: vec!["BPU"], repeat: exactly(1_u8), ..Figures::default() }
        }
        Way::Refetch => return Figures::default().having([(Trait::Serializing, true)]),
        Way::Unit(name, [least, most]) => Figures {
            units: vec![name],
            latency: Some(least.latency.into()..=most.latency.into()),
            repeat: Some(least.repeat.into()..=most.repeat.into()),
            ..Figures::default()
        }
        .having([(Trait::Unpipelined, is_slow(most.repeat))]),
        Way::Memory(access, cost) => {
            let moved = uses
                .iter()
                .filter(|it| matches!(it.register, Register::Gpr(_)) && it.role != Role::Address);
            let pieces = match access {
                _ if matches!(row.mnemonic, "lswx" | "stswx") => None,
                Access::LoadMultiple | Access::StoreMultiple => Some(moved.count().max(1) as u32),
                _ => Some(1),
            };
            let loads = matches!(access, Access::Load | Access::LoadMultiple);
            let first = u32::from(hit) + u32::from(cost.latency);
            Figures {
                units: vec!["LSU"],
                latency: pieces.filter(|_| loads).and_then(|pieces| exactly(first + pieces - 1)),
                repeat: pieces.and_then(|pieces| exactly(pieces * u32::from(cost.repeat))),
                ..Figures::default()
            }
        }
    };
    figures.having([(Trait::Serializing, serialized || refetches)])
}
