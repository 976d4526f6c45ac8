//! MMX, and SSE through SSSE3.

use iced_x86::Mnemonic;

use crate::bus::Bus;
use crate::x86::step::Handler;

pub(super) const fn handler<B: Bus>(_mnemonic: Mnemonic) -> Option<Handler<B>> {
    None
}
