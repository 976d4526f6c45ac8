//! Which pages a system with demand paging would have in memory, and the faults that bring them.
//!
//! This is bookkeeping beside the contents, which are always at hand. An instruction's access to a
//! page that is not resident is refused. The system's own access brings the page in at once. Either
//! way each fault goes into a log, for the system to pay for.

use std::collections::BTreeSet;
use std::ops::Range;

use rangemap::RangeSet;
use rustc_hash::FxHashMap;

use super::{Access, Memory, Object, PAGE_SIZE, Reason, Refusal, pages, pieces, take_pages};
use crate::trace::FaultKind;

/// Stands for the swap area, in which a page lies at its own address.
const SWAP: Object = Object::Anonymous(0);

/// A page of an object.
pub type Place = (Object, u64);

/// What the system has to pay for, or to tell the caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Paged {
    Fault(Fault),
    Forked { parent: u32, child: u32 },
    Released(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub space: u32,
    pub address: u64,
    pub frame: NewFrame,
    /// What is read from the disk, or written to it.
    pub disk: Option<Place>,
}

/// Where a page lies after its fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NewFrame {
    Unchanged,
    /// With the frame of an object's page, or else with one of its own.
    Found(Option<Place>),
    Cleared(Option<Place>),
    /// In one of its own, filled from the frame that it had, or else from this.
    Copied(Option<Place>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It maps the zero page, for reading.
    Zero,
    /// It maps a page of a file, for reading.
    Clean,
    /// It has been in two spaces since a fork, for reading.
    Forked,
    Writable,
    /// It has been written to the disk.
    Out,
}

#[derive(Clone, Copy)]
struct Page {
    state: State,
    /// Whether it has been used since the hand last passed.
    is_referenced: bool,
    is_code: bool,
}

impl Page {
    fn allows(self, access: Access) -> bool {
        self.state == State::Writable || self.state != State::Out && access != Access::Write
    }
}

/// What all spaces have in common.
pub struct Paging {
    /// The most pages in a space's ring.
    limit: Option<usize>,
    /// Whether programs and libraries start on the disk.
    is_cold: bool,
    /// The page cache.
    cached: FxHashMap<Object, RangeSet<u64>>,
    log: Vec<Paged>,
}

/// The pages of one space.
#[derive(Clone, Default)]
pub struct Residence {
    pages: FxHashMap<u64, Page>,
    /// Addresses that never fault.
    wired: RangeSet<u64>,
    /// Addresses that are never paged out.
    locked: RangeSet<u64>,
    /// Under a limit, the pages that could be paged out, and the last that the hand passed.
    ring: BTreeSet<u64>,
    hand: u64,
    /// The faults that needed no disk, and those that did.
    faults: [u64; 2],
}

impl Memory {
    /// From now on, pages fault. Each space may keep `limit` bytes that could be paged out.
    pub fn start_paging(&mut self, limit: Option<u64>, is_cold: bool) {
        let limit = limit.map(|bytes| (bytes / PAGE_SIZE).try_into().unwrap_or(usize::MAX));
        self.paging.get_or_insert(Paging {
            limit,
            is_cold,
            cached: FxHashMap::default(),
            log: Vec::new(),
        });
    }

    /// Says whether accesses come from the guest's instructions, or from the system.
    pub fn set_guest_running(&mut self, is_running: bool) {
        self.is_guest_running = is_running;
    }

    /// Makes `range` resident for as long as it is mapped, without a fault.
    pub fn wire(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.space.residence.wired.insert(range);
        }
    }

    /// Makes `range` resident as though it had been written, without a fault.
    pub fn preload(&mut self, range: Range<u64>) {
        let page = Page { state: State::Writable, is_referenced: true, is_code: false };
        for number in pages(&range) {
            if !self.is_resident(number * PAGE_SIZE) {
                self.admit(number, page);
            }
        }
    }

    /// Takes every fault that `range` could give, as far as its protection allows.
    pub fn populate(&mut self, range: Range<u64>, may_write: bool) {
        let regions = super::overlaps(&self.space.regions, &range);
        let wanted =
            regions.into_iter().filter(|(_, it)| it.read).flat_map(|(part, protection)| {
                pages(&part).map(move |page| (page * PAGE_SIZE, protection.write && may_write))
            });
        for (address, writes) in wanted.take((self.frames.limit / PAGE_SIZE) as usize) {
            let writes = writes && self.sharing(address).is_none();
            self.touch(address, if writes { Access::Write } else { Access::Read });
        }
    }

    /// Keeps the pages of `range` from being paged out, or lets them go again.
    pub fn lock(&mut self, range: Range<u64>, is_locked: bool) {
        let Residence { locked, pages, .. } = &mut self.space.residence;
        match (range.is_empty(), is_locked) {
            (true, _) => return,
            (false, true) => locked.insert(range.clone()),
            (false, false) => locked.remove(range.clone()),
        }
        take_pages(pages, &range).into_iter().for_each(|(number, page)| self.admit(number, page));
    }

    /// Whether a read of mapped memory at `address` would take no fault.
    pub fn is_resident(&self, address: u64) -> bool {
        self.allows(address, Access::Read)
    }

    /// Whether the page at `address` could be had without the disk, and is not untouched.
    pub fn is_in_core(&self, address: u64) -> bool {
        self.is_resident(address) || self.place(address).is_some_and(|it| self.is_cached(it))
    }

    /// The size of the resident pages or, without paging, of the private ones that have been written.
    pub fn resident_bytes(&self) -> u64 {
        let Residence { pages, wired, .. } = &self.space.residence;
        let written = self.space.frame_of_page.keys();
        let unpaged =
            written.filter(|&page| self.paging.is_none() || wired.contains(&(page * PAGE_SIZE)));
        let paged = pages.values().filter(|it| !matches!(it.state, State::Zero | State::Out));
        (unpaged.count() + paged.count()) as u64 * PAGE_SIZE
    }

    /// The current space's faults so far: those that needed no disk, and those that did.
    pub fn fault_counts(&self) -> [u64; 2] {
        self.space.residence.faults
    }

    /// Puts some bytes of an object in the page cache.
    pub fn cache(&mut self, object: Object, bytes: Range<u64>) {
        if let Some(paging) = self.paging.as_mut().filter(|_| !bytes.is_empty()) {
            let pages = bytes.start / PAGE_SIZE..bytes.end.div_ceil(PAGE_SIZE);
            paging.cached.entry(object).or_default().insert(pages);
        }
    }

    /// The same for all of a program or library, unless the run starts cold.
    pub fn cache_program(&mut self, object: Object) {
        if self.paging.as_ref().is_some_and(|paging| !paging.is_cold) {
            self.cache(object, 0..u64::MAX);
        }
    }

    /// Empties the log.
    pub fn take_paged(&mut self) -> Vec<Paged> {
        self.paging.as_mut().map(|paging| std::mem::take(&mut paging.log)).unwrap_or_default()
    }

    /// Checks an access as [`Self::check`] does, and then that its pages are resident.
    pub fn reach(&mut self, address: u64, size: usize, access: Access) -> Result<(), Refusal> {
        self.check(address, size, access)?;
        if self.paging.is_some() {
            for (address, _) in pieces(address, size) {
                if !self.refer(address, access) {
                    if self.is_guest_running {
                        return Err(Refusal { address, access, reason: Reason::NotResident });
                    }
                    self.touch(address, access);
                }
            }
        }
        Ok(())
    }

    /// Takes the faults, if any, after which the page at `address` allows `access`.
    pub fn touch(&mut self, address: u64, access: Access) {
        if self.refer(address, access) {
            return;
        }
        let number = address / PAGE_SIZE;
        let old = self.space.residence.pages.get(&number).copied();
        if !self.space.residence.ring.contains(&number) && access != Access::Execute {
            self.make_room();
        }
        let state = self.fault(address, old.map(|it| it.state), access == Access::Write);
        let is_code = access == Access::Execute || old.is_some_and(|it| it.is_code);
        self.admit(number, Page { state, is_referenced: true, is_code });
    }

    /// Whether `access` would take no fault.
    fn allows(&self, address: u64, access: Access) -> bool {
        let Residence { pages, wired, .. } = &self.space.residence;
        self.paging.is_none()
            || pages.get(&(address / PAGE_SIZE)).is_some_and(|page| page.allows(access))
            || wired.contains(&address)
    }

    /// The same, and notes the use.
    fn refer(&mut self, address: u64, access: Access) -> bool {
        let Residence { pages, ring, .. } = &mut self.space.residence;
        let number = address / PAGE_SIZE;
        let Some(page) = pages.get_mut(&number).filter(|page| page.allows(access)) else {
            return self.allows(address, access);
        };
        page.is_referenced = true;
        if access == Access::Execute && !std::mem::replace(&mut page.is_code, true) {
            ring.remove(&number);
        }
        true
    }

    /// Logs what Linux would do for a page in the state `old`, and returns its new state.
    fn fault(&mut self, address: u64, old: Option<State>, writes: bool) -> State {
        use FaultKind::*;
        let (place, is_shared) = (self.place(address), self.sharing(address).is_some());
        let (kind, frame, disk) = match (old, place) {
            (Some(State::Out), _) if !is_shared => {
                (PageIn, NewFrame::Found(None), Some((SWAP, address / PAGE_SIZE)))
            }
            (Some(State::Out), _) => (PageIn, NewFrame::Found(place), place),
            (Some(State::Zero), _) => (CopyOnWrite, NewFrame::Cleared(None), None),
            // A shared page is never copied, and nor is one that the other space has let go.
            (Some(old), _)
                if is_shared
                    || old == State::Forked && self.frames.has_one_user(self.frame_at(address)) =>
            {
                (CopyOnWrite, NewFrame::Unchanged, None)
            }
            (Some(_), _) => (CopyOnWrite, NewFrame::Copied(None), None),
            (None, None) if writes => (ZeroFill, NewFrame::Cleared(None), None),
            (None, None) => (ZeroFill, NewFrame::Found(None), None),
            (None, Some(it)) if self.is_cached(it) && writes && !is_shared => {
                (CopyOnWrite, NewFrame::Copied(place), None)
            }
            (None, Some(it)) if self.is_cached(it) => (PageCacheHit, NewFrame::Found(place), None),
            (None, Some((Object::Anonymous(_), _))) => (ZeroFill, NewFrame::Cleared(place), None),
            (None, Some(_)) => (PageIn, NewFrame::Found(place), place),
        };
        self.log(Paged::Fault(Fault { kind, space: self.current, address, frame, disk }));
        self.space.residence.faults[usize::from(kind == PageIn)] += 1;
        if let Some((object, page)) = place.filter(|_| old.is_none()) {
            self.cache(object, page * PAGE_SIZE..page * PAGE_SIZE + 1);
        }
        match (old, place) {
            (None, Some(_)) if kind == PageIn && writes && !is_shared => {
                self.fault(address, Some(State::Clean), writes)
            }
            (None, None) if !writes => State::Zero,
            (None, Some(_)) if !writes && !is_shared => State::Clean,
            _ => State::Writable,
        }
    }

    /// Records a page's state, and whether it could be paged out.
    fn admit(&mut self, number: u64, page: Page) {
        let Some(paging) = &self.paging else { return };
        let Residence { pages, ring, locked, .. } = &mut self.space.residence;
        pages.insert(number, page);
        let could_go = paging.limit.is_some()
            && !page.is_code
            && !matches!(page.state, State::Zero | State::Out)
            && !locked.contains(&(number * PAGE_SIZE));
        if could_go {
            ring.insert(number);
        } else {
            ring.remove(&number);
        }
    }

    /// The clock rule: a hand goes round the pages in the order of their addresses, and takes the
    /// first that has not been used since it last passed.
    fn make_room(&mut self) {
        let limit = self.paging.as_ref().and_then(|it| it.limit).unwrap_or(usize::MAX);
        while self.space.residence.ring.len() >= limit {
            let Residence { pages, ring, hand, .. } = &mut self.space.residence;
            let Some(&number) = ring.range(*hand + 1..).next().or(ring.first()) else { return };
            *hand = number;
            let page = pages.get_mut(&number).expect("the ring holds resident pages");
            if !std::mem::take(&mut page.is_referenced) {
                self.page_out(number);
            }
            // Its next use must take the slow path, to be seen.
            self.space.readable.remove(number * PAGE_SIZE);
            self.space.writable.remove(number * PAGE_SIZE);
        }
    }

    fn page_out(&mut self, number: u64) {
        let (address, page) = (number * PAGE_SIZE, self.space.residence.pages[&number]);
        let place = self.place(address);
        let disk = if page.state == State::Clean {
            self.space.residence.pages.remove(&number);
            self.space.residence.ring.remove(&number);
            if let Some(((object, page), paging)) = place.zip(self.paging.as_mut()) {
                paging.cached.entry(object).or_default().remove(page..page + 1);
            }
            None
        } else {
            self.admit(number, Page { state: State::Out, ..page });
            Some((SWAP, number))
        };
        let (kind, frame) = (FaultKind::PageOut, NewFrame::Unchanged);
        self.log(Paged::Fault(Fault { kind, space: self.current, address, frame, disk }));
    }

    fn place(&self, address: u64) -> Option<Place> {
        self.space.backings.get(&address).map(|backing| (backing.object, backing.page(address)))
    }

    fn is_cached(&self, (object, page): Place) -> bool {
        let pages = self.paging.as_ref().and_then(|paging| paging.cached.get(&object));
        pages.is_some_and(|pages| pages.contains(&page))
    }

    pub(super) fn log(&mut self, entry: Paged) {
        self.paging.iter_mut().for_each(|paging| paging.log.push(entry));
    }

    /// Makes `range` untouched again, and gives its pages' states to the range at `to`, if any.
    pub(super) fn vacate(&mut self, range: &Range<u64>, to: Option<u64>) {
        for (number, page) in take_pages(&mut self.space.residence.pages, range) {
            self.space.residence.ring.remove(&number);
            if let Some(to) = to {
                self.admit(number - range.start / PAGE_SIZE + to / PAGE_SIZE, page);
            }
        }
    }

    pub(super) fn unwire(&mut self, range: Range<u64>) {
        self.space.residence.wired.remove(range.clone());
        self.space.residence.locked.remove(range);
    }

    /// Takes the right to write from every private page, and returns the child's share. Locks and
    /// counts of faults are not inherited.
    pub(super) fn fork_residence(&mut self) -> Residence {
        let backings = &self.space.backings;
        for (number, page) in &mut self.space.residence.pages {
            let is_shared =
                backings.get(&(number * PAGE_SIZE)).is_some_and(|it| it.shared.is_some());
            if page.state == State::Writable && !is_shared {
                page.state = State::Forked;
            }
        }
        Residence { locked: RangeSet::new(), faults: [0; 2], ..self.space.residence.clone() }
    }
}
