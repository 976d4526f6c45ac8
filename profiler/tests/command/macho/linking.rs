//! Dylibs and bundles: where they are found, and how they are bound.

use std::ops::ControlFlow;

use porbeagle_sim::{Arch, Fidelity, Machine, Options, Program};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::writer::{Image, Start, universal};
use super::{ARCHES, assert_refused, calling, returning};
use crate::support::assert_says;

const INSTALLED: &str = "/opt/local/lib/libwork.1.dylib";

fn user(arch: Arch, install_name: &str) -> Image {
    Image::program(arch, &calling(arch, "work")).library(install_name).calls(&["work"])
}

fn library(arch: Arch, status: u8) -> Image {
    Image::dylib(arch, INSTALLED, &returning(arch, "work", status))
}

#[test]
fn each_slice_gets_its_own_of_a_universal_dylib_beside_it() {
    let slices = ARCHES.map(|arch| library(arch, 10 + arch as u8).bytes());
    for arch in ARCHES {
        let folder = user(arch, INSTALLED).in_folder();
        folder.put("libwork.1.dylib", universal(&slices));
        let report = folder.run_program("--mark work");
        assert_eq!(report.status, 10 + arch as i32, "{}", report.text);
        assert_eq!(report.function("work")["image"], "libwork.1.dylib");
        assert_eq!(report.total("marked_instructions"), 2);
    }
}

#[test]
fn a_dylib_is_found_in_each_of_its_places() {
    for (install_name, place, options) in [
        (INSTALLED, "root/opt/local/lib/libwork.1.dylib", "--sysroot root"),
        ("/usr/lib/libstdc++.6.dylib", "root/usr/lib/libstdc++.6.dylib", "--sysroot root"),
        (INSTALLED, "lib/libwork.1.dylib", ""),
        (INSTALLED, "bin/libwork.dylib", ""),
        (INSTALLED, "bin/libwork.1.2.3.dylib", ""),
        ("@executable_path/parts/libwork.dylib", "bin/parts/libwork.dylib", ""),
        ("@loader_path/../parts/libwork.dylib", "parts/libwork.dylib", ""),
        ("/Library/Frameworks/Work.framework/Work", "bin/Work.framework/Work", ""),
    ] {
        let folder = library(Arch::Ppc, 0).in_folder();
        folder.put("bin/user", user(Arch::Ppc, install_name).bytes());
        folder.put(place, library(Arch::Ppc, 9).bytes());
        let outcome = folder.porbeagle(&format!("run -q {options} bin/user"));
        assert_eq!(outcome.status, 9, "{place}: {}", outcome.stderr);
    }
}

#[test]
fn a_dylib_that_is_missing_or_unfit_is_named_with_the_fix() {
    let folder = user(Arch::Ppc, INSTALLED).in_folder();
    assert_refused(&folder, "run ./program", &[INSTALLED, "beside the program", "--sysroot"]);
    let whole = library(Arch::Ppc, 0).bytes();
    for (file, problem) in [
        (library(Arch::I386, 0).bytes(), "has no ppc code"),
        (library(Arch::Ppc, 0).with(|it| it.subtype = Some(100)).bytes(), "use --cpu 970"),
        (whole[..whole.len() - 1].into(), "damaged or incomplete"),
        (library(Arch::Ppc, 0).library("/lib/libdeep.dylib").bytes(), "libdeep.dylib"),
    ] {
        folder.put("libwork.1.dylib", file);
        assert_refused(&folder, "run ./program", &["libwork.1.dylib", problem]);
    }
}

/// `work` adds up what it reaches through a local relocation, an external one and a pointer.
const RELOCATED: &str = "
    export work; load r3,local; lwz r3,0(r3); load r4,table_in_data; lwz r4,0(r4); add r3,r3,r4
    load r4,table_pointer; lwz r4,0(r4); add r3,r3,r4; blr
    .data; local: pointer own; own: .long 100";

#[test]
fn relocations_hold_in_every_layout() {
    let layouts: [fn(&mut Image); 5] = [
        |_| {},
        |it| it.is_flat = true,
        |it| it.is_prebound = true,
        |it| (it.is_prebound, it.is_split) = (true, true),
        |it| it.is_compressed = true,
    ];
    for (arch, (index, layout)) in
        ARCHES[..2].iter().flat_map(|&arch| layouts.iter().enumerate().map(move |it| (arch, it)))
    {
        let folder = user(arch, INSTALLED).with(layout).in_folder();
        let work = Image::dylib(arch, INSTALLED, RELOCATED).library("@loader_path/more/table");
        let work = work.refers_to("table", 4).points_to(&["table"]).with(layout);
        folder.put("libwork.1.dylib", work.bytes());
        let table = Image::dylib(arch, "table", "nop; .data; .globl table; table: .long 3, 20");
        folder.put("more/table", table.with(layout).bytes());
        assert_eq!(folder.run_program("").status, 123, "{arch:?}, layout {index}");
    }
}

#[test]
fn an_x86_64_pointer_is_slid_and_bound_by_either_kind_of_table() {
    let source = "export work; .byte 0xff,0x25; relative next    # jmp *next(%rip)
        function inner; .byte 0xff,0x25; relative last_in_data
        .data; next: pointer inner";
    for is_compressed in [false, true] {
        let arch = Arch::X86_64;
        let program = Image::program(arch, &(calling(arch, "work") + &returning(arch, "last", 5)));
        let folder = program.library(INSTALLED).calls(&["work"]).in_folder();
        let work = Image::dylib(arch, INSTALLED, source).library("/last").refers_to("last", 0);
        folder.put("libwork.1.dylib", work.with(|it| it.is_compressed = is_compressed).bytes());
        folder.put("last", Image::dylib(arch, "/last", &returning(arch, "last", 6)).bytes());
        assert_eq!(folder.run_program("").status, 6);
    }
}

#[test]
fn the_namespace_and_weakness_decide_between_two_definitions() {
    let dylib = |name, status| Image::dylib(Arch::Ppc, name, &returning(Arch::Ppc, "work", status));
    let jump = "export main; load r12,work_pointer; mtctr r12; bctr\n";
    let of_two = |source: &str| Image::program(Arch::Ppc, source).library("/a").library("/b");
    let with_own = of_two(&(jump.to_owned() + &returning(Arch::Ppc, "work", 3)));
    let weak = |it: &mut Image| it.weak = &["work"];
    for (program, first, expected) in [
        (of_two(jump), dylib("/a", 1), 2),
        (of_two(jump).with(|it| it.is_flat = true), dylib("/a", 1), 1),
        (with_own.clone(), dylib("/a", 1), 3),
        (with_own.clone().with(weak), dylib("/a", 1), 1),
        (with_own.with(weak), dylib("/a", 1).with(weak), 2),
    ] {
        let folder = program.points_to(&["work"]).in_folder();
        folder.put("a", first.bytes());
        folder.put("b", dylib("/b", 2).bytes());
        assert_eq!(folder.run_program("").status, expected);
    }
}

#[test]
fn a_weak_import_may_be_missing_and_any_other_fails_only_when_called() {
    let source = "export main; cmpwi r3,1; bne no_such_call
        load r3,no_such_thing_pointer; load r4,extra_pointer; or r3,r3,r4; cntlzw r3,r3; blr";
    let program = Image::program(Arch::Ppc, source).calls(&["no_such_call"]);
    let program = program.weakly_points_to(&["no_such_thing"]).weak_library("/absent.dylib");
    let folder = program.weakly_points_to(&["extra"]).in_folder();
    assert_eq!(folder.run_program("").status, 32);
    assert_refused(&folder, "run ./program argument", &["no_such_call"]);
}

/// Prints `word` at the start, and `not` and that at the end.
fn announcing(word: &str) -> String {
    format!(
        "function first; address r3,text+4; b puts; function last; address r3,text; b puts
         initialiser first; terminator last; .data; text: .asciz \"not {word}\"; .text\n"
    )
}

#[test]
fn a_library_is_initialised_before_its_users_and_ended_after_them() {
    for start in [Start::Tiger, Start::Leopard] {
        let source = announcing("program") + &returning(Arch::Ppc, "main", 0);
        let program = Image::program(Arch::Ppc, &source).starting(start).calls(&["puts"]);
        let folder = program.library("/base").library("/upper").in_folder();
        let dylib =
            |name: &str| Image::dylib(Arch::Ppc, name, &announcing(&name[1..])).calls(&["puts"]);
        folder.put("base", dylib("/base").bytes());
        folder.put("upper", dylib("/upper").library("/base").bytes());
        let output = String::from_utf8(folder.run_program("").stdout).unwrap();
        assert_eq!(output, "base\nupper\nprogram\nnot program\nnot upper\nnot base\n", "{start:?}");
    }
}

#[test]
fn a_call_through_a_pointer_reaches_a_bundle_with_its_name_and_line() {
    let source = r#"export main; enter
        address r3,path; li r4,2; bl dlopen; mr r31,r3
        address r3,path; li r4,2; bl dlopen; subf. r3,r3,r31; bne 1f
        mr r3,r31; address r4,name; bl dlsym; call_through r3
     1: leave
        export host; li r3,77; blr
        .rodata; path: .asciz "./plug.bundle"; name: .asciz "plugged""#;
    for arch in [Arch::Ppc, Arch::Ppc64] {
        let folder = Image::program(arch, source).calls(&["dlopen", "dlsym"]).in_folder();
        let bundle = Image::bundle(arch, &(announcing("plug") + "export plugged; b host"));
        let bundle = bundle.calls(&["puts", "host"]).with(|it| it.is_flat = true);
        folder.put("plug.bundle", bundle.lines(super::writer::Lines::Stabs, &["plugged"]).bytes());
        let report = folder.run_program("");
        assert_eq!(report.status, 77, "{}", report.text);
        assert_says(&String::from_utf8_lossy(&report.stdout), "plug not plug");
        let plugged = report.function("plugged");
        assert_eq!((&plugged["image"], &plugged["line"]), (&"plug.bundle".into(), &3.into()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(12)
    })]

    /// The headers are at the start of a file, and the tables at its end.
    #[test]
    fn damage_to_a_program_or_its_dylib_causes_no_panic(
        arch in prop::sample::select(&ARCHES[..]),
        is_compressed: bool,
        changes in prop::collection::vec((0..2usize, -200..900isize, any::<u8>()), 24),
    ) {
        let work = library(arch, 0).refers_to("errno", 0).with(|it| it.is_compressed = is_compressed);
        let whole = [user(arch, INSTALLED).bytes(), work.bytes()];
        let folder = work.in_folder();
        let mut options = Options::default();
        (options.fidelity, options.max_instructions) = (Fidelity::Count, Some(0));
        for (which, place, byte) in changes {
            let mut files = whole.clone();
            files[which][place.rem_euclid(whole[which].len() as isize) as usize] = byte;
            ["program", "libwork.1.dylib"].into_iter().zip(files).for_each(|(name, it)| folder.put(name, it));
            let Ok(program) = Program::open(&folder.path("program")) else { continue };
            let machine = Machine::built_in(program.default_machine()).unwrap();
            if let Err(error) = porbeagle_sim::run(&program, &machine, &options, |_| ControlFlow::Break(())) {
                prop_assert!(error.to_string().starts_with("program "), "{error}");
            }
        }
    }
}
