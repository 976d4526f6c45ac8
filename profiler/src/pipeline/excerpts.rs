//! Keeps a typical passage of each hot loop, from the bursts that a run sampled, and views it later.

use std::ops::RangeInclusive;

use porbeagle_sim::{Event, Fidelity, Machine, Recording, Timed};

use super::stretch::{self, Request};
use super::{Trace, View, take_timeline};
use crate::profile::Profile;
use crate::record::Excerpt;

const MOST_LOOPS: usize = 12;

/// A loop is hot if it has a share of the cycles of one in so many.
const HOT: u64 = 100;

/// The rows that are drawn of a loop that was not seen to go round.
const PASSAGE: usize = 64;

pub struct HotLoop {
    pub body: RangeInclusive<u64>,
    /// Those of its own instructions, without the loops within it.
    pub cycles: u64,
}

/// The hottest comes first.
pub fn hot_loops(profile: &Profile) -> Vec<HotLoop> {
    let scope = profile.mode.scope();
    let least = profile.totals.counts(scope)[Event::Cycles] / HOT;
    let all = profile.loops_by_heat(scope, |_| true).into_iter();
    let hot = all.take_while(|(cycles, _)| *cycles > least).take(MOST_LOOPS);
    hot.map(|(cycles, body)| HotLoop { body, cycles }).collect()
}

fn request(length: usize, start: Option<usize>) -> Request {
    Request { code: Vec::new(), loop_at: None, start, length, is_flexible: start.is_none() }
}

fn trace<'a>(profile: &'a Profile, timeline: &'a [Timed]) -> Trace<'a> {
    Trace { profile, timeline, is_full: false, relocation: None }
}

/// What a run sampled of its pipeline, if it was asked to.
pub struct Bursts(Option<Vec<Timed>>);

impl Bursts {
    pub fn take(recording: &mut Recording, were_asked_for: bool) -> Self {
        let has_any = were_asked_for && recording.fidelity == Fidelity::Cycle;
        Self(has_any.then(|| take_timeline(recording).0))
    }

    pub fn give_to(self, profile: &mut Profile) {
        if let Some(bursts) = self.0 {
            profile.keep_excerpts(choose(profile, &bursts));
        }
    }
}

fn choose(profile: &Profile, bursts: &[Timed]) -> Vec<Excerpt> {
    let excerpt = |HotLoop { body, .. }| {
        let round = stretch::going_round(&trace(profile, bursts), body.clone(), &request(1, None));
        let rows = match round {
            Some(stretch) => &bursts[*stretch.heads.first()?..=*stretch.heads.last()?],
            None => passage(bursts, &body)?,
        };
        Some(Excerpt { start: *body.start(), rows: rows.to_vec() })
    };
    hot_loops(profile).into_iter().filter_map(excerpt).collect()
}

/// Of the passages that have most instructions in `body`, the one of median cost.
fn passage<'a>(bursts: &'a [Timed], body: &RangeInclusive<u64>) -> Option<&'a [Timed]> {
    let within = |rows: &[Timed]| rows.iter().filter(|it| body.contains(&it.address)).count();
    let passages = bursts.chunk_by(stretch::follows).flat_map(|burst| {
        let first = burst.iter().position(|it| body.contains(&it.address));
        burst[first.unwrap_or(burst.len())..].chunks(PASSAGE)
    });
    let mut passages = Vec::from_iter(passages);
    let most = passages.iter().map(|rows| within(rows)).max()?;
    passages.retain(|rows| within(rows) == most);
    passages.sort_by_cached_key(|rows| rows.iter().map(Timed::total).sum::<u64>());
    passages.get(passages.len() / 2).copied()
}

impl HotLoop {
    /// Absent if no burst met the loop.
    pub fn view(&self, profile: &Profile, machine: &Machine) -> Option<View> {
        let excerpt =
            profile.excerpts.iter().flatten().find(|it| it.start == *self.body.start())?;
        let trace = trace(profile, &excerpt.rows);
        let stretch = stretch::going_round(&trace, self.body.clone(), &request(40, None))
            .or_else(|| stretch::straight(&trace, &request(PASSAGE, Some(0))).ok())?;
        Some(View::of(&trace, machine, stretch, Vec::new()))
    }
}
