//! What a rule finds in one region.

use porbeagle_sim::{Cause, Change};
use serde_json::{Map, Value};

use super::region::Region;

/// The causes that belong to the instructions themselves, and not to memory or prediction.
pub const WORK: &[Cause] = &[
    Cause::Fetch,
    Cause::Decode,
    Cause::QueueFull,
    Cause::UnitBusy,
    Cause::Throughput,
    Cause::Dependency,
    Cause::Serialization,
    Cause::SlowOperation,
    Cause::LoadHitStore,
];

/// An instruction that stalls so many times less than the worst of its kind is not worth naming.
const TRIFLE: u64 = 50;

pub struct Finding {
    /// The instructions to change, with the costliest first.
    pub culprits: Vec<usize>,
    /// The stalls that they are to blame for, which may be those of other instructions.
    pub stalls: Vec<(usize, Cause)>,
    /// The part of those stalls that is at stake.
    pub share: f64,
    /// Where to point, if not at the first culprit.
    pub place: Option<u64>,
    pub text: String,
    pub remedy: String,
    pub evidence: Map<String, Value>,
    /// What would take the stalls away, if it were done to the culprits.
    pub change: Option<Change>,
}

impl Region<'_> {
    /// Blames `culprits` for their own cycles of these causes. In a run, one with few is let
    /// off. `words` is given the costliest, and says what it does and what to do about it.
    pub fn blame<R: Into<String>>(
        &self,
        mut culprits: Vec<usize>,
        causes: &[Cause],
        words: impl FnOnce(usize) -> (String, R),
    ) -> Option<Finding> {
        let worst = culprits.iter().map(|&at| self.cycles(&[at], causes)).max()?;
        culprits
            .retain(|&at| !self.survey.is_timed() || self.cycles(&[at], causes) > worst / TRIFLE);
        culprits.sort_by_key(|&at| std::cmp::Reverse(self.cycles(&[at], causes)));
        let (text, remedy) = words(*culprits.first()?);
        let text = text + &self.company(&culprits);
        Some(Finding::new(culprits.clone(), text, remedy).claiming(&culprits, causes))
    }
}

impl Finding {
    pub fn new(culprits: Vec<usize>, text: String, remedy: impl Into<String>) -> Self {
        let (stalls, evidence, remedy) = (Vec::new(), Map::new(), remedy.into());
        Self { culprits, stalls, share: 1.0, place: None, text, remedy, evidence, change: None }
    }

    pub fn claiming(mut self, among: &[usize], causes: &[Cause]) -> Self {
        self.stalls.extend(among.iter().flat_map(|&at| causes.iter().map(move |&it| (at, it))));
        self.stalls.sort_unstable();
        self.stalls.dedup();
        self
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.evidence.insert(key.into(), value.into());
        self
    }

    pub fn fixed_by(self, change: Change) -> Self {
        Self { change: Some(change), ..self }
    }
}
