//! Copies, extensions and exchanges. With one processor, a locked instruction needs nothing more.

use iced_x86::Mnemonic;

use super::arithmetic::Sum;
use crate::bus::Bus;
use crate::x86::Segment;
use crate::x86::operands::Place;
use crate::x86::register::{AX, BX, CX, DX};
use crate::x86::step::{Handler, Outcome, Step, signed};

pub(super) const fn handler<B: Bus>(mnemonic: Mnemonic) -> Option<Handler<B>> {
    Some(match mnemonic {
        Mnemonic::Mov | Mnemonic::Movzx => mov,
        Mnemonic::Movsx | Mnemonic::Movsxd => movsx,
        Mnemonic::Lea => lea,
        Mnemonic::Cbw => extend_accumulator::<1>,
        Mnemonic::Cwde => extend_accumulator::<2>,
        Mnemonic::Cdqe => extend_accumulator::<4>,
        Mnemonic::Cwd => spread_sign::<2>,
        Mnemonic::Cdq => spread_sign::<4>,
        Mnemonic::Cqo => spread_sign::<8>,
        Mnemonic::Bswap => bswap,
        Mnemonic::Xlatb => xlat,
        Mnemonic::Xchg => xchg,
        Mnemonic::Xadd => xadd,
        Mnemonic::Cmpxchg => cmpxchg,
        Mnemonic::Cmpxchg8b => |x| compare_and_exchange_pair(x, x.address(), 4),
        Mnemonic::Cmpxchg16b => |x| compare_and_exchange_pair(x, x.aligned_address()?, 8),
        Mnemonic::Les => |x| load_far_pointer(x, 0),
        Mnemonic::Lss => |x| load_far_pointer(x, 2),
        Mnemonic::Lds => |x| load_far_pointer(x, 3),
        Mnemonic::Lfs => |x| load_far_pointer(x, Segment::FS),
        Mnemonic::Lgs => |x| load_far_pointer(x, Segment::GS),
        _ => return None,
    })
}

#[inline(always)]
fn mov(x: &mut Step<impl Bus>) -> Outcome {
    let value = x.read(1)?;
    x.write(0, value)
}

#[inline(always)]
fn movsx(x: &mut Step<impl Bus>) -> Outcome {
    let value = signed(x.read(1)?, x.size(1));
    x.write(0, value as u64)
}

#[inline(always)]
fn lea(x: &mut Step<impl Bus>) -> Outcome {
    x.write(0, x.operands.address.offset(x.cpu))
}

#[inline(always)]
fn extend_accumulator<const SIZE: usize>(x: &mut Step<impl Bus>) -> Outcome {
    x.set(AX, 2 * SIZE, signed(x.cpu.gpr[AX], SIZE) as u64);
    Ok(())
}

#[inline(always)]
fn spread_sign<const SIZE: usize>(x: &mut Step<impl Bus>) -> Outcome {
    x.set(DX, SIZE, (signed(x.cpu.gpr[AX], SIZE) >> 63) as u64);
    Ok(())
}

/// Undefined for 16 bits, which hardware clears.
fn bswap(x: &mut Step<impl Bus>) -> Outcome {
    let swapped = x.read(0)?.swap_bytes() >> (64 - 8 * x.size(0).max(4));
    x.write(0, swapped)
}

fn xlat(x: &mut Step<impl Bus>) -> Outcome {
    let address = &x.operands.address;
    let offset = address.wrapped(x.cpu.gpr[BX].wrapping_add(x.get(AX, 1)));
    let entry = x.load(address.linear(offset, x.cpu), 1)?;
    x.set(AX, 1, entry);
    Ok(())
}

fn xchg(x: &mut Step<impl Bus>) -> Outcome {
    let (first, second) = (x.read(0)?, x.read(1)?);
    x.write(0, second)?;
    x.write(1, first)
}

fn xadd(x: &mut Step<impl Bus>) -> Outcome {
    let old = x.read(0)?;
    let sum = Sum::of(old, x.read(1)?, false, x.size(0));
    x.write(0, sum.value)?;
    if (x.place(0), x.register(0)) != (x.place(1), x.register(1)) {
        x.write(1, old)?;
    }
    sum.set_flags(&mut x.cpu.flags);
    Ok(())
}

/// Memory is written back even when the comparison fails.
fn cmpxchg(x: &mut Step<impl Bus>) -> Outcome {
    let (size, found) = (x.size(0), x.read(0)?);
    let comparison = Sum::difference(x.get(AX, size), found, false, size);
    if comparison.value == 0 {
        let new = x.read(1)?;
        x.write(0, new)?;
    } else {
        if x.place(0) == Place::Memory {
            x.write(0, found)?;
        }
        x.set(AX, size, found);
    }
    comparison.set_flags(&mut x.cpu.flags);
    Ok(())
}

/// Compares rDX:rAX with memory, in halves of `half` bytes, and stores rCX:rBX if they are equal.
fn compare_and_exchange_pair(x: &mut Step<impl Bus>, address: u64, half: usize) -> Outcome {
    let pair =
        |high, low| u128::from(x.get(high, half)) << (8 * half) | u128::from(x.get(low, half));
    let (expected, new, mut bytes) = (pair(DX, AX), pair(CX, BX), [0; 16]);
    x.bus.read(address, &mut bytes[..2 * half])?;
    let found = u128::from_le_bytes(bytes);
    let is_equal = found == expected;
    x.bus.write(address, &if is_equal { new } else { found }.to_le_bytes()[..2 * half])?;
    if !is_equal {
        x.set(AX, half, found as u64);
        x.set(DX, half, (found >> (8 * half)) as u64);
    }
    x.cpu.flags.zero = is_equal;
    Ok(())
}

fn load_far_pointer(x: &mut Step<impl Bus>, segment: usize) -> Outcome {
    let (size, mut bytes) = (x.size(0), [0; 16]);
    x.bus.read(x.address(), &mut bytes[..size + 2])?;
    let pointer = u128::from_le_bytes(bytes);
    x.cpu.load_segment(segment, (pointer >> (8 * size)) as u16)?;
    x.write(0, pointer as u64)
}
