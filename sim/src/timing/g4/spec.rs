//! The parameters that both G4 pipelines have.

use serde::Deserialize;

use crate::machine::validate::check_sets;

/// Instructions in a cycle.
#[derive(Clone, Debug, Deserialize)]
pub struct Widths {
    pub fetch: usize,
    pub dispatch: usize,
    pub complete: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Prediction {
    /// Two-bit counters in the branch history table.
    pub history_entries: u64,
    /// The branch target instruction cache.
    pub target_entries: u64,
    pub target_ways: u64,
    /// The 7400 has none.
    #[serde(default)]
    pub link_stack: usize,
    /// Predicted branches that can await their condition at once.
    pub unresolved: usize,
}

impl Prediction {
    pub fn check(&self) -> Result<(), String> {
        let Self { history_entries, target_entries, target_ways, .. } = *self;
        check_sets("branch.history_entries", history_entries, 1, "one")?;
        check_sets("branch.target_entries", target_entries, target_ways, "branch.target_ways")
    }
}

/// The cost of a pipelined instruction.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Cost {
    pub latency: u8,
    pub repeat: u8,
}

/// The cost of an instruction that keeps its unit to itself.
pub const fn alone(latency: u8) -> Cost {
    Cost { latency, repeat: latency }
}

/// The cost of an access, whose latency is the cache's.
pub const fn every(repeat: u8) -> Cost {
    Cost { latency: 0, repeat }
}
