//! Instructions that test the flags, or set them directly.

use iced_x86::Mnemonic;

use super::branch::jump_when;
use crate::bus::Bus;
use crate::x86::Flags;
use crate::x86::register::AX;
use crate::x86::step::{Handler, Outcome, Step};

pub(super) const fn handler<B: Bus>(mnemonic: Mnemonic) -> Option<Handler<B>> {
    macro_rules! conditional {
        ($($condition:literal $jump:ident $set:ident $move:ident,)*) => {
            match mnemonic {
                $(Mnemonic::$jump => return Some(jcc::<$condition>),
                Mnemonic::$set => return Some(setcc::<$condition>),
                Mnemonic::$move => return Some(cmovcc::<$condition>),)*
                _ => {}
            }
        };
    }
    conditional! {
        0 Jo Seto Cmovo, 1 Jno Setno Cmovno, 2 Jb Setb Cmovb, 3 Jae Setae Cmovae,
        4 Je Sete Cmove, 5 Jne Setne Cmovne, 6 Jbe Setbe Cmovbe, 7 Ja Seta Cmova,
        8 Js Sets Cmovs, 9 Jns Setns Cmovns, 10 Jp Setp Cmovp, 11 Jnp Setnp Cmovnp,
        12 Jl Setl Cmovl, 13 Jge Setge Cmovge, 14 Jle Setle Cmovle, 15 Jg Setg Cmovg,
    }
    Some(match mnemonic {
        Mnemonic::Clc => |x| change(x, |flags| flags.carry = false),
        Mnemonic::Stc => |x| change(x, |flags| flags.carry = true),
        Mnemonic::Cmc => |x| change(x, |flags| flags.carry = !flags.carry),
        Mnemonic::Cld => |x| change(x, |flags| flags.direction = false),
        Mnemonic::Std => |x| change(x, |flags| flags.direction = true),
        Mnemonic::Lahf => lahf,
        Mnemonic::Sahf => sahf,
        Mnemonic::Salc => salc,
        _ => return None,
    })
}

#[inline(always)]
fn jcc<const CONDITION: u8>(x: &mut Step<impl Bus>) -> Outcome {
    jump_when(x.cpu.flags.holds(CONDITION), x)
}

#[inline(always)]
fn setcc<const CONDITION: u8>(x: &mut Step<impl Bus>) -> Outcome {
    x.write(0, x.cpu.flags.holds(CONDITION).into())
}

/// The source is read, and the destination written, whether or not the condition holds.
#[inline(always)]
fn cmovcc<const CONDITION: u8>(x: &mut Step<impl Bus>) -> Outcome {
    let (old, new) = (x.read(0)?, x.read(1)?);
    x.write(0, if x.cpu.flags.holds(CONDITION) { new } else { old })
}

fn change(x: &mut Step<impl Bus>, change: impl Fn(&mut Flags)) -> Outcome {
    change(&mut x.cpu.flags);
    Ok(())
}

fn lahf(x: &mut Step<impl Bus>) -> Outcome {
    x.set_high_byte(AX, x.cpu.flags.bits().into());
    Ok(())
}

fn sahf(x: &mut Step<impl Bus>) -> Outcome {
    x.cpu.flags = Flags::from_bits(x.cpu.flags.bits() & !0xff | x.get(AX, 2) as u32 >> 8);
    Ok(())
}

/// Undocumented, but on every processor.
fn salc(x: &mut Step<impl Bus>) -> Outcome {
    x.set(AX, 1, u64::from(x.cpu.flags.carry).wrapping_neg());
    Ok(())
}
