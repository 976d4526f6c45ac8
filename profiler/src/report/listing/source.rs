//! A row for each line of source: the function's own, then those of what was inlined into it.

use super::columns::{Row, Table};
use super::remarks;
use super::sheet::{Parts, Sheet, width, without_tabs};
use crate::listing::{Line, Section};
use crate::report::text::{ACCENT, FAINT, PLAIN, STRONG, columns};
use crate::wording::counted;

/// So many lines are kept at each end of a stretch that never ran, if it is long enough to fold.
const CONTEXT: usize = 2;
const LONG_RUN: usize = 12;

/// Source keeps at least this much room, if it can use it.
const TEXT_ROOM: usize = 42;

fn row<'a>(line: &'a Line) -> Row<'a> {
    Row { cost: &line.cost, count: line.count, figures: None, line: None }
}

/// Returns the key to what it wrote.
pub fn write(sheet: &mut Sheet) -> Vec<String> {
    let sections = &sheet.listing.sections;
    let lines = || sections.iter().flat_map(|section| &section.lines);
    let digits = lines().map(|line| line.number.to_string().len()).fold(4, usize::max);
    let longest = lines().filter_map(|line| line.text).map(columns).max().unwrap_or(0);
    let fixed = digits + 3 + longest.min(TEXT_ROOM.max(sheet.page.width / 2));
    let rows = Vec::from_iter(lines().map(row));
    let table = Table::new(sheet, &rows, sheet.page.width.saturating_sub(fixed));
    for section in sections {
        if section.cost.ran() || sheet.all {
            write_section(sheet, &table, section, digits);
        }
    }
    table.key(sheet)
}

fn write_section(sheet: &mut Sheet, table: &Table, section: &Section, digits: usize) {
    sheet.page.blank();
    if let Some(name) = &section.inlined {
        let share = sheet.share(sheet.weight(&section.cost));
        let title =
            format!("{}, inlined: {share}, which the lines that call it include", name.short);
        sheet.page.paragraph((PLAIN, ""), (STRONG, &title));
    }
    let file = section.file.rsplit(['/', '\\']).next().unwrap_or_default();
    sheet.write(&[table.titles(), vec![(FAINT, format!(" {:>digits$}  {file}", "line"))]].concat());

    let texts = Vec::from_iter(section.lines.iter().map(|it| without_tabs(it.text.unwrap_or(""))));
    let indents = texts.iter().filter_map(|text| text.find(|character| character != ' '));
    let indent = indents.min().unwrap_or(0);
    let mut texts = texts.iter().map(|text| text.get(indent..).unwrap_or_default());
    for stretch in section.lines.chunk_by(|a, b| !a.cost.ran() && !b.cost.ran()) {
        let is_long = stretch.len() >= LONG_RUN && !sheet.all;
        let folded = if is_long { CONTEXT..stretch.len() - CONTEXT } else { 0..0 };
        for (index, (line, text)) in stretch.iter().zip(&mut texts).enumerate() {
            if !folded.contains(&index) {
                write_line(sheet, table, line, text, digits);
            } else if index == folded.start {
                let lines = stretch[folded.end].number - line.number;
                let remark = format!("⋮  {} with nothing that ran", counted(lines.into(), "line"));
                sheet.write(&vec![(PLAIN, " ".repeat(table.width() + digits)), (FAINT, remark)]);
            }
        }
    }
}

fn write_line(sheet: &mut Sheet, table: &Table, line: &Line, text: &str, digits: usize) {
    let mut lead = table.cells(sheet, &row(line));
    lead.push((FAINT, format!(" {:>digits$}  ", line.number)));
    let style = if line.cost.ran() { sheet.heat(sheet.weight(&line.cost)) } else { FAINT };
    let text = if line.number == 0 { "(code that belongs to no line)" } else { text };
    sheet.source(&lead, &Parts::new(), style, text);

    let is_wide = sheet.page.width >= width(&lead) + 64;
    let margin = vec![(PLAIN, " ".repeat(if is_wide { width(&lead) } else { 7 }))];
    let listing = sheet.listing;
    for &index in &line.loops {
        let lead = [margin.clone(), vec![(ACCENT, "↻ ".into())]].concat();
        sheet.prose(&lead, &margin, ACCENT, &remarks::of_loop(sheet, &listing.loops[index]));
    }
    let asides = remarks::asides(sheet, table, &row(line));
    if !asides.is_empty() {
        sheet.prose(&margin, &margin, FAINT, &format!("; {asides}"));
    }
    for instruction in line.instructions.iter().map(|&index| &listing.instructions[index]) {
        remarks::follow(sheet, &margin, &instruction.calls, &instruction.advice);
    }
}
