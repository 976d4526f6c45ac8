//! Special registers, the machine state register, and instructions that need the system.

use crate::ppc::table::{notation::*, table};
use crate::ppc::{Cpu, Field, Part, Register, Role, Trap, Word, msr, spr};

const NUMBER: Field = A.with_high_bits(16, 20);
const FROM_SPR: Part = Part::Spr(NUMBER, Role::Source);
const TO_SPR: Part = Part::Spr(NUMBER, Role::Result);
const READS_MSR: Part = Part::Implicit(Register::Msr, Role::Source);
const SETS_MSR: Part = Part::Implicit(Register::Msr, Role::Merged);
/// Asks for a change to EE and RI alone.
const ONLY_INTERRUPTS: Part = Part::Optional(Field::bits(15, 15));
const SR: Part = Part::Immediate(Field::bits(12, 15));

table! { |cpu, bus, i|
    "sc"      op(17) | bit(30), []                                      System          => Err(Trap::SystemCall);
    "mfspr"   x(31, 339),       [RT, FROM_SPR]                          MoveFromSpecial => mfspr(cpu, i);
    "mftb"    x(31, 371),       [RT, FROM_SPR]                          MoveFromSpecial => mftb(cpu, i);
    "mtspr"   x(31, 467),       [TO_SPR, RS]                            MoveToSpecial   => mtspr(cpu, i);
    "mfmsr"   x(31, 83),        [RT, READS_MSR]                         MoveFromMsr     => mfmsr(cpu, i);
    "mtmsr"   x(31, 146),       [RS, ONLY_INTERRUPTS, SETS_MSR]         MoveToMsr       => mtmsr(cpu, i, u32::MAX.into());
    "mtmsrd"  x(31, 178),       [RS, ONLY_INTERRUPTS, SETS_MSR, BITS64] MoveToMsr       => mtmsr(cpu, i, u64::MAX);

    // Interrupts and address translation belong to the simulated system, so these only have names.
    "rfi"     x(19, 50),        []                System => supervisor_only(cpu);
    "rfid"    x(19, 18),        [BITS64]          System => supervisor_only(cpu);
    "dcbi"    x(31, 470),       [BASE, INDEX]     System => supervisor_only(cpu);
    "mfsr"    x(31, 595),       [RT, SR]          System => supervisor_only(cpu);
    "mfsrin"  x(31, 659),       [RT, RB]          System => supervisor_only(cpu);
    "mtsr"    x(31, 210),       [SR, RS]          System => supervisor_only(cpu);
    "mtsrin"  x(31, 242),       [RS, RB]          System => supervisor_only(cpu);
    "tlbie"   x(31, 306),       [RB]              System => supervisor_only(cpu);
    "tlbld"   x(31, 978),       [RB]              System => supervisor_only(cpu);
    "tlbli"   x(31, 1010),      [RB]              System => supervisor_only(cpu);
    "tlbsync" x(31, 566),       []                System => supervisor_only(cpu);
    "eciwx"   x(31, 310),       [RT, BASE, INDEX] System => Err(Trap::Unsupported);
    "ecowx"   x(31, 438),       [RS, BASE, INDEX] System => Err(Trap::Unsupported);
}

fn in_user_state(cpu: &Cpu) -> bool {
    cpu.msr() & msr::PR != 0
}

fn supervisor_only(cpu: &Cpu) -> Result<(), Trap> {
    Err(if in_user_state(cpu) { Trap::Privileged } else { Trap::Unsupported })
}

fn check_privilege(cpu: &Cpu, i: Word) -> Result<(), Trap> {
    if spr::is_privileged(i.spr()) && in_user_state(cpu) { Err(Trap::Privileged) } else { Ok(()) }
}

#[inline]
fn mfspr(cpu: &mut Cpu, i: Word) -> Result<(), Trap> {
    check_privilege(cpu, i)?;
    cpu.gpr[i.rt()] = match i.spr() {
        spr::XER => cpu.xer().into(),
        spr::LR => cpu.lr,
        spr::CTR => cpu.ctr,
        spr::VRSAVE => cpu.vrsave.into(),
        spr::TBL => cpu.time_base,
        spr::TBU => cpu.time_base >> 32,
        spr::PVR => cpu.model.pvr.into(),
        number => cpu.monitor.read(number)?,
    };
    Ok(())
}

fn mftb(cpu: &mut Cpu, i: Word) -> Result<(), Trap> {
    if matches!(i.spr(), spr::TBL | spr::TBU) { mfspr(cpu, i) } else { Err(Trap::Illegal) }
}

#[inline]
fn mtspr(cpu: &mut Cpu, i: Word) -> Result<(), Trap> {
    check_privilege(cpu, i)?;
    let value = cpu.gpr[i.rs()];
    match i.spr() {
        spr::XER => cpu.set_xer(value as u32),
        spr::LR => cpu.lr = value,
        spr::CTR => cpu.ctr = value,
        spr::VRSAVE => cpu.vrsave = value as u32,
        number => cpu.monitor.write(number, value)?,
    }
    Ok(())
}

fn mfmsr(cpu: &mut Cpu, i: Word) {
    cpu.msr_used_in_user_state |= in_user_state(cpu);
    cpu.gpr[i.rt()] = cpu.msr();
}

/// Real hardware traps in user state. Here user code may change the mark and nothing else, so that
/// a driver's marking code runs unchanged inside an ordinary program.
fn mtmsr(cpu: &mut Cpu, i: Word, width_mask: u64) {
    let mut writable = if cpu.model.bits64 && i.bit(15) { msr::EE | msr::RI } else { width_mask };
    if in_user_state(cpu) {
        cpu.msr_used_in_user_state = true;
        writable &= msr::PMM;
    }
    cpu.set_msr(cpu.msr() & !writable | cpu.gpr[i.rs()] & writable);
}
