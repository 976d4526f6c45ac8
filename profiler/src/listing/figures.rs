//! Each instruction's latency, repeat rate and dispatch group, on the machine of the run.

use porbeagle_sim::{Cause, Machine};

use super::{Cost, Instruction};
use crate::profile::Profile;
use crate::record::Target;

/// The machine of the run, built again from its saved parameters. Their names tell which built-in
/// machine has its pipeline.
pub fn machine(profile: &Profile) -> Option<Machine> {
    let saved = &profile.machine.parameters;
    let shared =
        |machine: &Machine| machine.parameters().filter(|it| saved.contains_key(it.key())).count();
    let distance = |it: &Machine| it.parameters().count() + saved.len() - 2 * shared(it);
    let namesake = Machine::built_in(&profile.machine.name).ok().filter(|it| distance(it) == 0);
    let all = Machine::built_in_names().filter_map(|names| Machine::built_in(names[0]).ok());
    let base = namesake.or_else(|| all.min_by_key(distance))?;
    let settings = base
        .parameters()
        .filter_map(|it| saved.get_key_value(it.key()).filter(|(_, value)| **value != it.value()));
    let settings = Vec::from_iter(settings.map(|(key, value)| (key.as_str(), value.as_str())));
    base.with(settings).ok()
}

/// Dispatch groups depend on where fetch began. A run therefore starts again at an instruction that
/// was reached more often by a branch than from the one before it.
pub fn add(profile: &Profile, machine: &Machine, instructions: &mut [Instruction]) {
    let runs = instructions.chunk_by_mut(|before, after| {
        before.is_straight
            && before.addresses.end == after.addresses.start
            && after.count() <= before.count().saturating_mul(2)
    });
    let mut count_before = 0;
    for run in runs {
        describe(profile, machine, run);
        if run[0].count() > count_before
            && let Some(split) = starved_at(profile, run)
        {
            describe(profile, machine, &mut run[split..]);
        }
        count_before = run[run.len() - 1].count();
    }
}

fn describe(profile: &Profile, machine: &Machine, run: &mut [Instruction]) {
    let is_64_bit = matches!(profile.target, Target::Ppc64 | Target::X86_64);
    let (start, end) = (run[0].addresses.start, run[run.len() - 1].addresses.end);
    let code = Vec::from_iter(profile.code_from(start).take((end - start) as usize));
    for (instruction, figures) in run.iter_mut().zip(machine.figures(start, &code, is_64_bit)) {
        instruction.figures = Some(figures);
    }
}

/// Decode does not wait to fill a group. If the first after a taken branch was waiting for fetch, it
/// ended with its fetch block.
fn starved_at(profile: &Profile, run: &[Instruction]) -> Option<usize> {
    let joins =
        |it: &&Instruction| it.figures.as_ref().is_some_and(|it| it.begins_group == Some(false));
    let group = &run[..1 + run[1..].iter().take_while(joins).count()];
    let words: u64 = profile.machine.parameters.get("width.fetch")?.parse().ok()?;
    let split = (1..group.len()).find(|&it| group[it].addresses.start.is_multiple_of(4 * words));
    split.filter(|_| Cost::of(group).main_stall() == Some(Cause::Fetch))
}
