//! What each call instruction cost, with all that it led to.

use std::collections::BTreeMap;

use porbeagle_sim::{CallPath, Counts, Event};

use crate::profile::{FunctionRow, Profile, Scope, Tally};

/// The calls from one instruction to one function, or to the system.
#[derive(Clone)]
pub struct Call<'a> {
    pub function: &'a FunctionRow,
    /// Those that are not recursive, and their cost with all that they called.
    pub calls: u64,
    pub total: Counts,
    /// False if the function was already running, since the call tree folds such calls together.
    pub is_exact: bool,
    /// The rest, whose cost lies within that of an outer call.
    pub recursive_calls: u64,
}

pub struct CallSites<'a> {
    profile: &'a Profile,
    scope: Scope,
    /// The paths that each instruction led to.
    paths: BTreeMap<u64, Vec<usize>>,
    /// The cost of each path with all that lie beneath it.
    beneath: Vec<Tally>,
}

impl<'a> CallSites<'a> {
    pub fn new(profile: &'a Profile, scope: Scope) -> Self {
        let mut beneath = Vec::from_iter(profile.paths.iter().map(|path| Tally(path.counts)));
        let mut paths = BTreeMap::<_, Vec<_>>::new();
        for (index, path) in profile.paths.iter().enumerate().rev() {
            if let Some(parent) = path.parent {
                let own = beneath[index];
                beneath[parent as usize] += own;
            }
            if let Some(site) = path.call_site {
                paths.entry(site).or_default().push(index);
            }
        }
        Self { profile, scope, paths, beneath }
    }

    /// The paths that lead to this one, the nearest first.
    fn callers(&self, path: &CallPath) -> impl Iterator<Item = &'a CallPath> + use<'a> {
        let paths = &self.profile.paths;
        let parent = move |path: &CallPath| Some(&paths[path.parent? as usize]);
        std::iter::successors(parent(path), move |path| parent(path))
    }

    /// Whether the path's function is also among its callers.
    fn reenters(&self, path: &CallPath) -> bool {
        self.callers(path).any(|caller| caller.function == path.function)
    }

    /// Whether it is a function's call to itself, or lies within another like it.
    fn recurs(&self, path: &CallPath) -> bool {
        self.callers(path).enumerate().any(|(level, caller)| {
            caller.function == path.function && (level == 0 || caller.call_site == path.call_site)
        })
    }

    pub fn is_recursive(&self, function: &FunctionRow) -> bool {
        self.profile.paths.iter().any(|path| {
            std::ptr::eq(&self.profile.rows.all[path.function as usize], function)
                && self.reenters(path)
        })
    }

    pub fn calls_from(&self, address: u64) -> Vec<Call<'a>> {
        let mut callees = BTreeMap::new();
        for &index in self.paths.get(&address).into_iter().flatten() {
            let path = &self.profile.paths[index];
            let call = callees.entry(path.function).or_insert(Call {
                function: &self.profile.rows.all[path.function as usize],
                calls: 0,
                total: Counts::default(),
                is_exact: true,
                recursive_calls: 0,
            });
            if self.recurs(path) {
                call.recursive_calls += self.scope.sum(path.calls);
            } else {
                call.is_exact &= !self.reenters(path);
                call.calls += self.scope.sum(path.calls);
                let more = self.beneath[index].counts(self.scope);
                call.total.iter_mut().for_each(|(event, count)| *count += more[event]);
            }
        }
        let mut calls = Vec::from_iter(callees.into_values());
        calls.retain(|it| it.calls + it.recursive_calls + it.total[Event::Instructions] > 0);
        calls.sort_by_key(|call| std::cmp::Reverse(call.total[self.profile.time_event()]));
        calls
    }
}
