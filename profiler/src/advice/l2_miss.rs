//! `l2-miss`: the loads and stores that wait longest for memory.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use porbeagle_sim::{Cause, Event};
use serde_json::json;

use super::Advisory;
use crate::profile::{Access, Misses, Profile, Scope};
use crate::wording::{self, counted, exact, percent, ratio};

/// A program's start-up has more cold misses than this, but never in one loop.
const LEAST_MISSES: u64 = 100;

/// The least share of the run that a stall must have to be worth a reader's time.
const LEAST_SHARE: f64 = 0.01;

/// How many missing lines ahead to prefetch. The 7450 tracks only five misses, the load's own included.
const LINES_AHEAD: RangeInclusive<u64> = 2..=4;

/// Loads, or stores, that miss for one reason: they share a loop and a stride. The one that misses
/// most comes first.
struct Stream(Vec<Misses>);

impl Stream {
    fn misses(&self) -> u64 {
        self.0.iter().map(|member| member.count).sum()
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
    if let Some(stall) = stall {
        let each = ratio(stall, misses);
        finding +=
            &format!(" Each miss exposed {each:.0} cycles of stall; a fix may win back less.");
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
        remedy: remedy(profile, scope, stream),
    }
}

fn remedy(profile: &Profile, scope: Scope, stream: &Stream) -> String {
    let Misses { is_store, stride, ref within, .. } = stream.0[0];
    let (line, l2) = (profile.machine.line_bytes, wording::bytes(profile.machine.l2_bytes));
    let dcbz = profile.machine.zero_line_mnemonic;
    let in_pieces = format!("in pieces that fit the {l2} L2");
    let step = match stride {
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
    let ahead = exact(lines_ahead(profile, scope, stream) * if is_dense { line } else { step });
    let hint = match is_store {
        true if is_merged(profile, scope, stream) => {
            return format!(
                "These stores fill whole lines without reading them, so `{dcbz}` would gain little: \
                 the limit is writing to memory. Write less, or reuse the buffer {in_pieces}."
            );
        }
        true if has(Access::ZeroLine) => {
            format!(
                "The loop zeroes blocks, yet its stores still miss. Claim every {line}-byte line with \
             `{dcbz}` before the first store to it."
            )
        }
        true if is_dense => format!(
            "If the old contents are not needed, claim each {line}-byte line with `{dcbz}` first, \
             which zeroes it without reading memory. Otherwise prefetch with `dcbtst` {ahead} \
             bytes ahead."
        ),
        _ if has(Access::Prefetch) => format!(
            "The loop prefetches, but not this data or not in time: aim {ahead} bytes ahead. If it \
             already does, the bus is the limit, and only moving fewer bytes will help."
        ),
        true => format!("Prefetch with `dcbtst` {ahead} bytes ahead."),
        false => format!("Prefetch with `dcbt` (`__builtin_prefetch` in C) {ahead} bytes ahead."),
    };
    if is_dense {
        return hint;
    }
    format!(
        "Reorder the loops or the data so that accesses are adjacent. Until then each one takes a \
         whole line over the bus, which limits the gain of the next best fix. {hint}"
    )
}

/// Whether most of the lines that stores missed were claimed without being read from memory.
fn is_merged(profile: &Profile, scope: Scope, stream: &Stream) -> bool {
    let read = |it: &Misses| profile.count_in(it.address..=it.address, scope, Event::BusReadBytes);
    2 * stream.0.iter().map(read).sum::<u64>() < stream.misses() * profile.machine.line_bytes
}

/// How many misses apart a prefetch and its use must be for the work between to cover the latency.
fn lines_ahead(profile: &Profile, scope: Scope, stream: &Stream) -> u64 {
    let Some(body) = stream.0[0].within.clone() else { return *LINES_AHEAD.start() };
    let causes = profile.causes_in(body.clone(), scope);
    let work = profile.count_in(body, scope, profile.time_event())
        - causes[Cause::L2Miss]
        - causes[Cause::StoreQueue];
    let work_per_miss = (work / stream.misses()).max(1);
    let needed = profile.machine.memory_latency.div_ceil(work_per_miss);
    needed.clamp(*LINES_AHEAD.start(), *LINES_AHEAD.end())
}
