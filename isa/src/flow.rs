//! How an instruction affects the choice of the next one, in terms that suit any architecture.

/// What may follow an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The next instruction in memory.
    Next,
    /// The next instruction in memory, but this one's result depends on the clock.
    ReadsClock,
    /// The next instruction in memory, perhaps in another mode or after a trap.
    ChangesContext,
    /// The same instruction again, for the next part of its work, or else the next in memory. It
    /// counts as one instruction however many passes it takes.
    Repeats,
    /// A branch, which may or may not be taken.
    Branch(Branch),
}

/// What is known of a branch before it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// What taking it does to the call stack.
    pub kind: BranchKind,
    /// Where it goes, unless a register or memory decides.
    pub target: Option<u64>,
    /// Whether it can fall through.
    pub conditional: bool,
}

/// What a taken branch does to the call stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchKind {
    /// Nothing.
    Jump,
    /// Enters a function that is expected to return to the next instruction.
    Call,
    /// Leaves a function.
    Return,
}
