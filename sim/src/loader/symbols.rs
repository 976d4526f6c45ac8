//! Decides which labels are functions, what each is called and where it ends.

use porbeagle_isa::flow::{BranchKind, Flow};
use porbeagle_isa::ppc::Instruction;
use rangemap::RangeSet;
use rustc_hash::FxHashSet;

use super::{Image, Symbol, Target};

/// A name for a place in code.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    pub name: &'a str,
    pub address: u64,
    /// Zero if it was not given.
    pub size: u64,
    pub section_end: u64,
    /// Whether it was declared to be a function.
    pub is_function: bool,
    /// Whether it is global or weak.
    pub is_global: bool,
    pub is_weak: bool,
}

impl Label<'_> {
    fn declared_end(&self) -> Option<u64> {
        (self.size > 0).then(|| self.address.saturating_add(self.size).min(self.section_end))
    }

    /// Of the names for one address, the lowest is the one that a user would have written. C
    /// libraries make their old-fashioned names weak, as `bcmp` is for `memcmp`.
    fn obscurity(&self) -> impl Ord {
        let underscores = self.name.bytes().take_while(|&byte| byte == b'_').count();
        (!self.is_function, !self.is_global, underscores, self.is_weak, self.name.len(), self.name)
    }
}

/// The functions, sorted and not overlapping. A label with no type starts one only if something
/// outside may enter there, so that `loop:` does not split the function around it.
pub fn functions(mut labels: Vec<Label>, image: &Image) -> Vec<Symbol> {
    let declared = labels.iter().filter(|label| label.is_function);
    let sized: RangeSet<u64> =
        declared.filter_map(|label| Some(label.address..label.declared_end()?)).collect();
    let (called, entry) = (call_targets(image), image.first_instruction());
    labels.retain(|&Label { address, is_function, is_global, .. }| {
        let is_entered = is_global || address == entry || called.contains(&address);
        is_function || is_entered && !sized.contains(&address)
    });
    labels.sort_by(|a, b| (a.address, a.obscurity()).cmp(&(b.address, b.obscurity())));

    let mut places = labels.chunk_by(|a, b| a.address == b.address).peekable();
    let (mut symbols, mut enclosing_end) = (Vec::new(), 0);
    while let Some(aliases) = places.next() {
        let Label { name, address, section_end, .. } = aliases[0];
        let declared_end = aliases.iter().filter_map(Label::declared_end).max();
        // A second entry point takes over the rest of the function that it is in.
        enclosing_end = enclosing_end.max(declared_end.unwrap_or(0));
        let end = if enclosing_end > address { enclosing_end } else { section_end };
        let end = places.peek().map_or(end, |next| end.min(next[0].address));
        symbols.push(Symbol { name: name.into(), address, size: end - address });
    }
    symbols
}

/// Where the direct calls lead. A call of the next instruction only reads the program counter.
fn call_targets(image: &Image) -> FxHashSet<u64> {
    let (Target::LinuxPpc32 | Target::LinuxPpc64) = image.target;
    let code = image.segments.iter().filter(|segment| segment.protection.execute);
    let words = code.flat_map(|segment| {
        let (words, _) = image.bytes[segment.contents.clone()].as_chunks();
        segment.addresses.clone().step_by(4).zip(words.iter().copied().map(u32::from_be_bytes))
    });
    // Every call has its lowest bit, LK, set.
    let targets = words.filter(|(_, word)| word & 1 == 1).filter_map(|(address, word)| {
        match Instruction::decode(word)?.flow(address) {
            Flow::Branch(branch) if branch.kind == BranchKind::Call => {
                branch.target.filter(|&target| target != address.wrapping_add(4))
            }
            _ => None,
        }
    });
    targets.collect()
}
