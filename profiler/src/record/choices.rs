//! The options, apart from the machine, that decide what a run's counts measure.

use std::collections::{BTreeMap, BTreeSet};

use porbeagle_sim::{Clock, Options};
use serde::{Deserialize, Serialize};

const MARK: &str = "--mark";

/// Each option that was not left as usual, with its values. Merged runs have those of them all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choices(BTreeMap<String, BTreeSet<String>>);

impl Choices {
    /// `options` has functions only as addresses, so their names come apart.
    pub fn new(options: &Options, [mark, start_at, stop_at]: [&[String]; 3]) -> Self {
        let Options { cpus, memory_limit, clock, skip, warm_up, .. } = *options;
        let figures = [
            ("--cpus", (cpus > 1).then(|| cpus.to_string())),
            ("--memory-limit", memory_limit.map(|bytes| bytes.to_string())),
            ("--clock", (clock == Clock::Instructions).then(|| "instructions".into())),
            ("--skip", (skip > 0).then(|| skip.to_string())),
            ("--warm-up", (warm_up != Options::USUAL_WARM_UP).then(|| warm_up.to_string())),
        ];
        let mut choices = Self::default();
        for (option, value) in figures {
            choices.add(option, value);
        }
        for (option, names) in [(MARK, mark), ("--start-at", start_at), ("--stop-at", stop_at)] {
            choices.add(option, names.iter().map(|name| name.trim().into()));
        }
        choices
    }

    fn add(&mut self, option: &str, values: impl IntoIterator<Item = String>) {
        for value in values {
            self.0.entry(option.into()).or_default().insert(value);
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(option, values)| self.add(&option, values));
    }

    /// One option that differs and bears on every count, if there is one.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let options = self.0.keys().chain(other.0.keys());
        options.filter(|&option| option != MARK).find_map(|option| self.contrast(other, option))
    }

    /// The same for the marked counts alone.
    pub fn difference_in_marks(&self, other: &Self) -> Option<String> {
        self.contrast(other, MARK)
    }

    fn contrast(&self, other: &Self, option: &str) -> Option<String> {
        let [ours, theirs] = [self, other].map(|choices| match choices.0.get(option) {
            Some(values) => {
                Vec::from_iter(values.iter().map(|value| format!("{option} {value}"))).join(" ")
            }
            None => format!("no {option}"),
        });
        (ours != theirs)
            .then(|| format!("one was recorded with {ours} and the other with {theirs}"))
    }
}
