//! The parameters of the 7450's pipeline.

use serde::Deserialize;

use super::sequencer::ISSUE_WINDOW;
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
        require(self.queues.general_issue > ISSUE_WINDOW, || {
            format!("queues.general_issue must exceed the {ISSUE_WINDOW} entries that can issue")
        })?;
        require(self.queues.instruction >= self.width.fetch, || {
            format!("queues.instruction must hold a whole fetch of {}", self.width.fetch)
        })?;
        require(self.renames.general >= 2, || {
            "renames.general must be at least 2, as a load with update needs".into()
        })?;
        Ok(self)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Queues {
    pub instruction: usize,
    pub general_issue: usize,
    pub vector_issue: usize,
    pub float_issue: usize,
    pub completion: usize,
    pub finished_store: usize,
    pub committed_store: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Renames {
    pub general: usize,
    pub float: usize,
    pub vector: usize,
    pub float_status: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Timings {
    pub integer: Cost,
    /// Algebraic shifts, and record forms of shifts, whose flags take until `repeat`.
    pub integer_with_flags: Cost,
    pub multiply_short: Cost,
    pub multiply: Cost,
    pub divide: Cost,
    pub condition: u8,
    pub move_from_special: u8,
    pub move_to_special: u8,
    pub move_from_time_base: u8,
    /// `mfmsr`, and reading VRSAVE.
    pub move_unserialized: Cost,
    /// How much longer a floating-point load takes than an integer one.
    pub load_float_extra: u8,
    /// From the start of a load or store with update to the use of its new base.
    pub update: u8,
    pub store_float_repeat: u8,
    pub store_vector_repeat: u8,
    pub flush_repeat: u8,
    pub order_stores_repeat: u8,
    pub sync: u8,
    /// What a load loses, once it can go on, after stalling in the unit.
    pub load_restart: u8,
    pub float: Cost,
    pub float_divide_single: Cost,
    pub float_divide: Cost,
    pub float_reciprocal: Cost,
    pub float_status: u8,
    /// Extra cycles for one denormal input. Each further one adds a cycle.
    pub denormal_input: u8,
    pub denormal_result: u8,
    pub vector_simple: Cost,
    pub vector_complex: Cost,
    pub vector_permute: Cost,
    pub vector_float: Cost,
    pub vector_float_compare: Cost,
    pub vector_status: u8,
}
