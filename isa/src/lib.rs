//! What an instruction is and does. This crate knows nothing of time, files or operating systems.

pub mod bus;
pub mod float;
pub mod flow;
mod lanes;
pub mod ppc;
pub mod x86;
