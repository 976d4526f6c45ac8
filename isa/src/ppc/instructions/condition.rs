//! Logic on the condition register, and moves to and from it.

use crate::ppc::table::{notation::*, table};
use crate::ppc::{Class, Cpu, Field, Instruction, Part, Register, Role, Word};

/// Turns `mfcr` and `mtcrf` into their single-field forms.
const ONE_FIELD: u32 = bit(11);
const FXM: Field = Field::bits(12, 19);

const BT: Part = Part::CrBit(T, Role::Merged);
const BA: Part = Part::CrBit(A, Role::Source);
const BB: Part = Part::CrBit(B, Role::Source);
const BFA: Part = Part::CrField(Field::bits(11, 13), Role::Source);
const FROM_FIELDS: Part = Part::CrMask(FXM, Role::Source);
const TO_FIELDS: Part = Part::CrMask(FXM, Role::Result);
const CLEARS_CA: Part = Part::Implicit(Register::Carry, Role::Merged);
const CLEARS_OV: Part = Part::Implicit(Register::Overflow, Role::Merged);

table! { |cpu, bus, i|
    "crand"  x(19, 257), [BT, BA, BB] ConditionLogic => logic(cpu, i, |a, b| a & b);
    "crandc" x(19, 129), [BT, BA, BB] ConditionLogic => logic(cpu, i, |a, b| a & !b);
    "crnand" x(19, 225), [BT, BA, BB] ConditionLogic => logic(cpu, i, |a, b| !(a & b));
    "cror"   x(19, 449), [BT, BA, BB] ConditionLogic => logic(cpu, i, |a, b| a | b);
    "crorc"  x(19, 417), [BT, BA, BB] ConditionLogic => logic(cpu, i, |a, b| a | !b);
    "crnor"  x(19, 33),  [BT, BA, BB] ConditionLogic => logic(cpu, i, |a, b| !(a | b));
    "crxor"  x(19, 193), [BT, BA, BB] ConditionLogic => logic(cpu, i, |a, b| a ^ b);
    "creqv"  x(19, 289), [BT, BA, BB] ConditionLogic => logic(cpu, i, |a, b| a == b);
    "mcrf"   x(19, 0),   [BF, BFA]    ConditionLogic => cpu.cr[i.bf()] = cpu.cr[i.bfa()];

    "mfcr"   x(31, 19),              [RT, Part::WholeCr(Role::Source)]   MoveFromCondition  => cpu.gpr[i.rt()] = cpu.condition().into();
    "mfocrf" x(31, 19) | ONE_FIELD,  [RT, FROM_FIELDS]                   MoveFromCondition  => mfocrf(cpu, i);
    "mtcrf"  x(31, 144),             [TO_FIELDS, RS]                     MoveToCondition    => mtcrf(cpu, i);
    "mtocrf" x(31, 144) | ONE_FIELD, [TO_FIELDS, RS]                     MoveToCondition    => mtcrf(cpu, i);
    "mcrxr"  x(31, 512),             [BF, CLEARS_CA, CLEARS_OV, CLASSIC] MoveXerToCondition => mcrxr(cpu, i);
}

/// The word as a processor older than the single-field forms reads it: their bits are reserved
/// there, and ignored.
pub(in crate::ppc) fn without_single_field_form(instruction: Instruction) -> u32 {
    let word = instruction.word().0;
    match instruction.row().class {
        Class::MoveFromCondition => word & !(ONE_FIELD | FXM.mask()),
        Class::MoveToCondition => word & !ONE_FIELD,
        _ => word,
    }
}

#[inline]
fn logic(cpu: &mut Cpu, i: Word, operation: impl Fn(bool, bool) -> bool) {
    let result = operation(cpu.condition_bit(i.ra()), cpu.condition_bit(i.rb()));
    cpu.set_condition_bit(i.rt(), result);
}

fn mfocrf(cpu: &mut Cpu, i: Word) {
    let fields = i.selected_fields().map(|field| u64::from(cpu.cr[field]) << (28 - 4 * field));
    cpu.gpr[i.rt()] = fields.sum();
}

fn mtcrf(cpu: &mut Cpu, i: Word) {
    for field in i.selected_fields() {
        cpu.cr[field] = (cpu.gpr[i.rs()] >> (28 - 4 * field)) as u8 & 0xf;
    }
}

fn mcrxr(cpu: &mut Cpu, i: Word) {
    let xer = cpu.xer();
    cpu.cr[i.bf()] = (xer >> 28) as u8;
    cpu.set_xer(xer & 0x0fff_ffff);
}
