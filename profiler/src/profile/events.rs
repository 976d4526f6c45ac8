//! Events by the names that users give them.

use enum_map::Enum;
use porbeagle_sim::Event;

use super::Profile;
use crate::wording;

/// The event that the JSON report calls `name`, in either letter case and with `-` or `_`.
pub fn event_named(name: &str) -> Result<Event, String> {
    let (wanted, all) =
        (name.trim().to_lowercase().replace('-', "_"), (0..Event::LENGTH).map(Event::from_usize));
    all.clone().find(|&event| wording::key(event) == wanted).ok_or_else(|| {
        format!(
            "there is no count called {name:?}: use {}",
            Vec::from_iter(all.map(wording::key)).join(", ")
        )
    })
}

impl Profile {
    /// Says what to do if this run did not count `event`.
    pub fn require(&self, event: Event) -> Result<(), String> {
        if self.models(event) {
            return Ok(());
        }
        let (had, needed) = (
            wording::key(self.fidelity),
            if event == Event::Cycles { "cycle" } else { "cache or cycle" },
        );
        Err(format!(
            "a run at {had} fidelity has no {}: record it with --fidelity {needed}",
            wording::key(event)
        ))
    }
}
