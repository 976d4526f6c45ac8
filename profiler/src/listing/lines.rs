//! A function's costs by line of source.

use std::collections::BTreeMap;

use super::{Cost, Instruction, Loop};
use crate::profile::Profile;
use crate::symbols::{Name, SourceLine};

/// Lines with no code are listed between two that have some, unless there are more than this.
const LONGEST_GAP: u32 = 200;

/// The most lines that are listed before a function's first code, back to a blank one.
const SIGNATURE: usize = 5;

/// A line that an instruction is part of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Origin<'a> {
    pub source: &'a SourceLine,
    /// The symbol of the function in which the line stands, if that was inlined.
    pub inlined: Option<&'a str>,
    pub text: Option<&'a str>,
}

#[derive(Default)]
pub struct Line<'a> {
    pub number: u32,
    pub text: Option<&'a str>,
    /// How often the most frequent of its instructions ran.
    pub count: u64,
    /// With all that was inlined into it.
    pub cost: Cost,
    /// Indices into the listing: the instructions written here, and the loops that close here.
    pub instructions: Vec<usize>,
    pub loops: Vec<usize>,
}

/// The lines that one function has in one file.
pub struct Section<'a> {
    /// Absent for the listed function itself.
    pub inlined: Option<Name>,
    pub file: &'a str,
    pub cost: Cost,
    pub lines: Vec<Line<'a>>,
}

pub fn origins(profile: &Profile, address: u64) -> Vec<Origin<'_>> {
    let frames = profile.sources.frames(address).map(|frame| Origin {
        source: &frame.source,
        inlined: frame.inlined.as_ref().map(|(symbol, _)| &**symbol),
        text: profile.sources.text(&frame.source.file, frame.source.line),
    });
    frames.collect()
}

pub fn sections<'a>(
    profile: &'a Profile,
    instructions: &[Instruction<'a>],
    loops: &[Loop],
) -> Vec<Section<'a>> {
    let key = |origin: &Origin<'a>| (origin.inlined, &*origin.source.file);
    let mut found = BTreeMap::<_, BTreeMap<u32, Line>>::new();
    for (index, instruction) in instructions.iter().enumerate() {
        for (level, origin) in instruction.origins.iter().enumerate() {
            // A function that was inlined into itself is charged once.
            if instruction.origins[..level].iter().any(|inner| key(inner) == key(origin)) {
                continue;
            }
            let line = found.entry(key(origin)).or_default().entry(origin.source.line).or_default();
            line.cost.add(&instruction.cost);
            if level == 0 {
                line.instructions.push(index);
            }
            line.count = line.count.max(instruction.count());
        }
    }
    // A loop is told of at its closing branch, in the innermost function that has most of its code.
    for (number, it) in loops.iter().enumerate() {
        let ran = || instructions[it.body.clone()].iter().filter(|it| it.cost.ran());
        let has_most = |origin: &&Origin<'a>| {
            let is_within =
                |it: &&Instruction<'a>| it.origins.iter().any(|it| key(it) == key(origin));
            4 * ran().filter(is_within).count() > 3 * ran().count()
        };
        let origins = &instructions[it.body.end - 1].origins;
        if let Some(origin) = origins.iter().find(has_most).or(origins.last()) {
            let lines = found.entry(key(origin)).or_default();
            lines.entry(origin.source.line).or_default().loops.push(number);
        }
    }
    let sections = found.into_iter().map(|((inlined, file), mut lines)| {
        let numbers = Vec::from_iter(lines.keys().copied());
        for pair in numbers.windows(2).filter(|pair| pair[1] - pair[0] <= LONGEST_GAP) {
            let kept =
                (pair[0] + 1..pair[1]).filter(|&it| profile.sources.text(file, it).is_some());
            lines.extend(kept.map(|number| (number, Line::default())));
        }
        if inlined.is_none() {
            let has_text =
                |&it: &u32| profile.sources.text(file, it).is_some_and(|it| !it.trim().is_empty());
            let signature = (1..numbers[0]).rev().take(SIGNATURE).take_while(has_text);
            lines.extend(signature.map(|number| (number, Line::default())));
        }
        let mut cost = Cost::default();
        lines.values().for_each(|line| cost.add(&line.cost));
        let lines = lines.into_iter().map(|(number, line)| Line {
            number,
            text: profile.sources.text(file, number),
            ..line
        });
        Section { inlined: inlined.map(Name::of_symbol), file, cost, lines: lines.collect() }
    });
    let mut sections = Vec::from_iter(sections);
    sections.sort_by_key(|it| {
        (it.inlined.is_some(), std::cmp::Reverse(it.cost.counts[profile.time_event()]))
    });
    sections
}
