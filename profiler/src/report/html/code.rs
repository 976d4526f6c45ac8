//! The listings of the code browser.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::RangeInclusive;

use porbeagle_sim::Trait;
use serde::Serialize;
use serde_json::{Value, json};

use super::{causes, counts, hex};
use crate::advice::Advisory;
use crate::listing::{self, Lister, Listing, Section};
use crate::profile::Profile;
use crate::wording;

/// Past either of these, the cooler functions are left to `annotate`.
const MOST_FUNCTIONS: usize = 2000;
const MOST_INSTRUCTIONS: usize = 200_000;

/// Values that are written once, and referred to by number.
struct Table<T>(Vec<T>, HashMap<T, usize>);

impl<T: Clone + Eq + Hash> Table<T> {
    fn new() -> Self {
        Self(Vec::new(), HashMap::new())
    }

    fn number(&mut self, value: T) -> usize {
        *self.1.entry(value).or_insert_with_key(|value| {
            self.0.push(value.clone());
            self.0.len() - 1
        })
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
struct Timing {
    units: Vec<&'static str>,
    latency: Option<[u32; 2]>,
    repeat: Option<[u32; 2]>,
    begins_group: Option<bool>,
    quirks: Vec<&'static str>,
    is_estimated: bool,
}

#[derive(Serialize)]
struct Instruction {
    address: String,
    text: String,
    counts: Vec<u64>,
    causes: Vec<(usize, u64)>,
    timing: Option<usize>,
    meaning: Option<usize>,
    /// The file and the line of each of its origins.
    lines: Vec<(usize, u32)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<Value>,
}

#[derive(Serialize)]
struct Function {
    instructions: Vec<Instruction>,
    loops: Value,
    sections: Value,
}

struct Writer<'a> {
    profile: &'a Profile,
    /// The number of each function, by where its row is.
    numbers: HashMap<*const crate::profile::FunctionRow, usize>,
    files: Table<&'a str>,
    timings: Table<Timing>,
    meanings: Table<[String; 3]>,
}

pub fn code<'a>(profile: &'a Profile, advice: &'a [Advisory<'a>]) -> impl Serialize + use<'a> {
    #[derive(Serialize)]
    struct Code<'a> {
        files: Vec<&'a str>,
        timings: Vec<Timing>,
        meanings: Vec<[String; 3]>,
        listings: Vec<Option<Function>>,
    }

    let numbers = profile.rows.all.iter().map(std::ptr::from_ref).zip(0..).collect();
    let (files, timings, meanings) = (Table::new(), Table::new(), Table::new());
    let mut writer = Writer { profile, numbers, files, timings, meanings };
    let mut listings = Vec::from_iter(profile.rows.all.iter().map(|_| None));
    let advised = advice.iter().filter_map(|it| profile.function_at(it.place?.address));
    let wanted = advised.chain(profile.ranked_functions(profile.mode));
    let (lister, mut instructions) = (Lister::new(profile, profile.mode.scope(), &[]), 0);
    for row in wanted.filter(|row| row.address.is_some()).take(MOST_FUNCTIONS) {
        let slot = &mut listings[writer.numbers[&std::ptr::from_ref(row)]];
        if slot.is_none() && instructions < MOST_INSTRUCTIONS {
            let listing = lister.list(row);
            instructions += listing.instructions.len();
            *slot = Some(writer.function(&listing));
        }
    }
    Code { files: writer.files.0, timings: writer.timings.0, meanings: writer.meanings.0, listings }
}

impl<'a> Writer<'a> {
    fn function(&mut self, listing: &Listing<'a>) -> Function {
        let profile = self.profile;
        let loops = listing.loops.iter().map(|it| {
            json!({
                "first": it.body.start,
                "last": it.body.end - 1,
                "depth": it.depth,
                "iterations": it.iterations,
                "counts": counts(profile, &it.cost.counts),
                "causes": causes(&it.cost.causes),
            })
        });
        Function {
            instructions: listing.instructions.iter().map(|it| self.instruction(it)).collect(),
            loops: loops.collect(),
            sections: listing.sections.iter().map(|it| self.section(it)).collect(),
        }
    }

    fn instruction(&mut self, it: &listing::Instruction<'a>) -> Instruction {
        let (profile, address) = (self.profile, it.addresses.start);
        let ends = |range: &RangeInclusive<u32>| [*range.start(), *range.end()];
        let timing = it.figures.as_ref().map(|figures| Timing {
            units: figures.units.clone(),
            latency: figures.latency.as_ref().map(ends),
            repeat: figures.repeat.as_ref().map(ends),
            begins_group: figures.begins_group,
            quirks: figures.traits.iter().filter_map(|&it| wording::quirk(it)).collect(),
            is_estimated: figures.traits.contains(&Trait::Estimated),
        });
        let meaning = profile.isa.explain(address, &profile.bytes(address));
        let target = it.target.as_ref().map(|target| {
            let label = target.function.as_ref().map(|(name, offset)| match offset {
                0 => name.short.clone(),
                _ => format!("{}+{offset:#x}", name.short),
            });
            let holder = profile.rows.index_of(target.address);
            let ran = holder.filter(|_| !profile.targets.contains_key(&target.address));
            json!({ "address": hex(target.address), "function": ran, "label": label })
        });
        let calls = it.calls.iter().map(|call| {
            json!({
                "function": self.numbers[&std::ptr::from_ref(call.function)],
                "calls": call.calls,
                "recursiveCalls": call.recursive_calls,
                "counts": counts(profile, &call.total),
                "isExact": call.is_exact,
            })
        });
        Instruction {
            address: hex(address),
            text: it.text.clone(),
            calls: calls.collect(),
            counts: counts(profile, &it.cost.counts),
            causes: causes(&it.cost.causes),
            timing: timing.map(|it| self.timings.number(it)),
            meaning: meaning.map(|it| self.meanings.number([it.mnemonic, it.title, it.text])),
            lines: it
                .origins
                .iter()
                .map(|it| (self.files.number(&it.source.file), it.source.line))
                .collect(),
            target,
        }
    }

    fn section(&mut self, section: &Section<'a>) -> Value {
        let profile = self.profile;
        let lines = section.lines.iter().map(|line| {
            json!({
                "number": line.number,
                "text": line.text,
                "counts": counts(profile, &line.cost.counts),
                "causes": causes(&line.cost.causes),
                "loops": line.loops,
            })
        });
        json!({
            "inlined": section.inlined.as_ref().map(|name| &name.short),
            "file": self.files.number(section.file),
            "problem": profile.sources.problem(section.file).map(|it| it.to_string()),
            "lines": Value::from_iter(lines),
        })
    }
}
