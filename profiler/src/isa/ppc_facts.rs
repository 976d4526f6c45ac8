//! The facts of a PowerPC instruction, from its row.

use porbeagle_isa::ppc::{self, Class, Instruction, Role, Word, spr};

use super::Access;
use super::facts::{Bank, Facts, Kind, Operand, Register};

/// `ori 0,0,0`, for which nothing waits.
const NOP: Word = Word(0x6000_0000);

/// `bcl 20,31,$+4`.
const FIND_ADDRESS: Word = Word(0x429f_0005);

/// `mr r31,r1` as Linux has it, and `mr r30,r1` as Mac OS X does.
const SET_FRAME: [Word; 2] = [Word(0x7c3f_0b78), Word(0x7c3e_0b78)];

pub const STACK_POINTER: Register = Register(Bank::General, 1);

pub fn of(instruction: Instruction, access: Option<Access>) -> Facts {
    let (word, uses) = (instruction.word(), instruction.uses());
    if word == NOP {
        return Facts::default();
    }
    let having = |wanted: fn(Role) -> bool| {
        uses.iter().filter(move |it| wanted(it.role)).filter_map(|it| register(it.register))
    };
    let data = having(|role| matches!(role, Role::Result | Role::Merged | Role::StoreData)).next();
    let operand = access.zip(data).and_then(|(it, data)| operand(instruction, it, data.0));
    let adds = instruction.row().mnemonic == "addi" && word.rt() == word.ra() && word.ra() != 0;
    let step = match (having(|role| role == Role::UpdatedBase).next(), operand) {
        (Some(base), Some(Operand { index: None, offset, .. })) => Some((base, offset)),
        _ => adds.then(|| (general(word.ra()), word.si() as i64)),
    };
    Facts {
        kind: kind(instruction),
        reads: having(Role::reads).collect(),
        writes: having(Role::writes).collect(),
        operand,
        step,
        is_vector: uses.iter().any(|it| matches!(it.register, ppc::Register::Vr(_))),
        ..Facts::default()
    }
}

fn general(number: usize) -> Register {
    Register(Bank::General, number as u8)
}

fn register(register: ppc::Register) -> Option<Register> {
    use ppc::Register::*;
    Some(match register {
        Gpr(number) => Register(Bank::General, number),
        Fpr(number) => Register(Bank::Float, number),
        Vr(number) => Register(Bank::Vector, number),
        Cr(number) => Register(Bank::Flags, number),
        Carry => Register(Bank::Flags, 8),
        Lr => Register(Bank::Branch, 0),
        Ctr => Register(Bank::Branch, 1),
        _ => return None,
    })
}

fn operand(instruction: Instruction, access: Access, bank: Bank) -> Option<Operand> {
    let (word, name) = (instruction.word(), instruction.row().mnemonic);
    let name = name.strip_prefix("st").or(name.strip_prefix('l'))?;
    let bytes = match name.strip_prefix("ve").unwrap_or(name).as_bytes() {
        [b'b', ..] => 1,
        [b'h', ..] => 2,
        [b'w', ..] | [b'f', b's' | b'i', ..] => 4,
        [b'd', ..] | [b'f', b'd', ..] => 8,
        [b'v', ..] => 16,
        _ => return None,
    };
    let base = (word.ra() != 0).then(|| general(word.ra()));
    let (base, index, offset) = match word.bits(0, 5) {
        31 if base.is_none() => (Some(general(word.rb())), None, 0),
        31 => (base, Some((general(word.rb()), 1)), 0),
        58 | 62 => (base, None, word.si() as i64 & !3),
        _ => (base, None, word.si() as i64),
    };
    let (loads, stores) = (access == Access::Load, access == Access::Store);
    let is_on_stack = base == Some(STACK_POINTER);
    Some(Operand { base, index, offset, bytes, loads, stores, bank, is_on_stack })
}

fn kind(instruction: Instruction) -> Kind {
    use Class::*;
    let (word, row) = (instruction.word(), instruction.row());
    match row.class {
        _ if word == FIND_ADDRESS => Kind::FindAddress,
        _ if SET_FRAME.contains(&word) => Kind::SetFrame,
        _ if row.mnemonic.starts_with("fcti") => Kind::FloatToInteger,
        _ if row.mnemonic == "frsp" => Kind::ChangePrecision,
        Divide | DivideDouble => Kind::IntegerDivide,
        FloatDivide | FloatDivideSingle => Kind::FloatDivide,
        FloatSquareRoot => Kind::SquareRoot,
        Float | VectorFloat => Kind::FloatArithmetic,
        FloatStatus => Kind::FloatStatus,
        VectorStatus => Kind::VectorStatus,
        MoveFromSpecial | MoveToSpecial if word.spr() == spr::LR => Kind::LinkMove,
        MoveFromSpecial | MoveToSpecial if word.spr() == spr::CTR => Kind::CountMove,
        CarryIn => Kind::CarryIn,
        ConditionLogic | MoveFromCondition | MoveToCondition => Kind::ConditionMove,
        Sync | InstructionSync | OrderStores | LoadReserve | StoreConditional => Kind::Barrier,
        LoadMultiple | StoreMultiple => Kind::Multiple,
        System => Kind::SystemCall,
        _ => Kind::Other,
    }
}
