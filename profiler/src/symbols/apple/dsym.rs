//! Finds the dSYM of an image: a bundle with its DWARF, at the linked addresses.

use std::path::{Path, PathBuf};

use porbeagle_sim::input::Kind;

use super::{Search, slices};
use crate::symbols::{Build, DebugFile};

/// Sorted, so that the outcome does not depend on the file system.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
    paths.retain(|path| path.file_name().is_some_and(|it| it.as_encoded_bytes()[0] != b'.'));
    paths.sort();
    paths
}

fn is_dsym(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("dSYM"))
}

impl Build {
    /// Reads the slice for this build from a dSYM, an unstripped bundle, or the file inside either.
    /// The error goes on from its name.
    pub(in crate::symbols) fn open_macho(&self, path: &Path) -> Result<DebugFile, String> {
        let folders = ["Contents/Resources/DWARF", "Contents/MacOS"];
        let files = match path.is_dir() {
            true => folders.iter().flat_map(|it| entries(&path.join(it))).collect(),
            false => vec![path.into()],
        };
        let (mut why, mut uuids) = ("has no file in Contents/Resources/DWARF".into(), Vec::new());
        for path in files {
            let bytes = Kind::Binary.read_regular(&path).map_err(|why| why.to_string())?;
            why = String::from("is not a sound Mach-O file");
            for slice in slices(&bytes) {
                let Ok(file) = object::File::parse(slice) else { continue };
                let other = Self::of_file(&file);
                match self.difference(&other, slice).filter(|_| self.id.is_none()) {
                    None if other.id == self.id => {
                        return Ok(DebugFile { path, bytes: slice.into() });
                    }
                    difference => {
                        let difference = difference.as_deref().unwrap_or("only one has a UUID");
                        why = format!("is from another build ({difference})");
                        uuids.extend(other.id);
                    }
                }
            }
        }
        Err(match &self.id {
            Some(own) if !uuids.is_empty() => {
                format!(
                    "is from another build (it has the UUID {}, not {own})",
                    uuids.join(" and ")
                )
            }
            _ => why,
        })
    }

    /// Looks beside the image and each bundle that it is in, and then in the folders, where any
    /// name will do. One that has the image's name and is not its own is noted.
    pub(in crate::symbols) fn find_dsym(
        &mut self,
        name: &str,
        search: Search,
    ) -> Option<DebugFile> {
        self.id.as_ref()?;
        let beside = search.ancestors().into_iter().map(|path| {
            let mut name = path.into_os_string();
            name.push(".dSYM");
            (PathBuf::from(name), true)
        });
        let filed = search.folders.iter().flat_map(|it| [vec![it.clone()], entries(it)].concat());
        let filed = filed.filter(|path| is_dsym(path)).map(|path| {
            let is_namesake = path.file_stem().is_some_and(|it| it == name);
            (path, is_namesake)
        });
        for (path, is_expected) in beside.chain(filed).filter(|(path, _)| path.exists()) {
            match self.open_macho(&path) {
                Ok(dsym) => return Some(dsym),
                Err(why) if is_expected => {
                    let name = path.file_name().unwrap_or_default().to_string_lossy().into();
                    self.apple.get_or_insert_default().refused_dsym.get_or_insert((name, why));
                }
                Err(_) => {}
            }
        }
        None
    }
}
