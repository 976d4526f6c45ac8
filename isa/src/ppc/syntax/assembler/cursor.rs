//! Reads the tokens of one statement.

use super::error::{Result, fail, quote};

/// A position in a statement. It never rests on white space.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    rest: &'a str,
}

pub fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.' | '$')
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, rest: text.trim_start() }
    }

    /// The offset of the next token.
    pub fn at(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest.trim_start();
        taken
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(|next| !wanted(next)).unwrap_or(self.rest.len()))
    }

    pub fn take_rest(&mut self) -> &'a str {
        self.advance(self.rest.len())
    }

    /// A name or a number, or nothing.
    pub fn word(&mut self) -> &'a str {
        self.take_while(is_name_character)
    }

    pub fn name(&mut self) -> Result<&'a str> {
        if !self.rest.starts_with(|first: char| is_name_character(first) && !first.is_ascii_digit())
        {
            return self.expected("a name");
        }
        Ok(self.word())
    }

    /// Takes `token` if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest.starts_with(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&quote(token)) }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.is_done() { Ok(()) } else { self.expected("a comma or the end of the statement") }
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let found = if self.is_done() { "nothing".into() } else { quote(self.rest) };
        fail(self.at(), format!("expected {what}, found {found}"))
    }

    /// Calls `item` for each of a list, which may be empty, that has commas between its items.
    pub fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut more = !self.is_done();
        while more {
            item(self)?;
            more = self.eat(",");
        }
        Ok(())
    }

    /// A string in double quotes.
    pub fn string(&mut self) -> Result<Vec<u8>> {
        let Some(mut rest) = self.rest.strip_prefix('"') else {
            return self.expected("a string in double quotes");
        };
        let mut bytes = Vec::new();
        while !rest.starts_with('"') {
            let Some(after) = unescape(rest, &mut bytes) else {
                return fail(self.at(), "this string never ends: add `\"`");
            };
            if rest.starts_with(char::REPLACEMENT_CHARACTER) {
                let message = "this string is not UTF-8: save the file as UTF-8, or write `\\xNN`";
                return fail(self.text.len() - rest.len(), message);
            }
            rest = after;
        }
        self.rest = rest[1..].trim_start();
        Ok(bytes)
    }

    /// A constant such as `'a'`, if one comes next. As in GNU as, the closing quote is optional.
    pub fn character(&mut self) -> Result<Option<u8>> {
        let Some(rest) = self.rest.strip_prefix('\'') else { return Ok(None) };
        let mut bytes = Vec::new();
        let (Some(rest), &[byte]) = (unescape(rest, &mut bytes), &bytes[..]) else {
            return self.expected("one ASCII character after the quote");
        };
        self.rest = rest.strip_prefix('\'').unwrap_or(rest).trim_start();
        Ok(Some(byte))
    }
}

/// Appends the first character or escape of `text` to `bytes`, and returns what follows it.
fn unescape<'a>(text: &'a str, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let escaped = text.strip_prefix('\\');
    let text = escaped.unwrap_or(text);
    let first = text.chars().next()?;
    let (literal, rest) = text.split_at(first.len_utf8());
    let number = |text: &'a str, radix: u8, most: usize| {
        let digits = text.chars().take(most).map_while(|digit| digit.to_digit(radix.into()));
        digits.fold((0u8, text), |(value, rest), digit| {
            (value.wrapping_mul(radix).wrapping_add(digit as u8), &rest[1..])
        })
    };
    let (byte, rest) = match escaped.map(|_| first) {
        Some('b') => (8, rest),
        Some('t') => (9, rest),
        Some('n') => (10, rest),
        Some('v') => (11, rest),
        Some('f') => (12, rest),
        Some('r') => (13, rest),
        Some('0'..='7') => number(text, 8, 3),
        Some('x' | 'X') => number(rest, 16, usize::MAX),
        _ => {
            bytes.extend(literal.bytes());
            return Some(rest);
        }
    };
    bytes.push(byte);
    Some(rest)
}
