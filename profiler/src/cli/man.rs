//! `porbeagle man`.

use std::io;
use std::path::{Path, PathBuf};

use clap::builder::Resettable;
use clap::{Args, Command};
use clap_mangen::roff::{Roff, roman};

use super::terminal::answer;
use super::{Failure, definition, examples};
use crate::output::Output;

/// Print a man page, or save them all
#[derive(Args)]
pub struct Man {
    /// Print the page of this command, and not the one that lists them
    #[arg(value_name = "COMMAND")]
    words: Vec<String>,

    /// Save every page in this folder, which is made if need be
    #[arg(long, value_name = "DIR", conflicts_with = "words")]
    dir: Option<PathBuf>,
}

impl Man {
    pub fn execute(self) -> Result<u8, Failure> {
        let mut root = definition().disable_help_subcommand(true);
        root.build();
        if let Some(folder) = self.dir {
            let saved = std::fs::create_dir_all(&folder).and_then(|()| save_all(&root, &folder));
            return saved.map(|()| 0).map_err(|error| {
                Failure::cannot_go_on(format!("cannot save the pages in {folder:?}: {error}"))
            });
        }
        let command = self.words.iter().try_fold(&root, Command::find_subcommand);
        let command = command.ok_or_else(|| {
            let words = self.words.join(" ");
            Failure::usage(format!("there is no command {words:?}: `porbeagle --help` lists them"))
        })?;
        answer(&String::from_utf8_lossy(&page(command).map_err(Failure::cannot_go_on)?))
    }
}

fn words(command: &Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

fn save_all(command: &Command, folder: &Path) -> io::Result<()> {
    let file = folder.join(words(command).replace(' ', "-") + ".1");
    Output::open(&file)?.write(&page(command)?)?;
    command.get_subcommands().try_for_each(|child| save_all(child, folder))
}

fn page(command: &Command) -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    // The generator would run the examples together, under the heading EXTRA.
    clap_mangen::Man::new(command.clone().after_help(Resettable::Reset))
        // An empty date would be left out, and the fields after it would move up.
        .date(" ")
        .source(concat!("porbeagle ", env!("CARGO_PKG_VERSION")))
        .render(&mut page)?;
    let mut section = Roff::new();
    section.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in examples::of(words(command)) {
        section.text([roman(*line)]);
    }
    section.control("fi", []).to_writer(&mut page)?;
    Ok(page)
}
