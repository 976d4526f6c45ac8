//! Call paths through compiled code are those that its source spells out, with symbols or without.

mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use porbeagle_sim::{CallPath, Ending, Function, Program, Recording};

const C_COMPILERS: [&str; 4] = [
    "powerpc-linux-gnu-gcc",
    "powerpc64-linux-gnu-gcc",
    "i686-linux-gnu-gcc",
    "x86_64-linux-gnu-gcc",
];

/// For 64-bit PowerPC, C's forced unwinding stands in for an exception.
const CPP_COMPILERS: [&str; 3] =
    ["powerpc-linux-gnu-g++", "i686-linux-gnu-g++", "x86_64-linux-gnu-g++"];

/// Each guest goes round this often, and reaches every probe once in a round.
const ROUNDS: u64 = 3;

fn compile(compiler: &str, source: &str, flags: &str) -> Program {
    let folder = tempfile::tempdir().unwrap();
    let guest = folder.path().join("guest");
    let mut command = Command::new(compiler);
    command.args(["-O2", "-static", "-Wl,--build-id=none"]).args(flags.split_whitespace());
    command.arg(format!("{}/../testdata/linux/{source}", env!("CARGO_MANIFEST_DIR")));
    assert!(command.arg("-o").arg(&guest).status().unwrap().success());
    Program::open(&guest).unwrap()
}

/// The functions on a path, from its end up to `main`. A function's cold part counts as itself.
fn names<'a>(recording: &Recording, end: &CallPath, named: &'a Program) -> Vec<&'a str> {
    let paths = std::iter::successors(Some(end), |it| Some(&recording.paths[it.parent? as usize]));
    let names = paths.map(|path| {
        let start = recording.functions[path.function as usize].start();
        let symbol = named.symbols().iter().find(|symbol| Some(symbol.address) == start);
        symbol.map_or("?", |symbol| symbol.name.trim_end_matches(".cold"))
    });
    let mut names = Vec::from_iter(names);
    names.truncate(names.iter().position(|&name| name == "main").unwrap_or(0));
    names
}

/// `expected` has each probe, and the functions between it and `main` in any order.
fn check(compiler: &str, source: &str, flags: &str, expected: &[(&str, &str)]) {
    let named = compile(compiler, source, flags);
    let stripped = compile(compiler, source, &format!("{flags} -s"));
    for (program, is_named) in [(&named, true), (&stripped, false)] {
        let recording = support::try_run(program, |_| {}).unwrap().recording;
        assert_eq!(recording.ending, Ending::Exited(0));
        let has_names = recording.functions.iter().any(|it| matches!(it, Function::Named { .. }));
        assert_eq!(has_names, is_named);
        let mut found = BTreeMap::new();
        for path in &recording.paths {
            let names = names(&recording, path, &named);
            if let Some(probe) = names.first().and_then(|name| name.strip_prefix("probe_")) {
                // How the C library sorts is its own affair.
                let callers = names[1..].iter().copied();
                let callers = callers.map(|it| if it.contains("sort") { "qsort" } else { it });
                *found.entry((probe, BTreeSet::from_iter(callers))).or_insert(0) += path.calls[0];
            }
        }
        let expected = expected.iter().map(|&(probe, callers)| {
            ((probe, BTreeSet::from_iter(callers.split_whitespace())), ROUNDS)
        });
        assert_eq!(found, expected.collect(), "{compiler} {flags}, with names: {is_named}");
    }
}

#[test]
#[ignore = "needs the cross compilers"]
fn paths_stay_right_through_pointers_tail_calls_stubs_recursion_and_longjmp() {
    let expected = [
        ("pointer", "by_pointer pointed_at"),
        ("tail", "tail_calls first_jumper second_jumper"),
        ("after_tail", "tail_calls"),
        ("after_stub", "stubs"),
        ("position", "own_position"),
        ("callback", "qsort compare"),
        ("recursion", "recursion even odd"),
        ("after_recursion", "recursion"),
        ("deep", "jumps_back descend"),
        ("after_longjmp", "jumps_back"),
        ("after_all", ""),
    ];
    for compiler in C_COMPILERS {
        // Position-independent code finds itself with `bcl 20,31` or a call of `get_pc_thunk`.
        for flags in ["-fno-pie", "-fPIC"] {
            check(compiler, "paths.c", flags, &expected);
        }
    }
}

#[test]
#[ignore = "needs the cross compilers"]
fn paths_stay_right_through_exceptions() {
    let expected = [("clean_up", "handles cleans"), ("handler", "handles"), ("after_all", "")];
    for compiler in C_COMPILERS.into_iter().chain(CPP_COMPILERS) {
        check(compiler, "unwinding.c", "-fexceptions", &expected);
    }
}
