//! The handlers, in families. Each family finds its own by mnemonic; a handler learns the sizes and
//! places of its operands from its [`Step`](super::step::Step).

mod simd;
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
    first_of!(simd, x87);
    None
}

pub(super) fn handler<B: Bus>(instruction: &Instruction) -> Handler<B> {
    if !instruction.is_legal() {
        return |_| Err(Trap::Illegal);
    }
    by_mnemonic(instruction.decoded().mnemonic()).unwrap_or(|_| Err(Trap::Unsupported))
}
