//! Figures and causes as people read them.

use indicatif::HumanCount;
use porbeagle_sim::{CacheLevel, Cause, Event, Trait};

/// `1,234,567`.
pub fn exact(count: u64) -> String {
    HumanCount(count).to_string()
}

/// `1 cycle`, `1,234 cycles`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {}", exact(count), if count == 1 { noun.into() } else { plural(noun) })
}

pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn plural(noun: &str) -> String {
    format!("{noun}{}", if noun.ends_with('s') { "es" } else { "s" })
}

/// At most five characters: `9999`, `12.3k`, `1.23M`.
pub fn brief(count: u64) -> String {
    if count < 10_000 {
        return count.to_string();
    }
    let (figure, unit) = scaled(count as f64, 1000.0, &["", "k", "M", "G", "T", "P", "E"]);
    figure + unit
}

/// `96 B`, `1.50 MiB`.
pub fn bytes(count: u64) -> String {
    if count < 1000 {
        return format!("{count} B");
    }
    let (figure, unit) = scaled(count as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"]);
    format!("{figure} {unit}")
}

/// How long `cycles` take on the real machine: `24.7 ms`.
pub fn duration(cycles: u64, megahertz: u64) -> String {
    let nanoseconds = 1000.0 * ratio(cycles, megahertz);
    let (figure, unit) = scaled(nanoseconds, 1000.0, &["ns", "µs", "ms", "s"]);
    format!("{figure} {unit}")
}

/// Three significant digits of `value` in the unit that suits it.
fn scaled(value: f64, step: f64, units: &[&'static str]) -> (String, &'static str) {
    match units {
        [_, larger @ ..] if value >= 999.5 && !larger.is_empty() => {
            scaled(value / step, step, larger)
        }
        _ => {
            let decimals = usize::from(value < 9.995) + usize::from(value < 99.95);
            (format!("{value:.decimals$}"), units[0])
        }
    }
}

/// Zero if `whole` is.
pub fn ratio(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// `41.2%`. Only nothing is `0%`, and only everything is `100%`.
pub fn percent(part: u64, whole: u64) -> String {
    match 100.0 * ratio(part, whole) {
        _ if part == 0 => "0%".into(),
        _ if part == whole => "100%".into(),
        ..0.05 => "<0.1%".into(),
        share if part < whole => format!("{:.1}%", share.min(99.9)),
        share => format!("{share:.1}%"),
    }
}

/// A count as the reports print it, as source code does, or in thousands, millions or billions.
pub fn whole_number(text: &str) -> Option<u64> {
    let text = text.trim().replace('_', "");
    let units = [("k", 1000), ("m", 1_000_000), ("g", 1_000_000_000), ("", 1)];
    let lower = text.to_lowercase();
    let (digits, unit) =
        units.iter().find_map(|(name, unit)| Some((lower.strip_suffix(name)?, unit)))?;
    // In much of the world, 1,5 is one and a half.
    let is_grouped = digits.split(',').skip(1).all(|group| group.len() == 3);
    digits.replace(',', "").parse::<u64>().ok().filter(|_| is_grouped)?.checked_mul(*unit)
}

/// `+1,234`, `-5` or `0`.
pub fn signed(change: i64) -> String {
    ["-", "", "+"][(change.signum() + 1) as usize].to_owned() + &exact(change.unsigned_abs())
}

/// `+2.50%`. A change is never rounded to nothing, and one from nothing is `new`.
pub fn signed_percent(percent: Option<f64>) -> String {
    match percent {
        None => "new".into(),
        Some(0.0) => "0%".into(),
        Some(tiny @ -0.005..0.005) => format!("{}<0.01%", if tiny < 0.0 { '-' } else { '+' }),
        Some(percent @ ..100.0) => format!("{percent:+.2}%"),
        Some(percent) => format!("{percent:+.0}%"),
    }
}

/// `1 to 4, 7, 8`.
pub fn ranges(numbers: impl IntoIterator<Item = u32>) -> String {
    let numbers = Vec::from_iter(std::collections::BTreeSet::from_iter(numbers));
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).flat_map(|run| match run {
        [first, _, .., last] => vec![format!("{first} to {last}")],
        _ => run.iter().map(u32::to_string).collect(),
    });
    Vec::from_iter(runs).join(", ")
}

/// `the sum of 3 runs`, if there was more than one.
pub fn runs(runs: u64, is_mean: bool) -> Option<String> {
    (runs > 1)
        .then(|| format!("the {} of {} runs", if is_mean { "mean" } else { "sum" }, exact(runs)))
}

/// What JSON and the command line call an event, a cause or a fidelity: `L1dMisses` is `l1d_misses`.
pub fn key(variant: impl std::fmt::Debug) -> String {
    heck::AsSnakeCase(format!("{variant:?}")).to_string()
}

/// What goes before "cache".
pub fn cache(level: CacheLevel) -> &'static str {
    match level {
        CacheLevel::L1d => "L1 data",
        CacheLevel::L2 => "L2",
    }
}

/// What one occurrence of `event` is called.
pub fn event(event: Event) -> &'static str {
    match event {
        Event::Instructions => "instruction",
        Event::Cycles => "cycle",
        Event::L2Misses => "L2 miss",
        _ => "event",
    }
}

/// What the processor was doing in a cycle with this cause.
pub fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::Fetch => "fetching, mostly after taken branches",
        Cause::Decode => "decoding and renaming",
        Cause::QueueFull => "waiting for room in a queue",
        Cause::Throughput => "running at full speed",
        Cause::UnitBusy => "waiting for a busy execution unit",
        Cause::Dependency => "waiting for an earlier result",
        Cause::Serialization => "running serializing instructions",
        Cause::SlowOperation => "dividing, or other slow operations",
        Cause::PartialWrite => "merging partial registers or flags",
        Cause::Mispredict => "recovering from mispredicted branches",
        Cause::LoadHitStore => "waiting to load what was just stored",
        Cause::StoreQueue => "waiting for stores to drain",
        Cause::TlbMiss => "translating addresses (TLB misses)",
        Cause::InstructionMiss => "waiting for code (L1 misses)",
        Cause::L1dMiss => "waiting for data from L2 (L1 misses)",
        Cause::L2Miss => "waiting for memory (L2 misses)",
        Cause::Device => "waiting for a device",
        Cause::System => "in the operating system (estimated)",
        _ => "stalled for another reason",
    }
}

/// A cause in at most ten columns.
pub fn stall(cause: Cause) -> &'static str {
    match cause {
        Cause::Fetch => "fetch",
        Cause::Decode => "decode",
        Cause::QueueFull => "queue full",
        Cause::UnitBusy => "unit busy",
        Cause::Throughput => "full speed",
        Cause::Dependency => "dependency",
        Cause::Serialization => "serialized",
        Cause::SlowOperation => "slow op",
        Cause::PartialWrite => "partial",
        Cause::Mispredict => "mispredict",
        Cause::LoadHitStore => "hit store",
        Cause::StoreQueue => "stores",
        Cause::TlbMiss => "TLB miss",
        Cause::InstructionMiss => "L1i miss",
        Cause::L1dMiss => "L1d miss",
        Cause::L2Miss => "L2 miss",
        Cause::Device => "device",
        Cause::System => "system",
        _ => "other",
    }
}

/// The traits that a listing mentions.
pub fn quirk(it: Trait) -> Option<&'static str> {
    Some(match it {
        Trait::Emulated => "traps, and is emulated",
        Trait::Illegal => "illegal on this CPU",
        Trait::Microcoded => "microcoded",
        Trait::Cracked => "cracked",
        Trait::Serializing => "serializing",
        Trait::Unpipelined => "unpipelined",
        Trait::LengthChangingPrefix => "length-changing prefix",
        Trait::MacroFused => "fused",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_widens_a_figure() {
        let figures = [9999, 10_000, 99_949, 99_950, 999_499, 999_500, u64::MAX].map(brief);
        assert_eq!(figures, ["9999", "10.0k", "99.9k", "100k", "999k", "1.00M", "18.4E"]);
        assert_eq!([999, 1024, 3 << 19].map(bytes), ["999 B", "1.00 KiB", "1.50 MiB"]);
        assert_eq!(duration(1667, 1667), "1.00 µs");
        assert_eq!(duration(2_000_000_000_000, 1000), "2000 s");
    }

    #[test]
    fn a_share_is_not_rounded_to_nothing_or_everything() {
        let shares = [0, 1, 41_234, 99_999, 100_000].map(|part| percent(part, 100_000));
        assert_eq!(shares, ["0%", "<0.1%", "41.2%", "99.9%", "100%"]);
    }
}
