//! The tree of call paths, with recursion folded.
//!
//! A call to a function that is already on the path does not deepen the tree for ever. It goes to a
//! "re-entry" node beneath the newest function that appeared for the first time. Every path then
//! holds exactly the functions that were on the stack, so inclusive counts are exact, and no path
//! is longer than twice the number of functions.

use rustc_hash::FxHashMap;

use super::FunctionId;
use crate::CallPath;

pub type PathId = u32;

/// About 35 MB of paths. Later paths lose their callers.
pub const PATH_LIMIT: usize = 200_000;

#[derive(Default)]
pub struct CallTree {
    pub paths: Vec<CallPath>,
    /// Whether [`PATH_LIMIT`] has cost any path its callers.
    pub truncated: bool,
    is_reentry: Vec<bool>,
    children: FxHashMap<(Option<PathId>, FunctionId), PathId>,
}

impl CallTree {
    /// The path that a call from `caller` to `function` leads to.
    #[inline]
    pub fn child(&mut self, caller: Option<PathId>, function: FunctionId) -> PathId {
        match self.children.get(&(caller, function)) {
            Some(&known) => known,
            None => self.add_child(caller, function),
        }
    }

    #[cold]
    fn add_child(&mut self, caller: Option<PathId>, function: FunctionId) -> PathId {
        if caller.is_some() && self.children.len() >= PATH_LIMIT {
            self.truncated = true;
            return self.child(None, function);
        }
        let path_at = |id: PathId| &self.paths[id as usize];
        let is_reentry = std::iter::successors(caller, |&id| path_at(id).parent)
            .any(|id| path_at(id).function == function);
        let child = match caller {
            Some(id) if path_at(id).function == function => id,
            Some(id) if is_reentry && self.is_reentry[id as usize] => {
                self.child(path_at(id).parent, function)
            }
            _ => {
                let (calls, counts) = Default::default();
                self.paths.push(CallPath { parent: caller, function, calls, counts });
                self.is_reentry.push(is_reentry);
                self.paths.len() as PathId - 1
            }
        };
        self.children.insert((caller, function), child);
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
        fn a_folded_path_holds_exactly_the_functions_on_the_stack(
            stack in prop::collection::vec(0..6u32, 1..60),
        ) {
            let mut tree = CallTree::default();
            let leaf = stack.iter().fold(None, |caller, &function| Some(tree.child(caller, function)));
            let path: Vec<_> = std::iter::successors(leaf, |&id| tree.paths[id as usize].parent)
                .map(|id| tree.paths[id as usize].function)
                .collect();
            prop_assert_eq!(path.first(), stack.last());
            prop_assert_eq!(BTreeSet::from_iter(&path), BTreeSet::from_iter(&stack));
            prop_assert!(path.len() <= 12);
        }
    }
}
