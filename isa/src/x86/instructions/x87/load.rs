//! Loads, and moves within the stack.

use super::calculation::Calculation;
use super::input::{Input, Memory};
use crate::bus::Bus;
use crate::float::{Extended, Format, Number, Target};
use crate::x86::X87;
use crate::x86::step::{Outcome, Step, signed};
use crate::x86::x87::status::C1;

#[inline(always)]
fn push<B: Bus>(step: &mut Step<B>, input: Input) -> Outcome {
    let x87 = &mut step.cpu.x87;
    // All 80 bits move unexamined, but a narrower number is converted.
    let plain = match input {
        Input::Extended(value) => Some(value),
        narrow => narrow.ordinary().map(|value| value.bits()),
    };
    match plain {
        Some(value) if !x87.is_full() => {
            x87.push(value);
            x87.set_status(C1, 0);
        }
        _ => push_with_care(x87, step.bus, input),
    }
    Ok(())
}

#[cold]
fn push_with_care(x87: &mut X87, bus: &mut impl Bus, input: Input) {
    let mut calculation = Calculation::loading(x87);
    let value = if x87.is_full() && !matches!(input, Input::Empty) {
        calculation.stack_overflow()
    } else {
        calculation.numbers([input]).map_or_else(|nan| nan, |[number]| Extended::encode(number))
    };
    if calculation.finish(x87, bus) {
        x87.push(value);
    }
}

#[inline(always)]
pub fn fld<B: Bus>(step: &mut Step<B>) -> Outcome {
    let input = step.x87_source(Memory::Real)?;
    push(step, input)
}

#[inline(always)]
pub fn fild<B: Bus>(step: &mut Step<B>) -> Outcome {
    let value = signed(step.read(0)?, step.size(0));
    integer(step, value)
}

#[inline(always)]
pub fn integer<B: Bus>(step: &mut Step<B>, value: i64) -> Outcome {
    push(step, Input::Extended(Extended::from_integer(value)))
}

/// Eighteen decimal digits, the least first, and then a sign.
pub fn fbld<B: Bus>(step: &mut Step<B>) -> Outcome {
    let [pairs @ .., sign] = step.load_bytes::<10>(step.address())?;
    let value = |pair: &u8| i64::from(10 * (pair >> 4) + (pair & 15));
    let magnitude = pairs.iter().rfold(0, |high, pair| 100 * high + value(pair));
    push(step, Input::Extended(Extended::from_integer(magnitude).with_sign(sign >> 7 != 0)))
}

/// A constant obeys rounding control, but is not reported as inexact.
pub fn constant<B: Bus>(step: &mut Step<B>, exact: Number) -> Outcome {
    let rounded = Target::new(Format::EXTENDED, step.cpu.x87.rounding()).round(exact);
    push(step, Input::Extended(Extended::encode(rounded.value)))
}

/// Raises stack underflow, and says whether that is masked.
#[cold]
pub fn underflow(x87: &mut X87, bus: &mut impl Bus) -> bool {
    let mut calculation = Calculation::new(x87);
    calculation.stack_underflow();
    calculation.finish(x87, bus)
}

#[inline(always)]
pub fn fxch<B: Bus>(step: &mut Step<B>) -> Outcome {
    let (i, x87) = (step.register(1), &mut step.cpu.x87);
    if let (Some(top), Some(other)) = (x87.st(0), x87.st(i)) {
        (x87.registers[x87.number_of(0)], x87.registers[x87.number_of(i)]) = (other, top);
        x87.set_status(C1, 0);
    } else if underflow(x87, step.bus) {
        let [top, other] = [0, i].map(|i| x87.st(i).unwrap_or(Extended::INDEFINITE));
        x87.set_st(0, other);
        x87.set_st(i, top);
    }
    Ok(())
}

#[inline(always)]
pub fn fcmov<B: Bus>(step: &mut Step<B>, condition: u8) -> Outcome {
    let (i, x87) = (step.register(1), &mut step.cpu.x87);
    if let (Some(top), Some(other)) = (x87.st(0), x87.st(i)) {
        x87.set_st(0, if step.cpu.flags.holds(condition) { other } else { top });
    } else if underflow(x87, step.bus) {
        x87.set_st(0, Extended::INDEFINITE);
    }
    Ok(())
}
