//! Chooses the part of a timeline that is measured, and the part that is drawn.

use std::cmp::Reverse;
use std::ops::{Range, RangeInclusive};

use porbeagle_sim::{Event, Timed};

use super::Trace;
use crate::profile::Scope;
use crate::wording::counted;

/// A loop stands for its function if it has a share of its cycles of one in so many.
const HOT: u64 = 8;

/// The most iterations that are drawn unless more rows are asked for.
const FEW_ITERATIONS: usize = 4;

/// How many times its usual length a view may run to, so as to show an iteration or a call whole.
const GRACE: usize = 5;

/// So many iterations in a row are as good as any more.
const ENOUGH: usize = 256;

/// The longest cycle of iterations' costs that is looked for.
const LONGEST_PERIOD: usize = 64;

/// What the user wants to see.
pub struct Request {
    /// The code in which to look for loops. All of it, if this is empty.
    pub code: Vec<Range<u64>>,
    /// The loop that holds this address, and not the hottest.
    pub loop_at: Option<u64>,
    /// No loop, but what follows so many instructions of a call.
    pub start: Option<usize>,
    /// How many rows to draw.
    pub length: usize,
    /// Whether `length` may give way, to fit whole iterations or a whole call.
    pub is_flexible: bool,
}

pub enum Subject {
    /// A snippet with no loop, so many times over.
    Repeated { times: usize },
    Loop {
        /// Its first instruction and its last branch back.
        body: RangeInclusive<u64>,
        /// The call in which it ran, if a function was named.
        call: Option<u64>,
        /// How many iterations in a row were seen.
        seen: usize,
        /// Its iterations in the whole run, and the cycles of its own instructions.
        in_all: (u64, u64),
    },
    /// These instructions of a call or of the run, counted from 0.
    Straight { call: Option<u64>, instructions: Range<usize>, is_whole: bool },
}

/// Rows of the timeline.
pub struct Stretch {
    pub subject: Subject,
    /// Where each iteration begins.
    pub heads: Vec<usize>,
    pub measured: Range<usize>,
    /// The numbers of the iterations that `measured` holds.
    pub iterations: Option<Range<usize>>,
    pub shown: Range<usize>,
}

pub fn choose(
    trace: &Trace,
    request: &Request,
    notes: &mut Vec<String>,
) -> Result<Stretch, String> {
    let timeline = trace.timeline;
    if request.start.is_some() {
        return straight(trace, request);
    }
    if let Some(relocation) = trace.relocation.as_ref().filter(|it| it.is_repeated) {
        let is_head =
            |&row: &usize| trace.origin_of(timeline[row].address) == relocation.original.start;
        let edges = Vec::from_iter((0..timeline.len()).filter(is_head).chain([timeline.len()]));
        let subject = Subject::Repeated { times: edges.len() - 1 };
        if request.loop_at.is_none() {
            return Ok(steady(timeline, edges, subject, request));
        }
    }
    for (rank, body) in hot_loops(trace, request).into_iter().enumerate() {
        let start = trace.origin_of(*body.start());
        if let Some(stretch) = going_round(trace, body, request) {
            return Ok(stretch);
        }
        if rank == 0 && trace.relocation.is_none() {
            notes.push(format!(
                "The hottest loop, at {start:#x}, was not seen to go round three times in a row. \
                 Try --call or --start."
            ));
        }
    }
    match request.loop_at {
        Some(address) => Err(format!(
            "no loop around {address:#x} was seen to go round three times in a row: check the \
             address with `porbeagle annotate`, or try --call or --start"
        )),
        None => straight(trace, request),
    }
}

/// The steady state of a loop, if it was seen to go round three times in a row.
pub fn going_round(trace: &Trace, body: RangeInclusive<u64>, request: &Request) -> Option<Stretch> {
    let edges = Some(typical_run(trace, &body, request)).filter(|edges| edges.len() > 2)?;
    let count = |range, event| trace.profile.count_in(range, Scope::Whole, event);
    let iterations = count(*body.start()..=*body.start(), Event::Instructions);
    let subject = Subject::Loop {
        body: trace.origin_of(*body.start())..=trace.origin_of(*body.end()),
        call: call_of(&trace.timeline[edges[0]]),
        seen: edges.len(),
        in_all: (iterations, count(body, Event::Cycles)),
    };
    Some(steady(trace.timeline, edges, subject, request))
}

/// Whether no instruction was left out between them to save room.
pub fn follows(before: &Timed, after: &Timed) -> bool {
    before.number + 1 == after.number
}

fn call_of(timed: &Timed) -> Option<u64> {
    (timed.call > 0).then_some(timed.call)
}

impl Request {
    fn covers(&self, address: u64) -> bool {
        self.code.is_empty() || self.code.iter().any(|it| it.contains(&address))
    }
}

/// The loops that are worth showing, the best first.
fn hot_loops(trace: &Trace, request: &Request) -> Vec<RangeInclusive<u64>> {
    let profile = trace.profile;
    let heats = profile.loops_by_heat(Scope::Whole, |start| request.covers(start));
    if let Some(address) = request.loop_at {
        let holds = |it: &RangeInclusive<u64>| {
            (trace.origin_of(*it.start())..=trace.origin_of(*it.end())).contains(&address)
        };
        let around = heats.into_iter().map(|(_, body)| body).filter(holds);
        return Vec::from_iter(
            around.min_by_key(|body| (body.end() - body.start(), *body.start())),
        );
    }
    let sites = profile.sites.iter().filter(|site| request.covers(site.address));
    let whole: u64 = sites.map(|site| site.count(Event::Cycles)).sum();
    let in_loops: u64 = heats.iter().map(|(heat, _)| heat).sum();
    // Where the time is spread over many loops, the hottest still stands for them.
    let least = if in_loops > whole / 2 { heats[0].0 / HOT } else { whole / HOT };
    heats.into_iter().filter(|(heat, _)| *heat > least).map(|(_, body)| body).collect()
}

/// The rows at which the head of `body` ran, in one run of its iterations: of those that are long,
/// the one of median speed.
fn typical_run(trace: &Trace, body: &RangeInclusive<u64>, request: &Request) -> Vec<usize> {
    let function = trace.profile.function_at(*body.start()).and_then(|it| it.address).unwrap_or(0);
    let (mut runs, mut run) = (Vec::new(), Vec::<usize>::new());
    let mut before: Option<&Timed> = None;
    for (row, timed) in trace.timeline.iter().enumerate() {
        let is_head = timed.address == *body.start();
        let comes_round =
            before.is_some_and(|it| body.contains(&it.address) && it.call == timed.call);
        // Code after the body may have been moved out of line. Code before it is an outer loop's.
        let has_left = (function..*body.start()).contains(&timed.address);
        let is_after_gap = before.is_some_and(|it| !follows(it, timed));
        if is_after_gap || is_head && !comes_round || has_left && request.covers(timed.address) {
            runs.extend((!run.is_empty()).then(|| std::mem::take(&mut run)));
        }
        run.extend(is_head.then_some(row));
        before = Some(timed);
    }
    runs.push(run);
    let longest = runs.iter().map(Vec::len).max().unwrap_or(0);
    runs.retain(|run| run.len() >= (longest / 2).clamp(3, ENOUGH));
    runs.sort_by_cached_key(|run| {
        let later = &run[(run.len() - 1) / 2..];
        let cycles: u64 =
            trace.timeline[later[0]..later[later.len() - 1]].iter().map(Timed::total).sum();
        (100 * cycles / (later.len() as u64 - 1), Reverse(run.len()))
    });
    let median = runs.len().saturating_sub(1) / 2;
    runs.into_iter().nth(median).unwrap_or_default()
}

/// Measures the later half of the iterations that lie between `edges`, in whole periods if their
/// costs repeat. Draws the few that are most like the mean without being faster.
fn steady(timeline: &[Timed], edges: Vec<usize>, subject: Subject, request: &Request) -> Stretch {
    let cost = |pair: &[usize]| timeline[pair[0]..pair[1]].iter().map(Timed::total).sum::<u64>();
    let costs = Vec::from_iter(edges.windows(2).map(cost));
    let (all, later) = (costs.len(), &costs[costs.len() / 2..]);
    let mut periods = 1..=LONGEST_PERIOD.min(later.len() / 2);
    let period = periods.find(|&it| later[it..] == later[..later.len() - it]).unwrap_or(1);
    let count = later.len() / period * period;
    let (first, total) = (all - count, costs[all - count..].iter().sum::<u64>());
    let measured = edges[first]..edges[all];

    let size = measured.len().div_ceil(count);
    let usual = request.length.div_ceil(size);
    let is_brief = request.is_flexible && request.length < 100;
    let wanted = if is_brief { usual.min(FEW_ITERATIONS) } else { usual }.min(all);
    let sums = Vec::from_iter([0].into_iter().chain(costs.iter().scan(0, |sum, cost| {
        *sum += cost;
        Some(*sum)
    })));
    let mean = total * wanted as u64 / count as u64;
    let from = (first.min(all - wanted)..=all - wanted).min_by_key(|&from| {
        let cost = sums[from + wanted] - sums[from];
        (cost < mean, cost.abs_diff(mean))
    });
    let from = from.unwrap_or(0);
    let shown = edges[from]..edges[from + wanted].min(edges[from] + request.most_rows());
    Stretch { subject, heads: edges, measured, iterations: Some(first + 1..all + 1), shown }
}

impl Request {
    fn most_rows(&self) -> usize {
        if self.is_flexible { self.length * GRACE } else { self.length }
    }
}

/// Of several calls, takes the one of median cost among the later half, which are warm.
pub fn straight(trace: &Trace, request: &Request) -> Result<Stretch, String> {
    let (timeline, is_full) = (trace.timeline, trace.is_full);
    let mut calls = Vec::new();
    for call in timeline.chunk_by(|a, b| a.call == b.call && follows(a, b)) {
        let start = calls.last().map_or(0, |it: &Range<usize>| it.end);
        calls.push(start..start + call.len());
    }
    let lacks_nothing = !is_full && timeline.windows(2).all(|it| follows(&it[0], &it[1]));
    let is_joined = |edge: usize| match timeline.get(edge) {
        Some(after) => edge == 0 || follows(&timeline[edge - 1], after),
        None => lacks_nothing,
    };
    let is_whole = |call: &Range<usize>| is_joined(call.start) && is_joined(call.end);
    match calls.iter().any(is_whole) {
        true => calls.retain(is_whole),
        false => calls.truncate(1),
    }
    let skip = request.start.unwrap_or(0);
    let longest = calls.iter().map(Range::len).max().unwrap_or(0);
    calls.retain(|call| call.len() > skip);
    let mut warm = calls.split_off(calls.len() / 2);
    warm.sort_by_cached_key(|call| timeline[call.clone()].iter().map(Timed::total).sum::<u64>());
    let Some(call) = warm.get(warm.len().saturating_sub(1) / 2) else {
        let had = counted(longest as u64, "instruction");
        return Err(match is_full {
            true => format!("only the first {had} are kept: go further with --skip"),
            false => format!("--start {skip} is past the end: there are only {had}"),
        });
    };
    let start = call.start + skip;
    let shown = start..call.end.min(start + request.most_rows());
    let measured = if request.start.is_some() { shown.clone() } else { call.clone() };
    let subject = Subject::Straight {
        call: call_of(&timeline[start]),
        instructions: skip..skip + measured.len(),
        is_whole: measured == *call && is_whole(call),
    };
    Ok(Stretch { subject, heads: Vec::new(), measured, iterations: None, shown })
}
