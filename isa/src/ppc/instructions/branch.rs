//! Branches, and what any instruction means for the flow of control.

use crate::flow::{Branch, BranchKind, Flow};
use crate::ppc::table::{notation::*, table};
use crate::ppc::{
    Class, Cpu, Field, Instruction, Part, Register, Role, Suffix, Word, monitor, spr,
};

const LONG_OFFSET: Field = Field::bits(6, 29).signed().in_words();
const SHORT_OFFSET: Field = Field::bits(16, 29).signed().in_words();

const BO: Part = Part::BranchOptions(T);
const BI: Part = Part::BranchCondition(A);
const BH: Part = Part::Optional(Field::bits(19, 20));
const LK: Part = Part::Suffix(Suffix::Link);
const AA: Part = Part::Suffix(Suffix::Absolute);
const TO_LR: Part = Part::Implicit(Register::Lr, Role::Address);
const TO_CTR: Part = Part::Implicit(Register::Ctr, Role::Address);

table! { |cpu, bus, i|
    "b"     op(18),     [Part::Target(LONG_OFFSET), LK, AA]          Branch => branch(cpu, i, true, direct(cpu, i, LONG_OFFSET));
    "bc"    op(16),     [BO, BI, Part::Target(SHORT_OFFSET), LK, AA] Branch => conditional(cpu, i, direct(cpu, i, SHORT_OFFSET));
    "bclr"  x(19, 16),  [BO, BI, BH, LK, TO_LR]                      Branch => conditional(cpu, i, cpu.lr & !3);
    "bcctr" x(19, 528), [BO, BI, BH, LK, TO_CTR]                     Branch => conditional(cpu, i, cpu.ctr & !3);
}

#[inline]
fn target(address: u64, i: Word, offset: Field) -> u64 {
    let origin = if i.bit(30) { 0 } else { address };
    origin.wrapping_add_signed(offset.extract(i))
}

#[inline]
fn direct(cpu: &Cpu, i: Word, offset: Field) -> u64 {
    target(cpu.pc.wrapping_sub(4), i, offset)
}

#[inline]
fn branch(cpu: &mut Cpu, i: Word, taken: bool, target: u64) {
    if i.links() {
        cpu.lr = cpu.pc;
    }
    if taken {
        cpu.pc = cpu.in_mode(target);
    }
}

#[inline]
fn conditional(cpu: &mut Cpu, i: Word, target: u64) {
    if i.decrements_count() {
        cpu.ctr = cpu.ctr.wrapping_sub(1);
    }
    let count_ok = !i.decrements_count() || (cpu.in_mode(cpu.ctr) == 0) == i.bit(9);
    let condition_ok = !i.tests_condition() || cpu.condition_bit(i.ra()) == i.bit(7);
    branch(cpu, i, count_ok && condition_ok, target);
}

impl Instruction {
    /// What may follow this instruction when it stands at `address`. A target is not yet cut to
    /// the width of the mode.
    pub fn flow(&self, address: u64) -> Flow {
        match self.row().class {
            Class::Branch => Flow::Branch(self.describe_branch(address)),
            Class::System | Class::MoveToMsr | Class::InstructionSync => Flow::ChangesContext,
            Class::MoveFromSpecial if matches!(self.word().spr(), spr::TBL | spr::TBU) => {
                Flow::ReadsClock
            }
            Class::MoveFromSpecial if monitor::is_known(self.word().spr()) => Flow::ReadsClock,
            Class::MoveToSpecial if monitor::is_known(self.word().spr()) => Flow::ChangesContext,
            _ => Flow::Next,
        }
    }

    fn describe_branch(&self, address: u64) -> Branch {
        let (i, row) = (self.word(), self.row());
        let target = row.parts.iter().find_map(|part| match *part {
            Part::Target(offset) => Some(target(address, i, offset)),
            _ => None,
        });
        // Position-independent code links to the next instruction only to learn its address.
        let kind = if i.links() && target != Some(address.wrapping_add(4)) {
            BranchKind::Call
        } else if row.mnemonic == "bclr" {
            BranchKind::Return
        } else {
            BranchKind::Jump
        };
        let conditional = row.mnemonic != "b" && (i.tests_condition() || i.decrements_count());
        Branch { kind, target, conditional }
    }
}
