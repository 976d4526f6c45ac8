//! Damaged executables, libraries, objects and debugging information.

use porbeagle_sim::{Arch, Object, Program, Replay};

use super::running::{command, machine_for, profile};
use super::{Random, damage, fuzz, sample};
use crate::macho::writer::{Image, Lines, Start, archive, universal};
use crate::macho::{ARCHES, calling, exiting, returning};
use crate::support::Guest;

/// Writes the files, with one of them damaged.
fn put_damaged(random: &mut Random, folder: &Guest, files: &[(&str, Vec<u8>)]) {
    files.iter().for_each(|(name, sound)| folder.put(name, sound.clone()));
    let (name, sound) = random.among(files);
    folder.put(name, damage::binary(random, sound));
}

fn run(random: &mut Random, folder: &Guest) -> Option<()> {
    let program = Program::open(&folder.path("program")).ok()?;
    assert!(program.symbols().is_sorted_by(|a, b| a.address + a.size <= b.address));
    if random.one_in(20) {
        command(folder, "analyze --all program");
    }
    let machine = machine_for(random, program.arch());
    profile(random, folder, machine.name(), "program")
}

/// Each set is a program and the files that it needs.
fn damage_and_run(sets: &[Vec<(&str, Vec<u8>)>]) {
    fuzz(30, |random, folder| {
        let files = random.among(sets);
        put_damaged(random, folder, files);
        run(random, folder)
    });
}

#[test]
fn elf_executables() {
    let files = "testdata/calls64-elfv1 testdata/calls64-elfv2 testdata/crash testdata/x86-32 \
        testdata/x86-64 testdata/remedies-i386 profiler/demos/packets profiler/demos/marked-i386";
    fuzz(30, |random, folder| {
        let sound = sample(&format!("{}.elf", random.word(files)));
        put_damaged(random, folder, &[("program", sound)]);
        run(random, folder)
    });
}

#[test]
fn macho_executables_and_dylibs() {
    const INSTALLED: &str = "/opt/libwork.dylib";
    let mut sets = vec![vec![("program", sample("testdata/darwin/libsystem"))]];
    for (arch, is_compressed) in ARCHES.into_iter().flat_map(|arch| [(arch, false), (arch, true)]) {
        let source = returning(arch, "work", 0) + "initialiser work; .data; pointer work";
        let library =
            Image::dylib(arch, INSTALLED, &source).refers_to("errno", 4).points_to(&["puts"]);
        let library =
            library.with(|it| (it.is_compressed, it.weak) = (is_compressed, &["work"])).bytes();
        let start = if is_compressed { Start::Main } else { Start::Leopard };
        let program =
            Image::program(arch, &calling(arch, "work")).starting(start).library(INSTALLED);
        let program = program.calls(&["work"]).with(|it| it.is_compressed = is_compressed).bytes();
        let files = [("program", program), ("libwork.dylib", library)];
        if arch == Arch::Ppc {
            sets.push(files.clone().map(|(name, file)| (name, universal(&[file]))).into());
        }
        sets.push(files.into());
    }
    damage_and_run(&sets);
}

#[test]
fn stabs_debug_maps_and_dsyms() {
    const DSYM: &str = "program.dSYM/Contents/Resources/DWARF/program";
    const BOTH: &[&str] = &["main", "work"];
    let mut sets = Vec::new();
    for arch in [Arch::Ppc, Arch::Ppc64] {
        let program = exiting(arch, 0);
        let mapped = program.clone().lines(Lines::InObject("/build/main.o"), &["main"]);
        let mapped = mapped.lines(Lines::InObject("/build/libparts.a(parts.o)"), &["work"]);
        sets.push(vec![("program", program.clone().lines(Lines::Stabs, BOTH).bytes())]);
        sets.push(vec![("program", program.bytes()), (DSYM, program.dsym(BOTH))]);
        sets.push(vec![
            ("program", mapped.bytes()),
            ("main.o", program.object(&["main"])),
            ("libparts.a", archive("parts.o", &program.object(&["work"]))),
        ]);
    }
    for arch in ["i386", "x86_64"] {
        let names = [("program", "image"), ("main.o", "main.o"), ("libparts.a", "libparts.a")];
        let read = |(name, file)| (name, sample(&format!("testdata/objects/macho/{arch}/{file}")));
        sets.push(names.map(read).into());
        sets.push([names[0], (DSYM, "image.dwarf")].map(read).into());
    }
    damage_and_run(&sets);
}

#[test]
fn objects() {
    let files = "driver-ppc32 driver-elfv1 driver-elfv2 driver-i386 driver-x86_64 macho/driver-universal \
        macho/ppc/main macho/i386/main ../kexts/card ../kexts/wire ../replay/module-ppc32 ../replay/module-btf";
    fuzz(200, |random, folder| {
        let sound = sample(&format!("testdata/objects/{}.o", random.word(files)));
        put_damaged(random, folder, &[("driver.o", sound)]);
        let wanted =
            random.one_in(2).then(|| random.among(&super::running::MACHINES).instruction_set());
        _ = Replay::starter(&folder.path("driver.o"), &[], &folder.path(""), wanted);
        let program =
            Object::open(&folder.path("driver.o"), wanted, &[]).ok()?.link_alone().ok()?;
        assert!(program.symbols().is_sorted_by(|a, b| a.address + a.size <= b.address));
        if random.one_in(20) {
            command(folder, "analyze --all driver.o");
        }
        Some(())
    });
}
