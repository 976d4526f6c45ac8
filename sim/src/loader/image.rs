//! What a loader makes of a file: all that a system needs to map it and start it.

use std::ops::Range;
use std::sync::Arc;

use porbeagle_isa::x86::Bits;

use super::Arch;
use crate::memory::Protection;

/// The instruction set and system that a program was built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    LinuxPpc32,
    LinuxPpc64,
    LinuxI386,
    LinuxX86_64,
    DarwinPpc32,
    DarwinPpc64,
    DarwinI386,
    DarwinX86_64,
}

impl Target {
    pub fn is_darwin(self) -> bool {
        use Target::*;
        matches!(self, DarwinPpc32 | DarwinPpc64 | DarwinI386 | DarwinX86_64)
    }

    pub fn arch(self) -> Arch {
        match self {
            Self::LinuxPpc32 | Self::DarwinPpc32 => Arch::Ppc,
            Self::LinuxPpc64 | Self::DarwinPpc64 => Arch::Ppc64,
            Self::LinuxI386 | Self::DarwinI386 => Arch::I386,
            Self::LinuxX86_64 | Self::DarwinX86_64 => Arch::X86_64,
        }
    }

    /// Absent for PowerPC.
    pub fn x86_bits(self) -> Option<Bits> {
        match self.arch() {
            Arch::Ppc | Arch::Ppc64 => None,
            Arch::I386 => Some(Bits::B32),
            Arch::X86_64 => Some(Bits::B64),
        }
    }

    pub(super) fn default_machine(self) -> &'static str {
        match self.arch() {
            Arch::Ppc => "7447a",
            Arch::Ppc64 => "970",
            Arch::I386 | Arch::X86_64 => "core2",
        }
    }
}

/// A stretch of memory that a program starts with.
#[derive(Clone)]
pub struct Segment {
    pub addresses: Range<u64>,
    /// The part of [`Image::bytes`] that it begins with. The rest is zero.
    pub contents: Range<usize>,
    pub protection: Protection,
}

/// How the first ABI of 64-bit PowerPC refers to a function.
#[derive(Clone, Copy)]
pub struct Descriptor {
    pub code: u64,
    /// The table of contents, which the function expects in r2.
    pub toc: u64,
}

/// How a program begins and ends.
#[derive(Clone, Copy)]
pub enum Start {
    /// As an ELF executable, whose C library reads its program headers.
    Executable { headers: u64, header_size: u64, header_count: u64 },
    /// As a Mach-O image. With `is_main` it has no start-up code: the system runs its initialisers,
    /// calls the entry point as `main`, and passes the result to `exit`.
    MachO { is_main: bool },
    /// As a function that the system calls. It exits by returning, or by running on to `end`.
    Routine { end: Option<u64>, is_main: bool },
}

/// All that a system needs to start a program.
#[derive(Clone)]
pub struct Image {
    pub target: Target,
    pub bytes: Arc<Vec<u8>>,
    pub segments: Vec<Segment>,
    /// What has been added to each address in the file.
    pub slide: u64,
    pub entry: u64,
    /// What `entry` points at, if that is not code.
    pub descriptor: Option<Descriptor>,
    pub start: Start,
    pub executable_stack: bool,
    /// Whether all readable memory can be executed, as programs without `PT_GNU_STACK` expect.
    pub executable_data: bool,
}

impl Image {
    pub fn first_instruction(&self) -> u64 {
        self.descriptor.map_or(self.entry, |descriptor| descriptor.code)
    }

    /// What the file holds from `address` to the end of its segment.
    pub(super) fn contents_from(&self, address: u64) -> Option<&[u8]> {
        let after = self.segments.partition_point(|segment| segment.addresses.start <= address);
        let segment = self.segments[..after].last()?;
        let offset = usize::try_from(address - segment.addresses.start).ok()?;
        self.bytes[segment.contents.clone()].get(offset..)
    }
}
