//! A machine as a flat list of dotted keys, which is how users see and change it.

use std::collections::BTreeMap;

use toml::{Table, Value};

use super::MachineError;

/// Where a parameter's value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// A document or measurement.
    Source(String),
    /// No source gives it, for this reason.
    Estimate(String),
    /// The user gave it, with no source.
    Given,
}

/// One setting of a machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    key: String,
    value: Value,
    origin: Origin,
}

impl Parameter {
    pub(super) fn given(key: &str, value: &str) -> Self {
        Self { key: key.trim().into(), value: value.trim().into(), origin: Origin::Given }
    }

    /// The dotted name, such as `l2.size`.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The value, in a form that `Machine::with` accepts.
    pub fn value(&self) -> String {
        match self.value {
            Value::String(ref text) => text.clone(),
            Value::Integer(number) => self.spell(number),
            ref other => other.to_string(),
        }
    }

    /// A number as this parameter's values are written.
    pub(super) fn spell(&self, number: i64) -> String {
        let mut units = [(20, "MiB"), (10, "KiB")].into_iter();
        match units.find(|(shift, _)| self.is_size() && number > 0 && number % (1 << shift) == 0) {
            Some((shift, unit)) => format!("{}{unit}", number >> shift),
            None if matches!(&*self.key, "cpu.pvr" | "cpu.signature") => format!("{number:#010x}"),
            None => number.to_string(),
        }
    }

    /// Where the value comes from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub(super) fn number(&self) -> Option<i64> {
        self.value.as_integer()
    }

    fn is_size(&self) -> bool {
        self.key.ends_with(".size")
    }

    /// Reads a value that was written as text as a number, size or switch, if it is one.
    fn interpret(&mut self) {
        let Value::String(text) = &self.value else { return };
        let text = text.to_ascii_lowercase();
        let size = || {
            // A cache's kilobyte is always 1024 bytes, however it is spelt.
            let binary = format!("{}ib", text.trim_end_matches(['i', 'b']));
            let bytes = binary.parse::<bytesize::ByteSize>().ok().filter(|_| self.is_size())?;
            i64::try_from(bytes.as_u64()).ok().map(Value::Integer)
        };
        let plain = text.parse().ok().filter(|value: &Value| value.is_integer() || value.is_bool());
        self.value = plain.or_else(size).unwrap_or_else(|| text.as_str().into());
    }
}

/// Lists a file's parameters. A table's `source` or `estimate` covers everything within it, and
/// `{ value = 3, source = "..." }` is the long form of `3`.
pub fn flatten(table: Table) -> Result<Vec<Parameter>, MachineError> {
    let mut parameters = Vec::new();
    add(String::new(), Value::Table(table), Origin::Given, &mut parameters)?;
    Ok(parameters)
}

fn add(
    key: String,
    value: Value,
    mut origin: Origin,
    to: &mut Vec<Parameter>,
) -> Result<(), MachineError> {
    let Value::Table(table) = value else {
        to.push(Parameter { key, value, origin });
        return Ok(());
    };
    let (about, contents): (Vec<_>, Vec<_>) =
        table.into_iter().partition(|(name, _)| name == "source" || name == "estimate");
    for (name, text) in about {
        let Value::String(text) = text else {
            return Err(MachineError(format!("the `{name}` of {key:?} must be text in quotes")));
        };
        origin = if name == "source" { Origin::Source(text) } else { Origin::Estimate(text) };
    }
    contents.into_iter().try_for_each(|(name, value)| {
        let key = match name.as_str() {
            _ if key.is_empty() => name,
            "value" => key.clone(),
            _ => format!("{key}.{name}"),
        };
        add(key, value, origin.clone(), to)
    })
}

#[derive(Clone, Debug, Default)]
pub struct Parameters(BTreeMap<String, Parameter>);

impl Parameters {
    pub fn iter(&self) -> impl Iterator<Item = &Parameter> {
        self.0.values()
    }

    /// Adds or replaces a parameter.
    pub fn define(&mut self, mut parameter: Parameter) {
        parameter.interpret();
        self.0.insert(parameter.key.clone(), parameter);
    }

    /// Replaces a parameter that exists with a value of the same type.
    pub fn change(&mut self, mut new: Parameter) -> Result<(), MachineError> {
        let written = new.value();
        new.key.make_ascii_lowercase();
        new.interpret();
        let old = self.0.get(&new.key).ok_or_else(|| self.unknown(&new.key))?;
        if !old.value.same_type(&new.value) {
            let wanted = match old.value {
                Value::Integer(_) if old.is_size() => "a size",
                Value::Integer(_) => "a whole number",
                Value::Boolean(_) => "true or false",
                _ => "a word",
            };
            let (key, example) = (&new.key, old.value());
            return Err(MachineError(format!(
                "{key} takes {wanted}, such as {example}, not {written:?}"
            )));
        }
        self.define(new);
        Ok(())
    }

    fn unknown(&self, key: &str) -> MachineError {
        let likeness = |known: &&String| strsim::jaro_winkler(key, known);
        let nearest = self.0.keys().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let suggestion = nearest.filter(|known| likeness(known) > 0.8);
        MachineError(format!(
            "this machine has no parameter {key:?}{}; `porbeagle cpus NAME` lists them",
            suggestion.map_or(String::new(), |known| format!(" (did you mean {known}?)"))
        ))
    }

    /// The parameters as nested tables again.
    pub fn nested(&self) -> Table {
        fn insert(table: &mut Table, key: &str, value: &Value) {
            match key.split_once('.') {
                None => drop(table.insert(key.into(), value.clone())),
                Some((outer, inner)) => {
                    if let Value::Table(table) = table.entry(outer).or_insert(Table::new().into()) {
                        insert(table, inner, value);
                    }
                }
            }
        }
        let mut table = Table::new();
        self.iter().for_each(|parameter| insert(&mut table, &parameter.key, &parameter.value));
        table
    }
}
