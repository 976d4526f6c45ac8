//! Exact binary floating point in integer arithmetic, shared by every architecture.
//!
//! An operation has three steps: [`Format::decode`] the operands, compute with [`Number`], which
//! never rounds, and [`Target::round`] the result once. NaNs stay with the caller, because each
//! architecture picks and makes them by its own rules.
//!
//! ```
//! use porbeagle_isa::float::{Format, Number, Rounding, Target};
//!
//! let third = Number::from_integer(1).divided_by(Number::from_integer(3)).unwrap();
//! let rounded = Target::new(Format::SINGLE, Rounding::Nearest).round(third);
//! assert_eq!(Format::SINGLE.encode(rounded.value), 0x3eaa_aaab);
//! assert!(rounded.inexact && rounded.rounded_up);
//! ```
//!
//! [`host`] gets the same answers faster in the common case.

pub(crate) mod elementary;
mod extended;
mod format;
pub mod host;
mod number;
pub(crate) mod ordinary;
mod round;

pub(crate) use extended::Class;
pub use extended::Extended;
pub use format::Format;
pub use number::Number;
pub use round::{Rounded, Rounding, Target, Tininess};
