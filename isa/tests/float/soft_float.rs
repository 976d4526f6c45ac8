//! The integer core against rustc_apfloat, and against the host for square roots.

use porbeagle_isa::float::{Format, Number, Rounded, Rounding, Target, Tininess};
use proptest::prelude::*;
use proptest::sample::select;
use rustc_apfloat::ieee::{Double, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};

use crate::awkward::{config, double, truncate, wide};

const EXTENDED: Format = Format { precision: 64, exponent_bits: 15 };
const MODES: [(Rounding, Round); 4] = [
    (Rounding::Nearest, Round::NearestTiesToEven),
    (Rounding::TowardZero, Round::TowardZero),
    (Rounding::Up, Round::TowardPositive),
    (Rounding::Down, Round::TowardNegative),
];

fn ours<F: Float>(x: F) -> Number {
    let magnitude = if x.is_infinite() {
        Format::DOUBLE.decode(f64::INFINITY.to_bits()).unwrap()
    } else {
        let unit = if x.is_zero() { 0 } else { x.ilogb() + 1 - F::PRECISION as i32 };
        Number::new(false, x.abs().scalbn(-unit).to_u128(128).value, unit)
    };
    if x.is_negative() { -magnitude } else { magnitude }
}

fn of_host(x: f64) -> Option<Number> {
    Format::DOUBLE.decode(x.to_bits())
}

fn summary(rounded: Rounded) -> (Number, bool, bool) {
    (rounded.value, rounded.inexact, rounded.rounded_up)
}

/// The reference's value, whether it is inexact, and whether it is beyond the truncated one.
fn expected<F: Float>(
    round: Round,
    reference: impl Fn(Round) -> StatusAnd<F>,
) -> Option<(Number, bool, bool)> {
    let StatusAnd { value, status } = reference(round);
    let rounded_up = value != reference(Round::TowardZero).value;
    (!value.is_nan()).then(|| (ours(value), status.contains(Status::INEXACT), rounded_up))
}

fn check_arithmetic<F: Float>(format: Format, a: F, b: F) {
    let (x, y) = (ours(a), ours(b));
    for (rounding, round) in MODES {
        let finish = |exact| summary(Target::new(format, rounding).round(exact));
        assert_eq!(x.plus(y, rounding).map(finish), expected(round, |r| a.add_r(b, r)), "add");
        assert_eq!(x.times(y).map(finish), expected(round, |r| a.mul_r(b, r)), "multiply");
        assert_eq!(x.divided_by(y).map(finish), expected(round, |r| a.div_r(b, r)), "divide");
        let integral = summary(x.round_to_integral(rounding));
        assert_eq!(Some(integral), expected(round, |r| a.round_to_integral(r)), "integral");
    }
    assert_eq!(Some(x.compare(y)), a.partial_cmp(&b));
}

fn check_fused<F: Float>(format: Format, a: F, b: F, c: F) {
    let cancelling = -(a * b).value;
    for c in [c, cancelling, cancelling.next_up().value].into_iter().filter(|c| !c.is_nan()) {
        for (rounding, round) in MODES {
            let exact = ours(a).times(ours(b)).and_then(|product| product.plus(ours(c), rounding));
            let result = exact.map(|exact| summary(Target::new(format, rounding).round(exact)));
            assert_eq!(result, expected(round, |r| a.mul_add_r(b, c, r)));
        }
    }
}

/// IEEE 754-1985, 7.3 and 7.4, in terms of the result with an unbounded exponent.
fn rounded_to_single(x: Quad, target: Target, round: Round) -> Rounded {
    let convert = |x: Quad| expected::<Single>(round, |r| x.convert_r(r, &mut false)).unwrap();
    let unbounded = convert(x.scalbn(-x.ilogb()));
    let carried = unbounded.0.to_integer().abs() == 2;
    let exponent = x.ilogb() + i32::from(carried);
    let overflow = exponent > 127;
    let tiny = if target.tininess == Tininess::AfterRounding { exponent } else { x.ilogb() } < -126;
    let wrapped = |by| (unbounded.0.scaled(x.ilogb() + by), unbounded.1, unbounded.2);
    let (value, inexact, rounded_up) = if overflow && target.wrap_overflow {
        wrapped(-192)
    } else if tiny && target.wrap_underflow {
        wrapped(192)
    } else {
        convert(x)
    };
    let underflow = tiny && (inexact || target.wrap_underflow);
    Rounded { value, inexact, rounded_up, overflow, underflow }
}

#[test]
fn extended_square_roots_round_to_nearest() {
    let extended = |digits: u64| Number::new(false, digits.into(), -63);
    for (square, root) in [
        (Number::from_integer(2), 0xb504_f333_f9de_6484),
        (Number::from_integer(3), 0xddb3_d742_c265_539e),
        // √(1 + ε) falls just short of halfway, at 1 + ε/2 − ε²/8.
        (extended(1 << 63 | 1), 1 << 63),
    ] {
        let rounded = Target::new(EXTENDED, Rounding::Nearest).round(square.square_root().unwrap());
        assert_eq!(rounded.value, extended(root));
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn single_arithmetic([a, b, c] in [(); 3].map(|()| wide(Format::SINGLE))) {
        check_arithmetic::<Single>(Format::SINGLE, truncate(a), truncate(b));
        check_fused::<Single>(Format::SINGLE, truncate(a), truncate(b), truncate(c));
    }

    #[test]
    fn double_arithmetic([a, b, c] in [(); 3].map(|()| wide(Format::DOUBLE))) {
        check_arithmetic::<Double>(Format::DOUBLE, truncate(a), truncate(b));
        check_fused::<Double>(Format::DOUBLE, truncate(a), truncate(b), truncate(c));
    }

    #[test]
    fn extended_arithmetic(a in wide(EXTENDED), b in wide(EXTENDED)) {
        check_arithmetic::<X87DoubleExtended>(EXTENDED, truncate(a), truncate(b));
    }

    #[test]
    fn overflow_and_underflow(
        x in wide(Format::SINGLE),
        tininess in select(vec![Tininess::BeforeRounding, Tininess::AfterRounding]),
        (wrap_overflow, wrap_underflow) in any::<(bool, bool)>(),
    ) {
        for (rounding, round) in MODES.into_iter().filter(|_| x.is_finite_non_zero()) {
            let format = Format::SINGLE;
            let target = Target { format, rounding, tininess, wrap_overflow, wrap_underflow };
            assert_eq!(target.round(ours(x)), rounded_to_single(x, target, round));
        }
    }

    #[test]
    fn encodings(x in wide(Format::SINGLE), y in wide(Format::DOUBLE)) {
        let (x, y) = (truncate::<Single>(x), truncate::<Double>(y));
        for (format, bits, number) in
            [(Format::SINGLE, x.to_bits(), ours(x)), (Format::DOUBLE, y.to_bits(), ours(y))]
        {
            assert_eq!(format.decode(bits as u64), Some(number));
            assert_eq!(format.encode(number), bits as u64);
        }
    }

    #[test]
    fn integers(x in double(Format::SINGLE), integer in any::<i64>(), shift in 0..64) {
        assert_eq!(of_host(x).unwrap().to_integer(), (x as i128).max(-i128::MAX));
        let integer = integer >> shift;
        assert_eq!(Number::from_integer(integer), ours(Quad::from_i128(integer.into()).value));
    }

    #[test]
    fn square_roots_match_the_host(x in double(Format::DOUBLE), y in double(Format::SINGLE)) {
        let root = |x, format| {
            let exact = of_host(x)?.square_root()?;
            Some(Target::new(format, Rounding::Nearest).round(exact).value)
        };
        assert_eq!(root(x, Format::DOUBLE), of_host(x.sqrt()));
        assert_eq!(root((y as f32).into(), Format::SINGLE), of_host((y as f32).sqrt().into()));
    }

    /// The host has neither directed rounding nor 64 bits, but squaring is exact.
    #[test]
    fn directed_square_roots_are_neighbours_round_the_truth(x in wide(Format::DOUBLE)) {
        let x = ours(truncate::<X87DoubleExtended>(x.abs()));
        let root = |rounding| Target::new(EXTENDED, rounding).round(x.square_root().unwrap());
        let (low, high) = (root(Rounding::Down), root(Rounding::Up));
        let side = |root: Rounded| root.value.times(root.value).unwrap().compare(x) as i8;
        assert_eq!([side(low), side(high)], if low.inexact { [-1, 1] } else { [0, 0] });
        let middle = low.value.plus(high.value, Rounding::Nearest).unwrap().scaled(-1);
        assert_eq!(Target::new(EXTENDED, Rounding::Down).round(middle).value, low.value);
    }
}
