//! A cache study's counts, by instruction, function, data and loop.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use porbeagle_sim::{CacheLevel, Cause, Data, DataObject, DataUse, Event, LineCounts};

use super::{Place, Profile, Scope};
use crate::symbols::Name;

/// Each later use has less than this part of all lines.
const USES_EXAMINED: usize = 256;

/// The counts of both caches.
#[derive(Clone, Copy, Default)]
pub struct Usage([LineCounts; 2]);

impl Usage {
    fn add(&mut self, part: &DataUse) {
        self.0.iter_mut().zip(part.counts).for_each(|(sum, part)| *sum += part);
    }

    pub fn at(&self, level: CacheLevel) -> LineCounts {
        self.0[level as usize]
    }

    /// What it is ranked by: its misses, and the lines that prefetches moved for it.
    pub fn weight(&self, level: CacheLevel) -> u64 {
        let counts = self.at(level);
        counts.misses() + counts.prefetched + counts.unused
    }

    fn rank(&self) -> Reverse<u64> {
        Reverse(self.weight(CacheLevel::L1d) + self.weight(CacheLevel::L2))
    }
}

/// The loads and stores of one loop that share a steady stride. In each list the heaviest is first.
pub struct Walk {
    pub stride: u64,
    pub addresses: Vec<u64>,
    pub data: Vec<Data>,
    pub usage: Usage,
    /// How often its instructions ran.
    pub accesses: u64,
    /// The cycles that they waited for each cache's misses. Estimated if the run was not timed.
    pub stalls: [u64; 2],
}

impl Profile {
    fn uses(&self, scope: Scope) -> impl Iterator<Item = &DataUse> {
        self.cache_study.iter().flat_map(|it| &it.uses).filter(move |it| scope.covers(it.marked))
    }

    /// The study's counts for each value of `key`, the heaviest first.
    pub fn usage_by<K: Ord>(
        &self,
        scope: Scope,
        key: impl Fn(&DataUse) -> Option<K>,
    ) -> Vec<(K, Usage)> {
        let mut sums = BTreeMap::<K, Usage>::new();
        for (key, part) in self.uses(scope).filter_map(|part| Some((key(part)?, part))) {
            sums.entry(key).or_default().add(part);
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_by_key(|(_, usage)| usage.rank());
        sums
    }

    pub fn total_usage(&self) -> Usage {
        self.usage_by(Scope::Whole, |_| Some(())).pop().unwrap_or_default().1
    }

    /// By the address at which each function starts.
    pub fn usage_by_function(&self) -> Vec<(u64, Usage)> {
        self.usage_by(Scope::Whole, |it| self.function_at(it.address)?.address)
    }

    /// The bytes in the fetched lines that were used at all.
    pub fn fetched_bytes(&self, counts: LineCounts) -> u64 {
        counts.lines.saturating_mul(self.machine.line_bytes)
    }

    pub fn object(&self, data: Data) -> Option<&DataObject> {
        let objects = &self.cache_study.as_ref()?.objects;
        objects.binary_search_by_key(&data, |it| it.data).ok().map(|index| &objects[index])
    }

    /// The name of a global, or of the function that allocated.
    pub fn data_symbol(&self, data: Data) -> Option<Name> {
        self.object(data)?.symbol.as_deref().map(Name::of_symbol)
    }

    /// Where it was allocated. Of inlined code, such as a container's, the line is that of its user.
    pub fn allocation_site(&self, data: Data) -> Option<Place<'_>> {
        let (Data::Heap(address) | Data::Mapping(address)) = data else { return None };
        let source = self.inlined_at(address).or(self.sources.line(address));
        Some(Place { address, function: None, source })
    }

    /// `table`, `the stack` or `the heap from main (list.c:12)`.
    pub fn data_name(&self, data: Data) -> String {
        let symbol = self.data_symbol(data);
        let site = self
            .allocation_site(data)
            .map(|site| Place { function: symbol.as_ref(), ..site }.briefly());
        match data {
            Data::Global(address) => symbol.map_or(format!("{address:#x}"), |name| name.short),
            Data::Heap(_) => format!("heap from {}", site.unwrap_or_default()),
            Data::Mapping(_) => format!("mapping from {}", site.unwrap_or_default()),
            Data::Stack => "the stack".into(),
            Data::Allocator => "the allocator's own work".into(),
            Data::Code => "instruction fetches".into(),
            Data::Other => "unnamed memory".into(),
        }
    }

    /// The same within a sentence.
    pub fn data_phrase(&self, data: Data) -> String {
        match (data, self.data_name(data)) {
            (Data::Global(_), name) => format!("`{name}`"),
            (Data::Heap(_) | Data::Mapping(_), name) => format!("the {name}"),
            (_, name) => name,
        }
    }

    /// A sentence on the data and the kind of these instructions' L2 misses, or nothing without a study.
    pub fn l2_miss_origin(&self, scope: Scope, addresses: &[u64]) -> String {
        let key = |it: &DataUse| {
            (addresses.contains(&it.address) && it.data != Data::Code).then_some(it.data)
        };
        let parts = Vec::from_iter(
            self.usage_by(scope, key).into_iter().map(|(data, it)| (data, it.at(CacheLevel::L2))),
        );
        let all: LineCounts = parts.iter().map(|(_, counts)| *counts).sum();
        let Some((data, most)) = parts.iter().max_by_key(|(_, counts)| counts.misses()) else {
            return String::new();
        };
        let kinds = [(all.cold, "cold"), (all.capacity, "capacity"), (all.conflict, "conflict")];
        let (count, kind) = kinds.into_iter().max().unwrap_or_default();
        let [of_data, of_kind] =
            [most.misses(), count].map(|it| crate::wording::percent(it, all.misses()));
        format!(
            " Of the misses, {of_data} were in {} and {of_kind} were {kind} misses.",
            self.data_phrase(*data)
        )
    }

    pub fn walks(&self, scope: Scope) -> Vec<Walk> {
        let mut strided =
            Vec::from_iter(self.uses(scope).filter(|it| it.stride.is_some_and(|it| it != 0)));
        strided.sort_by_key(|it| Usage(it.counts).rank());
        strided.truncate(USES_EXAMINED);
        let spans = if strided.is_empty() { Vec::new() } else { self.loop_spans(scope) };
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for part in strided {
            let function = self.function_at(part.address).and_then(|row| row.address);
            let within = self.innermost_loop(&spans, part.address).map(|span| span.start);
            let stride = part.stride.map_or(0, i64::unsigned_abs);
            groups.entry((function, within, stride)).or_default().push(part);
        }
        groups.into_iter().map(|((.., stride), parts)| self.walk(scope, stride, &parts)).collect()
    }

    fn walk(&self, scope: Scope, stride: u64, parts: &[&DataUse]) -> Walk {
        let mut usage = Usage::default();
        parts.iter().for_each(|part| usage.add(part));
        let addresses = distinct(parts.iter().map(|it| it.address));
        let runs = |&it: &u64| self.count_in(it..=it, scope, Event::Instructions);
        let stalled =
            |cause| addresses.iter().map(|&it| self.causes_in(it..=it, scope)[cause]).sum::<u64>();
        let [l1, l2] = CacheLevel::BOTH.map(|level| usage.at(level).misses());
        let stalls = if self.models(Event::Cycles) {
            // Stores wait in their queue, for whichever cache most of them missed.
            let mut stalls = [Cause::L1dMiss, Cause::L2Miss].map(stalled);
            stalls[usize::from(2 * l2 > l1)] += stalled(Cause::StoreQueue);
            stalls
        } else {
            let l2_latency =
                self.machine.parameters.get("l2.latency").and_then(|it| it.parse().ok());
            [
                l1.saturating_sub(l2).saturating_mul(l2_latency.unwrap_or(0)),
                l2.saturating_mul(self.machine.memory_latency),
            ]
        };
        let (accesses, data) =
            (addresses.iter().map(runs).sum(), distinct(parts.iter().map(|it| it.data)));
        Walk { stride, addresses, data, usage, accesses, stalls }
    }
}

fn distinct<T: Copy + Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.filter(|&item| seen.insert(item)).collect()
}
