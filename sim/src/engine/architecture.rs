//! What the engine needs from an instruction set.

use porbeagle_isa::flow::Flow;

use super::Port;
use crate::heap::Convention;

/// An instruction set, implemented by the type that holds its registers.
pub trait Architecture: Sized + Convention {
    /// A decoded instruction, as timing models see it.
    type Instruction;
    /// An instruction ready to run.
    type Operation: Copy;
    /// Why an instruction did not complete.
    type Trap: Copy;

    /// The length of the longest instruction.
    const LONGEST: usize;

    /// Instructions that a fix can add: one that prefetches a line, and one that claims a line. Their
    /// address is in a register that seldom changes.
    const PREFETCH: &[u8];
    const ZERO_LINE: Option<&[u8]>;

    /// An instruction of `length` bytes that does nothing.
    fn nop(length: u8) -> Vec<u8>;

    /// Decodes the instruction at the start of `bytes`, or returns `None` if they end too soon. One
    /// that is illegal decodes to an operation that traps.
    fn decode(&self, address: u64, bytes: &[u8]) -> Option<Decoded<Self>>;

    /// Whether the instruction at the start of `bytes` writes the memory that it reads, so that its
    /// read faults as a write would.
    fn modifies_memory(&self, _bytes: &[u8]) -> bool {
        false
    }

    /// Runs an operation. `pc` already points past the end of its block.
    fn execute(&mut self, operation: &Self::Operation, port: &mut Port) -> Result<(), Self::Trap>;

    /// Runs an operation if that can be done sooner without the port, and returns whether it did.
    #[inline(always)]
    fn compute(&mut self, _operation: &Self::Operation) -> bool {
        false
    }

    /// The same for a load or store that cannot trap or end its block.
    #[inline(always)]
    fn access(&mut self, _operation: &Self::Operation, _port: &mut Port) -> bool {
        false
    }

    /// The same operation, for which those two decline.
    fn plain(operation: Self::Operation) -> Self::Operation {
        operation
    }

    fn pc(&self) -> u64;
    fn set_pc(&mut self, address: u64);
    fn stack_pointer(&self) -> u64;

    /// All the state that blocks depend on, the mark included. Only an instruction whose flow is
    /// [`Flow::ChangesContext`], or the system, may change it.
    fn mode(&self) -> u64;
    fn is_marked(&self) -> bool;
    fn set_mark(&mut self, is_set: bool);
    fn is_supervisor(&self) -> bool;

    /// Gives an instruction whose flow is [`Flow::ReadsClock`] the time.
    fn set_time_base(&mut self, ticks: u64);

    /// Where such an instruction finds the counter that it reads, if a guest can read any.
    fn counter(&mut self) -> Option<&mut u64> {
        None
    }
}

/// One decoded instruction.
pub struct Decoded<A: Architecture> {
    /// Absent if the instruction is illegal.
    pub instruction: Option<A::Instruction>,
    pub operation: A::Operation,
    pub length: u8,
    pub flow: Flow,
}
