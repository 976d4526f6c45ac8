//! Gives each rule its turn, and makes advisories of the findings that are worth reading.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use porbeagle_sim::{Cause, Fix};
use serde_json::{Value, json};

use super::survey::{Routine, Survey};
use super::{Finding, Given, RULES, Reach, Region, Rule};
use crate::advice::Advisory;
use crate::wording::{counted, percent};

/// A rule's further places are only named, in the last of its advisories.
const MOST_PER_RULE: usize = 2;
const MOST_NAMED: usize = 3;

/// A finding with its price.
struct Case<'s, 'a> {
    routine: &'s Routine<'a>,
    finding: Finding,
    cycles: u64,
}

impl Case<'_, '_> {
    fn addresses(&self) -> impl Iterator<Item = u64> {
        self.finding.culprits.iter().map(|&at| self.routine.ops[at].address)
    }

    fn address(&self) -> u64 {
        self.finding.place.unwrap_or(self.routine.ops[self.finding.culprits[0]].address)
    }

    fn stalls(&self) -> impl Iterator<Item = (u64, Cause)> {
        self.finding.stalls.iter().map(|&(at, cause)| (self.routine.ops[at].address, cause))
    }
}

/// The cases of one advisory, with the costliest first.
type Group<'s, 'a> = Vec<Case<'s, 'a>>;

fn cycles(group: &Group) -> u64 {
    group.iter().map(|case| case.cycles).sum()
}

pub struct Turns<'s, 'a> {
    survey: &'s Survey<'a>,
    claimed: BTreeSet<(u64, Cause)>,
}

impl<'s, 'a> Turns<'s, 'a> {
    /// What aligning a loop would gain comes out of its waits for fetch, so those are spoken for.
    pub fn new(survey: &'s Survey<'a>, earlier: &[Advisory]) -> Self {
        let aligning = earlier.iter().filter(|it| it.rule == "loop-alignment");
        let heads = BTreeSet::from_iter(aligning.filter_map(|it| Some(it.place?.address)));
        let mut claimed = BTreeSet::new();
        for Routine { ops, loops, .. } in &survey.routines {
            for found in loops.iter().filter(|it| heads.contains(&ops[it.body.start].address)) {
                claimed.extend(ops[found.body.clone()].iter().map(|op| (op.address, Cause::Fetch)));
            }
        }
        Self { survey, claimed }
    }

    pub fn take(mut self, now: Given) -> Vec<Advisory<'a>> {
        let mut advice = Vec::new();
        for rules in RULES.chunk_by(|a, b| a.0 == b.0) {
            let due = rules.iter().filter(|rule| [now, Given::Always].contains(&rule.2));
            let mut groups = Vec::from_iter(due.flat_map(|rule| self.groups(rule)));
            self.claimed.extend(groups.iter().flatten().flat_map(Case::stalls));
            groups.sort_by_key(|group| Reverse(cycles(group)));
            let most = if self.survey.is_timed() { MOST_PER_RULE } else { usize::MAX };
            let (given, rest) = groups.split_at(groups.len().min(most));
            advice.extend(given.iter().map(|group| self.advisory(rules[0].0, group)));
            if let Some(last) = advice.last_mut().filter(|_| !rest.is_empty()) {
                self.mention(last, rest);
            }
        }
        advice
    }

    fn groups(&self, &Rule(_, reach, _, find): &Rule) -> Vec<Group<'s, 'a>> {
        let (survey, is_timed) = (self.survey, self.survey.is_timed());
        let mut cases = Vec::new();
        let is_read = |it: &&Routine| reach == Reach::Program || it.matters_alone;
        for routine in survey.routines.iter().filter(is_read) {
            let all = Vec::from_iter(0..routine.ops.len());
            let loops = routine.loops.iter().filter(|it| is_timed || it.is_leaf(&routine.ops));
            let parts = match reach {
                Reach::Loop => Vec::from_iter(
                    (loops.map(|it| (&it.own, Some(it))))
                        .chain(is_timed.then_some((&routine.outside, None))),
                ),
                _ => vec![(&all, None)],
            };
            for (members, cycle) in parts.into_iter().filter(|(members, _)| !members.is_empty()) {
                let (cpu, ops) = (survey.cpu, &*routine.ops);
                let findings = find(&Region { survey, routine, cpu, ops, members, cycle });
                cases.extend(findings.into_iter().filter_map(|it| self.price(routine, it)));
            }
        }
        cases.sort_by_key(|case| (Reverse(case.cycles), case.address()));
        let mut groups = Vec::<Group>::new();
        let mut by_remedy = BTreeMap::new();
        for case in cases {
            let index = match reach {
                Reach::Program => {
                    *by_remedy.entry(case.finding.remedy.clone()).or_insert(groups.len())
                }
                _ => groups.len(),
            };
            groups.resize_with(groups.len().max(index + 1), Vec::new);
            groups[index].push(case);
        }
        groups.retain(|group| survey.matters(cycles(group)));
        groups
    }

    /// Absent if earlier rules have left nothing of it.
    fn price(&self, routine: &'s Routine<'a>, mut finding: Finding) -> Option<Case<'s, 'a>> {
        finding.stalls.retain(|&(at, it)| !self.claimed.contains(&(routine.ops[at].address, it)));
        let stalled: u64 = finding.stalls.iter().map(|&(at, it)| routine.ops[at].causes[it]).sum();
        let cycles = (stalled as f64 * finding.share) as u64;
        let stands = if self.survey.is_timed() { cycles > 0 } else { !finding.stalls.is_empty() };
        stands.then_some(Case { routine, finding, cycles })
    }

    fn advisory(&self, rule: &'static str, group: &Group) -> Advisory<'a> {
        let (profile, first) = (self.survey.profile, &group[0]);
        let addresses = Vec::from_iter(group.iter().flat_map(Case::addresses));
        let mut text = first.finding.text.clone();
        let mut evidence = first.finding.evidence.clone();
        evidence.insert("instruction".into(), profile.disassembly(addresses[0]).into());
        evidence.insert("addresses".into(), json!(addresses));
        if group.len() > 1 {
            let names = || group.iter().map(|case| &case.routine.function.name);
            let others = Vec::from_iter(names().skip(1).map(|name| name.short.clone()));
            text += &format!(" The same goes for {}.", listed(others, "function"));
            evidence.insert("functions".into(), Value::from_iter(names().map(|it| &*it.full)));
        }
        let is_timed = self.survey.is_timed();
        let change = first.finding.change.filter(|_| is_timed);
        Advisory {
            rule,
            place: Some(profile.place(first.address())),
            finding: text,
            evidence: evidence.into(),
            cycles: is_timed.then(|| cycles(group)),
            remedy: first.finding.remedy.clone(),
            fix: change.map(|change| Fix::at(change, addresses)),
        }
    }

    fn mention(&self, advisory: &mut Advisory, rest: &[Group]) {
        let places =
            rest.iter().map(|group| self.survey.profile.place(group[0].address()).briefly());
        advisory.finding += &format!(
            " This rule finds another {} of the run in {}.",
            percent(rest.iter().map(cycles).sum(), self.survey.run),
            listed(places.collect(), "place"),
        );
        let each =
            |group: &Group| json!({ "address": group[0].address(), "cycles": cycles(group) });
        advisory.evidence["elsewhere"] = rest.iter().map(each).collect();
    }
}

/// `a, b, c and 2 more places`.
fn listed(mut names: Vec<String>, noun: &str) -> String {
    let more = names.split_off(names.len().min(MOST_NAMED)).len() as u64;
    names.extend((more > 0).then(|| counted(more, &format!("more {noun}"))));
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
}
