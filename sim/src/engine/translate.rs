//! Makes a block from the bytes at `pc`.

use porbeagle_isa::flow::Flow;

use super::blocks::{BLOCK_LIMIT, Block};
use super::{Architecture, Engine};
use crate::memory::{Access, PAGE_SIZE, Refusal};
use crate::timing::{Located, Model};

impl<A: Architecture, M: Model<A>> Engine<'_, A, M> {
    /// Translates the block at `pc` and returns its place in the cache.
    #[cold]
    #[inline(never)]
    pub(super) fn translate(&mut self) -> Result<usize, Refusal> {
        if self.blocks.is_full() {
            self.settle_blocks();
        }
        let (address, marked) = (self.cpu.pc(), self.cpu.is_marked() || self.own_mode != 0);
        let tag = self.contexts.space.tag();
        let memory = &mut self.port.memory;
        let (function, function_end) = self.calls.functions.locate(address | tag);
        let limit = (function_end - (address | tag)).min(PAGE_SIZE - address % PAGE_SIZE);

        // The last instruction may straddle into the next page, if that can be fetched too.
        let mut bytes = vec![0; (BLOCK_LIMIT * A::LONGEST).min(limit as usize + A::LONGEST - 1)];
        let refusal = memory.check(address, bytes.len(), Access::Execute).err();
        if let Some(refusal) = refusal {
            bytes.truncate(refusal.address.wrapping_sub(address) as usize);
        }
        memory.peek(address, &mut bytes);

        let mut operations = Vec::with_capacity(BLOCK_LIMIT);
        let mut located = Vec::with_capacity(BLOCK_LIMIT);
        let (mut size, mut exit, mut reads_clock) = (0, Flow::Next, false);
        while exit == Flow::Next && operations.len() < BLOCK_LIMIT && (size as u64) < limit {
            let here = address + size as u64;
            let Some(decoded) = self.cpu.decode(here, &bytes[size..]) else { break };
            if size > 0 && self.border.hooks.contains(&(here | tag)) {
                break;
            }
            match memory.reach(here, decoded.length.into(), Access::Execute) {
                Err(absence) if size == 0 => return Err(absence),
                Err(_) => break,
                Ok(()) => {}
            }
            match decoded.flow {
                // Earlier instructions must be timed before this one can know the time.
                Flow::ReadsClock if size > 0 => break,
                Flow::ReadsClock => reads_clock = true,
                flow => exit = flow,
            }
            let is_plain = self.options.without_shortcuts;
            operations.push(if is_plain { A::plain(decoded.operation) } else { decoded.operation });
            size += usize::from(decoded.length);
            located.push(Located {
                instruction: decoded.instruction,
                address: here,
                length: decoded.length,
                site: self.ledger.site(here | tag, marked),
                flow: decoded.flow,
            });
        }
        if let (0, Some(refusal)) = (size, refusal) {
            return Err(refusal);
        }

        memory.watch_code(address, size);
        self.code.insert(address | tag, &bytes[..size]);
        let offsets = located.iter().map(|it| (it.address - address) as u16).collect();
        let patch =
            self.fixer.as_ref().and_then(|it| it.patch(&mut located, &self.cpu, &mut self.model));
        let mut block = Block {
            address,
            mode: self.mode(),
            end: address + size as u64,
            last_address: located.last().map_or(address, |last| last.address),
            operations: operations[..].into(),
            timing: self.model.lower(&located),
            patch,
            function,
            marked,
            reads_clock,
            is_boundary: [&self.boundaries.start_at, &self.boundaries.stop_at]
                .iter()
                .any(|it| it.contains(&(address | tag)))
                || self.border.hooks.contains(&(address | tag)),
            exit,
            executions: 0,
            taken: 0,
            successors: [0; 2],
            next_trial: u64::MAX,
            sites: located.iter().map(|instruction| instruction.site).collect(),
            offsets,
        };
        if self.observer.is_timing() {
            self.loops.consider(&mut block);
        }
        Ok(self.blocks.insert(block))
    }
}
