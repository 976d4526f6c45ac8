//! Lines that the linker left in the objects, with only a map of where each function went.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use object::macho::{CPU_TYPE_X86_64, GENERIC_RELOC_PAIR};
use object::read::archive::ArchiveFile;
use object::read::macho::{MachHeader, MachOFile};
use object::{Object, ObjectSection, ObjectSymbol, SectionIndex};
use porbeagle_sim::input::{Kind, Unread};
use serde::{Deserialize, Serialize};

use super::{Search, slices};
use crate::record::Record;
use crate::symbols::dwarf;

/// An object that went into an image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MappedObject {
    /// As the linker recorded it.
    path: String,
    /// Its name in the archive, if `path` is of one.
    member: Option<String>,
    /// The symbol of each function that needs lines, and where it ran.
    pub functions: Vec<(String, Range<u64>)>,
    pub problem: ObjectProblem,
}

/// Why an object gave no lines, from the least that was learnt to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObjectProblem {
    NotFound,
    Unreadable,
    /// Its code is not what was linked.
    Stale,
    WithoutLines,
}

impl std::fmt::Display for MappedObject {
    /// As the linker writes it.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.member {
            Some(member) => write!(f, "{}({member})", self.path),
            None => f.write_str(&self.path),
        }
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// The objects with the code of `ranges`, which ran `slide` above its place in `file`.
pub fn objects_for(file: &object::File, ranges: &[Range<u64>], slide: u64) -> Vec<MappedObject> {
    let map = file.object_map();
    let entries = ranges.iter().filter_map(|range| map.get(range.start.wrapping_sub(slide)));
    let entries = entries.filter(|entry| entry.size() > 0);
    let mut objects = BTreeMap::new();
    for (address, entry) in BTreeMap::from_iter(entries.map(|it| (it.address(), it))) {
        let home = entry.object(&map);
        let object = objects.entry(entry.object_index()).or_insert_with(|| MappedObject {
            path: text(home.path()),
            member: home.member().map(text),
            functions: Vec::new(),
            problem: ObjectProblem::NotFound,
        });
        let start = address.wrapping_add(slide);
        object.functions.push((text(entry.name()), start..start.saturating_add(entry.size())));
    }
    objects.into_values().collect()
}

impl MappedObject {
    /// Whether its functions now have their lines. Copying a file changes its time, so the one that
    /// the linker recorded plays no part: an object will do if it has the code that ran.
    pub(super) fn add_lines(&mut self, record: &mut Record, search: Search) -> bool {
        // A dSYM has all of an object's lines or none. Code that a compiler adds may never have any.
        if self
            .functions
            .iter()
            .any(|(_, addresses)| record.sources.line(addresses.start).is_some())
        {
            return true;
        }
        for path in search.places(&self.path) {
            let file = match Kind::Binary.read_regular(&path) {
                Err(Unread::Missing) => continue,
                read => read.unwrap_or_default(),
            };
            let objects = slices(&file).into_iter().flat_map(|slice| self.members(slice));
            for object in Vec::from_iter(objects) {
                match object.and_then(|object| self.read(object, record)) {
                    Ok(()) => return true,
                    Err(problem) => self.problem = self.problem.max(problem),
                }
            }
        }
        false
    }

    /// An archive may have several members of one name.
    fn members<'a>(&self, file: &'a [u8]) -> Vec<Result<&'a [u8], ObjectProblem>> {
        let Some(name) = &self.member else { return vec![Ok(file)] };
        let Ok(archive) = ArchiveFile::parse(file) else {
            return vec![Err(ObjectProblem::Unreadable)];
        };
        let members = archive.members().flatten().filter(|it| it.name() == name.as_bytes());
        let members = members.map(|it| it.data(file).map_err(|_| ObjectProblem::Unreadable));
        let members = Vec::from_iter(members);
        if members.is_empty() { vec![Err(ObjectProblem::Stale)] } else { members }
    }

    fn read(&self, bytes: &[u8], record: &mut Record) -> Result<(), ObjectProblem> {
        let (relocated, file) = match object::File::parse(bytes) {
            Ok(object::File::MachO32(file)) => (relocated(&file), object::File::MachO32(file)),
            Ok(object::File::MachO64(file)) => (relocated(&file), object::File::MachO64(file)),
            _ => return Err(ObjectProblem::Unreadable),
        };
        let places = file.symbols().filter_map(|symbol| {
            Some((symbol.name().ok()?, (symbol.section_index()?, symbol.address())))
        });
        let places: HashMap<&str, (SectionIndex, u64)> = places.collect();
        let moved = self.functions.iter().map(|(name, addresses)| {
            let &(section, start) = places.get(&**name)?;
            let section = file.section_by_index(section).ok()?;
            let code = section.data_range(start, addresses.end - addresses.start).ok()??;
            let mut pairs = code.iter().zip(record.code_from(addresses.start)).zip(start..);
            // The record has zeros for what it does not know.
            pairs
                .all(|((&own, ran), at)| ran == own || ran == 0 || relocated.contains(&at))
                .then(|| (addresses.clone(), addresses.start.wrapping_sub(start)))
        });
        let moved = moved.collect::<Option<Vec<_>>>().ok_or(ObjectProblem::Stale)?;
        match dwarf::lines(bytes, &[], moved.into_iter()) {
            (_, false) => Err(ObjectProblem::Unreadable),
            (map, true) if map == Default::default() => Err(ObjectProblem::WithoutLines),
            (map, true) => {
                record.sources.merge(map);
                Ok(())
            }
        }
    }
}

/// The address of each byte of code that a linker may change.
fn relocated<H: MachHeader>(file: &MachOFile<H>) -> BTreeSet<u64> {
    let (endian, mut addresses) = (file.endian(), BTreeSet::new());
    let cpu = file.macho_header().cputype(endian);
    for section in file.sections().filter(|it| it.segment_name() != Ok(Some("__DWARF"))) {
        for entry in section.macho_relocations().unwrap_or_default() {
            let (plain, scattered) = (entry.info(endian), entry.scattered_info(endian));
            let (offset, kind, length) = match entry.r_scattered(endian, cpu) {
                true => (scattered.r_address, scattered.r_type, scattered.r_length),
                false => (plain.r_address, plain.r_type, plain.r_length),
            };
            if kind != GENERIC_RELOC_PAIR || cpu == CPU_TYPE_X86_64 {
                let start = section.address().saturating_add(offset.into());
                // On x86 it may change the opcode too, as from a load of a pointer to `lea`.
                let opcode = if file.is_little_endian() { 3 } else { 0 };
                let size = 4.max(1 << length);
                addresses.extend(start.saturating_sub(opcode)..start.saturating_add(size));
            }
        }
    }
    addresses
}
