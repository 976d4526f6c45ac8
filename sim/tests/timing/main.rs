//! The timing models against the manuals' worked examples and figures.

mod attribution;
mod g4_examples;
mod g4_rules;
mod harness;
mod machines;
mod memory;
mod parameters;
