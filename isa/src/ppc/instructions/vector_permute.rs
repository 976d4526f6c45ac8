//! AltiVec operations that move elements: permute, shift, merge, splat, pack and unpack.

use super::vector_lanes::*;
use crate::ppc::table::{notation::A, table};
use crate::ppc::{Cpu, Field, Part, Word};

const SHB: Part = Part::Immediate(Field::bits(22, 25));
const SIGNED: Field = A.signed();
const SIMM: Part = Part::Immediate(SIGNED);

/// The left half of a register.
const HIGH: usize = 0;
const LOW: usize = 1;

// `vsl` and `vsr` are undefined unless every byte of vB has the same count. Here the last decides.
table! { |cpu, bus, i|
    "vperm"  vx(43),   [VD, VA, VB, VC]  VectorPermute    => vperm(cpu, i);
    "vsldoi" vx(44),   [VD, VA, VB, SHB] VectorPermute    => vsldoi(cpu, i);
    "vslo"   vx(1036), [VD, VA, VB]      VectorPermute    => cpu.vr[i.rt()] = cpu.vr[i.ra()] << (cpu.vr[i.rb()] & 0x78);
    "vsro"   vx(1100), [VD, VA, VB]      VectorPermute    => cpu.vr[i.rt()] = cpu.vr[i.ra()] >> (cpu.vr[i.rb()] & 0x78);
    "vsl"    vx(452),  [VD, VA, VB]      VectorShiftWhole => cpu.vr[i.rt()] = cpu.vr[i.ra()] << (cpu.vr[i.rb()] & 7);
    "vsr"    vx(708),  [VD, VA, VB]      VectorShiftWhole => cpu.vr[i.rt()] = cpu.vr[i.ra()] >> (cpu.vr[i.rb()] & 7);

    "vmrghb" vx(12),  [VD, VA, VB] VectorPermute => merge::<u8>(cpu, i, HIGH);
    "vmrghh" vx(76),  [VD, VA, VB] VectorPermute => merge::<u16>(cpu, i, HIGH);
    "vmrghw" vx(140), [VD, VA, VB] VectorPermute => merge::<u32>(cpu, i, HIGH);
    "vmrglb" vx(268), [VD, VA, VB] VectorPermute => merge::<u8>(cpu, i, LOW);
    "vmrglh" vx(332), [VD, VA, VB] VectorPermute => merge::<u16>(cpu, i, LOW);
    "vmrglw" vx(396), [VD, VA, VB] VectorPermute => merge::<u32>(cpu, i, LOW);

    "vspltb"   vx(524), [VD, VB, UIMM] VectorPermute => splat::<u8>(cpu, i);
    "vsplth"   vx(588), [VD, VB, UIMM] VectorPermute => splat::<u16>(cpu, i);
    "vspltw"   vx(652), [VD, VB, UIMM] VectorPermute => splat::<u32>(cpu, i);
    "vspltisb" vx(780), [VD, SIMM]     VectorPermute => set(cpu, i, |_, _| SIGNED.extract(i) as i8);
    "vspltish" vx(844), [VD, SIMM]     VectorPermute => set(cpu, i, |_, _| SIGNED.extract(i) as i16);
    "vspltisw" vx(908), [VD, SIMM]     VectorPermute => set(cpu, i, |_, _| SIGNED.extract(i) as i32);

    "vpkuhum" vx(14),  [VD, VA, VB]           VectorPermute => set(cpu, i, |v, n| v.joined::<u16>(n) as u8);
    "vpkuwum" vx(78),  [VD, VA, VB]           VectorPermute => set(cpu, i, |v, n| v.joined::<u32>(n) as u16);
    "vpkuhus" vx(142), [VD, VA, VB, SETS_SAT] VectorPermute => pack::<u16, u8>(cpu, i);
    "vpkuwus" vx(206), [VD, VA, VB, SETS_SAT] VectorPermute => pack::<u32, u16>(cpu, i);
    "vpkshus" vx(270), [VD, VA, VB, SETS_SAT] VectorPermute => pack::<i16, u8>(cpu, i);
    "vpkswus" vx(334), [VD, VA, VB, SETS_SAT] VectorPermute => pack::<i32, u16>(cpu, i);
    "vpkshss" vx(398), [VD, VA, VB, SETS_SAT] VectorPermute => pack::<i16, i8>(cpu, i);
    "vpkswss" vx(462), [VD, VA, VB, SETS_SAT] VectorPermute => pack::<i32, i16>(cpu, i);
    "vpkpx"   vx(782), [VD, VA, VB]           VectorPermute => set(cpu, i, |v, n| pack_pixel(v.joined(n)));

    "vupkhsb" vx(526), [VD, VB] VectorPermute => unpack::<i8, _>(cpu, i, HIGH, i16::from);
    "vupkhsh" vx(590), [VD, VB] VectorPermute => unpack::<i16, _>(cpu, i, HIGH, i32::from);
    "vupkhpx" vx(846), [VD, VB] VectorPermute => unpack(cpu, i, HIGH, unpack_pixel);
    "vupklsb" vx(654), [VD, VB] VectorPermute => unpack::<i8, _>(cpu, i, LOW, i16::from);
    "vupklsh" vx(718), [VD, VB] VectorPermute => unpack::<i16, _>(cpu, i, LOW, i32::from);
    "vupklpx" vx(974), [VD, VB] VectorPermute => unpack(cpu, i, LOW, unpack_pixel);
}

#[inline]
fn vperm(cpu: &mut Cpu, i: Word) {
    let backwards = [cpu.vr[i.rb()].to_le_bytes(), cpu.vr[i.ra()].to_le_bytes()];
    set(cpu, i, |v, n| backwards.as_flattened()[usize::from(!v.c::<u8>(n) % 32)]);
}

#[inline]
fn vsldoi(cpu: &mut Cpu, i: Word) {
    let shift = 8 * i.bits(22, 25);
    cpu.vr[i.rt()] = cpu.vr[i.ra()] << shift | cpu.vr[i.rb()].unbounded_shr(128 - shift);
}

#[inline(always)]
fn merge<E: Integer>(cpu: &mut Cpu, i: Word, half: usize) {
    let first = half * count::<E>() / 2;
    set::<E>(cpu, i, |v, n| if n % 2 == 0 { v.a(first + n / 2) } else { v.b(first + n / 2) });
}

/// The processor ignores the bits of UIMM that an element number does not need.
#[inline(always)]
fn splat<E: Integer>(cpu: &mut Cpu, i: Word) {
    set::<E>(cpu, i, |v, _| v.b(i.ra() % count::<E>()));
}

/// Looking for saturation in a pass of its own lets the host pack in one instruction.
#[inline(always)]
fn pack<Wide: Integer, E: Integer>(cpu: &mut Cpu, i: Word) {
    let v = Sources::of(cpu, i);
    let saturates = |element: Wide| E::saturate(element).1;
    let any =
        (0..count::<Wide>()).fold(false, |any, n| any | saturates(v.a(n)) | saturates(v.b(n)));
    set(cpu, i, |v, n| E::saturate(v.joined::<Wide>(n)).0);
    record_saturation(cpu, any);
}

#[inline(always)]
fn unpack<E: Integer, Wide: Integer>(
    cpu: &mut Cpu,
    i: Word,
    half: usize,
    widen: impl Fn(E) -> Wide,
) {
    set(cpu, i, |v, n| widen(v.b(half * count::<Wide>() + n)));
}

/// 8:8:8:8 to 1:5:5:5, keeping the low bit of the first channel and the high bits of the others.
#[inline]
fn pack_pixel(pixel: u32) -> u16 {
    (pixel >> 9 & 0xfc00 | pixel >> 6 & 0x3e0 | pixel >> 3 & 0x1f) as u16
}

/// 1:5:5:5 to 8:8:8:8, extending the first channel with its sign and the others with zeros.
#[inline]
fn unpack_pixel(pixel: i16) -> i32 {
    let pixel = i32::from(pixel);
    pixel >> 15 << 24 | (pixel & 0x7c00) << 6 | (pixel & 0x3e0) << 3 | pixel & 0x1f
}
