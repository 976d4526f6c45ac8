//! Integer logic, rotates and shifts. These take rS and write rA.

use crate::ppc::table::{notation::*, table};
use crate::ppc::{Cpu, Field, Part, Role, Word};

const SHIFT6: Field = B.with_high_bits(30, 30);
const BOUND6: Field = C.with_high_bits(26, 26);

const RA_MERGED: Part = Part::Gpr(A, Role::Merged);
const SH: Part = Part::Immediate(B);
const MB: Part = Part::Immediate(C);
const ME: Part = Part::Immediate(Field::bits(26, 30));
const SH6: Part = Part::Immediate(SHIFT6);
const M6: Part = Part::Immediate(BOUND6);

table! { |cpu, bus, i|
    "andi."  op(28),     [RA_OUT, RS, UI, SETS_CR0, READS_SO] Simple => and_immediate(cpu, i, i.ui());
    "andis." op(29),     [RA_OUT, RS, UI, SETS_CR0, READS_SO] Simple => and_immediate(cpu, i, i.ui() << 16);
    "ori"    op(24),     [RA_OUT, RS, UI]         Simple => cpu.gpr[i.ra()] = cpu.gpr[i.rs()] | i.ui();
    "oris"   op(25),     [RA_OUT, RS, UI]         Simple => cpu.gpr[i.ra()] = cpu.gpr[i.rs()] | i.ui() << 16;
    "xori"   op(26),     [RA_OUT, RS, UI]         Simple => cpu.gpr[i.ra()] = cpu.gpr[i.rs()] ^ i.ui();
    "xoris"  op(27),     [RA_OUT, RS, UI]         Simple => cpu.gpr[i.ra()] = cpu.gpr[i.rs()] ^ i.ui() << 16;
    "and"    x(31, 28),  [RA_OUT, RS, RB, RC]     Simple => binary(cpu, i, |s, b| s & b);
    "andc"   x(31, 60),  [RA_OUT, RS, RB, RC]     Simple => binary(cpu, i, |s, b| s & !b);
    "nand"   x(31, 476), [RA_OUT, RS, RB, RC]     Simple => binary(cpu, i, |s, b| !(s & b));
    "or"     x(31, 444), [RA_OUT, RS, RB, RC]     Simple => binary(cpu, i, |s, b| s | b);
    "orc"    x(31, 412), [RA_OUT, RS, RB, RC]     Simple => binary(cpu, i, |s, b| s | !b);
    "nor"    x(31, 124), [RA_OUT, RS, RB, RC]     Simple => binary(cpu, i, |s, b| !(s | b));
    "xor"    x(31, 316), [RA_OUT, RS, RB, RC]     Simple => binary(cpu, i, |s, b| s ^ b);
    "eqv"    x(31, 284), [RA_OUT, RS, RB, RC]     Simple => binary(cpu, i, |s, b| !(s ^ b));
    "cntlzw" x(31, 26),  [RA_OUT, RS, RC]         Simple => unary(cpu, i, |s| (s as u32).leading_zeros().into());
    "cntlzd" x(31, 58),  [RA_OUT, RS, RC, BITS64] Simple => unary(cpu, i, |s| s.leading_zeros().into());
    "extsb"  x(31, 954), [RA_OUT, RS, RC]         Shift  => unary(cpu, i, |s| s as i8 as u64);
    "extsh"  x(31, 922), [RA_OUT, RS, RC]         Shift  => unary(cpu, i, |s| s as i16 as u64);
    "extsw"  x(31, 986), [RA_OUT, RS, RC, BITS64] Shift  => unary(cpu, i, |s| s as i32 as u64);

    "rlwinm" op(21),     [RA_OUT, RS, SH, MB, ME, RC]         Shift => unary(cpu, i, |s| rotate_word(s, sh(i)) & word_mask(i));
    "rlwnm"  op(23),     [RA_OUT, RS, RB, MB, ME, RC]         Shift => binary(cpu, i, |s, b| rotate_word(s, b as u32) & word_mask(i));
    "rlwimi" op(20),     [RA_MERGED, RS, SH, MB, ME, RC]      RotateInsert => insert(cpu, i, word_mask(i), |s| rotate_word(s, sh(i)));
    "rldicl" x(30, 0),   [RA_OUT, RS, SH6, M6, RC, BITS64]    Shift => unary(cpu, i, |s| s.rotate_left(sh6(i)) & mask(m6(i), 63));
    "rldicr" x(30, 2),   [RA_OUT, RS, SH6, M6, RC, BITS64]    Shift => unary(cpu, i, |s| s.rotate_left(sh6(i)) & mask(0, m6(i)));
    "rldic"  x(30, 4),   [RA_OUT, RS, SH6, M6, RC, BITS64]    Shift => unary(cpu, i, |s| s.rotate_left(sh6(i)) & mask(m6(i), 63 - sh6(i)));
    "rldimi" x(30, 6),   [RA_MERGED, RS, SH6, M6, RC, BITS64] Shift => insert(cpu, i, mask(m6(i), 63 - sh6(i)), |s| s.rotate_left(sh6(i)));
    "rldcl"  x(30, 8),   [RA_OUT, RS, RB, M6, RC, BITS64]     Shift => binary(cpu, i, |s, b| s.rotate_left(b as u32) & mask(m6(i), 63));
    "rldcr"  x(30, 9),   [RA_OUT, RS, RB, M6, RC, BITS64]     Shift => binary(cpu, i, |s, b| s.rotate_left(b as u32) & mask(0, m6(i)));

    "slw"    x(31, 24),  [RA_OUT, RS, RB, RC]                   Shift => binary(cpu, i, |s, b| low_word(s << (b & 63)));
    "srw"    x(31, 536), [RA_OUT, RS, RB, RC]                   Shift => binary(cpu, i, |s, b| low_word(s) >> (b & 63));
    "sld"    x(31, 27),  [RA_OUT, RS, RB, RC, BITS64]           Shift => binary(cpu, i, |s, b| s.unbounded_shl(b as u32 & 127));
    "srd"    x(31, 539), [RA_OUT, RS, RB, RC, BITS64]           Shift => binary(cpu, i, |s, b| s.unbounded_shr(b as u32 & 127));
    "sraw"   x(31, 792), [RA_OUT, RS, RB, RC, SETS_CA]          ShiftAlgebraic => shift_word_algebraic(cpu, i, cpu.gpr[i.rb()] as u32 & 63);
    "srawi"  x(31, 824), [RA_OUT, RS, SH, RC, SETS_CA]          ShiftAlgebraic => shift_word_algebraic(cpu, i, sh(i));
    "srad"   x(31, 794), [RA_OUT, RS, RB, RC, SETS_CA, BITS64]  ShiftAlgebraic => shift_algebraic(cpu, i, cpu.gpr[i.rs()] as i64, cpu.gpr[i.rb()] as u32 & 127);
    "sradi"  x(31, 826), [RA_OUT, RS, SH6, RC, SETS_CA, BITS64] ShiftAlgebraic => shift_algebraic(cpu, i, cpu.gpr[i.rs()] as i64, sh6(i));
}

#[inline]
fn sh(i: Word) -> u32 {
    i.bits(16, 20)
}

#[inline]
fn sh6(i: Word) -> u32 {
    SHIFT6.extract(i) as u32
}

#[inline]
fn m6(i: Word) -> u32 {
    BOUND6.extract(i) as u32
}

#[inline]
fn low_word(value: u64) -> u64 {
    (value as u32).into()
}

/// Ones from bit `begin` to bit `end`, wrapping round if `begin` is the greater.
#[inline]
fn mask(begin: u32, end: u32) -> u64 {
    let (from_begin, to_end) = (u64::MAX >> begin, u64::MAX << (63 - end));
    if begin <= end { from_begin & to_end } else { from_begin | to_end }
}

#[inline]
fn word_mask(i: Word) -> u64 {
    mask(i.bits(21, 25) + 32, i.bits(26, 30) + 32)
}

/// The rotated word appears in both halves, which a wrapping mask can show.
#[inline]
fn rotate_word(value: u64, count: u32) -> u64 {
    let rotated = u64::from((value as u32).rotate_left(count));
    rotated << 32 | rotated
}

#[inline]
fn unary(cpu: &mut Cpu, i: Word, operation: impl Fn(u64) -> u64) {
    let result = operation(cpu.gpr[i.rs()]);
    cpu.gpr[i.ra()] = result;
    if i.records() {
        cpu.record(result);
    }
}

#[inline]
fn binary(cpu: &mut Cpu, i: Word, operation: impl Fn(u64, u64) -> u64) {
    let b = cpu.gpr[i.rb()];
    unary(cpu, i, |s| operation(s, b));
}

#[inline]
fn insert(cpu: &mut Cpu, i: Word, mask: u64, rotate: impl Fn(u64) -> u64) {
    let kept = cpu.gpr[i.ra()] & !mask;
    unary(cpu, i, |s| rotate(s) & mask | kept);
}

#[inline]
fn and_immediate(cpu: &mut Cpu, i: Word, immediate: u64) {
    let result = cpu.gpr[i.rs()] & immediate;
    cpu.gpr[i.ra()] = result;
    cpu.record(result);
}

#[inline]
fn shift_word_algebraic(cpu: &mut Cpu, i: Word, count: u32) {
    shift_algebraic(cpu, i, (cpu.gpr[i.rs()] as i32).into(), count);
}

/// The carry is set when a negative value loses a one bit.
#[inline]
fn shift_algebraic(cpu: &mut Cpu, i: Word, value: i64, count: u32) {
    let result = value.unbounded_shr(count);
    cpu.carry = value < 0 && result.unbounded_shl(count) != value;
    unary(cpu, i, |_| result as u64);
}
