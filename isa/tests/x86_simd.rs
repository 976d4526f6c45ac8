//! MMX and SSE on any host: values from Intel's manual, traps, and what the bus is told.

mod support;

use iced_x86::Code::{self, *};
use iced_x86::Register::{EAX, MM0, MM1, RDI, XMM0, XMM1};
use iced_x86::{Encoder, IcedError, Instruction as Built, MemoryOperand, Register};
use porbeagle_isa::bus::Operands;
use porbeagle_isa::x86::register::DI;
use porbeagle_isa::x86::{Bits, Extended, Trap};
use support::x86::Machine;
use support::{Event, MEMORY, MEMORY_BYTES};

const INVALID: u32 = 1;
const DENORMAL: u32 = 1 << 1;
const DIVIDE_BY_ZERO: u32 = 1 << 2;
const OVERFLOW: u32 = 1 << 3;
const UNDERFLOW: u32 = 1 << 4;
const INEXACT: u32 = 1 << 5;
const DAZ: u32 = 1 << 6;
const MASKED: u32 = 0x1f80;
const DOWN: u32 = 1 << 13;
const UP: u32 = 2 << 13;
const FTZ: u32 = 1 << 15;

const ONE: u32 = 0x3f80_0000;
const HALF: u32 = 0x3f00_0000;
const LEAST_NORMAL: u32 = 0x0080_0000;
const GREATEST: u32 = 0x7f7f_ffff;
const INFINITY: u32 = 0x7f80_0000;
const SIGNALLING: u32 = 0x7f80_0001;
const QUIET: u32 = 0x7fc0_0002;
const INDEFINITE: u32 = 0xffc0_0000;
const MINUS: u32 = 1 << 31;

impl Machine {
    /// With these in XMM0 and XMM1, and RDI at the start of memory.
    fn new(mxcsr: u32, xmm0: u128, xmm1: u128) -> Self {
        let Self { mut cpu, bus } = Self::blank(Bits::B64);
        (cpu.xmm[0], cpu.xmm[1]) = (xmm0.to_le_bytes(), xmm1.to_le_bytes());
        (cpu.mxcsr, cpu.gpr[DI]) = (mxcsr, MEMORY);
        Self { cpu, bus }
    }

    fn run(&mut self, built: Result<Built, IcedError>) -> Result<(), Trap> {
        let mut encoder = Encoder::new(64);
        encoder.encode(&built.unwrap(), 0).unwrap();
        self.execute(&encoder.take_buffer())
    }

    /// Runs an instruction on XMM0 and XMM1, and gives its result.
    fn on_registers(&mut self, code: Code) -> Result<u128, Trap> {
        self.run(Built::with2(code, XMM0, XMM1)).map(|()| u128::from_le_bytes(self.cpu.xmm[0]))
    }
}

fn at(offset: i64) -> MemoryOperand {
    MemoryOperand::with_base_displ(RDI, offset)
}

#[test]
fn integer_operations_at_their_limits() {
    for (code, a, b, expected) in [
        (Pmaddwd_xmm_xmmm128, 0x8000_8000, 0x8000_8000, 0x8000_0000),
        (Pmaddubsw_xmm_xmmm128, 0xffff_ffff, 0x8080_7f7f, 0x8000_7fff),
        (Pmulhrsw_xmm_xmmm128, 0x0001_8000, 0x4000_8000, 0x0001_8000),
        (Pabsb_xmm_xmmm128, 0, 0xff80, 0x0180),
        (Psignb_xmm_xmmm128, 0x0505_0580, 0x0100_ffff, 0x0500_fb80),
        (Packuswb_xmm_xmmm128, 0x0100_ffff, 0x0080, 0x80 << 64 | 0xff00),
        (Psraw_xmm_xmmm128, 0x7fff_8000, 1 << 32, 0xffff),
        (Psllq_xmm_xmmm128, 1, 1 << 64 | 63, 1 << 63),
        (Pshufb_xmm_xmmm128, 0xbb00, 0x8171, 0x00bb),
    ] {
        assert_eq!(Machine::new(MASKED, a, b).on_registers(code), Ok(expected), "{code:?}");
    }
}

#[test]
fn singles_give_the_results_and_flags_of_the_manual() {
    for (code, controls, a, b, expected, flags) in [
        (Addss_xmm_xmmm32, 0, ONE, 0x3380_0000, ONE, INEXACT),
        (Addss_xmm_xmmm32, UP, ONE, 0x3380_0000, ONE + 1, INEXACT),
        (Subss_xmm_xmmm32, DOWN, ONE, ONE, MINUS, 0),
        (Subss_xmm_xmmm32, 0, INFINITY, INFINITY, INDEFINITE, INVALID),
        (Addss_xmm_xmmm32, 0, QUIET, SIGNALLING, QUIET, INVALID),
        (Addss_xmm_xmmm32, 0, 1, QUIET, QUIET, 0),
        (Addss_xmm_xmmm32, 0, 1, 1, 2, DENORMAL),
        (Addss_xmm_xmmm32, DAZ, 1, 1, 0, 0),
        (Addss_xmm_xmmm32, DOWN, GREATEST, GREATEST, GREATEST, OVERFLOW | INEXACT),
        (Mulss_xmm_xmmm32, 0, LEAST_NORMAL, HALF, LEAST_NORMAL / 2, 0),
        (Mulss_xmm_xmmm32, FTZ, LEAST_NORMAL, MINUS | HALF, MINUS, UNDERFLOW | INEXACT),
        (Divss_xmm_xmmm32, 0, 1, MINUS, MINUS | INFINITY, DIVIDE_BY_ZERO),
        (Sqrtss_xmm_xmmm32, 0, 0, MINUS | 1, INDEFINITE, INVALID),
        (Maxss_xmm_xmmm32, 0, 0, MINUS, MINUS, 0),
        (Minss_xmm_xmmm32, 0, QUIET, ONE, ONE, INVALID),
        (Minss_xmm_xmmm32, 0, ONE, SIGNALLING, SIGNALLING, INVALID),
        (Cvtps2dq_xmm_xmmm128, 0, 0, 2.5f32.to_bits(), 2, INEXACT),
        (Cvtps2dq_xmm_xmmm128, 0, 0, 0x4f00_0000, 1 << 31, INVALID),
        (Cvtps2dq_xmm_xmmm128, 0, 0, 0xcf00_0000, 1 << 31, 0),
    ] {
        // The host's own arithmetic is used only once inexact has been flagged.
        for mxcsr in [MASKED | controls, MASKED | controls | INEXACT] {
            let mut machine = Machine::new(mxcsr, a.into(), b.into());
            let outcome = (machine.on_registers(code), machine.cpu.mxcsr);
            assert_eq!(outcome, (Ok(expected.into()), mxcsr | flags), "{code:?} {a:x} {b:x}");
        }
    }
}

#[test]
fn an_unmasked_exception_leaves_the_destination() {
    let pair = |low: u32, high: u32| u128::from(high) << 32 | u128::from(low);
    let (a, b) = (pair(SIGNALLING, GREATEST), pair(ONE, GREATEST - 1));
    // An exception in the operands comes before any element can overflow.
    for (unmasked, flags) in [(INVALID, INVALID), (OVERFLOW, INVALID | OVERFLOW | INEXACT)] {
        let mxcsr = MASKED & !(unmasked << 7);
        let mut machine = Machine::new(mxcsr, a, b);
        assert_eq!(machine.on_registers(Addps_xmm_xmmm128), Err(Trap::SimdFloatingPoint));
        assert_eq!((machine.cpu.xmm[0], machine.cpu.mxcsr), (a.to_le_bytes(), mxcsr | flags));
    }
}

#[test]
fn denormals_are_reported_once_unless_they_are_zeros() {
    let report = |inputs, result| vec![Event::Operands(Operands::Denormal { inputs, result })];
    for (controls, a, b, events) in [
        (0, ONE, HALF, vec![]),
        (0, 2, GREATEST, report(1, false)),
        (0, 2, 2, report(2, true)),
        (0, LEAST_NORMAL, HALF, report(0, true)),
        (FTZ, LEAST_NORMAL, HALF, vec![]),
        (FTZ, 2, HALF, report(1, false)),
        (DAZ, 2, HALF, vec![]),
    ] {
        let twice = |element: u32| u128::from(element) << 32 | u128::from(element);
        let mut machine = Machine::new(MASKED | controls, twice(a), twice(b));
        machine.on_registers(Mulps_xmm_xmmm128).unwrap();
        assert_eq!(machine.bus.events, events, "{a:x} {b:x} under {controls:x}");
    }
}

/// An estimate raises nothing, even with every exception unmasked.
fn estimate(code: Code, operand: u32) -> u32 {
    Machine::new(0, 0, operand.into()).on_registers(code).unwrap() as u32
}

#[test]
fn estimates_are_within_the_architected_error() {
    // The error is greatest at the ends of an interval. Two binades hold every case.
    for operand in (ONE..ONE + (2 << 23)).step_by(1 << 12).flat_map(|first| [first, first + 0xfff])
    {
        let x = f64::from(f32::from_bits(operand));
        for (code, inverse) in [(Rcpss_xmm_xmmm32, x), (Rsqrtss_xmm_xmmm32, x.sqrt())] {
            let error = f64::from(f32::from_bits(estimate(code, operand))) * inverse - 1.0;
            assert!(error.abs() <= 1.5 / 4096.0, "{code:?} of {x} is out by {error}");
        }
    }
}

#[test]
fn estimates_of_special_values_are_exact() {
    for (operand, reciprocal, of_root) in [
        (0, INFINITY, INFINITY),
        (1, INFINITY, INFINITY),
        (MINUS | 1, MINUS | INFINITY, MINUS | INFINITY),
        (INFINITY, 0, 0),
        (MINUS | INFINITY, MINUS, INDEFINITE),
        (MINUS | GREATEST, MINUS, INDEFINITE),
        (SIGNALLING, 0x7fc0_0001, 0x7fc0_0001),
    ] {
        assert_eq!(estimate(Rcpss_xmm_xmmm32, operand), reciprocal, "{operand:x}");
        assert_eq!(estimate(Rsqrtss_xmm_xmmm32, operand), of_root, "{operand:x}");
    }
}

#[test]
fn only_whole_vectors_must_be_aligned() {
    let misaligned = Err(Trap::Misaligned(MEMORY + 8));
    for (built, expected) in [
        (Built::with2(Movaps_xmm_xmmm128, XMM0, at(8)), misaligned),
        (Built::with2(Paddb_xmm_xmmm128, XMM0, at(8)), misaligned),
        (Built::with2(Movntdq_m128_xmm, at(8), XMM0), misaligned),
        (Built::with2(Movups_xmmm128_xmm, at(8), XMM0), Ok(())),
        (Built::with2(Lddqu_xmm_m128, XMM0, at(1)), Ok(())),
        (Built::with2(Addsd_xmm_xmmm64, XMM0, at(1)), Ok(())),
    ] {
        assert_eq!(Machine::new(MASKED, 0, 0).run(built.clone()), expected, "{built:?}");
    }
}

#[test]
fn non_temporal_stores_are_transient() {
    for (code, source, size) in
        [(Movntps_m128_xmm, XMM0, 16), (Movntq_m64_mm, MM0, 8), (Movnti_m32_r32, EAX, 4)]
    {
        let mut machine = Machine::new(MASKED, 0, 0);
        machine.run(Built::with2(code, at(0), source)).unwrap();
        assert_eq!(machine.bus.events, [Event::Write { address: MEMORY, size }, Event::Transient]);
    }
}

#[test]
fn a_masked_move_touches_nothing_beyond_its_bytes() {
    let last_four = MEMORY_BYTES - 4;
    for (mask, outcome, expected) in [
        (0x7f7f_7f7f, Ok(()), [9, 9, 9, 9]),
        (0x0080_8000, Ok(()), [9, 2, 3, 9]),
        (0x8000_0080, Ok(()), [1, 9, 9, 4]),
        (0x80_0000_0080, Err(Trap::Memory), [9, 9, 9, 9]),
    ] {
        let mut machine = Machine::new(MASKED, 0x05_0403_0201, mask);
        machine.bus.memory.fill(9);
        machine.cpu.gpr[DI] += last_four as u64;
        assert_eq!(machine.run(Built::with_maskmovdqu(64, XMM0, XMM1, Register::None)), outcome);
        assert_eq!(machine.bus.memory[last_four..], expected);
    }
}

#[test]
fn mxcsr_refuses_reserved_bits() {
    let mut machine = Machine::new(MASKED, 0, 0);
    machine.bus.memory[2] = 1;
    assert_eq!(machine.run(Built::with1(Ldmxcsr_m32, at(0))), Err(Trap::BadValue));
    assert_eq!(machine.cpu.mxcsr, MASKED);
}

#[test]
fn mmx_takes_over_the_x87_stack() {
    let mut machine = Machine::new(MASKED, 0, 0);
    machine.cpu.x87.status = 3 << 11;
    machine.cpu.x87.registers[1].significand = 7;
    machine.run(Built::with2(Movq_mm_mmm64, MM0, MM1)).unwrap();
    let x87 = &machine.cpu.x87;
    assert_eq!(x87.registers[0], Extended { significand: 7, sign_exponent: 0xffff });
    assert_eq!((x87.status, x87.occupied, x87.registers[1].sign_exponent), (0, 0xff, 0));

    machine.run(Ok(Built::with(Emms))).unwrap();
    assert_eq!(machine.cpu.x87.occupied, 0);

    (machine.cpu.x87.status, machine.cpu.x87.control) = (1, 0x037e);
    assert_eq!(machine.run(Built::with2(Paddb_mm_mmm64, MM0, at(0))), Err(Trap::X87FloatingPoint));
    assert_eq!(machine.bus.events, []);
}
