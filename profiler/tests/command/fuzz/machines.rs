//! Machine files and settings. Any machine that is accepted must run a guest.

use std::collections::BTreeMap;

use porbeagle_sim::{Arch, Fidelity, InstructionSet, Machine, Parameter};

use super::engine::{assert_shortcuts_change_nothing, load};
use super::running::{MACHINES, confined, profile};
use super::{Random, damage, fuzz, guests, sample};
use crate::support::Guest;

fn run_on(random: &mut Random, folder: &Guest, text: String) -> Option<()> {
    folder.put("machine.toml", text.into());
    let machine = &Machine::open(&folder.path("machine.toml")).ok()?;
    let (arch, suffix) = match machine.instruction_set() {
        InstructionSet::PowerPc => (Arch::Ppc, ""),
        InstructionSet::X86 => (Arch::I386, "-i386"),
    };
    let file = match random.one_in(2) {
        true => guests::of_instructions(random, arch),
        false => sample(&format!(
            "profiler/demos/{}{suffix}.elf",
            random.word("packets l2-miss system-trace")
        )),
    };
    let (program, mut options) = (load(folder, file), confined(random, folder, 20_000));
    options.fidelity =
        random.pick(&[Fidelity::Cache, Fidelity::Cycle, Fidelity::Cycle, Fidelity::Cycle]);
    assert_shortcuts_change_nothing(folder, &program, machine, &options);
    if random.one_in(5) { profile(random, folder, "machine.toml", "program") } else { Some(()) }
}

fn value_for(random: &mut Random, parameter: &Parameter) -> String {
    let value = parameter.value();
    match random.below(10) {
        _ if value.parse::<bool>().is_ok() => random.word("true false").into(),
        _ if value.starts_with(char::is_alphabetic) => random.word("lru plru random fifo").into(),
        0 => damage::numeral(random),
        1..4 => (1_u64 << random.below(21)).to_string(),
        4..7 => random.word("0 1 1 1 2 3").into(),
        _ => random.word("16 31 60 250 256 1000 4095 100000 1000000").into(),
    }
}

#[test]
fn settings() {
    fuzz(15, |random, folder| {
        let mut machine = random.among(&MACHINES).clone();
        let parameters = Vec::from_iter(machine.parameters().cloned());
        let (base, mut accepted) = (format!("base = '{}'\n", machine.name()), BTreeMap::new());
        for _ in 0..random.pick(&[3, 10, 40]) {
            let parameter = random.among(&parameters);
            let (key, value) = (parameter.key(), value_for(random, parameter));
            if let Ok(changed) = machine.clone().with([(key, &*value)]) {
                machine = changed;
                accepted.insert(key, format!("{key} = '{value}'\n"));
            }
        }
        run_on(random, folder, base + &String::from_iter(accepted.into_values()))
    });
}

#[test]
fn a_g5_whose_groups_need_more_than_a_pool_has() {
    for pool in ["renames.general", "renames.condition", "queues.load_reorder"] {
        let folder = Guest::new("");
        let machine = Machine::built_in("970").unwrap().with([(pool, "1")]).unwrap();
        let program = load(&folder, sample("profiler/demos/system-trace.elf"));
        let mut options = confined(&mut Random::new(0), &folder, 20_000);
        (options.fidelity, options.timeline_bursts) = (Fidelity::Cycle, false);
        assert_shortcuts_change_nothing(&folder, &program, &machine, &options);
    }
}

#[test]
fn files() {
    fuzz(40, |random, folder| {
        let base = random.among(&MACHINES);
        let parameters = Vec::from_iter(base.parameters());
        let mut text = format!("base = '{}'\ndescription = 'A variant'\n", base.name());
        for _ in 0..3 {
            let parameter = random.pick(&parameters);
            let (key, value) = (parameter.key(), parameter.value());
            text += &match random.one_in(2) {
                true => format!("{key} = '{value}'\n"),
                false => format!("{key} = {{ value = '{value}', source = 'a manual' }}\n"),
            };
        }
        let text = damage::text(random, &text);
        run_on(random, folder, text)
    });
}
