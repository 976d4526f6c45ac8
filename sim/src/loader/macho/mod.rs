//! Reads Mach-O files of any type, for all four processors. What to make of one is the caller's.

mod dynamic;
mod file;
mod grade;
mod image;
mod names;
mod relocation;

use std::ops::Range;

use object::macho::{self, CpuType};
use object::read::macho::{FatArch, MachOFatFile32};

use crate::InstructionSet;
pub use dynamic::{Dynamic, Library};
pub use file::{MachO, Section, Segment, Slot, Symbol, SymbolKind};
pub use grade::Processor;
pub use image::{load, open};
pub use names::functions;
pub use relocation::{Referent, Relocation};

/// The subtype of code that needs a G5.
pub const SUBTYPE_970: u32 = 100;

/// What a program, or a slice of a universal file, was built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Cpu {
    /// 32-bit PowerPC.
    Ppc,
    /// 64-bit PowerPC.
    Ppc64,
    /// 32-bit x86.
    I386,
    /// 64-bit x86.
    X86_64,
}

impl Cpu {
    fn of(kind: CpuType) -> Option<Self> {
        match kind {
            macho::CPU_TYPE_POWERPC => Some(Self::Ppc),
            macho::CPU_TYPE_POWERPC64 => Some(Self::Ppc64),
            macho::CPU_TYPE_X86 => Some(Self::I386),
            macho::CPU_TYPE_X86_64 => Some(Self::X86_64),
            _ => None,
        }
    }

    /// The family that it belongs to.
    pub fn instruction_set(self) -> InstructionSet {
        if self <= Self::Ppc64 { InstructionSet::PowerPc } else { InstructionSet::X86 }
    }

    /// Whether its pointers have 64 bits.
    pub fn is_64_bit(self) -> bool {
        matches!(self, Self::Ppc64 | Self::X86_64)
    }

    /// As Apple's tools spell it.
    pub fn name(self) -> &'static str {
        ["ppc", "ppc64", "i386", "x86_64"][self as usize]
    }
}

/// The part of a file that is for one processor.
#[derive(Clone, Debug)]
pub struct Slice {
    pub cpu: Cpu,
    pub subtype: u32,
    pub range: Range<usize>,
}

/// A Java class file has the magic number of a universal one, and then a version of 45 or more.
fn is_universal(file: &[u8]) -> bool {
    matches!(file, [0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, ..=30, ..])
}

pub fn is_macho(file: &[u8]) -> bool {
    is_universal(file)
        || matches!(file, [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..] | [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..])
}

/// Whether the file, or its first slice, has yet to be linked or is a 64-bit kext.
pub fn is_object(file: &[u8]) -> bool {
    let start = file.get(16..20).filter(|_| is_universal(file)).and_then(|it| it.try_into().ok());
    let header = file.get(start.map_or(0, u32::from_be_bytes) as usize..).unwrap_or_default();
    matches!(header.get(12..16), Some([0, 0, 0, 1 | 11] | [1 | 11, 0, 0, 0]))
}

pub fn damaged(why: impl std::fmt::Display) -> String {
    format!("is a damaged or incomplete Mach-O file ({why}): build or copy it again")
}

/// The slices for processors that are simulated, of which there is at least one. A thin file is its
/// own. The error goes on from the file's name.
pub fn slices(file: &[u8]) -> Result<Vec<Slice>, String> {
    let mut found = Vec::new();
    if is_universal(file) {
        for arch in MachOFatFile32::parse(file).map_err(damaged)?.arches() {
            let start = arch.offset() as usize;
            let range = start..start.saturating_add(arch.size() as usize);
            if range.end > file.len() {
                return Err(damaged("a slice lies beyond its end"));
            }
            found.push((arch.cputype(), arch.cpusubtype().0, range));
        }
    } else {
        let (words, _) = file.as_chunks();
        let &[magic, kind, subtype] = words.first_chunk().ok_or_else(|| damaged("no header"))?;
        let number = if magic[0] == 0xfe { u32::from_be_bytes } else { u32::from_le_bytes };
        found.push((CpuType(number(kind)), number(subtype), 0..file.len()));
    }
    let slices = Vec::from_iter(found.into_iter().filter_map(|(kind, subtype, range)| {
        // The top byte has flags.
        Some(Slice { cpu: Cpu::of(kind)?, subtype: subtype & 0xff_ffff, range })
    }));
    if slices.is_empty() {
        return Err("has no code for PowerPC or x86: build it with -arch ppc or -arch i386".into());
    }
    Ok(slices)
}
