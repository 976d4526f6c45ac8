//! Parses expressions, with the operators and precedence of GNU as.

use super::cursor::Cursor;
use super::error::{Result, fail, quote};
use super::limits;
use super::symbols::{SymbolId, Symbols};
use super::value::{Half, Operator, Value};
use crate::ppc::syntax::names;

/// An expression in postfix order, bound to the definitions that were in force where it stands.
#[derive(Debug)]
pub struct Expression {
    /// Its offset in the statement.
    pub at: usize,
    pub steps: Vec<Step>,
    /// A suffix such as `@l`, which applies to the whole expression.
    pub half: Option<Half>,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Value(Value),
    Symbol(SymbolId, usize),
    Apply(Operator),
}

/// Each operator's spelling and precedence. A spelling stands before those that begin it.
const OPERATORS: &[(&str, u8, Operator)] = &[
    ("||", 1, Operator::Either),
    ("&&", 2, Operator::Both),
    ("<<", 6, Operator::ShiftLeft),
    (">>", 6, Operator::ShiftRight),
    ("==", 3, Operator::Equal),
    ("!=", 3, Operator::Unequal),
    ("<>", 3, Operator::Unequal),
    ("<=", 3, Operator::AtMost),
    (">=", 3, Operator::AtLeast),
    ("<", 3, Operator::Less),
    (">", 3, Operator::Greater),
    ("+", 4, Operator::Add),
    ("-", 4, Operator::Subtract),
    ("|", 5, Operator::Or),
    ("&", 5, Operator::And),
    ("^", 5, Operator::Xor),
    ("!", 5, Operator::OrNot),
    ("*", 6, Operator::Multiply),
    ("/", 6, Operator::Divide),
    ("%", 6, Operator::Remainder),
];

impl Expression {
    /// Reads an expression in which `.` stands for `here`.
    pub fn parse(cursor: &mut Cursor, symbols: &mut Symbols, here: Value) -> Result<Self> {
        let expression = Self { at: cursor.at(), steps: Vec::new(), half: None };
        let mut parser = Parser { cursor, symbols, here, expression };
        parser.operand(0)?;
        parser.operators(0, 0)?;
        if parser.cursor.eat("@") {
            parser.suffix()?;
            // GNU as reads `table@l+4` as `(table+4)@l`.
            parser.operators(0, 0)?;
        }
        Ok(parser.expression)
    }
}

struct Parser<'a, 'text> {
    cursor: &'a mut Cursor<'text>,
    symbols: &'a mut Symbols,
    here: Value,
    expression: Expression,
}

impl Parser<'_, '_> {
    /// Extends the last operand with all operators that bind more tightly than `floor`.
    fn operators(&mut self, floor: u8, depth: usize) -> Result<()> {
        while let Some(&(spelling, precedence, operator)) =
            OPERATORS.iter().find(|known| self.cursor.rest().starts_with(known.0))
            && precedence > floor
        {
            self.cursor.advance(spelling.len());
            self.operand(depth)?;
            self.operators(precedence, depth)?;
            self.expression.steps.push(Step::Apply(operator));
        }
        Ok(())
    }

    fn operand(&mut self, depth: usize) -> Result<()> {
        if depth > limits::NESTING {
            let message = format!("this is nested more than {} deep: simplify it", limits::NESTING);
            return fail(self.cursor.at(), message);
        }
        // Each prefix is a binary operator with a fixed left side.
        for (prefix, left, operator) in [
            ("-", 0, Operator::Subtract),
            ("+", 0, Operator::Add),
            ("~", -1, Operator::Xor),
            ("!", 0, Operator::Neither),
        ] {
            if self.cursor.eat(prefix) {
                self.expression.steps.push(Step::Value(Value::number(left)));
                self.operand(depth + 1)?;
                self.expression.steps.push(Step::Apply(operator));
                return Ok(());
            }
        }
        if self.cursor.eat("(") {
            self.operand(depth + 1)?;
            self.operators(0, depth + 1)?;
            return self.cursor.expect(")");
        }
        let step = self.atom()?;
        self.expression.steps.push(step);
        Ok(())
    }

    fn atom(&mut self) -> Result<Step> {
        let at = self.cursor.at();
        if let Some(byte) = self.cursor.character()? {
            return Ok(Step::Value(Value::number(byte.into())));
        }
        if self.cursor.eat("%") {
            let name = self.cursor.word();
            return match names::register(name) {
                Some(register) => Ok(Step::Value(Value::register(register))),
                None => fail(at, format!("{} is no register: write one like `%r3`", quote(name))),
            };
        }
        match self.cursor.word() {
            "" if self.cursor.is_done() => fail(
                self.cursor.at(),
                "expected a number, register or label, found nothing (`#` starts a comment)",
            ),
            "" => self.cursor.expected("a number, register or label"),
            "." | "$" => Ok(Step::Value(self.here)),
            word if word.starts_with(|first: char| first.is_ascii_digit()) => self.number(word, at),
            name @ ("lo16" | "hi16" | "ha16") if self.cursor.rest().starts_with('(') => {
                let suffix = name.trim_end_matches(['o', 'i', '1', '6']);
                fail(at, format!("`{name}(...)` is Apple's syntax: write `...@{suffix}`"))
            }
            name => Ok(Step::Symbol(self.symbols.named(name), at)),
        }
    }

    fn number(&mut self, word: &str, at: usize) -> Result<Step> {
        let label = |direction| word.strip_suffix(direction)?.parse().ok();
        if let Some(label) = label('f') {
            return Ok(Step::Symbol(self.symbols.next_numbered(label), at));
        }
        if let Some(label) = label('b') {
            return match self.symbols.last_numbered(label) {
                Some(symbol) => Ok(Step::Symbol(symbol, at)),
                None => {
                    fail(at, format!("no `{label}:` comes before this: `{label}f` looks ahead"))
                }
            };
        }
        let (digits, radix, base) = match word.as_bytes() {
            [b'0', b'x' | b'X', ..] => (&word[2..], 16, "hexadecimal"),
            [b'0', b'b' | b'B', ..] => (&word[2..], 2, "binary"),
            [b'0', _, ..] => (word, 8, "octal (it starts with 0)"),
            _ => (word, 10, "decimal"),
        };
        // Headers shared with C give their constants its suffixes.
        match u64::from_str_radix(digits.trim_end_matches(['u', 'U', 'l', 'L']), radix) {
            Ok(number) => Ok(Step::Value(Value::number(number as i64))),
            Err(_) => fail(at, format!("{} is no 64-bit integer in {base}", quote(word))),
        }
    }

    fn suffix(&mut self) -> Result<()> {
        let at = self.cursor.at() - 1;
        let name = self.cursor.word().to_ascii_lowercase();
        let (shift, adjusted) = match name.as_str() {
            "l" => (0, false),
            "h" | "high" => (16, false),
            "ha" | "higha" => (16, true),
            "higher" => (32, false),
            "highera" => (32, true),
            "highest" => (48, false),
            "highesta" => (48, true),
            "local" => return Ok(()),
            "plt" => {
                // In GCC's `f+32768@plt` the number tells a linker where r30 points. It is no
                // part of the target.
                if let [Step::Symbol(..), Step::Value(_), Step::Apply(Operator::Add)] =
                    self.expression.steps[..]
                {
                    self.expression.steps.truncate(1);
                }
                return Ok(());
            }
            _ => {
                let suffix = quote(&format!("@{name}"));
                let fix = "build the address with `@ha` and `@l`, or compile with -fno-pic";
                return fail(
                    at,
                    format!("{suffix} is not supported, as there is no linker: {fix}"),
                );
            }
        };
        self.expression.half = Some(Half { shift, adjusted });
        Ok(())
    }
}
