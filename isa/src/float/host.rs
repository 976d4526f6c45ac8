//! Round-to-nearest arithmetic on the host's doubles, with the flags that the host does not give.
//!
//! Each operation also computes the sign of its rounding error, by an error-free transformation.
//! Those hold only far from overflow and underflow, so an operation gives `None` unless every
//! operand is zero or of moderate size. The caller then uses [`Number`](super::Number).

use super::Format;

/// The double nearest to an exact result.
#[derive(Clone, Copy, Debug)]
pub struct Nearest {
    value: f64,
    /// Has the sign of the exact result less `value`.
    error: f64,
}

/// A result that is zero or normal, and so raises no exception but inexact.
#[derive(Clone, Copy, Debug)]
pub struct Ordinary {
    /// The result.
    pub value: f64,
    /// It differs from the exact one.
    pub inexact: bool,
    /// It is larger in magnitude than the exact one.
    pub rounded_up: bool,
}

/// Whether every operand is zero, or at least 2^-256 and below 2^256 in magnitude.
#[inline(always)]
fn moderate<const N: usize>(operands: [f64; N]) -> bool {
    operands.iter().fold(true, |all, operand| {
        let unsigned = operand.to_bits() << 1;
        all & ((unsigned == 0) | (unsigned.wrapping_sub((1023 - 256) << 53) < 512 << 53))
    })
}

/// Knuth's two-sum: the rounded sum, and exactly what it lacks.
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// The rounded product, and exactly what it lacks.
#[inline(always)]
fn two_product(a: f64, b: f64) -> (f64, f64) {
    let product = a * b;
    (product, a.mul_add(b, -product))
}

/// `a` itself, ready to be rounded to a narrower format.
#[inline(always)]
pub fn exactly(a: f64) -> Option<Nearest> {
    moderate([a]).then_some(Nearest { value: a, error: 0.0 })
}

/// `a + b`.
#[inline(always)]
pub fn add(a: f64, b: f64) -> Option<Nearest> {
    moderate([a, b]).then(|| two_sum(a, b)).map(|(value, error)| Nearest { value, error })
}

/// `a × b`.
#[inline(always)]
pub fn multiply(a: f64, b: f64) -> Option<Nearest> {
    moderate([a, b]).then(|| two_product(a, b)).map(|(value, error)| Nearest { value, error })
}

/// `a × b + c`, rounded once. The error is from Boldo and Muller's ErrFma algorithm.
#[inline(always)]
pub(crate) fn multiply_add(a: f64, b: f64, c: f64) -> Option<Nearest> {
    moderate([a, b, c]).then(|| {
        let value = a.mul_add(b, c);
        let (product, product_error) = two_product(a, b);
        let (low, low_error) = two_sum(c, product_error);
        let (high, high_error) = two_sum(product, low);
        Nearest { value, error: (high - value) + high_error + low_error }
    })
}

/// `a ÷ b`.
#[inline(always)]
pub fn divide(a: f64, b: f64) -> Option<Nearest> {
    (moderate([a, b]) && b != 0.0).then(|| {
        let value = a / b;
        Nearest { value, error: value.mul_add(-b, a) * b }
    })
}

/// `√a`.
#[inline(always)]
pub fn square_root(a: f64) -> Option<Nearest> {
    (moderate([a]) && a >= 0.0).then(|| {
        let value = a.sqrt();
        Nearest { value, error: value.mul_add(-value, a) }
    })
}

impl Nearest {
    /// The exact result rounded once to `format`, which is no wider than a double, or `None` if it
    /// is at or beyond either end of the normal range.
    #[inline(always)]
    pub fn round(self, format: Format) -> Option<Ordinary> {
        let Self { value, error } = self;
        let inexact = error.to_bits() << 1 != 0;
        let rounded_up = inexact & (error.is_sign_negative() != value.is_sign_negative());
        if format == Format::DOUBLE {
            return Some(Ordinary { value, inexact, rounded_up });
        }

        let bits = value.to_bits();
        let power = |exponent: i32| ((1023 + exponent) as u64) << 53;
        let in_range = power(format.min_exponent()) + 1..power(format.max_exponent());
        if !in_range.contains(&(bits << 1)) && value != 0.0 {
            return None;
        }
        // Where the double looks exact or halfway, its own error tells which side the truth is on.
        let unit = 1 << (Format::DOUBLE.precision - format.precision);
        let wins_tie = !rounded_up & (inexact | (bits & unit != 0));
        let narrow = (bits + unit / 2 - 1 + u64::from(wins_tie)) & !(unit - 1);
        Some(Ordinary {
            value: f64::from_bits(narrow),
            inexact: inexact | (narrow != bits),
            rounded_up: narrow + u64::from(rounded_up) > bits,
        })
    }
}
