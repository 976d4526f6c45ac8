//! Each limit names the option that raises it, and that option does.

use crate::support::{Guest, assert_says};

const SIGKILL: i32 = 9;
const EAGAIN: i32 = 11;

#[test]
fn a_guest_is_killed_past_its_memory() {
    let guest = Guest::new(
        "set r4,data; times 100; 1: stw r4,0(r4); addi r4,r4,4096; bdnz 1b; exit
         .bss; .p2align 12; data: .space 100 * 4096",
    );
    let killed = guest.run("--max-memory 400KiB");
    assert_eq!(killed.status, 128 + SIGKILL);
    assert_says(&killed.text, "at most 400.0 KiB, unless --max-memory raises that");
    assert_eq!(guest.run("--max-memory 440KiB").status, 0);
    let refused =
        Guest::new("exit; .data; .fill 100000,1,1").porbeagle("run --max-memory 64KiB guest.s");
    assert_eq!(refused.status, 125);
    assert_says(&refused.stderr, "raise --max-memory");
}

#[test]
fn no_thread_or_process_starts_past_its_limit() {
    let guest = Guest::new("system 2; bso 1f; li r3,0; 1: system 1");
    for option in ["--max-threads", "--max-processes"] {
        let refused = guest.run(&format!("{option} 1"));
        assert_eq!(refused.status, EAGAIN);
        assert_says(&refused.text, &format!("Raise that with {option}."));
        assert_eq!(guest.run(&format!("{option} 2")).status, 0);
    }
}

#[test]
fn calls_past_the_depth_are_noted_and_still_counted() {
    let guest = Guest::new(
        "li r3,50; bl down; exit
         function down; mflr r0; stwu r1,-16(r1); stw r0,8(r1)
         addic. r3,r3,-1; beq 1f; bl down
         1: lwz r0,8(r1); addi r1,r1,16; mtlr r0; blr",
    );
    let [shallow, deep] = [50, 51].map(|depth| guest.run(&format!("--max-call-depth {depth}")));
    assert_says(&shallow.text, "Raise that with --max-call-depth.");
    assert!(!deep.text.contains("--max-call-depth"), "{}", deep.text);
    assert_eq!(deep.function("down")["calls"], 50);
    assert_eq!(shallow.function("down")["self"]["instructions"], 50 * 10 - 1);
}

#[test]
fn call_paths_past_the_limit_are_noted() {
    let guest = Guest::new(".rept 30; bl leaf; .endr; exit; function leaf; blr");
    let few = guest.run("--max-call-paths 20");
    assert_says(&few.text, "more than 12 different call paths");
    assert_says(&few.text, "Raise that with --max-call-paths.");
    assert_eq!(few.function("leaf")["calls"], 30);
    assert!(!guest.run("--max-call-paths 100").text.contains("--max-call-paths"));
}

#[test]
fn every_kind_of_file_is_refused_past_the_size() {
    let guest = Guest::new("exit");
    let comment = format!("#{}\n", "-".repeat(1024));
    guest.put("mine.toml", format!("base = 'g4'\n{comment}").into());
    guest.put("names", format!("1 First\n{comment}").into());
    guest.put("long.s", format!("nop\n{comment}").into());
    assert_eq!(guest.porbeagle("run -o saved guest.s").status, 0);
    for words in [
        "run long.s",
        "run --cpu mine.toml guest.s",
        "run --mode system-trace --sign-posts names guest.s",
        "report saved",
        "replay mine.toml",
        "sweep --join names",
    ] {
        let refused = guest.porbeagle(&format!("--max-file-size 1KiB {words}"));
        assert_ne!(refused.status, 0, "{words}");
        assert_says(&refused.stderr, "limit of 1.0 KiB: raise that with --max-file-size");
    }
}

#[test]
fn the_size_of_a_file_can_be_raised() {
    let guest = Guest::new("");
    let text = format!("base = 'g4'\n#{}", "-".repeat(32 << 20));
    guest.put("long.toml", text.into());
    assert_says(&guest.porbeagle("cpus long.toml").stderr, "limit of 32.0 MiB");
    assert_eq!(guest.porbeagle("cpus long.toml --max-file-size 33MiB").status, 0);
}

#[test]
fn a_sweep_is_refused_past_its_combinations() {
    let guest = Guest::new("exit");
    let sweep = |most: u32| {
        let axes = "--vary l2.ways=4,8 --vary l1d.ways=2,4,8";
        guest.porbeagle(&format!("sweep --max-combinations {most} {axes} guest.s"))
    };
    assert_eq!([sweep(5).status, sweep(6).status], [2, 0]);
    assert_says(&sweep(5).stderr, "raise it with --max-combinations");
}

#[test]
fn a_limit_that_cannot_take_effect_is_refused() {
    let guest = Guest::new("exit");
    for words in [
        "run --max-memory 0 guest.s",
        "run --max-threads 0 guest.s",
        "sweep --max-memory 1GiB --join piece",
        "sweep --env A=B --join piece",
    ] {
        assert_eq!(guest.porbeagle(words).status, 2, "{words}");
    }
}
