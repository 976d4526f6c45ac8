//! Packing, unpacking and shuffling.

use super::handlers;
use super::lanes::*;
use crate::bus::Bus;

handlers! { |s|
    Packsswb => pack::<i16, i8>(s);
    Packuswb => pack::<i16, u8>(s);
    Packssdw => pack::<i32, i16>(s);

    Punpcklbw             => unpack::<u8>(s, LOW);
    Punpcklwd             => unpack::<u16>(s, LOW);
    Punpckldq | Unpcklps  => unpack::<u32>(s, LOW);
    Punpcklqdq | Unpcklpd => unpack::<u64>(s, LOW);
    Punpckhbw             => unpack::<u8>(s, HIGH);
    Punpckhwd             => unpack::<u16>(s, HIGH);
    Punpckhdq | Unpckhps  => unpack::<u32>(s, HIGH);
    Punpckhqdq | Unpckhpd => unpack::<u64>(s, HIGH);

    Movddup  => each(s, |_, b, _| u64::of(b, 0));
    Movsldup => each(s, |_, b, n| u32::of(b, n & !1));
    Movshdup => each(s, |_, b, n| u32::of(b, n | 1));

    Pshufw | Pshuflw => shuffle_words(s, LOW);
    Pshufhw          => shuffle_words(s, HIGH);
    Pshufd  => { let order = order(s, 2); each(s, |_, b, n| u32::of(b, order(n))) };
    Shufps  => { let order = order(s, 2); each(s, |a, b, n| u32::of([a, b][n / 2], order(n))) };
    Shufpd  => { let order = order(s, 1); each(s, |a, b, n| u64::of([a, b][n], order(n))) };
    Pshufb  => across(s, |a, b, lanes, n| if b[n] < 0x80 { a[usize::from(b[n]) % lanes] } else { 0 });
    Palignr => palignr(s);
}

/// The halves of a register.
const LOW: usize = 0;
const HIGH: usize = 1;

/// Narrows the elements of the destination and then those of the source, with saturation.
#[inline(always)]
fn pack<Wide: Lane + Integer, Narrow: Lane + Integer>(s: &mut Step<impl Bus>) -> Outcome {
    across(s, |a, b, lanes, n| Narrow::saturate(joined::<Wide>(a, b, lanes / 2, n)).0)
}

/// Interleaves one half of the destination with the same half of the source.
#[inline(always)]
fn unpack<E: Lane>(s: &mut Step<impl Bus>, half: usize) -> Outcome {
    // If the compiler sees that the first element stays as it is, it stores the others one by one.
    let half = std::hint::black_box(half) % 2;
    across(s, |a, b, lanes, n| E::of([a, b][n % 2], half * lanes / 2 + n / 2))
}

/// Which element the immediate selects for each place, in fields of `bits` bits.
#[inline(always)]
fn order<B: Bus>(s: &Step<B>, bits: usize) -> impl Fn(usize) -> usize + use<B> {
    let fields = s.immediate() as usize;
    move |n| fields >> (bits * n) & ((1 << bits) - 1)
}

/// Shuffles four words of the source, and copies the others.
#[inline(always)]
fn shuffle_words(s: &mut Step<impl Bus>, half: usize) -> Outcome {
    let order = order(s, 2);
    each(s, |_, b, n| u16::of(b, if n / 4 == half { 4 * half + order(n % 4) } else { n }))
}

/// Shifts the destination and the source right by bytes, as one number with the source lowest.
#[inline(always)]
fn palignr(s: &mut Step<impl Bus>) -> Outcome {
    let (shift, width) = (8 * s.immediate() as u32, 8 * s.size(0) as u32);
    each(s, |a, b, _| {
        let (high, low) = (u128::of(a, 0), u128::of(b, 0));
        match shift.checked_sub(width) {
            Some(further) => high.unbounded_shr(further),
            None => high.unbounded_shl(width - shift) | low >> shift,
        }
    })
}
