//! Decides, once for each block, where each instruction runs on a 7450 and what it costs.

use porbeagle_isa::ppc::{Class, Instruction, Register, Role, Use, spr};

use super::spec::{Cost, Timings};
use crate::counts::SiteId;
use crate::timing::Located;
use crate::timing::ppc::Tracked;

/// The way that an instruction takes through the core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Any of the three IU1s, with nothing more to consider.
    Simple,
    /// An IU1, serialised or able to change XER\[SO\].
    SimpleWithCare,
    /// IU2: multiplies, divides, and moves of the condition and special registers.
    Complex,
    Float,
    Vector(VectorUnit),
    Load,
    Store,
    /// The rest of the load/store unit's work.
    Memory(Class),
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

/// The rename registers, other than general ones, that a result needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    Float,
    Vector,
}

/// One instruction, as the 7450 sees it.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub site: SiteId,
    pub route: Route,
    /// A load's latency is what it takes beyond an integer load's.
    pub cost: Cost,
    /// Starts only when it is the oldest instruction.
    pub serialized: bool,
    /// Flushes everything younger when it completes.
    pub refetches: bool,
    /// What it needs in order to start. A store's data is not needed until the store completes.
    pub sources: [Tracked; 3],
    pub result: Tracked,
    /// A condition register field, or an updated base register.
    pub side_result: Tracked,
    /// The fields that an `mtcrf` writes, as a mask with field 0 lowest.
    pub condition_fields: u8,
    pub general_renames: u8,
    pub other_rename: Option<File>,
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
    use Route::{Complex, Float, Load, Memory, Refetch, Simple, Store, Vector};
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

        Class::Load | Class::LoadAlgebraic | Class::LoadVector => (Load, every(1), FREE),
        Class::LoadFloat => (Load, Cost { latency: t.load_float_extra, repeat: 1 }, FREE),
        Class::LoadReserve => (Load, every(1), SERIALIZED),
        Class::Store | Class::StoreVector | Class::ZeroLine => (Store, every(1), FREE),
        Class::StoreFloat => (Store, every(t.store_float_repeat), FREE),
        Class::FlushLine => (Memory(class), every(t.flush_repeat), FREE),
        Class::OrderStores => (Memory(class), every(t.order_stores_repeat), FREE),
        Class::Sync => (Memory(class), alone(t.sync), SERIALIZED),
        Class::LoadShiftControl
        | Class::LoadMultiple
        | Class::StoreMultiple
        | Class::StoreConditional
        | Class::Touch
        | Class::InvalidateCode
        | Class::StartStream
        | Class::StopStream => (Memory(class), every(1), FREE),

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
    pub fn trap(site: SiteId) -> Self {
        Self {
            site,
            route: Route::Refetch,
            cost: alone(1),
            serialized: false,
            refetches: false,
            sources: [Tracked::NO_SOURCE; 3],
            result: Tracked::NO_RESULT,
            side_result: Tracked::NO_RESULT,
            condition_fields: 0,
            general_renames: 0,
            other_rename: None,
            first_register: 0,
        }
    }

    pub fn new(located: &Located<Instruction>, timings: &Timings) -> Self {
        let mut operation = Self::trap(located.site);
        let Some(instruction) = located.instruction else { return operation };
        let (word, class) = (instruction.word(), instruction.row().class);
        (operation.route, operation.cost, operation.serialized) = plan(instruction, timings);
        operation.refetches = class == Class::MoveToSpecial && word.spr() == spr::XER;
        operation.first_register = word.rt() as u8;

        let uses = instruction.uses();
        let can_overflow = uses.contains(&Use { register: Register::Overflow, role: Role::Merged });
        if operation.route == Route::Simple && (operation.serialized || can_overflow) {
            operation.route = Route::SimpleWithCare;
        }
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
        let Some(tracked) = Tracked::of(register) else { return };
        match register {
            Register::Gpr(_) => self.general_renames += 1,
            Register::Fpr(_) => self.other_rename = Some(File::Float),
            Register::Vr(_) => self.other_rename = Some(File::Vector),
            Register::Cr(field) => self.condition_fields |= 1 << field,
            _ => {}
        }
        if role == Role::UpdatedBase || matches!(register, Register::Cr(_)) {
            self.side_result = tracked;
        } else {
            self.result = tracked;
        }
    }
}
