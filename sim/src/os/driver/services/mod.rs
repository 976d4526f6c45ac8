//! What the kernel offers a driver: plain functions, in tables by name.

mod linux;
mod shared;
mod xnu;

use std::sync::Arc;

use super::flow::{Outcome, Reply, Stop};
use super::kernel::Kernel;
use super::link::Image;
use super::script::{Read, Scope, Settings, Table};
use crate::Import;
use crate::loader::Target;

/// A function of the kernel. It reads its arguments from `Kernel`, and charges its own cost.
pub type Service = fn(&mut Kernel) -> Outcome;

/// What stands in for an import.
#[derive(Clone, Copy)]
pub enum Provision {
    Function(Service),
    /// A variable of this many bytes. It is zero until `prepare` fills it, at `Kernel::symbol`.
    Data(u64),
    /// The function of `os::routines` with this name, which is guest code.
    Routine(&'static str),
}

/// Something that a step can call as if it were an entry point.
pub struct Offer {
    pub name: &'static str,
    /// A last one that ends in `...` stands for any number.
    pub parameters: &'static [&'static str],
    /// Its effect, for a starter script.
    pub about: &'static str,
    pub service: Service,
}

impl Offer {
    pub fn signature(&self) -> String {
        format!("({})", self.parameters.join(", "))
    }

    pub fn takes(&self, arguments: usize) -> bool {
        match self.parameters {
            [fixed @ .., last] if last.ends_with("...") => arguments >= fixed.len(),
            all => arguments == all.len(),
        }
    }
}

/// The services of one system. Their state is in `Kernel::state`.
pub struct ServiceSet {
    /// Tables of functions, by their C names or mangled ones.
    pub functions: &'static [&'static [(&'static str, Service)]],
    /// Variables, and their sizes.
    pub data: &'static [(&'static str, u64)],
    /// Imports that are guest code, each with its name in `os::routines`.
    pub routines: &'static [(&'static str, &'static str)],
    /// For imports that no set's tables have, such as all the methods of a class.
    pub fallback: fn(&Import) -> Option<Provision>,
    pub calls: &'static [Offer],
    /// The keys at the top of a script that are this set's.
    pub keys: &'static [&'static str],
    /// Reads those keys from the top table, for `Kernel::settings`, and declares in the scope any
    /// names that it will give with `Kernel::name`. Buffers, devices and symbols have their names.
    pub read: fn(Table, &Image, &mut Scope) -> Read<Settings>,
    /// Sets registers and fills variables, before any guest code runs.
    pub prepare: fn(&mut Kernel) -> Result<(), Stop>,
    /// Runs after every set has been prepared, and before the first step.
    pub start: Service,
    /// Is offered a `trap`, `ud2` or `int3` at `pc`, and says whether it has moved on from there.
    pub trap: fn(&mut Kernel) -> Result<bool, Stop>,
    /// Lines for a starter script, which must leave it able to run.
    pub starter: fn(&Image) -> Vec<String>,
}

impl ServiceSet {
    pub const EMPTY: Self = Self {
        functions: &[],
        data: &[],
        routines: &[],
        fallback: |_| None,
        calls: &[],
        keys: &[],
        read: |_, _, _| Ok(Arc::new(())),
        prepare: |_| Ok(()),
        start: |_| Ok(Reply::Nothing),
        trap: |_| Ok(false),
        starter: |_| Vec::new(),
    };
}

pub static ALL_SETS: [&ServiceSet; 3] = [&linux::SET, &xnu::SET, &shared::SET];

/// The first that has an import supplies it.
pub fn sets_for(target: Target) -> &'static [&'static ServiceSet] {
    static LINUX: [&ServiceSet; 2] = [&linux::SET, &shared::SET];
    static XNU: [&ServiceSet; 2] = [&xnu::SET, &shared::SET];
    if target.is_darwin() { &XNU } else { &LINUX }
}

pub fn provision(sets: &[&ServiceSet], import: &Import) -> Option<Provision> {
    let listed = sets.iter().find_map(|set| {
        let function = set.functions.iter().copied().flatten().find(|it| it.0 == import.name);
        let data = set.data.iter().find(|it| it.0 == import.name);
        let routine = set.routines.iter().find(|it| it.0 == import.name);
        (function.map(|it| Provision::Function(it.1)))
            .or(data.map(|it| Provision::Data(it.1)))
            .or(routine.map(|it| Provision::Routine(it.1)))
    });
    listed.or_else(|| sets.iter().find_map(|set| (set.fallback)(import)))
}
