//! A replay gives what a run of its own would have, without the host. The numbers of system calls
//! are those of 32-bit PowerPC.

mod support;

use std::fs;

use porbeagle_sim::{Fidelity, Journal, Journalling, Machine};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use support::{Run, assemble, assert_says, run_with, try_run_on};
use tempfile::TempDir;

/// A folder in which `in` holds the alphabet.
fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("in"), "abcdefghijklmnopqrstuvwxyz").unwrap();
    folder
}

/// A guest that runs `steps` in `folder`.
fn guest(folder: &TempDir, steps: &str) -> String {
    format!(
        "sys 12,folder; {steps}; sys 1,0; .data; folder: .asciz {:?}; here: .asciz \".\"
        in: .asciz \"in\"; out: .asciz \"out\"; new: .asciz \"new\"; sub: .asciz \"subfolder\"
        .bss; buffer: .space 0x4000",
        folder.path()
    )
}

fn record(source: &str, journal: Journal) -> (Run, Journal) {
    (run_with(source, |options| options.journal = Journalling::Record(journal.clone())), journal)
}

fn replay(source: &str, journal: &Journal) -> Run {
    run_with(source, |options| options.journal = Journalling::Replay(journal.clone()))
}

/// Records one guest, removes the folder, and replays another.
fn replay_other(recorded: &str, replayed: &str) -> Run {
    let folder = folder();
    let (_, journal) = record(&guest(&folder, recorded), Journal::default());
    let replayed = guest(&folder, replayed);
    drop(folder);
    replay(&replayed, &journal)
}

/// Prints the bytes that the last call put in the buffer.
const SHOW: &str = "mr r5,r3; sys 4,1,buffer";

#[test]
fn a_replay_on_another_machine_equals_a_run_there_and_leaves_the_host_alone() {
    let steps = format!(
        "sys 5,in,2; sys 3,3,buffer,10; {SHOW}; sys 5,out,0x42,0644; sys 4,4,buffer,7; result
        sys 39,sub,0755; sys 38,out,new; sys 83,new,out; sys 85,out,buffer,99; {SHOW}
        sys 195,out,buffer; sys 4,1,buffer,104; sys 15,new,0600; sys 197,4,buffer; sys 4,1,buffer,104
        sys 5,here,0; sys 202,5,buffer,0x1000; {SHOW}; sys 192,0,4096,3,1,3,0; stb r3,0(r3)
        mr r4,r3; sys 4,1,keep,26; sys 10,out; sys 9,in,out; sys 40,sub; sys 40,sub; result
        sys 3,0,buffer,9; result"
    );
    let on_g5 = |source: &str, journal| {
        let run = try_run_on(&Machine::built_in("g5").unwrap(), &assemble(source), |options| {
            (options.fidelity, options.journal) = (Fidelity::Cycle, journal);
        });
        run.unwrap()
    };
    let (first, second) = (folder(), folder());
    let source = guest(&first, &steps);
    let (live, journal) = record(&source, Journal::default());
    let own = on_g5(&guest(&second, &steps), Journalling::Off);
    assert_eq!((live.status(), &live.output), (0, &own.output));
    assert_eq!(fs::read(first.path().join("new")).unwrap(), b"abcdefg");
    for entry in fs::read_dir(&first).unwrap() {
        fs::remove_file(entry.unwrap().path()).unwrap();
    }
    let replayed = on_g5(&source, Journalling::Replay(journal));
    assert_eq!(replayed.output, own.output);
    assert_eq!(replayed.recording, own.recording);
    assert_eq!(fs::read_dir(&first).unwrap().count(), 0);
}

#[test]
fn a_temporary_file_may_have_another_name() {
    let steps = |name| {
        format!(
            "sys 5,{name},0xc2,0600; sys 10,{name}; result; sys 4,3,{name},3; sys 19,3,0,0; sys 3,3,buffer,9; {SHOW}"
        )
    };
    assert_eq!(replay_other(&steps("out"), &steps("new")).output, b"\0\0\0\0new");
}

#[test]
fn a_replay_that_leaves_its_journal_says_how() {
    for (recorded, replayed, deed) in [
        ("nop", "sys 5,in,0", "looks for \"in\""),
        ("sys 5,in,0", "sys 10,in", "removes \"in\""),
        ("sys 5,out,0x42,0644", "sys 5,new,0", "looks for \"new\""),
        ("sys 5,in,0; sys 3,3,buffer,5", "sys 5,in,0; sys 3,3,buffer,6", "bytes 0..6 of \"in\""),
        ("nop", "sys 3,0,buffer,1", "past byte 0 of standard input"),
    ] {
        let death = replay_other(recorded, replayed).death();
        assert_says(&death, &["unsupported", "left its journal", deed]);
    }
}

#[test]
fn past_its_limit_a_journal_is_incomplete_and_the_run_is_unharmed() {
    let folder = folder();
    fs::write(folder.path().join("in"), [7; 0x10000]).unwrap();
    let read = format!("sys 3,3,buffer,0x4000; {SHOW};");
    let source = guest(&folder, &format!("sys 5,in,0; {}", read.repeat(4)));
    assert!(!Journal::default().is_complete());
    assert!(record(&source, Journal::with_limit(0x20000)).1.is_complete());
    let (live, journal) = record(&source, Journal::with_limit(0x8000));
    assert_eq!((live.status(), live.output, journal.is_complete()), (0, vec![7; 0x10000], false));
    assert_says(&replay(&source, &journal).death(), &["incomplete", "32.0 KiB"]);
}

#[cfg(unix)]
#[test]
fn a_pipe_can_be_read_again_in_other_sizes() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"abcdef").unwrap();
    drop(writer);
    let path = format!("/dev/fd/{}", reader.as_raw_fd());
    let cat = |size: u32, journal| {
        let source = format!(
            "sys 5,path,0; 1: sys 3,3,buffer,{size}; {SHOW}; cmpwi r3,0; bgt 1b; sys 1
            .data; path: .asciz {path:?}; buffer: .space 99"
        );
        let arguments = vec![path.clone().into()];
        run_with(&source, |options| (options.arguments, options.journal) = (arguments, journal))
    };
    let journal = Journal::default();
    assert_eq!(cat(4, Journalling::Record(journal.clone())).text(), "abcdef");
    for size in [1, 3, 4, 6, 99] {
        let run = cat(size, Journalling::Replay(journal.clone()));
        assert_eq!((run.status(), run.text()), (0, "abcdef".into()), "{size}");
    }
}

/// Writes, truncations and reads on descriptor 3.
fn edits() -> impl Strategy<Value = String> {
    let place = prop_oneof![0..40u32, 4080..4110u32];
    let step = (0..4, place, 0..30u32).prop_map(|(kind, at, size)| match kind {
        0 => format!("sys 19,3,{at},0; sys 4,3,here,{}", size % 20),
        1 => format!("sys 93,3,{at}"),
        2 => "sys 19,3,0,2; result".into(),
        _ => format!("sys 19,3,{at},0; sys 3,3,buffer,{size}; {SHOW}"),
    });
    proptest::collection::vec(step, 0..10).prop_map(|steps| steps.join("; "))
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_replay_reads_back_its_own_edits_as_the_host_would(recorded in edits(), replayed in edits()) {
        let recorded = format!("sys 5,in,2; sys 3,3,buffer,99; {recorded}");
        let replayed = format!("sys 5,in,2; {replayed}; sys 19,3,0,0; sys 3,3,buffer,0x4000; {SHOW}");
        let own = run_with(&guest(&folder(), &replayed), |_| {});
        prop_assert_eq!(replay_other(&recorded, &replayed).output, own.output);
    }
}
