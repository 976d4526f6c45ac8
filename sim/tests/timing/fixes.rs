//! Each change that an experiment can make, against a guest that really has it.

use porbeagle_sim::{Change, Event, Experiment, Fidelity, Fix, Lines, Machine, Recording};

use crate::harness::*;
use crate::x86::{i386, length};

/// Runs `source`, and then again with `change` on the instructions of its lines that end in `#!`.
fn experiment(machine: &Machine, change: Change, source: &str) -> [Recording; 2] {
    let mut options = options(Fidelity::Cycle);
    options.keep_readings = true;
    let (program, plain) = run_with(machine, &options, source);
    let Lines::Assembly(lines) = program.lines() else { panic!("it is assembly") };
    let text = Vec::from_iter(source.lines());
    let chosen = lines.iter().filter(|(_, line)| text[*line as usize - 1].ends_with("#!"));
    let fix = Fix::at(change, chosen.map(|(address, _)| *address));
    options.experiment = Some(Experiment { fix, readings: plain.readings.clone().unwrap() });
    let (_, fixed) = run_with(machine, &options, source);
    let path = |it: &Recording| (it.ending.clone(), it.totals[Event::Instructions]);
    assert_eq!(path(&fixed), path(&plain));
    [plain, fixed]
}

/// 4,000 iterations from a 32-byte boundary, with r4 at 4 MiB of untouched memory.
fn looping(body: &str) -> String {
    format!(
        ".lcomm data,0x400000,128; lis r4,data@ha; addi r4,r4,data@l; li r0,4000; mtctr r0; li r9,512
         .p2align 5
         {body}
         "
    )
}

/// The change gains within a tenth of what rewriting `slow` as `fast` does.
#[track_caller]
fn assert_gains(machine: &Machine, change: Change, slow: &str, fast: &str) {
    let cycles = |recording: Recording| recording.totals[Event::Cycles] as f64;
    let [plain, fixed] = experiment(machine, change, &looping(slow)).map(cycles);
    let (name, twin) = (machine.name(), cycles(run(machine, Fidelity::Cycle, &looping(fast))));
    let (predicted, real) = (plain - fixed, plain - twin);
    assert!(
        real > plain / 20.0,
        "{name} {change:?}: the twin takes {twin} cycles, and the guest {plain}"
    );
    assert!(
        (predicted / real - 1.0).abs() < 0.1,
        "{name} {change:?}: {predicted} predicted, {real} real"
    );
}

#[test]
fn a_loop_is_aligned() {
    let body = "1: addi r5,r5,1; addi r6,r6,1; addi r7,r7,1; bdnz 1b #!";
    assert_gains(&g4(), Change::AlignLoop, &format!("nop; nop; nop; nop; nop; nop\n{body}"), body);
}

#[test]
fn a_load_is_freed_from_its_store() {
    let body = |offset| {
        format!("1: stw r5,0(r4)\n lwz r6,{offset}(r4) #!\n addi r5,r5,1; add r7,r7,r6; bdnz 1b")
    };
    for machine in [g4(), g5()] {
        assert_gains(&machine, Change::Forward, &body(0), &body(8));
    }
}

#[test]
fn a_line_is_claimed_before_it_is_written() {
    for (machine, dcbz, line) in [(g4(), "dcbz", 32), (g5(), "dcbzl", 128)] {
        // Stores elsewhere keep these from merging into a whole line by themselves.
        let stores = String::from_iter(
            (0..line).step_by(4).map(|it| format!("stw r5,{it}(r4) #!\n stw r5,-8(r1)\n")),
        );
        let body = |first: &str| format!("1: {first}\n{stores} addi r4,r4,{line}; bdnz 1b");
        assert_gains(&machine, Change::Overwrite, &body(""), &body(&format!("{dcbz} 0,r4")));
    }
}

#[test]
fn a_line_is_prefetched() {
    let body =
        |first| format!("1: {first}\n lwz r5,0(r4) #!\n add r4,r4,r5; addi r4,r4,256; bdnz 1b");
    assert_gains(&g4(), Change::Prefetch(512), &body(""), &body("dcbt r9,r4"));
}

#[test]
fn misses_vanish() {
    let body = |step| format!("1: lwz r5,0(r4) #!\n add r4,r4,r5; addi r4,r4,{step}; bdnz 1b");
    for machine in [g4(), g5()] {
        assert_gains(&machine, Change::Hit, &body(1024), &body(0));
        let [plain, fixed] = experiment(&machine, Change::Translate, &looping(&body(1024)));
        assert_eq!(plain.totals[Event::TlbMisses] - fixed.totals[Event::TlbMisses], 1000);
    }
}

#[test]
fn an_access_is_aligned_and_those_that_were_not_are_counted() {
    let body = |offset| format!("1: lwz r5,{offset}(r4) #!\n add r4,r4,r5; bdnz 1b");
    for machine in [g4(), g5()] {
        assert_gains(&machine, Change::AlignData, &body(62), &body(60));
        let [plain, fixed] = experiment(&machine, Change::AlignData, &looping(&body(62)));
        assert_eq!((plain.misaligned[0].1, fixed.misaligned.len()), (4000, 0));
    }
}

#[test]
fn an_instruction_is_removed() {
    let body = |slow| format!("1: {slow} #!\n addi r6,r6,1; bdnz 1b");
    for machine in [g4(), g5()] {
        assert_gains(&machine, Change::Remove, &body("divw r5,r4,r9"), &body("nop"));
    }
}

#[test]
fn a_branch_is_foreseen() {
    let random = "1: mullw r9,r9,r9; addi r9,r9,12345; rotlwi r9,r9,13; andi. r0,r9,1\n beq 2f #!\n nop; 2: bdnz 1b";
    for machine in [g4(), g5()] {
        let [plain, fixed] = experiment(&machine, Change::Predict, &looping(random));
        assert!(
            plain.totals[Event::BranchMispredicts] > 1000
                && fixed.totals[Event::BranchMispredicts] < 5
        );
    }
}

#[test]
fn a_guest_that_watches_the_clock_takes_the_same_path() {
    // It divides until some time has passed, by the time base and then by `gettimeofday`.
    let by_time_base =
        "mftb r7; 1: nop\n divw r5,r4,r9 #!\n mftb r6; sub r6,r6,r7; cmpwi r6,200; blt 1b";
    let by_call = "1: nop\n divw r5,r4,r9 #!\n li r0,78; addi r3,r1,-16; li r4,0; sc; lwz r6,-12(r1); cmpwi r6,50; blt 1b";
    for source in [by_time_base, by_call] {
        let [plain, fixed] = experiment(&g4(), Change::Remove, &looping(source));
        assert!(
            plain.totals[Event::Instructions] > 500
                && fixed.totals[Event::Cycles] < plain.totals[Event::Cycles]
        );
    }
}

#[test]
fn a_core_2_takes_the_same_changes() {
    let random = "69db6d4ec641 81c339300000 f7c300000100";
    // Each has the code before the instruction that is changed, that instruction, and its fixed twin.
    for (change, before, slow, fast) in [
        (Change::Forward, "8806 03f0", "8b06", "8b4610"),
        (Change::AlignData, "", "8b44063e", "8b44063c"),
        (Change::Remove, "31d2 83c8ff", "f7f3", "6690"),
        (Change::Hit, "81c600100000 01c6", "8b06", "8b0424 31c0"),
        (Change::Predict, random, "7401 90", "7001 90"),
    ] {
        let (guest, mut options) = (i386(), options(Fidelity::Cycle));
        let [plain, twin] = [slow, fast].map(|code| guest.run(&format!("{before} {code}"), 2000));
        let top = plain.loops.iter().max_by_key(|it| it.repeats).unwrap().start;
        let fix = Fix::at(change, [top + length(before) as u64]);
        options.experiment = Some(Experiment { fix, readings: Default::default() });
        let fixed = run_program(
            &guest.machine,
            &options,
            &guest.program(&format!("{before} {slow}"), 2000),
            slow,
        );
        let [plain, twin, fixed] = [plain, twin, fixed].map(|it| it.totals[Event::Cycles] as f64);
        assert!(
            ((plain - fixed) / (plain - twin) - 1.0).abs() < 0.1,
            "{change:?}: {plain} {twin} {fixed}"
        );
    }
}
