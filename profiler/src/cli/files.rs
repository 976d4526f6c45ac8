//! The files that a command is told to write.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::Failure;
use super::terminal::{USUAL_WIDTH, answer, width_of};
use crate::output::{Buffer, Output};

/// A file that has been found to be writable, and to be none of the command's inputs.
pub struct Destination {
    output: Output,
    path: PathBuf,
}

impl Destination {
    /// `option` is the one that named it.
    pub fn open(option: &str, path: &Path, inputs: &[&Path]) -> Result<Self, Failure> {
        let output = Output::open(path).map_err(|error| cannot_write(path, error))?;
        if inputs.iter().any(|input| output.replaces(input)) {
            let message = format!("{option} would overwrite {path:?}, which this command reads");
            return Err(Failure::usage(format!("{message}: give the output another name")));
        }
        Ok(Self { output, path: path.into() })
    }

    /// The same for `-o PROFILE`, which is not text.
    pub fn for_profile(path: &Path, inputs: &[&Path]) -> Result<Self, Failure> {
        if path == Path::new("-") && std::io::stdout().is_terminal() {
            return Err(Failure::usage("a profile is not text: give -o the name of a file"));
        }
        Self::open("-o", path, inputs)
    }

    /// The file that writing replaces, unless it is a stream.
    pub fn target(&self) -> Option<&Path> {
        self.output.target()
    }

    pub fn is_standard_output(&self) -> bool {
        matches!(self.path.to_str(), Some("-" | "/dev/stdout"))
    }

    pub fn write(self, bytes: &[u8]) -> Result<(), Failure> {
        self.output.write(bytes).map_err(|error| cannot_write(&self.path, error))
    }

    pub fn write_with(
        self,
        fill: impl FnOnce(&mut Buffer) -> io::Result<()>,
    ) -> Result<(), Failure> {
        self.output.write_with(fill).map_err(|error| cannot_write(&self.path, error))
    }
}

/// Refuses outputs, each with the option that named it, of which two would go to one place.
pub fn check_apart(outputs: &[(&str, Option<&Destination>)]) -> Result<(), Failure> {
    let given = Vec::from_iter(outputs.iter().filter_map(|(option, it)| Some((option, (*it)?))));
    for (index, (option, file)) in given.iter().enumerate() {
        let is_same = |other: &Destination| {
            file.is_standard_output() && other.is_standard_output()
                || file.target().is_some_and(|it| Some(it) == other.target())
        };
        if let Some((other, _)) = given[index + 1..].iter().find(|(_, other)| is_same(other)) {
            let message = format!("{option} and {other} name the same file: give each its own");
            return Err(Failure::usage(message));
        }
    }
    Ok(())
}

fn cannot_write(path: &Path, error: std::io::Error) -> Failure {
    let name =
        if path.as_os_str() == "-" { "to standard output".into() } else { format!("{path:?}") };
    Failure::cannot_go_on(format!("cannot write {name}: {error}"))
}

/// Where a command's result goes: to the file that `-o` names, or else to standard output.
pub struct Answer(Option<Destination>);

impl Answer {
    pub fn open(path: Option<&Path>, inputs: &[&Path]) -> Result<Self, Failure> {
        Ok(Self(path.map(|path| Destination::open("-o", path, inputs)).transpose()?))
    }

    pub fn file(&self) -> Option<&Destination> {
        self.0.as_ref()
    }

    /// The columns that text may fill.
    pub fn width(&self) -> usize {
        if self.0.is_some() { USUAL_WIDTH } else { width_of(std::io::stdout()) }
    }

    /// For plain text that is too large to hold in memory.
    pub fn stream(self, fill: impl FnOnce(&mut Buffer) -> io::Result<()>) -> Result<u8, Failure> {
        let file = self.0.map_or_else(|| Destination::open("-o", Path::new("-"), &[]), Ok)?;
        file.write_with(fill).map(|()| 0)
    }

    /// Colour reaches only a terminal.
    pub fn give(self, text: &str) -> Result<u8, Failure> {
        let Some(file) = self.0 else { return answer(text) };
        file.write(anstream::adapter::strip_str(text).to_string().as_bytes()).map(|()| 0)
    }
}
