//! The same guest gives the same reports, wherever it runs.

use crate::support::Guest;

/// Gathers a heap address, the stack pointer, the time base, the time and random bytes. It prints
/// them, and then spins for a time that depends on every byte.
const CURIOUS: &str = "set r30,seen
    li r3,0; system 45; stw r3,0(r30); addi r3,r3,8192; system 45
    stw r1,4(r30); mftb r3; stw r3,8(r30)
    li r3,0; addi r4,r30,16; system 246; bso 9f
    addi r3,r30,24; li r4,8; li r5,0; system 359; bso 9f
    li r3,1; mr r4,r30; li r5,32; system 4
    li r6,1; times 32; 1: lbz r3,0(r30); addi r30,r30,1; add r6,r6,r3; bdnz 1b
    mtctr r6; 2: bdnz 2b; exit
    9: exit 1
    .bss; seen: .space 32";

#[test]
fn reports_are_identical_from_two_folders_with_different_environments() {
    let (here, there) = (Guest::new(CURIOUS), Guest::new(CURIOUS));
    let first = here.porbeagle("run --json out.json guest.s");
    let mut command = there.command("run --json");
    command.args([there.path("out.json"), there.path("guest.s")]).current_dir("/");
    command.envs([("COLUMNS", "132"), ("TZ", "Asia/Tokyo"), ("LANG", "de_DE"), ("PAD", "12345")]);
    let second = crate::support::Outcome::from(command.output().unwrap());
    assert_eq!((first.status, first.stdout.len()), (0, 32));
    assert_eq!(first.stdout, second.stdout);
    assert_eq!(first.stderr, second.stderr);
    assert_eq!(here.read("out.json"), there.read("out.json"));
}

#[test]
fn an_instruction_clock_reads_the_same_at_every_fidelity() {
    let guest = Guest::new(CURIOUS);
    let seen = |options| guest.run(options).stdout;
    assert_eq!(seen("--clock instructions"), seen("--fidelity count"));
    assert_ne!(seen("--clock cycles"), seen("--fidelity count"));
}
