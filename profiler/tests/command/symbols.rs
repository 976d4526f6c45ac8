//! Names and lines of programs that are built, stripped and moved as their users do it.

use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::source_text::holds;
use crate::support::{Guest, Report, assert_says, number};

const TOOLS: [&str; 4] = ["powerpc", "powerpc64", "i686", "x86_64"];

const MAIN: &str = "#include <math.h>
#include <stdio.h>
unsigned work(unsigned);
unsigned (*volatile chosen)(unsigned) = work;
int main(int count, char **words) {
    char text[32];
    for (int i = 0; i < 50; i++) snprintf(text, sizeof text, \"%f\", sin(i + count));
    return chosen(20000) == 1;
}
";

const WORK: &str = "#include \"mix.h\"
unsigned work(unsigned count) { /* in the archive */
    unsigned sum = count;\n\n\n\n\n\n\n
    while (count--) sum = mix(sum);
    if (sum == 1) sum = mix(*(volatile unsigned *)0);
    return sum;
}
";

const MIX: &str = "static inline unsigned mix(unsigned x) { return x * x + 7; /* inlined */ }\n";

/// A folder with a program whose main work is in a static archive, and is called through a pointer.
struct Project {
    folder: Guest,
    tools: &'static str,
}

impl Project {
    fn new(tools: &'static str, flags: &str) -> Self {
        let project = Self { folder: Guest::new(""), tools };
        for (name, text) in [("main.c", MAIN), ("work.c", WORK), ("mix.h", MIX)] {
            std::fs::write(project.folder.path(name), text).unwrap();
        }
        project.build(flags, flags);
        project
    }

    fn build(&self, flags: &str, archive_flags: &str) {
        self.tool(&format!("gcc -O2 -c {archive_flags} work.c"));
        self.tool("ar rc libwork.a work.o");
        self.tool(&format!("gcc -O2 -static {flags} -o app main.c libwork.a -lm"));
    }

    fn tool(&self, words: &str) {
        let (tool, words) = words.split_once(' ').unwrap();
        let mut command = Command::new(format!("{}-linux-gnu-{tool}", self.tools));
        command.current_dir(self.folder.path("")).args(words.split_whitespace());
        assert!(command.status().unwrap().success(), "{words}");
    }

    fn rename(&self, from: &str, to: &str) {
        std::fs::create_dir_all(self.folder.path(to).parent().unwrap()).unwrap();
        std::fs::rename(self.folder.path(from), self.folder.path(to)).unwrap();
    }

    fn run(&self, words: &str) -> Report {
        let words = format!("run --fidelity count -o saved --json out.json {words}");
        self.folder.report(self.folder.command(&words))
    }

    fn report(&self, words: &str) -> Report {
        self.folder
            .report(self.folder.command(&format!("report --format json -o out.json {words}")))
    }
}

#[track_caller]
fn assert_complete(report: &Report) {
    let work = report.function("work");
    assert!(work["file"].as_str().is_some_and(|it| it.ends_with("/work.c")), "{work}");
    // The optimiser decides which of the function's lines its first instruction has.
    assert!((2..=11).contains(&number(&work["line"])), "{work}");
    assert_eq!(work["calls"], 1);
    assert_eq!(report.advisories("no-symbols"), Vec::<&Value>::new());
}

#[track_caller]
fn assert_cause(report: &Report, cause: &str) {
    assert_eq!(report.advisory("no-symbols")["evidence"]["cause"], cause);
}

#[test]
#[ignore = "needs the cross compilers"]
fn a_function_in_an_archive_called_through_a_pointer_has_its_file_and_line() {
    let forms = ["-gdwarf-2", "-gdwarf-3", "-gdwarf-4 -gz=zlib-gnu", "-gdwarf-5 -gz"];
    let split = ["-gdwarf-4 -gsplit-dwarf", "-gdwarf-5 -gsplit-dwarf"];
    for (tools, flags) in
        TOOLS.into_iter().flat_map(|it| forms.iter().chain(&split).map(move |flags| (it, flags)))
    {
        let project = Project::new(tools, flags);
        assert_complete(&project.run("app"));
        assert!(holds(&project.folder, "saved", "/* inlined */"), "{tools} {flags}");
        // The inlined frame's name is here as a whole MessagePack string. A line table has none.
        assert_eq!(holds(&project.folder, "saved", b"\xa3mix"), !split.contains(flags), "{flags}");
        assert!(split.contains(flags) || holds(&project.folder, "saved", "in the archive"));
    }
}

#[test]
#[ignore = "needs the cross compilers"]
fn symbols_can_be_given_for_the_run_or_afterwards() {
    let builds = TOOLS.map(|tools| (tools, "-g")).into_iter();
    for (tools, flags) in builds.chain([("powerpc64", "-g -Wl,--build-id=none")]) {
        let project = Project::new(tools, flags);
        project.tool("objcopy --only-keep-debug app app.debug");
        project.tool("strip -o bare app");
        let own_cost = project.run("app").function("work")["self"]["instructions"].clone();
        assert_cause(&project.run("bare"), "stripped");
        project.rename("saved", "old");
        for file in ["app", "app.debug"] {
            let marked = project.run(&format!("--symbols {file} --mark work bare"));
            assert_complete(&marked);
            assert_eq!(marked.json["totals"]["marked_instructions"], own_cost);
            project.folder.porbeagle(&format!("merge -o new --symbols {file} old"));
            let later = project.report("new");
            assert_complete(&later);
            assert_eq!(later.function("work")["self"]["instructions"], own_cost);
            assert!(holds(&project.folder, "new", "in the archive"));
        }
        project.build(flags, "-g -O0");
        for words in ["run --symbols app bare", "report --symbols app old"] {
            let outcome = project.folder.porbeagle(words);
            assert_eq!(outcome.status, 2);
            assert_says(&outcome.stderr, "is from another build");
        }
    }
}

#[test]
#[ignore = "needs powerpc-linux-gnu-gcc"]
fn a_debug_file_is_found_by_its_link_and_checked() {
    let project = Project::new("powerpc", "-g -Wl,--build-id=none");
    project.tool("objcopy --only-keep-debug app app.debug");
    project.tool("objcopy --strip-all --add-gnu-debuglink=app.debug app");
    assert_complete(&project.run("app"));
    project.rename("app.debug", ".debug/app.debug");
    assert_complete(&project.run("app"));

    let filed = format!("store{}app.debug", project.folder.path("").display());
    project.rename(".debug/app.debug", &filed);
    assert_complete(&project.run("--debug-dir store app"));
    let lost = project.run("app");
    assert_cause(&lost, "debug-file-not-found");
    assert_says(&lost.text, "looked for app.debug beside the program");

    project.tool(&format!("objcopy --remove-section=.comment {filed} app.debug"));
    assert_cause(&project.run("app"), "debug-file-mismatch");
}

#[test]
#[ignore = "needs i686-linux-gnu-gcc"]
fn a_debug_file_is_found_by_build_id() {
    let project = Project::new("i686", "-g -Wl,--build-id=0xabcdef0123");
    project.tool("objcopy --only-keep-debug app app.debug");
    project.rename("app.debug", "store/.build-id/ab/cdef0123.debug");
    project.tool("strip app");
    assert_complete(&project.run("--debug-dir store app"));
    assert_says(&project.run("app").text, ".build-id/ab/cdef0123.debug");
    assert_complete(&project.report("--debug-dir store saved"));
}

#[test]
#[ignore = "needs the cross compilers"]
fn only_the_users_own_code_is_said_to_lack_lines() {
    for tools in TOOLS {
        let project = Project::new(tools, "");
        let report = project.run("app");
        assert_cause(&report, "built-without-g");
        let names = ["for main, work.", "for work, main."];
        let message = report.advisory("no-symbols")["message"].as_str().unwrap();
        assert!(names.iter().any(|it| message.contains(it)), "{message}");
        project.build("-g", "");
        assert_says(
            &project.run("app").text,
            "no source lines for work. That code was built without -g",
        );
    }
}

#[test]
#[ignore = "needs powerpc-linux-gnu-gcc"]
fn a_moved_tree_saves_the_same_bytes_and_an_edited_one_is_doubted() {
    let project = Project::new("powerpc", "-g");
    let saved = || std::fs::read(project.folder.path("saved")).unwrap();
    project.run("app");
    let first = saved();
    let file = std::fs::File::options().append(true).open(project.folder.path("work.c")).unwrap();
    file.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
    assert_says(&project.run("app").text, "work.c is newer than the program");
    assert_cause(&project.report("--source-path . saved"), "source-changed");

    project.rename("work.c", "moved/work.c");
    assert_cause(&project.run("app"), "source-not-found");
    let map = format!("--source-map {}=moved", project.folder.path("").display());
    for options in ["--source-path moved", &map] {
        assert_complete(&project.run(&format!("{options} app")));
        assert!(saved() == first, "{options}");
    }
}

#[test]
#[ignore = "needs the cross compilers"]
fn a_source_file_is_checked_against_its_md5() {
    for tools in TOOLS {
        let project = Project::new(tools, "");
        // The test vector for "abc" in RFC 1321.
        let digest = "md5 0x900150983cd24fb0d6963f7d28e17f72";
        let source = format!(
            ".file 0 \".\" \"abc.c\" {digest}\n.file 1 \"abc.c\" {digest}
            .abiversion 2\n.globl _start\n_start: .loc 1 1\nnop\nnop\n"
        );
        let source =
            if tools == "powerpc64" { source } else { source.replace(".abiversion 2", "") };
        std::fs::write(project.folder.path("sum.s"), source).unwrap();
        project.tool("gcc -nostdlib -static -Wa,--gdwarf-5 -o sum sum.s");
        for (text, complaints) in [("abc", 0), ("abd", 1)] {
            std::fs::write(project.folder.path("abc.c"), text).unwrap();
            let report = project.run("--max-instructions 2 sum");
            assert_eq!(
                report.advisories("no-symbols").len(),
                complaints,
                "{tools} {}",
                report.text
            );
        }
    }
}
