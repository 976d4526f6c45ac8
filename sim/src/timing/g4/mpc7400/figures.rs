//! An instruction's figures on a 7400.

use porbeagle_isa::ppc::{Class, Instruction};

use super::Spec;
use super::lower::{Route, plan};
use crate::timing::figures::Figures;
use crate::timing::g4::figures::{self, Way};
use crate::timing::g4::spec::alone;

pub fn figures(instruction: Instruction, spec: &Spec, hit: u8) -> Figures {
    let (route, cost, serialized) = plan(instruction, &spec.timing, hit);
    let longer = |bytes: u8| {
        alone(cost.latency.saturating_add(spec.timing.multiply_per_byte.saturating_mul(bytes)))
    };
    let costs = match instruction.row().class {
        Class::Multiply => [cost, longer(3)],
        Class::MultiplyImmediate => [cost, longer(1)],
        _ => [cost; 2],
    };
    let way = match route {
        Route::Integer => Way::Unit("IU", costs),
        Route::FirstInteger => Way::Unit("IU1", costs),
        Route::System => Way::Unit("SRU", costs),
        Route::Float => Way::Unit("FPU", costs),
        Route::Vector(unit) => Way::Unit(unit.name(["VSIU", "VCIU", "VPU", "VFPU"]), costs),
        Route::Memory(access) => Way::Memory(access, cost),
        Route::Refetch => Way::Refetch,
    };
    figures::of(instruction, way, serialized, hit)
}
