//! The 80-bit encoding, whose leading bit is explicit (Intel's manual, volume 1, 4.2.2 and 8.2.2).

use super::number::Magnitude;
use super::{Format, Number};

/// The 80 bits of a double extended-precision number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extended {
    /// With its leading bit. It is also an MMX register.
    pub significand: u64,
    /// The sign, above 15 bits of biased exponent.
    pub sign_exponent: u16,
}

/// What 80 bits can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// An unnormal, a pseudo-infinity or a pseudo-NaN: the leading bit is wrongly clear.
    Unsupported,
    Nan,
    Normal,
    Infinite,
    Zero,
    /// Also a pseudo-denormal, whose leading bit is wrongly set.
    Denormal,
}

pub(super) const BIAS: i32 = Format::EXTENDED.max_exponent();
/// The exponent field of infinities and NaNs.
pub(super) const SPECIAL: i32 = 0x7fff;
pub(super) const LEADING: u64 = 1 << 63;
const QUIET: u64 = 1 << 62;

impl Extended {
    /// The NaN that an invalid operation gives.
    pub(crate) const INDEFINITE: Self = Self::new(true, SPECIAL, LEADING | QUIET);
    pub(crate) const ONE: Self = Self::new(false, BIAS, LEADING);

    #[inline(always)]
    pub(super) const fn new(negative: bool, biased_exponent: i32, significand: u64) -> Self {
        Self { significand, sign_exponent: (negative as u16) << 15 | biased_exponent as u16 }
    }

    /// From its bytes in memory.
    #[inline(always)]
    pub fn from_bytes([significand @ .., low, high]: [u8; 10]) -> Self {
        let sign_exponent = u16::from_le_bytes([low, high]);
        Self { significand: u64::from_le_bytes(significand), sign_exponent }
    }

    /// Its bytes in memory.
    #[inline(always)]
    pub fn to_bytes(self) -> [u8; 10] {
        let mut bytes = [0; 10];
        bytes[..8].copy_from_slice(&self.significand.to_le_bytes());
        bytes[8..].copy_from_slice(&self.sign_exponent.to_le_bytes());
        bytes
    }

    #[inline(always)]
    pub(crate) fn from_integer(value: i64) -> Self {
        let magnitude = value.unsigned_abs();
        magnitude.checked_ilog2().map_or(Self::default(), |top| {
            Self::new(value < 0, BIAS + top as i32, magnitude << (63 - top))
        })
    }

    #[inline(always)]
    pub(crate) fn is_negative(self) -> bool {
        self.sign_exponent >> 15 != 0
    }

    #[inline(always)]
    pub(crate) fn with_sign(self, negative: bool) -> Self {
        Self::new(negative, self.biased_exponent(), self.significand)
    }

    #[inline(always)]
    pub(super) fn biased_exponent(self) -> i32 {
        i32::from(self.sign_exponent) & SPECIAL
    }

    #[inline]
    pub(crate) fn class(self) -> Class {
        match (self.biased_exponent(), self.significand) {
            (0, 0) => Class::Zero,
            (0, _) => Class::Denormal,
            (_, ..LEADING) => Class::Unsupported,
            (SPECIAL, LEADING) => Class::Infinite,
            (SPECIAL, _) => Class::Nan,
            _ => Class::Normal,
        }
    }

    pub(crate) fn is_signalling(self) -> bool {
        self.class() == Class::Nan && self.significand & QUIET == 0
    }

    /// The quiet form of a NaN.
    pub(crate) fn quieted(self) -> Self {
        Self { significand: self.significand | QUIET, ..self }
    }

    /// The number, or `None` for a NaN or an unsupported encoding.
    #[inline]
    pub(crate) fn decode(self) -> Option<Number> {
        let unit = Format::EXTENDED.last_place(self.biased_exponent().max(1) - BIAS);
        match self.class() {
            Class::Unsupported | Class::Nan => None,
            Class::Infinite => Some(Number::infinity(self.is_negative())),
            _ => Some(Number::new(self.is_negative(), self.significand.into(), unit)),
        }
    }

    /// The encoding of `number`, which must have been rounded to fit.
    #[inline]
    pub(crate) fn encode(number: Number) -> Self {
        let (biased_exponent, significand) = match number.magnitude {
            Magnitude::Zero => (0, 0),
            Magnitude::Infinite => (SPECIAL, LEADING),
            Magnitude::Finite { exponent, significand } => match exponent + BIAS {
                biased @ 1.. => (biased, (significand >> 64) as u64),
                biased => (0, (significand >> (65 - biased)) as u64),
            },
        };
        Self::new(number.negative, biased_exponent, significand)
    }

    /// The same value as `bits` have in a narrower format. A signalling NaN stays one.
    pub(crate) fn widen(format: Format, bits: u64) -> Self {
        let payload = LEADING | bits << (64 - format.precision);
        let nan = Self::new(bits & format.sign_bit() != 0, SPECIAL, payload);
        format.decode(bits).map_or(nan, Self::encode)
    }

    /// A quiet NaN in a narrower format, with as much of its payload as fits.
    pub(crate) fn narrow_nan(self, format: Format) -> u64 {
        let sign = format.sign_bit() * u64::from(self.is_negative());
        sign | format.infinity() | self.significand >> (64 - format.precision)
    }
}
