//! The bottleneck, in words.

use porbeagle_sim::{Cause, DispatchWidth};

use crate::pipeline::{Bottleneck, Chain, Instruction, Resource, View};
use crate::wording::{self, percent};

/// The most links, registers or users of a unit that are named.
const MOST_NAMED: usize = 5;

/// `1 cycle`, `3 cycles`, `2.50 cycles`.
pub fn so_many(amount: f64, noun: &str) -> String {
    match amount.fract() == 0.0 {
        true => wording::counted(amount as u64, noun),
        false => format!("{amount:.2} {}", wording::plural(noun)),
    }
}

pub fn slots(demand: f64, width: DispatchWidth) -> String {
    let (noun, width) = match width {
        DispatchWidth::Instructions(width) => ("instruction", width),
        DispatchWidth::Group => ("group", 1),
        DispatchWidth::MicroOps(width) => ("fused micro-op", width),
    };
    format!("{} at {width} a cycle", so_many(demand, noun))
}

/// The first few different `items`.
fn some(items: impl Iterator<Item = String>, separator: &str) -> String {
    let mut named = Vec::new();
    for item in items {
        if named.len() == MOST_NAMED && !named.contains(&item) {
            named.push("more".into());
            break;
        } else if !named.contains(&item) {
            named.push(item);
        }
    }
    named.join(separator)
}

pub fn registers(chain: &Chain) -> String {
    some(chain.links.iter().map(|it| it.register.clone()), ", ")
}

fn quoted(instruction: &Instruction) -> String {
    format!("`{}`", Vec::from_iter(instruction.text.split_whitespace()).join(" "))
}

pub fn of(view: &View) -> String {
    let measure = &view.measure;
    let each = if measure.iterations.is_some() { " per iteration" } else { "" };
    match (measure.bottleneck, &measure.chain) {
        (Bottleneck::Resource(pressure), _) => match pressure.resource {
            Resource::Dispatch(width) => {
                format!("dispatch width: {}.", slots(pressure.demand, width))
            }
            Resource::Units(pool) => {
                let users = view.instructions.iter().filter(|it| {
                    it.figures.units.iter().any(|it| *it == pool.name || pool.includes.contains(it))
                });
                let mnemonics = users.filter_map(|it| it.text.split_whitespace().next());
                let name = match (pool.name.strip_prefix('p'), pool.units) {
                    (Some(port), 1) => format!("port {port}, which is"),
                    (Some(_), _) => format!("ports {}, which are each", pool.name),
                    (None, 1) => format!("the {}, which is", pool.name),
                    (None, units) => format!("the {units} {} units, which are each", pool.name),
                };
                format!(
                    "{name} busy for {}{each} with {}.",
                    so_many(pressure.cycles, "cycle"),
                    some(mnemonics.map(|it| format!("`{it}`")), ", ")
                )
            }
        },
        (Bottleneck::FrontEnd, _) => {
            let has_decoders = measure
                .pressures
                .iter()
                .any(|it| matches!(it.resource, Resource::Dispatch(DispatchWidth::MicroOps(_))));
            format!(
                "{}. Instructions arrive no faster, and nothing later holds them up. A taken branch \
                 or the end of a fetch block cuts a cycle short, so unroll or align the loop.{}",
                if has_decoders { "fetch, decode or renaming" } else { "fetch" },
                match measure.causes[Cause::Dependency] > measure.cycles() / 2 {
                    true => " The profile charges each late instruction for its own wait.",
                    false => "",
                }
            )
        }
        (Bottleneck::Stall { cause, instruction }, _) => {
            let instruction = &view.instructions[instruction];
            let source = instruction.source.as_ref();
            format!(
                "{}: {} of the cycles go on {}, above all at {} ({}).{}",
                part(cause),
                percent(measure.causes[cause], measure.cycles()),
                wording::cause(cause).trim_start_matches("in "),
                quoted(instruction),
                source.map_or(format!("{:#x}", instruction.address), ToString::to_string),
                match cause {
                    Cause::Dependency => {
                        " No chain through registers explains that, so look for one through memory, \
                         or for mispredicted branches that keep work from overlapping."
                    }
                    _ => "",
                }
            )
        }
        (Bottleneck::Chain, chain) => chain.as_ref().map_or(String::new(), |chain| {
            let links = chain.links.iter().map(|it| {
                format!("{} ({})", quoted(&view.instructions[it.instruction]), it.latency)
            });
            let tie = measure.pressures.iter().find(|it| it.cycles >= chain.cycles);
            let caveat = tie.map_or(String::new(), |pressure| {
                let name = match pressure.resource {
                    Resource::Dispatch(_) => "dispatch",
                    Resource::Units(pool) => pool.name,
                };
                format!(" Breaking it alone would gain nothing, since {name} needs as long.")
            });
            format!(
                "a dependence chain through {}, of {}{each}: {}.{caveat}",
                registers(chain),
                so_many(chain.cycles, "cycle"),
                some(links, " → ")
            )
        }),
    }
}

/// The part of the machine, or of the code, that a cause points to.
fn part(cause: Cause) -> &'static str {
    match cause {
        Cause::Fetch | Cause::InstructionMiss => "fetch",
        Cause::Decode => "decode",
        Cause::QueueFull => "full queues",
        Cause::UnitBusy => "busy units",
        Cause::Dependency => "latency",
        Cause::Serialization => "serialization",
        Cause::SlowOperation => "slow operations",
        Cause::PartialWrite => "partial writes",
        Cause::Mispredict => "branch prediction",
        Cause::LoadHitStore => "load after store",
        Cause::StoreQueue | Cause::TlbMiss | Cause::L1dMiss | Cause::L2Miss => "memory",
        Cause::Device => "a device",
        Cause::System => "the system",
        _ => "the pipeline's width",
    }
}
