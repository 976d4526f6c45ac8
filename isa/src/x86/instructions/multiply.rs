//! Multiplication and division. The flags that they leave undefined keep their values.

use iced_x86::Mnemonic;

use crate::bus::{Bus, Operands};
use crate::x86::Trap;
use crate::x86::operands::Place;
use crate::x86::register::{AX, DX};
use crate::x86::step::{Handler, Outcome, Step, mask, signed};

pub(super) const fn handler<B: Bus>(mnemonic: Mnemonic) -> Option<Handler<B>> {
    Some(match mnemonic {
        Mnemonic::Mul => mul,
        Mnemonic::Imul => imul,
        Mnemonic::Div => div,
        Mnemonic::Idiv => idiv,
        _ => return None,
    })
}

/// Writes AL and AH for a byte, and otherwise that much of rAX and rDX.
#[inline(always)]
fn set_pair(x: &mut Step<impl Bus>, size: usize, low: u64, high: u64) {
    x.set(AX, size, low);
    if size == 1 { x.set_high_byte(AX, high) } else { x.set(DX, size, high) }
}

fn pair(x: &Step<impl Bus>, size: usize) -> u128 {
    let high = if size == 1 { x.get(AX, 2) >> 8 } else { x.get(DX, size) };
    u128::from(high) << (8 * size) | u128::from(x.get(AX, size))
}

#[inline(always)]
fn mul(x: &mut Step<impl Bus>) -> Outcome {
    let size = x.size(0);
    let product = u128::from(x.read(0)?) * u128::from(x.get(AX, size));
    let high = (product >> (8 * size)) as u64;
    set_pair(x, size, product as u64, high);
    (x.cpu.flags.carry, x.cpu.flags.overflow) = (high != 0, high != 0);
    Ok(())
}

/// With one operand it widens, as `mul` does. With two or three it keeps the low half.
#[inline(always)]
fn imul(x: &mut Step<impl Bus>) -> Outcome {
    let (size, widens) = (x.size(0), x.place(1) == Place::Absent);
    let (a, b) = match x.place(2) {
        _ if widens => (x.read(0)?, x.get(AX, size)),
        Place::Absent => (x.read(0)?, x.read(1)?),
        _ => (x.read(1)?, x.immediate()),
    };
    let product = i128::from(signed(a, size)) * i128::from(signed(b, size));
    if widens {
        set_pair(x, size, product as u64, (product >> (8 * size)) as u64);
    } else {
        x.write(0, product as u64)?;
    }
    let lost = product != signed(product as u64, size).into();
    (x.cpu.flags.carry, x.cpu.flags.overflow) = (lost, lost);
    Ok(())
}

fn div(x: &mut Step<impl Bus>) -> Outcome {
    let size = x.size(0);
    let (divisor, dividend) = (u128::from(x.read(0)?), pair(x, size));
    let quotient = dividend.checked_div(divisor).filter(|&it| it <= mask(size).into());
    let quotient = quotient.ok_or(Trap::Divide)?;
    set_pair(x, size, quotient as u64, (dividend - quotient * divisor) as u64);
    report_quotient(x, quotient);
    Ok(())
}

fn idiv(x: &mut Step<impl Bus>) -> Outcome {
    let (size, unused) = (x.size(0), 128 - 16 * x.size(0));
    let divisor = i128::from(signed(x.read(0)?, size));
    let dividend = (pair(x, size) << unused) as i128 >> unused;
    let quotient = dividend.checked_div(divisor).filter(|&it| it == signed(it as u64, size).into());
    let quotient = quotient.ok_or(Trap::Divide)?;
    set_pair(x, size, quotient as u64, (dividend - quotient * divisor) as u64);
    report_quotient(x, quotient.unsigned_abs());
    Ok(())
}

fn report_quotient(x: &mut Step<impl Bus>, magnitude: u128) {
    x.bus.operands(Operands::QuotientBits((128 - magnitude.leading_zeros()) as u8));
}
