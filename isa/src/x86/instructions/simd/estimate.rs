//! The estimates of a reciprocal and of a reciprocal square root.
//!
//! The architecture promises a relative error of at most 1.5 × 2^-12. These are made as a table
//! would make them: the leading bits of the operand choose an interval, and the result is the value
//! at its middle, rounded to 12 bits of fraction. They ignore MXCSR, and take denormals as zeros.

use super::handlers;
use super::lanes::*;
use super::real::Real;
use crate::bus::Bus;

handlers! { |s|
    Rcpss   => estimate(s, 1, 11, f64::recip);
    Rcpps   => estimate(s, 4, 11, f64::recip);
    Rsqrtss => estimate(s, 1, 10, |x| x.sqrt().recip());
    Rsqrtps => estimate(s, 4, 10, |x| x.sqrt().recip());
}

const RESULT_BITS: u32 = 12;

#[inline(always)]
fn estimate(
    s: &mut Step<impl Bus>,
    lanes: usize,
    index_bits: u32,
    function: impl Fn(f64) -> f64,
) -> Outcome {
    first(s, lanes, |_, b, n| look_up(f32::of(b, n), index_bits, &function))
}

#[inline(always)]
fn look_up(operand: f32, index_bits: u32, function: impl Fn(f64) -> f64) -> f32 {
    if operand.is_nan() {
        return operand.quieted();
    }
    let interval = 1 << (f32::MANTISSA_DIGITS - 1 - index_bits);
    let middle = f32::from_bits(operand.to_bits() & !(interval - 1) | (interval / 2));
    let value = function(if operand.is_normal() { middle } else { flush(operand) }.into());
    if value.is_nan() {
        return f32::indefinite();
    }
    let unit = 1 << (f64::MANTISSA_DIGITS - 1 - RESULT_BITS);
    flush(f64::from_bits((value.to_bits() + unit / 2) & !(unit - 1)) as f32)
}

#[inline(always)]
fn flush(value: f32) -> f32 {
    if value.is_denormal() { value.flushed() } else { value }
}
