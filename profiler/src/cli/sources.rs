//! Where names, lines and source text come from.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use super::Failure;
use crate::record::Record;
use crate::symbols::{self, SourceSearch};

/// The options that every command with a profile shares.
#[derive(Args, Default)]
#[command(next_help_heading = "Symbols and source")]
pub struct Sources {
    /// Look for source files in this folder too. It can be given again
    #[arg(long, value_name = "DIR", value_parser = folder())]
    source_path: Vec<PathBuf>,

    /// Look under NEW for the source files that were compiled under OLD. It can be given again
    #[arg(long, value_name = "OLD=NEW", value_parser = moved_folder)]
    source_map: Vec<(String, String)>,

    /// Leave out the text of the source. File names and line numbers stay
    #[arg(long, conflicts_with_all = ["source_path", "source_map"])]
    no_source: bool,

    /// The name and text of a demo's source file.
    #[arg(skip)]
    pub built_in: Option<(String, &'static str)>,
}

fn existing(folder: PathBuf) -> Result<PathBuf, String> {
    if folder.is_dir() { Ok(folder) } else { Err(format!("{folder:?} is not a folder")) }
}

fn folder() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(existing)
}

fn moved_folder(text: &str) -> Result<(String, String), String> {
    let (old, new) = text.split_once('=').ok_or("write it as in /build/app=/home/me/app")?;
    existing(new.into()).map(|_| (old.into(), new.into()))
}

impl Sources {
    /// Gives `record` the source text that it lacks. Its lines came from `program`.
    pub fn keep_text(&self, record: &mut Record, program: Option<&Path>) {
        if !self.no_source {
            let built_in = self.built_in.as_ref().map(|(name, text)| (name.as_str(), *text));
            let (folders, moves) = (&self.source_path[..], &self.source_map[..]);
            symbols::keep_text(record, &SourceSearch { folders, moves, program, built_in });
        }
    }

    /// A saved profile. It may be a stranger's, so no file that it names is read unasked.
    pub fn open(&self, path: &Path) -> Result<Record, Failure> {
        let mut record = Record::open(path)
            .map_err(|error| Failure::cannot_go_on(format!("{path:?} {error}")))?;
        if self.no_source {
            record.sources.forget_text();
        } else if !(self.source_path.is_empty() && self.source_map.is_empty()) {
            self.keep_text(&mut record, None);
        }
        Ok(record)
    }
}
