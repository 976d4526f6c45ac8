//! `porbeagle demo`.

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use porbeagle_sim::{Options, Program};

use super::Failure;
use super::job::Job;
use super::terminal::{answer, width_of};
use crate::demos::{DEMOS, Guest};
use crate::report::text::{PLAIN, Page, STRONG};

/// Profile one of the built-in example programs
#[derive(Args)]
#[command(after_help = EXAMPLES)]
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
}

const EXAMPLES: &str = "\
Examples:
  porbeagle demo
  porbeagle demo --cpu g5
  porbeagle demo --mode marked
  porbeagle demo l2-miss --set l2.size=4MiB";

fn guest() -> impl TypedValueParser<Value = &'static Guest> {
    let names = DEMOS.iter().map(|guest| PossibleValue::new(guest.name).help(guest.about));
    PossibleValuesParser::new(names)
        .try_map(|name| DEMOS.iter().find(|guest| guest.name == name).ok_or("not a demo"))
}

impl Demo {
    pub fn execute(self) -> Result<u8, Failure> {
        if self.list {
            let mut page = Page::new(width_of(std::io::stdout()));
            for guest in DEMOS {
                page.paragraph((STRONG, &format!("{:<16}", guest.name)), (PLAIN, guest.about));
            }
            return answer(&page.finish());
        }
        if self.source {
            return answer(self.guest.source);
        }
        let program = Program::from_bytes(self.guest.name, self.guest.executable.to_vec());
        // The demos stand for drivers, which may write the MSR.
        let mut options = Options::default();
        options.supervisor = true;
        self.job.profile(&program.map_err(Failure::cannot_go_on)?, None, options)
    }
}
