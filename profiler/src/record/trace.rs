//! Adds up, averages and checks system traces.

use std::collections::HashMap;
use std::sync::Arc;

use porbeagle_sim::Note;
use porbeagle_sim::trace::{Dropped, Origin, Spread, Trace};

use super::Record;
use super::columns::MOST;
use super::merge::join;

/// The totals of both. Runs have no common clock, so the records are dropped. `paths` has the new
/// index of each of theirs.
pub(super) fn merge(
    ours: Option<Arc<Trace>>,
    theirs: Option<Arc<Trace>>,
    paths: &[u32],
) -> Option<Arc<Trace>> {
    let (mut sum, theirs) = (Arc::unwrap_or_clone(ours?), Arc::unwrap_or_clone(theirs?));
    if (sum.counts_cycles, sum.cpus) != (theirs.counts_cycles, theirs.cpus) {
        return None;
    }
    let records = |it: &Trace| it.log.len() + it.dropped.map_or(0, |dropped| dropped.count);
    sum.dropped = Some(Dropped { count: records(&sum) + records(&theirs), from: 0, to: 0 });
    sum.log = Default::default();
    sum.elapsed += theirs.elapsed;
    sum.ran_out_of_time |= theirs.ran_out_of_time;
    sum.names.extend(theirs.names);
    join(
        &mut sum.threads,
        theirs.threads,
        |thread| thread.id,
        |sum, part| {
            sum.ready.add(&part.ready);
            sum.busy.add(&part.busy);
            sum.user.add(&part.user);
            sum.system.add(&part.system);
            for (&priority, intervals) in &part.priorities {
                *sum.priorities.entry(priority).or_default() += intervals;
            }
        },
    );

    // Of the texts, only the names of errors are still wanted.
    let (mut texts, mut ids) = (Vec::new(), HashMap::new());
    let mut origins = theirs.origins;
    origins.iter_mut().for_each(|it| it.path = it.path.map(|path| paths[path as usize]));
    for (origins, old) in [(&mut sum.origins, &sum.texts), (&mut origins, &theirs.texts)] {
        for error in origins.iter_mut().filter_map(|origin| origin.totals.error.as_mut()) {
            *error = *ids.entry(old[*error as usize].clone()).or_insert_with_key(|name| {
                texts.push(name.clone());
                texts.len() as u32 - 1
            });
        }
    }
    sum.texts = texts;
    let key = |it: &Origin| (it.class, it.name.clone(), it.code, it.thread, it.path, it.address);
    join(&mut sum.origins, origins, key, |sum, part| sum.totals.add(&part.totals));
    Some(Arc::new(sum))
}

impl Record {
    /// Rounds each total of the trace to its mean over the runs. The extremes stay.
    pub(super) fn average_trace(&mut self) {
        let runs = self.runs;
        let Some(trace) = self.trace.as_mut().map(Arc::make_mut) else { return };
        let round = |count: &mut u64| *count = (*count + runs / 2) / runs;
        let spread = |it: &mut Spread| [&mut it.count, &mut it.total].into_iter().for_each(round);
        round(&mut trace.elapsed);
        for thread in &mut trace.threads {
            [&mut thread.busy, &mut thread.user, &mut thread.system, &mut thread.ready]
                .into_iter()
                .for_each(spread);
        }
        for it in trace.origins.iter_mut().map(|origin| &mut origin.totals) {
            [&mut it.cpu, &mut it.wait].into_iter().for_each(spread);
            let counts = [&mut it.bytes, &mut it.failures, &mut it.repeats];
            counts.into_iter().chain(&mut it.counts).for_each(round);
        }
    }

    /// Sleeps take no cycles, so only the trace can come to more than reports can add up.
    pub(super) fn drop_overlong_trace(&mut self) {
        if self.trace.take_if(|trace| !can_be_summed(trace)).is_some() {
            let message = "The system trace is left out, since its waits come to years. End it \
                           before the long ones with --trace-time.";
            self.notes.push(Note { message: message.into(), address: None });
        }
    }

    pub(super) fn trace_is_consistent(&self) -> bool {
        let Some(trace) = &self.trace else { return true };
        let is_within = |index: Option<u32>, length| index.is_none_or(|it| (it as usize) < length);
        let records = trace.log.iter().try_fold(0, |count, (_, entry)| {
            is_within(Some(entry.origin), trace.origins.len()).then_some(count + 1)
        });
        can_be_summed(trace)
            && (1..=1 << 16).contains(&trace.cpus)
            && trace.threads.is_sorted_by_key(|thread| thread.id)
            && trace.origins.iter().all(|it| {
                trace.thread(it.thread).is_some()
                    && is_within(it.path, self.paths.len())
                    && is_within(it.totals.error, trace.texts.len())
            })
            && records == Some(trace.log.len())
    }
}

fn can_be_summed(trace: &Trace) -> bool {
    let of_threads = trace.threads.iter().flat_map(|it| {
        let times = [it.busy, it.user, it.system, it.ready].map(|time| time.total.max(time.count));
        times.into_iter().chain(it.priorities.values().copied())
    });
    let of_origins = trace.origins.iter().map(|it| &it.totals).flat_map(|it| {
        let counts = [it.time(), it.count(), it.wait.count, it.bytes, it.failures, it.repeats];
        counts.into_iter().chain(it.counts.iter().copied())
    });
    let others = [trace.start, trace.elapsed, trace.dropped.map_or(0, |it| it.count)];
    let sum: u128 = of_threads.chain(of_origins).chain(others).map(u128::from).sum();
    sum <= u128::from(MOST) << 6
}
