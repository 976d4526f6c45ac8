//! Unrounded numbers, and arithmetic on them.

use std::cmp::Ordering;
use std::ops::Neg;

use super::Rounding;

/// Any floating-point value but a NaN, with an unbounded exponent.
///
/// Operands have at most 64 significant bits. A result has up to 128; where the true result needs
/// more, a sticky low bit stands for the rest, so that it still rounds correctly to any format.
/// Operations give `None` where IEEE 754 calls them invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub(super) negative: bool,
    pub(super) magnitude: Magnitude,
}

/// The derived order is the numeric one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Magnitude {
    Zero,
    /// The top bit of `significand` is set, and is worth 2^`exponent`.
    Finite {
        exponent: i32,
        significand: u128,
    },
    Infinite,
}

use Magnitude::{Finite, Infinite, Zero};

impl Number {
    /// ±`digits` × 2^`unit`.
    #[inline]
    pub fn new(negative: bool, digits: u128, unit: i32) -> Self {
        let magnitude = digits.checked_ilog2().map_or(Zero, |top| Finite {
            exponent: unit + top as i32,
            significand: digits << (127 - top),
        });
        Self { negative, magnitude }
    }

    #[inline]
    pub(crate) fn infinity(negative: bool) -> Self {
        Self { negative, magnitude: Infinite }
    }

    /// The number equal to `value`.
    #[inline]
    pub fn from_integer(value: i64) -> Self {
        Self::new(value < 0, value.unsigned_abs().into(), 0)
    }

    /// The integer part, saturated.
    #[inline]
    pub fn to_integer(self) -> i128 {
        let whole = match self.magnitude {
            Zero | Finite { exponent: ..0, .. } => 0,
            Finite { exponent: exponent @ ..127, significand } => {
                (significand >> (127 - exponent)) as i128
            }
            _ => i128::MAX,
        };
        if self.negative { -whole } else { whole }
    }

    /// The sign, which zeros have too.
    #[inline]
    pub fn is_negative(self) -> bool {
        self.negative
    }

    /// Whether this is ±0.
    #[inline]
    pub fn is_zero(self) -> bool {
        self.magnitude == Zero
    }

    /// Whether this is ±∞.
    #[inline]
    pub fn is_infinite(self) -> bool {
        self.magnitude == Infinite
    }

    /// The exponent of the leading one, if there is one.
    #[inline]
    pub(crate) fn exponent(self) -> Option<i32> {
        if let Finite { exponent, .. } = self.magnitude { Some(exponent) } else { None }
    }

    /// This magnitude with the given sign.
    #[inline]
    pub(crate) fn with_sign(self, negative: bool) -> Self {
        Self { negative, ..self }
    }

    /// This times 2^`power`.
    #[inline]
    pub fn scaled(mut self, power: i32) -> Self {
        if let Finite { exponent, .. } = &mut self.magnitude {
            *exponent += power;
        }
        self
    }

    /// The numeric order, in which the two zeros are equal.
    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        let below_zero = |number: Self| number.negative && !number.is_zero();
        match (below_zero(self), below_zero(other)) {
            (false, false) => self.magnitude.cmp(&other.magnitude),
            (true, true) => other.magnitude.cmp(&self.magnitude),
            (first, second) => second.cmp(&first),
        }
    }

    /// The sum. `rounding` only decides the sign of a zero that comes from cancellation.
    ///
    /// An operand may have up to 124 bits here, so `a.times(b)?.plus(c, rounding)` is a fused
    /// multiply-add.
    #[inline]
    pub fn plus(self, other: Self, rounding: Rounding) -> Option<Self> {
        let opposed = self.negative != other.negative;
        if opposed && self.magnitude == other.magnitude {
            return (!self.is_infinite()).then(|| Self::new(rounding == Rounding::Down, 0, 0));
        }
        let (large, small) =
            if self.magnitude < other.magnitude { (other, self) } else { (self, other) };
        let (Finite { exponent, significand }, Finite { exponent: lower, significand: lesser }) =
            (large.magnitude, small.magnitude)
        else {
            return Some(large);
        };
        // One bit of headroom takes the carry.
        let (a, b) = (significand >> 1, shift_right_sticky(lesser, exponent.abs_diff(lower) + 1));
        Some(Self::new(large.negative, if opposed { a - b } else { a + b }, exponent - 126))
    }

    /// The exact product.
    #[inline]
    pub fn times(self, other: Self) -> Option<Self> {
        let negative = self.negative != other.negative;
        match (self.digits(), other.digits()) {
            (Some((a, a_unit)), Some((b, b_unit))) => {
                Some(Self::new(negative, a * b, a_unit + b_unit))
            }
            _ => (!self.is_zero() && !other.is_zero()).then_some(Self::infinity(negative)),
        }
    }

    /// The quotient. Division by zero gives an infinity, and it is for the caller to flag it.
    #[inline]
    pub fn divided_by(self, other: Self) -> Option<Self> {
        let negative = self.negative != other.negative;
        match (self.digits(), other.digits()) {
            (None, None) | (Some((0, _)), Some((0, _))) => None,
            (None, _) | (_, Some((0, _))) => Some(Self::infinity(negative)),
            (_, None) => Some(Self::new(negative, 0, 0)),
            (Some((a, a_unit)), Some((b, b_unit))) => {
                let (quotient, remainder) = ((a << 64) / b, (a << 64) % b);
                // The quotient has 64 bits or more, and the remainder gives a half and a sticky bit.
                let half = 2 * remainder >= b;
                let sticky = remainder != 0 && 2 * remainder != b;
                let digits = quotient << 2 | u128::from(half) << 1 | u128::from(sticky);
                Some(Self::new(negative, digits, a_unit - b_unit - 66))
            }
        }
    }

    /// The exact remainder, and the magnitude of the quotient, which is truncated or else the nearest.
    ///
    /// The exponent of the divisor must be less than 64 below that of the dividend.
    pub(crate) fn remainder(self, divisor: Self, nearest: bool) -> Option<(Self, u64)> {
        let (a, a_unit) = self.digits().filter(|_| !divisor.is_zero())?;
        let Some((b, b_unit)) = divisor.digits().filter(|&(_, unit)| a != 0 && unit <= a_unit + 1)
        else {
            return Some((self, 0));
        };
        let (a, b) = (a << (a_unit + 1 - b_unit), b << 1);
        let (quotient, rest) = (a / b, a % b);
        let overshoots = nearest && 2 * rest + (quotient & 1) > b;
        let rest = if overshoots { b - rest } else { rest };
        let remainder = Self::new(self.negative != overshoots, rest, b_unit - 1);
        Some((remainder, (quotient + u128::from(overshoots)) as u64))
    }

    /// The square root. That of −0 is −0.
    pub fn square_root(self) -> Option<Self> {
        if self.negative && !self.is_zero() {
            return None;
        }
        let Finite { exponent, significand } = self.magnitude else { return Some(self) };
        let square = if exponent % 2 == 0 { significand >> 1 } else { significand };
        let root = square.isqrt();
        let remainder = square - root * root;
        // (root + ½)² = root² + root + ¼, so a root is never exactly halfway.
        let digits = root << 2 | u128::from(remainder > root) << 1 | u128::from(remainder != 0);
        Some(Self::new(false, digits, exponent.div_euclid(2) - 65))
    }

    /// A finite operand's 64 bits, and the exponent of the last of them.
    #[inline]
    fn digits(self) -> Option<(u128, i32)> {
        match self.magnitude {
            Zero => Some((0, 0)),
            Finite { exponent, significand } => {
                debug_assert!(significand as u64 == 0, "an operand must be rounded first");
                Some((significand >> 64, exponent - 63))
            }
            Infinite => None,
        }
    }
}

impl Neg for Number {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { negative: !self.negative, ..self }
    }
}

/// Shifts a value that is not zero, and sets the low bit if any ones fell off.
#[inline]
pub(super) fn shift_right_sticky(value: u128, count: u32) -> u128 {
    value.checked_shr(count).unwrap_or(0) | u128::from(value.trailing_zeros() < count)
}
