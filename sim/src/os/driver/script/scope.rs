//! The names that a script can use, and the files that it can read.

use std::ops::Range;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::node::{Node, Read, suggestion};
use super::value::Expression;
use crate::input::Kind;
use crate::os::convention::Convention;
use crate::os::driver::layout::{BUFFERS, STRINGS};
use crate::os::driver::services::{ALL_SETS, Offer};
use crate::os::driver::stubs;
use crate::os::driver::symbols::{Definition, Symbols};

/// Names that have a value only in some places. Each one's place here is its variable's.
const LOCALS: [(&str, &str); 4] = [
    ("i", "in a step, and in a buffer's `set`"),
    ("next", "in the `set` of a buffer with `links`"),
    ("previous", "in the `set` of a buffer with `links`"),
    ("value", "in a device's `on_write`"),
];
pub const INDEX: usize = 0;
pub const NEXT: usize = 1;
pub const PREVIOUS: usize = 2;
pub const WRITTEN: usize = 3;

/// Where a script's files come from.
#[derive(Clone)]
pub enum Files {
    Folder(PathBuf),
    Given(Vec<(String, Vec<u8>)>),
}

impl Files {
    /// The contents of the file that `node` names.
    pub fn read(&self, node: &Node, kind: Kind) -> Read<Vec<u8>> {
        let name = node.text()?;
        let bytes = match self {
            Self::Folder(folder) => kind.read(&folder.join(name)).map_err(|why| why.to_string()),
            Self::Given(files) => {
                let file = files.iter().find(|(given, _)| given == name);
                file.map(|(_, bytes)| bytes.clone()).ok_or("is not among the given files".into())
            }
        };
        bytes.map_err(|problem| node.mistake(format!("{name} {problem}")))
    }
}

pub struct Scope {
    pub convention: Convention,
    pub files: Files,
    pub symbols: Symbols,
    /// The script's own names, and those that services give.
    pub names: FxHashMap<String, Expression>,
    pub variables: Vec<String>,
    /// Each buffer's name and addresses, in order.
    pub(super) buffers: Vec<(String, Range<u64>)>,
    /// Those of [`LOCALS`] that have a value in what is being read.
    pub(super) locals: &'static [usize],
    /// The variables that only steps which have not been read yet give a value.
    pub(super) not_yet_kept: FxHashSet<usize>,
    pub(super) is_in_steps: bool,
    pub strings: Vec<u8>,
    /// The files that have been read.
    pub inputs: Vec<PathBuf>,
}

impl Scope {
    pub fn new(convention: Convention, files: Files, symbols: Symbols) -> Self {
        let variables = LOCALS.iter().map(|(name, _)| name.to_string()).collect();
        let (names, locals, not_yet_kept, is_in_steps, strings, inputs) = Default::default();
        Self {
            convention,
            files,
            symbols,
            names,
            variables,
            buffers: Vec::new(),
            locals,
            not_yet_kept,
            is_in_steps,
            strings,
            inputs,
        }
    }

    /// The contents of the file that `node` names, relative to the script.
    pub fn file(&mut self, node: &Node, kind: Kind) -> Read<Vec<u8>> {
        if let Files::Folder(folder) = &self.files {
            self.inputs.push(folder.join(node.text()?));
        }
        self.files.read(node, kind)
    }

    /// Gives a name to something whose value is known now.
    pub fn define(&mut self, node: &Node, name: &str, value: u64) -> Read<()> {
        check_name(node, name)?;
        match self.names.insert(name.into(), Expression::Number(value)) {
            Some(_) => Err(node.mistake(format!("`{name}` already names something else"))),
            None => Ok(()),
        }
    }

    /// Why a script cannot write `size` bytes at `address`, if they would leave a buffer.
    pub fn overrun(&self, address: u64, size: u64) -> Option<String> {
        if !BUFFERS.contains(&address) {
            return None;
        }
        let before = self.buffers.partition_point(|(_, addresses)| addresses.start <= address);
        let Some((name, Range { start, end })) = self.buffers[..before].last() else {
            return Some(format!("writes {size} bytes at {address:#x}, which is in no buffer"));
        };
        (address + size > *end).then(|| {
            let (offset, room) = (address - start, end - start);
            format!("writes {size} bytes at {name}+{offset:#x}, but `{name}` has only {room}")
        })
    }

    /// Lets the script use a name that will get its value during the run.
    pub fn declare(&mut self, name: &str) -> Option<usize> {
        let entry = self.names.entry(name.into()).or_insert_with(|| {
            self.variables.push(name.into());
            Expression::Variable(self.variables.len() - 1)
        });
        if let Expression::Variable(index) = entry { Some(*index) } else { None }
    }

    /// The same, for a name that the script chooses.
    pub fn variable(&mut self, node: &Node) -> Read<usize> {
        let name = node.text()?;
        check_name(node, name)?;
        let taken = || node.mistake(format!("`{name}` already names something else"));
        let variable = self.declare(name).ok_or_else(taken)?;
        self.not_yet_kept.remove(&variable);
        Ok(variable)
    }

    /// The address of a C string with this text.
    pub fn string(&mut self, text: &str) -> Result<u64, &'static str> {
        let address = STRINGS.start + self.strings.len() as u64;
        self.strings.extend(text.bytes().chain([0]));
        let fits = self.strings.len() as u64 <= STRINGS.end - STRINGS.start;
        fits.then_some(address).ok_or("the script's strings exceed 1 MiB: use a buffer's `file`")
    }

    pub(super) fn find(&self, name: &str) -> Result<Option<Expression>, String> {
        if let Some(&index) = self.locals.iter().find(|&&index| LOCALS[index].0 == name) {
            return Ok(Some(Expression::Variable(index)));
        } else if let Some(known) = self.names.get(name) {
            let is_early = |variable| self.is_in_steps && self.not_yet_kept.contains(variable);
            return match known {
                Expression::Variable(variable) if is_early(variable) => {
                    Err(format!("`{name}` has no value yet: only a later step keeps it"))
                }
                _ => Ok(Some(known.clone())),
            };
        }
        Ok(self.symbols.find(name)?.map(|definition| Expression::Number(definition.pointer)))
    }

    pub(super) fn unknown(&self, name: &str) -> String {
        if let Some((_, place)) = LOCALS.iter().find(|(local, _)| *local == name) {
            return format!("`{name}` has a value only {place}");
        }
        let known = self.names.keys().map(String::as_str).chain(self.symbols.names(|_| true));
        let help = suggestion(name, known).unwrap_or_else(|| {
            "a name must be a buffer, a device, a result that an earlier step keeps, or a symbol \
             of the driver. For a C string, write { string = \"...\" }"
                .into()
        });
        format!("unknown name `{name}`: {help}")
    }

    /// The kernel's own call of this name, unless the name is the driver's.
    pub(super) fn offer(&self, name: &str) -> Option<&'static Offer> {
        self.symbols.find(name).ok()?.filter(|definition| definition.home == stubs::HOME)?;
        ALL_SETS.iter().flat_map(|set| set.calls).find(|offer| offer.name == name)
    }

    /// A function to call: one of the driver's or the system's, or a value such as "[table+4]".
    pub fn function(&mut self, node: &Node) -> Read<Expression> {
        let name = node.text()?.trim();
        match self.symbols.find(name).map_err(|why| node.mistake(why))? {
            Some(Definition { pointer, is_function: true, .. }) => Ok(Expression::Number(*pointer)),
            Some(_) => Err(node.mistake(format!(
                "`{name}` is a variable: to call the function that it points to, write \"[{name}]\""
            ))),
            None if name.starts_with('[') => self.value(node),
            None => match self.names.get(name) {
                Some(kept @ Expression::Variable(_)) => Ok(kept.clone()),
                _ => {
                    let functions = self.symbols.names(|definition| definition.is_function);
                    let help = suggestion(name, functions).unwrap_or_else(|| {
                        "it may have been inlined; `porbeagle replay --init DRIVER` lists them all"
                            .into()
                    });
                    Err(node.mistake(format!("the driver has no function `{name}`: {help}")))
                }
            },
        }
    }
}

fn check_name(node: &Node, name: &str) -> Read<()> {
    let is_word = name.chars().all(|it| it.is_alphanumeric() || "_.$-".contains(it));
    if !is_word || name.chars().next().is_none_or(|first| first.is_ascii_digit()) {
        let rule = "a name has letters, digits and underscores, and does not start with a digit";
        return Err(node.mistake(format!("`{name}` cannot be a name: {rule}")));
    } else if name == LOCALS[INDEX].0 {
        return Err(node.mistake("`i` is the count of repeats: choose another name"));
    }
    Ok(())
}
