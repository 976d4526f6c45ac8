//! `porbeagle cpus`.

use std::path::PathBuf;

use clap::Args;
use porbeagle_sim::{Machine, Origin};

use super::terminal::{answer, width_of};
use super::{Failure, machine};
use crate::report::text::{FAINT, PLAIN, Page, STRONG};

/// List the machines, or print one's parameters and where each comes from
#[derive(Args)]
pub struct Cpus {
    /// A built-in machine or a TOML file
    #[arg(value_name = "NAME|FILE.toml")]
    name: Option<PathBuf>,
}

impl Cpus {
    pub fn execute(self) -> Result<u8, Failure> {
        let mut page = Page::new(width_of(std::io::stdout()));
        match self.name {
            Some(name) => describe(&mut page, &machine::open(&name)?),
            None => list(&mut page)?,
        }
        answer(&page.finish())
    }
}

fn list(page: &mut Page) -> Result<(), Failure> {
    for names in Machine::built_in_names() {
        let machine = Machine::built_in(names[0]).map_err(Failure::cannot_go_on)?;
        page.paragraph(
            (STRONG, &format!("{:<12}", names.join(", "))),
            (PLAIN, machine.description()),
        );
    }
    Ok(())
}

fn describe(page: &mut Page, machine: &Machine) {
    page.paragraph(
        (STRONG, ""),
        (STRONG, &format!("{}: {}", machine.name(), machine.description())),
    );
    page.paragraph(
        (PLAIN, ""),
        (PLAIN, "Times are in core cycles. Change a value with `--set KEY=VALUE`."),
    );
    let mut group = "";
    for parameter in machine.parameters() {
        let section = parameter.key().split('.').next().unwrap_or_default();
        if std::mem::replace(&mut group, section) != section {
            page.blank();
        }
        let origin = match parameter.origin() {
            Origin::Source(source) => source.clone(),
            Origin::Estimate(reason) => format!("estimate: {reason}"),
            _ => "given without a source".into(),
        };
        let setting = format!("{} = {}", parameter.key(), parameter.value());
        page.paragraph((PLAIN, &format!("{setting:<40}  ")), (FAINT, &origin));
    }
}
