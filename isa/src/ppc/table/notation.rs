//! The shorthand in which rows are written: opcode forms, and the parts that families share.

use super::{Field, Part, Suffix};
use crate::ppc::{Feature, Register, Role};

/// An instruction known by its primary opcode alone.
pub const fn op(primary: u32) -> u32 {
    primary << 26
}

/// An instruction whose extended opcode ends at bit 30.
pub const fn x(primary: u32, extended: u32) -> u32 {
    op(primary) | extended << 1
}

/// A bit that must be set.
pub const fn bit(number: u32) -> u32 {
    1 << (31 - number)
}

pub const T: Field = Field::bits(6, 10);
pub const A: Field = Field::bits(11, 15);
pub const B: Field = Field::bits(16, 20);
pub const C: Field = Field::bits(21, 25);

pub const RT: Part = Part::Gpr(T, Role::Result);
pub const RS: Part = Part::Gpr(T, Role::Source);
pub const RA: Part = Part::Gpr(A, Role::Source);
pub const RA_OUT: Part = Part::Gpr(A, Role::Result);
pub const RB: Part = Part::Gpr(B, Role::Source);

pub const BASE: Part = Part::GprOrZero(A, Role::Address);
pub const UPDATED: Part = Part::Gpr(A, Role::UpdatedBase);
pub const INDEX: Part = Part::Gpr(B, Role::Address);
pub const D: Part = Part::Displacement(Field::bits(16, 31).signed());
pub const STORED: Part = Part::Gpr(T, Role::StoreData);

pub const BF: Part = Part::CrField(Field::bits(6, 8), Role::Result);
pub const SI: Part = Part::Immediate(Field::bits(16, 31).signed());
pub const UI: Part = Part::Immediate(Field::bits(16, 31));

pub const RC: Part = Part::Suffix(Suffix::Record);
pub const OE: Part = Part::Suffix(Suffix::Overflow);

pub const SETS_CA: Part = Part::Implicit(Register::Carry, Role::Result);
pub const SETS_CR0: Part = Part::Implicit(Register::Cr(0), Role::Result);
pub const READS_SO: Part = Part::Implicit(Register::Overflow, Role::Source);

pub const BITS64: Part = Part::Needs(Feature::Bits64);
pub const CLASSIC: Part = Part::Needs(Feature::Classic);
