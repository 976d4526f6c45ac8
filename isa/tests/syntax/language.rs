//! What sources mean. The `binutils` tests check far more, where GNU as is installed.

use porbeagle_isa::ppc::{Symbol, assemble};

use crate::{ORIGIN, TOUR, assembled, code, words};

const NOP: u32 = 0x6000_0000;

/// The examples of the Programming Environments Manual, appendix F.
#[test]
fn simplified_mnemonics_mean_what_the_manual_says() {
    for (simplified, basic) in [
        ("subi r3,r4,32768", "addi r3,r4,-32768"),
        ("subic. r3,r4,1", "addic. r3,r4,-1"),
        ("subco. r3,r4,r5", "subfco. r3,r5,r4"),
        ("la r3,8(r4)", "addi r3,r4,8"),
        ("cmplw cr4,r3,r4", "cmpl 4,0,r3,r4"),
        ("cmp cr4,r3,r4", "cmp 4,0,r3,r4"),
        ("extrwi r3,r4,1,0", "rlwinm r3,r4,1,31,31"),
        ("insrwi r3,r4,1,0", "rlwimi r3,r4,31,0,0"),
        ("slwi r3,r3,8", "rlwinm r3,r3,8,0,23"),
        ("srwi r3,r3,0", "rlwinm r3,r3,0,0,31"),
        ("clrlslwi r3,r4,16,2", "rlwinm r3,r4,2,14,29"),
        ("rlwinm r3,r4,0,0xf000000f", "rlwinm r3,r4,0,28,3"),
        ("bdnzt 4*cr5+eq,.", "bc 8,22,."),
        ("bflrl 27", "bclrl 4,27"),
        ("bnela cr3,0x100", "bcla 4,14,0x100"),
        ("blt+ .+8", "bc 13,0,.+8"),
        ("blt+ .-8", "bc 12,0,.-8"),
        ("twllei r3,0x7ff", "twi 6,r3,0x7ff"),
    ] {
        assert_eq!(code(simplified), code(basic), "{simplified}");
    }
}

#[test]
fn registers_have_many_spellings() {
    for source in ["lwz 3,8(1)", "LWZ R3, 8 ( SP )", "lwz %r3,8(%r1)", "x = r2; lwz x+1,4+4(r1)"] {
        assert_eq!(code(source), [0x8061_0008], "{source}");
    }
    assert_eq!(code("mtfsfi cr7,1 // a field of the FPSCR"), [0xff80_110c]);
    assert_eq!(code(".set r3,3; .set sp,1; lwz r3,8(sp)"), [0x8061_0008]);
}

#[test]
fn a_label_may_have_the_name_of_a_register() {
    assert_eq!(code("bl f1; f1: fmr f1,f2; b f1"), [0x4800_0005, 0xfc20_1090, 0x4bff_fffc]);
}

#[test]
fn a_number_as_target_is_an_address_in_reach_or_else_a_distance() {
    assert_eq!(code("b 0x10000010; b 8; b -4"), [0x4800_0010, 0x4800_0008, 0x4bff_fffc]);
}

#[test]
fn a_call_through_the_plt_goes_straight_to_the_function() {
    assert_eq!(code("bl f+32768@plt; f: bl f@plt"), [0x4800_0005, 0x4800_0001]);
}

#[test]
fn suffixes_select_halfwords() {
    let suffixes = ["l", "h", "ha", "higher", "highera", "highest", "highesta"];
    let source = suffixes.map(|suffix| format!("li 0,0x1234ffffffff8001@{suffix}")).join("\n");
    let halves: Vec<_> = code(&source).iter().map(|&word| word as u16).collect();
    assert_eq!(halves, [0x8001, 0xffff, 0, 0xffff, 0, 0x1234, 0x1235]);
}

#[test]
fn operators_bind_as_in_gnu_as() {
    assert_eq!(code(".long 1+2<<3, 1|2+3, 1+1==2, 10-3-2, 010"), [17, 6, u32::MAX, 5, 8]);
}

#[test]
fn code_is_aligned_by_address_and_padded_with_nops() {
    let assembly = assemble(".balign 16; blr", ORIGIN + 8).unwrap();
    assert_eq!(words(&assembly.sections[0].bytes), [NOP, NOP, 0x4e80_0020]);
    assert_eq!(code("nop; .p2align 4,,8; nop"), [NOP, NOP]);
    assert_eq!(code("nop; .align 5"), [NOP, 0x4800_001c, NOP, NOP, NOP, NOP, NOP, NOP]);
}

#[test]
fn sections_symbols_and_lines_describe_the_program() {
    let assembly = assembled(
        ".data
         x: .long f, y
         .macro twice; nop; nop; .endm
         .section .debug_info; d: .uleb128 .LVU1
         .text
         .globl f; .type f,@function
         f: .L1: 1: nop
         twice
         .size f,.-f
         .comm y,5000",
    );
    let sections: Vec<_> = (assembly.sections.iter())
        .map(|s| (&*s.name, s.address - ORIGIN, s.bytes.len(), s.size, s.executable, s.writable))
        .collect();
    let expected = [
        (".text", 0, 12, 12, true, false),
        (".data", 0x1000, 8, 8, false, true),
        (".bss", 0x2000, 0, 5000, false, true),
    ];
    assert_eq!(sections, expected);
    assert_eq!(words(&assembly.sections[1].bytes), [0x1000_0000, 0x1000_2000]);
    assert_eq!(assembly.lines, [(ORIGIN, 7), (ORIGIN + 4, 8), (ORIGIN + 8, 8)]);

    let symbol = |name: &str, offset, size, global, function| Symbol {
        name: name.into(),
        address: ORIGIN + offset,
        size,
        global,
        function,
    };
    let expected = [
        symbol("f", 0, Some(12), true, true),
        symbol("x", 0x1000, None, false, false),
        symbol("y", 0x2000, Some(5000), true, false),
    ];
    assert_eq!(assembly.symbols, expected);
}

#[test]
fn a_use_sees_the_definition_in_force() {
    assert_eq!(code("i=1; .long i+end-end; i=2; .long i; end:"), [1, 2]);
    assert_eq!(code("i=end-.; .rept 500; i=i+1; .endr; .long i; end:"), [504]);
}

#[test]
fn macros_nest_and_take_arguments_by_place_or_name() {
    let source = r"
        .macro pair a, b=9; .long \a, \b; .endm
        .macro all list:vararg; .irp x, \list; pair \x\()0; .endr; .endm
        pair 1 + 2 3; pair b=4, a=5; all 6, 7";
    assert_eq!(code(source), [3, 3, 5, 4, 60, 9, 70, 9]);
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    for variant in [
        TOUR.replace('\n', "\r\n"),
        TOUR.replace('\n', "\r"),
        TOUR.replace('\n', " \t\n"),
        TOUR.replace('\t', "\u{a0}"),
        TOUR.replace("either case", "caf\u{fffd} isn't \"closed"),
        TOUR.trim_end().into(),
        format!("\u{feff}{TOUR}\n\n"),
    ] {
        assert_eq!(assembled(&variant), assembled(TOUR));
    }
}
