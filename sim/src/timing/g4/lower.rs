//! Decides, once for each block, where each instruction runs on a 7450 and what it costs.

use porbeagle_isa::ppc::{Class, Instruction, Register, Role, Use, spr};

use super::sequencer::Renames;
use super::spec::{Cost, Timings};
use crate::timing::Located;
use crate::timing::ppc::Tracked;

/// The way that an instruction takes through the core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Any of the three IU1s.
    Simple,
    /// IU2: multiplies, divides, and moves of the condition and special registers.
    Complex,
    Float,
    Vector(VectorUnit),
    Memory(Access),
    /// Needs no unit, and makes the processor fetch again.
    Refetch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorUnit {
    Simple,
    Complex,
    Permute,
    Float,
}

/// The kinds of work of the load/store unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    LoadMultiple,
    StoreMultiple,
    StoreConditional,
    Hint,
    Maintain,
    Sync,
}

/// One instruction, as the 7450 sees it.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub route: Route,
    /// A load's latency is what it takes beyond an integer load's.
    pub cost: Cost,
    /// Starts only when it is the oldest instruction.
    pub serialized: bool,
    /// Flushes everything younger when it completes.
    pub refetches: bool,
    /// Whether it can change XER\[SO\], which does the same.
    pub can_overflow: bool,
    /// Whether its operands' values can change its cost: a multiply, or vector arithmetic.
    pub varies: bool,
    /// What it needs in order to start. A store's data is not needed until the store completes.
    pub sources: [Tracked; 3],
    pub result: Tracked,
    /// The base register of a load or store with update.
    pub updated: Tracked,
    /// The condition register fields that it writes, as a mask with field 0 lowest.
    pub condition_fields: u8,
    pub renames: Renames,
    /// The first register of a multiple-word or string instruction.
    pub first_register: u8,
}

const fn alone(latency: u8) -> Cost {
    Cost { latency, repeat: latency }
}

const fn every(repeat: u8) -> Cost {
    Cost { latency: 0, repeat }
}

const SERIALIZED: bool = true;
const FREE: bool = false;

/// Units and serialisation, from AN2203 (p31) and the UNISIM model of the 7447A.
fn plan(instruction: Instruction, t: &Timings) -> (Route, Cost, bool) {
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
        Class::Store | Class::StoreVector | Class::ZeroLine => {
            (Memory(Access::Store), every(1), FREE)
        }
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
    /// An instruction that traps.
    pub const TRAP: Self = Self {
        route: Route::Refetch,
        cost: alone(1),
        serialized: false,
        refetches: false,
        can_overflow: false,
        varies: false,
        sources: [Tracked::NO_SOURCE; 3],
        result: Tracked::NO_RESULT,
        updated: Tracked::NO_RESULT,
        condition_fields: 0,
        renames: [0; 3],
        first_register: 0,
    };

    pub fn new(located: &Located<Instruction>, timings: &Timings) -> Self {
        let Some(instruction) = located.instruction else { return Self::TRAP };
        let (word, class, uses) = (instruction.word(), instruction.row().class, instruction.uses());
        let (route, cost, serialized) = plan(instruction, timings);
        let mut operation = Self {
            route,
            cost,
            serialized,
            refetches: class == Class::MoveToSpecial && word.spr() == spr::XER,
            can_overflow: uses.contains(&Use { register: Register::Overflow, role: Role::Merged }),
            varies: matches!(
                class,
                Class::Multiply | Class::MultiplyImmediate | Class::VectorFloat
            ),
            first_register: word.rt() as u8,
            ..Self::TRAP
        };

        // Each piece of a multiple-word instruction names its own register.
        let in_pieces = matches!(class, Class::LoadMultiple | Class::StoreMultiple);
        let uses = uses.iter().filter(|used| !in_pieces || used.role == Role::Address);
        let sources = uses.clone().filter(|used| used.role.reads() && used.role != Role::StoreData);
        for (slot, source) in
            operation.sources.iter_mut().zip(sources.filter_map(|used| Tracked::of(used.register)))
        {
            *slot = source;
        }
        uses.filter(|used| used.role.writes()).for_each(|used| operation.add_result(*used));
        operation
    }

    fn add_result(&mut self, Use { register, role }: Use) {
        match register {
            Register::Gpr(_) => self.renames[0] += 1,
            Register::Fpr(_) => self.renames[1] += 1,
            Register::Vr(_) => self.renames[2] += 1,
            Register::Cr(field) => return self.condition_fields |= 1 << field,
            _ => {}
        }
        if let Some(tracked) = Tracked::of(register) {
            *if role == Role::UpdatedBase { &mut self.updated } else { &mut self.result } = tracked;
        }
    }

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
