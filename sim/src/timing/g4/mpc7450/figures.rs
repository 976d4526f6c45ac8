//! An instruction's figures on a 7450.

use porbeagle_isa::ppc::{Class, Instruction};

use super::Spec;
use super::lower::{Route, plan};
use crate::timing::figures::Figures;
use crate::timing::g4::figures::{self, Way};

pub fn figures(instruction: Instruction, spec: &Spec, hit: u8) -> Figures {
    let (route, cost, serialized) = plan(instruction, &spec.timing);
    let costs = match instruction.row().class {
        Class::Multiply | Class::MultiplyImmediate => [spec.timing.multiply_short, cost],
        _ => [cost; 2],
    };
    let way = match route {
        Route::Simple => Way::Unit("IU1", costs),
        Route::Complex => Way::Unit("IU2", costs),
        Route::Float => Way::Unit("FPU", costs),
        Route::Vector(unit) => Way::Unit(unit.name(["VIU1", "VIU2", "VPU", "VFPU"]), costs),
        Route::Memory(access) => Way::Memory(access, cost),
        Route::Refetch => Way::Refetch,
    };
    figures::of(instruction, way, serialized, hit)
}
