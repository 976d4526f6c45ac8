//! Conditional assembly: `.if` and its relatives.

use super::Assembler;
use super::cursor::Cursor;
use super::error::{AssemblyError, Fault, Result, fail};
use super::macros::argument;
use super::source::Statement;

/// An `.if` whose `.endif` is still to come.
pub struct Condition {
    opened_by: Statement,
    /// The number of expansions that were under way there.
    depth: usize,
    assembling: bool,
    /// No later branch may be assembled.
    decided: bool,
    in_else: bool,
}

type Test = fn(&mut Assembler, &mut Cursor) -> Result<bool>;

fn test(directive: &str) -> Option<Test> {
    Some(match directive {
        ".if" | ".ifne" => |a, c| Ok(a.constant(c)? != 0),
        ".ifeq" => |a, c| Ok(a.constant(c)? == 0),
        ".iflt" => |a, c| Ok(a.constant(c)? < 0),
        ".ifle" => |a, c| Ok(a.constant(c)? <= 0),
        ".ifgt" => |a, c| Ok(a.constant(c)? > 0),
        ".ifge" => |a, c| Ok(a.constant(c)? >= 0),
        ".ifdef" => |a, c| Ok(a.symbols.is_defined(c.name()?)),
        ".ifndef" | ".ifnotdef" => |a, c| Ok(!a.symbols.is_defined(c.name()?)),
        ".ifb" => |_, c| Ok(c.take_rest().is_empty()),
        ".ifnb" => |_, c| Ok(!c.take_rest().is_empty()),
        ".ifc" | ".ifeqs" => |_, c| same_text(c),
        ".ifnc" | ".ifnes" => |_, c| Ok(!same_text(c)?),
        _ => return None,
    })
}

fn same_text(cursor: &mut Cursor) -> Result<bool> {
    let first = argument(cursor);
    cursor.expect(",")?;
    Ok(first == argument(cursor))
}

impl Assembler {
    /// Follows conditional directives. Returns whether the statement is dealt with, as one of them
    /// or as one that they leave out.
    pub(super) fn conditional(&mut self, directive: &str, cursor: &mut Cursor) -> Result<bool> {
        let skipping = self.conditions.last().is_some_and(|open| !open.assembling);
        let test: Test = match (test(directive), directive) {
            (Some(test), _) => {
                self.conditions.push(Condition {
                    opened_by: self.statement.clone(),
                    depth: self.input.depth(),
                    assembling: false,
                    decided: skipping,
                    in_else: false,
                });
                test
            }
            (_, ".elseif") => |a, c| Ok(a.constant(c)? != 0),
            (_, ".else" | ".endif") => |_, _| Ok(true),
            _ => return Ok(skipping),
        };
        let Some(mut open) = self.conditions.pop() else {
            return fail(0, format!("`{directive}` has no `.if` before it"));
        };
        if directive == ".endif" {
            return Ok(true);
        }
        if open.in_else {
            return fail(0, format!("`{directive}` follows an `.else`: is an `.endif` missing?"));
        }
        open.assembling = false;
        if !open.decided {
            open.assembling = test(self, cursor)?;
            cursor.expect_end()?;
        }
        open.decided |= open.assembling;
        open.in_else = directive == ".else";
        self.conditions.push(open);
        Ok(true)
    }

    pub(super) fn close_conditions_deeper_than(&mut self, depth: usize) {
        while self.conditions.pop_if(|open| open.depth > depth).is_some() {}
    }

    pub(super) fn check_conditions_closed(&self) -> Result<(), AssemblyError> {
        let Some(open) = self.conditions.last() else { return Ok(()) };
        Err(open.opened_by.error(Fault::new(0, "this block never ends: add `.endif`")))
    }
}
