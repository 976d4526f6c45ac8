//! Loads, or stores, that miss the L2 cache for one reason: they share a loop and a stride.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use porbeagle_sim::{Event, Fix};
use serde_json::json;

use super::study::{Home, LEAST_EVENTS, Study};
use crate::advice::Advisory;
use crate::isa::Access;
use crate::profile::Misses;
use crate::wording::{counted, exact, percent, ratio};

pub struct Stream {
    pub home: Home,
    pub is_store: bool,
    pub stride: Option<i64>,
    /// The one that misses most comes first.
    members: Vec<Misses>,
}

/// Those with the most misses come first.
pub fn all(study: &Study) -> Vec<Stream> {
    let mut streams = BTreeMap::<_, Vec<_>>::new();
    for misses in study.profile.l2_misses(study.scope) {
        let key = (study.home(misses.address), misses.is_store, misses.stride);
        streams.entry(key).or_default().push(misses);
    }
    let streams = streams.into_iter();
    let mut streams = Vec::from_iter(streams.map(|((home, is_store, stride), members)| Stream {
        home,
        is_store,
        stride,
        members,
    }));
    streams.sort_by_key(|stream| Reverse(stream.misses()));
    streams
}

impl Stream {
    pub fn first(&self) -> u64 {
        self.members[0].address
    }

    pub fn addresses(&self) -> Vec<u64> {
        self.members.iter().map(|member| member.address).collect()
    }

    pub fn misses(&self) -> u64 {
        self.members.iter().map(|member| member.count).sum()
    }

    fn lines(&self) -> u64 {
        self.members.iter().map(|member| member.lines).sum()
    }

    pub fn stall(&self) -> Option<u64> {
        self.members.iter().map(|member| member.stall).sum()
    }

    pub fn total(&self, study: &Study, event: Event) -> u64 {
        self.members.iter().map(|member| study.count(member.address, event)).sum()
    }

    /// Without cycles, a miss is weighed as its full latency.
    pub fn cost(&self, study: &Study) -> u64 {
        self.stall().unwrap_or(self.misses() * study.profile.machine.memory_latency)
    }

    pub fn matters(&self, study: &Study) -> bool {
        self.misses() >= LEAST_EVENTS && study.matters(self.cost(study))
    }

    /// The adjacent-line prefetcher alone can double the lines.
    pub fn is_mostly_prefetched(&self) -> bool {
        self.lines() > 3 * self.misses()
    }

    /// Whether it moves steadily, and its members are no more than `bytes` apart.
    pub fn steps_within(&self, bytes: u64) -> bool {
        let most = bytes * self.members.len() as u64;
        self.stride.is_some_and(|stride| (1..=most).contains(&stride.unsigned_abs()))
    }

    /// Whether it touches every line that it passes. In an unrolled loop, an instruction whose line
    /// always comes with its neighbour's never misses, and so is no member.
    pub fn is_dense(&self, study: &Study) -> bool {
        let covered = || study.sum_bytes(&self.companions(study)) >= self.distance(study) / 2;
        self.steps_within(study.profile.machine.line_bytes)
            || self.stride.is_some_and(|stride| stride != 0) && covered()
    }

    /// The loads, or stores, of its loop that are addressed through the same registers.
    pub fn companions(&self, study: &Study) -> Vec<u64> {
        let registers = |address| study.profile.footprint(address).map_or(0, |it| it.registers);
        let own = self.members.iter().fold(0, |all, member| all | registers(member.address));
        let access = if self.is_store { Access::Store } else { Access::Load };
        let mut all = study.addresses(self.home.body());
        all.retain(|&it| {
            study.profile.access(it) == Some(access)
                && registers(it) & own != 0
                && study.home(it) == self.home
        });
        all
    }

    /// The bytes that it passed over.
    pub fn distance(&self, study: &Study) -> u64 {
        study.runs(self.first()).saturating_mul(self.stride.map_or(0, i64::unsigned_abs))
    }

    /// Whether most of the lines that stores missed were claimed without being read from memory.
    pub fn is_merged(&self, study: &Study) -> bool {
        2 * self.total(study, Event::BusReadBytes)
            < self.misses() * study.profile.machine.line_bytes
    }

    fn kind(&self) -> &'static str {
        if self.is_store { "store" } else { "load" }
    }

    /// What missed, how often and at what cost.
    pub fn finding(&self, study: &Study) -> String {
        let (profile, misses) = (study.profile, self.misses());
        let pattern = match self.stride {
            _ if profile.access(self.first()) == Some(Access::Block) => "in whole blocks".into(),
            None => "with no steady stride".into(),
            Some(0) => "at one address".into(),
            Some(step) => {
                let direction = if step < 0 { " backwards" } else { "" };
                format!("with a stride of {}{direction}", counted(step.unsigned_abs(), "byte"))
            }
        };
        let mut finding = format!(
            "{} missed L2 {} times ({} of L2 misses), {pattern}.",
            study.subject(&self.addresses(), self.kind()),
            exact(misses),
            percent(misses, profile.totals.counts(study.scope)[Event::L2Misses]),
        );
        let (unit, units) = if self.is_mostly_prefetched() {
            let more = counted(self.lines() - misses, "more line");
            finding += &format!(" The hardware prefetched {more}.");
            ("line", self.lines())
        } else {
            ("miss", misses)
        };
        match self.stall() {
            Some(stall) => {
                let each = ratio(stall, units);
                finding += &format!(
                    " Each {unit} exposed {each:.0} cycles of stall; a fix may win back less."
                );
            }
            None if self.is_mostly_prefetched() => {
                finding += " With no timed bus the prefetchers never fall behind, so `--fidelity \
                            cycle` may find many times more misses.";
            }
            None => {}
        }
        finding
    }

    /// `more` ends the finding.
    pub fn advisory<'a>(
        &self,
        study: &Study<'a>,
        rule: &'static str,
        more: &str,
        (remedy, fix): (String, Option<Fix>),
    ) -> Advisory<'a> {
        Advisory {
            rule,
            place: Some(study.profile.place(self.first())),
            finding: format!("{} {more}", self.finding(study)).trim_end().into(),
            evidence: json!({
                "instruction": study.text(self.first()),
                "access": self.kind(),
                "addresses": self.addresses(),
                "misses": self.misses(),
                "stride": self.stride,
            }),
            cycles: self.stall(),
            remedy,
            fix,
        }
    }
}
