//! A sweep for a terminal.

use super::{Row, describe};
use crate::report::text::{BAD, FAINT, GOOD, PLAIN, Page, STRONG, WARNING, columns, shortened};
use crate::wording::{self, counted, duration, exact, ratio, signed_percent};

/// The counts that are shown if there is room. The last gives way first.
const BESIDE: [&str; 5] =
    ["cycles", "l2_misses", "l1d_misses", "branch_mispredicts", "instructions"];

const WIDEST_SETTING: usize = 24;
const MARK: &str = "  best";

/// What rows are compared by. Less is better.
#[derive(serde::Serialize)]
pub struct Measure {
    count: String,
    /// Whether the count is of cycles, to be turned into time: clocks may differ.
    is_time: bool,
}

impl Measure {
    pub fn of(rows: &[Row], chosen: Option<&str>) -> Self {
        let is_counted = |name: &&str| rows.iter().any(|row| row.count(name) > Some(0));
        let usual = ["marked_cycles", "cycles", "l2_misses"].into_iter().find(is_counted);
        let count = chosen.or(usual).unwrap_or("instructions");
        Self { count: count.into(), is_time: chosen.is_none() && count.ends_with("cycles") }
    }

    fn value(&self, row: &Row) -> Option<f64> {
        let count = row.count(&self.count).filter(|_| row.error.is_none())?;
        Some(ratio(count, if self.is_time { row.clock_mhz } else { 1 }))
    }

    fn title(&self) -> String {
        title(&if self.is_time { self.count.replace("cycles", "time") } else { self.count.clone() })
    }
}

fn title(count: &str) -> String {
    match count {
        "branch_mispredicts" => "mispredicts".into(),
        _ => count.replace('_', " ").replace("l1", "L1").replace("l2", "L2").replace("tlb", "TLB"),
    }
}

/// A heading, then a cell for each row, all of one width.
struct Column(Vec<String>);

impl Column {
    fn new(title: &str, cells: impl Iterator<Item = String>, is_figure: bool) -> Self {
        let cells = Vec::from_iter(std::iter::once(title.into()).chain(cells));
        let width = cells.iter().map(|cell| columns(cell)).max().unwrap_or(0);
        let padded = cells.into_iter().map(|cell| match " ".repeat(width - columns(&cell)) {
            space if is_figure => format!("  {space}{cell}"),
            space => format!("  {cell}{space}"),
        });
        Self(padded.collect())
    }

    /// A row that failed has no figures.
    fn figures(title: &str, rows: &[Row], figure: impl Fn(&Row) -> Option<String>) -> Self {
        let cell = |row: &Row| figure(row).filter(|_| row.error.is_none()).unwrap_or_default();
        Self::new(title, rows.iter().map(cell), true)
    }

    fn count(name: &str, rows: &[Row]) -> Self {
        Self::figures(&title(name), rows, |row| row.count(name).map(exact))
    }

    fn width(&self) -> usize {
        columns(&self.0[0])
    }
}

pub fn text(rows: &[Row], measure: &Measure, width: usize) -> String {
    let values = Vec::from_iter(rows.iter().filter_map(|row| measure.value(row)));
    let least = values.iter().copied().reduce(f64::min);
    let best = least.filter(|least| values.iter().any(|value| value > least));
    let columns = fitted(rows, measure, values.first().copied(), width);
    let line = |index: usize| String::from_iter(columns.iter().map(|column| &*column.0[index]));

    // Only the counts beside the measure give way. Past that, the terminal wraps the lines.
    let mut page = Page::new(width.max(line(0).len() + MARK.len()));
    page.paragraph((PLAIN, ""), (STRONG, &heading(rows)));
    page.blank();
    page.line(&[(FAINT, &line(0))]);
    for (index, row) in rows.iter().enumerate() {
        match measure.value(row) {
            None => page.line(&[(FAINT, &line(index + 1)), (BAD, "  fail")]),
            value if value == best => page.line(&[(GOOD, &(line(index + 1) + MARK))]),
            _ => page.line(&[(PLAIN, &line(index + 1))]),
        }
    }
    if values.len() > 1 {
        let sentence = match best {
            Some(_) => {
                format!("The change is in {}, from the first row that ran.", measure.title())
            }
            None => format!("The rows that ran do not differ in {}.", measure.title()),
        };
        page.blank();
        page.paragraph((PLAIN, ""), (FAINT, &sentence));
    }
    let mut statuses = rows.iter().filter(|row| row.error.is_none()).map(|row| row.exit_status);
    if let Some(first) =
        statuses.next().filter(|&first| statuses.any(|it| it != first) || first != 0)
    {
        let note = match rows.iter().all(|row| row.error.is_some() || row.exit_status == first) {
            true => format!("The exit status of each row is {first}."),
            false => {
                "The exit status differs between rows, so they may not have done the same work."
                    .into()
            }
        };
        page.paragraph((WARNING, "Note "), (PLAIN, &note));
    }
    page.finish() + &failures(rows, width)
}

fn heading(rows: &[Row]) -> String {
    let first = &rows[0];
    let cpu = match first.settings.contains_key("cpu") {
        true => String::new(),
        false => format!(" on the {}", first.cpu),
    };
    let piece = first.piece.as_ref().map(|piece| format!(", piece {}/{}", piece.number, piece.of));
    format!(
        "{}{cpu}: {} at {} fidelity{}",
        first.program,
        counted(rows.len() as u64, "combination"),
        wording::key(first.fidelity),
        piece.unwrap_or_default()
    )
}

/// The settings, as many counts as fit, the measure, and its change from `base`.
fn fitted(rows: &[Row], measure: &Measure, base: Option<f64>, width: usize) -> Vec<Column> {
    let mut columns = Vec::from_iter(rows[0].settings().map(|(key, _)| {
        let value = |row: &Row| {
            let found = row.settings().find(|setting| setting.0 == key);
            shortened(found.unwrap_or_default().1, WIDEST_SETTING)
        };
        Column::new(key, rows.iter().map(value), false)
    }));
    let measured = match measure.is_time {
        true => Column::figures(&measure.title(), rows, |row| {
            Some(duration(row.count(&measure.count)?, row.clock_mhz))
        }),
        false => Column::count(&measure.count, rows),
    };
    let change = Column::figures("change", rows, |row| {
        let (value, base) = (measure.value(row)?, base?);
        let percent = if value == base { 0.0 } else { 100.0 * (value - base) / base };
        Some(signed_percent(Some(percent).filter(|it| it.is_finite())))
    });
    let mut used =
        MARK.len() + columns.iter().chain([&measured, &change]).map(Column::width).sum::<usize>();
    let cycles = measure.is_time.then_some(measure.count.as_str());
    let beside = cycles.into_iter().chain(BESIDE.into_iter().filter(|name| *name != measure.count));
    for name in beside.filter(|name| rows.iter().any(|row| row.count(name).is_some())) {
        let column = Column::count(name, rows);
        used += column.width();
        if used <= width {
            columns.push(column);
        }
    }
    columns.extend([measured, change]);
    columns
}

/// Why rows failed. Each reason is given once.
pub fn failures(rows: &[Row], width: usize) -> String {
    let mut reasons: Vec<(&String, &Row, u64)> = Vec::new();
    for (row, error) in rows.iter().filter_map(|row| Some((row, row.error.as_ref()?))) {
        match reasons.iter_mut().find(|(reason, ..)| *reason == error) {
            Some((.., others)) => *others += 1,
            None => reasons.push((error, row, 0)),
        }
    }
    let mut page = Page::new(width);
    for (reason, first, others) in reasons {
        let others = if others == 0 {
            String::new()
        } else {
            format!(" and {}", counted(others, "other row"))
        };
        page.blank();
        page.paragraph(
            (BAD, "Failed "),
            (PLAIN, &format!("{}{others}: {reason}", describe(first.settings()))),
        );
    }
    page.finish()
}
