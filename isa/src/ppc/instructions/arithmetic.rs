//! Integer add, subtract, multiply, divide and compare.

use std::cmp::Ordering;

use crate::bus::{Bus, Operands};
use crate::ppc::table::{notation::*, table};
use crate::ppc::{Cpu, Field, Part, Register, Role, Trap, Word};

const RA_OR_ZERO: Part = Part::GprOrZero(A, Role::Source);
const USES_CA: Part = Part::Implicit(Register::Carry, Role::Merged);
const L: Part = Part::Doubleword(Field::bits(10, 10));
const TO: Part = Part::Immediate(T);

// Subtraction is ~a + b + 1, as in the manuals, which makes one rule for carry and overflow.
table! { |cpu, bus, i|
    "addi"   op(14),     [RT, RA_OR_ZERO, SI]          Simple   => add_immediate(cpu, i, i.si());
    "addis"  op(15),     [RT, RA_OR_ZERO, SI]          Simple   => add_immediate(cpu, i, i.si() << 16);
    "addic"  op(12),     [RT, RA, SI, SETS_CA]         CarryOut => add_immediate_carrying(cpu, i, ra(cpu, i), false);
    "addic." op(13),     [RT, RA, SI, SETS_CA, SETS_CR0, READS_SO] CarryOut => addic_record(cpu, i);
    "subfic" op(8),      [RT, RA, SI, SETS_CA]         CarryOut => add_immediate_carrying(cpu, i, !ra(cpu, i), true);
    "add"    x(31, 266), [RT, RA, RB, OE, RC]          Simple   => add(cpu, bus, i, ra(cpu, i), rb(cpu, i), false);
    "subf"   x(31, 40),  [RT, RA, RB, OE, RC]          Simple   => add(cpu, bus, i, !ra(cpu, i), rb(cpu, i), true);
    "neg"    x(31, 104), [RT, RA, OE, RC]              Simple   => add(cpu, bus, i, !ra(cpu, i), 0, true);
    "addc"   x(31, 10),  [RT, RA, RB, OE, RC, SETS_CA] CarryOut => add_carrying(cpu, bus, i, ra(cpu, i), rb(cpu, i), false);
    "subfc"  x(31, 8),   [RT, RA, RB, OE, RC, SETS_CA] CarryOut => add_carrying(cpu, bus, i, !ra(cpu, i), rb(cpu, i), true);
    "adde"   x(31, 138), [RT, RA, RB, OE, RC, USES_CA] CarryIn  => add_carrying(cpu, bus, i, ra(cpu, i), rb(cpu, i), cpu.carry);
    "subfe"  x(31, 136), [RT, RA, RB, OE, RC, USES_CA] CarryIn  => add_carrying(cpu, bus, i, !ra(cpu, i), rb(cpu, i), cpu.carry);
    "addme"  x(31, 234), [RT, RA, OE, RC, USES_CA]     CarryIn  => add_carrying(cpu, bus, i, ra(cpu, i), u64::MAX, cpu.carry);
    "subfme" x(31, 232), [RT, RA, OE, RC, USES_CA]     CarryIn  => add_carrying(cpu, bus, i, !ra(cpu, i), u64::MAX, cpu.carry);
    "addze"  x(31, 202), [RT, RA, OE, RC, USES_CA]     CarryIn  => add_carrying(cpu, bus, i, ra(cpu, i), 0, cpu.carry);
    "subfze" x(31, 200), [RT, RA, OE, RC, USES_CA]     CarryIn  => add_carrying(cpu, bus, i, !ra(cpu, i), 0, cpu.carry);

    "mulli"  op(7),      [RT, RA, SI]                  MultiplyImmediate => mulli(cpu, bus, i);
    "mullw"  x(31, 235), [RT, RA, RB, OE, RC]          Multiply       => mullw(cpu, bus, i);
    "mulhw"  x(31, 75),  [RT, RA, RB, RC]              Multiply       => multiply_high(cpu, bus, i, signed_word);
    "mulhwu" x(31, 11),  [RT, RA, RB, RC]              Multiply       => multiply_high(cpu, bus, i, unsigned_word);
    "mulld"  x(31, 233), [RT, RA, RB, OE, RC, BITS64]  MultiplyDouble => mulld(cpu, bus, i);
    "mulhd"  x(31, 73),  [RT, RA, RB, RC, BITS64]      MultiplyDouble => multiply_high_double(cpu, i, signed);
    "mulhdu" x(31, 9),   [RT, RA, RB, RC, BITS64]      MultiplyDouble => multiply_high_double(cpu, i, i128::from);
    "divw"   x(31, 491), [RT, RA, RB, OE, RC]          Divide         => divw(cpu, bus, i);
    "divwu"  x(31, 459), [RT, RA, RB, OE, RC]          Divide         => divide_unsigned(cpu, bus, i, u32::MAX.into());
    "divd"   x(31, 489), [RT, RA, RB, OE, RC, BITS64]  DivideDouble   => divd(cpu, bus, i);
    "divdu"  x(31, 457), [RT, RA, RB, OE, RC, BITS64]  DivideDouble   => divide_unsigned(cpu, bus, i, u64::MAX);

    "cmp"    x(31, 0),   [BF, L, RA, RB, READS_SO]     Compare => compare(cpu, i, rb(cpu, i), signed_order);
    "cmpi"   op(11),     [BF, L, RA, SI, READS_SO]     Compare => compare(cpu, i, i.si(), signed_order);
    "cmpl"   x(31, 32),  [BF, L, RA, RB, READS_SO]     Compare => compare(cpu, i, rb(cpu, i), unsigned_order);
    "cmpli"  op(10),     [BF, L, RA, UI, READS_SO]     Compare => compare(cpu, i, i.ui(), unsigned_order);
    "tw"     x(31, 4),   [TO, RA, RB]                  Trap    => trap_if(cpu, i, rb(cpu, i), false);
    "twi"    op(3),      [TO, RA, SI]                  Trap    => trap_if(cpu, i, i.si(), false);
    "td"     x(31, 68),  [TO, RA, RB, BITS64]          Trap    => trap_if(cpu, i, rb(cpu, i), true);
    "tdi"    op(2),      [TO, RA, SI, BITS64]          Trap    => trap_if(cpu, i, i.si(), true);
}

#[inline]
fn ra(cpu: &Cpu, i: Word) -> u64 {
    cpu.gpr[i.ra()]
}

#[inline]
fn rb(cpu: &Cpu, i: Word) -> u64 {
    cpu.gpr[i.rb()]
}

#[inline]
fn signed_word(value: u64) -> i64 {
    (value as i32).into()
}

#[inline]
fn unsigned_word(value: u64) -> i64 {
    (value as u32).into()
}

fn signed(value: u64) -> i128 {
    (value as i64).into()
}

#[inline]
fn set_result(cpu: &mut Cpu, i: Word, result: u64) {
    cpu.gpr[i.rt()] = result;
    if i.records() {
        cpu.record(result);
    }
}

/// Overflow comes first, because cr0 copies the new XER\[SO\].
#[inline]
fn set_result_and_overflow(cpu: &mut Cpu, bus: &mut impl Bus, i: Word, result: u64, over: bool) {
    if i.oe() {
        if over && !cpu.summary_overflow {
            bus.operands(Operands::SummaryOverflowChanged);
        }
        cpu.overflow = over;
        cpu.summary_overflow |= over;
    }
    set_result(cpu, i, result);
}

#[inline]
fn sum(a: u64, b: u64, carry_in: bool) -> u64 {
    a.wrapping_add(b).wrapping_add(carry_in.into())
}

#[inline]
fn carries(cpu: &Cpu, a: u64, b: u64, carry_in: bool) -> bool {
    cpu.is_negative(a & b | (a | b) & !sum(a, b, carry_in))
}

#[inline]
fn add_immediate(cpu: &mut Cpu, i: Word, immediate: u64) {
    cpu.gpr[i.rt()] = cpu.gpr_or_zero(i.ra()).wrapping_add(immediate);
}

#[inline]
fn add_immediate_carrying(cpu: &mut Cpu, i: Word, a: u64, carry_in: bool) {
    cpu.carry = carries(cpu, a, i.si(), carry_in);
    cpu.gpr[i.rt()] = sum(a, i.si(), carry_in);
}

#[inline]
fn addic_record(cpu: &mut Cpu, i: Word) {
    add_immediate_carrying(cpu, i, ra(cpu, i), false);
    cpu.record(cpu.gpr[i.rt()]);
}

#[inline]
fn add(cpu: &mut Cpu, bus: &mut impl Bus, i: Word, a: u64, b: u64, carry_in: bool) {
    let result = sum(a, b, carry_in);
    let overflow = cpu.is_negative((a ^ result) & (b ^ result));
    set_result_and_overflow(cpu, bus, i, result, overflow);
}

#[inline]
fn add_carrying(cpu: &mut Cpu, bus: &mut impl Bus, i: Word, a: u64, b: u64, carry_in: bool) {
    cpu.carry = carries(cpu, a, b, carry_in);
    add(cpu, bus, i, a, b, carry_in);
}

/// Multipliers stop early when the upper bits of the second operand are all alike.
#[inline]
fn report_multiplier(bus: &mut impl Bus, multiplier: i64) {
    let magnitude = multiplier ^ (multiplier >> 63);
    bus.operands(Operands::MultiplierBits(65 - magnitude.leading_zeros() as u8));
}

fn mulli(cpu: &mut Cpu, bus: &mut impl Bus, i: Word) {
    report_multiplier(bus, i.si() as i64);
    cpu.gpr[i.rt()] = ra(cpu, i).wrapping_mul(i.si());
}

fn mullw(cpu: &mut Cpu, bus: &mut impl Bus, i: Word) {
    let multiplier = signed_word(rb(cpu, i));
    report_multiplier(bus, multiplier);
    let product = signed_word(ra(cpu, i)) * multiplier;
    set_result_and_overflow(cpu, bus, i, product as u64, i32::try_from(product).is_err());
}

fn multiply_high(cpu: &mut Cpu, bus: &mut impl Bus, i: Word, extend: impl Fn(u64) -> i64) {
    let multiplier = extend(rb(cpu, i));
    report_multiplier(bus, multiplier);
    set_result(cpu, i, extend(ra(cpu, i)).wrapping_mul(multiplier) as u64 >> 32);
}

fn mulld(cpu: &mut Cpu, bus: &mut impl Bus, i: Word) {
    let (product, overflow) = (ra(cpu, i) as i64).overflowing_mul(rb(cpu, i) as i64);
    set_result_and_overflow(cpu, bus, i, product as u64, overflow);
}

fn multiply_high_double(cpu: &mut Cpu, i: Word, extend: impl Fn(u64) -> i128) {
    set_result(cpu, i, (extend(ra(cpu, i)).wrapping_mul(extend(rb(cpu, i))) >> 64) as u64);
}

/// The architecture leaves the quotient of an impossible division undefined. Here it is 0.
fn set_quotient(cpu: &mut Cpu, bus: &mut impl Bus, i: Word, quotient: Option<u64>) {
    set_result_and_overflow(cpu, bus, i, quotient.unwrap_or(0), quotient.is_none());
}

fn divw(cpu: &mut Cpu, bus: &mut impl Bus, i: Word) {
    let quotient = (ra(cpu, i) as i32).checked_div(rb(cpu, i) as i32);
    set_quotient(cpu, bus, i, quotient.map(|quotient| (quotient as u32).into()));
}

fn divd(cpu: &mut Cpu, bus: &mut impl Bus, i: Word) {
    let quotient = (ra(cpu, i) as i64).checked_div(rb(cpu, i) as i64);
    set_quotient(cpu, bus, i, quotient.map(|quotient| quotient as u64));
}

fn divide_unsigned(cpu: &mut Cpu, bus: &mut impl Bus, i: Word, width_mask: u64) {
    set_quotient(cpu, bus, i, (ra(cpu, i) & width_mask).checked_div(rb(cpu, i) & width_mask));
}

#[inline]
fn signed_order(a: u64, b: u64, doubleword: bool) -> Ordering {
    if doubleword { (a as i64).cmp(&(b as i64)) } else { (a as i32).cmp(&(b as i32)) }
}

#[inline]
fn unsigned_order(a: u64, b: u64, doubleword: bool) -> Ordering {
    if doubleword { a.cmp(&b) } else { (a as u32).cmp(&(b as u32)) }
}

#[inline]
fn compare(cpu: &mut Cpu, i: Word, b: u64, order: impl Fn(u64, u64, bool) -> Ordering) {
    cpu.set_comparison(i.bf(), order(ra(cpu, i), b, i.bit(10)));
}

fn trap_if(cpu: &Cpu, i: Word, b: u64, doubleword: bool) -> Result<(), Trap> {
    let signed = signed_order(ra(cpu, i), b, doubleword);
    let unsigned = unsigned_order(ra(cpu, i), b, doubleword);
    let holds = i.bit(6) && signed.is_lt()
        || i.bit(7) && signed.is_gt()
        || i.bit(8) && signed.is_eq()
        || i.bit(9) && unsigned.is_lt()
        || i.bit(10) && unsigned.is_gt();
    if holds { Err(Trap::Condition) } else { Ok(()) }
}
