//! Reads a log of Linux's mmiotrace, as the kernel's `Documentation/trace/mmiotrace.rst` describes
//! its version 20070824.

use super::node::{Node, Read, Table, parse_integer};
use super::scope::Scope;
use crate::input::{self, Kind};

/// The accesses to one device.
pub struct Trace {
    pub file: String,
    pub accesses: Vec<Recorded>,
    pub matching: Matching,
}

#[derive(Clone, Copy)]
pub struct Recorded {
    pub line: u32,
    pub is_write: bool,
    pub size: u8,
    pub offset: u64,
    pub value: u64,
}

/// How closely a driver must follow the recording.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Matching {
    /// Each register's reads come in their recorded order, and nothing is checked.
    Reads,
    /// Every access is the next one recorded.
    Order,
    /// And every write has the recorded value.
    Values,
}

/// One `ioremap`.
struct Mapping {
    id: u64,
    physical: u64,
    length: u64,
}

/// The keys of a device that concern its recording.
pub fn read(table: Table, scope: &mut Scope, size: u64) -> Read<Option<Trace>> {
    let Some(node) = table.get("trace") else {
        return table.forbid(&["trace_map", "trace_match"], "`trace`").map(|()| None);
    };
    let (file, bytes) = (node.text()?, scope.file(node, Kind::Log)?);
    let choices =
        [("order", Matching::Order), ("values", Matching::Values), ("reads", Matching::Reads)];
    let matching = table.read("trace_match", |it| it.choice(&choices))?.unwrap_or(Matching::Order);
    let map = table.read("trace_map", Node::integer)?;
    let accesses = parse(&input::text(&bytes), map, size);
    let accesses = accesses.map_err(|problem| node.mistake(format!("{file}{problem}")))?;
    Ok(Some(Trace { file: file.into(), accesses, matching }))
}

/// The error goes on from the file's name.
fn parse(text: &str, wanted: Option<u64>, size: u64) -> Result<Vec<Recorded>, String> {
    let (mut mappings, mut accesses) = (Vec::new(), Vec::new());
    for (text, line) in text.lines().zip(1..) {
        let words = Vec::from_iter(text.split_whitespace());
        let wrong = |problem: &str| format!(", line {line}: {problem}");
        let number = |index: usize| {
            let number = words.get(index).and_then(|word| parse_integer(word));
            number.ok_or_else(|| wrong(&format!("field {} must be a number", index + 1)))
        };
        match words[..] {
            ["R" | "W", ..] => {
                let size = Some(number(1)?).filter(|size| matches!(size, 1 | 2 | 4 | 8));
                let size = size.ok_or_else(|| wrong("the width must be 1, 2, 4 or 8"))? as u8;
                let (is_write, offset, value) = (words[0] == "W", number(4)?, number(5)?);
                // Without the next field, the value may have been cut short.
                number(6)?;
                accesses.push((number(3)?, Recorded { line, is_write, size, offset, value }));
            }
            ["MAP", ..] => {
                mappings.push(Mapping { id: number(2)?, physical: number(3)?, length: number(5)? });
            }
            ["MARK", _, "Lost", _, "events."] => {
                return Err(wrong("events were lost: record again with a larger buffer_size_kb"));
            }
            ["UNKNOWN", ..] if wanted.is_none_or(|id| number(2) == Ok(id)) => {
                return Err(wrong("the tracer could not decode this access: replace or remove it"));
            }
            ["VERSION", version] if version != "20070824" => {
                return Err(wrong("only version 20070824 can be read"));
            }
            [] | ["VERSION" | "UNMAP" | "MARK" | "LSPCI" | "PCIDEV" | "UNKNOWN", ..] => {}
            [first, ..] if first.starts_with('#') => {}
            _ => return Err(wrong("this is no mmiotrace record: those start with R, W or MAP")),
        }
    }
    let used = std::collections::BTreeSet::from_iter(accesses.iter().map(|(id, _)| *id));
    mappings.retain(|mapping| used.contains(&mapping.id));
    let mapping = choose(&mappings, wanted)?;
    let own = accesses.into_iter().filter(|(id, _)| *id == mapping.id);
    let placed = own.map(|(_, access)| {
        let offset = access.offset.wrapping_sub(mapping.physical);
        if offset.saturating_add(access.size.into()) > size {
            let (line, length) = (access.line, mapping.length);
            return Err(format!(
                ", line {line}: this is beyond the device's {size} bytes. The mapping has {length}"
            ));
        }
        Ok(Recorded { offset, ..access })
    });
    placed.collect()
}

fn choose(mappings: &[Mapping], wanted: Option<u64>) -> Result<&Mapping, String> {
    let found = match (wanted, mappings) {
        (_, []) => {
            return Err(" has no MAP record with accesses: trace from before `ioremap`".into());
        }
        (None, [only]) => Some(only),
        _ => mappings.iter().find(|mapping| Some(mapping.id) == wanted),
    };
    found.ok_or_else(|| {
        let listed = mappings.iter().take(20).map(|Mapping { id, physical, length }| {
            format!("{id} ({length} bytes at {physical:#x})")
        });
        format!(" needs `trace_map` to be one of {}", Vec::from_iter(listed).join(", "))
    })
}
