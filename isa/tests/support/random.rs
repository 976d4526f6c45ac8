//! Random instructions, and machines full of the values that emulators get wrong.

use std::array::from_fn;

use fastrand::Rng;
use porbeagle_isa::ppc::{Class, Instruction, Model, Part, Role, Row, Word, spr, vscr};

use super::{MEMORY, Machine};

/// FPSCR's five exception enable bits.
pub const FPSCR_ENABLES: u32 = 0xf8;
/// Its summary of the exceptions that are both raised and enabled.
pub const FPSCR_FEX: u32 = 0x4000_0000;

/// A generator with its own seed for each row, so that adding a row changes no other's cases.
pub struct Random(pub Rng);

impl Random {
    /// `PORBEAGLE_TEST_SEED` selects another set of cases.
    pub fn for_row(row: &Row) -> Self {
        let seed = std::env::var("PORBEAGLE_TEST_SEED")
            .map_or(0, |seed| seed.parse::<u32>().expect("PORBEAGLE_TEST_SEED must be a number"));
        Self(Rng::with_seed(u64::from(seed) << 32 | u64::from(row.pattern)))
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    pub fn one_in(&mut self, chances: u32) -> bool {
        self.0.u32(..chances) == 0
    }

    /// An integer of so many bits, often small or next to a power of two.
    fn integer(&mut self, bits: u32) -> u64 {
        let power: u64 = match self.0.u32(..8) {
            0 => 0,
            1 => 1 << (bits - 1),
            2 => 1 << (bits / 2 - self.0.u32(..2)),
            3 => 1 << self.0.u32(..bits),
            4 => self.0.u64(..130),
            _ => self.0.u64(..),
        };
        let value = power.wrapping_add_signed(self.0.i64(-1..=1));
        (if self.one_in(3) { value.wrapping_neg() } else { value }) & u64::MAX >> (64 - bits)
    }

    /// A float with such fields, often special or at an edge of the single or integer ranges.
    fn float(&mut self, exponent_bits: u32, fraction_bits: u32) -> u64 {
        let bias: i64 = (1 << (exponent_bits - 1)) - 1;
        let power = match self.0.u32(..8) {
            0 | 1 => self.pick(&[-bias, bias + 1]),
            2 => self.pick(&[1 - bias, -bias / 2, bias / 2, bias]) + self.0.i64(-1..=1),
            3 => self.pick(&[-149, -126, 23, 31, 52, 63, 127]) + self.0.i64(-1..=1),
            4 => self.0.i64(-bias..=bias),
            _ => self.0.i64(-2..=4),
        };
        let exponent = (power + bias).clamp(0, 2 * bias + 1) as u64;
        let fraction = if self.one_in(4) { 0 } else { self.integer(fraction_bits) };
        (self.0.u64(..2) << exponent_bits | exponent) << fraction_bits | fraction
    }

    /// The double that `lfs` makes of a single, a signalling NaN included.
    pub fn single(&mut self) -> u64 {
        let bits = self.float(8, 23);
        match f32::from_bits(bits as u32) {
            nan if nan.is_nan() => bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29,
            number => f64::from(number).to_bits(),
        }
    }

    fn gpr(&mut self) -> u64 {
        if self.0.bool() { self.integer(64) } else { self.integer(32) << 32 | self.integer(32) }
    }

    fn vector(&mut self, of_floats: bool) -> u128 {
        let bits = if of_floats { 32 } else { self.pick(&[8, 16, 32]) };
        let (alike, mut element) = (self.one_in(4), 0);
        (0..128 / bits).fold(0, |vector, index| {
            if index == 0 || !alike {
                element = if of_floats { self.float(8, 23) } else { self.integer(bits) };
            }
            vector << bits | u128::from(element)
        })
    }

    /// Any status whose summary bits are right, with exceptions disabled and IEEE results.
    fn fpscr(&mut self) -> u32 {
        const INVALID_CAUSES: u32 = 0x01f8_0700;
        let sticky = if self.0.bool() { 0 } else { self.0.u32(..) & self.0.u32(..) & 0x9ff8_0700 };
        sticky | u32::from(sticky & INVALID_CAUSES != 0) << 29 | self.0.u32(..) & 0x0007_f003
    }

    /// A word of this row. Its register fields often coincide.
    pub fn instruction(&mut self, row: &Row) -> Instruction {
        const SPECIAL: [u32; 7] =
            [spr::XER, spr::LR, spr::CTR, spr::VRSAVE, spr::TBL, spr::TBU, spr::PVR];
        let favourite = self.0.i64(..32);
        let word = row.parts.iter().fold(row.pattern, |word, part| {
            let Some(field) = part.field() else { return word };
            word | field.insert(match part {
                Part::Spr(..) => self.pick(&SPECIAL).into(),
                Part::CrMask(..) if self.0.bool() => 1 << self.0.u32(..8),
                Part::Immediate(_) if field.mask().count_ones() == 16 => self.integer(16) as i64,
                _ if self.one_in(4) => favourite,
                _ => self.0.i64(..),
            })
        });
        Instruction::decode(word).expect("a word made from a row decodes")
    }

    /// A machine with every register and all of memory set, to suit `row`.
    pub fn machine(&mut self, model: Model, row: &Row) -> Machine {
        let mut machine = Machine::new(model);
        self.0.fill(&mut machine.bus.memory);
        if row.class == Class::LoadFloat {
            for word in machine.bus.memory.chunks_mut(4) {
                word.copy_from_slice(&(self.float(8, 23) as u32).to_be_bytes());
            }
        }
        let floats = matches!(row.class, Class::VectorFloat | Class::VectorFloatCompare);
        let cpu = &mut machine.cpu;
        cpu.gpr = from_fn(|_| self.gpr());
        cpu.fpr = from_fn(|_| if self.one_in(4) { self.single() } else { self.float(11, 52) });
        cpu.vr = from_fn(|_| self.vector(floats));
        (cpu.lr, cpu.ctr, cpu.time_base) = (self.gpr(), self.gpr(), self.0.u64(..));
        cpu.set_condition(self.0.u32(..));
        cpu.set_xer(self.0.u32(..));
        cpu.fpscr = self.fpscr();
        cpu.vscr = self.0.u32(..) & (vscr::NJ | vscr::SAT);
        cpu.vrsave = self.0.u32(..);
        machine
    }

    /// Sets the address registers of a load or store so that it falls well inside memory, and
    /// returns the address. `None` if it has no address, or no register to move it with.
    pub fn aim(&mut self, instruction: Instruction, machine: &mut Machine) -> Option<u64> {
        let (word, row) = (instruction.word(), instruction.row());
        let (mut registers, mut displacement) = (Vec::new(), 0);
        for part in row.parts {
            match *part {
                Part::Displacement(field) => displacement = field.extract(word) as u64,
                Part::GprOrZero(field, _) if field.extract(word) == 0 => {}
                Part::Gpr(field, Role::Address | Role::UpdatedBase)
                | Part::GprOrZero(field, Role::Address) => {
                    registers.push(field.extract(word) as usize);
                }
                _ => {}
            }
        }
        let atomic = matches!(row.class, Class::LoadReserve | Class::StoreConditional);
        let alignment = if atomic { 8 } else { self.pick(&[1, 4]) };
        let address = MEMORY + self.0.u64(128..384) / alignment * alignment;
        let gpr = &mut machine.cpu.gpr;
        match registers[..] {
            [base] => gpr[base] = address.wrapping_sub(displacement),
            [base, index] if base == index => gpr[base] = address / 2,
            [base, index] => gpr[base] = address.wrapping_sub(gpr[index]),
            _ => return None,
        }
        Some(address)
    }
}

/// The word with another value in the field of the first part that `selects` accepts.
pub fn with_operand(
    instruction: Instruction,
    selects: impl Fn(&Part) -> bool,
    value: i64,
) -> Instruction {
    let Word(word) = instruction.word();
    let field = instruction.row().parts.iter().find(|part| selects(part)).and_then(|p| p.field());
    let word = field.map_or(word, |field| word & !field.mask() | field.insert(value));
    Instruction::decode(word).expect("an operand does not change the row")
}
