//! Runs assembly source and picks out what the tests compare.

use std::collections::HashMap;
use std::ops::ControlFlow;

use porbeagle_sim::{
    Cause, Counts, Ending, Event, Fidelity, Function, Machine, Options, Program, Recording, Timed,
};

pub fn g4() -> Machine {
    Machine::built_in("7447a").unwrap()
}

pub fn g5() -> Machine {
    Machine::built_in("970").unwrap()
}

pub fn changed(machine: Machine, settings: &[(&str, &str)]) -> Machine {
    machine.with(settings.iter().copied()).unwrap()
}

pub fn options(fidelity: Fidelity) -> Options {
    let mut options = Options::default();
    options.fidelity = fidelity;
    options.max_instructions = Some(50_000_000);
    options
}

pub fn run_with(machine: &Machine, options: &Options, source: &str) -> (Program, Recording) {
    let program = Program::from_bytes("test.s", source.into()).unwrap();
    let recording = run_program(machine, options, &program, source);
    (program, recording)
}

/// Every run in these tests has its sums checked, and is repeated without the shortcuts.
pub fn run_program(
    machine: &Machine,
    options: &Options,
    program: &Program,
    source: &str,
) -> Recording {
    let recording =
        porbeagle_sim::run(program, machine, options, |_| ControlFlow::Continue(())).unwrap();
    check_sums(&recording);
    if options.fidelity == Fidelity::Cycle {
        let mut options = options.clone();
        options.without_shortcuts = true;
        let plain = porbeagle_sim::run(program, machine, &options, |_| ControlFlow::Continue(()));
        assert!(plain.unwrap() == recording, "a shortcut changed the result of:\n{source}");
    }
    recording
}

pub fn run(machine: &Machine, fidelity: Fidelity, source: &str) -> Recording {
    let (_, recording) = run_with(machine, &options(fidelity), source);
    assert!(matches!(recording.ending, Ending::Exited(_)), "{:?}", recording.ending);
    recording
}

fn check_sums(recording: &Recording) {
    let (mut by_path, mut in_system) = (Counts::default(), Counts::default());
    for path in &recording.paths {
        let is_system =
            matches!(recording.functions[path.function as usize], Function::System { .. });
        for (event, count) in path.counts.iter().flatten() {
            by_path[event] += count;
            in_system[event] += if is_system { *count } else { 0 };
        }
    }
    assert_eq!(by_path, recording.totals);
    for (event, total) in recording.totals {
        let by_site: u64 = recording.sites.iter().map(|site| site.count(event)).sum();
        assert_eq!(by_site + in_system[event], total, "{event:?}");
    }
    let by_cause: u64 = causes(recording).values().sum();
    assert_eq!(by_cause + in_system[Event::Cycles], recording.totals[Event::Cycles]);
}

pub fn causes(recording: &Recording) -> HashMap<Cause, u64> {
    let mut sums = HashMap::new();
    for (cause, cycles) in recording.sites.iter().flat_map(|site| site.causes()) {
        *sums.entry(cause).or_default() += cycles;
    }
    sums
}

pub fn main_cause(recording: &Recording) -> Cause {
    causes(recording).into_iter().max_by_key(|&(cause, cycles)| (cycles, cause)).unwrap().0
}

/// What was counted while the mark was set.
pub fn marked(recording: &Recording, event: Event) -> u64 {
    recording.sites.iter().filter(|site| site.marked).map(|site| site.count(event)).sum()
}

pub const SET_MARK: &str = "mfmsr r0; ori r0,r0,4; mtmsr r0";

/// A program whose r9 points at 16 MiB of zeros, and whose r10 is 16.
pub fn program(text: &str) -> String {
    format!(
        ".bss; .p2align 12; data: .space 0x1000000
         .text
         _start: lis r9,data@ha; addi r9,r9,data@l; li r10,16
         {text}
         li r3,0; li r0,1; sc"
    )
}

/// A program that runs `body` as a counted loop, whose top is `offset` bytes into a cache line.
pub fn counted_loop(setup: &str, offset: u64, body: &str, iterations: u64) -> String {
    program(&format!(
        "{setup}
         lis r0,{iterations}@h; ori r0,r0,{iterations}@l; mtctr r0; b top
         .p2align 7; .space {offset}
         top: {body}
         bdnz top"
    ))
}

/// Cycles for each iteration of a loop in its steady state.
pub fn rate_at(machine: &Machine, setup: &str, offset: u64, body: &str) -> f64 {
    let [few, many] = [120, 360].map(|iterations| {
        run(machine, Fidelity::Cycle, &counted_loop(setup, offset, body, iterations)).totals
            [Event::Cycles]
    });
    (many - few) as f64 / 240.0
}

pub fn rate(machine: &Machine, setup: &str, body: &str) -> f64 {
    rate_at(machine, setup, 0, body)
}

/// One instruction's cycles, counted from the snippet's first dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub fetched: i64,
    pub dispatched: Option<i64>,
    pub issued: Option<i64>,
    pub started: i64,
    pub finished: i64,
    pub completed: Option<i64>,
}

/// Runs `snippet`, which begins `offset` bytes into a cache line, on an empty pipeline with warm
/// caches and predictors. `before` precedes each pass, with r31 counting down to 1 on the last.
pub fn timeline(machine: &Machine, before: &str, offset: u64, snippet: &str) -> Vec<Row> {
    let source = program(&format!(
        "li r31,4
         again: {before}
         sync; b entry
         .p2align 7; .space 124 + {offset}
         .globl entry, after
         entry: isync
         {snippet}
         after: isync; addic. r31,r31,-1; bne again"
    ));
    let mut options = options(Fidelity::Cycle);
    options.timeline = 100_000;
    let (program, recording) = run_with(machine, &options, &source);
    let last_visit = |name: &str| {
        let symbol = program.symbols().iter().find(|symbol| symbol.name == name).unwrap();
        recording.timeline.iter().rposition(|stages| stages.address == symbol.address).unwrap()
    };
    let pass = &recording.timeline[last_visit("entry") + 1..last_visit("after")];
    let origin = pass.iter().find_map(|stages| stages.dispatched).unwrap();
    let since = |cycle: u64| cycle as i64 - origin as i64;
    let row = |stages: &Timed| Row {
        fetched: since(stages.fetched),
        dispatched: stages.dispatched.map(since),
        issued: stages.issued.map(since),
        started: since(stages.started),
        finished: since(stages.finished),
        completed: stages.completed.map(since),
    };
    pass.iter().map(row).collect()
}

pub fn column<T>(rows: &[Row], cell: impl Fn(&Row) -> T) -> Vec<T> {
    rows.iter().map(cell).collect()
}

pub fn dispatches(rows: &[Row]) -> Vec<i64> {
    column(rows, |row| row.dispatched.unwrap())
}
