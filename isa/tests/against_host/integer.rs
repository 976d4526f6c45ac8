//! The integer instructions: the states that test them, and what is undefined.

use fastrand::Rng;
use iced_x86::{Mnemonic, OpKind, RflagsBits};
use porbeagle_isa::flow::Flow;
use porbeagle_isa::x86::register::{AX, CX, DX, SP};
use porbeagle_isa::x86::{Bits, Flags, Instruction};

use crate::Family;
use crate::case::{Case, State};
use crate::support::MEMORY;

pub const FAMILY: Family = Family { holds, prepare, excuse };

/// All that is not floating point or SIMD, and does not depend on the host's model or system.
fn holds(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let decoded = instruction.decoded();
    let names_segment =
        (0..decoded.op_count()).any(|it| decoded.op_register(it).is_segment_register());
    let is_about_the_host =
        matches!(decoded.mnemonic(), Cpuid | Rdtsc | Rdpmc | Syscall | Sysenter)
            || matches!(decoded.mnemonic(), Int | Int1 | Int3 | Lds | Les | Lfs | Lgs | Lss);
    let reads_tables = matches!(decoded.mnemonic(), Lar | Lsl | Verr | Verw | Smsw)
        || matches!(decoded.mnemonic(), Sgdt | Sidt | Sldt | Str);
    !((crate::simd::FAMILY.holds)(instruction) || (crate::x87::FAMILY.holds)(instruction))
        && !(names_segment
            || is_about_the_host
            || instruction.is_far()
            || reads_tables
            || decoded.is_privileged())
}

fn prepare(case: &mut Case, random: &mut Rng) {
    use Mnemonic::*;
    let decoded = *case.instruction.decoded();
    let (State { cpu, memory, .. }, often) = (&mut case.before, random.u8(..4) > 0);
    let top = cpu.gpr[SP].wrapping_sub(MEMORY) as usize;
    match decoded.mnemonic() {
        // The host would act on the trap and alignment flags, and keep the others that are cleared.
        Popf | Popfd | Popfq => (memory[top + 1], memory[top + 2]) = (memory[top + 1] & 0x0e, 0),
        Enter => cpu.gpr[SP] += 200,
        Ret => memory[top + 5..top + 8].fill(0),
        Div | Idiv if often => cpu.gpr[DX] = (random.i64(-2..2) as u64) & cpu.bits.address_mask(),
        Cmpxchg | Cmpxchg8b | Cmpxchg16b if random.bool() => {
            let half = if decoded.mnemonic() == Cmpxchg8b { 4 } else { 8 };
            let halves = [cpu.gpr[AX], cpu.gpr[DX]].map(|it| it.to_le_bytes()[..half].to_vec());
            let bytes = case.operand_bytes().unwrap_or_default();
            bytes.iter_mut().zip(halves.concat()).for_each(|(byte, equal)| *byte = equal);
        }
        Bt | Bts | Btr | Btc if decoded.op1_kind() == OpKind::Register && often => {
            let number = decoded.op1_register().full_register().number();
            cpu.gpr[number] = random.i64(-600..600) as u64 & cpu.bits.address_mask();
        }
        Jmp | Call if decoded.op0_kind() == OpKind::Register => {
            cpu.gpr[decoded.op0_register().full_register().number()] &= 0xff_ffff_ffff;
        }
        Jmp | Call => case.operand_bytes().into_iter().flatten().skip(5).for_each(|it| *it = 0),
        _ if decoded.is_string_instruction() && random.bool() => {
            memory.fill_with(|| if random.u8(..16) == 0 { 0 } else { 0x55 });
            cpu.gpr[AX] = 0x5555_5555_5555_5555 & cpu.bits.address_mask();
        }
        _ => {}
    }
}

const CARRY: u32 = 1;
const OVERFLOW: u32 = 0x800;

fn excuse(case: &Case, ours: &mut State, theirs: &State) -> bool {
    use Mnemonic::*;
    let (instruction, before) = (&case.instruction, &case.before.cpu);
    let decoded = instruction.decoded();
    let flags = [
        (RflagsBits::CF, CARRY),
        (RflagsBits::PF, 4),
        (RflagsBits::AF, 0x10),
        (RflagsBits::ZF, 0x40),
        (RflagsBits::SF, 0x80),
        (RflagsBits::OF, OVERFLOW),
    ];
    let undefined = flags.iter().filter(|(named, _)| decoded.rflags_undefined() & named != 0);
    let mut undefined = undefined.fold(0, |all, (_, bit)| all | bit);
    let bits = 8 * decoded.op0_register().size().max(decoded.memory_size().size()) as u64;

    if matches!(decoded.mnemonic(), Shl | Sal | Shr | Sar | Rol | Ror | Rcl | Rcr | Shld | Shrd) {
        let count = decoded.try_immediate(decoded.op_count() - 1).unwrap_or(before.gpr[CX]);
        undefined = match (count % bits.max(32), decoded.mnemonic()) {
            (0, _) => 0,
            (1, _) => undefined & !OVERFLOW,
            (count, Shld | Shrd) if count > bits => return true,
            (count, Shl | Sal | Shr) if count >= bits => undefined | CARRY | OVERFLOW,
            _ => undefined | OVERFLOW,
        };
    }
    let (mine, host) = (ours.cpu.flags.bits(), theirs.cpu.flags.bits());
    ours.cpu.flags = Flags::from_bits(mine & !undefined | host & undefined);

    let is_long = before.bits == Bits::B64;
    match decoded.mnemonic() {
        Bswap => bits == 16,
        // Later processors run these as tzcnt and lzcnt.
        Bsf | Bsr => instruction.has_prefix(0xf3),
        // The manual reserves these uses of a prefix and of an opcode, and the makers differ on them.
        Loop | Loope | Loopne if instruction.has_prefix(0xf2) || instruction.has_prefix(0xf3) => {
            true
        }
        Pause => instruction.bytes().len() > 2,
        Reservednop => theirs.signal.is_some() && decoded.op0_kind() == OpKind::Register,
        // Intel ignores the operand size of a near branch in 64-bit mode, and AMD does not.
        _ if matches!(instruction.flow(), Flow::Branch(_)) => {
            is_long && (instruction.has_prefix(0x66) || ours.cpu.pc >> 47 != 0)
        }
        // They also differ on whether doing nothing clears the upper halves of the registers.
        _ => instruction.repeats() && instruction.has_prefix(0x67) && before.gpr[CX] == 0,
    }
}
