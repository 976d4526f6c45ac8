//! Turns completion times into cycles charged, so that they sum to the clock exactly.

use super::Stamp;
use super::pipelined::{Answer, Oracle, Query, State, Topic, Visitor};
use crate::counts::SiteId;

/// On every core, an operation that keeps its unit busy for longer than this is blamed for being
/// slow in itself.
pub const SLOW_REPEAT: u8 = 8;

/// The instruction that a core is timing.
pub struct Turn<'a, Q> {
    pub address: u64,
    /// Its place in its block.
    pub index: u8,
    pub site: SiteId,
    /// Its first cycle in the instruction queue.
    pub fetched: Stamp,
    pub oracle: &'a mut dyn Oracle<Q>,
}

impl<Q: Copy + Into<Topic>> Turn<'_, Q> {
    /// Asks about this instruction.
    pub fn ask(&mut self, question: Q, now: Stamp) -> Answer {
        self.oracle.ask(
            Query { question, topic: question.into(), index: self.index, site: self.site },
            now.cycle(),
        )
    }

    /// When a load that was `due` has its data, if that is late by `delay`. One that is guarded is
    /// asked about `again` at `oldest`, when nothing older can still stop it.
    pub fn late_data(
        &mut self,
        delay: Answer,
        due: Stamp,
        again: Q,
        oldest: Stamp,
    ) -> Option<Stamp> {
        if delay == Answer::GUARDED {
            self.ask(again, oldest).delayed(oldest).map(|late| late.max(due))
        } else {
            delay.delayed(due)
        }
    }
}

/// The last cycle that has been charged to something.
#[derive(Clone, Copy, Default)]
pub struct Account(u64);

impl Account {
    pub fn clock(self) -> u64 {
        self.0
    }

    /// Charges the cycles up to `until` that nothing older has been charged for.
    pub fn charge<Q>(&mut self, until: Stamp, turn: &mut Turn<Q>) {
        if until.cycle() > self.0 {
            turn.oracle.charge(turn.site, until.cause(), until.cycle() - self.0);
            self.0 = until.cycle();
        }
    }

    /// Lets cycles pass that belong to no instruction.
    pub fn skip(&mut self, cycles: u64) {
        self.0 += cycles;
    }
}

impl State for Account {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.cycle(&mut self.0);
    }
}
