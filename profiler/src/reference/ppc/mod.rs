//! PowerPC's articles, from the instruction table and the simplified mnemonics.

mod operands;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use porbeagle_isa::ppc::{self, Class, Instruction, Part, Row, Simplified, Suffix, Word};
use porbeagle_sim::InstructionSet;

use super::catalog::{Entry, POWER_PC};
use super::{Article, Encoding, Explanation, Form};
pub use operands::BitField;

static SIMPLIFIED: LazyLock<Vec<Simplified>> = LazyLock::new(|| Simplified::all().collect());

/// Every mnemonic, with every combination of suffixes.
static SPELLINGS: LazyLock<BTreeMap<String, Spelling>> = LazyLock::new(|| {
    let rows = ppc::rows().map(|row| (row.mnemonic, row, None));
    let rules = SIMPLIFIED.iter().map(|rule| (rule.name.as_str(), rule.row, Some(rule)));
    let mut spellings = BTreeMap::new();
    for (stem, row, rule) in rows.chain(rules) {
        let mut combinations = vec![Vec::new()];
        for part in row.parts {
            if let Part::Suffix(suffix) = *part {
                let longer = combinations.clone().into_iter().map(|it| [it, vec![suffix]].concat());
                combinations.extend(longer);
            }
        }
        for suffixes in combinations {
            let name = stem.chars().chain(suffixes.iter().map(|it| it.letter())).collect();
            spellings.entry(name).or_insert(Spelling { stem, row, rule, suffixes });
        }
    }
    spellings
});

/// Instructions of later PowerPCs that compilers emit, by how their names begin.
const LATER: &[&str] = &[
    "isel", "popcnt", "prty", "cmpb", "cnttz", "bpermd", "divwe", "divde", "mods", "modu",
    "maddld", "ldbrx", "stdbrx", "lbarx", "lharx", "stbcx", "sthcx", "lfiw", "fcpsgn", "fcfids",
    "fcfidu", "fctidu", "fctiwu", "frin", "friz", "frip", "frim", "lxv", "lxs", "stxv", "stxs",
    "mfvsr", "mtvsr", "mffpr", "mtfpr", "mfvrd", "mtvrd", "vclz", "scv", "tbegin", "tend",
    "tabort", "xx", "xv", "xs",
];

struct Spelling {
    stem: &'static str,
    row: &'static Row,
    rule: Option<&'static Simplified>,
    suffixes: Vec<Suffix>,
}

/// What a suffix adds to a title, and what it does.
fn meaning(suffix: Suffix) -> (&'static str, &'static str) {
    match suffix {
        Suffix::Overflow => (" with overflow", "also notes a signed overflow in XER"),
        Suffix::Record => (" and record", "also compares the result with zero, in cr0"),
        Suffix::RecordFloat => (" and record", "also copies the FPSCR's exception summary to cr1"),
        Suffix::RecordVector => (
            " and record",
            "also sets lt in cr6 if the result is all ones, and eq if it is all zeros",
        ),
        Suffix::Link => (
            " and link",
            "puts the next instruction's address in the link register, as a call does",
        ),
        Suffix::Absolute => (" (absolute)", "makes the target an address, and not a distance"),
    }
}

fn hint_meaning(hint: &str) -> Option<&'static str> {
    Some(match hint {
        "" => "",
        "+" => " The `+` hints that it is usually taken, but a G4 or G5 goes by its history.",
        "-" => " The `-` hints that it is seldom taken, but a G4 or G5 goes by its history.",
        "++" => " The `++` makes a G5 predict that it is taken, whatever its history.",
        "--" => " The `--` makes a G5 predict that it is not taken, whatever its history.",
        _ => return None,
    })
}

/// A mnemonic as it was written, with any hint.
struct Named<'a> {
    mnemonic: &'a str,
    hint: &'a str,
    spelling: &'static Spelling,
    entry: &'static Entry,
}

impl<'a> Named<'a> {
    fn new(mnemonic: &'a str) -> Option<Self> {
        let (name, hint) = mnemonic.split_at(mnemonic.trim_end_matches(['+', '-']).len());
        let spelling = SPELLINGS.get(name).filter(|_| hint_meaning(hint).is_some())?;
        Some(Self { mnemonic, hint, spelling, entry: POWER_PC.entries.get(spelling.stem)? })
    }

    fn explanation(&self) -> Explanation {
        let mut explanation = self.entry.explanation(self.mnemonic);
        for &suffix in &self.spelling.suffixes {
            let (title, effect) = meaning(suffix);
            explanation.title += title;
            explanation.text += &format!(" The `{}` {effect}.", suffix.letter());
        }
        explanation.text += hint_meaning(self.hint).unwrap_or_default();
        explanation
    }

    /// Its operands, and for a simplified mnemonic the instruction that it stands for.
    fn usage(&self) -> (String, Option<String>) {
        let Spelling { row, rule, suffixes, .. } = self.spelling;
        let Some(rule) = rule else { return (operands::of_row(row), None) };
        let [own, base] = operands::of_simplified(rule);
        let letters = String::from_iter(suffixes.iter().map(|it| it.letter()));
        (own, Some(format!("{}{letters}{} {base}", row.mnemonic, self.hint)))
    }

    fn with(&self, operands: &str) -> String {
        format!("{} {operands}", self.mnemonic).trim_end().into()
    }

    /// One instruction with these operands, and its word.
    fn assemble(&self, operands: &str) -> Result<(String, u32), String> {
        let text = self.with(operands.split([';', '\n', '#']).next().unwrap_or_default());
        let assembly = ppc::assemble(&text, 0).map_err(|error| error.message)?;
        let bytes = assembly.sections[0].bytes.first_chunk().ok_or("that is no instruction")?;
        Ok((text, u32::from_be_bytes(*bytes)))
    }

    fn usual_example(&self) -> Result<(String, u32), String> {
        match self.entry.example.as_str() {
            "" => self.assemble(&operands::example(&self.usage().0)),
            operands => self.assemble(operands),
        }
    }

    fn article(&self, (example, word): (String, u32)) -> Article {
        let Spelling { stem, row, rule, suffixes } = self.spelling;
        let (operands, stands_for) = self.usage();
        // The operands can choose another row, as a mask does for `mfcr`.
        let encoded = Instruction::decode(word).map_or(*row, |it| it.row());
        let form = Form {
            syntax: self.with(&operands),
            stands_for,
            encoding: Encoding::Fields(operands::fields(encoded, Word(word))),
            example,
            bytes: word.to_be_bytes().into(),
            only_in_bits: None,
            is_simulated: self.entry.simulated,
        };
        let base = rule.and_then(|_| POWER_PC.entries.get(row.mnemonic));
        let others =
            SPELLINGS.iter().filter(|(_, it)| it.stem == *stem && it.suffixes != *suffixes);
        let simplified =
            SIMPLIFIED.iter().filter(|it| it.row.mnemonic == *stem && it.name != *stem);
        let article = self.entry.article(InstructionSet::PowerPc, self.explanation());
        // What holds of a branch or an insert holds of each way to write it.
        let shares_note = matches!(row.class, Class::Branch | Class::RotateInsert);
        Article {
            note: article.note.or(base.filter(|_| shares_note).map(|it| it.note.as_str())),
            base: base.map(|it| it.explanation(row.mnemonic)),
            spellings: others.map(|(name, _)| name.clone()).collect(),
            simplified: simplified.map(|it| it.name.clone()).collect(),
            forms: vec![form],
            ..article
        }
    }
}

pub(super) fn names() -> Vec<String> {
    SPELLINGS.keys().cloned().collect()
}

/// The article for `mnemonic`, timed with `operands` if there are any.
pub(super) fn find(mnemonic: &str, operands: &str) -> Result<Option<Article>, String> {
    let Some(named) = Named::new(mnemonic) else { return Ok(None) };
    let example = match operands {
        "" => named.usual_example(),
        // A branch that is pasted from a listing has a target that means nothing here.
        _ if named.usage().0.ends_with("target") => {
            named.assemble(operands).or_else(|_| named.usual_example())
        }
        _ => named.assemble(operands),
    };
    Ok(Some(named.article(example?)))
}

fn mnemonic_of(text: &str) -> &str {
    text.split(' ').next().unwrap_or_default()
}

pub(super) fn decode(word: u32) -> Option<Article> {
    let text = ppc::disassemble(word, 0);
    Some(Named::new(mnemonic_of(&text))?.article((text.clone(), word)))
}

pub fn explain(word: u32) -> Option<Explanation> {
    Some(Named::new(mnemonic_of(&ppc::disassemble(word, 0)))?.explanation())
}

/// Why there is no article for an instruction of a later processor.
pub(super) fn later(mnemonic: &str) -> Option<String> {
    let is_vector = |start: &str| start.len() == 2;
    let begins =
        |start: &&str| mnemonic.starts_with(start) && !(is_vector(start) && mnemonic.len() < 5);
    LATER.iter().any(begins).then(|| {
        format!(
            "`{mnemonic}` looks like an instruction of a PowerPC after the G5, which Porbeagle does \
             not run: compile with -mcpu=7450 or -mcpu=970"
        )
    })
}
