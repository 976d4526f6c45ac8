//! Decides, once for each block, where each instruction runs on a 7400 and what it costs.

use porbeagle_isa::ppc::{Class, Instruction, spr};

use super::spec::Timings;
use crate::timing::g4::block::{self, Access, FREE, SERIALIZED, VectorUnit};
use crate::timing::g4::spec::{Cost, alone, every};

pub type Operation = block::Operation<Route>;

/// The way that an instruction takes through the core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Route {
    /// Either integer unit.
    Integer,
    /// IU1, which alone multiplies and divides.
    FirstInteger,
    /// The system register unit.
    System,
    Float,
    Vector(VectorUnit),
    Memory(Access),
    /// The system register unit, and then the processor fetches again.
    #[default]
    Refetch,
}

/// An access that keeps the unit for `cycles`, and whose result takes as long when `hit` is less.
fn slow_access(cycles: u8, hit: u8) -> Cost {
    Cost { latency: cycles.saturating_sub(hit), repeat: cycles }
}

/// Units, costs and serialisation, from UM 6-40 to 6-51. `hit` is the latency of a load.
pub fn plan(instruction: Instruction, t: &Timings, hit: u8) -> (Route, Cost, bool) {
    use Route::{FirstInteger, Float, Integer, Memory, Refetch, System, Vector};
    match instruction.row().class {
        Class::Simple
        | Class::Compare
        | Class::Shift
        | Class::ShiftAlgebraic
        | Class::RotateInsert
        | Class::CarryOut => (Integer, t.integer, FREE),
        Class::CarryIn => (Integer, t.integer, SERIALIZED),
        Class::Trap => (Integer, alone(t.conditional_trap), FREE),
        Class::MultiplyImmediate | Class::Multiply => (FirstInteger, alone(t.multiply), FREE),
        Class::Divide => (FirstInteger, alone(t.divide), FREE),

        Class::ConditionLogic
        | Class::MoveFromCondition
        | Class::MoveToCondition
        | Class::MoveXerToCondition
        | Class::MoveToMsr => (System, alone(t.condition), SERIALIZED),
        Class::MoveFromMsr => (System, alone(t.move_from_special), FREE),
        Class::MoveFromSpecial => {
            let reads_time = matches!(instruction.word().spr(), spr::TBL | spr::TBU);
            (System, alone(t.move_from_special), !reads_time)
        }
        Class::MoveToSpecial => (System, alone(t.move_to_special), SERIALIZED),

        Class::Load
        | Class::LoadAlgebraic
        | Class::LoadFloat
        | Class::LoadVector
        | Class::LoadShiftControl => (Memory(Access::Load), every(1), FREE),
        Class::LoadReserve => (Memory(Access::Load), slow_access(t.load_reserve, hit), SERIALIZED),
        Class::Store | Class::StoreFloat | Class::StoreVector => {
            (Memory(Access::Store), every(1), FREE)
        }
        Class::StoreConditional => {
            (Memory(Access::StoreConditional), slow_access(t.store_conditional, hit), FREE)
        }
        Class::LoadMultiple => (Memory(Access::LoadMultiple), every(1), SERIALIZED),
        Class::StoreMultiple => (Memory(Access::StoreMultiple), every(1), SERIALIZED),
        Class::ZeroLine => (Memory(Access::Store), every(t.zero_line_repeat), FREE),
        Class::Touch | Class::StopStream => (Memory(Access::Hint), every(1), FREE),
        Class::StartStream => (Memory(Access::Hint), every(t.stream_start_repeat), FREE),
        Class::FlushLine | Class::InvalidateCode => {
            (Memory(Access::Maintain), every(t.broadcast_repeat), FREE)
        }
        Class::OrderStores => (Memory(Access::Maintain), every(t.broadcast_repeat), SERIALIZED),
        Class::Sync => (Memory(Access::Sync), alone(t.sync), SERIALIZED),

        Class::Float | Class::FloatCompare => (Float, t.float, FREE),
        Class::FloatDivideSingle => (Float, alone(t.float_divide_single), FREE),
        Class::FloatDivide => (Float, alone(t.float_divide), FREE),
        Class::FloatReciprocal => (Float, alone(t.float_reciprocal), FREE),
        Class::FloatStatus => (Float, alone(t.float_status), SERIALIZED),

        Class::VectorSimple | Class::VectorShiftWhole | Class::VectorFloatCompare => {
            (Vector(VectorUnit::Simple), t.vector_simple, FREE)
        }
        Class::VectorStatus => (Vector(VectorUnit::Simple), alone(t.vector_status), SERIALIZED),
        Class::VectorComplex => (Vector(VectorUnit::Complex), t.vector_complex, FREE),
        Class::VectorPermute => (Vector(VectorUnit::Permute), t.vector_permute, FREE),
        Class::VectorFloat => (Vector(VectorUnit::Float), t.vector_float, FREE),

        // Branches have their own path, and of the rest only `isync` is timed without trapping.
        _ => (Refetch, alone(t.refetch), FREE),
    }
}

impl Route {
    /// Whether it can complete in its last execute cycle (UM 6-20, 6-34). The rest take until the
    /// next (UM figures 6-5, 6-7, 6-14).
    pub fn completes_at_once(self) -> bool {
        !matches!(self, Self::FirstInteger | Self::Float | Self::Memory(_))
    }

    /// Whether it can be the second of a pair that complete together (UM 6-39).
    pub fn completes_second(self) -> bool {
        matches!(
            self,
            Self::Integer
                | Self::FirstInteger
                | Self::Vector(_)
                | Self::Memory(Access::Load | Access::Hint)
        )
    }
}
