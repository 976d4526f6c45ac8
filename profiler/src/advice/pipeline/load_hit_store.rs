//! `load-hit-store`: a load that waits for a recent store to the same place.

use porbeagle_sim::{Cause, Change};

use super::survey::Cpu;
use super::{Finding, Region};
use crate::isa::Access;
use crate::isa::facts::{Bank, Operand};

const CAUSES: &[Cause] = &[Cause::LoadHitStore];

const SAVE_LESS: &str =
    "Inline the function, or give its common case a path that saves no registers.";

pub fn find(region: &Region) -> Vec<Finding> {
    let mut loads = region.select(|op| op.access == Some(Access::Load));
    if !region.survey.is_timed() {
        loads.retain(|&at| {
            pair(region, at).is_some_and(|(_, stored, loaded)| {
                !forwards(region.cpu, stored, loaded)
                    || region.cpu != Cpu::Core2 && loaded.is_on_stack
            })
        });
    }
    let found = region.blame(loads, CAUSES, |at| {
        let (what, remedy) = diagnose(region, at);
        (format!("{} {what}.{}", region.quote(at), region.toll(at, CAUSES)), remedy)
    });
    Vec::from_iter(found.map(|it| it.fixed_by(Change::Forward)))
}

/// The store that feeds the load at `at`, with the operands of the two.
fn pair(region: &Region, at: usize) -> Option<(usize, Operand, Operand)> {
    let store = region.feeder(at)?;
    Some((store, region.ops[store].store()?, region.ops[at].load()?))
}

/// Whether the load can take the store's data before that reaches the cache.
fn forwards(cpu: Cpu, store: Operand, load: Operand) -> bool {
    let skipped = load.offset.wrapping_sub(store.offset);
    let is_within = skipped >= 0 && skipped + load.bytes <= store.bytes;
    let is_aligned_part = store.bytes >= 8 && load.bytes >= 4 && skipped % load.bytes == 0;
    is_within && (cpu != Cpu::Core2 || skipped == 0 || is_aligned_part)
}

fn diagnose(region: &Region, at: usize) -> (String, String) {
    let apart = match region.cpu {
        Cpu::G5 => {
            " If it must be loaded, put the load in a later dispatch group than the store, \
                    which saves a flush."
        }
        Cpu::G4 => " If it must be loaded, put other work between the two.",
        Cpu::Core2 => "",
    };
    let Some((store, stored, loaded)) = pair(region, at) else {
        let (what, remedy) = unseen_store(region, at);
        return (what.into(), remedy.into());
    };
    let is_restored = region.cycle.is_none()
        && loaded.is_on_stack
        && region.ops[at].facts.writes.iter().all(|it| {
            region.ops[store].facts.reads.contains(it) && region.producer(store, *it).is_none()
        });
    let store = region.quote(store);
    let what = format!("loads what {store} has just stored");
    if !forwards(region.cpu, stored, loaded) {
        let what = format!(
            "overlaps {store}, but with another size or start, so the data cannot be forwarded and \
             it waits for the store to reach the cache"
        );
        let remedy = "Load with the address and size of the store. Join or split the pieces in \
                      registers, with shifts or shuffles.";
        (what, remedy.into())
    } else if stored.bank != loaded.bank && [stored.bank, loaded.bank].contains(&Bank::Vector) {
        let remedy = "Keep the value in one unit: splat, permute and select in the vector unit.";
        (what, format!("{remedy}{apart}"))
    } else if is_restored {
        (format!("restores what {store} has only just saved"), SAVE_LESS.into())
    } else if loaded.is_on_stack {
        let remedy = "Keep the value in a register: do not take its address or make it `volatile`, \
                      and have fewer values live at once.";
        (what, format!("{remedy}{apart}"))
    } else {
        let remedy = "Keep the value in a local variable, and store it once at the end. The compiler \
                      cannot while another pointer may alias it, which `restrict` rules out.";
        (what, format!("{remedy}{apart}"))
    }
}

fn unseen_store(region: &Region, at: usize) -> (&'static str, &'static str) {
    let is_on_stack = region.ops[at].load().is_some_and(|it| it.is_on_stack);
    match region.cpu {
        Cpu::Core2 => (
            "waits for a recent store that overlaps it with another size or start, or that lies a \
             multiple of 4 KiB away",
            "Load with the address and size of the store. If the two are in different arrays, move \
             one by a few cache lines.",
        ),
        _ if is_on_stack && region.cycle.is_none() => (
            "reloads a stack slot before its store is done, as when a short function restores what it saved",
            SAVE_LESS,
        ),
        _ => (
            "waits for a recent store to the same place, made through another pointer or in an \
             earlier iteration or call",
            "Carry the last value in a local variable. If it is a counter in a table, alternate \
             between copies of the table and add them up afterwards.",
        ),
    }
}
