//! A cycle number that remembers why it is no earlier.

use std::ops::{Add, Sub};

use enum_map::Enum;

use crate::Cause;

/// The cycle is in the high bits and the cause in the low ones, so `max` picks the binding
/// constraint and its cause at once, with a fixed order for ties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(u64);

/// No stamp has the last cause, the system's.
const CYCLE: u64 = (Cause::System as u64).next_power_of_two();

impl Stamp {
    #[inline]
    pub const fn new(cycle: u64, cause: Cause) -> Self {
        Self(cycle * CYCLE + cause as u64)
    }

    #[inline]
    pub const fn cycle(self) -> u64 {
        self.0 / CYCLE
    }

    #[inline]
    pub fn cause(self) -> Cause {
        Cause::from_usize((self.0 % CYCLE) as usize)
    }

    /// The same cycle with another cause.
    #[inline]
    pub const fn because(self, cause: Cause) -> Self {
        Self::new(self.cycle(), cause)
    }

    /// This, unless `cycle` is later.
    #[inline]
    pub const fn or_later(self, cycle: u64, cause: Cause) -> Self {
        if cycle > self.cycle() { Self::new(cycle, cause) } else { self }
    }

    #[inline]
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

impl Add<u64> for Stamp {
    type Output = Self;

    #[inline]
    fn add(self, cycles: u64) -> Self {
        Self(self.0 + cycles * CYCLE)
    }
}

impl Sub<u64> for Stamp {
    type Output = Self;

    /// Stops at the start of time.
    #[inline]
    fn sub(self, cycles: u64) -> Self {
        Self(self.0.saturating_sub(cycles.saturating_mul(CYCLE)))
    }
}
