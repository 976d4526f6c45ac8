//! The reference's own words, which are read from `text` when they are first wanted.
//!
//! A file is one family, and each of its tables is an entry under its mnemonic. A name such as
//! `vavg{sign}{lane}` stands for one entry for each key of `words.sign` and of `words.lane`. In the
//! entry, `{lane}` is then the first word under that key, `{lane.1}` the next, and `{lane.key}` the
//! key itself.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

macro_rules! catalog {
    ($set:literal: $($family:literal)*) => {
        LazyLock::new(|| Catalog::read(&[$(include_str!(concat!("text/", $set, "/", $family, ".toml"))),*]))
    };
}

pub static POWER_PC: LazyLock<Catalog> = catalog!("ppc":
    "arithmetic" "logic" "branch" "memory" "cache" "system" "float"
    "vector_integer" "vector_float" "vector_permute");

pub static X86: LazyLock<Catalog> = catalog!("x86":
    "integer" "moves" "branch" "string" "system" "x87" "sse_integer" "sse_float");

/// What is said of one mnemonic. Any text may be empty.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    #[serde(skip)]
    pub family: String,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub text: String,
    /// On performance.
    #[serde(default)]
    pub note: String,
    /// The mnemonic for which this is another name.
    #[serde(default)]
    pub same_as: String,
    /// For a reader who asked by this name.
    #[serde(default)]
    pub remark: String,
    /// The names of a PowerPC instruction's numeric operands, in order.
    #[serde(default)]
    pub numbers: String,
    /// PowerPC operands to time, where arbitrary ones would not do.
    #[serde(default)]
    pub example: String,
    /// False if it is decoded, so that it can be named, but ends a run.
    #[serde(default = "yes")]
    pub simulated: bool,
}

fn yes() -> bool {
    true
}

type Words = BTreeMap<String, BTreeMap<String, Vec<String>>>;

#[derive(Deserialize)]
struct File {
    family: String,
    words: Words,
    #[serde(flatten)]
    entries: BTreeMap<String, Entry>,
}

/// The entries of one instruction set.
#[derive(Default)]
pub struct Catalog {
    /// In the order for a list.
    pub families: Vec<String>,
    pub entries: BTreeMap<String, Entry>,
}

impl Catalog {
    fn read(files: &[&str]) -> Self {
        let mut catalog = Self::default();
        for text in files {
            let File { family, words, entries } = toml::from_str(text).expect("a family is valid");
            for (name, entry) in entries {
                catalog.expand(name, Entry { family: family.clone(), ..entry }, &words);
            }
            catalog.families.push(family);
        }
        catalog
    }

    fn expand(&mut self, name: String, mut entry: Entry, words: &Words) {
        let Some((list, _)) = name.split_once('{').and_then(|(_, rest)| rest.split_once('}'))
        else {
            if let Some(initial) = entry.title.get_mut(..1) {
                initial.make_ascii_uppercase();
            }
            assert!(!self.entries.contains_key(&name), "{name} has two entries");
            self.entries.insert(name, entry);
            return;
        };
        for (key, choices) in &words[list] {
            let mut entry = entry.clone();
            let Entry { title, text, note, same_as, remark, numbers, example, .. } = &mut entry;
            for text in [title, text, note, same_as, remark, numbers, example] {
                fill(text, &format!("{{{list}.key}}"), key);
                for (index, word) in choices.iter().enumerate() {
                    let place = if index == 0 { String::new() } else { format!(".{index}") };
                    fill(text, &format!("{{{list}{place}}}"), word);
                }
            }
            self.expand(name.replace(&format!("{{{list}}}"), key), entry, words);
        }
    }

    /// The entries that are more than another name.
    pub fn described(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.entries.iter().filter(|(_, entry)| !entry.title.is_empty())
    }
}

fn fill(text: &mut String, placeholder: &str, word: &str) {
    if text.contains(placeholder) {
        *text = text.replace(placeholder, word);
    }
}
