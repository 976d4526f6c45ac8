//! The `cache` fidelity: the memory system and the branch predictor, with no pipeline.

use super::{Execution, Located, Model};
use crate::Event;
use crate::cache::{Found, Hierarchy, Payer};
use crate::counts::{Sink, SiteId};
use crate::engine::{Action, Architecture, Effect};
use crate::machine::spec::Spec;

/// A processor's branch prediction, apart from its pipeline.
pub trait Predictor<A: Architecture>: Clone {
    /// What the predictor needs to know about one branch.
    type Branch;

    fn describe(instruction: &Located<A::Instruction>) -> Option<Self::Branch>;

    /// Predicts a branch as though nothing that it depends on were ready, and learns the outcome.
    fn mispredicts(&mut self, branch: &Self::Branch, taken: bool, next: u64) -> bool;
}

#[derive(Clone)]
pub struct CacheOnly<P> {
    memory: Hierarchy,
    predictor: P,
    fetch_line: u64,
    /// Paces the prefetch streams: a cycle for each instruction, and a wait for each miss.
    now: u64,
}

pub struct Block<B> {
    sites: Box<[SiteId]>,
    /// The first instruction in each line of code: its place and its address.
    fetches: Box<[(usize, u64)]>,
    branch: Option<B>,
}

impl<P> CacheOnly<P> {
    pub fn new(spec: &Spec, predictor: P) -> Self {
        Self { memory: Hierarchy::new(spec), predictor, fetch_line: u64::MAX, now: 0 }
    }

    #[inline(always)]
    fn apply(&mut self, effect: &Effect, payer: &mut Payer<impl Sink>) {
        let Self { memory, now, .. } = self;
        let &Effect { address, size, transient, action, .. } = effect;
        match action {
            Action::Operands(_) => {}
            Action::Hint(hint) => *now = memory.hint(address, hint, *now, payer),
            Action::Maintain(operation) => {
                memory.translate(address, *now, payer);
                *now = memory.maintain(address, operation, *now, payer);
                self.fetch_line = u64::MAX;
            }
            Action::Read => {
                for address in memory.lines_of(address, size) {
                    *now = memory.translate(address, *now, payer);
                    match memory.load(address, transient, *now, payer) {
                        Found::Hit => {}
                        Found::Pending { arrival: data, .. } | Found::Miss { data, .. } => {
                            *now = data
                        }
                    }
                }
            }
            Action::Write | Action::ZeroLine => {
                for address in memory.lines_of(address, size) {
                    *now = memory.translate(address, *now, payer);
                    let zeroes = action == Action::ZeroLine;
                    let stored = if zeroes {
                        memory.zero(address)
                    } else {
                        memory.store(address, transient, payer)
                    };
                    if let Err(miss) = stored {
                        *now = memory.serve(miss, zeroes, *now, payer);
                    }
                }
            }
        }
    }
}

impl<A: Architecture, P: Predictor<A>> Model<A> for CacheOnly<P> {
    type Block = Block<P::Branch>;

    fn lower(&mut self, instructions: &[Located<A::Instruction>]) -> Self::Block {
        let mut fetches: Vec<_> = instructions.iter().map(|i| i.address).enumerate().collect();
        fetches.dedup_by_key(|(_, address)| *address / self.memory.line);
        Block {
            sites: instructions.iter().map(|instruction| instruction.site).collect(),
            fetches: fetches.into(),
            branch: instructions.last().and_then(P::describe),
        }
    }

    fn fork(&mut self) -> Self {
        self.clone()
    }

    #[inline(always)]
    fn time<S: Sink>(&mut self, block: &Self::Block, run: Execution, sink: &mut S) {
        for &(index, address) in block.fetches.iter().take_while(|(index, _)| *index < run.retired)
        {
            let line = address & !(self.memory.line - 1);
            if std::mem::replace(&mut self.fetch_line, line) != line {
                let payer = &mut Payer { site: block.sites[index], sink };
                self.now +=
                    self.memory.fetch(address, self.now, payer).map_or(0, |(delay, _)| delay);
            }
        }
        for effect in run.effects {
            self.apply(effect, &mut Payer { site: block.sites[usize::from(effect.index)], sink });
        }
        self.now += run.retired as u64;
        if let Some(branch) = block.branch.as_ref().filter(|_| run.retired == block.sites.len())
            && self.predictor.mispredicts(branch, run.taken, run.next)
        {
            sink.count(block.sites[run.retired - 1], Event::BranchMispredicts, 1);
        }
    }
}
