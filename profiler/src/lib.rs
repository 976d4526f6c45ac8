//! Runs a program on a simulated PowerPC G4, and says where its cycles went and what to do about
//! it.
//!
//! A run's recording becomes a profile that stands alone. Advice and reports read only that.

#![expect(dead_code, reason = "the text report and advice read the rest of a profile")]

mod cli;
mod profile;
mod report;
mod symbols;
mod wording;

pub use cli::main;
