//! The four operations, and the other instructions whose results are exactly specified.

use super::Pops;
use super::calculation::{Calculation, replace, replace_and_push};
use super::input::Memory;
use crate::bus::Bus;
use crate::float::{Extended, Format, Number};
use crate::x86::operands::Place;
use crate::x86::step::{Outcome, Step};
use crate::x86::x87::status::{C0, C1, C2, C3, ZERO_DIVIDE};

#[derive(Clone, Copy)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// Whether the destination or the source comes first.
#[derive(Clone, Copy)]
pub enum Order {
    Forward,
    Reverse,
}

impl Order {
    #[inline(always)]
    fn of<T>(self, destination: T, source: T) -> [T; 2] {
        match self {
            Self::Forward => [destination, source],
            Self::Reverse => [source, destination],
        }
    }
}

#[inline(always)]
pub fn basic<B: Bus>(
    step: &mut Step<B>,
    operation: Operation,
    order: Order,
    memory: Memory,
    pops: Pops,
) -> Outcome {
    let source = step.x87_source(memory)?;
    let i = if step.place(0) == Place::Memory { 0 } else { step.register(0) };
    let x87 = &mut step.cpu.x87;
    if x87.rounds_as_usual()
        && let [Some(a), Some(b)] = order.of(x87.input(i).ordinary(), source.ordinary())
        && let Some(fitted) = match operation {
            Operation::Add => a.plus(b),
            Operation::Subtract => a.minus(b),
            Operation::Multiply => a.times(b),
            Operation::Divide => a.divided_by(b),
        }
    {
        x87.registers[x87.number_of(i)] = x87.note(fitted);
        x87.pop(pops);
        return Ok(());
    }
    replace(x87, step.bus, (i, pops), move |calculation, x87| {
        let (inputs, format) = (order.of(x87.input(i), source), calculation.controlled_format());
        calculation.apply(inputs, format, |calculation, [a, b]| match operation {
            Operation::Add => a.plus(b, calculation.rounding),
            Operation::Subtract => a.plus(-b, calculation.rounding),
            Operation::Multiply => a.times(b),
            Operation::Divide => a.divided_by(b).inspect(|_| {
                if b.is_zero() && !a.is_infinite() {
                    calculation.raise(ZERO_DIVIDE);
                }
            }),
        })
    });
    Ok(())
}

/// `fabs` and `fchs`, which look at nothing but the sign.
#[inline(always)]
pub fn set_sign<B: Bus>(step: &mut Step<B>, sign: impl Fn(bool) -> bool) -> Outcome {
    let x87 = &mut step.cpu.x87;
    if let Some(value) = x87.st(0) {
        x87.set_st(0, value.with_sign(sign(value.is_negative())));
        x87.set_status(C1, 0);
    } else {
        replace(x87, step.bus, (0, 0), |calculation, _| calculation.stack_underflow());
    }
    Ok(())
}

pub fn fsqrt<B: Bus>(step: &mut Step<B>) -> Outcome {
    replace(&mut step.cpu.x87, step.bus, (0, 0), |calculation, x87| {
        calculation.apply([x87.input(0)], calculation.controlled_format(), |_, [x]| x.square_root())
    });
    Ok(())
}

pub fn frndint<B: Bus>(step: &mut Step<B>) -> Outcome {
    replace(&mut step.cpu.x87, step.bus, (0, 0), |calculation, x87| {
        match calculation.numbers([x87.input(0)]) {
            Ok([x]) => Extended::encode(calculation.accept(x.round_to_integral(x87.rounding()))),
            Err(nan) => nan,
        }
    });
    Ok(())
}

pub fn fscale<B: Bus>(step: &mut Step<B>) -> Outcome {
    /// Takes any number out of range, even once its exponent is wrapped.
    const FAR: i128 = 1 << 17;
    replace(&mut step.cpu.x87, step.bus, (0, 0), |calculation, x87| {
        calculation.apply([x87.input(0), x87.input(1)], Format::EXTENDED, |_, [x, power]| {
            match (power.is_infinite(), power.is_negative()) {
                (true, true) => x.times(Number::from_integer(0)),
                (true, false) => x.times(power),
                _ => Some(x.scaled(power.to_integer().clamp(-FAR, FAR) as i32)),
            }
        })
    });
    Ok(())
}

pub fn fxtract<B: Bus>(step: &mut Step<B>) -> Outcome {
    replace_and_push(&mut step.cpu.x87, step.bus, |calculation, x| {
        if x.is_zero() {
            calculation.raise(ZERO_DIVIDE);
        }
        match x.exponent() {
            Some(exponent) => [Number::from_integer(exponent.into()), x.scaled(-exponent)],
            None => [Number::infinity(x.is_zero()), x],
        }
        .map(Extended::encode)
    });
    Ok(())
}

/// `fprem`, and `fprem1` with the `nearest` quotient. C2 says that the reduction is incomplete;
/// otherwise C0, C3 and C1 are the quotient's low bits.
pub fn partial_remainder<B: Bus>(step: &mut Step<B>, nearest: bool) -> Outcome {
    let x87 = &mut step.cpu.x87;
    let (mut calculation, mut conditions) = (Calculation::new(x87), None);
    let result = calculation.apply([x87.input(0), x87.input(1)], Format::EXTENDED, |_, [x, y]| {
        let distance = x.exponent().zip(y.exponent()).map_or(0, |(high, low)| high - low);
        if distance >= 64 {
            // One step takes 32 to 63 bits, and leaves a multiple of 32.
            conditions = Some(C2);
            return Some(x.remainder(y.scaled(distance / 32 * 32 - 32), false)?.0);
        }
        let (remainder, quotient) = x.remainder(y, nearest)?;
        let bit = |place: u32| (quotient >> place & 1) as u16;
        conditions = Some((C0 * bit(2)) | (C3 * bit(1)) | (C1 * bit(0)));
        Some(remainder)
    });
    x87.set_status(C2, 0);
    if calculation.finish(x87, step.bus) {
        x87.set_st(0, result);
        if let Some(conditions) = conditions {
            x87.set_status(C0 | C1 | C3, conditions);
        }
    }
    Ok(())
}
