//! Prefetches, flushes and fences.

use iced_x86::Mnemonic;

use super::system::nop;
use crate::bus::{Bus, Hint, Maintenance};
use crate::x86::step::{Handler, Outcome, Step};

pub(super) const fn handler<B: Bus>(mnemonic: Mnemonic) -> Option<Handler<B>> {
    Some(match mnemonic {
        Mnemonic::Prefetcht0 => |x| prefetch(x, Hint::Touch),
        Mnemonic::Prefetcht1 | Mnemonic::Prefetcht2 => |x| prefetch(x, Hint::TouchOuter),
        Mnemonic::Prefetchnta => |x| prefetch(x, Hint::TouchTransient),
        Mnemonic::Clflush => |x| Ok(x.bus.maintain(x.address(), Maintenance::Flush)?),
        // Accesses are made in order, so these cost only time.
        Mnemonic::Lfence | Mnemonic::Sfence | Mnemonic::Mfence => nop,
        _ => return None,
    })
}

fn prefetch(x: &mut Step<impl Bus>, hint: Hint) -> Outcome {
    x.bus.hint(x.address(), hint);
    Ok(())
}
