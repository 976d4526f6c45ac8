//! The ways in which an instruction hands control to the system.

use crate::bus::Denied;

/// Why an instruction did not simply complete. Only [`Trap::FloatingPoint`] leaves a register
/// changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    /// `sc`.
    SystemCall,
    /// This processor has no such instruction.
    Illegal,
    /// The instruction needs supervisor state.
    Privileged,
    /// The processor has the instruction, but what it acts on is not simulated.
    Unsupported,
    /// The condition of a `tw` or `td` held.
    Condition,
    /// Memory refused an access.
    Memory,
    /// The processor cannot make this access at this alignment.
    Alignment,
    /// An enabled floating-point exception occurred while MSR\[FE0\] or MSR\[FE1\] was set.
    FloatingPoint,
}

impl From<Denied> for Trap {
    fn from(_: Denied) -> Self {
        Self::Memory
    }
}
