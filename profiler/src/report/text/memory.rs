//! The use of the bus, over time and by function, and what prefetches achieved.

use porbeagle_sim::{Counts, Event};

use super::page::{ACCENT, FAINT, PLAIN, Page, STRONG};
use super::summary::bar;
use super::tables::{Row, others, table};
use crate::profile::{Mode, OUTCOMES, Profile, Scope, traffic};
use crate::wording::{brief, bytes, duration, exact, percent, ratio};

const SLICES: usize = 10;

/// A prefetch instruction is listed if it asked for this many lines, and for this share of the
/// number of L1 data misses. Those in a C library's start-up do not.
const LEAST_LINES: u64 = 100;
const LEAST_SHARE: f64 = 0.01;

/// The rates read and written, then the share of the peak.
fn rate_figures(profile: &Profile, counts: &Counts) -> Option<[String; 3]> {
    let rates = profile.rates(counts)?;
    let share = format!("{:.0}%", 100.0 * rates.share_of_peak);
    Some([exact(rates.read.round() as u64), exact(rates.write.round() as u64), share])
}

fn byte_figures(counts: &Counts) -> [String; 2] {
    [Event::BusReadBytes, Event::BusWriteBytes].map(|event| bytes(counts[event]))
}

pub fn bus_over_time(page: &mut Page, profile: &Profile) {
    let (machine, slices) = (&profile.machine, profile.slices(SLICES));
    let is_timed = profile.models(Event::Cycles);
    let columns = |from: &str, [read, written, share]: [&str; 3]| {
        format!("  {from:>9}  {read:>9}  {written:>10}  {share:>0$}", if is_timed { 7 } else { 0 })
    };
    if is_timed {
        page.heading("Bus traffic over time");
        let peak = exact(machine.bus_peak.round() as u64);
        let use_of_it = match machine.bus_is_duplex {
            true => "each way. The share is that of the busier way",
            false => "for reads and writes together",
        };
        let mut limits = format!("The peak is {peak} MB/s {use_of_it}.");
        if machine.bus_sustained < machine.bus_peak {
            let share = 100.0 * machine.bus_sustained / machine.bus_peak;
            limits += &format!(" The bus sustains {share:.0}% of it.");
        }
        page.paragraph((PLAIN, "  "), (FAINT, &limits));
        page.line(&[(FAINT, &columns("from", ["read MB/s", "write MB/s", "of peak"]))]);
    } else {
        page.heading("Bus traffic over instructions");
        page.line(&[(FAINT, &columns("from", ["read", "written", ""]))]);
    }
    let row = |from: &str, counts: &Counts| {
        let [read, written] = byte_figures(counts);
        let figures = rate_figures(profile, counts).unwrap_or([read, written, String::new()]);
        columns(from, figures.each_ref().map(String::as_str))
    };
    let most = slices.iter().map(|slice| traffic(&slice.counts)).max().unwrap_or(0);
    for slice in slices {
        let start = slice.start[profile.time_event()];
        let from =
            if is_timed && start > 0 { duration(start, machine.megahertz) } else { brief(start) };
        let figures = row(&from, &slice.counts);
        let length = (profile.rates(&slice.counts))
            .map_or(ratio(traffic(&slice.counts), most), |rates| rates.share_of_peak.min(1.0));
        let room = page.width.saturating_sub(figures.len() + 3).min(30);
        page.line(&[(PLAIN, &figures), (PLAIN, "  "), (ACCENT, &bar(length, room))]);
    }
    page.line(&[(STRONG, &row("whole run", &profile.totals.counts(Scope::Whole)))]);
}

pub fn bus_by_function(page: &mut Page, profile: &Profile, top: usize) {
    let whole = traffic(&profile.totals.counts(Scope::Whole));
    let ranked = profile.ranked_functions(Mode::Bandwidth).into_iter();
    let ranked = ranked.map(|row| (row, row.own.counts(Scope::Whole)));
    let ranked = Vec::from_iter(ranked.filter(|(_, own)| traffic(own) > 0));
    let (shown, rest) = ranked.split_at(top.min(ranked.len()));
    let rows = Vec::from_iter(shown.iter().map(|(row, own)| {
        let mut figures = vec![percent(traffic(own), whole)];
        figures.extend(byte_figures(own));
        let rates = profile.rates(own).map(|it| exact((it.read + it.write).round() as u64));
        let share = rate_figures(profile, own).map(|[.., share]| share);
        figures.extend([rates, share].map(|figure| figure.unwrap_or("-".into())));
        Row::of_function(row, figures)
    }));
    if !rows.is_empty() {
        let heads = ["self", "read", "written", "MB/s", "of peak"];
        let heads = if profile.models(Event::Cycles) { &heads } else { &heads[..3] };
        page.heading("Functions by bus traffic");
        table(page, heads, heads.len(), "function", &rows);
        let share = percent(rest.iter().map(|(_, own)| traffic(own)).sum(), whole);
        others(page, &format!("{share:>5}"), rest.len());
    }
}

pub fn prefetches(page: &mut Page, profile: &Profile, scope: Scope, top: usize) {
    let misses = profile.totals.counts(scope)[Event::L1dMisses];
    let least = LEAST_LINES.max((LEAST_SHARE * misses as f64) as u64);
    let mut shown = profile.prefetches(scope);
    shown.retain(|prefetch| prefetch.requests() >= least);
    shown.truncate(top);
    let Some(first) = shown.first() else { return };
    let heads = OUTCOMES.iter().zip(first.lines).filter_map(|(&head, lines)| lines.and(Some(head)));
    let heads = Vec::from_iter(heads);
    let rows = Vec::from_iter(shown.iter().map(|prefetch| {
        let figures = prefetch.lines.into_iter().flatten().map(brief).collect();
        Row::of_instruction(profile, prefetch.address, figures)
    }));
    page.heading("Prefetches, in cache lines");
    table(page, &heads, heads.len(), "instruction", &rows);
}
