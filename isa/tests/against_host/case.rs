//! An instruction with a state to run it in, and what our processor makes of it.

use fastrand::Rng;
use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind, Register};
use porbeagle_isa::flow::Flow;
use porbeagle_isa::x86::register::{BP, BX, CX, DI, SI, SP};
use porbeagle_isa::x86::{Bits, Cpu, Flags, Identity, Instruction, Operation, Trap};

use crate::support::{MEMORY, MEMORY_BYTES, TestBus};

/// Where the instruction is.
pub const CODE: u64 = 0x1001_0000;

const ARITHMETIC_AND_DIRECTION_FLAGS: u32 = 0xcd5;

#[derive(Clone, PartialEq)]
pub struct State {
    pub cpu: Cpu,
    pub memory: [u8; MEMORY_BYTES],
    /// What Linux raises for the instruction's fault.
    pub signal: Option<u8>,
}

pub struct Case {
    pub instruction: Instruction,
    pub before: State,
    /// Where the memory operand is in `memory`.
    pub operand: Option<usize>,
}

/// A number that is often at an edge of one of the sizes, in each of its parts.
pub fn awkward(random: &mut Rng) -> u64 {
    let bits = random.choice([8, 16, 32, 64]).unwrap();
    let mut part = || match random.u8(..8) {
        0 => random.i64(-2..3) as u64,
        1 => (1u64 << (bits - 1)).wrapping_add_signed(random.i64(-1..2)),
        2 => random.u64(..70),
        3 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..),
    };
    let low_bits = u64::MAX >> (64 - bits);
    (0..64).step_by(bits).fold(0, |all, place| all | (part() & low_bits) << place)
}

impl Case {
    /// Random registers and memory, with every address aimed into the memory.
    pub fn new(bits: Bits, instruction: Instruction, random: &mut Rng) -> Option<Self> {
        let mut cpu = Cpu::new(bits, Identity::default());
        cpu.pc = CODE;
        cpu.flags = Flags::from_bits(random.u32(..) & ARITHMETIC_AND_DIRECTION_FLAGS);
        let (registers, mut memory) = (bits as usize / 4, [0; MEMORY_BYTES]);
        cpu.gpr[..registers].fill_with(|| awkward(random) & bits.address_mask());
        let vectors = cpu.xmm[..registers].as_flattened_mut();
        for word in vectors.chunks_mut(8).chain(memory.chunks_mut(8)) {
            word.copy_from_slice(&awkward(random).to_le_bytes());
        }
        let before = State { cpu, memory, signal: None };
        let mut case = Self { instruction, before, operand: None };
        case.aim_implied_addresses(random);
        if instruction.decoded().op_kinds().any(|kind| kind == OpKind::Memory)
            && !matches!(instruction.decoded().mnemonic(), Mnemonic::Lea | Mnemonic::Xlatb)
        {
            case.aim_operand(random)?;
        }
        Some(case)
    }

    fn aim_implied_addresses(&mut self, random: &mut Rng) {
        let (decoded, gpr) = (self.instruction.decoded(), &mut self.before.cpu.gpr);
        let registers: &[usize] = match decoded.mnemonic() {
            Mnemonic::Enter | Mnemonic::Leave => &[SP, BP],
            Mnemonic::Xlatb => &[BX],
            Mnemonic::Maskmovq | Mnemonic::Maskmovdqu => &[DI],
            _ if decoded.is_string_instruction() => &[SI, DI],
            _ if decoded.is_stack_instruction() => &[SP],
            _ => &[],
        };
        registers.iter().for_each(|&register| gpr[register] = MEMORY + random.u64(200..300));
        if self.instruction.repeats() {
            gpr[CX] = random.u64(..200 / decoded.memory_size().size() as u64) >> random.u8(..4);
        }
    }

    /// Changes the base register, or else the displacement.
    fn aim_operand(&mut self, random: &mut Rng) -> Option<()> {
        let (decoded, cpu) = (*self.instruction.decoded(), &mut self.before.cpu);
        let room = MEMORY_BYTES - decoded.memory_size().size();
        let offset = random.usize(..=room) & !random.choice([0, 15, 15, 15])?;
        let operand = decoded.op_kinds().position(|kind| kind == OpKind::Memory)? as u32;
        let value = |register: Register, _, _| match register.is_gpr() {
            true => Some(cpu.gpr[register.full_register().number()]),
            false => Some(0),
        };
        let error =
            (MEMORY + offset as u64).wrapping_sub(decoded.virtual_address(operand, 0, value)?);
        let base = decoded.memory_base();
        if base.is_gpr() && base != decoded.memory_index() {
            let base = &mut cpu.gpr[base.full_register().number()];
            *base = base.wrapping_add(error) & cpu.bits.address_mask();
        } else {
            let mut bytes = self.instruction.bytes().to_vec();
            let mut decoder = Decoder::new(cpu.bits as u32, &bytes, DecoderOptions::NONE);
            let again = decoder.decode();
            let places = decoder.get_constant_offsets(&again);
            let field = &mut bytes[places.displacement_offset()..][..places.displacement_size()];
            let old = field.iter().rfold(0, |high, &low| high << 8 | u64::from(low));
            field.copy_from_slice(&old.wrapping_add(error).to_le_bytes()[..field.len()]);
            self.instruction = Instruction::decode(cpu.bits, CODE, &bytes)?;
        }
        self.operand = Some(offset);
        Some(())
    }

    /// The bytes of memory from the memory operand on, if there is one.
    pub fn operand_bytes(&mut self) -> Option<&mut [u8]> {
        Some(&mut self.before.memory[self.operand?..])
    }

    /// Runs it here, pass after pass if it repeats. `None` if it left the memory.
    pub fn run(&self) -> Option<State> {
        let State { mut cpu, memory, .. } = self.before.clone();
        let mut bus = TestBus { memory, events: Vec::new() };
        let operation = Operation::new(&self.instruction);
        let outcome = loop {
            cpu.pc = self.instruction.decoded().next_ip();
            bus.events.clear();
            let outcome = operation.run(&mut cpu, &mut bus);
            assert!(bus.events.len() <= 4, "too many effects for a block: {:?}", bus.events);
            if outcome.is_err() || cpu.pc != CODE || self.instruction.flow() != Flow::Repeats {
                break outcome;
            }
        };
        let signal = match outcome {
            Ok(()) => None,
            Err(Trap::Memory) => return None,
            Err(Trap::Illegal) => Some(4),
            Err(Trap::Divide | Trap::X87FloatingPoint | Trap::SimdFloatingPoint) => Some(8),
            Err(Trap::Unsupported | Trap::SystemCall) => Some(0),
            Err(_) => Some(11),
        };
        // The overflow interrupt alone comes after its instruction.
        if signal.is_some() && outcome != Err(Trap::Interrupt(4)) {
            cpu.pc = CODE;
        }
        Some(State { cpu, memory: bus.memory, signal })
    }
}

impl State {
    /// Each part by name, for messages.
    pub fn parts(&self) -> Vec<(String, String)> {
        let (cpu, x87) = (&self.cpu, &self.cpu.x87);
        let vector = |bytes: &[u8; 16]| u128::from_le_bytes(*bytes);
        let floats =
            x87.registers.map(|it| u128::from(it.sign_exponent) << 64 | it.significand as u128);
        let lists: [(&str, Vec<u128>); 11] = [
            ("gpr", cpu.gpr.map(u128::from).into()),
            ("pc", vec![cpu.pc.into()]),
            ("flags", vec![cpu.flags.bits().into()]),
            ("signal", vec![self.signal.map_or(u128::MAX, u128::from)]),
            ("xmm", cpu.xmm.iter().map(vector).collect()),
            ("mxcsr", vec![cpu.mxcsr.into()]),
            ("float", floats.into()),
            ("occupied", vec![x87.occupied.into()]),
            ("control", vec![x87.control.into()]),
            ("status", vec![x87.status.into()]),
            ("memory/16", self.memory.as_chunks().0.iter().map(vector).collect()),
        ];
        let named = lists.into_iter().flat_map(|(name, values)| {
            (0..).zip(values).map(move |(n, value)| (format!("{name}[{n}]"), format!("{value:x}")))
        });
        named.collect()
    }
}
