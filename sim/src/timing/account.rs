//! Turns completion times into cycles charged, so that they sum to the clock exactly.

use super::Stamp;
use crate::cache::Payer;
use crate::counts::Sink;

/// The last cycle that has been charged to something.
#[derive(Clone, Copy, Default)]
pub struct Account(u64);

impl Account {
    #[inline(always)]
    pub fn clock(self) -> u64 {
        self.0
    }

    /// Charges the cycles up to `until` that nothing older has been charged for.
    #[inline(always)]
    pub fn charge(&mut self, until: Stamp, payer: &mut Payer<impl Sink>) {
        let cycles = until.cycle().saturating_sub(self.0);
        self.0 += cycles;
        payer.sink.charge(payer.site, until.cause(), cycles);
    }

    /// Lets cycles pass that belong to no instruction.
    pub fn skip(&mut self, cycles: u64) {
        self.0 += cycles;
    }
}
