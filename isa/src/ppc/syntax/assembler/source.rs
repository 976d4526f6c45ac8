//! Cuts a source into statements, without their comments.

use std::iter::Peekable;
use std::rc::Rc;
use std::str::Chars;

use super::error::{AssemblyError, Fault};

const PREPROCESSOR_DIRECTIVES: &[&str] = &["define", "include", "if", "ifdef", "ifndef"];

/// One label, instruction or directive.
#[derive(Clone, Debug, Default)]
pub struct Statement {
    pub text: Rc<str>,
    pub line: u32,
    column: u32,
    /// Arguments were put into the text, so offsets in it no longer match the source.
    pub rewritten: bool,
    /// The line of the outermost macro call that produced it.
    pub called_from: Option<u32>,
    pub follows_semicolon: bool,
}

impl Statement {
    pub fn error(&self, Fault { at, mut message, .. }: Fault) -> AssemblyError {
        let before = if self.rewritten { "" } else { self.text.get(..at).unwrap_or_default() };
        if let Some(line) = self.called_from {
            message += &format!(" (in the macro called on line {line})");
        }
        let column = self.column + before.chars().count() as u32;
        AssemblyError { line: self.line, column, message }
    }
}

/// The statements of `source`, in order.
pub fn statements(source: &str) -> Result<Vec<Statement>, AssemblyError> {
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut splitter = Splitter {
        rest: source.chars().peekable(),
        position: (1, 0),
        start: (1, 1),
        text: String::new(),
        has_operands: false,
        follows_semicolon: false,
        statements: Vec::new(),
    };
    splitter.run()?;
    Ok(splitter.statements)
}

struct Splitter<'a> {
    rest: Peekable<Chars<'a>>,
    /// The line and column of the character last taken.
    position: (u32, u32),
    /// Where `text` starts.
    start: (u32, u32),
    text: String,
    /// `text` is more than one word, so a colon does not make it a label.
    has_operands: bool,
    follows_semicolon: bool,
    statements: Vec<Statement>,
}

impl Splitter<'_> {
    fn run(&mut self) -> Result<(), AssemblyError> {
        while let Some(character) = self.take_if(|_| true) {
            match (character, self.rest.peek()) {
                ('\n' | ';', _) => self.end_statement(character == ';'),
                ('#', _) | ('/', Some('/')) => self.line_comment(character)?,
                ('/', Some('*')) => self.block_comment()?,
                (':', _) if !self.has_operands => {
                    self.push(':');
                    self.end_statement(false);
                }
                ('"', _) => {
                    self.push('"');
                    while self.copy_quoted().is_some_and(|copied| copied != '"') {}
                }
                ('\'', _) => {
                    self.push('\'');
                    self.copy_quoted();
                    if self.take_if(|next| next == '\'').is_some() {
                        self.push('\'');
                    }
                }
                _ => self.push(character),
            }
        }
        self.end_statement(false);
        Ok(())
    }

    fn take_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let character = self.rest.next_if(|&next| wanted(next))?;
        let (line, column) = self.position;
        self.position = if character == '\n' { (line + 1, 0) } else { (line, column + 1) };
        Some(character)
    }

    fn push(&mut self, character: char) {
        if !character.is_whitespace() {
            self.has_operands |= character != ':' && self.text.ends_with(char::is_whitespace);
            if self.text.is_empty() {
                self.start = self.position;
            }
        } else if self.text.is_empty() {
            return;
        }
        self.text.push(character);
    }

    /// Copies one character of a string or constant, or both of an escape. Returns the first.
    fn copy_quoted(&mut self) -> Option<char> {
        let character = self.take_if(|next| next != '\n')?;
        self.push(character);
        if character == '\\' {
            let escaped = self.take_if(|next| next != '\n')?;
            self.push(escaped);
        }
        Some(character)
    }

    /// GNU as takes `#if 0` for a comment too, and so silently assembles what it should hide.
    fn line_comment(&mut self, opener: char) -> Result<(), AssemblyError> {
        let (line, column) = self.position;
        let comment: String = std::iter::from_fn(|| self.take_if(|next| next != '\n')).collect();
        let first = comment.split(char::is_whitespace).next().unwrap_or_default();
        if (opener, column) == ('#', 1) && PREPROCESSOR_DIRECTIVES.contains(&first) {
            let fix = "run `cpp -P` on the file first, or put a space after a comment's `#`";
            let message = format!("there is no C preprocessor to read `#{first}`: {fix}");
            return Err(AssemblyError { line, column, message });
        }
        Ok(())
    }

    /// Puts spaces in the comment's place, so that later columns stay right.
    fn block_comment(&mut self) -> Result<(), AssemblyError> {
        let (line, column) = self.position;
        self.take_if(|_| true);
        "/*".chars().for_each(|_| self.push(' '));
        let mut previous = ' ';
        while let Some(character) = self.take_if(|_| true) {
            if character == '\n' {
                self.end_statement(false)
            } else {
                self.push(' ')
            }
            if (previous, character) == ('*', '/') {
                return Ok(());
            }
            previous = character;
        }
        Err(AssemblyError { line, column, message: "this comment never ends: add `*/`".into() })
    }

    fn end_statement(&mut self, by_semicolon: bool) {
        if !self.text.is_empty() {
            self.statements.push(Statement {
                text: self.text.trim_end().into(),
                line: self.start.0,
                column: self.start.1,
                follows_semicolon: self.follows_semicolon,
                ..Statement::default()
            });
        }
        self.text.clear();
        (self.has_operands, self.follows_semicolon) = (false, by_semicolon);
    }
}
