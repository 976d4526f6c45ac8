//! Parsers for the values of options.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use porbeagle_isa::x86::Syntax;
use porbeagle_sim::{Clock, Fidelity};

/// Each value of an option: its name, its meaning and its help.
pub type Choices<T> = &'static [(&'static str, T, &'static str)];

pub const FIDELITIES: Choices<Fidelity> = &[
    ("count", Fidelity::Count, "Instructions and calls; the fastest"),
    ("cache", Fidelity::Cache, "Also caches and branch prediction"),
    ("cycle", Fidelity::Cycle, "Also the pipeline, and so cycles"),
];

pub const CLOCKS: Choices<Clock> = &[
    ("cycles", Clock::Cycles, "Simulated cycles, or instructions at a fidelity that has none"),
    ("instructions", Clock::Instructions, "The same at every fidelity and on every machine"),
];

pub const SYNTAXES: Choices<Syntax> = &[
    ("att", Syntax::Att, "AT&T's, as GNU tools show it; the default"),
    ("intel", Syntax::Intel, "Intel's, as in the manuals"),
];

pub fn choice<T: Copy + Send + Sync>(choices: Choices<T>) -> impl TypedValueParser<Value = T> {
    let names = choices.iter().map(|(name, _, help)| PossibleValue::new(name).help(help));
    PossibleValuesParser::new(names).try_map(|given| {
        choices
            .iter()
            .find(|choice| choice.0.eq_ignore_ascii_case(&given))
            .map(|choice| choice.1)
            .ok_or("not a choice")
    })
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.into(), value.into()))
        .ok_or("write a name, then =, then a value")
}

/// Accepts a count as the report prints it, or as source code does.
pub fn count(text: &str) -> Result<u64, &'static str> {
    crate::wording::whole_number(text)
        .ok_or("write a whole number, such as 1000000, 1,000,000 or 1M")
}

/// A kilobyte of memory is 1024 bytes, however it is spelt.
pub fn size(text: &str) -> Result<u64, &'static str> {
    let binary = format!("{}ib", text.to_ascii_lowercase().trim_end_matches(['i', 'b']));
    let size = binary.parse::<bytesize::ByteSize>().or_else(|_| text.parse());
    size.map(|size| size.as_u64()).map_err(|_| "write a size, such as 512KiB or 64MiB")
}
