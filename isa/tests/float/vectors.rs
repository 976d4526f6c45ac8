//! Results and FPSCR values worked from the architecture books, and cases that other emulators have
//! got wrong.

use porbeagle_isa::bus::Operands;
use porbeagle_isa::ppc::{Instruction, Model, Trap, msr};

use crate::support::{Event, MEMORY, Machine, encode};

const FX: u32 = 0x8000_0000;
pub const FEX: u32 = 0x4000_0000;
const VX: u32 = 0x2000_0000;
const OX: u32 = 0x1000_0000;
const UX: u32 = 0x0800_0000;
const ZX: u32 = 0x0400_0000;
const XX: u32 = 0x0200_0000;
const VXSNAN: u32 = 0x0100_0000;
const VXISI: u32 = 0x80_0000;
const VXIDI: u32 = 0x40_0000;
const VXZDZ: u32 = 0x20_0000;
const VXIMZ: u32 = 0x10_0000;
const VXVC: u32 = 0x8_0000;
const FR: u32 = 0x4_0000;
const FI: u32 = 0x2_0000;
const VXSOFT: u32 = 0x400;
const VXSQRT: u32 = 0x200;
const VXCVI: u32 = 0x100;
const VE: u32 = 0x80;
const OE: u32 = 0x40;
const UE: u32 = 0x20;
const ZE: u32 = 0x10;
pub const XE: u32 = 0x8;
const TOWARD_ZERO: u32 = 1;
const UP: u32 = 2;
const DOWN: u32 = 3;

// The result flags.
const IS_NAN: u32 = 0x1_1000;
const MINUS_INFINITY: u32 = 0x9000;
const MINUS_NORMAL: u32 = 0x8000;
const MINUS_DENORMAL: u32 = 0x1_8000;
const MINUS_ZERO: u32 = 0x1_2000;
const PLUS_ZERO: u32 = 0x2000;
const PLUS_DENORMAL: u32 = 0x1_4000;
const PLUS_NORMAL: u32 = 0x4000;
const PLUS_INFINITY: u32 = 0x5000;

const INEXACT: u32 = FX | XX | FI;
const INVALID: u32 = FX | VX;

const INF: f64 = f64::INFINITY;
const TINY: f64 = f64::MIN_POSITIVE;
const ULP: f64 = f64::EPSILON;
const DEFAULT_NAN: f64 = bits(0x7ff8_0000_0000_0000);
const QNAN: f64 = bits(0xfff8_0000_0000_0001);
const SNAN: f64 = bits(0x7ff0_0000_0000_0002);
const QUIETED: f64 = bits(0x7ff8_0000_0000_0002);
/// What the target register holds beforehand.
const UNTOUCHED: f64 = 1234.5;

const fn bits(bits: u64) -> f64 {
    f64::from_bits(bits)
}

const fn single(bits: u32) -> f64 {
    f32::from_bits(bits) as f64
}

const fn two_to(exponent: i64) -> f64 {
    bits(((1023 + exponent) as u64) << 52)
}

fn machine(fpscr: u32, operands: &[f64]) -> Machine {
    let mut machine = Machine::new(Model::G4);
    machine.cpu.fpscr = fpscr;
    for (register, value) in machine.cpu.fpr.iter_mut().zip([UNTOUCHED].iter().chain(operands)) {
        *register = value.to_bits();
    }
    machine
}

/// Runs an instruction with target 0 on operands in the order in which they are written.
fn run(mnemonic: &str, fpscr: u32, operands: &[f64]) -> Machine {
    let mut machine = machine(fpscr, operands);
    machine.run(mnemonic, &[0, 1, 2, 3][..=operands.len()]).unwrap();
    machine
}

/// The mnemonic, the control bits, the operands, the result and the status bits.
type Case<'a> = (&'a str, u32, &'a [f64], f64, u32);

fn check(cases: &[Case]) {
    for &(mnemonic, control, operands, result, status) in cases {
        let cpu = run(mnemonic, control, operands).cpu;
        let show = |result: u64, fpscr: u32| format!("{result:016x} {fpscr:08x}");
        let expected = show(result.to_bits(), control | status);
        assert_eq!(show(cpu.fpr[0], cpu.fpscr), expected, "{mnemonic} {operands:?}");
    }
}

#[test]
#[rustfmt::skip]
fn rounding_modes() {
    check(&[
        ("fadd",   0,           &[1.0, 2.0],             3.0,        PLUS_NORMAL),
        ("fadd",   0,           &[1.0, ULP / 2.0],       1.0,        INEXACT | PLUS_NORMAL),
        ("fadd",   0,           &[1.0 + ULP, ULP / 2.0], 1.0 + 2.0 * ULP, INEXACT | FR | PLUS_NORMAL),
        ("fadd",   UP,          &[1.0, TINY],            1.0 + ULP,  INEXACT | FR | PLUS_NORMAL),
        ("fsub",   UP,          &[-1.0, TINY],           -1.0,       INEXACT | MINUS_NORMAL),
        ("fsub",   DOWN,        &[-1.0, TINY],           -1.0 - ULP, INEXACT | FR | MINUS_NORMAL),
        ("fsub",   TOWARD_ZERO, &[1.0, TINY],            1.0 - ULP / 2.0, INEXACT | PLUS_NORMAL),
        ("fsub",   0,           &[1.0, 1.0],             0.0,        PLUS_ZERO),
        ("fsub",   DOWN,        &[1.0, 1.0],             -0.0,       MINUS_ZERO),
        ("fdivs",  0,           &[1.0, 3.0],             single(0x3eaa_aaab), INEXACT | FR | PLUS_NORMAL),
        ("fcfid",  UP,          &[bits((1 << 53) + 1)],  two_to(53) + 2.0, INEXACT | FR | PLUS_NORMAL),
        // The negative forms round first and negate afterwards.
        ("fnmadd", UP,          &[1.0, 1.0, TINY],       -1.0 - ULP, INEXACT | FR | MINUS_NORMAL),
        ("fnmsub", 0,           &[2.0, 3.0, 6.0],        -0.0,       MINUS_ZERO),
    ]);
}

#[test]
#[rustfmt::skip]
fn multiply_add_rounds_once() {
    let halfway_as_double = [0x4248_0000, 0xbc88_cc38, 0x1b1c_72a0].map(single);
    check(&[
        ("fmadds", 0, &halfway_as_double,           single(0xbf55_bf17), INEXACT | MINUS_NORMAL),
        ("fmsub",  0, &[1.0 + ULP, 1.0 - ULP, 1.0], -ULP * ULP,          MINUS_NORMAL),
        ("fmsub",  0, &[f64::MAX, 2.0, f64::MAX],   f64::MAX,            PLUS_NORMAL),
    ]);
}

#[test]
#[rustfmt::skip]
fn invalid_operations_and_zero_divide() {
    check(&[
        ("fsub",    0,  &[INF, INF],       DEFAULT_NAN, INVALID | VXISI | IS_NAN),
        ("fmul",    0,  &[0.0, -INF],      DEFAULT_NAN, INVALID | VXIMZ | IS_NAN),
        ("fdiv",    0,  &[INF, -INF],      DEFAULT_NAN, INVALID | VXIDI | IS_NAN),
        ("fdiv",    0,  &[0.0, 0.0],       DEFAULT_NAN, INVALID | VXZDZ | IS_NAN),
        ("fnmadd",  0,  &[INF, 1.0, -INF], DEFAULT_NAN, INVALID | VXISI | IS_NAN),
        ("fmadd",   0,  &[INF, 0.0, SNAN], QUIETED,     INVALID | VXIMZ | VXSNAN | IS_NAN),
        ("fsqrt",   0,  &[-1.0],           DEFAULT_NAN, INVALID | VXSQRT | IS_NAN),
        ("frsqrte", 0,  &[-INF],           DEFAULT_NAN, INVALID | VXSQRT | IS_NAN),
        ("fsqrt",   0,  &[-0.0],           -0.0,        MINUS_ZERO),
        ("fdiv",    0,  &[-1.0, 0.0],      -INF,        FX | ZX | MINUS_INFINITY),
        ("fdiv",    0,  &[INF, 0.0],       INF,         PLUS_INFINITY),
        ("fres",    0,  &[0.0],            INF,         FX | ZX | PLUS_INFINITY),
        ("frsqrte", 0,  &[-0.0],           -INF,        FX | ZX | MINUS_INFINITY),
        ("fsub",    VE | PLUS_ZERO, &[INF, INF], UNTOUCHED, INVALID | FEX | VXISI),
        ("fdiv",    ZE | PLUS_ZERO, &[1.0, 0.0], UNTOUCHED, FX | FEX | ZX),
        ("fctiw",   VE, &[INF],            UNTOUCHED,   INVALID | FEX | VXCVI),
    ]);
}

#[test]
#[rustfmt::skip]
fn nans_propagate_from_a_then_b_then_c() {
    check(&[
        ("fadd",   0, &[QNAN, SNAN],      QNAN,    INVALID | VXSNAN | IS_NAN),
        ("fsub",   0, &[1.0, QNAN],       QNAN,    IS_NAN),
        ("fmadd",  0, &[1.0, QNAN, SNAN], QUIETED, INVALID | VXSNAN | IS_NAN),
        ("fnmsub", 0, &[1.0, QNAN, 1.0],  QNAN,    IS_NAN),
        ("frsp",   0, &[bits(0xfff7_ffff_ffff_ffff)], bits(0xffff_ffff_e000_0000), 0xa101_1000),
    ]);
}

#[test]
#[rustfmt::skip]
fn overflow_and_underflow() {
    let just_tiny = single(0x0080_0000) * (1.0 - ULP);
    check(&[
        ("fmul",  0,           &[f64::MAX, 2.0],          INF,          INEXACT | FR | OX | PLUS_INFINITY),
        ("fmul",  TOWARD_ZERO, &[f64::MAX, 2.0],          f64::MAX,     INEXACT | OX | PLUS_NORMAL),
        ("frsp",  UP,          &[-1e300],                 f32::MIN.into(), INEXACT | OX | MINUS_NORMAL),
        ("fmul",  OE,          &[two_to(1000); 2],        two_to(464),  FX | FEX | OX | PLUS_NORMAL),
        ("fmuls", OE,          &[two_to(100); 2],         two_to(8),    FX | FEX | OX | PLUS_NORMAL),
        ("frsp",  OE,          &[two_to(1000)],           two_to(808),  FX | FEX | OX | PLUS_NORMAL),
        ("fmul",  0,           &[TINY, -0.5],             -TINY / 2.0,  MINUS_DENORMAL),
        ("fmul",  0,           &[TINY, TINY],             0.0,          INEXACT | UX | PLUS_ZERO),
        ("fmul",  UP,          &[TINY, TINY],             bits(1),      INEXACT | FR | UX | PLUS_DENORMAL),
        ("frsp",  0,           &[two_to(-130)],           two_to(-130), PLUS_DENORMAL),
        ("frsp",  0,           &[just_tiny],              two_to(-126), INEXACT | FR | UX | PLUS_NORMAL),
        ("fmul",  UE,          &[TINY, 0.5],              two_to(513),  FX | FEX | UX | PLUS_NORMAL),
        ("frsp",  UE,          &[bits(1)],                two_to(-882), FX | FEX | UX | PLUS_NORMAL),
        ("fadd",  XE,          &[1.0, TINY],              1.0,          INEXACT | FEX | PLUS_NORMAL),
    ]);
}

#[test]
fn exceptions_stick_and_only_a_new_one_sets_fx() {
    assert_eq!(run("fdiv", XX, &[1.0, 3.0]).cpu.fpscr, XX | FI | PLUS_NORMAL);
    assert_eq!(run("fdiv", XX, &[1.0, 0.0]).cpu.fpscr, FX | XX | ZX | PLUS_INFINITY);
    let before = INEXACT | FR | VX | VXISI | IS_NAN;
    assert_eq!(run("fadd", before, &[1.0, 1.0]).cpu.fpscr, FX | XX | VX | VXISI | PLUS_NORMAL);
}

#[test]
fn estimates_are_close_and_not_called_inexact() {
    for x in [3.0, 1e-30, 7e20, 0.1] {
        let [reciprocal, root] = ["fres", "frsqrte"].map(|mnemonic| run(mnemonic, 0, &[x]).cpu);
        assert!((bits(reciprocal.fpr[0]) * x - 1.0).abs() < 1.0 / 256.0);
        assert!((bits(root.fpr[0]) * x.sqrt() - 1.0).abs() < 1.0 / 32.0);
        assert_eq!([reciprocal.fpscr, root.fpscr], [PLUS_NORMAL; 2]);
    }
}

#[test]
#[rustfmt::skip]
fn conversion_to_integers() {
    for (mnemonic, control, operand, integer, status) in [
        ("fctiwz", 0,    -1.5,            0xffff_ffff, INEXACT),
        ("fctiwz", UP,   2147483647.5,    0x7fff_ffff, INEXACT),
        ("fctiwz", 0,    -2147483648.5,   0x8000_0000, INEXACT),
        ("fctiwz", 0,    2147483712.0,    0x7fff_ffff, INVALID | VXCVI),
        ("fctiwz", 0,    -INF,            0x8000_0000, INVALID | VXCVI),
        ("fctiwz", 0,    DEFAULT_NAN,     0x8000_0000, INVALID | VXCVI),
        ("fctiwz", 0,    SNAN,            0x8000_0000, INVALID | VXCVI | VXSNAN),
        ("fctiw",  0,    2.5,             2,           INEXACT),
        ("fctiw",  0,    3.5,             4,           INEXACT | FR),
        ("fctiw",  DOWN, -TINY,           0xffff_ffff, INEXACT | FR),
        ("fctiw",  0,    2147483647.5,    0x7fff_ffff, INVALID | VXCVI),
        ("fctid",  0,    -two_to(63),     1 << 63,     0),
        ("fctidz", 0,    two_to(63),      !(1 << 63),  INVALID | VXCVI),
    ] {
        let cpu = run(mnemonic, control, &[operand]).cpu;
        let defined = if mnemonic.starts_with("fctiw") { u32::MAX.into() } else { u64::MAX };
        let expected = (integer, control | status);
        assert_eq!((cpu.fpr[0] & defined, cpu.fpscr), expected, "{mnemonic} {operand}");
    }
}

#[test]
#[rustfmt::skip]
fn comparisons() {
    const CLASS: u32 = 0x1_0000;
    for (mnemonic, control, operands, code, status) in [
        ("fcmpu", CLASS | FR, [-INF, 1.0],    8, 0),
        ("fcmpo", 0,          [bits(1), 0.0], 4, 0),
        ("fcmpo", 0,          [0.0, -0.0],    2, 0),
        ("fcmpu", 0,          [QNAN, 1.0],    1, 0),
        ("fcmpu", 0,          [1.0, SNAN],    1, INVALID | VXSNAN),
        ("fcmpo", VE,         [QNAN, 1.0],    1, INVALID | FEX | VXVC),
        ("fcmpo", 0,          [SNAN, 1.0],    1, INVALID | VXSNAN | VXVC),
        ("fcmpo", VE,         [SNAN, 1.0],    1, INVALID | FEX | VXSNAN),
    ] {
        let cpu = run(mnemonic, control, &operands).cpu;
        let expected = (code, control | status | u32::from(code) << 12);
        assert_eq!((cpu.cr[0], cpu.fpscr), expected, "{mnemonic} {operands:?}");
    }
}

#[test]
fn moves_and_selection_leave_nans_and_fpscr_alone() {
    check(&[
        ("fmr", 0, &[SNAN], SNAN, 0),
        ("fneg", 0, &[SNAN], bits(0xfff0_0000_0000_0002), 0),
        ("fabs", 0, &[-0.0], 0.0, 0),
        ("fnabs", 0, &[-2.0], -2.0, 0),
        ("fsel", 0, &[-0.0, SNAN, 2.0], SNAN, 0),
        ("fsel", 0, &[SNAN, 1.0, 2.0], 2.0, 0),
        ("fsel", 0, &[-TINY, 1.0, 2.0], 2.0, 0),
    ]);
}

#[test]
#[rustfmt::skip]
fn moves_to_fpscr() {
    // f1 is all ones and f2 is zero.
    let cases: &[(&str, &[i64], u32, u32)] = &[
        ("mtfsf",  &[0xff, 1], 0,                   0xffff_f7ff),
        ("mtfsf",  &[0x40, 1], 0,                   VX | UX | ZX | XX | VXSNAN),
        ("mtfsf",  &[0x80, 2], INVALID | VXISI,     VX | VXISI),
        ("mtfsfi", &[0, 0b0111], 0,                 OX),
        ("mtfsfi", &[7, 0b1010], XX | 1,            FEX | XX | XE | UP),
        ("mtfsb1", &[21],      0,                   INVALID | VXSOFT),
        ("mtfsb1", &[1],       0,                   0),
        ("mtfsb1", &[2],       0,                   0),
        ("mtfsb0", &[2],       VX | VXCVI,          VX | VXCVI),
        ("mtfsb0", &[23],      FEX | VX | VXCVI | VE, VE),
        ("mcrfs",  &[0, 0],    INVALID | OX | VXVC, VX | VXVC),
        ("mcrfs",  &[0, 3],    VX | VXVC | FR | FI, FR | FI),
    ];
    for &(mnemonic, operands, before, after) in cases {
        let mut machine = machine(before, &[bits(u64::MAX), 0.0]);
        machine.run(mnemonic, operands).unwrap();
        assert_eq!(machine.cpu.fpscr, after, "{mnemonic} {operands:?}");
    }
}

#[test]
fn moves_from_fpscr() {
    let fpscr = INVALID | VXVC | FI | DOWN;
    // `mffs f0`, then `mffscrn f0,f1`, `mffscrni f0,1` and `mffsl f0`, which glibc takes for it.
    for word in [0xfc00_048e, 0xfc16_0c8e, 0xfc17_0c8e, 0xfc18_048e] {
        let mut machine = machine(fpscr, &[]);
        machine.execute(word).unwrap();
        assert_eq!([machine.cpu.fpr[0] as u32, machine.cpu.fpscr], [fpscr; 2]);
    }
    let mut machine = machine(fpscr, &[f64::MAX]);
    machine.run("mcrfs", &[5, 3]).unwrap();
    machine.run("fadd", &[0, 1, 1, 1]).unwrap();
    assert_eq!(machine.cpu.condition(), 0x0900_0a00, "FX and OX in cr1, VXVC and FI in cr5");
}

#[test]
fn only_an_enabled_exception_traps_and_only_if_the_msr_allows() {
    let outcome = |fe, fpscr, mnemonic, operands: &[i64]| {
        let mut machine = machine(fpscr, &[1.0, 0.0, 3.0]);
        machine.cpu.set_msr(msr::USER | fe);
        machine.run(mnemonic, operands)
    };
    for fe in [0x100, 0x800, 0x900] {
        assert_eq!(outcome(fe, ZE, "fdiv", &[0, 1, 2]), Err(Trap::FloatingPoint));
        assert_eq!(outcome(fe, XE, "fdiv", &[0, 1, 3]), Err(Trap::FloatingPoint));
        assert_eq!(outcome(fe, ZX, "mtfsb1", &[27]), Err(Trap::FloatingPoint));
        assert_eq!(outcome(fe, VE, "mtfsb1", &[21]), Err(Trap::FloatingPoint));
        assert_eq!(outcome(fe, VE | OE | UE | XE, "fdiv", &[0, 1, 2]), Ok(()));
        assert_eq!(outcome(fe, ZE, "fdiv", &[0, 1, 3]), Ok(()));
    }
    assert_eq!(outcome(0, ZE, "fdiv", &[0, 1, 2]), Ok(()));
}

#[test]
fn denormals_are_reported() {
    let events = |mnemonic, operands| run(mnemonic, 0, operands).bus.events;
    let denormal = |inputs, result| [Event::Operands(Operands::Denormal { inputs, result })];
    assert_eq!(events("fmadd", &[TINY / 2.0, TINY / 4.0, 1.0]), denormal(2, false));
    assert_eq!(events("fadd", &[TINY / 2.0, 0.0]), denormal(1, true));
    assert_eq!(events("frsp", &[1e-40]), denormal(0, true));
    assert_eq!(events("fadd", &[TINY, TINY]), []);
}

/// The word that `stfs` stores.
fn stored_single(machine: &mut Machine) -> u32 {
    machine.cpu.gpr[3] = MEMORY;
    machine.run("stfs", &[1, 8, 3]).unwrap();
    u32::from_be_bytes(machine.bus.memory[8..12].try_into().unwrap())
}

#[test]
fn singles_pass_through_registers_unchanged() {
    for (word, double) in [
        (0x7f80_0001_u32, 0x7ff0_0000_2000_0000),
        (0xffc0_0000, 0xfff8_0000_0000_0000),
        (0xff80_0000, 0xfff0_0000_0000_0000),
        (0x8000_0000, 0x8000_0000_0000_0000),
        (0x0000_0001, 0x36a0_0000_0000_0000),
        (0x807f_ffff, 0xb80f_ffff_c000_0000),
        (0x0080_0000, 0x3810_0000_0000_0000),
        (0x3fc0_0000, 0x3ff8_0000_0000_0000),
    ] {
        let mut machine = machine(0, &[]);
        machine.bus.memory[4..8].copy_from_slice(&word.to_be_bytes());
        machine.cpu.gpr[3] = MEMORY;
        machine.run("lfsu", &[1, 4, 3]).unwrap();
        assert_eq!((machine.cpu.fpr[1], machine.cpu.gpr[3]), (double, MEMORY + 4));
        assert_eq!((stored_single(&mut machine), machine.cpu.fpscr), (word, 0));
    }
}

#[test]
fn stfs_truncates() {
    assert_eq!(stored_single(&mut machine(UP, &[2.0 - ULP])), 0x3fff_ffff);
}

#[test]
fn a_faulting_access_changes_no_register() {
    for (offset, trap) in [(2, Trap::Alignment), (-8, Trap::Memory)] {
        for mnemonic in ["lfdu", "stfsu"] {
            let mut machine = machine(0, &[]);
            machine.cpu.gpr[3] = MEMORY;
            let before = machine.clone();
            assert_eq!(machine.run(mnemonic, &[0, offset, 3]), Err(trap));
            assert_eq!(machine, before);
        }
    }
}

#[test]
fn the_g4_lacks_square_roots_and_doubleword_conversions() {
    for mnemonic in ["fsqrt", "fsqrts", "fcfid", "fctid", "fctidz"] {
        let has = |model| Instruction::decode_on(&model, encode(mnemonic, &[])).is_some();
        assert_eq!([Model::G4, Model::G5].map(has), [false, true], "{mnemonic}");
    }
}
