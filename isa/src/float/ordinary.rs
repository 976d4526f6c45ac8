//! The short way with 80-bit numbers that are zero or normal, rounding to nearest.
//!
//! An operation gives `None` for anything rare, and the caller then uses [`Number`](super::Number).

use std::cmp::Ordering;

use super::extended::{BIAS, LEADING, SPECIAL};
use super::{Extended, Format};

/// A number that is zero or normal.
#[derive(Clone, Copy)]
pub struct Ordinary(Extended);

/// A result that raises no exception but inexact.
#[derive(Clone, Copy)]
pub struct Fitted<T> {
    pub value: T,
    pub inexact: bool,
    /// It is larger in magnitude than the exact one.
    pub rounded_up: bool,
}

impl<T> Fitted<T> {
    #[inline(always)]
    fn exact(value: T) -> Self {
        Self { value, inexact: false, rounded_up: false }
    }

    #[inline(always)]
    fn with<U>(self, value: U) -> Fitted<U> {
        Fitted { value, inexact: self.inexact, rounded_up: self.rounded_up }
    }
}

/// The integer nearest to `whole` + `fraction` ÷ 2^64, modulo 2^64.
#[inline(always)]
fn nearest(whole: u64, fraction: u64) -> Fitted<u64> {
    let rounded_up = fraction | whole & 1 > LEADING;
    Fitted { value: whole.wrapping_add(rounded_up.into()), inexact: fraction != 0, rounded_up }
}

/// Rounds `digits`, whose top bit is set and has the given exponent.
#[inline(always)]
fn round(negative: bool, biased_exponent: i32, digits: u128) -> Option<Fitted<Extended>> {
    let rounded = nearest((digits >> 64) as u64, digits as u64);
    (rounded.value != 0 && (1..SPECIAL).contains(&biased_exponent))
        .then(|| rounded.with(Extended::new(negative, biased_exponent, rounded.value)))
}

#[inline(always)]
fn zero(negative: bool) -> Option<Fitted<Extended>> {
    Some(Fitted::exact(Extended::new(negative, 0, 0)))
}

impl Ordinary {
    #[inline(always)]
    pub fn new(value: Extended) -> Option<Self> {
        let (exponent, significand) = (value.biased_exponent(), value.significand);
        let is_ordinary = if significand >= LEADING {
            // One more than the exponent leaves only its low bit if it was the least or the greatest.
            value.sign_exponent.wrapping_add(1) & 0x7ffe != 0
        } else {
            exponent as u64 | significand == 0
        };
        is_ordinary.then_some(Self(value))
    }

    /// The number that `bits` encode in a narrower format, if it is zero or normal there.
    #[inline(always)]
    pub fn widen(format: Format, bits: u64) -> Option<Self> {
        let (negative, unsigned) = (bits & format.sign_bit() != 0, bits & (format.sign_bit() - 1));
        let exponent = (unsigned >> format.fraction_bits()) as i32 - format.max_exponent();
        if (format.min_exponent()..=format.max_exponent()).contains(&exponent) {
            let significand = LEADING | bits << (64 - format.precision);
            Some(Self(Extended::new(negative, exponent + BIAS, significand)))
        } else {
            (unsigned == 0).then_some(Self(Extended::new(negative, 0, 0)))
        }
    }

    #[inline(always)]
    pub fn bits(self) -> Extended {
        self.0
    }

    #[inline(always)]
    fn parts(self) -> (bool, i32, u64) {
        (self.0.is_negative(), self.0.biased_exponent(), self.0.significand)
    }

    /// An integer that orders magnitudes.
    #[inline(always)]
    fn magnitude(self) -> i128 {
        i128::from(self.0.biased_exponent()) << 64 | i128::from(self.0.significand)
    }

    #[inline(always)]
    pub fn compare(self, other: Self) -> Ordering {
        let signed = |x: Self| if x.0.is_negative() { -x.magnitude() } else { x.magnitude() };
        signed(self).cmp(&signed(other))
    }

    #[inline(always)]
    pub fn minus(self, other: Self) -> Option<Fitted<Extended>> {
        self.plus(Self(other.0.with_sign(!other.0.is_negative())))
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Option<Fitted<Extended>> {
        let (large, small) =
            if self.magnitude() < other.magnitude() { (other, self) } else { (self, other) };
        let ((negative, exponent, a), (small_negative, lower, b)) = (large.parts(), small.parts());
        // With one bit of headroom for the carry, no bit is lost within this distance.
        let distance = exponent - lower;
        if distance > 63 {
            return (b == 0).then_some(Fitted::exact(large.0));
        }
        let (a, b) = (u128::from(a) << 63, u128::from(b) << ((63 - distance) & 63));
        let sum = if negative == small_negative { a + b } else { a - b };
        if sum == 0 {
            return zero(negative && small_negative);
        }
        round(negative, exponent + 1 - sum.leading_zeros() as i32, sum << sum.leading_zeros())
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Option<Fitted<Extended>> {
        let ((a_negative, a_exponent, a), (b_negative, b_exponent, b)) =
            (self.parts(), other.parts());
        let (negative, product) = (a_negative != b_negative, u128::from(a) * u128::from(b));
        if product == 0 {
            return zero(negative);
        }
        let carried = product >> 127 != 0;
        let digits = if carried { product } else { product << 1 };
        round(negative, a_exponent + b_exponent - BIAS + i32::from(carried), digits)
    }

    #[inline(always)]
    pub fn divided_by(self, other: Self) -> Option<Fitted<Extended>> {
        let ((a_negative, a_exponent, a), (b_negative, b_exponent, b)) =
            (self.parts(), other.parts());
        let (negative, borrows) = (a_negative != b_negative, a < b);
        let dividend = u128::from(a) << (63 + u32::from(borrows));
        let quotient = dividend.checked_div(b.into())?;
        if a == 0 {
            return zero(negative);
        }
        // A quotient is never exactly halfway.
        let rest = (dividend - quotient * u128::from(b)) as u64;
        let digits = quotient << 64 | u128::from(rest > b - rest) << 63 | u128::from(rest != 0);
        round(negative, a_exponent - b_exponent + BIAS - i32::from(borrows), digits)
    }

    /// Its encoding in a narrower format.
    #[inline(always)]
    pub fn narrow(self, format: Format) -> Option<Fitted<u64>> {
        let (negative, biased_exponent, significand) = self.parts();
        let (sign, exponent) = (format.sign_bit() * u64::from(negative), biased_exponent - BIAS);
        if !(format.min_exponent()..format.max_exponent()).contains(&exponent) {
            return (significand == 0).then_some(Fitted::exact(sign));
        }
        // The leading one carries into the exponent field.
        let binades = ((exponent - format.min_exponent()) as u64) << format.fraction_bits();
        let truncated = sign + binades + (significand >> (64 - format.precision));
        Some(nearest(truncated, significand << format.precision))
    }

    /// Its integer part, if that has a magnitude of fewer than `bits` bits.
    #[inline(always)]
    pub fn truncate(self, bits: u32) -> Option<Fitted<i64>> {
        let (negative, biased_exponent, significand) = self.parts();
        let (whole, fraction) = match biased_exponent - BIAS + 1 {
            ..=0 => (0, significand),
            length if length < bits as i32 => (significand >> (64 - length), significand << length),
            _ => return None,
        };
        let value = if negative { -(whole as i64) } else { whole as i64 };
        Some(Fitted { value, inexact: fraction != 0, rounded_up: false })
    }
}
