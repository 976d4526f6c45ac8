//! What an instruction is and does. This crate knows nothing of time, files or operating systems.
//!
//! This is a part of the `porbeagle` crate, and may change in any release. Use that one.

pub mod bus;
pub mod float;
pub mod flow;
mod lanes;
pub mod ppc;
pub mod x86;
