//! The loops of a run, each with all of its backward branches.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use porbeagle_sim::{AlignmentTrial, Event};

use super::{Profile, Scope};

/// A backward branch that was taken.
#[derive(Clone, Copy, Default)]
pub struct BackBranch {
    pub repeats: u64,
    /// All zero if its loop was never timed at another alignment.
    pub trial: AlignmentTrial,
}

/// An address that backward branches led to. [`Profile::is_loop`] tells if they close a loop.
pub struct LoopSpan {
    pub start: u64,
    /// By address.
    pub branches: BTreeMap<u64, BackBranch>,
    is_loop: OnceCell<bool>,
}

impl LoopSpan {
    /// From the start to the last backward branch.
    pub fn body(&self) -> RangeInclusive<u64> {
        self.start..=self.branches.keys().last().copied().unwrap_or(self.start)
    }

    pub fn repeats(&self) -> u64 {
        self.branches.values().map(|branch| branch.repeats).sum()
    }
}

impl Profile {
    /// What may be loops, by start address.
    pub fn loop_spans(&self, scope: Scope) -> Vec<LoopSpan> {
        let mut starts = BTreeMap::<u64, BTreeMap<u64, BackBranch>>::new();
        for part in self.loops.iter().filter(|part| scope.covers(part.marked)) {
            let branch = starts.entry(part.start).or_default().entry(part.branch).or_default();
            let trial = part.alignment.unwrap_or_default();
            branch.repeats += part.repeats;
            branch.trial.repeats += trial.repeats;
            branch.trial.cycles += trial.cycles;
            branch.trial.aligned_cycles += trial.aligned_cycles;
        }
        starts
            .into_iter()
            .map(|(start, branches)| LoopSpan { start, branches, is_loop: OnceCell::new() })
            .collect()
    }

    /// Whether control can go round within the span. It cannot if the branch is a tail call, or
    /// comes back from code that the compiler moved out of line.
    pub fn is_loop(&self, span: &LoopSpan) -> bool {
        *span.is_loop.get_or_init(|| {
            span.branches.keys().any(|&branch| self.leads_within(span.start..=branch))
        })
    }

    /// The loops whose start is wanted, the hottest first. The cycles of each are without those of the
    /// loops within it.
    pub fn loops_by_heat(
        &self,
        scope: Scope,
        is_wanted: impl Fn(u64) -> bool,
    ) -> Vec<(u64, RangeInclusive<u64>)> {
        let spans = self.loop_spans(scope);
        let loops = spans.iter().filter(|span| is_wanted(span.start) && self.is_loop(span));
        let mut bodies = Vec::from_iter(loops.map(LoopSpan::body));
        bodies.sort_by_key(|body| body.end() - body.start());
        let mut claimed = BTreeSet::new();
        let mut heats = Vec::from_iter(bodies.into_iter().map(|body| {
            let sites = self.sites_in(body.clone(), scope);
            let own = sites.filter(|site| claimed.insert((site.address, site.marked)));
            (own.map(|site| site.count(Event::Cycles)).sum::<u64>(), body)
        }));
        heats.sort_by_key(|(heat, _)| Reverse(*heat));
        heats
    }

    /// The smallest of `spans` that is a loop around `address`.
    pub fn innermost_loop<'a>(&self, spans: &'a [LoopSpan], address: u64) -> Option<&'a LoopSpan> {
        let mut around: Vec<_> = spans.iter().filter(|it| it.body().contains(&address)).collect();
        around.sort_by_key(|span| span.body().end() - span.start);
        around.into_iter().find(|span| self.is_loop(span))
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use porbeagle_sim::{Machine, Options, Program};

    use super::*;
    use crate::record::Record;

    /// The function in which each loop of a run starts.
    fn homes_of_loops(source: &str) -> Vec<String> {
        let program = Program::from_bytes("guest.s", source.into()).unwrap();
        let machine = Machine::built_in("g4").unwrap();
        let recording = porbeagle_sim::run(&program, &machine, &Options::default(), |_| {
            ControlFlow::Continue(())
        });
        let record = Record::new(recording.unwrap(), &program, &machine);
        let profile = Profile::new(record, Default::default());
        let loops = profile.loops_by_heat(Scope::Whole, |_| true).into_iter();
        loops.map(|(_, it)| profile.function_at(*it.start()).unwrap().name.short.clone()).collect()
    }

    const START: &str = ".globl _start, inner, outer; _start: bl outer; li r0,1; li r3,0; sc";
    const SWITCH: &str = "lis r5,2f@ha; addi r5,r5,2f@l; mtctr r5; bctr; 2:";

    #[test]
    fn a_tail_call_of_a_function_with_a_switch_is_no_loop() {
        let source = format!("{START}; inner: {SWITCH} blr; outer: nop; b inner");
        assert_eq!(homes_of_loops(&source), [""; 0]);
    }

    #[test]
    fn nor_is_that_of_a_function_whose_last_call_never_returns() {
        let source = format!("{START}; inner: bl end; outer: nop; b inner; end: li r0,1; sc");
        assert_eq!(homes_of_loops(&source), [""; 0]);
    }

    #[test]
    fn a_loop_can_go_through_a_switch() {
        let source = format!("{START}; outer: li r4,9; 1: {SWITCH} addic. r4,r4,-1; bne 1b; blr");
        assert_eq!(homes_of_loops(&source.replace("inner, ", "")), ["outer"]);
    }
}
