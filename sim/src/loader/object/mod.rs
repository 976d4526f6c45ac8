//! Code that has yet to be linked: ELF and Mach-O objects, Linux modules and kexts.
//!
//! Each format is read into a [`Unit`], which knows no format, and one linker places that.

mod bundle;
mod elf;
mod field;
mod info;
mod link;
mod macho;
mod routines;
#[cfg(test)]
mod tests;
mod unit;

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{LoadError, Program, SourceLines, Target, identify};
use crate::InstructionSet;
use crate::input::Kind;
pub use info::{ObjectInfo, ObjectKind, Personality};
use unit::Unit;

/// A symbol that an object uses and does not define.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Import {
    /// As C has it, or mangled. It lacks Mach-O's extra underscore.
    pub name: String,
    /// Whether the object can do without it, and takes its address as zero.
    pub is_weak: bool,
    /// Whether the object calls it by name. One whose address it only takes may be a function too.
    pub is_called: bool,
}

/// An object file, a Linux module or a kext that has been read, but not yet placed.
pub struct Object {
    name: String,
    path: Option<PathBuf>,
    info: ObjectInfo,
    unit: Unit,
    lines: SourceLines,
}

/// A symbol that a linked object defines, be it local or global, code or data.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub name: String,
    /// What a pointer to it holds. Under ELFv1 that is a function's descriptor.
    pub address: u64,
    /// Its first instruction, if it is code.
    pub code: Option<u64>,
    /// Zero if the file does not say.
    pub size: u64,
    pub is_global: bool,
}

/// An object in its place.
pub(crate) struct Linked {
    /// Its segments are whole pages. It has no entry point.
    pub program: Program,
    /// By name, and the global one first.
    pub definitions: Vec<Definition>,
    /// A Mach-O section's name lacks its segment's, as in `__text`.
    pub sections: Vec<(String, Range<u64>)>,
    /// Pointers to functions, in the order in which to call them.
    pub constructors: Vec<u64>,
    pub destructors: Vec<u64>,
    /// What 64-bit PowerPC code expects in r2.
    pub toc: Option<u64>,
    /// What 32-bit PowerPC code that was built with `-msdata` expects in r13.
    pub small_data: Option<u64>,
}

#[cfg(test)]
impl Linked {
    pub fn symbol(&self, name: &str) -> Option<&Definition> {
        let first = self.definitions.partition_point(|it| it.name.as_str() < name);
        self.definitions.get(first).filter(|it| it.name == name)
    }

    pub fn section(&self, name: &str) -> Option<Range<u64>> {
        self.sections.iter().find(|(own, _)| own == name).map(|(_, addresses)| addresses.clone())
    }
}

impl Object {
    /// Whether `path` looks like something for [`Self::open`], and not for [`Program::open`].
    pub fn is_at(path: &Path) -> bool {
        let is_object = |file: Vec<u8>| match file[..] {
            [0x7f, b'E', b'L', b'F', ..] => matches!(file.get(16..18), Some([0, 1] | [1, 0])),
            _ => super::macho::is_macho(&file) && super::macho::is_object(&file),
        };
        bundle::is_kext(path) || read(path).is_ok_and(is_object)
    }

    /// Reads a file or a `.kext` folder, or the kext with this bundle id in the folders of `search`.
    /// `wanted` picks the slice of a universal file, which is otherwise PowerPC's.
    pub fn open(
        path_or_bundle_id: &Path,
        wanted: Option<InstructionSet>,
        search: &[PathBuf],
    ) -> Result<Self, LoadError> {
        let found = bundle::locate(path_or_bundle_id, search)?;
        let file = read(&found.file)?;
        let mut object = Self::from_bytes(&found.name, file, wanted)?;
        object.path = Some(found.file);
        if let Some(info) = found.info {
            object.info = info;
        }
        Ok(object)
    }

    /// The same, for a file called `name` that is already in memory.
    pub fn from_bytes(
        name: &str,
        file: Vec<u8>,
        wanted: Option<InstructionSet>,
    ) -> Result<Self, LoadError> {
        let (mut unit, info, lines) = if identify::is_elf(&file) {
            elf::read(file)
        } else if super::macho::is_macho(&file) {
            macho::read(file, wanted)
        } else {
            Err(identify::why_not_an_object(name, &file))
        }
        .map_err(|why| LoadError::about(name, why))?;
        unit.lay_out().map_err(|why| LoadError::about(name, why))?;
        let object = Self { name: name.into(), path: None, info, unit, lines };
        if wanted.is_some_and(|wanted| wanted != object.instruction_set()) {
            let family = if object.target().x86_bits().is_some() { "x86" } else { "PowerPC" };
            let cpu = object.default_machine();
            return Err(LoadError::about(name, format!("has only {family} code: use --cpu {cpu}")));
        }
        Ok(object)
    }

    /// The name of the file or bundle, without its folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file that was read. A kext's is the executable inside its bundle.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// What it says of itself.
    pub fn info(&self) -> &ObjectInfo {
        &self.info
    }

    /// In the order of their first use.
    pub fn imports(&self) -> &[Import] {
        &self.unit.imports
    }

    /// The symbol of each function, not demangled, and whether it is global.
    pub fn functions(&self) -> impl Iterator<Item = (&str, bool)> {
        let functions = self.unit.names.iter().filter(|it| it.is_function && !it.is_stub);
        functions.map(|it| (&*it.name, it.is_global))
    }

    /// The family of processors that it is for.
    pub fn instruction_set(&self) -> InstructionSet {
        self.target().x86_bits().map_or(InstructionSet::PowerPc, |_| InstructionSet::X86)
    }

    /// Whether it runs in 64-bit mode.
    pub fn is_64_bit(&self) -> bool {
        self.unit.word() == 8
    }

    /// The built-in machine that suits it.
    pub fn default_machine(&self) -> &'static str {
        if self.unit.needs_g5 { "970" } else { self.target().default_machine() }
    }

    /// Links it with imports that lead nowhere, so that its code can be read. It cannot be run.
    pub fn link_alone(&self) -> Result<Program, LoadError> {
        const BASE: u64 = 0x1000_0000;
        let mut addresses = (BASE + self.size()..).step_by(16);
        let mut program = self.link(BASE, &mut |_| addresses.next().unwrap_or(0))?.program;
        program.symbols.retain(|symbol| !symbol.name.ends_with(".plt"));
        Ok(program)
    }

    pub(crate) fn target(&self) -> Target {
        self.unit.target
    }

    /// Whether a pointer to a function is to its descriptor, as under ELFv1.
    pub(crate) fn has_descriptors(&self) -> bool {
        self.unit.has_descriptors
    }

    /// How much memory it takes, in whole pages.
    pub(crate) fn size(&self) -> u64 {
        self.unit.size()
    }

    /// Places it at `base`, a multiple of 64 KiB. `resolve` is asked once for each import, in
    /// order, for what a pointer to it holds.
    pub(crate) fn link(
        &self,
        base: u64,
        resolve: &mut dyn FnMut(&Import) -> u64,
    ) -> Result<Linked, LoadError> {
        let imports = self.imports().iter().map(resolve).collect();
        link::link(self, base, imports).map_err(|why| LoadError::about(&self.name, why))
    }
}

fn read(path: &Path) -> Result<Vec<u8>, LoadError> {
    Kind::Binary.read_regular(path).map_err(|why| LoadError::about(&path.to_string_lossy(), why))
}
