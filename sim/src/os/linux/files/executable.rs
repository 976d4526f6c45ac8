//! Reads the file that `execve` names.

use std::path::PathBuf;

use super::AT_EMPTY_PATH;
use super::paths::Node;
use super::virtual_tree::Virtual;
use crate::input::Kind;
use crate::os::linux::errno::*;
use crate::os::linux::{Call, Outcome, require};

const MAY_EXECUTE: u64 = 0o100;

pub struct Executable {
    pub name: String,
    pub bytes: Vec<u8>,
    /// The host's.
    pub path: Option<PathBuf>,
    pub is_system: bool,
}

impl Call<'_> {
    pub fn read_executable(&mut self, folder: i32, path: &[u8]) -> Outcome<Executable> {
        let (place, node) = self.find(folder, path, if folder < 0 { 0 } else { AT_EMPTY_PATH })?;
        let name = place.guest.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (launch, files) = (&self.kernel.launch, &self.kernel.files);
        if matches!(node, Node::Virtual(Virtual::Text(_)))
            && place.name() == launch.path().as_bytes()
        {
            let path = files.origin.as_ref().map(|folder| folder.join(&name));
            return Ok(Executable {
                name,
                bytes: launch.executable.to_vec(),
                path,
                is_system: false,
            });
        }
        require(self.status(&place, &node)?.mode & MAY_EXECUTE != 0, EACCES)?;
        let file = self.kernel.files.open_to_load(&place.name())?;
        require(file.length()? <= Kind::Binary.limit(), ENOMEM)?;
        let mut bytes = vec![0; file.length()? as usize];
        file.read_at(0, &mut bytes)?;
        let (path, is_system) =
            file.origin().map(|(path, is_system)| (path.into(), is_system)).unzip();
        Ok(Executable { name, bytes, path, is_system: is_system == Some(true) })
    }
}
