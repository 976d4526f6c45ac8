//! Follows a path one name at a time, so that no link or `..` leads into the host's `/proc`.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::host::{Host, Metadata};
use super::virtual_tree::{Virtual, is_virtual};
use super::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, At, Kind, OpenFile, host};
use crate::os::linux::errno::*;
use crate::os::linux::{Call, Outcome, require};

/// What the guest calls the folder in which the run began, wherever that is. The folders above it
/// stand for the host's, so that a guest can make `../../file` absolute and still find it.
const START: &str = "/porbeagle/up2/up1/cwd";

/// Linux follows no more links than this in one path.
const LINK_LIMIT: usize = 40;

/// The host's descriptor that an argument ends by naming, as a shell's `<(command)` does. No other
/// is inherited, so that what a caller happens to leave open cannot change a run.
pub fn passed_descriptor(word: &[u8], host: &Host) -> Option<PathBuf> {
    let word = String::from_utf8_lossy(word);
    ["/dev/fd/", "/proc/self/fd/"].into_iter().find_map(|folder| {
        let number: u32 = word.rsplit_once(folder)?.1.parse().ok()?;
        let path = PathBuf::from(format!("{folder}{number}"));
        (number > 2 && host.metadata(&path, true).is_ok()).then_some(path)
    })
}

/// An absolute path with no links in it, as each side knows it.
#[derive(Clone)]
pub struct Place {
    guest: PathBuf,
    pub host: PathBuf,
}

impl Place {
    /// If the folder has been removed, nothing will be found in it.
    pub fn start(host: &Host) -> Self {
        Self { guest: START.into(), host: host.current_folder().unwrap_or_else(|_| ".".into()) }
    }

    fn root() -> Self {
        Self { guest: "/".into(), host: "/".into() }
    }

    /// The path as the guest knows it.
    pub fn name(&self) -> Vec<u8> {
        self.guest.as_os_str().as_encoded_bytes().into()
    }

    pub fn child(&self, name: &[u8], start: &Self) -> Self {
        let guest = self.guest.join(host::name(name));
        let host = match Path::new(START).ancestors().position(|folder| folder == guest) {
            Some(height) => {
                start.host.ancestors().take(height + 1).last().unwrap_or(&start.host).into()
            }
            None => self.host.join(host::name(name)),
        };
        Self { guest, host }
    }

    pub fn parent(&self) -> Self {
        let host = self.host.parent().unwrap_or(&self.host);
        let guest = self.guest.parent().filter(|folder| folder.parent().is_some());
        Self { guest: guest.unwrap_or(host).into(), host: host.into() }
    }
}

/// What is at a place.
pub enum Node {
    Missing,
    Host(Metadata),
    Virtual(Virtual),
    /// Something that was named by its descriptor.
    Open(Rc<OpenFile>),
}

impl Node {
    pub fn is_directory(&self) -> bool {
        match self {
            Self::Host(metadata) => metadata.is_dir(),
            Self::Virtual(node) => matches!(node, Virtual::Directory(_)),
            Self::Open(file) => matches!(file.kind, Kind::Directory(_)),
            Self::Missing => false,
        }
    }

    pub fn require_directory(&self) -> Outcome<()> {
        require(!matches!(self, Self::Missing), ENOENT)?;
        require(self.is_directory(), ENOTDIR)
    }

    /// Where it leads, if it is a symbolic link at `place`.
    pub fn link_target(&self, place: &Place, host: &Host) -> Outcome<Option<Vec<u8>>> {
        Ok(match self {
            Self::Host(metadata) if metadata.is_symlink() => Some(host.read_link(&place.host)?),
            Self::Virtual(Virtual::Link(target)) => Some(target.clone()),
            Self::Virtual(Virtual::Descriptor(file)) => Some(file.name()),
            _ => None,
        })
    }
}

impl Call<'_> {
    pub(super) fn node(&self, place: &Place) -> Outcome<Node> {
        let host = &self.kernel.files.host;
        if self.kernel.files.passed.contains(&place.host) {
            return Ok(Node::Host(host.metadata(&place.host, true)?));
        } else if is_virtual(&place.host) {
            return Ok(self.virtual_node(&place.host).map_or(Node::Missing, Node::Virtual));
        }
        match host.metadata(&place.host, false) {
            Err(ENOENT) => Ok(Node::Missing),
            metadata => Ok(Node::Host(metadata?)),
        }
    }

    pub(super) fn folder(&self, fd: i32) -> Outcome<Place> {
        if fd == AT_FDCWD {
            return Ok(self.kernel.files.current.clone());
        }
        let file = self.kernel.files.descriptors.get(fd)?;
        let place = file.place.clone().filter(|_| matches!(file.kind, Kind::Directory(_)));
        Ok(place.ok_or(ENOTDIR)?)
    }

    /// Finds what a path names. Only its last part may be missing. `flags` may have
    /// `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH`.
    pub(super) fn resolve(&mut self, (fd, address): At, flags: u64) -> Outcome<(Place, Node)> {
        let path = self.user.string(address)?;
        self.find(fd, &path, flags)
    }

    /// The same, for a path that has been read.
    pub(super) fn find(&self, fd: i32, path: &[u8], flags: u64) -> Outcome<(Place, Node)> {
        require(!path.is_empty() || flags & AT_EMPTY_PATH != 0, ENOENT)?;
        if path.is_empty() && fd != AT_FDCWD {
            let file = self.kernel.files.descriptors.get(fd)?;
            return Ok((file.place.clone().unwrap_or_else(Place::root), Node::Open(file)));
        }
        let mut passed = self.kernel.files.passed.iter();
        if let Some(name) = passed.find(|name| name.as_os_str().as_encoded_bytes() == path) {
            let place = Place { guest: name.clone(), host: name.clone() };
            return self.node(&place).map(|node| (place, node));
        }
        let start = if path.starts_with(b"/") { Place::root() } else { self.folder(fd)? };
        let found = self.walk(start, path, flags & AT_SYMLINK_NOFOLLOW == 0, &mut 0)?;
        if path.ends_with(b"/") && !matches!(found.1, Node::Missing) {
            found.1.require_directory()?;
        }
        Ok(found)
    }

    fn walk(
        &self,
        mut place: Place,
        path: &[u8],
        follows_last: bool,
        links: &mut usize,
    ) -> Outcome<(Place, Node)> {
        let mut node = self.node(&place)?;
        let mut names = path.split(|&byte| byte == b'/').filter(|name| !name.is_empty()).peekable();
        while let Some(name) = names.next() {
            node.require_directory()?;
            let next = match name {
                b"." => continue,
                b".." => place.parent(),
                _ => place.child(name, &self.kernel.files.start),
            };
            node = self.node(&next)?;
            let follows = follows_last || names.peek().is_some() || path.ends_with(b"/");
            let target = node.link_target(&next, &self.kernel.files.host)?;
            (place, node) = match (target.filter(|_| follows), node) {
                (None, node) => (next, node),
                (Some(_), Node::Virtual(Virtual::Descriptor(file))) => {
                    (file.place.clone().unwrap_or(next), Node::Open(file))
                }
                (Some(target), _) => {
                    *links += 1;
                    require(*links <= LINK_LIMIT, ELOOP)?;
                    let start = if target.starts_with(b"/") { Place::root() } else { place };
                    self.walk(start, &target, true, links)?
                }
            };
        }
        Ok((place, node))
    }

    pub fn chdir(&mut self, path: At) -> Outcome {
        let (place, node) = self.resolve(path, 0)?;
        node.require_directory()?;
        self.kernel.files.current = place;
        Ok(0)
    }

    pub fn fchdir(&mut self, fd: i32) -> Outcome {
        require(fd >= 0, EBADF)?;
        self.kernel.files.current = self.folder(fd)?;
        Ok(0)
    }

    pub fn getcwd(&mut self, buffer: u64, size: u64) -> Outcome {
        let mut name = self.kernel.files.current.name();
        name.push(0);
        require(name.len() as u64 <= size, ERANGE)?;
        self.user.write(buffer, &name)?;
        Ok(name.len() as u64)
    }
}
