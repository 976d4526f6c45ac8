//! The loop that runs blocks. Nearly all of the host's time is spent beneath it.

use porbeagle_isa::flow::{BranchKind, Flow};

use super::alarm::Pause;
use super::blocks::BLOCK_LIMIT;
use super::observer::Observer;
use super::{Architecture, Engine, Exception, MARKED_BY_CALL, Port, Stop};
use crate::Event;
use crate::counts::Call;
use crate::timing::{Execution, Model};

/// How a block ended.
enum Exit {
    /// By its branch, with nothing changed that [`Engine::is_undisturbed`] or the mode depends on.
    Branch {
        taken: bool,
    },
    Otherwise,
}

impl<A: Architecture, M: Model<A>> Engine<'_, A, M> {
    /// Runs whole blocks until `pause`, but never counts more than `limit` instructions.
    pub(super) fn run_blocks(&mut self, pause: Pause, limit: u64) -> Result<(), Stop<A>> {
        while self.is_before(pause) {
            let id = match self.blocks.find(self.cpu.pc(), self.mode()) {
                Some(id) => id,
                None => self
                    .translate()
                    .map_err(|refusal| Stop::Raised(Exception::Fetch(refusal), None))?,
            };
            let allowed = limit - self.counted();
            if allowed >= BLOCK_LIMIT as u64 && self.is_undisturbed() {
                let instructions = pause.instructions.min(limit - BLOCK_LIMIT as u64);
                self.run_chain(id, Pause { instructions, ..pause })?;
            } else {
                self.run_block::<false>(id, allowed)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn is_before(&self, pause: Pause) -> bool {
        self.counted() < pause.instructions && self.ledger.totals[Event::Cycles] < pause.cycles
    }

    /// Whether blocks need only be run, timed and counted.
    fn is_undisturbed(&self) -> bool {
        !(self.observer.is_watching()
            || self.loops.is_trying()
            || self.port.devices.is_some()
            || self.border.keeps_trail()
            || self.options.without_shortcuts)
    }

    /// Runs from block to block for as long as that holds.
    #[inline(never)]
    fn run_chain(&mut self, mut id: usize, pause: Pause) -> Result<(), Stop<A>> {
        let mode = self.mode();
        while let Exit::Branch { taken } = self.run_block::<true>(id, u64::MAX)?
            && self.is_before(pause)
            && let Some(next) = self.blocks.follow(id, taken, self.cpu.pc(), mode)
        {
            id = next;
        }
        Ok(())
    }

    #[inline(always)]
    fn run_block<const IS_UNDISTURBED: bool>(
        &mut self,
        id: usize,
        allowed: u64,
    ) -> Result<Exit, Stop<A>> {
        let block = self.blocks.get_mut(id);
        let function = block.function;
        if block.reads_clock | block.is_boundary {
            self.prepare(id)?;
        }
        if !self.calls.is_in(function) {
            self.calls.arrive(self.arrival(function), &self.ledger.totals);
            if self.heap.is_some() {
                self.follow_allocator();
            }
            if self.calls.marks() != (self.own_mode != 0) {
                return self.switch_mark().map(|()| Exit::Otherwise);
            }
        }

        let Self { cpu, port, model, ledger, calls, loops, observer, .. } = self;
        let block = self.blocks.get_mut(id);
        self.last_address = block.last_address;
        if !IS_UNDISTURBED {
            self.border.note_block(block.address, block.last_address);
            port.locate_block(block.address, &block.offsets, observer.is_timing());
        }
        let length = block.operations.len();
        let operations = &block.operations[..allowed.min(length as u64) as usize];
        port.begin_block();
        cpu.set_pc(block.end);
        let retired = execute(cpu, port, operations, &mut self.trap);

        let next = cpu.pc();
        let branch = match &block.exit {
            Flow::Branch(branch) if retired == length => Some((branch.kind, branch.conditional)),
            _ => None,
        };
        let taken = next != block.end || branch.is_some_and(|(_, conditional)| !conditional);
        let effects = port.effects();
        let run = Execution { retired, effects, taken, next, fetch_shift: 0, foreseen: false };
        if IS_UNDISTURBED {
            model.time(&block.timing, run, ledger);
        } else if observer.is_timing()
            && let Some(fixer) = &mut self.fixer
        {
            fixer.time(block, (retired, taken, next), port, model, ledger);
        } else {
            if !observer.is_watching() {
                model.time(&block.timing, run, ledger);
            } else if observer.is_timing() {
                observer.time(model, block, run, ledger);
            } else {
                observer.history.remember(id, run);
            }
            if loops.is_trying() {
                loops.follow(block, run, model.clock());
            }
        }
        ledger.totals[Event::Instructions] += retired as u64;
        ledger.totals[Event::Cycles] = model.clock().wrapping_sub(self.clock_at_start);

        let Some((kind, _)) = branch else {
            return self.leave_without_branch(id, retired).map(|()| Exit::Otherwise);
        };
        block.executions += 1;
        block.taken += u64::from(taken);
        let mut exit = Exit::Branch { taken };
        match kind {
            BranchKind::Jump if block.taken >= block.next_trial && taken => {
                loops.begin(block, model, ledger.totals[Event::Instructions]);
                exit = Exit::Otherwise;
            }
            BranchKind::Call if taken => {
                let (address, stack_pointer) = (block.last_address, cpu.stack_pointer());
                calls.call(Call { address, return_address: block.end, stack_pointer }, next);
            }
            BranchKind::Return if taken => calls.ret(next),
            _ => {}
        }
        // A call can be a store too, into translated code.
        if port.stops_block {
            self.drop_stale_blocks();
            return self.attend().map(|()| Exit::Otherwise);
        }
        Ok(exit)
    }

    /// Ends a block that has no branch, or that stopped short of it.
    #[inline(never)]
    fn leave_without_branch(&mut self, id: usize, retired: usize) -> Result<(), Stop<A>> {
        let block = self.blocks.get_mut(id);
        let is_unfinished = block.exit == Flow::Repeats && self.cpu.pc() != block.end;
        self.ledger.totals[Event::Instructions] -= u64::from(is_unfinished);
        let retired = retired - usize::from(is_unfinished);
        if retired == block.operations.len() {
            block.executions += 1;
        } else {
            self.ledger.add_executions(&block.sites[..retired], 1);
            self.cpu.set_pc(block.address_of(retired));
        }
        let mut stop = self.trap.take().map(|trap| {
            Stop::Raised(
                Exception::Trap(trap),
                Some((block.sites[retired], block.operations[retired])),
            )
        });
        if block.exit == Flow::ChangesContext {
            self.calls.unsettle();
            if retired == block.operations.len() {
                let address = block.last_address;
                let refusal = self.observer.review(address, &mut self.cpu).err();
                stop = refusal
                    .map(|reason| Stop::Refused(address, reason))
                    .or(self.report_context().err());
            }
        }
        self.drop_stale_blocks();
        stop.map_or_else(|| self.attend(), Err)
    }

    /// Stops at a boundary or a hook, or gives the first instruction of a block the time or the counter that it
    /// reads.
    #[cold]
    #[inline(never)]
    fn prepare(&mut self, id: usize) -> Result<(), Stop<A>> {
        if self.phase.ends_at(self.tagged(self.cpu.pc()), &self.boundaries)
            && self.has_run_since_boundary()
        {
            return Err(Stop::Boundary);
        } else if self.border.hooks.contains(&self.tagged(self.cpu.pc())) && !self.is_passing_hook()
        {
            return Err(Stop::Raised(Exception::Reached, None));
        } else if !self.blocks.get_mut(id).reads_clock {
            return Ok(());
        }
        let (block, Observer { clock, counters, .. }) =
            (self.blocks.get_mut(id), &mut self.observer);
        self.cpu.set_time_base(self.reader.read(clock.time_base(clock.busy_cycles(&self.ledger))));
        counters
            .supply(&block.operations[0], &mut self.cpu)
            .map_err(|reason| Stop::Refused(block.address, reason))?;
        self.cpu.counter().into_iter().for_each(|value| *value = self.reader.read(*value));
        Ok(())
    }

    /// Enters or leaves a marked function. The block that was found is for the other mode.
    #[cold]
    #[inline(never)]
    fn switch_mark(&mut self) -> Result<(), Stop<A>> {
        self.own_mode ^= MARKED_BY_CALL;
        self.observer.counters.mark(self.own_mode != 0);
        let address = self.cpu.pc();
        self.observer
            .review(address, &mut self.cpu)
            .map_err(|reason| Stop::Refused(address, reason))?;
        self.report_context()
    }

    /// Tells a system that has asked that the context may have changed.
    fn report_context(&self) -> Result<(), Stop<A>> {
        match self.border.watches_context {
            true => Err(Stop::Raised(Exception::ContextChanged, None)),
            false => Ok(()),
        }
    }
}

/// Runs operations until one traps or stops the block, and returns how many completed.
#[inline(never)]
fn execute<A: Architecture>(
    cpu: &mut A,
    port: &mut Port,
    operations: &[A::Operation],
    trapped: &mut Option<A::Trap>,
) -> usize {
    for (index, operation) in operations.iter().enumerate() {
        if cpu.compute(operation) {
            continue;
        }
        port.index = index;
        if cpu.access(operation, port) {
            continue;
        } else if let Err(trap) = cpu.execute(operation, port) {
            *trapped = Some(trap);
            return index;
        } else if port.stops_block {
            return index + 1;
        }
    }
    operations.len()
}
