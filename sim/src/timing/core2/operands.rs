//! Which registers an instruction uses for its addresses and which for its data, and what it
//! leaves in pieces.

use iced_x86::{
    Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register, RflagsBits,
};

use super::uop::{Tracked, loose};

/// A base and an index.
pub type Address = [Tracked; 2];

#[derive(Default)]
pub struct Operands {
    pub loads: Vec<Address>,
    pub stores: Vec<Address>,
    pub sources: Vec<Tracked>,
    pub results: Vec<Tracked>,
    /// The pointers and count that a string instruction steps.
    pub stepped: Vec<Tracked>,
    pub needs: loose::Set,
    pub joins: loose::Set,
    pub loosens: loose::Set,
}

const ARITHMETIC_FLAGS: u32 = RflagsBits::OF
    | RflagsBits::SF
    | RflagsBits::ZF
    | RflagsBits::AF
    | RflagsBits::CF
    | RflagsBits::PF;
const _: () = assert!(ARITHMETIC_FLAGS as u64 * loose::FLAG == loose::FLAGS);

/// A conditional write keeps the old value, and so needs it.
fn reads(access: OpAccess) -> bool {
    !matches!(access, OpAccess::None | OpAccess::Write | OpAccess::NoMemAccess)
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

fn tracked(register: Register, float: bool) -> Option<Tracked> {
    match register {
        _ if register.is_gpr() => Some(Tracked::gpr(register.full_register().number())),
        _ if register.is_xmm() => Some(Tracked::xmm(register.number(), float)),
        _ if register.is_st() || register.is_mm() => Some(Tracked::st(register.number())),
        _ => None,
    }
}

/// The parts that a general register covers, and the one that it is unless it is the whole.
fn parts(register: Register) -> (loose::Set, loose::Set) {
    use Register::{AH, BH, CH, DH};
    let number = register.full_register().number();
    let (covered, own) = match register.size() {
        1 if matches!(register, AH | BH | CH | DH) => (loose::HIGH_BYTE, loose::HIGH_BYTE),
        1 => (loose::LOW_BYTE, loose::LOW_BYTE),
        2 => (loose::ANY_PART, loose::WORD),
        _ => (loose::ANY_PART, 0),
    };
    let existing = if number < 4 { loose::ANY_PART } else { loose::LOW_BYTE | loose::WORD };
    ((covered & existing) << number, own << number)
}

/// With the same register twice, these give a result that does not depend on it.
fn breaks_dependency(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let register = instruction.op0_register();
    register == instruction.op1_register()
        && register.size() >= 4
        && [
            Xor, Sub, Pxor, Xorps, Xorpd, Psubb, Psubw, Psubd, Psubq, Psubsb, Psubsw, Psubusb,
            Psubusw, Pcmpeqb, Pcmpeqw, Pcmpeqd, Pcmpgtb, Pcmpgtw, Pcmpgtd,
        ]
        .contains(&instruction.mnemonic())
}

/// Whether any flag is slow to read afterwards, even one that it wrote.
fn garbles_flags(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let count = instruction.op_count().saturating_sub(1);
    let by_register = instruction.op_kind(count) == OpKind::Register;
    match instruction.mnemonic() {
        Shl | Sal | Shr | Sar | Shld | Shrd => by_register,
        Rol | Ror | Rcl | Rcr => by_register || instruction.immediate8() != 1,
        _ => false,
    }
}

impl Operands {
    /// `float` says which units the instruction runs in.
    pub fn of(instruction: &Instruction, float: bool) -> Self {
        let mut factory = InstructionInfoFactory::new();
        let (info, mut own) = (factory.info(instruction), Self::default());
        let mut used: Vec<_> =
            info.used_registers().iter().map(|used| (used.register(), used.access())).collect();
        let mut take = |wanted: &dyn Fn(Register, OpAccess) -> bool| {
            let place = used.iter().position(|&(register, access)| wanted(register, access));
            place.map(|place| used.remove(place)).is_some()
        };

        let is_stack_pointer = |register: Register| register.full_register() == Register::RSP;
        let uses_stack_engine = instruction.is_stack_instruction()
            && !matches!(instruction.mnemonic(), Mnemonic::Enter | Mnemonic::Leave)
            && take(&|register, access| is_stack_pointer(register) && writes(access));
        for memory in info.used_memory() {
            let address = [memory.base(), memory.index()];
            for part in address {
                let is_read = |access| matches!(access, OpAccess::Read | OpAccess::CondRead);
                if take(&|register, access| register == part && is_read(access)) {
                    own.note_read(part);
                }
            }
            let address = address.map(|part| tracked(part, false).unwrap_or(Tracked::NO_SOURCE));
            if reads(memory.access()) && memory.access() != OpAccess::CondWrite {
                own.loads.push(address);
            }
            if writes(memory.access()) {
                own.stores.push(address);
            }
        }
        // `pusha` and its like make one wide access.
        own.loads.truncate(if instruction.is_string_instruction() { 2 } else { 1 });
        own.stores.truncate(1);

        let is_idiom = breaks_dependency(instruction);
        for (register, access) in used {
            let Some(place) = tracked(register, float) else { continue };
            if instruction.is_string_instruction() && place != Tracked::gpr(0) {
                own.stepped.extend(writes(access).then_some(place));
                continue;
            }
            if reads(access) && !is_idiom {
                own.note_read(register);
                own.sources.extend((!own.sources.contains(&place)).then_some(place));
            }
            if writes(access) {
                own.note_write(register, is_idiom);
                own.results.push(place);
            }
        }
        if uses_stack_engine {
            own.loosens |= loose::STACK_OFFSET;
        }
        own.add_flags(instruction);
        own
    }

    fn note_read(&mut self, register: Register) {
        if register.is_gpr() {
            let (covered, own) = parts(register);
            self.needs |= covered & !own;
        }
        if register.full_register() == Register::RSP {
            self.needs |= loose::STACK_OFFSET;
        }
    }

    fn note_write(&mut self, register: Register, is_idiom: bool) {
        if register.is_gpr() {
            let (covered, own) = parts(register);
            let zeroed = loose::ZEROED << register.full_register().number();
            let keeps_upper_bits = own != 0 && own < loose::HIGH_BYTE;
            self.joins |= covered | if keeps_upper_bits { 0 } else { zeroed };
            self.loosens |= if is_idiom { zeroed } else { own };
        }
        if register.full_register() == Register::RSP {
            self.joins |= loose::STACK_OFFSET;
        }
    }

    fn add_flags(&mut self, instruction: &Instruction) {
        let read = instruction.rflags_read() & ARITHMETIC_FLAGS;
        if read != 0 {
            self.sources.push(Tracked::FLAGS);
            self.needs |= u64::from(read) * loose::FLAG;
        }
        let written = instruction.rflags_modified() & ARITHMETIC_FLAGS;
        if written != 0 {
            let stale = if garbles_flags(instruction) { !0 } else { !written };
            self.results.push(Tracked::FLAGS);
            self.joins |= loose::FLAGS;
            self.loosens |= u64::from(stale & ARITHMETIC_FLAGS) * loose::FLAG;
        }
        if matches!(instruction.mnemonic(), Mnemonic::Fnstsw | Mnemonic::Fstsw) {
            self.sources.push(Tracked::X87_STATUS);
        } else if instruction.rflags_written() & RflagsBits::C3 != 0 {
            self.results.push(Tracked::X87_STATUS);
        }
    }
}
