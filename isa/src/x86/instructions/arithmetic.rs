//! Addition, subtraction and comparison.

use iced_x86::Mnemonic;

use crate::bus::Bus;
use crate::x86::Flags;
use crate::x86::step::{Handler, Outcome, Step};

pub(super) const fn handler<B: Bus>(mnemonic: Mnemonic) -> Option<Handler<B>> {
    Some(match mnemonic {
        Mnemonic::Add => add,
        Mnemonic::Adc => adc,
        Mnemonic::Sub => sub,
        Mnemonic::Sbb => sbb,
        Mnemonic::Cmp => cmp,
        Mnemonic::Inc => inc,
        Mnemonic::Dec => dec,
        Mnemonic::Neg => neg,
        _ => return None,
    })
}

/// A sum or a difference, with all that its flags need.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub value: u64,
    bits: u32,
    carry: bool,
    overflow: bool,
    /// The carry into each bit.
    carries: u64,
}

impl Sum {
    /// `a + b + carry` in `size` bytes. At the top of a word, every size carries and overflows alike.
    #[inline(always)]
    pub fn of(a: u64, b: u64, carry: bool, size: usize) -> Self {
        let bits = 8 * size as u32;
        let (x, y) = (a << (64 - bits), b << (64 - bits));
        let (partial, first) = x.overflowing_add(y);
        let (sum, second) = partial.overflowing_add(u64::from(carry) << (64 - bits));
        let (value, overflow) = (sum >> (64 - bits), (((x ^ sum) & (y ^ sum)) as i64) < 0);
        Self { value, bits, carry: first | second, overflow, carries: a ^ b ^ value }
    }

    /// `a - b - borrow`.
    #[inline(always)]
    pub fn difference(a: u64, b: u64, borrow: bool, size: usize) -> Self {
        let bits = 8 * size as u32;
        let (x, y) = (a << (64 - bits), b << (64 - bits));
        let (partial, first) = x.overflowing_sub(y);
        let (sum, second) = partial.overflowing_sub(u64::from(borrow) << (64 - bits));
        let (value, overflow) = (sum >> (64 - bits), (((x ^ y) & (x ^ sum)) as i64) < 0);
        Self { value, bits, carry: first | second, overflow, carries: a ^ b ^ value }
    }

    #[inline(always)]
    pub fn set_flags(self, flags: &mut Flags) {
        (flags.carry, flags.overflow) = (self.carry, self.overflow);
        flags.set_result(self.value, self.bits);
        flags.set_adjust(self.carries);
    }

    #[inline(always)]
    fn deliver(self, x: &mut Step<impl Bus>) -> Outcome {
        x.write(0, self.value)?;
        self.set_flags(&mut x.cpu.flags);
        Ok(())
    }
}

#[inline(always)]
fn add(x: &mut Step<impl Bus>) -> Outcome {
    Sum::of(x.read(0)?, x.read(1)?, false, x.size(0)).deliver(x)
}

#[inline(always)]
fn adc(x: &mut Step<impl Bus>) -> Outcome {
    Sum::of(x.read(0)?, x.read(1)?, x.cpu.flags.carry, x.size(0)).deliver(x)
}

#[inline(always)]
fn sub(x: &mut Step<impl Bus>) -> Outcome {
    Sum::difference(x.read(0)?, x.read(1)?, false, x.size(0)).deliver(x)
}

#[inline(always)]
fn sbb(x: &mut Step<impl Bus>) -> Outcome {
    Sum::difference(x.read(0)?, x.read(1)?, x.cpu.flags.carry, x.size(0)).deliver(x)
}

#[inline(always)]
fn cmp(x: &mut Step<impl Bus>) -> Outcome {
    Sum::difference(x.read(0)?, x.read(1)?, false, x.size(0)).set_flags(&mut x.cpu.flags);
    Ok(())
}

/// Leaves the carry alone, as `dec` does.
#[inline(always)]
fn inc(x: &mut Step<impl Bus>) -> Outcome {
    Sum { carry: x.cpu.flags.carry, ..Sum::of(x.read(0)?, 1, false, x.size(0)) }.deliver(x)
}

#[inline(always)]
fn dec(x: &mut Step<impl Bus>) -> Outcome {
    Sum { carry: x.cpu.flags.carry, ..Sum::difference(x.read(0)?, 1, false, x.size(0)) }.deliver(x)
}

#[inline(always)]
fn neg(x: &mut Step<impl Bus>) -> Outcome {
    Sum::difference(0, x.read(0)?, false, x.size(0)).deliver(x)
}
