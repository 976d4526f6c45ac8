//! The columns of figures, of which as many are shown as there is room for.

use std::ops::RangeInclusive;

use anstyle::Style;
use porbeagle_sim::{Event, Figures, Trait};

use super::sheet::{Parts, Sheet};
use crate::listing::Cost;
use crate::record::Target;
use crate::report::text::{FAINT, PLAIN, columns};
use crate::wording::{self, brief, plural};

/// Each event that is a mishap, with its column's title and what one is called.
pub const MISHAPS: [(Event, &str, &str); 5] = [
    (Event::L2Misses, "L2", "L2 miss"),
    (Event::L1dMisses, "L1d", "L1d miss"),
    (Event::BranchMispredicts, "branch", "mispredict"),
    (Event::TlbMisses, "TLB", "TLB miss"),
    (Event::L1iMisses, "L1i", "L1i miss"),
];

/// In the order in which they stand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    Share,
    Cycles,
    Count,
    Mishap(Event),
    Stall,
    Timing,
    Operations,
    Units,
    Line,
}

/// What an instruction or a line puts in the columns.
pub struct Row<'a> {
    pub cost: &'a Cost,
    pub count: u64,
    pub figures: Option<&'a Figures>,
    pub line: Option<u32>,
}

fn cycles(range: &Option<RangeInclusive<u32>>) -> String {
    match range {
        None => "-".into(),
        Some(range) if range.start() == range.end() => range.start().to_string(),
        Some(range) => format!("{}-{}", range.start(), range.end()),
    }
}

/// `p2 3×p015`.
fn units(figures: &Figures) -> String {
    let firsts = figures.units.iter().enumerate();
    let firsts = firsts.filter(|(index, unit)| !figures.units[..*index].contains(unit));
    let names =
        firsts.map(|(_, unit)| match figures.units.iter().filter(|it| *it == unit).count() {
            1 => unit.to_string(),
            count => format!("{count}×{unit}"),
        });
    Vec::from_iter(names).join(" ")
}

impl Column {
    fn title(self, is_x86: bool) -> &'static str {
        match self {
            Self::Share => "share",
            Self::Cycles => "cycles",
            Self::Count => "count",
            Self::Mishap(event) => MISHAPS.iter().find(|it| it.0 == event).map_or("", |it| it.1),
            Self::Stall => "stall",
            Self::Timing => "lat",
            Self::Operations => "µops",
            Self::Units if is_x86 => "ports",
            Self::Units => "unit",
            Self::Line => "line",
        }
    }

    fn cell(self, sheet: &Sheet, row: &Row) -> Option<(Style, String)> {
        let weight = sheet.weight(row.cost);
        let aside = if sheet.is_warm(weight) { PLAIN } else { FAINT };
        let figure = |count: u64| (count > 0).then(|| brief(count));
        Some(match self {
            Self::Share => (sheet.heat(weight), (weight > 0).then(|| sheet.share(weight))?),
            Self::Cycles => (sheet.heat(weight), figure(row.cost.counts[Event::Cycles])?),
            Self::Count => (PLAIN, figure(row.count)?),
            Self::Mishap(event) => (aside, figure(row.cost.counts[event])?),
            Self::Stall => (aside, wording::stall(row.cost.main_stall()?).into()),
            Self::Timing => {
                let figures = row.figures.filter(|it| it.repeat.is_some())?;
                let sign = if figures.traits.contains(&Trait::Estimated) { "~" } else { "" };
                (FAINT, format!("{sign}{}:{}", cycles(&figures.latency), cycles(&figures.repeat)))
            }
            Self::Operations => (FAINT, row.figures?.operations?.to_string()),
            Self::Units => (FAINT, Some(units(row.figures?)).filter(|it| !it.is_empty())?),
            Self::Line => (FAINT, row.line?.to_string()),
        })
    }
}

/// The columns that are shown, each with its width.
pub struct Table {
    shown: Vec<(Column, usize)>,
    /// The titles of those that had something to show, and no room.
    left_out: Vec<&'static str>,
    is_x86: bool,
}

impl Table {
    /// Fills at most `room`, with the columns that tell most. One that would be empty is left out.
    pub fn new(sheet: &Sheet, rows: &[Row], room: usize) -> Self {
        use Column::*;
        let is_x86 = matches!(sheet.profile.target, Target::I386 | Target::X86_64);
        let mut mishaps = MISHAPS.map(|it| it.0);
        mishaps.sort_by_key(|&event| std::cmp::Reverse(sheet.listing.cost.counts[event]));
        let first = if sheet.event == Event::L2Misses { Mishap(sheet.event) } else { Cycles };
        let mut wanted = vec![Share, Count, first, Stall, Timing];
        wanted.extend(is_x86.then_some(Operations));
        wanted.extend([Cycles, Line, Mishap(mishaps[0]), Mishap(mishaps[1]), Units]);
        wanted.extend(mishaps[2..].iter().copied().map(Mishap));
        let mut table = Self { shown: Vec::new(), left_out: Vec::new(), is_x86 };
        for (index, &column) in wanted.iter().enumerate() {
            // One odd instruction that never ran should not widen a column.
            let cells = rows.iter().filter(|row| row.cost.ran() || column == Line || sheet.all);
            let cells = cells.filter_map(|row| column.cell(sheet, row));
            let Some(widest) = cells.map(|(_, text)| columns(&text)).max() else { continue };
            let (title, is_new) = (column.title(is_x86), !wanted[..index].contains(&column));
            let width = widest.max(columns(title));
            match table.left_out.is_empty() && table.width() + width < room || index < 2 {
                true if is_new => table.shown.push((column, width)),
                false if is_new => table.left_out.push(title),
                _ => {}
            }
        }
        table.shown.sort();
        table
    }

    pub fn width(&self) -> usize {
        self.shown.iter().map(|(_, width)| width + 1).sum()
    }

    /// The width of the share, the cycles and the count, which stand first.
    pub fn width_of_totals(&self) -> usize {
        self.shown.iter().filter(|it| it.0 <= Column::Count).map(|(_, width)| width + 1).sum()
    }

    pub fn has(&self, column: Column) -> bool {
        self.shown.iter().any(|it| it.0 == column)
    }

    fn lay_out(&self, cell: impl Fn(Column) -> Option<(Style, String)>) -> Parts {
        let cells = self.shown.iter().map(|&(column, width)| {
            let (style, text) =
                cell(column).filter(|it| columns(&it.1) <= width).unwrap_or_default();
            match column {
                Column::Stall | Column::Units => (style, format!("{text:<width$} ")),
                _ => (style, format!("{text:>width$} ")),
            }
        });
        cells.collect()
    }

    pub fn titles(&self) -> Parts {
        self.lay_out(|column| Some((FAINT, column.title(self.is_x86).into())))
    }

    pub fn cells(&self, sheet: &Sheet, row: &Row) -> Parts {
        self.lay_out(|column| column.cell(sheet, row))
    }

    /// What a reader needs to be told of these columns.
    pub fn key(&self, sheet: &Sheet) -> Vec<String> {
        let share =
            format!("share: of the function's own {}.", plural(wording::event(sheet.event)));
        let meanings = [
            (Column::Share, share.as_str()),
            (Column::Mishap(Event::L1dMisses), "L1d: misses."),
            (Column::Mishap(Event::L2Misses), "L2: misses."),
            (Column::Mishap(Event::BranchMispredicts), "branch: mispredicts."),
            (Column::Timing, "lat: latency:repeat in cycles, with ~ if estimated."),
        ];
        let meanings = meanings.iter().filter(|it| self.has(it.0)).map(|it| it.1);
        let mut key = vec![Vec::from_iter(meanings).join(" ")];
        if !self.left_out.is_empty() {
            key.push(format!(
                "A wider terminal, or `--width`, adds: {}.",
                self.left_out.join(", ")
            ));
        }
        key
    }
}
