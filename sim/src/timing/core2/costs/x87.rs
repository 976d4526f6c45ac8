//! The x87 unit.

use iced_x86::{Instruction, MemorySize, Mnemonic};

use super::{Cost, Timings, copy, float_divide, microcode, several, single, square_root};
use crate::timing::core2::uop::{P0, P1, P015, Special, Stack, Unit, Work};

pub fn cost(instruction: &Instruction, timing: &Timings) -> Option<Cost> {
    use Mnemonic::*;
    let is_extended = instruction.memory_size() == MemorySize::Float80;
    let add = single(P1, timing.float_add).arithmetic();
    let multiply = single(P0, timing.multiply_double).every(2, Unit::Multiplier).arithmetic();
    let divide = float_divide(timing.divide_extended);
    let from_integer =
        |cost: Cost| Cost { latency: cost.latency + 3, ..cost.and(1, P1) }.estimate();
    Some(match instruction.mnemonic() {
        Fld if is_extended => several(4, 1).every(3, Unit::Other),
        Fstp if is_extended => several(6, 1).every(5, Unit::Other),
        Fld | Fst | Fstp | Fstpnce => copy(P0, 1),
        Fabs | Fchs => single(P0, 1),
        Fxch => {
            let other = instruction.op1_register().number() as u8;
            single(0, 1).doing(Work::Nothing).with(Special::Stack(Stack::Exchange(other)))
        }
        Fadd | Faddp | Fsub | Fsubp | Fsubr | Fsubrp => add,
        Fmul | Fmulp => multiply,
        Fdiv | Fdivp | Fdivr | Fdivrp => divide,
        Fsqrt => square_root(69),
        Fcom | Fcomp | Fcompp | Fucom | Fucomp | Fucompp | Ftst => add.estimate(),
        Fcomi | Fcomip | Fucomi | Fucomip => add.estimate(),
        Fcmovb | Fcmovbe | Fcmove | Fcmovu | Fcmovnb | Fcmovnbe | Fcmovne | Fcmovnu => {
            single(P0, 2).and(1, P0)
        }
        // The tables' six cycles include the access.
        Fild => single(P1, 3),
        Fist | Fistp | Fisttp => single(P1, 4).and(1, P015),
        Fiadd | Fisub | Fisubr | Ficom | Ficomp => from_integer(add),
        Fimul => from_integer(multiply),
        Fidiv | Fidivr => from_integer(divide),
        Fldcw => several(2, 1).every(10, Unit::Other),
        Fsin | Fcos => microcode(96, 96),
        Fpatan => microcode(70, 119),
        Fyl2x => microcode(53, 96),
        F2xm1 => microcode(19, 45),
        Fsincos | Fptan => microcode(100, 120).estimate(),
        Fyl2xp1 => microcode(53, 96).estimate(),
        Fprem | Fprem1 | Frndint | Fscale | Fxtract => microcode(20, 40).estimate(),
        Fldz | Fxam | Fnstsw | Fstsw | Fnstcw | Fstcw => single(P0, 1).estimate(),
        Fld1 | Fldpi | Fldl2e | Fldl2t | Fldlg2 | Fldln2 => single(P0, 2).and(1, P0).estimate(),
        Fnop | Wait | Ffree | Ffreep | Fincstp | Fdecstp => single(P015, 1).estimate(),
        Fneni | Feni | Fndisi | Fdisi | Fnsetpm | Fsetpm => single(P015, 1).estimate(),
        Fnclex | Fclex => microcode(4, 15).estimate(),
        Fninit | Finit | Fbld => microcode(30, 60).estimate(),
        Fnstenv | Fstenv | Fldenv => microcode(60, 90).estimate(),
        Fbstp | Fnsave | Fsave | Frstor => microcode(140, 170).estimate(),
        Fxsave | Fxsave64 | Fxrstor | Fxrstor64 => microcode(120, 150).estimate(),
        _ => return None,
    })
}
