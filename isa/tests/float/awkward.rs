//! Random numbers that crowd round the places where floating point goes wrong.

use porbeagle_isa::float::Format;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float, FloatConvert, Round};

pub fn config() -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(754);
    ProptestConfig { cases: 10_000, rng_seed, failure_persistence: None, ..Default::default() }
}

/// Significands with long runs of equal bits, which make ties, carries and cancellation.
fn significand() -> impl Strategy<Value = u128> {
    let runs = (0..128u32, 0..128u32).prop_map(|(a, b)| u128::MAX >> a ^ u128::MAX >> b);
    let short = (any::<u128>(), 64..128u32).prop_map(|(bits, zeros)| bits << zeros);
    let edges = select(vec![0, u128::MAX]);
    prop_oneof![3 => runs, 2 => short, 2 => any::<u128>(), 2 => edges].prop_map(|x| x | 1 << 127)
}

/// Exponents that meet each other, or the ends of the range once they are added or subtracted.
fn exponent(format: Format) -> impl Strategy<Value = i32> {
    let (max, precision) = ((1 << (format.exponent_bits - 1)) - 1, format.precision as i32);
    let anchors = vec![0, 0, 0, 0, max, -max, max / 2, -max / 2, max / 4, -max / 4];
    let offsets = prop_oneof![-2..=2, -precision - 2..=precision + 2];
    (select(anchors), offsets).prop_map(|(anchor, offset)| anchor + offset)
}

/// Numbers in and around the range of `format`, with more digits than it holds.
pub fn wide(format: Format) -> impl Strategy<Value = Quad> {
    let finite = (significand(), exponent(format))
        .prop_map(|(digits, exponent)| Quad::from_u128(digits >> 15).value.scalbn(exponent - 112));
    let magnitude = prop_oneof![14 => finite, 1 => Just(Quad::ZERO), 1 => Just(Quad::INFINITY)];
    (magnitude, any::<bool>()).prop_map(|(x, negative)| if negative { -x } else { x })
}

pub fn truncate<F: Float>(x: Quad) -> F
where
    Quad: FloatConvert<F>,
{
    x.convert_r(Round::TowardZero, &mut false).value
}

/// Doubles in and around the range of `format`, with its precision or with their own.
pub fn double(format: Format) -> impl Strategy<Value = f64> {
    (wide(format), select(vec![0, 53 - format.precision])).prop_map(|(x, dropped)| {
        f64::from_bits(truncate::<Double>(x).to_bits() as u64 >> dropped << dropped)
    })
}
