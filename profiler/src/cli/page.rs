//! `--html` and `--open`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::Failure;
use super::files::Destination;
use super::terminal::tell;
use crate::report::text::{WARNING, printable};

#[derive(Args)]
#[group(id = "Browser")]
pub struct PageOptions {
    /// Also write an interactive page, which needs no other file; - is standard output
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,

    /// Show that page in the browser. If it has no name, it goes in the temporary folder
    #[arg(long)]
    pub open: bool,
}

/// Where a page is to go.
pub struct Page {
    pub file: Destination,
    /// Present if it is to be shown.
    shown: Option<PathBuf>,
}

impl PageOptions {
    /// `option` is the one that named the file. Absent if no page is wanted.
    pub fn prepare(&self, option: &str, inputs: &[&Path]) -> Result<Option<Page>, Failure> {
        let file = match &self.html {
            Some(path) => Destination::open(option, path, inputs)?,
            None if self.open => Destination::open("--open", &scratch_file()?, &[])?,
            None => return Ok(None),
        };
        let shown = self.open.then(|| {
            let path = file.target().map(Path::to_owned);
            path.ok_or(Failure::usage(format!(
                "--open needs a file: give {option} the name of one"
            )))
        });
        Ok(Some(Page { shown: shown.transpose()?, file }))
    }

    /// Writes a page that is a command's whole result: to the file that `-o` named, or else to
    /// standard output.
    pub fn answer(
        mut self,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<u8, Failure> {
        if self.html.is_none() && !self.open {
            if io::stdout().is_terminal() {
                return Err(Failure::usage("a page is for a browser: add -o FILE.html or --open"));
            }
            self.html = Some("-".into());
        }
        self.prepare("-o", &[])?.map_or(Ok(()), |page| page.write(fill)).map(|()| 0)
    }
}

/// It outlives the command, since the browser reads it later.
fn scratch_file() -> Result<PathBuf, Failure> {
    let file = tempfile::Builder::new().prefix("porbeagle-").suffix(".html").tempfile();
    file.and_then(|file| Ok(file.keep()?.1)).map_err(|error| {
        Failure::cannot_go_on(format!(
            "cannot make a temporary file: {error}. Name one with --html"
        ))
    })
}

impl Page {
    /// A browser that does not start is no reason to fail, since the page is there.
    pub fn write(self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
        self.file.write_with(|out| fill(out))?;
        if let Some(path) = self.shown {
            let name = printable(&path.to_string_lossy());
            tell(&match open::that_detached(&path) {
                Ok(()) => format!("Opening {name}\n"),
                Err(error) => format!(
                    "{WARNING}porbeagle:{WARNING:#} no browser could be started ({error}). The page is {name}\n"
                ),
            });
        }
        Ok(())
    }
}
