//! Turns addresses and symbols into what a person knows: names, files and lines.

mod apple;
mod attach;
mod build;
mod dwarf;
mod librarian;
mod lookup;
mod map;
mod names;
mod relocate;
#[cfg(test)]
mod tests;
mod text;

pub use apple::{MappedObject, ObjectProblem, Search, find_lines};
pub use attach::attach;
pub use build::{Build, DebugFile, DebugInfo, SYSTEM_DEBUG_DIR};
pub use librarian::{Librarian, Purpose};
pub use lookup::find;
pub use map::{Frame, SourceLine, SourceMap, TextProblem};
pub use names::Name;
pub use text::{SourceSearch, keep_text};
