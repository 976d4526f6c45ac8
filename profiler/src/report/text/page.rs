//! Lays text out to a width. All text passes through here, so none can hold a control code.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Longer lines of prose are hard to read.
const PROSE_WIDTH: usize = 100;

/// Stands for a space at which a line must not break. [`printable`] lets none through.
const TIE: char = '\u{a0}';

/// `text` with control codes and invisible characters spelt out.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        match character {
            ' '..='~' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

/// The columns that `text` will fill.
pub fn columns(text: &str) -> usize {
    display_width(&printable(text))
}

/// `text` in at most `width` columns. It loses its middle, since names differ most at their ends.
pub fn shortened(text: &str, width: usize) -> String {
    let text = printable(text);
    if display_width(&text) <= width {
        return text;
    }
    let cuts = || text.char_indices().map(|(index, _)| index);
    let head_width = width.saturating_sub(1) / 3;
    let tail_width = width.saturating_sub(1) - head_width;
    let head = cuts().take_while(|&cut| display_width(&text[..cut]) <= head_width).last();
    let tail = cuts().rev().take_while(|&cut| display_width(&text[cut..]) <= tail_width).last();
    format!("{}…{}", &text[..head.unwrap_or(0)], &text[tail.unwrap_or(text.len())..])
}

/// Styled text under construction.
pub struct Page {
    text: String,
    pub width: usize,
}

impl Page {
    pub fn new(width: usize) -> Self {
        Self { text: String::new(), width }
    }

    /// Adds one line, shortening the part that would overflow it.
    pub fn line(&mut self, parts: &[(Style, &str)]) {
        let mut room = self.width;
        let last = parts.iter().rposition(|(_, text)| !text.trim().is_empty()).unwrap_or(0);
        for (index, (style, text)) in parts.iter().enumerate().take(last + 1) {
            if room > 0 {
                let text = shortened(if index == last { text.trim_end() } else { text }, room);
                room -= display_width(&text);
                let _ = write!(self.text, "{style}{text}{style:#}");
            }
        }
        self.text.push('\n');
    }

    pub fn blank(&mut self) {
        self.line(&[]);
    }

    pub fn heading(&mut self, title: &str) {
        self.blank();
        self.line(&[(STRONG, title)]);
    }

    /// Adds wrapped prose that hangs from `lead`. What is in backquotes stays on one line.
    pub fn paragraph(&mut self, (lead_style, lead): (Style, &str), (style, text): (Style, &str)) {
        let text = printable(text);
        let pieces = text.split('`').enumerate().map(|(index, piece)| match index % 2 {
            0 => piece.into(),
            _ => piece.replace(' ', &TIE.to_string()),
        });
        let tied = Vec::from_iter(pieces).join("`");
        let indent = " ".repeat(columns(lead));
        let options =
            textwrap::Options::new(self.width.min(PROSE_WIDTH).saturating_sub(indent.len()))
                .word_separator(textwrap::WordSeparator::AsciiSpace)
                .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, line) in textwrap::wrap(&tied, options).iter().enumerate() {
            let lead = if index == 0 { lead } else { &indent };
            self.line(&[(lead_style, lead), (style, &line.replace(TIE, " "))]);
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_codes_are_spelt_out_and_other_scripts_are_kept() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}"), r"a\u{1b}[2J\n\u{9b}\u{202e}");
        assert_eq!(printable("größe_行列<'a>"), "größe_行列<'a>");
    }

    #[test]
    fn a_long_name_keeps_both_ends_and_wide_characters_count_twice() {
        assert_eq!(shortened("network::Interface::transmit", 16), "netwo…::transmit");
        assert_eq!(shortened("行列行列行列", 8), "行…行列");
    }
}
