//! The bits of the floating-point status and control register, and the rules that tie them together.

use super::{is_signalling, record};
use crate::float::{Format, Number, Rounded, Rounding, Target};
use crate::ppc::table::notation::bit;
use crate::ppc::{Cpu, Trap, Word, msr};

/// Some exception bit has gone from 0 to 1.
pub const FX: u32 = bit(0);
/// Some exception bit is set together with its enable.
const FEX: u32 = bit(1);
/// Some invalid-operation bit is set.
const VX: u32 = bit(2);
/// Overflow.
const OX: u32 = bit(3);
/// Underflow.
const UX: u32 = bit(4);
/// Zero divide.
pub const ZX: u32 = bit(5);
/// Inexact.
pub const XX: u32 = bit(6);
/// Invalid: a signalling NaN.
const VXSNAN: u32 = bit(7);
/// Invalid: ∞ − ∞.
pub const VXISI: u32 = bit(8);
/// Invalid: ∞ ÷ ∞.
pub const VXIDI: u32 = bit(9);
/// Invalid: 0 ÷ 0.
pub const VXZDZ: u32 = bit(10);
/// Invalid: ∞ × 0.
pub const VXIMZ: u32 = bit(11);
/// Invalid: an ordered comparison with a NaN.
pub const VXVC: u32 = bit(12);
/// The last rounding increased the fraction.
pub const FR: u32 = bit(13);
/// The last result was inexact.
pub const FI: u32 = bit(14);
/// With the condition code, gives the class of the last result.
const CLASS: u32 = bit(15);
const LESS: u32 = bit(16);
const GREATER: u32 = bit(17);
const EQUAL: u32 = bit(18);
const UNORDERED: u32 = bit(19);
const RESERVED: u32 = bit(20);
/// Invalid: requested by software.
const VXSOFT: u32 = bit(21);
/// Invalid: the square root of a negative number.
pub const VXSQRT: u32 = bit(22);
/// Invalid: a conversion to an integer.
pub const VXCVI: u32 = bit(23);
/// The enable of VX. Those of OX, UX, ZX and XX follow in the same order.
const VE: u32 = bit(24);
const OE: u32 = bit(25);
const UE: u32 = bit(26);
const ZE: u32 = bit(27);
const XE: u32 = bit(28);
/// The rounding mode.
const RN: u32 = 3;

/// The condition code.
pub const FPCC: u32 = LESS | GREATER | EQUAL | UNORDERED;
/// The result flags.
pub const FPRF: u32 = CLASS | FPCC;
/// The result flags of a quiet NaN.
pub const NAN_CLASS: u32 = CLASS | UNORDERED;
const INVALID: u32 = VXSNAN | VXISI | VXIDI | VXZDZ | VXIMZ | VXVC | VXSOFT | VXSQRT | VXCVI;
/// The exception bits. They are sticky.
pub const EXCEPTIONS: u32 = OX | UX | ZX | XX | INVALID;

#[inline]
pub fn bits_if(condition: bool, bits: u32) -> u32 {
    u32::from(condition) * bits
}

#[inline]
pub fn rounding(fpscr: u32) -> Rounding {
    [Rounding::Nearest, Rounding::TowardZero, Rounding::Up, Rounding::Down][(fpscr & RN) as usize]
}

/// How results are rounded to `format` under these controls.
#[inline]
pub fn target(fpscr: u32, format: Format) -> Target {
    let (wrap_overflow, wrap_underflow) = (fpscr & OE != 0, fpscr & UE != 0);
    Target { wrap_overflow, wrap_underflow, ..Target::new(format, rounding(fpscr)) }
}

/// Whether results round to nearest and an inexact one needs only [`note_ordinary`].
#[inline]
pub fn is_relaxed(fpscr: u32) -> bool {
    fpscr & (RN | XE) == 0
}

/// VXSNAN, if an operand calls for it.
#[inline]
pub fn signalling(operands: &[u64]) -> u32 {
    bits_if(operands.iter().copied().any(is_signalling), VXSNAN)
}

/// The bits that a rounding sets.
#[inline]
pub fn flags(rounded: &Rounded) -> u32 {
    bits_if(rounded.inexact, XX | FI)
        | bits_if(rounded.rounded_up, FR)
        | bits_if(rounded.overflow, OX)
        | bits_if(rounded.underflow, UX)
}

/// The result flags of a number.
#[inline]
pub fn class(number: Number, denormal: bool) -> u32 {
    finite_class(number.is_negative(), number.is_zero())
        | bits_if(denormal, CLASS)
        | bits_if(number.is_infinite(), UNORDERED)
}

/// The result flags of a zero or a normal number.
#[inline]
pub fn finite_class(negative: bool, zero: bool) -> u32 {
    if zero { EQUAL | bits_if(negative, CLASS) } else { GREATER << u32::from(negative) }
}

/// The enable bits in `fpscr` whose exceptions are among `raised`.
#[inline]
pub fn enabled(fpscr: u32, raised: u32) -> u32 {
    let kinds = bits_if(raised & INVALID != 0, VX) | raised & (OX | UX | ZX | XX);
    fpscr & (kinds / (VX / VE))
}

/// An enabled invalid operation or zero divide leaves the target register and FPRF as they were.
#[inline]
pub fn suppresses_result(fpscr: u32, raised: u32) -> bool {
    enabled(fpscr, raised) & (VE | ZE) != 0
}

/// `fpscr` with the bits that no instruction sets directly put right.
#[inline]
pub fn summarised(fpscr: u32) -> u32 {
    fpscr & !(FEX | VX | RESERVED)
        | bits_if(fpscr & INVALID != 0, VX)
        | bits_if(enabled(fpscr, fpscr) != 0, FEX)
}

/// `fpscr` with `bits` set, and FX too if one of them is a new exception.
#[inline]
pub fn raise(fpscr: u32, bits: u32) -> u32 {
    fpscr | bits | bits_if(bits & !fpscr & EXCEPTIONS != 0, FX)
}

/// Raises `bits`, and traps if one of them is an enabled exception.
#[inline]
pub fn update(cpu: &mut Cpu, bits: u32) -> Result<(), Trap> {
    cpu.fpscr = summarised(raise(cpu.fpscr, bits));
    trap_if(cpu, enabled(cpu.fpscr, bits) != 0)
}

/// Ends an instruction that has a record form: clears `replaced`, then raises `bits`. A trap comes
/// after all its effects.
#[inline]
pub fn complete(cpu: &mut Cpu, i: Word, replaced: u32, bits: u32) -> Result<(), Trap> {
    cpu.fpscr &= !replaced;
    let outcome = update(cpu, bits);
    record(cpu, i);
    outcome
}

/// [`complete`] for a result that raises at most a disabled inexact, so that no summary changes.
#[inline]
pub fn note_ordinary(cpu: &mut Cpu, i: Word, replaced: u32, bits: u32) {
    cpu.fpscr = raise(cpu.fpscr & !replaced, bits);
    record(cpu, i);
}

/// The imprecise modes allow a precise trap, so all three modes get one.
#[inline]
pub fn trap_if(cpu: &Cpu, enabled_exception: bool) -> Result<(), Trap> {
    if enabled_exception && cpu.msr() & msr::FE != 0 { Err(Trap::FloatingPoint) } else { Ok(()) }
}
