//! The facts of an x86 instruction, from the decoder's tables.

use iced_x86::{self as iced, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, UsedMemory};

use super::facts::{Bank, Facts, Kind, Operand, Register};

const FLAGS: Register = Register(Bank::Flags, 0);

pub fn of(instruction: &iced::Instruction) -> Facts {
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(instruction);
    let mut facts = Facts { kind: kind(instruction), step: step(instruction), ..Facts::default() };
    for used in info.used_registers() {
        let Some(whole) = register(used.register()) else { continue };
        let width = (whole.0 == Bank::General).then_some((whole, used.register().size()));
        if reads(used.access()) || used.access() == OpAccess::CondWrite {
            facts.reads.push(whole);
            facts.read_widths.extend(width);
        }
        if writes(used.access()) {
            facts.writes.push(whole);
            facts.narrow_write = facts.narrow_write.or(width.filter(|&(_, bytes)| bytes < 4));
        }
    }
    facts.reads.extend((instruction.rflags_read() != 0).then_some(FLAGS));
    facts.writes.extend((instruction.rflags_modified() != 0).then_some(FLAGS));
    let has_xmm = facts.reads.iter().chain(&facts.writes).any(|it| it.0 == Bank::Vector);
    let name = format!("{:?}", instruction.mnemonic());
    let is_scalar = name.contains("ss") || name.contains("sd");
    facts.is_vector = has_xmm && !is_scalar;
    // The slot of a push or a pop moves with the stack pointer, and that of a string is implied.
    if let [used] = info.used_memory()
        && instruction.op_kinds().any(|kind| kind == OpKind::Memory)
    {
        facts.operand = Some(operand(used, if has_xmm { Bank::Vector } else { Bank::General }));
    }
    facts
}

fn reads(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Read | CondRead | ReadWrite | ReadCondWrite)
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

fn register(register: iced::Register) -> Option<Register> {
    let whole = register.full_register();
    let bank = if register.is_gpr() { Bank::General } else { Bank::Vector };
    (register.is_gpr() || register.is_vector_register())
        .then(|| Register(bank, whole.number() as u8))
}

fn operand(used: &UsedMemory, bank: Bank) -> Operand {
    let is_short = used.address_size() != iced::CodeSize::Code64;
    let offset = used.displacement() as i64;
    Operand {
        base: register(used.base()),
        index: register(used.index()).map(|it| (it, used.scale().into())),
        offset: if is_short { (offset as i32).into() } else { offset },
        bytes: used.memory_size().size() as i64,
        loads: reads(used.access()),
        stores: writes(used.access()),
        bank,
        is_on_stack: used.base().full_register() == iced::Register::RSP,
    }
}

fn step(instruction: &iced::Instruction) -> Option<(Register, i64)> {
    let constant = || Some(i64::from(instruction.try_immediate(1).ok()? as i32));
    let by = match instruction.mnemonic() {
        Mnemonic::Add => constant()?,
        Mnemonic::Sub => -constant()?,
        Mnemonic::Inc => 1,
        Mnemonic::Dec => -1,
        _ => return None,
    };
    Some((register(instruction.op0_register())?, by))
}

fn kind(instruction: &iced::Instruction) -> Kind {
    use Mnemonic::*;
    use iced::Register::{RBP, RSP};
    let registers = [instruction.op0_register(), instruction.op1_register()];
    match instruction.mnemonic() {
        _ if instruction.has_lock_prefix() => Kind::Barrier,
        Xchg if instruction.op_kinds().any(|kind| kind == OpKind::Memory) => Kind::Barrier,
        Mfence | Lfence | Sfence => Kind::Barrier,
        Div | Idiv => Kind::IntegerDivide,
        Divss | Divsd | Divps | Divpd | Fdiv | Fdivp | Fdivr | Fdivrp | Fidiv | Fidivr => {
            Kind::FloatDivide
        }
        Sqrtss | Sqrtsd | Sqrtps | Sqrtpd | Fsqrt => Kind::SquareRoot,
        Addss | Addsd | Addps | Addpd | Subss | Subsd | Subps | Subpd | Mulss | Mulsd | Mulps
        | Mulpd | Haddps | Haddpd | Hsubps | Hsubpd | Addsubps | Addsubpd | Fadd | Faddp | Fsub
        | Fsubp | Fsubr | Fsubrp | Fmul | Fmulp => Kind::FloatArithmetic,
        Fist | Fistp => Kind::FloatToInteger,
        Cvtss2sd | Cvtsd2ss | Cvtps2pd | Cvtpd2ps => Kind::ChangePrecision,
        Fldcw | Fnstcw | Ldmxcsr | Stmxcsr => Kind::FloatStatus,
        Call if instruction.near_branch_target() == instruction.next_ip() => Kind::FindAddress,
        Mov if registers.map(|it| it.full_register()) == [RBP, RSP] => Kind::SetFrame,
        Syscall | Sysenter | Int => Kind::SystemCall,
        _ => Kind::Other,
    }
}
