//! Sources that are refused.

use porbeagle_isa::ppc::assemble;
use proptest::prelude::Rng;

use crate::{ORIGIN, TOUR, seeded};

fn assert_refused(cases: &[(&str, &str)]) {
    for (source, start) in cases {
        let error = assemble(source, ORIGIN).expect_err(source).to_string();
        assert!(error.starts_with(start), "{source:.80}\n{error}");
    }
}

#[test]
fn errors_give_the_place_the_cause_and_the_fix() {
    assert_refused(&[
        ("nop\n\tli r3, 40000", "2:9: 40000 is out of range: it must be from -32768 to 32767"),
        ("li 3,100000", "1:6: 100000 is out of range: it must be from -32768 to 32767. Put a"),
        ("li r3,#1", "1:7: expected a number, register or label, found nothing (`#` starts"),
        ("li r3,$10", "1:7: `$10` is not defined: write a number with no `$`"),
        ("mr $r3,r4", "1:4: `$r3` is not defined: write the register as `r3`"),
        ("fmr fp1,fp2", "1:5: `fp1` is not defined: write the register as `f1`"),
        ("vor VR1,v2,v2", "1:5: `VR1` is not defined: write the register as `v1`"),
        ("slwi 3,3,32", "1:10: 32 is out of range: it must be from 0 to 31"),
        ("mr 32,3", "1:4: 32 is out of range: expected a general-purpose register"),
        ("mr r32,r3", "1:4: `r32` is no label, and registers end at 31"),
        ("ld 3,6(4)", "1:6: 6 must be a multiple of 4"),
        ("add r3,f1,r4", "1:8: expected a general-purpose register (r0 to r31), found a floating"),
        ("addi r3,r3,r4", "1:12: expected a number, found a general-purpose register"),
        ("/* é */ lwzz 3,0(4)", "1:9: unknown mnemonic `lwzz`: did you mean `lwz`?"),
        (".lnog 1", "1:1: unknown directive `.lnog`: did you mean `.long`?"),
        ("my_loop", "1:1: unknown mnemonic `my_loop`: a label needs a colon"),
        ("nop ; wait here", "1:7: unknown mnemonic `wait` (`;` starts a new statement"),
        ("add 3,4", "1:5: wrong operands for `add`: write `add rN,rN,rN`"),
        ("lwz 3,8,4", "1:5: wrong operands for `lwz`: write `lwz rN,OFFSET(rN)`"),
        ("cmpw 3", "1:6: wrong operands for `cmpw`: write `cmpw [crN],rN,rN`"),
        ("li 3,", "1:6: expected a number, register or label, found nothing"),
        ("loop: b lopo", "1:9: `lopo` is not defined: did you mean `loop`?"),
        ("bl printf", "1:4: `printf` is not defined: define it in this file"),
        ("a: nop\r\na:", "2:1: `a` is already defined on line 1"),
        ("b 1b; 1:", "1:3: no `1:` comes before this"),
        ("1: b 1f", "1:6: no `1:` comes after this"),
        ("x: li 3,x", "1:9: the address 0x10000000 does not fit here: split it with `@ha`"),
        ("beq x; .space 40000; x:", "1:5: the target is 40004 bytes away"),
        ("lwz 3,x@got(30)", "1:8: `@got` is not supported"),
        ("rlwinm 3,4,0,0x101", "1:14: 0x101 is no mask"),
        ("blr+", "1:1: this instruction cannot take that prediction hint"),
        (".byte 1; nop", "1:10: this instruction is not on a word boundary"),
        (".byte 256", "1:7: 256 does not fit in 8 bits"),
        (".long 09", "1:7: `09` is no 64-bit integer in octal"),
        (".long 1/0", "1:7: this divides by zero"),
        (".bss; .long 1", "1:7: `.bss` holds only zeros"),
        (".space n; n=4", "1:8: the value of `n` is needed here"),
        ("a=b; b=a", "1:3: `a` is defined in terms of itself"),
        (".align 32", "1:8: this is a power of two, up to 24: `.balign` takes bytes"),
        (".ascii \"open", "1:8: this string never ends"),
        (".ascii \"caf\u{fffd}\"", "1:12: this string is not UTF-8"),
        ("nop /* open", "1:5: this comment never ends"),
        ("\n.rept 2\nnop", "2:1: this block never ends: add `.endr`"),
        ("\n.if 1\nnop", "2:1: this block never ends: add `.endif`"),
        (
            ".macro m a\n  sync \\a\n.endm\nm 9",
            "2:3: 9 is out of range: it must be from 0 to 3 (in",
        ),
        ("\u{1b}[2J", "1:1: expected a label, instruction or directive, found `\\u{1b}[2J`"),
        ("#define N 4\n#if 0\nnop\n#endif", "1:1: there is no C preprocessor"),
        ("lis r3,ha16(x)", "1:8: `ha16(...)` is Apple's syntax: write `...@ha`"),
    ]);
}

#[test]
fn sources_past_a_limit_are_refused() {
    let parentheses = format!(".long {}1", "(".repeat(10_000));
    let chain: String = (0..10_000).map(|n| format!("s{n}=s{}\n", n + 1)).collect();
    let sections: String = (0..5000).map(|n| format!(".section s{n}\n")).collect();
    assert_refused(&[
        (".rept 1<<40; nop; .endr", "1:1: macros and repetitions make more than 1048576"),
        (".rept 9999; .rept 9999; x=1; .endr; .endr", "1:13: macros and repetitions make more"),
        (".macro m; m; .endm; m", "1:11: macros nest more than 100 deep"),
        (r".macro m a:vararg; m \a\a\a\a; .endm; m x", "1:20: macros and repetitions make more"),
        (".space 1<<40", "1:1: more than 64 MiB of code and data"),
        (".fill 1<<62, 8", "1:1: more than 64 MiB of code and data"),
        (".lcomm x, 1<<40", "1:1: more than 1024 MiB of zeros"),
        (&parentheses, "1:108: this is nested more than 100 deep"),
        (&chain, "1:4: over 100 symbols wait on each other"),
        (&sections, "4096:1: there are more than 4096 sections"),
    ]);
    assert!(assemble("nop; nop", u64::MAX - 3).is_err());
}

#[test]
fn damaged_sources_get_a_clean_error_or_assemble() {
    let splinters = ["\\", "\"", "'", "(", ")", ",", ":", "@", "%", "=", "-", ".", "\0", "\u{1b}"];
    let words = ["é", "\u{202e}", "/*", "0x8000000000000000", "-1", "0", "1f", ".endm", ".endr"];
    let tour: Vec<_> = TOUR.split_inclusive(|next: char| !next.is_alphanumeric()).collect();
    let mut random = seeded();
    let mut below = |count: usize| random.next_u32() as usize % count;
    let mut refused = 0;
    for _ in 0..3000 {
        let mut pieces = tour.clone();
        for _ in 0..=below(3) {
            let donors = [&splinters[..], &words, &tour, &[""]][below(4)];
            pieces[below(tour.len())] = donors[below(donors.len())];
        }
        let source = pieces.concat();
        if let Err(error) = assemble(&source, ORIGIN) {
            refused += 1;
            assert!(!error.message.contains(|c: char| c.is_control() || c == '\u{202e}'));
            let line = source.lines().nth(error.line as usize - 1).expect("the line exists");
            assert!((1..=line.chars().count() + 1).contains(&(error.column as usize)), "{error}");
        }
    }
    assert!((1000..3000).contains(&refused), "{refused} were refused");
}
