//! Tells one build of a program from another, and finds its separate debug file.

use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};
use porbeagle_sim::input::Kind;
use porbeagle_sim::{Lines, Program};
use serde::{Deserialize, Serialize};

use super::apple::{Search, Wanting};
use crate::wording::hexadecimal;

/// Where distributions install debug files.
pub const SYSTEM_DEBUG_DIR: &str = "/usr/lib/debug";

/// What stripping a program leaves to know it by.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Build {
    /// The linker's build id, in hexadecimal, or Mach-O's UUID.
    pub id: Option<String>,
    /// The name and CRC-32 of the debug file, from `.gnu_debuglink`.
    pub link: Option<(String, u32)>,
    /// The address and size of `.text`.
    text: Option<(u64, u64)>,
    /// The CRC-32 of `.text`, which is empty in a debug file.
    checksum: Option<u32>,
    /// `.opd`, if there are no symbols. Those of a debug file lead to code only through it.
    #[serde(with = "serde_bytes")]
    pub(super) descriptors: Vec<u8>,
    pub debug_info: DebugInfo,
    /// The name and address of each section of an ELF object.
    #[serde(default)]
    pub(super) sections: Vec<(String, u64)>,
    /// Present if it is Mach-O.
    #[serde(default)]
    pub apple: Option<Wanting>,
}

/// What came of looking for a program's debugging information.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DebugInfo {
    #[default]
    NotFound,
    /// The only debug files that were found are of other builds.
    Mismatched,
    Damaged,
    Found,
}

/// An unstripped copy of a program, or its debug file.
pub struct DebugFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

fn crc(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// As `dwarfdump --uuid` prints it.
fn uuid(bytes: [u8; 16]) -> String {
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|it| hexadecimal(&bytes[it])).join("-").to_uppercase()
}

fn has_symbols(file: &object::File) -> bool {
    file.symbols().next().is_some()
}

impl Build {
    pub fn of(program: &Program) -> Self {
        let (file, sections) = match program.lines() {
            Lines::Elf(file) | Lines::MachO { slice: file, .. } => (file, &[][..]),
            Lines::ElfObject { file, sections } => (file, sections),
            _ => return Self::default(),
        };
        let build = object::File::parse(file).as_ref().map(Self::of_file).unwrap_or_default();
        Self { sections: sections.into(), ..build }
    }

    pub(super) fn of_file(file: &object::File) -> Self {
        let contents = |name| file.section_by_name(name)?.data().ok().filter(|it| !it.is_empty());
        let id = file.build_id().ok().flatten().filter(|id| !id.is_empty());
        let link = file.gnu_debuglink().ok().flatten();
        Self {
            id: id.map(hexadecimal).or(file.mach_uuid().ok().flatten().map(uuid)),
            link: link.map(|(name, crc)| (String::from_utf8_lossy(name).into(), crc)),
            text: file.section_by_name(".text").map(|text| (text.address(), text.size())),
            checksum: contents(".text").map(crc),
            descriptors: contents(".opd").filter(|_| !has_symbols(file)).unwrap_or_default().into(),
            debug_info: if file.has_debug_symbols() {
                DebugInfo::Found
            } else {
                DebugInfo::NotFound
            },
            sections: Vec::new(),
            apple: (file.format() == object::BinaryFormat::MachO).then(Wanting::default),
        }
    }

    /// Reads a file that must describe this build. The error goes on from its name.
    pub fn open(&self, path: &Path) -> Result<DebugFile, String> {
        if self.apple.is_some() {
            return self.open_macho(path);
        }
        let bytes = Kind::Binary.read_regular(path).map_err(|why| why.to_string())?;
        let file = object::File::parse(&*bytes).map_err(|_| "is not a sound ELF file")?;
        if !has_symbols(&file) && !file.has_debug_symbols() {
            return Err("is stripped too".into());
        } else if self.id.is_none() && self.text.is_none() {
            return Err(
                "cannot be matched to a program with no build id and no ELF sections".into()
            );
        }
        match self.difference(&Self::of_file(&file), &bytes) {
            Some(difference) => Err(format!("is from another build ({difference})")),
            None => Ok(DebugFile { path: path.into(), bytes }),
        }
    }

    /// Goes by the best evidence that both have.
    pub(super) fn difference(&self, other: &Self, file: &[u8]) -> Option<String> {
        if let (Some(ours), Some(theirs)) = (&self.id, &other.id)
            && ours != theirs
        {
            return Some(format!("its build id is {theirs}, and the program's is {ours}"));
        }
        let share_an_id = self.id.is_some() && other.id.is_some();
        let difference = match (self.checksum, other.checksum, &self.link) {
            (Some(ours), Some(theirs), _) if ours != theirs => "its code is different",
            _ if share_an_id => return None,
            _ if self.text != other.text => "its code has another address or size",
            (_, None, Some((_, linked))) if *linked != crc(file) => {
                "its CRC is not the one in the program's debug link"
            }
            _ => return None,
        };
        Some(difference.into())
    }

    /// Where a debug file is filed under its build id.
    pub fn path_by_id(&self) -> Option<String> {
        let (first, rest) =
            self.id.as_ref().filter(|_| self.apple.is_none())?.split_at_checked(2)?;
        Some(format!(".build-id/{first}/{rest}.debug"))
    }

    /// Looks where GDB does, with `folders` before the system's, and notes any mismatch.
    pub fn find_debug_file(
        &mut self,
        program: Option<&Path>,
        folders: &[PathBuf],
    ) -> Option<DebugFile> {
        if self.debug_info == DebugInfo::Found {
            return None;
        } else if self.apple.is_some() {
            return self.find_dsym("", Search { origin: program, folders, moves: &[] });
        }
        let roots = || folders.iter().map(PathBuf::as_path).chain([Path::new(SYSTEM_DEBUG_DIR)]);
        let mut places = Vec::from_iter(roots().filter_map(|it| Some(it.join(self.path_by_id()?))));
        if let Some(name) = self.link.as_ref().and_then(|(name, _)| Path::new(name).file_name()) {
            let homes = program.iter().flat_map(|it| [std::path::absolute(it), it.canonicalize()]);
            for home in homes.flatten().map(|path| path.with_file_name("")) {
                places.extend([home.join(name), home.join(".debug").join(name)]);
                let within = home.strip_prefix("/").unwrap_or(&home);
                places.extend(roots().map(|root| root.join(within).join(name)));
            }
            places.extend(folders.iter().map(|folder| folder.join(name)));
        }
        // A debug file may have the program's own name, in another folder.
        let itself = program.and_then(|path| path.canonicalize().ok());
        places.retain(|place| place.is_file() && place.canonicalize().ok() != itself);
        if !places.is_empty() {
            self.debug_info = DebugInfo::Mismatched;
        }
        places.iter().find_map(|place| self.open(place).ok())
    }
}
