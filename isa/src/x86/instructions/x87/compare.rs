//! Comparisons and classification.

use std::cmp::Ordering;

use super::Pops;
use super::calculation::Calculation;
use super::input::{Input, Memory};
use crate::bus::Bus;
use crate::float::{Class, Extended};
use crate::x86::X87;
use crate::x86::step::{Outcome, Step};
use crate::x86::x87::status::{C0, C1, C2, C3};

/// Whether comparing a quiet NaN is an invalid operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nans {
    Signal,
    Quiet,
}

/// Compares ST(0) with `source`, and pops. `None` is unordered.
#[inline(always)]
fn compare<B: Bus>(step: &mut Step<B>, source: Input, nans: Nans, pops: Pops) -> Option<Ordering> {
    let x87 = &mut step.cpu.x87;
    let (Some(a), Some(b)) = (x87.input(0).ordinary(), source.ordinary()) else {
        return compare_with_care(x87, step.bus, source, nans, pops);
    };
    x87.set_status(C1, 0);
    x87.pop(pops);
    Some(a.compare(b))
}

#[cold]
fn compare_with_care(
    x87: &mut X87,
    bus: &mut impl Bus,
    source: Input,
    nans: Nans,
    pops: Pops,
) -> Option<Ordering> {
    let mut calculation = Calculation::new(x87);
    let ordering = calculation.numbers([x87.input(0), source]).ok().map(|[a, b]| a.compare(b));
    if ordering.is_none() && nans == Nans::Signal {
        calculation.invalid();
    }
    if calculation.finish(x87, bus) {
        x87.pop(pops);
    }
    ordering
}

#[inline(always)]
fn set_conditions(x87: &mut X87, ordering: Option<Ordering>) {
    let conditions = match ordering {
        Some(Ordering::Greater) => 0,
        Some(Ordering::Less) => C0,
        Some(Ordering::Equal) => C3,
        None => C0 | C2 | C3,
    };
    x87.set_status(C0 | C2 | C3, conditions);
}

#[inline(always)]
pub fn fcom<B: Bus>(step: &mut Step<B>, nans: Nans, memory: Memory, pops: Pops) -> Outcome {
    let source = step.x87_source(memory)?;
    let ordering = compare(step, source, nans, pops);
    set_conditions(&mut step.cpu.x87, ordering);
    Ok(())
}

pub fn ftst<B: Bus>(step: &mut Step<B>) -> Outcome {
    let ordering = compare(step, Input::Extended(Extended::default()), Nans::Signal, 0);
    set_conditions(&mut step.cpu.x87, ordering);
    Ok(())
}

#[inline(always)]
pub fn fcomi<B: Bus>(step: &mut Step<B>, nans: Nans, pops: Pops) -> Outcome {
    let ordering = compare(step, step.cpu.x87.input(step.register(1)), nans, pops);
    step.cpu.flags.set_ordering(ordering);
    Ok(())
}

/// C1 is the sign, even of an empty register.
pub fn fxam<B: Bus>(step: &mut Step<B>) -> Outcome {
    let x87 = &mut step.cpu.x87;
    let class = match x87.st(0).map(Extended::class) {
        Some(Class::Unsupported) => 0,
        Some(Class::Nan) => C0,
        Some(Class::Normal) => C2,
        Some(Class::Infinite) => C2 | C0,
        Some(Class::Zero) => C3,
        None => C3 | C0,
        Some(Class::Denormal) => C3 | C2,
    };
    let sign = C1 * u16::from(x87.registers[x87.number_of(0)].is_negative());
    x87.set_status(C0 | C1 | C2 | C3, class | sign);
    Ok(())
}
