//! Where a run ended.

use crate::symbols::{LineFinder, SourceLine};

/// How many frames are kept at each end of a deep call stack.
const STACK_END: usize = 32;

/// The call stack at the end of a run.
pub struct Stack {
    /// Innermost first. A very deep stack loses its middle.
    pub frames: Vec<Frame>,
    pub depth: usize,
}

pub struct Frame {
    /// How many frames are within it.
    pub level: usize,
    /// The instruction at which it stands.
    pub address: u64,
    /// If that is inlined code, the line of the frame's own function that it came from.
    pub inlined_at: Option<SourceLine>,
}

impl Stack {
    pub(super) fn new(addresses: &[u64], finder: &mut LineFinder) -> Self {
        let depth = addresses.len();
        let levels = (0..depth).filter(|&level| level < STACK_END || depth - level <= STACK_END);
        let frames = levels.map(|level| {
            let address = addresses[level];
            Frame { level, address, inlined_at: finder.inlined_at(address) }
        });
        Self { frames: frames.collect(), depth }
    }
}
