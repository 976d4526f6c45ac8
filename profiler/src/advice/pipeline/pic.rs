//! `pic`: what position-independent code spends on finding its own address, and on stubs.

use super::finding::WORK;
use super::{Finding, Region};
use crate::isa::facts::Kind;
use crate::wording::counted;

/// Parts of the names that compilers and linkers give to their helpers.
const HELPERS: [&str; 4] = ["get_pc_thunk", ".plt_call.", ".plt_pic32.", ".plt_call32."];

const REMEDY: &str = "Build an executable with `-fno-pie -no-pie`, or `-mdynamic-no-pic` on Mac OS X. \
    In a library, use `-fvisibility=hidden`, and pass a hot function the addresses that it needs.";

pub fn find(region: &Region) -> Vec<Finding> {
    let function = region.routine.function;
    if HELPERS.iter().any(|it| function.name.full.contains(it)) {
        let calls = counted(region.iterations(), "time");
        let text = format!("This helper of position-independent code ran {calls}.");
        return vec![Finding::new(vec![0], text, REMEDY).claiming(region.members, WORK)];
    }
    let finders = region.of_kind(Kind::FindAddress);
    let Some(&first) = finders.first() else { return Vec::new() };
    // The address is collected from the link register or the stack.
    let collectors = finders.iter().filter_map(|&at| {
        let mut next = (at + 1..region.ops.len()).take(8);
        next.clone().find(|&it| region.ops[it].facts.kind == Kind::LinkMove).or(next.next())
    });
    let all = Vec::from_iter(finders.iter().copied().chain(collectors));
    let text = format!(
        "This function found its own address with {} {}, in order to reach globals.",
        region.quote(first),
        counted(region.ops[first].runs(), "time")
    );
    vec![Finding::new(all.clone(), text, REMEDY).claiming(&all, WORK)]
}
