//! The options that record a system trace, and those that read one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use porbeagle_sim::trace::{Class, Limits, Trace};
use porbeagle_sim::{Clock, Fidelity, Machine, Options};

use super::Failure;
use super::terminal::{answer, tell};
use super::values::{choice, count};
use crate::profile::Mode;
use crate::record::Record;
use crate::report::text::{WARNING, printable};
use crate::system::{Codes, Filter, Weight};
use crate::wording::exact;

/// A profile holds at most 1 GiB, and a record at most about 100 bytes.
const MOST_RECORDS: u64 = 10_000_000;

/// Print CHUD.h, with which a program records sign posts and marks its threads
#[derive(Args)]
pub struct Chud {}

impl Chud {
    pub fn execute(self) -> Result<u8, Failure> {
        answer(crate::demos::CHUD_HEADER)
    }
}

#[derive(Args)]
#[command(next_help_heading = "System trace")]
pub struct Tracing {
    /// Begin the trace after this much simulated time, such as 20ms, or this many cycles
    #[arg(long, value_name = "TIME", value_parser = time)]
    trace_delay: Option<Time>,

    /// Stop the trace after this much simulated time. The program runs on
    #[arg(long, value_name = "TIME", value_parser = time)]
    trace_time: Option<Time>,

    /// Keep the first N records. The totals count the rest too [default: 1000000]
    #[arg(long, value_name = "N", value_parser = count)]
    trace_records: Option<u64>,

    /// Keep the newest N records instead
    #[arg(long, value_name = "N", value_parser = count, conflicts_with = "trace_records")]
    trace_window: Option<u64>,

    /// Also count the time for which threads were blocked, by where they waited
    #[arg(long)]
    blocked: bool,

    #[command(flatten)]
    pub sign_posts: SignPosts,
}

#[derive(Clone, Copy)]
enum Time {
    Cycles(u64),
    Microseconds(f64),
}

fn time(text: &str) -> Result<Time, &'static str> {
    let units = [("ns", 1e-3), ("us", 1.0), ("µs", 1.0), ("ms", 1e3), ("s", 1e6)];
    let in_unit = units.iter().find_map(|(name, unit)| {
        let figure: f64 = text.trim().strip_suffix(name)?.trim_end().parse().ok()?;
        (figure >= 0.0 && figure.is_finite()).then_some(Time::Microseconds(figure * unit))
    });
    // Shark's `m` was milliseconds, and ours would be a million.
    let cycles = || count(text).ok().filter(|_| !text.trim_end().ends_with('m')).map(Time::Cycles);
    in_unit
        .or_else(cycles)
        .ok_or("write a time in ns, us, ms or s, such as 2.5ms, or a number of cycles")
}

impl Tracing {
    pub fn apply(
        &self,
        mode: Option<Mode>,
        machine: &Machine,
        options: &mut Options,
    ) -> Result<(), Failure> {
        let records = self.trace_records.or(self.trace_window);
        let has_options = records.is_some()
            || self.trace_delay.or(self.trace_time).is_some()
            || !self.sign_posts.sign_posts.is_empty();
        let is_traced = mode == Some(Mode::SystemTrace);
        if has_options && !is_traced {
            return Err(Failure::usage(
                "--sign-posts and the --trace options are for a system trace: add --mode system-trace",
            ));
        } else if records > Some(MOST_RECORDS) {
            return Err(Failure::usage(format!(
                "a trace can keep at most {} records: choose a part of the run with --trace-delay",
                exact(MOST_RECORDS)
            )));
        } else if self.blocked
            && (options.fidelity, options.clock) != (Fidelity::Cycle, Clock::Cycles)
        {
            return Err(Failure::usage(NO_CYCLES));
        }
        let cycles = |time| match time {
            Time::Cycles(cycles) => cycles,
            Time::Microseconds(it) => (it * machine.megahertz() as f64).round() as u64,
        };
        options.trace = (is_traced || self.blocked).then(|| Limits {
            delay: self.trace_delay.map_or(0, cycles),
            duration: self.trace_time.map(cycles),
            records: if is_traced { records.unwrap_or(Limits::default().records) } else { 0 },
            keeps_newest: self.trace_window.is_some(),
        });
        Ok(())
    }
}

const NO_CYCLES: &str =
    "waits are counted in cycles: record with --fidelity cycle and --clock cycles";

#[derive(Args)]
pub struct SignPosts {
    /// Name sign posts from this code file, or from each in this folder. It can be given again
    #[arg(long, value_name = "FILE|DIR", help_heading = "System trace")]
    sign_posts: Vec<PathBuf>,

    /// The names that a demo brings.
    #[arg(skip)]
    pub built_in: &'static [(u16, &'static str)],
}

/// The code files that were read.
pub struct Names(Codes, &'static [(u16, &'static str)]);

impl SignPosts {
    pub fn read(&self) -> Result<Names, Failure> {
        let codes = Codes::open(&self.sign_posts)
            .map_err(|why| Failure::usage(format!("--sign-posts: {why}")))?;
        for warning in codes.warnings() {
            tell(&format!("{WARNING}porbeagle: warning:{WARNING:#} {}\n", printable(&warning)));
        }
        Ok(Names(codes, self.built_in))
    }
}

impl Names {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.0.files.iter().map(PathBuf::as_path)
    }

    /// They take the place of any that `record` has for the same codes.
    pub fn give_to(&self, record: &mut Record) -> Result<(), Failure> {
        let built_in = self.1.iter().map(|&(code, name)| (code, name.into()));
        match &mut record.trace {
            Some(trace) => Arc::make_mut(trace).names.extend(built_in.chain(self.0.names())),
            None if self.0.files.is_empty() => {}
            None => return Err(no_trace()),
        }
        Ok(())
    }
}

pub fn no_trace() -> Failure {
    Failure::usage("this profile has no system trace: record one with --mode system-trace")
}

pub fn trace_of(record: &Record) -> Result<&Trace, Failure> {
    record.trace.as_deref().ok_or_else(no_trace)
}

const TABLES: &[(&str, Option<Class>, &str)] = &[
    ("intervals", Some(Class::Interval), "When each thread ran, and why it stopped"),
    ("syscalls", Some(Class::Syscall), "System calls, with their arguments and results"),
    ("faults", Some(Class::Fault), "Faults of virtual memory"),
    ("interrupts", Some(Class::Interrupt), "Interrupts"),
    ("sign-posts", Some(Class::SignPost), "Points and intervals that the program recorded"),
    ("all", None, "All of them"),
];

const SUBJECTS: &[(&str, Class, &str)] = &[
    ("syscalls", Class::Syscall, "System calls"),
    ("faults", Class::Fault, "Faults of virtual memory"),
    ("interrupts", Class::Interrupt, "Interrupts"),
];

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "System trace")]
pub struct Reading {
    /// List the records of a system trace, in the order in which they began
    #[arg(long, value_name = "RECORDS", value_parser = choice(TABLES), conflicts_with_all = ["of", "blocked"])]
    pub table: Option<std::option::Option<Class>>,

    /// Only the records of this CPU, in a table or a timeline; the first is 0
    #[arg(long, value_name = "N")]
    pub on_cpu: Option<u32>,

    /// Make the view one of these records [default: --view heavy --group line]
    #[arg(long, value_name = "RECORDS", value_parser = choice(SUBJECTS), conflicts_with_all = ["by", "blocked", "marked", "unmarked", "user", "supervisor"])]
    pub of: Option<Class>,

    /// What those records are weighed by
    #[arg(long, value_enum, requires = "of")]
    pub weight: Option<Weight>,

    /// Count in the view the time for which threads were blocked, where they waited
    #[arg(long)]
    pub blocked: bool,
}

impl Reading {
    pub fn filter(&self, thread: Option<u32>, process: Option<u32>) -> Filter {
        Filter { class: self.table.flatten(), process, thread, cpu: self.on_cpu }
    }

    /// What a view of `trace` is weighed by.
    pub fn weight(&self, trace: &Trace) -> Result<Weight, Failure> {
        let usual = if trace.counts_cycles { Weight::TotalTime } else { Weight::Count };
        let weight = self.weight.unwrap_or(usual);
        if (self.blocked || weight.is_time()) && !trace.counts_cycles {
            return Err(Failure::usage(NO_CYCLES.replace("waits", "times")));
        }
        Ok(weight)
    }
}
