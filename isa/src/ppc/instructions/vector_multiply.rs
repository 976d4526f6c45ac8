//! AltiVec integer multiplies, and sums across elements.

use std::ops::Mul;

use super::vector_lanes::*;
use crate::ppc::table::table;
use crate::ppc::{Cpu, Word};

const EVEN: usize = 0;
const ODD: usize = 1;

table! { |cpu, bus, i|
    "vmuleub" vx(520), [VD, VA, VB] VectorComplex => multiply::<u8, u16>(cpu, i, EVEN);
    "vmuleuh" vx(584), [VD, VA, VB] VectorComplex => multiply::<u16, u32>(cpu, i, EVEN);
    "vmulesb" vx(776), [VD, VA, VB] VectorComplex => multiply::<i8, i16>(cpu, i, EVEN);
    "vmulesh" vx(840), [VD, VA, VB] VectorComplex => multiply::<i16, i32>(cpu, i, EVEN);
    "vmuloub" vx(8),   [VD, VA, VB] VectorComplex => multiply::<u8, u16>(cpu, i, ODD);
    "vmulouh" vx(72),  [VD, VA, VB] VectorComplex => multiply::<u16, u32>(cpu, i, ODD);
    "vmulosb" vx(264), [VD, VA, VB] VectorComplex => multiply::<i8, i16>(cpu, i, ODD);
    "vmulosh" vx(328), [VD, VA, VB] VectorComplex => multiply::<i16, i32>(cpu, i, ODD);

    "vmhaddshs"  vx(32), [VD, VA, VB, VC, SETS_SAT] VectorComplex => multiply_high_add(cpu, i, 0);
    "vmhraddshs" vx(33), [VD, VA, VB, VC, SETS_SAT] VectorComplex => multiply_high_add(cpu, i, 0x4000);
    "vmladduhm"  vx(34), [VD, VA, VB, VC]           VectorComplex => vmladduhm(cpu, i);

    "vmsumubm" vx(36), [VD, VA, VB, VC]           VectorComplex => set(cpu, i, |v, n| multiply_sum::<u8, u8, u32>(v, n) as u32);
    "vmsummbm" vx(37), [VD, VA, VB, VC]           VectorComplex => set(cpu, i, |v, n| multiply_sum::<i8, u8, i32>(v, n) as u32);
    "vmsumuhm" vx(38), [VD, VA, VB, VC]           VectorComplex => set(cpu, i, |v, n| multiply_sum::<u16, u16, u32>(v, n) as u32);
    "vmsumshm" vx(40), [VD, VA, VB, VC]           VectorComplex => set(cpu, i, |v, n| multiply_sum::<i16, i16, i32>(v, n) as u32);
    "vmsumuhs" vx(39), [VD, VA, VB, VC, SETS_SAT] VectorComplex => set_saturated(cpu, i, |v, n| u32::saturate(multiply_sum::<u16, u16, u32>(v, n)));
    "vmsumshs" vx(41), [VD, VA, VB, VC, SETS_SAT] VectorComplex => set_saturated(cpu, i, |v, n| i32::saturate(multiply_sum::<i16, i16, i32>(v, n)));

    "vsum4ubs" vx(1544), [VD, VA, VB, SETS_SAT] VectorComplex => sum_across::<u8, u32>(cpu, i, 1);
    "vsum4sbs" vx(1800), [VD, VA, VB, SETS_SAT] VectorComplex => sum_across::<i8, i32>(cpu, i, 1);
    "vsum4shs" vx(1608), [VD, VA, VB, SETS_SAT] VectorComplex => sum_across::<i16, i32>(cpu, i, 1);
    "vsum2sws" vx(1672), [VD, VA, VB, SETS_SAT] VectorComplex => sum_across::<i32, i32>(cpu, i, 2);
    "vsumsws"  vx(1928), [VD, VA, VB, SETS_SAT] VectorComplex => sum_across::<i32, i32>(cpu, i, 4);
}

#[inline(always)]
fn multiply<E: Integer, Wide>(cpu: &mut Cpu, i: Word, parity: usize)
where
    Wide: Integer + From<E> + Mul<Output = Wide>,
{
    set(cpu, i, |v, n| Wide::from(v.a(2 * n + parity)) * Wide::from(v.b(2 * n + parity)));
}

#[inline(always)]
fn multiply_high_add(cpu: &mut Cpu, i: Word, rounding: i32) {
    set_saturated(cpu, i, |v, n| {
        let [a, b, c] = [v.a::<i16>(n), v.b(n), v.c(n)];
        i16::saturate(((i32::from(a) * i32::from(b) + rounding) >> 15) + i32::from(c))
    });
}

#[inline]
fn vmladduhm(cpu: &mut Cpu, i: Word) {
    set(cpu, i, |v, n| v.a::<u16>(n).wrapping_mul(v.b(n)).wrapping_add(v.c(n)));
}

/// Word `n` of vC, plus the products of the elements of vA and vB that lie in that word.
#[inline(always)]
fn multiply_sum<A: Integer, B: Integer, C: Integer>(v: Sources, n: usize) -> i64 {
    let per_word = count::<A>() / 4;
    let mut sum = v.c::<C>(n).into();
    for index in 0..per_word {
        let element = n * per_word + index;
        sum += v.a::<A>(element).into() * v.b::<B>(element).into();
    }
    sum
}

/// In each group of so many words, the last gets that word of vB plus the group's elements of vA.
/// The others are cleared.
#[inline(always)]
fn sum_across<E: Integer, Sum: Integer>(cpu: &mut Cpu, i: Word, words: usize) {
    let per_word = count::<E>() / 4;
    set_saturated(cpu, i, |v, n| {
        if (n + 1) % words != 0 {
            return (Sum::wrap(0), false);
        }
        let group = (n + 1 - words) * per_word..(n + 1) * per_word;
        Sum::saturate(
            group.fold(v.b::<Sum>(n).into(), |sum, element| sum + v.a::<E>(element).into()),
        )
    });
}
