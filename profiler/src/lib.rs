//! Runs a program on a simulated PowerPC G4, G5 or Core 2, and says where its cycles went and what
//! to do about it.
//!
//! A run's recording becomes a profile that stands alone. Advice and reports read only that.
//!
//! ```
//! use porbeagle::{Event, Machine, Options, Profile, Program, Scope};
//!
//! let program = Program::from_bytes("sum.s", "li r3,2; addi r3,r3,3".into())?;
//! let profile = Profile::run(&program, &Machine::built_in("g5")?, &Options::default())?;
//! assert_eq!(profile.total(Event::Instructions, Scope::Whole), Some(2));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod advice;
mod api;
mod cli;
mod compare;
mod demos;
mod isa;
mod ladder;
mod listing;
mod output;
mod pipeline;
mod profile;
mod record;
mod reference;
mod report;
mod symbols;
mod system;
mod view;
mod what_if;
mod wording;

pub use api::{Diff, Error, Export, Machine, Options, Profile, Program, Row};
pub use cli::main;
pub use porbeagle_sim::{Arch, Clock, Event, Fidelity, Limits as RunLimits};
pub use profile::Scope;
pub use view::{Group, Limits as ViewLimits, Options as ViewOptions, Privilege, Selection, Shape};
