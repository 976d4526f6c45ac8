//! The parameters of the 7400's pipeline.

use serde::Deserialize;

use crate::machine::validate::require;
use crate::timing::g4::spec::{Cost, Prediction, Widths};

#[derive(Clone, Debug, Deserialize)]
pub struct Spec {
    pub width: Widths,
    pub queues: Queues,
    pub renames: Renames,
    pub branch: Prediction,
    pub timing: Timings,
}

impl Spec {
    pub fn checked(self) -> Result<Self, String> {
        self.branch.check()?;
        require(self.renames.general >= 2, || {
            "renames.general must be at least 2, as a load with update needs".into()
        })?;
        Ok(self)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Queues {
    pub instruction: usize,
    pub completion: usize,
    pub finished_store: usize,
    pub committed_store: usize,
    /// Loads that can wait, outside the unit, for a line that an earlier access asked for.
    pub load_fold: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Renames {
    pub general: usize,
    pub float: usize,
    pub vector: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Timings {
    pub integer: Cost,
    pub conditional_trap: u8,
    /// For a multiplier of one byte, and for each further byte.
    pub multiply: u8,
    pub multiply_per_byte: u8,
    pub divide: u8,
    /// Condition register logic and moves.
    pub condition: u8,
    pub move_from_special: u8,
    pub move_to_special: u8,
    /// `isync`, and the entry of the system.
    pub refetch: u8,
    /// From the start of a load or store with update to the use of its new base.
    pub update: u8,
    pub load_reserve: u8,
    pub store_conditional: u8,
    pub zero_line_repeat: u8,
    pub stream_start_repeat: u8,
    /// `dcbf`, `dcbst`, `icbi` and `eieio`, which go out on the bus.
    pub broadcast_repeat: u8,
    pub sync: u8,
    pub float: Cost,
    pub float_divide_single: u8,
    pub float_divide: u8,
    pub float_reciprocal: u8,
    pub float_status: u8,
    pub vector_simple: Cost,
    pub vector_complex: Cost,
    pub vector_permute: Cost,
    pub vector_float: Cost,
    /// How much later vector arithmetic completes in Java mode.
    pub vector_java_extra: u8,
    pub vector_status: u8,
}
