//! Which registers an instruction reads and writes, worked out from its row.

use smallvec::SmallVec;

use super::{Instruction, Part, Suffix, Word, spr};

/// A piece of state that instructions can depend on separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Register {
    /// A general-purpose register.
    Gpr(u8),
    /// A floating-point register.
    Fpr(u8),
    /// A vector register.
    Vr(u8),
    /// A field of the condition register.
    Cr(u8),
    /// The link register.
    Lr,
    /// The count register.
    Ctr,
    /// XER\[CA\].
    Carry,
    /// XER\[OV\] and XER\[SO\].
    Overflow,
    /// The string length in XER.
    ByteCount,
    /// Floating-point status and control.
    Fpscr,
    /// Vector status and control.
    Vscr,
    /// The mask of live vector registers.
    Vrsave,
    /// The machine state register.
    Msr,
    /// The reservation of `lwarx`.
    Reservation,
    /// The time base.
    TimeBase,
}

/// What an instruction does with a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Reads it to compute a result.
    Source,
    /// Reads it to compute an address.
    Address,
    /// Reads it to store it.
    StoreData,
    /// Writes it.
    Result,
    /// Writes part of it, or may leave it alone, so the old value matters.
    Merged,
    /// Reads it to compute an address, then writes that address to it.
    UpdatedBase,
}

impl Role {
    /// Whether the register's old value can affect what the instruction leaves behind.
    pub fn reads(self) -> bool {
        self != Self::Result
    }

    /// Whether the register can change.
    pub fn writes(self) -> bool {
        matches!(self, Self::Result | Self::Merged | Self::UpdatedBase)
    }
}

/// One use of one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    /// The register.
    pub register: Register,
    /// What is done with it.
    pub role: Role,
}

/// All those of one instruction.
pub type Uses = SmallVec<[Use; 8]>;

impl Instruction {
    /// Every register that this instruction can read or write. The mode bits of MSR are left out.
    pub fn uses(&self) -> Uses {
        let mut uses = Uses::new();
        for part in self.row().parts {
            declare(*part, self.word(), &mut |register, role| uses.push(Use { register, role }));
        }
        uses
    }
}

fn declare(part: Part, word: Word, add: &mut impl FnMut(Register, Role)) {
    use Register::{Cr, Ctr, Fpr, Fpscr, Gpr, Lr, Overflow, Vr};
    let number = part.field().map_or(0, |field| field.extract(word) as u8);
    match part {
        Part::Gpr(_, role) => add(Gpr(number), role),
        Part::GprOrZero(_, role) if number != 0 => add(Gpr(number), role),
        Part::Fpr(_, role) => add(Fpr(number), role),
        Part::Vr(_, role) => add(Vr(number), role),
        Part::CrField(_, role) => add(Cr(number), role),
        Part::CrBit(_, role) => add(Cr(number / 4), role),
        Part::Implicit(register, role) => add(register, role),
        Part::Spr(_, role) => special(word.spr()).iter().for_each(|&register| add(register, role)),
        Part::CrMask(_, role) => word.selected_fields().for_each(|n| add(Cr(n as u8), role)),
        Part::WholeCr(role) => (0..8).for_each(|n| add(Cr(n), role)),
        Part::GprRun(count, role) => {
            (0..count(word)).for_each(|n| add(Gpr(((word.rt() + n) % 32) as u8), role));
        }
        Part::BranchOptions(_) if word.decrements_count() => add(Ctr, Role::Merged),
        Part::BranchCondition(_) if word.tests_condition() => add(Cr(number / 4), Role::Source),
        Part::Suffix(suffix) if number != 0 => match suffix {
            Suffix::Record => {
                add(Overflow, Role::Source);
                add(Cr(0), Role::Result);
            }
            Suffix::RecordFloat => {
                add(Fpscr, Role::Source);
                add(Cr(1), Role::Result);
            }
            Suffix::RecordVector => add(Cr(6), Role::Result),
            Suffix::Overflow => add(Overflow, Role::Merged),
            Suffix::Link => add(Lr, Role::Result),
            Suffix::Absolute => {}
        },
        _ => {}
    }
}

fn special(number: u32) -> &'static [Register] {
    match number {
        spr::XER => &[Register::Carry, Register::Overflow, Register::ByteCount],
        spr::LR => &[Register::Lr],
        spr::CTR => &[Register::Ctr],
        spr::VRSAVE => &[Register::Vrsave],
        spr::TBL | spr::TBU => &[Register::TimeBase],
        _ => &[],
    }
}
