//! Limits on how much a count may grow.

use std::fmt;
use std::str::FromStr;

use porbeagle_sim::Event;

use super::{Change, Comparison};
use crate::profile::{Profile, Scope, event_named};
use crate::symbols;
use crate::wording::{self, exact};

/// Percentages are kept in millionths, so that a count exactly at its limit passes on every host.
const MILLION: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    Count(u64),
    MillionthsOfPercent(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Measure {
    Calls,
    Count { event: Event, scope: Scope, is_own: bool },
}

/// `[FUNCTION:]COUNT=LIMIT`, such as `cycles=2%` or `inflate:l2_misses=100`.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    function: Option<String>,
    measure: Measure,
    limit: Limit,
    /// The count and the limit, as they were given.
    words: [String; 2],
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let limit = match text.strip_suffix('%') {
            Some(share) => (share.trim().parse::<f64>().ok())
                .filter(|share| (0.0..1e9).contains(share))
                .map(|share| Self::MillionthsOfPercent((share * MILLION as f64).round() as u64)),
            None => wording::whole_number(text).map(Self::Count),
        };
        limit.ok_or_else(|| {
            format!("the limit {text:?} is neither a share, such as 2.5%, nor a whole number")
        })
    }
}

impl FromStr for Gate {
    type Err = String;

    /// A C++ name can hold both `:` and `=`, so this works from the right.
    fn from_str(text: &str) -> Result<Self, String> {
        let (subject, limit) =
            text.rsplit_once('=').ok_or("write a count, then =, then a limit, as in cycles=2%")?;
        let (function, count) = subject
            .rsplit_once(':')
            .map_or((None, subject), |(name, count)| (Some(name.trim()), count));
        let name = count.trim().to_lowercase().replace('-', "_");
        let (is_own, rest) =
            name.strip_prefix("self_").map_or((false, &*name), |rest| (true, rest));
        let (scope, rest) =
            rest.strip_prefix("marked_").map_or((Scope::Whole, rest), |rest| (Scope::Marked, rest));
        let measure = match &*name {
            "calls" => Measure::Calls,
            _ => Measure::Count { event: event_named(rest)?, scope, is_own },
        };
        if function.is_none() && (is_own || measure == Measure::Calls) {
            return Err(format!("{name} belongs to a function: write FUNCTION:{name}={limit}"));
        }
        let (function, limit) = (function.map(Into::into), limit.trim());
        Ok(Self { function, measure, limit: limit.parse()?, words: [name, limit.into()] })
    }
}

/// What one gate found.
pub struct Verdict {
    pub function: Option<String>,
    pub count: String,
    pub limit: String,
    pub change: Change,
    pub passed: bool,
}

impl Verdict {
    /// `cycles`, or `inflate:cycles`.
    pub fn subject(&self) -> String {
        self.function.as_ref().map_or(self.count.clone(), |name| format!("{name}:{}", self.count))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self { limit, change, .. }, subject) = (self, self.subject());
        let [old, new] = [change.old, change.new].map(exact);
        let (growth, share) =
            (wording::signed(change.growth()), wording::signed_percent(change.percent()));
        write!(f, "{subject} went from {old} to {new} ({growth}, {share}), and may grow by {limit}")
    }
}

impl Gate {
    /// An error if the profile has no such function.
    fn count(&self, profile: &Profile) -> Result<u64, String> {
        let Some(function) = &self.function else {
            let Measure::Count { event, scope, .. } = self.measure else { return Ok(0) };
            return Ok(profile.totals.counts(scope)[event]);
        };
        let named = Vec::from_iter(profile.rows.all.iter().map(|row| (row.name.clone(), row)));
        let rows = symbols::find(function, &named)?;
        Ok(match self.measure {
            Measure::Calls => rows.iter().map(|row| Scope::Whole.sum(row.calls)).sum(),
            Measure::Count { event, scope, is_own: true } => {
                rows.iter().map(|row| row.own.counts(scope)[event]).sum()
            }
            Measure::Count { event, scope, is_own: false } => {
                let is_named = |row: &_| rows.iter().any(|&&named| std::ptr::eq(named, row));
                profile.totals_by(is_named)[&true].counts(scope)[event]
            }
        })
    }

    fn judge(&self, comparison: &Comparison) -> Result<Verdict, String> {
        let [old, new] = comparison.profiles;
        if let Measure::Count { event, scope, .. } = self.measure {
            comparison.require(event)?;
            if scope == Scope::Marked && !new.has_marks() {
                return Err(
                    "nothing in the new run was marked: record it with --mark FUNCTION".into()
                );
            } else if let Some(why) = comparison.unlike_marks().filter(|_| scope == Scope::Marked) {
                return Err(why);
            }
        }
        // A function that is new has grown from nothing, but one that has gone must not pass unseen.
        let new = self.count(new).map_err(|why| {
            format!("in the new run {why}. If it was renamed or inlined, or no longer runs, change the gate")
        })?;
        let change = Change { old: self.count(old).unwrap_or(0), new };
        let growth = u128::from(change.new.saturating_sub(change.old));
        let passed = match self.limit {
            Limit::Count(limit) => growth <= limit.into(),
            Limit::MillionthsOfPercent(limit) => {
                growth * u128::from(100 * MILLION) <= u128::from(change.old) * u128::from(limit)
            }
        };
        let [count, limit] = self.words.clone();
        Ok(Verdict { function: self.function.clone(), count, limit, change, passed })
    }
}

impl Comparison<'_> {
    /// A sentence for each gate that failed.
    pub fn regressions(&self) -> Vec<String> {
        self.verdicts.iter().filter(|verdict| !verdict.passed).map(ToString::to_string).collect()
    }

    /// Gives each gate a verdict, or none and says why.
    pub fn judge(&mut self, gates: &[Gate]) -> Result<(), String> {
        if let Some(why) = self.unfairness().filter(|_| !gates.is_empty()) {
            return Err(why);
        }
        self.verdicts = gates.iter().map(|gate| gate.judge(self)).collect::<Result<_, _>>()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gate_is_read_as_people_type_it() {
        let gate = |text: &str| text.parse::<Gate>().map(|it| (it.function, it.measure, it.limit));
        let misses = Measure::Count { event: Event::L2Misses, scope: Scope::Marked, is_own: true };
        let expected = (Some("a::operator=".into()), misses, Limit::Count(1500));
        assert_eq!(gate("a::operator=:Self-Marked-L2-Misses = 1,500"), Ok(expected));
        assert_eq!(gate("cycles=+0.25 %").unwrap().2, Limit::MillionthsOfPercent(250_000));
        for wrong in [
            "cycles",
            "cycles=",
            "cycles=-1%",
            "cycles=nan%",
            "cycles=1,5",
            "cycles=1,5%",
            "cylces=1",
            "calls=1",
        ] {
            assert!(gate(wrong).is_err(), "{wrong}");
        }
    }
}
