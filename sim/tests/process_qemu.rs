//! Programs built against glibc, compared with QEMU on the host's kernel.

#![cfg(unix)]

mod support;

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use porbeagle_sim::{Ending, Program};
use support::{assert_says, try_run};

fn build(source: &str, folder: &Path) -> PathBuf {
    let compiler = if source.ends_with(".c") { "gcc" } else { "g++" };
    let program = folder.join("guest");
    let status = Command::new(format!("powerpc-linux-gnu-{compiler}"))
        .args(["-static", "-O1", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-o"])
        .args([&program, &Path::new("../testdata/linux").join(source)])
        .arg("-lm")
        .status();
    assert!(status.unwrap().success());
    program
}

/// Each side gets an empty folder as its argument. Returns how the guest ended.
fn compare(source: &str) -> Ending {
    let [scratch, theirs, ours] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let path = build(source, scratch.path());
    let mut qemu = Command::new("qemu-ppc");
    qemu.args(["-cpu", "7450"]).args([&path, theirs.path()]).current_dir(&scratch);
    let expected = qemu.output().unwrap();

    let argument = ours.path().as_os_str().as_encoded_bytes();
    let program = Program::open(&path).unwrap();
    let run = try_run(&program, |options| options.arguments = vec![argument.into()]).unwrap();
    let (text, expected_text) = (run.text(), String::from_utf8_lossy(&expected.stdout));
    let pairs = expected_text.lines().zip(text.lines());
    let differences: Vec<_> = pairs.filter(|(theirs, ours)| theirs != ours).collect();
    assert!(differences.is_empty(), "QEMU, then ours: {differences:#?}");
    assert_eq!(text, expected_text, "{:?}", run.recording.ending);
    let notes = &run.recording.notes;
    assert!(notes.iter().all(|note| !note.message.contains("ENOSYS")), "{notes:?}");
    match run.recording.ending {
        Ending::Killed { signal, .. } => assert_eq!(expected.status.signal(), Some(signal.into())),
        _ => assert_eq!(expected.status.code(), Some(run.status().into())),
    }
    run.recording.ending
}

#[test]
#[ignore = "needs a cross compiler and QEMU"]
fn files_behave_as_under_qemu() {
    assert_eq!(compare("files.c"), Ending::Exited(0));
}

#[test]
#[ignore = "needs a cross compiler and QEMU"]
fn memory_time_and_signals_behave_as_under_qemu() {
    assert!(matches!(compare("process.c"), Ending::Killed { name: "SIGABRT", .. }));
}

#[test]
#[ignore = "needs a cross compiler and QEMU"]
fn the_cpp_library_behaves_as_under_qemu() {
    assert_eq!(compare("library.cpp"), Ending::Exited(0));
}

#[test]
#[ignore = "needs a cross compiler"]
fn a_real_program_has_familiar_names_and_cannot_be_cut_short_unnoticed() {
    let scratch = tempfile::tempdir().unwrap();
    let file = std::fs::read(build("process.c", scratch.path())).unwrap();
    let program = Program::from_bytes("guest", file.clone()).unwrap();
    for name in ["main", "malloc", "free", "memcmp", "strchr", "write", "_exit"] {
        assert!(program.symbols().iter().any(|symbol| symbol.name == name), "{name}");
    }
    for length in (1..600).chain((600..file.len()).step_by(997)) {
        let error = Program::from_bytes("guest", file[..length].into()).err().unwrap();
        assert_says(&error.to_string(), &["cut short"]);
    }
}
