//! The pieces that a row is made of: operands, mnemonic suffixes and implicit effects.

use crate::ppc::{Feature, Register, Role, Word};

/// Where a value sits in an instruction word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// The first bit and the width of the value's low part.
    low: (u32, u32),
    /// The same for its high part, which is empty unless the field is split.
    high: (u32, u32),
    /// The number of low zero bits that are not stored.
    scale: u32,
    signed: bool,
}

impl Field {
    /// An unsigned value in bits `first` to `last`.
    pub(crate) const fn bits(first: u32, last: u32) -> Self {
        Self { low: (first, last - first + 1), high: (0, 0), scale: 0, signed: false }
    }

    pub(crate) const fn with_high_bits(self, first: u32, last: u32) -> Self {
        Self { high: (first, last - first + 1), ..self }
    }

    pub(crate) const fn signed(self) -> Self {
        Self { signed: true, ..self }
    }

    pub(crate) const fn in_words(self) -> Self {
        Self { scale: 2, ..self }
    }

    /// The bits of the word that the field occupies.
    pub const fn mask(self) -> u32 {
        self.insert(-1)
    }

    /// The least and the greatest value that fit.
    pub const fn range(self) -> (i64, i64) {
        let span = 1 << (self.low.1 + self.high.1 + self.scale);
        let least = if self.signed { -span / 2 } else { 0 };
        (least, least + span - self.step())
    }

    /// What every value must be a multiple of.
    pub const fn step(self) -> i64 {
        1 << self.scale
    }

    /// The field's value in `word`.
    #[inline]
    pub const fn extract(self, word: Word) -> i64 {
        let width = self.low.1 + self.high.1;
        let raw = (take(word, self.high) << self.low.1 | take(word, self.low)) << (64 - width);
        let value =
            if self.signed { raw as i64 >> (64 - width) } else { (raw >> (64 - width)) as i64 };
        value << self.scale
    }

    /// The bits that hold `value`, less whatever does not fit.
    pub const fn insert(self, value: i64) -> u32 {
        let raw = (value >> self.scale) as u64;
        place(raw, self.low) | place(raw >> self.low.1, self.high)
    }
}

#[inline]
const fn take(word: Word, (first, width): (u32, u32)) -> u64 {
    (word.0 as u64 >> (32 - first - width)) & ((1 << width) - 1)
}

const fn place(value: u64, (first, width): (u32, u32)) -> u32 {
    ((value & ((1 << width) - 1)) << (32 - first - width)) as u32
}

/// A bit of the word that is written as a letter of the mnemonic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suffix {
    /// `o`: record overflow in XER.
    Overflow,
    /// `.`: record the result in cr0.
    Record,
    /// `.`: copy the exception summary to cr1.
    RecordFloat,
    /// `.`: record in cr6 whether all or no elements compared true.
    RecordVector,
    /// `l`: save the return address.
    Link,
    /// `a`: the target is an absolute address.
    Absolute,
}

impl Suffix {
    /// The letter that the mnemonic gains when the bit is set.
    pub const fn letter(self) -> char {
        match self {
            Self::Overflow => 'o',
            Self::Record | Self::RecordFloat | Self::RecordVector => '.',
            Self::Link => 'l',
            Self::Absolute => 'a',
        }
    }

    /// The bit.
    pub const fn field(self) -> Field {
        match self {
            Self::Overflow | Self::RecordVector => Field::bits(21, 21),
            Self::Record | Self::RecordFloat | Self::Link => Field::bits(31, 31),
            Self::Absolute => Field::bits(30, 30),
        }
    }
}

/// One piece of a row. Operands and suffixes stand in the order in which they are written.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    /// A general-purpose register.
    Gpr(Field, Role),
    /// A general-purpose register, except that number 0 means the value 0.
    GprOrZero(Field, Role),
    /// A floating-point register.
    Fpr(Field, Role),
    /// A vector register.
    Vr(Field, Role),
    /// A condition register field.
    CrField(Field, Role),
    /// A condition register bit.
    CrBit(Field, Role),
    /// A mask of condition register fields.
    CrMask(Field, Role),
    /// A special register's number.
    Spr(Field, Role),
    /// A number.
    Immediate(Field),
    /// A number that may be left out when it is zero.
    Optional(Field),
    /// An offset. The next operand follows it in parentheses.
    Displacement(Field),
    /// A branch target, relative to the instruction unless [`Suffix::Absolute`] is set.
    Target(Field),
    /// The BO field of a conditional branch.
    BranchOptions(Field),
    /// The BI field of a conditional branch.
    BranchCondition(Field),
    /// The L bit of a comparison, which selects doublewords.
    Doubleword(Field),
    /// A bit that is written as part of the mnemonic.
    Suffix(Suffix),
    /// Not written: a register that is always used.
    Implicit(Register, Role),
    /// Not written: all eight condition register fields.
    WholeCr(Role),
    /// Not written: up to so many registers from RT on, wrapping from r31 to r0.
    GprRun(fn(Word) -> usize, Role),
    /// Not written: only processors with this feature have the instruction.
    Needs(Feature),
}

impl Part {
    /// The bits of the word that this part owns, if any.
    pub const fn field(self) -> Option<Field> {
        match self {
            Self::Gpr(field, _)
            | Self::GprOrZero(field, _)
            | Self::Fpr(field, _)
            | Self::Vr(field, _)
            | Self::CrField(field, _)
            | Self::CrBit(field, _)
            | Self::CrMask(field, _)
            | Self::Spr(field, _)
            | Self::Immediate(field)
            | Self::Optional(field)
            | Self::Displacement(field)
            | Self::Target(field)
            | Self::BranchOptions(field)
            | Self::BranchCondition(field)
            | Self::Doubleword(field) => Some(field),
            Self::Suffix(suffix) => Some(suffix.field()),
            Self::Implicit(..) | Self::WholeCr(_) | Self::GprRun(..) | Self::Needs(_) => None,
        }
    }
}
