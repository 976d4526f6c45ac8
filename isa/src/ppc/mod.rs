//! PowerPC with AltiVec, as the G4 and G5 implement it.
//!
//! One [`Row`] per instruction drives decoding, assembling, disassembly, register use and
//! dispatch. The rows stand beside their handlers, one family to a file, in `instructions`.

mod class;
mod cpu;
mod instructions;
pub mod monitor;
mod registers;
pub mod spr;
mod syntax;
mod table;
mod trap;
mod word;

pub use class::Class;
pub use cpu::{Cpu, Feature, Model, msr, vscr};
pub use registers::{Register, Role, Use, Uses};
pub use syntax::{Assembly, AssemblyError, Section, Simplified, Symbol, assemble, disassemble};
pub use table::{Field, Instruction, Operation, Part, Row, Suffix, rows};
pub use trap::Trap;
pub use word::Word;
