//! The symbol table, and the evaluation of expressions against it.

use std::collections::HashMap;
use std::mem;
use std::rc::Rc;

use super::error::{AssemblyError, Fault, Result, fail, quote, suggestion};
use super::expression::{Expression, Step};
use super::limits;
use super::source::Statement;
use super::value::{Meaning, Value};
use crate::ppc::syntax::names;

/// One definition of a symbol. `.set` and numbered labels make several under one name.
pub type SymbolId = usize;

/// How hard an evaluation tries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// The value can wait, so use only what is certain.
    Early,
    /// The layout depends on the value.
    Now,
    /// The whole source has been read.
    Final,
}

enum State {
    Undefined,
    Known(Value),
    Deferred(Expression),
    BeingEvaluated,
}

struct Entry {
    name: Rc<str>,
    state: State,
    /// The line that defines it as a label.
    label_line: Option<u32>,
    /// The register that has the same name.
    register: Option<Value>,
}

#[derive(Default)]
pub struct Symbols {
    entries: Vec<Entry>,
    /// The definition in force for each name. Numbered labels stand under `1b` and `1f`.
    current: HashMap<Rc<str>, SymbolId>,
    deferred: Vec<(SymbolId, Statement)>,
    /// The addresses of sections. Until the source has been read, only the first is known.
    pub bases: Vec<u64>,
    depth: usize,
}

impl Symbols {
    pub fn named(&mut self, name: &str) -> SymbolId {
        self.current.get(name).copied().unwrap_or_else(|| self.add(name))
    }

    fn add(&mut self, name: &str) -> SymbolId {
        let register = names::register(name).map(Value::register);
        let name = Rc::<str>::from(name);
        self.current.insert(name.clone(), self.entries.len());
        self.entries.push(Entry { name, state: State::Undefined, label_line: None, register });
        self.entries.len() - 1
    }

    pub fn next_numbered(&mut self, label: u64) -> SymbolId {
        self.named(&format!("{label}f"))
    }

    pub fn last_numbered(&self, label: u64) -> Option<SymbolId> {
        self.current.get(format!("{label}b").as_str()).copied()
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.current
            .get(name)
            .is_some_and(|&id| !matches!(self.entries[id].state, State::Undefined))
    }

    pub fn define_label(&mut self, name: &str, value: Value, line: u32) -> Result<()> {
        let id = match name.parse() {
            Ok(label) => {
                let id = self.next_numbered(label);
                self.current.remove(&self.entries[id].name);
                self.current.insert(format!("{label}b").into(), id);
                id
            }
            Err(_) if name.starts_with(|first: char| first.is_ascii_digit()) => {
                return fail(0, "a label is a number, or a name that starts with no digit");
            }
            Err(_) => self.fresh(name, 0)?,
        };
        self.entries[id].state = State::Known(value);
        self.entries[id].label_line = Some(line);
        Ok(())
    }

    /// Gives `name` a value from here on.
    pub fn assign(&mut self, name: &str, value: Expression, statement: &Statement) -> Result<()> {
        let id = self.fresh(name, value.at)?;
        self.entries[id].state = match self.evaluate(&value, Effort::Early, false) {
            Ok(value) => State::Known(value),
            Err(fault) if fault.premature => {
                self.deferred.push((id, statement.clone()));
                State::Deferred(value)
            }
            Err(fault) => return Err(fault),
        };
        Ok(())
    }

    /// An entry for a new definition of `name`. Uses that came before any definition share the
    /// first.
    fn fresh(&mut self, name: &str, at: usize) -> Result<SymbolId> {
        let id = self.named(name);
        match self.entries[id] {
            Entry { label_line: Some(line), .. } => {
                let fix = "rename one, or use numbered labels such as `1:`, which may repeat";
                fail(at, format!("{} is already defined on line {line}: {fix}", quote(name)))
            }
            Entry { state: State::Undefined, .. } => Ok(id),
            _ => Ok(self.add(name)),
        }
    }

    /// Works out the symbols that had to wait for later ones.
    pub fn settle(&mut self) -> Result<(), AssemblyError> {
        for (id, statement) in mem::take(&mut self.deferred) {
            self.value(id, Effort::Final).map_err(|fault| statement.error(fault))?;
        }
        Ok(())
    }

    /// Each name that has a value, and whether it is a label.
    pub fn defined(&self) -> impl Iterator<Item = (&str, Value, bool)> {
        self.entries.iter().enumerate().filter_map(|(id, entry)| match entry.state {
            State::Known(value) if self.current.get(&entry.name) == Some(&id) => {
                Some((&*entry.name, value, entry.label_line.is_some()))
            }
            _ => None,
        })
    }

    /// `value` as a plain number, which for a label is its address.
    pub fn absolute(&self, value: Value, at: usize) -> Result<i64> {
        let Meaning::Offset(section) = value.meaning else { return Ok(value.number) };
        match self.bases.get(section) {
            Some(&base) => Ok(value.number.wrapping_add_unsigned(base)),
            None => premature(at, "this address is not known yet: subtract a label of its section"),
        }
    }

    /// With `registers_first`, a name such as `f1` is the register even if a label has it too.
    pub fn evaluate(
        &mut self,
        expression: &Expression,
        effort: Effort,
        registers_first: bool,
    ) -> Result<Value> {
        let (at, mut stack) = (expression.at, Vec::new());
        for &step in &expression.steps {
            let value = match step {
                Step::Value(value) => value,
                Step::Symbol(id, at) => match &self.entries[id] {
                    Entry { register: Some(register), state, label_line, .. }
                        if registers_first
                            && (label_line.is_some() || matches!(state, State::Undefined)) =>
                    {
                        *register
                    }
                    _ => self.value(id, effort).map_err(|fault| Fault { at, ..fault })?,
                },
                Step::Apply(operator) => {
                    let (b, a): (Value, Value) =
                        stack.pop().zip(stack.pop()).expect("an operator follows its operands");
                    let (a, b, meaning) = match operator.meaning(a.meaning, b.meaning) {
                        Some(meaning) => (a.number, b.number, meaning),
                        None => (self.absolute(a, at)?, self.absolute(b, at)?, Meaning::Number),
                    };
                    let Some(number) = operator.apply(a, b) else {
                        return fail(at, "this divides by zero");
                    };
                    Value { number, meaning }
                }
            };
            stack.push(value);
        }
        match expression.half {
            Some(half) => Ok(half.of(self.absolute(stack[0], at)?)),
            None => Ok(stack[0]),
        }
    }

    fn value(&mut self, id: SymbolId, effort: Effort) -> Result<Value> {
        let entry = &mut self.entries[id];
        match entry.state {
            State::Known(value) => return Ok(value),
            _ if effort == Effort::Early => return premature(0, ""),
            State::Undefined => {
                return entry.register.map_or_else(|| self.undefined(id, effort), Ok);
            }
            _ => {}
        }
        let State::Deferred(expression) = mem::replace(&mut entry.state, State::BeingEvaluated)
        else {
            return fail(0, format!("{} is defined in terms of itself", quote(&entry.name)));
        };
        if self.depth == limits::NESTING {
            let depth = self.depth;
            return fail(
                0,
                format!("over {depth} symbols wait on each other: define them in order"),
            );
        }
        self.depth += 1;
        let value = self.evaluate(&expression, effort, false)?;
        self.depth -= 1;
        self.entries[id].state = State::Known(value);
        Ok(value)
    }

    fn undefined(&self, id: SymbolId, effort: Effort) -> Result<Value> {
        let name = &*self.entries[id].name;
        let (quoted, number) = (quote(name), name.trim_end_matches('f'));
        if effort == Effort::Now {
            return fail(0, format!("the value of {quoted} is needed here: define it earlier"));
        }
        if number.parse::<u64>().is_ok() {
            return fail(0, format!("no `{number}:` comes after this: `{number}b` looks back"));
        }
        if names::register(&name.replace(|c: char| c.is_ascii_digit(), "0")).is_some() {
            return fail(0, format!("{quoted} is no label, and registers end at 31 (cr at 7)"));
        }
        let fix = foreign_spelling(name)
            .or_else(|| suggestion(name, self.defined().map(|(name, ..)| name)));
        let fix = fix.unwrap_or("define it in this file, as nothing else is linked in".into());
        fail(0, format!("{quoted} is not defined: {fix}"))
    }
}

/// The fix for a number or a register that is written as another assembler would have it.
fn foreign_spelling(name: &str) -> Option<String> {
    let name = name.to_ascii_lowercase();
    let prefixes = [
        ("$", ""),
        ("gpr", "r"),
        ("fpr", "f"),
        ("fp", "f"),
        ("fr", "f"),
        ("vr", "v"),
        ("crf", "cr"),
    ];
    prefixes.into_iter().find_map(|(theirs, ours)| {
        let rest = name.strip_prefix(theirs)?;
        let spelling = format!("{ours}{rest}");
        if names::register(&spelling).is_some() {
            return Some(format!("write the register as `{spelling}`"));
        }
        let is_number = theirs == "$" && rest.starts_with(|first: char| first.is_ascii_hexdigit());
        is_number.then(|| "write a number with no `$`, and with `0x` if it is hexadecimal".into())
    })
}

fn premature<T>(at: usize, message: &str) -> Result<T> {
    Err(Fault { at, message: message.into(), premature: true })
}
