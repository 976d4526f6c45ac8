//! The tree of call paths, with recursion folded.
//!
//! A call to a function that is already on the path does not deepen the tree for ever. Beneath the
//! newest function that appeared for the first time, each such call instruction has one node, under
//! the first path that led to it. Every path then holds exactly the functions that were on the
//! stack, so inclusive counts are exact, and each of its steps is a call that really happened.

use rustc_hash::FxHashMap;

use super::FunctionId;
use crate::CallPath;

pub type PathId = u32;

const RECENT: usize = 1024;

/// One step down the tree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Edge {
    /// The instruction that led to the function, or 0.
    pub site: u64,
    pub function: FunctionId,
    pub supervisor: bool,
}

/// What a path continues.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Parent {
    Path(PathId),
    /// The path is a root of this thread.
    Thread(u32),
}

pub struct CallTree {
    pub paths: Vec<CallPath>,
    /// Later paths lose their callers.
    pub limit: usize,
    /// Whether [`Self::call_site_limit`] has cost any path its call site.
    pub lost_sites: bool,
    /// Whether `limit` has cost any path its callers.
    pub lost_callers: bool,
    /// For each path, the nearest on which a function appeared for the first time.
    anchors: Vec<PathId>,
    children: FxHashMap<(Parent, Edge), PathId>,
    /// For the host's speed alone: some of `children`, found by a cheaper hash.
    recent: Vec<(Parent, Edge, PathId)>,
    /// By anchor, calling function and edge.
    reentries: FxHashMap<(PathId, FunctionId, Edge), PathId>,
}

impl CallTree {
    pub fn new(limit: usize) -> Self {
        Self {
            paths: Vec::new(),
            limit,
            lost_sites: false,
            lost_callers: false,
            anchors: Vec::new(),
            children: FxHashMap::default(),
            recent: Vec::new(),
            reentries: FxHashMap::default(),
        }
    }

    /// Later paths do not tell apart the calls that one function makes to another.
    pub fn call_site_limit(&self) -> usize {
        self.limit / 5 * 3
    }

    /// The path that `edge` leads to from `caller`.
    #[inline]
    pub fn child(&mut self, caller: Parent, edge: Edge) -> PathId {
        let (Parent::Path(number) | Parent::Thread(number)) = caller;
        let slot =
            ((number + edge.function).wrapping_mul(37) ^ (edge.site >> 1) as u32) as usize % RECENT;
        match self.recent.get(slot) {
            Some(&(from, by, child)) if (from, by) == (caller, edge) => child,
            _ => self.look_up(caller, edge, slot),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, caller: Parent, edge: Edge, slot: usize) -> PathId {
        let known = self.children.get(&(caller, edge)).copied();
        let child = known.unwrap_or_else(|| self.add_child(caller, edge));
        self.recent.resize(RECENT, (caller, edge, child));
        self.recent[slot] = (caller, edge, child);
        child
    }

    #[cold]
    fn add_child(&mut self, from: Parent, edge: Edge) -> PathId {
        let (caller, thread) = match from {
            Parent::Path(id) => (Some(id), self.paths[id as usize].thread),
            Parent::Thread(thread) => (None, thread),
        };
        if edge.site != 0 && self.children.len() >= self.call_site_limit() {
            self.lost_sites = true;
            return self.child(from, Edge { site: 0, ..edge });
        } else if caller.is_some() && self.children.len() >= self.limit {
            self.lost_callers = true;
            return self.child(Parent::Thread(thread), edge);
        }
        let (new, path_at) = (self.paths.len() as PathId, |id: PathId| &self.paths[id as usize]);
        let mut above = std::iter::successors(caller, |&id| path_at(id).parent);
        let (child, anchor) = match caller {
            Some(caller) if above.any(|id| path_at(id).function == edge.function) => {
                let anchor = self.anchors[caller as usize];
                let key = (anchor, path_at(caller).function, edge);
                (*self.reentries.entry(key).or_insert(new), anchor)
            }
            _ => (new, new),
        };
        if child == new {
            let (Edge { site, function, supervisor }, calls, counts) =
                (edge, [0; 2], Default::default());
            let (parent, call_site) = (caller, Some(site).filter(|&site| site != 0));
            self.paths.push(CallPath {
                parent,
                call_site,
                function,
                thread,
                supervisor,
                calls,
                counts,
            });
            self.anchors.push(anchor);
        }
        self.children.insert((from, edge), child);
        child
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_folded_path_holds_exactly_the_functions_on_the_stack_and_only_real_calls(
            stack in prop::collection::vec((1..3u64, 0..4u32), 1..200),
        ) {
            let mut tree = CallTree::new(usize::MAX);
            let leaf = stack.iter().fold(None, |caller, &(site, function)| {
                Some(tree.child(caller.map_or(Parent::Thread(1), Parent::Path), Edge { site, function, supervisor: false }))
            });
            let mut path: Vec<_> = std::iter::successors(leaf, |&id| tree.paths[id as usize].parent)
                .map(|id| &tree.paths[id as usize])
                .map(|path| (path.call_site.unwrap(), path.function))
                .collect();
            path.reverse();
            let functions = |steps: &[(u64, u32)]| BTreeSet::from_iter(steps.iter().map(|it| it.1));
            let calls = |steps: &[(u64, u32)]| Vec::from_iter(steps.windows(2).map(|it| (it[0].1, it[1])));
            let (real, folded) = (calls(&stack), calls(&path));
            prop_assert_eq!(functions(&path), functions(&stack));
            prop_assert_eq!(folded.last(), real.last());
            prop_assert!(folded.iter().all(|call| real.contains(call)));
            // Each of the n² × 2 calls among n functions appears once after each first appearance.
            prop_assert!(path.len() <= 4 + 2 * (1 + 4 + 9 + 16));
        }
    }
}
