//! An instruction's figures on a 970, from its IOPs.

use porbeagle_isa::ppc::Instruction;

use super::Spec;
use super::crack::crack;
use super::iop::{Iop, Operation, Place, SCRATCH, Unit, Work};
use crate::timing::figures::{Figures, Trait, exactly, is_slow};
use crate::timing::ppc::Tracked;

impl Unit {
    /// IBM's name for it, and how many there are.
    fn named(self) -> Option<(&'static str, u32)> {
        Some(match self {
            Self::None => return None,
            Self::Integer => ("FXU", 2),
            Self::LoadStore => ("LSU", 2),
            Self::Float => ("FPU", 2),
            Self::Branch => ("BRU", 1),
            Self::Condition => ("CRU", 1),
            Self::Permute => ("VPERM", 1),
            Self::Vector => ("VALU", 1),
        })
    }
}

/// `slots` are those that the open group has filled, and `hit` is the latency of a load.
pub fn figures(
    instruction: Option<Instruction>,
    spec: &Spec,
    hit: u8,
    slots: &mut usize,
) -> Figures {
    let Operation { iops, place, counted } = crack(instruction, &spec.timing);
    let begins_group = *slots == 0 || !place.fits(*slots, iops.len());
    *slots = match begins_group {
        _ if place.closes_group() => 0,
        true => iops.len(),
        false => *slots + iops.len(),
    };
    let working = Vec::from_iter(iops.iter().filter_map(|iop| Some((iop, iop.unit.named()?))));
    let repeats = working.iter().map(|&(iop, (_, copies))| {
        let sharing = working.iter().filter(|(other, _)| other.unit == iop.unit).count();
        // One that waits for all older work cannot overlap another of its kind.
        let held = if iop.serialized { iop.repeat.max(iop.latency) } else { iop.repeat };
        (sharing as u32).div_ceil(copies).max(held.into())
    });
    let figures = Figures {
        units: working.iter().map(|(_, (name, _))| *name).collect(),
        latency: latency(&iops, hit).filter(|_| !counted).and_then(exactly),
        repeat: repeats.max().filter(|_| !counted).and_then(exactly),
        operations: (!counted).then_some(iops.len() as u32),
        begins_group: Some(begins_group),
        traits: Vec::new(),
    };
    figures.having([
        (Trait::Microcoded, place == Place::Microcoded),
        (Trait::Cracked, place != Place::Microcoded && iops.len() == 2),
        (Trait::Serializing, iops.iter().any(|iop| iop.serialized)),
        (Trait::Unpipelined, iops.iter().any(|iop| is_slow(iop.repeat))),
        (Trait::FirstInGroup, place == Place::First),
        (Trait::LastInGroup, place == Place::Last),
        (Trait::AloneInGroup, matches!(place, Place::Alone | Place::Microcoded)),
    ])
}

/// The longest way through the IOPs to a result. A condition field counts only if that is all.
fn latency(iops: &[Iop], hit: u8) -> Option<u32> {
    let mut ready: Vec<(Tracked, u32)> = Vec::new();
    for iop in iops {
        let inputs = ready.iter().filter(|(register, _)| iop.sources.contains(register));
        let start = inputs.map(|(_, time)| *time).max().unwrap_or(0);
        let access = match iop.work {
            Work::Load(_) => hit,
            Work::Store { .. } | Work::Branch => return None,
            _ => 0,
        };
        let results = iop.results.iter().filter(|(register, _)| *register != Tracked::NO_RESULT);
        // A vector result reaches one side a cycle sooner than the other.
        let later = results.clone().map(|(_, later)| *later).min().unwrap_or(0);
        let time = start + [access, iop.latency, later].map(u32::from).iter().sum::<u32>();
        ready.extend(results.map(|(register, _)| (*register, time)));
    }
    let results = ready.iter().filter(|(register, _)| *register != SCRATCH);
    let is_value = |register| (0..8).all(|field| Tracked::cr(field) != register);
    results.map(|&(register, time)| (is_value(register), time)).max().map(|(_, time)| time)
}
