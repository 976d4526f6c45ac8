//! `mispredict`: branches whose direction or target the processor often guesses wrong.

use porbeagle_isa::flow::BranchKind;
use porbeagle_sim::{Cause, Change, Event};

use super::survey::{Cpu, Op};
use super::{Finding, Region};
use crate::wording::{exact, percent};

const CAUSES: &[Cause] = &[Cause::Mispredict];

/// A loop that runs longer than this is left too seldom for its end to be the trouble.
const FEW_TRIPS: f64 = 32.0;

pub fn conditional(region: &Region) -> Vec<Finding> {
    let branches = region.select(|op| op.branch().is_some_and(|it| it.conditional));
    found(region, branches, |at| {
        if ends_loop(region, at) && region.trips() < FEW_TRIPS {
            let why = format!(" It ends a loop that runs {:.1} times on average.", region.trips());
            let remedy = "Make the number of iterations regular, or do several elements in each, such \
                          as a word or a vector at a time, so that the usual case needs only one.";
            return (why, remedy.into());
        }
        let select = match region.cpu {
            Cpu::Core2 => "`cmov`, `setcc` or an SSE mask",
            _ => "a mask from `srawi`, or `fsel` or `vec_sel`",
        };
        let remedy = format!(
            "If both ways are short, compute both and select with {select}. Otherwise test \
             several elements with one branch, group the data so that like cases come together, or \
             look the answer up in a table."
        );
        (String::new(), remedy)
    })
}

pub fn indirect(region: &Region) -> Vec<Finding> {
    let is_indirect =
        |op: &Op| op.branch().is_some_and(|it| !it.conditional && it.target.is_none());
    found(region, region.select(is_indirect), |at| {
        let remedy = match region.ops[at].branch().map(|it| it.kind) {
            Some(BranchKind::Return) => {
                "Returns are predicted from a short stack of calls. Turn deep recursion into a loop, \
                 and let each call end with its own return."
            }
            _ => {
                "Test for the commonest targets with ordinary branches first, or group the work by \
                 target. In an interpreter, give each handler its own jump (computed `goto`, with \
                 `-fno-gcse -fno-crossjumping`), and join common pairs of operations."
            }
        };
        (" Its target varies.".into(), remedy.into())
    })
}

fn ends_loop(region: &Region, at: usize) -> bool {
    region.leaf_loop().is_some_and(|it| at == it.body.end - 1)
}

fn found(
    region: &Region,
    branches: Vec<usize>,
    words: impl Fn(usize) -> (String, String),
) -> Vec<Finding> {
    let wrong = |at: usize| region.ops[at].counts[Event::BranchMispredicts];
    let found = region.blame(branches, CAUSES, |at| {
        let ((why, remedy), runs) = (words(at), region.ops[at].runs());
        let text = format!(
            "{} was mispredicted {} times in {} ({}).{why}",
            region.quote(at),
            exact(wrong(at)),
            exact(runs),
            percent(wrong(at), runs)
        );
        (text, remedy)
    });
    Vec::from_iter(found.map(|it| {
        let all: u64 = it.culprits.iter().map(|&at| wrong(at)).sum();
        it.with("mispredicts", all).fixed_by(Change::Predict)
    }))
}
