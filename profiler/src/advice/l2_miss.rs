//! `l2-miss`: the loads and stores that wait longest for memory.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use porbeagle_sim::{Cause, Change, Counts, Event, Fix};
use serde_json::json;

use super::Advisory;
use crate::isa::{Access, Overwriting};
use crate::profile::{Misses, Profile, Scope};
use crate::wording::{self, counted, exact, percent, ratio};

/// A program's start-up has more cold misses than this, but never in one loop.
const LEAST_MISSES: u64 = 100;

/// The least share of the run that a stall must have to be worth a reader's time.
const LEAST_SHARE: f64 = 0.01;

/// The fewest missing lines by which a prefetch should be ahead.
const LEAST_AHEAD: u64 = 2;

/// A loop that takes this share of the rate that the bus sustains has little to gain from a prefetch.
const BUSY_BUS: f64 = 0.75;

/// Loads, or stores, that miss for one reason: they share a loop and a stride. The one that misses
/// most comes first.
struct Stream(Vec<Misses>);

impl Stream {
    fn misses(&self) -> u64 {
        self.0.iter().map(|member| member.count).sum()
    }

    fn lines(&self) -> u64 {
        self.0.iter().map(|member| member.lines).sum()
    }

    /// The adjacent-line prefetcher alone can double the lines.
    fn is_mostly_prefetched(&self) -> bool {
        self.lines() > 3 * self.misses()
    }

    fn stall(&self) -> Option<u64> {
        self.0.iter().map(|member| member.stall).sum()
    }
}

pub fn advise(profile: &Profile, scope: Scope) -> Vec<Advisory<'_>> {
    let time = profile.totals.counts(scope)[profile.time_event()];
    let mut streams = streams(profile, scope);
    streams.retain(|stream| {
        // Without cycles, weigh a miss as its full latency and an instruction as one cycle.
        let cost = stream.stall().unwrap_or(stream.misses() * profile.machine.memory_latency);
        stream.misses() >= LEAST_MISSES && ratio(cost, time) >= LEAST_SHARE
    });
    streams.sort_by_key(|stream| std::cmp::Reverse(stream.misses()));
    streams.iter().map(|stream| advisory(profile, scope, stream)).collect()
}

fn streams(profile: &Profile, scope: Scope) -> Vec<Stream> {
    let mut streams = BTreeMap::<_, Vec<_>>::new();
    for misses in profile.l2_misses(scope) {
        // A function with no loop of its own is the body of its caller's.
        let function = profile.function_at(misses.address).and_then(|row| row.address);
        let origin = (function, misses.within.clone().map(RangeInclusive::into_inner));
        streams.entry((origin, misses.is_store, misses.stride)).or_default().push(misses);
    }
    streams.into_values().map(Stream).collect()
}

fn advisory<'a>(profile: &'a Profile, scope: Scope, stream: &Stream) -> Advisory<'a> {
    let Misses { address, is_store, stride, ref within, .. } = stream.0[0];
    let (misses, stall) = (stream.misses(), stream.stall());
    let kind = if is_store { "store" } else { "load" };
    let instruction = profile.disassembly(address).unwrap_or_default();
    let home = if within.is_some() { "loop" } else { "function" };
    let company = match stream.0.len() as u64 - 1 {
        0 => String::new(),
        others => format!(" and {} in its {home}", counted(others, &format!("other {kind}"))),
    };
    let pattern = match stride {
        _ if profile.access(address) == Some(Access::Block) => "in whole blocks".into(),
        None => "with no steady stride".into(),
        Some(0) => "at one address".into(),
        Some(step) => {
            let direction = if step < 0 { " backwards" } else { "" };
            format!("with a stride of {}{direction}", counted(step.unsigned_abs(), "byte"))
        }
    };
    let mut finding = format!(
        "`{instruction}`{company} missed L2 {} times ({} of L2 misses), {pattern}.",
        exact(misses),
        percent(misses, profile.totals.counts(scope)[Event::L2Misses]),
    );
    let (unit, units) = if stream.is_mostly_prefetched() {
        let more = counted(stream.lines() - misses, "more line");
        finding += &format!(" The hardware prefetched {more}.");
        ("line", stream.lines())
    } else {
        ("miss", misses)
    };
    if let Some(stall) = stall {
        let each = ratio(stall, units);
        finding +=
            &format!(" Each {unit} exposed {each:.0} cycles of stall; a fix may win back less.");
    }
    Advisory {
        rule: "l2-miss",
        place: Some(profile.place(address)),
        finding,
        evidence: json!({
            "instruction": instruction,
            "access": kind,
            "addresses": Vec::from_iter(stream.0.iter().map(|member| member.address)),
            "misses": misses,
            "stride": stride,
        }),
        cycles: stall,
        fix: Some(Fix::at(Change::Hit, stream.0.iter().map(|member| member.address))),
        remedy: remedy(profile, scope, stream),
    }
}

fn remedy(profile: &Profile, scope: Scope, stream: &Stream) -> String {
    let Misses { address, is_store, stride, ref within, .. } = stream.0[0];
    let (line, l2) = (profile.machine.line_bytes, wording::bytes(profile.machine.l2_bytes));
    let in_pieces = format!("in pieces that fit the {l2} L2");
    let step = match stride {
        _ if profile.access(address) == Some(Access::Block) => {
            return format!(
                "A block instruction already moves whole lines in order, so the limit is memory. \
                 Copy or clear less, or use the data {in_pieces}."
            );
        }
        None => {
            return format!(
                "Change the layout: keep data that is used together side by side (arrays, not \
                 linked nodes), or work on it {in_pieces}. A prefetch helps only if the address is \
                 known well before its use."
            );
        }
        Some(0) => {
            return format!(
                "Other data evicts this line between uses. Do the work between them {in_pieces}."
            );
        }
        Some(stride) => stride.unsigned_abs(),
    };
    let has = |access| within.clone().is_some_and(|body| profile.has_access(body, access));
    let is_dense = step <= line * stream.0.len() as u64;
    let ahead =
        exact(lines_ahead(profile, scope, stream, step) * if is_dense { line } else { step });
    let prefetching = profile.isa.prefetching();
    let prefetch = if is_store { prefetching.for_store } else { prefetching.for_load };
    let needless =
        prefetching.is_automatic.then(|| why_not_prefetch(profile, scope, stream, step)).flatten();
    let hint = match (profile.isa.overwriting(), needless) {
        (Overwriting::ZeroLine(dcbz), _) if is_store && is_merged(profile, scope, stream) => {
            return format!(
                "These stores fill whole lines without reading them, so `{dcbz}` would gain little: \
                 the limit is writing to memory. Write less, or reuse the buffer {in_pieces}."
            );
        }
        (Overwriting::ZeroLine(dcbz), _) if is_store && has(Access::Overwrite) => format!(
            "The loop zeroes blocks, yet its stores still miss. Claim every {line}-byte line with \
             `{dcbz}` before the first store to it."
        ),
        (Overwriting::ZeroLine(dcbz), _) if is_store && is_dense => format!(
            "If the old contents are not needed, claim each {line}-byte line with `{dcbz}` first, \
             which zeroes it without reading memory. Otherwise prefetch with {prefetch} {ahead} \
             bytes ahead."
        ),
        (Overwriting::NonTemporal(stores), _) if is_store && is_dense => format!(
            "Each {line}-byte line is read before it is written. If the loop fills whole lines that \
             are not read again soon, use {stores}, which skip the read, and end with `sfence`. \
             Otherwise reuse the buffer {in_pieces}."
        ),
        (_, Some(reason)) => format!(
            "{reason}, so a prefetch instruction would gain little. Move fewer bytes, with smaller \
             types or by joining passes over the data, or work on it {in_pieces}."
        ),
        _ if has(Access::Prefetch) => format!(
            "The loop prefetches, but not this data or not in time: aim {ahead} bytes ahead. If it \
             already does, the bus is the limit, and only moving fewer bytes will help."
        ),
        _ => format!("Prefetch with {prefetch} {ahead} bytes ahead."),
    };
    if is_dense {
        return hint;
    }
    format!(
        "Reorder the loops or the data so that accesses are adjacent. Until then each one takes a \
         whole line over the bus, which limits the gain of the next best fix. {hint}"
    )
}

/// Why software need not prefetch a steady stride, on a processor that does much of that itself.
fn why_not_prefetch(profile: &Profile, scope: Scope, stream: &Stream, step: u64) -> Option<String> {
    let machine = &profile.machine;
    let counts = stream.0[0]
        .within
        .clone()
        .map(|body| Counts::from_fn(|event| profile.count_in(body.clone(), scope, event)));
    let rate =
        counts.and_then(|counts| profile.rates(&counts)).map_or(0.0, |it| it.read + it.write);
    let is_streamed = step <= machine.streamed_stride * stream.0.len() as u64;
    if rate >= BUSY_BUS * machine.bus_sustained {
        let [rate, most] = [rate, machine.bus_sustained].map(|it| exact(it.round() as u64));
        Some(format!("The loop already moves {rate} MB/s on a bus that sustains about {most}"))
    } else {
        (is_streamed && stream.is_mostly_prefetched()).then(|| {
            "The hardware already prefetches this stream, except at the start of each page".into()
        })
    }
}

/// Whether most of the lines that stores missed were claimed without being read from memory.
fn is_merged(profile: &Profile, scope: Scope, stream: &Stream) -> bool {
    let read = |it: &Misses| profile.count_in(it.address..=it.address, scope, Event::BusReadBytes);
    2 * stream.0.iter().map(read).sum::<u64>() < stream.misses() * profile.machine.line_bytes
}

/// How many misses apart a prefetch and its use must be for the work between to cover the latency.
fn lines_ahead(profile: &Profile, scope: Scope, stream: &Stream, step: u64) -> u64 {
    let Some(body) = stream.0[0].within.clone() else { return LEAST_AHEAD };
    let causes = profile.causes_in(body.clone(), scope);
    let work = profile.count_in(body, scope, profile.time_event())
        - causes[Cause::L2Miss]
        - causes[Cause::StoreQueue];
    let (prefetching, line) = (profile.isa.prefetching(), profile.machine.line_bytes);
    // Prefetches that come late hide misses, so the lines are counted from the stride.
    let runs = |it: &Misses| profile.count_in(it.address..=it.address, scope, Event::Instructions);
    let misses = match prefetching.is_automatic {
        true => stream.0.iter().map(runs).sum::<u64>() * step.min(line) / line,
        false => stream.misses(),
    };
    let work_per_miss = (work / misses.max(1)).max(1);
    let needed = profile.machine.memory_latency.div_ceil(work_per_miss);
    needed.clamp(LEAST_AHEAD, prefetching.most_ahead)
}
