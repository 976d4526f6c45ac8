//! `write-allocate`: lines that are read from memory only to be overwritten whole.

use porbeagle_sim::{Change, Event, Fix};

use super::stream::Stream;
use super::study::Study;
use crate::advice::Advisory;
use crate::isa::{Access, Overwriting};
use crate::wording::{self, ratio};

/// The share of the bytes passed over that must be stored to. The ends of a buffer are ragged.
const LEAST_COVER: f64 = 0.9;

/// A shorter run of stores is mostly its two partial lines, which may not be zeroed.
const LEAST_LINES_IN_A_RUN: u64 = 4;

pub fn advise<'a>(study: &Study<'a>, stream: &Stream) -> Option<Advisory<'a>> {
    let (profile, line) = (study.profile, study.profile.machine.line_bytes);
    let (distance, read) = (stream.distance(study), stream.total(study, Event::BusReadBytes));
    let each_run = distance / stream.home.entries?;
    if !stream.is_store
        || stream.is_merged(study)
        || each_run < LEAST_LINES_IN_A_RUN * line
        || profile.has_access(stream.home.body(), Access::Overwrite)
    {
        return None;
    }
    let stores = stream.companions(study);
    if ratio(study.sum_bytes(&stores), distance.max(read)) < LEAST_COVER {
        return None;
    }
    let remedy = match profile.isa.overwriting() {
        Overwriting::ZeroLine(dcbz) => format!(
            "Claim each {line}-byte line with `{dcbz}` before the first store to it, which zeroes it \
             without reading memory. Leave out the partial lines at each end, and any that overlap \
             the loop's input."
        ),
        // Such stores evict their lines, which is a loss if the cache could have kept them.
        Overwriting::NonTemporal(_) if each_run < profile.machine.l2_bytes / 2 => return None,
        Overwriting::NonTemporal(stores) => format!(
            "Unless the data is read again soon, use {stores}, which skip the read, and end with \
             `sfence`."
        ),
    };
    let waste = format!(
        "The loop fills whole lines, yet {} of them were read first.",
        wording::bytes(read)
    );
    let fix = Fix::at(Change::Overwrite, stores);
    Some(stream.advisory(study, "write-allocate", &waste, (remedy, Some(fix))))
}
