//! Machines as data: a base plus its differences, each number with its source.

pub(crate) mod core;
mod parameters;
pub(crate) mod spec;
pub(crate) mod validate;

use std::path::Path;
use std::sync::OnceLock;

use porbeagle_isa::{ppc, x86};

use crate::input;
use core::Core;
use parameters::Parameters;
pub use parameters::{Origin, Parameter};
use spec::Spec;
pub(crate) use validate::MAX_LINE_BYTES;

struct BuiltIn {
    /// The name, then its aliases.
    names: &'static [&'static str],
    text: &'static str,
}

const BUILT_IN: &[BuiltIn] = &[
    BuiltIn { names: &["7400"], text: include_str!("../../machines/7400.toml") },
    BuiltIn { names: &["7410"], text: include_str!("../../machines/7410.toml") },
    BuiltIn { names: &["7455"], text: include_str!("../../machines/7455.toml") },
    BuiltIn { names: &["7447a", "g4"], text: include_str!("../../machines/7447a.toml") },
    BuiltIn { names: &["970", "g5"], text: include_str!("../../machines/970.toml") },
    BuiltIn { names: &["core2"], text: include_str!("../../machines/core2.toml") },
];

static PARSED: [OnceLock<Machine>; BUILT_IN.len()] = [const { OnceLock::new() }; _];

/// The family of programs that a machine runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    /// PowerPC, of 32 or 64 bits.
    PowerPc,
    /// i386 and x86-64.
    X86,
}

/// Why a machine cannot be had, with the fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct MachineError(String);

/// A processor with its caches and memory.
#[derive(Clone, Debug)]
pub struct Machine {
    name: String,
    description: String,
    parameters: Parameters,
    /// Which pipeline it has. That is not a parameter: the others depend on it.
    kind: String,
    pub(crate) spec: Spec,
    pub(crate) core: Core,
}

impl Machine {
    /// The name of each built-in machine, followed by its aliases.
    pub fn built_in_names() -> impl Iterator<Item = &'static [&'static str]> {
        BUILT_IN.iter().map(|machine| machine.names)
    }

    /// A built-in machine, by a name or alias in either letter case.
    pub fn built_in(name: &str) -> Result<Self, MachineError> {
        let is_wanted = |known: &&str| known.eq_ignore_ascii_case(name);
        let Some(index) = BUILT_IN.iter().position(|machine| machine.names.iter().any(is_wanted))
        else {
            let names: Vec<_> = Self::built_in_names().flatten().copied().collect();
            return Err(MachineError(format!(
                "there is no CPU called {name:?}: use {}, or a file ending in .toml",
                names.join(", ")
            )));
        };
        let BuiltIn { names, text } = BUILT_IN[index];
        let parse = || Self::parse(names[0], text, true).expect("a built-in machine is valid");
        Ok(PARSED[index].get_or_init(parse).clone())
    }

    /// A machine file: `base = "NAME"`, then the parameters that differ from that built-in machine.
    pub fn open(path: &Path) -> Result<Self, MachineError> {
        let in_file =
            |problem: &dyn std::fmt::Display| MachineError(format!("{path:?}: {problem}"));
        let bytes =
            input::Kind::Text.read(path).map_err(|why| MachineError(format!("{path:?} {why}")))?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::parse(&name, &input::text(&bytes), false).map_err(|error| in_file(&error))
    }

    fn parse(name: &str, text: &str, built_in: bool) -> Result<Self, MachineError> {
        let mut table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count()) + 1;
            MachineError(format!("line {line}: {}", error.message()))
        })?;
        let mut take_text = |key: &str| match table.remove(key) {
            Some(toml::Value::String(text)) => Ok(Some(text)),
            Some(_) => Err(MachineError(format!("the value of `{key}` must be in quotes"))),
            None => Ok(None),
        };
        let (base, description) = (take_text("base")?, take_text("description")?);
        let kind = if built_in { take_text("core")? } else { None };
        let base = base.map(|base| Self::built_in(&base)).transpose()?;
        let kind = kind.or(base.as_ref().map(|base| base.kind.clone())).unwrap_or_default();
        let changes = parameters::flatten(table)?;
        let (mut parameters, inherited) = match base {
            Some(base) => (base.parameters, base.description),
            None if built_in => Default::default(),
            None => {
                let fix =
                    "start the file with the machine that it changes, such as base = \"7447a\"";
                return Err(MachineError(format!("there is no `base`: {fix}")));
            }
        };
        for change in changes {
            if built_in { parameters.define(change) } else { parameters.change(change)? }
        }
        let description = description.unwrap_or(inherited);
        let (spec, core) = validate::build(&kind, &parameters)?;
        Ok(Self { name: name.into(), description, parameters, kind, spec, core })
    }

    /// This machine with some parameters changed, as in `("l2.size", "1MiB")`. The changes are
    /// checked together.
    pub fn with<'a>(
        mut self,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, MachineError> {
        for (key, value) in settings {
            self.parameters.change(Parameter::given(key, value))?;
        }
        (self.spec, self.core) = validate::build(&self.kind, &self.parameters)?;
        Ok(self)
    }

    /// The short name, such as `7447a`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The processor and the computer around it, in a line.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Every parameter, sorted by key.
    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter()
    }

    /// The family of programs that it runs.
    pub fn instruction_set(&self) -> InstructionSet {
        self.core.instruction_set()
    }

    /// The core's clock rate.
    pub fn megahertz(&self) -> u64 {
        self.spec.clock.mhz
    }

    /// Bytes in a line of the L1 data cache.
    pub fn line_bytes(&self) -> u64 {
        self.spec.l1d.line
    }

    /// Bytes in the L2 cache.
    pub fn l2_bytes(&self) -> u64 {
        self.spec.l2.size
    }

    /// Cycles from a load that misses every cache to the use of its data, on an idle bus.
    pub fn memory_latency(&self) -> u64 {
        self.spec.memory.latency
    }

    /// The most that the bus can carry, in millions of bytes a second.
    pub fn bus_peak(&self) -> f64 {
        (self.spec.bus.width * self.spec.clock.mhz) as f64 / self.spec.bus.beat as f64
    }

    /// The most that it can keep up, in the same unit.
    pub fn bus_sustained(&self) -> f64 {
        let Spec { bus, l1d, .. } = &self.spec;
        let busy = l1d.line / bus.width * bus.beat;
        self.bus_peak() * busy as f64 / (busy + bus.line_gap) as f64
    }

    /// The longest stride, in bytes, at which the hardware prefetches several lines ahead, or 0.
    pub fn streamed_stride(&self) -> u64 {
        let prefetcher = self.spec.prefetcher.as_ref().filter(|it| it.streams > 0);
        prefetcher.map_or(0, |it| it.reach * self.spec.l1d.line)
    }

    /// Whether reads and writes can each reach the peak at once.
    pub fn bus_is_duplex(&self) -> bool {
        self.spec.bus.duplex
    }

    /// The instruction that zeroes a whole line, however the system has set the processor up, if
    /// there is one.
    pub fn zero_line_mnemonic(&self) -> Option<&'static str> {
        (self.instruction_set() == InstructionSet::PowerPc)
            .then_some(if self.spec.cpu.dcbz_bytes.is_some() { "dcbzl" } else { "dcbz" })
    }

    /// The boundary, in bytes, on which hot loops should start.
    pub fn loop_alignment(&self) -> u64 {
        self.core.loop_alignment()
    }

    pub(crate) fn ppc_model(&self) -> ppc::Model {
        let line_bytes = self.spec.l1d.line as u16;
        let dcbz_bytes = self.spec.cpu.dcbz_bytes.unwrap_or(line_bytes);
        let (pvr, bits64) = (self.spec.cpu.version, self.core.is_64_bit());
        let reserves_uncached = self.spec.device.reservations;
        ppc::Model { pvr, bits64, dcbz_bytes, line_bytes, reserves_uncached }
    }

    /// What `cpuid` reports.
    pub(crate) fn x86_identity(&self) -> x86::Identity {
        let Spec { cpu, clock, l1d, l1i, l2, .. } = &self.spec;
        x86::Identity {
            signature: cpu.version,
            megahertz: clock.mhz,
            line_bytes: l1d.line,
            caches: [(l1d.size, l1d.ways), (l1i.size, l1i.ways), (l2.size, l2.ways)],
        }
    }
}
