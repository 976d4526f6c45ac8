//! Call trees by column. The page mines them, as `view` does for the command.

use std::io;

use porbeagle_sim::CallPath;
use porbeagle_sim::trace::Class;
use serde_json::{Value, json};

use super::{Page, count_keys};
use crate::profile::Profile;
use crate::system;
use crate::view::{Selection, of_heap};

const CLASSES: [(&str, Class); 4] = [
    ("syscalls", Class::Syscall),
    ("faults", Class::Fault),
    ("interrupts", Class::Interrupt),
    ("sign-posts", Class::SignPost),
];

enum Tree {
    Run,
    Heap,
    /// The run with the time for which threads did not run.
    Waits,
    Traced(Class),
}

/// All that a profile's call paths can be weighed by.
pub struct Trees<'a> {
    profile: &'a Profile,
    all: Vec<(&'static str, Tree)>,
}

impl<'a> Trees<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let mut all = vec![("run", Tree::Run)];
        all.extend(profile.heap.is_some().then_some(("heap", Tree::Heap)));
        if let Some(trace) = &profile.trace {
            all.extend(trace.counts_cycles.then_some(("waits", Tree::Waits)));
            let has = |(_, class): &(_, Class)| trace.origins.iter().any(|it| it.class == *class);
            all.extend(CLASSES.into_iter().filter(has).map(|(name, it)| (name, Tree::Traced(it))));
        }
        Self { profile, all }
    }

    pub fn names(&self) -> Vec<&str> {
        self.all.iter().map(|(name, _)| *name).collect()
    }

    pub fn write(&self, page: &mut Page) -> io::Result<()> {
        let profile = self.profile;
        for (name, tree) in &self.all {
            let (heap, trace) = (profile.heap.as_ref(), profile.trace.as_deref());
            let weighed = match *tree {
                Tree::Run => None,
                Tree::Heap => heap.map(|it| of_heap(profile, it, &mut Selection::default())),
                Tree::Waits => trace.map(|it| system::with_waits(profile, it)),
                Tree::Traced(class) => trace.map(|it| system::weighed(profile, it, class)),
            };
            page.block(
                &format!("tree-{name}"),
                &columns(weighed.as_ref().unwrap_or(profile), profile),
            )?;
        }
        Ok(())
    }
}

/// `profile` has the functions of `run`, and then perhaps some more.
fn columns(profile: &Profile, run: &Profile) -> Value {
    let column = |field: &dyn Fn(&CallPath) -> i64| Vec::from_iter(profile.paths.iter().map(field));
    let halves = (0..1 + usize::from(run.has_marks())).map(|half| {
        let counts = profile.events.iter().map(|&it| column(&|path| path.counts[half][it] as i64));
        json!({ "calls": column(&|it| it.calls[half] as i64), "counts": Value::from_iter(counts) })
    });
    let more = &profile.rows.all[run.rows.all.len()..];
    json!({
        "counts": count_keys(profile),
        "moreFunctions": Value::from_iter(more.iter().map(|row| &*row.name.full)),
        "parent": column(&|it| it.parent.map_or(-1, i64::from)),
        "function": column(&|it| it.function.into()),
        "thread": column(&|it| it.thread.into()),
        "supervisor": column(&|it| it.supervisor.into()),
        "halves": Value::from_iter(halves),
    })
}
