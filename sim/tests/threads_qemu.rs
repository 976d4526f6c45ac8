//! Dynamic programs with threads, processes and signals, on all four ABIs, against QEMU.

#![cfg(unix)]

mod support;

use std::path::{Path, PathBuf};
use std::process::Command;

use porbeagle_sim::{Ending, Fidelity, Function, PROGRAM_SHIFT, Program};
use support::{Run, try_run};

/// The compiler's prefix, and QEMU's program and processor.
type Target = (&'static str, &'static str, &'static str);

const X86_64: Target = ("x86_64", "qemu-x86_64", "Conroe");
const ALL: [Target; 4] = [
    ("powerpc", "qemu-ppc", "7450"),
    ("powerpc64", "qemu-ppc64", "power7"),
    ("i686", "qemu-i386", "Conroe"),
    X86_64,
];

fn build((prefix, ..): Target, source: &str, folder: &Path) -> PathBuf {
    let (compiler, program) =
        (if source.ends_with(".c") { "gcc" } else { "g++" }, folder.join(prefix));
    let status = Command::new(format!("{prefix}-linux-gnu-{compiler}"))
        .args(["-O1", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread", "-o"])
        .args([&program, &Path::new("../testdata/linux").join(source)])
        .status();
    assert!(status.unwrap().success());
    program
}

fn under_qemu((prefix, qemu, cpu): Target, program: &Path) -> String {
    let mut qemu = Command::new(qemu);
    let root = format!("/usr/{prefix}-linux-gnu");
    // The host's ld.so.cache may name a 32-bit C library of another version than the loader's, and
    // the two together hang.
    qemu.args(["-cpu", cpu, "-L", &root, "-E", &format!("LD_LIBRARY_PATH={root}/lib")])
        .arg(program);
    String::from_utf8(qemu.output().unwrap().stdout).unwrap()
}

fn ours(program: &Path, argument: Option<&str>, cpus: usize, fidelity: Fidelity) -> Run {
    let run = try_run(&Program::open(program).unwrap(), |options| {
        options.arguments.extend(argument.map(Vec::from));
        (options.cpus, options.fidelity) = (cpus, fidelity);
    });
    run.unwrap()
}

#[test]
#[ignore = "needs cross compilers and QEMU"]
fn threads_give_qemus_output_and_the_same_profile_each_time() {
    let scratch = tempfile::tempdir().unwrap();
    for target in ALL {
        let program = build(target, "threads.cpp", scratch.path());
        let expected = under_qemu(target, &program);
        assert_eq!(expected.lines().count(), 3);
        assert_eq!(ours(&program, None, 1, Fidelity::Count).text(), expected);
        let [first, second] = [(); 2].map(|()| ours(&program, None, 3, Fidelity::Cycle));
        assert_eq!((first.text(), first.status()), (expected, 0));
        assert!(first.recording == second.recording);

        // On PowerPC the unwinder stops at a signal's frame, and so skips one destructor.
        let destroyed = u8::from(!target.0.starts_with("powerpc"));
        assert_eq!(
            ours(&program, Some("more"), 2, Fidelity::Count).text(),
            format!("1 {destroyed}\n10\n")
        );
    }
}

/// The output is the same on every ABI. QEMU 7.2 gives the wrong `si_code` on PowerPC, and lets a
/// handler spoil the x87 registers on i386.
#[test]
#[ignore = "needs cross compilers and QEMU"]
fn signals_and_processes_behave_as_under_qemu() {
    let scratch = tempfile::tempdir().unwrap();
    for (source, lines) in [("signals.c", 26), ("children.c", 16)] {
        let expected = under_qemu(X86_64, &build(X86_64, source, scratch.path()));
        assert_eq!(expected.lines().count(), lines, "{expected}");
        for (target, cpus) in ALL.into_iter().flat_map(|target| [(target, 1), (target, 2)]) {
            let run = ours(&build(target, source, scratch.path()), None, cpus, Fidelity::Count);
            assert_eq!(run.text(), expected, "{target:?} {cpus} {:?}", run.recording.ending);
        }
    }
}

#[test]
#[ignore = "needs cross compilers"]
fn a_program_that_is_started_twice_has_one_set_of_counts() {
    let scratch = tempfile::tempdir().unwrap();
    for target in ALL {
        let run =
            ours(&build(target, "children.c", scratch.path()), Some("exec"), 1, Fidelity::Cycle);
        let (text, greeting) = (run.text(), "twin hello b, 8 is 0, 9 is -1");
        let ends = Vec::from_iter(text.lines().map(|line| line.rsplit(" = ").next().unwrap()));
        assert_eq!(ends, ["2, errno 0", greeting, "0, errno 0", greeting], "{text}");
        assert_eq!(run.recording.ending, Ending::Exited(5));
        let calls = run.recording.paths.iter().filter(|path| {
            let function = &run.recording.functions[path.function as usize];
            matches!(function, Function::Named { name, address, .. } if name == "greet" && address >> PROGRAM_SHIFT == 1)
        });
        assert_eq!(
            Vec::from_iter(calls.map(|path| (path.thread, path.calls[0]))),
            [(3, 1), (1, 1)]
        );
    }
}
