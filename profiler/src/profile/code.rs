//! The instructions that ran: what they are, and what they cost.

use std::ops::RangeInclusive;

use porbeagle_isa::flow::{BranchKind, Flow};
use porbeagle_sim::{Event, Site};

use super::{Causes, Profile, Scope};
use crate::isa::{Access, Decoded, LONGEST};

impl Profile {
    /// The instruction at `address` as assembly text, if it was ever fetched.
    pub fn disassembly(&self, address: u64) -> Option<String> {
        self.isa.disassemble(address, &self.bytes(address))
    }

    pub fn access(&self, address: u64) -> Option<Access> {
        self.decode(address)?.access
    }

    pub fn footprint(&self, address: u64) -> Option<crate::isa::Footprint> {
        self.isa.footprint(address, &self.bytes(address))
    }

    /// The address that follows the instruction at `address`.
    pub fn end_of(&self, address: u64) -> Option<u64> {
        Some(address.wrapping_add(self.decode(address)?.length))
    }

    /// Whether an instruction in `range` that ran makes this kind of access.
    pub fn has_access(&self, range: RangeInclusive<u64>, access: Access) -> bool {
        self.sites_in(range, Scope::Whole).any(|site| self.access(site.address) == Some(access))
    }

    /// Whether the code that ran can get from the start of `range` to its end without leaving it.
    pub(super) fn leads_within(&self, range: RangeInclusive<u64>) -> bool {
        let first = self.sites.partition_point(|site| site.address < *range.start());
        let sites = &self.sites
            [first..self.sites.partition_point(|it| it.address <= *range.end()).max(first)];
        let (mut pending, mut seen, mut place) =
            (vec![*range.start()], vec![false; sites.len()], 0);
        while let Some(address) = pending.pop() {
            if address == *range.end() {
                return true;
            }
            // Most instructions lead to the next.
            place = match sites.get(place + 1) {
                Some(next) if next.address == address => place + 1,
                _ => sites.partition_point(|site| site.address < address),
            };
            let has_run = sites.get(place).is_some_and(|site| site.address == address);
            if !has_run || std::mem::replace(&mut seen[place], true) {
                continue;
            }
            let decode =
                || self.decode(address).map(|it| (address.wrapping_add(it.length), it.flow));
            let Some((next, flow)) = *self.flows[first + place].get_or_init(decode) else {
                continue;
            };
            match flow {
                Flow::Branch(branch) => {
                    let function = |address| self.rows.index_of(address);
                    let is_local = |other: &u64| function(*other) == function(address);
                    // A call that ends its function does not return.
                    if branch.conditional || branch.kind == BranchKind::Call && is_local(&next) {
                        pending.push(next);
                    }
                    // A jump through a table may go anywhere in its function.
                    if branch.kind == BranchKind::Jump {
                        pending.extend(branch.target.or(Some(*range.end()).filter(is_local)));
                    }
                }
                _ => pending.push(next),
            }
        }
        false
    }

    /// Only an address that ran is known to start an instruction.
    fn decode(&self, address: u64) -> Option<Decoded> {
        self.sites_in(address..=address, Scope::Whole).next()?;
        self.isa.decode(address, &self.bytes(address))
    }

    /// An instruction can run on into the next page.
    pub fn bytes(&self, address: u64) -> [u8; LONGEST] {
        let mut code = self.code_from(address);
        std::array::from_fn(|_| code.next().unwrap_or(0))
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

    pub fn sites_in(
        &self,
        range: RangeInclusive<u64>,
        scope: Scope,
    ) -> impl Iterator<Item = &Site> {
        let first = self.sites.partition_point(|site| site.address < *range.start());
        let within =
            self.sites[first..].iter().take_while(move |site| site.address <= *range.end());
        within.filter(move |site| scope.covers(site.marked))
    }
}
