//! `conversion`: between integers and floats, where that is more than one instruction.

use porbeagle_sim::{Cause, Change};

use super::finding::WORK;
use super::survey::Cpu;
use super::{Finding, Region};
use crate::isa::facts::{Bank, Kind};

const CAUSES: &[Cause] = &[Cause::LoadHitStore, Cause::Dependency];

pub fn find(region: &Region) -> Vec<Finding> {
    Vec::from_iter(if region.cpu == Cpu::Core2 {
        truncation(region)
    } else {
        through_memory(region)
    })
}

/// The store by which the load at `at` gets a value from the other kind of register.
fn crossing(region: &Region, at: usize) -> Option<usize> {
    let load = region.ops[at].load()?;
    let is_converted = |store: usize| {
        let producers = region.ops[store].facts.reads.iter().map(|&it| region.producer(store, it));
        producers.flatten().any(|it| region.ops[it].facts.kind == Kind::FloatToInteger)
    };
    // `stfiwx` has no displacement, so its slot goes by another name than the load's.
    let by_pointer = || {
        let store = region.before(at).find(|&it| region.ops[it].store().is_some())?;
        let is_word = region.ops[store].store()?.bytes == 4;
        let waits = !region.survey.is_timed() || region.ops[at].causes[Cause::LoadHitStore] > 0;
        (load.is_on_stack && is_word && waits && is_converted(store)).then_some(store)
    };
    let store = region.feeder(at).or_else(by_pointer)?;
    let banks = [region.ops[store].store()?.bank, load.bank];
    matches!(banks, [Bank::General, Bank::Float] | [Bank::Float, Bank::General]).then_some(store)
}

fn through_memory(region: &Region) -> Option<Finding> {
    let pairs = region.members.iter().filter_map(|&at| Some((at, crossing(region, at)?)));
    let (loads, stores): (Vec<_>, Vec<_>) = pairs.unzip();
    let found = region.blame(loads, CAUSES, |at| {
        let to_float = region.ops[at].load().is_some_and(|it| it.bank == Bank::Float);
        let way = if to_float { "an integer to a float" } else { "a float to an integer" };
        let text = format!(
            "A value goes from {way} register by way of memory, so {} waits for the store.{}",
            region.quote(at),
            region.toll(at, CAUSES)
        );
        let remedy = "Stay in one type: convert outside the loop, or keep a float counter beside the \
                      integer one. `vec_ctf` and `vec_cts` convert four values without memory. \
                      Failing that, store several values before loading the first.";
        (text, remedy)
    })?;
    Some(found.claiming(&stores, &[Cause::Dependency]).fixed_by(Change::Forward))
}

/// C truncates, which the x87 unit does only if its rounding mode is changed and changed back.
fn truncation(region: &Region) -> Option<Finding> {
    let sets_mode = |at: usize| region.ops[at].facts.kind == Kind::FloatStatus;
    let mut stores = region.of_kind(Kind::FloatToInteger);
    stores.retain(|&at| region.before(at).take(4).any(sets_mode));
    let text = format!(
        "The x87 rounding mode is changed and restored around {}, to truncate a float.",
        region.quote(*stores.first()?)
    );
    let remedy =
        "Build with `-msse3`, for `fisttp`, or with `-msse2 -mfpmath=sse`, for `cvttsd2si`.";
    Some(Finding::new(stores, text, remedy).claiming(&region.of_kind(Kind::FloatStatus), WORK))
}
