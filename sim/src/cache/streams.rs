//! The engines behind `dst`, which touch lines in the background.

use porbeagle_isa::bus::Stream;

use crate::counts::SiteId;

#[derive(Clone, Copy)]
struct Engine {
    shape: Stream,
    site: SiteId,
    block: u64,
    next: u64,
}

/// One line that a stream wants.
pub struct Touch {
    pub address: u64,
    pub transient: bool,
}

#[derive(Clone, Default)]
pub struct Streams {
    /// The running engines, in the order in which they take turns.
    engines: std::collections::VecDeque<Engine>,
    /// The first cycle for the next touch.
    pub due: u64,
}

impl Streams {
    #[inline(always)]
    pub fn is_running(&self) -> bool {
        !self.engines.is_empty()
    }

    pub fn start(&mut self, address: u64, shape: Stream, site: SiteId, now: u64) {
        self.stop(Some(shape.id));
        self.due = self.due.max(now);
        self.engines.push_back(Engine { shape, site, block: address, next: address });
    }

    pub fn stop(&mut self, id: Option<u8>) {
        self.engines.retain(|engine| id.is_some_and(|id| id != engine.shape.id));
    }

    /// Takes the next engine's turn. A stream ends at a multiple of `boundary`, unless that is 0.
    pub fn next(&mut self, line: u64, boundary: u64) -> Option<(Touch, SiteId)> {
        let mut engine = self.engines.pop_front()?;
        let touch = Touch { address: engine.next, transient: engine.shape.transient };
        engine.next = (engine.next | (line - 1)).wrapping_add(1);
        if engine.next.wrapping_sub(engine.block) >= engine.shape.block_bytes.into() {
            engine.block = engine.block.wrapping_add_signed(engine.shape.stride.into());
            engine.next = engine.block;
            engine.shape.blocks -= 1;
        }
        if engine.shape.blocks > 0
            && engine.next.checked_div(boundary) == touch.address.checked_div(boundary)
        {
            self.engines.push_back(engine);
        }
        Some((touch, engine.site))
    }
}
