//! Turns each instruction into IOPs, once for each block. An IOP reads at most two general
//! registers and writes one: two IOPs make a cracked instruction, and more a microcoded one.

use porbeagle_isa::ppc::{Class, Instruction, Register, Role, Use, Uses, Word, spr};

use super::completion::Pool;
use super::iop::{CARRY, Iop, Operation, Place, SCRATCH, Unit, Work, at_permute};
use super::spec::{Cost, Timings};
use crate::timing::ppc::Tracked;

type Plan = (Place, Vec<Iop>);

/// `ori 0,0,0`, which takes a slot but no unit.
const NOP: Word = Word(0x6000_0000);

/// An instruction that is absent is one that traps.
pub fn crack(instruction: Option<Instruction>, timings: &Timings) -> Operation {
    let Some(instruction) = instruction else {
        return Operation { iops: [refetch()].into(), place: Place::Alone, counted: false };
    };
    let (word, row) = (instruction.word(), instruction.row());
    let cracker = Cracker { word, mnemonic: row.mnemonic, uses: instruction.uses(), t: timings };
    let (place, iops) = cracker.plan(row.class);
    Operation {
        place: if iops.len() > 2 { Place::Microcoded } else { place },
        iops: iops.into(),
        counted: matches!(row.mnemonic, "lswx" | "stswx"),
    }
}

fn refetch() -> Iop {
    Iop::NOTHING.serialized().doing(Work::Refetch)
}

fn slow(unit: Unit, Cost { latency, repeat }: Cost) -> Iop {
    Iop { repeat, ..Iop::new(unit, latency) }
}

/// A register as an IOP in `unit` finds it.
fn tracked(register: Register, unit: Unit) -> Option<Tracked> {
    match register {
        Register::Carry => Some(CARRY),
        Register::Vr(number) if unit == Unit::Permute => Some(at_permute(number)),
        _ => Tracked::of(register),
    }
}

fn is_condition(used: &Use) -> bool {
    matches!(used.register, Register::Cr(_))
}

struct Cracker<'a> {
    word: Word,
    mnemonic: &'static str,
    uses: Uses,
    t: &'a Timings,
}

impl Cracker<'_> {
    /// The rules are those of GCC and LLVM, and Apple's list of microcoded instructions in TN2087.
    fn plan(&self, class: Class) -> Plan {
        use Place::{Alone, Anywhere, First};
        use Unit::{Float, Integer, LoadStore, Permute, Vector};
        let t = self.t;
        let single = |place, iop| (place, vec![self.whole(iop)]);
        let float = |iop| single(if self.records() { Alone } else { Anywhere }, iop);
        let vector_float = Iop::new(Vector, t.vector_float).doing(Work::VectorFloat);
        let status = |unit, latency| {
            let (iop, reads) = (Iop::new(unit, latency), self.mnemonic.starts_with("mf"));
            single(Alone, if reads { iop.serialized() } else { iop.exclusive() })
        };
        match class {
            Class::Simple if self.word == NOP => (Anywhere, vec![Iop::NOTHING]),
            Class::Simple if !self.sets_overflow() => single(Anywhere, self.integer()),
            Class::Compare | Class::Trap => single(Anywhere, Iop::new(Integer, t.compare)),
            // LLVM has these as cracked. Nothing waits for the second IOP.
            Class::CarryOut if !self.records() && !self.sets_overflow() => {
                (Anywhere, vec![self.value(self.integer()), self.integer()])
            }
            Class::Simple
            | Class::Shift
            | Class::ShiftAlgebraic
            | Class::CarryOut
            | Class::CarryIn => self.with_flags(vec![self.value(self.integer())], t.integer),
            Class::RotateInsert => {
                let rotate = self.integer().reading([Tracked::gpr(self.word.rs())]);
                let insert = self.integer().reading([SCRATCH, Tracked::gpr(self.word.ra())]);
                let insert = self.results(insert, |used| !is_condition(used));
                self.with_flags(vec![rotate.writing_scratch(), insert], t.integer)
            }
            Class::MultiplyImmediate => self.multiply(t.multiply_immediate),
            Class::Multiply => self.multiply(t.multiply),
            Class::MultiplyDouble => self.multiply(t.multiply_double),
            Class::Divide => self.divide(t.divide),
            Class::DivideDouble => self.divide(t.divide_double),

            Class::Branch => {
                single(Place::Branch, Iop::new(Unit::Branch, t.branch).doing(Work::Branch))
            }
            Class::ConditionLogic => self.condition_logic(),
            Class::MoveFromCondition => self.move_from_condition(),
            Class::MoveToCondition => self.move_to_condition(),
            Class::MoveFromSpecial | Class::MoveToSpecial => self.move_special(class),
            Class::MoveFromMsr => single(First, Iop::new(Integer, t.move_from_special)),
            Class::MoveToMsr
            | Class::InstructionSync
            | Class::System
            | Class::MoveXerToCondition => (Alone, vec![refetch()]),
            Class::Sync => {
                // `lwsync` does not order uncached accesses (PowerPC Architecture, Book II).
                let devices = self.word.bits(9, 10) != 1;
                let latency = if devices { t.sync } else { t.light_sync };
                single(
                    Alone,
                    Iop::new(LoadStore, latency).exclusive().doing(Work::Drain { devices }),
                )
            }

            Class::Load => self.load(0, false),
            Class::LoadAlgebraic => self.load(0, true),
            Class::LoadFloat => self.load(t.load_float_extra, false),
            Class::LoadVector | Class::LoadShiftControl => self.load(t.load_vector_extra, false),
            Class::LoadReserve => (Alone, self.load(t.load_reserve_extra, false).1),
            Class::Store => self.store(Integer),
            Class::StoreFloat => self.store(Float),
            Class::StoreVector => self.store(Vector),
            Class::ZeroLine | Class::FlushLine | Class::InvalidateCode | Class::OrderStores => {
                self.store(Unit::None)
            }
            Class::StoreConditional => {
                let store = self.address(Iop::new(LoadStore, 0)).doing(self.stored(Integer));
                let outcome = Iop::new(LoadStore, t.store_conditional).serialized();
                (
                    Alone,
                    vec![
                        store,
                        self.results(outcome.doing(Work::Drain { devices: false }), is_condition),
                    ],
                )
            }
            Class::LoadMultiple | Class::StoreMultiple => self.in_pieces(class),
            Class::Touch => single(Anywhere, Iop::new(LoadStore, 0).doing(Work::Hint)),
            Class::StartStream | Class::StopStream => {
                single(Alone, Iop::new(LoadStore, t.stream).serialized().doing(Work::Hint))
            }

            Class::Float | Class::FloatReciprocal => float(Iop::new(Float, t.float)),
            Class::FloatCompare => single(Anywhere, Iop::new(Float, t.float_compare)),
            Class::FloatDivide | Class::FloatDivideSingle => float(slow(Float, t.float_divide)),
            Class::FloatSquareRoot => float(slow(Float, t.float_square_root)),
            Class::FloatStatus => status(Float, t.float),

            Class::VectorSimple | Class::VectorShiftWhole | Class::VectorFloatCompare => {
                single(Anywhere, Iop::new(Vector, t.vector_simple))
            }
            Class::VectorComplex => single(Anywhere, Iop::new(Vector, t.vector_complex)),
            Class::VectorPermute => single(Anywhere, Iop::new(Permute, t.vector_permute)),
            Class::VectorFloat => single(Anywhere, vector_float),
            Class::VectorStatus => status(Vector, t.vector_simple),
        }
    }

    fn integer(&self) -> Iop {
        Iop::new(Unit::Integer, self.t.integer)
    }

    fn has(&self, role: Role) -> bool {
        self.uses.iter().any(|used| used.role == role)
    }

    fn records(&self) -> bool {
        self.uses.iter().any(|used| is_condition(used) && used.role.writes())
    }

    fn sets_overflow(&self) -> bool {
        self.uses.contains(&Use { register: Register::Overflow, role: Role::Merged })
    }

    fn sources(&self, iop: Iop, wanted: impl Fn(Role) -> bool) -> Iop {
        let uses = self.uses.iter().filter(|used| wanted(used.role));
        iop.reading(uses.filter_map(|used| tracked(used.register, iop.unit)))
    }

    fn address(&self, iop: Iop) -> Iop {
        self.sources(iop, |role| matches!(role, Role::Address | Role::UpdatedBase))
    }

    fn results(&self, iop: Iop, wanted: impl Fn(&Use) -> bool) -> Iop {
        let uses = self.uses.iter().filter(|used| used.role.writes() && wanted(used));
        uses.fold(iop, |iop, used| self.result(iop, used.register))
    }

    fn result(&self, iop: Iop, register: Register) -> Iop {
        let Some(name) = tracked(register, Unit::None) else { return iop };
        let (later, pool) = match (register, iop.unit) {
            (Register::Vr(number), unit) => {
                let crossing = |crosses| if crosses { self.t.vector_crossing } else { 0 };
                return iop
                    .writing(name, crossing(unit != Unit::Vector), Some(Pool::Vector))
                    .writing(at_permute(number), crossing(unit == Unit::Vector), None);
            }
            (Register::Cr(_), Unit::Vector) => (self.t.vector_record_extra, Pool::Condition),
            (Register::Cr(_), _) => (0, Pool::Condition),
            (Register::Fpr(_), _) => (0, Pool::Float),
            (Register::Lr | Register::Ctr, _) => (0, Pool::LinkAndCount),
            (Register::Carry, _) => (0, Pool::Carry),
            _ => (0, Pool::General),
        };
        iop.writing(name, later, Some(pool))
    }

    /// One IOP that does all but set a condition field.
    fn value(&self, iop: Iop) -> Iop {
        self.results(self.sources(iop, Role::reads), |used| !is_condition(used))
    }

    /// One IOP that does everything. An integer record form's field takes as long as a compare.
    fn whole(&self, iop: Iop) -> Iop {
        let iop = self.value(iop);
        if iop.unit == Unit::Integer && iop.results[0].0 != Tracked::NO_RESULT && self.records() {
            let later = self.t.compare.saturating_sub(iop.latency);
            return iop.writing(Tracked::cr(0), later, Some(Pool::Condition));
        }
        self.results(iop, is_condition)
    }

    /// Adds an IOP to set XER\[OV\], which ends the group, and one to compare a recorded result.
    fn with_flags(&self, mut iops: Vec<Iop>, compare: u8) -> Plan {
        let result = iops.last().map(|iop| iop.results[0].0);
        if self.sets_overflow() {
            iops.push(self.integer().reading(result));
        }
        if self.records() {
            iops.push(self.results(Iop::new(Unit::Integer, compare).reading(result), is_condition));
        }
        (if self.sets_overflow() { Place::Last } else { Place::Anywhere }, iops)
    }

    fn multiply(&self, cost: Cost) -> Plan {
        self.with_flags(vec![self.value(slow(Unit::Integer, cost))], self.t.compare)
    }

    /// Only the second slot's unit divides, so a divide takes the first two slots.
    fn divide(&self, cost: Cost) -> Plan {
        let iops = vec![Iop::NOTHING, self.value(slow(Unit::Integer, cost))];
        (Place::First, self.with_flags(iops, self.t.compare).1)
    }

    /// An IOP reads two fields, so one whose target is a third is cracked.
    fn condition_logic(&self) -> Plan {
        let (word, iop) = (self.word, Iop::new(Unit::Condition, self.t.condition));
        if self.mnemonic == "mcrf" || word.rt() / 4 == word.rb() / 4 {
            return (Place::First, vec![self.whole(iop)]);
        }
        let first = iop.reading([word.ra(), word.rb()].map(|bit| Tracked::cr(bit / 4)));
        let second = iop.reading([SCRATCH, Tracked::cr(word.rt() / 4)]);
        let first = first.writing(SCRATCH, 0, Some(Pool::Condition));
        (Place::First, vec![first, self.results(second, is_condition)])
    }

    /// `mfcr` gathers two fields a cycle, and joins them in three integer IOPs.
    fn move_from_condition(&self) -> Plan {
        if self.mnemonic == "mfocrf" {
            let iop = Iop::new(Unit::Condition, self.t.move_from_condition);
            return (Place::First, vec![self.value(iop)]);
        }
        let gather = |pair: usize| {
            let fields = [2 * pair, 2 * pair + 1].map(Tracked::cr);
            let iop = Iop::new(Unit::Condition, 1).reading(fields);
            iop.reading((pair > 0).then_some(SCRATCH)).writing_scratch()
        };
        let join = self.results(self.integer().reading([SCRATCH]), |_| true);
        let iops = (0..4).map(gather).chain([self.integer(), self.integer(), join]);
        (Place::Microcoded, iops.collect())
    }

    fn move_to_condition(&self) -> Plan {
        let iop = Iop::new(Unit::Integer, self.t.move_to_condition)
            .reading([Tracked::gpr(self.word.rs())]);
        let fields = self.word.selected_fields();
        let iops: Vec<_> =
            fields.map(|field| self.result(iop, Register::Cr(field as u8))).collect();
        match iops.len() {
            0 => (Place::First, vec![iop]),
            1 => (Place::First, iops),
            _ => (Place::Microcoded, iops),
        }
    }

    /// Of the special registers, only LR, CTR and the carry are renamed.
    fn move_special(&self, class: Class) -> Plan {
        let (t, iop) = (self.t, |latency| self.value(Iop::new(Unit::Integer, latency)));
        let (place, iop) = match (class == Class::MoveToSpecial, self.word.spr()) {
            (true, spr::LR | spr::CTR) => (Place::First, iop(t.move_to_branch_register)),
            (true, spr::VRSAVE) => (Place::Alone, iop(t.move_to_special)),
            (true, _) => (Place::Alone, iop(t.move_to_special).exclusive()),
            (false, spr::LR | spr::CTR | spr::VRSAVE) => (Place::First, iop(t.move_from_special)),
            (false, spr::TBL | spr::TBU) => (Place::First, iop(t.move_from_time_base)),
            (false, _) => (Place::Alone, iop(t.move_from_special).serialized()),
        };
        (place, vec![iop])
    }

    fn is_indexed(&self) -> bool {
        self.word.bits(0, 5) == 31
    }

    /// An access, with an IOP before it if its address is `added_first`, and one after it for any
    /// update.
    fn access(&self, access: Iop, added_first: bool) -> Vec<Iop> {
        let add = self.address(self.integer());
        let (mut iops, update) = if added_first {
            (
                vec![add.writing_scratch(), access.reading([SCRATCH])],
                self.integer().reading([SCRATCH]),
            )
        } else {
            (vec![self.address(access)], add)
        };
        if self.has(Role::UpdatedBase) {
            iops.push(self.results(update, |used| used.role == Role::UpdatedBase));
        }
        iops
    }

    fn load(&self, extra: u8, extends_sign: bool) -> Plan {
        let load = Iop::new(Unit::LoadStore, extra).doing(Work::Load(None));
        let loaded = |iop| self.results(iop, |used| used.role != Role::UpdatedBase);
        let is_integer = !self.uses.iter().any(|used| matches!(used.register, Register::Fpr(_)));
        let added_first = is_integer && self.is_indexed() && self.has(Role::UpdatedBase);
        let mut iops = self.access(loaded(load), added_first);
        if extends_sign {
            iops.push(loaded(self.integer().reading([Tracked::gpr(self.word.rt())])));
        }
        (Place::Anywhere, iops)
    }

    /// A vector store takes its data from whichever side has it last.
    fn stored(&self, through: Unit) -> Work {
        let register = self.uses.iter().find(|used| used.role == Role::StoreData);
        let data = [through, Unit::Permute].map(|unit| {
            register.and_then(|used| tracked(used.register, unit)).unwrap_or(Tracked::NO_SOURCE)
        });
        Work::Store { piece: None, data, through }
    }

    fn store(&self, through: Unit) -> Plan {
        let store = Iop::new(Unit::LoadStore, 0).doing(self.stored(through));
        (Place::Anywhere, self.access(store, through == Unit::Integer && self.is_indexed()))
    }

    /// One access for each register.
    fn in_pieces(&self, class: Class) -> Plan {
        let count = match self.mnemonic {
            "lmw" | "stmw" => 32 - self.word.rt(),
            "lswi" | "stswi" => self.word.nb().div_ceil(4),
            _ => 32,
        };
        let access = self.address(Iop::new(Unit::LoadStore, 0));
        let piece = |n: usize| {
            let (piece, register) = (Some(n as u8), Tracked::gpr(self.word.rt() + n));
            if class == Class::LoadMultiple {
                access.doing(Work::Load(piece)).writing(register, 0, Some(Pool::General))
            } else {
                access.doing(Work::Store { piece, data: [register; 2], through: Unit::Integer })
            }
        };
        (Place::Microcoded, (0..count).map(piece).collect())
    }
}
