//! The x87 instructions: the states that test them, and what is undefined.

use fastrand::Rng;
use iced_x86::CpuidFeature::{FPU, FPU287, FPU387, FXSR};
use iced_x86::{MemorySize, Mnemonic, RflagsBits};
use porbeagle_isa::x86::{Extended, Instruction, X87};

use crate::Family;
use crate::case::{Case, State, awkward};

pub const FAMILY: Family = Family { holds, prepare, excuse };

const EXCEPTIONS: u16 = 0x3f;
const UNDERFLOW: u16 = 0x10;
const INEXACT: u16 = 0x20;
const SUMMARY: u16 = 0x8080;
const C1: u16 = 1 << 9;
const BIAS: u16 = 0x3fff;
const LEADING: u64 = 1 << 63;
const INFINITY: (u16, u64) = (0x7fff, LEADING);

fn holds(instruction: &Instruction) -> bool {
    let decoded = instruction.decoded();
    decoded.cpuid_features().iter().any(|it| [FPU, FPU287, FPU387, FXSR].contains(it))
        || decoded.mnemonic() == Mnemonic::Wait
}

/// Bits that are often at an edge, or a tie when they are rounded.
fn digits(random: &mut Rng) -> u64 {
    let any = random.u64(..);
    let run = random.choice([0, 1, u64::MAX, any]).unwrap();
    match random.u8(..6) {
        0 => 0,
        1 => awkward(random),
        2 => run << random.u32(..64),
        3 => run << random.choice([0, 10, 11, 39, 40]).unwrap(),
        _ => any,
    }
}

/// A number of any class, often near a limit of one of the formats or near `other`.
fn extended(random: &mut Rng, other: Extended) -> Extended {
    let limits = [-16383, -1074, -1022, -149, -126, 14, 15, 31, 59, 63, 127, 1023, 16384];
    let exponent = match random.u8(..10) {
        0 => random.choice([0, 0x7fff]).unwrap(),
        1 => random.u16(..),
        2 | 3 => BIAS.wrapping_add_signed(random.choice(limits).unwrap() + random.i16(-2..2)),
        4 => other.sign_exponent.wrapping_add_signed(random.i16(-2..3)),
        5 => other.sign_exponent.wrapping_add_signed(random.i16(-130..130)),
        6 => BIAS.wrapping_add_signed(random.i16(-70..70)),
        _ => BIAS.wrapping_add_signed(random.i16(-4..4)),
    } & 0x7fff;
    let (exponent, significand) = match random.u8(..32) {
        0 | 1 => (0, 0),
        2 => (0, digits(random) >> random.u32(..64)),
        3 => (exponent, digits(random)),
        4 | 5 => (other.sign_exponent, other.significand ^ random.u64(..2)),
        _ => (exponent, LEADING | digits(random)),
    };
    Extended { significand, sign_exponent: exponent ^ u16::from(random.bool()) << 15 }
}

/// A single or a double of any class.
fn narrow(random: &mut Rng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let top = (1 << exponent_bits) - 1;
    let exponents = [0, top, random.u64(..top), top / 2 + random.u64(..4), top / 2];
    let sign_exponent = random.u64(..2) << exponent_bits | random.choice(exponents).unwrap();
    sign_exponent << fraction_bits | digits(random) >> (64 - fraction_bits)
}

fn top(x87: &X87) -> usize {
    usize::from(x87.status >> 11) % 8
}

fn prepare(case: &mut Case, random: &mut Rng) {
    let x87 = &mut case.before.cpu.x87;
    x87.control = match random.u8(..4) {
        0 => random.u16(..) & 0x1f3f | 0x40,
        1 => random.u16(..) & 0x1f00 | 0x7f,
        _ => x87.control,
    };
    let may_be_raised = if random.u8(..16) == 0 { EXCEPTIONS } else { x87.control & EXCEPTIONS };
    x87.status = random.u16(..) & 0x7f40 | random.u16(..) & random.u16(..) & may_be_raised;
    if x87.status & !x87.control & EXCEPTIONS != 0 {
        x87.status |= SUMMARY;
    }
    let first = extended(random, Extended::default());
    x87.registers.fill_with(|| extended(random, first));
    x87.registers[top(x87)] = first;
    let from_top: u8 = if random.u8(..8) == 0 { random.u8(..) } else { 0x7f };
    x87.occupied = from_top.rotate_left(top(x87) as u32);

    let decoded = *case.instruction.decoded();
    let Some(operand) = case.operand_bytes() else { return };
    let mut put = |at: usize, bytes: &[u8]| operand[at..][..bytes.len()].copy_from_slice(bytes);
    match decoded.memory_size() {
        MemorySize::Float32 => put(0, &narrow(random, 8, 23).to_le_bytes()[..4]),
        MemorySize::Float64 => put(0, &narrow(random, 11, 52).to_le_bytes()),
        MemorySize::Float80 => put(0, &extended(random, first).to_bytes()),
        // What digits above 9 mean is undefined.
        MemorySize::Bcd => {
            let length = random.usize(..10);
            let mut pair =
                |at| if at < length { random.u8(..10) << 4 | random.u8(..10) } else { 0 };
            (0..9).for_each(|at| put(at, &[pair(at)]));
        }
        // AMD has one more bit of MXCSR, 17.
        MemorySize::Fxsave_512Byte | MemorySize::Fxsave64_512Byte => {
            put(26, &[u8::from(random.u8(..8) == 0), 0]);
        }
        _ => {}
    }
}

fn magnitude(number: Extended) -> (u16, u64) {
    (number.sign_exponent & 0x7fff, number.significand)
}

/// Whether two numbers are the same, or finite and at most two units in the last place apart.
fn are_close(a: Extended, b: Extended) -> bool {
    let rank =
        |it: Extended| i128::from(it.sign_exponent) << 63 | i128::from(it.significand & !LEADING);
    let is_proper = |it: Extended| (magnitude(it).0 == 0) == (it.significand < LEADING);
    let is_nan = |it: Extended| magnitude(it) > INFINITY;
    a == b
        || [a, b].iter().all(|&it| is_proper(it) && !is_nan(it)) && rank(a).abs_diff(rank(b)) <= 2
}

/// Takes the host's pointers to the last instruction, which are into the program that runs the cases,
/// and its mask of MXCSR.
fn excuse_host_details(case: &Case, ours: &mut State, theirs: &State) {
    let X87 { registers, occupied, control, status, .. } = ours.cpu.x87;
    let x87 = &mut ours.cpu.x87;
    *x87 = theirs.cpu.x87.clone();
    (x87.registers, x87.occupied, x87.control, x87.status) = (registers, occupied, control, status);

    let decoded = case.instruction.decoded();
    let width = decoded.memory_size().size() % 80 / 7;
    let offsets: Vec<_> = match decoded.mnemonic() {
        Mnemonic::Fnstenv | Mnemonic::Fnsave => (3 * width..6 * width + 2).collect(),
        Mnemonic::Fxsave | Mnemonic::Fxsave64 => (6..24).chain([30]).collect(),
        _ => return,
    };
    for at in offsets.iter().filter_map(|offset| Some(case.operand? + offset)) {
        ours.memory[at] = theirs.memory[at];
    }
}

/// Takes the host's results where ours are close, and says which bits of the status depend on that.
fn excuse_approximation(ours: &mut X87, host: &X87) -> u16 {
    let mut open = C1;
    for (mine, host) in ours.registers.iter_mut().zip(host.registers) {
        if *mine != host && are_close(*mine, host) {
            // The two may lie on either side of the least normal number.
            open |= if magnitude(*mine).0.min(magnitude(host).0) == 0 { UNDERFLOW } else { 0 };
            *mine = host;
        }
    }
    open
}

fn excuse(case: &Case, ours: &mut State, theirs: &State) -> bool {
    use Mnemonic::*;
    excuse_host_details(case, ours, theirs);
    let (decoded, before) = (case.instruction.decoded(), &case.before.cpu.x87);
    let (x87, host) = (&mut ours.cpu.x87, &theirs.cpu.x87);
    let conditions = [
        (RflagsBits::C0, 1 << 8),
        (RflagsBits::C1, C1),
        (RflagsBits::C2, 1 << 10),
        (RflagsBits::C3, 1 << 14),
    ];
    let undefined = conditions.iter().filter(|(named, _)| decoded.rflags_undefined() & named != 0);
    let mut open: u16 = undefined.map(|(_, bit)| bit).sum();

    let [x, y] = [0, 1].map(|i| before.registers[(top(before) + i) % 8]).map(magnitude);
    let may_trap_as_tiny = x.0 == 0 && before.control & UNDERFLOW == 0;
    match decoded.mnemonic() {
        // These have no result outside ±1, and ±(1 − √2/2).
        F2xm1 if x > (BIAS, LEADING) && x < INFINITY => return true,
        Fyl2xp1 if x > (BIAS - 2, 0x95f6 << 48) && x <= INFINITY => return true,
        // The manual does not say whether a denormal that is merely given back underflows.
        Fprem | Fprem1 if may_trap_as_tiny && y == INFINITY => return true,
        Fscale if may_trap_as_tiny && y == (0, 0) => return true,
        // Intel's manual clears C1, and AMD's processors keep it.
        Fcomi | Fcomip | Fucomi | Fucomip => open |= C1,
        F2xm1 | Fyl2x | Fyl2xp1 | Fpatan | Fsin | Fcos | Fsincos | Fptan => {
            if (x87.status | host.status) & INEXACT != 0 {
                open |= excuse_approximation(x87, host);
            }
            // An approximation need not notice that it is exact.
            if matches!(decoded.mnemonic(), F2xm1 | Fyl2x) && x.1.is_power_of_two() {
                open |= INEXACT | UNDERFLOW | SUMMARY;
            }
        }
        _ => {}
    }
    x87.status = x87.status & !open | host.status & open;
    false
}
