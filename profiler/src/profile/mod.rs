//! Answers the questions that reports and advice ask of a record.

mod bus;
mod code;
mod events;
mod functions;
mod heap;
mod loops;
mod misses;
mod mode;
mod place;
mod prefetches;
mod study;
mod tally;
mod unsimulated;

use std::ops::Deref;
use std::sync::OnceLock;

use porbeagle_isa::flow::Flow;
use porbeagle_isa::x86::Syntax;
use porbeagle_sim::{Cause, Ending, Event, Note};

use crate::isa::{self, Isa};
use crate::record::{Excerpt, Record, Trial};
use crate::symbols::SourceLine;
pub use bus::traffic;
pub use events::event_named;
use functions::Functions;
pub use functions::{FunctionKind, FunctionRow};
pub use heap::{Allocations, heap_total, mean_life};
pub use loops::LoopSpan;
pub use misses::Misses;
pub use mode::Mode;
pub use place::Place;
pub use prefetches::{OUTCOMES, Prefetch};
pub use study::{Usage, Walk};
pub use tally::{Causes, Scope, Tally};

/// A record, with what is worked out from it.
pub struct Profile {
    record: Record,
    pub isa: Box<dyn Isa>,
    pub totals: Tally,
    /// By the same index as in the record.
    pub rows: Functions,
    /// If its counts stand for other things: what JSON and text call each one that does.
    pub measures: Option<Vec<(Event, (&'static str, &'static str))>>,
    syntax: Syntax,
    /// For each site, the next address and the flow. Finding loops asks for these many times over.
    flows: Vec<OnceLock<Option<(u64, Flow)>>>,
}

impl Deref for Profile {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl Profile {
    pub fn new(record: Record, syntax: Syntax) -> Self {
        let record = record.averaged();
        let rows = Functions::new(&record);
        let totals = rows.all.iter().map(|row| row.own).sum();
        let flows = vec![OnceLock::new(); record.sites.len()];
        Self { flows, isa: isa::of(&record, syntax), totals, rows, record, measures: None, syntax }
    }

    /// The profile of a record that was made from this one's, and so is already a mean if it is one.
    pub fn with_record(&self, record: Record) -> Self {
        let mut profile = Self::new(Record { is_mean: false, ..record }, self.syntax);
        profile.record.is_mean = self.is_mean;
        profile
    }

    /// What JSON and text call `event`, if it stands for something else.
    pub fn measure(&self, event: Event) -> Option<(&'static str, &'static str)> {
        self.measures.iter().flatten().find(|it| it.0 == event).map(|it| it.1)
    }

    /// Adds what was found after the run.
    pub fn amend(&mut self, trials: Vec<Trial>, notes: Vec<String>) {
        self.record.trials = trials;
        self.record.notes.extend(notes.into_iter().map(|message| Note { message, address: None }));
    }

    pub fn keep_excerpts(&mut self, excerpts: Vec<Excerpt>) {
        self.record.excerpts = Some(excerpts);
    }

    /// Whether this run counted `event`. If not, its zeros mean nothing.
    pub fn models(&self, event: Event) -> bool {
        self.events.contains(&event)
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
        let mut rows: Vec<_> = self.rows.all.iter().collect();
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
        let system = self.rows.all.iter().filter(|row| row.kind == FunctionKind::System);
        causes[Cause::System] +=
            system.map(|row| row.own.counts(scope)[Event::Cycles]).sum::<u64>();
        causes
    }

    /// The same for the own cycles of each of the `rows`.
    pub fn causes_by_function(&self, scope: Scope) -> Vec<Causes> {
        let mut all = vec![Causes::default(); self.rows.all.len()];
        for site in self.sites.iter().filter(|site| scope.covers(site.marked)) {
            if let Some(index) = self.rows.index_of(site.address) {
                site.causes().for_each(|(cause, cycles)| all[index][cause] += cycles);
            }
        }
        let rows = all.iter_mut().zip(&self.rows.all);
        for (causes, row) in rows.filter(|(_, row)| row.kind == FunctionKind::System) {
            causes[Cause::System] = row.own.counts(scope)[Event::Cycles];
        }
        all
    }

    /// Whether any instruction ran while the mark was set.
    pub fn has_marks(&self) -> bool {
        self.totals.counts(Scope::Marked)[Event::Instructions] > 0
    }

    pub fn function_at(&self, address: u64) -> Option<&FunctionRow> {
        self.rows.holding(address)
    }

    pub fn place(&self, address: u64) -> Place<'_> {
        let function = self.function_at(address).map(|row| &row.name);
        Place { address, function, source: self.sources.line(address) }
    }

    /// The line of its function into which the instruction at `address` was inlined, if it was.
    pub fn inlined_at(&self, address: u64) -> Option<&SourceLine> {
        self.sources.inlined_at(address)
    }

    /// The status with which the command exits.
    pub fn exit_status(&self) -> u8 {
        exit_status(&self.ending)
    }
}

pub fn exit_status(ending: &Ending) -> u8 {
    match *ending {
        Ending::Exited(status) => status,
        Ending::Killed { signal, .. } => 128 + signal,
        Ending::Failed { .. } => 1,
        Ending::InstructionLimit => 124,
        Ending::Interrupted => INTERRUPTED,
        _ => CANNOT_GO_ON,
    }
}

/// The exit status when the fault is Porbeagle's own or its input's, not the guest's.
pub const CANNOT_GO_ON: u8 = 125;

/// The exit status after Ctrl-C, as a shell gives for SIGINT.
pub const INTERRUPTED: u8 = 130;
