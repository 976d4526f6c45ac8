//! What the views of one function have in common: heat, addresses and the writing of rows.

use anstyle::{AnsiColor, Style};
use porbeagle_sim::Event;

use crate::listing::{Cost, Listing};
use crate::profile::Profile;
use crate::report::text::{BAD, PLAIN, Page, columns, printable};
use crate::wording::{percent, ratio};

/// The shares of a function from which a row is warm, hot and very hot.
const WARM: f64 = 0.01;
const HOT: f64 = 0.03;
const VERY_HOT: f64 = 0.10;

const TAB_STOP: usize = 8;

/// A line of source is cut short after so many rows.
const MOST_ROWS: usize = 3;

pub type Parts = Vec<(Style, String)>;

pub struct Sheet<'a> {
    pub page: &'a mut Page,
    pub profile: &'a Profile,
    pub listing: &'a Listing<'a>,
    /// Whether long stretches that never ran are shown.
    pub all: bool,
    /// What shares and heat are of.
    pub event: Event,
    /// How many of an address's last hexadecimal digits are written.
    pub digits: usize,
}

impl<'a> Sheet<'a> {
    pub fn new(
        page: &'a mut Page,
        profile: &'a Profile,
        listing: &'a Listing<'a>,
        all: bool,
    ) -> Self {
        let ends = [listing.instructions.first(), listing.instructions.last()];
        let [first, last] = ends.map(|it| it.map_or(0, |it| it.addresses.start));
        let digits_of = |number: u64| format!("{number:x}").len();
        let digits = if page.width >= 120 { digits_of(last) } else { digits_of(last - first) };
        let event = profile.ranking_event(profile.mode);
        Self { page, profile, listing, all, event, digits: digits.max(4) }
    }

    pub fn weight(&self, cost: &Cost) -> u64 {
        cost.counts[self.event]
    }

    pub fn share(&self, weight: u64) -> String {
        percent(weight, self.weight(&self.listing.cost))
    }

    pub fn is_warm(&self, weight: u64) -> bool {
        ratio(weight, self.weight(&self.listing.cost)) >= WARM
    }

    pub fn heat(&self, weight: u64) -> Style {
        match ratio(weight, self.weight(&self.listing.cost)) {
            VERY_HOT.. => BAD,
            HOT.. => AnsiColor::Red.on_default(),
            WARM.. => AnsiColor::Yellow.on_default(),
            _ => PLAIN,
        }
    }

    /// The digits that tell the function's addresses apart.
    pub fn address(&self, address: u64) -> String {
        format!("{address:016x}")[16 - self.digits..].into()
    }

    pub fn write(&mut self, parts: &Parts) {
        self.page.line(&Vec::from_iter(parts.iter().map(|(style, text)| (*style, text.as_str()))));
    }

    /// Writes `text` after `lead`. What does not fit goes on under it, after `margin`, in at most
    /// `most` rows.
    fn wrap(&mut self, lead: &Parts, margin: &Parts, style: Style, text: &str, most: usize) {
        let room = self.page.width.saturating_sub(width(lead)).max(8);
        let text = String::from_iter(printable(text).chars().take(most.saturating_mul(2 * room)));
        let options = textwrap::Options::new(room)
            .subsequent_indent(if most == MOST_ROWS { "  " } else { "" })
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let rows = textwrap::wrap(&text, options);
        let padding = " ".repeat(width(lead).saturating_sub(width(margin)));
        for (index, row) in rows.iter().take(most).enumerate() {
            let mut row = row.to_string();
            if index + 1 == most && rows.len() > most {
                row.pop();
                row.push('…');
            }
            let start = match index {
                0 => lead.clone(),
                _ => [margin.clone(), vec![(PLAIN, padding.clone())]].concat(),
            };
            self.write(&[start, vec![(style, row)]].concat());
        }
    }

    pub fn prose(&mut self, lead: &Parts, margin: &Parts, style: Style, text: &str) {
        self.wrap(lead, margin, style, text, usize::MAX);
    }

    pub fn source(&mut self, lead: &Parts, margin: &Parts, style: Style, text: &str) {
        self.wrap(lead, margin, style, text, MOST_ROWS);
    }
}

pub fn width(parts: &Parts) -> usize {
    parts.iter().map(|(_, text)| columns(text)).sum()
}

pub fn without_tabs(text: &str) -> String {
    let (mut expanded, mut column) = (String::new(), 0);
    for (index, piece) in text.trim_end().split('\t').enumerate() {
        let gap = if index == 0 { 0 } else { TAB_STOP - column % TAB_STOP };
        expanded += &(" ".repeat(gap) + piece);
        column += gap + columns(piece);
    }
    expanded
}
