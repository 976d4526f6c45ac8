//! Which slice runs, how it starts, and what is refused.

use porbeagle::{Arch, Program};

use super::writer::{Image, Start, universal};
use super::{ARCHES, assert_refused, exiting};
use crate::support::{Guest, assert_says};

fn folder_with(slices: &[Image]) -> Guest {
    let folder = Guest::new("");
    folder.put("program", universal(&Vec::from_iter(slices.iter().map(Image::bytes))));
    folder
}

/// It exits with its subtype.
fn of_subtype(subtype: u8) -> Image {
    exiting(Arch::Ppc, subtype).with(|it| it.subtype = Some(subtype.into()))
}

#[test]
fn each_kind_of_slice_runs_on_its_usual_machine_with_its_names() {
    for (arch, cpu) in ARCHES.into_iter().zip(["7447a", "970", "core2", "core2"]) {
        let report = exiting(arch, 42).run("");
        assert_eq!(
            (report.status, report.json["cpu"].as_str()),
            (42, Some(cpu)),
            "{}",
            report.text
        );
        for name in ["main", "work", "dyld_stub_exit"] {
            assert_eq!(report.function(name)["calls"], 1, "{name} of {arch:?}");
        }
        assert_eq!(report.function("work")["self"]["instructions"], 2);
    }
}

#[test]
fn the_slice_follows_cpu_and_arch() {
    let slices = [(Arch::X86_64, 4), (Arch::I386, 3), (Arch::Ppc64, 2), (Arch::Ppc, 1)];
    let folder = folder_with(&slices.map(|(arch, status)| exiting(arch, status)));
    for (options, status) in [
        ("", 1),
        ("--cpu g5", 1),
        ("--arch ppc64", 2),
        ("--cpu core2", 3),
        ("--arch i386", 3),
        ("--cpu core2 --arch x86_64", 4),
    ] {
        assert_eq!(folder.run_program(options).status, status, "{options}");
    }
    assert_refused(&folder, "run --cpu g4 --arch ppc64 ./program", &["use --cpu 970"]);
    assert_refused(&folder, "sweep --cpu g4,core2 ./program", &["none for all those"]);
    assert_refused(&Guest::new("blr"), "run --arch i386 guest.s", &["has only ppc code"]);
    assert_eq!(folder.porbeagle("sweep --cpu core2 --vary l1d.latency=3,4 ./program").status, 3);
    let drawn = folder.porbeagle("pipeline --cpu core2 --function work ./program");
    assert_says(&String::from_utf8_lossy(&drawn.stdout), "%eax");
}

#[test]
fn a_powerpc_takes_the_best_subtype_that_it_can_run() {
    let (all, g3, ppc7400, ppc7450, ppc970) = (0, 9, 10, 11, 100);
    for (subtypes, options, best) in [
        (&[all, ppc970, ppc7450, ppc7400][..], "--cpu 7400", ppc7400),
        (&[all, ppc970, ppc7400, ppc7450], "", ppc7450),
        (&[all, ppc7450, ppc970], "--cpu g5", ppc970),
        (&[all, g3, ppc7450], "--cpu 7400", ppc7450),
        (&[all, g3], "--cpu g5", g3),
        (&[ppc970], "", ppc970),
    ] {
        let folder = folder_with(&Vec::from_iter(subtypes.iter().map(|&it| of_subtype(it))));
        assert_eq!(folder.run_program(options).status, i32::from(best), "{subtypes:?} {options}");
    }
}

#[test]
fn a_file_with_no_fitting_slice_says_what_it_has_and_what_runs_it() {
    let folder = folder_with(&[of_subtype(100), exiting(Arch::I386, 0)]);
    for command in ["run", "analyze", "pipeline --function work", "sweep --vary l1d.latency=3,4"] {
        let phrases = ["has code for ppc970 and i386", "use --cpu 970 or --cpu core2"];
        assert_refused(&folder, &format!("{command} --cpu g4 ./program"), &phrases);
    }
    assert_refused(&folder, "run --arch ppc64 ./program", &["none for ppc64"]);
}

#[test]
fn diff_compares_two_slices_by_function() {
    let folder = folder_with(&[exiting(Arch::Ppc, 0), exiting(Arch::I386, 0)]);
    folder.run_program("--cpu g4 -o old");
    folder.run_program("--cpu core2 -o new");
    let report =
        folder.report(folder.command("diff old new --by instructions --format json -o out.json"));
    // `enter` and `leave` make PowerPC's `main` ten instructions, against two.
    let change = &report.function("main")["self"]["instructions"];
    assert_eq!((report.status, &change["old"], &change["new"]), (0, &10.into(), &2.into()));
    let text = folder.porbeagle("diff old new").stdout;
    assert_says(&String::from_utf8_lossy(&text), "they are from different machines");
}

/// Returns what its initialisers have made of 1, which is 1 × 10 + 2, plus `argc`.
const INITIALISED: &str = r#"
    function first; address r3,value; lwz r4,0(r3); mulli r4,r4,10; stw r4,0(r3); blr
    function second; address r3,value; lwz r4,0(r3); addi r4,r4,2; stw r4,0(r3); blr
    function last; address r3,text; b puts
    export main; address r4,value; lwz r4,0(r4); add r3,r3,r4; blr
    initialiser first; initialiser second; terminator last
    .data; value: .long 1; text: .asciz "done""#;

#[test]
fn every_style_of_start_up_runs_initialisers_once_and_in_order() {
    for start in [Start::Panther, Start::Tiger, Start::Leopard, Start::Main] {
        for arch in [Arch::Ppc, Arch::Ppc64] {
            let folder =
                Image::program(arch, INITIALISED).starting(start).calls(&["puts"]).in_folder();
            let outcome = folder.porbeagle("run -q ./program one two");
            let seen = (outcome.status, &*outcome.stdout);
            assert_eq!(seen, (15, &b"done\n"[..]), "{start:?} {arch:?} {}", outcome.stderr);
        }
        let source = "
            function first; .byte 0xff,0x05; dword value    # incl value
            ret
            export main; .byte 0xa1; dword value            # mov value,%eax
            .byte 0x03,0x44,0x24,4                          # add 4(%esp),%eax
            ret
            initialiser first; .data; value: dword 6";
        assert_eq!(
            Image::program(Arch::I386, source).starting(start).run("").status,
            8,
            "{start:?}"
        );
    }
}

#[test]
fn the_loader_sets_the_variables_of_a_program_built_for_leopard() {
    let source = "export main; enter; load r3,__progname; bl puts; load r3,environ; lp r3,0(r3)
        bl puts; load r3,NXArgv; lp r3,P(r3); bl puts; address r3,NXArgc; lwz r3,0(r3); leave";
    for arch in [Arch::Ppc, Arch::Ppc64] {
        let folder = Image::program(arch, source).calls(&["puts"]).in_folder();
        let outcome = folder.porbeagle("run -q --env A=b ./program one");
        assert_eq!((outcome.status, &*outcome.stdout), (2, &b"program\nA=b\none\n"[..]));
    }
}

#[test]
fn page_zero_is_not_mapped() {
    let report = Image::program(Arch::Ppc, "export main; lwz r3,8(0); blr").run("");
    // Mac OS X raises SIGBUS there, and Linux SIGSEGV.
    assert!([128 + 10, 128 + 11].contains(&report.status), "{}", report.text);
}

#[test]
fn what_needs_more_than_libsystem_is_told_so_and_can_still_be_analysed() {
    for (library, need) in [
        ("/System/Library/Frameworks/Cocoa.framework/Versions/A/Cocoa", "the Cocoa framework"),
        ("/System/Library/Frameworks/Carbon.framework/Versions/A/Carbon", "the Carbon framework"),
        ("/usr/lib/libobjc.A.dylib", "Objective-C"),
        ("/usr/lib/libstdc++.6.dylib", "the C++ library"),
    ] {
        let folder = exiting(Arch::Ppc, 0).library(library).in_folder();
        assert_refused(&folder, "run ./program", &[&format!("program needs {need}")]);
        assert_eq!(folder.porbeagle("analyze --function work program").status, 0);
    }
    let chud = "/System/Library/PrivateFrameworks/CHUD.framework/Versions/A/CHUD";
    let provided = exiting(Arch::Ppc64, 7).library(chud).library("/usr/lib/libgcc_s_ppc64.1.dylib");
    assert_eq!(provided.run("").status, 7);
    let unused = "/System/Library/Frameworks/CoreFoundation.framework/Versions/A/CoreFoundation";
    assert_eq!(exiting(Arch::Ppc, 7).library(unused).run("").status, 7);
    let folder = Image::bundle(Arch::Ppc, "export work; blr").in_folder();
    assert_refused(&folder, "run ./program", &["is a Mach-O library or bundle"]);
}

#[test]
fn a_stripped_program_is_split_where_it_calls() {
    let source = "export main; enter; bl hidden; leave; function hidden; nop; nop; li r3,0; blr";
    let report = Image::program(Arch::Ppc, source).with(|it| it.is_stripped = true).run("");
    assert_eq!(report.function("main")["self"]["instructions"], 10);
    // Ten instructions after the page of the header, at 0x1000.
    let hidden = report.functions().iter().find(|it| it["name"].as_str().unwrap().contains("2028"));
    assert_eq!(hidden.expect(&report.text)["self"]["instructions"], 4);
}

#[test]
fn every_truncation_is_an_error() {
    let thin = ARCHES.map(|arch| exiting(arch, 0).bytes());
    let joined = universal(&thin[1..3]);
    for file in thin.iter().chain([&joined]) {
        Program::from_bytes("whole", file.clone()).unwrap();
        for length in 0..file.len() {
            assert!(Program::from_bytes("cut", file[..length].into()).is_err(), "at {length}");
        }
    }
}

#[test]
fn an_empty_slice_beyond_the_end_is_an_error() {
    let mut file = universal(&[exiting(Arch::Ppc, 0).bytes()]);
    // The offset and the size of the first slice.
    file[16..24].copy_from_slice(&[0x7f, 0, 0, 0, 0, 0, 0, 0]);
    let error = Program::from_bytes("program", file).err().unwrap();
    assert_says(&error.to_string(), "a slice lies beyond its end");
}
