//! Sign posts, marks and remote control.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Guest, assert_says, number};

/// What `CHUD.h` compiles to, by the ids of XNU's `kdebug.h`. A `spin` is 3 instructions and its count.
pub const MACROS: &str = "\
    .macro post code, type, value=0; set r3,0x210a0000+\\code*4+\\type; li r4,\\value; \
        li r5,2; li r6,3; li r7,4; system 171; .endm; \
    .macro command number, value=0; set r3,0x21500000+\\number*4; li r4,\\value; system 171; .endm; \
    .macro spin count; times \\count; bdnz .; .endm;";

fn guest(source: &str) -> Guest {
    Guest::new(&format!("{MACROS} {source}"))
}

fn fields(list: &Value, names: &[&str]) -> Value {
    let rows = list.as_array().unwrap().iter();
    rows.map(|row| Value::from_iter(names.iter().map(|&name| row[name].clone()))).collect()
}

const NESTED: &str = "post 1,1,10; spin 1000; post 2,1,20; spin 500; post 2,2; post 0x31,0,30
    post 1,2,40
    post 5,2
    post 6,1; exit";

#[test]
fn intervals_nest_and_hold_their_arguments_and_counts() {
    let guest = guest(NESTED);
    std::fs::write(guest.path("codes"), "0x1 Frame\n0x2 Decode block\n0x4000 Beyond\n").unwrap();
    let report = guest.run("--mode system-trace --sign-posts codes");
    let system = &report.json["system"];
    assert_eq!(
        fields(&system["sign_posts"], &["code", "name", "kind", "args", "depth", "wait_cycles"]),
        json!([
            [1, "Frame", "interval", [10, 2, 3, 4], 0, 0],
            [2, "Decode block", "interval", [20, 2, 3, 4], 1, 0],
            [0x31, "0x31", "point", [30, 2, 3, 4], 1, 0],
        ])
    );
    assert_eq!(system["sign_posts"][0]["end_args"], json!([40, 2, 3, 4]));
    let cycles = |index: usize| number(&system["sign_posts"][index]["cpu_cycles"]);
    assert!(cycles(1) >= 500 && cycles(0) >= cycles(1) + 1000 && cycles(2) == 0);
    // The loop, and the 8 instructions of the end.
    let totals = system["sign_post_totals"].as_array().unwrap();
    assert_eq!(totals.iter().find(|it| it["code"] == 2).unwrap()["counts"]["instructions"], 511);
    assert_says(&report.text, "codes:3: 0x4000 is outside 0 to 0x3FFF, and is ignored");
    assert_says(
        &report.text,
        "0x5 had 1 end with no begin on its thread, as at _start (guest.s:4)",
    );
    assert_says(
        &report.text,
        "0x6 had 1 begin with no end on its thread, as at _start (guest.s:5)",
    );
    assert_eq!(report.json["totals"], guest.run("").json["totals"]);
}

#[test]
fn a_folder_of_code_files_names_the_sign_posts_of_a_saved_profile() {
    let guest = guest(NESTED);
    std::fs::create_dir(guest.path("codes")).unwrap();
    for (name, text) in [("a", "\u{feff}31 Tick\r"), ("b", "0x31 Tock"), (".DS_Store", "\0\0")] {
        std::fs::write(guest.path("codes").join(name), text).unwrap();
    }
    guest.run("--mode system-trace -o saved");
    let outcome = guest.porbeagle("report saved --table sign-posts --sign-posts codes");
    assert_says(&String::from_utf8(outcome.stdout).unwrap(), "Tick(30, 2, 3, 4) point");
    assert_eq!(outcome.stderr.lines().count(), 1);
    assert_says(&outcome.stderr, "0x31 clash: it is Tick in codes/a:1 and Tock in codes/b:1");
    for (words, cause) in [
        ("report saved --sign-posts guest.s", "names no sign post"),
        ("report saved --sign-posts missing", "\"missing\" does not exist"),
        ("report saved --sign-posts codes -o codes/a", "would overwrite"),
        ("run --sign-posts codes guest.s", "add --mode system-trace"),
    ] {
        let outcome = guest.porbeagle(words);
        assert_eq!(outcome.status, 2, "{words}");
        assert_says(&outcome.stderr, cause);
    }
}

#[test]
fn remote_control_records_each_stretch_from_a_start_to_a_stop() {
    let guest = guest(
        "command 0; command 2; li r20,3
        1: bl hidden; command 4; bl shown; command 5; subic. r20,r20,1; bne 1b
        exit
        function hidden; spin 5000; blr
        function shown; spin 100; blr",
    );
    for fidelity in ["count", "cycle"] {
        let report =
            guest.run(&format!("--remote --mode system-trace --fidelity {fidelity} -o saved"));
        // The call, the function, and the 5 instructions of the stop.
        assert_eq!(report.total("instructions"), 3 * (1 + 104 + 5));
        assert_eq!(report.function("shown")["calls"], 3);
        assert!(report.functions().iter().all(|it| it["name"] != "hidden"));
        assert_eq!(report.json["left_out"]["between"], 2 * (2 + 1 + 5004 + 5));
        assert_eq!(report.json["left_out"]["after"], 2 + 3);
        assert_eq!(report.json["system"]["elapsed_cycles"], report.json["totals"]["cycles"]);
        assert_eq!(report.json["system"]["threads"][0]["intervals"], 3);
        // Opening a profile checks that its counts by path and by address agree.
        assert_eq!(guest.porbeagle("report saved").status, 0);
    }
    let whole = guest.run("");
    assert_eq!(whole.function("hidden")["calls"], 3);
    assert_says(&whole.text, "the whole run was recorded all the same");
}

#[test]
fn a_start_needs_remote_access() {
    // The exit status is the low byte of the status: chudNotInitialized, then ...NotAcquired.
    for (source, status) in [("", -11_997), ("command 0;", -18_997)] {
        let report = guest(&format!("{source} command 4; system 1")).run("--remote");
        assert_eq!((report.status, report.total("instructions")), (status & 0xff, 0));
        assert_says(&report.text, "chudStartRemotePerfMonitor failed");
    }
}

#[test]
fn a_thread_marks_itself() {
    let report = guest("spin 50; command 6,1; spin 100; command 6,0; spin 50; exit").run("");
    assert_eq!(report.total("marked_instructions"), 103 + 5);
}

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/linux/chud.c");

const ABIS: [(&str, &str); 4] =
    [("powerpc", "ppc"), ("powerpc64", "ppc64"), ("i686", "i386"), ("x86_64", "x86_64")];

fn compile(folder: &Guest, compiler: &str, flags: &str) {
    std::fs::create_dir_all(folder.path("CHUD")).unwrap();
    std::fs::write(folder.path("CHUD/CHUD.h"), folder.porbeagle("chud").stdout).unwrap();
    let mut command = Command::new(compiler);
    command.current_dir(folder.path("")).args(flags.split(' ')).arg(PROGRAM);
    let strict = "-I. -Wall -Wextra -pedantic -Wconversion -Wshadow -Wundef -Werror";
    assert!(command.args(strict.split(' ')).status().unwrap().success(), "{compiler} {flags}");
}

#[test]
#[ignore = "needs cross compilers and QEMU"]
fn the_header_works_on_every_abi_and_is_harmless_elsewhere() {
    let folder = Guest::new("");
    for ((abi, qemu), level) in ABIS.into_iter().flat_map(|it| [(it, "-O0"), (it, "-O2")]) {
        compile(&folder, &format!("{abi}-linux-gnu-gcc"), &format!("-std=c89 -g -static {level}"));
        let report =
            folder.report(folder.command("run --remote --mode system-trace --json out.json a.out"));
        let elsewhere =
            Command::new(format!("qemu-{qemu}")).arg(folder.path("a.out")).output().unwrap();
        // Three times the sums of 0 to 4,999 and of 0 to 99.
        assert_eq!(elsewhere.stdout, b"0 -10999 37507350\n");
        assert_eq!(report.stdout, elsewhere.stdout);
        let posts = fields(&report.json["system"]["sign_posts"], &["code", "args"]);
        let frames =
            (0..3).map(|it| [json!([0x2a, [it, 2, 3, u32::MAX]]), json!([0x3fff, [1, 0, 0, 0]])]);
        assert_eq!(posts, Value::from_iter(frames.flatten()), "{abi} {level}");
        assert_eq!(report.json["system"]["sign_post_totals"][0]["line"], 23);
        let decode = report.function("decode");
        assert_eq!([&decode["calls"], &decode["marked_calls"]], [3, 3]);
    }
}

#[test]
#[ignore = "needs cross compilers"]
fn the_header_compiles_without_a_warning_in_every_dialect() {
    let folder = Guest::new("");
    for (abi, _) in ABIS {
        for flags in ["-std=c99 -fPIC", "-std=c17 -D__KERNEL__", "-std=c11 -DCHUD_DISABLE"] {
            compile(&folder, &format!("{abi}-linux-gnu-gcc"), &format!("-c -O2 {flags}"));
        }
    }
    for abi in ["powerpc", "i686", "x86_64"] {
        for dialect in ["c++98", "c++20"] {
            let flags = format!("-c -O2 -x c++ -Wold-style-cast -std={dialect}");
            compile(&folder, &format!("{abi}-linux-gnu-g++"), &flags);
        }
    }
}

#[test]
#[ignore = "needs cross compilers"]
fn a_replayed_driver_records_sign_posts() {
    let folder = Guest::new("");
    let source = "#include <CHUD/CHUD.h>
        int send(int size) {
            chudRecordSignPost(7, chudBeginIntervalSignPost, size, 0, 0, 4);
            return chudRecordSignPost(7, chudEndIntervalSignPost, 0, 0, 0, 0);
        }";
    std::fs::write(folder.path("nic.c"), source).unwrap();
    let script = "driver = 'nic.o'\n[[step]]\ncall = 'send'\nargs = [1500]\nrepeat = 2\nexpect = 0";
    std::fs::write(folder.path("nic.toml"), script).unwrap();
    for ((abi, _), place) in
        ABIS.into_iter().flat_map(|it| [(it, "-D__KERNEL__"), (it, "-U__KERNEL__")])
    {
        let mut compiler = Command::new(format!("{abi}-linux-gnu-gcc"));
        compiler.current_dir(folder.path("")).args(["-c", "-O2", "-ffreestanding", place, "nic.c"]);
        assert!(
            compiler
                .arg(concat!("-I", env!("CARGO_MANIFEST_DIR"), "/include"))
                .status()
                .unwrap()
                .success()
        );
        let report =
            folder.report(folder.command("replay --mode system-trace --json out.json nic.toml"));
        let post = json!([7, "interval", [1500, 0, 0, 4]]);
        let posts = fields(&report.json["system"]["sign_posts"], &["code", "kind", "args"]);
        assert_eq!((report.status, posts), (0, json!([post, post])), "{abi} {place}");
    }
}
