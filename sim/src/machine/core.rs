//! The pipelines that a machine can have.

use serde::de::DeserializeOwned;
use toml::Table;

use super::InstructionSet;
use crate::timing::{core2, g4, g5};

/// A pipeline with its parameters.
#[derive(Clone, Debug)]
pub enum Core {
    G7400(g4::mpc7400::Spec),
    G7450(g4::mpc7450::Spec),
    G970(g5::Spec),
    Core2(core2::Spec),
}

pub fn read<T: DeserializeOwned>(parameters: Table) -> Result<T, String> {
    parameters
        .try_into()
        .map_err(|error: toml::de::Error| error.to_string().trim().replace('\n', " "))
}

impl Core {
    /// `kind` is the `core` of a built-in machine.
    pub fn new(kind: &str, parameters: Table) -> Result<Self, String> {
        match kind {
            "7400" => read(parameters).and_then(g4::mpc7400::Spec::checked).map(Self::G7400),
            "7450" => read(parameters).and_then(g4::mpc7450::Spec::checked).map(Self::G7450),
            "970" => read(parameters).and_then(g5::Spec::checked).map(Self::G970),
            "core2" => read(parameters).and_then(core2::Spec::checked).map(Self::Core2),
            _ => Err(format!("there is no core called {kind:?}")),
        }
    }

    pub fn instruction_set(&self) -> InstructionSet {
        match self {
            Self::G7400(_) | Self::G7450(_) | Self::G970(_) => InstructionSet::PowerPc,
            Self::Core2(_) => InstructionSet::X86,
        }
    }

    /// Whether it has the 64-bit instructions.
    pub fn is_64_bit(&self) -> bool {
        match self {
            Self::G7400(_) | Self::G7450(_) => false,
            Self::G970(_) | Self::Core2(_) => true,
        }
    }

    /// The boundary, in bytes, on which hot loops should start.
    pub fn loop_alignment(&self) -> u64 {
        match self {
            Self::G7400(_) | Self::G7450(_) | Self::Core2(_) => 16,
            Self::G970(_) => 32,
        }
    }
}
