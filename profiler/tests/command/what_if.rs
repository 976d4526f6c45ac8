//! `--what-if`. Each change is compared with a guest that really has it in the simulator's own tests.

use std::io::Write;
use std::process::Stdio;

use crate::support::{Guest, assert_says, number};

/// Copies 8 bytes from its input to its output, and then runs a loop that begins after `padding`.
fn guest(padding: u32) -> Guest {
    Guest::new(&format!(
        "li r3,0; addi r4,r1,-16; li r5,8; system 3; mr r5,r3; li r3,1; system 4
         times 20000; b 1f; .p2align 5; .skip {padding}
         1: addi r6,r6,1; addi r7,r7,1; addi r8,r8,1; bdnz 1b; exit"
    ))
}

#[test]
fn a_gain_is_that_of_the_really_fixed_guest_and_is_saved() {
    let guest = guest(24);
    let (report, fixed) = (guest.run("--what-if -o saved"), self::guest(0).run(""));
    let advisory = report.advisory("loop-alignment");
    let real = report.total("cycles") - fixed.total("cycles");
    assert!(
        number(&advisory["measured_gain"]).abs_diff(real) < real / 10,
        "{advisory} against {real}"
    );
    assert_eq!(advisory["gain_is_upper_bound"], false);
    assert_says(&report.text, "saved with the loop aligned");
    assert_eq!(
        guest.report(guest.command("report saved --format json -o out.json")).json,
        report.json
    );
    let plain = guest.run("");
    assert!(plain.advisory("loop-alignment")["measured_gain"].is_null());
    assert_eq!(plain.json["totals"], report.json["totals"]);
}

#[test]
fn input_is_read_and_output_written_once() {
    let guest = guest(24);
    let mut command = guest.command("run --what-if guest.s");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"12345678abcdefgh").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.stdout, b"12345678");
    assert_says(&String::from_utf8_lossy(&output.stderr), "Measured:");
}

#[test]
fn a_fix_that_cannot_be_timed_is_said_to_be_so() {
    let guest = Guest::new(
        "times 20000; b 1f; .p2align 5; .skip 24; 1: addi r6,r6,1; addi r7,r7,1; addi r8,r8,1; bdnz 1b
         times 2000; li r4,7; 1: divw r5,r6,r4; bdnz 1b; exit",
    );
    let (measured, plain) = (guest.run("--what-if"), guest.run(""));
    assert!(measured.advisory("divide")["measured_gain"].is_null());
    assert_eq!([measured, plain].map(|it| it.text.matches("Not measured").count()), [1, 0]);
}

#[test]
fn with_nothing_to_measure_it_says_so() {
    assert_says(&Guest::new("exit").run("--what-if").text, "--what-if measured nothing");
    assert_eq!(guest(24).porbeagle("run --what-if --fidelity cache guest.s").status, 2);
}
