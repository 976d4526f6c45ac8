//! AltiVec integer operations that work element by element, and moves to and from VSCR.

use super::vector_lanes::*;
use crate::bus::{Bus, Operands};
use crate::ppc::table::table;
use crate::ppc::{Cpu, Part, Register, Role, Word, vscr};

const SETS_VSCR: Part = Part::Implicit(Register::Vscr, Role::Result);

table! { |cpu, bus, i|
    "vaddubm" vx(0),   [VD, VA, VB]           VectorSimple => binary(cpu, i, u8::wrapping_add);
    "vadduhm" vx(64),  [VD, VA, VB]           VectorSimple => binary(cpu, i, u16::wrapping_add);
    "vadduwm" vx(128), [VD, VA, VB]           VectorSimple => binary(cpu, i, u32::wrapping_add);
    "vaddubs" vx(512), [VD, VA, VB, SETS_SAT] VectorSimple => saturating(cpu, i, u8::saturating_add, u8::wrapping_add);
    "vadduhs" vx(576), [VD, VA, VB, SETS_SAT] VectorSimple => saturating(cpu, i, u16::saturating_add, u16::wrapping_add);
    "vadduws" vx(640), [VD, VA, VB, SETS_SAT] VectorSimple => saturating(cpu, i, u32::saturating_add, u32::wrapping_add);
    "vaddsbs" vx(768), [VD, VA, VB, SETS_SAT] VectorSimple => saturating(cpu, i, i8::saturating_add, i8::wrapping_add);
    "vaddshs" vx(832), [VD, VA, VB, SETS_SAT] VectorSimple => saturating(cpu, i, i16::saturating_add, i16::wrapping_add);
    "vaddsws" vx(896), [VD, VA, VB, SETS_SAT] VectorSimple => saturating(cpu, i, i32::saturating_add, i32::wrapping_add);
    "vaddcuw" vx(384), [VD, VA, VB]           VectorSimple => binary::<u32>(cpu, i, |a, b| a.overflowing_add(b).1.into());

    "vsububm" vx(1024), [VD, VA, VB]           VectorSimple => binary(cpu, i, u8::wrapping_sub);
    "vsubuhm" vx(1088), [VD, VA, VB]           VectorSimple => binary(cpu, i, u16::wrapping_sub);
    "vsubuwm" vx(1152), [VD, VA, VB]           VectorSimple => binary(cpu, i, u32::wrapping_sub);
    "vsububs" vx(1536), [VD, VA, VB, SETS_SAT] VectorSimple => saturating(cpu, i, u8::saturating_sub, u8::wrapping_sub);
    "vsubuhs" vx(1600), [VD, VA, VB, SETS_SAT] VectorSimple => saturating(cpu, i, u16::saturating_sub, u16::wrapping_sub);
    "vsubuws" vx(1664), [VD, VA, VB, SETS_SAT] VectorSimple => saturating(cpu, i, u32::saturating_sub, u32::wrapping_sub);
    "vsubsbs" vx(1792), [VD, VA, VB, SETS_SAT] VectorSimple => saturating(cpu, i, i8::saturating_sub, i8::wrapping_sub);
    "vsubshs" vx(1856), [VD, VA, VB, SETS_SAT] VectorSimple => saturating(cpu, i, i16::saturating_sub, i16::wrapping_sub);
    "vsubsws" vx(1920), [VD, VA, VB, SETS_SAT] VectorSimple => saturating(cpu, i, i32::saturating_sub, i32::wrapping_sub);
    "vsubcuw" vx(1408), [VD, VA, VB]           VectorSimple => binary::<u32>(cpu, i, |a, b| (a >= b).into());

    "vmaxub" vx(2),    [VD, VA, VB] VectorSimple => binary(cpu, i, u8::max);
    "vmaxuh" vx(66),   [VD, VA, VB] VectorSimple => binary(cpu, i, u16::max);
    "vmaxuw" vx(130),  [VD, VA, VB] VectorSimple => binary(cpu, i, u32::max);
    "vmaxsb" vx(258),  [VD, VA, VB] VectorSimple => binary(cpu, i, i8::max);
    "vmaxsh" vx(322),  [VD, VA, VB] VectorSimple => binary(cpu, i, i16::max);
    "vmaxsw" vx(386),  [VD, VA, VB] VectorSimple => binary(cpu, i, i32::max);
    "vminub" vx(514),  [VD, VA, VB] VectorSimple => binary(cpu, i, u8::min);
    "vminuh" vx(578),  [VD, VA, VB] VectorSimple => binary(cpu, i, u16::min);
    "vminuw" vx(642),  [VD, VA, VB] VectorSimple => binary(cpu, i, u32::min);
    "vminsb" vx(770),  [VD, VA, VB] VectorSimple => binary(cpu, i, i8::min);
    "vminsh" vx(834),  [VD, VA, VB] VectorSimple => binary(cpu, i, i16::min);
    "vminsw" vx(898),  [VD, VA, VB] VectorSimple => binary(cpu, i, i32::min);
    "vavgub" vx(1026), [VD, VA, VB] VectorSimple => binary(cpu, i, average::<u8>);
    "vavguh" vx(1090), [VD, VA, VB] VectorSimple => binary(cpu, i, average::<u16>);
    "vavguw" vx(1154), [VD, VA, VB] VectorSimple => binary(cpu, i, average::<u32>);
    "vavgsb" vx(1282), [VD, VA, VB] VectorSimple => binary(cpu, i, average::<i8>);
    "vavgsh" vx(1346), [VD, VA, VB] VectorSimple => binary(cpu, i, average::<i16>);
    "vavgsw" vx(1410), [VD, VA, VB] VectorSimple => binary(cpu, i, average::<i32>);

    "vcmpequb" vx(6),   [VD, VA, VB, RC6] VectorSimple => compare(cpu, i, u8::eq);
    "vcmpequh" vx(70),  [VD, VA, VB, RC6] VectorSimple => compare(cpu, i, u16::eq);
    "vcmpequw" vx(134), [VD, VA, VB, RC6] VectorSimple => compare(cpu, i, u32::eq);
    "vcmpgtub" vx(518), [VD, VA, VB, RC6] VectorSimple => compare(cpu, i, u8::gt);
    "vcmpgtuh" vx(582), [VD, VA, VB, RC6] VectorSimple => compare(cpu, i, u16::gt);
    "vcmpgtuw" vx(646), [VD, VA, VB, RC6] VectorSimple => compare(cpu, i, u32::gt);
    "vcmpgtsb" vx(774), [VD, VA, VB, RC6] VectorSimple => compare(cpu, i, i8::gt);
    "vcmpgtsh" vx(838), [VD, VA, VB, RC6] VectorSimple => compare(cpu, i, i16::gt);
    "vcmpgtsw" vx(902), [VD, VA, VB, RC6] VectorSimple => compare(cpu, i, i32::gt);

    "vand"  vx(1028), [VD, VA, VB]     VectorSimple => binary::<u32>(cpu, i, |a, b| a & b);
    "vandc" vx(1092), [VD, VA, VB]     VectorSimple => binary::<u32>(cpu, i, |a, b| a & !b);
    "vor"   vx(1156), [VD, VA, VB]     VectorSimple => binary::<u32>(cpu, i, |a, b| a | b);
    "vxor"  vx(1220), [VD, VA, VB]     VectorSimple => binary::<u32>(cpu, i, |a, b| a ^ b);
    "vnor"  vx(1284), [VD, VA, VB]     VectorSimple => binary::<u32>(cpu, i, |a, b| !(a | b));
    "vsel"  vx(42),   [VD, VA, VB, VC] VectorSimple => vsel(cpu, i);

    "vrlb"  vx(4),   [VD, VA, VB] VectorSimple => shift(cpu, i, u8::rotate_left);
    "vrlh"  vx(68),  [VD, VA, VB] VectorSimple => shift(cpu, i, u16::rotate_left);
    "vrlw"  vx(132), [VD, VA, VB] VectorSimple => shift(cpu, i, u32::rotate_left);
    "vslb"  vx(260), [VD, VA, VB] VectorSimple => shift(cpu, i, u8::wrapping_shl);
    "vslh"  vx(324), [VD, VA, VB] VectorSimple => shift(cpu, i, u16::wrapping_shl);
    "vslw"  vx(388), [VD, VA, VB] VectorSimple => shift(cpu, i, u32::wrapping_shl);
    "vsrb"  vx(516), [VD, VA, VB] VectorSimple => shift(cpu, i, u8::wrapping_shr);
    "vsrh"  vx(580), [VD, VA, VB] VectorSimple => shift(cpu, i, u16::wrapping_shr);
    "vsrw"  vx(644), [VD, VA, VB] VectorSimple => shift(cpu, i, u32::wrapping_shr);
    "vsrab" vx(772), [VD, VA, VB] VectorSimple => shift(cpu, i, i8::wrapping_shr);
    "vsrah" vx(836), [VD, VA, VB] VectorSimple => shift(cpu, i, i16::wrapping_shr);
    "vsraw" vx(900), [VD, VA, VB] VectorSimple => shift(cpu, i, i32::wrapping_shr);

    "mfvscr" vx(1540), [VD, READS_VSCR] VectorStatus => cpu.vr[i.rt()] = cpu.vscr.into();
    "mtvscr" vx(1604), [VB, SETS_VSCR]  VectorStatus => mtvscr(cpu, bus, i);
}

fn mtvscr(cpu: &mut Cpu, bus: &mut impl Bus, i: Word) {
    cpu.vscr = cpu.vr[i.rb()] as u32 & (vscr::NJ | vscr::SAT);
    bus.operands(Operands::JavaMode(cpu.vscr & vscr::NJ == 0));
}

#[inline(always)]
fn binary<E: Integer>(cpu: &mut Cpu, i: Word, operation: impl Fn(E, E) -> E) {
    set(cpu, i, |v, n| operation(v.a(n), v.b(n)));
}

/// A sum or difference has saturated exactly when it is not the wrapped one.
#[inline(always)]
fn saturating<E: Integer>(
    cpu: &mut Cpu,
    i: Word,
    saturated: impl Fn(E, E) -> E,
    wrapped: impl Fn(E, E) -> E,
) {
    set_saturated(cpu, i, |v, n| {
        let result = saturated(v.a(n), v.b(n));
        (result, result != wrapped(v.a(n), v.b(n)))
    });
}

#[inline(always)]
fn compare<E: Integer>(cpu: &mut Cpu, i: Word, holds: impl Fn(&E, &E) -> bool) {
    binary(cpu, i, |a, b| E::wrap(-i64::from(holds(&a, &b))));
    record_comparison(cpu, i);
}

#[inline]
fn vsel(cpu: &mut Cpu, i: Word) {
    set(cpu, i, |v, n| v.a::<u32>(n) & !v.c::<u32>(n) | v.b::<u32>(n) & v.c::<u32>(n));
}

/// Each element has its own count, modulo its width. Nearly all code gives them the same one, which
/// hosts can shift by at once.
#[inline(always)]
fn shift<E: Integer>(cpu: &mut Cpu, i: Word, operation: impl Fn(E, u32) -> E) {
    let counts = cpu.vr[i.rb()];
    if counts == counts.rotate_left(8 * size_of::<E>() as u32) {
        set(cpu, i, |v, n| operation(v.a(n), counts as u32));
    } else {
        binary(cpu, i, |a, b| operation(a, b.into() as u32));
    }
}
