//! Rounding to a format or to an integer, and the exceptions that it raises (IEEE 754-1985, 4 and 7).

use super::Format;
use super::number::{Magnitude, Number, shift_right_sticky};

/// Which neighbour stands for a number that falls between two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// The nearer, or the even one in a tie.
    Nearest,
    /// The one nearer to zero.
    TowardZero,
    /// The one toward +∞.
    Up,
    /// The one toward −∞.
    Down,
}

impl Rounding {
    /// Whether this is the directed mode that makes numbers of this sign larger in magnitude.
    #[inline]
    fn is_outward(self, negative: bool) -> bool {
        self == if negative { Self::Down } else { Self::Up }
    }
}

/// When a result is judged too small to be normal. IEEE 754 leaves the choice to the architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tininess {
    /// By its exact value, as on PowerPC.
    BeforeRounding,
    /// By its value once rounded to full precision, as on x86.
    AfterRounding,
}

/// A rounded number, and what rounding did to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rounded {
    /// The result.
    pub value: Number,
    /// It differs from the exact one.
    pub inexact: bool,
    /// It is larger in magnitude than the exact one.
    pub rounded_up: bool,
    /// It was too large for the format.
    pub overflow: bool,
    /// It was tiny, and either inexact or wrapped.
    pub underflow: bool,
}

impl Rounded {
    #[inline]
    fn exact(value: Number) -> Self {
        Self { value, inexact: false, rounded_up: false, overflow: false, underflow: false }
    }
}

impl Number {
    /// Rounds to a whole number.
    #[inline]
    pub fn round_to_integral(self, rounding: Rounding) -> Rounded {
        self.round_to_unit(0, rounding)
    }

    /// Rounds to a multiple of 2^`unit`.
    #[inline]
    fn round_to_unit(self, unit: i32, rounding: Rounding) -> Rounded {
        let (exponent, significand) = match self.magnitude {
            Magnitude::Finite { exponent, significand } if exponent - unit < 125 => {
                (exponent, significand)
            }
            _ => return Rounded::exact(self),
        };
        let quarters = shift_right_sticky(significand, (125 + unit - exponent) as u32);
        let (whole, rest) = (quarters >> 2, quarters & 3);
        let rounded_up = match rounding {
            Rounding::Nearest => rest + (whole & 1) > 2,
            directed => rest != 0 && directed.is_outward(self.negative),
        };
        let value = Self::new(self.negative, whole + u128::from(rounded_up), unit);
        Rounded { inexact: rest != 0, rounded_up, ..Rounded::exact(value) }
    }
}

/// A format, and the rules for fitting results into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The precision and the exponent range.
    pub format: Format,
    /// The rounding mode.
    pub rounding: Rounding,
    /// When underflow is detected.
    pub tininess: Tininess,
    /// Whether overflow is enabled: the result then keeps its digits, and three quarters of the
    /// exponent range (192 for singles, 1536 for doubles) is taken from its exponent.
    pub wrap_overflow: bool,
    /// Whether underflow is enabled, which adds that much instead of denormalising.
    pub wrap_underflow: bool,
}

impl Target {
    /// Rounding with no exception enabled, and tininess judged before it.
    #[inline]
    pub const fn new(format: Format, rounding: Rounding) -> Self {
        let tininess = Tininess::BeforeRounding;
        Self { format, rounding, tininess, wrap_overflow: false, wrap_underflow: false }
    }

    /// Rounds `number`. A wrapped result can still lie outside the format, if the operands did.
    #[inline]
    pub fn round(&self, number: Number) -> Rounded {
        let Self { format, rounding, .. } = *self;
        let Some(exponent) = number.exponent() else { return Rounded::exact(number) };
        let unbounded = number.round_to_unit(format.last_place(exponent), rounding);
        let overflow = unbounded.value.exponent() > Some(format.max_exponent());
        let tiny = format.is_tiny(match self.tininess {
            Tininess::BeforeRounding => number,
            Tininess::AfterRounding => unbounded.value,
        });
        let wrap = 3 << (format.exponent_bits - 2);
        if overflow && self.wrap_overflow {
            Rounded { value: unbounded.value.scaled(-wrap), overflow, ..unbounded }
        } else if overflow {
            self.overflowed(number.negative)
        } else if tiny && self.wrap_underflow {
            Rounded { value: unbounded.value.scaled(wrap), underflow: true, ..unbounded }
        } else if tiny {
            let denormal = number.round_to_unit(format.last_place(format.min_exponent()), rounding);
            Rounded { underflow: denormal.inexact, ..denormal }
        } else {
            unbounded
        }
    }

    /// Infinity, or the largest finite number if the mode rounds away from that infinity.
    fn overflowed(&self, negative: bool) -> Rounded {
        let Self { format, rounding, .. } = *self;
        let rounded_up = rounding == Rounding::Nearest || rounding.is_outward(negative);
        let value = if rounded_up {
            Number::infinity(negative)
        } else {
            let all_ones = (1 << format.precision) - 1;
            Number::new(negative, all_ones, format.last_place(format.max_exponent()))
        };
        Rounded { value, inexact: true, rounded_up, overflow: true, underflow: false }
    }
}
