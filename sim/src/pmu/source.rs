//! What an event counts, in terms of what the simulation knows about an instruction.

use porbeagle_isa::bus::Operands;
use porbeagle_isa::ppc::{Class, Word, spr};

use super::Step;
use crate::cache::Level;
use crate::counts::Detail::{self, FetchFrom, LoadFrom, StoreFrom};
use crate::engine::Action;
use crate::{Event, Fidelity};

#[derive(Clone, Copy)]
pub enum Source {
    /// The event is known by name only.
    Unmodelled,
    Cycles,
    /// Rises of the bit of the time base that MMCR0 chooses.
    TimeBase,
    /// Instructions of these classes.
    Classes(&'static [Class]),
    /// Instructions that pass a test, which means something at this fidelity and above.
    Those(Fidelity, fn(&Step) -> bool),
    /// These events of the memory system.
    Details(&'static [Detail]),
    /// The same, where there must be an L3 cache.
    L3(&'static [Detail]),
    /// Beats of data on the bus, for these events that count bytes.
    Beats(&'static [Event]),
}

use Source::{Classes, Details, Those};

/// A G4's bus is 64 bits wide.
const BEAT_BYTES: u64 = 8;

impl Source {
    /// The least fidelity that counts it.
    pub fn fidelity(self) -> Fidelity {
        match self {
            Self::Unmodelled | Self::TimeBase | Classes(_) => Fidelity::Count,
            Details(_) | Self::L3(_) | Self::Beats(_) => Fidelity::Cache,
            Self::Cycles => Fidelity::Cycle,
            Those(fidelity, _) => fidelity,
        }
    }

    /// What one instruction adds. The time base is no instruction's doing.
    pub fn amount(self, step: &Step) -> u64 {
        match self {
            Self::Unmodelled | Self::TimeBase => 0,
            Self::Cycles => step.tally.events[Event::Cycles],
            Classes(classes) => is(step, classes).into(),
            Those(_, test) => test(step).into(),
            Details(wanted) | Self::L3(wanted) => {
                step.tally.details.iter().filter(|detail| wanted.contains(detail)).count() as u64
            }
            Self::Beats(events) => {
                events.iter().map(|&bytes| step.tally.events[bytes].div_ceil(BEAT_BYTES)).sum()
            }
        }
    }
}

pub fn word(step: &Step) -> Word {
    step.operation.word()
}

pub fn is(step: &Step, classes: &[Class]) -> bool {
    classes.contains(&step.operation.class())
}

pub fn is_mispredicted(step: &Step) -> bool {
    step.tally.events[Event::BranchMispredicts] > 0
}

/// Whether it made this kind of access and found every line in the L1 cache.
fn hits(step: &Step, action: Action) -> bool {
    step.tally.events[Event::L1dMisses] == 0 && does(step, action)
}

fn does(step: &Step, action: Action) -> bool {
    step.effects.iter().any(|effect| effect.action == action)
}

/// Whether a scalar access crosses a doubleword boundary, and so is made in two parts.
fn straddles(step: &Step, action: Action) -> bool {
    use Class::{LoadMultiple, LoadVector, StoreMultiple, StoreVector};
    let mut accesses = step.effects.iter().filter(|effect| effect.action == action);
    !is(step, &[LoadVector, StoreVector, LoadMultiple, StoreMultiple])
        && accesses.any(|access| access.address % 8 + u64::from(access.size) > 8)
}

pub const INSTRUCTIONS: Source = Those(Fidelity::Count, |_| true);
/// A folded branch is never dispatched and never completes (7400 manual, 11-12).
pub const UNFOLDED: Source = Those(Fidelity::Cycle, |step| !step.tally.folded);
pub const FOLDED: Source = Those(Fidelity::Cycle, |step| step.tally.folded);
pub const TAKEN: Source = Those(Fidelity::Count, |step| step.taken);
pub const NOT_TAKEN: Source =
    Those(Fidelity::Count, |step| is(step, &[Class::Branch]) && !step.taken);
pub const MISPREDICTS: Source = Those(Fidelity::Cache, is_mispredicted);

pub const LOADS: Source = Classes(&[
    Class::Load,
    Class::LoadAlgebraic,
    Class::LoadFloat,
    Class::LoadVector,
    Class::LoadMultiple,
    Class::LoadReserve,
]);
pub const STORES: Source = Classes(&[
    Class::Store,
    Class::StoreFloat,
    Class::StoreVector,
    Class::StoreMultiple,
    Class::StoreConditional,
]);
pub const SUCCESSFUL_STWCX: Source = Those(Fidelity::Count, |step| {
    is(step, &[Class::StoreConditional]) && does(step, Action::Write)
});
pub const MISALIGNED_LOADS: Source = Those(Fidelity::Count, |step| straddles(step, Action::Read));
pub const MISALIGNED_STORES: Source = Those(Fidelity::Count, |step| straddles(step, Action::Write));
pub const FLOAT: Source = Classes(&[
    Class::Float,
    Class::FloatCompare,
    Class::FloatDivideSingle,
    Class::FloatDivide,
    Class::FloatReciprocal,
    Class::FloatSquareRoot,
    Class::FloatStatus,
]);
pub const DENORMAL_RESULTS: Source = Those(Fidelity::Count, |step| {
    let is_denormal =
        |action| matches!(action, Action::Operands(Operands::Denormal { result: true, .. }));
    FLOAT.amount(step) > 0 && step.effects.iter().any(|effect| is_denormal(effect.action))
});
pub const MTVRSAVE: Source = Those(Fidelity::Count, |step| {
    is(step, &[Class::MoveToSpecial]) && word(step).spr() == spr::VRSAVE
});

pub const LOAD_HITS: Source = Those(Fidelity::Cache, |step| hits(step, Action::Read));
pub const STORE_HITS: Source = Those(Fidelity::Cache, |step| hits(step, Action::Write));
pub const DATA_HITS: Source =
    Those(Fidelity::Cache, |step| hits(step, Action::Read) || hits(step, Action::Write));

const L2: Level = Level::L2;
const L3: Level = Level::L3;
const MEMORY: Level = Level::Memory;

pub const FETCH_MISSES: Source = Details(&[FetchFrom(L2), FetchFrom(L3), FetchFrom(MEMORY)]);
pub const LOAD_MISSES: Source = Details(&[LoadFrom(L2), LoadFrom(L3), LoadFrom(MEMORY)]);
pub const STORE_MISSES: Source = Details(&[StoreFrom(L2), StoreFrom(L3), StoreFrom(MEMORY)]);
pub const DATA_MISSES: Source = Details(&[
    LoadFrom(L2),
    LoadFrom(L3),
    LoadFrom(MEMORY),
    StoreFrom(L2),
    StoreFrom(L3),
    StoreFrom(MEMORY),
]);
pub const L2_FETCH_MISSES: Source = Details(&[FetchFrom(L3), FetchFrom(MEMORY)]);
pub const L2_DATA_MISSES: Source =
    Details(&[LoadFrom(L3), LoadFrom(MEMORY), StoreFrom(L3), StoreFrom(MEMORY)]);
pub const L2_MISSES: Source = Details(&[
    FetchFrom(L3),
    FetchFrom(MEMORY),
    LoadFrom(L3),
    LoadFrom(MEMORY),
    StoreFrom(L3),
    StoreFrom(MEMORY),
]);
