//! The machine that a run was on.

use std::collections::BTreeMap;

use porbeagle_sim::{Machine, Origin, Parameter};
use serde::{Deserialize, Serialize};

/// What reports and advice need to know of the simulated machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineFacts {
    pub name: String,
    pub description: String,
    /// The parameters that the user gave.
    pub settings: BTreeMap<String, String>,
    /// Every parameter. Two machines are the same if these are.
    pub parameters: BTreeMap<String, String>,
    pub megahertz: u64,
    pub line_bytes: u64,
    pub l2_bytes: u64,
    pub memory_latency: u64,
    pub loop_alignment: u64,
    /// In MB/s.
    pub bus_peak: f64,
    pub bus_sustained: f64,
    pub bus_is_duplex: bool,
    /// The longest stride that the hardware prefetches well ahead.
    pub streamed_stride: u64,
    /// The instruction that zeroes a whole line, if there is one.
    pub zero_line: Option<String>,
}

impl MachineFacts {
    pub(super) fn new(machine: &Machine) -> Self {
        let pair = |parameter: &Parameter| (parameter.key().into(), parameter.value());
        let given = machine.parameters().filter(|parameter| *parameter.origin() == Origin::Given);
        Self {
            name: machine.name().into(),
            description: machine.description().into(),
            settings: given.map(pair).collect(),
            parameters: machine.parameters().map(pair).collect(),
            megahertz: machine.megahertz(),
            line_bytes: machine.line_bytes(),
            l2_bytes: machine.l2_bytes(),
            memory_latency: machine.memory_latency(),
            loop_alignment: machine.loop_alignment(),
            bus_peak: machine.bus_peak(),
            bus_is_duplex: machine.bus_is_duplex(),
            bus_sustained: machine.bus_sustained(),
            streamed_stride: machine.streamed_stride(),
            zero_line: machine.zero_line_mnemonic().map(Into::into),
        }
    }

    /// Whether reports can divide and multiply by its figures.
    pub(super) fn is_consistent(&self) -> bool {
        let Self { megahertz, line_bytes, l2_bytes, memory_latency, loop_alignment, .. } = *self;
        let figures = [megahertz, line_bytes, l2_bytes, memory_latency, loop_alignment];
        figures.iter().all(|it| (1..1 << 32).contains(it))
            && self.streamed_stride < 1 << 32
            && [self.bus_peak, self.bus_sustained].iter().all(|it| it.is_normal() && *it > 0.0)
    }

    /// How `other` is not this machine, if it is not.
    pub fn difference(&self, other: &Self) -> Option<String> {
        // A parameter that only one has may have come with a later version.
        let mut changed = self.parameters.iter().filter_map(|(key, value)| {
            let theirs = other.parameters.get(key).filter(|&theirs| theirs != value)?;
            Some(format!("{key} is {value} in one and {theirs} in the other"))
        });
        let first = changed.next()?;
        Some(match self.description == other.description {
            true => first,
            false => format!("one is {} and the other {}", self.name, other.name),
        })
    }
}
