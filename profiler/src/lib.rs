//! Runs a program on a simulated PowerPC G4 or G5, and says where its cycles went and what to do
//! about it.
//!
//! A run's recording becomes a profile that stands alone. Advice and reports read only that.

mod advice;
mod cli;
mod demos;
mod profile;
mod report;
mod symbols;
mod wording;

pub use cli::main;
