//! The end of the report: advisories and notes.

use porbeagle_sim::Event;

use super::page::{ACCENT, FAINT, GOOD, PLAIN, Page, WARNING};
use crate::advice::Advisory;
use crate::profile::{Profile, Scope};
use crate::record::Trial;
use crate::wording::{brief, counted, percent};

/// Further advisories of one rule get a line each.
const IN_FULL_PER_RULE: usize = 3;

pub fn advisories(page: &mut Page, profile: &Profile, scope: Scope, all: &[Advisory], top: usize) {
    if top.min(all.len()) > 0 {
        page.heading("Advice");
        list(page, profile, scope, all, top);
    }
}

pub fn list(page: &mut Page, profile: &Profile, scope: Scope, all: &[Advisory], top: usize) {
    let shown = &all[..top.min(all.len())];
    let run = profile.totals.counts(scope)[Event::Cycles];
    let mut after_prose = false;
    for (index, advisory) in shown.iter().enumerate() {
        let earlier = || shown[..index].iter().filter(|other| other.rule == advisory.rule);
        let in_full = earlier().count() < IN_FULL_PER_RULE;
        if after_prose || (in_full && index > 0) {
            page.blank();
        }
        after_prose = in_full;
        let stake = match advisory.cycles {
            None | Some(0) => String::new(),
            Some(cycles) if cycles == run => format!("  {} cycles", brief(cycles)),
            Some(cycles) => format!("  {} cycles ({})", brief(cycles), percent(cycles, run)),
        };
        let place = advisory.place.map_or(String::new(), |place| format!("  {}", place.briefly()));
        let number = format!("{:>3}. ", index + 1);
        page.line(&[(PLAIN, &number), (WARNING, advisory.rule), (PLAIN, &stake), (PLAIN, &place)]);
        if in_full {
            if let Some(line) = advisory.place.and_then(|it| {
                profile.inlined_at(it.address).filter(|&line| Some(line) != it.source)
            }) {
                page.line(&[(FAINT, &format!("     inlined at {line}"))]);
            }
            page.paragraph((PLAIN, "     "), (PLAIN, &advisory.finding));
            let is_repeat = earlier().any(|other| other.remedy == advisory.remedy);
            let remedy = if is_repeat { "The same." } else { &advisory.remedy };
            page.paragraph((GOOD, "     Fix: "), (PLAIN, remedy));
        }
        let names_a_fault = !stake.is_empty() && advisory.rule != "marked-cycles";
        if let Some(trial) = advisory.trial(profile, scope) {
            page.paragraph((ACCENT, "     Measured: "), (PLAIN, &outcome(trial, run)));
        } else if !profile.trials.is_empty() && advisory.fix.is_none() && in_full && names_a_fault {
            page.paragraph(
                (FAINT, "     Not measured: "),
                (FAINT, "--what-if cannot time this fix."),
            );
        }
    }
    if shown.len() < all.len() {
        let more = format!("and {} more, which a larger --top shows", all.len() - shown.len());
        page.paragraph((PLAIN, "     "), (FAINT, &more));
    }
}

pub fn outcome(Trial { change, gain, is_upper_bound, .. }: &Trial, run: u64) -> String {
    let amount = format!(
        "{} ({})",
        counted(gain.unsigned_abs(), "cycle"),
        percent(gain.unsigned_abs(), run)
    );
    match gain {
        0 => format!("no gain {change}."),
        ..0 => format!("slower by {amount} {change}."),
        _ if *is_upper_bound => format!("at most {amount} saved, {change}."),
        _ => format!("{amount} saved {change}."),
    }
}

pub fn notes(page: &mut Page, profile: &Profile) {
    if !profile.notes.is_empty() {
        page.heading("Notes");
    }
    for note in &profile.notes {
        let place = note.address.map(|address| format!(" First at {}.", profile.place(address)));
        page.paragraph(
            (PLAIN, "  - "),
            (PLAIN, &(note.message.clone() + &place.unwrap_or_default())),
        );
    }
}
