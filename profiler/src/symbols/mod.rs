//! Turns addresses and symbols into what a person knows: names, files and lines.

mod disk;
mod dwarf;
mod lookup;
mod map;
mod names;
mod text;

use std::sync::Arc;

use porbeagle_sim::{Lines, Note, Program};

use crate::record::Record;
use dwarf::Dwarf;
pub use lookup::find;
pub use map::{Frame, SourceLine, SourceMap, TextProblem};
pub use names::Name;
pub use text::{SourceSearch, keep_text};

/// Gives `record` the lines of every function that ran, and of every other address that it holds.
pub fn attach(record: &mut Record, program: &Program) {
    let mut map = SourceMap::default();
    let is_sound = match program.lines() {
        Lines::Elf(file) => {
            dwarf::sections(file).as_ref().and_then(Dwarf::new).is_some_and(|dwarf| {
                let loose = (record.sites.iter().map(|site| site.address))
                    .chain(record.stack.frames.iter().map(|frame| frame.address))
                    .chain(record.notes.iter().filter_map(|note| note.address));
                let mut is_sound = true;
                for range in record.extents().chain(loose.map(|it| it..it.saturating_add(1))) {
                    if range.end - range.start > 1 || map.line(range.start).is_none() {
                        is_sound &= dwarf.add_lines(range, program.slide(), &mut map).is_ok();
                    }
                }
                is_sound
            })
        }
        Lines::Assembly(lines) => {
            let file: Arc<str> = program.name().into();
            for &(address, line) in lines.iter().filter(|(it, _)| !record.code.at(*it).is_empty()) {
                let frame = map.frame(Frame {
                    source: SourceLine { file: file.clone(), line },
                    inlined: None,
                });
                map.insert(address..address + 4, frame);
            }
            true
        }
        _ => true,
    };
    record.sources = map;
    if !is_sound {
        let message = "The program's debugging information is damaged, so source lines are missing. \
                       Rebuild it with -g.";
        record.notes.push(Note { message: message.into(), address: None });
    }
}
