//! The transcendental instructions. They round correctly, where hardware is only within an ulp.

use super::calculation::{replace, replace_and_push};
use crate::bus::Bus;
use crate::float::elementary::{self, Angle};
use crate::float::{Extended, Format, Number};
use crate::x86::X87;
use crate::x86::step::{Outcome, Step};
use crate::x86::x87::status::{C1, C2, INEXACT, ZERO_DIVIDE};

/// The manual leaves the result undefined beyond ±1. Hardware then gives back a finite operand.
pub fn f2xm1<B: Bus>(step: &mut Step<B>) -> Outcome {
    replace(&mut step.cpu.x87, step.bus, (0, 0), |calculation, x87| {
        calculation.apply([x87.input(0)], Format::EXTENDED, |calculation, [x]| {
            if x.is_zero() || x.is_infinite() {
                return Some(if x.is_infinite() && x.is_negative() { -elementary::ONE } else { x });
            }
            calculation.raise(INEXACT);
            let is_in_range = x.with_sign(false).compare(elementary::ONE).is_le();
            Some(if is_in_range { elementary::exp2_minus_1(x) } else { x })
        })
    });
    Ok(())
}

/// `fyl2x` and `fyl2xp1`: ST(1) times a logarithm of ST(0).
pub fn y_times<B: Bus>(step: &mut Step<B>, logarithm: fn(Number) -> Option<Number>) -> Outcome {
    replace(&mut step.cpu.x87, step.bus, (1, 1), |calculation, x87| {
        calculation.apply([x87.input(0), x87.input(1)], Format::EXTENDED, |calculation, [x, y]| {
            let product = y.times_wide(logarithm(x)?)?;
            if product.is_infinite() && !x.is_infinite() && !y.is_infinite() {
                calculation.raise(ZERO_DIVIDE);
            }
            Some(product)
        })
    });
    Ok(())
}

pub fn fpatan<B: Bus>(step: &mut Step<B>) -> Outcome {
    replace(&mut step.cpu.x87, step.bus, (1, 1), |calculation, x87| {
        let inputs = [x87.input(0), x87.input(1)];
        calculation.apply(inputs, Format::EXTENDED, |_, [x, y]| Some(elementary::arctangent(y, x)))
    });
    Ok(())
}

/// Sets C2 if ST(0) is finite and too large to reduce. The instruction then does no more.
fn is_out_of_range(x87: &mut X87, pushes: bool) -> bool {
    let exponent = x87.st(0).and_then(Extended::decode).and_then(Number::exponent);
    let is_out = exponent >= Some(Angle::LIMIT) && !(pushes && x87.is_full());
    x87.set_status(C1 | C2, C2 * u16::from(is_out));
    is_out
}

/// `fsin` and `fcos`.
pub fn circular<B: Bus>(step: &mut Step<B>, function: fn(Angle) -> Number) -> Outcome {
    if !is_out_of_range(&mut step.cpu.x87, false) {
        replace(&mut step.cpu.x87, step.bus, (0, 0), |calculation, x87| {
            calculation
                .apply([x87.input(0)], Format::EXTENDED, |_, [x]| Angle::reduce(x).map(function))
        });
    }
    Ok(())
}

pub fn fsincos<B: Bus>(step: &mut Step<B>) -> Outcome {
    if !is_out_of_range(&mut step.cpu.x87, true) {
        replace_and_push(&mut step.cpu.x87, step.bus, |calculation, x| match Angle::reduce(x) {
            Some(angle) => {
                [angle.sine(), angle.cosine()].map(|exact| calculation.fit(exact, Format::EXTENDED))
            }
            None => [calculation.invalid(); 2],
        });
    }
    Ok(())
}

pub fn fptan<B: Bus>(step: &mut Step<B>) -> Outcome {
    if !is_out_of_range(&mut step.cpu.x87, true) {
        replace_and_push(&mut step.cpu.x87, step.bus, |calculation, x| match Angle::reduce(x) {
            Some(angle) => [calculation.fit(angle.tangent(), Format::EXTENDED), Extended::ONE],
            None => [calculation.invalid(); 2],
        });
    }
    Ok(())
}
