//! Errors, and the wording that they share.

/// Why a source was refused, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct AssemblyError {
    /// The line, counted from 1.
    pub line: u32,
    /// The character within the line, counted from 1.
    pub column: u32,
    /// The cause and the fix, on one line and free of control characters.
    pub message: String,
}

/// An error within the statement at hand.
#[derive(Debug)]
pub struct Fault {
    /// The offset in the statement's text.
    pub at: usize,
    pub message: String,
    /// A value is not known yet, so a later attempt may succeed.
    pub premature: bool,
}

impl Fault {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into(), premature: false }
    }
}

pub type Result<T, E = Fault> = std::result::Result<T, E>;

pub fn fail<T>(at: usize, message: impl Into<String>) -> Result<T> {
    Err(Fault::new(at, message))
}

/// Longer text is cut short in messages, and gets no suggestion.
const LONGEST_QUOTE: usize = 60;

/// Source text made fit for a message.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('`');
    for character in text.chars().take(LONGEST_QUOTE) {
        match character {
            ' '..='~' => quoted.push(character),
            _ => quoted.extend(character.escape_debug()),
        }
    }
    quoted + if text.chars().nth(LONGEST_QUOTE).is_some() { "...`" } else { "`" }
}

/// A question that offers the known name nearest to `name`, if one is near enough.
pub fn suggestion<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    let reach = name.len().div_ceil(3);
    let (distance, _, nearest) = known
        .filter(|known| name.len() <= LONGEST_QUOTE && known.len().abs_diff(name.len()) <= reach)
        .map(|known| {
            let unlikeness = (1000.0 * (1.0 - strsim::jaro_winkler(name, known))) as u32;
            (strsim::osa_distance(name, known), unlikeness, known)
        })
        .min()?;
    (distance <= reach).then(|| format!("did you mean {}?", quote(nearest)))
}
