//! `porbeagle analyze`.

use std::path::{Path, PathBuf};

use clap::Args;
use porbeagle_isa::x86::Syntax;
use porbeagle_sim::{Arch, InstructionSet, Object, Program, Trait};

use super::Failure;
use super::files::{Answer, Destination};
use super::machine::MachineChoice;
use super::presentation::check_syntax;
use super::slice::Slice;
use super::values::{SYNTAXES, choice};
use crate::profile::{FunctionRow, Profile};
use crate::record::Record;
use crate::report::analysis::Analysis;
use crate::report::text::Layout;
use crate::symbols::Search;
use crate::{advice, symbols};

/// Give the advice that needs no run
#[derive(Args)]
pub struct Analyze {
    /// An executable, object file, Linux module or kext for PowerPC or x86, or PowerPC assembly (.s)
    binary: PathBuf,

    #[command(flatten)]
    machine: MachineChoice,

    #[command(flatten)]
    slice: Slice,

    /// Look only at this function. May be given several times
    #[arg(long, value_name = "NAME", conflicts_with = "all")]
    function: Vec<String>,

    /// Look at the C library's functions too
    #[arg(long)]
    all: bool,

    /// How many advisories of each rule the text has
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,

    /// Look for a dSYM and Mach-O objects in this folder too. It can be given again
    #[arg(long, value_name = "DIR", value_parser = super::sources::folder())]
    debug_dir: Vec<PathBuf>,

    /// How x86 instructions are written
    #[arg(long, value_parser = choice(SYNTAXES))]
    syntax: Option<Syntax>,

    /// Also write all the advice as JSON; - is standard output, in place of the text
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

/// An instruction that only a 64-bit PowerPC has.
const EXTSW: [u8; 4] = 0x7c00_07b4_u32.to_be_bytes();

impl Analyze {
    pub fn execute(self) -> Result<u8, Failure> {
        let program = self.open()?;
        let machine = self.machine.build(program.default_machine())?;
        let is_narrow = || machine.figures(0, &EXTSW, true)[0].traits.contains(&Trait::Illegal);
        if machine.instruction_set() != program.arch().instruction_set()
            || program.is_64_bit()
                && machine.instruction_set() == InstructionSet::PowerPc
                && is_narrow()
        {
            return Err(Failure::usage(format!(
                "the {} cannot run {}: use --cpu {}",
                machine.name(),
                program.name(),
                program.default_machine()
            )));
        }
        check_syntax(self.syntax, machine.instruction_set() == InstructionSet::X86)?;
        let inputs = Vec::from_iter([&*self.binary].into_iter().chain(self.machine.cpu()));
        let json = self.json.as_deref().map(|path| Destination::open("--json", path, &inputs));
        let json = json.transpose()?;

        let mut record = Record::unrun(&program, &machine);
        symbols::find_lines(&mut record, Search { folders: &self.debug_dir, ..Search::default() });
        let profile = Profile::new(record, self.syntax.unwrap_or_default());
        let functions = self.functions(&profile).map_err(Failure::usage)?;
        let analysis = Analysis {
            profile: &profile,
            advice: &advice::analyze(&profile, &functions),
            examined: functions.len(),
            in_library: self.function.is_empty().then(|| profile.rows.all.len() - functions.len()),
        };
        json.map_or(Ok(()), |file| file.write(analysis.json().as_bytes()))?;
        if self.json.as_deref() == Some(Path::new("-")) {
            return Ok(0);
        }
        let answer = Answer::open(None, &[])?;
        let text = analysis.text(Layout { width: answer.width(), top: self.top });
        answer.give(&text)
    }

    fn open(&self) -> Result<Program, Failure> {
        if !Object::is_at(&self.binary) {
            return self.slice.open(&self.binary, self.machine.cpu());
        }
        let wanted = self.machine.instruction_set()?;
        let by_arch = self.slice.arch.map(Arch::instruction_set);
        let object = Object::open(&self.binary, wanted.or(by_arch), &[]);
        let program =
            object.and_then(|object| object.link_alone()?.slice_for(&[], self.slice.arch));
        program.map_err(Failure::cannot_go_on)
    }

    fn functions<'a>(&self, profile: &'a Profile) -> Result<Vec<&'a FunctionRow>, String> {
        let rows = &profile.rows.all;
        if self.function.is_empty() {
            return Ok(if self.all {
                rows.iter().collect()
            } else {
                advice::outside_libraries(rows)
            });
        }
        let named = Vec::from_iter(rows.iter().map(|row| (row.name.clone(), row)));
        let mut found: Vec<&FunctionRow> = Vec::new();
        for wanted in &self.function {
            found.extend(symbols::find(wanted, &named)?);
        }
        found.sort_by_key(|row| row.address);
        found.dedup_by_key(|row| row.address);
        Ok(found)
    }
}
