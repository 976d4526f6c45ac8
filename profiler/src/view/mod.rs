//! Flat, heavy and tree views of a profile.
//!
//! [`mining`] filters and prunes the call paths, [`stacks`] turns them into the frames of one
//! grouping, and [`outline`] arranges those as rows. [`graph`] makes a call graph instead.

mod cost;
mod flat;
mod frames;
mod graph;
mod heap;
mod library;
mod mining;
mod options;
mod outline;
mod stacks;
#[cfg(test)]
mod tests;

use porbeagle_sim::Counts;

use crate::profile::Profile;
pub use cost::Cost;
pub use frames::{Frame, FrameKind};
pub use graph::Graph;
pub use heap::{HeapWeight, of_heap};
pub use library::Library;
pub use mining::Omission;
pub use options::{Group, Limits, Options, Privilege, Selection, Shape};

/// The `own` costs of the rows and the `omitted` counts sum to the totals of the run.
pub struct View {
    pub options: Options,
    /// What the rows stand for.
    pub frames: Vec<Frame>,
    /// Depth first: each row is followed by those under it, the costliest first.
    pub rows: Vec<Row>,
    /// What the selection left out, by reason.
    pub omitted: Vec<(Omission, Counts)>,
}

pub struct Row {
    pub subject: Subject,
    /// The index of the row that this one is under.
    pub parent: Option<usize>,
    /// How many rows it is under.
    pub depth: usize,
    /// Its self cost. The callers in a heavy view have none.
    pub own: Cost,
    /// With all that it called. In a heavy view, the part of the top row that came this way.
    pub total: Cost,
    /// Known for real functions, in flat and tree views by function.
    pub calls: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// An index into [`View::frames`].
    Frame(usize),
    /// This many rows that the limits hid, with all that is under them.
    Hidden(usize),
}

impl View {
    /// The error says which option cannot be met, and what to do.
    pub fn new(profile: &Profile, options: Options) -> Result<Self, String> {
        profile.require(options.by)?;
        let mined = mining::mine(profile, &options.selection)?;
        let stacks = stacks::Stacks::new(profile, &mined, options.group, options.inlines);
        let rows = match options.shape {
            Shape::Flat => flat::rows(&stacks, &options),
            Shape::Heavy => outline::heavy(&stacks, &options)?,
            Shape::Tree => outline::tree(&stacks, &options)?,
        };
        Ok(Self { options, frames: stacks.frames, rows, omitted: mined.omitted })
    }

    pub fn frame(&self, row: &Row) -> Option<&Frame> {
        match row.subject {
            Subject::Frame(frame) => Some(&self.frames[frame]),
            Subject::Hidden(_) => None,
        }
    }
}
