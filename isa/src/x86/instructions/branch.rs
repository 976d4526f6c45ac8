//! Near jumps, calls and returns.

use iced_x86::Mnemonic;

use crate::bus::Bus;
use crate::x86::operands::Place;
use crate::x86::register::{CX, SP};
use crate::x86::step::{Handler, Outcome, Step};

pub(super) const fn handler<B: Bus>(mnemonic: Mnemonic) -> Option<Handler<B>> {
    Some(match mnemonic {
        Mnemonic::Jmp => jmp,
        Mnemonic::Call => call,
        Mnemonic::Ret => ret,
        Mnemonic::Jcxz | Mnemonic::Jecxz | Mnemonic::Jrcxz => {
            |x| jump_when(x.get(CX, x.operands.address.size()) == 0, x)
        }
        Mnemonic::Loop => |x| jump_when(count_down(x), x),
        Mnemonic::Loope => |x| jump_when(count_down(x) && x.cpu.flags.zero, x),
        Mnemonic::Loopne => |x| jump_when(count_down(x) && !x.cpu.flags.zero, x),
        _ => return None,
    })
}

#[inline(always)]
pub(super) fn jump_when(condition: bool, x: &mut Step<impl Bus>) -> Outcome {
    if condition {
        x.cpu.pc = x.immediate();
    }
    Ok(())
}

/// Takes one from as much of rCX as the address size covers, and says whether any is left.
fn count_down(x: &mut Step<impl Bus>) -> bool {
    let size = x.operands.address.size();
    x.set(CX, size, x.cpu.gpr[CX].wrapping_sub(1));
    x.get(CX, size) != 0
}

#[inline(always)]
fn jmp(x: &mut Step<impl Bus>) -> Outcome {
    x.cpu.pc = x.read(0)?;
    Ok(())
}

#[inline(always)]
fn call(x: &mut Step<impl Bus>) -> Outcome {
    let target = x.read(0)?;
    x.push(x.cpu.pc)?;
    x.cpu.pc = target;
    Ok(())
}

#[inline(always)]
fn ret(x: &mut Step<impl Bus>) -> Outcome {
    x.cpu.pc = x.pop()?;
    if x.place(0) == Place::Immediate {
        x.cpu.gpr[SP] = x.stack_plus(x.immediate() as i64);
    }
    Ok(())
}
