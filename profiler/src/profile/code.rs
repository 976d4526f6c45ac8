//! The instructions that ran: what they are, and what they cost.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use porbeagle_isa::flow::{BranchKind, Flow};
use porbeagle_isa::ppc::{self, Class, Instruction};
use porbeagle_sim::{Event, Site};

use super::{Causes, Profile, Scope};

pub const INSTRUCTION_BYTES: u64 = 4;

/// What an instruction does with memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Load,
    Store,
    Prefetch,
    ZeroLine,
}

impl Profile {
    /// The instruction at `address` as assembly text, if it was ever fetched.
    pub fn disassembly(&self, address: u64) -> Option<String> {
        let word = self.word(address).filter(|&word| word != 0)?;
        Some(ppc::disassemble(word, address))
    }

    pub fn access(&self, address: u64) -> Option<Access> {
        use Class::*;
        match self.decode(address)?.row().class {
            Load | LoadAlgebraic | LoadFloat | LoadVector | LoadMultiple | LoadReserve => {
                Some(Access::Load)
            }
            Store | StoreFloat | StoreVector | StoreMultiple | StoreConditional => {
                Some(Access::Store)
            }
            Touch | StartStream => Some(Access::Prefetch),
            ZeroLine => Some(Access::ZeroLine),
            _ => None,
        }
    }

    /// Whether an instruction in `range` that ran makes this kind of access.
    pub fn has_access(&self, range: RangeInclusive<u64>, access: Access) -> bool {
        self.sites_in(range, Scope::Whole).any(|site| self.access(site.address) == Some(access))
    }

    /// Whether the code that ran can get from the start of `range` to its end without leaving it.
    pub(super) fn leads_within(&self, range: RangeInclusive<u64>) -> bool {
        let (mut pending, mut seen) = (vec![*range.start()], BTreeSet::new());
        while let Some(address) = pending.pop() {
            if !range.contains(&address) || !seen.insert(address) {
                continue;
            }
            let next = address + INSTRUCTION_BYTES;
            match self.decode(address).map(|instruction| instruction.flow(address)) {
                Some(Flow::Branch(branch)) => {
                    if branch.conditional || branch.kind == BranchKind::Call {
                        pending.push(next);
                    }
                    // A jump through a table may go anywhere.
                    if branch.kind == BranchKind::Jump {
                        pending.push(branch.target.unwrap_or(*range.end()));
                    }
                }
                Some(_) => pending.push(next),
                None => {}
            }
        }
        seen.contains(range.end())
    }

    fn decode(&self, address: u64) -> Option<Instruction> {
        Instruction::decode(self.word(address)?)
    }

    fn word(&self, address: u64) -> Option<u32> {
        self.code.at(address).first_chunk().copied().map(u32::from_be_bytes)
    }

    /// How often `event` happened at the instructions in `range`.
    pub fn count_in(&self, range: RangeInclusive<u64>, scope: Scope, event: Event) -> u64 {
        self.sites_in(range, scope).map(|site| site.count(event)).sum()
    }

    /// The cycles of the instructions in `range`, by cause.
    pub fn causes_in(&self, range: RangeInclusive<u64>, scope: Scope) -> Causes {
        let mut causes = Causes::default();
        let charges = self.sites_in(range, scope).flat_map(Site::causes);
        charges.for_each(|(cause, cycles)| causes[cause] += cycles);
        causes
    }

    fn sites_in(&self, range: RangeInclusive<u64>, scope: Scope) -> impl Iterator<Item = &Site> {
        let first = self.sites.partition_point(|site| site.address < *range.start());
        let within =
            self.sites[first..].iter().take_while(move |site| site.address <= *range.end());
        within.filter(move |site| scope.covers(site.marked))
    }
}
