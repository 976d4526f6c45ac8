//! The names of an instruction's operands, and their places in its word.

use porbeagle_isa::ppc::{Field, Part, Role, Row, Simplified, Suffix, Word};

use crate::reference::catalog::POWER_PC;

/// A run of bits in an instruction word, where bit 0 is the highest.
#[derive(serde::Serialize)]
pub struct BitField {
    pub first_bit: u32,
    pub bits: u32,
    /// Absent for part of the opcode.
    pub name: Option<String>,
    /// In the example.
    pub value: u32,
}

/// Each part of `row` that has a field, with its name. The row's entry names the plain numbers.
fn named_parts(row: &Row) -> Vec<(Part, Field, String)> {
    let entry = POWER_PC.entries.get(row.mnemonic);
    let mut numbers = entry.map_or("", |it| &it.numbers).split_whitespace();
    let mut name = |part: Part, field: Field| {
        let letter = |role| match field.mask().leading_zeros() {
            6 if matches!(role, Role::Source | Role::StoreData) => 'S',
            6 => 'T',
            11 => 'A',
            16 => 'B',
            _ => 'C',
        };
        match part {
            Part::Gpr(_, role) | Part::GprOrZero(_, role) => format!("r{}", letter(role)),
            Part::Fpr(_, role) => format!("fr{}", letter(role)),
            Part::Vr(_, role) => format!("v{}", letter(role)),
            Part::CrBit(_, role) => format!("B{}", letter(role)),
            Part::CrField(_, Role::Source) => "BFA".into(),
            Part::CrField(..) => "BF".into(),
            Part::CrMask(..) => "FXM".into(),
            Part::Spr(..) => "SPR".into(),
            Part::Displacement(_) => "D".into(),
            Part::Target(_) => "target".into(),
            Part::BranchOptions(_) => "BO".into(),
            Part::BranchCondition(_) => "BI".into(),
            Part::Doubleword(_) => "L".into(),
            Part::Suffix(Suffix::Overflow) => "OE".into(),
            Part::Suffix(Suffix::Link) => "LK".into(),
            Part::Suffix(Suffix::Absolute) => "AA".into(),
            Part::Suffix(_) => "Rc".into(),
            _ => numbers.next().unwrap_or("?").into(),
        }
    };
    let parts = row.parts.iter().filter_map(|&part| Some((part, part.field()?)));
    parts.map(|(part, field)| (part, field, name(part, field))).collect()
}

fn operands(row: &Row) -> impl Iterator<Item = (Part, String)> {
    let written = named_parts(row).into_iter().filter(|it| !matches!(it.0, Part::Suffix(_)));
    written.map(|(part, _, name)| (part, name))
}

/// Such as `rT,D(rA)`. Those that may be left out are in brackets.
pub fn of_row(row: &Row) -> String {
    let (mut text, mut previous) = (String::new(), None);
    for (part, name) in operands(row) {
        let name = if matches!(part, Part::Optional(_)) { format!("[{name}]") } else { name };
        text += &match previous.replace(part) {
            None => name,
            Some(Part::Displacement(_)) => format!("({name})"),
            Some(_) => format!(",{name}"),
        };
    }
    text
}

/// A simplified mnemonic's operands, and those of the instruction that it stands for. One that is
/// passed straight on has the same name in both.
pub fn of_simplified(rule: &Simplified) -> [String; 2] {
    let names = Vec::from_iter(operands(rule.row).map(|(_, name)| name));
    let name = |letter: &str| match (letter, rule.fields.iter().position(|it| it == letter)) {
        ("f", _) => "BF".into(),
        ("n" | "p" | "w" | "d", _) | (_, None) => letter.into(),
        (_, Some(index)) => names[index].clone(),
    };
    [rule.operands.clone(), rule.fields.join(",")].map(|text| respell(&text, name))
}

/// `text` with each run of letters replaced. A number just before one multiplies it.
fn respell(text: &str, mut replace: impl FnMut(&str) -> String) -> String {
    let mut result = String::new();
    for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_alphabetic() == b.is_ascii_alphabetic()) {
        let piece = String::from_utf8_lossy(run);
        if !run[0].is_ascii_alphabetic() {
            result += &piece;
            continue;
        }
        if result.ends_with(|last: char| last.is_ascii_digit()) {
            result.push('*');
        }
        result += &replace(&piece);
    }
    result
}

/// Ordinary values for `operands`, with a different register for each.
pub fn example(operands: &str) -> String {
    let needed = Vec::from_iter(operands.split(',').filter(|it| !it.starts_with('['))).join(",");
    let mut registers = 0;
    respell(&needed, |name| {
        let bank = ["r", "fr", "v"].iter().position(|&it| it == &name[..name.len() - 1]);
        if let Some(bank) = bank {
            registers += 1;
            let (letter, first) = [('r', 2), ('f', 0), ('v', 0)][bank];
            return format!("{letter}{}", first + registers);
        }
        let value = match name {
            "D" | "d" | "SI" | "UI" | "SPR" | "w" => "8",
            "BF" => "cr1",
            "BFA" => "cr2",
            "FXM" => "128",
            "MB" | "p" => "4",
            "ME" => "29",
            "SH" | "n" | "BI" | "BT" | "BB" => "2",
            "L" => "0",
            "target" => "64",
            _ => "1",
        };
        value.into()
    })
}

/// The fields of `word`, which `row` matches, from the left.
pub fn fields(row: &Row, word: Word) -> Vec<BitField> {
    let parts = named_parts(row);
    // The part that owns a bit, and where its value's bit 0 would be if the field ran on unbroken.
    let owner = |bit: u32| {
        parts.iter().enumerate().find_map(|(index, (_, field, _))| {
            let weight = (0..32).find(|weight| field.insert(1 << weight) == 1 << (31 - bit))?;
            Some((index, bit + weight))
        })
    };
    // An extended opcode runs to the last bit only in AltiVec and in the doubleword loads and stores.
    let begins_piece = |bit| match bit {
        6 | 11 | 16 | 21 => true,
        31 => !matches!(word.bits(0, 5), 4 | 58 | 62),
        _ => false,
    };
    let bits = Vec::from_iter((0..32).map(|bit| (bit, owner(bit))));
    let runs = bits.chunk_by(|a, b| a.1 == b.1 && (b.1.is_some() || !begins_piece(b.0)));
    let fields = runs.map(|run| {
        let ((first_bit, owner), bits) = (run[0], run.len() as u32);
        let name = owner.map(|(index, end)| match &parts[index] {
            (_, field, name) if field.mask().count_ones() == bits => name.clone(),
            (.., name) => format!("{name}.{}", if end < first_bit + bits { "lo" } else { "hi" }),
        });
        BitField { first_bit, bits, name, value: word.bits(first_bit, first_bit + bits - 1) }
    });
    fields.collect()
}
