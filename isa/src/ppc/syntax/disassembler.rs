//! From a word to its text.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::form::{FORMS, Form, is_absolute};
use super::hint::{Hint, without_hint};
use super::names::CONDITION_BITS;
use super::operand::{Kind, punctuate};
use crate::ppc::{Class, Instruction};

/// The forms to try for each row, under the row's pattern.
static SHOWN: LazyLock<HashMap<u32, Vec<&Form>>> = LazyLock::new(|| {
    let mut shown = HashMap::<_, Vec<_>>::new();
    for form in FORMS.iter().filter(|form| form.shown) {
        shown.entry(form.row.pattern).or_default().push(form);
    }
    shown
});

/// The instruction at `address` in GNU syntax, with simplified mnemonics, or a `.long` directive
/// if `word` is no instruction. Branch targets wrap at 32 bits if `address` fits in 32 bits.
///
/// ```
/// assert_eq!(porbeagle_isa::ppc::disassemble(0x8061_0008, 0), "lwz r3,8(r1)");
/// ```
pub fn disassemble(word: u32, address: u64) -> String {
    let text = Instruction::decode(word).and_then(|instruction| {
        SHOWN[&instruction.row().pattern].iter().find_map(|form| write(form, word, address))
    });
    text.unwrap_or_else(|| format!(".long {word:#010x}"))
}

fn write(form: &Form, word: u32, address: u64) -> Option<String> {
    // A branch with no simplified mnemonic shows BO and BI as the numbers that they are.
    let raw_branch = form.row.class == Class::Branch && form.name == form.row.mnemonic;
    let plain = if raw_branch { word } else { without_hint(form.row, word) };
    let values = form.decode(plain)?;
    let hint = if plain == word {
        ""
    } else {
        Hint::ALL.iter().find(|(_, hint)| hint.apply(form.row, plain) == Some(word))?.0
    };

    let mut operands: Vec<_> = form.operands.iter().zip(values).collect();
    while let Some(last) = operands.iter().rposition(|(operand, _)| operand.optional)
        && operands[last].1 == 0
    {
        operands.remove(last);
    }
    let texts = operands.into_iter().map(|(operand, value)| {
        let text = match operand.kind {
            Kind::Target => format!("{:#x}", target(word, address, value)),
            _ if raw_branch => value.to_string(),
            kind => spell(kind, value),
        };
        (operand.kind, text)
    });
    Some(form.mnemonic(word) + hint + &punctuate(texts))
}

fn target(word: u32, address: u64, displacement: i64) -> u64 {
    let target = if is_absolute(word) { 0 } else { address }.wrapping_add_signed(displacement);
    if u32::try_from(address).is_ok() { (target as u32).into() } else { target }
}

fn spell(kind: Kind, value: i64) -> String {
    match (kind, value) {
        (Kind::Gpr, _) | (Kind::GprOrZero, 1..) => format!("r{value}"),
        (Kind::Fpr, _) => format!("f{value}"),
        (Kind::Vr, _) => format!("v{value}"),
        (Kind::CrField, _) => format!("cr{value}"),
        (Kind::CrBit, 0..4) => CONDITION_BITS[value as usize].into(),
        (Kind::CrBit, _) => format!("4*cr{}+{}", value / 4, spell(kind, value % 4)),
        (Kind::ByteCount, 0) => "32".into(),
        _ => value.to_string(),
    }
}
