//! A shadow of the guest's call stack, which decides the call path that is being charged.
//!
//! It follows calls and returns, and mends itself from the stack pointer and the symbols after
//! tail calls, `longjmp` and exceptions. It has nothing to do with the simulated return predictor.

use rustc_hash::FxHashMap;

use super::call_tree::{CallTree, Edge, Parent, PathId};
use super::{FunctionId, Functions};
use crate::{CallPath, Counts, Event, Function, Limits, Note, StackSample};

/// How many calls made at one stack depth are searched. Only code that keeps its return addresses
/// off the stack has more than two.
const UNWIND_SEARCH: usize = 16;

#[derive(Clone, Copy)]
struct Frame {
    path: PathId,
    edge: Edge,
    /// Whether a jump entered it. It then shares its caller's `call` and returns with it.
    tail: bool,
    /// Whether it, or a frame beneath it, is of a function that the user asked to mark.
    marks: bool,
    call: Call,
}

/// A call instruction that has not yet returned.
#[derive(Clone, Copy)]
pub struct Call {
    pub address: u64,
    pub return_address: u64,
    pub stack_pointer: u64,
}

/// The block that is about to run, and the processor's state.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub address: u64,
    /// Absent if it is in no known function.
    pub function: Option<FunctionId>,
    /// The instruction that ran last.
    pub from: u64,
    pub stack_pointer: u64,
    /// The processor's own mark.
    pub marked: bool,
    pub supervisor: bool,
}

/// Stands for the call of the entry point, which nothing can return from or unwind.
const NO_CALL: Call = Call { address: 0, return_address: u64::MAX, stack_pointer: u64::MAX };

/// Where a thread stopped, and the last instruction that it ran.
pub type Place = (u64, u64);

/// The call stack of a thread that is not running.
struct Parked {
    frames: Vec<Frame>,
    pending_call: Option<Call>,
    place: Place,
    tag: u64,
    /// Whether its frames' paths are those of the present tree.
    has_paths: bool,
}

pub struct CallStack<'a> {
    pub functions: Functions<'a>,
    tree: CallTree,
    /// What a recording adds to the addresses of the running program.
    pub tag: u64,
    thread: u32,
    parked: FxHashMap<u32, Parked>,
    frames: Vec<Frame>,
    /// The known function, or lack of one, whose blocks belong to the open path.
    settled_in: Option<Option<FunctionId>>,
    pending_call: Option<Call>,
    /// The path and the state of the mark that are being charged, and the totals when that began.
    open: Option<(PathId, bool)>,
    totals_at_open: Counts,
    /// Whether the last return went somewhere that no call expected.
    lost: bool,
    depth_limit: usize,
    /// Whether that has made any call a jump.
    went_too_deep: bool,
}

impl<'a> CallStack<'a> {
    pub fn new(functions: Functions<'a>, limits: &Limits) -> Self {
        Self {
            functions,
            tree: CallTree::new(limits.call_paths),
            tag: 0,
            thread: 1,
            parked: FxHashMap::default(),
            frames: Vec::new(),
            settled_in: None,
            pending_call: Some(NO_CALL),
            open: None,
            totals_at_open: Counts::default(),
            lost: false,
            depth_limit: limits.call_depth,
            went_too_deep: false,
        }
    }

    /// Whether code in `function` can simply go on being charged to the open path.
    #[inline(always)]
    pub fn is_in(&self, function: Option<FunctionId>) -> bool {
        self.settled_in == Some(function)
    }

    /// Whether a function that the user asked to mark is on the stack.
    #[inline]
    pub fn marks(&self) -> bool {
        self.frames.last().is_some_and(|top| top.marks)
    }

    /// Makes the next block go through [`Self::arrive`], as it must if the mark may have changed.
    pub fn unsettle(&mut self) {
        self.settled_in = None;
    }

    #[inline]
    pub fn call(&mut self, call: Call, target: u64) {
        // Old position-independent code returns with `blrl` to learn the address of its GOT.
        let newest = self.frames.last().map_or(NO_CALL, |top| top.call);
        if newest.return_address == target && newest.stack_pointer == call.stack_pointer {
            self.pop_call();
        } else if self.frames.len() < self.depth_limit {
            self.pending_call = Some(call);
        } else {
            self.went_too_deep = true;
        }
        self.unsettle();
    }

    /// A call that no instruction made.
    pub fn call_from_system(&mut self, call: Call) {
        let address = if self.frames.is_empty() { 0 } else { call.address };
        self.pending_call = Some(Call { address, ..call });
        self.unsettle();
    }

    /// Parks the running thread at `place`, and returns the place of the other.
    pub fn switch_thread(&mut self, thread: u32, place: Place) -> Place {
        let (frames, pending_call) = (std::mem::take(&mut self.frames), self.pending_call.take());
        if !frames.is_empty() || pending_call.is_some_and(|it| it.return_address != u64::MAX) {
            self.parked.insert(
                self.thread,
                Parked { frames, pending_call, place, tag: self.tag, has_paths: true },
            );
        }
        (self.thread, self.pending_call, self.lost) = (thread, Some(NO_CALL), false);
        self.unsettle();
        let Some(next) = self.parked.remove(&thread) else { return (0, 0) };
        (self.frames, self.pending_call, self.tag) = (next.frames, next.pending_call, next.tag);
        if !next.has_paths {
            self.find_paths(0);
        }
        next.place
    }

    pub fn fork_thread(&mut self, thread: u32, place: Place) {
        let (frames, pending_call) = (self.frames.clone(), self.pending_call);
        self.parked.insert(
            thread,
            Parked { frames, pending_call, place, tag: self.tag, has_paths: false },
        );
    }

    pub fn end_thread(&mut self, thread: u32) {
        if thread == self.thread {
            (self.frames, self.pending_call) = (Vec::new(), Some(NO_CALL));
        }
        self.parked.remove(&thread);
    }

    pub fn thread(&self) -> u32 {
        self.thread
    }

    /// The function of the newest frame.
    pub fn function(&self) -> Option<FunctionId> {
        self.frames.last().map(|top| top.edge.function)
    }

    /// The path and the instruction from which the newest frame was entered, perhaps through stubs.
    /// A root is its own caller.
    pub fn caller_before_stubs(&self) -> (Option<PathId>, u64) {
        let mut pairs = self.frames.windows(2).rev();
        let pair = pairs.find(|pair| !self.functions.is_stub(pair[0].edge.function));
        pair.map_or((self.path(), 0), |pair| (Some(pair[0].path), pair[1].edge.site))
    }

    /// The path of the newest frame.
    pub fn path(&self) -> Option<PathId> {
        self.frames.last().map(|top| top.path)
    }

    pub fn sample(&self, totals: &Counts) -> Option<StackSample> {
        let (instructions, cycles) = (totals[Event::Instructions], totals[Event::Cycles]);
        Some(StackSample {
            instructions,
            cycles,
            path: self.path()?,
            depth: self.frames.len() as u32,
        })
    }

    #[inline]
    fn parent(&self, depth: usize) -> Parent {
        self.frames[..depth].last().map_or(Parent::Thread(self.thread), |it| Parent::Path(it.path))
    }

    #[inline]
    pub fn ret(&mut self, target: u64) {
        if self.frames.last().is_some_and(|top| top.call.return_address == target) {
            self.pop_call();
        } else {
            self.lost = true;
        }
        self.unsettle();
    }

    /// Pops the newest call, and the tail calls made since.
    #[inline]
    fn pop_call(&mut self) {
        while self.frames.pop().is_some_and(|frame| frame.tail) {}
    }

    /// Opens the right path for a block.
    #[inline]
    pub fn arrive(&mut self, arrival: Arrival, totals: &Counts) {
        let Arrival { address, function, stack_pointer, marked, supervisor, .. } = arrival;
        if let Some(call) = self.pending_call.take() {
            let edge = self.edge(call.address, arrival);
            self.push(edge, false, call, Some(marked));
        } else if std::mem::take(&mut self.lost) || !self.top_is(function) {
            self.unwind(address, function, stack_pointer);
            if !self.top_is(function) {
                self.jump(arrival);
            }
        }
        if let Some(top) = self.frames.last_mut().filter(|top| top.edge.supervisor != supervisor) {
            top.edge.supervisor = supervisor;
            self.find_paths(self.frames.len() - 1);
        }
        self.settled_in = Some(function);
        self.open(self.frames.last().map(|top| (top.path, marked || top.marks)), totals);
    }

    #[inline]
    fn edge(&mut self, site: u64, Arrival { address, function, supervisor, .. }: Arrival) -> Edge {
        let address = address | self.tag;
        let function = function.unwrap_or_else(|| self.functions.id(Function::Unnamed { address }));
        Edge { site: if site == 0 { 0 } else { site | self.tag }, function, supervisor }
    }

    /// Gives the frames from `first` on their paths afresh.
    #[cold]
    fn find_paths(&mut self, first: usize) {
        for depth in first..self.frames.len() {
            self.frames[depth].path = self.tree.child(self.parent(depth), self.frames[depth].edge);
        }
    }

    /// Drops every count and path, and takes the totals to be zero again.
    pub fn forget(&mut self) {
        self.take_up(CallTree::new(self.tree.limit), &Counts::default());
    }

    /// The same, but hands over the tree.
    pub fn set_aside(&mut self, totals: &Counts) -> CallTree {
        self.open(None, totals);
        let empty = CallTree::new(self.tree.limit);
        let tree = std::mem::replace(&mut self.tree, empty);
        self.forget();
        tree
    }

    /// Goes on in another tree, whose counts sum to `totals`.
    pub fn take_up(&mut self, tree: CallTree, totals: &Counts) {
        (self.tree, self.open, self.totals_at_open) = (tree, None, *totals);
        self.parked.values_mut().for_each(|parked| parked.has_paths = false);
        self.find_paths(0);
        self.unsettle();
    }

    fn top_is(&self, function: Option<FunctionId>) -> bool {
        self.frames.last().is_some_and(|top| self.matches(top, function))
    }

    /// Code in no known function belongs to whichever frame with no name reached it.
    fn matches(&self, frame: &Frame, function: Option<FunctionId>) -> bool {
        match function {
            Some(id) => frame.edge.function == id,
            None => matches!(self.functions.get(frame.edge.function), Function::Unnamed { .. }),
        }
    }

    /// Drops the calls that a non-local exit has abandoned.
    fn unwind(&mut self, address: u64, function: Option<FunctionId>, stack_pointer: u64) {
        let depth = self.frames.len();
        while self.frames.last().is_some_and(|top| top.call.stack_pointer < stack_pointer) {
            self.pop_call();
        }
        // A leaf need not move the stack pointer, so a call made at this very depth may be live.
        // It is not if control has gone back into the middle of the function that made it.
        if function.is_some_and(|id| self.starts_at(id, address)) {
            return;
        }
        // On i386, `longjmp` lands with the argument of `setjmp` still pushed, and so beneath calls
        // that it has abandoned.
        let chain = &self.frames[self.chain_start()..];
        let fell_short =
            self.frames.len() < depth && !chain.iter().any(|frame| self.matches(frame, function));
        let level = self.frames.iter().enumerate().rev().take(UNWIND_SEARCH);
        let mut level =
            level.take_while(|(_, frame)| fell_short || frame.call.stack_pointer == stack_pointer);
        let abandoned = level.find(|&(index, frame)| {
            let back_in_caller = function.is_some()
                && index > 0
                && self.matches(&self.frames[index - 1], function)
                && !self.top_is(function);
            !frame.tail && (frame.call.return_address == address || back_in_caller)
        });
        if let Some((index, _)) = abandoned {
            self.frames.truncate(index);
        }
    }

    /// Enters another function without a call: back to one that jumped here, or as a tail call.
    fn jump(&mut self, arrival: Arrival) {
        let mut edge = self.edge(arrival.from, arrival);
        // Once the loader has found a function for a stub, it is as if the stub had known it.
        let functions = &self.functions;
        if self.function().is_some_and(|id| functions.binds(id)) && !functions.binds(edge.function)
        {
            let is_detour = |frame: &mut Frame| {
                let id = frame.edge.function;
                frame.tail
                    && (functions.binds(id)
                        || matches!(functions.get(id), Function::Unnamed { .. }))
            };
            while let Some(frame) = self.frames.pop_if(is_detour) {
                edge.site = frame.edge.site;
            }
        }
        let counted = self.starts_at(edge.function, arrival.address).then_some(arrival.marked);
        let chain = self.chain_start();
        match self.frames[chain..].iter().position(|frame| frame.edge.function == edge.function) {
            Some(earlier) => {
                self.frames.truncate(chain + earlier + 1);
                let Frame { path, marks, .. } = self.frames[chain + earlier];
                self.count_call(path, counted.map(|marked| marked || marks));
            }
            None => {
                self.push(edge, true, self.frames.last().map_or(NO_CALL, |top| top.call), counted)
            }
        }
    }

    /// The frame of the newest call. Those above it were entered by jumps.
    fn chain_start(&self) -> usize {
        self.frames.iter().rposition(|frame| !frame.tail).unwrap_or(0)
    }

    fn starts_at(&self, function: FunctionId, address: u64) -> bool {
        self.functions.get(function).start() == Some(address | self.tag)
    }

    #[inline]
    fn push(&mut self, edge: Edge, tail: bool, call: Call, counted: Option<bool>) {
        let path = self.tree.child(self.parent(self.frames.len()), edge);
        let marks = self.marks() || self.functions.is_marked(edge.function);
        self.count_call(path, counted.map(|marked| marked || marks));
        self.frames.push(Frame { path, edge, tail, marks, call });
    }

    #[inline]
    fn count_call(&mut self, path: PathId, marked: Option<bool>) {
        if let Some(marked) = marked {
            self.tree.paths[path as usize].calls[usize::from(marked)] += 1;
        }
    }

    /// Opens a row of the emulated system beneath the one `above`, or else the running function.
    pub fn enter_system(
        &mut self,
        above: Option<PathId>,
        label: String,
        site: u64,
        marked: bool,
        totals: &Counts,
    ) {
        let function = self.functions.id(Function::System { label });
        let site = if self.frames.is_empty() { 0 } else { site | self.tag };
        let edge = Edge { site, function, supervisor: true };
        let path =
            self.tree.child(above.map_or(self.parent(self.frames.len()), Parent::Path), edge);
        self.count_call(path, Some(marked));
        self.open(Some((path, marked)), totals);
        self.unsettle();
    }

    /// Takes back the call that [`Self::enter_system`] has just counted.
    pub fn uncount_system(&mut self) {
        if let Some((path, marked)) = self.open {
            self.tree.paths[path as usize].calls[usize::from(marked)] -= 1;
        }
    }

    /// The row of the emulated system that is open, if one is.
    pub fn system_row(&self) -> Option<PathId> {
        let function = |path: PathId| self.functions.get(self.tree.paths[path as usize].function);
        self.open
            .map(|(path, _)| path)
            .filter(|&it| matches!(function(it), Function::System { .. }))
    }

    /// Charges the open path with all that has happened since it was opened, and opens another.
    #[inline]
    fn open(&mut self, next: Option<(PathId, bool)>, totals: &Counts) {
        if let Some((path, marked)) = std::mem::replace(&mut self.open, next) {
            let counts = self.tree.paths[path as usize].counts[usize::from(marked)].values_mut();
            for ((count, now), then) in
                counts.zip(totals.values()).zip(self.totals_at_open.values())
            {
                *count += now - then;
            }
        }
        self.totals_at_open = *totals;
    }

    /// `address`, and then those of the calls that have not returned, innermost first.
    pub fn stack(&self, address: u64) -> Vec<u64> {
        let made = self.frames.iter().rev().filter(|frame| !frame.tail).map(|frame| frame.call);
        let calls = self.pending_call.into_iter().chain(made);
        let callers = calls.map(|call| call.address).filter(|&address| address != NO_CALL.address);
        std::iter::once(address).chain(callers).map(|address| address | self.tag).collect()
    }

    /// Hands over the paths so far, and the functions that are on them.
    pub fn take(
        &mut self,
        totals: &Counts,
        notes: &mut Vec<Note>,
    ) -> (Vec<Function>, Vec<CallPath>) {
        let mut tree = self.set_aside(totals);
        notes.extend(self.losses(&tree).map(|message| Note { message, address: None }));

        let mut used = Functions::new(&[], &[], &[]);
        for path in &mut tree.paths {
            path.function = used.id(self.functions.get(path.function).clone());
        }
        (used.finish(), tree.paths)
    }

    /// What the limits have cost.
    fn losses(&self, tree: &CallTree) -> impl Iterator<Item = String> {
        let paths = |limit: usize, loss: &str| {
            format!(
                "The run took more than {limit} different call paths. Later ones {loss}. Raise that with --max-call-paths."
            )
        };
        let callers =
            "lost their callers, so total counts are lower bounds, though self counts are exact";
        let lost_callers = tree.lost_callers.then(|| paths(tree.limit, callers));
        let sites = "do not say from which line each call was made";
        let lost_sites = tree.lost_sites.then(|| paths(tree.call_site_limit(), sites));
        let too_deep = self.went_too_deep.then(|| {
            format!(
                "Calls went more than {} deep. Deeper ones were treated as jumps, so call paths and \
                 total counts may be wrong, though self counts are exact. Raise that with --max-call-depth.",
                self.depth_limit
            )
        });
        lost_callers.or(lost_sites).into_iter().chain(too_deep)
    }
}
