//! A script as a tree of TOML values that remember where they were written.

use std::fmt::Display;

use bytesize::ByteSize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// Something wrong in a script, at a byte offset.
#[derive(Debug)]
pub struct Mistake {
    pub at: usize,
    pub message: String,
}

pub type Read<T> = Result<T, Mistake>;

/// A value or a key.
#[derive(Debug)]
pub struct Node {
    pub at: usize,
    pub content: Content,
}

#[derive(Debug)]
pub enum Content {
    Text(String),
    /// A negative one is in two's complement.
    Integer(u64),
    Flag(bool),
    List(Vec<Node>),
    /// Keys and values, in the order written.
    Table(Vec<(Node, Node)>),
}

/// A table whose keys have been checked.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub node: &'a Node,
    entries: &'a [(Node, Node)],
}

/// A length of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Time {
    Cycles(u64),
    Nanoseconds(u64),
}

impl Time {
    pub fn cycles(self, megahertz: u64) -> u64 {
        match self {
            Self::Cycles(cycles) => cycles,
            Self::Nanoseconds(time) => time.saturating_mul(megahertz).div_ceil(1000),
        }
    }
}

/// Times stay below this, so that the clock cannot overflow.
const LONGEST_TIME: u64 = 1 << 42;

impl Node {
    pub fn parse(text: &str) -> Read<Self> {
        let table = DeTable::parse(text).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            // The parser takes a bare name for a misspelt `true`, `false`, `inf` or `nan`.
            let (before, rest) = text.split_at_checked(at).unwrap_or_default();
            let is_bare = before.trim_end_matches([' ', '\t']).ends_with('=')
                && rest.starts_with(|it: char| it.is_ascii_lowercase() || "“‘".contains(it));
            let fix =
                if is_bare { "put text in plain quotes, as in \"name\"" } else { error.message() };
            Mistake { at, message: format!("this is not TOML: {fix}") }
        })?;
        Self::new(Spanned::new(0..0, DeValue::Table(table.into_inner())))
    }

    fn new(value: Spanned<DeValue>) -> Read<Self> {
        let at = value.span().start;
        let wrong = |message: &str| Mistake { at, message: message.into() };
        let content = match value.into_inner() {
            DeValue::String(text) => Content::Text(text.into()),
            DeValue::Boolean(flag) => Content::Flag(flag),
            DeValue::Integer(number) => {
                let number = i128::from_str_radix(number.as_str(), number.radix()).ok();
                let fits = number.filter(|it| (i64::MIN.into()..=u64::MAX.into()).contains(it));
                Content::Integer(fits.ok_or_else(|| wrong("this needs more than 64 bits"))? as u64)
            }
            DeValue::Array(items) => {
                Content::List(items.into_iter().map(Self::new).collect::<Read<_>>()?)
            }
            DeValue::Table(table) => {
                let entries = table.into_iter().map(|(key, value)| {
                    let at = key.span().start;
                    let key = Self { at, content: Content::Text(key.into_inner().into()) };
                    Ok((key, Self::new(value)?))
                });
                let mut entries: Vec<_> = entries.collect::<Read<_>>()?;
                entries.sort_by_key(|(key, _)| key.at);
                Content::Table(entries)
            }
            DeValue::Float(_) | DeValue::Datetime(_) => {
                return Err(wrong(
                    "write a whole number such as 1_000_000, or a time in quotes such as \"1.5us\"",
                ));
            }
        };
        Ok(Self { at, content })
    }

    pub fn mistake(&self, message: impl Display) -> Mistake {
        Mistake { at: self.at, message: message.to_string() }
    }

    pub fn text(&self) -> Read<&str> {
        match &self.content {
            Content::Text(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self
                    .mistake("this has a character that is not UTF-8: save the script as UTF-8"))
            }
            Content::Text(text) => Ok(text),
            _ => Err(self.mistake("this must be text in quotes")),
        }
    }

    pub fn flag(&self) -> Read<bool> {
        match self.content {
            Content::Flag(flag) => Ok(flag),
            _ => Err(self.mistake("this must be true or false, without quotes")),
        }
    }

    /// A number, which may be in quotes, as a key's must.
    pub fn integer(&self) -> Read<u64> {
        match &self.content {
            Content::Integer(number) => Some(*number),
            Content::Text(text) => parse_integer(text.trim()),
            _ => None,
        }
        .ok_or_else(|| self.mistake("this must be a whole number, such as 16 or 0x10"))
    }

    pub fn integer_in(&self, least: u64, most: u64) -> Read<u64> {
        self.within(self.integer()?, least, most)
    }

    /// A number of bytes, or text such as "64KiB".
    pub fn size(&self, least: u64, most: u64) -> Read<u64> {
        let with_unit = || self.text().ok()?.parse::<ByteSize>().ok().map(|size| size.0);
        let size = self.integer().ok().or_else(with_unit);
        let problem = "this must be a size, such as 1536 or \"64KiB\"";
        self.within(size.ok_or_else(|| self.mistake(problem))?, least, most)
    }

    fn within(&self, number: u64, least: u64, most: u64) -> Read<u64> {
        let problem = || self.mistake(format!("this must be from {least} to {most}"));
        Some(number).filter(|it| (least..=most).contains(it)).ok_or_else(problem)
    }

    /// A number of cycles, or text such as "1.5us".
    pub fn time(&self) -> Read<Time> {
        if self.integer().is_ok() {
            return Ok(Time::Cycles(self.integer_in(0, LONGEST_TIME)?));
        }
        let units = [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9)];
        let time = units.into_iter().find_map(|(unit, scale)| {
            let number: f64 = self.text().ok()?.trim().strip_suffix(unit)?.trim().parse().ok()?;
            Some(number * scale).filter(|time| (0.0..LONGEST_TIME as f64).contains(time))
        });
        let problem = "this must be a number of cycles, or a time of up to an hour such as \
                       \"250ns\", \"1.5us\", \"10ms\" or \"2s\"";
        time.map(|it| Time::Nanoseconds(it.round() as u64)).ok_or_else(|| self.mistake(problem))
    }

    /// One of a few words.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Read<T> {
        let found = choices.iter().find(|(word, _)| self.text().is_ok_and(|text| text == *word));
        found.map(|(_, meaning)| *meaning).ok_or_else(|| {
            let words = Vec::from_iter(choices.iter().map(|(word, _)| format!("\"{word}\"")));
            self.mistake(format!("this must be one of {}", words.join(", ")))
        })
    }

    /// The items of a list. Anything else is a list of one.
    pub fn items(&self) -> &[Self] {
        if let Content::List(items) = &self.content { items } else { std::slice::from_ref(self) }
    }

    /// The keys and values of a table whose keys are the user's own.
    pub fn entries(&self) -> Read<&[(Self, Self)]> {
        match &self.content {
            Content::Table(entries) => Ok(entries),
            _ => Err(self.mistake("this must be a table, such as { key = 1 }")),
        }
    }

    /// A table with no keys but these.
    pub fn table(&self, keys: &[&str]) -> Read<Table<'_>> {
        let entries = self.entries()?;
        for (key, _) in entries {
            let name = key.text()?;
            if !keys.contains(&name) {
                let help = suggestion(name, keys.iter().copied())
                    .unwrap_or_else(|| format!("the keys here are {}", keys.join(", ")));
                return Err(key.mistake(format!("unknown key `{name}`: {help}")));
            }
        }
        Ok(Table { node: self, entries })
    }
}

impl<'a> Table<'a> {
    pub fn get(self, key: &str) -> Option<&'a Node> {
        let found = self.entries.iter().find(|(it, _)| it.text().is_ok_and(|it| it == key));
        found.map(|(_, value)| value)
    }

    pub fn require(self, key: &str) -> Read<&'a Node> {
        self.get(key).ok_or_else(|| self.node.mistake(format!("the key `{key}` is missing here")))
    }

    /// What `read` makes of a key's value, if the key is there.
    pub fn read<T>(self, key: &str, read: impl FnOnce(&'a Node) -> Read<T>) -> Read<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// The items of a list that may be absent.
    pub fn list(self, key: &str) -> &'a [Node] {
        self.get(key).map_or(&[], Node::items)
    }

    /// Refuses any of `keys`, which would have no effect without `needed`.
    pub fn forbid(self, keys: &[&str], needed: &str) -> Read<()> {
        keys.iter().try_for_each(|key| match self.get(key) {
            Some(node) => Err(node.mistake(format!("`{key}` only has a meaning with {needed}"))),
            None => Ok(()),
        })
    }
}

/// C's suffixes are ignored. `010` is refused, since C means 8 by it and a data sheet 10 or 16.
pub fn parse_integer(text: &str) -> Option<u64> {
    let digits = text.replace('_', "").to_ascii_lowercase();
    let digits = digits.trim_end_matches(['u', 'l']);
    let prefixed = [("0x", 16), ("0b", 2), ("0o", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix)));
    let (digits, radix) = prefixed.unwrap_or((digits, 10));
    let number = u64::from_str_radix(digits, radix).ok()?;
    let is_ambiguous = radix == 10 && digits.starts_with('0') && number > 7;
    (!is_ambiguous && !text.starts_with('_')).then_some(number)
}

/// "did you mean ...?", if one of `known` is near `name`.
pub fn suggestion<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    let wanted = name.to_lowercase();
    let near = known.filter(|it| it.len().abs_diff(name.len()) < 16 && it.len() < 256);
    let scored = near.map(|it| (strsim::damerau_levenshtein(&wanted, &it.to_lowercase()), it));
    let (_, best) = scored.min().filter(|(distance, _)| *distance <= (name.len() + 1) / 3)?;
    Some(format!("did you mean `{best}`?"))
}
