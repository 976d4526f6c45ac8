//! The registers that a program or a driver can see.

use super::{Flags, Identity, X87};

/// The numbers of the general registers, as indices into [`Cpu::gpr`].
#[expect(missing_docs, reason = "the names are the manual's")]
pub mod register {
    pub const AX: usize = 0;
    pub const CX: usize = 1;
    pub const DX: usize = 2;
    pub const BX: usize = 3;
    pub const SP: usize = 4;
    pub const BP: usize = 5;
    pub const SI: usize = 6;
    pub const DI: usize = 7;
}

/// The mode of the code segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bits {
    /// i386.
    B32 = 32,
    /// x86-64.
    B64 = 64,
}

impl Bits {
    /// The greatest address.
    #[inline(always)]
    pub fn address_mask(self) -> u64 {
        u64::MAX >> (64 - self as u32)
    }
}

/// A segment register. Every segment reaches to the end of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Segment {
    /// What a program reads back.
    pub selector: u16,
    /// What is added to an offset. It is zero but in FS and GS.
    pub base: u64,
}

impl Segment {
    /// The place of CS in [`Cpu::segments`], which is in the order of the encoding.
    pub(crate) const CS: usize = 1;
    /// The place of FS.
    pub const FS: usize = 4;
    /// The place of GS.
    pub const GS: usize = 5;
}

/// One processor's registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cpu {
    /// The general registers. In 32-bit mode their upper halves are zero.
    pub gpr: [u64; 16],
    /// The address of the next instruction.
    pub pc: u64,
    /// EFLAGS.
    pub flags: Flags,
    /// ES, CS, SS, DS, FS and GS.
    pub segments: [Segment; 6],
    /// The base of each segment in the global descriptor table that a user program may load.
    pub descriptors: [Option<u64>; 16],
    /// The x87 unit, which holds the MMX registers too.
    pub x87: X87,
    /// The SSE registers, in the order of their bytes in memory.
    pub xmm: [[u8; 16]; 16],
    /// SSE's control and status register.
    pub mxcsr: u32,
    /// What `rdtsc` reads.
    pub time_stamp: u64,
    /// The mode, which a program cannot change.
    pub bits: Bits,
    /// What `cpuid` reports.
    pub identity: Identity,
    /// Stands for PowerPC's mark bit. No instruction reads or changes it.
    pub marked: bool,
    /// Whether it runs at privilege level 0. Only the system changes this.
    pub supervisor: bool,
    /// The interrupt flag, which `flags` always shows as set.
    pub interrupts_enabled: bool,
}

impl Cpu {
    /// The registers as a new process has them: zero, with every floating-point exception masked.
    pub fn new(bits: Bits, identity: Identity) -> Self {
        Self {
            gpr: [0; 16],
            pc: 0,
            flags: Flags::default(),
            segments: Default::default(),
            descriptors: Default::default(),
            x87: X87::default(),
            xmm: Default::default(),
            mxcsr: 0x1f80,
            time_stamp: 0,
            bits,
            identity,
            marked: false,
            supervisor: false,
            interrupts_enabled: true,
        }
    }
}
