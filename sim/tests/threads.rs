//! Threads, processes and signal handlers, in guests that need no compiler.

mod support;

use porbeagle_sim::{Change, Ending, Event, Experiment, Fidelity, Fix, Machine, Options};
use support::{Run, assemble, assert_says, run, try_run_on};

/// `spawn LABEL` starts a thread whose id is in `alive` until it ends, and `join` waits for that.
/// `spin N` counts down.
const MACROS: &str = "
    .macro spawn label; sys 120,0x310f00,stack,alive,0,alive; cmpwi r3,0; beq \\label; .endm
    .macro join; 8: load r9,alive; lwz r5,0(r9); cmpwi r5,0; beq 9f; sys 221,alive,0,keep,0; b 8b; 9: .endm
    .macro spin count; load r9,\\count; mtctr r9; bdnz .; .endm
    .data; .p2align 7; alive: .long 0; .p2align 7; word: .space 4096; stack:
    .text
";

fn timed(source: &str, settings: &[(&str, &str)], adjust: impl FnOnce(&mut Options)) -> Run {
    let machine = Machine::built_in("g4").unwrap().with(settings.iter().copied()).unwrap();
    let program = assemble(&format!("{MACROS}{source}"));
    let run = try_run_on(&machine, &program, |options| {
        options.fidelity = Fidelity::Cycle;
        adjust(options);
    });
    run.unwrap()
}

/// What a thread was charged: unmarked, then marked.
fn charged(run: &Run, thread: u32, event: Event) -> [u64; 2] {
    let paths = || run.recording.paths.iter().filter(|path| path.thread == thread);
    [0, 1].map(|mark| paths().map(|path| path.counts[mark][event]).sum())
}

/// Both threads count down, and the first prints the time base once both have.
const TWO_SPINNERS: &str = "
    spawn other; spin 100000; join; mftb r3; crclr so; result; sys 234,0
    other: spin 100000; sys 1,0";

/// 100 µs at 100 MHz is 10,000 cycles.
const SHORT_QUANTUM: &[(&str, &str)] = &[("clock.mhz", "100"), ("system.quantum_us", "100")];

#[test]
fn rivals_are_interrupted_once_a_quantum_and_each_cost_is_a_parameter() {
    let costs = [
        ("system.switch", "70"),
        ("system.interrupt", "30"),
        ("system.new_thread", "500"),
        ("system.copy_per_kib", "0"),
    ];
    let run = timed(TWO_SPINNERS, &[SHORT_QUANTUM, &costs].concat(), |_| {});
    let interrupts = run.system_cycles("timer interrupt") / 30;
    let quanta = run.recording.totals[Event::Cycles] / 10_000;
    assert!((quanta - 2..=quanta).contains(&interrupts), "{interrupts} in {quanta}");
    assert!((interrupts..=interrupts + 2).contains(&(run.system_cycles("context switch") / 70)));
    assert_eq!(run.system_cycles("syscall clone"), 300 + 500);
    // Its instructions are the branch after `clone`, the count and the exit.
    assert_eq!(charged(&run, 2, Event::Instructions), [2 + 3 + 100_000 + 5, 0]);
}

#[test]
fn a_second_processor_halves_the_time_and_not_the_work() {
    let [one, two] = [1, 2].map(|cpus| timed(TWO_SPINNERS, &[], |options| options.cpus = cpus));
    let ratio = |of: fn(&Run) -> f64| of(&two) / of(&one);
    assert!((0.5..0.56).contains(&ratio(|run| run.words()[0].into())));
    assert!((0.98..1.02).contains(&ratio(|run| run.recording.totals[Event::Cycles] as f64)));
}

#[test]
fn two_processors_that_write_one_line_miss_once_a_turn() {
    let source = |offset: u32| {
        format!(
            ".macro bump at; load r8,\\at; li r9,9000; mtctr r9; 7: lwz r9,0(r8); addi r9,r9,1
             stw r9,0(r8); bdnz 7b; .endm
             spawn other; bump word; join; sys 234,0; other: bump word+{offset}; sys 1,0"
        )
    };
    let misses = |offset, turn| {
        let run = timed(&source(offset), &[("system.turn", turn)], |options| options.cpus = 2);
        run.recording.totals[Event::L1dMisses]
    };
    let (apart, long_turns, short_turns) =
        (misses(256, "200"), misses(4, "2000"), misses(4, "200"));
    assert!(apart < 10 && long_turns > 20, "{apart} {long_turns}");
    assert!(short_turns > 5 * long_turns, "{short_turns} {long_turns}");
}

#[test]
fn the_mark_stays_with_its_thread_and_a_new_one_has_none() {
    let source = format!("mfmsr r3; ori r3,r3,4; mtmsr r3; {TWO_SPINNERS}");
    let run = timed(&source, SHORT_QUANTUM, |_| {});
    let [first, second] = [1, 2].map(|thread| charged(&run, thread, Event::Instructions));
    assert_eq!((first[0], second[1]), (3, 0));
    assert!(first[1] > 100_000 && second[0] > 100_000);
}

#[test]
fn a_higher_priority_runs_to_its_end_first() {
    let order = |nice: i32| {
        let source = format!(
            "spawn other; sys 97,0,0,{nice}; spin 50000; li r3,1; result; join; sys 234,0
             other: spin 30000; li r3,2; result; sys 1,0"
        );
        timed(&source, SHORT_QUANTUM, |_| {}).words()
    };
    assert_eq!((order(-1), order(0)), (vec![1, 2], vec![2, 1]));
}

#[test]
fn an_experiment_switches_threads_where_the_first_run_did() {
    // Each thread copies the other's count, so the result shows every switch.
    let source = "
        .macro race; load r8,word; li r9,5000; mtctr r9; 7: lwz r9,0(r8); divwu r7,r9,r8
        addi r9,r9,1; stw r9,0(r8); bdnz 7b; .endm
        spawn other; race; join; lwz r3,0(r8); crclr so; result; sys 234,0; other: race; sys 1,0";
    for cpus in [1, 2] {
        let first = timed(source, SHORT_QUANTUM, |it| (it.keep_readings, it.cpus) = (true, cpus));
        let (fix, readings) =
            (Fix::over(Change::Remove, 0..=u64::MAX), first.recording.readings.clone().unwrap());
        let second = timed(source, SHORT_QUANTUM, |it| {
            (it.experiment, it.cpus) = (Some(Experiment { fix, readings }), cpus)
        });
        assert_eq!((second.words(), second.instructions()), (first.words(), first.instructions()));
        assert!(second.recording.totals[Event::Cycles] < first.recording.totals[Event::Cycles] / 2);
    }
}

#[test]
fn a_deadlock_gives_each_thread_its_own_stack() {
    let source =
        "_start: spawn other; join; sys 234,0; other: bl hang; nop; hang: sys 221,word,0,0,0";
    let Ending::Deadlock { threads, count } = timed(source, &[], |_| {}).recording.ending else {
        panic!()
    };
    assert_eq!((count, Vec::from_iter(threads.iter().map(|it| it.stack.len()))), (2, vec![1, 2]));
    assert_says(&threads[1].waits, &["lock"]);
    assert!(threads[0].waits != threads[1].waits);
}

#[test]
fn a_child_has_its_own_memory_and_its_end_reaches_its_parent() {
    let source = "sys 2; cmpwi r3,0; beq child; sys 114,-1,word,0,0; result
        load r8,word; lwz r3,0(r8); result; lwz r3,4(r8); result; sys 234,0
        child: load r8,word; stw r8,4(r8); lwz r3,0(0)";
    let run = timed(
        &source.replace("; result; lwz", "; result; load r8,word; lwz"),
        &[("system.new_process", "700")],
        |_| {},
    );
    assert_eq!((run.words(), run.system_cycles("syscall fork")), (vec![1001, 11, 0], 300 + 700));
    assert_says(&run.recording.notes[0].message, &["Process 1001", "SIGSEGV", "null pointer"]);
}

#[test]
fn processes_that_outlive_the_first_get_a_second() {
    let source = |seconds| {
        format!(
            "sys 2; cmpwi r3,0; beq child; sys 234,3
             child: sys 162,time,0; result; sys 234,9; .data; time: .long {seconds}, 5"
        )
    };
    let [quick, slow] = [0, 2].map(|seconds| run(&source(seconds)));
    assert_eq!((quick.status(), quick.words(), quick.recording.notes), (3, vec![0], vec![]));
    assert_eq!((slow.status(), slow.words()), (3, vec![]));
    assert_says(&slow.recording.notes[0].message, &["1 of the processes"]);
}

#[test]
fn a_runaway_fork_is_refused_at_the_limit() {
    let source = "li r20,0; 1: sys 2; bso 2f; cmpwi r3,0; addi r20,r20,1; bne 1b; sys 234,0
        2: result; mr r3,r20; crclr so; result; sys 234,0";
    let run = run(source);
    assert_eq!(run.words(), [-11, 1023]);
    assert_says(&run.recording.notes[0].message, &["1024 processes"]);
}

#[test]
fn a_handler_can_step_past_a_fault_and_its_registers_are_put_back() {
    // The handler's third argument leads to the saved registers, of which the 33rd is the address.
    let source = "_start: sys 173,11,action,0,8; li r3,42; lwz r3,0(0); crclr so; result; sys 234,0
        handler: lwz r5,48(r5); lwz r3,128(r5); addi r3,r3,4; stw r3,128(r5); blr
        .data; action: .long handler,4,0,0,0";
    let run = timed(source, &[("system.interrupt", "900"), ("system.copy_per_kib", "0")], |_| {});
    assert_eq!((run.words(), run.system_cycles("signal SIGSEGV")), (vec![42], 900));
    let endless = "sys 173,11,action,0,8; h: lwz r3,0(0); .data; action: .long h,0x40000000,0,0,0";
    assert_says(&support::run(endless).death(), &["SIGSEGV", "null pointer"]);
}

#[test]
fn handlers_that_can_never_run_end_the_run() {
    // Each frame that runs off the alternate stack starts it again, so there is always room.
    let source = "sys 185,other,0; sys 173,11,action,0,8; lwz r3,0(0)
        .data; action: .long 16,0x48000000,0,0,0; other: .long top-8192,0,8192; .space 16384; top:";
    let Ending::Unsupported { reason } = run(source).recording.ending else { panic!() };
    assert_says(&reason, &["100000 signal handlers in a row"]);
}

#[test]
fn a_timer_that_nothing_hears_does_not_hide_a_deadlock() {
    let source = "sys 174,0,all,0,8; sys 104,0,period,0; sys 29
        .data; all: .long -1,-1; period: .long 0,10,0,10";
    assert!(matches!(run(source).recording.ending, Ending::Deadlock { count: 1, .. }));
}
