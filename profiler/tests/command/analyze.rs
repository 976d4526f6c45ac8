//! `porbeagle analyze`.

use crate::pipeline_advice::{looping, with_x86_stalls};
use crate::support::{Guest, Report, assert_says};

fn analyze(folder: &Guest, words: &str) -> Report {
    let mut report = folder.report(folder.command(&format!("analyze --json out.json {words}")));
    report.text = String::from_utf8(report.stdout.clone()).unwrap();
    report
}

fn rules(report: &Report) -> Vec<&str> {
    let all = report.json["advisories"].as_array().unwrap().iter();
    all.map(|it| it["rule"].as_str().unwrap()).filter(|&rule| rule != "no-symbols").collect()
}

#[test]
fn what_the_code_alone_shows_depends_on_the_processor() {
    for (body, on_g4, on_g5) in [
        ("addi r3,r3,1", "", ""),
        ("divw r3,r4,r6", "divide", "divide"),
        ("fsqrt f0,f1", "emulated", "divide"),
        ("sync", "serializing", "serializing"),
        ("lwzux r3,r4,r7", "", "microcoded"),
        ("lha r8,0(r4); lha r9,2(r4)", "", "cracked"),
        ("stw r3,8(r1); lwz r3,8(r1)", "load-hit-store", "load-hit-store"),
        ("stw r3,8(r1); lwz r3,12(r1)", "", ""),
        ("fctiwz f0,f1; stfd f0,8(r1); lwz r3,12(r1)", "conversion", "conversion"),
        ("dst r4,r6,0", "", "serializing-dst"),
        ("dcba 0,r4", "", "emulated-dcba"),
        ("dcbz 0,r4", "", "short-dcbz"),
        ("dcbzl 0,r4", "", ""),
        (".rept 7; nop; .endr; 2: addi r3,r3,1; bdnz 2b", "loop-alignment", "loop-alignment"),
    ] {
        let guest = looping("", body);
        for (cpu, wanted) in [("g4", on_g4), ("g5 --set cpu.dcbz_bytes=32", on_g5)] {
            let report = analyze(&guest, &format!("--cpu {cpu} --function work guest.s"));
            assert_eq!(rules(&report).join(" "), wanted, "{body} on the {cpu}: {}", report.text);
        }
    }
}

#[test]
fn the_core_2_stalls_are_found_and_not_in_their_twins() {
    let folder = with_x86_stalls();
    for (function, rule) in [
        ("forwarding", "load-hit-store"),
        ("partial_register", "partial-register"),
        ("length_prefix", "length-prefix"),
        ("divide", "divide"),
        ("serializing", "serializing"),
        ("microcoded", "microcoded"),
        ("conversion", "conversion"),
    ] {
        let [slow, fixed] =
            ["", "_fixed"].map(|it| analyze(&folder, &format!("--function {function}{it} stalls")));
        assert!(rules(&slow).contains(&rule), "{}", slow.text);
        assert!(!rules(&fixed).contains(&rule), "{}", fixed.text);
    }
}

#[test]
fn an_advisory_has_the_fields_and_remedy_of_a_run_but_no_cycles() {
    let guest = looping("", "divw r3,r4,r6");
    let (unrun, run) = (analyze(&guest, "guest.s"), guest.run(""));
    let [before, after] = [&unrun, &run].map(|it| it.advisory("divide").as_object().unwrap());
    assert!(before.keys().eq(after.keys()));
    for key in ["function", "address", "file", "line", "remedy"] {
        assert_eq!(before[key], after[key]);
    }
    assert!(before["cycles"].is_null());
    assert_eq!(unrun.advisory("unoptimized")["function"], "plain");
}

#[test]
fn the_c_library_is_left_out_unless_it_is_asked_for() {
    let divides = "0: divw r3,r4,r4; bdnz 0b; blr";
    let guest = Guest::new(&format!(
        "exit; function mine; {divides}; function __libc_start_main; blr; function qsort; {divides}"
    ));
    for (option, functions) in
        [("", &["mine"][..]), ("--all", &["mine", "qsort"]), ("--function qsort", &["qsort"])]
    {
        let report = analyze(&guest, &format!("{option} guest.s"));
        assert_eq!(
            Vec::from_iter(report.advisories("divide").iter().map(|it| it["function"].clone())),
            functions
        );
    }
}

#[test]
fn a_wrong_function_or_processor_is_refused() {
    let folder = with_x86_stalls();
    for (words, says) in [
        ("--function divde stalls", "nearest: divide"),
        ("--cpu g5 stalls", "use --cpu core2"),
        ("--json stalls stalls", "would overwrite"),
    ] {
        let refused = folder.porbeagle(&format!("analyze {words}"));
        assert_eq!(refused.status, 2);
        assert_says(&refused.stderr, says);
    }
}
