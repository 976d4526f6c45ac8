//! Checks, adds up and averages cache studies.

use porbeagle_sim::{CacheLevel, CacheStudy, DataUse, Site};

use super::Record;
use super::columns::MOST;
use super::merge::join;

fn place(of: &DataUse) -> (u64, bool) {
    (of.address, of.marked)
}

fn misses_at(sites: &[Site], place: (u64, bool), level: CacheLevel) -> u64 {
    let found = sites.binary_search_by_key(&place, |site| (site.address, site.marked));
    found.map_or(0, |index| sites[index].count(level.misses()))
}

/// Scales `parts` so that they sum to `whole`.
fn apportion(parts: Vec<&mut u64>, whole: u64) {
    let old: u128 = parts.iter().map(|part| u128::from(**part)).sum();
    let (mut seen, mut given) = (0, 0);
    for part in parts {
        seen += u128::from(*part);
        *part = (seen * u128::from(whole) / old.max(1)) as u64 - given;
        given += *part;
    }
}

/// Adds `theirs` to `ours`. A study of only some of the runs would not sum to their misses.
pub(super) fn merge(ours: Option<CacheStudy>, theirs: Option<CacheStudy>) -> Option<CacheStudy> {
    let (mut sum, theirs) = ours.zip(theirs)?;
    let add = |sums: &mut Vec<u64>, more: &[u64]| {
        sums.resize(sums.len().max(more.len()), 0);
        sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
    };
    for (sum, more) in sum.sets.iter_mut().zip(&theirs.sets) {
        add(&mut sum.accesses, &more.accesses);
        add(&mut sum.misses, &more.misses);
    }
    add(&mut sum.reuses, &theirs.reuses);
    sum.first_uses += theirs.first_uses;
    join(
        &mut sum.uses,
        theirs.uses,
        |it| (place(it), it.data),
        |sum, part| {
            sum.stride =
                if part.counts[0].lines > sum.counts[0].lines { part.stride } else { sum.stride };
            sum.counts.iter_mut().zip(part.counts).for_each(|(sum, part)| *sum += part);
        },
    );
    join(
        &mut sum.objects,
        theirs.objects,
        |it| it.data,
        |sum, part| {
            (sum.blocks, sum.largest) =
                (sum.blocks.max(part.blocks), sum.largest.max(part.largest));
        },
    );
    Some(sum)
}

/// A study leaves out the misses of the emulated kernel, which have no site.
fn all_misses(sites: &[Site], level: CacheLevel) -> u64 {
    sites.iter().map(|site| site.count(level.misses())).sum()
}

impl Record {
    /// Whether the study, if there is one, has a possible shape and sums to the sites' misses.
    pub(super) fn study_is_consistent(&self) -> bool {
        let Some(study) = &self.cache_study else { return true };
        let counts = study
            .uses
            .iter()
            .flat_map(|it| it.counts)
            .flat_map(|mut it| it.each_mut().map(|it| *it));
        let sets = study.sets.iter().flat_map(|it| it.accesses.iter().chain(&it.misses));
        let all = counts.chain(sets.chain(&study.reuses).chain([&study.first_uses]).copied());
        let has_shape = study.sets.iter().all(|it| {
            it.misses.len().is_power_of_two()
                && it.misses.len() == it.accesses.len()
                && [it.ways, it.tag_bytes].iter().all(|it| (1..1 << 16).contains(it))
        });
        let sums = |level: CacheLevel| {
            let misses = |uses: &[DataUse]| {
                uses.iter().map(|it| it.counts[level as usize].misses()).sum::<u64>()
            };
            let whole = all_misses(&self.sites, level);
            let mut instructions = study.uses.chunk_by(|a, b| place(a) == place(b));
            instructions.all(|own| misses(own) == misses_at(&self.sites, place(&own[0]), level))
                && misses(&study.uses) == whole
                && study.sets[level as usize].misses.iter().sum::<u64>() == whole
        };
        has_shape
            && study.reuses.len() <= u32::BITS as usize + 1
            && all.map(u128::from).sum::<u128>() <= MOST.into()
            && study.uses.is_sorted_by_key(|it| (place(it), it.data))
            && study.objects.is_sorted_by_key(|it| it.data)
            && CacheLevel::BOTH.into_iter().all(sums)
    }

    /// Divides the study by the number of runs, once the sites and the totals have been.
    pub(super) fn average_study(&mut self) {
        let Some(study) = &mut self.cache_study else { return };
        let round = |count: &mut u64| *count = (*count + self.runs / 2) / self.runs;
        for level in CacheLevel::BOTH {
            for own in study.uses.chunk_by_mut(|a, b| place(a) == place(b)) {
                let (whole, mut misses) =
                    (misses_at(&self.sites, place(&own[0]), level), Vec::new());
                for part in own {
                    let [cold, capacity, conflict, rest @ ..] =
                        part.counts[level as usize].each_mut();
                    misses.extend([cold, capacity, conflict]);
                    rest.into_iter().for_each(round);
                }
                apportion(misses, whole);
            }
            let sets = &mut study.sets[level as usize];
            let whole = all_misses(&self.sites, level);
            apportion(sets.misses.iter_mut().collect(), whole);
            sets.accesses.iter_mut().for_each(round);
        }
        study.reuses.iter_mut().chain([&mut study.first_uses]).for_each(round);
    }
}
