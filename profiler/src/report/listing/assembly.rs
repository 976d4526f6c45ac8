//! A row for each instruction, with loops bracketed at the left and source between.

use super::columns::{Row, Table};
use super::remarks;
use super::sheet::{Parts, Sheet, width, without_tabs};
use crate::listing::{Instruction, Loop, Origin};
use crate::report::text::{ACCENT, FAINT, PLAIN, STRONG, columns};
use crate::symbols::Name;
use crate::wording::counted;

/// So many instructions in a row that never ran are folded.
const LONG_RUN: usize = 5;

/// Instructions keep at least this much room, if they can use it.
const TEXT_ROOM: usize = 30;

/// Source is aligned with the instructions if that leaves it this much room, and else stands clear
/// only of the totals.
const SOURCE_ROOM: usize = 76;

const MNEMONIC_WIDTH: usize = 7;

const GROUP: &str = "▸";

/// One for each level of inlining, up to a limit.
const INLINED: &str = "» ";
const MOST_MARKS: usize = 4;

/// An instruction with its operands in a column, and its target as a reader knows it.
pub fn text(sheet: &Sheet, instruction: &Instruction) -> String {
    let mut text = instruction.text.clone();
    if let Some(target) = &instruction.target
        && let Some(start) = text.strip_suffix(&format!("{:#x}", target.address))
    {
        let all = &sheet.listing.instructions;
        let is_listed = all.binary_search_by_key(&target.address, |it| it.addresses.start).is_ok();
        match &target.function {
            Some((name, 0)) => text = format!("{start}{}", name.short),
            Some((name, offset)) => text = format!("{start}{}+{offset:#x}", name.short),
            None if is_listed => {
                let arrow =
                    if target.address > instruction.addresses.start { '↓' } else { '↑' };
                text = format!("{start}{} {arrow}", sheet.address(target.address));
            }
            None => {}
        }
    }
    let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
    format!("{mnemonic:MNEMONIC_WIDTH$} {}", operands.trim_start()).trim_end().into()
}

/// The brackets of the loops. The innermost are nearest to the code, and the outermost have none if
/// there is no room.
struct Gutter<'a> {
    lanes: usize,
    open: Vec<&'a Loop>,
}

impl Gutter<'_> {
    /// `corner` gives the mark of a loop that begins or ends in this row.
    fn draw(&self, corner: impl Fn(&Loop) -> Option<char>) -> Parts {
        let (mut marks, mut filler) = (String::new(), ' ');
        for height in (0..self.lanes).rev() {
            match self.open.iter().find(|it| it.height == height).map(|it| corner(it)) {
                Some(Some(corner)) => {
                    marks.push(corner);
                    filler = '─';
                }
                Some(None) => marks.push('│'),
                None => marks.push(filler),
            }
        }
        vec![(ACCENT, marks)]
    }

    fn plain(&self) -> Parts {
        self.draw(|_| None)
    }

    fn indented(&self, indent: usize) -> Parts {
        [self.plain(), vec![(PLAIN, " ".repeat(indent))]].concat()
    }
}

fn row<'a>(instruction: &'a Instruction, with_line: bool) -> Row<'a> {
    Row {
        cost: &instruction.cost,
        count: instruction.count(),
        figures: instruction.figures.as_ref(),
        line: instruction.origins.first().filter(|_| with_line).map(|it| it.source.line),
    }
}

/// Returns the key to what it wrote.
pub fn write(sheet: &mut Sheet, with_source: bool) -> Vec<String> {
    let (instructions, loops) = (&sheet.listing.instructions, &sheet.listing.loops);
    let rows = Vec::from_iter(instructions.iter().map(|it| row(it, !with_source)));
    let texts = Vec::from_iter(instructions.iter().map(|it| text(sheet, it)));
    let ran = texts.iter().zip(instructions).filter(|(_, it)| it.cost.ran() && it.target.is_none());
    let text_room = ran.map(|(text, _)| columns(text)).max().unwrap_or(0);
    let text_room = text_room.clamp(TEXT_ROOM - 6, TEXT_ROOM.max(sheet.page.width / 3));
    let has_groups = rows.iter().any(|row| row.figures.is_some_and(|it| it.begins_group.is_some()));
    let deepest = loops.iter().map(|it| it.height + 1).max().unwrap_or(0);
    let gutter = &mut Gutter { lanes: deepest.min(sheet.page.width / 24), open: Vec::new() };
    let fixed = gutter.lanes + 1 + sheet.digits + 3 + text_room;
    let table = Table::new(sheet, &rows, sheet.page.width.saturating_sub(fixed));
    let has_room = sheet.page.width >= gutter.lanes + table.width() + SOURCE_ROOM;
    let indent = if has_room { table.width() + 2 } else { table.width_of_totals() + 1 };

    sheet.page.blank();
    let title = format!(" {:>1$}  instruction", "addr", sheet.digits);
    sheet.write(&[gutter.indented(1), table.titles(), vec![(FAINT, title)]].concat());
    let (mut waiting, mut origins) = (loops.iter().peekable(), &[][..]);
    let (mut folded_until, mut next_address) = (0, None);
    for (index, instruction) in instructions.iter().enumerate() {
        if index < folded_until {
            continue;
        }
        let cold = instructions[index..].iter().take_while(|it| !it.cost.ran());
        let cold = if sheet.all { 0 } else { cold.count() };
        let next_edge = gutter.open.last().map(|it| it.body.end - 1).into_iter();
        let next_edge = next_edge.chain(waiting.peek().map(|it| it.body.start)).min();
        let cold = cold.min(next_edge.map_or(cold, |edge| edge.saturating_sub(index)));
        let skipped = match next_address.replace(instruction.addresses.end) {
            _ if cold >= LONG_RUN => {
                (folded_until, next_address) = (index + cold, None);
                Some(format!("⋮ {} that never ran", counted(cold as u64, "instruction")))
            }
            Some(expected) if expected < instruction.addresses.start => {
                let bytes = counted(instruction.addresses.start - expected, "byte");
                Some(format!("⋮ {bytes} that never ran"))
            }
            _ => None,
        };
        if let Some(remark) = skipped {
            sheet.write(&[gutter.indented(indent), vec![(FAINT, remark)]].concat());
            if index < folded_until {
                continue;
            }
        }
        while let Some(new) = waiting.next_if(|it| it.body.start == index) {
            gutter.open.push(new);
            let corner = gutter.draw(|it| (it.body == new.body).then_some('╭'));
            let lead = [corner, vec![(ACCENT, "─ ".into())]].concat();
            let style = if sheet.is_warm(sheet.weight(&new.cost)) { STRONG } else { PLAIN };
            sheet.prose(&lead, &gutter.plain(), style, &remarks::of_loop(sheet, new));
        }
        // Padding and the like belong to no line, and a reader can see that they never ran.
        if instruction.cost.ran() || sheet.all {
            let before = std::mem::replace(&mut origins, &instruction.origins);
            origin(sheet, &gutter.indented(indent), before, origins, with_source);
        }

        let mut parts = gutter.draw(|it| (it.body.end == index + 1).then_some('╰'));
        gutter.open.retain(|it| it.body.end > index + 1);
        let begins = rows[index].figures.is_some_and(|it| it.begins_group == Some(true));
        let style = match instruction.cost.ran() {
            true => sheet.heat(sheet.weight(&instruction.cost)),
            false => FAINT,
        };
        parts.push((PLAIN, " ".into()));
        parts.extend(table.cells(sheet, &rows[index]));
        parts.push((FAINT, format!(" {} ", sheet.address(instruction.addresses.start))));
        parts.push((ACCENT, if begins { GROUP } else { " " }.into()));
        let under_text = gutter.indented(width(&parts) - gutter.lanes);
        let asides = remarks::asides(sheet, &table, &rows[index]);
        let room = sheet.page.width.saturating_sub(width(&parts) + columns(&asides) + 3);
        if asides.is_empty() || columns(&texts[index]) > room {
            sheet.source(&parts, &gutter.plain(), style, &texts[index]);
            if !asides.is_empty() {
                sheet.prose(&under_text, &gutter.plain(), FAINT, &format!("; {asides}"));
            }
        } else {
            let text = format!("{:1$}", texts[index], text_room.min(room));
            parts.extend([(style, text), (FAINT, format!(" ; {asides}"))]);
            sheet.write(&parts);
        }
        let margin = gutter.indented(indent);
        remarks::follow(sheet, &margin, &instruction.calls, &instruction.advice);
    }

    let mut key = table.key(sheet);
    if has_groups {
        key[0] += &format!(" {GROUP} begins a dispatch group.");
    }
    key
}

/// Says where the next instruction comes from, if that is news.
fn origin(sheet: &mut Sheet, margin: &Parts, before: &[Origin], now: &[Origin], with_source: bool) {
    let Some(origin) = now.first().filter(|it| it.source.line > 0) else { return };
    let previous = before.first();
    let is_elsewhere = previous
        .is_none_or(|it| (it.inlined, &it.source.file) != (origin.inlined, &origin.source.file));
    if previous == Some(origin) || !with_source && !is_elsewhere {
        return;
    }
    let file = origin.source.to_string();
    let file = file.rsplit_once(':').map_or("", |(file, _)| file);
    let own_file = sheet.listing.function.source.as_ref().map(|source| &source.file);
    let label = match (origin.inlined, now.get(1)) {
        _ if !is_elsewhere => None,
        (Some(symbol), Some(Origin { source, .. })) => {
            let name = Name::of_symbol(symbol).short;
            Some(match source.file == origin.source.file {
                true => format!("{name} ({file}), inlined at line {}", source.line),
                false => format!("{name} ({file}), inlined at {source}"),
            })
        }
        // Source rows show by their marks that inlined code has ended.
        _ if with_source && Some(&origin.source.file) == own_file => None,
        _ => previous.map(|_| format!("{} ({file})", sheet.listing.function.name.short)),
    };
    let marks = INLINED.repeat((now.len() - 1).min(MOST_MARKS));
    if let Some(label) = label {
        let lead = [margin.clone(), vec![(FAINT, marks.clone())]].concat();
        sheet.prose(&lead, margin, FAINT, &label);
    }
    if with_source {
        let lead = [margin.clone(), vec![(FAINT, format!("{marks}{}  ", origin.source.line))]];
        let text = without_tabs(origin.text.unwrap_or_default().trim_start());
        sheet.source(&lead.concat(), margin, ACCENT, &text);
    }
}
