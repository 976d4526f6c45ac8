//! A cycle number that remembers why it is no earlier.

use std::hint::select_unpredictable;
use std::ops::{Add, Sub};

use enum_map::Enum;

use crate::Cause;

/// The cycle is in the high bits and the cause in the low byte, so `max` picks the binding
/// constraint and its cause at once, with a fixed order for ties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp(u64);

const CYCLE: u64 = 256;

impl Stamp {
    #[inline(always)]
    pub const fn new(cycle: u64, cause: Cause) -> Self {
        Self(cycle * CYCLE + cause as u64)
    }

    #[inline(always)]
    pub const fn cycle(self) -> u64 {
        self.0 / CYCLE
    }

    #[inline(always)]
    pub fn cause(self) -> Cause {
        Cause::from_usize(usize::from(self.0 as u8).min(Cause::LENGTH - 1))
    }

    /// The later of the two. Which that is follows no pattern that the host could predict.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        select_unpredictable(self.0 > other.0, self, other)
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        select_unpredictable(self.0 < other.0, self, other)
    }

    /// The same cycle with another cause.
    #[inline(always)]
    pub const fn because(self, cause: Cause) -> Self {
        Self(self.0 & !(CYCLE - 1) | cause as u64)
    }
}

impl Add<u64> for Stamp {
    type Output = Self;

    #[inline(always)]
    fn add(self, cycles: u64) -> Self {
        Self(self.0 + cycles * CYCLE)
    }
}

impl Sub<u64> for Stamp {
    type Output = Self;

    /// Stops at the start of time.
    #[inline(always)]
    fn sub(self, cycles: u64) -> Self {
        Self(self.0.saturating_sub(cycles * CYCLE))
    }
}
