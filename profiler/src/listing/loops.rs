//! The loops of one function, nested.

use std::cmp::Reverse;
use std::ops::Range;

use porbeagle_sim::Counts;

use super::{Cost, Instruction};
use crate::profile::{Profile, Scope};

pub struct Loop {
    /// Indices into the listing's instructions, from the head to the last branch back to it.
    pub body: Range<usize>,
    /// How many loops lie around it, and how deep those within it go.
    pub depth: usize,
    pub height: usize,
    /// How often its head ran.
    pub iterations: u64,
    pub cost: Cost,
    /// What its calls cost. Absent in a recursive function, where they would hold the loop itself.
    pub called: Option<Counts>,
}

fn holds(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// A branch back from code that was moved out of line makes a span that crosses the end of a loop.
/// Of two that cross, the one that went round more often is kept.
pub fn find(
    profile: &Profile,
    scope: Scope,
    instructions: &[Instruction],
    is_recursive: bool,
) -> Vec<Loop> {
    let index = |address| instructions.binary_search_by_key(&address, |it| it.addresses.start).ok();
    let mut spans = profile.loop_spans(scope);
    spans.sort_by_key(|span| Reverse(span.repeats()));
    let mut bodies: Vec<Range<usize>> = Vec::new();
    for span in &spans {
        let last = span.branches.keys().rev().find_map(|&branch| index(branch));
        let Some((head, last)) = index(span.start).zip(last) else { continue };
        let body = head..last + 1;
        let nests = |other: &Range<usize>| {
            other.end <= head || last < other.start || holds(other, &body) || holds(&body, other)
        };
        if head <= last && bodies.iter().all(nests) && profile.is_loop(span) {
            bodies.push(body);
        }
    }
    bodies.sort_by_key(|body| body.start);

    let (mut loops, mut open) = (Vec::<Loop>::new(), Vec::<usize>::new());
    for body in bodies {
        open.retain(|&outer| holds(&loops[outer].body, &body));
        for (levels, &outer) in (1..).zip(open.iter().rev()) {
            loops[outer].height = loops[outer].height.max(levels);
        }
        let within = &instructions[body.clone()];
        let calls = || within.iter().flat_map(|instruction| &instruction.calls);
        let called = Counts::from_fn(|event| calls().map(|call| call.total[event]).sum());
        loops.push(Loop {
            body,
            depth: open.len(),
            height: 0,
            iterations: within[0].count(),
            cost: Cost::of(within),
            called: (!is_recursive).then_some(called),
        });
        open.push(loops.len() - 1);
    }
    loops
}
