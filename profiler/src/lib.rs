//! Runs a program on a simulated PowerPC G4, G5 or Core 2, and says where its cycles went and what
//! to do about it.
//!
//! A run's recording becomes a profile that stands alone. Advice and reports read only that.

mod advice;
mod cli;
mod compare;
mod demos;
mod isa;
mod listing;
mod profile;
mod record;
mod report;
mod symbols;
mod view;
mod wording;

pub use cli::main;
