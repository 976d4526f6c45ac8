//! The MMX and SSE instructions: the states that test them, and what is undefined.

use fastrand::Rng;
use iced_x86::CpuidFeature::{MMX, SSE, SSE2, SSE3, SSSE3};
use porbeagle_isa::x86::Instruction;

use crate::Family;
use crate::case::{Case, State, awkward};

pub const FAMILY: Family = Family { holds, prepare, excuse };

fn holds(instruction: &Instruction) -> bool {
    let features = instruction.decoded().cpuid_features();
    features.iter().any(|it| [MMX, SSE, SSE2, SSE3, SSSE3].contains(it))
        && !(crate::x87::FAMILY.holds)(instruction)
}

fn prepare(case: &mut Case, random: &mut Rng) {
    case.before.cpu.x87.registers.iter_mut().for_each(|it| it.significand = awkward(random));
}

fn excuse(_: &Case, _: &mut State, _: &State) -> bool {
    false
}
