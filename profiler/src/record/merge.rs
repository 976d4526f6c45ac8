//! Adds up runs of one program on one machine.

use std::collections::{BTreeMap, HashMap};

use enum_map::{EnumArray, EnumMap};
use porbeagle_sim::{CallPath, Counts, Ending, Event, LeftOut, Site};

use super::columns::MOST;
use super::{Image, Record};
use crate::wording;

/// The most points that are kept of the totals over time.
const PROGRESS_POINTS: usize = 1024;

pub fn add<K: EnumArray<u64> + Copy>(sum: &mut EnumMap<K, u64>, more: &EnumMap<K, u64>) {
    sum.iter_mut().for_each(|(key, count)| *count += more[key]);
}

/// Joins two lists that are sorted by `key`, adding up the items that share one.
pub(super) fn join<T, K: Ord>(
    ours: &mut Vec<T>,
    theirs: Vec<T>,
    key: impl Fn(&T) -> K,
    add: impl Fn(&mut T, &T),
) {
    ours.extend(theirs);
    ours.sort_by_key(&key);
    ours.dedup_by(|later, earlier| {
        let is_same = key(later) == key(earlier);
        if is_same {
            add(earlier, later);
        }
        is_same
    });
}

impl Record {
    /// Why the counts of `other` do not measure the same thing as these, if they do not.
    pub fn mismatch(&self, other: &Self) -> Option<String> {
        let [ours, theirs] = [self.fidelity, other.fidelity].map(wording::key);
        match self.machine.difference(&other.machine) {
            Some(difference) => Some(format!("they are from different machines: {difference}")),
            None => (ours != theirs)
                .then(|| format!("one is at {ours} fidelity and the other at {theirs}")),
        }
    }

    /// Adds the runs of `other`, as though they had followed these.
    pub fn merge(&mut self, other: Self) -> Result<(), String> {
        let is_same =
            |a: &Image, b: &Image| (&a.addresses, a.checksum) == (&b.addresses, b.checksum);
        let mut new_images = other.images.clone();
        new_images.retain(|theirs| !self.images.iter().any(|ours| is_same(ours, theirs)));
        let overlaps = |Image { addresses, .. }: &&Image| {
            self.images
                .iter()
                .any(|it| it.addresses.start < addresses.end && addresses.start < it.addresses.end)
        };
        let end = self.progress.last().copied().unwrap_or_default();
        if let Some(mismatch) = self.mismatch(&other) {
            return Err(format!("{mismatch}. Repeat one run with the options of the other"));
        } else if !is_same(&self.images[0], &other.images[0]) {
            return Err(
                "they are of different programs or builds. `porbeagle diff` compares those".into(),
            );
        } else if let Some(Image { name, .. }) = new_images.iter().find(overlaps) {
            return Err(format!(
                "one has {name} where the other has another library or build. `porbeagle diff` compares those"
            ));
        } else if self.runs + other.runs > u32::MAX.into()
            || other.progress.iter().flatten().any(|(event, count)| end[event] + count > MOST)
        {
            return Err("their counts are too large to add".into());
        }

        self.images.extend(new_images);
        let places = self.merge_paths(&other);
        self.trace = super::trace::merge(self.trace.take(), other.trace.clone(), &places);
        self.drop_overlong_trace();
        if self.processes != other.processes {
            self.processes.clear();
        }
        self.events.retain(|event| other.events.contains(event));
        self.runs += other.runs;
        self.trials.clear();
        self.stack_samples.clear();
        self.excerpts = self.excerpts.take().or(other.excerpts.clone());
        let (ours, theirs) = (self.left_out, other.left_out);
        self.left_out = LeftOut {
            before: ours.before + theirs.before,
            warm_up: ours.warm_up + theirs.warm_up,
            between: ours.between + theirs.between,
            after: ours.after + theirs.after,
        };
        // The first run that went wrong is the one to tell of.
        if self.ending == Ending::Exited(0) && other.ending != self.ending {
            (self.ending, self.stack) = (other.ending.clone(), other.stack.clone());
        }
        for (address, _) in other.code.pages() {
            let both = other.code.at(address).iter().zip(self.code_from(address));
            let page =
                Vec::from_iter(both.map(|(&theirs, ours)| if ours == 0 { theirs } else { ours }));
            self.code.insert(address, &page);
        }
        self.merge_progress(end, &other.progress);
        self.choices.merge(other.choices);
        self.targets.extend(other.targets);
        self.sources.merge(other.sources);
        self.cache_study = super::study::merge(self.cache_study.take(), other.cache_study);
        self.replayed = super::replay::merge(self.replayed.take(), other.replayed);
        self.heap = super::heap::merge(self.heap.take(), other.heap, &places);
        let new_notes =
            Vec::from_iter(other.notes.into_iter().filter(|it| !self.notes.contains(it)));
        self.notes.extend(new_notes);

        join(
            &mut self.sites,
            other.sites,
            |it| (it.address, it.marked),
            |sum, site| {
                let (mut events, mut causes) = (sum.counts(), sum.causes().collect());
                add(&mut events, &site.counts());
                add(&mut causes, &site.causes().collect());
                *sum = Site::new(sum.address, sum.marked, events, causes);
            },
        );
        join(
            &mut self.loops,
            other.loops,
            |it| (it.start, it.branch, it.marked),
            |sum, part| {
                sum.repeats += part.repeats;
                if let Some(trial) = part.alignment {
                    let trials = sum.alignment.get_or_insert_default();
                    trials.repeats += trial.repeats;
                    trials.cycles += trial.cycles;
                    trials.aligned_cycles += trial.aligned_cycles;
                }
            },
        );
        join(
            &mut self.miss_patterns,
            other.miss_patterns,
            |it| (it.address, it.marked),
            |sum, part| {
                sum.stride = if part.misses > sum.misses { part.stride } else { sum.stride };
                sum.misses += part.misses;
            },
        );
        join(
            &mut self.prefetches,
            other.prefetches,
            |it| (it.address, it.marked),
            |sum, part| {
                sum.useful += part.useful;
                sum.late += part.late;
                sum.unused += part.unused;
                sum.redundant += part.redundant;
                sum.dropped += part.dropped;
            },
        );
        // The first run's estimate stands.
        join(&mut self.unsimulated, other.unsimulated, |it| it.address, |_, _| {});
        join(&mut self.misaligned, other.misaligned, |it| it.0, |sum, part| sum.1 += part.1);
        Ok(())
    }

    /// Returns the new index of each of their paths.
    fn merge_paths(&mut self, other: &Self) -> Vec<u32> {
        let mut ids: HashMap<_, u32> = self.functions.iter().cloned().zip(0..).collect();
        let functions = Vec::from_iter(other.functions.iter().map(|function| {
            *ids.entry(function.clone()).or_insert_with(|| {
                self.functions.push(function.clone());
                self.functions.len() as u32 - 1
            })
        }));
        let key = |it: &CallPath| (it.parent, it.call_site, it.function, it.thread, it.supervisor);
        let mut known: BTreeMap<_, u32> = self.paths.iter().map(key).zip(0..).collect();
        let mut places: Vec<u32> = Vec::new();
        for path in &other.paths {
            let (parent, function) =
                (path.parent.map(|it| places[it as usize]), functions[path.function as usize]);
            let blank =
                CallPath { parent, function, calls: [0; 2], counts: Default::default(), ..*path };
            let place = *known.entry(key(&blank)).or_insert_with(|| {
                self.paths.push(blank);
                self.paths.len() as u32 - 1
            });
            let sum = &mut self.paths[place as usize];
            for half in 0..2 {
                sum.calls[half] += path.calls[half];
                add(&mut sum.counts[half], &path.counts[half]);
            }
            places.push(place);
        }
        places
    }

    /// Keeps the last point in each of equal stretches of instructions.
    fn merge_progress(&mut self, end: Counts, later: &[Counts]) {
        self.progress.extend(later.iter().map(|point| Counts::from_fn(|it| end[it] + point[it])));
        let whole = self.progress.last().map_or(0, |last| last[Event::Instructions]);
        let stretch = |point: &Counts| {
            point[Event::Instructions].saturating_sub(1)
                / whole.div_ceil(PROGRESS_POINTS as u64).max(1)
        };
        let stretches = self.progress.chunk_by(|a, b| stretch(a) == stretch(b));
        self.progress = stretches.filter_map(<[_]>::last).copied().collect();
    }
}
