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
        ("{buffer}[[step]]\nset = { 'packet+14' = 1 }", "6:9", "but `packet` has only 16"),
        ("{buffer}guard = true\n[[step]]\nset = { 'packet-4' = 1 }", "7:9", "in no buffer"),
        ("{buffer}[[step]]\nset = { packet.length = 1 }", "6:9", "write \"packet.length\""),
        ("[[step]]\ncall = 'puts'\nargs = ['Greetings']", "4:9", "write { string = "),
        ("[[step]]\ncall = 'net.open'", "3:8", "`net.open` takes (eth0), but `args` has 0"),
        ("[[step]]\ncall = 'dma.le32'\nargs = [1, 2]", "4:8", "(address), but `args` has 2"),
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
    let script = "buffer = [{ name = 'packet', size = 8 }]
        step = [{ repeat = 3, set = { 'packet+4*i' = 1 } }]";
    assert_stops(script, 1, &["repeat 3 of 3", "at packet+0x8, but `packet` has only 8"]);
}

#[test]
fn a_guard_stops_the_first_byte_beyond_its_buffer() {
    let script = |keys: &str, size: u32| {
        format!(
            "buffer = [{{ name = 'packet', size = 1500, {keys} }}, {{ name = 'table', size = '8KiB' }}]
             step = [{{ call = 'memcpy', args = ['packet', 'table', {size}] }}]"
        )
    };
    for (abi, _) in [ABIS[0], ABIS[5]] {
        let replay = |keys, size| folder(abi, &script(keys, size)).porbeagle("replay -q s.toml");
        assert_ends(replay("guard = true", 1500), 0, &[]);
        assert_ends(replay("guard = true", 1501), 139, &["beyond the buffer `packet`: raise"]);
        // 1,500 bytes take 12 lines of 128.
        assert_ends(replay("guard = true, align = 128", 1536), 0, &[]);
        assert_ends(replay("guard = true, align = 128", 1537), 139, &["`packet`: raise"]);
        assert_ends(replay("guard = false", 1537), 0, &[]);
    }
}

#[test]
fn without_a_guard_an_overrun_is_not_blamed_on_the_last_buffer_alone() {
    let script = "buffer = [{ name = 'packet', size = 64 }, { name = 'table', size = 128 }]
        step = [{ call = 'poke', args = ['packet+9000', 1] }]";
    assert_stops(script, 139, &["or one before it is too small", "guard = true"]);
}

#[test]
fn a_failed_expectation_says_what_else_it_could_have_been() {
    let step = "device = [{ name = 'card', size = 4, reads = { 0 = 0x701 } }]\n[[step]]";
    let result = format!("{step}\ncall = 'peek'\nargs = ['card']\nexpect = true");
    assert_stops(&result, 1, &["returned 1793", "returns = \"u8\""]);
    assert_stops(&format!("{step}\nexpect_memory = {{ card = 1 }}"), 1, &["`expect_writes`"]);
}

#[test]
fn the_driver_must_be_named_above_the_tables() {
    let folder = folder("ppc32", "");
    folder.put("s.toml", "[[step]]\ncall = 'spin'\ndriver = 'probe.o'".into());
    assert_ends(folder.porbeagle("replay s.toml"), 2, &["above any [[table]]"]);
}
