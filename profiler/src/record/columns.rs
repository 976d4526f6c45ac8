//! How the long lists of a record are saved: by column, with each column named once.

use std::collections::BTreeMap;

use enum_map::{EnumArray, EnumMap};
use porbeagle_sim::{CallPath, Cause, Code, Counts, Event, Site};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A column for each key that has any count.
type Columns<K> = BTreeMap<K, Vec<u64>>;

/// No run comes near this total. Below it, sums of counts and the products that scale them fit.
pub const MOST: u64 = 1 << 53;

const UNEVEN: &str = "its columns differ in length";

fn columns<K: EnumArray<u64> + Ord + Copy>(rows: &[EnumMap<K, u64>]) -> Columns<K> {
    let keys = (0..K::LENGTH).map(K::from_usize);
    let used = keys.filter(|&key| rows.iter().any(|row| row[key] > 0));
    used.map(|key| (key, rows.iter().map(|row| row[key]).collect())).collect()
}

fn rows<K: EnumArray<u64> + Copy, E: Error>(
    columns: &Columns<K>,
    length: usize,
) -> Result<impl Iterator<Item = EnumMap<K, u64>>, E> {
    if columns.values().any(|column| column.len() != length) {
        return Err(E::custom(UNEVEN));
    }
    Ok((0..length).map(|row| {
        let mut counts = EnumMap::default();
        counts.extend(columns.iter().map(|(&key, column)| (key, column[row])));
        counts
    }))
}

fn check_sums<'a, E: Error>(mut columns: impl Iterator<Item = &'a Vec<u64>>) -> Result<(), E> {
    let fits =
        |column: &Vec<u64>| column.iter().map(|&it| u128::from(it)).sum::<u128>() <= MOST.into();
    if columns.all(fits) { Ok(()) } else { Err(E::custom("a count is too large")) }
}

pub mod counts {
    use super::*;

    pub fn serialize<S: Serializer>(counts: &[Counts], to: S) -> Result<S::Ok, S::Error> {
        columns(counts).serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<Counts>, D::Error> {
        let saved = Columns::<Event>::deserialize(from)?;
        if !saved.values().all(|column| column.is_sorted() && column.last() <= Some(&MOST)) {
            return Err(Error::custom("its totals over time do not rise"));
        }
        Ok(rows(&saved, saved.values().next().map_or(1, Vec::len))?.collect())
    }
}

pub mod sites {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Saved {
        /// From each address to the next, beginning at 0.
        steps: Vec<u64>,
        marked: Vec<bool>,
        /// But for cycles, which are in `causes`.
        events: Columns<Event>,
        causes: Columns<Cause>,
    }

    pub fn serialize<S: Serializer>(sites: &[Site], to: S) -> Result<S::Ok, S::Error> {
        let step = |last: &mut u64, site: &Site| {
            Some(site.address - std::mem::replace(last, site.address))
        };
        let mut events = columns(&Vec::from_iter(sites.iter().map(Site::counts)));
        events.remove(&Event::Cycles);
        let causes = columns(&Vec::from_iter(sites.iter().map(|site| site.causes().collect())));
        let marked = sites.iter().map(|site| site.marked).collect();
        Saved { steps: sites.iter().scan(0, step).collect(), marked, events, causes }.serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<Site>, D::Error> {
        let Saved { steps, marked, events, causes } = Saved::deserialize(from)?;
        check_sums(events.values().chain(causes.values()))?;
        let addresses = Vec::from_iter(steps.iter().scan(0_u64, |address, &step| {
            *address = address.checked_add(step)?;
            Some(*address)
        }));
        if addresses.len() != marked.len() {
            return Err(Error::custom(UNEVEN));
        }
        let counts = rows(&events, marked.len())?.zip(rows(&causes, marked.len())?);
        let sites = addresses.into_iter().zip(marked).zip(counts);
        Ok(sites
            .map(|((at, marked), (events, causes))| Site::new(at, marked, events, causes))
            .collect())
    }
}

pub mod paths {
    use super::*;

    /// Each pair is unmarked, then marked.
    #[derive(Serialize, Deserialize)]
    struct Saved {
        parents: Vec<Option<u32>>,
        call_sites: Vec<Option<u64>>,
        functions: Vec<u32>,
        threads: Vec<u32>,
        supervisor: Vec<bool>,
        calls: [Vec<u64>; 2],
        events: [Columns<Event>; 2],
    }

    pub fn serialize<S: Serializer>(paths: &[CallPath], to: S) -> Result<S::Ok, S::Error> {
        let saved = Saved {
            parents: paths.iter().map(|path| path.parent).collect(),
            call_sites: paths.iter().map(|path| path.call_site).collect(),
            functions: paths.iter().map(|path| path.function).collect(),
            threads: paths.iter().map(|path| path.thread).collect(),
            supervisor: paths.iter().map(|path| path.supervisor).collect(),
            calls: [0, 1].map(|half| paths.iter().map(|path| path.calls[half]).collect()),
            events: [0, 1]
                .map(|half| columns(&Vec::from_iter(paths.iter().map(|it| it.counts[half])))),
        };
        saved.serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<CallPath>, D::Error> {
        let Saved { parents, call_sites, functions, threads, supervisor, calls, events } =
            Saved::deserialize(from)?;
        check_sums(events.iter().flat_map(Columns::values).chain(&calls))?;
        let halves = rows(&events[0], parents.len())?.zip(rows(&events[1], parents.len())?);
        let paths = halves.zip(&parents).enumerate().map(|(index, (counts, &parent))| {
            Some(CallPath {
                parent,
                call_site: *call_sites.get(index)?,
                function: *functions.get(index)?,
                thread: *threads.get(index)?,
                supervisor: *supervisor.get(index)?,
                calls: [*calls[0].get(index)?, *calls[1].get(index)?],
                counts: counts.into(),
            })
        });
        paths.collect::<Option<_>>().ok_or(Error::custom(UNEVEN))
    }
}

pub mod code {
    use serde_bytes::{ByteBuf, Bytes};

    use super::*;

    pub fn serialize<S: Serializer>(code: &Code, to: S) -> Result<S::Ok, S::Error> {
        BTreeMap::from_iter(code.pages().map(|(at, page)| (at, Bytes::new(page)))).serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Code, D::Error> {
        let mut code = Code::default();
        for (address, page) in BTreeMap::<u64, ByteBuf>::deserialize(from)? {
            code.insert(address, &page);
            if code.at(address).len() != page.len() {
                return Err(Error::custom("its code is not in whole pages"));
            }
        }
        Ok(code)
    }
}
