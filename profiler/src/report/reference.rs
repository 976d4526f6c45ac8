//! The instruction reference, as text and as JSON.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use porbeagle_sim::{InstructionSet, Trait};
use serde_json::{Value, json};

use super::text::{ACCENT, FAINT, PLAIN, Page, STRONG, WARNING, columns};
use crate::reference::ppc::BitField;
use crate::reference::{Article, Encoding, Form, Heading, Timer, Timing, set_name};
use crate::wording::hexadecimal;
use crate::wording::key;

const INDENT: &str = "  ";

/// The width of a label such as `Stands for`, with its indent.
const LABEL: usize = 14;

/// The least room that is worth wrapping a table's last column into.
const LEAST_PROSE: usize = 16;

const NOT_SIMULATED: &str = "not simulated: it ends the run";

const LEGEND: &str = "Latency is the cycles until a result can be used, if any load hits the L1 \
    cache. Repeat is the cycles until one unit can start another. Ops are a G5's dispatch slots, or a \
    Core 2's fused micro-ops. A range depends on the operands, and - means that there is no such \
    figure, or no fixed one.";

fn timers_of<'a>(article: &Article, timers: &'a [Timer]) -> impl Iterator<Item = &'a Timer> {
    let set = article.set;
    timers.iter().filter(move |it| it.machine.instruction_set() == set)
}

pub fn text(articles: &[Article], timers: &[Timer], width: usize) -> String {
    let mut page = Page::new(width);
    for article in articles {
        describe(&mut page, article);
        let estimates = match &article.forms[..] {
            [form @ Form { encoding: Encoding::Fields(fields), .. }] => {
                encoding(&mut page, article, form, fields);
                by_machine(&mut page, form, timers_of(article, timers))
            }
            forms => Vec::from_iter(
                timers_of(article, timers).flat_map(|timer| by_form(&mut page, forms, timer)),
            ),
        };
        for (key, reason) in BTreeSet::from_iter(estimates) {
            page.paragraph((PLAIN, INDENT), (FAINT, &format!("{key} is an estimate: {reason}.")));
        }
        page.blank();
    }
    if articles.iter().flat_map(|it| &it.forms).any(|it| it.is_simulated) {
        page.paragraph((PLAIN, ""), (FAINT, LEGEND));
    }
    page.finish()
}

fn labelled(page: &mut Page, label: &str, text: &str) {
    if !text.is_empty() {
        page.paragraph((FAINT, &format!("{:LABEL$}", format!("{INDENT}{label}"))), (PLAIN, text));
    }
}

fn describe(page: &mut Page, article: &Article) {
    let Article { explanation, set, family, .. } = article;
    page.paragraph(
        (ACCENT.bold(), &format!("{}  ", explanation.mnemonic)),
        (STRONG, &explanation.title),
    );
    page.paragraph((PLAIN, ""), (FAINT, &format!("{}: {family}", set_name(*set))));
    page.blank();
    for text in article.remarks.iter().chain([&explanation.text]) {
        page.paragraph((PLAIN, INDENT), (PLAIN, text));
        page.blank();
    }
    labelled(page, "Speed", article.note.unwrap_or_default());
    if *set == InstructionSet::X86 {
        labelled(page, "Also named", &article.spellings.join(" "));
        if article.forms.iter().any(|it| it.syntax.contains(',')) {
            labelled(page, "Operands", "The destination is first here, and last in AT&T's syntax.");
        }
    }
}

fn encoding(page: &mut Page, article: &Article, form: &Form, fields: &[BitField]) {
    labelled(page, "Written", &form.syntax);
    if let (Some(usage), Some(base)) = (&form.stands_for, &article.base) {
        labelled(page, "Stands for", usage);
        page.paragraph(
            (PLAIN, &" ".repeat(LABEL)),
            (FAINT, &format!("{}. {}", base.title, base.text)),
        );
    }
    labelled(page, "Other forms", &article.spellings.join(" "));
    labelled(page, "Simplified", &article.simplified.join(" "));
    labelled(page, "Example", &format!("`{}` is 0x{}", form.example, hexadecimal(&form.bytes)));
    page.blank();
    diagram(page, fields);
}

/// Each field's first bit, its name and its value in the example, to scale if there is room.
fn diagram(page: &mut Page, fields: &[BitField]) {
    let texts = |it: &BitField| {
        [it.first_bit.to_string(), it.name.clone().unwrap_or("op".into()), it.value.to_string()]
    };
    let widths = |scale: usize| {
        let least = |it| texts(it).iter().map(String::len).max().unwrap_or(0);
        Vec::from_iter(
            fields.iter().map(|it| least(it).max((it.bits as usize * scale).saturating_sub(1))),
        )
    };
    let fits = |widths: &Vec<usize>| {
        INDENT.len() + 1 + widths.iter().map(|it| it + 1).sum::<usize>() <= page.width
    };
    let widths = [2, 1].map(widths).into_iter().find(fits).unwrap_or_else(|| widths(0));
    let row = |index: usize| {
        let cells = fields.iter().zip(&widths).map(|(field, &width)| match &texts(field)[index] {
            bit if index == 0 => format!("{bit:width$}"),
            text => format!("{text:^width$}"),
        });
        Vec::from_iter(cells)
    };
    let rule = Vec::from_iter(widths.iter().map(|&it| "─".repeat(it)));
    for (style, [left, between, right], cells) in [
        (FAINT, [" ", " ", ""], row(0)),
        (PLAIN, ["┌", "┬", "┐"], rule.clone()),
        (PLAIN, ["│"; 3], row(1)),
        (PLAIN, ["│"; 3], row(2)),
        (PLAIN, ["└", "┴", "┘"], rule),
    ] {
        page.line(&[(style, &format!("{INDENT}{left}{}{right}", cells.join(between)))]);
    }
}

type Estimates = Vec<(String, String)>;

/// A row for each set of machines that agree.
fn by_machine<'a>(
    page: &mut Page,
    form: &Form,
    timers: impl Iterator<Item = &'a Timer>,
) -> Estimates {
    page.blank();
    if !form.is_simulated {
        page.paragraph((PLAIN, INDENT), (WARNING, &format!("It is {NOT_SIMULATED}.")));
        return Vec::new();
    }
    let timed = Vec::from_iter(timers.filter_map(|it| Some((it.machine.name(), it.time(form)?))));
    let rows = timed.chunk_by(|a, b| a.1 == b.1).map(|alike| {
        let names = Vec::from_iter(alike.iter().map(|it| it.0)).join(", ");
        [vec![names], figures(Some(&alike[0].1), None)].concat()
    });
    table(page, &["CPU", "Latency", "Repeat", "Ops", "Units"], rows.collect());
    timed.into_iter().flat_map(|(_, timing)| timing.estimates).collect()
}

fn by_form(page: &mut Page, forms: &[Form], timer: &Timer) -> Estimates {
    let mut estimates = Vec::new();
    let rows = forms.iter().map(|form| {
        let Encoding::Opcode(opcode) = &form.encoding else { return Vec::new() };
        // Only 64-bit code has a REX prefix, which goes without saying.
        let mode = form.only_in_bits.filter(|_| !opcode.contains("REX"));
        let timing = timer.time(form);
        let row = [vec![form.syntax.clone(), opcode.clone()], figures(timing.as_ref(), mode)];
        estimates.extend(timing.into_iter().flat_map(|it| it.estimates));
        row.concat()
    });
    page.blank();
    let first = format!("On the {}", timer.machine.name());
    table(page, &[&first, "Encoding", "Latency", "Repeat", "Ops", "Ports"], rows.collect());
    estimates
}

/// The latency, the repeat rate, the operations, and then the units with all else that is said.
fn figures(timing: Option<&Timing>, only_in_bits: Option<u32>) -> Vec<String> {
    let Some(timing @ Timing { figures, .. }) = timing else {
        return ["-", "-", "-", NOT_SIMULATED].map(String::from).into();
    };
    let cycles = |range: &Option<RangeInclusive<u32>>| match range {
        None => "-".into(),
        Some(range) if range.start() == range.end() => range.start().to_string(),
        Some(range) => format!("{}-{}", range.start(), range.end()),
    };
    let mut units: Vec<(&str, usize)> = Vec::new();
    for &unit in &figures.units {
        match units.iter_mut().find(|it| it.0 == unit) {
            Some((_, count)) => *count += 1,
            None => units.push((unit, 1)),
        }
    }
    let units = units.iter().map(|&(unit, count)| match count {
        1 => unit.into(),
        _ => format!("{count}×{unit}"),
    });
    let remarks = [Vec::from_iter(units).join(" ")]
        .into_iter()
        .chain(figures.traits.iter().filter_map(|&it| quirk(it)).map(String::from))
        .chain(timing.is_estimate().then(|| "estimate".into()))
        .chain(only_in_bits.map(|bits| format!("{bits}-bit only")));
    let remarks = Vec::from_iter(remarks.filter(|it| !it.is_empty())).join(", ");
    let operations = figures.operations.map_or("-".into(), |it| it.to_string());
    vec![cycles(&figures.latency), cycles(&figures.repeat), operations, remarks]
}

fn quirk(it: Trait) -> Option<&'static str> {
    match it {
        Trait::FirstInGroup => Some("first in its group"),
        Trait::LastInGroup => Some("last in its group"),
        Trait::AloneInGroup => Some("alone in its group"),
        _ => crate::wording::quirk(it),
    }
}

/// The last column wraps. If it has too little room, the figures go on a line of their own.
fn table(page: &mut Page, titles: &[&str], rows: Vec<Vec<String>>) {
    const FIGURES: usize = 3;
    let rows = [vec![Vec::from_iter(titles.iter().map(|&it| it.into()))], rows].concat();
    let last = titles.len() - 1;
    let width = |column: usize| rows.iter().map(|row| columns(&row[column])).max().unwrap_or(0);
    let widths = Vec::from_iter((0..last).map(width));
    let needed = INDENT.len() + widths.iter().map(|it| it + 2).sum::<usize>();
    let is_stacked = needed + width(last).min(LEAST_PROSE) > page.width;
    for (index, row) in rows.iter().enumerate() {
        let style = if index == 0 { STRONG } else { PLAIN };
        let cells =
            row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| match column {
                _ if column + FIGURES < last => format!("{cell:width$}  "),
                _ => format!("{cell:>width$}  "),
            });
        let cells = Vec::from_iter(cells);
        let (names, numbers) = cells.split_at(last - FIGURES);
        let mut lead = format!("{INDENT}{}", names.concat());
        if is_stacked {
            page.paragraph((style, INDENT), (style, names.concat().trim_end()));
            lead = INDENT.repeat(3);
        }
        page.paragraph((style, &(lead + &numbers.concat())), (style, &row[last]));
    }
}

/// The mnemonics of each family.
pub fn index(headings: &[Heading], width: usize) -> String {
    let mut page = Page::new(width);
    for family in headings.chunk_by(|a, b| (a.set, a.family) == (b.set, b.family)) {
        page.line(&[(STRONG, &format!("{}: {}", set_name(family[0].set), family[0].family))]);
        let names = Vec::from_iter(family.iter().map(|it| it.mnemonic)).join(" ");
        page.paragraph((PLAIN, INDENT), (PLAIN, &names));
        page.blank();
    }
    let advice = "`porbeagle isa MNEMONIC` explains one, and `--search WORD` finds one.";
    page.paragraph((PLAIN, ""), (FAINT, advice));
    page.finish()
}

/// A line for each.
pub fn list(headings: &[Heading], width: usize) -> String {
    let mut page = Page::new(width);
    let longest = headings.iter().map(|it| it.mnemonic.len()).max().unwrap_or(0);
    for Heading { set, mnemonic, title, .. } in headings {
        let lead = format!("{:8} {mnemonic:longest$}  ", set_name(*set));
        page.paragraph((ACCENT, &lead), (PLAIN, title));
    }
    page.finish()
}

fn set_key(set: InstructionSet) -> &'static str {
    if set == InstructionSet::X86 { "x86" } else { "ppc" }
}

fn document(instructions: impl Iterator<Item = Value>) -> String {
    format!("{:#}\n", json!({ "instructions": Value::from_iter(instructions) }))
}

pub fn list_json(headings: &[Heading]) -> String {
    document(headings.iter().map(|Heading { set, family, mnemonic, title }| {
        json!({ "isa": set_key(*set), "family": family, "mnemonic": mnemonic, "title": title })
    }))
}

pub fn json(articles: &[Article], timers: &[Timer]) -> String {
    document(articles.iter().map(|article| {
        let forms = article.forms.iter().map(|form| form_json(form, timers_of(article, timers)));
        json!({
            "isa": set_key(article.set),
            "family": article.family,
            "mnemonic": article.explanation.mnemonic,
            "title": article.explanation.title,
            "text": article.explanation.text,
            "remarks": article.remarks,
            "note": article.note,
            "base": article.base,
            "spellings": article.spellings,
            "simplified": article.simplified,
            "forms": Value::from_iter(forms),
        })
    }))
}

fn form_json<'a>(form: &Form, timers: impl Iterator<Item = &'a Timer>) -> Value {
    let ends = |range: &RangeInclusive<u32>| [*range.start(), *range.end()];
    let timings = timers.filter_map(|timer| {
        let timing = timer.time(form)?;
        let Timing { figures, estimates } = &timing;
        Some(json!({
            "cpu": timer.machine.name(),
            "units": figures.units,
            "latency": figures.latency.as_ref().map(ends),
            "repeat": figures.repeat.as_ref().map(ends),
            "operations": figures.operations,
            "traits": Value::from_iter(figures.traits.iter().map(key)),
            "is_estimate": timing.is_estimate(),
            "estimated_parameters": Value::from_iter(estimates.iter().map(|it| it.0.as_str())),
        }))
    });
    json!({
        "syntax": form.syntax,
        "stands_for": form.stands_for,
        "encoding": match &form.encoding {
            Encoding::Fields(fields) => json!(fields),
            Encoding::Opcode(opcode) => json!(opcode),
        },
        "only_in_bits": form.only_in_bits,
        "example": form.example,
        "bytes": hexadecimal(&form.bytes),
        "is_simulated": form.is_simulated,
        "timings": Value::from_iter(timings),
    })
}
