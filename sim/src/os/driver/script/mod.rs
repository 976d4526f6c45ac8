//! Reads a script, and finds all its mistakes before anything runs. `docs/replay.md` is its reference.

mod devices;
mod interrupts;
mod memory;
mod mmiotrace;
mod node;
mod scope;
mod steps;
mod value;

use std::any::Any;
use std::sync::Arc;

pub use devices::Device;
pub use interrupts::{Raise, Source};
pub use memory::{Buffer, Changes, Data, Field, Fill, Links, hexadecimal};
pub use mmiotrace::{Matching, Recorded};
pub use node::{Content, Mistake, Node, Read, Table, Time, suggestion};
pub use scope::{Files, INDEX, NEXT, PREVIOUS, Scope, WRITTEN};
pub use steps::{Caches, Call, Returns, Step};
pub use value::{Context, Expression};

use super::layout::{Arena, BUFFERS, DEVICES};
use super::link::{Drivers, Image};
use super::services::ALL_SETS;
use crate::{InstructionSet, Machine};

const KEYS: &[&str] = &[
    "driver",
    "libraries",
    "search",
    "convention",
    "instruction_limit",
    "constants",
    "buffer",
    "device",
    "stub",
    "interrupt",
    "preemption",
    "marks",
    "step",
];

/// A few seconds of the host's time, and far more than a kernel lets a driver take at once.
const USUAL_INSTRUCTION_LIMIT: u64 = 100_000_000;

/// What a set of services has made of its own table.
pub type Settings = Arc<dyn Any + Send + Sync>;

pub struct Script {
    pub name: String,
    pub text: String,
    pub buffers: Vec<Buffer>,
    pub devices: Vec<Device>,
    pub stubs: Vec<Stub>,
    pub sources: Vec<Source>,
    pub steps: Vec<Step>,
    /// How many instructions may run while the script stays in one place.
    pub instruction_limit: u64,
    /// Whether the mark is set for each call that does not say otherwise.
    pub marks_calls: bool,
    pub mark_survives_switch: bool,
    pub settings: Vec<Settings>,
    pub scope: Scope,
}

/// What the script puts in the place of an import.
pub struct Stub {
    /// For successive calls. The last one repeats.
    pub results: Vec<Expression>,
    pub is_wide: bool,
    pub cost: Time,
}

const STUB_KEYS: &[&str] = &["name", "result", "returns", "cycles"];

/// Reads a script, and links the drivers that it names.
pub fn read(
    name: &str,
    text: &str,
    files: Files,
    wanted: Option<InstructionSet>,
    machine: Option<&Machine>,
) -> Read<(Script, Image)> {
    let root = Node::parse(text)?;
    let own_keys = ALL_SETS.iter().flat_map(|set| set.keys);
    let top = root.table(&Vec::from_iter(KEYS.iter().chain(own_keys).copied()))?;
    let drivers = Drivers::open(top, &files, wanted)?;

    let mut arena = Arena(BUFFERS);
    let buffers = top.list("buffer").iter().map(|node| Buffer::place(node, &files, &mut arena));
    let mut buffers: Vec<_> = buffers.collect::<Read<_>>()?;
    let mut stubbed = Vec::new();
    for (index, node) in top.list("stub").iter().enumerate() {
        let names = node.table(STUB_KEYS)?.require("name")?.items();
        stubbed.extend(names.iter().map(|name| (name, index)));
    }
    let (image, symbols) = drivers.link(&buffers, &stubbed, machine)?;

    let mut scope = Scope::new(image.convention, files, symbols);
    for (buffer, node) in buffers.iter().zip(top.list("buffer")) {
        scope.define(node, &buffer.name, buffer.addresses.start)?;
        scope.buffers.push((buffer.name.clone(), buffer.addresses.clone()));
    }
    let mut devices = place_devices(top.list("device"), &mut scope)?;
    for (name, node) in top.read("constants", Node::entries)?.unwrap_or_default() {
        let problem = || node.mistake("a constant must be known before the run");
        let value = scope.value(node)?.constant().ok_or_else(problem)?;
        scope.define(name, name.text()?, value)?;
    }
    for (buffer, node) in buffers.iter_mut().zip(top.list("buffer")) {
        buffer.read_fields(node, &mut scope)?;
    }
    let settings = read_settings(top, &image, &mut scope)?;
    declare_kept(top.list("step"), &mut scope)?;
    let sources =
        interrupts::read((top.list("interrupt"), top.list("preemption")), &devices, &mut scope)?;
    for (index, (device, node)) in devices.iter_mut().zip(top.list("device")).enumerate() {
        device.read_behaviour(node, &mut scope, (&sources, index))?;
    }
    let stubs = top.list("stub").iter().map(|node| Stub::read(node, &mut scope));
    let stubs = stubs.collect::<Read<_>>()?;
    let reader = steps::Reader {
        scope: &mut scope,
        sources: &sources,
        devices: &devices,
        steps: Vec::new(),
    };
    let steps = reader.read(top.list("step"))?;

    let marks = top.read("marks", |it| it.table(&["calls", "survives_switch"]))?;
    let flag = |key| Ok(marks.map_or(Ok(None), |it| it.read(key, Node::flag))?.unwrap_or(false));
    let (marks_calls, mark_survives_switch) = (flag("calls")?, flag("survives_switch")?);
    let limit = top.read("instruction_limit", |it| it.integer_in(1_000_000, u64::MAX >> 1))?;
    let script = Script {
        name: name.into(),
        text: text.into(),
        buffers,
        devices,
        stubs,
        sources,
        steps,
        instruction_limit: limit.unwrap_or(USUAL_INSTRUCTION_LIMIT),
        marks_calls,
        mark_survives_switch,
        settings,
        scope,
    };
    Ok((script, image))
}

fn place_devices(nodes: &[Node], scope: &mut Scope) -> Read<Vec<Device>> {
    let (mut arena, mut devices) = (Arena(DEVICES), Vec::<Device>::new());
    for node in nodes {
        let device = Device::place(node, scope, &mut arena)?;
        let (start, end) = (device.addresses.start, device.addresses.end);
        let overlaps = |other: &&Device| start < other.addresses.end && other.addresses.start < end;
        if let Some(other) = devices.iter().find(overlaps) {
            let (name, fix) = (&other.name, "give one of them another address");
            return Err(node.mistake(format!("this device overlaps `{name}`: {fix}")));
        }
        devices.push(device);
    }
    Ok(devices)
}

fn read_settings(top: Table, image: &Image, scope: &mut Scope) -> Read<Vec<Settings>> {
    let is_used = |key: &&&str| image.sets.iter().any(|set| set.keys.contains(key));
    let others = ALL_SETS.iter().flat_map(|set| set.keys).filter(|key| !is_used(key));
    top.forbid(&Vec::from_iter(others.copied()), "a driver for that system")?;
    image.sets.iter().map(|set| (set.read)(top, image, scope)).collect()
}

/// Interrupts, stubs and devices can use what any step keeps. Steps are checked in their order.
fn declare_kept(steps: &[Node], scope: &mut Scope) -> Read<()> {
    for (key, value) in steps.iter().filter_map(|step| step.entries().ok()).flatten() {
        match key.text()? {
            "keep" | "index" if !scope.names.contains_key(value.text()?) => {
                let variable = scope.variable(value)?;
                scope.not_yet_kept.insert(variable);
            }
            "step" => declare_kept(value.items(), scope)?,
            _ => {}
        }
    }
    Ok(())
}

impl Script {
    pub fn line_of(&self, offset: usize) -> usize {
        self.text[..offset].split('\n').count()
    }
}

impl Stub {
    pub fn read(node: &Node, scope: &mut Scope) -> Read<Self> {
        let table = node.table(STUB_KEYS)?;
        let results = table.read("result", |it| scope.values(it))?;
        let returns = table.read("returns", |it| it.choice(&[("u64", ()), ("i64", ())]))?;
        Ok(Self {
            results: results.unwrap_or(vec![Expression::Number(0)]),
            is_wide: returns.is_some(),
            cost: table.read("cycles", Node::time)?.unwrap_or(Time::Cycles(0)),
        })
    }
}
