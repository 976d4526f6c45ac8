//! Operands as they are written.

use std::ops::RangeInclusive;

use crate::ppc::{Field, Part, Row};

/// What an operand stands for, which decides how it is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Gpr,
    /// A general-purpose register, where number 0 means the value 0.
    GprOrZero,
    Fpr,
    Vr,
    CrField,
    CrBit,
    Spr,
    Number,
    /// The length of a string instruction, where 32 is stored as 0.
    ByteCount,
    /// A run of ones, which stands for both bounds of a rotate's mask.
    Mask,
    /// An offset. The next operand follows it in parentheses.
    Displacement,
    Target,
}

impl Kind {
    pub fn is_register(self) -> bool {
        use Kind::*;
        matches!(self, Gpr | GprOrZero | Fpr | Vr | CrField | CrBit | Spr)
    }
}

/// A place for one operand.
#[derive(Clone, Debug)]
pub struct Operand {
    pub kind: Kind,
    pub range: RangeInclusive<i64>,
    /// What the value must be a multiple of.
    pub step: i64,
    /// It may be left out when it is zero.
    pub optional: bool,
}

impl Operand {
    pub fn new(kind: Kind, range: RangeInclusive<i64>) -> Self {
        Self { kind, range, step: 1, optional: false }
    }

    /// The operands of a row, each with its field.
    pub fn of_row(row: &Row) -> impl Iterator<Item = (Self, Field)> {
        row.parts.iter().filter_map(|&part| Some((Self::of_part(row, part)?, part.field()?)))
    }

    fn of_part(row: &Row, part: Part) -> Option<Self> {
        let field = part.field()?;
        let (least, greatest) = field.range();
        let kind = match part {
            Part::Suffix(_) => return None,
            // Both take a halfword written with or without a sign.
            Part::Immediate(_) if matches!(row.mnemonic, "addis" | "cmpli") => {
                return Some(Self::new(Kind::Number, -0x8000..=0xffff));
            }
            Part::Immediate(_) if matches!(row.mnemonic, "lswi" | "stswi") => {
                return Some(Self::new(Kind::ByteCount, 0..=32));
            }
            // A field of the FPSCR is spelled like one of the condition register.
            Part::Immediate(_) if row.mnemonic == "mcrfs" => Kind::CrField,
            Part::Gpr(..) => Kind::Gpr,
            Part::GprOrZero(..) => Kind::GprOrZero,
            Part::Fpr(..) => Kind::Fpr,
            Part::Vr(..) => Kind::Vr,
            Part::CrField(..) => Kind::CrField,
            Part::CrBit(..) | Part::BranchCondition(_) => Kind::CrBit,
            Part::Spr(..) => Kind::Spr,
            Part::Displacement(_) => Kind::Displacement,
            Part::Target(_) => Kind::Target,
            _ => Kind::Number,
        };
        let optional = matches!(part, Part::Optional(_) | Part::Doubleword(_));
        Some(Self { kind, range: least..=greatest, step: field.step(), optional })
    }
}

/// Puts the commas between operands, and the parentheses around a base register.
pub fn punctuate(operands: impl IntoIterator<Item = (Kind, String)>) -> String {
    let (mut line, mut previous) = (String::new(), None);
    for (kind, text) in operands {
        line += &match previous.replace(kind) {
            None => format!(" {text}"),
            Some(Kind::Displacement) => format!("({text})"),
            Some(_) => format!(",{text}"),
        };
    }
    line
}
