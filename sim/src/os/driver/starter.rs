//! Writes a first script for a driver.

use std::path::{Path, PathBuf};

use super::link::Supplier;
use super::script::Files;
use super::symbols::readable;
use super::{Replay, ScriptError, stubs};
use crate::InstructionSet;

const EXAMPLES: &str = r#"
# Memory for the driver. Its name, wherever a value is wanted, stands for its address.
[[buffer]]
name = "buffer"
size = 4096
# fill = "counting"                     # or "random", a byte or a list of bytes
# set = { "0" = "registers", "8:u32" = 1500 }

# Uncached registers. Each reads back what was written, unless `reads` says otherwise.
[[device]]
name = "registers"
size = "64KiB"
# reads = { "0x10" = [0, 0, 1] }        # successive values; the last one repeats

# For a driver that does not set the mark bit itself:
# [marks]
# calls = true
"#;

impl Replay {
    /// A script that runs as it is, with comments that list the entry points and imports of `driver`,
    /// which is a path or a bundle id. It is meant to be saved in `folder`.
    pub fn starter(
        driver: &Path,
        search: &[PathBuf],
        folder: &Path,
        wanted: Option<InstructionSet>,
    ) -> Result<String, ScriptError> {
        let from_folder = |path: &Path| {
            let outside = || std::path::absolute(path).ok().filter(|_| path.exists());
            let inside = path.strip_prefix(folder).ok().map(PathBuf::from);
            let path = inside.or_else(outside).unwrap_or(path.into());
            quoted(
                &Path::new(if path == Path::new("") { "." } else { "" })
                    .join(path)
                    .to_string_lossy(),
            )
        };
        let mut text = format!("driver = {}\n", from_folder(driver));
        if !search.is_empty() {
            let folders = Vec::from_iter(search.iter().map(|it| from_folder(it)));
            text += &format!("search = [{}]\n", folders.join(", "));
        }
        let replay = Self::read("", &text, Files::Folder(folder.into()), wanted, None)?;
        let mut lines = vec![
            "# Run this with `porbeagle replay`. Paths are relative to this file.".into(),
            text + EXAMPLES,
        ];
        lines.extend(replay.image.sets.iter().flat_map(|set| (set.starter)(&replay.image)));
        replay.list_functions(&mut lines);
        replay.list_imports(&mut lines);
        Ok(lines.join("\n") + "\n")
    }

    fn list_functions(&self, lines: &mut Vec<String>) {
        let (symbols, driver) = (&self.script.scope.symbols, &self.image.drivers[0]);
        // The driver's definitions come first among the symbols, in their order.
        let functions = symbols.all().iter().zip(&driver.definitions).filter(|it| it.0.is_function);
        // GCC's second name for a function that calls itself.
        let functions = functions.filter(|it| !it.0.symbol.ends_with(".localalias"));
        let named = functions.map(|(it, own)| {
            (own.is_global, quoted(&symbols.unique_name(it).unwrap_or(format!("{}#1", it.symbol))))
        });
        let (global, local): (Vec<_>, Vec<_>) = named.partition(|(is_global, _)| *is_global);
        let first = global.iter().chain(&local).next().map_or("\"function\"", |(_, name)| name);
        lines.push(format!(
            "# Steps run in order. Copy this for each call.\n# [[step]]\n# call = {first}\n\
             # args = [\"registers\", \"buffer\", 64]\n# repeat = 100\n\
             # expect = 0                            # a mismatch is exit status 1"
        ));
        let calls = self.image.sets.iter().flat_map(|set| set.calls);
        let calls = calls
            .map(|call| format!("{:<24} {} {}", quoted(call.name), call.signature(), call.about));
        list(lines, "The driver's entry points", global.into_iter().map(|(_, name)| name));
        list(
            lines,
            "Its static functions, which can be called too",
            local.into_iter().map(|it| it.1),
        );
        list(lines, &format!("Calls that the {} offers", stubs::HOME), calls);
    }

    fn list_imports(&self, lines: &mut Vec<String>) {
        let imports = |is_supplied: bool| {
            let all = self.image.imports.iter();
            let wanted = all.filter(move |(_, (_, by))| (*by != Supplier::Nothing) == is_supplied);
            wanted.map(|(name, _)| quoted(&readable(name)))
        };
        list(lines, "Imports that are provided", imports(true));
        list(lines, "Imports that are not provided. The run stops if it needs one", imports(false));
        if let Some(first) = imports(false).next() {
            lines.push(format!(
                "\n# A variable can be a buffer of its name. A function can be given a result and a \
                 cost:\n# [[stub]]\n# name = {first}\n# result = 0\n# cycles = 100"
            ));
        }
    }
}

/// A TOML string on one line.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if character.is_control() => format!("\\u{:04x}", u32::from(character)),
        _ => character.into(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

fn list(lines: &mut Vec<String>, title: &str, items: impl Iterator<Item = String>) {
    let mut items = items.peekable();
    if items.peek().is_some() {
        lines.push(format!("\n# {title}:"));
        lines.extend(items.map(|item| format!("#   {item}")));
    }
}
