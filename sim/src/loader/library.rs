//! Shared libraries, and what ties a program to them.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use goblin::container::Ctx;
use goblin::elf::program_header::{PT_DYNAMIC, PT_INTERP, PT_LOAD};
use goblin::elf::section_header::{SHT_NOBITS, SHT_PROGBITS};
use goblin::elf::{Elf, Header, ProgramHeader, SectionHeader};
use goblin::strtab::Strtab;

use super::{LoadError, Program, elf};
use crate::input::Kind;
use crate::memory::PAGE_SIZE;
use crate::{Ending, Recording};

/// How a file takes part in dynamic linking.
#[derive(Clone, Default)]
pub(crate) struct Linking {
    /// The path of the loader that starts a dynamic program.
    pub loader: Option<String>,
    /// The libraries that it cannot start without.
    pub needed: Vec<String>,
    /// The name by which others need it.
    pub soname: Option<String>,
    /// The host's folder that a program came from, which its loader calls `$ORIGIN`.
    pub folder: Option<PathBuf>,
    /// A library's separate debug file.
    pub debug_file: Option<Arc<[u8]>>,
    /// What a Mach-O program's slice was chosen for, and so those of its libraries are.
    pub processor: Option<super::macho::Processor>,
    pub is_library: bool,
    pub is_loader: bool,
    pub is_system: bool,
}

impl Linking {
    pub(super) fn of(elf: &Elf) -> Self {
        let has_loader = elf.program_headers.iter().any(|header| header.p_type == PT_INTERP);
        Self {
            loader: has_loader.then(|| elf.interpreter.unwrap_or_default().into()),
            needed: elf.libraries.iter().map(|&name| name.into()).collect(),
            soname: elf.soname.map(String::from),
            ..Self::default()
        }
    }
}

/// Fills a buffer from an offset in a file.
pub(crate) type Reader<'a> = &'a dyn Fn(u64, &mut [u8]) -> Option<()>;

/// The head of an ELF file that can be mapped.
pub(crate) struct Layout {
    header: Header,
    context: Ctx,
    segments: Vec<ProgramHeader>,
}

impl Layout {
    /// `head` is the file's first page, in which linkers put the table of segments.
    pub fn parse(head: &[u8]) -> Option<Self> {
        let header = Elf::parse_header(head).ok()?;
        let context = Ctx::new(header.container().ok()?, header.endianness().ok()?);
        let (offset, count) = (header.e_phoff.try_into().ok()?, header.e_phnum.into());
        Some(Self {
            header,
            context,
            segments: ProgramHeader::parse(head, offset, count, context).ok()?,
        })
    }

    fn loaded(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(|segment| segment.p_type == PT_LOAD)
    }

    /// From its first byte in memory to its last, at the addresses in the file.
    pub fn span(&self) -> Option<Range<u64>> {
        let end = self.loaded().map(|it| it.p_vaddr.saturating_add(it.p_memsz)).max()?;
        Some(self.loaded().map(|it| it.p_vaddr).min()?..end)
    }

    /// How far the file has been moved up, if its code at `offset` is mapped at `address`.
    pub fn slide(&self, offset: u64, address: u64) -> Option<u64> {
        let page = |at: u64| at - at % PAGE_SIZE;
        let code = self.loaded().find(|it| it.is_executable() && page(it.p_offset) == offset)?;
        address.checked_sub(page(code.p_vaddr))
    }

    /// A copy of the file with only its code and what describes that. The rest is left zero, and so
    /// takes no memory.
    pub fn read(&self, length: u64, read: Reader) -> Option<Vec<u8>> {
        let mut file = vec![0; Some(length).filter(|&it| it <= Kind::Binary.limit())? as usize];
        let fill = |file: &mut [u8], start: u64, size: u64| {
            let part = start.min(length) as usize..start.saturating_add(size).min(length) as usize;
            read(start, &mut file[part])
        };
        let Header { e_shoff, e_shnum, e_shentsize, e_shstrndx, .. } = self.header;
        fill(&mut file, 0, PAGE_SIZE)?;
        fill(&mut file, e_shoff, u64::from(e_shnum) * u64::from(e_shentsize))?;
        let sections = SectionHeader::parse(&file, e_shoff as usize, e_shnum.into(), self.context);
        let sections = sections.unwrap_or_default();
        let Some(names) = sections.get(usize::from(e_shstrndx)) else {
            let wanted = |it: &&ProgramHeader| matches!(it.p_type, PT_LOAD | PT_DYNAMIC);
            let mut segments = self.segments.iter().filter(wanted);
            segments.try_for_each(|it| fill(&mut file, it.p_offset, it.p_filesz))?;
            return Some(file);
        };
        fill(&mut file, names.sh_offset, names.sh_size)?;
        let names =
            Strtab::parse(&file, names.sh_offset as usize, names.sh_size as usize, 0).ok()?;
        let wanted =
            sections.iter().filter(|it| is_needed(it, names.get_at(it.sh_name).unwrap_or("")));
        // Sections may overlap in a damaged file, and each byte is to be read once.
        let parts = wanted.map(|it| it.sh_offset..it.sh_offset.saturating_add(it.sh_size));
        let parts = rangemap::RangeSet::from_iter(parts.filter(|part| !part.is_empty()));
        parts.iter().try_for_each(|part| fill(&mut file, part.start, part.end - part.start))?;
        Some(file)
    }
}

fn is_needed(section: &SectionHeader, name: &str) -> bool {
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    match section.sh_type {
        SHT_NOBITS => false,
        SHT_PROGBITS if section.is_alloc() => {
            section.is_executable() || starts_with_any(&[".eh_frame", ".opd", ".got", ".interp"])
        }
        _ => !starts_with_any(&[".debug_loc", ".debug_mac", ".debug_frame", ".debug_pub"]),
    }
}

impl Program {
    /// A shared library called `name`, which is `slide` above the addresses in its file.
    pub(crate) fn library(name: &str, file: Vec<u8>, slide: u64) -> Result<Self, LoadError> {
        elf::load(name, Arc::new(file), None, Some(slide))
            .map_err(|why| LoadError::about(name, why))
    }

    /// Whether a loader starts it, and brings in shared libraries.
    pub fn is_dynamic(&self) -> bool {
        self.linking.loader.is_some()
    }

    /// Whether it is the loader that started a dynamic program.
    pub fn is_loader(&self) -> bool {
        self.linking.is_loader
    }

    /// Whether it is a shared library, or the loader.
    pub fn is_library(&self) -> bool {
        self.linking.is_library
    }

    /// The file that [`Self::with_symbols`] gave to a library.
    pub fn debug_file(&self) -> Option<&[u8]> {
        self.linking.debug_file.as_deref()
    }

    /// Whether it is one of the system's libraries, which its user did not build.
    pub fn is_system(&self) -> bool {
        self.linking.is_system
    }
}

/// Why a dynamic program never began, if that is for want of a library. Its loader has given up at
/// the first that it missed, going through the files in the order in which it loaded them.
pub(crate) fn check_start(program: &Program, recording: &Recording) -> Result<(), LoadError> {
    const LOADER_FAILED: Ending = Ending::Exited(127);
    let entry = recording.code.at(program.image.first_instruction());
    if recording.ending != LOADER_FAILED || entry.iter().take(4).any(|&byte| byte != 0) {
        return Ok(());
    }
    let files = || std::iter::once(program).chain(recording.modules.iter().map(|it| &*it.program));
    let is_loaded = |wanted: &str| {
        let name = wanted.rsplit('/').next().unwrap_or(wanted);
        files().any(|file| file.name == name || file.linking.soname.as_deref() == Some(wanted))
    };
    let needs = files().flat_map(|file| file.linking.needed.iter().map(move |name| (file, name)));
    let Some((file, name)) = needs.into_iter().find(|(_, name)| !is_loaded(name)) else {
        return Ok(());
    };
    let problem = format!(
        "needs the library {name:?}, which its loader did not find: name its folder with --env \
         LD_LIBRARY_PATH=DIR, inside any --sandbox, or use a --sysroot that has it"
    );
    Err(LoadError::about(&file.name, problem))
}
