//! What a comparison with the host cannot show: a Core 2's own answers, segments, faults, and what
//! the bus is told. Expected values are from Intel's manual.

mod support;

use porbeagle_isa::bus::{Hint, Maintenance, Operands};
use porbeagle_isa::flow::{Branch, BranchKind, Flow};
use porbeagle_isa::x86::register::{AX, BP, BX, CX, DI, DX, SI, SP};
use porbeagle_isa::x86::{Bits, Identity, Instruction, Segment, Syntax, Trap};
use support::x86::{CODE, Machine};
use support::{Event, MEMORY, MEMORY_BYTES};

const REP_MOVSB: &[u8] = &[0xf3, 0xa4];

fn decode(bytes: &[u8]) -> Instruction {
    Instruction::decode(Bits::B64, CODE, bytes).unwrap()
}

fn machine(bits: Bits, registers: &[(usize, u64)]) -> Machine {
    let mut machine = Machine::blank(bits);
    registers.iter().for_each(|&(register, value)| machine.cpu.gpr[register] = value);
    machine
}

#[test]
fn cpuid_reports_a_conroe() {
    let ask = |leaf, subleaf| {
        let mut machine = machine(Bits::B32, &[(AX, leaf), (CX, subleaf)]);
        machine.execute(&[0x0f, 0xa2]).unwrap();
        [AX, BX, CX, DX].map(|register| machine.cpu.gpr[register] as u32)
    };
    let [_, b, c, d] = ask(0, 0);
    assert_eq!([b, d, c].map(u32::to_le_bytes).as_flattened(), b"GenuineIntel");
    let [signature, _, c, d] = ask(1, 0);
    assert_eq!((signature >> 8 & 15, signature >> 4 & 15), (6, 15));
    let [sse3, ssse3, sse4_1, xsave, avx] = [0, 9, 19, 26, 28].map(|bit| c >> bit & 1);
    assert_eq!([sse3, ssse3, sse4_1, xsave, avx], [1, 1, 0, 0, 0]);
    assert_eq!([0, 15, 23, 24, 25, 26].map(|bit| d >> bit & 1), [1; 6]);
    assert_eq!(ask(2, 0)[3].to_le_bytes(), [0x49, 0x30, 0xb4, 0x2c]);
    assert!(ask(2, 0).iter().all(|register| register >> 31 == 0), "or it holds no descriptors");
    let bytes = |[_, b, sets, _]: [u32; 4]| ((b >> 22) + 1) * ((b & 0xfff) + 1) * (sets + 1);
    assert_eq!([0, 1, 2].map(|cache| bytes(ask(4, cache))), [32 << 10, 32 << 10, 4 << 20]);
    assert_eq!([0, 1, 2, 3].map(|cache| ask(4, cache)[0] & 0xff), [0x21, 0x22, 0x43, 0]);
    assert_eq!(ask(0x8000_0006, 0)[2], 4096 << 16 | 8 << 12 | 64);
}

#[test]
fn a_cache_that_intel_never_built_is_left_to_leaf_4() {
    let mut identity = Identity::default();
    identity.caches[2] = (256 << 10, 4);
    assert_eq!(identity.leaf(2, 0, Bits::B64)[3].to_le_bytes(), [0xff, 0, 0xb4, 0]);
}

#[test]
fn a_later_instruction_is_illegal_and_names_its_extension() {
    for (bytes, name, option) in [
        (&[0xc5, 0xf8, 0x58, 0xc1][..], "AVX", Some("-mno-avx")),
        (&[0x66, 0x0f, 0x38, 0x40, 0xc1], "SSE4.1", Some("-mno-sse4")),
        (&[0xf3, 0x0f, 0xb8, 0xc1], "POPCNT", Some("-mno-popcnt")),
        (&[0x0f, 0x01, 0xf9], "RDTSCP", None),
    ] {
        let extension = decode(bytes).missing_extension().unwrap();
        assert_eq!((&*extension.name, extension.avoided_by), (name, option));
        assert_eq!(Machine::blank(Bits::B64).execute(bytes), Err(Trap::Illegal));
    }
}

#[test]
fn encodings_that_later_processors_reused_keep_their_old_meaning() {
    let mut machine = machine(Bits::B64, &[(AX, 77), (CX, 0x10)]);
    let (endbr64, lzcnt_eax_ecx) = ([0xf3, 0x0f, 0x1e, 0xfa], [0xf3, 0x0f, 0xbd, 0xc1]);
    assert_eq!(machine.execute(&endbr64), Ok(()));
    machine.execute(&lzcnt_eax_ecx).unwrap();
    assert_eq!(machine.cpu.gpr[AX], 4, "it is bsr");
}

#[test]
fn gs_adds_the_base_of_its_descriptor_and_wraps_at_32_bits() {
    let mut machine = machine(Bits::B32, &[(AX, 0x63), (CX, 0x6b)]);
    machine.cpu.descriptors[12] = Some(MEMORY + 8);
    machine.bus.memory[4] = 42;
    let (mov_gs_ax, mov_gs_cx) = ([0x8e, 0xe8], [0x8e, 0xe9]);
    machine.execute(&mov_gs_ax).unwrap();
    machine.execute(&[0x65, 0xa1, 0xfc, 0xff, 0xff, 0xff]).unwrap();
    assert_eq!(machine.cpu.gpr[AX], 42);
    assert_eq!(machine.execute(&mov_gs_cx), Err(Trap::BadValue));
    assert_eq!(machine.cpu.segments[Segment::GS].selector, 0x63);
}

#[test]
fn a_refused_access_changes_no_register() {
    let outside = MEMORY + MEMORY_BYTES as u64;
    let (add, pop, push_from, xadd) =
        ([0x01, 0x07], [0x8f, 0x07], [0xff, 0x37], [0x0f, 0xc1, 0x07]);
    let (leave, call_through, enter) = ([0xc9], [0xff, 0x17], [0xc8, 0, 0x10, 0]);
    for bytes in [&add[..], &pop, &push_from, &xadd, &leave, &call_through, &enter, REP_MOVSB] {
        let registers =
            [(AX, 5), (CX, 9), (SP, MEMORY + 64), (SI, MEMORY), (DI, outside), (BP, outside)];
        let mut machine = machine(Bits::B64, &registers);
        let before = machine.clone();
        assert_eq!(machine.execute(bytes), Err(Trap::Memory), "{bytes:x?}");
        machine.cpu.pc = before.cpu.pc;
        assert_eq!(
            (machine.cpu, machine.bus.memory),
            (before.cpu, before.bus.memory),
            "{bytes:x?}"
        );
    }
}

#[test]
fn a_repeated_copy_goes_a_line_of_its_destination_at_a_time() {
    let mut machine = machine(Bits::B64, &[(CX, 100), (SI, MEMORY), (DI, MEMORY + 256 + 40)]);
    let mut left = Vec::new();
    while left.is_empty() || machine.cpu.pc == CODE {
        machine.execute(REP_MOVSB).unwrap();
        left.push(machine.cpu.gpr[CX]);
    }
    assert_eq!(left, [76, 12, 0]);
    let address = MEMORY + 320;
    assert_eq!(
        machine.bus.events[3..5],
        [Event::ZeroLine { address, size: 64 }, Event::Write { address, size: 64 }]
    );
}

#[test]
fn the_bus_hears_of_prefetches_flushes_and_quotients() {
    let mut machine = machine(Bits::B64, &[(DI, MEMORY), (AX, 1000), (CX, 10)]);
    let (nta, t0, t1) = ([0x0f, 0x18, 0x07], [0x0f, 0x18, 0x0f], [0x0f, 0x18, 0x17]);
    for bytes in [&nta[..], &t0, &t1, &[0x0f, 0xae, 0x3f], &[0xf7, 0xf1]] {
        machine.execute(bytes).unwrap();
    }
    let hints = [Hint::TouchTransient, Hint::Touch, Hint::TouchOuter];
    assert_eq!(machine.bus.events[..3], hints.map(|hint| Event::Hint(MEMORY, hint)));
    let others =
        [Event::Maintain(MEMORY, Maintenance::Flush), Event::Operands(Operands::QuotientBits(7))];
    assert_eq!(machine.bus.events[3..], others);
}

#[test]
fn what_a_user_program_may_not_do_traps() {
    for (bytes, trap) in [
        (&[0xf4][..], Trap::Privileged),
        (&[0xec], Trap::Privileged),
        (&[0x0f, 0x33], Trap::Privileged),
        (&[0x0f, 0x0b], Trap::Illegal),
        (&[0xf0, 0x01, 0xc0], Trap::Illegal),
        (&[0xcb], Trap::Unsupported),
        (&[0xf7, 0xf1], Trap::Divide),
        (&[0xcd, 0x80], Trap::Interrupt(0x80)),
    ] {
        assert_eq!(Machine::blank(Bits::B64).execute(bytes), Err(trap), "{bytes:x?}");
    }
}

#[test]
fn a_call_to_the_next_instruction_enters_no_function() {
    let kind = |distance| match decode(&[0xe8, distance, 0, 0, 0]).flow() {
        Flow::Branch(Branch { kind, .. }) => Some(kind),
        _ => None,
    };
    assert_eq!((kind(0), kind(1)), (Some(BranchKind::Jump), Some(BranchKind::Call)));
}

#[test]
fn an_instruction_is_written_in_either_syntax() {
    let instruction = decode(&[0x48, 0x03, 0x44, 0x8f, 0x10]);
    assert_eq!(instruction.text(Syntax::Att), "add 0x10(%rdi,%rcx,4),%rax");
    assert_eq!(instruction.text(Syntax::Intel), "add rax,[rdi+rcx*4+0x10]");
}
