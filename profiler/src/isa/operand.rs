//! The size of a load or store, and the registers that address it.

use iced_x86::Register;
use porbeagle_isa::{ppc, x86};

#[derive(Clone, Copy)]
pub struct Operand {
    pub bytes: u64,
    /// A bit for each. The stack pointer is left out, since it addresses unrelated data.
    pub registers: u64,
}

/// The primary opcode of PowerPC's indexed forms.
const INDEXED: u32 = 31;

impl Operand {
    /// Absent for a multiple-word or string instruction.
    pub(super) fn of_ppc(instruction: ppc::Instruction) -> Option<Self> {
        let (word, name) = (instruction.word(), instruction.row().mnemonic);
        let kind = name.strip_prefix("st").or(name.strip_prefix('l'))?;
        let sizes = [
            (1, &["b", "veb"][..]),
            (2, &["h", "veh"]),
            (4, &["w", "vew", "fs", "fiw"]),
            (8, &["d", "fd"]),
            (16, &["vx"]),
        ];
        let (bytes, _) = sizes.iter().find(|(_, all)| all.iter().any(|it| kind.starts_with(it)))?;
        // As a base, r0 stands for zero.
        let base = (1 << word.ra()) & !1;
        let index = u64::from(word.bits(0, 5) == INDEXED) << word.rb();
        Some(Self { bytes: *bytes, registers: (base | index) & !(1 << 1) })
    }

    pub(super) fn of_x86(instruction: &x86::Instruction) -> Option<Self> {
        let decoded = instruction.decoded();
        let registers = [decoded.memory_base(), decoded.memory_index()].into_iter();
        let registers = registers.filter(|it| it.is_gpr() && it.full_register() != Register::RSP);
        let registers = registers.fold(0, |all, it| all | 1 << it.number());
        let bytes = decoded.memory_size().size() as u64;
        (bytes > 0).then_some(Self { bytes, registers })
    }
}
