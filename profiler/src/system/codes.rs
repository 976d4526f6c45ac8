//! Reads Shark's code files: on each line, a hexadecimal code and the name of its sign post.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};

use porbeagle_sim::input::{self, Kind, Unread};

const LAST_CODE: u64 = 0x3fff;

/// The warnings that are spelt out.
const MOST_WARNINGS: usize = 10;

/// What some code files say.
#[derive(Default)]
pub struct Codes {
    /// Each code's name, and the file and line that gave it.
    names: BTreeMap<u16, (String, String)>,
    warnings: Vec<String>,
    unsaid: usize,
    pub files: Vec<PathBuf>,
}

impl Codes {
    /// A folder stands for the files in it that are not hidden, in the order of their names.
    pub fn open(paths: &[PathBuf]) -> Result<Self, String> {
        let mut codes = Self::default();
        let unreadable = |path: &Path, why: Unread| format!("{path:?} {why}");
        for path in paths {
            let files = files_at(path).map_err(|error| unreadable(path, error))?;
            let mut definitions = 0;
            for file in files {
                let bytes = Kind::Text.read(&file).map_err(|error| unreadable(&file, error))?;
                definitions += codes.parse(&file.to_string_lossy(), &input::text(&bytes));
                codes.files.push(file);
            }
            if definitions == 0 {
                return Err(format!(
                    "{path:?} names no sign post: on each line, write a hexadecimal code and a name, \
                     as in `0x2A DecodeFrame`"
                ));
            }
        }
        Ok(codes)
    }

    /// Returns how many lines had a code and a name.
    fn parse(&mut self, file: &str, text: &str) -> usize {
        let mut definitions = 0;
        // The classic Mac OS ended a line with a carriage return alone.
        for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
            let (line, place) = (line.trim(), format!("{file}:{number}"));
            if line.is_empty() || line.starts_with('#') || line.starts_with("//") {
                continue;
            }
            let Some((written, code, name)) = definition(line) else {
                self.warn(format!("{place} is not a hexadecimal code and a name, and is ignored"));
                continue;
            };
            definitions += 1;
            let Some(code) = code else {
                self.warn(format!(
                    "{place}: {written} is outside 0 to {LAST_CODE:#X}, and is ignored"
                ));
                continue;
            };
            match self.names.entry(code) {
                Entry::Vacant(free) => drop(free.insert((name.into(), place))),
                Entry::Occupied(taken) if taken.get().0 == name => {}
                Entry::Occupied(taken) => {
                    let (first, there) = taken.get().clone();
                    self.warn(format!(
                        "the names of {code:#X} clash: it is {first} in {there} and {name} in \
                         {place}. The first is used"
                    ));
                }
            }
        }
        definitions
    }

    fn warn(&mut self, warning: String) {
        match self.warnings.len() {
            ..MOST_WARNINGS => self.warnings.push(warning),
            _ => self.unsaid += 1,
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let more = (self.unsaid > 0).then(|| format!("and {} more such lines", self.unsaid));
        self.warnings.iter().cloned().chain(more)
    }

    pub fn names(&self) -> impl Iterator<Item = (u16, String)> {
        self.names.iter().map(|(&code, (name, _))| (code, name.clone()))
    }
}

/// The code as it is written, its value if that is in range, and the name.
fn definition(line: &str) -> Option<(&str, Option<u16>, &str)> {
    let (written, name) = line.split_once(char::is_whitespace)?;
    let unsigned = written.strip_prefix('-').unwrap_or(written);
    let digits = unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")).unwrap_or(unsigned);
    let code = u16::from_str_radix(digits, 16).ok();
    let code = code.filter(|&code| u64::from(code) <= LAST_CODE && unsigned == written);
    let is_number = !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_hexdigit());
    is_number.then_some((written, code, name.trim_start()))
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>, Unread> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") && entry.path().is_file() {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_hexadecimal_however_it_is_written_and_a_name_may_have_spaces() {
        let mut codes = Codes::default();
        codes.parse("a", "# Video\r\n 0x2A\tDecode  frame \r10 Mix\n\n0X3fff Last\n0x0000 First");
        let names = [(0, "First"), (0x10, "Mix"), (0x2a, "Decode  frame"), (0x3fff, "Last")];
        assert_eq!(Vec::from_iter(codes.names()), names.map(|(code, name)| (code, name.into())));
        assert_eq!(codes.warnings().count(), 0);
    }

    #[test]
    fn what_is_ignored_is_reported_with_its_line() {
        let mut codes = Codes::default();
        codes.parse("a", "0x4000 High\n-1 Low\n0x1 One\n0x2\nCodes of the player\n0x1 One");
        codes.parse("b", "0xFFFFFFFFFFFFFFFFF Huge\n1 Other");
        assert_eq!(Vec::from_iter(codes.names()), [(1, "One".into())]);
        assert_eq!(
            Vec::from_iter(codes.warnings()),
            [
                "a:1: 0x4000 is outside 0 to 0x3FFF, and is ignored",
                "a:2: -1 is outside 0 to 0x3FFF, and is ignored",
                "a:4 is not a hexadecimal code and a name, and is ignored",
                "a:5 is not a hexadecimal code and a name, and is ignored",
                "b:1: 0xFFFFFFFFFFFFFFFFF is outside 0 to 0x3FFF, and is ignored",
                "the names of 0x1 clash: it is One in a:3 and Other in b:2. The first is used",
            ]
        );
    }
}
