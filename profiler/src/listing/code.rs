//! Finds a function's instructions, those that never ran included.

use std::ops::Range;

use porbeagle_isa::flow::Flow;

use super::{Cost, Instruction, lines};
use crate::isa::LONGEST;
use crate::profile::{FunctionRow, Profile, Scope};
use crate::symbols::Name;

/// Where a direct branch leads.
pub struct Target {
    pub address: u64,
    /// The function that holds it and its offset there, unless it is within the listed one.
    pub function: Option<(Name, u64)>,
}

/// Code with no symbol is taken to run on to the next function.
fn extent(profile: &Profile, function: &FunctionRow) -> Range<u64> {
    let Some(start) = function.address else { return 0..0 };
    let later = profile.rows.all.iter().filter_map(|row| row.address).filter(|&it| it > start);
    let end = function.size.map(|size| start.saturating_add(size)).or_else(|| later.min());
    start..end.unwrap_or(u64::MAX)
}

/// Only an address that ran is known to start an instruction, so decoding falls in with each of
/// those. Without a symbol, nothing else has been kept.
pub fn instructions<'a>(
    profile: &'a Profile,
    scope: Scope,
    function: &'a FunctionRow,
) -> Vec<Instruction<'a>> {
    let Range { start: mut address, end } = extent(profile, function);
    let mut all = Vec::new();
    while address < end {
        let next_site = |from| profile.sites_in(from..=end - 1, Scope::Whole).next();
        let ran = next_site(address).is_some_and(|site| site.address == address);
        let limit = next_site(address + 1).map_or(end, |site| site.address);
        let found = (ran || function.size.is_some())
            .then(|| instruction(profile, scope, function, address, ran))
            .flatten()
            .filter(|it| ran || it.addresses.end <= limit);
        address = found.as_ref().map_or(limit, |it| it.addresses.end.min(limit));
        all.extend(found);
    }
    all
}

fn instruction<'a>(
    profile: &'a Profile,
    scope: Scope,
    function: &FunctionRow,
    address: u64,
    ran: bool,
) -> Option<Instruction<'a>> {
    let mut code = profile.code_from(address);
    let bytes: [u8; LONGEST] = std::array::from_fn(|_| code.next().unwrap_or(0));
    let text = profile.isa.disassemble(address, &bytes).or(ran.then(|| "(unknown)".into()))?;
    let decoded = profile.isa.decode(address, &bytes);
    let length = decoded.as_ref().map_or(profile.isa.alignment(), |it| it.length);
    let branch = match decoded.map(|it| it.flow) {
        Some(Flow::Branch(branch)) => Some(branch),
        _ => None,
    };
    let target = branch.and_then(|branch| branch.target).map(|address| {
        let holder = profile.function_at(address).and_then(|row| {
            let offset = address - row.address?;
            let is_elsewhere = row.address != function.address && row.size.is_some();
            (offset == 0 || is_elsewhere).then(|| (row.name.clone(), offset))
        });
        let never_ran = profile.targets.get(&address).map(|symbol| (Name::of_symbol(symbol), 0));
        Target { address, function: never_ran.or(holder) }
    });
    let mut cost = Cost::default();
    for site in profile.sites_in(address..=address, scope) {
        cost.add(&Cost { counts: site.counts(), causes: site.causes().collect() });
    }
    Some(Instruction {
        addresses: address..address.saturating_add(length),
        text,
        target,
        is_straight: branch.is_none(),
        cost,
        figures: None,
        origins: lines::origins(profile, address),
        calls: Vec::new(),
        advice: Vec::new(),
    })
}
