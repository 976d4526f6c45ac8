//! A function's code with its costs.

use serde_json::{Value, json};

use crate::support::{Guest, assert_says, number};

/// `work` goes 10 times round a loop that holds one of 20 iterations, and a call.
const NESTED: &str = "bl work; mark; bl work; unmark; bl leaf; exit
    function leaf; divw r5,r4,r4; blr
    function unused; blr
    function work; mflr r31; li r30,10
    1: times 20
    2: lwzu r4,0(r1); bdnz 2b
    bl leaf
    addic. r30,r30,-1; bne 1b
    mtlr r31; blr
    nop; nop; nop; nop; nop; bl unused";

fn saved(source: &str, options: &str) -> Guest {
    let guest = Guest::new(source);
    guest.run(&format!("-o saved {options}"));
    guest
}

fn text(guest: &Guest, words: &str) -> String {
    let outcome = guest.porbeagle(&format!("annotate saved {words}"));
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    String::from_utf8(outcome.stdout).unwrap()
}

fn listing(guest: &Guest, words: &str) -> Value {
    let json: Value =
        serde_json::from_str(&text(guest, &format!("{words} --format json"))).unwrap();
    json["functions"][0].clone()
}

fn items<'a>(value: &'a Value, name: &str) -> &'a [Value] {
    value[name].as_array().unwrap()
}

fn instruction<'a>(listing: &'a Value, mnemonic: &str) -> &'a Value {
    let is_it = |it: &&Value| it["text"].as_str().unwrap().split(' ').next() == Some(mnemonic);
    items(listing, "instructions").iter().find(is_it).unwrap()
}

#[test]
fn instructions_and_lines_add_up_to_the_function_in_the_report() {
    let guest = Guest::new(NESTED);
    let (report, work) = (guest.run("-o saved"), listing(&guest, "work"));
    for event in ["instructions", "cycles", "l1d_misses", "branch_mispredicts"] {
        let sum = |rows: &[Value]| rows.iter().map(|it| number(&it["self"][event])).sum::<u64>();
        let own = number(&report.function("work")["self"][event]);
        assert_eq!(sum(items(&work, "instructions")), own);
        assert_eq!(sum(items(&work["source"][0], "lines")), own);
    }
}

#[test]
fn loops_nest_and_a_call_has_the_cost_of_its_own_site() {
    let guest = saved(NESTED, "");
    for (mode, entries) in [("time", 2), ("marked", 1)] {
        let work = listing(&guest, &format!("work --mode {mode}"));
        let loops = items(&work, "loops").iter();
        let loops = loops.map(|it| (number(&it["depth"]), number(&it["iterations"])));
        assert_eq!(Vec::from_iter(loops), [(0, 10 * entries), (1, 200 * entries)]);
        let call = &instruction(&work, "bl")["calls"][0];
        assert_eq!(call["function"], "leaf");
        assert_eq!(number(&call["calls"]), 10 * entries);
        assert_eq!(number(&call["total"]["instructions"]), 20 * entries);
    }
    assert_says(&text(&guest, "work"), "400 iterations of");
}

#[test]
fn a_recursive_call_is_counted_and_not_costed_twice() {
    let source = "li r3,5; bl down; exit
        function down; addic. r3,r3,-1; beqlr
        mflr r0; stwu r0,-16(r1); bl down; lwz r0,0(r1); addi r1,r1,16; mtlr r0; blr";
    let guest = saved(source, "");
    let down = listing(&guest, "down");
    let inner = &instruction(&down, "bl")["calls"][0];
    assert_eq!((number(&inner["calls"]), number(&inner["recursive_calls"])), (0, 4));
    let start = listing(&guest, "_start");
    assert_eq!(instruction(&start, "bl")["calls"][0]["total"]["instructions"], 4 * 9 + 2);
}

#[test]
fn a_call_to_a_dispatcher_that_is_already_running_has_a_cost() {
    let source = "set r3,script; bl dispatch; exit
        function dispatch; mflr r0; stwu r0,-16(r1); mtctr r3; bctrl
        lwz r0,0(r1); addi r1,r1,16; mtlr r0; blr
        function script; mflr r31; set r3,leaf; bl dispatch; mtlr r31; blr
        function leaf; blr";
    let script = listing(&saved(source, ""), "script");
    let call = &instruction(&script, "bl")["calls"][0];
    assert_eq!((number(&call["total"]["instructions"]), &call["is_exact"]), (9, &json!(false)));
}

#[test]
fn the_figures_are_those_of_the_machine_that_ran_it() {
    for (options, latency) in
        [("--cpu 7400", 2), ("--cpu 7455", 3), ("--cpu g5", 3), ("--set l1d.latency=6", 6)]
    {
        let work = listing(&saved(NESTED, options), "work");
        assert_eq!(instruction(&work, "lwzu")["timing"]["latency"], json!([latency, latency]));
    }
    let guest = Guest::new(NESTED);
    std::fs::write(guest.path("mine.toml"), "base = \"g5\"\nl1d.latency = 9").unwrap();
    guest.run("-o saved --cpu mine.toml");
    std::fs::remove_file(guest.path("mine.toml")).unwrap();
    let work = listing(&guest, "work");
    assert_eq!(instruction(&work, "lwzu")["timing"]["latency"], json!([9, 9]));
    assert_eq!(instruction(&work, "lwzu")["timing"]["traits"], json!(["cracked"]));
}

#[test]
fn a_dispatch_group_begins_where_fetch_most_often_did() {
    for (iterations, begins) in [(50, true), (1, false)] {
        let source = format!("times {iterations}; 1: addi r4,r4,1; bdnz 1b; exit");
        let start = listing(&saved(&source, "--cpu g5"), "_start");
        assert_eq!(instruction(&start, "addi")["timing"]["begins_group"], begins);
    }
}

#[test]
fn a_group_that_waited_for_fetch_ends_with_its_fetch_block() {
    for (padding, begins) in [(0, false), (7, true)] {
        let source = format!(
            "times 500; .p2align 5; .rept {padding}; nop; .endr; 1: addi r4,r5,1; bdnz 1b; exit"
        );
        let start = listing(&saved(&source, "--cpu g5"), "_start");
        assert_eq!(instruction(&start, "bdnz")["timing"]["begins_group"], begins);
    }
}

#[test]
fn what_a_run_did_not_model_is_left_out() {
    let guest = saved(NESTED, "--fidelity count");
    let (work, shown) = (listing(&guest, "work"), text(&guest, "work"));
    let load = instruction(&work, "lwzu");
    for absent in [&load["self"]["cycles"], &load["self"]["l2_misses"], &load["timing"]] {
        assert_eq!(*absent, Value::Null);
    }
    assert_says(&shown, "share count line addr instruction");
    assert_says(&shown, "400 iterations of 2.00 instructions");
}

#[test]
fn code_that_never_ran_is_folded_and_its_targets_have_names() {
    let guest = saved(NESTED, "");
    assert_says(&text(&guest, "work"), "6 instructions that never ran");
    assert_says(&text(&guest, "work --all"), "bl unused");
}

#[test]
fn an_address_picks_its_function_and_a_slip_is_explained() {
    let guest = saved(NESTED, "");
    let address = number(&listing(&guest, "work")["address"]);
    assert_eq!(listing(&guest, &format!("{:#x}", address + 8))["name"], "work");
    for (words, phrase) in [
        ("wokr", "(nearest: work)"),
        ("0x10", "no function that ran holds 0x10"),
        ("0xg", "is not an address"),
        ("work --syntax intel", "--syntax is for x86"),
    ] {
        let outcome = guest.porbeagle(&format!("annotate saved {words}"));
        assert_eq!(outcome.status, 2);
        assert_says(&outcome.stderr, phrase);
    }
}

#[test]
fn source_stays_text_and_within_the_width() {
    let guest = saved(&format!("nop # \x1b[2J\tx {}\nexit", "long ".repeat(5000)), "");
    for (show, width) in [("source", 50), ("both", 50), ("both", 80), ("source", 200)] {
        let shown = text(&guest, &format!("_start --show {show} --width {width}"));
        assert!(shown.contains(r"\u{1b}[2J") && !shown.contains(['\x1b', '\t']), "{shown}");
        assert!(shown.lines().all(|line| line.chars().count() <= width), "{shown}");
        assert!(shown.lines().count() < 50);
    }
}

#[test]
fn a_compiled_function_has_its_source_and_advice_or_the_reason_why_not() {
    let folder = Guest::new("");
    for (cpu, words, phrase) in [("g4", "", "lwz"), ("core2", "--syntax intel", "µops")] {
        folder.porbeagle(&format!("demo l2-miss --cpu {cpu} -o saved"));
        let shown = text(&folder, &format!("total_by_link {words}"));
        for phrase in ["total += order->price;", "! l2-miss", "L2 miss", phrase] {
            assert_says(&shown, phrase);
        }
        assert!(!shown.contains("%e"), "{shown}");
    }
    assert_says(&text(&folder, "total_by_link --no-source"), "The source was left out");
}
