//! The load/store unit: three stages, in order, so that a stall holds up every later access.

use porbeagle_isa::bus::Maintenance;
use porbeagle_isa::ppc::Class;

use super::execute::InOrderUnit;
use super::lower::Operation;
use super::sequencer::Passage;
use super::store_queue::{Commit, RecentStores, StoreQueue};
use super::{Pipeline, Turn};
use crate::Cause;
use crate::cache::Found;
use crate::counts::Sink;
use crate::engine::{Action, Effect};
use crate::timing::ppc::Tracked;
use crate::timing::{History, Stamp};

const STAGES: u64 = 3;

/// From a store's completion to the committed store queue, through two write-back stages.
const WRITE_BACK: u64 = 3;

/// A load that needs more than a queued store has waits this much longer, for the cache write.
const CACHE_WRITE: u64 = 2;

#[derive(Clone, Default)]
pub struct LoadStoreUnit {
    unit: InOrderUnit,
    /// One load or store is dispatched in a cycle (AN2203 p27).
    dispatched: Stamp,
    /// When each store gave up its entry of the finished store queue.
    finished_stores: History,
    pub stores: StoreQueue,
    recent: RecentStores,
}

/// An access that crosses a doubleword is made as two (AN2203 p38). Returns the second address.
#[inline(always)]
fn second_half(effect: &Effect) -> Option<u64> {
    (effect.size <= 8 && effect.address % 8 + u64::from(effect.size) > 8)
        .then(|| (effect.address | 7).wrapping_add(1))
}

impl Pipeline {
    /// Takes an instruction to the unit's first stage. `finished` is as for an access that hits.
    #[inline(always)]
    fn enter_unit(
        &mut self,
        operation: &Operation,
        allowed: Stamp,
        turn: &Turn<impl Sink>,
    ) -> Passage {
        let earliest =
            turn.fetched.max(self.lsu.dispatched + 1).max(self.other_rename_free(operation));
        let (dispatched, issued) =
            self.issue_general(operation, earliest, self.lsu.unit.station(2));
        self.lsu.dispatched = dispatched.because(Cause::UnitBusy);
        let operands = self.ready.all(operation.sources).max(allowed);
        let started = self.lsu.unit.start(issued, operands, operation.cost.repeat);
        self.ready[operation.side_result] =
            started.because(Cause::Dependency) + self.spec.timing.update.into();
        Passage { dispatched, issued, started, finished: started + (STAGES - 1) }
    }

    /// Holds the unit until an access that was at `from` can go on as though it had started at
    /// `until`. The cycles up to then keep the cause that they had.
    #[cold]
    fn stall(&mut self, from: Stamp, until: Stamp, turn: &mut Turn<impl Sink>) -> Stamp {
        if until.cycle() <= from.cycle() {
            return from;
        }
        self.sequencer.account.charge(from + STAGES, &mut turn.payer);
        self.lsu.unit.free = self.lsu.unit.free.max(until + 1);
        until
    }

    #[inline(always)]
    fn translate(&mut self, address: u64, at: Stamp, turn: &mut Turn<impl Sink>) -> Stamp {
        let translated = self.memory.translate(address, at.cycle(), &mut turn.payer);
        if translated == at.cycle() {
            at
        } else {
            self.stall(at, Stamp::new(translated, Cause::TlbMiss), turn)
        }
    }

    /// Reads from one line, and returns when an integer result could be used.
    #[inline(always)]
    fn read(
        &mut self,
        address: u64,
        effect: &Effect,
        at: Stamp,
        turn: &mut Turn<impl Sink>,
    ) -> Stamp {
        let mut at = self.translate(address, at, turn);
        if self.lsu.recent.any_since(
            effect.address,
            effect.size,
            at.cycle().saturating_sub(CACHE_WRITE),
        ) {
            at = self.wait_for_store(effect, at, turn);
        }
        self.lsu.stores.close_for(address, &mut self.memory, turn.payer.sink);
        match self.memory.load(address, effect.transient, at.cycle(), &mut turn.payer) {
            Found::Hit => at + self.memory.hit_latency,
            found => self.wait_for_line(found, effect, at, turn),
        }
    }

    /// A load waits in its second stage until a matching store can forward from the committed
    /// store queue.
    #[inline(never)]
    fn wait_for_store(&mut self, effect: &Effect, at: Stamp, turn: &mut Turn<impl Sink>) -> Stamp {
        let hazard = self.lsu.recent.hazard(effect.address, effect.size);
        let available = hazard.committed + if hazard.partial { CACHE_WRITE } else { 0 };
        self.stall(at, Stamp::new(available.saturating_sub(1), Cause::LoadHitStore), turn)
    }

    /// A miss leaves the unit for the load miss queue. A second load of the same line cannot: it
    /// stalls until the whole line is in the cache, then restarts (AN2203 p40).
    #[inline(never)]
    fn wait_for_line(
        &mut self,
        found: Found,
        effect: &Effect,
        at: Stamp,
        turn: &mut Turn<impl Sink>,
    ) -> Stamp {
        let latency = self.memory.hit_latency;
        match found {
            Found::Hit => at + latency,
            Found::Pending { for_store: true, .. }
                if self.lsu.recent.hazard(effect.address, effect.size).covered =>
            {
                at + latency
            }
            Found::Pending { arrival, source, .. } => {
                let data =
                    Stamp::new(arrival + u64::from(self.spec.timing.load_restart), source.cause());
                self.stall(at, data - latency, turn) + latency
            }
            Found::Miss { accepted, data, source } => {
                self.sequencer.account.charge(at + latency, &mut turn.payer);
                self.stall(at, Stamp::new(accepted, source.cause()), turn);
                Stamp::new(data, source.cause())
            }
        }
    }

    #[inline(always)]
    pub(super) fn load(
        &mut self,
        operation: &Operation,
        effect: Option<&Effect>,
        turn: &mut Turn<impl Sink>,
    ) {
        let mut passage = self.enter_unit(operation, self.serialization(operation), turn);
        let mut data = passage.started + self.memory.hit_latency;
        if let Some(effect) = effect {
            data = self.read(effect.address, effect, passage.started, turn);
            if let Some(address) = second_half(effect) {
                data = data.max(self.read_second_half(address, effect, turn));
            }
        }
        data = data + operation.cost.latency.into();
        self.ready[operation.result] = data.because(Cause::Dependency);
        passage.finished = data - 1;
        self.complete(operation, passage, turn);
    }

    #[inline(never)]
    fn read_second_half(
        &mut self,
        address: u64,
        effect: &Effect,
        turn: &mut Turn<impl Sink>,
    ) -> Stamp {
        let at = self.lsu.unit.free;
        self.lsu.unit.free = at + 1;
        self.read(address, effect, at, turn)
    }

    /// Takes a store, or an operation that travels like one, as far as completion. Returns when it
    /// can enter the committed store queue.
    #[inline(always)]
    fn finish_store(
        &mut self,
        operation: &Operation,
        effect: Option<&Effect>,
        turn: &mut Turn<impl Sink>,
    ) -> u64 {
        let entry = self.lsu.finished_stores.back(self.spec.queues.finished_store) - (STAGES - 1);
        let mut passage = self.enter_unit(operation, entry, turn);
        if let Some(effect) = effect {
            let mut at = self.translate(effect.address, passage.started, turn);
            if let Some(address) = second_half(effect) {
                at = self.translate(address, at + 1, turn);
                self.lsu.unit.free = self.lsu.unit.free + 1;
            }
            passage.finished = at + (STAGES - 1);
        }
        self.complete_first(operation, passage, turn).cycle() + WRITE_BACK
    }

    /// Frees a store's entry of the finished store queue, which it kept while the next was full.
    #[inline(always)]
    fn release_finished_store(&mut self, wanted: u64, entered: u64) {
        let cause = if entered > wanted { Cause::StoreQueue } else { Cause::QueueFull };
        self.lsu.finished_stores.push(Stamp::new(entered - WRITE_BACK, cause));
    }

    #[inline(always)]
    pub(super) fn store(
        &mut self,
        operation: &Operation,
        effect: Option<&Effect>,
        turn: &mut Turn<impl Sink>,
    ) {
        let wanted = self.finish_store(operation, effect, turn);
        let mut time = wanted;
        if let Some(effect) = effect {
            let (transient, zeroes_line) = (effect.transient, effect.action == Action::ZeroLine);
            for address in self.memory.lines_of(effect.address, effect.size) {
                let size = effect.size - address.wrapping_sub(effect.address) as u16;
                let commit = Commit { address, size, transient, zeroes_line, time };
                time = self.lsu.stores.add(
                    commit,
                    self.spec.queues.committed_store,
                    &mut self.memory,
                    &mut turn.payer,
                );
            }
            self.lsu.recent.add(effect.address, effect.size, time);
        }
        self.release_finished_store(wanted, time);
    }

    #[inline(never)]
    pub(super) fn other_memory(
        &mut self,
        operation: &Operation,
        class: Class,
        effect: Option<&Effect>,
        turn: &mut Turn<impl Sink>,
    ) {
        match class {
            Class::LoadMultiple | Class::StoreMultiple => {
                self.in_pieces(operation, class, effect, turn)
            }
            Class::StoreConditional => self.store_conditional(operation, effect, turn),
            Class::FlushLine | Class::InvalidateCode | Class::OrderStores => {
                self.maintain(operation, effect, turn)
            }
            Class::Sync => self.sync(operation, turn),
            Class::LoadShiftControl => self.load(operation, None, turn),
            _ => self.hint(operation, effect, turn),
        }
    }

    /// Dispatch splits a multiple-word or string instruction into one access a register (AN2203
    /// p29).
    fn in_pieces(
        &mut self,
        operation: &Operation,
        class: Class,
        effect: Option<&Effect>,
        turn: &mut Turn<impl Sink>,
    ) {
        let Some(whole) = effect else { return self.load(operation, None, turn) };
        for (register, offset) in
            (usize::from(operation.first_register)..).zip((0..whole.size).step_by(4))
        {
            let address = whole.address.wrapping_add(offset.into());
            let piece = Effect { address, size: (whole.size - offset).min(4), ..*whole };
            if class == Class::LoadMultiple {
                let load =
                    Operation { result: Tracked::gpr(register), general_renames: 1, ..*operation };
                self.load(&load, Some(&piece), turn);
            } else {
                self.store(operation, Some(&piece), turn);
            }
        }
    }

    /// `stwcx.` knows its result only when the store has been made, and nothing later completes
    /// until then.
    fn store_conditional(
        &mut self,
        operation: &Operation,
        effect: Option<&Effect>,
        turn: &mut Turn<impl Sink>,
    ) {
        self.store(operation, effect, turn);
        self.lsu.stores.close(&mut self.memory, turn.payer.sink);
        let made = Stamp::new(self.lsu.stores.empty_at(), Cause::Serialization).max(self.oldest());
        self.ready[operation.side_result] = made.because(Cause::Dependency);
        self.retire(0, made, turn);
    }

    /// `dcbf`, `dcbst`, `icbi` and `eieio` go through the store queues and out to the bus.
    fn maintain(
        &mut self,
        operation: &Operation,
        effect: Option<&Effect>,
        turn: &mut Turn<impl Sink>,
    ) {
        let wanted = self.finish_store(operation, effect, turn);
        self.lsu.stores.close(&mut self.memory, turn.payer.sink);
        let entered =
            self.lsu.stores.add_operation(wanted, self.spec.queues.committed_store, |at_head| {
                let Some(&Effect { address, action: Action::Maintain(action), .. }) = effect else {
                    return at_head + 1;
                };
                if action == Maintenance::InvalidateCode {
                    self.branches.targets.clear();
                }
                self.memory.maintain(address, action, at_head, &mut turn.payer)
            });
        self.release_finished_store(wanted, entered);
    }

    /// `sync` waits until it is the oldest and every store has drained, then for the bus to answer.
    fn sync(&mut self, operation: &Operation, turn: &mut Turn<impl Sink>) {
        self.lsu.stores.close(&mut self.memory, turn.payer.sink);
        let drained = Stamp::new(self.lsu.stores.empty_at(), Cause::Serialization);
        let mut passage =
            self.enter_unit(operation, self.serialization(operation).max(drained), turn);
        passage.finished =
            passage.started.because(Cause::Serialization) + (u64::from(operation.cost.latency) - 1);
        self.complete(operation, passage, turn);
    }

    /// A touch completes without waiting for its line, but stalls if it cannot ask for it.
    fn hint(&mut self, operation: &Operation, effect: Option<&Effect>, turn: &mut Turn<impl Sink>) {
        let mut passage = self.enter_unit(operation, Stamp::default(), turn);
        if let Some(&Effect { address, action: Action::Hint(hint), .. }) = effect {
            let accepted =
                self.memory.hint(address, hint, passage.started.cycle(), &mut turn.payer);
            passage.finished =
                self.stall(passage.started, Stamp::new(accepted, Cause::L2Miss), turn)
                    + (STAGES - 1);
        }
        self.complete(operation, passage, turn);
    }
}
