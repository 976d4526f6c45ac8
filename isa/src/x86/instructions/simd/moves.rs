//! Moves between SIMD registers, general registers, memory and MXCSR.

use super::lanes::*;
use super::{handlers, mxcsr};
use crate::bus::Bus;
use crate::x86::Trap;
use crate::x86::register::DI;

handlers! { |s|
    Movaps | Movapd | Movdqa             => copy(s);
    Movups | Movupd | Movdqu | Lddqu     => copy_unaligned(s);
    Movd | Movq | Movq2dq | Movdq2q      => extract(s, |source| u64::of(source, 0));
    Movss                                => scalar::<u32>(s);
    Movsd                                => scalar::<u64>(s);
    Movlps | Movlpd                      => half(s, 0);
    Movhps | Movhpd | Movlhps            => half(s, 1);
    Movhlps                              => each(s, |a, b, n| u64::of([b, a][n], 1));

    Movntps | Movntpd | Movntdq | Movntq => non_temporal(s);
    Movnti                               => non_temporal(s);
    Maskmovq | Maskmovdqu                => masked(s);

    Pextrw   => { let n = selected_word(s, 1); extract(s, |source| u16::of(source, n).into()) };
    Pinsrw   => insert::<u16>(s, selected_word(s, 0));
    Pmovmskb => extract(s, byte_signs);
    Movmskps => extract(s, signs::<i32>);
    Movmskpd => extract(s, signs::<i64>);

    Emms    => emms(s);
    Ldmxcsr => ldmxcsr(s);
    Stmxcsr => s.write(0, s.cpu.mxcsr.into());
}

#[inline(always)]
fn copy(s: &mut Step<impl Bus>) -> Outcome {
    let [mut source, mut result] = [ZERO; 2];
    s.fetch(1, &mut source)?;
    fill(&mut result, 2, |n| u64::of(s.vector(1, &source), n));
    s.write_lanes::<u64>(&result, 2)
}

#[inline(always)]
fn copy_unaligned(s: &mut Step<impl Bus>) -> Outcome {
    if s.place(0) == Place::Memory {
        return Ok(s.bus.write(s.address(), &s.cpu.xmm[s.register(1)])?);
    }
    if s.place(1) != Place::Memory {
        return copy(s);
    }
    Ok(s.bus.read(s.address(), &mut s.cpu.xmm[s.register(0)])?)
}

/// Sets the destination to a part of the source, extended with zeros.
#[inline(always)]
fn extract(s: &mut Step<impl Bus>, part: impl Fn(&Vector) -> u64) -> Outcome {
    let [mut source, mut result] = [ZERO; 2];
    s.fetch(1, &mut source)?;
    part(s.vector(1, &source)).put(&mut result, 0);
    s.write_lanes::<u64>(&result, 2)
}

/// Replaces element `place` of the destination with the first of the source.
#[inline(always)]
fn insert<E: Lane>(s: &mut Step<impl Bus>, place: usize) -> Outcome {
    each(s, |a, b, n| if n == place { E::of(b, 0) } else { E::of(a, n) })
}

/// A move between registers keeps the rest of the destination, and a load clears it.
#[inline(always)]
fn scalar<E: Lane>(s: &mut Step<impl Bus>) -> Outcome {
    if s.place(0) == s.place(1) { insert::<E>(s, 0) } else { copy(s) }
}

/// Loads or stores one half of a register.
#[inline(always)]
fn half(s: &mut Step<impl Bus>, n: usize) -> Outcome {
    match s.place(0) {
        Place::Memory => extract(s, |source| u64::of(source, n)),
        _ => insert::<u64>(s, n),
    }
}

#[inline(always)]
fn non_temporal(s: &mut Step<impl Bus>) -> Outcome {
    copy(s)?;
    s.bus.last_access_is_transient();
    Ok(())
}

/// Stores at DI the bytes whose mask has its top bit set. So that this is one store that happens
/// whole or not at all, any gaps between those bytes are read and written back.
fn masked(s: &mut Step<impl Bus>) -> Outcome {
    let [mut data, mut mask, mut merged] = [ZERO; 3];
    s.fetch(1, &mut data)?;
    s.fetch(2, &mut mask)?;
    let (data, selected) = (*s.vector(1, &data), byte_signs(s.vector(2, &mask)));
    if selected != 0 {
        let span = selected.trailing_zeros() as usize..selected.ilog2() as usize + 1;
        let address = &s.operands.address;
        let offset = address.wrapped(s.cpu.gpr[DI].wrapping_add(span.start as u64));
        let start = address.linear(offset, s.cpu);
        if span.len() != selected.count_ones() as usize {
            s.bus.read(start, &mut merged[span.clone()])?;
            s.bus.last_access_is_transient();
        }
        for n in span.clone().filter(|n| selected >> n & 1 != 0) {
            merged[n] = data[n];
        }
        s.bus.write(start, &merged[span])?;
        s.bus.last_access_is_transient();
    }
    s.enter_mmx_if_named();
    Ok(())
}

/// The word of a register that the immediate selects.
#[inline(always)]
fn selected_word(s: &Step<impl Bus>, operand: usize) -> usize {
    s.immediate() as usize & if s.place(operand) == Place::Mmx { 3 } else { 7 }
}

/// A bit for the sign of each element.
#[inline(always)]
fn signs<E: Lane + Integer>(source: &Vector) -> u64 {
    let mut signs = 0;
    for n in 0..count::<E>() {
        signs |= u64::from(E::of(source, n) < E::wrap(0)) << n;
    }
    signs
}

/// The same for bytes. A product gathers eight of the bits in its top byte.
#[inline(always)]
fn byte_signs(source: &Vector) -> u64 {
    let gather =
        |n| (u64::of(source, n) & 0x8080_8080_8080_8080).wrapping_mul(0x0002_0408_1020_4081) >> 56;
    gather(0) | gather(1) << 8
}

fn emms(s: &mut Step<impl Bus>) -> Outcome {
    s.cpu.x87.wait()?;
    s.cpu.x87.enter_mmx();
    s.cpu.x87.occupied = 0;
    Ok(())
}

fn ldmxcsr(s: &mut Step<impl Bus>) -> Outcome {
    let value = s.read(0)? as u32;
    if value & mxcsr::RESERVED != 0 {
        return Err(Trap::BadValue);
    }
    s.cpu.mxcsr = value;
    Ok(())
}
