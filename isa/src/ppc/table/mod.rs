//! The instruction table, and decoding by it.

pub(super) mod notation;
mod operation;
mod part;
mod recipe;

use std::sync::LazyLock;

use super::instructions::{self, FAMILIES};
use super::{Class, Cpu, Feature, Model, Trap, Word};
use crate::bus::Bus;
pub use operation::Operation;
pub use part::{Field, Part, Suffix};

/// The semantics of one instruction.
pub(super) type Handler<B> = fn(&mut Cpu, &mut B, Word) -> Result<(), Trap>;

/// All that is known about one instruction, apart from its handler.
#[derive(Debug)]
pub struct Row {
    /// The name, without suffixes.
    pub mnemonic: &'static str,
    /// The word with every operand and suffix zero.
    pub pattern: u32,
    /// The bits that must match `pattern`: all those that no part owns.
    pub mask: u32,
    /// Operands, suffixes and implicit effects.
    pub parts: &'static [Part],
    /// The kind of work that it does.
    pub class: Class,
}

impl Row {
    pub(super) const fn new(
        mnemonic: &'static str,
        pattern: u32,
        parts: &'static [Part],
        class: Class,
    ) -> Self {
        let (mut mask, mut index) = (u32::MAX, 0);
        while index < parts.len() {
            if let Some(field) = parts[index].field() {
                assert!(mask & field.mask() == field.mask(), "two parts own the same bit");
                mask &= !field.mask();
            }
            index += 1;
        }
        assert!(pattern & !mask == 0, "the opcode overlaps a part");
        Self { mnemonic, pattern, mask, parts, class }
    }
}

/// Every row of the table.
pub fn rows() -> impl Iterator<Item = &'static Row> {
    FAMILIES.iter().copied().flatten()
}

/// A word together with the row that it matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    word: Word,
    family: u8,
    index: u8,
}

/// The primary opcode, with four of the bits that every extended opcode has.
fn opcode_key(word: Word) -> usize {
    let primary = word.bits(0, 5);
    let extended = if matches!(primary, 4 | 19 | 31 | 59 | 63) { word.bits(26, 29) } else { 0 };
    (extended << 6 | primary) as usize
}

/// One instruction for each row, listed under its key.
static BY_OPCODE: LazyLock<Vec<Vec<Instruction>>> = LazyLock::new(|| {
    let mut lists = vec![Vec::new(); 1 << 10];
    for (family, rows) in (0..).zip(FAMILIES) {
        for (index, row) in (0..).zip(*rows) {
            let word = Word(row.pattern);
            debug_assert_eq!(opcode_key(word), opcode_key(Word(row.pattern | !row.mask)));
            lists[opcode_key(word)].push(Instruction { word, family, index });
        }
    }
    lists
});

impl Instruction {
    /// Decodes a word that any supported processor has. Reserved bits must be zero.
    pub fn decode(word: u32) -> Option<Self> {
        let candidates = &BY_OPCODE[opcode_key(Word(word))];
        let found = candidates.iter().find(|known| word & known.row().mask == known.word.0)?;
        Some(Self { word: Word(word), ..*found })
    }

    /// Decodes a word as `model` runs it: `None` if that processor finds it illegal.
    pub fn decode_on(model: &Model, word: u32) -> Option<Self> {
        let instruction = Self::decode(word)?;
        if instruction.needs().is_some_and(|feature| !model.has(feature)) {
            None
        } else if model.bits64 {
            Some(instruction)
        } else {
            Self::decode(instructions::without_single_field_form(instruction))
        }
    }

    /// The instruction word.
    pub fn word(&self) -> Word {
        self.word
    }

    /// The row of the table.
    pub fn row(&self) -> &'static Row {
        &FAMILIES[usize::from(self.family)][usize::from(self.index)]
    }

    /// The optional feature that a processor must have to run this.
    pub fn needs(&self) -> Option<Feature> {
        self.row().parts.iter().find_map(|part| match *part {
            Part::Needs(feature) => Some(feature),
            Part::Doubleword(field) if field.extract(self.word) != 0 => Some(Feature::Bits64),
            _ => None,
        })
    }

    fn handler<B: Bus>(&self) -> Handler<B> {
        instructions::handler(self.family.into(), self.index.into())
    }

    /// Runs the instruction at `cpu.pc`, whether or not the model has it. After a trap, `pc` still
    /// points at the instruction.
    pub fn execute(&self, cpu: &mut Cpu, bus: &mut impl Bus) -> Result<(), Trap> {
        let address = cpu.pc;
        cpu.pc = cpu.in_mode(address.wrapping_add(4));
        self.handler()(cpu, bus, self.word).inspect_err(|_| cpu.pc = address)
    }
}

/// Lets a handler that cannot trap return nothing.
pub(super) trait Outcome {
    fn into_result(self) -> Result<(), Trap>;
}

impl Outcome for () {
    #[inline]
    fn into_result(self) -> Result<(), Trap> {
        Ok(())
    }
}

impl<E: Into<Trap>> Outcome for Result<(), E> {
    #[inline]
    fn into_result(self) -> Result<(), Trap> {
        self.map_err(Into::into)
    }
}

/// Defines a family's `ROWS` and their `handlers`. A row is
/// `"mnemonic" pattern, [parts] Class => semantics;`.
macro_rules! table {
    (|$cpu:ident, $bus:ident, $word:ident|
     $($mnemonic:literal $pattern:expr, [$($part:expr),*] $class:ident => $semantics:expr;)*) => {
        pub(in crate::ppc) const ROWS: &[$crate::ppc::Row] = &[$(
            $crate::ppc::Row::new($mnemonic, $pattern, &[$($part),*], $crate::ppc::Class::$class),
        )*];

        #[allow(unused_variables)]
        pub(in crate::ppc) const fn handlers<'a, M: $crate::bus::Bus + 'a>()
        -> &'a [$crate::ppc::table::Handler<M>] {
            &[$(#[inline] |$cpu, $bus, $word| $crate::ppc::table::Outcome::into_result($semantics),)*]
        }
    };
}
pub(super) use table;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_word_matches_two_rows() {
        let rows: Vec<_> = rows().collect();
        for (index, first) in rows.iter().enumerate() {
            for second in &rows[..index] {
                let distinct = (first.pattern ^ second.pattern) & first.mask & second.mask != 0;
                assert!(distinct, "{} overlaps {}", first.mnemonic, second.mnemonic);
            }
        }
    }
}
