//! The disassembler against known text and against the assembler.

use porbeagle_isa::ppc::{assemble, disassemble};

use crate::{ORIGIN, code, sample_words, words};

/// The text is that of GNU objdump 2.40, except that a branch shows a hint only if it has one.
#[test]
fn words_read_as_in_binutils() {
    for (word, text) in [
        (0x8061_0008, "lwz r3,8(r1)"),
        (0x8060_0000, "lwz r3,0(0)"),
        (0x7c00_1a2c, "dcbt 0,r3"),
        (0x3c60_ffff, "lis r3,-1"),
        (0x2803_ffff, "cmplwi r3,65535"),
        (0x7c83_2000, "cmpw cr1,r3,r4"),
        (0x7c21_0b79, "mr. r1,r1"),
        (0x5483_001e, "clrrwi r3,r4,16"),
        (0x5483_463e, "srwi r3,r4,24"),
        (0x5483_042e, "rlwinm r3,r4,0,16,23"),
        (0x7883_e102, "srdi r3,r4,4"),
        (0x4cc6_3182, "crclr 4*cr1+eq"),
        (0x4c22_f382, "cror gt,eq,4*cr7+eq"),
        (0x7c6d_42e6, "mftbu r3"),
        (0x7c71_42a6, "mfsprg r3,1"),
        (0x7c70_faa6, "mfspr r3,1008"),
        (0x7c74_04aa, "lswi r3,r20,32"),
        (0x7ca3_2008, "twlge r3,r4"),
        (0x7c20_04ac, "lwsync"),
        (0xfc88_0080, "mcrfs cr1,cr2"),
        (0x419e_0040, "beq cr7,0x10000040"),
        (0x41a2_0010, "beq+ 0x10000010"),
        (0x41a2_fffc, "beq- 0xffffffc"),
        (0x41e2_0010, "beq++ 0x10000010"),
        (0x4300_0010, "bdnz-- 0x10000010"),
        (0x4da2_0020, "beqlr+"),
        (0x4e80_0421, "bctrl"),
        (0x0000_0000, ".long 0x00000000"),
    ] {
        assert_eq!(disassemble(word, ORIGIN), text);
        assert_eq!(code(text), [word], "{text}");
    }
}

/// Capstone's issues 1527, 968, 1117 and 1468.
#[test]
fn branches_that_other_disassemblers_got_wrong() {
    assert_eq!(disassemble(0x429f_0005, 0x1000), "bcl 20,31,0x1004");
    assert_eq!(disassemble(0x4240_1237, 0x1000), "bdzla 0x1234");
    assert_eq!(disassemble(0x4181_0000, 0x1000), "bgt 0x1000");
    assert_eq!(disassemble(0x4bff_f800, 0x1000), "b 0x800");
}

#[test]
fn targets_wrap_at_the_width_of_the_address() {
    assert_eq!(disassemble(0x4bff_87a3, 0x1000), "bla 0xffff87a0");
    assert_eq!(disassemble(0x4bff_87a3, 1 << 32), "bla 0xffffffffffff87a0");
    assert_eq!(disassemble(0x4bff_fff0, 0), "b 0xfffffff0");
}

#[test]
fn assembling_the_disassembly_gives_the_word_back() {
    let addresses = [0, 0x1000, ORIGIN, 0xffff_fff0, 1 << 32, 1 << 63].into_iter().cycle();
    let every_branch_option = (0..1024).flat_map(|bo_bi| {
        [0x4000_0010, 0x4000_fff2, 0x4c00_0020, 0x4c00_0421].map(|branch| branch | bo_bi << 16)
    });
    let samples = sample_words(150).into_iter().map(|(_, word)| word).chain(every_branch_option);
    for (word, address) in samples.zip(addresses) {
        let text = disassemble(word, address);
        assert!(!text.starts_with(".long"), "{word:08x} has no text");
        let assembly = assemble(&text, address).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(words(&assembly.sections[0].bytes), [word], "{text} at {address:#x}");
    }
}
