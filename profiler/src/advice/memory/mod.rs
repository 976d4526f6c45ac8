//! The rules about memory. They share one study of the run, so that no stall is claimed twice.

mod bus_limit;
pub(super) mod emulated_dcba;
mod l2_miss;
mod late_prefetch;
mod misaligned_access;
pub(super) mod serializing_dst;
pub(super) mod short_dcbz;
mod stream;
mod study;
mod tlb_miss;
mod transient_reuse;
mod unused_prefetch;
mod write_allocate;

use super::Advisory;
use crate::profile::{Profile, Scope};
use study::Study;

/// Each stream of misses goes to the first rule that can explain it.
pub fn advise(profile: &Profile, scope: Scope) -> Vec<Advisory<'_>> {
    let study = &Study::new(profile, scope);
    let mut streams = stream::all(study);
    let mut advice = late_prefetch::advise(study, &mut streams);
    advice.extend(transient_reuse::advise(study, &mut streams));
    advice.extend(streams.iter().filter(|stream| stream.matters(study)).map(|stream| {
        short_dcbz::advise(study, stream)
            .or_else(|| write_allocate::advise(study, stream))
            .unwrap_or_else(|| l2_miss::advise(study, stream))
    }));
    advice.extend(unused_prefetch::advise(study));
    advice.extend(tlb_miss::advise(study));
    advice.extend(misaligned_access::advise(study));
    advice.extend(emulated_dcba::advise(study));
    advice.extend(serializing_dst::advise(study));
    advice
}
