//! The values of expressions, and arithmetic on them.

use crate::ppc::syntax::operand::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub number: i64,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Number,
    /// Sixteen bits cut from a number, which fit a signed field as well as an unsigned one.
    Half,
    /// An offset in the section with this index.
    Offset(usize),
    Register(Kind),
}

impl Value {
    pub fn number(number: i64) -> Self {
        Self { number, meaning: Meaning::Number }
    }

    pub fn register((kind, number): (Kind, i64)) -> Self {
        Self { number, meaning: Meaning::Register(kind) }
    }
}

/// The halfword that a suffix such as `@ha` selects.
#[derive(Clone, Copy, Debug)]
pub struct Half {
    pub shift: u32,
    /// It makes up for the sign extension of the lowest halfword.
    pub adjusted: bool,
}

impl Half {
    pub fn of(self, number: i64) -> Value {
        let number = number.wrapping_add(if self.adjusted { 0x8000 } else { 0 });
        Value { number: (number >> self.shift) & 0xffff, meaning: Meaning::Half }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    Or,
    And,
    Xor,
    OrNot,
    Add,
    Subtract,
    Equal,
    Unequal,
    Less,
    Greater,
    AtMost,
    AtLeast,
    Both,
    Either,
    Neither,
}

impl Operator {
    /// `None` after a division by zero. As in GNU as, a true comparison is -1 and `>>` brings in
    /// zeros.
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        let places = u32::try_from(b).unwrap_or(u32::MAX);
        Some(match self {
            Self::Divide | Self::Remainder if b == 0 => return None,
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide => a.wrapping_div(b),
            Self::Remainder => a.wrapping_rem(b),
            Self::ShiftLeft => a.unbounded_shl(places),
            Self::ShiftRight => (a as u64).unbounded_shr(places) as i64,
            Self::Or => a | b,
            Self::And => a & b,
            Self::Xor => a ^ b,
            Self::OrNot => a | !b,
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Equal => -i64::from(a == b),
            Self::Unequal => -i64::from(a != b),
            Self::Less => -i64::from(a < b),
            Self::Greater => -i64::from(a > b),
            Self::AtMost => -i64::from(a <= b),
            Self::AtLeast => -i64::from(a >= b),
            Self::Both => (a != 0 && b != 0).into(),
            Self::Either => (a != 0 || b != 0).into(),
            Self::Neither => (a == 0 && b == 0).into(),
        })
    }

    /// What the result means, or `None` if it takes the addresses of sections to work it out.
    pub fn meaning(self, a: Meaning, b: Meaning) -> Option<Meaning> {
        use Meaning::{Number, Offset, Register};
        use Operator::*;
        match (a, self, b) {
            (Offset(_), Add | Subtract, Number) => Some(a),
            (Number, Add, Offset(_)) => Some(b),
            (Offset(_), Subtract | Equal | Unequal | Less | Greater | AtMost | AtLeast, _) => {
                (a == b).then_some(Number)
            }
            (Offset(_), ..) | (.., Offset(_)) => None,
            (Register(Kind::Gpr | Kind::Fpr | Kind::Vr), Add | Subtract, Number) => Some(a),
            (Number, Add | Subtract, Register(Kind::Gpr | Kind::Fpr | Kind::Vr)) => Some(b),
            (_, Add, Register(Kind::CrBit)) => Some(b),
            _ => Some(Number),
        }
    }
}
