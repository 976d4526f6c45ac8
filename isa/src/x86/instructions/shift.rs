//! Shifts and rotates. Overflow is defined only for a count of 1; other counts use the same rule.

use iced_x86::Mnemonic;

use crate::bus::Bus;
use crate::x86::step::{Handler, Outcome, Step, mask, signed};

pub(super) const fn handler<B: Bus>(mnemonic: Mnemonic) -> Option<Handler<B>> {
    Some(match mnemonic {
        Mnemonic::Shl | Mnemonic::Sal => shl,
        Mnemonic::Shr => shr,
        Mnemonic::Sar => sar,
        Mnemonic::Shld => shld,
        Mnemonic::Shrd => shrd,
        Mnemonic::Rol => rol,
        Mnemonic::Ror => ror,
        Mnemonic::Rcl => |x| through_carry(x, |count, _| count),
        Mnemonic::Rcr => |x| through_carry(x, |count, width| width - count),
        _ => return None,
    })
}

/// Moves the destination by the count in operand `counter`. `moved` is given the value, a count
/// that is not zero and the width, and returns the result and the last bit out. A count of zero
/// changes no flag, but still writes the destination.
#[inline(always)]
fn rotate(
    x: &mut Step<impl Bus>,
    counter: usize,
    moved: impl Fn(u64, u32, u32) -> (u64, bool),
) -> Outcome<Option<u64>> {
    let (value, bits) = (x.read(0)?, 8 * x.size(0) as u32);
    let count = x.read(counter)? as u32 % bits.max(32);
    if count == 0 {
        return x.write(0, value).map(|()| None);
    }
    let (result, carry) = moved(value, count, bits);
    x.write(0, result)?;
    (x.cpu.flags.carry, x.cpu.flags.overflow) = (carry, bit(value ^ result, bits - 1));
    Ok(Some(result))
}

/// The same, and the result sets the other flags too.
#[inline(always)]
fn shift(
    x: &mut Step<impl Bus>,
    counter: usize,
    moved: impl Fn(u64, u32, u32) -> (u64, bool),
) -> Outcome {
    if let Some(result) = rotate(x, counter, moved)? {
        x.cpu.flags.set_result(result, 8 * x.size(0) as u32);
    }
    Ok(())
}

#[inline(always)]
fn bit(value: u64, number: u32) -> bool {
    value >> number & 1 != 0
}

#[inline(always)]
fn shl(x: &mut Step<impl Bus>) -> Outcome {
    shift(x, 1, |value, count, bits| (value << count, bit(value << (count - 1), bits - 1)))
}

#[inline(always)]
fn shr(x: &mut Step<impl Bus>) -> Outcome {
    shift(x, 1, |value, count, _| (value >> count, bit(value, count - 1)))
}

#[inline(always)]
fn sar(x: &mut Step<impl Bus>) -> Outcome {
    shift(x, 1, |value, count, bits| {
        let value = signed(value, bits as usize / 8);
        ((value >> count) as u64, bit(value as u64, count - 1))
    })
}

fn shld(x: &mut Step<impl Bus>) -> Outcome {
    let incoming = x.read(1)?;
    shift(x, 2, |value, count, bits| {
        let both = (u128::from(value) << bits | u128::from(incoming)) << (count - 1);
        ((both >> (bits - 1)) as u64, both >> (2 * bits - 1) & 1 != 0)
    })
}

fn shrd(x: &mut Step<impl Bus>) -> Outcome {
    let incoming = x.read(1)?;
    shift(x, 2, |value, count, bits| {
        let both = (u128::from(incoming) << bits | u128::from(value)) >> (count - 1);
        ((both >> 1) as u64, both & 1 != 0)
    })
}

#[inline(always)]
fn rotated_left(value: u64, count: u32, bits: u32) -> u64 {
    value << (count % bits) | value >> (count.wrapping_neg() % bits)
}

#[inline(always)]
fn rol(x: &mut Step<impl Bus>) -> Outcome {
    let moved = |value, count, bits| {
        let result = rotated_left(value, count, bits);
        (result, bit(result, 0))
    };
    rotate(x, 1, moved).map(drop)
}

#[inline(always)]
fn ror(x: &mut Step<impl Bus>) -> Outcome {
    let moved = |value, count: u32, bits| {
        let result = rotated_left(value, count.wrapping_neg(), bits);
        (result, bit(result, bits - 1))
    };
    rotate(x, 1, moved).map(drop)
}

/// Rotates the destination with the carry above it. `leftward` turns the count into one to the left.
fn through_carry(x: &mut Step<impl Bus>, leftward: impl Fn(u32, u32) -> u32) -> Outcome {
    let (carry, kept) = (x.cpu.flags.carry, mask(x.size(0)));
    let moved = |value, count, bits| {
        let (width, whole) = (bits + 1, u128::from(carry) << bits | u128::from(value));
        let count = leftward(count % width, width);
        let result = whole << count | whole >> (width - count);
        (result as u64 & kept, result >> bits & 1 != 0)
    };
    rotate(x, 1, moved).map(drop)
}
