//! Files that run and files that do not, and the functions found in them.

mod support;

use std::path::Path;

use porbeagle_sim::{Function, Lines, Program};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use support::{assemble, assert_says, run, run_with, try_run};

const BASE: u32 = 0x1000_0000;
/// Where the code is, in the file and from `BASE`.
const CODE: u32 = 0x100;
const NOP: u32 = 0x6000_0000;
/// `li r3,42; li r0,1; sc`.
const EXIT_42: [u32; 3] = [0x3860_002a, 0x3800_0001, 0x4400_0002];

/// The `st_info` of a symbol.
const LABEL: u8 = 0x00;
const LOCAL_FUNCTION: u8 = 0x02;
const GLOBAL_LABEL: u8 = 0x10;
const OBJECT: u8 = 0x11;
const FUNCTION: u8 = 0x12;
const WEAK_FUNCTION: u8 = 0x22;

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

/// An executable, laid out by the System V ABI. A symbol is a name, a place and a size in
/// instructions, and a kind.
fn elf(code: &[u32], symbols: &[(&str, u32, u32, u8)]) -> Vec<u8> {
    let (mut table, mut names) = (vec![0; 16], vec![0]);
    for &(name, place, size, kind) in symbols {
        let kind_and_section = u32::from(kind) << 24 | 1;
        let address = BASE + CODE + 4 * place;
        table.extend(bytes(&[names.len() as u32, address, 4 * size, kind_and_section]));
        names.extend(name.bytes().chain([0]));
    }
    names.resize(names.len().next_multiple_of(4), 0);
    let [code_size, table_size, names_size] =
        [4 * code.len(), table.len(), names.len()].map(|size| size as u32);
    let table_at = CODE + code_size;
    let names_at = table_at + table_size;

    let mut file = bytes(&[0x7f45_4c46, 0x0102_0100, 0, 0, 2 << 16 | 20, 1, BASE + CODE, 52]);
    file.extend(bytes(&[names_at + names_size, 0, 52 << 16 | 32, 2 << 16 | 40, 4 << 16 | 3]));
    file.extend(bytes(&[1, 0, BASE, BASE, table_at, table_at, 5, 0x1_0000]));
    file.extend(bytes(&[0x6474_e551, 0, 0, 0, 0, 0, 6, 16]));
    file.resize(CODE as usize, 0);
    file.extend([bytes(code), table, names, vec![0; 40]].concat());
    file.extend(bytes(&[0, 1, 6, BASE + CODE, CODE, code_size, 0, 0, 4, 0]));
    file.extend(bytes(&[0, 2, 0, 0, table_at, table_size, 3, 1, 4, 16]));
    file.extend(bytes(&[0, 3, 0, 0, names_at, names_size, 0, 0, 1, 0]));
    file
}

/// An offset in a file, and the bytes to put there.
type Patch<'a> = (usize, &'a [u8]);

fn patched(changes: &[Patch]) -> Vec<u8> {
    let mut file = elf(&EXIT_42, &[]);
    for (offset, bytes) in changes {
        file[*offset..][..bytes.len()].copy_from_slice(bytes);
    }
    file
}

#[track_caller]
fn refusal(name: &str, file: &[u8]) -> String {
    let outcome = Program::from_bytes(name, file.into()).and_then(|it| try_run(&it, |_| {}));
    outcome.err().expect("it ran").to_string()
}

/// Each function's name, place and size, in instructions from `origin`.
fn functions(program: &Program, origin: u32) -> Vec<(&str, u64, u64)> {
    let symbols = program.symbols().iter();
    symbols.map(|it| (&*it.name, (it.address - u64::from(origin)) / 4, it.size / 4)).collect()
}

#[test]
fn an_executable_runs_whatever_it_is_called() {
    for name in ["answer", "answer.s"] {
        let program = Program::from_bytes(name, elf(&EXIT_42, &[])).unwrap();
        let run = try_run(&program, |_| {}).unwrap();
        assert_eq!((run.status(), run.instructions()), (42, 3));
        assert!(matches!(program.lines(), Lines::Elf([0x7f, b'E', ..])));
    }
}

#[test]
fn an_executable_cannot_change_its_code_or_run_its_stack() {
    // `lis r3,0x1000; stw r3,0(r3)`, and `mtctr r1; bctr`.
    let cases =
        [([0x3c60_1000, 0x9063_0000], "read-only"), ([0x7c29_03a6, 0x4e80_0420], "not exec")];
    for (code, reason) in cases {
        let program = Program::from_bytes("a", elf(&code, &[])).unwrap();
        assert_says(&try_run(&program, |_| {}).unwrap().death(), &["SIGSEGV", reason]);
    }
}

#[test]
fn a_file_that_is_no_executable_is_named_for_what_it_is() {
    let cases: [(&str, &[u8], &[&str]); 10] = [
        ("a", b"", &["a is empty"]),
        ("run.sh", b"#!/bin/sh\n", &["run.sh is a script", "interpreter"]),
        ("loop.asm", b"li r3,0\n", &["is text", ".s"]),
        ("hello.c", b"int main() {}\n", &["C or C++ source", "gcc -O2 -g"]),
        ("a", b"\xfe\xed\xfa\xce\0\0\0\x12", &["Mach-O"]),
        ("a", b"\xca\xfe\xba\xbe\0\0\0\x02", &["Mach-O"]),
        ("a.exe", b"MZ\x90\0", &["Windows"]),
        ("liba.a", b"!<arch>\n/  ", &["static library", "link"]),
        ("a.gz", b"\x1f\x8b\x08\0", &["compressed"]),
        ("new\nline\x1b[2J", b"\0\x01\x02", &["is not an executable"]),
    ];
    for (name, file, parts) in cases {
        assert_says(&refusal(name, file), parts);
    }
}

#[test]
fn an_elf_file_that_cannot_run_says_why() {
    let cases: [(&[Patch], &[&str]); 15] = [
        (&[(16, &[0, 1])], &["object file", "link"]),
        (&[(16, &[0, 3])], &["shared library", "a program that uses it"]),
        (&[(16, &[0, 4])], &["core dump"]),
        (&[(4, &[2, 1]), (18, &[183, 0])], &["64-bit ARM", "powerpc-linux-gnu-gcc", "for x86"]),
        (&[(5, &[1]), (18, &[62, 0])], &["x32", "-m64"]),
        (&[(4, &[2, 1]), (18, &[3, 0])], &["word size"]),
        (&[(18, &[0, 3])], &["byte order"]),
        (&[(18, &[0, 62])], &["byte order"]),
        (&[(18, &[0, 21])], &["word size"]),
        (&[(5, &[1]), (18, &[20, 0])], &["little-endian"]),
        (&[(18, &[0, 8])], &["MIPS"]),
        (&[(24, &[0; 4])], &["entry point"]),
        (&[(72, &[0xff; 4])], &["segment of 4.0 GiB", "smaller"]),
        (&[(72, &[0, 0, 0, 1])], &["impossible size"]),
        (&[(44, &[0xff; 2])], &["impossible size"]),
    ];
    for (changes, parts) in cases {
        assert_says(&refusal("a", &patched(changes)), parts);
    }
}

#[test]
fn every_truncation_is_called_one() {
    let file = elf(&EXIT_42, &[("_start", 0, 3, FUNCTION)]);
    for length in 1..file.len() {
        assert_says(&refusal("a", &file[..length]), &["a is cut short"]);
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(7447),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_damaged_executable_is_refused_or_has_orderly_symbols(
        changes in prop::collection::vec(
            (any::<prop::sample::Index>(), prop_oneof![Just(0), Just(0xff), any::<u8>()]),
            1..6,
        ),
    ) {
        let mut file = elf(&EXIT_42, &[("_start", 0, 3, FUNCTION), ("end", 2, 0, WEAK_FUNCTION)]);
        for (place, byte) in changes {
            *place.get_mut(&mut file) = byte;
        }
        let outcome = Program::from_bytes("a", file).and_then(|program| {
            assert!(program.symbols().is_sorted_by(|a, b| a.address + a.size <= b.address));
            try_run(&program, |options| options.max_instructions = Some(100))
        });
        if let Err(error) = outcome {
            assert_says(&error.to_string(), &["a ", ": "]);
        }
    }
}

#[test]
fn a_path_that_holds_no_program_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |path: &Path| Program::open(path).err().unwrap().to_string();
    assert_says(&refusal(folder.path()), &["is a folder"]);
    assert_says(&refusal(&folder.path().join("gone")), &["gone does not exist"]);
    let huge = folder.path().join("huge.s");
    std::fs::File::create(&huge).unwrap().set_len(33 << 20).unwrap();
    assert_says(&refusal(&huge), &["limit of 32.0 MiB"]);
    if cfg!(unix) {
        assert_says(&refusal(Path::new("/dev/zero")), &["is not an executable"]);
    }
}

#[test]
fn aliases_get_the_name_that_a_user_would_write() {
    let symbols = [
        ("__libc_write", 0, 2, FUNCTION),
        ("w", 0, 2, LOCAL_FUNCTION),
        ("write", 0, 2, WEAK_FUNCTION),
        ("bcmp", 2, 2, WEAK_FUNCTION),
        ("memcmp", 2, 2, FUNCTION),
        ("__malloc", 4, 1, FUNCTION),
        ("malloc", 4, 1, LOCAL_FUNCTION),
    ];
    let program = Program::from_bytes("a", elf(&[NOP; 5], &symbols)).unwrap();
    assert_eq!(
        functions(&program, BASE + CODE),
        [("write", 0, 2), ("memcmp", 2, 2), ("malloc", 4, 1)]
    );
}

#[test]
fn a_label_starts_a_function_only_if_it_is_entered_from_outside() {
    let mut code = [NOP; 14];
    // `bl` to the places 4, 7 and, to read the program counter, 3.
    code[..3].copy_from_slice(&[0x4800_0011, 0x4800_0019, 0x4800_0005]);
    let symbols = [
        ("entry", 0, 0, LABEL),
        ("loop", 1, 0, LABEL),
        ("here", 3, 0, LABEL),
        ("called", 4, 0, LABEL),
        ("sized", 6, 4, FUNCTION),
        ("inside", 7, 0, GLOBAL_LABEL),
        ("second_entry", 8, 1, FUNCTION),
        ("table", 10, 1, OBJECT),
        ("exported", 11, 0, GLOBAL_LABEL),
        ("_etext", 14, 0, GLOBAL_LABEL),
    ];
    let program = Program::from_bytes("a", elf(&code, &symbols)).unwrap();
    assert_eq!(
        functions(&program, BASE + CODE),
        [
            ("entry", 0, 4),
            ("called", 4, 2),
            ("sized", 6, 2),
            ("second_entry", 8, 2),
            ("exported", 11, 3)
        ]
    );
}

#[test]
fn source_has_functions_and_lines() {
    let program = assemble("nop\nloop: bl leaf\nbdnz loop\n\nleaf: blr\n.data\ntable: .long 0");
    assert_eq!(functions(&program, BASE), [("loop", 0, 3), ("leaf", 3, 1)]);
    let Lines::Assembly(lines) = program.lines() else { panic!("source is its own lines") };
    assert_eq!(lines.iter().map(|(_, line)| *line).collect::<Vec<_>>(), [1, 2, 3, 5]);
    assert_eq!(functions(&assemble("nop; main: nop"), BASE), [("test.s", 0, 1), ("main", 1, 1)]);
}

#[test]
fn source_starts_at_start_or_main_or_the_first_instruction() {
    let source = "li r3,1; blr; main: li r3,2; blr; _start: li r3,3; blr";
    assert_eq!(run(source).status(), 3);
    assert_eq!(run(&source.replace("_start", "other")).status(), 2);
    assert_eq!(run("table: .long 0; li r3,0x101; blr").status(), 1);
}

#[test]
fn leaving_source_costs_no_instructions_and_no_row() {
    // The second ends with its page, and data follows at once.
    let cases = [("li r3,7; nop", 0, 2), (".rept 1024; li r3,7; .endr; .data; nop", 0, 1024)];
    for (source, status, count) in cases.into_iter().chain([("li r3,7; blr", 7, 2)]) {
        let run = run(source);
        assert_eq!((run.status(), run.instructions()), (status, count));
        assert!(matches!(run.recording.functions[..], [Function::Named { .. }]));
    }
}

#[test]
fn main_may_save_its_return_address_without_harm_to_its_arguments() {
    let source = "main: mflr r0; stw r0,4(r1); lwz r4,0(r4); lbz r4,0(r4); add r3,r3,r4; blr";
    assert_eq!(run_with(source, |options| options.arguments = vec![vec![]]).status(), 2 + b't');
}

#[test]
fn source_may_change_its_code_but_not_its_constants() {
    let source = "load r4,patch; load r5,0x38600009; stw r5,0(r4); patch: li r3,1; blr";
    assert_eq!(run(source).status(), 9);
    let source = "load r4,value; stw r4,0(r4); .section .rodata; value: .long 0";
    assert_says(&run(source).death(), &["SIGSEGV", "read-only"]);
}

#[test]
fn bad_source_is_refused_with_its_place() {
    assert!(refusal("loop.S", b"nop # caf\xe9\r\n  frob r3\r\n").starts_with("loop.S:2:3: "));
    assert_says(&refusal("loop.s", b"# nothing\n"), &["loop.s has no instructions"]);
}
