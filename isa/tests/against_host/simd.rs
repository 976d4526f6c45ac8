//! The MMX and SSE instructions: the states that test them, and what is undefined.

use fastrand::Rng;
use iced_x86::CpuidFeature::{MMX, SSE, SSE2, SSE3, SSSE3};
use iced_x86::MemorySize;
use iced_x86::Mnemonic::*;
use porbeagle_isa::float::Format;
use porbeagle_isa::x86::Instruction;

use crate::Family;
use crate::case::{Case, State, awkward};

pub const FAMILY: Family = Family { holds, prepare, excuse };

fn holds(instruction: &Instruction) -> bool {
    let features = instruction.decoded().cpuid_features();
    features.iter().any(|it| [MMX, SSE, SSE2, SSE3, SSSE3].contains(it))
        && !(crate::x87::FAMILY.holds)(instruction)
}

const SIGSEGV: u8 = 11;

const EXCEPTIONS: u32 = 0x3f;
const INEXACT: u32 = 0x20;
const MASKS: u32 = EXCEPTIONS << 7;

/// Half of these are what most programs have: the default, with or without inexact flagged.
fn mxcsr(random: &mut Rng) -> u32 {
    let any = random.u32(..=0xffff);
    match random.u8(..8) {
        0 | 1 => MASKS,
        2 | 3 => MASKS | INEXACT,
        4 | 5 => MASKS | any & (INEXACT | !EXCEPTIONS),
        6 => (MASKS | any & (INEXACT | !EXCEPTIONS)) & !(0x80 << random.u8(..6)),
        _ => any,
    }
}

/// A number in `format`. Unless it `is_tame`, it is often special, or leads to an end of the range
/// of either format or of an integer.
fn real(format: Format, is_tame: bool, random: &mut Rng) -> u64 {
    let (fraction_bits, bias) = (format.precision - 1, (1 << (format.exponent_bits - 1)) - 1);
    let anchors = [0, 0, -bias, bias + 1, bias / 2, -bias / 2, 31, 63, 127, -126, -149];
    let anchor = if is_tame { 0 } else { random.choice(anchors).unwrap() };
    let spread = random.choice([0, 1, 2, format.precision as i32 + 2]).unwrap();
    let exponent = (bias + anchor + random.i32(-spread..=spread)).clamp(0, 2 * bias + 1) as u64;
    let fraction = match random.u8(..6) {
        0 => 0,
        1 => u64::MAX,
        2 => u64::MAX >> random.u32(..64) ^ u64::MAX >> random.u32(..64),
        3 => random.u64(..) << random.u32(..64),
        _ => random.u64(..),
    };
    (random.u64(..2) << format.exponent_bits | exponent) << fraction_bits
        | fraction >> (64 - fraction_bits)
}

fn prepare(case: &mut Case, random: &mut Rng) {
    let decoded = *case.instruction.decoded();
    let cpu = &mut case.before.cpu;
    cpu.mxcsr = mxcsr(random);
    for register in &mut cpu.x87.registers {
        (register.significand, register.sign_exponent) = (awkward(random), random.u16(..));
    }
    (cpu.x87.occupied, cpu.x87.status) = (random.u8(..), random.u16(..8) << 11);
    if random.u8(..32) == 0 {
        // An invalid operation is pending, and the summary and busy bits say so.
        (cpu.x87.control, cpu.x87.status) = (cpu.x87.control & !1, cpu.x87.status | 0x8081);
    }

    // A form on registers has the memory size of its twin on memory.
    let (format, size) = match decoded.memory_size().element_type() {
        MemorySize::Float32 => (Format::SINGLE, 4),
        MemorySize::Float64 => (Format::DOUBLE, 8),
        _ => return prepare_integers(case, random),
    };
    let is_tame = random.u8(..4) == 0;
    let mut fill = |bytes: &mut [u8]| {
        for element in bytes.chunks_exact_mut(size).take(64) {
            let number = real(format, is_tame || random.u8(..4) == 0, random);
            element.copy_from_slice(&number.to_le_bytes()[..size]);
        }
    };
    fill(cpu.xmm[..cpu.bits as usize / 4].as_flattened_mut());
    fill(case.operand_bytes().unwrap_or_default());
}

fn prepare_integers(case: &mut Case, random: &mut Rng) {
    let value = match case.instruction.decoded().mnemonic() {
        // AMD gives a meaning to bit 17.
        Ldmxcsr => random.u64(..=0xffff) | 1 << random.u8(..32) & !(1 << 17),
        Psllw | Pslld | Psllq | Psrlw | Psrld | Psrlq | Psraw | Psrad if random.bool() => {
            let count = random.u64(..70) >> random.u8(..3);
            let cpu = &mut case.before.cpu;
            let source = case.instruction.decoded().op1_register();
            if source.is_xmm() {
                cpu.xmm[source.number()][..8].copy_from_slice(&count.to_le_bytes());
            } else if source.is_mm() {
                cpu.x87.registers[source.number()].significand = count;
            }
            count
        }
        _ => return,
    };
    let bytes = case.operand_bytes().unwrap_or_default();
    bytes.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, new)| *byte = new);
}

/// Two estimates that are each within the architected error. Near 2^126, a reciprocal may or may
/// not be flushed to zero.
fn are_close(a: f32, b: f32) -> bool {
    const ERROR: f32 = 2.0 * 1.5 / 4096.0;
    let is_flushed = |zero: f32, other: f32| {
        zero == 0.0 && (other.abs() / f32::MIN_POSITIVE - 1.0).abs() <= ERROR
    };
    a.is_sign_negative() == b.is_sign_negative()
        && ((a / b - 1.0).abs() <= ERROR || is_flushed(a, b) || is_flushed(b, a))
}

fn has_empty_mask(case: &Case) -> bool {
    let (cpu, mask) = (&case.before.cpu, case.instruction.decoded().op2_register());
    match mask.is_mm() {
        true => cpu.x87.registers[mask.number()].significand & 0x8080_8080_8080_8080 == 0,
        false => cpu.xmm[mask.number()].iter().all(|byte| byte & 0x80 == 0),
    }
}

fn excuse(case: &Case, ours: &mut State, theirs: &State) -> bool {
    let decoded = case.instruction.decoded();
    let estimates = match decoded.mnemonic() {
        Rcpss | Rsqrtss => 1,
        Rcpps | Rsqrtps => 4,
        // Whether an empty mask faults on a bad address depends on the processor.
        Maskmovq | Maskmovdqu => return theirs.signal == Some(SIGSEGV) && has_empty_mask(case),
        _ => return false,
    };
    let destination = decoded.op0_register().number();
    let own = ours.cpu.xmm[destination].as_chunks_mut().0;
    for (own, &host) in
        own.iter_mut().zip(theirs.cpu.xmm[destination].as_chunks().0).take(estimates)
    {
        if are_close(f32::from_le_bytes(*own), f32::from_le_bytes(host)) {
            *own = host;
        }
    }
    false
}
