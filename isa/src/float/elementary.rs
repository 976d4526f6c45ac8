//! Elementary functions to about 90 bits, by power series in integer arithmetic.
//!
//! A result is ready to be rounded: unless it is exact, it has a sticky low bit.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::number::Magnitude::{self, Finite};
use super::{Number, Rounding};

const fn constant(exponent: i32, significand: u128) -> Number {
    Number { negative: false, magnitude: Finite { exponent, significand } }
}

pub const ZERO: Number = Number { negative: false, magnitude: Magnitude::Zero };
pub const ONE: Number = constant(0, 1 << 127);
pub const PI: Number = constant(1, 0xc90f_daa2_2168_c234_c4c6_628b_80dc_1cd1);
pub const LN_2: Number = constant(-1, 0xb172_17f7_d1cf_79ab_c9e3_b398_03f2_f6af);
pub const LOG2_E: Number = constant(0, 0xb8aa_3b29_5c17_f0bb_be87_fed0_691d_3e88);
pub const LOG2_10: Number = constant(1, 0xd49a_784b_cd1b_8afe_492b_f6ff_4daf_db4c);
pub const LOG10_2: Number = constant(-2, 0x9a20_9a84_fbcf_f798_8f89_59ac_0b7c_9178);

/// √2 − 1, which is also tan(π/8), to a few digits. It only chooses between ranges.
const ROOT_2_LESS_1: Number = constant(-2, 0xd414 << 112);

/// A number whose arithmetic keeps about 124 bits. It must meet no invalid operation.
#[derive(Clone, Copy)]
struct Wide(Number);

/// The high half of a product, nearly. It is odd, so that a tiny term still tips a sum.
fn high_product(a: u128, b: u128) -> u128 {
    let halves = |x: u128| (x >> 64, x & u128::from(u64::MAX));
    let ((a_high, a_low), (b_high, b_low)) = (halves(a), halves(b));
    (a_high * b_high + ((a_high * b_low) >> 64) + ((a_low * b_high) >> 64)) | 1
}

impl Number {
    fn with_digits(mut self, change: impl Fn(u128) -> u128) -> Self {
        if let Finite { significand, .. } = &mut self.magnitude {
            *significand = change(*significand);
        }
        self
    }

    /// Cut to the 64 bits of an operand.
    fn leading(self) -> Self {
        self.with_digits(|digits| digits >> 64 << 64)
    }

    fn inexact(self) -> Self {
        self.with_digits(|digits| digits | 1)
    }

    /// The product of an operand and a function's result.
    pub(crate) fn times_wide(self, other: Self) -> Option<Self> {
        match (self.magnitude, other.magnitude) {
            (Finite { exponent, significand: a }, Finite { exponent: more, significand: b })
                if (a | b) as u64 != 0 =>
            {
                let negative = self.negative != other.negative;
                Some(Self::new(negative, high_product(a, b), exponent + more - 126))
            }
            _ => self.leading().times(other.leading()),
        }
    }
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.plus(other.0, Rounding::Nearest).expect("the terms are finite"))
    }
}

impl Neg for Wide {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Sub for Wide {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0.times_wide(other.0).expect("the factors are finite"))
    }
}

impl Div for Wide {
    type Output = Self;

    /// Long division, in two digits of 64 bits.
    fn div(self, divisor: Self) -> Self {
        let digit = |rest: Self| {
            let quotient = rest.0.leading().divided_by(divisor.0.leading());
            Self(quotient.expect("the divisor is finite and not zero").leading())
        };
        let first = digit(self);
        first + digit(self - first * divisor)
    }
}

/// 1/k! for k from 0, with 127 bits after the point.
const INVERSE_FACTORIALS: [u128; 28] = {
    let (mut terms, mut k) = ([1 << 127; 28], 1);
    while k < terms.len() {
        terms[k] = terms[k - 1] / k as u128;
        k += 1;
    }
    terms
};

/// 1/(2k + 1) for k from 0, likewise.
const INVERSE_ODDS: [u128; 34] = {
    let (mut terms, mut k) = ([1 << 127; 34], 1);
    while k < terms.len() {
        terms[k] /= 2 * k as u128 + 1;
        k += 1;
    }
    terms
};

/// The polynomial with these falling coefficients, by Horner's rule, where |`x`| < 1.
fn series<'a>(x: Wide, coefficients: impl DoubleEndedIterator<Item = &'a u128>) -> Wide {
    let Finite { exponent, significand } = x.0.magnitude else { return Wide(ONE) };
    let fraction = significand.checked_shr((-1 - exponent) as u32).unwrap_or(0);
    let sum = coefficients.rfold(0, |sum, coefficient| {
        // Four units survive the products and quotients that follow.
        let rest = high_product(sum, fraction) | 4;
        if x.0.negative { coefficient - rest } else { coefficient + rest }
    });
    Wide(Number::new(false, sum, -127))
}

/// 2^`x` − 1, where |`x`| ≤ 1.
pub fn exp2_minus_1(x: Number) -> Number {
    if x.magnitude == ONE.magnitude {
        return x.scaled(-i32::from(x.negative));
    }
    let power = Wide(x) * Wide(LN_2);
    (power * series(power, INVERSE_FACTORIALS[1..].iter())).0.inexact()
}

/// log₂(1 + `x`) as 2 artanh(x / (2 + x)) / ln 2, where |`x`| < ½.
fn log2_near_1(x: Wide) -> Wide {
    let ratio = x / (Wide(ONE.scaled(1)) + x);
    Wide((ratio * series(ratio * ratio, INVERSE_ODDS.iter()) * Wide(LOG2_E.scaled(1))).0.inexact())
}

/// log₂ `x`, or `None` below zero.
pub fn log2(x: Number) -> Option<Number> {
    if x.negative && !x.is_zero() {
        return None;
    }
    let Some(exponent) = x.exponent() else { return Some(Number::infinity(x.is_zero())) };
    let excess = |power: i32| Wide(x.scaled(-power)) - Wide(ONE);
    let power = exponent + i32::from(excess(exponent).0.magnitude > ROOT_2_LESS_1.magnitude);
    let whole = Number::from_integer(power.into());
    if excess(power).0.is_zero() {
        return Some(whole);
    }
    Some((Wide(whole) + log2_near_1(excess(power))).0.inexact())
}

/// log₂(1 + `x`), or `None` below −1.
pub fn log2_of_1_plus(x: Number) -> Option<Number> {
    match x.magnitude {
        Magnitude::Zero => Some(x),
        small if small < ROOT_2_LESS_1.magnitude => Some(log2_near_1(Wide(x)).0),
        _ => log2(x.plus(ONE, Rounding::Nearest)?),
    }
}

/// The angle of the point (`x`, `y`), from −π to π.
pub fn arctangent(y: Number, x: Number) -> Number {
    let half_turns = |power: i32| Wide(PI.scaled(power));
    let is_steep = y.magnitude > x.magnitude;
    let [rise, run] = if is_steep { [x, y] } else { [y, x] }.map(|side| side.with_sign(false));
    let near_zero = |t: Wide| t * series(-(t * t), INVERSE_ODDS.iter());
    let mut angle = if rise.is_infinite() {
        half_turns(-2)
    } else if rise.is_zero() || run.is_infinite() {
        Wide(ZERO)
    } else if (Wide(run) * Wide(ROOT_2_LESS_1)).0.magnitude < rise.magnitude {
        half_turns(-2) + near_zero((Wide(rise) - Wide(run)) / (Wide(rise) + Wide(run)))
    } else {
        near_zero(Wide(rise) / Wide(run))
    };
    if is_steep {
        angle = half_turns(-1) - angle;
    }
    if x.negative {
        angle = half_turns(0) - angle;
    }
    angle.0.inexact().with_sign(y.negative)
}

/// An angle as some quarter turns and a rest of at most an eighth of a turn.
#[derive(Clone, Copy)]
pub struct Angle {
    quarters: u8,
    rest: Wide,
}

impl Angle {
    /// The exponent of the least angle that is too large to reduce.
    pub const LIMIT: i32 = 63;

    /// Reduces `radians` with a π of 66 bits, as the x87 does (Intel's manual, volume 1, 8.3.8).
    pub fn reduce(radians: Number) -> Option<Self> {
        /// In units of 2^-65.
        const QUARTER_TURN: u128 = 0xc_90fd_aa22_168c_234c >> 2;
        let units = match radians.magnitude {
            Magnitude::Zero | Finite { exponent: ..-1, .. } => {
                return Some(Self { quarters: 0, rest: Wide(radians) });
            }
            Finite { exponent: exponent @ ..Self::LIMIT, significand } => {
                significand >> (62 - exponent)
            }
            _ => return None,
        };
        let (quarters, rest) = (units / QUARTER_TURN, units % QUARTER_TURN);
        let overshoots = 2 * rest > QUARTER_TURN;
        let quarters = (quarters + u128::from(overshoots)) as u8;
        let rest = if overshoots { QUARTER_TURN - rest } else { rest };
        Some(Self {
            quarters: if radians.negative { quarters.wrapping_neg() } else { quarters },
            rest: Wide(Number::new(radians.negative != overshoots, rest, -65)),
        })
    }

    pub fn sine(self) -> Number {
        let Self { quarters, rest } = self;
        let terms =
            |first: usize| series(-(rest * rest), INVERSE_FACTORIALS[first..].iter().step_by(2));
        let Wide(value) = if quarters & 1 == 0 { rest * terms(1) } else { terms(0) };
        let value = if rest.0.is_zero() { value } else { value.inexact() };
        if quarters & 2 == 0 { value } else { -value }
    }

    pub fn cosine(self) -> Number {
        Self { quarters: self.quarters.wrapping_add(1), ..self }.sine()
    }

    pub fn tangent(self) -> Number {
        match self.sine() {
            zero if zero.is_zero() => zero,
            sine => (Wide(sine) / Wide(self.cosine())).0.inexact(),
        }
    }
}
