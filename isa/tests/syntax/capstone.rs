//! The decoder and the disassembler against Capstone.

use capstone::arch::ppc::ArchMode;
use capstone::prelude::*;
use porbeagle_isa::ppc::{Class, Part, Row, Suffix, Word, assemble, disassemble};

use crate::{ORIGIN, sample_words, words};

/// Where Capstone 5 decodes nothing, loses bits, or names another processor's instruction.
fn capstone_is_wrong(row: &Row, word: Word, ours: &str) -> bool {
    let overflows = row.parts.iter().any(|part| matches!(part, Part::Suffix(Suffix::Overflow)));
    match row.mnemonic {
        "mcrxr" | "lswx" | "stswx" | "eciwx" | "ecowx" | "fcmpo" | "tlbld" => true,
        "mtfsb0" | "mtfsb1" => word.0 & 1 != 0,
        "mfocrf" | "mtocrf" => word.selected_fields().count() != 1,
        "mfspr" | "mtspr" => ours.contains("spr "),
        "dcbt" | "dcbtst" => word.rt() != 0,
        // A displacement of zero.
        "bc" if word.0 & 0xfffc == 0 => true,
        // Prediction hints, BH, and branch-always.
        "bc" | "bclr" | "bcctr" => {
            let mnemonic = ours.split(' ').next().unwrap();
            let has_bh = row.mnemonic != "bc" && word.0 & 0x1800 != 0;
            has_bh || mnemonic.ends_with(['+', '-']) || mnemonic.starts_with(row.mnemonic)
        }
        _ => overflows && word.0 & Suffix::Overflow.field().mask() != 0,
    }
}

/// The text of a word must assemble to that word, whether it is Capstone's or ours. So both say
/// the same, however they spell it.
#[test]
fn capstone_reads_the_same_instruction() {
    let builder = Capstone::new().ppc().mode(ArchMode::Mode64);
    let capstone = builder.endian(capstone::Endian::Big).build().unwrap();
    // Capstone writes a condition bit like `cr5eq`.
    let bits: String = (0..32)
        .map(|bit| format!("cr{}{}={bit};", bit / 4, ["lt", "gt", "eq", "un"][bit % 4]))
        .collect();
    for (row, word) in sample_words(100) {
        let ours = disassemble(word, ORIGIN);
        if capstone_is_wrong(row, Word(word), &ours) {
            continue;
        }
        let decoded = capstone.disasm_all(&word.to_be_bytes(), ORIGIN).unwrap();
        let theirs = decoded.first().unwrap_or_else(|| panic!("Capstone refuses `{ours}`"));
        let theirs = format!("{} {}", theirs.mnemonic().unwrap(), theirs.op_str().unwrap());
        let names = if row.class == Class::ConditionLogic { &bits } else { "" };
        let again = assemble(&format!("{names}{theirs}"), ORIGIN);
        let again = again.map(|assembly| words(&assembly.sections[0].bytes));
        assert_eq!(again, Ok(vec![word]), "we say `{ours}` and Capstone `{theirs}`");
    }
}
