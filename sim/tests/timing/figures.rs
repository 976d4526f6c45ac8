//! What a machine says of instructions before they run, against the published figures.

use std::ops::RangeInclusive;

use porbeagle_sim::{Figures, Machine, Program, Trait};

use crate::harness::{changed, g4, g5};

fn figures(machine: &Machine, source: &str) -> Vec<Figures> {
    let source = format!(".text; .globl _start; _start: {source}\n");
    let program = Program::from_bytes("test.s", source.into()).unwrap();
    let (address, code) = program.code().next().unwrap();
    machine.figures(address, code, false)
}

fn x86(address: u64, code: &[u8]) -> Vec<Figures> {
    Machine::built_in("core2").unwrap().figures(address, code, false)
}

/// The units, then latency and repeat as the manuals write them.
fn summary(figures: &Figures) -> String {
    let cycles = |range: &Option<RangeInclusive<u32>>| match range {
        None => String::new(),
        Some(range) if range.start() == range.end() => range.start().to_string(),
        Some(range) => format!("{}-{}", range.start(), range.end()),
    };
    format!("{} {}:{}", figures.units.join("+"), cycles(&figures.latency), cycles(&figures.repeat))
}

#[test]
fn each_powerpc_has_its_published_units_latencies_and_repeat_rates() {
    let machines = [Machine::built_in("7400").unwrap(), g4(), g5()];
    for (source, expected) in [
        ("add r3,r4,r5", ["IU 1:1", "IU1 1:1", "FXU 2:1"]),
        ("mullw r3,r4,r5", ["IU1 2-5:2-5", "IU2 3-4:1-2", "FXU 5:4"]),
        ("divw r3,r4,r5", ["IU1 19:19", "IU2 23:23", "FXU 36:35"]),
        ("lwz r3,0(r4)", ["LSU 2:1", "LSU 3:1", "LSU 3:1"]),
        ("lha r3,0(r4)", ["LSU 2:1", "LSU 3:1", "LSU+FXU 5:1"]),
        ("lfd f1,0(r4)", ["LSU 2:1", "LSU 4:1", "LSU 5:1"]),
        ("stw r3,0(r4)", ["LSU :1", "LSU :1", "LSU :1"]),
        ("fdiv f1,f2,f3", ["FPU 31:31", "FPU 35:35", "FPU 33:28"]),
        ("vperm v1,v2,v3,v4", ["VPU 1:1", "VPU 2:1", "VPERM 2:1"]),
    ] {
        assert_eq!(machines.each_ref().map(|it| summary(&figures(it, source)[0])), expected);
    }
    assert!(summary(&figures(&g5(), "mfcr r3")[0]).ends_with(" 6:4"));
}

#[test]
fn a_changed_parameter_changes_the_figures() {
    let slow = changed(g4(), &[("l1d.latency", "7")]);
    assert_eq!(figures(&slow, "lfd f1,0(r4)")[0].latency, Some(8..=8));
}

#[test]
fn traits_are_those_of_the_processor() {
    use Trait::*;
    for (machine, source, expected) in [
        (g5(), "add. r3,r4,r5", &[][..]),
        (g5(), "lwzu r3,4(r4)", &[Cracked]),
        (g5(), "lwzux r3,r4,r5", &[Microcoded, AloneInGroup]),
        (g5(), "mtctr r3", &[FirstInGroup]),
        (g5(), "divw r3,r4,r5", &[Cracked, Unpipelined, FirstInGroup]),
        (g5(), "dcba 0,r3", &[Emulated]),
        (g4(), "lwzu r3,4(r4)", &[]),
        (g4(), "mtctr r3", &[Serializing]),
        (g4(), "fsqrt f1,f2", &[Emulated]),
        (g4(), "ld r3,0(r4)", &[Illegal]),
    ] {
        assert_eq!(figures(&machine, source)[0].traits, expected, "{source}");
    }
}

#[test]
fn a_g5_group_has_four_slots_and_a_branch() {
    for (source, expected) in [
        ("nop; nop; nop; nop; nop", "x...x"),
        ("nop; nop; nop; nop; beq _start; nop", "x....x"),
        ("nop; nop; nop; lwzu r3,4(r4); nop; nop; nop", "x..x..x"),
        ("nop; mtctr r3; nop; lmw r26,0(r1); nop", "xx.xx"),
    ] {
        let mark = |it: &Figures| if it.begins_group.unwrap() { 'x' } else { '.' };
        assert_eq!(String::from_iter(figures(&g5(), source).iter().map(mark)), expected);
    }
    assert_eq!(figures(&g4(), "nop")[0].begins_group, None);
}

#[test]
fn the_core_2_has_its_measured_micro_ops() {
    for (code, expected, fused) in [
        (&[0x01, 0xd8][..], "p015 1:1", 1), // add %ebx,%eax
        (&[0x8b, 0x06], "p2 3:1", 1),       // mov (%esi),%eax
        (&[0x03, 0x06], "p2+p015 4:1", 1),  // add (%esi),%eax
        (&[0x89, 0x06], "p3+p4 :1", 1),     // mov %eax,(%esi)
        (&[0x0f, 0xaf, 0xc3], "p1 3:1", 1), // imul %ebx,%eax
        (&[0xd8, 0xc1], "p1 3:1", 1),       // fadd %st(1),%st
    ] {
        let figures = &x86(0, code)[0];
        assert_eq!((&*summary(figures), figures.operations), (expected, Some(fused)));
    }
}

#[test]
fn the_core_2s_decoders_depend_on_the_address() {
    let (compare_and_jump, negate_word) = ([0x39, 0xd8, 0x74, 0x00], [0x66, 0xf7, 0xd8]);
    assert_eq!(x86(0, &compare_and_jump)[1].traits, [Trait::MacroFused]);
    assert_eq!(x86(14, &compare_and_jump)[1].traits, []);
    assert_eq!(x86(0, &negate_word)[0].traits, []);
    assert_eq!(x86(14, &negate_word)[0].traits, [Trait::LengthChangingPrefix]);
    assert_eq!(x86(0, &[0x66, 0x05, 0x34, 0x12])[0].traits, [Trait::LengthChangingPrefix]);
}
