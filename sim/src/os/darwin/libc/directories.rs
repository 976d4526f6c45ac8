//! Names and folders.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::errno::*;
use super::files::{O_DIRECTORY, field};
use super::{Libc, Offset, Outcome, Routine, Stop, routines};

const PATH_MAX: u64 = 1024;
/// A `DIR` starts with its descriptor. The entry that was read last follows.
const ENTRY_OFFSET: Offset = Offset(128);
const DIR_SIZE: u64 = ENTRY_OFFSET.0 + 24 + PATH_MAX;

/// For each `DIR`, the inode, kind and name of the entries that have been read ahead.
#[derive(Default)]
struct Folders(FxHashMap<u64, VecDeque<(u64, u64, Vec<u8>)>>);

async fn opendir(c: &Libc, path: u64) -> Outcome {
    let descriptor = c.open(path, O_DIRECTORY, 0).await?;
    let folder = c.allocate_zeroed(DIR_SIZE).await?;
    c.set_integer(folder, 4, descriptor).map(|()| folder)
}

/// Returns `result`, or null at the end.
async fn readdir(c: &Libc, folder: u64, result: u64) -> Outcome {
    let next = || c.with(|all: &mut Folders| all.0.get_mut(&folder)?.pop_front());
    let mut entry = next();
    if entry.is_none() {
        let (size, bytes) =
            c.kernel_with("getdents64", &[c.integer(folder, 4)?, 4096], 1, &[0; 4096]).await?;
        let (mut rest, mut entries) = (&bytes[..size as usize], VecDeque::new());
        while !rest.is_empty() {
            let name = rest[19..].split(|&byte| byte == 0).next().unwrap_or_default();
            entries.push_back((field(rest, 0, 8), field(rest, 18, 1), name.to_vec()));
            rest = &rest[field(rest, 16, 2) as usize..];
        }
        c.with(|all: &mut Folders| all.0.insert(folder, entries));
        entry = next();
    }
    let Some((inode, kind, name)) = entry else { return Ok(0) };
    let (length, start) = (name.len() as u64, name_offset(c));
    let size = (start + length + 1).next_multiple_of(4);
    match c.dialect.has_wide_inodes {
        true => c.put(result, &[(inode, 8), (0, 8), (size, 2), (length, 2), (kind, 1)])?,
        false => c.put(result, &[(inode, 4), (size, 2), (kind, 1), (length, 1)])?,
    }
    c.set_string(result + start, &name).map(|()| result)
}

fn forget_entries(c: &Libc, folder: u64) -> Outcome {
    c.with(|all: &mut Folders| all.0.remove(&folder));
    c.integer(folder, 4)
}

async fn closedir(c: &Libc, folder: u64) -> Outcome {
    let descriptor = forget_entries(c, folder)?;
    c.free(folder).await?;
    c.kernel("close", &[descriptor]).await
}

fn name_offset(c: &Libc) -> u64 {
    if c.dialect.has_wide_inodes { 21 } else { 8 }
}

async fn scandir(c: &Libc, path: u64, result: u64, filter: u64, compare: u64) -> Outcome {
    let (folder, mut kept) = (opendir(c, path).await?, Vec::new());
    while let entry @ 1.. = readdir(c, folder, folder + ENTRY_OFFSET).await? {
        if filter == 0 || c.call(filter, &[entry]).await as i32 != 0 {
            let size = name_offset(c) + c.string(entry + name_offset(c))?.len() as u64;
            kept.push((c.duplicate(&c.read(entry, size)?).await?, c.word_size()));
        }
    }
    closedir(c, folder).await?;
    let count = kept.len() as u64;
    let list = c.allocate(count * c.word_size()).await?;
    c.put(list, &kept)?;
    if compare != 0 {
        super::sorting::sort(c, [list, count, c.word_size()], None, compare).await?;
    }
    c.set_word(result, list).map(|()| count)
}

/// With no buffer, it makes one.
async fn getcwd(c: &Libc, buffer: u64, size: u64) -> Outcome {
    let (buffer, size) =
        if buffer == 0 { (c.allocate(PATH_MAX).await?, PATH_MAX) } else { (buffer, size) };
    c.kernel("getcwd", &[buffer, size]).await.map(|_| buffer)
}

/// The kernel knows the real name of an open file.
async fn realpath(c: &Libc, path: u64, result: u64) -> Outcome {
    let file = c.open(path, 0, 0).await?;
    let result = if result == 0 { c.allocate(PATH_MAX).await? } else { result };
    let link = format!("/proc/self/fd/{file}\0");
    let found = c.kernel_with("readlink", &[result, PATH_MAX - 1], 0, link.as_bytes()).await;
    c.kernel("close", &[file]).await?;
    c.write(result + found?.0, &[0]).map(|()| result)
}

/// The name is free at present, since nothing is left under it.
async fn mktemp(c: &Libc, template: u64) -> Outcome {
    c.make_temporary(template, true).await?;
    c.kernel("rmdir", &[template]).await.map(|_| template)
}

#[rustfmt::skip]
pub const ROUTINES: &[Routine] = routines! { c, 40;
    "opendir"(path) => c.or(0, opendir(c, path).await)?,
    "readdir"(folder) => c.or(0, readdir(c, folder, folder + ENTRY_OFFSET).await)?,
    "readdir_r"(folder, entry, result) => c.set_word(result, readdir(c, folder, entry).await?).map(|()| 0)?,
    "rewinddir"(folder) => c.kernel("lseek", &[forget_entries(c, folder)?]).await?,
    "closedir"(folder) => closedir(c, folder).await?,
    "scandir"(path, result, filter, compare) => scandir(c, path, result, filter, compare).await?,
    "alphasort"(one, other) => {
        let name = |place| c.string(c.word(place)? + Offset(name_offset(c)));
        name(one)?.cmp(&name(other)?) as i32
    },
    "dirfd"(folder) => c.integer(folder, 4)?,

    "mkdir"(path, mode: u32) => c.kernel("mkdir", &[path, (mode & 0o7777).into()]).await?,
    "rmdir"(path) => c.kernel("rmdir", &[path]).await?,
    "chdir"(path) => c.kernel("chdir", &[path]).await?,
    "fchdir"(file) => c.kernel("fchdir", &[file]).await?,
    "getcwd"(buffer, size) => c.or(0, getcwd(c, buffer, size).await)?,
    "getwd"(buffer) => c.or(0, getcwd(c, buffer, PATH_MAX).await)?,
    "realpath"(path, result) => c.or(0, realpath(c, path, result).await)?,
    "unlink"(path) => c.kernel("unlink", &[path]).await?,
    "remove"(path) => match c.kernel("unlink", &[path]).await {
        Err(Stop::Error(EPERM | EISDIR)) => c.kernel("rmdir", &[path]).await?,
        outcome => outcome?,
    },
    "rename"(old, new) => c.kernel("rename", &[old, new]).await?,
    "link"(old, new) => c.kernel("link", &[old, new]).await?,
    "symlink"(target, path) => c.kernel("symlink", &[target, path]).await?,
    "readlink"(path, buffer, size) => c.kernel("readlink", &[path, buffer, size]).await?,
    "mkdtemp"(template) => c.or(0, c.make_temporary(template, true).await.map(|_| template))?,
    "mktemp"(template) => c.or(0, mktemp(c, template).await)?,
    "tmpnam"(buffer) => {
        let buffer = if buffer == 0 { c.reserve("tmpnam", 32)? } else { buffer };
        let count = c.with(|count: &mut Names| { count.0 += 1; count.0 });
        c.set_string(buffer, format!("/tmp/tmp.{count}.XXXXXX").as_bytes())?;
        c.or(0, mktemp(c, buffer).await)?
    },
};

/// How many `tmpnam` has given.
#[derive(Default)]
struct Names(u32);
