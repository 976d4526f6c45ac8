//! The Callgrind format, version 1, as the Valgrind manual specifies it.

use std::fmt::Write;

use porbeagle_sim::Counts;
use rustc_hash::FxHashMap;

use super::omission;
use crate::profile::{FunctionRow, Profile};
use crate::report::text::printable;
use crate::view::Graph;
use crate::wording;

/// What Valgrind's tools call a file that is not known.
const UNKNOWN: &str = "???";

struct Writer<'a> {
    profile: &'a Profile,
    text: String,
    /// The numbers of the objects, the files and the functions that have been named.
    ids: [FxHashMap<&'a str, usize>; 3],
}

#[derive(Clone, Copy)]
enum Table {
    Objects,
    Files,
    Functions,
}

pub fn callgrind(profile: &Profile, graph: &Graph) -> String {
    let mut writer = Writer { profile, text: String::new(), ids: Default::default() };
    writer.header(graph);
    for (function, vertex) in profile.rows.all.iter().zip(&graph.functions) {
        if vertex.costs.is_empty() && vertex.calls.is_empty() {
            continue;
        }
        writer.text.push('\n');
        let home = writer.function(["ob", "fl", "fn"], function);
        let mut file = home;
        for (&address, cost) in &vertex.costs {
            writer.enter_file(&mut file, home, address);
            writer.cost(address.or(function.address), &cost.counts);
        }
        for (&(site, callee), edge) in &vertex.calls {
            let callee = &profile.rows.all[callee];
            writer.enter_file(&mut file, home, site);
            writer.function(["cob", "cfi", "cfn"], callee);
            // After `calls=0`, callgrind_annotate takes the next line for self cost.
            let (calls, target) = (edge.calls.max(1), writer.position(callee.address));
            let _ = writeln!(writer.text, "calls={calls} {target}");
            writer.cost(site.or(function.address), &edge.total);
        }
        writer.enter_file(&mut file, home, None);
    }
    format!("{}\ntotals:{}\n", writer.text, writer.counts(&graph.total))
}

impl<'a> Writer<'a> {
    fn header(&mut self, graph: &Graph) {
        let profile = self.profile;
        let mut lines = vec![
            "# callgrind format".into(),
            "version: 1".into(),
            format!("creator: porbeagle {}", env!("CARGO_PKG_VERSION")),
            format!("cmd: {}", printable(&profile.program)),
            format!("desc: Machine: {}", printable(&profile.machine.name)),
        ];
        let event = profile.time_event();
        for (reason, counts) in &graph.omitted {
            let cost = wording::counted(counts[event], wording::event(event));
            lines.push(format!("desc: Left out: {cost} {}", omission(*reason)));
        }
        let mut costs = graph.functions.iter().flat_map(|vertex| vertex.costs.values());
        if costs.any(|cost| cost.is_estimate[event]) {
            lines.push("desc: Estimates: some functions' costs by instruction and line".into());
        }
        let events = Vec::from_iter(self.events().map(wording::key));
        lines.push("positions: instr line".into());
        lines.push(format!("events: {}", events.join(" ")));
        lines.push(format!("summary:{}\n", self.counts(&graph.total)));
        self.text = lines.join("\n");
    }

    /// Readers rank by the first, so that is time.
    fn events(&self) -> impl Iterator<Item = porbeagle_sim::Event> {
        let time = self.profile.time_event();
        std::iter::once(time)
            .chain(self.profile.events.iter().copied().filter(move |it| *it != time))
    }

    fn counts(&self, counts: &Counts) -> String {
        self.events().fold(String::new(), |mut text, event| {
            let _ = write!(text, " {}", counts[event]);
            text
        })
    }

    fn position(&self, address: Option<u64>) -> String {
        let source = address.and_then(|address| self.profile.sources.line(address));
        format!("{:#x} {}", address.unwrap_or(0), source.map_or(0, |source| source.line))
    }

    fn cost(&mut self, address: Option<u64>, counts: &Counts) {
        let (position, counts) = (self.position(address), self.counts(counts));
        let _ = writeln!(self.text, "{position}{counts}");
    }

    /// Every name gets a number, so that none can be mistaken for one.
    fn name(&mut self, field: &str, table: Table, name: &'a str) {
        let ids = &mut self.ids[table as usize];
        let new = ids.len() + 1;
        let _ = match *ids.entry(name).or_insert(new) {
            known if known < new => writeln!(self.text, "{field}=({known})"),
            _ if name.trim().is_empty() => writeln!(self.text, "{field}=({new}) {UNKNOWN}"),
            _ => writeln!(self.text, "{field}=({new}) {}", printable(name)),
        };
    }

    /// Names a function's object, its file and itself, and returns the file.
    fn function(&mut self, fields: [&str; 3], function: &'a FunctionRow) -> &'a str {
        let object = function.address.map_or("[system]", |address| {
            self.profile.image_at(address).map_or(UNKNOWN, |image| &image.name)
        });
        let file = function.source.as_ref().map_or(UNKNOWN, |source| &source.file);
        self.name(fields[0], Table::Objects, object);
        self.name(fields[1], Table::Files, file);
        self.name(fields[2], Table::Functions, &function.name.full);
        file
    }

    /// Switches to the file of inlined code, or back to the function's own.
    fn enter_file(&mut self, current: &mut &'a str, home: &'a str, address: Option<u64>) {
        let source = address.and_then(|address| self.profile.sources.line(address));
        let file = source.map_or(home, |source| &source.file);
        if std::mem::replace(current, file) != file {
            self.name(if file == home { "fe" } else { "fi" }, Table::Files, file);
        }
    }
}
