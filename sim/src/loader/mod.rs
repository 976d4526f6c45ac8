//! Turns a file into a program that is ready to be mapped.

use std::path::Path;

/// A function's symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its name, not demangled.
    pub name: String,
    /// Its first byte.
    pub address: u64,
    /// Its length in bytes.
    pub size: u64,
}

/// Where a program's source lines can be found.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Lines<'a> {
    /// In the DWARF sections of this ELF file, if it has any.
    Elf(&'a [u8]),
    /// The program is its own source: each instruction's address and line, by address.
    Assembly(&'a [(u64, u32)]),
}

/// Why a file cannot be run, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub(crate) String);

/// A guest program.
pub struct Program {
    name: String,
    file: Vec<u8>,
    symbols: Vec<Symbol>,
}

impl Program {
    /// Reads a static ELF executable, or assembly source if the name ends in `.s`.
    pub fn open(path: &Path) -> Result<Self, LoadError> {
        let file = std::fs::read(path).map_err(|error| LoadError(error.to_string()))?;
        Self::from_bytes(&path.file_name().unwrap_or_default().to_string_lossy(), file)
    }

    /// The same, for a file called `name` that is already in memory.
    pub fn from_bytes(name: &str, file: Vec<u8>) -> Result<Self, LoadError> {
        Ok(Self { name: name.into(), file, symbols: Vec::new() })
    }

    /// The file's name, without its folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The functions, sorted by address and not overlapping.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// Where the source lines are.
    pub fn lines(&self) -> Lines<'_> {
        Lines::Elf(&self.file)
    }

    /// The built-in machine that suits the program.
    pub fn default_machine(&self) -> &'static str {
        "7447a"
    }
}
