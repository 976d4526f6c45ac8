//! SSE arithmetic and comparisons.

use std::cmp::Ordering::{self, Greater, Less};

use super::handlers;
use super::lanes::*;
use super::mxcsr::{DIVIDE_BY_ZERO, Environment, INEXACT, INVALID, Rest, compute, rounds_silently};
use super::real::Real;
use crate::bus::Bus;
use crate::float::{Number, Rounding, host};
use Arithmetic::*;

// The number after `s` is how many elements the instruction works on.
handlers! { |s|
    Addss  => vertical::<f32>(s, 1, Add);
    Addsd  => vertical::<f64>(s, 1, Add);
    Addps  => vertical::<f32>(s, 4, Add);
    Addpd  => vertical::<f64>(s, 2, Add);
    Subss  => vertical::<f32>(s, 1, Subtract);
    Subsd  => vertical::<f64>(s, 1, Subtract);
    Subps  => vertical::<f32>(s, 4, Subtract);
    Subpd  => vertical::<f64>(s, 2, Subtract);
    Mulss  => vertical::<f32>(s, 1, Multiply);
    Mulsd  => vertical::<f64>(s, 1, Multiply);
    Mulps  => vertical::<f32>(s, 4, Multiply);
    Mulpd  => vertical::<f64>(s, 2, Multiply);
    Divss  => vertical::<f32>(s, 1, Divide);
    Divsd  => vertical::<f64>(s, 1, Divide);
    Divps  => vertical::<f32>(s, 4, Divide);
    Divpd  => vertical::<f64>(s, 2, Divide);
    Sqrtss => square_root::<f32>(s, 1);
    Sqrtsd => square_root::<f64>(s, 1);
    Sqrtps => square_root::<f32>(s, 4);
    Sqrtpd => square_root::<f64>(s, 2);

    Addsubps => alternating::<f32>(s);
    Addsubpd => alternating::<f64>(s);
    Haddps   => horizontal::<f32>(s, Add);
    Haddpd   => horizontal::<f64>(s, Add);
    Hsubps   => horizontal::<f32>(s, Subtract);
    Hsubpd   => horizontal::<f64>(s, Subtract);

    Maxss => choose::<f32>(s, 1, Greater);
    Maxsd => choose::<f64>(s, 1, Greater);
    Maxps => choose::<f32>(s, 4, Greater);
    Maxpd => choose::<f64>(s, 2, Greater);
    Minss => choose::<f32>(s, 1, Less);
    Minsd => choose::<f64>(s, 1, Less);
    Minps => choose::<f32>(s, 4, Less);
    Minpd => choose::<f64>(s, 2, Less);

    Cmpss   => compare::<f32>(s, 1);
    Cmpsd   => compare::<f64>(s, 1);
    Cmpps   => compare::<f32>(s, 4);
    Cmppd   => compare::<f64>(s, 2);
    Comiss  => compare_to_flags::<f32>(s, Invalid::AnyNan);
    Comisd  => compare_to_flags::<f64>(s, Invalid::AnyNan);
    Ucomiss => compare_to_flags::<f32>(s, Invalid::SignallingNan);
    Ucomisd => compare_to_flags::<f64>(s, Invalid::SignallingNan);
}

/// An operation on two numbers. A square root ignores the first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    SquareRoot,
}

impl Arithmetic {
    /// The host's result, and whether it is free of every exception but inexact.
    #[inline(always)]
    fn quick<F: Real>(self, a: F, b: F) -> (F, bool) {
        let result = match self {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            SquareRoot => b.sqrt(),
        };
        let is_defined = !matches!(self, Divide | SquareRoot) | result.is_finite();
        (result, a.is_moderate() & b.is_moderate() & is_defined)
    }

    /// The result rounded to nearest, and whether that is inexact, if nothing else is unusual.
    #[inline]
    fn nearest<F: Real>(self, a: F, b: F) -> Option<host::Ordinary> {
        let (a, b) = (a.into(), b.into());
        let nearest = match self {
            Add => host::add(a, b),
            Subtract => host::add(a, -b),
            Multiply => host::multiply(a, b),
            Divide => host::divide(a, b),
            SquareRoot => host::square_root(b),
        };
        nearest?.round(F::FORMAT)
    }

    fn unrounded(self, a: Number, b: Number, rounding: Rounding) -> Option<Number> {
        match self {
            Add => a.plus(b, rounding),
            Subtract => a.plus(-b, rounding),
            Multiply => a.times(b),
            Divide => a.divided_by(b),
            SquareRoot => b.square_root(),
        }
    }

    fn exact<F: Real>(self, environment: &mut Environment, a: F, b: F) -> F {
        let (a, b, rounding) = (environment.input(a), environment.input(b), environment.rounding());
        if rounding == Rounding::Nearest
            && let Some(result) = self.nearest(a, b)
        {
            environment.check_denormals([a, b]);
            environment.raise_if(result.inexact, INEXACT);
            return F::nearest(result.value);
        }
        let (Some(x), Some(y)) = (F::FORMAT.decode(a.bits()), F::FORMAT.decode(b.bits())) else {
            environment.raise_if(a.is_signalling() || b.is_signalling(), INVALID);
            return if a.is_nan() { a } else { b }.quieted();
        };
        let result = self.unrounded(x, y, rounding);
        environment.raise_if(result.is_none(), INVALID);
        let Some(result) = result else { return F::indefinite() };
        if self == Divide && y.is_zero() {
            environment.raise_if(!x.is_infinite(), DIVIDE_BY_ZERO);
        } else {
            environment.check_denormals([a, b]);
        }
        environment.round(result)
    }
}

/// Sets `lanes` elements, for each of which `work` picks an operation and its operands.
#[inline(always)]
fn arithmetic<F: Real>(
    s: &mut Step<impl Bus>,
    lanes: usize,
    work: impl Fn(&Vector, &Vector, usize) -> (Arithmetic, F, F),
) -> Outcome {
    let is_silent = rounds_silently(s.cpu.mxcsr);
    compute(
        s,
        (lanes, Rest::Kept),
        work,
        #[inline(always)]
        |(operation, a, b)| {
            let (result, is_ordinary) = operation.quick(a, b);
            (result, is_ordinary & is_silent)
        },
        |environment, (operation, a, b)| operation.exact(environment, a, b),
    )
}

#[inline(always)]
fn vertical<F: Real>(s: &mut Step<impl Bus>, lanes: usize, operation: Arithmetic) -> Outcome {
    arithmetic(s, lanes, move |a, b, n| (operation, F::of(a, n), F::of(b, n)))
}

#[inline(always)]
fn square_root<F: Real>(s: &mut Step<impl Bus>, lanes: usize) -> Outcome {
    arithmetic(s, lanes, |_, b, n| (SquareRoot, F::with_bits(0), F::of(b, n)))
}

#[inline(always)]
fn alternating<F: Real>(s: &mut Step<impl Bus>) -> Outcome {
    arithmetic(s, count::<F>(), |a, b, n| ([Subtract, Add][n % 2], F::of(a, n), F::of(b, n)))
}

/// Combines neighbours: those of the destination, and then those of the source.
#[inline(always)]
fn horizontal<F: Real>(s: &mut Step<impl Bus>, operation: Arithmetic) -> Outcome {
    arithmetic(s, count::<F>(), move |a, b, n| {
        let element = |n| joined::<F>(a, b, count::<F>(), n);
        (operation, element(2 * n), element(2 * n + 1))
    })
}

/// Which operands make a comparison invalid.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Invalid {
    AnyNan,
    SignallingNan,
}

/// Whether comparing these raises nothing, whatever MXCSR holds.
#[inline(always)]
fn compare_silently<F: Real>(a: F, b: F) -> bool {
    !(a.is_nan() | b.is_nan() | a.is_denormal() | b.is_denormal())
}

/// The operands as a comparison sees them, once it has raised its exceptions.
fn comparands<F: Real>(environment: &mut Environment, a: F, b: F, invalid: Invalid) -> (F, F) {
    let (a, b) = (environment.input(a), environment.input(b));
    if a.is_nan() || b.is_nan() {
        let signals = invalid == Invalid::AnyNan || a.is_signalling() || b.is_signalling();
        environment.raise_if(signals, INVALID);
    } else {
        environment.check_denormals([a, b]);
    }
    (a, b)
}

/// Sets `lanes` elements by comparing those of the destination and the source.
#[inline(always)]
fn by_comparison<F: Real, E: Lane>(
    s: &mut Step<impl Bus>,
    lanes: usize,
    invalid: Invalid,
    result: impl Fn(F, F) -> E + Copy,
) -> Outcome {
    compute(
        s,
        (lanes, Rest::Kept),
        |a, b, n| (F::of(a, n), F::of(b, n)),
        #[inline(always)]
        |(a, b)| (result(a, b), compare_silently(a, b)),
        move |environment, (a, b)| {
            let (a, b) = comparands(environment, a, b, invalid);
            result(a, b)
        },
    )
}

/// The source wins unless the destination is in `order` to it, so also for a NaN or two zeros.
#[inline(always)]
fn choose<F: Real>(s: &mut Step<impl Bus>, lanes: usize, order: Ordering) -> Outcome {
    by_comparison(s, lanes, Invalid::AnyNan, move |a: F, b: F| {
        let wins = if order == Less { a < b } else { a > b };
        if wins { a } else { b }
    })
}

/// The immediate's low bits choose equal, less, less or equal, or unordered. The next negates it.
#[inline(always)]
fn compare<F: Real>(s: &mut Step<impl Bus>, lanes: usize) -> Outcome {
    let (relation, is_negated) = (s.immediate() & 3, s.immediate() & 4 != 0);
    let invalid = if matches!(relation, 1 | 2) { Invalid::AnyNan } else { Invalid::SignallingNan };
    by_comparison(s, lanes, invalid, move |a: F, b: F| {
        let holds = (a == b) & matches!(relation, 0 | 2)
            | (a < b) & matches!(relation, 1 | 2)
            | (a.is_nan() | b.is_nan()) & (relation == 3);
        F::Mask::wrap(-i64::from(holds != is_negated))
    })
}

#[inline(always)]
fn compare_to_flags<F: Real>(s: &mut Step<impl Bus>, invalid: Invalid) -> Outcome {
    let mut source = ZERO;
    s.fetch(1, &mut source)?;
    let (mut a, mut b) = (F::of(s.xmm(0), 0), F::of(s.vector(1, &source), 0));
    if !compare_silently(a, b) {
        (a, b) = Environment::run(&mut s.cpu.mxcsr, s.bus, move |environment| {
            comparands(environment, a, b, invalid)
        })?;
    }
    s.cpu.flags.set_ordering(a.partial_cmp(&b));
    Ok(())
}
