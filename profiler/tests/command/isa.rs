//! `porbeagle isa`. Figures are those of the makers' manuals, GCC's pipeline descriptions and Agner
//! Fog's tables, and words are those of the architecture books.

use serde_json::{Value, json};

use crate::support::{Guest, Outcome, assert_says};

fn text(words: &str) -> String {
    let Outcome { status, stdout, stderr } = Guest::new("").porbeagle(&format!("isa {words}"));
    assert_eq!((status, stderr.as_str()), (0, ""), "{words}");
    String::from_utf8(stdout).unwrap()
}

fn articles(words: &str) -> Vec<Value> {
    let json: Value = serde_json::from_str(&text(&format!("--format json {words}"))).unwrap();
    json["instructions"].as_array().unwrap().clone()
}

fn each(values: &[Value], key: &str) -> Vec<String> {
    values.iter().map(|it| it[key].as_str().unwrap().to_owned()).collect()
}

fn form(words: &str) -> Value {
    articles(words)[0]["forms"][0].clone()
}

fn timing(cpu: &str, instruction: &str) -> Value {
    form(&format!("--cpu {cpu} {instruction}"))["timings"][0].clone()
}

fn x86_form(name: &str, syntax: &str) -> Value {
    let article = &articles(&format!("--cpu core2 {name}"))[0];
    let mut forms = article["forms"].as_array().unwrap().iter();
    forms.find(|it| it["syntax"] == syntax).unwrap_or_else(|| panic!("no {syntax}")).clone()
}

fn refusal(words: &str) -> String {
    let Outcome { status, stdout, stderr } = Guest::new("").porbeagle(&format!("isa {words}"));
    assert_eq!((status, stdout.len()), (2, 0), "{words}");
    stderr
}

#[test]
fn powerpc_figures_are_the_published_ones() {
    for (cpu, name, unit, latency, repeat) in [
        ("7400", "lwz", "LSU", 2, 1),
        ("7400", "divw", "IU1", 19, 19),
        ("7400", "fdiv", "FPU", 31, 31),
        ("7400", "vmsumubm", "VCIU", 3, 1),
        ("g4", "lwz", "LSU", 3, 1),
        ("g4", "divw", "IU2", 23, 23),
        ("g4", "fmadd", "FPU", 5, 1),
        ("g4", "vperm", "VPU", 2, 1),
        ("g5", "add", "FXU", 2, 1),
        ("g5", "mulld", "FXU", 7, 6),
        ("g5", "lfd", "LSU", 5, 1),
        ("g5", "fsqrt", "FPU", 40, 35),
    ] {
        let it = timing(cpu, name);
        let found = json!([it["units"], it["latency"], it["repeat"]]);
        assert_eq!(found, json!([[unit], [latency, latency], [repeat, repeat]]), "{cpu} {name}");
    }
    assert_eq!(timing("7400", "mullw")["latency"], json!([2, 5]));
}

#[test]
fn x86_forms_have_their_own_encodings_and_figures() {
    for (name, syntax, encoding, latency, operations) in [
        ("add", "add r32, r32", "01 /r", json!([1, 1]), 1),
        ("mov", "mov r64, m64", "REX.W 8B /r", json!([3, 3]), 1),
        ("mov", "mov m16, r16", "66 89 /r", json!(null), 1),
        ("imul", "imul r32, r32", "0F AF /r", json!([3, 3]), 1),
        ("imul", "imul r64, r64", "REX.W 0F AF /r", json!([5, 5]), 1),
        ("div", "div r32", "F7 /6", json!([18, 42]), 4),
        ("pshufb", "pshufb xmm1, xmm2", "66 0F 38 00 /r", json!([3, 3]), 4),
        ("fmul", "fmul st(0), st(i)", "D8 C8+i", json!([5, 5]), 1),
    ] {
        let form = x86_form(name, syntax);
        let it = &form["timings"][0];
        let found = json!([form["encoding"], it["latency"], it["operations"]]);
        assert_eq!(found, json!([encoding, latency, operations]), "{syntax}");
    }
    assert_eq!(x86_form("aaa", "aaa")["only_in_bits"], 32);
    assert_eq!(x86_form("syscall", "syscall")["bytes"], "0f05");
    assert_eq!(x86_form("jmp", "jmp rel8")["only_in_bits"], json!(null));
    assert_eq!(x86_form("lock xadd", "lock xadd m32, r32")["encoding"], "F0 0F C1 /r");
    assert_eq!(x86_form("rep; stosl", "rep stosd")["encoding"], "F3 AB");
}

#[test]
fn a_word_is_drawn_as_its_fields() {
    let fields = |words: &str| {
        let form = form(words);
        let fields = form["encoding"].as_array().unwrap().iter().map(|it| {
            format!("{}@{}={}", it["name"].as_str().unwrap_or("op"), it["first_bit"], it["value"])
        });
        format!("{} {}", form["bytes"].as_str().unwrap(), Vec::from_iter(fields).join(" "))
    };
    assert_eq!(fields("lwz r3,8(r1)"), "80610008 op@0=32 rT@6=3 rA@11=1 D@16=8");
    assert_eq!(fields("blr"), "4e800020 op@0=19 BO@6=20 BI@11=0 op@16=0 BH@19=0 op@21=16 LK@31=0");
    assert_eq!(
        fields("addo. r3,r4,r5"),
        "7c642e15 op@0=31 rT@6=3 rA@11=4 rB@16=5 OE@21=1 op@22=266 Rc@31=1"
    );
    assert_eq!(
        fields("mflr r0"),
        "7c0802a6 op@0=31 rT@6=0 SPR.lo@11=8 SPR.hi@16=0 op@21=339 op@31=0"
    );
    assert_eq!(
        fields("vperm v1,v2,v3,v4"),
        "1022192b op@0=4 vT@6=1 vA@11=2 vB@16=3 vC@21=4 op@26=43"
    );
    assert_says(&text("lwz"), "│ op │ rT │ rA │ D │ │ 32 │ 3 │ 4 │ 8 │");
}

#[test]
fn a_simplified_mnemonic_says_what_it_stands_for() {
    for (name, meaning, base) in [
        ("MR.", "or. rA,rS,rS", "or"),
        ("li", "addi rT,0,SI", "addi"),
        ("slwi", "rlwinm rA,rS,n,0,31-n", "rlwinm"),
        ("cmpwi", "cmpi BF,0,rA,SI", "cmpi"),
        ("bdnz", "bc 16,0,target", "bc"),
        ("beqlr+", "bclr+ 12,4*BF+2,BH", "bclr"),
    ] {
        let article = &articles(name)[0];
        assert_eq!(article["forms"][0]["stands_for"], meaning);
        assert_eq!(article["base"]["mnemonic"], base);
    }
    assert_says(&text("bl"), "link register");
    assert_says(&text("vaddshs"), "8 signed halfwords");
}

#[test]
fn each_x86_spelling_leads_to_its_entry() {
    for (name, entries) in [
        ("MOVL", &["mov"][..]),
        ("movzbl", &["movzx"]),
        ("cltq", &["cdqe"]),
        ("fldt", &["fld"]),
        ("fildq", &["fild"]),
        ("jz", &["je"]),
        ("cmovnzl", &["cmovne"]),
        ("retq", &["ret"]),
        ("cmpltps", &["cmpps"]),
        ("fstsw", &["fnstsw"]),
        ("movq", &["movq", "mov"]),
        ("movsd", &["movsd", "movsl"]),
        ("notrack jmp *%rax", &["jmp"]),
        ("repz cmpsb", &["cmpsb"]),
        ("movl %eax,%ebx", &["mov"]),
    ] {
        assert_eq!(each(&articles(name), "mnemonic"), entries, "{name}");
    }
    assert_eq!(each(articles("fldt")[0]["forms"].as_array().unwrap(), "syntax"), ["fld m80fp"]);
}

#[test]
fn a_shared_mnemonic_shows_both_sets_unless_narrowed() {
    assert_eq!(each(&articles("fadd"), "isa"), ["ppc", "x86"]);
    assert_eq!(each(&articles("--cpu g5 and"), "isa"), ["ppc"]);
    assert_eq!(each(&articles("--cpu core2 and"), "isa"), ["x86"]);
    assert_eq!(each(&articles("add r3,r4,r5"), "isa"), ["ppc"]);
    assert_eq!(each(&articles("add %eax,%ebx"), "isa"), ["x86"]);
    assert_says(&refusal("--cpu core2 lwz"), "an instruction of PowerPC: leave out --cpu");
}

#[test]
fn bytes_are_decoded() {
    assert_eq!(form("0x80610008")["example"], "lwz r3,8(r1)");
    assert_eq!(form("48 01 D8")["example"], "add %rbx,%rax");
    assert_eq!(form("--cpu core2 0x660f6fc1")["syntax"], "movdqa xmm1, xmm2");
    assert_says(&refusal("c5 f8 77"), "`vzeroupper` belongs to x86's AVX extension");
    assert_says(&refusal("0x00000000"), "not exactly one");
}

#[test]
fn what_sets_an_instruction_apart_is_marked() {
    for (cpu, name, mark) in [
        ("g5", "lwzu", "cracked"),
        ("g5", "lwzux", "microcoded"),
        ("g4", "adde", "serializing"),
        ("g4", "fsqrt", "- - - traps, and is emulated"),
        ("g5", "dcba", "- - - traps, and is emulated"),
        ("g4", "ld", "- - - illegal on this CPU"),
        ("g5", "sync", "- 35 1 LSU, serializing, alone in its group, estimate"),
        ("g4", "eieio", "timing.order_stores_repeat is an estimate"),
        ("g4", "tlbie", "not simulated"),
        ("core2", "lgdt", "not simulated"),
        ("core2", "cpuid", "microcoded"),
    ] {
        assert_says(&text(&format!("--cpu {cpu} {name}")), mark);
    }
    assert_eq!(timing("g4", "fdiv")["is_estimate"], false);
    assert_eq!(timing("g4", "stw")["latency"], json!(null));
}

#[test]
fn figures_follow_the_machine() {
    let folder = Guest::new("");
    let machine = "base = \"g4\"\n[timing]\ndivide = { latency = 9, repeat = 7 }\n";
    std::fs::write(folder.path("quick.toml"), machine).unwrap();
    let shown = String::from_utf8(folder.porbeagle("isa --cpu quick.toml divw").stdout).unwrap();
    assert_says(&shown, " 9 7 - IU2");
    assert_eq!(timing("g5 --set l1d.latency=4", "lwz")["latency"], json!([4, 4]));
}

#[test]
fn a_refusal_says_why() {
    assert_says(&refusal("lwzz"), "no instruction is called `lwzz`: the nearest are lwz");
    assert_says(&refusal("vaddps"), "AVX extension, which Porbeagle does not run");
    assert_says(&refusal("popcntl"), "compile with -mno-popcnt");
    assert_says(&refusal("isel"), "a PowerPC after the G5");
    assert_says(&refusal("lwz r3"), "wrong operands");
    assert_says(&refusal("l\x1b[2Jé"), r"l\u{1b}[2jé");
}

#[test]
fn entries_are_listed_and_searched() {
    let list = text("");
    assert_says(&list, "PowerPC: AltiVec floating point vaddfp");
    assert_says(&list, "x86: Strings cmpsb");
    assert!(!text("--cpu g4").contains("x86"));
    let found = each(&articles("--search Byte-Reversed"), "mnemonic");
    assert_eq!(found, ["lhbrx", "lwbrx", "sthbrx", "stwbrx"]);
    assert_says(&text("--search xyzzy"), "No entry");
}

#[test]
fn text_fits_its_width_and_loses_nothing() {
    for words in ["rldicl", "bdnzflrl", "lmw", "palignr", "cmpxchg16b", "lock", "", "--search sum"]
    {
        for width in [50, 80] {
            let text = text(&format!("--width {width} {words}"));
            assert!(text.lines().all(|it| it.chars().count() <= width), "{text}");
            assert!(!text.contains('…'), "{text}");
        }
    }
}
