//! Source locations from the DWARF sections of an ELF file.

use std::borrow::Cow;
use std::ops::Range;

use addr2line::gimli::{self, DwarfSections, EndianSlice, RunTimeEndian};
use addr2line::{Context, Location};
use object::{Object, ObjectSection};

use super::{Frame, SourceLine, SourceMap};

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

    /// Adds the lines of the code at `addresses`, which ran `slide` above its place in the file.
    pub fn add_lines(
        &self,
        addresses: Range<u64>,
        slide: u64,
        map: &mut SourceMap,
    ) -> gimli::Result<()> {
        let [start, end] = [addresses.start, addresses.end].map(|it| it.saturating_sub(slide));
        for (address, length, _) in self.0.find_location_range(start, end)? {
            let (mut found, mut frames) =
                (self.0.find_frames(address).skip_all_loads()?, Vec::new());
            while let Some(frame) = found.next()? {
                frames.push(frame);
            }
            let mut caller = None;
            for frame in frames.iter().rev() {
                let Some(Location { file: Some(file), line: Some(line), .. }) = frame.location
                else {
                    continue;
                };
                let name = frame.function.as_ref().and_then(|name| name.raw_name().ok());
                let inlined = caller.map(|caller| (name.unwrap_or_default().into(), caller));
                caller = Some(
                    map.frame(Frame { source: SourceLine { file: file.into(), line }, inlined }),
                );
            }
            let address = address.saturating_add(slide);
            caller
                .into_iter()
                .for_each(|frame| map.insert(address..address.saturating_add(length), frame));
        }
        Ok(())
    }
}
