//! Assembly source, both damaged and made up.

use porbeagle_isa::ppc;
use porbeagle_sim::Program;

use super::running::{machine_for, profile};
use super::{Random, damage, fuzz, sample_text};
use crate::support::Guest;

const DIRECTIVES: &str = ".byte .short .long .quad .float .double .uleb128 .sleb128 .ascii .space \
    .fill .align .balign .org .text .data .bss .section .pushsection .popsection .previous";

const LABELS: &str = "a b _start . 1b 1f .La";

fn expression(random: &mut Random, depth: usize) -> String {
    match random.below(if depth == 0 { 5 } else { 9 }) {
        0..2 => random.below(9).to_string(),
        2..4 => damage::numeral(random),
        4 => random.word(LABELS).into(),
        5 => format!("{}{}", random.word("- ~ ! +"), expression(random, depth - 1)),
        6 => format!(
            "({}){}",
            expression(random, depth - 1),
            random.word("@l @h @ha @higher @highesta")
        ),
        _ => {
            let operator = random.word("+ + - - * / % << >> & | ^ ! == < >= && ||");
            format!(
                "({}{operator}{})",
                expression(random, depth - 1),
                expression(random, depth - 1)
            )
        }
    }
}

fn operands(random: &mut Random) -> String {
    let count = random.pick(&[0, 1, 1, 1, 2, 2, 3, 3, 4, 5]);
    Vec::from_iter((0..count).map(|_| expression(random, 2))).join(",")
}

fn statement(random: &mut Random) -> String {
    const SIMPLIFIED: &str = "li lis la subi subis subic mr not slwi srwi sldi srdi clrlwi clrrwi \
        clrlslwi clrlsldi extlwi extrwi extldi extrdi inslwi insrwi insrdi rotlwi rotrwi rotrdi clrrdi \
        cmpwi cmplwi beq bne+ bdnz- bdnzt bt bla crset mtsprg mfsprg mtibatu twlti";
    let (value, name) = (expression(random, 2), random.word("c d e"));
    match random.below(14) {
        0..4 => format!("{} {}", random.word(DIRECTIVES), operands(random)),
        4 => format!("{} {name},{}", random.word(".set .comm .lcomm"), operands(random)),
        5 => format!(".size {},{value}", random.word("a b _start")),
        6 => format!("{name}={value}; .globl {name}; .type {name},@function"),
        7 => format!(".rept {}; {}; .endr", random.below(5), statement(random)),
        8 => format!(".if {value}; {}; .else; {}; .endif", statement(random), statement(random)),
        9 => format!("{} x,{}; .quad \\x; .endr", random.word(".irp .irpc"), operands(random)),
        10 => format!(
            ".macro m x,y={value}; {},\\x,\\y; .endm; m {}",
            statement(random),
            operands(random)
        ),
        11 => {
            format!("{} {}", random.pick(&Vec::from_iter(ppc::rows())).mnemonic, operands(random))
        }
        _ => format!("{} {}", random.word(SIMPLIFIED), operands(random)),
    }
}

fn assemble_and_run(random: &mut Random, folder: &Guest, source: String) -> Option<()> {
    folder.put("guest.s", source.into());
    let program = Program::open(&folder.path("guest.s")).ok()?;
    if random.one_in(16) {
        let machine = machine_for(random, program.arch());
        profile(random, folder, machine.name(), "guest.s");
    }
    Some(())
}

#[test]
fn made_up_source() {
    fuzz(400, |random, folder| {
        let [first, second] = [(); 2].map(|()| statement(random));
        let second = if random.one_in(2) { &second } else { "" };
        let source = format!("_start: nop\n1: a: nop\n{first}\n.La: {second}\n1: b:\n");
        assemble_and_run(random, folder, source)
    });
}

#[test]
fn damaged_source() {
    let sources =
        ["isa/tests/syntax/tour.s", "profiler/demos/send-queue.s", "profiler/demos/strides.s"];
    let sources = sources.map(sample_text);
    fuzz(100, |random, folder| {
        let sound = random.among(&sources);
        let source = damage::text(random, sound);
        assemble_and_run(random, folder, source)
    });
}
