//! Splits a sweep into pieces, and joins them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use porbeagle_sim::input::{self, Kind};
use porbeagle_sim::{Journal, Options, Program};

use super::plan::Plan;
use crate::cli::Failure;
use crate::report::sweep::{Identity, Piece, Row};
use crate::wording::counted;

/// A message names no more missing pieces than this.
const MOST_NAMED: usize = 20;

#[derive(Clone, Copy)]
pub struct Shard {
    /// From 1.
    number: usize,
    of: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { number: 1, of: 1 };

    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let shard = text.split_once('/').and_then(|(number, of)| {
            Some(Self { number: number.trim().parse().ok()?, of: of.trim().parse().ok()? })
        });
        let shard = shard.filter(|shard| (1..=shard.of).contains(&shard.number));
        shard.ok_or("write I/N with I from 1 to N, such as 1/4")
    }

    /// Its share of `count` rows. They are dealt in turn, since neighbours take similar times.
    pub fn rows(self, count: usize) -> Result<Vec<usize>, Failure> {
        if self.of > count {
            return Err(Failure::usage(format!(
                "--shard: {} cannot make {} pieces: use at most {count}",
                counted(count as u64, "combination"),
                self.of
            )));
        }
        Ok((self.number - 1..count).step_by(self.of).collect())
    }
}

fn digest(feed: impl FnOnce(&mut md5::Context)) -> String {
    let mut context = md5::Context::new();
    feed(&mut context);
    format!("{:x}", context.finalize())
}

/// All that decides the rows of a sweep, but for the guest's input.
pub fn identify(path: &Path, program: &Program, plan: &Plan, options: &Options) -> Identity {
    let program = digest(|digest| {
        digest.consume(program.name());
        program.code().for_each(|(_, bytes)| digest.consume(bytes));
        // A pipe cannot be read again.
        if path.is_file() {
            digest.consume(fs::read(path).unwrap_or_default());
        }
    });
    let settings = digest(|digest| {
        for row in 0..plan.len() {
            let machine = plan.machine(row);
            let values = Vec::from_iter(machine.parameters().map(|it| it.value()));
            digest.consume(format!("{:?}{values:?}", Vec::from_iter(plan.settings(row))));
        }
    });
    let arguments = digest(|digest| digest.consume(format!("{:?}", options.arguments)));
    let options = digest(|digest| digest.consume(format!("{options:?}")));
    let version = env!("CARGO_PKG_VERSION").into();
    Identity { version, program, settings, arguments, options, input: String::new() }
}

/// Says in each row where it belongs.
pub fn label(rows: &mut [Row], shard: Shard, count: usize, identity: Identity, journal: &Journal) {
    let input = digest(|digest| journal.visit_input(|bytes| digest.consume(bytes)));
    let sweep = Identity { input, ..identity };
    for (row, number) in rows.iter_mut().zip((shard.number..).step_by(shard.of)) {
        let Shard { number: piece, of } = shard;
        row.piece =
            Some(Piece { number: piece, of, row: number, rows: count, sweep: sweep.clone() });
    }
}

/// The rows of the whole sweep. There is at least one.
pub fn join(paths: &[PathBuf]) -> Result<Vec<Row>, Failure> {
    let (first, _) = read(&paths[0])?;
    let mut sources = BTreeMap::new();
    let mut rows = BTreeMap::new();
    for path in paths {
        let (piece, its_rows) = read(path)?;
        if let Some(difference) = difference(&first, &piece) {
            return Err(Failure::cannot_go_on(format!(
                "{path:?} is not from the same sweep as {:?}: they differ in {difference}",
                paths[0]
            )));
        } else if let Some(earlier) = sources.insert(piece.number, path) {
            return Err(Failure::cannot_go_on(format!(
                "{earlier:?} and {path:?} are both piece {}/{}: give each piece once",
                piece.number, piece.of
            )));
        }
        rows.extend(its_rows);
    }
    let missing = (1..=first.of).filter(|number| !sources.contains_key(number)).take(MOST_NAMED);
    let named = Vec::from_iter(missing.map(|number| format!("{number}/{}", first.of)));
    let more = match first.of - sources.len() - named.len() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    match &named[..] {
        [] => Ok(rows.into_values().collect()),
        [one] => {
            Err(format!("piece {one} is missing: run it with --shard {one}, and add its file"))
        }
        _ => Err(format!(
            "pieces {}{more} are missing: run them, and add their files",
            named.join(", ")
        )),
    }
    .map_err(Failure::cannot_go_on)
}

fn difference(one: &Piece, other: &Piece) -> Option<&'static str> {
    let (this, that) = (&one.sweep, &other.sweep);
    let differences = [
        (this.version != that.version, "the version of Porbeagle"),
        (this.program != that.program, "the program"),
        (this.settings != that.settings || one.rows != other.rows, "the CPUs or their settings"),
        (
            this.arguments != that.arguments,
            "the program's arguments. Give each piece the same, in a folder of its own",
        ),
        (this.options != that.options, "the options, such as --fidelity, --mark or --env"),
        (this.input != that.input, "the input that the program read"),
        (one.of != other.of, "the number of pieces"),
    ];
    differences.into_iter().find(|(differs, _)| *differs).map(|(_, what)| what)
}

/// A file's label, and its rows by their numbers, without theirs.
fn read(path: &Path) -> Result<(Piece, BTreeMap<usize, Row>), Failure> {
    let refuse = |why: &dyn std::fmt::Display| {
        Failure::cannot_go_on(format!(
            "{path:?} is not a piece of a sweep ({why}): make one with `sweep --shard I/N --json FILE`"
        ))
    };
    let bytes =
        Kind::Log.read(path).map_err(|why| Failure::cannot_go_on(format!("{path:?} {why}")))?;
    let rows: Vec<Row> =
        serde_json::from_str(&input::text(&bytes)).map_err(|error| refuse(&error))?;
    let first = rows.first().ok_or_else(|| refuse(&"it has no rows"))?;
    let piece = first.piece.clone().ok_or_else(|| refuse(&"it is a whole sweep"))?;
    let labels = rows.iter().map(|row| row.piece.clone());
    let numbers = (piece.number..=piece.rows).step_by(piece.of.max(1));
    let expected = numbers.clone().map(|row| Some(Piece { row, ..piece.clone() }));
    if !(1..=piece.of).contains(&piece.number) || !labels.eq(expected) {
        return Err(refuse(&"rows have been added, removed or moved"));
    }
    let rows = rows.into_iter().map(|row| Row { piece: None, ..row });
    Ok((piece, numbers.zip(rows).collect()))
}
