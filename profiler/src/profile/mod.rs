//! Everything that reports and advice know of a run. It needs neither the program nor the machine.

mod bus;
mod code;
mod functions;
mod loops;
mod misses;
mod place;
mod prefetches;
mod stack;
mod tally;

use std::collections::BTreeMap;

use porbeagle_isa::x86::Syntax;
use porbeagle_sim::{
    Cause, Code, Counts, Ending, Event, Fidelity, Loop, Machine, MissPattern, Note, Origin,
    Prefetches, Program, Recording, Site,
};

use crate::isa::{self, Isa};
use crate::symbols::{LineFinder, SourceLine};
pub use bus::traffic;
use functions::Functions;
pub use functions::{FunctionKind, FunctionRow};
pub use loops::LoopSpan;
pub use misses::Misses;
pub use place::Place;
pub use prefetches::OUTCOMES;
use stack::Stack;
pub use tally::{Causes, Scope, Tally};

/// What a report leads with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Rank by cycles
    #[default]
    Time,
    /// Report only on what ran while the mark was set, by --mark or by the program
    Marked,
    /// Rank by L2 misses, and list the instructions that miss most
    L2Miss,
    /// Show bus reads and writes, over time and by function
    Bandwidth,
}

impl Mode {
    /// As `--mode` spells it.
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map_or(String::new(), |it| it.get_name().into())
    }

    pub fn needs_caches(self) -> bool {
        matches!(self, Self::L2Miss | Self::Bandwidth)
    }

    pub fn scope(self) -> Scope {
        if self == Self::Marked { Scope::Marked } else { Scope::Whole }
    }
}

/// What reports and advice need to know of the simulated machine.
pub struct MachineFacts {
    pub name: String,
    pub description: String,
    /// The parameters that the user gave.
    pub settings: BTreeMap<String, String>,
    pub megahertz: u64,
    pub line_bytes: u64,
    pub l2_bytes: u64,
    pub memory_latency: u64,
    pub loop_alignment: u64,
    /// In MB/s.
    pub bus_peak: f64,
    pub bus_sustained: f64,
    pub bus_is_duplex: bool,
    /// The longest stride that the hardware prefetches well ahead.
    pub streamed_stride: u64,
}

impl MachineFacts {
    fn new(machine: &Machine) -> Self {
        let given = machine.parameters().filter(|parameter| *parameter.origin() == Origin::Given);
        Self {
            name: machine.name().into(),
            description: machine.description().into(),
            settings: given.map(|parameter| (parameter.key().into(), parameter.value())).collect(),
            megahertz: machine.megahertz(),
            line_bytes: machine.line_bytes(),
            l2_bytes: machine.l2_bytes(),
            memory_latency: machine.memory_latency(),
            loop_alignment: machine.loop_alignment(),
            bus_peak: machine.bus_peak(),
            bus_is_duplex: machine.bus_is_duplex(),
            bus_sustained: machine.bus_sustained(),
            streamed_stride: machine.streamed_stride(),
        }
    }
}

pub struct Profile {
    /// The program's file name, without its folder.
    pub program: String,
    pub machine: MachineFacts,
    pub isa: Box<dyn Isa>,
    pub fidelity: Fidelity,
    pub ending: Ending,
    pub stack: Stack,
    pub totals: Tally,
    pub notes: Vec<Note>,
    functions: Functions,
    sites: Vec<Site>,
    loops: Vec<Loop>,
    miss_patterns: Vec<MissPattern>,
    prefetches: Vec<Prefetches>,
    /// The totals at points of the run, of which the last is its end.
    progress: Vec<Counts>,
    lines: BTreeMap<u64, SourceLine>,
    /// For inlined code at which advice can point, the line of the function that holds it.
    inlined: BTreeMap<u64, SourceLine>,
    code: Code,
}

impl Profile {
    pub fn new(recording: Recording, program: &Program, machine: &Machine, syntax: Syntax) -> Self {
        let mut notes = recording.notes;
        let (stack, functions, lines, inlined) = LineFinder::with(program, |finder| {
            let stack = Stack::new(&recording.stack, finder);
            let functions = Functions::new(&recording.functions, &recording.paths, finder);
            let lines = (recording.sites.iter().map(|site| site.address))
                .chain(stack.frames.iter().map(|frame| frame.address))
                .chain(notes.iter().filter_map(|note| note.address))
                .filter_map(|address| Some((address, finder.instruction(address)?)))
                .collect();
            let inlined = (recording.miss_patterns.iter().map(|pattern| pattern.address))
                .chain(recording.loops.iter().map(|part| part.start))
                .filter_map(|address| Some((address, finder.inlined_at(address)?)))
                .collect();
            if finder.met_damage() {
                let message = "The program's debugging information is damaged, so source lines \
                               are missing. Rebuild it with -g.";
                notes.push(Note { message: message.into(), address: None });
            }
            (stack, functions, lines, inlined)
        });
        Self {
            program: program.name().into(),
            machine: MachineFacts::new(machine),
            isa: isa::of(program, machine, syntax),
            fidelity: recording.fidelity,
            ending: recording.ending,
            stack,
            totals: functions.rows.iter().map(|row| row.own).sum(),
            loops: recording.loops,
            miss_patterns: recording.miss_patterns,
            prefetches: recording.prefetches,
            progress: recording.progress,
            notes,
            functions,
            sites: recording.sites,
            lines,
            inlined,
            code: recording.code,
        }
    }

    /// Whether this run counted `event`. If not, its zeros mean nothing.
    pub fn models(&self, event: Event) -> bool {
        event.is_modelled(self.fidelity)
    }

    /// The best measure of time that this run has.
    pub fn time_event(&self) -> Event {
        if self.models(Event::Cycles) { Event::Cycles } else { Event::Instructions }
    }

    /// The event by which `mode` ranks functions.
    pub fn ranking_event(&self, mode: Mode) -> Event {
        if mode == Mode::L2Miss { Event::L2Misses } else { self.time_event() }
    }

    /// Every function, the costliest first. Ties keep the order in which they were first entered.
    pub fn ranked_functions(&self, mode: Mode) -> Vec<&FunctionRow> {
        let events = [self.ranking_event(mode), self.time_event()];
        let mut rows: Vec<_> = self.functions.rows.iter().collect();
        rows.sort_by_key(|row| {
            let cost = |scope| {
                let counts = row.own.counts(scope);
                ((mode == Mode::Bandwidth).then(|| traffic(&counts)), events.map(|it| counts[it]))
            };
            std::cmp::Reverse((cost(mode.scope()), cost(Scope::Whole)))
        });
        rows
    }

    /// The cycles of the run by cause. They sum to its total.
    pub fn causes(&self, scope: Scope) -> Causes {
        let mut causes = self.causes_in(0..=u64::MAX, scope);
        let system = self.functions.rows.iter().filter(|row| row.kind == FunctionKind::System);
        causes[Cause::System] +=
            system.map(|row| row.own.counts(scope)[Event::Cycles]).sum::<u64>();
        causes
    }

    /// Whether any instruction ran while the mark was set.
    pub fn has_marks(&self) -> bool {
        self.totals.counts(Scope::Marked)[Event::Instructions] > 0
    }

    pub fn function_at(&self, address: u64) -> Option<&FunctionRow> {
        self.functions.holding(address)
    }

    pub fn place(&self, address: u64) -> Place<'_> {
        let function = self.function_at(address).map(|row| &row.name);
        Place { address, function, source: self.lines.get(&address) }
    }

    /// Where the loop or the missing instruction at `address` was inlined, if it was.
    pub fn inlined_at(&self, address: u64) -> Option<&SourceLine> {
        self.inlined.get(&address)
    }

    /// The status with which the command exits.
    pub fn exit_status(&self) -> u8 {
        match self.ending {
            Ending::Exited(status) => status,
            Ending::Killed { signal, .. } => 128 + signal,
            Ending::InstructionLimit => 124,
            Ending::Interrupted => INTERRUPTED,
            _ => CANNOT_GO_ON,
        }
    }
}

/// The exit status when the fault is Porbeagle's own or its input's, not the guest's.
pub const CANNOT_GO_ON: u8 = 125;

/// The exit status after Ctrl-C, as a shell gives for SIGINT.
pub const INTERRUPTED: u8 = 130;
