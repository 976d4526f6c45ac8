//! Source locations from the DWARF sections of an ELF file or a Mach-O slice.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use addr2line::gimli::{self, DwarfSections, EndianSlice, RunTimeEndian};
use addr2line::{Context, Location};
use object::{Object, ObjectKind, ObjectSection};
use rangemap::RangeSet;

use super::relocate::Placement;
use super::{Frame, SourceLine, SourceMap};

type Reader<'a> = EndianSlice<'a, RunTimeEndian>;

/// The lines of the code in each of `ranges`, which comes with how far above its place in `file` it
/// ran, and whether all that was read was sound. `loaded` places the sections of an ELF object.
pub fn lines(
    file: &[u8],
    loaded: &[(String, u64)],
    ranges: impl Iterator<Item = (Range<u64>, u64)>,
) -> (SourceMap, bool) {
    let Some((sections, endian)) = sections(file, loaded) else { return Default::default() };
    let dwarf = sections.borrow(|data| EndianSlice::new(data, endian));
    let Ok(context) = Context::from_dwarf(dwarf) else { return Default::default() };
    let (map, known, strings, found) = Default::default();
    let mut reader = LineReader { context: &context, map, known, strings, found };
    let (mut is_sound, mut read) = (true, RangeSet::new());
    for (range, slide) in ranges {
        let is_known = |address| read.contains(&address) || reader.map.line(address).is_some();
        if range.end - range.start > 1 || !is_known(range.start) {
            match reader.add(range.clone(), slide) {
                Ok(()) => read.extend((!range.is_empty()).then_some(range)),
                Err(_) => is_sound = false,
            }
        }
    }
    (reader.map, is_sound)
}

/// Uncompressed and relocated. Those that the file lacks are empty.
fn sections<'a>(
    file: &'a [u8],
    loaded: &[(String, u64)],
) -> Option<(DwarfSections<Cow<'a, [u8]>>, RunTimeEndian)> {
    let file = object::File::parse(file).ok()?;
    let placement = (file.kind() == ObjectKind::Relocatable).then(|| Placement::new(&file, loaded));
    let data = DwarfSections::load(|id| {
        // The lists of where variables live are the bulk of an optimised program's DWARF.
        let section = file.section_by_name(id.name()).filter(|_| !id.name().contains("_loc"));
        let Some(section) = section else { return object::Result::Ok(Cow::default()) };
        let mut bytes = section.uncompressed_data()?;
        if let Some(placement) = &placement {
            placement.apply(&file, &section, bytes.to_mut());
        }
        Ok(bytes)
    });
    let endian = if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    Some((data.ok()?, endian))
}

/// A frame, with its file and its function known by where their names are in memory.
type FrameKey = (*const str, u32, Option<(*const [u8], u32)>);

struct LineReader<'c, 'a> {
    context: &'c Context<Reader<'a>>,
    map: SourceMap,
    known: HashMap<FrameKey, u32>,
    strings: HashMap<&'c [u8], Arc<str>>,
    /// The location and function of each frame at one address, innermost first.
    found: Vec<(Location<'c>, &'c [u8])>,
}

impl<'c> LineReader<'c, '_> {
    fn add(&mut self, addresses: Range<u64>, slide: u64) -> gimli::Result<()> {
        let start = addresses.start.wrapping_sub(slide);
        let end = start.saturating_add(addresses.end - addresses.start);
        for (address, length, location) in self.context.find_location_range(start, end)? {
            // The line table stands alone, as it must when the rest is in a file that we lack.
            if self.find_frames(address).is_err() || self.found.is_empty() {
                self.found = vec![(location, &[])];
            }
            let mut caller = None;
            while let Some((location, function)) = self.found.pop() {
                if let Location { file: Some(file), line: Some(line), .. } = location {
                    let inlined = caller.map(|caller| (function, caller));
                    caller = Some(self.frame(address, file, line, inlined));
                }
            }
            if let Some(frame) = caller {
                let mut row = [address, address.saturating_add(length)];
                if end - start > 1 {
                    // A linker may have moved the function away from its neighbours.
                    row = row.map(|it| it.clamp(start, end));
                }
                self.map.insert(row[0].wrapping_add(slide)..row[1].wrapping_add(slide), frame);
            }
        }
        if let Some(first) = self.map.outermost(addresses.start).filter(|_| end - start > 1)
            && let Some(line) = self.declared_line(start).filter(|it| (1..first.line).contains(it))
        {
            self.map.set_heading(addresses.start, SourceLine { file: first.file.clone(), line });
        }
        Ok(())
    }

    /// The line that names the function at `address`. A copy or a definition may leave that to the
    /// entry that it refers to.
    fn declared_line(&self, address: u64) -> Option<u32> {
        let unit = self.context.find_dwarf_and_unit(address).skip_all_loads()?;
        let mut frames = self.context.find_frames(address).skip_all_loads().ok()?;
        let function = std::iter::from_fn(|| frames.next().ok()?).last()?;
        let entries = std::iter::successors(unit.entry(function.dw_die_offset?).ok(), |entry| {
            let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
            match origin.or(entry.attr_value(gimli::DW_AT_specification))? {
                gimli::AttributeValue::UnitRef(offset) => unit.entry(offset).ok(),
                _ => None,
            }
        });
        let line = entries.take(3).find_map(|entry| entry.attr_value(gimli::DW_AT_decl_line));
        line?.udata_value()?.try_into().ok()
    }

    fn find_frames(&mut self, address: u64) -> gimli::Result<()> {
        let mut frames = self.context.find_frames(address).skip_all_loads()?;
        while let Some(frame) = frames.next()? {
            let function = frame.function.map_or(&[][..], |function| function.name.slice());
            self.found.extend(frame.location.map(|location| (location, function)));
        }
        Ok(())
    }

    fn frame(
        &mut self,
        address: u64,
        file: &'c str,
        line: u32,
        inlined: Option<(&'c [u8], u32)>,
    ) -> u32 {
        let key: FrameKey = (file, line, inlined.map(|(name, id)| (std::ptr::from_ref(name), id)));
        if let Some(&id) = self.known.get(&key) {
            return id;
        }
        let is_new_file = !self.strings.contains_key(file.as_bytes());
        let source = SourceLine { file: self.string(file.as_bytes()), line };
        if is_new_file && let Some(digest) = self.digest(address, file) {
            self.map.set_digest(source.file.clone(), digest);
        }
        let inlined = inlined.map(|(name, caller)| (self.string(name), caller));
        let id = self.map.frame(Frame { source, inlined });
        self.known.insert(key, id);
        id
    }

    fn string(&mut self, bytes: &'c [u8]) -> Arc<str> {
        self.strings.entry(bytes).or_insert_with(|| String::from_utf8_lossy(bytes).into()).clone()
    }

    /// The MD5 that the DWARF 5 line table for `address` gives for `file`, if it leaves no doubt.
    fn digest(&self, address: u64, file: &str) -> Option<[u8; 16]> {
        let unit = self.context.find_dwarf_and_unit(address).skip_all_loads()?;
        let header = unit.line_program.as_ref()?.header();
        let entries = header.file_names().iter().filter(|entry| {
            let name = unit.attr_string(entry.path_name());
            name.is_ok_and(|name| std::path::Path::new(file).ends_with(&*name.to_string_lossy()))
        });
        let mut digests = BTreeSet::from_iter(entries.map(|entry| *entry.md5()));
        digests.remove(&[0; 16]);
        digests.pop_first().filter(|_| digests.is_empty())
    }
}
