//! Comparison and selection.

use super::fpscr::*;
use super::{CR1, FPSCR, FRA, FRB, FRC, FRT, record};
use crate::ppc::table::{notation::*, table};
use crate::ppc::{Cpu, Trap, Word};

table! { |cpu, bus, i|
    "fcmpu" x(63, 0),  [BF, FRA, FRB, FPSCR]     FloatCompare => compare(cpu, i, false);
    "fcmpo" x(63, 32), [BF, FRA, FRB, FPSCR]     FloatCompare => compare(cpu, i, true);
    "fsel"  x(63, 23), [FRT, FRA, FRC, FRB, CR1] Float        => fsel(cpu, i);
}

/// A comparison never rounds, so the host's is exact.
#[inline]
fn compare(cpu: &mut Cpu, i: Word, ordered: bool) -> Result<(), Trap> {
    let operands = [cpu.fpr[i.ra()], cpu.fpr[i.rb()]];
    let [a, b] = operands.map(f64::from_bits);
    let unordered = a.is_nan() | b.is_nan();
    let code = [a < b, a > b, a == b, unordered].iter().fold(0, |all, &on| all << 1 | u8::from(on));
    cpu.cr[i.bf()] = code;
    cpu.fpscr = cpu.fpscr & !FPCC | u32::from(code) << FPCC.trailing_zeros();
    if !unordered {
        return Ok(());
    }
    // A signalling NaN is also an invalid comparison, unless its own exception is enabled.
    let signal = signalling(&operands);
    update(cpu, signal | bits_if(ordered && enabled(cpu.fpscr, signal) == 0, VXVC))
}

/// −0 selects frC, and a NaN frB.
#[inline]
fn fsel(cpu: &mut Cpu, i: Word) {
    let chosen = if f64::from_bits(cpu.fpr[i.ra()]) >= 0.0 { i.rc() } else { i.rb() };
    cpu.fpr[i.rt()] = cpu.fpr[chosen];
    record(cpu, i);
}
