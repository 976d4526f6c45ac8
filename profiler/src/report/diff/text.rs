//! A comparison for a terminal.

use super::{FIGURES, Table, describe, tables};
use crate::compare::Comparison;
use crate::report::text::{
    BAD, FAINT, GOOD, Layout, PLAIN, Page, STRONG, WARNING, columns, shortened,
};

/// Subjects keep this much room. The old and new counts give way first.
const LEAST_SUBJECT: usize = 24;

pub fn text(comparison: &Comparison, layout: Layout) -> String {
    let mut page = Page::new(layout.width);
    for ((side, label), profile) in
        ["Old  ", "New  "].into_iter().zip(&comparison.labels).zip(comparison.profiles)
    {
        page.paragraph((STRONG, side), (PLAIN, &format!("{label}: {}", describe(profile))));
    }
    for caveat in comparison.caveats() {
        page.blank();
        page.paragraph((WARNING, "Note: "), (PLAIN, &caveat));
    }
    tables(comparison, layout.top).iter().for_each(|it| table(&mut page, it));
    if !comparison.verdicts.is_empty() {
        page.heading("Gates");
    }
    for verdict in &comparison.verdicts {
        let lead = if verdict.passed { (GOOD, "  pass  ") } else { (BAD, "  FAIL  ") };
        page.paragraph(lead, (PLAIN, &verdict.to_string()));
    }
    page.finish()
}

fn table(page: &mut Page, table: &Table) {
    let figures = Vec::from_iter(table.rows.iter().map(|row| row.figures()));
    let widths: [usize; FIGURES.len()] = std::array::from_fn(|it| {
        figures.iter().map(|row| row[it].len()).fold(FIGURES[it].len(), usize::max)
    });
    let room = |first: usize| {
        page.width.saturating_sub(widths[first..].iter().map(|it| it + 2).sum::<usize>() + 2)
    };
    let briefest = table.rows.iter().filter_map(|row| row.subjects.last()).map(|it| columns(it));
    let wanted = briefest.max().unwrap_or(0).max(table.heads.0.len());
    let remarks = table
        .rows
        .iter()
        .map(|row| row.remark.len())
        .max()
        .filter(|&it| it > 0)
        .map_or(0, |it| it + 2);
    let needed = if table.has_names { wanted.min(LEAST_SUBJECT) } else { wanted } + remarks;
    let first = (0..2).find(|&first| room(first) >= needed).unwrap_or(2);
    let width = wanted.min(room(first).saturating_sub(remarks).max(LEAST_SUBJECT.min(room(first))));
    let aligned = |cells: &[String], range: std::ops::Range<usize>| {
        String::from_iter(range.map(|it| format!("  {:>1$}", cells[it], widths[it])))
    };
    let padded = |subject: &str| {
        format!("  {subject}{}  ", " ".repeat(width.saturating_sub(columns(subject))))
    };

    page.heading(&table.title);
    let head = aligned(&FIGURES.map(String::from), first..FIGURES.len()) + &padded(table.heads.0);
    page.line(&[
        (FAINT, &head),
        (FAINT, table.heads.1.filter(|_| remarks > 0).unwrap_or_default()),
    ]);
    for (row, figures) in table.rows.iter().zip(figures) {
        let subject = row.subjects.iter().find(|it| columns(it) <= width).or(row.subjects.last());
        let subject = shortened(subject.map_or("", String::as_str), width);
        let style = [GOOD, FAINT, BAD][(row.change.growth().signum() + 1) as usize];
        page.line(&[
            (PLAIN, &aligned(&figures, first..2)),
            (style, &aligned(&figures, 2..FIGURES.len())),
            (PLAIN, &padded(&subject)),
            (FAINT, &row.remark),
        ]);
    }
}
