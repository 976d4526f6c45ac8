//! The rows of a sweep, as a table, JSON or CSV.

mod table;

use porbeagle_sim::Fidelity;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json::totals;
use super::view::cell;
use crate::profile::Tally;
pub use table::{Measure, failures, text};

/// One combination and what it gave. This is also its JSON.
#[derive(Serialize, Deserialize)]
pub struct Row {
    /// Each key that varies, with its value as it was given.
    pub settings: Map<String, Value>,
    pub program: String,
    pub cpu: String,
    pub clock_mhz: u64,
    pub fidelity: Fidelity,
    pub exit_status: u8,
    /// Why the row cannot be compared with others.
    pub error: Option<String>,
    /// As in the report of a run.
    pub totals: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub piece: Option<Piece>,
}

/// Where a row of a split sweep belongs. Pieces and rows count from 1.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub number: usize,
    pub of: usize,
    pub row: usize,
    pub rows: usize,
    pub sweep: Identity,
}

/// What the pieces of one sweep share. All but the version are digests.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub version: String,
    pub program: String,
    pub settings: String,
    pub arguments: String,
    pub options: String,
    pub input: String,
}

impl Row {
    fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings.iter().map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default()))
    }

    fn count(&self, name: &str) -> Option<u64> {
        self.totals.as_ref()?.get(name)?.as_u64()
    }
}

/// `cpu=g4 l2.size=1MiB`.
pub fn describe<'a>(settings: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    Vec::from_iter(settings.map(|(key, value)| format!("{key}={value}"))).join(" ")
}

/// The names of the totals that `fidelity` has.
pub fn counts(fidelity: Fidelity) -> Vec<String> {
    let totals = totals(&Tally::default(), |event| event.is_modelled(fidelity));
    let counted = totals.as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
    counted.map(|(name, _)| name.clone()).collect()
}

pub fn json(rows: &[Row]) -> String {
    serde_json::to_string_pretty(rows).expect("every key is text") + "\n"
}

pub fn csv(rows: &[Row]) -> Vec<u8> {
    let counts = counts(Fidelity::Cycle);
    let varied = |row: &'_ Row| {
        let settings = row.settings().filter(|(key, _)| *key != "cpu");
        settings.map(|(key, value)| (cell(key), cell(value))).unzip::<_, _, Vec<_>, Vec<_>>()
    };
    let head = [
        vec!["cpu".into()],
        varied(&rows[0]).0,
        vec!["clock_mhz".into()],
        counts.clone(),
        vec!["exit_status".into(), "error".into()],
    ];
    let records = rows.iter().map(|row| {
        let count = |name: &String| row.count(name).map_or(String::new(), |it| it.to_string());
        [
            vec![cell(row.settings.get("cpu").and_then(Value::as_str).unwrap_or(&row.cpu))],
            varied(row).1,
            vec![row.clock_mhz.to_string()],
            counts.iter().map(count).collect(),
            vec![row.exit_status.to_string(), cell(row.error.as_deref().unwrap_or_default())],
        ]
    });
    // Quoted, text stays one cell where `;` is the separator too.
    let mut builder = csv::WriterBuilder::new();
    let mut writer =
        builder.quote_style(csv::QuoteStyle::NonNumeric).flexible(true).from_writer(Vec::new());
    for record in std::iter::once(head).chain(records) {
        writer.write_record(record.concat()).expect("memory can be written");
    }
    writer.into_inner().expect("memory can be written")
}
