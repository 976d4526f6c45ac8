//! Arithmetic, estimates and rounding to single precision.

use super::fpscr::{self, *};
use super::{CR1, FPSCR, FRA, FRB, FRC, FRT, QUIET, is_nan, number};
use crate::bus::{Bus, Operands};
use crate::float::{Format, Number, Rounded, Rounding, Target, host};
use crate::ppc::table::{notation::*, table};
use crate::ppc::{Cpu, Feature, Part, Trap, Word};
use Operation::*;

const SQRT: Part = Part::Needs(Feature::SquareRoot);
const SINGLE: Format = Format::SINGLE;
const DOUBLE: Format = Format::DOUBLE;

/// The NaN that an invalid operation makes.
const DEFAULT_NAN: u64 = 0x7ff8 << 48;

table! { |cpu, bus, i|
    "fadd"     x(63, 21), [FRT, FRA, FRB, CR1, FPSCR]      Float             => compute(cpu, bus, i, Add, DOUBLE);
    "fadds"    x(59, 21), [FRT, FRA, FRB, CR1, FPSCR]      Float             => compute(cpu, bus, i, Add, SINGLE);
    "fsub"     x(63, 20), [FRT, FRA, FRB, CR1, FPSCR]      Float             => compute(cpu, bus, i, Subtract, DOUBLE);
    "fsubs"    x(59, 20), [FRT, FRA, FRB, CR1, FPSCR]      Float             => compute(cpu, bus, i, Subtract, SINGLE);
    "fmul"     x(63, 25), [FRT, FRA, FRC, CR1, FPSCR]      Float             => compute(cpu, bus, i, Multiply, DOUBLE);
    "fmuls"    x(59, 25), [FRT, FRA, FRC, CR1, FPSCR]      Float             => compute(cpu, bus, i, Multiply, SINGLE);
    "fdiv"     x(63, 18), [FRT, FRA, FRB, CR1, FPSCR]      FloatDivide       => compute(cpu, bus, i, Divide, DOUBLE);
    "fdivs"    x(59, 18), [FRT, FRA, FRB, CR1, FPSCR]      FloatDivideSingle => compute(cpu, bus, i, Divide, SINGLE);
    "fsqrt"    x(63, 22), [FRT, FRB, CR1, FPSCR, SQRT]     FloatSquareRoot   => compute(cpu, bus, i, SquareRoot, DOUBLE);
    "fsqrts"   x(59, 22), [FRT, FRB, CR1, FPSCR, SQRT]     FloatSquareRoot   => compute(cpu, bus, i, SquareRoot, SINGLE);
    "fres"     x(59, 24), [FRT, FRB, CR1, FPSCR]           FloatReciprocal   => compute(cpu, bus, i, Reciprocal, SINGLE);
    "frsqrte"  x(63, 26), [FRT, FRB, CR1, FPSCR]           Float             => compute(cpu, bus, i, ReciprocalRoot, DOUBLE);
    "frsp"     x(63, 12), [FRT, FRB, CR1, FPSCR]           Float             => compute(cpu, bus, i, Round, SINGLE);

    "fmadd"    x(63, 29), [FRT, FRA, FRC, FRB, CR1, FPSCR] Float => compute(cpu, bus, i, MultiplyAdd { negate: false }, DOUBLE);
    "fmadds"   x(59, 29), [FRT, FRA, FRC, FRB, CR1, FPSCR] Float => compute(cpu, bus, i, MultiplyAdd { negate: false }, SINGLE);
    "fnmadd"   x(63, 31), [FRT, FRA, FRC, FRB, CR1, FPSCR] Float => compute(cpu, bus, i, MultiplyAdd { negate: true }, DOUBLE);
    "fnmadds"  x(59, 31), [FRT, FRA, FRC, FRB, CR1, FPSCR] Float => compute(cpu, bus, i, MultiplyAdd { negate: true }, SINGLE);
    "fmsub"    x(63, 28), [FRT, FRA, FRC, FRB, CR1, FPSCR] Float => compute(cpu, bus, i, MultiplySubtract { negate: false }, DOUBLE);
    "fmsubs"   x(59, 28), [FRT, FRA, FRC, FRB, CR1, FPSCR] Float => compute(cpu, bus, i, MultiplySubtract { negate: false }, SINGLE);
    "fnmsub"   x(63, 30), [FRT, FRA, FRC, FRB, CR1, FPSCR] Float => compute(cpu, bus, i, MultiplySubtract { negate: true }, DOUBLE);
    "fnmsubs"  x(59, 30), [FRT, FRA, FRC, FRB, CR1, FPSCR] Float => compute(cpu, bus, i, MultiplySubtract { negate: true }, SINGLE);
}

/// The books promise only 1 part in 256 for `Reciprocal` and 1 in 32 for `ReciprocalRoot`, and
/// each processor gives other digits. Here both have the full precision of their format.
#[derive(Clone, Copy)]
enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    SquareRoot,
    Reciprocal,
    ReciprocalRoot,
    Round,
    MultiplyAdd { negate: bool },
    MultiplySubtract { negate: bool },
}

impl Operation {
    /// frA, frB and frC, which is also their order of precedence as NaNs. An unused one reads as 1.
    #[inline(always)]
    fn operands(self, cpu: &Cpu, i: Word) -> [u64; 3] {
        let (a, b, c, one) = (cpu.fpr[i.ra()], cpu.fpr[i.rb()], cpu.fpr[i.rc()], 1f64.to_bits());
        match self {
            Add | Subtract | Divide => [a, b, one],
            Multiply => [a, one, c],
            SquareRoot | Reciprocal | ReciprocalRoot | Round => [one, b, one],
            MultiplyAdd { .. } | MultiplySubtract { .. } => [a, b, c],
        }
    }

    /// Whether the result changes sign. That happens after rounding, and never to a NaN.
    #[inline(always)]
    fn negates(self) -> bool {
        matches!(self, MultiplyAdd { negate: true } | MultiplySubtract { negate: true })
    }

    /// The FPSCR bits that the operation never sets. An estimate is not called inexact.
    #[inline(always)]
    fn unreported(self) -> u32 {
        bits_if(matches!(self, Reciprocal | ReciprocalRoot), XX | FI | FR)
    }

    #[inline(always)]
    fn on_host(self, [a, b, c]: [f64; 3]) -> Option<host::Nearest> {
        match self {
            Add => host::add(a, b),
            Subtract => host::add(a, -b),
            Multiply => host::multiply(a, c),
            Divide | Reciprocal => host::divide(a, b),
            SquareRoot => host::square_root(b),
            ReciprocalRoot => host::divide(a, host::square_root(b)?.round(DOUBLE)?.value),
            Round => host::exactly(b),
            MultiplyAdd { .. } => host::multiply_add(a, c, b),
            MultiplySubtract { .. } => host::multiply_add(a, c, -b),
        }
    }

    /// The unrounded result and ZX if that is due, or else the bit of an invalid operation.
    fn exactly(self, [a, b, c]: [Number; 3], rounding: Rounding) -> Result<(Number, u32), u32> {
        let product = || a.times(c).ok_or(VXIMZ);
        let root = || b.square_root().ok_or(VXSQRT);
        let sum = |x: Number, y| x.plus(y, rounding).ok_or(VXISI);
        let quotient = |divisor: Number| {
            let quotient = a.divided_by(divisor).ok_or(if a.is_zero() { VXZDZ } else { VXIDI })?;
            Ok((quotient, bits_if(divisor.is_zero() && !a.is_infinite(), ZX)))
        };
        let result = match self {
            Add => sum(a, b)?,
            Subtract => sum(a, -b)?,
            Multiply => product()?,
            Divide | Reciprocal => return quotient(b),
            SquareRoot => root()?,
            ReciprocalRoot => return quotient(Target::new(DOUBLE, rounding).round(root()?).value),
            Round => b,
            MultiplyAdd { .. } => sum(product()?, b)?,
            MultiplySubtract { .. } => sum(product()?, -b)?,
        };
        Ok((result, 0))
    }
}

/// Single-precision operations use their operands in full and round once. The books define them
/// only for operands that singles can hold.
#[inline(always)]
fn compute(
    cpu: &mut Cpu,
    bus: &mut impl Bus,
    i: Word,
    operation: Operation,
    format: Format,
) -> Result<(), Trap> {
    if is_relaxed(cpu.fpscr)
        && let Some(nearest) = operation.on_host(operation.operands(cpu, i).map(f64::from_bits))
        && let Some(result) = nearest.round(format)
    {
        let value = if operation.negates() { -result.value } else { result.value };
        cpu.fpr[i.rt()] = value.to_bits();
        let flags = bits_if(result.inexact, XX | FI) | bits_if(result.rounded_up, FR);
        let class = finite_class(value.is_sign_negative(), value.to_bits() << 1 == 0);
        note_ordinary(cpu, i, FR | FI | FPRF, flags & !operation.unreported() | class);
        return Ok(());
    }
    compute_in_full(cpu, bus, i, operation, format)
}

#[cold]
#[inline(never)]
fn compute_in_full(
    cpu: &mut Cpu,
    bus: &mut impl Bus,
    i: Word,
    operation: Operation,
    format: Format,
) -> Result<(), Trap> {
    let operands = operation.operands(cpu, i);
    let result = evaluate(operation, operands, target(cpu.fpscr, format));
    let inputs = operands.iter().filter(|&&bits| f64::from_bits(bits).is_subnormal()).count() as u8;
    if inputs > 0 || result.denormal {
        bus.operands(Operands::Denormal { inputs, result: result.denormal });
    }
    if suppresses_result(cpu.fpscr, result.status) {
        return complete(cpu, i, FR | FI, result.status & EXCEPTIONS);
    }
    cpu.fpr[i.rt()] = result.bits;
    complete(cpu, i, FR | FI | FPRF, result.status)
}

struct Evaluated {
    bits: u64,
    /// The exception bits, FR, FI and FPRF.
    status: u32,
    /// Whether the result is denormal in its own format.
    denormal: bool,
}

impl Evaluated {
    /// `nan` made quiet, with as much of its payload as `format` holds.
    fn nan(nan: u64, format: Format, exceptions: u32) -> Self {
        let bits = (nan | QUIET) & u64::MAX << (DOUBLE.precision - format.precision);
        Self { bits, status: exceptions | NAN_CLASS, denormal: false }
    }

    fn number(rounded: Rounded, target: Target, status: u32) -> Self {
        let wrapped = rounded.underflow && target.wrap_underflow;
        let denormal = !wrapped && target.format.is_tiny(rounded.value);
        // This changes only a wrapped single whose operands were far outside the single range.
        let value = Target::new(DOUBLE, target.rounding).round(rounded.value).value;
        Self { bits: DOUBLE.encode(value), status: status | class(value, denormal), denormal }
    }
}

fn evaluate(operation: Operation, operands: [u64; 3], target: Target) -> Evaluated {
    let numbers = operands.map(number);
    let [Some(a), Some(b), Some(c)] = numbers else {
        // ∞ × 0 is invalid even when the addend is a NaN.
        let bad_product = matches!(numbers, [Some(a), _, Some(c)] if a.times(c).is_none());
        let first = operands.into_iter().find(|&bits| is_nan(bits)).unwrap_or(DEFAULT_NAN);
        let exceptions = signalling(&operands) | bits_if(bad_product, VXIMZ);
        return Evaluated::nan(first, target.format, exceptions);
    };
    match operation.exactly([a, b, c], target.rounding) {
        Ok((exact, zero_divide)) => {
            let mut rounded = target.round(exact);
            if operation.negates() {
                rounded.value = -rounded.value;
            }
            let status = fpscr::flags(&rounded) & !operation.unreported() | zero_divide;
            Evaluated::number(rounded, target, status)
        }
        Err(invalid) => Evaluated::nan(DEFAULT_NAN, target.format, invalid),
    }
}
