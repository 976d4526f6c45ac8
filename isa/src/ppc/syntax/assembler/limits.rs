//! The sizes past which a source is refused. `docs/assembly.md` lists them.

pub const MIB: u64 = 1 << 20;

/// Bytes of source, and again bytes of the text that macros and repetitions produce.
pub const TEXT: u64 = 32 * MIB;
/// Statements that macros and repetitions produce.
pub const EXPANDED_STATEMENTS: u64 = 1 << 20;
/// Depth of macros and repetitions, of parentheses, and of symbols defined by later symbols.
pub const NESTING: usize = 100;
pub const SECTIONS: usize = 4096;
/// Bytes of code and data in all sections.
pub const CONTENTS: u64 = 64 * MIB;
/// Bytes in all sections that hold only zeros, such as `.bss`.
pub const RESERVED: u64 = 1024 * MIB;
pub const ALIGNMENT: u64 = 16 * MIB;
