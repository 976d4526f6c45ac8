//! Bitwise operations, and those on single bits.

use iced_x86::Mnemonic;

use crate::bus::Bus;
use crate::x86::operands::Place;
use crate::x86::step::{Handler, Outcome, Step, signed};

pub(super) const fn handler<B: Bus>(mnemonic: Mnemonic) -> Option<Handler<B>> {
    Some(match mnemonic {
        Mnemonic::And => and,
        Mnemonic::Or => or,
        Mnemonic::Xor => xor,
        Mnemonic::Test => test,
        Mnemonic::Not => not,
        Mnemonic::Bt => |x| test_bit(x, |_, _| None),
        Mnemonic::Bts => |x| test_bit(x, |value, bit| Some(value | bit)),
        Mnemonic::Btr => |x| test_bit(x, |value, bit| Some(value & !bit)),
        Mnemonic::Btc => |x| test_bit(x, |value, bit| Some(value ^ bit)),
        Mnemonic::Bsf => |x| scan(x, u64::trailing_zeros),
        Mnemonic::Bsr => |x| scan(x, u64::ilog2),
        _ => return None,
    })
}

#[inline(always)]
fn set_flags(x: &mut Step<impl Bus>, result: u64) {
    (x.cpu.flags.carry, x.cpu.flags.overflow) = (false, false);
    x.cpu.flags.set_result(result, 8 * x.size(0) as u32);
    x.cpu.flags.set_adjust(0);
}

#[inline(always)]
fn deliver(result: u64, x: &mut Step<impl Bus>) -> Outcome {
    x.write(0, result)?;
    set_flags(x, result);
    Ok(())
}

#[inline(always)]
fn and(x: &mut Step<impl Bus>) -> Outcome {
    deliver(x.read(0)? & x.read(1)?, x)
}

#[inline(always)]
fn or(x: &mut Step<impl Bus>) -> Outcome {
    deliver(x.read(0)? | x.read(1)?, x)
}

#[inline(always)]
fn xor(x: &mut Step<impl Bus>) -> Outcome {
    deliver(x.read(0)? ^ x.read(1)?, x)
}

#[inline(always)]
fn test(x: &mut Step<impl Bus>) -> Outcome {
    let result = x.read(0)? & x.read(1)?;
    set_flags(x, result);
    Ok(())
}

#[inline(always)]
fn not(x: &mut Step<impl Bus>) -> Outcome {
    let value = x.read(0)?;
    x.write(0, !value)
}

/// Copies a bit to the carry, and perhaps changes it. A bit number in a register is signed, and can
/// reach beyond an operand in memory.
fn test_bit(x: &mut Step<impl Bus>, change: impl Fn(u64, u64) -> Option<u64>) -> Outcome {
    let (size, number) = (x.size(0), x.read(1)?);
    let bit = 1 << (number % (8 * size as u64));
    let value;
    if (x.place(0), x.place(1)) == (Place::Memory, Place::General) {
        let (address, bytes) = (&x.operands.address, signed(number, size) >> 3 & -(size as i64));
        let offset = address.wrapped(address.offset(x.cpu).wrapping_add_signed(bytes));
        let address = address.linear(offset, x.cpu);
        value = x.load(address, size)?;
        change(value, bit).map_or(Ok(()), |changed| x.store(address, size, changed))?;
    } else {
        value = x.read(0)?;
        change(value, bit).map_or(Ok(()), |changed| x.write(0, changed))?;
    }
    x.cpu.flags.carry = value & bit != 0;
    Ok(())
}

/// With a source of zero the manual leaves the destination undefined, and hardware leaves it alone.
fn scan(x: &mut Step<impl Bus>, find: impl Fn(u64) -> u32) -> Outcome {
    let source = x.read(1)?;
    x.cpu.flags.zero = source == 0;
    if source == 0 { Ok(()) } else { x.write(0, find(source).into()) }
}
