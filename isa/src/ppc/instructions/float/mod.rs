//! Scalar floating point. "The books" are PowerPC Book I, chapter 4 and appendix A, and the
//! Programming Environments Manual, chapter 3.

pub mod arithmetic;
pub mod compare;
pub mod convert;
mod fpscr;
pub mod load_store;
pub mod moves;

use crate::float::{Format, Number};
use crate::ppc::table::notation::{A, B, C, T};
use crate::ppc::{Cpu, Part, Register, Role, Suffix, Word};

/// An enabled invalid operation or zero divide leaves frT alone, but nothing waits for its old value.
const FRT: Part = Part::Fpr(T, Role::Result);
const FRA: Part = Part::Fpr(A, Role::Source);
const FRB: Part = Part::Fpr(B, Role::Source);
const FRC: Part = Part::Fpr(C, Role::Source);
const CR1: Part = Part::Suffix(Suffix::RecordFloat);
const FPSCR: Part = Part::Implicit(Register::Fpscr, Role::Merged);

const SIGN: u64 = 1 << 63;
/// The fraction bit that makes a NaN quiet.
const QUIET: u64 = 1 << 51;
/// The books leave the high word undefined when a register receives a 32-bit integer. This pattern
/// makes the whole a NaN, so a program that mistakes it for a number finds out.
const UNDEFINED_HIGH_WORD: u64 = 0xfff8_0000 << 32;

/// The number in a register, or `None` for a NaN.
#[inline]
fn number(bits: u64) -> Option<Number> {
    Format::DOUBLE.decode(bits)
}

#[inline]
fn is_nan(bits: u64) -> bool {
    f64::from_bits(bits).is_nan()
}

#[inline]
fn is_signalling(bits: u64) -> bool {
    is_nan(bits) && bits & QUIET == 0
}

/// A record form copies FX, FEX, VX and OX to cr1.
#[inline]
fn record(cpu: &mut Cpu, i: Word) {
    if i.records() {
        cpu.cr[1] = (cpu.fpscr >> 28) as u8;
    }
}
