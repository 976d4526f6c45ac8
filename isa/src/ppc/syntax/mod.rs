//! Assembly language, in both directions.
//!
//! Every row of the instruction table and every simplified mnemonic becomes a `Form`: a name, the
//! operands as they are written, and the rule that turns them into fields. The assembler applies
//! the rule and the disassembler inverts it.

mod assembler;
mod disassembler;
mod form;
mod hint;
mod names;
mod operand;
mod simplified;

pub use assembler::{Assembly, AssemblyError, Section, Symbol, assemble};
pub use disassembler::disassemble;
pub use simplified::Simplified;
