//! Reports of what changed between two profiles. The text and the Markdown show the same tables.

mod json;
mod markdown;
mod text;

use enum_map::Enum;
use porbeagle_sim::Event;

use crate::compare::{Change, Comparison};
use crate::profile::{Profile, Scope};
use crate::wording::{self, counted, exact, signed, signed_percent};
pub use json::{json, value};
pub use markdown::markdown;
pub use text::text;

const FIGURES: [&str; 4] = ["old", "new", "change", "%"];

struct Table {
    title: String,
    /// The heads of the subjects, and of the remarks if there are any.
    heads: (&'static str, Option<&'static str>),
    /// Whether the subjects are the user's own text.
    has_names: bool,
    rows: Vec<Row>,
}

struct Row {
    /// Its forms, from the longest to the shortest.
    subjects: Vec<String>,
    change: Change,
    remark: String,
}

impl Row {
    fn new(subject: impl Into<String>, change: Change) -> Self {
        Self { subjects: vec![subject.into()], change, remark: String::new() }
    }

    fn figures(&self) -> [String; FIGURES.len()] {
        let change = self.change;
        [
            exact(change.old),
            exact(change.new),
            signed(change.growth()),
            signed_percent(change.percent()),
        ]
    }
}

/// `bzip2 on 7447a at cycle fidelity`.
pub fn describe(profile: &Profile) -> String {
    let (machine, fidelity) = (&profile.machine, wording::key(profile.fidelity));
    let settings = machine.settings.iter().map(|(key, value)| format!(", {key}={value}"));
    let runs =
        wording::runs(profile.runs, profile.is_mean).map_or(String::new(), |it| format!(", {it}"));
    format!(
        "{} on {}{} at {fidelity} fidelity{runs}",
        profile.program,
        machine.name,
        String::from_iter(settings)
    )
}

fn tables(comparison: &Comparison, top: usize) -> Vec<Table> {
    let table = |title: &str, subject, rows| Table {
        title: title.into(),
        heads: (subject, None),
        has_names: false,
        rows,
    };
    let has_marks = comparison.profiles.iter().any(|profile| profile.has_marks());
    let mut events = Vec::from_iter((0..Event::LENGTH).map(Event::from_usize));
    events.sort_by_key(|&event| event != Event::Cycles);
    let whole = events.iter().map(|&event| ("", event, Scope::Whole));
    let marked =
        events[..2].iter().filter(|_| has_marks).map(|&event| ("marked_", event, Scope::Marked));
    let totals = whole.chain(marked).filter_map(|(prefix, event, scope)| {
        Some(Row::new(format!("{prefix}{}", wording::key(event)), comparison.total(event, scope)?))
    });
    let causes = comparison.causes().into_iter().flatten();
    let causes = causes.map(|(cause, change)| Row::new(wording::cause(cause), change));
    let traced = comparison.system().into_iter().flatten().map(|((kind, name, what), change)| {
        Row::new(format!("{kind} {name}: {}", what.replace('_', " ")), change)
    });
    let mut tables = vec![
        table("Totals", "count", totals.collect()),
        table("Cycles by cause", "cause", causes.collect()),
        functions(comparison, top),
        Table { has_names: true, ..table("System trace", "figure", traced.collect()) },
    ];
    tables.retain(|table| !table.rows.is_empty());
    tables
}

fn functions(comparison: &Comparison, top: usize) -> Table {
    let event = comparison.event;
    let changed = comparison.functions.partition_point(|it| it.own(event).growth() != 0);
    let (shown, rest) = comparison.functions[..changed].split_at(top.min(changed));
    let mut rows = Vec::from_iter(shown.iter().map(|function| {
        let remark = match function.costs.map(|cost| cost.ran) {
            [false, _] => "new".into(),
            [_, false] => "gone".into(),
            _ => function.main_cause().filter(|_| event == Event::Cycles).map_or(
                String::new(),
                |(cause, change)| {
                    format!("{} {}", signed(change.growth()), wording::key(cause).replace('_', " "))
                },
            ),
        };
        let subjects = vec![function.name.full.clone(), function.name.short.clone()];
        Row { subjects, change: function.own(event), remark }
    }));
    if !rest.is_empty() {
        let sum = |side: fn(Change) -> u64| rest.iter().map(|it| side(it.own(event))).sum();
        let change = Change { old: sum(|it| it.old), new: sum(|it| it.new) };
        rows.push(Row::new(format!("({})", counted(rest.len() as u64, "other")), change));
    }
    let title = format!("Functions by change in their own {}", wording::key(event));
    Table { title, heads: ("function", Some("mostly")), has_names: true, rows }
}
