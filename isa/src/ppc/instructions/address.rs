//! Effective addresses, shared by every family that touches memory.

use crate::ppc::{Cpu, Trap, Word};

/// How a load or store forms its address, and whether it writes that address back to rA.
#[derive(Clone, Copy)]
pub enum Form {
    /// (rA|0) + D.
    Offset,
    /// (rA) + D.
    OffsetUpdate,
    /// (rA|0) + DS, where the low two bits of the word belong to the opcode.
    WordOffset,
    /// (rA) + DS.
    WordOffsetUpdate,
    /// (rA|0) + (rB).
    Indexed,
    /// (rA) + (rB).
    IndexedUpdate,
}

impl Form {
    #[inline(always)]
    fn updates(self) -> bool {
        matches!(self, Self::OffsetUpdate | Self::WordOffsetUpdate | Self::IndexedUpdate)
    }

    #[inline(always)]
    pub fn address(self, cpu: &Cpu, i: Word) -> u64 {
        let base = if self.updates() { cpu.gpr[i.ra()] } else { cpu.gpr_or_zero(i.ra()) };
        let offset = match self {
            Self::Offset | Self::OffsetUpdate => i.si(),
            Self::WordOffset | Self::WordOffsetUpdate => i.si() & !3,
            Self::Indexed | Self::IndexedUpdate => cpu.gpr[i.rb()],
        };
        cpu.in_mode(base.wrapping_add(offset))
    }

    /// Called after the access, so that a fault leaves rA alone.
    #[inline(always)]
    pub fn update(self, cpu: &mut Cpu, i: Word, address: u64) {
        if self.updates() {
            cpu.gpr[i.ra()] = address;
        }
    }
}

/// A G4 traps on a floating-point or multiple-word access that is not word-aligned
/// (MPC7400 User's Manual, 6-31). The 970 makes such accesses itself.
#[inline]
pub fn require_word_alignment(cpu: &Cpu, address: u64) -> Result<(), Trap> {
    if address.is_multiple_of(4) || cpu.any_alignment || cpu.model.bits64 {
        Ok(())
    } else {
        Err(Trap::Alignment)
    }
}
