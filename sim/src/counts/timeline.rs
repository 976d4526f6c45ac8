//! Keeps the way of single instructions through the pipeline, with the cycles charged to each.

use porbeagle_isa::flow::{BranchKind, Flow};

use super::Tally;
use crate::{Cause, Fidelity, Focus, Options, Stages, Timed};

/// A full timeline has so many stretches. Sampling keeps the first few, whatever the stride.
const STRETCHES: u64 = 64;
const FIRST_STRETCHES: u64 = STRETCHES / 4;

/// The instructions in a burst, and the most bursts that are kept.
const BURST: usize = 1024;
const BURSTS: usize = 128;

/// When there are too many, every second one is dropped and the interval doubles.
struct Bursts {
    interval: u64,
    due: u64,
}

pub struct Timeline {
    pub rows: Vec<Timed>,
    /// What a recording adds to the addresses of the running program.
    pub tag: u64,
    bursts: Option<Bursts>,
    length: usize,
    focus: Option<Focus>,
    samples: bool,
    /// One stretch in so many is kept.
    stride: u64,
    /// The instructions in focus so far, kept or not.
    seen: u64,
    /// The calls of the focus that have begun.
    calls: u64,
    /// How many frames deep the current one is, or 0 between them.
    depth: u64,
    /// Whether the last row is the trap that the system is handling.
    is_in_trap: bool,
    /// The system's cycles since the last row, other than for a trap: those of a page fault, mostly.
    owed: u32,
}

impl Timeline {
    pub fn new(options: &Options) -> Self {
        let (length, focus) = (options.timeline, options.timeline_focus.clone());
        let samples = options.timeline_samples && length as u64 >= STRETCHES;
        let has_bursts =
            options.timeline_bursts && length == 0 && options.fidelity == Fidelity::Cycle;
        Self {
            rows: Vec::new(),
            tag: 0,
            bursts: has_bursts.then_some(Bursts { interval: BURST as u64, due: 0 }),
            length,
            focus,
            samples,
            stride: 1,
            seen: 0,
            calls: 0,
            depth: 0,
            is_in_trap: false,
            owed: 0,
        }
    }

    pub fn widen_focus(&mut self, code: Vec<std::ops::Range<u64>>) {
        if let Some(focus) = &mut self.focus {
            focus.code.extend(code);
        }
    }

    pub fn has_room(&self) -> bool {
        self.rows.len() < self.length
    }

    /// Makes room for a burst if one is due after so many `cycles`, and returns whether it did.
    pub fn begin_burst(&mut self, cycles: u64) -> bool {
        let is_idle = !self.has_room();
        let Some(bursts) = self.bursts.as_mut().filter(|it| is_idle && cycles >= it.due) else {
            return false;
        };
        if self.rows.len() >= BURSTS * BURST {
            let mut row = 0..;
            self.rows.retain(|_| row.next().is_some_and(|row| row / BURST % 2 == 1));
            bursts.interval *= 2;
        }
        bursts.due = (cycles / bursts.interval + 1) * bursts.interval;
        // The step in their numbers tells that instructions were left out.
        (self.length, self.seen) = (self.rows.len() + BURST, self.seen + 1);
        (self.is_in_trap, self.owed) = (false, 0);
        true
    }

    /// Counts so many instructions, if they are in focus. Returns whether they are to be kept.
    fn admit(&mut self, instructions: usize) -> bool {
        let is_wanted = |focus: &Focus| self.depth > 0 && focus.calls.contains(&self.calls);
        if !self.has_room() || !self.focus.as_ref().is_none_or(is_wanted) {
            return false;
        }
        self.seen += instructions as u64;
        self.sampled()(self.seen - instructions as u64)
    }

    fn sampled(&self) -> impl Fn(u64) -> bool + use<> {
        let (size, stride) = (self.length as u64 / STRETCHES, self.stride);
        move |number| {
            stride == 1 || number / size < FIRST_STRETCHES || (number / size).is_multiple_of(stride)
        }
    }

    fn make_room(&mut self) {
        while self.samples && !self.has_room() {
            self.stride *= 2;
            let is_kept = self.sampled();
            self.rows.retain(|row| is_kept(row.number));
        }
        self.rows.truncate(self.length);
    }

    /// Returns whether the stages of so many `instructions` from `address` on are wanted.
    pub fn enter(&mut self, address: u64, instructions: usize) -> bool {
        if let (0, Some(focus)) = (self.depth, &self.focus)
            && focus.code.iter().any(|code| code.contains(&address))
        {
            (self.depth, self.calls) = (1, self.calls + 1);
        }
        let is_kept = self.admit(instructions);
        (self.is_in_trap, self.owed) = (false, if is_kept { self.owed } else { 0 });
        is_kept
    }

    /// Follows a block's `exit`, which was taken.
    pub fn leave(&mut self, exit: Flow) {
        match exit {
            Flow::Branch(branch) if self.depth > 0 => match branch.kind {
                BranchKind::Call => self.depth += 1,
                BranchKind::Return => self.depth -= 1,
                BranchKind::Jump => {}
            },
            _ => {}
        }
    }

    /// Adds the instructions of one execution.
    pub fn extend(&mut self, tallies: &[Tally]) {
        let numbers = self.seen.saturating_sub(tallies.len() as u64)..;
        for (tally, number) in tallies.iter().zip(numbers) {
            let (mut charged, call) = (tally.causes, self.calls);
            for &stages in &tally.stages {
                let stages = Stages { address: stages.address | self.tag, ..stages };
                let mut cycles = std::mem::take(&mut charged);
                cycles[Cause::System] = std::mem::take(&mut self.owed);
                self.rows.push(Timed { stages, cycles, call, number, trapped: false });
            }
        }
        self.make_room();
    }

    /// Adds the instruction at `address`, which entered the system in `cycle`.
    pub fn add_trap(&mut self, address: u64, cycle: u64, tally: &Tally) {
        self.is_in_trap = self.admit(1);
        if self.is_in_trap {
            let (fetched, started, finished, completed) = (cycle, cycle, cycle, Some(cycle));
            let (address, dispatched, issued) = (address | self.tag, completed, completed);
            let stages =
                Stages { address, fetched, dispatched, issued, started, finished, completed };
            let (cycles, call, number) = (tally.causes, self.calls, self.seen - 1);
            self.rows.push(Timed { stages, cycles, call, number, trapped: true });
        }
    }

    /// Charges the system's work to the trap that it is for, or else to the next instruction.
    pub fn add_system(&mut self, cycles: u64) {
        let so_far = match self.rows.last_mut().filter(|_| self.is_in_trap) {
            Some(trap) => &mut trap.cycles[Cause::System],
            None => &mut self.owed,
        };
        *so_far = so_far.saturating_add(cycles.try_into().unwrap_or(u32::MAX));
        self.make_room();
    }
}
