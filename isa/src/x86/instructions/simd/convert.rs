//! Conversions between singles, doubles and integers.

use super::handlers;
use super::lanes::*;
use super::mxcsr::{Environment, INEXACT, INVALID, Rest, compute, rounds_silently};
use super::real::Real;
use crate::bus::Bus;
use crate::float::{Number, Rounding};
use Fraction::*;
use Rest::*;

// The number after `s` is how many elements the instruction converts.
handlers! { |s|
    Cvtss2sd => resize::<f32, f64>(s, 1, Kept);
    Cvtsd2ss => resize::<f64, f32>(s, 1, Kept);
    Cvtps2pd => resize::<f32, f64>(s, 2, Cleared);
    Cvtpd2ps => resize::<f64, f32>(s, 2, Cleared);

    Cvtsi2ss            => from_general::<f32>(s);
    Cvtsi2sd            => from_general::<f64>(s);
    Cvtpi2ps            => from_integers::<i32, f32>(s, 2, Kept);
    Cvtdq2ps            => from_integers::<i32, f32>(s, 4, Cleared);
    Cvtpi2pd | Cvtdq2pd => from_integers::<i32, f64>(s, 2, Cleared);

    Cvtss2si              => to_general::<f32>(s, Rounded);
    Cvtsd2si              => to_general::<f64>(s, Rounded);
    Cvtps2pi              => to_integers::<f32, i32>(s, 2, Rounded);
    Cvtps2dq              => to_integers::<f32, i32>(s, 4, Rounded);
    Cvtpd2pi | Cvtpd2dq   => to_integers::<f64, i32>(s, 2, Rounded);
    Cvttss2si             => to_general::<f32>(s, Truncated);
    Cvttsd2si             => to_general::<f64>(s, Truncated);
    Cvttps2pi             => to_integers::<f32, i32>(s, 2, Truncated);
    Cvttps2dq             => to_integers::<f32, i32>(s, 4, Truncated);
    Cvttpd2pi | Cvttpd2dq => to_integers::<f64, i32>(s, 2, Truncated);
}

/// What becomes of the part of a number that an integer cannot hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fraction {
    Rounded,
    Truncated,
}

/// `quick` gives the host's result, whether it is in range, and whether it is exact.
#[inline(always)]
fn convert<From: Lane, To: Lane>(
    s: &mut Step<impl Bus>,
    lanes: usize,
    rest: Rest,
    quick: impl Fn(From) -> (To, bool, bool),
    exact: impl Fn(&mut Environment, From) -> To,
) -> Outcome {
    let is_silent = rounds_silently(s.cpu.mxcsr);
    compute(
        s,
        (lanes, rest),
        |_, source, n| From::of(source, n),
        #[inline(always)]
        |value| {
            let (result, is_in_range, is_exact) = quick(value);
            (result, is_in_range & (is_silent || is_exact))
        },
        exact,
    )
}

#[inline(always)]
fn resize<From: Real, To: Real>(s: &mut Step<impl Bus>, lanes: usize, rest: Rest) -> Outcome {
    let quick = |value: From| {
        let value: f64 = value.into();
        let result = To::nearest(value);
        let suits_both = (value == 0.0) | ((value.abs() > 1e-37) & (value.abs() < 1e38));
        (result, suits_both, result.into() == value)
    };
    convert(s, lanes, rest, quick, resized)
}

fn resized<From: Real, To: Real>(environment: &mut Environment, value: From) -> To {
    let value = environment.input(value);
    environment.check_denormals([value]);
    if let Some(number) = From::FORMAT.decode(value.bits()) {
        return environment.round(number);
    }
    // A NaN keeps its sign and the top of its payload.
    environment.raise_if(value.is_signalling(), INVALID);
    let fraction = value.bits() << (65 - From::FORMAT.precision) >> (65 - To::FORMAT.precision);
    let sign = if value.bits() & From::SIGN != 0 { To::SIGN } else { 0 };
    To::with_bits(To::indefinite().bits() & !To::SIGN | sign | fraction)
}

#[inline(always)]
fn from_general<F: Real>(s: &mut Step<impl Bus>) -> Outcome {
    match s.size(1) {
        8 => from_integers::<i64, F>(s, 1, Kept),
        _ => from_integers::<i32, F>(s, 1, Kept),
    }
}

#[inline(always)]
fn from_integers<I: Lane + Integer, F: Real>(
    s: &mut Step<impl Bus>,
    lanes: usize,
    rest: Rest,
) -> Outcome {
    let quick = |value: I| {
        let value: i64 = value.into();
        (F::nearest_to_integer(value), true, value.unsigned_abs() <= 1 << F::FORMAT.precision)
    };
    convert(s, lanes, rest, quick, |environment, value| {
        environment.round(Number::from_integer(value.into()))
    })
}

#[inline(always)]
fn to_general<F: Real>(s: &mut Step<impl Bus>, fraction: Fraction) -> Outcome {
    match s.size(0) {
        8 => to_integers::<F, i64>(s, 1, fraction),
        _ => to_integers::<F, i32>(s, 1, fraction),
    }
}

#[inline(always)]
fn to_integers<F: Real, I: Lane + Integer>(
    s: &mut Step<impl Bus>,
    lanes: usize,
    fraction: Fraction,
) -> Outcome {
    let quick = |value: F| {
        let value: f64 = value.into();
        let whole = if fraction == Truncated { value } else { value.round_ties_even() } as i64;
        (I::wrap(whole), value.abs() < I::GREATEST as f64, whole as f64 == value)
    };
    convert(s, lanes, Cleared, quick, move |environment, value| {
        integer(environment, value, fraction)
    })
}

/// A NaN or a number out of range gives the least integer. A denormal raises only inexact.
fn integer<F: Real, I: Integer>(environment: &mut Environment, value: F, fraction: Fraction) -> I {
    let rounding =
        if fraction == Truncated { Rounding::TowardZero } else { environment.rounding() };
    let rounded = F::FORMAT
        .decode(environment.input(value).bits())
        .map(|number| number.round_to_integral(rounding))
        .filter(|rounded| {
            (I::LEAST.into()..=I::GREATEST.into()).contains(&rounded.value.to_integer())
        });
    environment.raise_if(rounded.is_none(), INVALID);
    environment.raise_if(rounded.is_some_and(|rounded| rounded.inexact), INEXACT);
    I::wrap(rounded.map_or(I::LEAST, |rounded| rounded.value.to_integer() as i64))
}
