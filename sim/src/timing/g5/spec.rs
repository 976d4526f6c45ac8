//! The parameters of the 970's pipeline.

use serde::Deserialize;

use crate::machine::validate::{check_sets, require};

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
        let Prediction { history_entries, count_entries, path_bits, .. } = self.branch;
        check_sets("branch.history_entries", history_entries, 1, "one")?;
        check_sets("branch.count_entries", count_entries, 1, "one")?;
        check_sets("width.fetch", self.width.fetch, 1, "one")?;
        require(path_bits <= 20, || {
            format!("branch.path_bits must be at most 20, the widest index, not {path_bits}")
        })?;
        Ok(self)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Widths {
    /// Instructions in the aligned block that is fetched in a cycle.
    pub fetch: u64,
    /// Blocks that are fetched in a row before fetch pauses for a cycle.
    pub fetch_burst: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Queues {
    /// Groups that can wait between fetch and dispatch.
    pub fetched_groups: u64,
    /// Groups in the global completion table.
    pub completion: u8,
    /// Each slot has an issue queue for integer operations, loads and stores, and one for floating
    /// point.
    pub general_issue: usize,
    pub float_issue: usize,
    pub branch_issue: usize,
    pub condition_issue: usize,
    pub permute_issue: usize,
    pub vector_issue: usize,
    pub load_reorder: u8,
    pub store_reorder: usize,
    /// The entries in which stores gather on their way to the L2 cache.
    pub store_gather: usize,
}

/// The registers of each pool that are left over for results in flight.
#[derive(Clone, Debug, Deserialize)]
pub struct Renames {
    pub general: u8,
    pub float: u8,
    pub vector: u8,
    pub condition: u8,
    pub link_and_count: u8,
    pub carry: u8,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Prediction {
    /// Bits in each of the local, global and selector tables.
    pub history_entries: u64,
    /// Fetches that the global table's index remembers.
    pub path_bits: u32,
    pub link_stack: usize,
    pub count_entries: u64,
    /// Empty fetch cycles after a taken branch.
    pub taken_bubble: u8,
    /// From the issue of a mispredicted branch to the first issue on the right path.
    pub mispredict: u8,
}

/// The cost of an operation that keeps its unit for more than a cycle.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Cost {
    pub latency: u8,
    pub repeat: u8,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Timings {
    /// The gap in decode before a microcoded instruction.
    pub microcode: u8,
    /// From an operation's issue to the first issue of the next one in its queue entry.
    pub queue_reuse: u8,
    /// From a group's completion to the first issue of one that has its table entry and renames.
    pub completion_reuse: u8,
    pub integer: u8,
    pub compare: u8,
    pub multiply_immediate: Cost,
    pub multiply: Cost,
    pub multiply_double: Cost,
    pub divide: Cost,
    pub divide_double: Cost,
    /// From a branch to the use of the CTR or LR that it writes.
    pub branch: u8,
    pub condition: u8,
    pub move_from_condition: u8,
    pub move_to_condition: u8,
    pub move_from_special: u8,
    pub move_to_branch_register: u8,
    pub move_to_special: u8,
    pub move_from_time_base: u8,
    /// How much longer these loads take than an integer one: a vector, to reach the permute unit.
    pub load_float_extra: u8,
    pub load_vector_extra: u8,
    pub load_reserve_extra: u8,
    pub store_conditional: u8,
    /// From the issue of a store's data to the first issue of a load that can take it.
    pub store_forward: u8,
    /// Between the attempts of a rejected load.
    pub reject: u8,
    /// From finding that a load has overtaken a store to the load's next issue.
    pub flush: u8,
    pub misaligned_flush: u8,
    /// How long a store keeps its entry of the reorder queue after it is sent to the caches.
    pub store_release: u8,
    /// Between writes of gathered stores to the L2 cache.
    pub store_write: u8,
    pub stream: u8,
    pub sync: u8,
    pub light_sync: u8,
    pub float: u8,
    pub float_compare: u8,
    pub float_divide: Cost,
    pub float_square_root: Cost,
    pub vector_simple: u8,
    pub vector_complex: u8,
    pub vector_float: u8,
    pub vector_permute: u8,
    /// Added between the permute unit and the other vector units.
    pub vector_crossing: u8,
    /// Added on the way to the condition register.
    pub vector_record_extra: u8,
}
