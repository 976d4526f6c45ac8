//! Precisions and exponent ranges, and their IEEE 754 encodings.

use super::number::{Magnitude, Number};

/// A set of representable numbers.
///
/// Any format can be rounded to. Those of up to 64 bits in all also have an encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// Bits in the significand, the leading one included. At most 64.
    pub precision: u32,
    /// Bits in the exponent field.
    pub exponent_bits: u32,
}

impl Format {
    /// IEEE 754 binary32.
    pub const SINGLE: Self = Self { precision: 24, exponent_bits: 8 };
    /// IEEE 754 binary64.
    pub const DOUBLE: Self = Self { precision: 53, exponent_bits: 11 };
    /// The x87's double extended precision, which [`Extended`](super::Extended) encodes.
    pub const EXTENDED: Self = Self { precision: 64, exponent_bits: 15 };

    /// The exponent of the largest finite numbers, which is also the bias.
    #[inline]
    pub(super) const fn max_exponent(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The exponent of the smallest normal numbers.
    #[inline]
    pub(super) const fn min_exponent(self) -> i32 {
        1 - self.max_exponent()
    }

    /// The exponent of the last place of a full significand that leads at `exponent`.
    #[inline]
    pub(super) const fn last_place(self, exponent: i32) -> i32 {
        exponent - self.fraction_bits() as i32
    }

    #[inline]
    pub(super) const fn fraction_bits(self) -> u32 {
        self.precision - 1
    }

    #[inline]
    pub(super) const fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits())
    }

    /// The encoding of +∞.
    #[inline]
    pub(super) const fn infinity(self) -> u64 {
        self.sign_bit() - (1 << self.fraction_bits())
    }

    /// Whether `number` is finite and beyond the largest numbers of this format.
    pub(crate) fn is_huge(self, number: Number) -> bool {
        number.exponent() > Some(self.max_exponent())
    }

    /// Whether `number` is too small to be normal in this format, and not zero.
    #[inline]
    pub(crate) fn is_tiny(self, number: Number) -> bool {
        number.exponent().is_some_and(|exponent| exponent < self.min_exponent())
    }

    /// The number that `bits` encode, or `None` for a NaN.
    #[inline]
    pub fn decode(self, bits: u64) -> Option<Number> {
        let (negative, unsigned) = (bits & self.sign_bit() != 0, bits & (self.sign_bit() - 1));
        if unsigned >= self.infinity() {
            return (unsigned == self.infinity()).then_some(Number::infinity(negative));
        }
        // Denormals share the scale of the smallest normal numbers.
        let binades = (unsigned >> self.fraction_bits()).saturating_sub(1);
        let significand = unsigned - (binades << self.fraction_bits());
        let unit = self.last_place(self.min_exponent() + binades as i32);
        Some(Number::new(negative, significand.into(), unit))
    }

    /// The encoding of `number`, which must have been rounded to fit.
    #[inline]
    pub fn encode(self, number: Number) -> u64 {
        let unsigned = match number.magnitude {
            Magnitude::Zero => 0,
            Magnitude::Infinite => self.infinity(),
            Magnitude::Finite { exponent, significand } => {
                let scale = exponent.max(self.min_exponent());
                let digits = significand >> (127 + self.last_place(scale) - exponent);
                // The leading one of a normal number carries into the exponent field.
                (((scale - self.min_exponent()) as u64) << self.fraction_bits()) + digits as u64
            }
        };
        if number.negative { self.sign_bit() | unsigned } else { unsigned }
    }
}
