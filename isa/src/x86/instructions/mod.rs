//! The handlers, in families. Each family finds its own by mnemonic; a handler learns the sizes and
//! places of its operands from its [`Step`](super::step::Step).

mod arithmetic;
mod branch;
mod cache;
mod condition;
mod decimal;
mod logical;
mod moves;
mod multiply;
mod shift;
mod simd;
mod stack;
mod string;
mod system;
mod x87;

use iced_x86::Mnemonic;

use super::step::Handler;
use super::{Instruction, Trap};
use crate::bus::Bus;

pub(super) const fn by_mnemonic<B: Bus>(mnemonic: Mnemonic) -> Option<Handler<B>> {
    macro_rules! first_of {
        ($($family:ident),*) => {$(
            if let Some(handler) = $family::handler(mnemonic) {
                return Some(handler);
            }
        )*};
    }
    first_of!(moves, arithmetic, logical, condition, branch, stack, shift, multiply);
    first_of!(simd, x87, decimal, cache, system);
    None
}

pub(super) fn handler<B: Bus>(instruction: &Instruction) -> Handler<B> {
    let decoded = instruction.decoded();
    let is_far = decoded.is_jmp_far()
        || decoded.is_jmp_far_indirect()
        || decoded.is_call_far()
        || decoded.is_call_far_indirect();
    match by_mnemonic(decoded.mnemonic()) {
        _ if !instruction.is_legal() => |_| Err(Trap::Illegal),
        _ if decoded.is_privileged() => |_| Err(Trap::Privileged),
        _ if decoded.is_string_instruction() => string::handler(decoded),
        _ if instruction.is_nop() => system::nop,
        Some(handler) if !is_far => handler,
        // What is left works on descriptor tables, which are the kernel's and are not simulated.
        _ => |_| Err(Trap::Unsupported),
    }
}
