//! The two floating-point formats of SSE, as elements of a vector.

use std::ops::{Add, Div, Mul, Sub};

use super::lanes::{Integer, Lane};
use crate::float::Format;

/// `f32` or `f64`.
pub trait Real:
    Lane
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const FORMAT: Format;
    /// The bit that makes a NaN quiet.
    const QUIET: u64 = 1 << (Self::FORMAT.precision - 2);
    const SIGN: u64 = 1 << (8 * size_of::<Self>() - 1);

    /// The integer of the same size.
    type Mask: Lane + Integer;

    fn bits(self) -> u64;
    fn with_bits(bits: u64) -> Self;
    fn nearest(value: f64) -> Self;
    fn nearest_to_integer(value: i64) -> Self;
    fn sqrt(self) -> Self;
    fn is_nan(self) -> bool;
    fn is_finite(self) -> bool;
    fn is_denormal(self) -> bool;

    /// Whether this is zero, or of a size at which no sum, product or quotient of two such numbers
    /// overflows or underflows.
    fn is_moderate(self) -> bool;

    #[inline(always)]
    fn is_signalling(self) -> bool {
        self.is_nan() && self.bits() & Self::QUIET == 0
    }

    #[inline(always)]
    fn quieted(self) -> Self {
        Self::with_bits(self.bits() | Self::QUIET)
    }

    /// The zero of the same sign.
    #[inline(always)]
    fn flushed(self) -> Self {
        Self::with_bits(self.bits() & Self::SIGN)
    }

    /// The NaN that an invalid operation gives: negative and quiet, with no payload.
    #[inline(always)]
    fn indefinite() -> Self {
        Self::with_bits(!(Self::QUIET - 1))
    }
}

macro_rules! real {
    ($type:ident, $format:ident, $mask:ty, $moderate:expr) => {
        impl Real for $type {
            const FORMAT: Format = Format::$format;
            type Mask = $mask;

            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn nearest_to_integer(value: i64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                self.sqrt()
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                self.is_nan()
            }

            #[inline(always)]
            fn is_finite(self) -> bool {
                self.abs() <= Self::MAX
            }

            #[inline(always)]
            fn is_denormal(self) -> bool {
                self.is_subnormal()
            }

            #[inline(always)]
            fn is_moderate(self) -> bool {
                let unsigned = |value: Self| value.to_bits() << 1;
                let (least, greatest) = (unsigned(1.0 / $moderate), unsigned($moderate));
                (unsigned(self) == 0) | (unsigned(self).wrapping_sub(least) < greatest - least)
            }
        }
    };
}

real!(f32, SINGLE, i32, 1e18);
real!(f64, DOUBLE, i64, 1e153);
