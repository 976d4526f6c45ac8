//! Decides, once for each block, where each instruction runs on a 7450 and what it costs.

use porbeagle_isa::ppc::{Class, Instruction, spr};

use super::spec::Timings;
use crate::timing::g4::block::{self, Access, FREE, SERIALIZED, VectorUnit};
use crate::timing::g4::spec::{Cost, alone, every};

pub type Operation = block::Operation<Route>;

/// The way that an instruction takes through the core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Route {
    /// Any of the three IU1s.
    Simple,
    /// IU2: multiplies, divides, and moves of the condition and special registers.
    Complex,
    Float,
    Vector(VectorUnit),
    Memory(Access),
    /// Needs no unit, and makes the processor fetch again.
    #[default]
    Refetch,
}

/// Units and serialisation, from AN2203 (p31) and the UNISIM model of the 7447A.
pub fn plan(instruction: Instruction, t: &Timings) -> (Route, Cost, bool) {
    use Route::{Complex, Float, Memory, Refetch, Simple, Vector};
    let (word, class) = (instruction.word(), instruction.row().class);
    match class {
        Class::Shift | Class::RotateInsert if word.records() => {
            (Simple, t.integer_with_flags, FREE)
        }
        Class::ShiftAlgebraic | Class::Trap => (Simple, t.integer_with_flags, FREE),
        Class::Simple | Class::Compare | Class::Shift | Class::RotateInsert | Class::CarryOut => {
            (Simple, t.integer, FREE)
        }
        Class::CarryIn => (Simple, t.integer, SERIALIZED),
        Class::MoveToCondition if word.selected_fields().count() == 1 => (Simple, t.integer, FREE),

        Class::MultiplyImmediate | Class::Multiply => (Complex, t.multiply, FREE),
        Class::Divide => (Complex, t.divide, FREE),
        Class::ConditionLogic
        | Class::MoveFromCondition
        | Class::MoveToCondition
        | Class::MoveXerToCondition => (Complex, alone(t.condition), SERIALIZED),
        Class::MoveFromMsr => (Complex, t.move_unserialized, FREE),
        Class::MoveFromSpecial => match word.spr() {
            spr::VRSAVE => (Complex, t.move_unserialized, FREE),
            spr::TBL | spr::TBU => (Complex, alone(t.move_from_time_base), SERIALIZED),
            _ => (Complex, alone(t.move_from_special), SERIALIZED),
        },
        Class::MoveToSpecial | Class::MoveToMsr => (Complex, alone(t.move_to_special), SERIALIZED),

        Class::Load | Class::LoadAlgebraic | Class::LoadVector | Class::LoadShiftControl => {
            (Memory(Access::Load), every(1), FREE)
        }
        Class::LoadFloat => {
            (Memory(Access::Load), Cost { latency: t.load_float_extra, repeat: 1 }, FREE)
        }
        Class::LoadReserve => (Memory(Access::Load), every(1), SERIALIZED),
        Class::LoadMultiple => (Memory(Access::LoadMultiple), every(1), FREE),
        Class::StoreVector => (Memory(Access::Store), every(t.store_vector_repeat), FREE),
        Class::Store | Class::ZeroLine => (Memory(Access::Store), every(1), FREE),
        Class::StoreFloat => (Memory(Access::Store), every(t.store_float_repeat), FREE),
        Class::StoreMultiple => (Memory(Access::StoreMultiple), every(1), FREE),
        Class::StoreConditional => (Memory(Access::StoreConditional), every(1), FREE),
        Class::Touch | Class::StartStream | Class::StopStream => {
            (Memory(Access::Hint), every(1), FREE)
        }
        Class::FlushLine => (Memory(Access::Maintain), every(t.flush_repeat), FREE),
        Class::InvalidateCode => (Memory(Access::Maintain), every(1), FREE),
        Class::OrderStores => (Memory(Access::Maintain), every(t.order_stores_repeat), FREE),
        Class::Sync => (Memory(Access::Sync), alone(t.sync), SERIALIZED),

        Class::Float | Class::FloatCompare => (Float, t.float, FREE),
        Class::FloatDivideSingle => (Float, t.float_divide_single, FREE),
        Class::FloatDivide => (Float, t.float_divide, FREE),
        Class::FloatReciprocal => (Float, t.float_reciprocal, FREE),
        Class::FloatStatus => (Float, alone(t.float_status), SERIALIZED),

        Class::VectorSimple => (Vector(VectorUnit::Simple), t.vector_simple, FREE),
        Class::VectorComplex => (Vector(VectorUnit::Complex), t.vector_complex, FREE),
        Class::VectorPermute | Class::VectorShiftWhole => {
            (Vector(VectorUnit::Permute), t.vector_permute, FREE)
        }
        Class::VectorFloat => (Vector(VectorUnit::Float), t.vector_float, FREE),
        Class::VectorFloatCompare => (Vector(VectorUnit::Float), t.vector_float_compare, FREE),
        Class::VectorStatus => (Vector(VectorUnit::Float), alone(t.vector_status), SERIALIZED),

        // Branches have their own path, and all of these but `isync` trap before they are timed.
        Class::InstructionSync
        | Class::Branch
        | Class::System
        | Class::FloatSquareRoot
        | Class::MultiplyDouble
        | Class::DivideDouble => (Refetch, alone(1), FREE),
    }
}

impl Operation {
    /// Whether it completes only from the bottom entry of the completion queue. That is the rule
    /// for a store, which must be the oldest instruction (AN2203 p31). No document states it for
    /// IU2, but GMP's multiplication loops time exactly so.
    pub fn completes_first(&self) -> bool {
        match self.route {
            Route::Memory(access) => {
                !matches!(access, Access::Load | Access::LoadMultiple | Access::Hint)
            }
            route => route == Route::Complex,
        }
    }
}
