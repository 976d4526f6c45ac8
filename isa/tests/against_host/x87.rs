//! The x87 instructions: the states that test them, and what is undefined.

use fastrand::Rng;
use iced_x86::CpuidFeature::{FPU, FPU287, FPU387, FXSR};
use iced_x86::Mnemonic;
use porbeagle_isa::x86::Instruction;

use crate::Family;
use crate::case::{Case, State};

pub const FAMILY: Family = Family { holds, prepare, excuse };

fn holds(instruction: &Instruction) -> bool {
    let decoded = instruction.decoded();
    decoded.cpuid_features().iter().any(|it| [FPU, FPU287, FPU387, FXSR].contains(it))
        || decoded.mnemonic() == Mnemonic::Wait
}

fn prepare(case: &mut Case, random: &mut Rng) {
    case.before.cpu.x87.occupied = random.u8(..);
}

fn excuse(_: &Case, _: &mut State, _: &State) -> bool {
    false
}
