//! Replays a driver: links it, stands in for its kernel and its devices, and calls it as a script says.
//!
//! `script` reads and checks everything before the run, and `link` places the code. During the run,
//! `steps` makes the calls, `services` answer the driver's own through `kernel`, and `flow` passes
//! the processor between host and guest.

mod contents;
mod devices;
mod events;
mod faults;
mod findings;
mod flow;
mod heap;
mod kernel;
mod layout;
mod link;
mod marks;
mod processor;
mod script;
mod services;
mod starter;
mod steps;
mod stubs;
mod symbols;
mod system;
mod watchdog;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use findings::{
    Borrowed, DeviceAccess, Distribution, EarlyClear, EntryPoint, Leak, Poll, Register, Replayed,
};
use script::{Files, Mistake, Script};
pub use system::{start_ppc, start_x86};

use crate::input;
use crate::{InstructionSet, Machine, Module, Program};

/// A script that has been checked, with its driver linked. To run it, give [`Self::program`] to
/// [`crate::run`], with this as `Options::replay`.
pub struct Replay {
    script: Script,
    image: link::Image,
}

/// Why a script cannot be run.
#[derive(Debug)]
#[non_exhaustive]
pub struct ScriptError {
    /// The script's name.
    pub file: String,
    /// The line and the column, both from 1, and the text of that line.
    pub place: Option<(usize, usize, String)>,
    /// The cause, and the fix.
    pub message: String,
}

impl fmt::Display for ScriptError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.place {
            Some((line, column, _)) => write!(f, "{}:{line}:{column}: {}", self.file, self.message),
            None => write!(f, "{} {}", self.file, self.message),
        }
    }
}

impl std::error::Error for ScriptError {}

impl Replay {
    /// Reads a script and the files that it names. `wanted` picks the slice of a universal driver.
    pub fn open(path: &Path, wanted: Option<InstructionSet>) -> Result<Self, ScriptError> {
        let file = path.to_string_lossy();
        let refuse = |message| ScriptError { file: file.to_string(), place: None, message };
        let bytes = input::Kind::Text.read(path).map_err(|why| refuse(why.to_string()))?;
        let text = input::text(&bytes);
        if text.contains('\0') {
            let fix = "for a driver, write one with `porbeagle replay --init DRIVER SCRIPT.toml`";
            return Err(refuse(format!("is a binary file, and not a script: {fix}")));
        }
        Self::read(&file, &text, Files::Folder(path.parent().unwrap_or(path).into()), wanted, None)
    }

    /// The same for a script called `name` that is already in memory, with the files that it names.
    pub fn from_files(
        name: &str,
        text: &str,
        files: &[(&str, &[u8])],
        wanted: Option<InstructionSet>,
    ) -> Result<Self, ScriptError> {
        let files = files.iter().map(|&(name, bytes)| (name.into(), bytes.into()));
        Self::read(name, text, Files::Given(files.collect()), wanted, None)
    }

    fn read(
        name: &str,
        text: &str,
        files: Files,
        wanted: Option<InstructionSet>,
        machine: Option<&Machine>,
    ) -> Result<Self, ScriptError> {
        let text = text.trim_start_matches('\u{feff}');
        let (script, image) = script::read(name, text, files, wanted, machine).map_err(
            |Mistake { at, message }| {
                let before = text.get(..at).unwrap_or(text);
                let start = before.rfind('\n').map_or(0, |newline| newline + 1);
                let (line, column) =
                    (before.split('\n').count(), before[start..].chars().count() + 1);
                let place = Some((line, column, text[start..].lines().next().unwrap_or("").into()));
                ScriptError { file: name.into(), place, message }
            },
        )?;
        Ok(Self { script, image })
    }

    /// The same, linked to the routines that copy and fill on `machine`. A run does this for itself,
    /// so it matters only to a listing of calls that never ran.
    pub fn suited_to(self: &Arc<Self>, machine: &Machine) -> Result<Arc<Self>, ScriptError> {
        let (script, image, wanted) = (&self.script, &self.image, machine.instruction_set());
        let is_foreign = (wanted == InstructionSet::X86) != image.target.x86_bits().is_some();
        let routines = || link::routines_for(image.target, image.convention, machine);
        if is_foreign || routines().code().eq(image.routines.code()) {
            return Ok(Arc::clone(self));
        }
        let files = script.scope.files.clone();
        Self::read(&script.name, &script.text, files, Some(wanted), Some(machine)).map(Arc::new)
    }

    /// The driver, linked.
    pub fn program(&self) -> &Program {
        &self.image.drivers[0].module.program
    }

    /// The driver, and then its libraries.
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.image.drivers.iter().map(|driver| &driver.module)
    }

    /// The script's file, and those that it names.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let Script { name, scope, .. } = &self.script;
        let named = self.modules().filter_map(|module| module.path.as_ref()).chain(&scope.inputs);
        let own = matches!(scope.files, Files::Folder(_)).then_some(name.as_ref());
        named.map(PathBuf::as_path).chain(own)
    }

    /// The built-in machine that suits the driver.
    pub fn default_machine(&self) -> &'static str {
        self.image.default_machine
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the replay of {}", self.script.name)
    }
}
