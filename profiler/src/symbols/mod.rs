//! Turns addresses and symbols into what a person knows: names, files and lines.

mod dwarf;
mod lookup;
mod names;

use std::collections::BTreeSet;
use std::rc::Rc;

use porbeagle_sim::{Lines, Program};

use dwarf::Dwarf;
pub use lookup::find;
pub use names::Name;

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The path as the program's debugging information spells it.
    pub file: Rc<str>,
    pub line: u32,
}

impl std::fmt::Display for SourceLine {
    /// Writes `file:line` without the file's folder.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.file.rsplit(['/', '\\']).next().unwrap_or_default(), self.line)
    }
}

enum Table<'a> {
    Dwarf { dwarf: Dwarf<'a>, slide: u64 },
    Assembly { file: &'a str, lines: &'a [(u64, u32)] },
    Absent,
}

/// Finds the source lines of a program's addresses.
pub struct LineFinder<'a> {
    table: Table<'a>,
    files: BTreeSet<Rc<str>>,
    damaged: bool,
}

impl LineFinder<'_> {
    /// Lends a finder to `work`. Each compilation unit is parsed when it is first needed.
    pub fn with<T>(program: &Program, work: impl FnOnce(&mut LineFinder) -> T) -> T {
        let sections;
        let table = match program.lines() {
            Lines::Elf(file) => {
                sections = dwarf::sections(file);
                sections
                    .as_ref()
                    .and_then(Dwarf::new)
                    .map(|dwarf| Table::Dwarf { dwarf, slide: program.slide() })
            }
            Lines::Assembly(lines) => Some(Table::Assembly { file: program.name(), lines }),
            _ => Some(Table::Absent),
        };
        let damaged = table.is_none();
        let table = table.unwrap_or(Table::Absent);
        work(&mut LineFinder { table, files: BTreeSet::new(), damaged })
    }

    /// The line that the instruction at `address` came from.
    pub fn instruction(&mut self, address: u64) -> Option<SourceLine> {
        self.find(address, false)
    }

    /// The same, but for inlined code, the line of the function that holds it.
    pub fn outermost(&mut self, address: u64) -> Option<SourceLine> {
        self.find(address, true).or_else(|| self.instruction(address))
    }

    /// The line of the function that holds the instruction, if that is not where it was written.
    pub fn inlined_at(&mut self, address: u64) -> Option<SourceLine> {
        let written_at = self.instruction(address);
        self.outermost(address).filter(|line| Some(line) != written_at.as_ref())
    }

    /// Whether any of the debugging information that was needed could not be read.
    pub fn met_damage(&self) -> bool {
        self.damaged
    }

    fn find(&mut self, address: u64, outermost: bool) -> Option<SourceLine> {
        let (file, line) = match &self.table {
            Table::Dwarf { dwarf, slide } => {
                let address = address.checked_sub(*slide)?;
                let found =
                    if outermost { dwarf.outermost(address) } else { dwarf.innermost(address) };
                self.damaged |= found.is_err();
                let location = found.ok()??;
                (location.file?, location.line?)
            }
            Table::Assembly { file, lines } => {
                let index = lines.binary_search_by_key(&address, |&(start, _)| start).ok()?;
                (*file, lines[index].1)
            }
            Table::Absent => return None,
        };
        let file = self.files.get(file).cloned().unwrap_or_else(|| file.into());
        self.files.insert(file.clone());
        Some(SourceLine { file, line })
    }
}
