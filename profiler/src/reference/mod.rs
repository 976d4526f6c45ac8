//! The instruction reference: our own words for each instruction, joined to the simulator's tables.

mod catalog;
pub mod ppc;
#[cfg(test)]
mod tests;
mod timing;
pub mod x86;

use std::collections::BTreeSet;

use porbeagle_sim::InstructionSet;

use catalog::{Catalog, Entry};
pub use timing::{Timer, Timing};

/// What one instruction does.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Explanation {
    /// As `porbeagle isa` accepts it.
    pub mnemonic: String,
    pub title: String,
    /// Plain sentences, with code in backquotes.
    pub text: String,
}

/// All that the reference says of one mnemonic of one instruction set.
pub struct Article {
    pub set: InstructionSet,
    pub family: &'static str,
    pub explanation: Explanation,
    /// How what was asked for leads here.
    pub remarks: Vec<String>,
    /// On performance.
    pub note: Option<&'static str>,
    /// The instruction that a simplified mnemonic stands for.
    pub base: Option<Explanation>,
    /// Its other suffixes on PowerPC, and its other names on x86.
    pub spellings: Vec<String>,
    /// The simplified mnemonics that stand for it.
    pub simplified: Vec<String>,
    pub forms: Vec<Form>,
}

/// One way to encode an instruction.
pub struct Form {
    /// With names for its operands.
    pub syntax: String,
    /// The same for the instruction that a simplified mnemonic stands for.
    pub stands_for: Option<String>,
    pub encoding: Encoding,
    /// The instance that is timed, and its bytes.
    pub example: String,
    pub bytes: Vec<u8>,
    /// The size of x86 code that has it, if the other does not.
    pub only_in_bits: Option<u32>,
    pub is_simulated: bool,
}

pub enum Encoding {
    Fields(Vec<ppc::BitField>),
    /// In Intel's notation.
    Opcode(String),
}

/// A line of a list of instructions.
pub struct Heading {
    pub set: InstructionSet,
    pub family: &'static str,
    pub mnemonic: &'static str,
    pub title: &'static str,
}

/// No mnemonic is nearly so long, and the work of comparing grows with the length.
const LONGEST_MNEMONIC: usize = 40;

const MOST_SUGGESTIONS: usize = 6;

impl Entry {
    fn explanation(&self, mnemonic: &str) -> Explanation {
        let (title, text) = (self.title.clone(), self.text.clone());
        Explanation { mnemonic: mnemonic.into(), title, text }
    }

    fn article(&'static self, set: InstructionSet, explanation: Explanation) -> Article {
        Article {
            set,
            family: &self.family,
            explanation,
            remarks: Vec::new(),
            note: Some(self.note.as_str()).filter(|it| !it.is_empty()),
            base: None,
            spellings: Vec::new(),
            simplified: Vec::new(),
            forms: Vec::new(),
        }
    }
}

pub fn set_name(set: InstructionSet) -> &'static str {
    if set == InstructionSet::X86 { "x86" } else { "PowerPC" }
}

fn catalog(set: InstructionSet) -> &'static Catalog {
    if set == InstructionSet::X86 { &catalog::X86 } else { &catalog::POWER_PC }
}

/// The articles for a mnemonic, a whole instruction or its hexadecimal, or why there is none.
pub fn look_up(query: &str, sets: &[InstructionSet]) -> Result<Vec<Article>, String> {
    let query = query.trim().to_lowercase();
    let (mnemonic, operands) = query.split_once(char::is_whitespace).unwrap_or((&query, ""));
    let find = |set| match set {
        InstructionSet::X86 => Ok(x86::find(&query)),
        _ => ppc::find(mnemonic, operands.trim()).map(Vec::from_iter),
    };
    let (mut articles, mut complaint) = (Vec::new(), None);
    for &set in sets {
        match find(set) {
            // Operands that assemble leave no doubt about which set is meant.
            Ok(found) if !found.is_empty() && !operands.is_empty() => return Ok(found),
            Ok(found) => articles.extend(found),
            Err(message) => complaint = Some(message),
        }
    }
    if !articles.is_empty() {
        return Ok(articles);
    }
    if let Some(message) = complaint {
        return Err(message);
    }
    let other = [InstructionSet::PowerPc, InstructionSet::X86]
        .into_iter()
        .find(|&set| !find(set).is_ok_and(|found| found.is_empty()));
    if let Some(set) = other {
        let set = set_name(set);
        return Err(format!("`{mnemonic}` is an instruction of {set}: leave out --cpu"));
    }
    if let Some(bytes) = hexadecimal(&query) {
        return decode(&bytes, sets).map(|article| vec![article]);
    }
    let later = x86::later(mnemonic).or_else(|| ppc::later(mnemonic));
    Err(later.unwrap_or_else(|| unknown(mnemonic, sets)))
}

/// Reads `0x80610008`, `80 61 00 08` and `0x48, 0x01, 0xd8` alike.
fn hexadecimal(text: &str) -> Option<Vec<u8>> {
    let pieces = text.split([' ', '\t', ',']).map(|it| it.strip_prefix("0x").unwrap_or(it));
    let digits =
        pieces.flat_map(str::chars).map(|it| it.to_digit(16)).collect::<Option<Vec<_>>>()?;
    let is_number = text.contains(|it: char| it.is_ascii_digit()) || text.contains(' ');
    (is_number && !digits.is_empty() && digits.len() % 2 == 0)
        .then(|| digits.chunks(2).map(|pair| (pair[0] << 4 | pair[1]) as u8).collect())
}

fn decode(bytes: &[u8], sets: &[InstructionSet]) -> Result<Article, String> {
    let mut found = sets.iter().filter_map(|&set| match set {
        InstructionSet::X86 => x86::decode(bytes),
        _ => ppc::decode(u32::from_be_bytes(bytes.try_into().ok()?)).map(Ok),
    });
    found.next().unwrap_or_else(|| {
        let sets = Vec::from_iter(sets.iter().map(|&set| set_name(set))).join(" or ");
        Err(format!("those bytes are not exactly one {sets} instruction that Porbeagle knows"))
    })
}

fn unknown(mnemonic: &str, sets: &[InstructionSet]) -> String {
    let mnemonic = String::from_iter(mnemonic.chars().take(LONGEST_MNEMONIC));
    let names = sets.iter().flat_map(|&set| match set {
        InstructionSet::X86 => x86::names(),
        _ => ppc::names(),
    });
    let most = if mnemonic.len() < 5 { 1 } else { 2 };
    let near = names.filter_map(|name| {
        let edits = strsim::osa_distance(&mnemonic, &name);
        let unlikeness = (1000.0 * (1.0 - strsim::jaro_winkler(&mnemonic, &name))) as u32;
        let is_near = edits <= most || mnemonic.len() > 2 && name.starts_with(&mnemonic);
        is_near.then_some((edits, unlikeness, name))
    });
    let near = BTreeSet::from_iter(near).into_iter().take(MOST_SUGGESTIONS);
    let advice = match Vec::from_iter(near.map(|(.., name)| name)).join(", ") {
        names if names.is_empty() => "`porbeagle isa` lists them all".into(),
        names => format!("the nearest are {names}"),
    };
    format!("no instruction is called `{mnemonic}`: {advice}, and --search looks for a word")
}

/// Every entry, by family.
fn index(sets: &[InstructionSet]) -> Vec<Heading> {
    let families =
        sets.iter().flat_map(|&set| catalog(set).families.iter().map(move |it| (set, it)));
    let headings = families.flat_map(|(set, family)| {
        let members = catalog(set).described().filter(move |(_, entry)| entry.family == *family);
        members.map(move |(mnemonic, entry)| Heading { set, family, mnemonic, title: &entry.title })
    });
    headings.collect()
}

/// The entries that mention every word, by family. Those that do so in their heading come first.
pub fn search(words: &str, sets: &[InstructionSet]) -> Vec<Heading> {
    let words = words.to_lowercase();
    let mentions = |texts: &[&str]| {
        let text = texts.join(" ").to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
    };
    let mut found = index(sets);
    found.retain(|it| {
        let Entry { text, note, .. } = &catalog(it.set).entries[it.mnemonic];
        mentions(&[it.mnemonic, it.title, it.family, text, note])
    });
    found.sort_by_cached_key(|it| !mentions(&[it.mnemonic, it.title]));
    found
}
