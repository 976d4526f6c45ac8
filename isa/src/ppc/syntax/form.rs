//! The ways in which instructions may be written.

use std::sync::LazyLock;

use super::operand::{Kind, Operand};
use super::simplified::Simplified;
use crate::ppc::{Field, Part, Row, Suffix, Word, rows};

/// Simplified mnemonics first, so that the disassembler prefers them.
pub static FORMS: LazyLock<Vec<Form>> = LazyLock::new(|| {
    let simplified = Simplified::all().map(Form::of_rule);
    simplified.chain(rows().map(Form::of_row)).chain(rows().filter_map(Form::with_mask)).collect()
});

/// A mnemonic with its operands, and how they fill the fields of a row.
#[derive(Debug)]
pub struct Form {
    /// The name, without the row's suffixes.
    pub name: String,
    pub row: &'static Row,
    pub operands: Vec<Operand>,
    /// Whether the disassembler may print it.
    pub shown: bool,
    fields: Vec<(Field, Sum)>,
}

/// A constant plus multiples of operands.
#[derive(Debug, Default)]
struct Sum {
    constant: i64,
    /// Each operand's index and factor.
    terms: Vec<(usize, i64)>,
}

impl Sum {
    /// Reads a sum such as `4f+2`, whose letters are those of `operands`.
    fn parse(text: &str, operands: &[char]) -> Self {
        let mut sum = Self::default();
        for term in text.replace('-', "+-").split('+').filter(|term| !term.is_empty()) {
            match operands.iter().position(|&letter| term.ends_with(letter)) {
                Some(index) => sum.terms.push(match &term[..term.len() - 1] {
                    "" => (index, 1),
                    "-" => (index, -1),
                    factor => (index, factor.parse().expect("a factor is a number")),
                }),
                None => sum.constant += term.parse::<i64>().expect("a term has a known letter"),
            }
        }
        sum
    }

    fn is_just(&self, operand: usize) -> bool {
        self.constant == 0 && self.terms == [(operand, 1)]
    }

    fn evaluate(&self, values: &[i64]) -> i64 {
        self.constant + self.terms.iter().map(|&(at, factor)| factor * values[at]).sum::<i64>()
    }
}

impl Form {
    fn of_row(row: &'static Row) -> Self {
        let (operands, fields) = Operand::of_row(row)
            .enumerate()
            .map(|(index, (operand, field))| {
                (operand, (field, Sum { constant: 0, terms: vec![(index, 1)] }))
            })
            .unzip();
        Self { name: row.mnemonic.into(), row, operands, shown: true, fields }
    }

    /// A 32-bit rotate with one mask in place of MB and ME, whose fields are adjacent.
    fn with_mask(row: &'static Row) -> Option<Self> {
        let mut form = row.mnemonic.starts_with("rlw").then(|| Self::of_row(row))?;
        form.operands.splice(3.., [Operand::new(Kind::Mask, 0..=1023)]);
        form.fields.truncate(4);
        form.fields[3].0 = Field::bits(21, 30);
        Some(Self { shown: false, ..form })
    }

    fn of_rule(Simplified { name, operands: written, row, fields, shown }: Simplified) -> Self {
        let letters: Vec<_> = written.chars().filter(char::is_ascii_alphabetic).collect();
        let sums = fields.iter().map(|sum| Sum::parse(sum, &letters));
        let (originals, fields): (Vec<_>, Vec<_>) = Operand::of_row(row)
            .zip(sums)
            .map(|((operand, field), sum)| (operand, (field, sum)))
            .unzip();

        let operand = |(index, letter): (usize, &char)| {
            let uses = |(_, sum): &(Field, Sum)| sum.terms.iter().any(|term| term.0 == index);
            let original = &originals[fields.iter().position(uses).expect("operands are used")];
            let (&least, &greatest) = (original.range.start(), original.range.end());
            let operand = match letter {
                'f' => Operand::new(Kind::CrField, 0..=7),
                'd' => Operand::new(Kind::Displacement, least..=greatest),
                'w' => Operand::new(Kind::Number, 1..=greatest + 1),
                'k' => Operand::new(Kind::Number, 0..=3),
                'j' => Operand::new(Kind::Number, -greatest..=-least),
                _ => original.clone(),
            };
            Operand { optional: written.contains(&format!("[{letter}]")), ..operand }
        };
        let operands = letters.iter().enumerate().map(operand).collect();
        Self { name, row, operands, shown, fields }
    }

    fn suffixes(&self) -> impl Iterator<Item = Suffix> {
        self.row.parts.iter().filter_map(|part| match *part {
            Part::Suffix(suffix) => Some(suffix),
            _ => None,
        })
    }

    /// The bits of every combination of suffixes.
    pub fn suffix_combinations(&self) -> Vec<u32> {
        self.suffixes().fold(vec![0], |so_far, suffix| {
            so_far.iter().flat_map(|&bits| [bits, bits | suffix.field().mask()]).collect()
        })
    }

    /// The name, with the suffixes that are set in `word`.
    pub fn mnemonic(&self, word: u32) -> String {
        let set = self.suffixes().filter(|suffix| word & suffix.field().mask() != 0);
        self.name.chars().chain(set.map(Suffix::letter)).collect()
    }

    /// The word for these operands, with no suffix. Sums wrap, as a rotate by 32 is one by 0.
    pub fn encode(&self, values: &[i64]) -> u32 {
        let fields = self.fields.iter().map(|(field, sum)| field.insert(sum.evaluate(values)));
        fields.fold(self.row.pattern, |word, bits| word | bits)
    }

    /// The operands that give `word`, if there are any.
    pub fn decode(&self, word: u32) -> Option<Vec<i64>> {
        let solve = |(index, operand): (usize, &Operand)| {
            let (field, sum) = (self.fields.iter())
                .filter(|(_, sum)| matches!(sum.terms[..], [(only, _)] if only == index))
                .max_by_key(|(_, sum)| sum.is_just(index))?;
            let value = (field.extract(Word(word)) - sum.constant) / sum.terms[0].1;
            operand.range.contains(&value).then_some(value)
        };
        let values: Vec<_> = self.operands.iter().enumerate().map(solve).collect::<Option<_>>()?;
        let bare = self.suffixes().fold(word, |word, suffix| word & !suffix.field().mask());
        (self.encode(&values) == bare).then_some(values)
    }
}

/// Whether the target of this direct branch is an address, not a distance.
pub fn is_absolute(word: u32) -> bool {
    word & Suffix::Absolute.field().mask() != 0
}
