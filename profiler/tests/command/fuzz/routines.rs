//! Random calls of libSystem's routines, and of the kernels' services for drivers.

use std::collections::BTreeSet;
use std::path::Path;

use porbeagle::Arch;

use super::engine::load;
use super::running::{confined, machine_for, record};
use super::scripts::{KEXT, MODULE, RECORDING, replay, script_and_driver};
use super::{Random, fuzz};
use crate::macho::writer::Image;
use crate::support::{replace_import, repository};

/// Formats, numbers and names. As a path, each stays in the sandbox.
const TEXTS: [&str; 16] = [
    "file",
    "r+",
    "w",
    "",
    "%s %n%d",
    "%*.*f %a",
    "%2$s %1$lld",
    "%99999999999d",
    "%5[^a-]%c%ls",
    "%Y %c %j %U %s %Z",
    "-0x1.8p+99999999999",
    "99999999999999999999",
    "hw.ncpu",
    "a=b",
    "ab:c::",
    "fileXXXXXX",
];

/// The names in the tables of each source file under `folder`. Those of one file belong together.
fn families(folder: &Path) -> Vec<Vec<String>> {
    let paths = BTreeSet::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    let of_path = |path: &Path| {
        if path.is_dir() {
            return families(path);
        }
        let source = std::fs::read_to_string(path).unwrap();
        let rows = source
            .lines()
            .filter(|line| line.trim_start().trim_start_matches('(').starts_with('"'));
        let quoted = rows.flat_map(|row| row.split('"').skip(1).step_by(2));
        let is_name = |it: &&str| {
            it.len() > 1
                && !it.starts_with(char::is_numeric)
                && it.chars().all(|it| it.is_ascii_alphanumeric() || "_.".contains(it))
        };
        vec![quoted.filter(is_name).map(String::from).collect()]
    };
    paths.iter().flat_map(|path| of_path(path)).filter(|names| !names.is_empty()).collect()
}

/// Puts a value in a register. r14 to r17 hold a stream, a block and the last two results.
fn set_argument(random: &mut Random, register: usize) -> String {
    match random.below(10) {
        0..2 => format!("li r{register},{}", random.below(5)),
        2..4 => format!("address r{register},text{}", random.below(TEXTS.len())),
        4..6 => format!("address r{register},buffer+{}", 64 * random.below(3)),
        6..8 => format!("mr r{register},r{}", 14 + random.below(4)),
        _ => format!("load r{register},numbers+{}", 8 * random.below(32)),
    }
}

#[test]
fn libsystem() {
    let families = families(&repository().join("sim/src/os/darwin/libc"));
    fuzz(100, |random, folder| {
        let family = random.among(&families);
        let called = [(); 6].map(|()| random.among(family).as_str());
        let mut source =
            "export main; enter; address r3,text0; address r4,text2; bl fopen; mr r14,r3
            li r3,64; bl malloc; mr r15,r3; mr r16,r3; mr r17,r14\n"
                .to_owned();
        for name in called {
            source.extend((3..11).map(|register| set_argument(random, register) + "\n"));
            source += &format!("lfd f1,0(r15); lfd f2,8(r15); bl {name}; mr r17,r16; mr r16,r3\n");
            source += &format!("load r3,numbers+{}; stp r3,0(r15)\n", 8 * random.below(32));
        }
        source += "leave; .data; .p2align 3; numbers:";
        let is_wild = random.one_in(2);
        source.extend((0..32).map(|_| match random.awkward().rotate_left(random.pick(&[0, 32])) {
            _ if is_wild => ".quad -1\n".into(),
            number => format!(".quad {number:#x}\n"),
        }));
        source += "buffer:";
        source.extend(
            (0..64).map(|_| format!(".long {}\n", random.awkward() as u32 * random.pick(&[0, 1]))),
        );
        source.extend(
            TEXTS.iter().enumerate().map(|(at, text)| format!("text{at}: .asciz \"{text}\"\n")),
        );
        let mut imports = BTreeSet::from_iter(called.into_iter().chain(["fopen", "malloc"]));
        imports.remove("exit");
        let arch = if is_wild { Arch::Ppc64 } else { random.pick(&[Arch::Ppc, Arch::Ppc64]) };
        folder.put("source", source.clone().into());
        let program =
            load(folder, Image::program(arch, &source).calls(&Vec::from_iter(imports)).bytes());
        record(&program, machine_for(random, arch), &confined(random, folder, 20_000)).map(drop)
    });
}

/// A step that calls `name` with `first` and then random arguments, some of them `known` names.
fn step(random: &mut Random, name: &str, first: &str, known: &mut String) -> String {
    let arguments = [(); 6].map(|()| match random.below(8) {
        0..2 => random.below(5).to_string(),
        2 => format!("{{ string = '{}' }}", random.pick(&TEXTS)),
        3..6 => random.word(known).into(),
        6 => (random.awkward() as i32).to_string(),
        _ => (random.awkward() as u32).to_string(),
    });
    let kept = format!("kept{}", known.len());
    *known += &format!(" '{kept}'").repeat(3);
    format!("{{ call = '{name}', args = [{first}{}], keep = '{kept}' }},\n", arguments.join(", "))
}

fn services(kernel: &str) -> Vec<Vec<String>> {
    let all = repository().join("sim/src/os/driver/services");
    [families(&all.join(kernel)), families(&all.join("shared"))].concat()
}

/// Calls a few services of one family, through imports that the sound steps of `script` do not need.
fn call_services(kernel: &str, script: &'static str, known: &str, spare: [&str; 3]) {
    let families = services(kernel);
    fuzz(60, |random, folder| {
        let (_, mut driver) = script_and_driver(random, &[script]);
        let (family, mut known, mut steps) = (random.among(&families), known.into(), String::new());
        for old in &spare[..random.pick(&[1, 2, 3])] {
            let name = random.among(family);
            replace_import(&mut driver, old, name);
            steps += &step(random, name, "", &mut known);
        }
        let (head, rest) = script.split_once("  # Steps that may be replaced").unwrap();
        let script = format!("{head}{steps}{}", &rest[rest.find("\n]").unwrap()..]);
        replay(random, folder, &script, &driver, RECORDING)
    });
}

#[test]
fn linux_services() {
    let spare =
        ["wait_for_completion_timeout", "_raw_spin_unlock_irqrestore", "_raw_spin_lock_irqsave"];
    call_services("linux", MODULE, "'frame' 'copy' 'nic' 'port' 'eth0'", spare);
}

#[test]
fn xnu_services() {
    let spare = [
        "_ZN18IOTimerEventSource16timerEventSourceEP8OSObjectPFvS1_PS_E",
        "_ZN24IOBufferMemoryDescriptor11withOptionsEmjj",
        "_ZN13IOCommandGate11commandGateEP8OSObjectPFiS1_PvS2_S2_S2_E",
    ];
    call_services("xnu", KEXT, "'byte' 'provider' 'registers'", spare);
}

#[test]
fn iokit_methods() {
    const LAST: &str = "  { call = \"iokit_stop\"";
    let families = services("xnu/iokit");
    fuzz(60, |random, folder| {
        let (script, driver) = script_and_driver(random, &[KEXT]);
        let mut known = "'byte' 'card' 'provider' 'registers'".to_owned();
        let object = match random.below(7) {
            0 => "card".into(),
            1 => "provider".into(),
            member => format!("[card+{}]", 72 + 4 * member),
        };
        let family = random.among(&families);
        let first = format!("'{object}', {{ string = '{}' }}, ", random.among(family));
        let step = step(random, "iokit_call", &first, &mut known);
        replay(random, folder, &script.replace(LAST, &(step + LAST)), &driver, RECORDING)
    });
}
