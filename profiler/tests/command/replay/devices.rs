//! Scripted devices and recordings.

use super::*;
use crate::support::number;

const DEVICE: &str = "[[device]]\nname = 'card'\nsize = 256\n";

const RECORDING: &str = "\
VERSION 20070824
PCIDEV 0100 10de0391 10 fd000000 0 0 0 0 0 0 1000 0 0 0 0 0 0 nic
MAP 12.000001 7 0xfd000000 0xffffc20000010000 0x100 0x0 0
R 4 12.000010 7 0xfd000010 0x0 0x0 0
R 4 12.000011 7 0xfd000010 0x5 0x0 0
MARK 12.000012 ready
W 4 12.000020 7 0xfd000020 0x1 0x0 0
UNMAP 12.000030 7 0x0 0
";

#[test]
fn reads_carry_on_across_steps_in_either_byte_order() {
    let script = format!(
        "{DEVICE}reads = {{ '0x10' = [0, 0, 1, 0x11223344] }}
         [[step]]\ncall = 'wait_for'\nargs = ['card+0x10']\nexpect = 3
         [[step]]\ncall = 'peek'\nargs = ['card+0x10']\nexpect = 0x11223344
         [[step]]\ncall = 'poke'\nargs = ['card+0x10', 9]
         [[step]]\ncall = 'peek_little'\nargs = ['card+0x10']\nexpect = 0x11223344
         [[step]]\ncall = 'poke'\nargs = ['card+0x20', 9]\nexpect_writes = {{ 'card+0x20' = 9 }}
         [[step]]\ncall = 'peek'\nargs = ['card+0x20']\nexpect = 9"
    );
    for abi in ["ppc32", "elfv1", "i386", "x86_64"] {
        let report = passing(abi, "", &script);
        let status = listed(&report, "registers", "name", "card+0x10");
        assert_eq!((number(&status["reads"]), number(&status["writes"])), (5, 1));
    }
    let little = "byte_order = 'little'\nreads = { 0 = 1 }\n[[step]]\ncall = 'peek'\nargs = ['card']\nexpect = 0x0100_0000";
    passing("ppc32", "--fidelity count", &format!("{DEVICE}{little}"));
}

#[test]
fn a_slow_poll_is_found_and_costs_the_latency_of_its_reads() {
    let script = format!(
        "{DEVICE}read_latency = '2us'\nregisters = {{ status = 4 }}
         [[step]]\nset = {{ 'card.status' = [0, 0, 0, 1] }}\ncall = 'wait_for'\nargs = ['card.status']\nrepeat = 10"
    );
    let report = passing("ppc32", "", &script);
    let poll = report.advisory("device-poll");
    let evidence =
        serde_json::json!({ "register": "card.status", "waits": 10, "repeats": 30, "longest": 4 });
    assert_eq!(poll["evidence"], evidence);
    assert_eq!(poll["line"], line_with("*status == 0"));
    let least = 40 * 2 * number(&report.json["clock_mhz"]);
    let cycles = number(&listed(&report, "registers", "name", "card.status")["cycles"]);
    assert!((least * 95 / 100..least * 110 / 100).contains(&cycles), "{cycles} for {least}");
}

#[test]
fn an_endless_poll_and_a_wrong_write_name_the_register() {
    let poll = format!("{DEVICE}poll_limit = 50\n[[step]]\ncall = 'wait_for'\nargs = ['card+8']");
    assert_stops(&poll, 1, &["polls card+0x8 without end", "wait_for probe.c:"]);
    let step = "[[step]]\ncall = 'poke'\nargs = ['card', 3]\nexpect_writes = ";
    assert_stops(
        &format!("{DEVICE}{step}{{ card = 4 }}"),
        1,
        &["to be 0x4, but the driver wrote 0x3"],
    );
    assert_stops(
        &format!("{DEVICE}{step}{{ card = [3, 4] }}"),
        1,
        &["write 2 to card+0x0", "never came"],
    );
}

#[test]
fn a_write_makes_the_device_fill_a_buffer_and_interrupt_later() {
    let script = format!(
        "{DEVICE}on_write = [{{ register = 0, mask = 1, after = '50us', set = {{ 'b:u32' = 'value + 1' }}, raise = true }}]
         [[buffer]]\nname = 'b'\nsize = 4
         [[interrupt]]\ndevice = 'card'\ncall = 'handler'
         [[step]]\ncall = 'poke'\nargs = ['card', 2]\nwait = '1ms'\nexpect_memory = {{ interrupts = 0 }}
         [[step]]\ncall = 'poke'\nargs = ['card', 7]\nwait = '40us'\nexpect_memory = {{ interrupts = 0, 'b:u32' = 0 }}
         [[step]]\nwait = '11us'\nexpect_memory = {{ interrupts = 1, 'b:u32' = 8 }}"
    );
    for abi in ["elfv2", "i386"] {
        assert_eq!(entry(&passing(abi, "", &script), "handler")["calls"], 1);
    }
}

#[test]
fn a_recording_answers_reads_and_leaving_it_is_reported() {
    let replay = |register: u32, matching: &str| {
        let folder = folder(
            "ppc32",
            &format!(
                "{DEVICE}trace = 'card.log'\ntrace_match = '{matching}'
             [[step]]\ncall = 'wait_for'\nargs = ['card+0x10']\nexpect = 2
             [[step]]\ncall = 'poke'\nargs = ['card+{register}', 2]"
            ),
        );
        std::fs::write(folder.path("card.log"), RECORDING).unwrap();
        folder.porbeagle("replay -q s.toml")
    };
    assert_ends(replay(0x20, "order"), 0, &[]);
    assert_ends(replay(0x24, "reads"), 0, &[]);
    assert_ends(replay(0x20, "values"), 1, &["line 7 of card.log has a 4-byte write of 0x1"]);
    let place = format!("poke probe.c:{}", line_with("void poke"));
    assert_ends(replay(0x24, "order"), 1, &["with a 4-byte write of 0x2 to card+0x24", &place]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_device_log_that_cannot_be_written_fails_the_run() {
    let folder = folder("ppc32", &format!("{DEVICE}[[step]]\ncall = 'poke'\nargs = ['card', 6]"));
    let outcome = folder.porbeagle("replay -q --device-log /dev/full s.toml");
    assert_ends(outcome, 125, &["the device log is incomplete", "No space left"]);
}

#[test]
fn the_device_log_can_be_replayed() {
    let steps = "[[step]]\ncall = 'wait_for'\nargs = ['card']\nexpect = 3\n[[step]]\ncall = 'poke'\nargs = ['card+4', 6]";
    let first = folder("ppc32", &format!("{DEVICE}reads = {{ 0 = [0, 0, 1] }}\n{steps}"));
    assert_eq!(report(&first, "--what-if --device-log card.log").status, 0);
    let second =
        folder("x86_64", &format!("{DEVICE}trace = 'card.log'\ntrace_match = 'values'\n{steps}"));
    std::fs::copy(first.path("card.log"), second.path("card.log")).unwrap();
    assert_eq!(report(&second, "").status, 0);
    assert_eq!(
        first.read("card.log").lines().filter(|line| line.starts_with(['R', 'W'])).count(),
        4
    );
}

#[test]
fn a_poll_on_memory_or_with_a_write_each_turn_ends_at_the_limit() {
    let head = format!(
        "instruction_limit = 1_000_000\nbuffer = [{{ name = 'flag', size = 8 }}]\n{DEVICE}"
    );
    for (argument, phrase) in [("flag", "waits for memory"), ("card", "keeps reading card+0x4")] {
        let script = format!("{head}[[step]]\ncall = 'select_and_wait'\nargs = ['{argument}']");
        let outcome = folder_with("faulty-O2", &script).porbeagle("replay --fidelity count s.toml");
        assert_ends(outcome, 1, &["step 1 (select_and_wait)", phrase, "`instruction_limit`"]);
    }
}

#[test]
fn a_wait_through_endless_interrupts_ends_at_the_limit() {
    let script = "instruction_limit = 1_000_000
                  interrupt = [{ name = 'tick', cycles = 10, every = '10us' }]
                  step = [{ wait = '1000s' }]";
    assert_stops(script, 1, &["step 1", "10000 interrupts have come", "`instruction_limit`"]);
}

#[test]
fn a_script_with_no_steps_is_told_why_nothing_ran() {
    assert_says(&passing("ppc32", "", "").text, "The script has no steps");
}

#[test]
fn the_limit_is_for_each_repeat() {
    let script = "instruction_limit = 1_000_000
                  step = [{ call = 'spin', args = [100_000], repeat = 6 }]";
    assert!(passing("ppc32", "--fidelity count", script).total("instructions") > 3_000_000);
}

#[test]
fn what_is_left_out_counts_no_access_and_no_poll() {
    let script = format!(
        "{DEVICE}reads = {{ 0 = [0, 0, 0, 1] }}
         [[step]]\ncall = 'wait_for'\nargs = ['card']
         [[step]]\ncall = 'peek'\nargs = ['card']\nrepeat = 2
         [[step]]\ncall = 'poke'\nargs = ['card', 1]"
    );
    for (options, reads, writes) in
        [("--start-at peek", 2, 1), ("--start-at peek --stop-at poke", 2, 0)]
    {
        let report = passing("elfv2", options, &script);
        let register = listed(&report, "registers", "name", "card+0x0");
        assert_eq!([&register["reads"], &register["writes"]].map(number), [reads, writes]);
        assert!(report.advisories("device-poll").is_empty());
    }
}
