//! Annotated code, as text for people or JSON for programs.

mod assembly;
mod columns;
pub mod json;
mod remarks;
mod sheet;
mod source;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use porbeagle_sim::Event;

use super::text::{self, FAINT, Layout, PLAIN, Page, STRONG};
use crate::listing::Listing;
use crate::profile::{Profile, Scope};
use crate::wording::{self, brief, counted, percent};
use sheet::Sheet;

/// A function with more instructions that ran than this gets a list of its hottest places.
const SCREENFUL: usize = 60;

/// Which of a function's two forms to show.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Show {
    /// Each line of source, with the cost of its instructions
    Source,
    /// Each instruction
    #[value(alias = "asm")]
    Assembly,
    /// Each instruction, under its line of source
    Both,
}

#[derive(Clone, Copy)]
pub struct View {
    /// Absent to show what there is.
    pub show: Option<Show>,
    /// Whether long stretches that never ran are shown.
    pub all: bool,
    pub layout: Layout,
}

pub fn render(profile: &Profile, listings: &[Listing], view: View) -> String {
    let mut page = Page::new(view.layout.width);
    text::title(&mut page, profile, profile.mode);
    let mut key = Vec::new();
    for listing in listings {
        heading(&mut page, profile, listing);
        if !listing.cost.ran() && !view.all {
            let part = if profile.mode.scope() == Scope::Marked { "marked" } else { "recorded" };
            let remark = format!("None of it ran in the {part} part of the run. `--all` shows it.");
            page.paragraph((PLAIN, ""), (PLAIN, &remark));
            continue;
        }
        let show = choose(&mut page, profile, listing, view.show);
        let mut sheet = Sheet::new(&mut page, profile, listing, view.all);
        hottest(&mut sheet, show, view.layout.top);
        let entries = match show {
            Show::Source => source::write(&mut sheet),
            _ => assembly::write(&mut sheet, show == Show::Both),
        };
        key.extend(Vec::from_iter(entries.into_iter().filter(|it| !key.contains(it))));
    }
    if !key.is_empty() {
        page.blank();
    }
    key.iter().for_each(|entry| page.paragraph((PLAIN, ""), (FAINT, entry)));
    page.finish()
}

fn heading(page: &mut Page, profile: &Profile, listing: &Listing) {
    let (function, scope) = (listing.function, profile.mode.scope());
    page.blank();
    page.paragraph((PLAIN, ""), (STRONG, &function.name.full));
    let event = profile.ranking_event(profile.mode);
    let (own, total) = (listing.cost.counts[event], function.total.counts(scope)[event]);
    let whole = profile.totals.counts(scope)[event];
    let part = if scope == Scope::Marked { "the marked code" } else { "the run" };
    let sentences = [
        function.address.map(|address| match &function.source {
            Some(source) => format!("At {address:#x}, from {source}."),
            None => format!("At {address:#x}."),
        }),
        Some(scope.sum(function.calls))
            .filter(|&calls| calls > 0)
            .map(|calls| format!("Called {}.", counted(calls, "time"))),
        Some(format!(
            "{} of its own: {} of {part}{}.",
            counted(own, wording::event(event)),
            percent(own, whole),
            match total > own {
                true => format!(", or {} with all that it calls", percent(total, whole)),
                false => String::new(),
            }
        )),
    ];
    let sentences = Vec::from_iter(sentences.into_iter().flatten());
    page.paragraph((PLAIN, ""), (PLAIN, &sentences.join(" ")));
}

/// What can be shown of what is `wanted`, with the reason if source is missing.
fn choose(page: &mut Page, profile: &Profile, listing: &Listing, wanted: Option<Show>) -> Show {
    let mut explain = |reason: &str| page.paragraph((PLAIN, ""), (FAINT, reason));
    let has_text = listing.sections.iter().flat_map(|it| &it.lines).any(|it| it.text.is_some());
    match (listing.sections.first(), wanted) {
        (_, Some(Show::Assembly)) => Show::Assembly,
        (None, _) => {
            explain(match listing.function.size {
                Some(_) => {
                    "There is no source: this function has no line numbers. Build it with -g, \
                     which does not slow it."
                }
                None => {
                    "There is no source: this code has no symbol, so only what ran is shown. Build \
                     it with -g, and do not strip it."
                }
            });
            Show::Assembly
        }
        // A program that is assembly source would be shown twice.
        (Some(section), None) if section.file == profile.program => Show::Assembly,
        (Some(_), _) => {
            let files = BTreeSet::from_iter(listing.sections.iter().map(|section| section.file));
            let problems = files.iter().filter_map(|it| Some((it, profile.sources.problem(it)?)));
            let problems = Vec::from_iter(problems.map(|(file, it)| format!("{file} {it}.")));
            if !problems.is_empty() {
                explain(&(problems.join(" ") + " `--source-path DIR` says where to look."));
            } else if !has_text {
                explain("The source was left out. `--source-path DIR` says where to find it.");
            }
            wanted.unwrap_or(if has_text { Show::Both } else { Show::Assembly })
        }
    }
}

/// Where to look in a long listing.
fn hottest(sheet: &mut Sheet, show: Show, top: usize) {
    let mut ran = Vec::from_iter(sheet.listing.instructions.iter().filter(|it| it.cost.ran()));
    if ran.len() <= SCREENFUL || show == Show::Source {
        return;
    }
    ran.sort_by_key(|instruction| Reverse(sheet.weight(&instruction.cost)));
    ran.retain(|instruction| sheet.is_warm(sheet.weight(&instruction.cost)));
    ran.truncate(top);
    if !ran.is_empty() {
        sheet.page.heading("Hottest instructions");
    }
    let texts = Vec::from_iter(ran.iter().map(|it| assembly::text(sheet, it)));
    let width = texts.iter().map(|it| text::columns(it)).max().unwrap_or(0);
    let width = width.min(sheet.page.width.saturating_sub(48).max(12));
    for (instruction, text) in ran.into_iter().zip(texts) {
        let weight = sheet.weight(&instruction.cost);
        let share = format!("{:>6} {:>5}  ", sheet.share(weight), brief(weight));
        let stall = match sheet.profile.models(Event::Cycles) {
            true => format!("{:<11}", instruction.cost.main_stall().map_or("", wording::stall)),
            false => String::new(),
        };
        let address = sheet.address(instruction.addresses.start);
        let text = format!("{address}  {:width$}  ", text::shortened(&text, width));
        let line = instruction.origins.first().map_or(String::new(), |it| it.source.to_string());
        let heat = sheet.heat(weight);
        sheet.page.line(&[(heat, &share), (PLAIN, &stall), (PLAIN, &text), (FAINT, &line)]);
    }
}
