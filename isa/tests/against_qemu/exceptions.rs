//! All that the comparison leaves out: what the architecture leaves undefined, what QEMU 7.2 gets
//! wrong, and what depends on the system. Estimates stay in, since both sides compute them to full
//! precision.

use porbeagle_isa::ppc::{Class, Model, Part, Role, Row, spr, vscr};

use crate::Case;
use crate::guest::{State, cell};
use crate::support::random::FPSCR_FEX;

const FX: u32 = 0x8000_0000;
const XX: u32 = 0x0200_0000;
const VXSNAN: u32 = 0x0100_0000;
const EXCEPTIONS: u32 = 0x1ff8_0700;
const FR: u32 = 0x4_0000;
const FI: u32 = 0x2_0000;
const FPRF: u32 = 0x1_f000;
const FPRF_CLASS: u32 = 0x1_0000;
const HIGH_WORD: u128 = 0xffff_ffff_0000_0000;

/// Rows with no result to compare.
pub fn left_out(model: Model, row: &Row) -> bool {
    match row.mnemonic {
        // These reach the system, its clock or a device.
        "sc" | "mftb" | "eciwx" | "ecowx" => true,
        // Porbeagle lets user code set the performance monitor mark.
        "mfmsr" | "mtmsr" | "mtmsrd" => true,
        // The contents of the line are undefined.
        "dcba" => true,
        // A G4 runs this as `mfcr`. QEMU gives every processor the later form.
        "mfocrf" => !model.bits64,
        // Processors older than these forms ignore their extra bits. QEMU refuses them.
        "mffsl" | "mffscrn" | "mffscrni" => true,
        // QEMU's series is far outside the architected error unless the operand is small.
        "vexptefp" => true,
        _ => false,
    }
}

/// Whether the form is valid and QEMU can be trusted with it.
pub fn comparable(case: &Case) -> bool {
    let (i, row, cpu) = (case.instruction.word(), case.instruction.row(), &case.before.cpu);
    let loads = |register: usize, words: usize| (register + 32 - i.rt()) % 32 < words.max(1);
    if row.parts.iter().any(|part| matches!(part, Part::Gpr(_, Role::UpdatedBase))) {
        let loads_gpr = matches!(row.class, Class::Load | Class::LoadAlgebraic);
        return i.ra() != 0 && !(loads_gpr && i.ra() == i.rt());
    }
    match row.mnemonic {
        // A load may not overwrite its own address.
        "lmw" => i.ra() < i.rt(),
        "lswi" => !loads(i.ra(), i.nb().div_ceil(4)),
        "lswx" => {
            let words = usize::from(cpu.byte_count).div_ceil(4);
            !loads(i.ra(), words) && !loads(i.rb(), words)
        }
        "bcctr" => !i.decrements_count(),
        "mfocrf" | "mtocrf" => i.selected_fields().count() == 1,
        // QEMU refuses a stream that starts at r0.
        _ if row.class == Class::StartStream => i.ra() != 0,
        // The others hold the time, or are for the system to emulate.
        "mfspr" | "mtspr" => matches!(i.spr(), spr::XER | spr::LR | spr::CTR | spr::VRSAVE),
        // QEMU negates before it rounds, which swaps the modes toward +infinity and -infinity.
        "fnmadd" | "fnmadds" | "fnmsub" | "fnmsubs" => cpu.fpscr & 2 == 0,
        // QEMU's reciprocal of zero is a half.
        "fres" => f64::from_bits(cpu.fpr[i.rb()]) != 0.0,
        // QEMU will not set or clear FPSCR[NI] this way.
        "mtfsb0" | "mtfsb1" if i.rt() == 29 => false,
        // QEMU always traps on an enabled exception, as if MSR[FE0] and MSR[FE1] were set.
        _ => case.after.cpu.fpscr & FPSCR_FEX == 0,
    }
}

/// The bits of each cell that may differ.
pub fn ignored_bits(case: &Case) -> State {
    let (i, row, cpu) = (case.instruction.word(), case.instruction.row(), &case.before.cpu);
    let mut ignored = [0; cell::COUNT];
    let (rt, frt, vd) = (cell::GPR + i.rt(), cell::FPR + i.rt(), cell::VR + i.rt());
    match row.mnemonic {
        // QEMU keeps the reserved bits.
        "mtspr" => (ignored[cell::XER], ignored[cell::VRSAVE]) = (!0xe000_007f, HIGH_WORD),
        "mtvscr" => ignored[cell::VSCR] = !u128::from(vscr::NJ | vscr::SAT),
        // The rest are undefined, and so are the signs that cr0 takes from undefined bits.
        "fctiw" | "fctiwz" | "mffs" => ignored[frt] = HIGH_WORD,
        "lvebx" | "lvehx" | "lvewx" => {
            let size = 1 << i.bits(24, 25);
            let base = if i.ra() == 0 { 0 } else { cpu.gpr[i.ra()] };
            let offset = base.wrapping_add(cpu.gpr[i.rb()]) % 16 / size * size;
            ignored[vd] = !(!(u128::MAX >> (8 * size)) >> (8 * offset));
        }
        "divw" | "divwu" | "divd" | "divdu" if !has_quotient(case) => {
            ignored[rt] = u128::MAX;
            ignored[cell::CR] = if i.records() { 0xe000_0000 } else { 0 };
        }
        "divw" | "divwu" | "mulhw" | "mulhwu" if cpu.model.bits64 => {
            ignored[rt] = HIGH_WORD;
            ignored[cell::CR] = if i.records() { 0xe000_0000 } else { 0 };
        }
        _ => {}
    }
    let status = ignored_status(case);
    ignored[cell::FPSCR] = status.into();
    if i.records() {
        ignored[cell::CR] |= u128::from(status >> 28 << 24);
    }
    ignored
}

fn has_quotient(case: &Case) -> bool {
    let i = case.instruction.word();
    let [a, b] = [i.ra(), i.rb()].map(|register| case.before.cpu.gpr[register]);
    match case.instruction.row().mnemonic {
        "divw" => (a as i32).checked_div(b as i32).is_some(),
        "divwu" => b as u32 != 0,
        "divd" => (a as i64).checked_div(b as i64).is_some(),
        _ => b != 0,
    }
}

/// The bits of FPSCR that may differ.
fn ignored_status(case: &Case) -> u32 {
    use Class::*;
    let (i, row) = (case.instruction.word(), case.instruction.row());
    // QEMU sets FX on any exception, not only on one whose bit was clear.
    let fx = if case.before.cpu.fpscr & EXCEPTIONS == 0 { 0 } else { FX };
    // QEMU classes a single result as a double, so it calls a denormal one normal.
    let single = i.bits(0, 5) == 59 || row.mnemonic == "frsp";
    let denormal = single && (f64::from_bits(case.after.cpu.fpr[i.rt()]) as f32).is_subnormal();
    let class = if denormal { FPRF_CLASS } else { 0 };
    // Infinity times zero plus a signalling NaN is invalid twice over. QEMU flags only the product.
    let [a, c] = [i.ra(), i.rc()].map(|register| f64::from_bits(case.before.cpu.fpr[register]));
    let fused = i.bits(26, 30) >= 28;
    let second_cause =
        if fused && !a.is_nan() && !c.is_nan() && (a * c).is_nan() { VXSNAN } else { 0 };
    match (row.mnemonic, row.class) {
        // These are undefined for an estimate, and QEMU treats it as an exact division.
        ("fres" | "frsqrte", _) => FX | XX | FR | FI | class,
        // The class of an integer is undefined.
        ("fctiw" | "fctiwz" | "fctid" | "fctidz", _) => fx | FR | FPRF,
        // QEMU does not set FX with an exception bit.
        ("mtfsb1", _) => FX,
        // A comparison leaves these alone. QEMU changes them.
        (_, FloatCompare) => fx | FI | FPRF_CLASS,
        // QEMU does not keep FR.
        (_, Float | FloatDivide | FloatDivideSingle | FloatSquareRoot) => {
            fx | FR | class | second_cause
        }
        _ => 0,
    }
}
