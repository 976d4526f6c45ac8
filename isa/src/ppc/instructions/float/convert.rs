//! Conversion to and from integers.

use super::fpscr::*;
use super::{CR1, FPSCR, FRB, FRT, UNDEFINED_HIGH_WORD, number};
use crate::bus::{Bus, Operands};
use crate::float::{Format, Number, Rounding};
use crate::ppc::table::{notation::*, table};
use crate::ppc::{Cpu, Trap, Word};

table! { |cpu, bus, i|
    "fctiw"  x(63, 14),  [FRT, FRB, CR1, FPSCR]         Float => to_integer::<32>(cpu, bus, i, rounding(cpu.fpscr));
    "fctiwz" x(63, 15),  [FRT, FRB, CR1, FPSCR]         Float => truncate::<32>(cpu, bus, i);
    "fctid"  x(63, 814), [FRT, FRB, CR1, FPSCR, BITS64] Float => to_integer::<64>(cpu, bus, i, rounding(cpu.fpscr));
    "fctidz" x(63, 815), [FRT, FRB, CR1, FPSCR, BITS64] Float => truncate::<64>(cpu, bus, i);
    "fcfid"  x(63, 846), [FRT, FRB, CR1, FPSCR, BITS64] Float => fcfid(cpu, i);
}

#[inline(always)]
fn in_register<const BITS: u32>(integer: i64) -> u64 {
    if BITS == 32 { UNDEFINED_HIGH_WORD | u64::from(integer as u32) } else { integer as u64 }
}

/// Every cast in C comes here, so the host converts the numbers that are in range.
#[inline(always)]
fn truncate<const BITS: u32>(cpu: &mut Cpu, bus: &mut impl Bus, i: Word) -> Result<(), Trap> {
    let (b, limit) = (f64::from_bits(cpu.fpr[i.rb()]), (1u64 << (BITS - 1)) as f64);
    if is_relaxed(cpu.fpscr) && b.abs() < limit && !b.is_subnormal() {
        let integer = b as i64;
        cpu.fpr[i.rt()] = in_register::<BITS>(integer);
        note_ordinary(cpu, i, FR | FI, bits_if(integer as f64 != b, XX | FI));
        return Ok(());
    }
    to_integer::<BITS>(cpu, bus, i, Rounding::TowardZero)
}

/// A number out of range saturates, and a NaN gives the most negative integer. The books leave
/// FPRF undefined; here it keeps its value.
#[inline(never)]
fn to_integer<const BITS: u32>(
    cpu: &mut Cpu,
    bus: &mut impl Bus,
    i: Word,
    rounding: Rounding,
) -> Result<(), Trap> {
    let (b, least) = (cpu.fpr[i.rb()], -1 << (BITS - 1));
    if f64::from_bits(b).is_subnormal() {
        bus.operands(Operands::Denormal { inputs: 1, result: false });
    }
    let (integer, status) = number(b).map_or((least, VXCVI | signalling(&[b])), |b| {
        let rounded = b.round_to_integral(rounding);
        let whole = rounded.value.to_integer();
        let integer = whole.clamp(least, !least);
        (integer, if integer == whole { flags(&rounded) } else { VXCVI })
    });
    if !suppresses_result(cpu.fpscr, status) {
        cpu.fpr[i.rt()] = in_register::<BITS>(integer as i64);
    }
    complete(cpu, i, FR | FI, status)
}

fn fcfid(cpu: &mut Cpu, i: Word) -> Result<(), Trap> {
    let exact = Number::from_integer(cpu.fpr[i.rb()] as i64);
    let rounded = target(cpu.fpscr, Format::DOUBLE).round(exact);
    cpu.fpr[i.rt()] = Format::DOUBLE.encode(rounded.value);
    complete(cpu, i, FR | FI | FPRF, flags(&rounded) | class(rounded.value, false))
}
