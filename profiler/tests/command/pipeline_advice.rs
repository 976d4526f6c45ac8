//! Each rule about the pipeline has a guest that triggers it, and a twin that does not and is faster.

use crate::support::{Guest, Report, assert_says, number};

/// A loop of 2,000 iterations, with r4 and r5 pointing at zeroed arrays that are in the caches.
pub fn looping(setup: &str, body: &str) -> Guest {
    Guest::new(&format!(
        "set r4,a; set r5,b; stwu r1,-64(r1); li r6,7; li r7,0; lfd f1,-16(r4)
         times 128; 0: stw r7,0(r4); addi r4,r4,32; bdnz 0b; set r4,a
         bl work; exit
         function work; mflr r29; {setup}; times 2000; b 1f; .p2align 5
         1: {body}; bdnz 1b; mtlr r29; blr
         function leaf; addi r3,r3,1; blr
         function caller; mflr r0; stw r0,4(r1); bl leaf; lwz r0,4(r1); mtlr r0; blr
         function sqrt; frsqrte f0,f1; .rept 40; fmul f0,f0,f1; .endr; blr
         function plain; mr r31,r1; stw r3,8(r31); lwz r9,8(r31); addi r9,r9,1; stw r9,8(r31)
         lwz r3,8(r31); blr
         .data; .p2align 7; .space 112; .double 1.5; .space 8; a: .space 2048; b: .space 2048"
    ))
}

struct Twins {
    rule: &'static str,
    cpus: &'static [&'static str],
    setup: &'static str,
    slow: &'static str,
    fixed: &'static str,
    says: &'static str,
}

const fn twins(
    rule: &'static str,
    cpus: &'static [&'static str],
    [setup, slow, fixed]: [&'static str; 3],
    says: &'static str,
) -> Twins {
    Twins { rule, cpus, setup, slow, fixed, says }
}

const G4: &[&str] = &["g4"];
const G5: &[&str] = &["g5"];
const BOTH: &[&str] = &["g4", "g5"];

#[rustfmt::skip]
const POWERPC: &[Twins] = &[
    twins("load-hit-store", BOTH, ["", "stw r3,8(r1); lwz r3,8(r1); addi r3,r3,1", "addi r3,r3,1"],
        "`lwz r3,8(r1)` loads what `stw r3,8(r1)` has just stored"),
    twins("load-hit-store", BOTH, ["", "stb r3,1(r4); lwz r3,0(r4)", "rlwimi r3,r3,16,8,15"],
        "cannot be forwarded"),
    twins("conversion", BOTH, ["", "fctiwz f0,f1; stfd f0,8(r1); lwz r3,12(r1)", "addi r3,r3,1"],
        "from a float to an integer register"),
    twins("conversion", BOTH,
        ["", "stw r3,12(r1); lfd f0,8(r1); fsub f0,f0,f1; addi r3,r3,1", "fadd f0,f0,f1"],
        "from an integer to a float register"),
    twins("divide", BOTH, ["", "divwu r3,r4,r6", "mulhwu r3,r4,r6"], "in fixed point"),
    twins("divide", BOTH, ["", "fdiv f0,f1,f1", "fmul f0,f1,f1"], "-freciprocal-math"),
    twins("divide", G5, ["", "fsqrt f0,f1", "frsqrte f0,f1"], "Newton-Raphson"),
    twins("emulated", G4, ["", "fsqrt f0,f1", "frsqrte f0,f1"], "`fsqrt f0,f1` traps"),
    twins("library-math", G5, ["", "bl sqrt", "fsqrt f0,f1"], "for each of 2,000 calls"),
    twins("serializing", BOTH, ["", "stw r3,0(r4); sync", "stw r3,0(r4)"], "a batch of work"),
    twins("serializing", BOTH, ["", "mffs f0; fadd f3,f1,f1", "fadd f3,f1,f1"], "sticky flags"),
    twins("serializing", G4, ["", "srawi r3,r4,2; addze r3,r3", "srwi r3,r4,2"], "Avoid the carry"),
    twins("microcoded", G5, ["", "lwzux r3,r4,r7", "lwzx r3,r4,r7; add r4,r4,r7"], "without update"),
    twins("cracked", G5,
        ["", ".rept 12; lha r8,0(r4); nop; .endr", ".rept 12; lhz r8,0(r4); nop; .endr"],
        "Its loop has 11 others like it"),
    twins("dependency-chain", BOTH,
        ["", "fadd f3,f3,f1; fadd f3,f3,f1", "fadd f3,f1,f1; fadd f4,f1,f1"], "independent sums"),
    twins("dependency-chain", BOTH,
        ["stw r4,0(r4)", "lwz r4,0(r4); lwz r4,0(r4)", "lwz r8,0(r4); lwz r9,0(r4)"], "several lists"),
    twins("result-latency", G4,
        ["", "lwz r8,0(r4); lwzx r9,r8,r5; lwzx r10,r9,r5; add r3,r10,r6",
             "add r3,r10,r6; lwzx r10,r9,r5; lwzx r9,r8,r5; lwz r8,0(r4)"],
        "which takes 3 cycles"),
    twins("mispredict", BOTH,
        ["set r8,1664525; li r3,1",
         "mullw r3,r3,r8; addi r3,r3,1; cmpwi r3,0; bge 2f; addi r9,r9,1; 2:",
         "mullw r3,r3,r8; addi r3,r3,1; srwi r10,r3,31; add r9,r9,r10"],
        "times in 2,000"),
    twins("denormal", G4, ["stw r6,4(r4); lfd f2,0(r4)", "fadd f0,f2,f2", "fadd f0,f1,f1"],
        "met denormal numbers"),
    twins("denormal", BOTH,
        ["vspltisw v0,0; mtvscr v0; vspltisw v1,1", "vaddfp v2,v1,v1", "vaddfp v2,v0,v0"], "NJ bit"),
    twins("unoptimized", BOTH, ["", "bl plain", "bl leaf"], "Build with `-O2`"),
    twins("call-overhead", G4, ["", "bl caller", "bl leaf"], "in each of 2,000 calls"),
    twins("pic", BOTH, ["", "bcl 20,31,2f; 2: mflr r8; lwz r3,0(r8)", "lwz r3,0(r4)"], "-fno-pie"),
    twins("mixed-precision", BOTH, ["", "fmul f3,f3,f1; frsp f3,f3", "fmuls f3,f3,f1"], "`0.5f`"),
    twins("invariant-load", G4,
        ["lwz r9,0(r4)", "lwz r8,0(r4); add r3,r8,r6; stw r3,0(r5)", "add r3,r9,r6; stw r3,0(r5)"],
        "`lwz r8,0(r4)` loads from the same address"),
    twins("vectorize", BOTH,
        ["", "lbzu r8,1(r4); xor r8,r8,r6; stbu r8,1(r5)",
         "times 125; 2: lvx v0,r4,r7; vxor v0,v0,v1; stvx v0,r5,r7; addi r7,r7,16; bdnz 2b; times 1"],
        "16 elements at once"),
    twins("short-loop", BOTH,
        ["", "addi r3,r3,1",
         "times 200; 2: .rept 2; addi r8,r8,1; addi r9,r9,1; addi r10,r10,1; addi r11,r11,1; addi r3,r3,1; .endr; bdnz 2b; times 1"],
        "Unroll it"),
];

fn check(case: &str, rule: &str, says: &str, slow: &Report, fixed: &Report, time: &str) {
    assert_eq!((slow.status, fixed.status), (0, 0), "{case}: {}", slow.text);
    assert_eq!(slow.advisories(rule).len(), 1, "{case}: {}", slow.text);
    assert_says(slow.advisory(rule)["message"].as_str().unwrap(), says);
    assert!(fixed.advisories(rule).is_empty(), "{case}: {}", fixed.text);
    assert!(fixed.total(time) < slow.total(time), "{case}: {}{}", slow.text, fixed.text);

    // No stall is claimed twice, so the stakes fit in the run.
    let all = slow.json["advisories"].as_array().unwrap().iter();
    let stakes =
        all.filter(|it| it["rule"] != "marked-cycles").filter_map(|it| it["cycles"].as_u64());
    assert!(stakes.sum::<u64>() <= slow.total(time), "{case}: {}", slow.text);
}

#[test]
fn each_powerpc_stall_is_found_and_its_remedy_is_faster() {
    for case in POWERPC {
        for cpu in case.cpus {
            let run = |body| looping(case.setup, body).run(&format!("--cpu {cpu}"));
            let name = format!("{} on the {cpu}", case.slow);
            check(&name, case.rule, case.says, &run(case.slow), &run(case.fixed), "cycles");
        }
    }
}

pub fn with_x86_stalls() -> Guest {
    let folder = Guest::new("");
    let guest = include_bytes!("../../../testdata/stalls-i386.elf");
    std::fs::write(folder.path("stalls"), guest).unwrap();
    folder
}

#[test]
fn each_core_2_stall_is_found_and_its_remedy_is_faster() {
    let folder = with_x86_stalls();
    let run = |function: &str| {
        let words = format!("run --json out.json --mode marked --mark {function} stalls");
        folder.report(folder.command(&words))
    };
    for (function, rule, says) in [
        ("forwarding", "load-hit-store", "cannot be forwarded"),
        ("partial_register", "partial-register", "of which `mov (%esi),%al` wrote only a part"),
        ("partial_flags", "partial-flags", "reads flags after `inc %ecx`"),
        ("length_prefix", "length-prefix", "Its loop has 6 others like it"),
        ("divide", "divide", "`div %ecx` takes"),
        ("serializing", "serializing", "a batch of work"),
        ("microcoded", "microcoded", "`dec` and `jnz`"),
        ("conversion", "conversion", "`fisttp`"),
        ("dependency_chain", "dependency-chain", "That chain takes 10 cycles"),
        ("denormal", "denormal", "FTZ and DAZ"),
    ] {
        let (slow, fixed) = (run(function), run(&format!("{function}_fixed")));
        check(function, rule, says, &slow, &fixed, "marked_cycles");
    }
}

#[test]
fn a_chain_is_no_fault_once_the_units_are_as_busy() {
    // A 970's two units have a latency of 6, so it takes 12 sums to fill them.
    for (sums, is_limit) in [(10, true), (12, false)] {
        let body = Vec::from_iter((1..=sums).map(|it| format!("fmadd f{it},f0,f13,f{it}")));
        let guest = looping("", &body.join(";"));
        assert_eq!(!guest.run("--cpu g5").advisories("dependency-chain").is_empty(), is_limit);
        guest.put("sums.s", format!("1: {}; bdnz 1b", body.join(";")).into());
        let verdict =
            String::from_utf8(guest.porbeagle("pipeline --cpu g5 sums.s").stdout).unwrap();
        let verdict = Vec::from_iter(verdict.split_whitespace()).join(" ");
        assert_eq!(verdict.contains("gain nothing, since FPU"), !is_limit, "{verdict}");
    }
}

#[test]
fn the_cycles_at_stake_are_the_measured_stall() {
    let report = looping("", "stw r3,8(r1); lwz r3,8(r1); addi r3,r3,1").run("--cpu g5");
    assert_eq!(
        report.advisory("load-hit-store")["cycles"],
        report.json["causes"]["load_hit_store"]
    );
}

#[test]
fn a_stall_of_under_a_hundredth_of_the_run_is_passed_over() {
    let divides = "times 100; 0: divw r3,r4,r4; bdnz 0b";
    for (other_work, advisories) in [(1000, 1), (200_000, 0)] {
        let source = format!("li r4,1; {divides}; times {other_work}; 1: bdnz 1b; exit");
        assert_eq!(Guest::new(&source).run("").advisories("divide").len(), advisories);
    }
}

#[test]
fn one_rule_gives_two_advisories_and_names_its_other_places() {
    let loops =
        [400, 300, 200, 100].map(|count| format!("times {count}; 0: divw r3,r4,r4; bdnz 0b\n"));
    let report = Guest::new(&format!("li r4,1; {}exit", loops.concat())).run("");
    let [first, second] = report.advisories("divide")[..] else { panic!("{}", report.text) };
    assert_eq!([first, second].map(|it| number(&it["line"])), [2, 3]);
    assert_says(
        second["message"].as_str().unwrap(),
        "in _start (guest.s:4) and _start (guest.s:5).",
    );
}

#[test]
fn a_run_without_cycles_gets_no_pipeline_advice() {
    assert!(looping("", "divw r3,r4,r6").run("--fidelity cache").advisories("divide").is_empty());
}
