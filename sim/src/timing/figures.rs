//! What is known of instructions before they run, from the lowering that the pipelines use.

use std::ops::RangeInclusive;

use porbeagle_isa::{ppc, x86};

use super::account::SLOW_REPEAT;
use super::{core2, g4, g5};
use crate::Machine;
use crate::machine::core::Core;

/// Something that sets an instruction apart on one processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Trait {
    /// The processor lacks it, so it traps and the system does its work.
    Emulated,
    /// The processor lacks it, and the system does not make up for that.
    Illegal,
    /// Microcode supplies its operations: more than two on a G5, or four on a Core 2.
    Microcoded,
    /// A G5 splits it into two operations.
    Cracked,
    /// It waits for all older instructions, or makes the processor fetch again.
    Serializing,
    /// It keeps its unit for many cycles, as a divide does.
    Unpipelined,
    /// It must begin a dispatch group.
    FirstInGroup,
    /// It ends its dispatch group, though it is no branch.
    LastInGroup,
    /// It shares a dispatch group with nothing.
    AloneInGroup,
    /// At this address, a prefix makes the predecoder misjudge its length.
    LengthChangingPrefix,
    /// It is a branch that decodes as one micro-op with the comparison before it.
    MacroFused,
    /// No figures for it have been published, so these are estimates.
    Estimated,
}

/// How a processor runs one instruction when nothing goes wrong. A range of cycles spans what the
/// operands' values can make of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Figures {
    /// The unit or the ports of each operation that needs one, as the maker names them.
    pub units: Vec<&'static str>,
    /// Cycles from its inputs to its result, with any load hitting the L1 cache. Absent if it leaves
    /// no result in a register, or if a count in a register decides.
    pub latency: Option<RangeInclusive<u32>>,
    /// Cycles until its unit can start another.
    pub repeat: Option<RangeInclusive<u32>>,
    /// The dispatch slots that it takes on a G5, or its fused micro-ops on a Core 2.
    pub operations: Option<u32>,
    /// Whether it begins a dispatch group. Absent on a processor that forms none.
    pub begins_group: Option<bool>,
    /// What sets it apart, the gravest first.
    pub traits: Vec<Trait>,
}

impl Figures {
    /// With each of `traits` that holds.
    pub(super) fn having<const N: usize>(mut self, traits: [(Trait, bool); N]) -> Self {
        self.traits.extend(traits.into_iter().filter_map(|(it, holds)| holds.then_some(it)));
        self.traits.sort();
        self
    }
}

pub(super) fn exactly(cycles: impl Into<u32>) -> Option<RangeInclusive<u32>> {
    let cycles = cycles.into();
    Some(cycles..=cycles)
}

/// Whether holding a unit for so long is what the models count as a slow operation.
pub(super) fn is_slow(repeat: u8) -> bool {
    repeat > SLOW_REPEAT
}

impl Machine {
    /// The figures of each instruction in `code`, a straight run that lies at `address` and is
    /// entered at its start. Dispatch groups are those that form while fetch keeps ahead.
    pub fn figures(&self, address: u64, code: &[u8], is_64_bit: bool) -> Vec<Figures> {
        let hit = self.spec.l1d.latency as u8;
        match &self.core {
            Core::G7400(spec) => self.ppc_figures(code, |it| {
                it.map(|it| g4::mpc7400::figures(it, spec, hit)).unwrap_or_default()
            }),
            Core::G7450(spec) => self.ppc_figures(code, |it| {
                it.map(|it| g4::mpc7450::figures(it, spec, hit)).unwrap_or_default()
            }),
            Core::G970(spec) => {
                let mut slots = 0;
                self.ppc_figures(code, |it| g5::figures(it, spec, hit, &mut slots))
            }
            Core::Core2(spec) => {
                let bits = if is_64_bit { x86::Bits::B64 } else { x86::Bits::B32 };
                let (mut all, mut offset, mut previous) = (Vec::new(), 0, None);
                let at = |offset| address.wrapping_add(offset as u64);
                while let Some(next) = x86::Instruction::decode(bits, at(offset), &code[offset..]) {
                    all.push(core2::figures(&next, previous.as_ref(), spec, hit));
                    offset += next.bytes().len();
                    previous = Some(next);
                }
                all
            }
        }
    }

    /// `figures` is given nothing for an instruction that traps.
    fn ppc_figures(
        &self,
        code: &[u8],
        mut figures: impl FnMut(Option<ppc::Instruction>) -> Figures,
    ) -> Vec<Figures> {
        let model = self.ppc_model();
        let words = code.chunks_exact(4).filter_map(|bytes| bytes.try_into().ok());
        let each = words.map(|bytes| {
            let instruction = ppc::Instruction::decode(u32::from_be_bytes(bytes));
            let lacks = instruction.and_then(|it| it.needs()).filter(|&it| !model.has(it));
            if instruction.is_some() && lacks.is_none() {
                return figures(instruction);
            }
            let is_emulated = lacks.is_some_and(|feature| feature != ppc::Feature::Bits64);
            Figures { begins_group: figures(None).begins_group, ..Figures::default() }
                .having([(Trait::Emulated, is_emulated), (Trait::Illegal, !is_emulated)])
        });
        each.collect()
    }
}
