//! A script's mistakes are found before anything runs.

use super::*;

#[test]
fn each_has_its_line_its_column_and_its_fix() {
    let buffer = "[[buffer]]\nname = 'packet'\nsize = 16\n";
    for (script, place, phrase) in [
        ("[[step]]\ncal = 'spin'", "3:1", "unknown key `cal`: did you mean `call`?"),
        ("[[steps]]", "2:3", "did you mean `step`?"),
        ("[[step]]\ncall = 'sum_lsit'", "3:8", "no function `sum_lsit`: did you mean `sum_list`?"),
        ("[[step]]\ncall = 'started'", "3:8", "is a variable"),
        (
            "[[step]]\ncall = 'spin'\nargs = [1, 'pakcet+4']\n{buffer}",
            "4:12",
            "did you mean `packet`?",
        ),
        ("[[step]]\ncall = 'spin'\nargs = ['r']\nkeep = 'r'", "4:9", "only a later step keeps it"),
        ("[[step]]\ncall = 'spin'\nrepeat = -1", "4:10", "must be from 0 to"),
        ("[[step]]\ncall = 'spin'\nargs = [0x1_0000_0000]", "4:9", "{ u64 = ... }"),
        ("[[step]]\nexpect = 0", "3:10", "only has a meaning with `call`"),
        ("[[step]]\nraise = 'timer'", "3:9", "is called `timer`"),
        ("[[step]]\ncall = 'spin", "3:13", "this is not TOML"),
        ("[[step]]\ncall = twice", "3:8", "put text in plain quotes"),
        ("[[step]]\ncall = 'spin'\nargs = ['010']", "4:9", "no leading zero"),
        ("[[step]]\ncall = 'spin'\nexpect = [1, 2]", "4:14", "give the step repeat = 2"),
        ("{buffer}set = { 14 = 1 }", "5:9", "fits in 16 bytes"),
        ("{buffer}set = { '0:u8' = [1, 256] }", "5:22", "does not fit in 8 bits"),
        ("{buffer}set = { '0:u24' = 1 }", "5:9", "unknown type `u24`"),
        ("{buffer}{buffer}", "5:1", "already names something else"),
        ("{buffer}file = 'absent.bin'", "5:8", "absent.bin does not exist"),
        (
            "[[device]]\nname = 'd'\nsize = 16\nreads = { '0x10' = 1 }",
            "5:11",
            "beyond the device's 16 bytes",
        ),
        (
            "[[device]]\nname = 'd'\nsize = 16\ntrace = 's.toml'",
            "5:9",
            "line 1: this is no mmiotrace record",
        ),
        ("[[stub]]\nname = 'outsde'", "3:8", "did you mean `outside`?"),
        ("libraries = ['absent.o']", "2:14", "absent.o does not exist"),
    ] {
        let script = script.replace("{buffer}", buffer)
            + "\n[[step]]\ncall = 'puts'\nargs = [{ string = 'ran' }]";
        let outcome = folder("ppc32", &script).porbeagle("replay s.toml");
        assert_eq!(outcome.stdout, b"");
        assert_ends(outcome, 2, &[&format!("s.toml:{place}: "), phrase]);
    }
}

#[test]
fn a_script_from_windows_is_read_and_no_input_is_overwritten() {
    let folder = folder("ppc32", "[[step]]\ncall = 'refuse'\nexpect = -22");
    let text = format!("\u{feff}{}", folder.read("s.toml").replace('\n', "\r\n"));
    std::fs::write(folder.path("s.toml"), text).unwrap();
    assert_eq!(report(&folder, "").status, 0);
    for option in ["-o s.toml", "--json probe.o", "--device-log s.toml"] {
        assert_ends(folder.porbeagle(&format!("replay {option} s.toml")), 2, &["would overwrite"]);
    }
    assert_ends(folder.porbeagle("replay probe.o"), 2, &["porbeagle replay --init"]);
    assert_ends(folder.porbeagle("replay --cpu core2 s.toml"), 2, &["use --cpu 7447a"]);
}

#[test]
fn a_number_may_have_the_suffix_that_it_has_in_a_header() {
    passing("ppc32", "", "step = [{ call = 'hidden', args = ['(1UL << 4) | 0x2u'], expect = 19 }]");
}

#[test]
fn other_commands_refuse_what_a_script_cannot_use() {
    let folder = folder("ppc32", "step = [{ call = 'spin', args = [1] }]");
    for option in ["--env A=1", "--sysroot .", "--sandbox .", "--cpus 2", "--memory-limit 64MiB"] {
        for command in ["sweep --cpu g4,g5", "pipeline --function spin"] {
            let outcome = folder.porbeagle(&format!("{command} {option} s.toml"));
            assert_ends(outcome, 2, &[option.split(' ').next().unwrap(), "is for a program"]);
        }
    }
    assert_ends(folder.porbeagle("run s.toml"), 125, &["use `porbeagle replay`"]);
}

#[test]
fn a_field_beyond_its_buffer_is_not_written() {
    let script = "buffer = [{ name = 'packet', size = 8 }]\nstep = [{ set = { 'packet+8' = 1 } }]";
    assert_stops(script, 1, &["writes 4 bytes at packet+0x8"]);
}
