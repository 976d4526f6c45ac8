//! AltiVec floating point.
//!
//! It always rounds to nearest and keeps no flags, so the host's arithmetic gives the same numbers.
//! NaNs, which hosts treat in their own ways, and the flushing of non-Java mode are done here.
//!
//! The estimates are computed to full precision. That is within the architected error, but their
//! low bits are not those of any real processor.

use std::cmp::Ordering::{self, Greater, Less};

use super::vector_lanes::*;
use crate::bus::{Bus, Operands};
use crate::ppc::table::table;
use crate::ppc::{Cpu, Word, vscr};

const QUIET: u32 = 0x0040_0000;
const DEFAULT_NAN: u32 = 0x7fc0_0000;

table! { |cpu, bus, i|
    "vaddfp"   vx(10), [VD, VA, VB, READS_VSCR]     VectorFloat => arithmetic(cpu, bus, i, [i.ra(), i.rb()], |[a, b]| a + b);
    "vsubfp"   vx(74), [VD, VA, VB, READS_VSCR]     VectorFloat => arithmetic(cpu, bus, i, [i.ra(), i.rb()], |[a, b]| a - b);
    "vmaddfp"  vx(46), [VD, VA, VC, VB, READS_VSCR] VectorFloat => multiply_add(cpu, bus, i, 1.0);
    "vnmsubfp" vx(47), [VD, VA, VC, VB, READS_VSCR] VectorFloat => multiply_add(cpu, bus, i, -1.0);

    "vrefp"     vx(266), [VD, VB, READS_VSCR] VectorFloat => arithmetic(cpu, bus, i, [i.rb()], |[b]| 1.0 / b);
    "vrsqrtefp" vx(330), [VD, VB, READS_VSCR] VectorFloat => arithmetic(cpu, bus, i, [i.rb()], |[b]| 1.0 / b.sqrt());
    "vlogefp"   vx(458), [VD, VB, READS_VSCR] VectorFloat => arithmetic(cpu, bus, i, [i.rb()], |[b]| libm::log2(b.into()) as f32);
    "vexptefp"  vx(394), [VD, VB, READS_VSCR] VectorFloat => vexptefp(cpu, bus, i);

    "vrfin"  vx(522), [VD, VB]                 VectorFloat => compute(cpu, i, [i.rb()], |[b]| b.round_ties_even());
    "vrfiz"  vx(586), [VD, VB]                 VectorFloat => compute(cpu, i, [i.rb()], |[b]| b.trunc());
    "vrfip"  vx(650), [VD, VB, READS_VSCR]     VectorFloat => compute(cpu, i, [i.rb()], |[b]| b.ceil());
    "vrfim"  vx(714), [VD, VB, READS_VSCR]     VectorFloat => compute(cpu, i, [i.rb()], |[b]| b.floor());
    "vcfux"  vx(778), [VD, VB, UIMM]           VectorFloat => set(cpu, i, |v, n| v.b::<u32>(n) as f32 / scale(i));
    "vcfsx"  vx(842), [VD, VB, UIMM]           VectorFloat => set(cpu, i, |v, n| v.b::<i32>(n) as f32 / scale(i));
    "vctuxs" vx(906), [VD, VB, UIMM, SETS_SAT] VectorFloat => to_fixed::<u32>(cpu, bus, i);
    "vctsxs" vx(970), [VD, VB, UIMM, SETS_SAT] VectorFloat => to_fixed::<i32>(cpu, bus, i);

    "vmaxfp"   vx(1034), [VD, VA, VB, READS_VSCR]      VectorFloatCompare => compute(cpu, i, [i.ra(), i.rb()], |[a, b]| choose(a, b, Greater));
    "vminfp"   vx(1098), [VD, VA, VB, READS_VSCR]      VectorFloatCompare => compute(cpu, i, [i.ra(), i.rb()], |[a, b]| choose(a, b, Less));
    "vcmpeqfp" vx(198),  [VD, VA, VB, RC6, READS_VSCR] VectorFloatCompare => compare(cpu, i, |a, b| mask(a == b));
    "vcmpgefp" vx(454),  [VD, VA, VB, RC6, READS_VSCR] VectorFloatCompare => compare(cpu, i, |a, b| mask(a >= b));
    "vcmpgtfp" vx(710),  [VD, VA, VB, RC6, READS_VSCR] VectorFloatCompare => compare(cpu, i, |a, b| mask(a > b));
    "vcmpbfp"  vx(966),  [VD, VA, VB, RC6, READS_VSCR] VectorFloatCompare => compare(cpu, i, bounds);
}

#[inline(always)]
fn non_java(cpu: &Cpu) -> bool {
    cpu.vscr & vscr::NJ != 0
}

/// Non-Java mode takes a denormal, be it input or result, as a zero of the same sign.
#[inline(always)]
fn flushed(value: f32, flush: bool) -> f32 {
    if flush && value.abs() < f32::MIN_POSITIVE { 0f32.copysign(value) } else { value }
}

/// Sets vD from the registers `sources`. The first NaN among them, made quiet, is the result; an
/// invalid operation gives the default NaN.
#[inline(always)]
fn compute<const N: usize>(
    cpu: &mut Cpu,
    i: Word,
    sources: [usize; N],
    operation: impl Fn([f32; N]) -> f32,
) {
    let flush = non_java(cpu);
    set(cpu, i, |v, n| {
        let inputs = sources.map(|register| v.element::<u32>(register, n));
        let value = operation(inputs.map(|bits| flushed(f32::from_bits(bits), flush)));
        let mut result = if value.is_nan() { DEFAULT_NAN } else { flushed(value, flush).to_bits() };
        for &bits in inputs.iter().rev() {
            result = if f32::from_bits(bits).is_nan() { bits | QUIET } else { result };
        }
        result
    });
}

#[inline(always)]
fn holds_denormal(cpu: &Cpu, i: Word, register: usize) -> bool {
    let v = Sources::of(cpu, i);
    !non_java(cpu)
        && (0..4).fold(false, |any, n| any | v.element::<f32>(register, n).is_subnormal())
}

/// In Java mode a denormal makes some instructions trap for help, and only those report one
/// (MPC7400 User's Manual, 7-11). Inputs are counted in registers.
#[inline(always)]
fn report_denormals(bus: &mut impl Bus, inputs: u8, result: bool) {
    if inputs > 0 || result {
        bus.operands(Operands::Denormal { inputs, result });
    }
}

/// Zero, normal or infinite: a value that is the same in both modes and on every host.
#[inline(always)]
fn is_ordinary(value: f32) -> bool {
    let magnitude = value.abs().to_bits();
    (magnitude.wrapping_sub(1) >= f32::MIN_POSITIVE.to_bits() - 1) & !value.is_nan()
}

/// As [`compute`], reporting denormals, and quickly while every value is ordinary.
#[inline(always)]
fn arithmetic<const N: usize>(
    cpu: &mut Cpu,
    bus: &mut impl Bus,
    i: Word,
    sources: [usize; N],
    operation: impl Fn([f32; N]) -> f32,
) {
    let (old, mut ordinary) = (cpu.vr[i.rt()], true);
    set(
        cpu,
        i,
        #[inline(always)]
        |v, n| {
            let mut inputs = [0.0; N];
            for (input, register) in inputs.iter_mut().zip(sources) {
                *input = v.element(register, n);
                ordinary &= is_ordinary(*input);
            }
            let result = operation(inputs);
            ordinary &= is_ordinary(result);
            result
        },
    );
    if !ordinary {
        cpu.vr[i.rt()] = old;
        unusual_arithmetic(cpu, bus, i, sources, operation);
    }
}

#[cold]
fn unusual_arithmetic<const N: usize>(
    cpu: &mut Cpu,
    bus: &mut impl Bus,
    i: Word,
    sources: [usize; N],
    operation: impl Fn([f32; N]) -> f32,
) {
    let inputs = sources.iter().map(|&register| u8::from(holds_denormal(cpu, i, register))).sum();
    compute(cpu, i, sources, operation);
    report_denormals(bus, inputs, holds_denormal(cpu, i, i.rt()));
}

/// sign × (vA × vC + sign × vB), rounded once.
#[inline(always)]
fn multiply_add(cpu: &mut Cpu, bus: &mut impl Bus, i: Word, sign: f32) {
    let flush = non_java(cpu);
    arithmetic(cpu, bus, i, [i.ra(), i.rb(), i.rc()], |[a, b, c]| {
        let sum = libm::fmaf(a, c, sign * b);
        let underflows = flush && rounded_up_to_normal(sum, a, c, sign * b);
        sign * if underflows { 0f32.copysign(sum) } else { sum }
    });
}

/// Underflow is judged before rounding. A product of singles is exact as a double, and so is the
/// distance from the least normal to any addend that can give it.
#[inline(always)]
fn rounded_up_to_normal(sum: f32, a: f32, c: f32, addend: f32) -> bool {
    sum.abs() == f32::MIN_POSITIVE && {
        let error = f64::from(sum) - f64::from(addend) - f64::from(a) * f64::from(c);
        error * f64::from(sum.signum()) > 0.0
    }
}

fn vexptefp(cpu: &mut Cpu, bus: &mut impl Bus, i: Word) {
    compute(cpu, i, [i.rb()], |[b]| libm::exp2f(b));
    report_denormals(bus, 0, holds_denormal(cpu, i, i.rt()));
}

/// Two to the power UIMM.
#[inline(always)]
fn scale(i: Word) -> f32 {
    (1u32 << i.ra()) as f32
}

/// Rounds toward zero. A NaN gives 0 and does not saturate, which is also what a cast does.
#[inline(always)]
fn to_fixed<E: Integer>(cpu: &mut Cpu, bus: &mut impl Bus, i: Word) {
    report_denormals(bus, holds_denormal(cpu, i, i.rb()).into(), false);
    set_saturated(cpu, i, |v, n| E::saturate((v.b::<f32>(n) * scale(i)) as i64));
}

/// For the maximum and minimum, +0 is greater than -0.
#[inline(always)]
fn choose(a: f32, b: f32, order: Ordering) -> f32 {
    if a.total_cmp(&b) == order { a } else { b }
}

#[inline(always)]
fn compare(cpu: &mut Cpu, i: Word, result: impl Fn(f32, f32) -> u32) {
    let flush = non_java(cpu);
    set(cpu, i, |v, n| result(flushed(v.a(n), flush), flushed(v.b(n), flush)));
    record_comparison(cpu, i);
}

#[inline(always)]
fn mask(holds: bool) -> u32 {
    if holds { u32::MAX } else { 0 }
}

/// One bit for each bound that `a` is not within. A NaN is within neither.
#[inline(always)]
fn bounds(a: f32, b: f32) -> u32 {
    !mask(a <= b) & 1 << 31 | !mask(a >= -b) & 1 << 30
}
