//! `invariant-load`: a loop that loads from one address in every iteration, and waits for it.

use porbeagle_sim::Cause;

use super::survey::Cpu;
use super::{Finding, Region};

const LEAST_TRIPS: f64 = 8.0;

pub fn find(region: &Region) -> Vec<Finding> {
    if region.leaf_loop().is_none() || region.trips() < LEAST_TRIPS {
        return Vec::new();
    }
    let loads = region.select(|op| {
        op.load().is_some_and(|load| {
            !load.is_on_stack
                && 2 * op.runs() > region.iterations()
                && load.registers().all(|it| region.stride(it) == Some(0))
                && !region.any(|other| other.store().is_some_and(|it| it.overlaps(&load)))
        })
    });
    // A loop that stores nothing and still loads again is polling.
    let Some(&first) = loads.first().filter(|_| region.any(|op| op.store().is_some())) else {
        return Vec::new();
    };
    // The other processors run such a load early, so its users wait for something else.
    let mut users = if region.cpu == Cpu::G4 { region.members.to_vec() } else { Vec::new() };
    users.retain(|&at| region.awaited(at).is_some_and(|it| loads.contains(&it)));
    let text = format!(
        "{} loads from the same address in every iteration.{}",
        region.quote(first),
        region.company(&loads)
    );
    let remedy = "Copy the value to a local variable before the loop. The compiler cannot while a store \
                  in the loop may alias it, as any through a `char *` may.";
    let plain =
        Vec::from_iter(loads.iter().copied().filter(|&at| region.ops[at].figures.units.len() == 1));
    let finding = Finding::new(loads, text, remedy).claiming(&plain, &[Cause::UnitBusy]);
    vec![finding.claiming(&users, &[Cause::Dependency])]
}
