//! One self-contained page, for a profile, a comparison or a sweep.
//!
//! The front end is in `web`, and `web/src/data` has the type of all that is written here. Data goes
//! into the page as blocks of JSON, gzipped and in base 64, so no name or source text can become
//! markup. The page unpacks a block when a view first needs it. Addresses are text, since JavaScript's
//! numbers have only 53 bits.

mod caches;
mod code;
mod overview;
mod pipelines;
mod stacks;
mod trace;

use std::io::{self, BufWriter, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use enum_map::Enum;
use flate2::Compression;
use flate2::write::GzEncoder;
use porbeagle_sim::{Cause, Counts, Event};
use serde::Serialize;
use serde_json::{Value, json};

use super::json::joined;
use super::sweep::{Measure, Row};
use crate::advice::Advisory;
use crate::compare::Comparison;
use crate::profile::{Causes, Place, Profile};
use crate::wording::{self, key};

const HEAD: &str = concat!(
    include_str!("../../../web/head.html"),
    "<style>",
    include_str!("../../../web/dist/page.css"),
    "</style>\n"
);
const SCRIPT: &str = concat!("<script>", include_str!("../../../web/dist/page.js"), "</script>\n");

struct Page<'a>(&'a mut dyn Write);

impl<'a> Page<'a> {
    fn begin(out: &'a mut dyn Write, kind: &str, main: Value) -> io::Result<Self> {
        let causes = (0..Cause::LENGTH).map(Cause::from_usize).map(|cause| {
            json!({ "key": key(cause), "name": wording::stall(cause), "label": wording::cause(cause) })
        });
        let common = json!({
            "kind": kind,
            "version": env!("CARGO_PKG_VERSION"),
            "causes": Value::from_iter(causes),
        });
        out.write_all(HEAD.as_bytes())?;
        let mut page = Self(out);
        page.block("main", &joined(common, main)).map(|()| page)
    }

    fn block(&mut self, name: &str, data: &impl Serialize) -> io::Result<()> {
        write!(self.0, "<script type=\"application/octet-stream\" id=\"block-{name}\">")?;
        let text = EncoderWriter::new(&mut *self.0, &STANDARD);
        let mut json = BufWriter::with_capacity(1 << 16, GzEncoder::new(text, Compression::new(4)));
        serde_json::to_writer(&mut json, data)?;
        json.into_inner()?.finish()?.finish()?.write_all(b"</script>\n")
    }

    fn end(self) -> io::Result<()> {
        self.0.write_all(SCRIPT.as_bytes())
    }
}

pub fn profile(out: &mut dyn Write, profile: &Profile, advice: &[Advisory]) -> io::Result<()> {
    let trees = stacks::Trees::of(profile);
    let parts = json!({
        "trees": trees.names(),
        "pipelines": pipelines::pipelines(profile),
        "caches": caches::caches(profile),
        "system": profile.trace.as_ref().map(|it| trace::summary(profile, it)),
    });
    let mut page = Page::begin(out, "profile", joined(overview::overview(profile, advice), parts))?;
    trees.write(&mut page)?;
    page.block("code", &code::code(profile, advice))?;
    profile.trace.iter().try_for_each(|it| trace::records(&mut page, profile, it))?;
    page.end()
}

pub fn diff(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    let about = json!({
        "labels": comparison.labels,
        "descriptions": comparison.profiles.map(super::diff::describe),
        "by": key(comparison.event),
        "report": super::diff::value(comparison),
    });
    Page::begin(out, "diff", about)?.end()
}

pub fn sweep(out: &mut dyn Write, rows: &[Row], measure: &Measure) -> io::Result<()> {
    Page::begin(out, "sweep", json!({ "rows": rows, "measure": measure }))?.end()
}

fn hex(address: u64) -> String {
    format!("{address:#x}")
}

fn place(profile: &Profile, place: Place) -> Value {
    json!({
        "address": hex(place.address),
        "function": profile.rows.index_of(place.address),
        "source": place.source.map(ToString::to_string),
    })
}

fn place_at(profile: &Profile, address: u64) -> Value {
    place(profile, profile.place(address))
}

/// What the page calls each count that the run has, in the order of [`counts`].
fn count_keys(profile: &Profile) -> Vec<String> {
    let name = |&event: &Event| profile.measure(event).map_or(key(event), |it| it.0.into());
    profile.events.iter().map(name).collect()
}

fn counts(profile: &Profile, counts: &Counts) -> Vec<u64> {
    profile.events.iter().map(|&event| counts[event]).collect()
}

/// The number of each cause that cost anything, with its cycles.
fn causes(causes: &Causes) -> Vec<(usize, u64)> {
    causes.values().copied().enumerate().filter(|(_, cycles)| *cycles > 0).collect()
}
