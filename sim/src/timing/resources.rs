//! How much work of each kind a processor can start in a cycle.

use std::collections::BTreeMap;

use super::g5;
use crate::machine::core::Core;
use crate::{Machine, Timed};

/// Execution units, or ports, among which operations can choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnitPool {
    /// Its name in `Figures::units`.
    pub name: &'static str,
    /// How many units it has.
    pub units: u32,
    /// The smaller pools that lie within it, whose work it therefore shares.
    pub includes: &'static [&'static str],
}

/// The most that enters the out-of-order part of a pipeline in a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DispatchWidth {
    /// So many instructions, not counting folded branches.
    Instructions(u32),
    /// One dispatch group.
    Group,
    /// So many fused micro-ops.
    MicroOps(u32),
}

impl Machine {
    /// The pool that `Figures::units` calls `name`.
    fn unit_pool(&self, name: &'static str) -> UnitPool {
        let (units, includes): (u32, &[&str]) = match (&self.core, name) {
            (Core::G7400(_), "IU") => (2, &["IU1"]),
            (Core::G7450(_), "IU1") => (3, &[]),
            (Core::G970(_), "FXU" | "LSU" | "FPU") => (2, &[]),
            (Core::Core2(_), "p01") => (2, &["p0", "p1"]),
            (Core::Core2(_), "p05") => (2, &["p0", "p5"]),
            (Core::Core2(_), "p15") => (2, &["p1", "p5"]),
            (Core::Core2(_), "p015") => (3, &["p0", "p1", "p5", "p01", "p05", "p15"]),
            _ => (1, &[]),
        };
        UnitPool { name, units, includes }
    }

    /// From the cycles for which operations hold each pool, those in which its units are busy. They
    /// include the work of the smaller pools within it.
    pub fn pool_demands(&self, held: &BTreeMap<&'static str, u64>) -> Vec<(UnitPool, u64)> {
        let demands = held.iter().map(|(&name, own)| {
            let pool = self.unit_pool(name);
            (pool, own + pool.includes.iter().filter_map(|it| held.get(it)).sum::<u64>())
        });
        demands.collect()
    }

    /// The cycles from a load's address to its result, if it hits the L1 cache.
    pub fn load_latency(&self) -> u64 {
        self.spec.l1d.latency
    }

    /// Whether the front end, and nothing after it, set the pace of one `iteration` of a loop. Any
    /// later limit fills the queues, so that no instruction passes straight from fetch to dispatch.
    /// A Core 2's decoders lie between those two, so there the sign is queues that stay half empty.
    pub fn is_starved(&self, iteration: &[Timed]) -> bool {
        let passes_in =
            |least| iteration.iter().any(|it| it.dispatched == Some(it.fetched + least));
        match &self.core {
            Core::G7400(_) | Core::G7450(_) => passes_in(0),
            Core::G970(_) => passes_in(g5::BUFFER_TO_DISPATCH),
            Core::Core2(spec) => {
                let cycles: u64 = iteration.iter().map(Timed::total).sum();
                let is_roomy = |entries: usize, leaves: fn(&Timed) -> Option<u64>| {
                    let stays =
                        iteration.iter().filter_map(|it| leaves(it)?.checked_sub(it.dispatched?));
                    2 * stays.sum::<u64>() < entries as u64 * cycles
                };
                is_roomy(spec.queues.station, |it| it.issued)
                    && is_roomy(spec.queues.reorder, |it| it.completed)
            }
        }
    }

    /// What dispatch can pass in a cycle.
    pub fn dispatch_width(&self) -> DispatchWidth {
        match &self.core {
            Core::G7400(spec) => DispatchWidth::Instructions(spec.width.dispatch as u32),
            Core::G7450(spec) => DispatchWidth::Instructions(spec.width.dispatch as u32),
            Core::G970(_) => DispatchWidth::Group,
            Core::Core2(spec) => DispatchWidth::MicroOps(spec.width.rename as u32),
        }
    }
}
