//! The two sides of the border between the engine and an emulated system.

use std::ops::Range;

use super::{Architecture, Port, Space};
use porbeagle_isa::ppc::monitor::Register;

use crate::cache::Hierarchy;
use crate::memory::{Access, Fault, Refusal};
use crate::trace::Happening;
use crate::{Counts, Ending, Module, Recording};

/// The first and last instructions of a few blocks, newest first. Zeros stand for none.
pub type Trail = [(u64, u64); 4];

/// An emulated operating system. A method that returns an ending ends the run.
pub trait System<A: Architecture> {
    /// Runs before the first instruction.
    fn begin(&mut self, _: &mut dyn Processor<A>) -> Option<Ending> {
        None
    }

    /// The guest then goes on from `pc`, so to go past an instruction that trapped, this must move it.
    fn handle(
        &mut self,
        exception: Exception<A::Trap>,
        processor: &mut dyn Processor<A>,
    ) -> Option<Ending>;

    /// Hears how many instructions have run, after each million or so. The guest is not disturbed.
    fn check_progress(&mut self, _instructions: u64) -> Option<Ending> {
        None
    }

    /// Runs once the guest has stopped, however that came about, and before the counts are taken.
    fn end(&mut self, _: &mut dyn Processor<A>) {}

    /// Adds the system's notes and findings.
    fn finish(&mut self, processor: &mut dyn Processor<A>, recording: &mut Recording);
}

/// Why the engine needs the system.
#[derive(Clone, Copy)]
pub enum Exception<T> {
    /// The instruction at `pc` trapped.
    Trap(T),
    /// There is no instruction to fetch at `pc`.
    Fetch(Refusal),
    /// The instruction at `pc` needs the page at this address, and has not run. Only a system that
    /// has started paging gets this.
    PageFault(u64, Access),
    /// `pc` is a hooked address, whose instruction has not run. Wherever the system leaves `pc`, the
    /// next instruction runs without its hook, unless the system calls the guest or switches threads.
    Reached,
    /// The time of the alarm has come. It rings once, between two blocks.
    Alarm,
    /// The mark or a control register may have changed. Only [`Platform::watch_context`] brings this.
    ContextChanged,
    /// The guest's counters have raised their interrupt. Only [`Platform::watch_counters`] brings this.
    ///
    /// It comes once, at the end of the block in which the condition arose, so up to 63 instructions
    /// late. SIAR names the exact instruction, counters that freeze did so there, and PMXE is clear,
    /// so there is no other until the guest sets that again. It comes whatever MSR\[EE\] says: the
    /// system must hold it while that is clear, as it does a device's, and then call the handler.
    Counter,
}

/// A row of the profile for something that is emulated instead of simulated.
pub struct Work {
    pub label: String,
    /// An estimate.
    pub cycles: u64,
    /// Whether they count as marked. A program's mark does not follow it into the kernel.
    pub marked: bool,
}

impl Work {
    pub fn unmarked(label: impl Into<String>, cycles: u64) -> Self {
        Self { label: label.into(), cycles, marked: false }
    }
}

/// The machine with its registers.
pub trait Processor<A: Architecture>: Platform {
    fn parts(&mut self) -> (&mut A, &mut Port);

    fn cpu(&mut self) -> &mut A {
        self.parts().0
    }
}

/// What a system can do with the machine, whatever its instruction set.
pub trait Platform {
    fn port(&mut self) -> &mut Port;

    /// Absent at the `count` fidelity.
    fn caches(&mut self) -> Option<&mut Hierarchy>;

    /// The guest's clock, in cycles, idle ones included. An experiment is told what the first run
    /// was, so a system must decide by this and never by [`Self::totals`].
    fn now(&mut self) -> u64;

    /// The counts so far. They start again from zero where recording starts or stops.
    fn totals(&self) -> &Counts;

    /// The instructions since the start of the run, whether they were recorded or not.
    fn instructions(&self) -> u64;

    /// Whether this part of the run is recorded.
    fn is_recording(&self) -> bool;

    /// The last instruction of the block that ran last.
    fn last_address(&self) -> u64;

    /// Asks for a [`Self::trail`] of the blocks that start at these addresses.
    fn keep_trail(&mut self, code: Range<u64>);

    /// The latest of those blocks to run.
    fn trail(&self) -> Trail;

    /// Whether the processor's mark is set, or a function that the user marks is on the stack.
    fn is_marked(&self) -> bool;

    /// Sets the processor's mark.
    fn set_mark(&mut self, is_set: bool);

    /// Counts and times the instruction that trapped. This comes before any charge.
    fn complete_instruction(&mut self);

    /// Empties the pipeline, and charges a row beneath the function that was running.
    fn charge(&mut self, work: Work) {
        self.charge_beneath(None, work);
    }

    /// The same beneath a row of the system, if one is given.
    fn charge_beneath(&mut self, above: Option<u32>, work: Work);

    /// The row that was charged last, unless the guest has run since.
    fn system_row(&self) -> Option<u32>;

    /// Clears or copies the frame of a fault through the caches, in at least `pace` cycles for each
    /// line. Its cycles, misses and bus bytes go to a row beneath the last.
    fn charge_frame(&mut self, label: &str, fault: &Fault, pace: u64);

    /// The same for the rest of some work that has had a charge, so that its row counts no new call.
    fn charge_more(&mut self, work: Work);

    /// Moves the clock on at no cost, unless it is there already.
    fn idle_until(&mut self, time: u64);

    /// Replaces the alarm.
    fn set_alarm(&mut self, time: Option<u64>);

    /// Asks for [`Exception::Reached`] at `address`.
    fn hook(&mut self, address: u64);

    /// Asks for [`Exception::ContextChanged`].
    fn watch_context(&mut self);

    /// Asks for [`Exception::Counter`], in place of a note that the interrupt was not taken.
    fn watch_counters(&mut self);

    /// Writes registers of a PowerPC's performance monitor, as its kernel can.
    fn write_monitor(&mut self, values: &[(Register, u64)]);

    /// Reads one, which must not have counted an event that is not simulated.
    fn read_monitor(&mut self, register: Register) -> u64;

    /// Says that the system has set the registers to call a function. Its frame goes beneath the one
    /// that was running, or starts a stack. If `return_address` is hooked, it gets no frame itself.
    fn call_guest(&mut self, return_address: u64);

    /// Makes another thread's call stack the one that is charged. A new one is empty. The system
    /// swaps the registers.
    fn switch_thread(&mut self, thread: u32);

    /// Gives a new thread a copy of the running one's call stack.
    fn fork_thread(&mut self, thread: u32);

    /// Empties a thread's call stack.
    fn end_thread(&mut self, thread: u32);

    /// Where the thread is, and then the call that led to each frame.
    fn stack(&mut self) -> Vec<u64>;

    /// The call path of the function that was running, if any was.
    fn path(&mut self) -> Option<u32>;

    /// Goes on with another processor, which has its own pipeline and caches, and whose clock says
    /// `time`. What the last one wrote leaves the others' caches.
    fn use_processor(&mut self, number: usize, time: u64);

    /// Makes `space` the one that is run, hooked and loaded into, on this processor.
    fn switch_space(&mut self, space: Space);

    /// Frees an address space that no thread will use again.
    fn release_space(&mut self, id: u32);

    /// Makes the functions of more code known. It must not have run yet.
    fn load(&mut self, module: Module);

    /// Starts or stops the recording once the system returns, if the user has left that to the guest.
    /// Returns whether that is so.
    fn record(&mut self, is_on: bool) -> bool;

    /// Tells a system trace, if there is one, about the running thread.
    fn trace(&mut self, happening: Happening);
}
