//! The instruction reference: our own words for each instruction, joined to the simulator's tables.

pub mod ppc;
pub mod x86;

/// What one instruction does.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Explanation {
    /// As `porbeagle isa` accepts it.
    pub mnemonic: String,
    pub title: String,
    /// Plain sentences, with code in backquotes.
    pub text: String,
}
