//! Opening and creating files.

use std::rc::Rc;

use super::host::Opening;
use super::paths::{Node, Place};
use super::virtual_tree::{Virtual, is_virtual};
use super::*;
use crate::os::linux::errno::*;
use crate::os::linux::{Call, Outcome, require};

/// The flags that act only while a file is being opened.
const TRANSIENT: u64 = O_CREAT | O_EXCL | O_TRUNC | O_CLOEXEC;

fn writes(flags: u64) -> bool {
    flags & O_ACCMODE != O_RDONLY
}

fn opening(flags: u64, creates: bool) -> Opening {
    let (reads, truncates) = (flags & O_ACCMODE != O_WRONLY, flags & O_TRUNC != 0);
    Opening { reads, writes: writes(flags), creates, truncates }
}

impl Call<'_> {
    pub fn open(&mut self, path: At, flags: u64, mode: u64) -> Outcome {
        // A file system may lack this, so libraries fall back on a file with a name.
        require(flags & O_TMPFILE == 0, EOPNOTSUPP)?;
        let fd = self.free_descriptor(0)?;
        let is_exclusive = flags & (O_CREAT | O_EXCL) == O_CREAT | O_EXCL;
        let follows = flags & self.abi.open.no_follow == 0 && !is_exclusive;
        let text = self.user.string(path.1)?;
        require(flags & O_CREAT == 0 || !text.ends_with(b"/"), EISDIR)?;
        let (place, node) =
            self.find(path.0, &text, if follows { 0 } else { AT_SYMLINK_NOFOLLOW })?;
        require(!is_exclusive || matches!(node, Node::Missing), EEXIST)?;
        if flags & self.abi.open.directory != 0 {
            node.require_directory()?;
        }
        let file = match node {
            Node::Open(file) if file.place.is_none() => file,
            Node::Open(_) => self.open_node(self.node(&place)?, place, flags, mode)?,
            node => self.open_node(node, place, flags, mode)?,
        };
        Ok(self.kernel.files.descriptors.set(fd, file, flags & O_CLOEXEC != 0))
    }

    fn open_node(
        &mut self,
        mut node: Node,
        place: Place,
        flags: u64,
        mode: u64,
    ) -> Outcome<Rc<OpenFile>> {
        let host = &self.kernel.files.host;
        require(node.link_target(&place, host)?.is_none(), ELOOP)?;
        let kind = match &node {
            _ if node.is_directory() => {
                require(!writes(flags) && flags & O_CREAT == 0, EISDIR)?;
                Kind::Directory(Default::default())
            }
            Node::Missing => {
                require(flags & O_CREAT != 0 && !is_virtual(&place.host), ENOENT)?;
                let file = host.open_file(&place.host, opening(flags, true))?;
                let metadata = file.metadata()?;
                // The guest's umask decides, not the host's. Some file systems have no modes.
                let mode = mode & !self.kernel.files.umask;
                file.set_mode(mode).ok();
                self.kernel.files.inodes.forget(&metadata);
                node = Node::Host(metadata);
                Kind::Regular(file)
            }
            Node::Host(metadata) if metadata.is_file() => {
                Kind::Regular(host.open_file(&place.host, opening(flags, false))?)
            }
            Node::Host(_) => Kind::Special(host.open_stream(&place.host, opening(flags, false))?),
            Node::Virtual(Virtual::Device(device)) => Kind::Device(*device),
            Node::Virtual(Virtual::Text(text)) if !writes(flags) => Kind::Text(text.clone()),
            Node::Virtual(Virtual::Terminal) => return Err(ENXIO.into()),
            Node::Virtual(_) | Node::Open(_) => return Err(EACCES.into()),
        };
        let inode = self.status(&place, &node)?.inode;
        Ok(OpenFile::new(kind, flags & !TRANSIENT, inode, Some(place)).into())
    }

    pub fn truncate(&mut self, path: At, length: i64) -> Outcome {
        require(length >= 0, EINVAL)?;
        let (place, node) = self.resolve(path, 0)?;
        let file = self.open_node(node, place, O_WRONLY, 0)?;
        let Kind::Regular(host) = &file.kind else { return Err(EINVAL.into()) };
        host.set_length(length as u64)?;
        Ok(0)
    }
}
