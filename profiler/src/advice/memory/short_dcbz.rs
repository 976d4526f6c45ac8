//! `short-dcbz`: a `dcbz` that clears only part of a G5's line, and so has it read from memory.

use porbeagle_sim::Event;

use super::stream::Stream;
use super::study::Study;
use crate::advice::Advisory;
use crate::wording;

pub fn advise<'a>(study: &Study<'a>, stream: &Stream) -> Option<Advisory<'a>> {
    let line = study.profile.machine.line_bytes;
    let cleared = study.parameter("cpu.dcbz_bytes").filter(|&bytes| bytes < line)?;
    study.is_named(stream.first(), &["dcbz"]).then(|| {
        let cause = format!(
            "Here `dcbz` clears {cleared} bytes of a {line}-byte line, so it is an ordinary store, \
             and {} were read for it.",
            wording::bytes(stream.total(study, Event::BusReadBytes))
        );
        stream.advisory(study, "short-dcbz", &cause, (remedy(line), None))
    })
}

pub fn remedy(line: u64) -> String {
    format!(
        "Use one `dcbzl` for each {line} bytes, on a {line}-byte boundary. A G4 takes it for \
         `dcbz`, so code for both must ask the system for the size of a line."
    )
}
