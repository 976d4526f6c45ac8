//! Random instructions and random system calls.

use porbeagle_sim::{Arch, Machine, Options, Program};

use super::running::{confined, machine_for, profile, record};
use super::{Random, fuzz, guests};
use crate::macho::ARCHES;
use crate::support::Guest;

/// Each run finds its sandbox empty.
pub fn assert_shortcuts_change_nothing(
    folder: &Guest,
    program: &Program,
    machine: &Machine,
    options: &Options,
) {
    let [quick, plain] = [false, true].map(|without_shortcuts| {
        let mut options = options.clone();
        options.without_shortcuts = without_shortcuts;
        let recording = record(program, machine, &options).expect("the guest starts");
        std::fs::rename(folder.path("sandbox"), folder.path(&format!("used-{without_shortcuts}")))
            .unwrap();
        std::fs::create_dir(folder.path("sandbox")).unwrap();
        recording
    });
    let run = (machine.name(), options.fidelity, options.supervisor);
    assert_eq!((&quick.ending, quick.totals), (&plain.ending, plain.totals), "{run:?}");
    assert!(quick == plain, "a shortcut changed the recording of {run:?}");
}

pub fn load(folder: &Guest, file: Vec<u8>) -> Program {
    folder.put("program", file);
    Program::open(&folder.path("program")).unwrap()
}

fn run_instructions(random: &mut Random, folder: &Guest, arch: Arch) -> Option<()> {
    let program = load(folder, guests::of_instructions(random, arch));
    let (machine, mut options) = (machine_for(random, arch), confined(random, folder, 20_000));
    options.supervisor = random.one_in(3);
    assert_shortcuts_change_nothing(folder, &program, machine, &options);
    if random.one_in(5) { profile(random, folder, machine.name(), "program") } else { Some(()) }
}

#[test]
fn powerpc_instructions() {
    fuzz(30, |random, folder| {
        let arch = random.pick(&[Arch::Ppc, Arch::Ppc, Arch::Ppc64]);
        run_instructions(random, folder, arch)
    });
}

#[test]
fn x86_instructions() {
    fuzz(30, |random, folder| {
        let arch = random.pick(&[Arch::I386, Arch::X86_64]);
        run_instructions(random, folder, arch)
    });
}

#[test]
fn system_calls() {
    fuzz(60, |random, folder| {
        let arch = random.pick(&ARCHES);
        let program = load(folder, guests::of_system_calls(random, arch));
        let (machine, mut options) = (machine_for(random, arch), confined(random, folder, 8000));
        options.cpus = random.pick(&[1, 1, 3]);
        options.memory_limit = random.one_in(8).then_some(1 << 20);
        match random.one_in(20) {
            true => profile(random, folder, machine.name(), "program"),
            false => record(&program, machine, &options).map(drop),
        }
    });
}
