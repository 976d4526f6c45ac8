//! Descriptors and files: Darwin's flags and structures, put into the kernel's.

use super::errno::*;
use super::{Libc, Outcome, Routine, Stop, Wide, routines};

pub const O_WRONLY: u32 = 1;
pub const O_RDWR: u32 = 2;
pub const O_APPEND: u32 = 8;
pub const O_CREAT: u32 = 0x200;
pub const O_TRUNC: u32 = 0x400;
pub const O_EXCL: u32 = 0x800;
pub const O_DIRECTORY: u32 = 0x10_0000;

/// Each of Darwin's flags that means anything here, with the kernel's.
const OPEN_FLAGS: [(u32, u64); 9] = [
    (O_WRONLY, 1),
    (O_RDWR, 2),
    (4, 0o4000),
    (O_APPEND, 0o2000),
    (0x100, 0o400000),
    (O_CREAT, 0o100),
    (O_TRUNC, 0o1000),
    (O_EXCL, 0o200),
    (O_DIRECTORY, 0o200000),
];

const AT_FDCWD: u64 = -100_i64 as u64;
const KERNEL_STAT: u64 = 144;

fn kernel_flags(flags: u32) -> u64 {
    OPEN_FLAGS.iter().filter(|(own, _)| flags & own != 0).map(|(_, kernels)| kernels).sum()
}

/// The little-endian number of `size` bytes at `offset` in one of the kernel's structures.
pub fn field(bytes: &[u8], offset: usize, size: usize) -> u64 {
    crate::os::convention::from_bytes(&bytes[offset..offset + size], false)
}

impl Libc {
    pub async fn open(&self, path: u64, flags: u32, mode: u32) -> Outcome {
        self.kernel("open", &[path, kernel_flags(flags), (mode & 0o7777).into()]).await
    }

    /// Makes a call with a structure of the kernel's as the argument at `position`. Returns the call's
    /// result, and the structure as it then is.
    pub async fn kernel_with(
        &self,
        name: &'static str,
        arguments: &[u64],
        position: usize,
        structure: &[u8],
    ) -> Outcome<(u64, Vec<u8>)> {
        let (copy, mut arguments) =
            (self.scratch(structure.len() as u64).await?, arguments.to_vec());
        self.write(copy.address, structure)?;
        arguments.insert(position, copy.address);
        Ok((self.kernel(name, &arguments).await?, self.read(copy.address, structure.len() as u64)?))
    }

    /// Fills in the `X`s that end a template, and makes that file or folder.
    pub async fn make_temporary(&self, template: u64, is_folder: bool) -> Outcome {
        let mut name = self.string(template)?;
        let count = name.iter().rev().take_while(|&&byte| byte == b'X').count();
        for attempt in 0..10_u64.saturating_pow(count as u32) {
            name.splice(name.len() - count.., format!("{attempt:0count$}").bytes());
            self.write(template, &name)?;
            let made = match is_folder {
                true => self.kernel("mkdir", &[template, 0o700]).await,
                false => self.open(template, O_RDWR | O_CREAT | O_EXCL, 0o600).await,
            };
            if !matches!(made, Err(Stop::Error(EEXIST))) {
                return made;
            }
        }
        Err(EEXIST.into())
    }
}

/// The kernel's words, from any others.
pub fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

async fn stat(
    c: &Libc,
    call: &'static str,
    subject: u64,
    result: u64,
    is_wide: bool,
) -> Outcome<i32> {
    let (_, bytes) = c.kernel_with(call, &[subject], 1, &[0; KERNEL_STAT as usize]).await?;
    let [device, inode, links] = [0, 8, 16].map(|offset| field(&bytes, offset, 8));
    let [mode, user, group] = [24, 28, 32].map(|offset| field(&bytes, offset, 4));
    let [size, block_size, blocks] = [48, 56, 64].map(|offset| field(&bytes, offset, 8));
    let mut members = match is_wide || c.dialect.has_wide_inodes {
        true => vec![(device, 4), (mode, 2), (links, 2), (inode, 8)],
        false => vec![(device, 4), (inode, 4), (mode, 2), (links, 2)],
    };
    // The wide form adds the time of birth, for which that of the last change stands.
    let times: &[usize] = if members[3].1 == 8 {
        &[72, 80, 88, 96, 104, 112, 104, 112]
    } else {
        &[72, 80, 88, 96, 104, 112]
    };
    members.extend([(user, 4), (group, 4), (0, 4)]);
    members.extend(times.iter().map(|&offset| (field(&bytes, offset, 8), c.word_size())));
    members.extend([(size, 8), (blocks, 8), (block_size, 4), (0, 28)]);
    c.put(result, &members).map(|()| 0)
}

async fn fcntl(c: &Libc, file: u64, command: u32, argument: u64) -> Outcome {
    const F_UNLCK: u64 = 2;
    match command {
        0..=2 => c.kernel("fcntl", &[file, command.into(), argument]).await,
        3 => {
            let flags = c.kernel("fcntl", &[file, 3]).await?;
            Ok(OPEN_FLAGS
                .iter()
                .filter(|(_, kernels)| flags & kernels != 0)
                .map(|it| u64::from(it.0))
                .sum())
        }
        4 => c.kernel("fcntl", &[file, 4, kernel_flags(argument as u32)]).await,
        7 => c.set_integer(argument.wrapping_add(20), 2, F_UNLCK).map(|()| 0),
        // No lock is ever in the way, and the rest are advice on caching.
        8 | 9 | 42 | 44 | 45 | 48 | 51 => c.kernel("fcntl", &[file, 1]).await.map(|_| 0),
        _ => Err(EINVAL.into()),
    }
}

/// Nothing is a terminal.
async fn ioctl(c: &Libc, file: u64, request: u32, argument: u64) -> Outcome {
    match request {
        0x2000_6601 => c.kernel("ioctl", &[file, 0x5451]).await,
        0x2000_6602 => c.kernel("ioctl", &[file, 0x5450]).await,
        0x8004_667e => Ok(c
            .kernel_with("ioctl", &[file, 0x5421], 2, &words(&[c.integer(argument, 4)?]))
            .await?
            .0),
        0x4004_667f => {
            let (_, count) = c.kernel_with("ioctl", &[file, 0x541b], 2, &[0; 4]).await?;
            c.set_integer(argument, 4, field(&count, 0, 4)).map(|()| 0)
        }
        _ => c.kernel("fcntl", &[file, 1]).await.and(Err(ENOTTY.into())),
    }
}

async fn scatter(c: &Libc, call: &'static str, file: u64, list: u64, count: u32) -> Outcome {
    require(count <= 1024, EINVAL)?;
    let members = (0..2 * u64::from(count)).map(|index| c.word(list + index * c.word_size()));
    Ok(c.kernel_with(
        call,
        &[file, count.into()],
        1,
        &words(&members.collect::<Outcome<Vec<_>>>()?),
    )
    .await?
    .0)
}

/// With no `times`, both are now. Each is in seconds and nanoseconds.
async fn set_times(c: &Libc, file: u64, path: u64, times: Option<[u64; 4]>) -> Outcome {
    match times {
        Some(times) => Ok(c.kernel_with("utimensat", &[file, path, 0], 2, &words(&times)).await?.0),
        None => c.kernel("utimensat", &[file, path]).await,
    }
}

async fn utimes(c: &Libc, file: u64, path: u64, times: u64) -> Outcome {
    let read = |index: u64| c.timeval(times + index * 2 * c.word_size());
    let times = if times == 0 { None } else { Some([read(0)?, read(1)?]) };
    set_times(c, file, path, times.map(|[[a, b], [c, d]]| [a, b * 1000, c, d * 1000])).await
}

/// Darwin's sets are of 32-bit words.
async fn select(c: &Libc, count: u32, sets: [u64; 3], timeout: u64) -> Outcome {
    const SET: u64 = 128;
    let (count, area) = (u64::from(count).min(8 * SET), c.scratch(3 * SET + 16).await?);
    let places =
        [0, 1, 2].map(|index| if sets[index] == 0 { 0 } else { area.address + index as u64 * SET });
    let offsets = || (0..count.div_ceil(32)).map(|word| 4 * word);
    let pairs = || {
        sets.into_iter()
            .zip(places)
            .filter(|(set, _)| *set != 0)
            .flat_map(|(set, place)| offsets().map(move |it| (set + it, place + it)))
    };
    c.write(area.address, &[0; 3 * SET as usize])?;
    pairs()
        .try_for_each(|(own, copy)| c.write(copy, &(c.integer(own, 4)? as u32).to_le_bytes()))?;
    let limit = if timeout == 0 { 0 } else { area.address + 3 * SET };
    if timeout != 0 {
        c.write(limit, &words(&c.timeval(timeout)?))?;
    }
    let ready = c.kernel("select", &[count, places[0], places[1], places[2], limit]).await?;
    pairs().try_for_each(|(own, copy)| c.set_integer(own, 4, field(&c.read(copy, 4)?, 0, 4)))?;
    Ok(ready)
}

async fn poll(c: &Libc, list: u64, count: u32, timeout: u32) -> Outcome {
    require(count <= 4096, EINVAL)?;
    let entries = || (0..count.into()).map(|index: u64| list + 8 * index);
    let asked = entries().map(|at| Ok(c.integer(at, 4)? | c.integer(at + 4, 2)? << 32));
    let (ready, answers) = c
        .kernel_with(
            "poll",
            &[count.into(), timeout.into()],
            0,
            &words(&asked.collect::<Outcome<Vec<_>>>()?),
        )
        .await?;
    entries()
        .zip(answers.chunks(8))
        .try_for_each(|(at, answer)| c.set_integer(at + 6, 2, field(answer, 6, 2)))?;
    Ok(ready)
}

#[rustfmt::skip]
pub const ROUTINES: &[Routine] = routines! { c, 20;
    "open"(path, flags: u32, mode: u32) => c.open(path, flags, mode).await?,
    "creat"(path, mode: u32) => c.open(path, O_WRONLY | O_CREAT | O_TRUNC, mode).await?,
    "mkstemp"(template) => c.make_temporary(template, false).await?,
    "close"(file) => c.kernel("close", &[file]).await?,
    "dup"(file) => c.kernel("dup", &[file]).await?,
    "dup2"(file, copy) => c.kernel("dup2", &[file, copy]).await?,
    "pipe"(result) => {
        let (_, ends) = c.kernel_with("pipe", &[], 0, &[0; 8]).await?;
        c.put(result, &[(field(&ends, 0, 4), 4), (field(&ends, 4, 4), 4)]).map(|()| 0)?
    },
    "fcntl"(file, command: u32, argument) => fcntl(c, file, command, argument).await?,
    "ioctl"(file, request: u32, argument) => ioctl(c, file, request, argument).await?,
    "flock" | "lockf"(file) => c.kernel("flock", &[file]).await?,
    "isatty" | "ttyname"() => c.or(0, Err(ENOTTY.into()))?,
    "tcgetattr" | "tcsetattr" | "tcgetpgrp" | "tcsetpgrp" | "tcflush" | "tcdrain"() => Err::<(), _>(ENOTTY)?,
    "select"(count: u32, reading, writing, urgent, timeout) => select(c, count, [reading, writing, urgent], timeout).await?,
    "poll"(list, count: u32, timeout: u32) => poll(c, list, count, timeout).await?,

    "read"(file, buffer, size) => c.kernel("read", &[file, buffer, size]).await?,
    "write"(file, buffer, size) => c.kernel("write", &[file, buffer, size]).await?,
    "pread"(file, buffer, size, offset: Wide) => c.kernel("pread64", &[file, buffer, size, offset.0 as u64]).await?,
    "pwrite"(file, buffer, size, offset: Wide) => c.kernel("pwrite64", &[file, buffer, size, offset.0 as u64]).await?,
    "readv"(file, list, count: u32) => scatter(c, "readv", file, list, count).await?,
    "writev"(file, list, count: u32) => scatter(c, "writev", file, list, count).await?,
    "lseek"(file, offset: Wide, whence: u32) => Wide(c.kernel("lseek", &[file, offset.0 as u64, whence.into()]).await? as i64),
    "truncate"(path, length: Wide) => c.kernel("truncate", &[path, length.0 as u64]).await?,
    "ftruncate"(file, length: Wide) => c.kernel("ftruncate", &[file, length.0 as u64]).await?,
    "fsync" | "fdatasync"(file) => c.kernel("fsync", &[file]).await?,
    "sync"() => c.kernel("sync", &[]).await?,

    "stat"(path, result) => stat(c, "stat", path, result, false).await?,
    "lstat"(path, result) => stat(c, "lstat", path, result, false).await?,
    "fstat"(file, result) => stat(c, "fstat", file, result, false).await?,
    "stat64"(path, result) => stat(c, "stat", path, result, true).await?,
    "lstat64"(path, result) => stat(c, "lstat", path, result, true).await?,
    "fstat64"(file, result) => stat(c, "fstat", file, result, true).await?,
    "access"(path, wanted: u32) => c.kernel("access", &[path, wanted.into()]).await?,
    "umask"(mask) => c.kernel("umask", &[mask]).await?,
    "chmod"(path, mode: u32) => c.kernel("chmod", &[path, (mode & 0o7777).into()]).await?,
    "fchmod"(file, mode: u32) => c.kernel("fchmod", &[file, (mode & 0o7777).into()]).await?,
    "chown"(path, user, group) => c.kernel("chown", &[path, user, group]).await?,
    "lchown"(path, user, group) => c.kernel("lchown", &[path, user, group]).await?,
    "fchown"(file, user, group) => c.kernel("fchown", &[file, user, group]).await?,
    // The answer of a volume that keeps no such attributes, such as an NFS mount.
    "getxattr" | "fgetxattr" | "setxattr" | "fsetxattr" | "listxattr" | "flistxattr" | "removexattr" | "fremovexattr" |
    "getattrlist" | "setattrlist" | "fgetattrlist" | "fsetattrlist" | "chflags" | "fchflags"() => Err::<(), _>(ENOTSUP)?,
    "utimes"(path, times) => utimes(c, AT_FDCWD, path, times).await?,
    "futimes"(file, times) => utimes(c, file, 0, times).await?,
    "utime"(path, times) => {
        let times = if times == 0 { None } else { Some([c.word(times)?, 0, c.word(times + c.word_size())?, 0]) };
        set_times(c, AT_FDCWD, path, times).await?
    },
};
