//! Packed integer arithmetic, comparisons, logic and shifts.

use super::handlers;
use super::lanes::*;
use crate::bus::Bus;
use crate::lanes::average;

handlers! { |s|
    Paddb   => binary(s, u8::wrapping_add);
    Paddw   => binary(s, u16::wrapping_add);
    Paddd   => binary(s, u32::wrapping_add);
    Paddq   => binary(s, u64::wrapping_add);
    Paddsb  => binary(s, i8::saturating_add);
    Paddsw  => binary(s, i16::saturating_add);
    Paddusb => binary(s, u8::saturating_add);
    Paddusw => binary(s, u16::saturating_add);
    Psubb   => binary(s, u8::wrapping_sub);
    Psubw   => binary(s, u16::wrapping_sub);
    Psubd   => binary(s, u32::wrapping_sub);
    Psubq   => binary(s, u64::wrapping_sub);
    Psubsb  => binary(s, i8::saturating_sub);
    Psubsw  => binary(s, i16::saturating_sub);
    Psubusb => binary(s, u8::saturating_sub);
    Psubusw => binary(s, u16::saturating_sub);

    Phaddw  => horizontal(s, i16::wrapping_add);
    Phaddd  => horizontal(s, i32::wrapping_add);
    Phaddsw => horizontal(s, i16::saturating_add);
    Phsubw  => horizontal(s, i16::wrapping_sub);
    Phsubd  => horizontal(s, i32::wrapping_sub);
    Phsubsw => horizontal(s, i16::saturating_sub);

    Pmullw    => binary(s, i16::wrapping_mul);
    Pmulhw    => binary::<i16>(s, |a, b| ((i32::from(a) * i32::from(b)) >> 16) as i16);
    Pmulhuw   => binary::<u16>(s, |a, b| ((u32::from(a) * u32::from(b)) >> 16) as u16);
    Pmulhrsw  => binary::<i16>(s, |a, b| ((i32::from(a) * i32::from(b) + 0x4000) >> 15) as i16);
    Pmuludq   => binary::<u64>(s, |a, b| (a & 0xffff_ffff) * (b & 0xffff_ffff));
    Pmaddwd   => binary(s, pmaddwd);
    Pmaddubsw => each(s, pmaddubsw);
    Psadbw    => each(s, psadbw);

    Pavgb  => binary(s, average::<u8>);
    Pavgw  => binary(s, average::<u16>);
    Pmaxub => binary(s, u8::max);
    Pmaxsw => binary(s, i16::max);
    Pminub => binary(s, u8::min);
    Pminsw => binary(s, i16::min);
    Pabsb  => binary::<i8>(s, |_, b| b.wrapping_abs());
    Pabsw  => binary::<i16>(s, |_, b| b.wrapping_abs());
    Pabsd  => binary::<i32>(s, |_, b| b.wrapping_abs());
    Psignb => binary::<i8>(s, |a, b| a.wrapping_mul(b.signum()));
    Psignw => binary::<i16>(s, |a, b| a.wrapping_mul(b.signum()));
    Psignd => binary::<i32>(s, |a, b| a.wrapping_mul(b.signum()));

    Pcmpeqb => binary::<i8>(s, |a, b| -i8::from(a == b));
    Pcmpeqw => binary::<i16>(s, |a, b| -i16::from(a == b));
    Pcmpeqd => binary::<i32>(s, |a, b| -i32::from(a == b));
    Pcmpgtb => binary::<i8>(s, |a, b| -i8::from(a > b));
    Pcmpgtw => binary::<i16>(s, |a, b| -i16::from(a > b));
    Pcmpgtd => binary::<i32>(s, |a, b| -i32::from(a > b));

    Pand | Andps | Andpd    => binary::<u64>(s, |a, b| a & b);
    Pandn | Andnps | Andnpd => binary::<u64>(s, |a, b| !a & b);
    Por | Orps | Orpd       => binary::<u64>(s, |a, b| a | b);
    Pxor | Xorps | Xorpd    => binary::<u64>(s, |a, b| a ^ b);

    Psllw  => shift(s, u16::unbounded_shl);
    Pslld  => shift(s, u32::unbounded_shl);
    Psllq  => shift(s, u64::unbounded_shl);
    Psrlw  => shift(s, u16::unbounded_shr);
    Psrld  => shift(s, u32::unbounded_shr);
    Psrlq  => shift(s, u64::unbounded_shr);
    Psraw  => shift::<i16>(s, |a, bits| a >> bits.min(15));
    Psrad  => shift::<i32>(s, |a, bits| a >> bits.min(31));
    Pslldq => shift::<u128>(s, |a, bytes| a.unbounded_shl(8 * bytes));
    Psrldq => shift::<u128>(s, |a, bytes| a.unbounded_shr(8 * bytes));
}

#[inline(always)]
fn binary<E: Lane>(s: &mut Step<impl Bus>, operation: impl Fn(E, E) -> E) -> Outcome {
    each(s, |a, b, n| operation(E::of(a, n), E::of(b, n)))
}

/// Combines neighbours: those of the destination, and then those of the source.
#[inline(always)]
fn horizontal<E: Lane>(s: &mut Step<impl Bus>, operation: impl Fn(E, E) -> E) -> Outcome {
    across(s, |a, b, lanes, n| {
        operation(joined(a, b, lanes, 2 * n), joined(a, b, lanes, 2 * n + 1))
    })
}

/// One count serves every element. All its 64 bits matter, so a large one shifts everything out.
#[inline(always)]
fn shift<E: Lane>(s: &mut Step<impl Bus>, operation: impl Fn(E, u32) -> E) -> Outcome {
    each(s, |a, b, n| operation(E::of(a, n), u64::of(b, 0).min(64) as u32))
}

#[inline(always)]
fn pmaddwd(a: i32, b: i32) -> i32 {
    let (low, high) = (|pair| i32::from(pair as i16), |pair| pair >> 16);
    (low(a) * low(b)).wrapping_add(high(a) * high(b))
}

#[inline(always)]
fn pmaddubsw(a: &Vector, b: &Vector, n: usize) -> i16 {
    let product = |n| i16::from(u8::of(a, n)) * i16::from(i8::of(b, n));
    product(2 * n).saturating_add(product(2 * n + 1))
}

#[inline(always)]
fn psadbw(a: &Vector, b: &Vector, n: usize) -> u64 {
    (8 * n..8 * n + 8).map(|n| u32::from(a[n].abs_diff(b[n]))).sum::<u32>().into()
}
