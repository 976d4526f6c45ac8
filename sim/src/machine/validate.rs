//! Refuses machines that could not be built or simulated, with the reason.

use super::MachineError;
use super::parameters::{Parameter, Parameters};
use super::spec::{Replacement, Spec};

pub const MAX_LINE_BYTES: usize = 256;

/// The least and greatest value of a parameter, by its key.
fn range(key: &str) -> (i64, i64) {
    let (table, name) = key.rsplit_once('.').unwrap_or(("", key));
    match (table, name) {
        (_, "pvr") => (0, u32::MAX.into()),
        (_, "size") => (256, 256 << 20),
        (_, "line") => (16, MAX_LINE_BYTES as i64),
        (_, "ways") => (1, 16),
        (_, "sectors") => (1, 4),
        ("system", _) => (0, 1_000_000),
        ("bus", "turnaround_beats") => (0, 16),
        ("bus", "address_beats") => (1, 16),
        ("bus", "beat") => (1, 1000),
        ("tlb" | "branch", _) if name.ends_with("entries") => (1, 1 << 20),
        ("queues" | "renames" | "width", _) | (_, "load_misses" | "link_stack" | "unresolved") => {
            (1, 60)
        }
        ("timing" | "branch", _) => (1, 250),
        _ if table.starts_with("timing.") => (1, 250),
        _ => (1, 100_000),
    }
}

fn check_range(parameter: &Parameter) -> Result<(), String> {
    let (key, (least, greatest)) = (parameter.key(), range(parameter.key()));
    require(parameter.number().is_none_or(|number| (least..=greatest).contains(&number)), || {
        format!("{key} must be from {least} to {greatest}, not {}", parameter.value())
    })
}

pub fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

/// Address bits choose a set, so there must be a power of two of them.
pub fn check_sets(key: &str, total: u64, per_set: u64, what: &str) -> Result<(), String> {
    let sets = total / per_set;
    require(total.is_multiple_of(per_set) && sets.is_power_of_two(), || {
        let nearest = sets.next_power_of_two() * per_set;
        format!(
            "{key} must be {what} ({per_set}) times a power of two, such as {nearest}, not {total}"
        )
    })
}

fn check_cache(
    name: &str,
    size: u64,
    ways: u64,
    tag_bytes: u64,
    policy: Replacement,
) -> Result<(), String> {
    require(policy != Replacement::Plru || ways.is_power_of_two(), || {
        format!(
            "{name}.ways must be a power of two for plru: change it, or set {name}.replacement=lru"
        )
    })?;
    check_sets(&format!("{name}.size"), size, ways * tag_bytes, "the bytes in a set")
}

fn check(spec: &Spec) -> Result<(), String> {
    let Spec { l1i, l1d, l2, tlb, bus, memory, .. } = spec;
    for (key, value) in
        [("l1d.line", l1d.line), ("l2.sectors", l2.sectors), ("bus.width", bus.width)]
    {
        require(value.is_power_of_two(), || format!("{key} must be a power of two, not {value}"))?;
    }
    require(bus.width <= l1d.line, || format!("bus.width cannot exceed l1d.line ({})", l1d.line))?;
    check_cache("l1i", l1i.size, l1i.ways, l1d.line, l1i.replacement)?;
    check_cache("l1d", l1d.size, l1d.ways, l1d.line, l1d.replacement)?;
    check_cache("l2", l2.size, l2.ways, l1d.line * l2.sectors, l2.replacement)?;
    check_sets("tlb.entries", tlb.entries, tlb.ways, "tlb.ways")?;
    require(l1d.latency <= 250, || "l1d.latency must be at most 250".into())?;
    require(l2.latency >= l1d.latency, || {
        format!("l2.latency includes l1d.latency, so it must be at least {}", l1d.latency)
    })?;
    require(memory.latency >= l2.latency, || {
        format!("memory.latency includes l2.latency, so it must be at least {}", l2.latency)
    })?;
    spec.core.check()
}

pub fn build(parameters: &Parameters) -> Result<Spec, MachineError> {
    let built = parameters.iter().try_for_each(check_range).and_then(|()| {
        let spec: Spec = parameters
            .nested()
            .try_into()
            .map_err(|error: toml::de::Error| error.to_string().trim().replace('\n', " "))?;
        check(&spec).map(|()| spec)
    });
    built.map_err(MachineError)
}
