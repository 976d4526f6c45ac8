//! A view as JSON or CSV. Both list its rows in order, and then what it omits.

use porbeagle_sim::{Counts, Event};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::omission;
use crate::profile::Profile;
use crate::report::text::printable;
use crate::view::{Cost, FrameKind, Subject, View};
use crate::wording::{self, key};

const FORMAT: u32 = 1;

#[derive(Serialize)]
struct Entry<'a> {
    id: usize,
    parent: Option<usize>,
    depth: usize,
    kind: String,
    name: String,
    library: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    address: Option<u64>,
    calls: Option<u64>,
    #[serde(rename = "self")]
    own: Figures<'a>,
    total: Figures<'a>,
    /// The figures that were apportioned, named as the columns of the CSV are.
    estimated: Vec<&'a str>,
}

/// The names of one event's figures.
struct Column {
    event: Event,
    is_modelled: bool,
    key: String,
    own: String,
    total: String,
}

struct Figures<'a>(&'a [Column], Counts);

impl Serialize for Figures<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let count = |column: &Column| column.is_modelled.then_some(self.1[column.event]);
        serializer.collect_map(self.0.iter().map(|column| (&column.key, count(column))))
    }
}

fn columns(profile: &Profile) -> Vec<Column> {
    let column = |(event, _)| Column {
        event,
        is_modelled: profile.models(event),
        key: name(profile, event),
        own: format!("self_{}", name(profile, event)),
        total: format!("total_{}", name(profile, event)),
    };
    let is_used = |&(event, _): &_| profile.measures.is_none() || profile.measure(event).is_some();
    Counts::default().into_iter().filter(is_used).map(column).collect()
}

fn name(profile: &Profile, event: Event) -> String {
    profile.measure(event).map_or(key(event), |it| it.0.into())
}

fn entries<'a>(view: &'a View, columns: &'a [Column]) -> impl Iterator<Item = Entry<'a>> {
    let plain = move |id, kind, name, own: Cost, total: Cost| {
        let estimated = columns.iter().flat_map(|it| {
            [(own, &it.own), (total, &it.total)]
                .map(|(cost, name)| cost.is_estimate[it.event].then_some(name.as_str()))
        });
        let estimated = estimated.flatten().collect();
        let (own, total) = (Figures(columns, own.counts), Figures(columns, total.counts));
        let (parent, depth, library, file, line, address, calls) = Default::default();
        Entry {
            id,
            parent,
            depth,
            kind,
            name,
            library,
            file,
            line,
            address,
            calls,
            own,
            total,
            estimated,
        }
    };
    let rows = view.rows.iter().enumerate().map(move |(id, row)| {
        let (kind, name) = match row.subject {
            Subject::Frame(it) => (key(view.frames[it].kind), view.frames[it].name.full.clone()),
            Subject::Hidden(rows) => {
                ("hidden".into(), format!("[{}]", wording::counted(rows as u64, "hidden row")))
            }
        };
        let frame = view.frame(row);
        let source = frame.and_then(|frame| frame.source.as_ref());
        let whole_file = frame.filter(|it| it.kind == FrameKind::File).map(|it| &*it.name.full);
        Entry {
            parent: row.parent,
            depth: row.depth,
            library: frame.map(|frame| &*frame.library),
            file: source.map(|source| &*source.file).or(whole_file),
            line: source.map(|source| source.line),
            address: frame.and_then(|frame| frame.address),
            calls: row.calls,
            ..plain(id, kind, name, row.own, row.total)
        }
    });
    rows.chain(view.omitted.iter().zip(view.rows.len()..).map(move |(&(reason, counts), id)| {
        plain(id, key(reason), format!("[{}]", omission(reason)), counts.into(), counts.into())
    }))
}

/// A row takes one line, since there can be a great many.
pub fn json(profile: &Profile, view: &View) -> Result<String, serde_json::Error> {
    let columns = columns(profile);
    let totals = profile.totals.counts(crate::profile::Scope::Whole);
    let fields = [
        ("format", json!(FORMAT)),
        ("program", json!(profile.program)),
        ("cpu", json!(profile.machine.name)),
        ("fidelity", json!(wording::key(profile.fidelity))),
        ("view", json!(key(view.options.shape))),
        ("by", json!(name(profile, view.options.by))),
        ("group", json!(key(view.options.group))),
        ("totals", json!(Figures(&columns, totals))),
    ];
    let fields = String::from_iter(fields.map(|(name, value)| format!("  \"{name}\": {value},\n")));
    let rows = entries(view, &columns).map(|entry| serde_json::to_string(&entry));
    let rows = rows.collect::<Result<Vec<_>, _>>()?.join(",\n    ");
    Ok(format!("{{\n{fields}  \"rows\": [\n    {rows}\n  ]\n}}\n"))
}

pub fn csv(profile: &Profile, view: &View) -> Result<String, csv::Error> {
    let mut columns = columns(profile);
    columns.retain(|column| column.is_modelled);
    let mut bytes = Vec::new();
    // Quoted, a name stays one cell where `;` is the separator too.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(&mut bytes);
    let heads = "id parent depth kind name library file line address calls".split(' ');
    let figures = columns.iter().flat_map(|column| [column.own.as_str(), &column.total]);
    writer.write_record(heads.chain(figures).chain(["estimated"]))?;
    for it in entries(view, &columns) {
        let texts = [Some(&*it.name), it.library, it.file].map(|text| text.map(cell));
        let address = it.address.map(|address| format!("{address:#x}"));
        let figures =
            columns.iter().map(|column| [&it.own, &it.total].map(|it| it.1[column.event]));
        let (figures, estimated) = (Vec::from_iter(figures), it.estimated.join(" "));
        let place = (it.id, it.parent, it.depth, it.kind, texts, it.line, address);
        writer.serialize((place, it.calls, figures, estimated))?;
    }
    writer.flush()?;
    drop(writer);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Text that no spreadsheet takes for a formula. A tab or a carriage return is spelt out.
pub fn cell(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_begins_a_formula() {
        let cells = ["=1+1", "+a", "-[A b]", "@x", " =x", "\t=x", "\r=x", "a-b"].map(super::cell);
        assert_eq!(cells, ["'=1+1", "'+a", "'-[A b]", "'@x", "' =x", r"\t=x", r"\r=x", "a-b"]);
    }
}
