//! `porbeagle demo`.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use porbeagle_sim::{InstructionSet, Options, Program};

use super::guest::Processors;
use super::job::Job;
use super::terminal::{answer, width_of};
use super::{Failure, demo_driver, memcpy};
use crate::demos::{DEMOS, Guest, TRACED};
use crate::report::text::{PLAIN, Page, STRONG};

/// Profile one of the built-in example programs
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Demo {
    /// Which one
    #[arg(default_value = DEMOS[0].name, value_parser = guest(), value_name = "NAME")]
    guest: &'static Guest,

    /// List them
    #[arg(long, exclusive = true)]
    list: bool,

    /// Print its source code instead of running it
    #[arg(long)]
    source: bool,

    #[command(flatten)]
    job: Job,

    #[command(flatten)]
    processors: Processors,

    #[command(subcommand)]
    study: Option<Study>,
}

/// The names and summaries of [`Study`].
const STUDIES: [(&str, &str); 2] = [("driver", demo_driver::ABOUT), ("memcpy", memcpy::ABOUT)];

/// A demo that is more than one run of a program, and so has options of its own.
#[derive(Subcommand)]
enum Study {
    #[command(about = demo_driver::ABOUT)]
    Driver(Box<demo_driver::Driver>),
    #[command(about = memcpy::ABOUT)]
    Memcpy(memcpy::Memcpy),
}

fn guest() -> impl TypedValueParser<Value = &'static Guest> {
    let names = DEMOS.iter().map(|guest| PossibleValue::new(guest.name).help(guest.about));
    let names = names.chain(STUDIES.map(|(name, about)| PossibleValue::new(name).help(about)));
    PossibleValuesParser::new(names).try_map(|name| {
        let guest = DEMOS.iter().find(|guest| guest.name.eq_ignore_ascii_case(&name));
        guest.ok_or("this demo has options of its own: put them after its name")
    })
}

impl Demo {
    pub fn execute(mut self) -> Result<u8, Failure> {
        match self.study {
            Some(Study::Driver(driver)) => return driver.execute(),
            Some(Study::Memcpy(memcpy)) => return memcpy.execute(),
            None => {}
        }
        if self.list {
            let mut page = Page::new(width_of(std::io::stdout()));
            let guests = DEMOS.iter().map(|guest| (guest.name, guest.about));
            for (name, about) in guests.chain(STUDIES) {
                page.paragraph((STRONG, &format!("{name:<16}")), (PLAIN, about));
            }
            return answer(&page.finish());
        }
        if self.source {
            return answer(self.guest.files[0].1);
        }
        let (guest, mut options) = (self.guest, Options::default());
        options.cpus = self.processors.cpus.into();
        let load = |file: &[u8]| {
            Program::from_bytes(guest.program, file.to_vec()).map_err(Failure::cannot_go_on)
        };
        let program = if self.job.machine.instruction_set()? == Some(InstructionSet::X86) {
            let program = load(guest.i386.ok_or_else(|| {
                Failure::usage(format!(
                    "the demo {} is PowerPC assembly, which an x86 cannot run: use --cpu g4 or g5",
                    guest.name
                ))
            })?)?;
            let marked = program.symbols().iter().filter(|it| Some(&*it.name) == guest.marked);
            options.marked_functions = marked.map(|symbol| symbol.address).collect();
            program
        } else {
            // The other demos stand for drivers, which may write the MSR.
            options.supervisor = guest.name != TRACED.0;
            load(guest.powerpc)?
        };
        if guest.name == TRACED.0 {
            self.job.prefer_trace(TRACED.1);
        }
        self.job.sources.built_in = guest.files;
        self.job.profile(&program, None, options)
    }
}
