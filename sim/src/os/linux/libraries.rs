//! Shared libraries. The guest's own loader maps them, and the kernel only takes note.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use rangemap::RangeSet;

use super::Call;
use super::address_space::whole_pages;
use super::files::{Files, Kind, OpenFile};
use crate::loader::Layout;
use crate::memory::{Memory, PAGE_SIZE, Protection};
use crate::{Module, Program};

/// The addresses that libraries have had. Counts are kept by address, so no other code may have
/// them later. Processes that run one program share this.
#[derive(Clone, Default)]
pub struct Libraries(Rc<RefCell<Homes>>);

#[derive(Default)]
struct Homes {
    list: Vec<Home>,
    taken: RangeSet<u64>,
    /// The room that each of the latest mappings was given.
    offered: Vec<Range<u64>>,
}

/// A loader maps a library right after it has found room for it, but other threads may run between.
const OFFERS_KEPT: usize = 64;

struct Home {
    inode: u64,
    fingerprint: u64,
    slide: u64,
    /// All that its loader asked for, which may be more than it needs, so as to align it.
    room: Range<u64>,
}

impl Libraries {
    /// The start of the highest stretch within `range` that a library has had.
    pub fn obstacle(&self, range: &Range<u64>) -> Option<u64> {
        self.0.borrow().taken.overlapping(range).next_back().map(|taken| taken.start)
    }

    pub fn offer(&self, room: Range<u64>) -> Range<u64> {
        let offered = &mut self.0.borrow_mut().offered;
        offered.drain(..offered.len().saturating_sub(OFFERS_KEPT));
        offered.push(room.clone());
        room
    }
}

fn head_of(file: &OpenFile) -> Option<Vec<u8>> {
    let mut head = vec![0; PAGE_SIZE as usize];
    let length = file.read_at(0, &mut head).ok()?;
    head.truncate(length);
    Some(head)
}

/// Tells a file from what it was before it was rebuilt: the head has its layout and its build id.
fn fingerprint(file: &OpenFile) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    (file.length().ok()?, head_of(file)?).hash(&mut hasher);
    Some(hasher.finish())
}

/// `file`, of which `bytes` is a copy, as code that has been moved up by `slide`.
fn module(file: &OpenFile, bytes: Vec<u8>, slide: u64, is_loader: bool) -> Option<Module> {
    let (path, is_system) = file.origin().unzip();
    let name = path.and_then(|path| path.file_name()).unwrap_or_default().to_string_lossy();
    let mut program = Program::library(&name, bytes, slide).ok()?;
    program.linking.is_system = is_loader || is_system == Some(true);
    program.linking.is_loader = is_loader;
    Some(Module { program: Arc::new(program), path: path.map(Into::into) })
}

/// Finds the loader at `path`, which `program` names, and places it at the top of `room`. The error
/// goes on from the program's name.
pub fn open_loader(
    program: &Program,
    path: &str,
    files: &mut Files,
    room: Range<u64>,
) -> Result<Module, String> {
    /// The largest alignment that these targets' linkers ask for.
    const ALIGNMENT: u64 = 1 << 16;
    const LARGEST: u64 = 64 << 20;
    let target = program.image.target;
    let attempt = |files: &Files| {
        let file = files.open_to_load(path.as_bytes()).map_err(|_| "was not found")?;
        let load = || {
            let mut bytes = vec![0; file.length().ok().filter(|&it| it <= LARGEST)? as usize];
            file.read_at(0, &mut bytes).ok()?;
            let end = Layout::parse(&bytes)?.span()?.end;
            let slide = room.end.checked_sub(end)? / ALIGNMENT * ALIGNMENT;
            module(&file, bytes, Some(slide).filter(|&it| it >= room.start)?, true)
        };
        let loader = load().filter(|loader| loader.program.image.target == target);
        Ok(loader.ok_or("is damaged or for another processor")?)
    };
    let found = files.try_sysroots(target, attempt);
    found.map_err(|why| format!("needs the loader {path:?}, which {why}"))
}

impl Call<'_> {
    /// The room that a library had before, if its loader is asking for that again. A loader does so
    /// with the file open, by mapping either that or memory that cannot be used.
    pub(super) fn former_room(
        &self,
        file: Option<&OpenFile>,
        size: u64,
        protection: Protection,
    ) -> Option<Range<u64>> {
        let (homes, descriptors) =
            (self.kernel.space.libraries.0.borrow(), &self.kernel.files.descriptors);
        let is_at_home = |file: &OpenFile, home: &Home| {
            file.inode == home.inode && fingerprint(file) == Some(home.fingerprint)
        };
        let mut fitting = homes.list.iter().filter(|home| {
            home.room.end - home.room.start == size && is_free(self.user.memory, &home.room)
        });
        let home = fitting.find(|home| match file {
            Some(file) => is_at_home(file, home),
            None if protection.read => false,
            None => {
                let mut open = descriptors.numbers().filter_map(|fd| descriptors.get(fd).ok());
                open.any(|file| is_at_home(&file, home))
            }
        });
        home.map(|home| home.room.clone())
    }

    /// Makes a module of `file`, whose code at `offset` has been mapped at `address`.
    pub(super) fn notice_code(&mut self, file: &OpenFile, offset: u64, address: u64) {
        let layout = head_of(file).filter(|_| matches!(file.kind, Kind::Regular(_)));
        let found = layout.as_deref().and_then(Layout::parse).and_then(|layout| {
            let (slide, span) = (layout.slide(offset, address)?, layout.span()?);
            let end = span.end.checked_add(slide).filter(|&end| end <= self.abi.user_end)?;
            Some((layout, slide, whole_pages(span.start + slide..end), fingerprint(file)?))
        });
        let Some((layout, slide, span, fingerprint)) = found else { return };
        let libraries = self.kernel.space.libraries.clone();
        let Homes { list, taken, offered } = &mut *libraries.0.borrow_mut();
        if span.is_empty()
            || list.iter().any(|it| (it.fingerprint, it.slide) == (fingerprint, slide))
        {
            return;
        }
        let read = |offset, buffer: &mut [u8]| file.read_at(offset, buffer).ok().map(drop);
        let bytes = file
            .length()
            .ok()
            .filter(|_| !taken.overlaps(&span))
            .and_then(|length| layout.read(length, &read));
        let Some(module) = bytes.and_then(|bytes| module(file, bytes, slide, false)) else {
            let name = String::from_utf8_lossy(&file.name()).into_owned();
            let message = format!(
                "The code of {:?} has no names of its own: the file is damaged or over --max-file-size, or \
                 was mapped where another library had been.",
                name.rsplit('/').next().unwrap_or_default()
            );
            self.kernel.note(message, self.address);
            return;
        };
        let holds_it = |room: &&Range<u64>| room.start <= span.start && span.end <= room.end;
        let room = offered.iter().rfind(holds_it).cloned().unwrap_or(span.clone());
        taken.insert(span);
        list.push(Home { inode: file.inode, fingerprint, slide, room });
        self.kernel.loaded.push(module);
    }
}

fn is_free(memory: &Memory, range: &Range<u64>) -> bool {
    !memory.regions().overlaps(range)
}
