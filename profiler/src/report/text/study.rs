//! A cache study: the kinds of miss and the use of lines, the sets, and the curve.

use std::cmp::Reverse;

use porbeagle_sim::{CacheLevel, CacheStudy, SetMap};

use super::page::{ACCENT, FAINT, PLAIN, Page, STRONG};
use super::summary::bar;
use super::tables::{Row, table};
use crate::profile::{Profile, Scope, Usage};
use crate::wording::{self, brief, exact, percent, ratio};

const HEADS: [&str; 8] =
    ["misses", "cold", "capacity", "conflict", "used", "lines", "prefetched", "unused"];
const ESSENTIAL: usize = 5;

/// Lighter rows are left to the JSON report.
const LEAST_SHARE: f64 = 0.01;

/// The curve is drawn from this size up.
const SMALLEST_CACHE: u64 = 1024;

const MAP_COLUMNS: usize = 64;

pub fn study(page: &mut Page, profile: &Profile, top: usize) {
    let Some(study) = &profile.cache_study else {
        page.heading("Cache study");
        let missing = "This profile has none. `porbeagle run --mode l2-miss` records the kinds of \
                       miss, their data, line use, sets and the miss ratio by cache size. A merged \
                       profile has them if every run did.";
        return page.paragraph((PLAIN, "  "), (FAINT, missing));
    };
    let total = profile.total_usage();
    let rows = CacheLevel::BOTH
        .map(|it| Row::named(wording::cache(it).into(), figures(profile, &total, it)));
    page.heading("Kinds of miss, and the use of lines");
    table(page, &HEADS, HEADS.len(), "cache", &rows);
    let key = "A cold miss is a line's first use, a capacity miss needs a larger cache, and a \
               conflict miss needs more ways or better replacement. Of the lines that were fetched \
               and touched, `used` is the share of the bytes and `prefetched` those that came with \
               no miss. `unused` lines were prefetched in vain.";
    page.paragraph((PLAIN, "  "), (FAINT, key));

    let data = profile.usage_by(Scope::Whole, |it| Some(it.data));
    let functions = profile.usage_by_function();
    let instructions = profile.usage_by(Scope::Whole, |it| Some(it.address));
    for level in [CacheLevel::L2, CacheLevel::L1d] {
        let (map, whole) = (&study.sets[level as usize], total.weight(level));
        let list = List { profile, level, whole, top };
        page.heading(&format!(
            "The {} cache: {} in {} sets of {} ways",
            wording::cache(level),
            size(map.bytes()),
            map.misses.len(),
            map.ways
        ));
        list.draw(page, "data", &data, |it, figures| {
            Some(Row::named(profile.data_name(it), figures))
        });
        list.draw(page, "function", &functions, |it, figures| {
            Some(Row::of_function(profile.function_at(it)?, figures))
        });
        list.draw(page, "instruction", &instructions, |it, figures| {
            Some(Row::of_instruction(profile, it, figures))
        });
        sets(page, map);
    }
    curve(page, study);
}

fn figures(profile: &Profile, usage: &Usage, level: CacheLevel) -> Vec<String> {
    let counts = usage.at(level);
    let used = match counts.lines {
        0 => "-".into(),
        _ => percent(counts.used_bytes, profile.fetched_bytes(counts)),
    };
    let misses = [counts.misses(), counts.cold, counts.capacity, counts.conflict].map(brief);
    [&misses[..], &[used], &[counts.lines, counts.prefetched, counts.unused].map(brief)].concat()
}

/// The size of a cache, which is a round number.
fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    let unit = units.into_iter().find(|&(power, _)| bytes.trailing_zeros() >= power);
    unit.map_or(format!("{bytes} B"), |(power, name)| format!("{} {name}", bytes >> power))
}

struct List<'a> {
    profile: &'a Profile,
    level: CacheLevel,
    whole: u64,
    top: usize,
}

impl List<'_> {
    fn draw<K: Copy>(
        &self,
        page: &mut Page,
        subject: &str,
        all: &[(K, Usage)],
        row: impl Fn(K, Vec<String>) -> Option<Row>,
    ) {
        let &Self { profile, level, whole, top } = self;
        let mut heavy = Vec::from_iter(
            all.iter().filter(|(_, it)| ratio(it.weight(level), whole) >= LEAST_SHARE),
        );
        heavy.sort_by_key(|(_, it)| Reverse(it.weight(level)));
        let rows =
            heavy.iter().take(top).filter_map(|(key, it)| row(*key, figures(profile, it, level)));
        let rows = Vec::from_iter(rows);
        if !rows.is_empty() {
            table(page, &HEADS, ESSENTIAL, subject, &rows);
            page.blank();
        }
    }
}

/// A column shows the busiest of its sets, so that one crowded set is never averaged away.
fn sets(page: &mut Page, map: &SetMap) {
    let room = page.width.saturating_sub(24).clamp(1, MAP_COLUMNS);
    let each = map.misses.len().div_ceil(1 << room.ilog2());
    for (name, counts) in [("accesses", &map.accesses), ("misses", &map.misses)] {
        let most = counts.iter().copied().max().unwrap_or(0);
        let heights = counts.chunks(each).map(|sets| {
            let eighths = (8.0 * ratio(sets.iter().copied().max().unwrap_or(0), most)).ceil();
            ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][eighths as usize]
        });
        let (name, scale) = (format!("  {name:>8}  "), format!("  █ = {}", brief(most)));
        page.line(&[(FAINT, &name), (ACCENT, &String::from_iter(heights)), (FAINT, &scale)]);
    }
    let mut legend = format!("Sets 0 to {}", map.misses.len() - 1);
    legend += &if each > 1 { format!(", the busiest of each {each}.") } else { ".".into() };
    let busiest = map.misses.iter().enumerate().min_by_key(|&(_, misses)| Reverse(misses));
    if let Some((set, &misses @ 1..)) = busiest {
        let whole = map.misses.iter().sum();
        let times = ratio(misses, whole) * map.misses.len() as f64;
        legend += &format!(
            " Set {set} has {} of the misses, {times:.1} times its share.",
            percent(misses, whole)
        );
    }
    page.paragraph((PLAIN, &" ".repeat(12)), (FAINT, &legend));
}

fn curve(page: &mut Page, study: &CacheStudy) {
    let (accesses, mut points) = (study.accesses(), Vec::from_iter(study.curve()));
    let small = points.partition_point(|&(bytes, _)| bytes < SMALLEST_CACHE);
    points.drain(..small.min(points.len().saturating_sub(1)));
    let Some(&(_, most)) = points.first() else { return };
    page.heading("Miss ratio by cache size");
    let method = format!(
        "Of {} loads and stores, in a fully associative LRU cache with no prefetching. At the last \
         size only first uses miss.",
        exact(accesses)
    );
    page.paragraph((PLAIN, "  "), (FAINT, &method));
    let columns =
        |size: &str, misses: &str, ratio: &str| format!("{size:>8}  {misses:>6}  {ratio:>7}  ");
    page.line(&[(PLAIN, "     "), (FAINT, &columns("size", "misses", "ratio"))]);
    for (bytes, misses) in points {
        let own = study.sets.iter().position(|map| map.bytes() == bytes);
        let share = format!("{:.2}%", 100.0 * ratio(misses, accesses));
        let figures = columns(&size(bytes), &brief(misses), &share);
        let room = page.width.saturating_sub(figures.len() + 6).min(40);
        let label = own.map_or("     ", |level| ["  L1 ", "  L2 "][level]);
        page.line(&[(STRONG, label), (PLAIN, &figures), (ACCENT, &bar(ratio(misses, most), room))]);
    }
}
