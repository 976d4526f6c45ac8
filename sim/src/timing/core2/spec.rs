//! The parameters of the Core 2's pipeline.

use serde::Deserialize;

use super::predictor::Prediction;

#[derive(Clone, Debug, Deserialize)]
pub struct Spec {
    pub width: Widths,
    pub queues: Queues,
    pub branch: Prediction,
    pub timing: Timings,
}

impl Spec {
    pub fn checked(self) -> Result<Self, String> {
        self.branch.check()?;
        Ok(self)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Widths {
    /// Instructions in a cycle.
    pub predecode: usize,
    pub decode: usize,
    /// Fused micro-ops in a cycle.
    pub rename: usize,
    pub retire: usize,
    /// Retired registers that can be read in a cycle, apart from one index.
    pub register_reads: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Queues {
    /// The queue after the predecoder, which is also the loop buffer.
    pub instructions: usize,
    /// Fused micro-ops in the reorder buffer.
    pub reorder: usize,
    /// Unfused micro-ops in the reservation station.
    pub station: usize,
    pub loads: usize,
    pub stores: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Timings {
    /// From one block's fetch to that of a taken branch's target.
    pub taken: u8,
    /// The wait for a target that only the decoders could supply.
    pub decoded_target: u8,
    pub mispredict: u8,
    pub length_prefix: u8,
    pub partial_register: u8,
    pub partial_flags: u8,
    /// Between the integer and float units.
    pub bypass: u8,
    pub multiply: u8,
    pub multiply_64: u8,
    pub float_add: u8,
    pub multiply_single: u8,
    pub multiply_double: u8,
    pub divide_single: u8,
    pub divide_double: u8,
    pub divide_extended: u8,
    /// The microcode that deals with a denormal number.
    pub assist: u8,
    pub locked: u8,
    /// From a store's data to the result of a load that takes it.
    pub store_forward: u8,
    /// What each of these mishaps adds.
    pub failed_forward: u8,
    pub page_alias: u8,
    pub split_load: u8,
    pub split_store: u8,
}
