//! Feeds statements to the assembler, from the source and from macros and repetitions.

use std::collections::HashMap;
use std::rc::Rc;

use super::cursor::{Cursor, is_name_character};
use super::error::{AssemblyError, Result, fail};
use super::limits::{self, MIB};
use super::source::Statement;

pub type Body = Rc<[Statement]>;

/// What each `\name` stands for.
pub type Arguments = HashMap<Rc<str>, Rc<str>>;

/// How often a body is read, and with which arguments.
pub enum Rounds {
    Repeat(u64),
    /// Once for each value of a parameter.
    Each(Rc<str>, Vec<Rc<str>>),
    Macro(Arguments),
}

struct Frame {
    body: Body,
    rounds: Rounds,
    /// Statements read so far, over all rounds.
    read: u64,
    total: u64,
    called_from: Option<u32>,
    /// The value of `\@`.
    serial: Rc<str>,
}

impl Frame {
    fn argument(&self, name: &str) -> Option<&str> {
        match &self.rounds {
            Rounds::Macro(_) if name == "@" => Some(&self.serial),
            Rounds::Macro(arguments) => arguments.get(name).map(|value| &**value),
            Rounds::Each(parameter, values) if **parameter == *name => {
                Some(&values[self.read as usize / self.body.len()])
            }
            _ => None,
        }
    }

    /// `text` with the arguments put in. It stops early once that is past any limit.
    fn substitute(&self, text: &str) -> String {
        let mut pieces = text.split('\\');
        let mut result = pieces.next().unwrap_or_default().to_owned();
        let mut after_argument = false;
        for piece in pieces {
            let length = piece.find(|next| !is_name_character(next)).unwrap_or(piece.len());
            let (name, rest) = piece.split_at(if piece.starts_with('@') { 1 } else { length });
            let argument = self.argument(name);
            match (argument, piece.strip_prefix("()")) {
                (Some(value), _) => result.extend([value, rest]),
                // A `\()` that ends no argument may belong to a nested body.
                (_, Some(rest)) if after_argument => result += rest,
                _ => result.extend(["\\", piece]),
            }
            after_argument = argument.is_some();
            if result.len() as u64 > limits::TEXT {
                break;
            }
        }
        result
    }
}

pub struct Input {
    source: std::vec::IntoIter<Statement>,
    frames: Vec<Frame>,
    macro_calls: u64,
    /// What all frames have produced or are bound to.
    statements: u64,
    bytes: u64,
}

impl Input {
    pub fn new(source: Vec<Statement>) -> Self {
        let source = source.into_iter();
        Self { source, frames: Vec::new(), macro_calls: 0, statements: 0, bytes: 0 }
    }

    pub fn next(&mut self) -> Result<Option<Statement>, AssemblyError> {
        while self.frames.pop_if(|frame| frame.read == frame.total).is_some() {}
        let statement = self.next_in_frame();
        if let Some(statement) = &statement {
            self.check_size().map_err(|fault| statement.error(fault))?;
        }
        Ok(statement)
    }

    fn next_in_frame(&mut self) -> Option<Statement> {
        let Some(frame) = self.frames.last_mut() else { return self.source.next() };
        if frame.read == frame.total {
            return None;
        }
        let mut statement = frame.body[frame.read as usize % frame.body.len()].clone();
        let length = statement.text.len();
        if statement.text.contains('\\') {
            statement.text = frame.substitute(&statement.text).trim().into();
            statement.rewritten = true;
        }
        statement.called_from = frame.called_from;
        frame.read += 1;
        self.bytes += length.max(statement.text.len()) as u64;
        Some(statement)
    }

    /// Counts work that an expansion causes apart from its statements.
    pub fn charge(&mut self, bytes: usize) {
        self.bytes += bytes as u64;
    }

    fn check_size(&self) -> Result<()> {
        let limit = if self.statements > limits::EXPANDED_STATEMENTS {
            format!("{} statements", limits::EXPANDED_STATEMENTS)
        } else if self.bytes > limits::TEXT {
            format!("{} MiB of text", limits::TEXT / MIB)
        } else {
            return Ok(());
        };
        fail(0, format!("macros and repetitions make more than {limit}: use a loop, or `.fill`"))
    }

    /// Takes the statements up to the `closer` that matches the directive just read.
    pub fn body(&mut self, openers: &[&str], closer: &str) -> Result<Body> {
        let (mut body, mut depth) = (Vec::new(), 0);
        while let Some(statement) = self.next_in_frame() {
            self.check_size()?;
            let first = Cursor::new(&statement.text).word();
            if first.eq_ignore_ascii_case(closer) {
                if depth == 0 {
                    return Ok(body.into());
                }
                depth -= 1;
            } else if openers.iter().any(|opener| first.eq_ignore_ascii_case(opener)) {
                depth += 1;
            }
            body.push(statement);
        }
        fail(0, format!("this block never ends: add `{closer}`"))
    }

    /// Makes the rounds of `body` the next statements.
    pub fn expand(&mut self, body: Body, rounds: Rounds, cause: &Statement) -> Result<()> {
        if self.frames.len() == limits::NESTING {
            let depth = limits::NESTING;
            return fail(0, format!("macros nest more than {depth} deep: end the recursion"));
        }
        let (serial, mut called_from) = (self.macro_calls.to_string().into(), cause.called_from);
        let count = match &rounds {
            Rounds::Repeat(count) => *count,
            Rounds::Each(_, values) => values.len() as u64,
            Rounds::Macro(_) => {
                self.macro_calls += 1;
                called_from.get_or_insert(cause.line);
                1
            }
        };
        let total = count.saturating_mul(body.len() as u64);
        self.statements = self.statements.saturating_add(total);
        self.frames.push(Frame { body, rounds, read: 0, total, called_from, serial });
        self.check_size()
    }

    /// How many expansions are under way.
    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    /// Drops the rest of the innermost macro. Returns whether there was one.
    pub fn exit_macro(&mut self) -> bool {
        let index = self.frames.iter().rposition(|frame| matches!(frame.rounds, Rounds::Macro(_)));
        index.map(|index| self.frames.truncate(index)).is_some()
    }

    /// Drops all that is left.
    pub fn stop(&mut self) {
        *self = Self::new(Vec::new());
    }
}
