//! Runs a guest where it can do no harm, and makes reports of it.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use porbeagle::{Arch, Event, Export, Fidelity, Group, Profile, Scope, Shape};
use porbeagle_sim::{Counts, InstructionSet, Machine, Options, Program, Recording, Streams};

use super::Random;
use crate::support::Guest;

pub static MACHINES: LazyLock<Vec<Machine>> = LazyLock::new(|| {
    Machine::built_in_names().map(|names| Machine::built_in(names[0]).unwrap()).collect()
});

/// Any of the built-in machines that run such code.
pub fn machine_for(random: &mut Random, arch: Arch) -> &'static Machine {
    let suits = |machine: &&Machine| match arch {
        Arch::Ppc => machine.instruction_set() == InstructionSet::PowerPc,
        Arch::Ppc64 => machine.name() == "970",
        _ => machine.instruction_set() == InstructionSet::X86,
    };
    random.pick(&Vec::from_iter(MACHINES.iter().filter(suits)))
}

/// Any fidelity and any extra recording. The guest has a new sandbox in `folder`, and its output is
/// captured.
pub fn confined(random: &mut Random, folder: &Guest, instructions: u64) -> Options {
    let mut options = Options::default();
    std::fs::create_dir_all(folder.path("sandbox")).unwrap();
    options.sandbox = Some(folder.path("sandbox"));
    options.streams = Streams::Capture(Default::default());
    options.max_instructions = Some(instructions);
    options.fidelity =
        random.pick(&[Fidelity::Count, Fidelity::Cache, Fidelity::Cycle, Fidelity::Cycle]);
    options.study_caches = random.one_in(6);
    options.trace_heap = random.one_in(6);
    options.trace = random.one_in(4).then(Default::default);
    options.timeline_bursts = random.one_in(4);
    options
}

/// Gives `None` for a guest that cannot start.
pub fn record(program: &Program, machine: &Machine, options: &Options) -> Option<Recording> {
    let recording =
        porbeagle_sim::run(program, machine, options, |_| ControlFlow::Continue(())).ok()?;
    let mut by_path = Counts::default();
    for (event, count) in recording.paths.iter().flat_map(|path| path.counts).flatten() {
        by_path[event] += count;
    }
    assert_eq!(by_path, recording.totals, "the call paths do not add up");
    Some(recording)
}

/// Has the command profile `file`, a program or a script in `folder`, and reports on what it saves.
pub fn profile(random: &mut Random, folder: &Guest, cpu: &str, file: &str) -> Option<()> {
    let verb = match file.ends_with(".toml") {
        true => "replay",
        false => "run --sandbox . --sysroot .",
    };
    let extra = random.word(
        "--fidelity=count --fidelity=cache --mode=time --mode=l2-miss --mode=system-trace \
         --mode=malloc --mode=bandwidth --what-if --html=page",
    );
    command(folder, &format!("{verb} --cpu {cpu} --max-instructions 5000 {extra} -o saved {file}"));
    let saved = folder.path("saved");
    let profile = saved.exists().then(|| Profile::open(saved).unwrap())?;
    if random.one_in(3) {
        report(random, &profile);
    }
    Some(())
}

/// Makes every kind of report, and some of the views. A view may be refused.
pub fn report(random: &mut Random, profile: &Profile) {
    assert!(!profile.text().contains('\u{1b}'));
    serde_json::from_str::<serde::de::IgnoredAny>(&profile.json()).unwrap();
    profile.html();
    let mut options = profile.view_options();
    let functions = profile.view(&options).unwrap_or_default();
    let names = Vec::from_iter(functions.into_iter().filter_map(|row| row.name));
    for name in names.iter().take(3) {
        _ = profile.annotate(name);
    }
    for format in [Export::Text, Export::Json, Export::Csv, Export::Folded, Export::Callgrind] {
        _ = profile.export(&options, format);
        options.shape = random.pick(&[Shape::Flat, Shape::Heavy, Shape::Tree]);
        options.group = random.pick(&[
            Group::Address,
            Group::Line,
            Group::Function,
            Group::File,
            Group::Library,
        ]);
        options.by = random.pick(&[options.by, Event::Instructions, Event::L1dMisses]);
        options.inlines = random.one_in(2);
        options.selection.scope = random.pick(&[Scope::Whole, Scope::Whole, Scope::Marked]);
    }
}

/// Runs the command, which may refuse but must not panic. A sandbox is the caller's business.
pub fn command(folder: &Guest, words: &str) -> Option<()> {
    let output = folder.command(words).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code().is_some() && !said.contains("panicked"), "{words}: {said}");
    output.status.success().then_some(())
}
