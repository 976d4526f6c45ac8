//! The attributes of files. Type, permissions, size and link count are the host's; the rest are
//! virtual.

use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::host::{FileKey, Metadata, Opening};
use super::paths::{Node, Place};
use super::virtual_tree::Virtual;
use super::{At, Kind, OpenFile};
use crate::os::linux::abi::{Stat, StatLayout};
use crate::os::linux::errno::*;
use crate::os::linux::identity::OWNER;
use crate::os::linux::time::{EPOCH, SECOND, Unit, split};
use crate::os::linux::{Call, Outcome, require};

pub const S_IFMT: u64 = 0o170000;
const S_IFIFO: u64 = 0o010000;
const S_IFCHR: u64 = 0o020000;
pub const S_IFDIR: u64 = 0o040000;
pub const S_IFREG: u64 = 0o100000;
pub const S_IFLNK: u64 = 0o120000;

const BLOCK_SIZE: u64 = 4096;
/// The minor number of the one device that holds every file. Its major number is 0.
const DEVICE: u64 = 1;

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Host(FileKey),
    Virtual(PathBuf),
}

/// Numbers files in the order in which the guest meets them.
#[derive(Default)]
pub struct Inodes {
    numbers: FxHashMap<Key, u64>,
    last: u64,
    /// The access and modification times that the guest has set.
    times: FxHashMap<u64, [u64; 2]>,
}

impl Inodes {
    pub fn fresh(&mut self) -> u64 {
        self.last += 1;
        self.last
    }

    fn number(&mut self, key: Key) -> u64 {
        *self.numbers.entry(key).or_insert_with(|| {
            self.last += 1;
            self.last
        })
    }

    /// Makes a file that has just been created get a new number.
    pub fn forget(&mut self, metadata: &Metadata) {
        self.numbers.remove(&Key::Host(metadata.key.clone()));
    }

    fn times(&self, inode: u64) -> [u64; 2] {
        self.times.get(&inode).copied().unwrap_or([EPOCH; 2])
    }
}

pub struct Status {
    pub inode: u64,
    pub mode: u64,
    links: u64,
    size: u64,
}

impl Status {
    fn plain(inode: u64, mode: u64, size: usize) -> Self {
        Self { inode, mode, links: 1, size: size as u64 }
    }

    fn of_host(inode: u64, metadata: &Metadata) -> Self {
        Self { inode, mode: metadata.mode, links: metadata.links, size: metadata.length }
    }

    /// In units of 512 bytes.
    fn blocks(&self) -> u64 {
        self.size.next_multiple_of(BLOCK_SIZE) / 512
    }
}

impl Call<'_> {
    pub(super) fn status(&mut self, place: &Place, node: &Node) -> Outcome<Status> {
        let inodes = &mut self.kernel.files.inodes;
        match node {
            Node::Missing => Err(ENOENT.into()),
            Node::Open(file) => self.status_of_open(file),
            Node::Host(metadata) => {
                let inode = inodes.number(Key::Host(metadata.key.clone()));
                Ok(Status::of_host(inode, metadata))
            }
            Node::Virtual(node) => {
                let (mode, size) = match node {
                    Virtual::Directory(_) => (S_IFDIR | 0o555, 0),
                    Virtual::Text(text) => (S_IFREG | 0o444, text.len()),
                    Virtual::Link(target) => (S_IFLNK | 0o777, target.len()),
                    Virtual::Descriptor(file) => (S_IFLNK | 0o700, file.name().len()),
                    Virtual::Device(_) | Virtual::Terminal => (S_IFCHR | 0o666, 0),
                };
                Ok(Status::plain(inodes.number(Key::Virtual(place.host.clone())), mode, size))
            }
        }
    }

    fn status_of_open(&mut self, file: &OpenFile) -> Outcome<Status> {
        let metadata = match &file.kind {
            Kind::Regular(host) => Some(host.metadata()?),
            Kind::Special(host) => host.metadata()?,
            _ => None,
        };
        match (metadata, &file.place) {
            (Some(metadata), _) => Ok(Status::of_host(file.inode, &metadata)),
            (_, Some(place)) => self.status(place, &self.node(place)?),
            (_, None) => Ok(Status::plain(file.inode, S_IFIFO | 0o600, 0)),
        }
    }

    fn status_at(&mut self, path: At, flags: u64) -> Outcome<Status> {
        let (place, node) = self.resolve(path, flags)?;
        self.status(&place, &node)
    }

    fn status_of(&mut self, fd: i32) -> Outcome<Status> {
        self.status_of_open(&*self.kernel.files.descriptors.get(fd)?)
    }

    fn put_stat(&mut self, status: &Status, result: u64, layout: StatLayout) -> Outcome {
        let [accessed, modified] = self.kernel.files.inodes.times(status.inode);
        let mut members = Vec::new();
        for &(member, size) in layout {
            let value = match member {
                Stat::Device => DEVICE,
                Stat::Inode => status.inode,
                Stat::Mode => status.mode,
                Stat::Links => status.links,
                Stat::Owner => OWNER,
                Stat::Size if status.size >> (8 * size - 1) != 0 => return Err(EOVERFLOW.into()),
                Stat::Size => status.size,
                Stat::BlockSize => BLOCK_SIZE,
                Stat::Blocks => status.blocks(),
                Stat::Zero => 0,
                Stat::Times => {
                    let times = [accessed, modified, EPOCH];
                    members
                        .extend(times.into_iter().flat_map(|time| split(time, size, Unit::Nano)));
                    continue;
                }
            };
            members.push((value, size));
        }
        self.user.put(result, &members)
    }

    pub fn stat(&mut self, path: At, flags: u64, result: u64, layout: StatLayout) -> Outcome {
        let status = self.status_at(path, flags)?;
        self.put_stat(&status, result, layout)
    }

    pub fn fstat(&mut self, fd: i32, result: u64, layout: StatLayout) -> Outcome {
        let status = self.status_of(fd)?;
        self.put_stat(&status, result, layout)
    }

    /// `struct statx` is the same in every ABI.
    pub fn statx(&mut self, path: At, flags: u64, result: u64) -> Outcome {
        const STATX_BASIC_STATS: u64 = 0x7ff;
        let status = self.status_at(path, flags)?;
        let [accessed, modified] = self.kernel.files.inodes.times(status.inode);
        let mut members = vec![(STATX_BASIC_STATS, 4), (BLOCK_SIZE, 4), (0, 8), (status.links, 4)];
        members.extend([(OWNER, 4), (OWNER, 4), (status.mode, 2), (0, 2), (status.inode, 8)]);
        members.extend([(status.size, 8), (status.blocks(), 8), (0, 8)]);
        let [born, changed] = [0, EPOCH];
        for time in [accessed, born, changed, modified] {
            members.extend([(time / SECOND, 8), (time % SECOND, 4), (0, 4)]);
        }
        members.extend([(0, 12), (DEVICE, 4), (0, 112)]);
        self.user.put(result, &members)
    }

    /// The guest owns every file, but gets no more from the host than the user who runs it.
    pub fn access(&mut self, path: At, wanted: u64, flags: u64) -> Outcome {
        const R_OK: u64 = 4;
        require(wanted <= 7, EINVAL)?;
        let (place, node) = self.resolve(path, flags)?;
        require(self.status(&place, &node)?.mode >> 6 & wanted == wanted, EACCES)?;
        if wanted & R_OK != 0 && matches!(node, Node::Host(metadata) if metadata.is_file()) {
            let opening = Opening { reads: true, ..Opening::default() };
            self.kernel.files.host.open_file(&place.host, opening)?;
        }
        Ok(0)
    }

    pub fn chmod(&mut self, path: At, mode: u64) -> Outcome {
        let (place, node) = self.resolve(path, 0)?;
        self.set_mode(&place, &node, mode)
    }

    pub fn fchmod(&mut self, fd: i32, mode: u64) -> Outcome {
        let file = self.kernel.files.descriptors.get(fd)?;
        match &file.place {
            Some(place) => self.set_mode(place, &Node::Open(file.clone()), mode),
            None => Ok(0),
        }
    }

    fn set_mode(&mut self, place: &Place, node: &Node, mode: u64) -> Outcome {
        match node {
            Node::Missing => return Err(ENOENT.into()),
            Node::Virtual(_) => return Err(EPERM.into()),
            Node::Host(_) => self.kernel.files.host.set_mode(&place.host, mode)?,
            Node::Open(file) => match &file.kind {
                Kind::Regular(file) => file.set_mode(mode)?,
                _ => return self.set_mode(place, &self.node(place)?, mode),
            },
        }
        Ok(0)
    }

    pub fn chown(&mut self, path: At, flags: u64, owners: [i32; 2]) -> Outcome {
        self.status_at(path, flags)?;
        keep_owners(owners)
    }

    pub fn fchown(&mut self, fd: i32, owners: [i32; 2]) -> Outcome {
        self.status_of(fd)?;
        keep_owners(owners)
    }

    /// Only the guest sees these times. On the host, copying a virtual time would backdate a file.
    pub fn utimensat(&mut self, path: At, times: u64, width: usize, flags: u64) -> Outcome {
        const UTIME_NOW: u64 = (1 << 30) - 1;
        const UTIME_OMIT: u64 = (1 << 30) - 2;
        let status = if path.1 == 0 { self.status_of(path.0) } else { self.status_at(path, flags) };
        let inode = status?.inode;
        let given = match times {
            0 => [0, UTIME_NOW, 0, UTIME_NOW],
            _ => self.user.get(times, [width; 4])?,
        };
        let mut new = self.kernel.files.inodes.times(inode);
        for (time, given) in new.iter_mut().zip(given.chunks(2)) {
            *time = match given[1] & self.abi.word_max() {
                UTIME_NOW => self.date(),
                UTIME_OMIT => *time,
                fraction @ ..SECOND => given[0].saturating_mul(SECOND).saturating_add(fraction),
                _ => return Err(EINVAL.into()),
            };
        }
        self.kernel.files.inodes.times.insert(inode, new);
        Ok(0)
    }
}

/// An ordinary user cannot give a file away.
fn keep_owners(owners: [i32; 2]) -> Outcome {
    require(owners.iter().all(|&owner| owner == -1 || owner == OWNER as i32), EPERM)?;
    Ok(0)
}
