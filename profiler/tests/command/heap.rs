//! `--mode malloc`, on guests whose allocations are known by construction.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::libraries::{TOOLS, tool};
use crate::support::{Guest, Report, assert_says, number};

/// 200 blocks of 24 bytes one after another, then 1,000 and 500 together, then 300 that stay.
const GUEST: &str = "bl churn; bl pair; li r3,300; bl malloc; exit
    function churn; mflr r30; li r29,200
    1: li r3,24; bl _Znwj; bl free; addic. r29,r29,-1; bne 1b; mtlr r30; blr
    function pair; mflr r30; li r3,1000; bl malloc; mr r28,r3
    li r3,500; bl malloc; bl free; mr r3,r28; bl free; mtlr r30; blr
    function _Znwj; mflr r27; bl malloc; mtlr r27; blr
    function malloc; addi r20,r20,0x1000; mr r3,r20; blr
    function free; blr";

fn figures<const N: usize>(of: &Value, names: [&str; N]) -> [u64; N] {
    names.map(|name| number(&of[name]))
}

const SIZES: [&str; 5] = ["allocations", "frees", "bytes", "peak_bytes", "live_bytes"];

fn call(report: &Report, line: u64) -> &Value {
    let calls = report.json["heap"]["calls"].as_array().unwrap();
    calls.iter().find(|it| it["line"] == line).unwrap_or_else(|| panic!("{line}: {}", report.text))
}

#[test]
fn each_block_is_counted_once_with_its_life_and_the_peak() {
    let report = Guest::new(GUEST).run("--mode malloc --fidelity count");
    assert_eq!(figures(&report.json["heap"], SIZES), [203, 202, 6600, 1500, 300]);
    assert_eq!(figures(call(&report, 4), SIZES), [200, 200, 4800, 0, 0]);
    assert_eq!(figures(call(&report, 5), SIZES), [1, 1, 1000, 1000, 0]);
    assert_eq!(figures(call(&report, 2), SIZES), [1, 0, 300, 0, 300]);
    // A life is `bl free` and `blr`. `new` and `malloc` have 7 instructions, and `free` has 1.
    assert_eq!(figures(call(&report, 4), ["mean_life", "allocator_time"]), [2, 200 * 8]);
    assert_eq!(call(&report, 2)["mean_life"], Value::Null);
    assert_eq!(call(&report, 4)["callee"], "operator new(unsigned int)");
    assert_says(&report.text, "Live at the end 300 bytes in 1 block");
    assert_eq!(report.advisory("allocation-in-loop")["line"], 4);
}

#[test]
fn watching_changes_no_count() {
    let guest = Guest::new(GUEST);
    let (plain, watched) = (guest.run(""), guest.run("--mode malloc"));
    assert_eq!(plain.json["functions"], watched.json["functions"]);
    assert_eq!(plain.json["heap"], Value::Null);
}

#[test]
fn blocks_that_are_kept_draw_no_advice() {
    let report = Guest::new(&GUEST.replace("_Znwj; bl free", "_Znwj")).run("--mode malloc");
    assert_eq!(report.json["heap"]["peak_bytes"], 4800 + 1500);
    assert!(report.advisories("allocation-in-loop").is_empty());
}

#[test]
fn a_part_of_the_run_has_only_its_own_blocks() {
    let guest = Guest::new(GUEST);
    let report = guest.run("--mode malloc --start-at pair --stop-at free");
    assert_eq!(figures(&report.json["heap"], SIZES), [2, 0, 1500, 1500, 1500]);
}

#[test]
fn an_allocator_that_cannot_be_found_gives_no_figures() {
    let report = Guest::new("exit").run("--mode malloc");
    assert_eq!(report.json["heap"], Value::Null);
    assert_says(&report.text, "no function called `malloc`");
}

#[test]
fn saved_runs_add_up_and_have_views() {
    let guest = Guest::new(GUEST);
    guest.run("--mode malloc -o one.profile");
    let answer = |words: &str| -> Value {
        let outcome = guest.porbeagle(&format!("report --format json {words}"));
        serde_json::from_slice(&outcome.stdout).unwrap_or_else(|_| panic!("{}", outcome.stderr))
    };
    guest.porbeagle("merge -o two.profile one.profile one.profile");
    assert_eq!(figures(&answer("two.profile")["heap"], SIZES), [406, 404, 13200, 1500, 600]);
    guest.porbeagle("merge --average -o mean.profile one.profile one.profile");
    assert_eq!(answer("mean.profile")["heap"], answer("one.profile")["heap"]);

    let rows = |words: &str, count: &str| {
        let view = answer(&format!("one.profile {words}"));
        let rows = view["rows"].as_array().unwrap().iter().filter(|row| row["total"][count] != 0);
        Value::from_iter(rows.map(|row| json!([row["depth"], row["name"], row["total"][count]])))
    };
    let tree = json!([[0, "_start", 6600], [1, "churn", 4800], [1, "pair", 1500]]);
    assert_eq!(rows("--view tree", "allocated_bytes"), tree);
    let heavy = json!([[0, "pair", 1500], [1, "_start", 1500]]);
    assert_eq!(rows("--view heavy --heap peak-bytes --depth 2", "peak_bytes"), heavy);
    assert_eq!(answer("one.profile --by cycles")["by"], "cycles");

    guest.run("-o plain.profile");
    let refused = guest.porbeagle("report plain.profile --heap allocations");
    assert_eq!(refused.status, 2);
    assert_says(&refused.stderr, "--mode malloc");
}

const EVERY_FORM: &str = "#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <vector>
struct alignas(64) Wide { char bytes[128]; };
void *volatile kept;
template <class T> T *seen(T *block) { kept = block; return block; }
int main() {
    for (int i = 0; i < 500; i++) free(seen(malloc(40)));
    void *block = seen(calloc(10, 30));
    free(seen(realloc(block, 5000)));
    if (!posix_memalign(&block, 64, 700)) free(seen(block));
    free(seen(aligned_alloc(32, 96)));
    free(seen(memalign(32, 97)));
    delete[] seen(new char[11]);
    delete seen(new Wide);
    kept = strdup(\"thirteen long\");
    std::vector<int> numbers(25); kept = numbers.data();
}
";

fn built(target: &str, source: &str, flags: &str) -> Guest {
    let folder = Guest::new("");
    fs::write(folder.path("app.cc"), source).unwrap();
    tool(&folder, target, &format!("g++ -std=c++17 -g -fno-builtin {flags} -o app app.cc"));
    folder
}

fn traced(folder: &Guest) -> Report {
    folder.report(folder.command("run --mode malloc --fidelity count --json out.json app"))
}

#[test]
#[ignore = "needs the cross compilers for C++"]
fn every_form_of_allocation_counts_at_its_line() {
    for (target, flags) in TOOLS.into_iter().flat_map(|it| [(it, "-O2"), (it, "-O0 -static")]) {
        let report = traced(&built(target, EVERY_FORM, flags));
        let sizes = [40 * 500, 300, 5000, 700, 96, 97, 11, 128, 14, 100];
        for (line, bytes) in (9..).zip(sizes) {
            let expected =
                [if line == 9 { 500 } else { 1 }, bytes, if line == 17 { 14 } else { 0 }];
            let found = figures(call(&report, line), ["allocations", "bytes", "live_bytes"]);
            assert_eq!(found, expected, "line {line} on {target} {flags}");
        }
        assert_eq!(report.advisory("allocation-in-loop")["line"], 9);
    }
}

const FAMILY: &str = "#include <cstdlib>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
void *work(void *given) {
    for (int i = 0; i < 300; i++) free(malloc(100));
    free(given);
    return 0;
}
int main(int count, char **) {
    if (count > 1) return !malloc(200000);
    pthread_t threads[3];
    for (auto &thread : threads) pthread_create(&thread, 0, work, malloc(7));
    for (auto &thread : threads) pthread_join(thread, 0);
    void *inherited = malloc(50);
    for (int i = 0; i < 2; i++) {
        if (fork()) { wait(0); continue; }
        free(inherited);
        if (malloc(100000)) execl(\"./app\", \"app\", \"again\", (char *)0);
    }
}
";

#[test]
#[ignore = "needs the cross compilers for C++"]
fn threads_share_a_heap_and_each_process_has_its_own() {
    let folder = built("powerpc", FAMILY, "-O0 -pthread");
    let words = "run --mode malloc --fidelity count --cpus 2 --json out.json app";
    let report = folder.report(folder.command(words));
    assert_eq!(figures(call(&report, 6), SIZES), [900, 900, 90000, 0, 0]);
    assert_eq!(figures(call(&report, 15), SIZES), [1, 0, 50, 50, 50]);
    assert_eq!(figures(call(&report, 19), SIZES), [2, 0, 200000, 0, 200000]);
    // The children follow each other, and `exec` ends the heap that came before it.
    let peak = number(&report.json["heap"]["peak_bytes"]);
    assert!((200050..210000).contains(&peak), "{peak}");
    let calls = report.json["heap"]["calls"].as_array().unwrap();
    let given = calls.iter().find(|it| it["line"] == 13 && it["callee"] == "malloc").unwrap();
    assert_eq!(figures(given, SIZES), [3, 3, 21, 0, 0]);
}

#[test]
#[ignore = "needs g++ and valgrind on an x86-64 host"]
fn the_totals_are_valgrinds() {
    let folder = built("x86_64", EVERY_FORM, "-O1");
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--run-libc-freeres=no", "--run-cxx-freeres=no"]).arg(folder.path("app"));
    let summary = String::from_utf8(valgrind.output().unwrap().stderr).unwrap().replace(',', "");
    let names = ["allocations", "frees", "bytes", "live_bytes", "live_blocks"];
    let [allocations, frees, bytes, live, blocks] = figures(&traced(&folder).json["heap"], names);
    assert_says(&summary, &format!("in use at exit: {live} bytes in {blocks} blocks"));
    assert_says(&summary, &format!("{allocations} allocs {frees} frees {bytes} bytes allocated"));
}
