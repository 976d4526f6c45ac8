//! Moves between floating-point registers, and to and from FPSCR.

use super::fpscr::*;
use super::{CR1, FPSCR, FRB, FRT, SIGN, UNDEFINED_HIGH_WORD, record};
use crate::ppc::table::{notation::*, table};
use crate::ppc::{Cpu, Field, Part, Register, Role, Trap, Word};

const READS_FPSCR: Part = Part::Implicit(Register::Fpscr, Role::Source);
const BIT: Part = Part::Immediate(T);
const TO_FIELD: Part = Part::Immediate(Field::bits(6, 8));
const FROM_FIELD: Part = Part::Immediate(Field::bits(11, 13));
const FLM: Part = Part::Immediate(Field::bits(7, 14));
const U: Part = Part::Immediate(Field::bits(16, 19));
const RM: Part = Part::Immediate(Field::bits(19, 20));

/// POWER9's variants of `mffs` differ in bits that older processors ignore. glibc relies on that: it
/// runs these three everywhere, and then sets the rounding mode itself if they did not.
const fn mffs_variant(number: u32) -> u32 {
    x(63, 583) | number << 16
}

table! { |cpu, bus, i|
    "fmr"    x(63, 72),  [FRT, FRB, CR1] Float => set(cpu, i, cpu.fpr[i.rb()]);
    "fneg"   x(63, 40),  [FRT, FRB, CR1] Float => set(cpu, i, cpu.fpr[i.rb()] ^ SIGN);
    "fabs"   x(63, 264), [FRT, FRB, CR1] Float => set(cpu, i, cpu.fpr[i.rb()] & !SIGN);
    "fnabs"  x(63, 136), [FRT, FRB, CR1] Float => set(cpu, i, cpu.fpr[i.rb()] | SIGN);

    "mffs"     x(63, 583),       [FRT, CR1, READS_FPSCR] FloatStatus => mffs(cpu, i);
    "mffscrn"  mffs_variant(22), [FRT, FRB, READS_FPSCR] FloatStatus => mffs(cpu, i);
    "mffscrni" mffs_variant(23), [FRT, RM, READS_FPSCR]  FloatStatus => mffs(cpu, i);
    "mffsl"    mffs_variant(24), [FRT, READS_FPSCR]      FloatStatus => mffs(cpu, i);

    "mcrfs"  x(63, 64),  [BF, FROM_FIELD, FPSCR]   FloatStatus => mcrfs(cpu, i);
    "mtfsf"  x(63, 711), [FLM, FRB, CR1, FPSCR]    FloatStatus => mtfsf(cpu, i);
    "mtfsfi" x(63, 134), [TO_FIELD, U, CR1, FPSCR] FloatStatus => set_status(cpu, i, field(i.bf()), i.bits(16, 19) * 0x1111_1111);
    "mtfsb0" x(63, 70),  [BIT, CR1, FPSCR]         FloatStatus => set_status(cpu, i, bit(i.bits(6, 10)), 0);
    "mtfsb1" x(63, 38),  [BIT, CR1, FPSCR]         FloatStatus => set_status(cpu, i, u32::MAX, raise(cpu.fpscr, bit(i.bits(6, 10))));
}

#[inline]
fn set(cpu: &mut Cpu, i: Word, bits: u64) {
    cpu.fpr[i.rt()] = bits;
    record(cpu, i);
}

fn field(number: usize) -> u32 {
    0xf000_0000 >> (4 * number)
}

fn mffs(cpu: &mut Cpu, i: Word) {
    set(cpu, i, UNDEFINED_HIGH_WORD | u64::from(cpu.fpscr));
}

/// Reading a field this way clears its sticky bits.
fn mcrfs(cpu: &mut Cpu, i: Word) {
    cpu.cr[i.bf()] = (cpu.fpscr >> (28 - 4 * i.bfa())) as u8 & 0xf;
    cpu.fpscr = summarised(cpu.fpscr & !(field(i.bfa()) & (FX | EXCEPTIONS)));
}

fn mtfsf(cpu: &mut Cpu, i: Word) -> Result<(), Trap> {
    let mask = (0..8).filter(|&number| i.bit(7 + number as u32)).map(field).sum();
    set_status(cpu, i, mask, cpu.fpr[i.rb()] as u32)
}

/// Writes the bits in `mask`; FX changes only if it is one of them. To bring an exception bit and
/// its enable together is to cause that exception.
fn set_status(cpu: &mut Cpu, i: Word, mask: u32, value: u32) -> Result<(), Trap> {
    let (old, new) = (cpu.fpscr, summarised(cpu.fpscr & !mask | value & mask));
    cpu.fpscr = new;
    record(cpu, i);
    trap_if(cpu, enabled(new, new & !old) | enabled(new & !old, new) != 0)
}
