//! C's types, as arguments and as results.

use super::reals::Special;
use super::{Libc, Stop};
use crate::os::convention::Kind;

pub type Outcome<T = u64> = Result<T, Stop>;

/// Where a member lies in a structure. Adding it to a wild pointer wraps, as in the guest.
#[derive(Clone, Copy)]
pub struct Offset(pub u64);

impl std::ops::Add<Offset> for u64 {
    type Output = Self;

    fn add(self, offset: Offset) -> Self {
        self.wrapping_add(offset.0)
    }
}

/// A `long long` or an `off_t`. A plain `i64` is a `long`.
#[derive(Clone, Copy)]
pub struct Wide(pub i64);

/// What a routine returns.
#[derive(Clone, Copy)]
pub enum Reply {
    Nothing,
    /// Sign-extended, if its type is signed.
    Word(u64),
    Wide(u64),
    Double(f64),
    Special(Special),
}

/// A type that a routine can take.
pub trait Parameter {
    fn read(c: &Libc) -> Self;
}

macro_rules! words {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Reply {
            fn from(value: $kind) -> Self {
                Self::Word(value as u64)
            }
        }
    )*};
}

words!(u64, i64, usize, u32, i32, u8, bool);

impl From<()> for Reply {
    fn from((): ()) -> Self {
        Self::Nothing
    }
}

impl From<Wide> for Reply {
    fn from(value: Wide) -> Self {
        Self::Wide(value.0 as u64)
    }
}

impl From<f64> for Reply {
    fn from(value: f64) -> Self {
        Self::Double(value)
    }
}

impl Parameter for u64 {
    fn read(c: &Libc) -> Self {
        c.next_argument(Kind::Word)
    }
}

impl Parameter for i64 {
    fn read(c: &Libc) -> Self {
        c.long(u64::read(c))
    }
}

impl Parameter for u32 {
    fn read(c: &Libc) -> Self {
        u64::read(c) as Self
    }
}

impl Parameter for i32 {
    fn read(c: &Libc) -> Self {
        u64::read(c) as Self
    }
}

impl Parameter for Wide {
    fn read(c: &Libc) -> Self {
        Self(c.next_argument(Kind::Wide) as i64)
    }
}

impl Parameter for f64 {
    fn read(c: &Libc) -> Self {
        Self::from_bits(c.next_argument(Kind::Double))
    }
}
