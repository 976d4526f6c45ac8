//! `l2-miss`: the loads and stores that wait longest for memory, unless another rule can say why.

use porbeagle_sim::{Change, Event, Fix};

use super::bus_limit;
use super::stream::Stream;
use super::study::{PAGE_BYTES, Study};
use crate::advice::Advisory;
use crate::isa::{Access, Overwriting};
use crate::wording::exact;

pub fn advise<'a>(study: &Study<'a>, stream: &Stream) -> Advisory<'a> {
    let (remedy, change) = remedy(study, stream);
    let fix = Some(Fix::at(change, stream.addresses()));
    let mut advisory = stream.advisory(study, "l2-miss", "", (remedy, fix));
    advisory.finding += &study.profile.l2_miss_origin(study.scope, &stream.addresses());
    advisory
}

fn remedy(study: &Study, stream: &Stream) -> (String, Change) {
    let in_pieces = study.in_pieces();
    let remedy = match stream.stride {
        _ if study.profile.access(stream.first()) == Some(Access::Block) => format!(
            "A block instruction already moves whole lines in order, so the limit is memory. Copy \
             or clear less, or use the data {in_pieces}."
        ),
        None if stream.home.entries.is_none() => format!(
            "Work on the data {in_pieces}, and keep what is used together side by side. If the caller \
             knows what it will pass next, have it prefetch that."
        ),
        None => format!(
            "Change the layout: keep data that is used together side by side (arrays, not linked \
             nodes), or work on it {in_pieces}. A prefetch helps only if the address is known well \
             before its use."
        ),
        Some(0) => {
            format!(
                "Other data evicts this line between uses. Do the work between them {in_pieces}."
            )
        }
        Some(stride) if stream.is_dense(study) => match for_dense_stores(study, stream) {
            Some(remedy) => remedy,
            None => {
                let (remedy, change) = prefetch(study, stream, stride);
                return (remedy + &or_claim(study, stream), change);
            }
        },
        Some(stride) => {
            let (next_best, change) = prefetch(study, stream, stride);
            let remedy = format!(
                "Reorder the loops or the data so that accesses are adjacent. Until then each one \
                 takes a whole line over the bus, which limits the gain of the next best fix. \
                 {next_best}"
            );
            return (remedy, change);
        }
    };
    (remedy, Change::Hit)
}

/// `write-allocate` has the stores that fill their lines, so for these `dcbz` may destroy data.
fn or_claim(study: &Study, stream: &Stream) -> String {
    match study.profile.isa.overwriting() {
        Overwriting::ZeroLine(dcbz) if stream.is_store => format!(
            " Or, if none of the old contents is needed, claim each {}-byte line with `{dcbz}` \
             first, which zeroes it without reading memory.",
            study.profile.machine.line_bytes
        ),
        _ => String::new(),
    }
}

/// The remedy for stores to every line, where that is not a prefetch.
fn for_dense_stores(study: &Study, stream: &Stream) -> Option<String> {
    let (profile, in_pieces) = (study.profile, study.in_pieces());
    let line = profile.machine.line_bytes;
    match profile.isa.overwriting() {
        _ if !stream.is_store => None,
        Overwriting::ZeroLine(dcbz) if stream.is_merged(study) => Some(format!(
            "These stores fill whole lines without reading them, so `{dcbz}` would gain little: the \
             limit is writing to memory. Write less, or reuse the buffer {in_pieces}."
        )),
        Overwriting::ZeroLine(dcbz)
            if profile.has_access(stream.home.body(), Access::Overwrite) =>
        {
            Some(format!(
                "The loop zeroes blocks, yet its stores still miss. Claim every {line}-byte line \
                 with `{dcbz}` before the first store to it."
            ))
        }
        Overwriting::ZeroLine(_) => None,
        Overwriting::NonTemporal(_) => Some(format!(
            "Each {line}-byte line is read before it is written. Write less, or reuse the buffer \
             {in_pieces}."
        )),
    }
}

fn prefetch(study: &Study, stream: &Stream, stride: i64) -> (String, Change) {
    let (profile, home) = (study.profile, stream.home);
    let (prefetching, line) = (profile.isa.prefetching(), profile.machine.line_bytes);
    let runs = stream.total(study, Event::Instructions);
    if !stream.is_store
        && let Some(remedy) = bus_limit::needless_neighbors(study, home, stride, runs)
    {
        return (remedy, Change::Hit);
    }
    let is_streamed =
        stream.steps_within(profile.machine.streamed_stride) && stream.is_mostly_prefetched();
    // A G5 drops a `dcbt` of a page that is not in the TLB, which is just where one is needed.
    let is_dropped =
        2 * stream.total(study, Event::TlbMisses) >= stream.distance(study) / PAGE_BYTES;
    let needless = bus_limit::saturation(study, home).or_else(|| {
        let but = if prefetching.is_automatic { "" } else { ", where a `dcbt` is dropped" };
        (is_streamed && (prefetching.is_automatic || is_dropped)).then(|| {
            format!(
                "The hardware already prefetches this stream, except at the start of each page{but}"
            )
        })
    });
    if let Some(reason) = needless {
        let instead = bus_limit::move_less(study);
        let remedy = format!("{reason}, so a prefetch instruction would gain little. {instead}");
        return (remedy, Change::Hit);
    }

    // Where the hardware prefetches, it hides misses, so the lines are counted from the stride.
    let step = stride.unsigned_abs();
    let lines = match profile.machine.streamed_stride {
        0 => stream.misses(),
        _ => runs * step.min(line) / line,
    };
    let distance =
        study.lines_ahead(home, lines) * if stream.is_dense(study) { line } else { step };
    let ahead = exact(distance);
    let with = if stream.is_store { prefetching.for_store } else { prefetching.for_load };
    let remedy = if profile.has_access(home.body(), Access::Prefetch) {
        format!("The loop prefetches, but not this data: add {with} {ahead} bytes ahead of it.")
    } else if is_streamed {
        format!(
            "The hardware follows this stream, but starts again in each page. Prefetch with {with} \
             {ahead} bytes ahead. A nearer one can be slower than none, since it hides the misses \
             that start the hardware."
        )
    } else {
        format!("Prefetch with {with} {ahead} bytes ahead.")
    };
    (remedy, Change::Prefetch(stride.signum() * distance as i64))
}
