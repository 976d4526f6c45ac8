//! Adjustments for binary-coded decimal, which 64-bit mode lacks.

use iced_x86::Mnemonic;

use crate::bus::Bus;
use crate::x86::Trap;
use crate::x86::register::AX;
use crate::x86::step::{Handler, Outcome, Step};

pub(super) const fn handler<B: Bus>(mnemonic: Mnemonic) -> Option<Handler<B>> {
    Some(match mnemonic {
        Mnemonic::Daa => |x| adjust_packed(x, u8::overflowing_add),
        Mnemonic::Das => |x| adjust_packed(x, u8::overflowing_sub),
        Mnemonic::Aaa => |x| adjust_unpacked(x, u64::wrapping_add),
        Mnemonic::Aas => |x| adjust_unpacked(x, u64::wrapping_sub),
        Mnemonic::Aam => aam,
        Mnemonic::Aad => aad,
        _ => return None,
    })
}

/// Whether the low digit of AL has overflowed. That becomes the adjust flag.
fn low_digit_is_over(x: &mut Step<impl Bus>) -> bool {
    let is_over = x.cpu.gpr[AX] & 0xf > 9 || x.cpu.flags.adjust();
    x.cpu.flags.set_adjust(u64::from(is_over) << 4);
    is_over
}

fn adjust_packed(x: &mut Step<impl Bus>, correct: fn(u8, u8) -> (u8, bool)) -> Outcome {
    let old = x.cpu.gpr[AX] as u8;
    let high_is_over = old > 0x99 || x.cpu.flags.carry;
    let (low_corrected, carry) = correct(old, if low_digit_is_over(x) { 6 } else { 0 });
    let (new, _) = correct(low_corrected, if high_is_over { 0x60 } else { 0 });
    x.set(AX, 1, new.into());
    x.cpu.flags.set_result(new.into(), 8);
    x.cpu.flags.carry = carry || high_is_over;
    Ok(())
}

fn adjust_unpacked(x: &mut Step<impl Bus>, correct: fn(u64, u64) -> u64) -> Outcome {
    x.cpu.flags.carry = low_digit_is_over(x);
    x.set(AX, 2, correct(x.cpu.gpr[AX], if x.cpu.flags.carry { 0x106 } else { 0 }) & 0xff0f);
    Ok(())
}

fn aam(x: &mut Step<impl Bus>) -> Outcome {
    let (value, base) = (x.get(AX, 1), x.immediate());
    let high = value.checked_div(base).ok_or(Trap::Divide)?;
    x.set(AX, 2, (high << 8) | (value % base));
    x.cpu.flags.set_result(value % base, 8);
    Ok(())
}

fn aad(x: &mut Step<impl Bus>) -> Outcome {
    let value = ((x.get(AX, 2) >> 8) * x.immediate() + x.get(AX, 1)) & 0xff;
    x.set(AX, 2, value);
    x.cpu.flags.set_result(value, 8);
    Ok(())
}
