//! Runs a guest a block at a time: execute first, then time. Nothing here knows an instruction set,
//! a processor or an operating system.

mod architecture;
mod blocks;
mod loops;
mod port;
mod ppc;
mod translate;

use std::ops::ControlFlow;

use porbeagle_isa::flow::{BranchKind, Flow};

pub use architecture::{Architecture, Decoded, Exception, Response, System, Work};
use blocks::BlockCache;
use loops::Loops;
pub use port::{Action, Effect, Effects, Port};

use crate::counts::{Call, CallStack, Functions, Ledger, Progress, SiteId, Traced};
use crate::memory::Memory;
use crate::timing::{Execution, Model};
use crate::{
    Clock, Code, Counts, Ending, Event, Fidelity, Machine, Options, Recording, Stages, Symbol,
};

/// Instructions between calls to the monitor.
const QUANTUM: u64 = 1 << 20;

/// Sees the totals so far a few dozen times a second, and may stop the run.
pub type Monitor<'a> = &'a mut dyn FnMut(&Counts) -> ControlFlow<()>;

pub struct Engine<'a, A: Architecture, M: Model<A>> {
    cpu: A,
    port: Port,
    model: M,
    blocks: BlockCache<A, M::Block>,
    ledger: Ledger,
    calls: CallStack<'a>,
    loops: Loops<M>,
    progress: Progress,
    code: Code,
    timeline: Vec<Stages>,
    options: &'a Options,
    time_base_period: u64,
    idle_cycles: u64,
}

/// An exception, and the site of the instruction that raised it if there is one.
type Raised<A> = (Exception<<A as Architecture>::Trap>, Option<SiteId>);

impl<'a, A: Architecture, M: Model<A>> Engine<'a, A, M> {
    pub fn new(
        cpu: A,
        memory: Memory,
        model: M,
        symbols: &'a [Symbol],
        machine: &Machine,
        options: &'a Options,
    ) -> Self {
        let timed = options.fidelity == Fidelity::Cycle;
        Self {
            cpu,
            port: Port::new(memory),
            model,
            blocks: BlockCache::new(),
            ledger: Ledger::default(),
            calls: CallStack::new(Functions::new(symbols)),
            loops: Loops::new(timed.then_some(machine.loop_alignment())),
            progress: Progress::default(),
            code: Code::default(),
            timeline: Vec::new(),
            options,
            time_base_period: machine.spec.clock.time_base_period,
            idle_cycles: 0,
        }
    }

    pub fn run(mut self, system: &mut dyn System<A>, monitor: Monitor) -> Recording {
        let limit = self.options.max_instructions.unwrap_or(u64::MAX);
        let mut next_look = QUANTUM;
        let (ending, address) = loop {
            if let Err((exception, site)) =
                self.run_blocks(next_look.min(self.progress.due()).min(limit), limit)
            {
                let address = self.cpu.pc();
                if let Some(ending) = self.enter_system(system, exception, site) {
                    break (ending, address);
                }
            }
            self.progress.observe(&self.ledger.totals);
            if self.retired() >= limit {
                break (Ending::InstructionLimit, self.cpu.pc());
            }
            if self.retired() >= next_look {
                next_look = self.retired() + QUANTUM;
                if monitor(&self.ledger.totals).is_break() {
                    break (Ending::Interrupted, self.cpu.pc());
                }
            }
        };
        self.finish(system, ending, address)
    }

    #[inline(always)]
    fn retired(&self) -> u64 {
        self.ledger.totals[Event::Instructions]
    }

    /// The time as the guest sees it, in cycles.
    fn guest_clock(&self) -> u64 {
        match (self.options.clock, self.options.fidelity) {
            (Clock::Cycles, Fidelity::Cycle) => self.model.clock(),
            _ => self.retired(),
        }
    }

    /// Runs whole blocks until `pause` instructions have retired, but never passes `limit`.
    #[inline(never)]
    fn run_blocks(&mut self, pause: u64, limit: u64) -> Result<(), Raised<A>> {
        while self.retired() < pause {
            let id = match self.blocks.find(self.cpu.pc(), self.cpu.mode()) {
                Some(id) => id,
                None => self.translate().map_err(|refusal| (Exception::Fetch(refusal), None))?,
            };
            self.run_block(id, limit - self.retired())?;
        }
        Ok(())
    }

    #[inline(always)]
    fn run_block(&mut self, id: usize, allowed: u64) -> Result<(), Raised<A>> {
        if self.blocks.get_mut(id).reads_clock {
            let now = self.guest_clock().wrapping_add(self.idle_cycles);
            self.cpu.set_time_base(now / self.time_base_period);
        }
        let Self { cpu, port, model, ledger, calls, loops, timeline, .. } = self;
        let block = self.blocks.get_mut(id);
        if !calls.is_in(block.function) {
            let (stack_pointer, totals) = (cpu.stack_pointer(), &ledger.totals);
            calls.arrive(block.address, block.function, stack_pointer, block.marked, totals);
        }

        let length = block.operations.len();
        port.begin_block(allowed.min(length as u64) as usize);
        cpu.set_pc(block.end);
        let (mut retired, mut trap) = (0, None);
        for operation in &block.operations {
            port.index = retired;
            if let Err(raised) = cpu.execute(operation, port) {
                trap = Some(raised);
                break;
            }
            retired += 1;
            if retired >= port.limit {
                break;
            }
        }

        let next = cpu.pc();
        let branch = match block.exit {
            Flow::Branch(branch) if retired == length => Some(branch),
            _ => None,
        };
        let taken = branch.is_some_and(|branch| next != block.end || !branch.conditional);
        let run = Execution { retired, effects: port.effects(), taken, next, fetch_shift: 0 };
        if timeline.len() < self.options.timeline {
            model.time(&block.timing, run, &mut Traced { ledger, timeline });
        } else {
            model.time(&block.timing, run, ledger);
        }
        if loops.is_trying() {
            loops.follow(block, run, model.clock());
        }
        ledger.totals[Event::Instructions] += retired as u64;
        ledger.totals[Event::Cycles] = model.clock();

        let Some(branch) = branch else { return self.leave_without_branch(id, retired, trap) };
        block.executions += 1;
        block.taken += u64::from(taken);
        match branch.kind {
            BranchKind::Jump if block.taken >= block.next_trial && taken => {
                loops.begin(block, model, ledger.totals[Event::Instructions]);
            }
            BranchKind::Call if taken => {
                let (address, stack_pointer) = (block.last_address(), cpu.stack_pointer());
                calls.call(Call { address, return_address: block.end, stack_pointer }, next);
            }
            BranchKind::Return if taken => calls.ret(next),
            _ => {}
        }
        // A call can be a store too, into translated code.
        if port.limit == 0 {
            self.drop_stale_blocks();
        }
        Ok(())
    }

    /// Ends a block that has no branch, or that stopped short of it.
    #[inline(never)]
    fn leave_without_branch(
        &mut self,
        id: usize,
        retired: usize,
        trap: Option<A::Trap>,
    ) -> Result<(), Raised<A>> {
        let block = self.blocks.get_mut(id);
        if retired == block.operations.len() {
            block.executions += 1;
        } else {
            self.ledger.add_executions(&block.sites[..retired], 1);
            self.cpu.set_pc(block.address_of(retired));
        }
        if block.exit == Flow::ChangesContext {
            self.calls.unsettle();
        }
        let raised = trap.map(|trap| (Exception::Trap(trap), Some(block.sites[retired])));
        self.drop_stale_blocks();
        raised.map_or(Ok(()), Err)
    }

    fn drop_stale_blocks(&mut self) {
        for page in self.port.memory.take_stale_code() {
            self.blocks.invalidate(page);
        }
    }

    fn enter_system(
        &mut self,
        system: &mut dyn System<A>,
        exception: Exception<A::Trap>,
        site: Option<SiteId>,
    ) -> Option<Ending> {
        self.loops.end_trial();
        let now = self.guest_clock();
        let Response { work, ending } =
            system.handle(exception, &mut self.cpu, &mut self.port, now);
        self.idle_cycles = system.idle_cycles();
        self.drop_stale_blocks();
        self.calls.unsettle();
        if let (Some(work), Some(site)) = (work, site) {
            self.model.trap(site, &mut self.ledger);
            self.ledger.add_executions(&[site], 1);
            self.ledger.totals[Event::Instructions] += 1;
            self.ledger.totals[Event::Cycles] = self.model.clock();
            self.calls.enter_system(work.label, &self.ledger.totals);
            self.model.resume_after(work.cycles);
            self.ledger.totals[Event::Cycles] = self.model.clock();
        }
        ending
    }

    /// Empties the block cache into the ledger.
    fn settle_blocks(&mut self) {
        for block in self.blocks.drain() {
            self.ledger.add_executions(&block.sites, block.executions);
            self.loops.settle(&block);
        }
    }

    fn finish(mut self, system: &mut dyn System<A>, ending: Ending, address: u64) -> Recording {
        self.settle_blocks();
        self.model.settle(&mut self.ledger);
        self.timeline.truncate(self.options.timeline);
        let totals = self.ledger.totals;
        let mut notes = system.notes(&self.cpu);
        let stack = std::iter::once(address).chain(self.calls.callers()).collect();
        let (functions, paths) = self.calls.finish(&totals, &mut notes);
        let (sites, miss_patterns, prefetches) = self.ledger.finish();
        Recording {
            fidelity: self.options.fidelity,
            ending,
            stack,
            totals,
            functions,
            paths,
            sites,
            loops: self.loops.finish(),
            miss_patterns,
            prefetches,
            progress: self.progress.finish(totals),
            timeline: self.timeline,
            code: self.code,
            notes,
        }
    }
}
