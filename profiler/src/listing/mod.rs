//! One function's code, with what each instruction, line, call and loop cost. It is plain data, for
//! any report to lay out.

mod calls;
mod code;
mod figures;
mod lines;
mod loops;

use std::ops::Range;

use porbeagle_sim::{Cause, Counts, Event, Figures, Machine};

use crate::advice::Advisory;
use crate::profile::{Causes, FunctionRow, Profile, Scope};
pub use calls::Call;
use calls::CallSites;
pub use code::Target;
pub use figures::machine;
pub use lines::{Line, Origin, Section};
pub use loops::Loop;

/// A stall is an instruction's main one only if it has a share of its cycles of one in so many.
const MAIN_STALL: u64 = 4;

/// What some instructions cost themselves.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub counts: Counts,
    pub causes: Causes,
}

impl Cost {
    fn add(&mut self, other: &Self) {
        self.counts.iter_mut().for_each(|(event, count)| *count += other.counts[event]);
        self.causes.iter_mut().for_each(|(cause, cycles)| *cycles += other.causes[cause]);
    }

    fn of(instructions: &[Instruction]) -> Self {
        let mut sum = Self::default();
        instructions.iter().for_each(|instruction| sum.add(&instruction.cost));
        sum
    }

    /// An instruction that traps is charged, though it may not be counted.
    pub fn ran(&self) -> bool {
        self.counts.values().any(|&count| count > 0)
    }

    pub fn main_stall(&self) -> Option<Cause> {
        let stalls = self.causes.into_iter().filter(|(cause, _)| *cause != Cause::Throughput);
        let (cause, cycles) = stalls.max_by_key(|&(cause, cycles)| (cycles, cause))?;
        (cycles > 0 && cycles >= self.counts[Event::Cycles].div_ceil(MAIN_STALL)).then_some(cause)
    }
}

pub struct Instruction<'a> {
    pub addresses: Range<u64>,
    /// As the disassembler has it, with a target as a number.
    pub text: String,
    /// Where it leads, if it is a direct branch or call.
    pub target: Option<Target>,
    /// Whether control can pass on to the next instruction without a branch.
    is_straight: bool,
    pub cost: Cost,
    /// Absent if the run was not timed.
    pub figures: Option<Figures>,
    /// From where it was written, out to the line of the function that holds it.
    pub origins: Vec<Origin<'a>>,
    /// The costliest first.
    pub calls: Vec<Call<'a>>,
    pub advice: Vec<&'a Advisory<'a>>,
}

impl Instruction<'_> {
    pub fn count(&self) -> u64 {
        self.cost.counts[Event::Instructions]
    }
}

pub struct Listing<'a> {
    pub function: &'a FunctionRow,
    pub cost: Cost,
    /// By address. There are gaps where the code is not known.
    pub instructions: Vec<Instruction<'a>>,
    /// By their starts, with an outer loop before those within it.
    pub loops: Vec<Loop>,
    /// The function's own lines, then those of each function that was inlined into it.
    pub sections: Vec<Section<'a>>,
}

/// What the listings of one profile share.
pub struct Lister<'a> {
    profile: &'a Profile,
    scope: Scope,
    advice: &'a [Advisory<'a>],
    call_sites: CallSites<'a>,
    machine: Option<Machine>,
}

impl<'a> Lister<'a> {
    pub fn new(profile: &'a Profile, scope: Scope, advice: &'a [Advisory<'a>]) -> Self {
        let machine = profile.models(Event::Cycles).then(|| figures::machine(profile)).flatten();
        Self { profile, scope, advice, call_sites: CallSites::new(profile, scope), machine }
    }

    pub fn list(&self, function: &'a FunctionRow) -> Listing<'a> {
        let mut instructions = code::instructions(self.profile, self.scope, function);
        for instruction in &mut instructions {
            let address = instruction.addresses.start;
            let is_here = |it: &&Advisory| it.place.is_some_and(|place| place.address == address);
            instruction.advice = self.advice.iter().filter(is_here).collect();
            instruction.calls = self.call_sites.calls_from(address);
        }
        if let Some(machine) = &self.machine {
            figures::add(self.profile, machine, &mut instructions);
        }
        let is_recursive = self.call_sites.is_recursive(function);
        let loops = loops::find(self.profile, self.scope, &instructions, is_recursive);
        let sections = lines::sections(self.profile, &instructions, &loops);
        Listing { function, cost: Cost::of(&instructions), instructions, loops, sections }
    }
}
