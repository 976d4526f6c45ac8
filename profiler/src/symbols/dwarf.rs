//! Source locations from the DWARF sections of an ELF file.

use std::borrow::Cow;

use addr2line::gimli::{self, DwarfSections, EndianSlice, RunTimeEndian};
use addr2line::{Context, Location};
use object::{Object, ObjectSection};

/// A file's debugging sections, uncompressed. Those that it lacks are empty.
pub struct Sections<'a> {
    data: DwarfSections<Cow<'a, [u8]>>,
    endian: RunTimeEndian,
}

/// Absent if the file's section table or a section is damaged.
pub fn sections(file: &[u8]) -> Option<Sections<'_>> {
    let file = object::File::parse(file).ok()?;
    let data = DwarfSections::load(|id| {
        let section = file.section_by_name(id.name());
        section.map_or(Ok(Cow::default()), |section| section.uncompressed_data())
    });
    let endian = if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    Some(Sections { data: data.ok()?, endian })
}

pub struct Dwarf<'a>(Context<EndianSlice<'a, RunTimeEndian>>);

impl<'a> Dwarf<'a> {
    /// Absent if the list of compilation units is damaged.
    pub fn new(sections: &'a Sections) -> Option<Self> {
        let dwarf = sections.data.borrow(|data| EndianSlice::new(data, sections.endian));
        Context::from_dwarf(dwarf).ok().map(Self)
    }

    /// Where the code at `address` was written.
    pub fn innermost(&self, address: u64) -> gimli::Result<Option<Location<'_>>> {
        self.0.find_location(address)
    }

    /// The same, but for inlined code, the call in the function that holds it.
    pub fn outermost(&self, address: u64) -> gimli::Result<Option<Location<'_>>> {
        let mut frames = self.0.find_frames(address).skip_all_loads()?;
        let mut location = None;
        while let Some(frame) = frames.next()? {
            location = frame.location;
        }
        Ok(location)
    }
}
