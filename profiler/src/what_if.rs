//! Measures what advice would gain, by timing the run again with each fix.

use std::ops::ControlFlow;

use porbeagle_sim::{
    Change, Event, Experiment, Fix, Journal, Journalling, Machine, Options, Program, Readings,
    Recording,
};
use rayon::prelude::*;

use crate::advice::Advisory;
use crate::isa::Access;
use crate::profile::{Profile, Scope};
use crate::record::Trial;
use crate::wording::exact;

/// All that it takes to make a run again with no effect on the host.
pub struct Rerun<'a> {
    pub program: &'a Program,
    pub machine: &'a Machine,
    pub options: Options,
    pub journal: Journal,
    pub readings: Readings,
}

impl Rerun<'_> {
    /// Tries the fix of each advisory, in parallel. One that `is_stopped` cuts short, or that does not
    /// take the first run's path, gives no trial.
    pub fn measure(
        &self,
        profile: &Profile,
        advice: &[&Advisory],
        is_stopped: impl Fn() -> bool + Sync,
    ) -> Vec<Trial> {
        let (scope, totals) = (profile.mode.scope(), profile.totals);
        let trials = advice.par_iter().with_max_len(1).filter_map(|advisory| {
            let fix = advisory.fix.as_ref()?;
            let mut options = self.options.clone();
            options.journal = Journalling::Replay(self.journal.clone());
            options.experiment =
                Some(Experiment { fix: fix.clone(), readings: self.readings.clone() });
            let watch = |_: &_| {
                if is_stopped() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            let again = porbeagle_sim::run(self.program, self.machine, &options, watch).ok()?;
            let path = (&profile.ending, totals.counts(Scope::Whole)[Event::Instructions]);
            ((&again.ending, again.totals[Event::Instructions]) == path).then(|| {
                let (change, is_upper_bound) = describe(profile, fix);
                Trial {
                    rule: advisory.rule.into(),
                    address: advisory.place.map(|place| place.address),
                    is_marked: scope == Scope::Marked,
                    change,
                    gain: totals.counts(scope)[Event::Cycles] as i64 - cycles(&again, scope) as i64,
                    is_upper_bound,
                }
            })
        });
        trials.collect()
    }
}

fn cycles(recording: &Recording, scope: Scope) -> u64 {
    recording.paths.iter().map(|path| scope.sum(path.counts.map(|it| it[Event::Cycles]))).sum()
}

/// What the fix times, and whether that is better than any real code could be.
fn describe(profile: &Profile, fix: &Fix) -> (String, bool) {
    let is_hint = |address: &_| {
        let mut sites = profile.sites_in(Clone::clone(address), Scope::Whole);
        sites.all(|site| {
            matches!(profile.access(site.address), Some(Access::Prefetch | Access::Overwrite))
        })
    };
    let (change, is_upper_bound) = match fix.change {
        Change::AlignLoop => ("with the loop aligned", false),
        Change::Hit => ("with these misses gone", true),
        Change::Translate => ("with these TLB misses gone", true),
        Change::Prefetch(distance) => {
            return (
                format!("with a prefetch {} bytes ahead", exact(distance.unsigned_abs())),
                false,
            );
        }
        Change::Overwrite => ("with these lines written but not read", false),
        Change::Retain => ("with ordinary accesses", false),
        Change::AlignData => ("with these accesses aligned", false),
        Change::Forward => ("with no wait for the store", true),
        Change::Normalize => ("with no denormal numbers", false),
        Change::Predict => ("with every prediction here right", true),
        Change::Remove if fix.addresses.iter().all(is_hint) => ("without this hint", false),
        _ => ("with this work free", true),
    };
    (change.into(), is_upper_bound)
}
