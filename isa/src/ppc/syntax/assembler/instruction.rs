//! Parses and encodes instructions.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::cursor::Cursor;
use super::error::{Result, fail, quote};
use super::expression::Expression;
use super::symbols::{Effort, Symbols};
use super::value::{Meaning, Value};
use crate::ppc::syntax::form::{FORMS, Form, is_absolute};
use crate::ppc::syntax::hint::Hint;
use crate::ppc::syntax::operand::{Kind, Operand, punctuate};

/// The forms of each mnemonic, with the bits of its suffixes. They differ in their operand counts.
static MNEMONICS: LazyLock<HashMap<String, Vec<(&Form, u32)>>> = LazyLock::new(|| {
    let mut mnemonics = HashMap::<_, Vec<_>>::new();
    for form in FORMS.iter() {
        for suffixes in form.suffix_combinations() {
            mnemonics.entry(form.mnemonic(suffixes)).or_default().push((form, suffixes));
        }
    }
    mnemonics
});

pub fn mnemonics<'a>() -> impl Iterator<Item = &'a str> {
    MNEMONICS.keys().map(String::as_str)
}

/// An instruction whose operands have yet to be evaluated.
pub struct Parsed {
    form: &'static Form,
    suffixes: u32,
    hint: Option<Hint>,
    /// One for each operand of the form, unless it was left out.
    operands: Vec<Option<Expression>>,
    here: Value,
}

impl Parsed {
    /// Reads what follows `mnemonic`. `None` if there is no such mnemonic.
    pub fn parse(
        mnemonic: &str,
        cursor: &mut Cursor,
        symbols: &mut Symbols,
        here: Value,
    ) -> Result<Option<Self>> {
        let Some(forms) = MNEMONICS.get(mnemonic) else { return Ok(None) };
        // A sign after a space belongs to the first operand.
        let touches = cursor.at() == mnemonic.len();
        let hint = Hint::ALL.iter().find(|hint| touches && cursor.eat(hint.0)).map(|hint| hint.1);

        // Each operand, and whether it stands in parentheses after the one before.
        let (start, mut written) = (cursor.at(), Vec::new());
        cursor.list(|cursor| {
            written.push((Expression::parse(cursor, symbols, here)?, false));
            if cursor.eat("(") {
                written.push((Expression::parse(cursor, symbols, here)?, true));
                cursor.expect(")")?;
            }
            Ok(())
        })?;
        cursor.expect_end()?;

        let chosen = forms.iter().find_map(|&(form, suffixes)| {
            let present = present_operands(form, written.len())?;
            let kinds = form.operands.iter().zip(&present).filter(|(_, present)| **present);
            let follows_offset = kinds.map(|(operand, _)| operand.kind == Kind::Displacement);
            let mut parentheses = [false].into_iter().chain(follows_offset).zip(&written);
            parentheses
                .all(|(wanted, found)| wanted == found.1)
                .then_some((form, suffixes, present))
        });
        let Some((form, suffixes, present)) = chosen else {
            let usages: Vec<_> = forms.iter().map(|(form, _)| usage(mnemonic, form)).collect();
            let usages = usages.join(" or ");
            return fail(start, format!("wrong operands for {}: write {usages}", quote(mnemonic)));
        };
        let mut written = written.into_iter().map(|(expression, _)| expression);
        let operands = present.iter().map(|present| present.then(|| written.next())?).collect();
        Ok(Some(Self { form, suffixes, hint, operands, here }))
    }

    pub fn encode(&self, symbols: &mut Symbols, effort: Effort) -> Result<u32> {
        let mut values = Vec::with_capacity(self.operands.len());
        for (operand, expression) in self.form.operands.iter().zip(&self.operands) {
            values.push(match expression {
                Some(expression) => self.evaluate(operand, expression, symbols, effort)?,
                None => 0,
            });
        }
        let word = self.form.encode(&values) | self.suffixes;
        match self.hint.map_or(Some(word), |hint| hint.apply(self.form.row, word)) {
            Some(word) => Ok(word),
            None => fail(0, "this instruction cannot take that prediction hint: remove the sign"),
        }
    }

    fn evaluate(
        &self,
        operand: &Operand,
        expression: &Expression,
        symbols: &mut Symbols,
        effort: Effort,
    ) -> Result<i64> {
        let at = expression.at;
        let value = symbols.evaluate(expression, effort, operand.kind.is_register())?;
        check_kind(operand, value, at)?;
        let number = symbols.absolute(value, at)?;
        match operand.kind {
            Kind::Mask => mask_bounds(number, at),
            Kind::Target if !is_absolute(self.suffixes) => {
                distance(operand, value, number, symbols.absolute(self.here, at)?, at)
            }
            _ => fit(operand, value, number, at),
        }
    }
}

/// Which operands of `form` are there if `count` are written. The last optional ones go first.
fn present_operands(form: &Form, count: usize) -> Option<Vec<bool>> {
    let mut missing = form.operands.len().checked_sub(count)?;
    let mut present = vec![true; form.operands.len()];
    for (operand, present) in form.operands.iter().zip(&mut present).rev() {
        if operand.optional && missing > 0 {
            (*present, missing) = (false, missing - 1);
        }
    }
    (missing == 0).then_some(present)
}

/// How an operand is shown in a usage line, and how it is called in a sentence.
fn describe(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Gpr | Kind::GprOrZero => ("rN", "a general-purpose register (r0 to r31)"),
        Kind::Fpr => ("fN", "a floating-point register (f0 to f31)"),
        Kind::Vr => ("vN", "a vector register (v0 to v31)"),
        Kind::CrField => ("crN", "a condition register field (cr0 to cr7)"),
        Kind::CrBit => ("BIT", "a condition register bit (such as 4*cr1+eq)"),
        Kind::Spr => ("SPR", "a special register"),
        Kind::Number | Kind::ByteCount => ("NUMBER", "a number"),
        Kind::Mask => ("MASK", "a mask"),
        Kind::Displacement => ("OFFSET", "an offset"),
        Kind::Target => ("LABEL", "a label"),
    }
}

fn usage(mnemonic: &str, form: &Form) -> String {
    let operands = form.operands.iter().map(|operand| {
        let name = describe(operand.kind).0;
        (operand.kind, if operand.optional { format!("[{name}]") } else { name.into() })
    });
    format!("`{mnemonic}{}`", punctuate(operands))
}

fn check_kind(operand: &Operand, value: Value, at: usize) -> Result<()> {
    let found = match (value.meaning, operand.kind) {
        (Meaning::Register(Kind::Gpr), Kind::GprOrZero) => return Ok(()),
        // The fields of the FPSCR are often written like those of the condition register.
        (Meaning::Register(Kind::CrField), _) if operand.range == (0..=7) => return Ok(()),
        (Meaning::Register(found), wanted) if found != wanted => found,
        (Meaning::Offset(_), wanted) if wanted.is_register() => Kind::Target,
        _ => return Ok(()),
    };
    fail(at, format!("expected {}, found {}", describe(operand.kind).1, describe(found).1))
}

/// A negative number may be written as its 32 bits, such as 0xfffffff0.
fn sign_extended(number: i64) -> i64 {
    u32::try_from(number).map_or(number, |bits| (bits as i32).into())
}

fn fit(operand: &Operand, value: Value, number: i64, at: usize) -> Result<i64> {
    let extended =
        if value.meaning == Meaning::Half { (number as i16).into() } else { sign_extended(number) };
    let Some(fitted) = [number, extended].into_iter().find(|n| operand.range.contains(n)) else {
        let (least, greatest) = operand.range.clone().into_inner();
        let message = match value.meaning {
            Meaning::Offset(_) if operand.kind != Kind::Target => {
                format!("the address {number:#x} does not fit here: split it with `@ha` and `@l`")
            }
            _ if operand.kind.is_register() && operand.kind != Kind::Spr => {
                format!("{number} is out of range: expected {}", describe(operand.kind).1)
            }
            _ if operand.kind == Kind::Number && least == -0x8000 && number > greatest => format!(
                "{number} is out of range: it must be from {least} to {greatest}. Put a larger one \
                 in a register, with `lis rN,VALUE@h` and `ori rN,rN,VALUE@l`"
            ),
            _ => format!("{number} is out of range: it must be from {least} to {greatest}"),
        };
        return fail(at, message);
    };
    if fitted % operand.step != 0 {
        return fail(at, format!("{number} must be a multiple of {}", operand.step));
    }
    Ok(fitted)
}

/// A plain number is an address if the branch can reach it, as in a listing. Otherwise it is the
/// distance itself, as in GNU as.
fn distance(operand: &Operand, value: Value, target: i64, here: i64, at: usize) -> Result<i64> {
    let mut distance = target.wrapping_sub(here);
    if u32::try_from(here).is_ok() && u32::try_from(target).is_ok() {
        distance = (distance as i32).into();
    }
    if operand.range.contains(&distance) {
        fit(operand, value, distance, at)
    } else if value.meaning == Meaning::Number && operand.range.contains(&target) {
        fit(operand, value, target, at)
    } else {
        let (least, greatest) = operand.range.clone().into_inner();
        let reach = format!("this branch reaches from {least} to {greatest}");
        let fix = "move the target nearer, or go by way of `b` or `bctr`";
        fail(at, format!("the target is {distance} bytes away, but {reach}: {fix}"))
    }
}

/// MB and ME side by side, for a run of ones that may wrap around.
fn mask_bounds(number: i64, at: usize) -> Result<i64> {
    let mask = number as u32;
    let (firsts, lasts) = (mask & !mask.rotate_right(1), mask & !mask.rotate_left(1));
    match (number >> 32, firsts.count_ones()) {
        (0 | -1, 0) if mask != 0 => Ok(31),
        (0 | -1, 1) => Ok((firsts.leading_zeros() << 5 | lasts.leading_zeros()).into()),
        _ => fail(at, format!("{number:#x} is no mask: it must be one run of ones in 32 bits")),
    }
}
