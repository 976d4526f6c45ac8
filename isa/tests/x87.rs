//! The x87 unit on any host: calculated values, cases from Intel's manual, and what the bus is told.

mod support;

use porbeagle_isa::bus::Operands;
use porbeagle_isa::x86::register::DI;
use porbeagle_isa::x86::{Bits, Extended, Trap};
use support::x86::{CODE, Machine};
use support::{Event, MEMORY};

/// Instructions, with any memory operand at RDI.
type Opcode = [u8; 2];
const F2XM1: Opcode = [0xd9, 0xf0];
const FYL2X: Opcode = [0xd9, 0xf1];
const FPTAN: Opcode = [0xd9, 0xf2];
const FPATAN: Opcode = [0xd9, 0xf3];
const FPREM: Opcode = [0xd9, 0xf8];
const FYL2XP1: Opcode = [0xd9, 0xf9];
const FSQRT: Opcode = [0xd9, 0xfa];
const FSIN: Opcode = [0xd9, 0xfe];
const FCOS: Opcode = [0xd9, 0xff];
const FLD1: Opcode = [0xd9, 0xe8];
const FLDPI: Opcode = [0xd9, 0xeb];
const FDIV_ST1: Opcode = [0xd8, 0xf1];
const FLD_DOUBLE: Opcode = [0xdd, 0x07];
const FSTP_DOUBLE: Opcode = [0xdd, 0x1f];
const FBSTP: Opcode = [0xdf, 0x37];
const FNSTENV: Opcode = [0xd9, 0x37];
const FNCLEX: Opcode = [0xdb, 0xe2];

const C2: u16 = 1 << 10;
const PI: u128 = 0x4000_c90f_daa2_2168_c235;
const INDEFINITE: u128 = 0xffff_c000_0000_0000_0000;

impl Machine {
    /// With these on the stack, the top first.
    fn new(stack: &[f64]) -> Self {
        let mut machine = Self::blank(Bits::B64);
        machine.cpu.gpr[DI] = MEMORY;
        for value in stack.iter().rev() {
            machine.bus.memory[..8].copy_from_slice(&value.to_le_bytes());
            machine.run(FLD_DOUBLE).unwrap();
        }
        machine
    }

    fn run(&mut self, opcode: Opcode) -> Result<(), Trap> {
        self.execute(&opcode)
    }

    /// Runs an instruction and gives the bits of ST(`i`).
    fn st_after(&mut self, opcode: Opcode, i: usize) -> u128 {
        self.run(opcode).unwrap();
        let x87 = &self.cpu.x87;
        let Extended { significand, sign_exponent } =
            x87.registers[(usize::from(x87.status >> 11) + i) % 8];
        u128::from(sign_exponent) << 64 | u128::from(significand)
    }
}

/// The values are from `bc -l` at 120 digits, with angles scaled by π over its first 66 bits.
#[test]
fn functions_are_correctly_rounded() {
    let cases: [(Opcode, &[f64], u128); 13] = [
        (FSIN, &[1.0], 0x3ffe_d76a_a478_4867_7021),
        (FSIN, &[1e18], 0xbffe_fe29_3239_d98b_5dc4),
        (FCOS, &[1.0], 0x3ffe_8a51_407d_a834_5c92),
        (FCOS, &[-100.0], 0x3ffe_dcc0_edfb_32fe_fb21),
        (FPTAN, &[1.0], 0x3fff_c759_22e5_f71d_2dc5),
        (F2XM1, &[0.75], 0x3ffe_ae89_f995_ad3a_d5e8),
        (F2XM1, &[-0.5], 0xbffd_95f6_1998_0c43_36f7),
        (FYL2X, &[10.0, 3.0], 0x4002_9f73_da38_d9d4_a83f),
        (FYL2X, &[0.75, 1.0], 0xbffd_d47f_cb8c_0852_f0c1),
        (FYL2XP1, &[1.0 / (1u64 << 40) as f64, 1.0], 0x3fd7_b8aa_3b29_5bbb_9b9e),
        (FPATAN, &[3.0, 1.0], 0x3ffd_a4bc_7d19_34f7_0924),
        (FPATAN, &[-4.0, -3.0], 0xc000_9fe0_bb5b_d42a_ffec),
        (FSQRT, &[2.0], 0x3fff_b504_f333_f9de_6484),
    ];
    for (opcode, stack, expected) in cases {
        let result = Machine::new(stack).st_after(opcode, usize::from(opcode == FPTAN));
        assert_eq!(result, expected, "{opcode:x?} of {stack:?} gave {result:x}");
    }
}

#[test]
fn the_sine_of_pi_shows_that_reduction_has_66_bits() {
    let mut machine = Machine::new(&[]);
    assert_eq!(machine.st_after(FLDPI, 0), PI);
    assert_eq!(machine.st_after(FSIN, 0), 0xbfbf_8000_0000_0000_0000);
}

#[test]
fn results_obey_precision_and_rounding_control() {
    for (control, third, pi) in [
        (0x037f, 0xaaaa_aaaa_aaaa_aaab, PI),
        (0x0f7f, 0xaaaa_aaaa_aaaa_aaaa, PI - 1),
        (0x027f, 0xaaaa_aaaa_aaaa_a800, PI),
        (0x0a7f, 0xaaaa_aaaa_aaaa_b000, PI),
        (0x047f, 0xaaaa_aa00_0000_0000, PI - 1),
    ] {
        let mut machine = Machine::new(&[1.0, 3.0]);
        machine.cpu.x87.control = control;
        assert_eq!(machine.st_after(FDIV_ST1, 0), 0x3ffd << 64 | third);
        assert_eq!(machine.st_after(FLDPI, 0), pi);
    }
}

#[test]
fn a_partial_remainder_is_finished_by_repeating_it() {
    // 2^200 = 4 × 8^66, and 8 is 1 modulo 7.
    let mut machine = Machine::new(&[f64::from_bits((1023 + 200) << 52), 7.0]);
    machine.run(FPREM).unwrap();
    assert_ne!(machine.cpu.x87.status & C2, 0);
    let remainder = (0..6).map(|_| machine.st_after(FPREM, 0)).last();
    assert_eq!((remainder, machine.cpu.x87.status & C2), (Some(0x4001_8000 << 48), 0));
}

#[test]
fn packed_decimal_is_rounded_and_signed() {
    let mut machine = Machine::new(&[-1_234_567.5]);
    machine.run(FBSTP).unwrap();
    assert_eq!(machine.bus.memory[..10], [0x68, 0x45, 0x23, 0x01, 0, 0, 0, 0, 0, 0x80]);
}

#[test]
fn a_ninth_push_overflows_the_stack() {
    let mut machine = Machine::new(&[1.0; 8]);
    assert_eq!(machine.st_after(FLD1, 0), INDEFINITE);
    // TOP is 7, with C1, the stack fault and invalid operation.
    assert_eq!(machine.cpu.x87.status, 0x3a41);
}

#[test]
fn an_unmasked_exception_keeps_the_operands_and_traps_at_the_next_waiting_instruction() {
    let mut machine = Machine::new(&[1.0, 0.0]);
    machine.cpu.x87.control = 0x037b;
    assert_eq!(machine.st_after(FDIV_ST1, 0), 0x3fff_8000 << 48);
    assert_eq!(machine.run(FLD1), Err(Trap::X87FloatingPoint));
    machine.run(FNCLEX).unwrap();
    assert_eq!(machine.run(FLD1), Ok(()));
}

#[test]
fn the_environment_has_tags_and_points_to_the_last_instruction_and_operand() {
    let mut machine = Machine::new(&[f64::INFINITY, 0.0, 1.0]);
    machine.run(FNSTENV).unwrap();
    let fields = machine.bus.memory[..28].as_chunks().0.iter().map(|it| u32::from_le_bytes(*it));
    let expected =
        [0xffff_037f, 0xffff_2800, 0xffff_1bff, CODE as u32, 0, MEMORY as u32, 0xffff_0000];
    assert_eq!(fields.collect::<Vec<_>>(), expected);
}

#[test]
fn a_refused_store_changes_nothing() {
    for (value, opcode) in
        [(1.5, FSTP_DOUBLE), (f64::NAN, FSTP_DOUBLE), (1.5, FBSTP), (1.5, FNSTENV)]
    {
        let mut machine = Machine::new(&[value]);
        (machine.cpu.gpr[DI], machine.cpu.x87.control) = (0, 0x0340);
        let before = machine.cpu.clone();
        assert_eq!(machine.run(opcode), Err(Trap::Memory));
        assert_eq!(machine.cpu, before);
    }
}

#[test]
fn only_denormals_ask_for_an_assist() {
    let assists = |value: f64| {
        let mut machine = Machine::new(&[value]);
        machine.run(FSTP_DOUBLE).unwrap();
        machine.bus.events.retain(|event| matches!(event, Event::Operands(_)));
        machine.bus.events
    };
    let denormal = |inputs, result| Event::Operands(Operands::Denormal { inputs, result });
    assert_eq!(assists(f64::MIN_POSITIVE / 2.0), [denormal(1, false), denormal(0, true)]);
    assert_eq!(assists(f64::MIN_POSITIVE), []);
}
