//! Stores. Memory is written before the unit changes, so a refused store changes nothing.

use super::Pops;
use super::calculation::{Calculation, replace};
use crate::bus::Bus;
use crate::float::{Extended, Format, Rounding};
use crate::x86::X87;
use crate::x86::operands::Place;
use crate::x86::step::{Outcome, Step};
use crate::x86::x87::status::{C1, INEXACT};

/// Stores the low `size` bytes of what `convert` makes of ST(0).
#[inline(never)]
fn store(
    x87: &mut X87,
    bus: &mut impl Bus,
    (address, size, pops): (u64, usize, Pops),
    convert: impl FnOnce(&mut Calculation, &X87) -> u128,
) -> Outcome {
    let mut calculation = Calculation::storing(x87);
    let bytes = &mut convert(&mut calculation, x87).to_le_bytes()[..size];
    // An unmasked exception leaves memory as it was, but a bad address still faults first.
    if !calculation.completes() {
        bus.read(address, bytes)?;
    }
    bus.write(address, bytes)?;
    if calculation.finish(x87, bus) {
        x87.pop(pops);
    }
    Ok(())
}

fn joined(value: Extended) -> u128 {
    u128::from(value.sign_exponent) << 64 | u128::from(value.significand)
}

#[inline(always)]
pub fn fst<B: Bus>(step: &mut Step<B>, pops: Pops) -> Outcome {
    match (step.place(0), step.size(0)) {
        (Place::Memory, 8) => narrow(step, Format::DOUBLE, 8, pops),
        (Place::Memory, 4) => narrow(step, Format::SINGLE, 4, pops),
        (Place::Memory, _) => {
            let to = (step.address(), 10, pops);
            store(&mut step.cpu.x87, step.bus, to, |calculation, x87| {
                joined(calculation.bits(x87, 0))
            })
        }
        _ => {
            let (i, x87) = (step.register(0), &mut step.cpu.x87);
            if let Some(value) = x87.st(0) {
                x87.set_st(i, value);
                x87.set_status(C1, 0);
                x87.pop(pops);
            } else {
                replace(x87, step.bus, (i, pops), |calculation, _| calculation.stack_underflow());
            }
            Ok(())
        }
    }
}

/// The undocumented `fstp` at D9 D8+i, which only pops if ST(0) is empty.
pub fn fstp_unchecked<B: Bus>(step: &mut Step<B>) -> Outcome {
    let (i, x87) = (step.register(0), &mut step.cpu.x87);
    if let Some(value) = x87.st(0) {
        x87.set_st(i, value);
    }
    x87.set_status(C1, 0);
    x87.pop(1);
    Ok(())
}

#[inline(always)]
fn narrow<B: Bus>(step: &mut Step<B>, format: Format, size: usize, pops: Pops) -> Outcome {
    let (address, x87) = (step.address(), &mut step.cpu.x87);
    if let Some(value) = x87.input(0).ordinary()
        && let Some(fitted) = value.narrow(format)
        && (x87.rounds_as_usual() || !fitted.inexact)
    {
        step.store(address, size, fitted.value)?;
        step.cpu.x87.note(fitted);
        step.cpu.x87.pop(pops);
        return Ok(());
    }
    store(x87, step.bus, (address, size, pops), move |calculation, x87| {
        let rounded =
            calculation.number_to_store(x87).map(|exact| calculation.round(exact, format));
        match rounded {
            Ok(_) if !calculation.completes() => 0,
            Ok(number) => format.encode(number).into(),
            Err(nan) => nan.narrow_nan(format).into(),
        }
    })
}

/// ST(0) as an integer. It is an invalid operation if that is not in `range`.
fn whole(
    calculation: &mut Calculation,
    x87: &X87,
    rounding: Rounding,
    range: std::ops::Range<i128>,
) -> Option<i128> {
    match calculation.number_to_store(x87).map(|number| number.round_to_integral(rounding)) {
        Ok(rounded) if range.contains(&rounded.value.to_integer()) => {
            Some(calculation.accept(rounded).to_integer())
        }
        _ => {
            calculation.invalid();
            None
        }
    }
}

#[inline(always)]
pub fn fist<B: Bus>(step: &mut Step<B>, pops: Pops) -> Outcome {
    integer(step, step.cpu.x87.rounding(), pops)
}

#[inline(always)]
pub fn fisttp<B: Bus>(step: &mut Step<B>) -> Outcome {
    integer(step, Rounding::TowardZero, 1)
}

#[inline(always)]
fn integer<B: Bus>(step: &mut Step<B>, rounding: Rounding, pops: Pops) -> Outcome {
    let (address, size, x87) = (step.address(), step.size(0), &mut step.cpu.x87);
    if let Some(value) = x87.input(0).ordinary()
        && let Some(fitted) = value.truncate(8 * size as u32)
        && (!fitted.inexact || rounding == Rounding::TowardZero && x87.control & INEXACT != 0)
    {
        step.store(address, size, fitted.value as u64)?;
        step.cpu.x87.note(fitted);
        step.cpu.x87.pop(pops);
        return Ok(());
    }
    store(x87, step.bus, (address, size, pops), move |calculation, x87| {
        // The least integer also stands for one that does not fit.
        let least = -1 << (8 * size - 1);
        whole(calculation, x87, rounding, least..-least).unwrap_or(least) as u128
    })
}

pub fn fbstp<B: Bus>(step: &mut Step<B>) -> Outcome {
    const DIGITS: u32 = 18;
    const LIMIT: i128 = 10_i128.pow(DIGITS);
    let to = (step.address(), 10, 1);
    store(&mut step.cpu.x87, step.bus, to, |calculation, x87| {
        let Some(value) = whole(calculation, x87, x87.rounding(), 1 - LIMIT..LIMIT) else {
            return joined(Extended::INDEFINITE);
        };
        let digit = |place| u128::from(value.unsigned_abs() as u64 / 10_u64.pow(place) % 10);
        let sign = u128::from(x87.st(0).is_some_and(Extended::is_negative)) << 79;
        (0..DIGITS).fold(sign, |bits, place| bits | digit(place) << (4 * place))
    })
}
