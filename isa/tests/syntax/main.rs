//! The assembler and the disassembler.

mod binutils;
mod capstone;
mod disassembly;
mod errors;
mod language;

use porbeagle_isa::ppc::{Assembly, Row, assemble, rows};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

const ORIGIN: u64 = 0x1000_0000;

/// A source that uses most of the language.
const TOUR: &str = include_str!("tour.s");

fn seeded() -> TestRng {
    TestRng::deterministic_rng(RngAlgorithm::ChaCha)
}

/// So many words of every row. Simplified mnemonics need fields that are zero, full, equal or
/// complementary, so most fields are made so.
fn sample_words(per_row: usize) -> Vec<(&'static Row, u32)> {
    let mut random = seeded();
    let mut word_of = |row: &Row| {
        let shared = random.next_u32().into();
        let fields = row.parts.iter().filter_map(|part| part.field()).map(|field| {
            let any = random.next_u32().into();
            let choices = [0, 0, -1, shared, shared, !shared, -shared, any, any, any];
            field.insert(choices[random.next_u32() as usize % choices.len()])
        });
        fields.fold(row.pattern, |word, bits| word | bits)
    };
    let rows = rows().flat_map(|row| std::iter::repeat_n(row, per_row));
    rows.map(|row| (row, word_of(row))).collect()
}

fn assembled(source: &str) -> Assembly {
    assemble(source, ORIGIN).unwrap_or_else(|error| panic!("{error}\n{source}"))
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_be_bytes).collect()
}

fn code(source: &str) -> Vec<u32> {
    words(&assembled(source).sections[0].bytes)
}
