//! The steps of a script.

use super::devices::Device;
use super::interrupts::{Raise, Source};
use super::memory::{Changes, Field};
use super::node::{Content, Node, Read, Table, Time};
use super::scope::{INDEX, Scope};
use super::value::Expression;
use crate::os::convention::Kind;

const KEYS: &[&str] = &[
    "name",
    "call",
    "args",
    "repeat",
    "index",
    "expect",
    "returns",
    "keep",
    "mark",
    "set",
    "copy",
    "caches",
    "raise",
    "wait",
    "expect_memory",
    "expect_writes",
    "step",
];

/// A call that a script makes.
pub struct Call {
    /// The function, as it was written.
    pub name: String,
    pub function: Expression,
    pub arguments: Vec<(Kind, Expression)>,
    /// Whether the script sets the mark for it. Absent if it does not say.
    pub mark: Option<bool>,
}

/// The type of a function's result.
#[derive(Clone, Copy)]
pub struct Returns {
    pub bits: u32,
    pub is_signed: bool,
}

#[derive(Clone, Copy)]
pub enum Caches {
    Cold,
    Warm,
}

/// Each repeat does these in order.
#[derive(Default)]
pub struct Step {
    /// Where it is written.
    pub at: usize,
    /// Its number, such as "3.1", and its name.
    pub title: String,
    pub repeat: u64,
    /// A variable that counts the repeats, for the steps within.
    pub index: Option<usize>,
    pub changes: Changes,
    pub caches: Option<Caches>,
    pub raises: Vec<Raise>,
    pub call: Option<Call>,
    pub returns: Option<Returns>,
    pub keep: Option<usize>,
    /// For successive repeats. The last one repeats.
    pub expected: Vec<Expression>,
    pub wait: Option<Time>,
    /// The steps within, by their places in the list of all steps.
    pub steps: Vec<usize>,
    pub expected_memory: Vec<Field>,
    pub expected_writes: Vec<Writes>,
}

/// All that one repeat must write to a register.
pub struct Writes {
    pub device: usize,
    pub offset: u64,
    pub values: Vec<Expression>,
}

impl Call {
    /// The keys `call`, `args` and `mark`.
    pub fn read(table: Table, scope: &mut Scope) -> Read<Option<Self>> {
        let Some(node) = table.get("call") else {
            return table.forbid(&["args", "mark"], "`call`").map(|()| None);
        };
        let function = scope.function(node)?;
        let (name, given) = (node.text()?.trim(), table.list("args").len());
        if let Some(offer) = scope.offer(name).filter(|offer| !offer.takes(given)) {
            let problem = format!("`{name}` takes {}, but `args` has {given}", offer.signature());
            return Err(table.get("args").unwrap_or(node).mistake(problem));
        }
        let arguments = table.list("args").iter().map(|it| argument(it, scope));
        Ok(Some(Self {
            name: node.text()?.into(),
            function,
            arguments: arguments.collect::<Read<_>>()?,
            mark: table.read("mark", Node::flag)?,
        }))
    }
}

fn argument(node: &Node, scope: &mut Scope) -> Read<(Kind, Expression)> {
    if let Content::Table(_) = node.content
        && let Some(wide) = node.table(&["u64", "string"])?.get("u64")
    {
        return Ok((Kind::Wide, scope.value(wide)?));
    }
    let value = scope.value(node)?;
    if value.constant().is_some_and(|it| !fits(it, 8 * scope.convention.word() as u32)) {
        return Err(node.mistake("this needs more than a register: write { u64 = ... }"));
    }
    Ok((Kind::Word, value))
}

/// Whether `bits` bits can hold `value`, as a signed number or an unsigned one.
pub fn fits(value: u64, bits: u32) -> bool {
    value.unbounded_shr(bits) == 0 || (value as i64) >> (bits - 1) == -1
}

/// Reads steps into one list, whose first is the group of the outermost ones.
pub struct Reader<'a> {
    pub scope: &'a mut Scope,
    pub sources: &'a [Source],
    pub devices: &'a [Device],
    pub steps: Vec<Step>,
}

impl Reader<'_> {
    pub fn read(mut self, nodes: &[Node]) -> Read<Vec<Step>> {
        (self.scope.locals, self.scope.is_in_steps) = (&[INDEX], true);
        self.steps.push(Step { repeat: 1, ..Step::default() });
        self.steps[0].steps = self.group(nodes, "")?;
        Ok(self.steps)
    }

    fn group(&mut self, nodes: &[Node], prefix: &str) -> Read<Vec<usize>> {
        nodes.iter().zip(1..).map(|(node, n)| self.step(node, format!("{prefix}{n}"))).collect()
    }

    fn step(&mut self, node: &Node, number: String) -> Read<usize> {
        let table = node.table(KEYS)?;
        let index = table.read("index", |it| self.scope.variable(it))?;
        let changes = self.scope.changes(table)?;
        let call = Call::read(table, self.scope)?;
        if call.is_none() {
            table.forbid(&["expect", "returns", "keep"], "`call`")?;
        }
        if KEYS[1..]
            .iter()
            .all(|key| matches!(*key, "repeat" | "index") || table.get(key).is_none())
        {
            return Err(node.mistake("this step does nothing: give it a function to `call`"));
        }
        let name = table.read("name", Node::text)?.or(call.as_ref().map(|call| &*call.name));
        let returns = table.read("returns", returns)?;
        let bits = returns.map_or(8 * self.scope.convention.word() as u32, |it| it.bits);
        let expected = table.read("expect", |it| self.scope.values(it))?.unwrap_or_default();
        if let Some(at) =
            expected.iter().position(|it| it.constant().is_some_and(|it| !fits(it, bits)))
        {
            let problem = format!("the result has {bits} bits: for more, add returns = \"u64\"");
            return Err(table.list("expect")[at].mistake(problem));
        }
        let repeat = table.read("repeat", |it| it.integer_in(0, 1 << 40))?.unwrap_or(1);
        if let Some(unused) = table.list("expect").get(repeat as usize).filter(|_| repeat > 0) {
            let fix = format!("give the step repeat = {}", expected.len());
            return Err(unused.mistake(format!("this result would never be checked: {fix}")));
        }
        let caches = [("cold", Caches::Cold), ("warm", Caches::Warm)];
        let raises = table.list("raise").iter().map(|it| Raise::read(it, self.sources));
        let step = Step {
            at: node.at,
            title: name.map_or(format!("step {number}"), |name| format!("step {number} ({name})")),
            repeat,
            index,
            changes,
            caches: table.read("caches", |it| it.choice(&caches))?,
            raises: raises.collect::<Read<_>>()?,
            call,
            returns,
            keep: table.read("keep", |it| self.scope.variable(it))?,
            expected,
            wait: table.read("wait", Node::time)?,
            steps: self.group(table.list("step"), &format!("{number}."))?,
            expected_memory: self.scope.fields(table.get("expect_memory"))?,
            expected_writes: self.writes(table.get("expect_writes"))?,
        };
        self.steps.push(step);
        Ok(self.steps.len() - 1)
    }

    fn writes(&mut self, node: Option<&Node>) -> Read<Vec<Writes>> {
        let entries = node.map_or(Ok(&[][..]), Node::entries)?;
        let writes = entries.iter().map(|(key, values)| {
            let address = self.scope.value(key)?.constant();
            let register = self.devices.iter().enumerate().find_map(|(index, device)| {
                let offset = address?.wrapping_sub(device.base());
                (offset < device.size()).then_some((index, offset))
            });
            let problem = "this must be a device's register, such as \"registers+0x10\"";
            let (device, offset) = register.ok_or_else(|| key.mistake(problem))?;
            let values = values.items().iter().map(|it| self.scope.value(it));
            Ok(Writes { device, offset, values: values.collect::<Read<_>>()? })
        });
        writes.collect()
    }
}

fn returns(node: &Node) -> Read<Returns> {
    let types = ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"];
    let index = node.choice(&Vec::from_iter(types.into_iter().zip(0..)))?;
    Ok(Returns { bits: 8 << (index % 4), is_signed: index >= 4 })
}
