//! Static prediction hints, which are written after a branch's mnemonic and stored in its BO field.

use crate::ppc::{Field, Part, Row, Word};

const BO: Field = Field::bits(6, 10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// The G4's y bit, which reverses the default: taken if the displacement is negative.
    Y { taken: bool },
    /// The 970's two bits: a says that there is a hint, and t which.
    At { taken: bool },
}

impl Hint {
    /// Each hint's spelling, the longest first.
    pub const ALL: [(&str, Self); 4] = [
        ("++", Self::At { taken: true }),
        ("--", Self::At { taken: false }),
        ("+", Self::Y { taken: true }),
        ("-", Self::Y { taken: false }),
    ];

    /// `word` with this hint, or `None` if it is no branch that can take it or has one already.
    pub fn apply(self, row: &Row, word: u32) -> Option<u32> {
        let (a, y) = bits(row, word).filter(|_| without_hint(row, word) == word)?;
        let backward = row.parts.iter().any(|part| match part {
            Part::Target(field) => field.extract(Word(word)) < 0,
            _ => false,
        });
        match self {
            Self::Y { taken } => Some(if taken == backward { word } else { word | y }),
            Self::At { .. } if a == 0 => None,
            Self::At { taken } => Some(if taken { word | a | y } else { word | a }),
        }
    }
}

/// `word` with any hint cleared.
pub fn without_hint(row: &Row, word: u32) -> u32 {
    bits(row, word).map_or(word, |(a, y)| word & !(a | y))
}

/// Where a conditional branch keeps its a bit, and its y or t bit.
fn bits(row: &Row, word: u32) -> Option<(u32, u32)> {
    row.parts.iter().find(|part| matches!(part, Part::BranchOptions(_)))?;
    let a = match (Word(word).tests_condition(), Word(word).decrements_count()) {
        (false, false) => return None,
        (true, false) => 0b00010,
        (false, true) => 0b01000,
        (true, true) => 0,
    };
    Some((BO.insert(a), BO.insert(1)))
}
