//! What a handler sees: the processor, memory, and its operands by position.
//!
//! Everything here is inlined, so that the choices between places and sizes vanish from an
//! instruction whose [`Shape`] is a constant.

use super::operands::{Operands, Place, Shape};
use super::register::SP;
use super::{Cpu, Segment, Trap};
use crate::bus::Bus;

pub(super) type Outcome<T = ()> = Result<T, Trap>;

/// A handler makes its last access to memory before it changes a register or a flag.
pub(super) type Handler<B> = fn(&mut Step<B>) -> Outcome;

/// One instruction as it runs. Operands are numbered from 0 in Intel's order, destination first.
pub(super) struct Step<'a, B> {
    pub cpu: &'a mut Cpu,
    pub bus: &'a mut B,
    pub operands: &'a Operands,
    pub shape: Shape,
}

/// The greatest number of `size` bytes.
#[inline(always)]
pub(super) const fn mask(size: usize) -> u64 {
    u64::MAX >> (64 - 8 * size)
}

/// The signed number in the low `size` bytes of `value`.
#[inline(always)]
pub(super) const fn signed(value: u64, size: usize) -> i64 {
    (value << (64 - 8 * size)) as i64 >> (64 - 8 * size)
}

impl<B: Bus> Step<'_, B> {
    #[inline(always)]
    pub fn place(&self, operand: usize) -> Place {
        self.shape.operands[operand].0
    }

    /// In bytes.
    #[inline(always)]
    pub fn size(&self, operand: usize) -> usize {
        self.shape.operands[operand].1.into()
    }

    /// The number of an operand that is a register.
    #[inline(always)]
    pub fn register(&self, operand: usize) -> usize {
        usize::from(self.operands.registers[operand] % 16)
    }

    #[inline(always)]
    pub fn immediate(&self) -> u64 {
        self.operands.immediate
    }

    /// Where the memory operand is.
    #[inline(always)]
    pub fn address(&self) -> u64 {
        let address = &self.operands.address;
        address.linear(address.offset(self.cpu), self.cpu)
    }

    /// The same, for an operand that must be on a 16-byte boundary.
    #[inline(always)]
    pub fn aligned_address(&self) -> Outcome<u64> {
        let address = self.address();
        if address.is_multiple_of(16) { Ok(address) } else { Err(Trap::Misaligned(address)) }
    }

    /// An integer operand of 1, 2, 4 or 8 bytes, extended with zeros. An immediate counts as 8.
    #[inline(always)]
    pub fn read(&mut self, operand: usize) -> Outcome<u64> {
        let (place, size) = (self.place(operand), self.size(operand));
        Ok(match place {
            Place::General => self.get(self.register(operand), size),
            Place::Memory => self.load(self.address(), size)?,
            Place::Immediate => self.immediate(),
            _ if place == Place::HighByte => self.cpu.gpr[self.register(operand)] >> 8 & 0xff,
            _ => self.cpu.segments[self.register(operand)].selector.into(),
        })
    }

    /// Writes as much of `value` as the integer operand holds.
    #[inline(always)]
    pub fn write(&mut self, operand: usize, value: u64) -> Outcome {
        let (place, size) = (self.place(operand), self.size(operand));
        match place {
            Place::General => self.set(self.register(operand), size, value),
            Place::Memory => self.store(self.address(), size, value)?,
            Place::HighByte => self.set_high_byte(self.register(operand), value),
            _ => self.cpu.load_segment(self.register(operand), value as u16)?,
        }
        Ok(())
    }

    /// The low `size` bytes of a general register.
    #[inline(always)]
    pub fn get(&self, register: usize, size: usize) -> u64 {
        self.cpu.gpr[register] & mask(size)
    }

    /// Writing 32 bits clears the rest of a register; writing fewer keeps it.
    #[inline(always)]
    pub fn set(&mut self, register: usize, size: usize, value: u64) {
        let kept = if size < 4 { self.cpu.gpr[register] & !mask(size) } else { 0 };
        self.cpu.gpr[register] = kept | value & mask(size);
    }

    #[inline(always)]
    pub fn set_high_byte(&mut self, register: usize, value: u64) {
        self.cpu.gpr[register] = self.cpu.gpr[register] & !0xff00 | (value & 0xff) << 8;
    }

    #[inline(always)]
    pub fn load_bytes<const N: usize>(&mut self, address: u64) -> Outcome<[u8; N]> {
        let mut bytes = [0; N];
        self.bus.read(address, &mut bytes)?;
        Ok(bytes)
    }

    /// Loads an integer of 1, 2, 4 or 8 bytes.
    #[inline(always)]
    pub fn load(&mut self, address: u64, size: usize) -> Outcome<u64> {
        Ok(match size {
            4 => u32::from_le_bytes(self.load_bytes(address)?).into(),
            8 => u64::from_le_bytes(self.load_bytes(address)?),
            1 => u8::from_le_bytes(self.load_bytes(address)?).into(),
            _ => u16::from_le_bytes(self.load_bytes(address)?).into(),
        })
    }

    #[inline(always)]
    pub fn store(&mut self, address: u64, size: usize, value: u64) -> Outcome {
        Ok(match size {
            4 => self.bus.write(address, &(value as u32).to_le_bytes()),
            8 => self.bus.write(address, &value.to_le_bytes()),
            1 => self.bus.write(address, &[value as u8]),
            _ => self.bus.write(address, &(value as u16).to_le_bytes()),
        }?)
    }

    /// The stack pointer moved by `bytes`.
    #[inline(always)]
    pub fn stack_plus(&self, bytes: i64) -> u64 {
        let moved = self.cpu.gpr[SP].wrapping_add_signed(bytes);
        match self.shape.stack_item {
            8 => moved,
            4 => moved & mask(4),
            _ => moved & self.cpu.bits.address_mask(),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, value: u64) -> Outcome {
        let top = self.stack_plus(-i64::from(self.shape.stack_item));
        self.store(top, self.shape.stack_item.into(), value)?;
        self.cpu.gpr[SP] = top;
        Ok(())
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Outcome<u64> {
        let value = self.load(self.cpu.gpr[SP], self.shape.stack_item.into())?;
        self.cpu.gpr[SP] = self.stack_plus(self.shape.stack_item.into());
        Ok(value)
    }
}

impl Cpu {
    /// Loads a segment register from the global descriptor table, as `mov` does.
    #[cold]
    pub fn load_segment(&mut self, segment: usize, selector: u16) -> Result<(), Trap> {
        const LOCAL_TABLE: u16 = 4;
        let base = match usize::from(selector >> 3) {
            _ if selector & LOCAL_TABLE != 0 => None,
            0 => Some(0),
            index => self.descriptors.get(index).copied().flatten(),
        };
        let base = base.ok_or(Trap::BadValue)?;
        if base != 0 && segment < Segment::FS {
            return Err(Trap::Unsupported);
        }
        self.segments[segment] = Segment { selector, base };
        Ok(())
    }
}
