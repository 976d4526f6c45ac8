//! The instructions that ran: what they are, and what they cost.

use std::ops::RangeInclusive;

use porbeagle_isa::ppc;
use porbeagle_sim::{Event, Site};

use super::{Causes, Profile, Scope};

impl Profile {
    /// The instruction at `address` as assembly text, if it was ever fetched.
    pub fn disassembly(&self, address: u64) -> Option<String> {
        let word = self.word(address).filter(|&word| word != 0)?;
        Some(ppc::Instruction::decode(word)?.row().mnemonic.into())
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
