//! The directives that define macros and repeat statements.

use std::rc::Rc;

use super::Assembler;
use super::cursor::{Cursor, is_name_character};
use super::error::{Result, fail, quote};
use super::expansion::{Arguments, Body, Rounds};

const REPETITIONS: &[&str] = &[".rept", ".irp", ".irpc"];

pub struct Macro {
    parameters: Vec<Parameter>,
    body: Body,
}

struct Parameter {
    name: Rc<str>,
    default: Rc<str>,
    required: bool,
    /// It takes all the remaining arguments.
    variadic: bool,
}

impl Assembler {
    pub(super) fn define_macro(&mut self, cursor: &mut Cursor) -> Result<()> {
        let (at, name) = (cursor.at(), cursor.name()?.to_ascii_lowercase());
        if self.macros.contains_key(&name) {
            let name = quote(&name);
            return fail(at, format!("the macro {name} is already defined: `.purgem` it first"));
        }
        let mut parameters = Vec::new();
        while cursor.eat(",") || !cursor.is_done() {
            let name = cursor.name()?.into();
            let (required, variadic) = (cursor.eat(":req"), cursor.eat(":vararg"));
            let default = if cursor.eat("=") { argument(cursor) } else { "" }.into();
            parameters.push(Parameter { name, default, required, variadic });
        }
        let body = self.input.body(&[".macro"], ".endm")?;
        self.macros.insert(name, Rc::new(Macro { parameters, body }));
        Ok(())
    }

    pub(super) fn call_macro(&mut self, called: &Macro, cursor: &mut Cursor) -> Result<()> {
        let parameters = &called.parameters;
        self.input.charge(parameters.iter().map(|parameter| parameter.name.len()).sum());
        let mut arguments: Arguments =
            parameters.iter().map(|known| (known.name.clone(), known.default.clone())).collect();
        let mut by_position = parameters.iter();
        while !cursor.is_done() {
            let mut after_name = *cursor;
            let name = after_name.word();
            let (name, value) = if arguments.contains_key(name)
                && after_name.eat("=")
                && !after_name.eat("=")
            {
                *cursor = after_name;
                (name, argument(cursor))
            } else if let Some(Parameter { name, variadic, .. }) = by_position.next() {
                (&**name, if *variadic { cursor.take_rest() } else { argument(cursor) })
            } else {
                let count = parameters.len();
                return fail(cursor.at(), format!("too many arguments: the macro takes {count}"));
            };
            if !value.is_empty() {
                arguments.insert(name.into(), value.into());
            }
            cursor.eat(",");
        }
        if let Some(missing) =
            parameters.iter().find(|known| known.required && arguments[&known.name].is_empty())
        {
            return fail(0, format!("this macro needs a value for {}", quote(&missing.name)));
        }
        self.input.expand(called.body.clone(), Rounds::Macro(arguments), &self.statement)
    }

    pub(super) fn exit_macro(&mut self) -> Result<()> {
        if !self.input.exit_macro() {
            return fail(0, "`.exitm` stands outside any macro: remove it");
        }
        self.close_conditions_deeper_than(self.input.depth());
        Ok(())
    }

    pub(super) fn repeat_block(&mut self, cursor: &mut Cursor) -> Result<()> {
        let rounds = Rounds::Repeat(self.count(cursor)?);
        self.repeat_body(rounds)
    }

    /// `.irp`, or with `by_character`, `.irpc`.
    pub(super) fn repeat_for_each(
        &mut self,
        cursor: &mut Cursor,
        by_character: bool,
    ) -> Result<()> {
        let (name, mut values) = (cursor.name()?.into(), Vec::new());
        while cursor.eat(",") || !cursor.is_done() {
            let value = argument(cursor);
            if by_character {
                values.extend(value.chars().map(|character| character.to_string().into()));
            } else {
                values.push(value.into());
            }
        }
        if values.is_empty() {
            values.push("".into());
        }
        self.repeat_body(Rounds::Each(name, values))
    }

    fn repeat_body(&mut self, rounds: Rounds) -> Result<()> {
        let body = self.input.body(REPETITIONS, ".endr")?;
        self.input.expand(body, rounds, &self.statement)
    }
}

/// One argument, without its quotes. It ends at a comma, or at a space between two operands.
pub fn argument<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    let text = cursor.rest();
    if cursor.string().is_ok() {
        let quoted = text[..text.len() - cursor.rest().len()].trim_end();
        return &quoted[1..quoted.len() - 1];
    }
    let (mut depth, mut after_operand, mut after_space) = (0, false, false);
    let end = text.find(|character: char| {
        let starts_operand = is_name_character(character) || matches!(character, '%' | '"');
        let ends =
            depth == 0 && (character == ',' || after_operand && after_space && starts_operand);
        depth += i32::from(character == '(') - i32::from(character == ')');
        after_space = character.is_whitespace();
        if !after_space {
            after_operand = is_name_character(character) || character == ')';
        }
        ends
    });
    cursor.advance(end.unwrap_or(text.len())).trim_end()
}
