//! The registers through which one instruction can make another wait.

use iced_x86::{InstructionInfoFactory, OpAccess, RflagsBits};
use porbeagle_isa::ppc::{self, Register, Role};
use porbeagle_isa::x86::{self, Bits};

pub struct Operand {
    pub register: String,
    /// Whether it is a source of the instruction's address, or a result that is that address.
    pub is_address: bool,
}

#[derive(Default)]
pub struct Dataflow {
    pub sources: Vec<Operand>,
    pub results: Vec<Operand>,
}

impl Dataflow {
    fn add(&mut self, register: &str, is_address: bool, reads: bool, writes: bool) {
        let operand = || Operand { register: register.into(), is_address };
        self.sources.extend(reads.then(operand));
        self.results.extend(writes.then(operand));
    }

    /// Sticky status bits are left out, since nothing waits for them.
    pub(super) fn of_ppc(instruction: ppc::Instruction) -> Self {
        let mut flow = Self::default();
        for ppc::Use { register, role } in instruction.uses() {
            let name = match register {
                Register::Gpr(number) => format!("r{number}"),
                Register::Fpr(number) => format!("f{number}"),
                Register::Vr(number) => format!("v{number}"),
                Register::Cr(number) => format!("cr{number}"),
                Register::Lr => "lr".into(),
                Register::Ctr => "ctr".into(),
                Register::Carry => "carry".into(),
                _ => continue,
            };
            let is_address = matches!(role, Role::Address | Role::UpdatedBase);
            flow.add(&name, is_address, role.reads(), role.writes());
        }
        flow
    }

    /// The stack engine moves the stack pointer for nothing. The x87's registers are left out, since
    /// their names change with every push.
    pub(super) fn of_x86(instruction: &x86::Instruction, bits: Bits) -> Self {
        let (mut flow, decoded) = (Self::default(), instruction.decoded());
        if instruction.is_nop() {
            return flow;
        }
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(decoded);
        for used in info.used_registers() {
            let register = used.register();
            let whole = match bits {
                _ if register.is_xmm() || register.is_mm() => register,
                _ if !register.is_gpr() => continue,
                Bits::B64 => register.full_register(),
                _ => register.full_register32(),
            };
            if decoded.is_stack_instruction() && whole.full_register() == iced_x86::Register::RSP {
                continue;
            }
            let (name, access) = (format!("{whole:?}").to_lowercase(), used.access());
            let mut memory = info.used_memory().iter();
            let is_address = access == OpAccess::Read
                && memory.any(|it| [it.base(), it.index()].contains(&register));
            let writes = !matches!(access, OpAccess::Read | OpAccess::CondRead);
            flow.add(&name, is_address, access != OpAccess::Write, writes);
        }
        // `inc` and `dec` leave the carry alone, so that it can pass from one `adc` to the next.
        let others = RflagsBits::ZF | RflagsBits::SF | RflagsBits::OF | RflagsBits::PF;
        for (name, mask) in [("carry", RflagsBits::CF), ("flags", others)] {
            let (read, written) = (decoded.rflags_read(), decoded.rflags_modified());
            flow.add(name, false, read & mask != 0, written & mask != 0);
        }
        flow
    }
}
