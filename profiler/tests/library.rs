//! The library, as another program uses it.

use std::sync::Arc;

use porbeagle::{Event, Export, Fidelity, Machine, Options, Profile, Program, Scope};

/// `work` runs 2 + `repeats` + 1 instructions, and `_start` 4.
fn profile(repeats: u32, fidelity: Fidelity) -> Profile {
    let source = format!(
        "_start: bl work; li r3,9; li r0,1; sc\nwork: li r0,{repeats}; mtctr r0; 1: bdnz 1b; blr"
    );
    let program = Program::from_bytes("work.s", source.into()).unwrap();
    let mut options = Options::default();
    options.fidelity = fidelity;
    Profile::run(&program, &Machine::built_in("g4").unwrap(), &options).unwrap()
}

#[test]
fn a_run_is_viewed_exported_and_annotated() {
    let profile = profile(10, Fidelity::Count);
    let totals =
        [Event::Instructions, Event::Cycles].map(|event| profile.total(event, Scope::Whole));
    assert_eq!((totals, profile.exit_status()), ([Some(17), None], 9));
    let mut options = profile.view_options();
    let work = &profile.view(&options).unwrap()[0];
    assert_eq!((work.name.as_deref(), work.own, work.calls), (Some("work"), 13, Some(1)));
    assert!(profile.export(&options, Export::Folded).unwrap().contains("_start;work 13\n"));
    assert!(profile.annotate("work").unwrap().contains("bdnz"));
    options.selection.focus.push("wrok".into());
    assert!(profile.view(&options).unwrap_err().to_string().contains("nearest: work"));
}

#[test]
fn a_mean_is_saved_with_its_sums() {
    let (run, folder) = (profile(10, Fidelity::Cycle), tempfile::tempdir().unwrap());
    let path = folder.path().join("mean");
    run.merge(&run).unwrap().mean().save(&path).unwrap();
    let mean = Profile::open(&path).unwrap();
    let instructions = |profile: &Profile| profile.total(Event::Instructions, Scope::Whole);
    assert_eq!([&mean, &mean.merge(&run).unwrap()].map(instructions), [Some(17), Some(51)]);
}

#[test]
fn a_gate_finds_a_regression_or_is_refused() {
    let (old, new) = (profile(10, Fidelity::Cycle), profile(12, Fidelity::Cycle));
    assert_eq!(
        old.diff(&new, &["instructions=2", "work:instructions=1"]).unwrap().regressions().len(),
        1
    );
    assert!(old.diff(&profile(10, Fidelity::Count), &["instructions=0"]).is_err());
}

#[test]
fn a_function_is_marked_by_name_and_output_is_captured() {
    let source = r#"_start: bl greet; li r3,0; li r0,1; sc
        greet: li r3,1; lis r4,text@h; ori r4,r4,text@l; li r5,2; li r0,4; sc; blr
        .data; text: .ascii "hi""#;
    let program = Program::from_bytes("greet.s", source.into()).unwrap();
    let (mut options, output) = (Options::default(), Arc::default());
    (options.output, options.mark) = (Some(Arc::clone(&output)), vec!["greet".into()]);
    let profile = Profile::run(&program, &program.default_machine(), &options).unwrap();
    assert_eq!(profile.total(Event::Instructions, Scope::Marked), Some(7));
    assert_eq!(*output.lock().unwrap(), b"hi");
    options.mark = vec!["gret".into()];
    let refusal = Profile::run(&program, &program.default_machine(), &options).err().unwrap();
    assert!(refusal.to_string().contains("nearest: greet"), "{refusal}");
}

#[test]
fn a_sum_of_more_runs_than_a_file_can_hold_is_refused() {
    let program = Program::from_bytes("nop.s", "nop".into()).unwrap();
    let mut sum = Profile::run(&program, &program.default_machine(), &Options::default()).unwrap();
    for _ in 0..31 {
        sum = sum.merge(&sum).unwrap();
    }
    assert_eq!(sum.total(Event::Instructions, Scope::Whole), Some(1 << 31));
    assert!(sum.merge(&sum).err().unwrap().to_string().contains("too large to add"));
}
