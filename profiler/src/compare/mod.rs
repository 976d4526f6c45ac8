//! What changed between two profiles. Every pair here is old, then new.

mod gate;
mod system;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use porbeagle_sim::{Cause, Ending, Event, LeftOut};

use crate::profile::{Causes, Profile, Scope, Tally};
use crate::symbols::{Name, SourceLine};
pub use gate::{Gate, Verdict};

/// A count before and after.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub old: u64,
    pub new: u64,
}

impl Change {
    /// From the count on each side.
    pub fn of<T>([old, new]: &[T; 2], count: impl Fn(&T) -> u64) -> Self {
        Self { old: count(old), new: count(new) }
    }

    pub fn growth(self) -> i64 {
        self.new as i64 - self.old as i64
    }

    /// Absent if it grew from nothing.
    pub fn percent(self) -> Option<f64> {
        (self.old > 0 || self.new == 0)
            .then(|| 100.0 * self.growth() as f64 / self.old.max(1) as f64)
    }
}

/// What all the functions of one name cost in one profile.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// Whether there are any.
    pub ran: bool,
    pub calls: u64,
    pub own: Tally,
    pub total: Tally,
    pub causes: Causes,
}

/// Functions are matched by name, since a change moves their addresses.
pub struct FunctionChange<'a> {
    pub name: &'a Name,
    pub source: Option<&'a SourceLine>,
    pub costs: [Cost; 2],
}

impl FunctionChange<'_> {
    pub fn own(&self, event: Event) -> Change {
        Change::of(&self.costs, |cost| cost.own.counts(Scope::Whole)[event])
    }

    /// The cause that did most to move its cycles the way that they went.
    pub fn main_cause(&self) -> Option<(Cause, Change)> {
        let direction = self.own(Event::Cycles).growth().signum();
        let changes = cause_changes(&self.costs.map(|cost| cost.causes));
        changes.into_iter().find(|(_, change)| change.growth() * direction > 0)
    }
}

pub struct Comparison<'a> {
    pub profiles: [&'a Profile; 2],
    /// What the user calls them.
    pub labels: [String; 2],
    /// The count by which `functions` are ranked.
    pub event: Event,
    /// The greatest change comes first.
    pub functions: Vec<FunctionChange<'a>>,
    pub verdicts: Vec<Verdict>,
}

impl<'a> Comparison<'a> {
    pub fn new(profiles: [&'a Profile; 2], labels: [String; 2]) -> Self {
        let mut functions = BTreeMap::<&str, FunctionChange>::new();
        for (side, profile) in profiles.into_iter().enumerate() {
            let totals = profile.totals_by(|row| &row.name.full);
            for (row, causes) in
                profile.rows.all.iter().zip(profile.causes_by_function(Scope::Whole))
            {
                let blank =
                    || FunctionChange { name: &row.name, source: None, costs: Default::default() };
                let function = functions.entry(&row.name.full).or_insert_with(blank);
                function.source = row.source.as_ref().or(function.source);
                let cost = &mut function.costs[side];
                (cost.ran, cost.total) = (true, totals[&row.name.full]);
                cost.calls += Scope::Whole.sum(row.calls);
                cost.own += row.own;
                cost.causes.iter_mut().for_each(|(cause, cycles)| *cycles += causes[cause]);
            }
        }
        let functions = functions.into_values().collect();
        let mut comparison =
            Self { profiles, labels, event: Event::Instructions, functions, verdicts: Vec::new() };
        let _ =
            comparison.rank_by(Event::Cycles).or_else(|_| comparison.rank_by(Event::Instructions));
        comparison
    }

    pub fn rank_by(&mut self, event: Event) -> Result<(), String> {
        self.require(event)?;
        self.functions.sort_by_key(|it| (Reverse(it.own(event).growth().abs()), &it.name.full));
        self.event = event;
        Ok(())
    }

    /// Says what to do unless both runs counted `event`.
    pub fn require(&self, event: Event) -> Result<(), String> {
        self.profiles.iter().try_for_each(|profile| profile.require(event))
    }

    /// Absent unless both runs counted `event`.
    pub fn total(&self, event: Event, scope: Scope) -> Option<Change> {
        self.require(event).ok()?;
        Some(Change::of(&self.profiles, |profile| profile.totals.counts(scope)[event]))
    }

    /// The causes whose cycles changed, the greatest change first.
    pub fn causes(&self) -> Option<Vec<(Cause, Change)>> {
        self.require(Event::Cycles).ok()?;
        Some(cause_changes(&self.profiles.map(|profile| profile.causes(Scope::Whole))))
    }

    /// Why a rise or a fall would not say whether the program got slower, if it would not.
    pub fn unfairness(&self) -> Option<String> {
        let [old, new] = self.profiles;
        let [old_runs, new_runs] = self.profiles.map(|it| if it.is_mean { 1 } else { it.runs });
        let [old_end, new_end] = self.profiles.map(Profile::exit_status);
        let is_empty = |it: &&Profile| it.totals.counts(Scope::Whole)[Event::Instructions] == 0;
        let is_cut_short =
            |it: &&Profile| !matches!(it.ending, Ending::Exited(_)) && it.left_out.after == 0;
        let parts =
            |LeftOut { before, between, after, .. }| [before, between, after].map(|it| it > 0);
        if let Some(mismatch) = old.mismatch(new) {
            Some(format!("{mismatch}. Record both with the same --cpu, --set and --fidelity"))
        } else if old_end != new_end {
            Some(format!(
                "one run ended with status {old_end} and the other with {new_end}, so they did different work. Mend the one that failed"
            ))
        } else if old_runs != new_runs {
            Some(format!(
                "one adds up {old_runs} runs and the other {new_runs}. Merge as many in each, or use `merge --average`"
            ))
        } else if self.profiles.iter().any(is_empty) {
            Some("one of them recorded nothing. Check --skip and --start-at".into())
        } else if self.profiles.iter().any(is_cut_short) {
            Some(format!(
                "they were cut short, with status {new_end}, so each did its own share of the work. Let both finish, or end their recording with --stop-at"
            ))
        } else if let Some(difference) = old.choices.difference(&new.choices) {
            Some(format!("{difference}. Record both with the same"))
        } else {
            (parts(old.left_out) != parts(new.left_out)).then(|| {
                "one leaves out a part of its run that the other records. Give both the same --skip, --start-at, --stop-at and --remote".into()
            })
        }
    }

    /// The same for the marked counts alone.
    fn unlike_marks(&self) -> Option<String> {
        let [old, new] = self.profiles.map(|profile| &profile.choices);
        old.difference_in_marks(new).map(|it| format!("{it}. Record both with the same"))
    }

    /// What a reader should know before trusting the figures.
    pub fn caveats(&self) -> Vec<String> {
        let [old, new] = self.profiles.map(|profile| &profile.version);
        let versions = (old != new).then(|| {
            format!(
                "Porbeagle {old} recorded one and {new} the other, and their timing may differ."
            )
        });
        let unfairness =
            self.unfairness().map(|why| format!("These are not like for like: {why}."));
        let marks = self.unlike_marks().map(|why| format!("The marked parts differ: {why}."));
        unfairness.into_iter().chain(marks).chain(versions).collect()
    }
}

pub fn cause_changes(causes: &[Causes; 2]) -> Vec<(Cause, Change)> {
    let changes = causes[0].iter().map(|(cause, _)| (cause, Change::of(causes, |it| it[cause])));
    let mut changes = Vec::from_iter(changes.filter(|(_, change)| change.growth() != 0));
    changes.sort_by_key(|(_, change)| Reverse(change.growth().abs()));
    changes
}
