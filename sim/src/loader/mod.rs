//! Turns a file into a program that is ready to be mapped.

mod data;
pub(crate) mod dyld;
mod elf;
mod identify;
mod image;
mod library;
mod macho;
mod module;
mod object;
mod plt;
mod ppc64;
mod source;
mod symbols;
mod unnamed;
mod x86;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::Machine;
use crate::input::{Kind, Unread};
pub(crate) use dyld::{Dyld, Loaded, Surroundings};
pub(crate) use identify::BUILD_X86_SOURCE;
pub(crate) use image::{Descriptor, Image, Segment, Start, Target};
pub(crate) use library::{Layout, Linking, check_start};
pub use macho::Cpu as Arch;
pub use module::Module;
pub(crate) use object::{Definition, Linked};
pub use object::{Import, Object, ObjectInfo, ObjectKind, Personality};
pub(crate) use plt::{LAZY_BINDING, STUB};

/// Enough of a file to tell what it is.
const HEAD: u64 = 4096;

/// A function's symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its name, not demangled.
    pub name: String,
    /// Its first byte.
    pub address: u64,
    /// Its length in bytes.
    pub size: u64,
}

impl Symbol {
    /// The functions of a program or of its debug file, called `name`, at their addresses in
    /// that file. A debug file for 64-bit PowerPC needs `descriptors`, the program's `.opd` section.
    pub fn all_in(name: &str, file: &[u8], descriptors: &[u8]) -> Result<Vec<Self>, LoadError> {
        match macho::is_macho(file) {
            true => macho::functions(file, 0, &[]),
            false => elf::symbols_alone(file, descriptors),
        }
        .map_err(|why| LoadError::about(name, why))
    }
}

/// Where a program's source lines can be found.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Lines<'a> {
    /// In the DWARF sections of this ELF file, if it has any.
    Elf(&'a [u8]),
    /// The program is its own source: each instruction's address and line, by address.
    Assembly(&'a [(u64, u32)]),
    /// In the DWARF sections of a relocatable ELF file, once those have been relocated.
    ElfObject {
        /// The object, as it was read.
        file: &'a [u8],
        /// The name and address of each section that was loaded, in the file's order.
        sections: &'a [(String, u64)],
    },
    /// In a Mach-O file, or in the files that it leads to.
    MachO {
        /// The part of the file that was loaded.
        slice: &'a [u8],
        /// Where the file is, if it came from one. Its dSYM may be beside it.
        path: Option<&'a Path>,
    },
}

/// What [`Lines`] borrows from, unless the program is an ELF image.
#[derive(Clone)]
enum SourceLines {
    Assembly(Vec<(u64, u32)>),
    ElfObject { file: Arc<Vec<u8>>, sections: Vec<(String, u64)> },
    MachO { file: Arc<Vec<u8>>, slice: Range<usize>, path: Option<std::path::PathBuf> },
}

/// Why a file cannot be run, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub(crate) String);

impl LoadError {
    /// `problem` goes on from the name, as in "is empty".
    pub(crate) fn about(name: &str, problem: impl std::fmt::Display) -> Self {
        Self(format!("{} {problem}", printable(name)))
    }
}

/// Keeps a file name from breaking the line or steering the terminal.
fn printable(name: &str) -> String {
    name.replace(char::is_control, "\u{fffd}")
}

/// A guest program.
#[derive(Clone)]
pub struct Program {
    name: String,
    symbols: Vec<Symbol>,
    /// Sorted by address and not overlapping.
    pub(crate) variables: Vec<Symbol>,
    /// The functions that were found without symbols, by address. One of unknown length is empty.
    pub(crate) unnamed: Vec<Range<u64>>,
    /// Absent if the image's bytes are an ELF file.
    source_lines: Option<SourceLines>,
    pub(crate) image: Image,
    pub(crate) linking: Linking,
}

impl Program {
    /// Reads an ELF or Mach-O executable, or assembly source if the name ends in `.s`. Of a
    /// universal file it takes the first of ppc, ppc64, i386 and x86_64: see [`Self::slice_for`].
    pub fn open(path: &Path) -> Result<Self, LoadError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let shown = path.to_string_lossy();
        let file = read(path, &name).map_err(|problem| LoadError::about(&shown, problem))?;
        let mut program = Self::from_bytes(&name, file)?;
        let real = path.canonicalize().ok().filter(|_| program.is_dynamic());
        program.linking.folder = real.and_then(|path| Some(path.parent()?.into()));
        if let Some(SourceLines::MachO { path: origin, .. }) = &mut program.source_lines {
            *origin = Some(path.into());
        }
        Ok(program)
    }

    /// The same, for a file called `name` that is already in memory.
    pub fn from_bytes(name: &str, file: Vec<u8>) -> Result<Self, LoadError> {
        if identify::is_source(name, &file) {
            return source::load(name, &file);
        } else if macho::is_macho(&file) && !macho::is_object(&file) {
            return macho::open(name, &Arc::new(file), &[], None)
                .map_err(|why| LoadError::about(name, why));
        } else if !identify::is_elf(&file) {
            return Err(LoadError::about(name, identify::why_not_runnable(name, &file)));
        }
        elf::load(name, Arc::new(file), None, None).map_err(|why| LoadError::about(name, why))
    }

    /// The slice of a universal file that all of `machines` can run and that suits the first of them
    /// best, for `arch` if that is given. Any other kind of program stays as it is.
    pub fn slice_for(&self, machines: &[Machine], arch: Option<Arch>) -> Result<Self, LoadError> {
        let own = self.arch();
        match (&self.source_lines, self.image.start) {
            (Some(SourceLines::MachO { file, slice, path }), Start::MachO { .. }) => {
                let processors = Vec::from_iter(machines.iter().map(macho::Processor::of));
                let chosen = macho::open(&self.name, file, &processors, arch);
                let mut chosen = chosen.map_err(|why| LoadError::about(&self.name, why))?;
                chosen.linking.folder.clone_from(&self.linking.folder);
                if let Some(SourceLines::MachO { slice: new, path: origin, .. }) =
                    &mut chosen.source_lines
                {
                    origin.clone_from(path);
                    if new == slice {
                        // It may have been given symbols.
                        return Ok(Self { linking: chosen.linking, ..self.clone() });
                    }
                }
                Ok(chosen)
            }
            _ if arch.is_some_and(|arch| arch != own) => {
                let problem = format!("has only {} code: leave out --arch", own.name());
                Err(LoadError::about(&self.name, problem))
            }
            _ => Ok(self.clone()),
        }
    }

    /// The same program with the symbols of `file`, which is called `name`. The caller must know
    /// that to be an unstripped copy of the program, or its debug file.
    pub fn with_symbols(&self, name: &str, file: &[u8]) -> Result<Self, LoadError> {
        if let Some(SourceLines::ElfObject { .. }) = self.source_lines {
            return Ok(self.clone());
        } else if macho::is_macho(file) {
            let symbols = macho::functions(file, self.slide(), &self.symbols);
            let symbols = symbols.map_err(|why| LoadError::about(name, why))?;
            return Ok(Self { symbols, unnamed: Vec::new(), ..self.clone() });
        }
        let own = Arc::clone(&self.image.bytes);
        let slide = self.linking.is_library.then_some(self.image.slide);
        let named = elf::load(&self.name, own, Some(file), slide);
        let debug_file = self.linking.is_library.then(|| file.into());
        Ok(Self {
            linking: Linking { debug_file, ..self.linking.clone() },
            ..named.map_err(|why| LoadError::about(name, why))?
        })
    }

    /// The file's name, without its folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The functions, sorted by address and not overlapping.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// The memory that it starts with and can execute: each stretch's address and bytes.
    pub fn code(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let segments = self.image.segments.iter().filter(|segment| segment.protection.execute);
        segments.map(|it| (it.addresses.start, &self.image.bytes[it.contents.clone()]))
    }

    /// Where the source lines are.
    pub fn lines(&self) -> Lines<'_> {
        match &self.source_lines {
            None => Lines::Elf(&self.image.bytes),
            Some(SourceLines::Assembly(lines)) => Lines::Assembly(lines),
            Some(SourceLines::ElfObject { file, sections }) => Lines::ElfObject { file, sections },
            Some(SourceLines::MachO { file, slice, path }) => {
                Lines::MachO { slice: &file[slice.clone()], path: path.as_deref() }
            }
        }
    }

    /// How far above the addresses in its file the program runs. It is zero unless the program is
    /// position-independent.
    pub fn slide(&self) -> u64 {
        self.image.slide
    }

    /// What it was built for.
    pub fn arch(&self) -> Arch {
        self.image.target.arch()
    }

    /// Whether it runs in 64-bit mode.
    pub fn is_64_bit(&self) -> bool {
        self.arch().is_64_bit()
    }

    /// The built-in machine that suits the program.
    pub fn default_machine(&self) -> &'static str {
        let by_slice = self.linking.processor.map(macho::Processor::machine);
        by_slice.unwrap_or(self.image.target.default_machine())
    }
}

/// Reads as much of a file as it takes to run it or to say why not. It may be a pipe or endless.
fn read(path: &Path, name: &str) -> Result<Vec<u8>, String> {
    if path.is_dir() && name.ends_with(".kext") {
        return Err(format!("is a kext: {}", identify::REPLAY));
    } else if path.is_dir() && name.ends_with(".app") {
        return Err("is an application's bundle: name the program in its Contents/MacOS".into());
    } else if path.is_dir() {
        return Err("is a folder: name the program inside it".into());
    }
    read_if_runnable(path, name).map_err(|why| why.to_string())
}

fn read_if_runnable(path: &Path, name: &str) -> Result<Vec<u8>, Unread> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    (&mut file).take(HEAD).read_to_end(&mut bytes)?;
    let kind = if identify::is_elf(&bytes) || macho::is_macho(&bytes) {
        Kind::Binary
    } else if identify::is_source(name, &bytes) {
        Kind::Text
    } else {
        return Ok(bytes);
    };
    kind.admit(file.metadata()?.len())?;
    kind.read_rest(file, &mut bytes).map(|()| bytes)
}
