//! An instruction's operands, lowered to what a handler needs.

use iced_x86::{Code, Instruction, OpKind, Register};

use super::{Cpu, Segment};

/// Where an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Absent,
    /// The low bytes of a general register.
    General,
    /// AH, CH, DH or BH.
    HighByte,
    Memory,
    /// Also a branch's target.
    Immediate,
    Segment,
    /// ST(i).
    Float,
    Mmx,
    Xmm,
}

/// An operand's place and its size in bytes. Memory of more than 255 bytes has that size.
pub(super) type Operand = (Place, u8);

/// What all instructions of one form share. It is a constant for the commonest forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    /// In Intel's order: the destination first.
    pub operands: [Operand; 3],
    /// The bytes of each item that it pushes or pops, or else 0.
    pub stack_item: u8,
}

/// What tells one instruction from another of its form.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operands {
    /// Extended to 64 bits. An instruction that has none keeps its own address here.
    pub immediate: u64,
    pub address: Address,
    /// The number of each operand that is a register. `enter` keeps its nesting level in the second.
    pub registers: [u8; 3],
}

/// How the address of the memory operand is made. For a string instruction, that is its source.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed)]
pub(super) struct Address {
    displacement: u64,
    base: u8,
    /// 1, or 0 if there is no base.
    base_scale: u8,
    index: u8,
    /// 0 if there is no index.
    index_scale: u8,
    /// How many high bits the address size drops.
    dropped_bits: u8,
    /// The place of FS or GS, or 0 for a segment whose base is always zero.
    segment: u8,
}

impl Address {
    fn new(instruction: &Instruction, size: u8) -> Self {
        let base = Some(instruction.memory_base()).filter(|base| base.is_gpr());
        let index = Some(instruction.memory_index()).filter(|index| index.is_gpr());
        Self {
            displacement: instruction.memory_displacement64(),
            base: base.map_or(0, number),
            base_scale: base.is_some().into(),
            index: index.map_or(0, number),
            index_scale: index.map_or(0, |_| instruction.memory_index_scale() as u8),
            dropped_bits: 64 - 8 * size,
            segment: match instruction.segment_prefix() {
                Register::FS => Segment::FS as u8,
                Register::GS => Segment::GS as u8,
                _ => 0,
            },
        }
    }

    /// The address size in bytes.
    pub fn size(&self) -> usize {
        8 - usize::from(self.dropped_bits / 8)
    }

    /// The offset in its segment, as `lea` gives it.
    #[inline(always)]
    pub fn offset(&self, cpu: &Cpu) -> u64 {
        let scaled = |register: u8, scale: u8| {
            cpu.gpr[usize::from(register % 16)].wrapping_mul(scale.into())
        };
        let sum =
            scaled(self.base, self.base_scale).wrapping_add(scaled(self.index, self.index_scale));
        self.wrapped(sum.wrapping_add(self.displacement))
    }

    /// `offset` cut to the address size.
    #[inline(always)]
    pub fn wrapped(&self, offset: u64) -> u64 {
        offset & u64::MAX.wrapping_shr(self.dropped_bits.into())
    }

    /// Where `offset` in the segment is in memory.
    #[inline(always)]
    pub fn linear(&self, offset: u64, cpu: &Cpu) -> u64 {
        if self.segment == 0 { offset } else { self.based(offset, cpu) }
    }

    #[cold]
    fn based(&self, offset: u64, cpu: &Cpu) -> u64 {
        cpu.segments[usize::from(self.segment)].base.wrapping_add(offset) & cpu.bits.address_mask()
    }
}

fn number(register: Register) -> u8 {
    register.full_register().number() as u8
}

fn place_of(register: Register) -> Place {
    match register {
        Register::AH | Register::CH | Register::DH | Register::BH => Place::HighByte,
        _ if register.is_gpr() => Place::General,
        _ if register.is_segment_register() => Place::Segment,
        _ if register.is_st() => Place::Float,
        _ if register.is_mm() => Place::Mmx,
        _ if register.is_xmm() => Place::Xmm,
        _ => Place::Absent,
    }
}

fn stack_item(instruction: &Instruction) -> u8 {
    use Code::*;
    match instruction.code() {
        Retnw_imm16 | Enterw_imm16_imm8 | Leavew | Pushaw | Popaw => 2,
        Retnd_imm16 | Enterd_imm16_imm8 | Leaved | Pushad | Popad => 4,
        Retnq_imm16 | Enterq_imm16_imm8 | Leaveq => 8,
        _ => instruction.stack_pointer_increment().unsigned_abs() as u8,
    }
}

pub(super) fn lower(whole: &super::Instruction) -> (Shape, Operands) {
    use OpKind::*;
    let instruction = whole.decoded();
    let mut shape =
        Shape { operands: [(Place::Absent, 0); 3], stack_item: stack_item(instruction) };
    let (mut immediate, mut registers) = (instruction.ip(), [0; 3]);
    let used = if whole.is_nop() { 0 } else { shape.operands.len() };
    for (position, kind) in instruction.op_kinds().take(used).enumerate() {
        shape.operands[position] = match kind {
            Register => {
                let register = instruction.op_register(position as u32);
                registers[position] = number(register);
                (place_of(register), register.size() as u8)
            }
            NearBranch16 | NearBranch32 | NearBranch64 => {
                immediate = instruction.near_branch_target();
                (Place::Immediate, 8)
            }
            FarBranch16 | FarBranch32 => continue,
            Immediate8_2nd => {
                registers[position] = instruction.immediate8_2nd();
                continue;
            }
            Immediate8 | Immediate16 | Immediate32 | Immediate64 | Immediate8to16
            | Immediate8to32 | Immediate8to64 | Immediate32to64 => {
                immediate = instruction.immediate(position as u32);
                (Place::Immediate, 8)
            }
            _ => (Place::Memory, instruction.memory_size().size().min(255) as u8),
        };
    }
    (
        shape,
        Operands { immediate, address: Address::new(instruction, whole.address_size()), registers },
    )
}
