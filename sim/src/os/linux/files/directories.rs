//! Reading a folder, in sorted order.

use super::Kind;
use super::paths::{Node, Place};
use super::virtual_tree::Virtual;
use crate::os::linux::errno::*;
use crate::os::linux::user::CHUNK;
use crate::os::linux::{Call, Outcome, require};

/// The bytes of a `struct linux_dirent64` before its name.
const HEADER: usize = 19;

pub struct Entry {
    name: Vec<u8>,
    inode: u64,
    /// The top bits of its mode.
    kind: u64,
}

impl Call<'_> {
    fn list(&mut self, folder: &Place) -> Outcome<Vec<Entry>> {
        let mut names = match self.node(folder)? {
            Node::Virtual(Virtual::Directory(names)) => {
                names.into_iter().map(String::into_bytes).collect()
            }
            _ => self.kernel.files.host.list(&folder.host)?,
        };
        names.sort();
        let start = self.kernel.files.start.clone();
        let children = names.into_iter().map(|name| (folder.child(&name, &start), name));
        let dots = [(folder.clone(), b".".into()), (folder.parent(), b"..".into())];
        let entries = dots.into_iter().chain(children).map(|(place, name)| {
            // An entry that cannot be examined is still listed, with an unknown type.
            match self.node(&place).and_then(|node| self.status(&place, &node)) {
                Ok(status) => Entry { name, inode: status.inode, kind: status.mode >> 12 },
                Err(_) => Entry { name, inode: self.kernel.files.inodes.fresh(), kind: 0 },
            }
        });
        Ok(entries.collect())
    }

    pub fn getdents64(&mut self, fd: i32, buffer: u64, size: u64) -> Outcome {
        let file = self.kernel.files.descriptors.get(fd)?;
        let (Kind::Directory(entries), Some(place)) = (&file.kind, &file.place) else {
            return Err(ENOTDIR.into());
        };
        let (mut entries, mut position) = (entries.borrow_mut(), file.position.get());
        if position == 0 || entries.is_empty() {
            *entries = self.list(place)?;
        }
        let mut bytes = Vec::new();
        while let Some(Entry { name, inode, kind }) = entries.get(position as usize) {
            let length = (HEADER + name.len() + 1).next_multiple_of(8);
            let end = bytes.len() + length;
            if end as u64 > size.min(CHUNK) {
                require(!bytes.is_empty(), EINVAL)?;
                break;
            }
            position += 1;
            bytes.extend(self.abi.encode([
                (*inode, 8),
                (position, 8),
                (length as u64, 2),
                (*kind, 1),
            ]));
            bytes.extend(name);
            bytes.resize(end, 0);
        }
        self.user.write(buffer, &bytes)?;
        file.position.set(position);
        Ok(bytes.len() as u64)
    }
}
